//! Follows a file as it grows and is rotated, or a folder as files appear in it.

use std::collections::{HashMap, VecDeque};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::cut::{Ending, WholeItems};
use super::files::{Listing, table_of_file};
use super::item::{Content, Item, Part, read_items};
use super::live::Courier;
use super::position::{Bookmark, Bookmarks, digest};
use crate::io::formats::{Bytes, file_name};
use crate::io::{DataError, Result, warn};
use crate::locking::lock;
use crate::sql::{Format, Table};

const BETWEEN_READS: Duration = Duration::from_millis(10);
const BETWEEN_LISTINGS: Duration = Duration::from_millis(100);
/// A writer may add its last lines to a file just after the next has appeared.
const QUIET_BEFORE_LEAVING: Duration = Duration::from_millis(250);

/// An open file takes up its space even when it has been deleted.
const WATCHED_AFTER_LEAVING: Duration = Duration::from_secs(600);
/// How many of the bytes last read must still be there, for a file not to have been cut back and written anew.
const BYTES_COMPARED: usize = 256;

/// What stays the same when a file is renamed. A deleted file's number may be used again, but not with its birth.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity(u64);

fn birth(metadata: &Metadata) -> Option<u128> {
    Some(metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos())
}

impl Identity {
    #[cfg(unix)]
    fn of(_: &Path, metadata: &Metadata) -> Identity {
        use std::os::unix::fs::MetadataExt;
        // A device's number may change when the machine restarts.
        Identity(digest(&(metadata.ino(), birth(metadata).ok_or(metadata.dev()))))
    }

    #[cfg(not(unix))]
    fn of(path: &Path, metadata: &Metadata) -> Identity {
        Identity(digest(&(file_name(path), birth(metadata))))
    }
}

/// The file that was left last. It is kept open for a while, since once it is rotated no listing shows that it grows.
struct LeftFile {
    file: File,
    path: PathBuf,
    length: u64,
    since: Instant,
}

struct Watch {
    listing: Listing,
    /// The files that have been begun, with the length of those that have been left.
    begun: HashMap<Identity, Option<u64>>,
    /// Those that an earlier run was reading: how many items it took, and the digest of the first.
    resumed: HashMap<Identity, (u64, u64)>,
    /// Those that have gone, whose bookmarks have yet to be removed.
    gone: Vec<Identity>,
    unread: VecDeque<PathBuf>,
    left: Option<LeftFile>,
    listed: Option<Instant>,
    failure: Option<DataError>,
}

fn grew(path: &Path) -> DataError {
    let help = "finish each file before beginning the next, or write it under a name that begins with a dot";
    DataError::new("it grew after a newer file was begun", help).in_file(&file_name(path))
}

impl Watch {
    /// Whether a writer has moved on to another file. Rotation makes an empty one before it tells the writer.
    fn has_successor(&mut self) -> bool {
        let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        if !self.unread.is_empty() && self.unread.iter().all(is_empty) {
            // They are listed again, with any that come after them.
            self.unread.clear();
        }
        self.has_unread() && (self.failure.is_some() || !self.unread.iter().all(is_empty))
    }

    fn has_unread(&mut self) -> bool {
        if self.unread.is_empty() && self.listed.is_none_or(|listed| listed.elapsed() >= BETWEEN_LISTINGS) {
            self.failure = self.failure.take().or(self.list().err());
            self.listed = Some(Instant::now());
        }
        !self.unread.is_empty() || self.failure.is_some()
    }

    fn list(&mut self) -> Result<()> {
        if let Some(LeftFile { file, path, length, .. }) = &self.left
            && file.metadata().is_ok_and(|metadata| metadata.len() > *length)
        {
            return Err(grew(path));
        }
        self.left.take_if(|left| left.since.elapsed() >= WATCHED_AFTER_LEAVING);
        let (mut still_there, mut is_settled) = (HashMap::new(), true);
        for path in self.listing.files()? {
            let Ok(metadata) = path.metadata() else {
                is_settled = false;
                continue;
            };
            let identity = Identity::of(&path, &metadata);
            match self.begun.get(&identity) {
                Some(&Some(length)) if metadata.len() > length => return Err(grew(&path)),
                Some(&length) => drop(still_there.insert(identity, length)),
                None => self.unread.push_back(path),
            }
        }
        // A file that was renamed while it was listed has not gone.
        if is_settled && self.unread.is_empty() {
            let gone =
                self.begun.extract_if(|identity, length| length.is_some() && !still_there.contains_key(identity));
            self.gone.extend(gone.map(|(identity, _)| identity));
            for (identity, _) in self.resumed.drain() {
                warn("a followed file has gone since the checkpoint; whatever was added to it since has not been read");
                self.gone.push(identity);
            }
        }
        Ok(())
    }
}

/// A file that ends only when another has appeared, or it has been emptied.
struct Tail {
    file: File,
    path: PathBuf,
    identity: Identity,
    position: u64,
    /// The bytes just before that position. A named pipe has none.
    last_read: Option<Vec<u8>>,
    is_over: bool,
    ending: Ending,
    watch: Arc<Mutex<Watch>>,
}

impl Tail {
    /// Its length does not show this if it has since grown past the position.
    fn was_cut_back(&mut self, just_read: usize) -> io::Result<bool> {
        let Some(last_read) = &self.last_read else { return Ok(false) };
        let mut there = Vec::with_capacity(last_read.len());
        self.file.seek(SeekFrom::Start(self.position - last_read.len() as u64))?;
        (&self.file).take(last_read.len() as u64).read_to_end(&mut there)?;
        self.file.seek(SeekFrom::Start(self.position + just_read as u64))?;
        Ok(there != *last_read)
    }

    fn pass(&mut self, bytes: &[u8]) {
        self.position += bytes.len() as u64;
        self.ending.pass(bytes);
        if let Some(last_read) = &mut self.last_read {
            last_read.extend_from_slice(&bytes[bytes.len().saturating_sub(BYTES_COMPARED)..]);
            last_read.drain(..last_read.len().saturating_sub(BYTES_COMPARED));
        }
    }

    /// At the end of what has been written: leaves the file if its writer has, and says whether it did.
    fn try_to_leave(&mut self) -> io::Result<bool> {
        let is_quiet = self.file.metadata()?.modified()?.elapsed().map_or(true, |quiet| quiet >= QUIET_BEFORE_LEAVING);
        let mut watch = lock(&self.watch);
        if !is_quiet || !watch.has_successor() || self.file.metadata()?.len() > self.position {
            return Ok(false);
        }
        watch.begun.insert(self.identity, Some(self.position));
        let file = self.file.try_clone()?;
        watch.left = Some(LeftFile { file, path: self.path.clone(), length: self.position, since: Instant::now() });
        // A folder's files are saved whole, often with no last line end. A log's writer ends each of its lines.
        if matches!(watch.listing, Listing::File(_)) {
            self.ending.end("the file was rotated");
        }
        Ok(true)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_over {
            let length = self.file.read(buffer)?;
            if self.was_cut_back(length)? {
                warn(&format!("{} was cut back, and is read again from its start", file_name(&self.path)));
                lock(&self.watch).begun.remove(&self.identity);
                self.ending.end("the file was cut back");
                self.is_over = true;
            } else if length > 0 || buffer.is_empty() {
                self.pass(&buffer[..length]);
                return Ok(length);
            } else if self.try_to_leave()? {
                self.is_over = true;
            } else {
                sleep(BETWEEN_READS);
            }
        }
        Ok(0)
    }
}

/// Parquet is read from its end, which is written last.
fn await_footer(file: &mut File, path: &Path) {
    for tries in 0_u64.. {
        let mut end = [0; 4];
        let length = file.seek(SeekFrom::End(-4)).and_then(|at| file.read_exact(&mut end).map(|()| at));
        if length.is_ok_and(|length| length > 0) && end == *b"PAR1" {
            return;
        }
        if tries == 50 {
            warn(&format!("{} is no whole Parquet file; waiting for the rest of it", file_name(path)));
        }
        sleep(BETWEEN_LISTINGS);
    }
}

/// Refuses a folder that is not there, and gives what follows it for ever.
pub(super) fn follow(
    table: &Table,
    path: &Path,
    bookmarks: &Bookmarks,
) -> Result<impl FnOnce(&Courier) -> Result<()> + use<>> {
    let (table, listing) = (table.clone(), Listing::of(path));
    if listing.files()?.is_empty() {
        warn(&format!("there is no file at {} yet; waiting for one", file_name(path)));
    }
    let (mut begun, mut resumed) = (HashMap::new(), HashMap::new());
    for (&key, bookmark) in bookmarks {
        match *bookmark {
            Bookmark::File { left_at: left_at @ Some(_), .. } => drop(begun.insert(Identity(key), left_at)),
            Bookmark::File { items, first, .. } => drop(resumed.insert(Identity(key), (items, first))),
            Bookmark::Offset(_) | Bookmark::Range(..) => {}
        }
    }
    let watch = Watch {
        listing,
        begun,
        resumed,
        gone: Vec::new(),
        unread: VecDeque::new(),
        left: None,
        listed: None,
        failure: None,
    };
    let watch = Arc::new(Mutex::new(watch));
    Ok(move |courier: &Courier| {
        loop {
            courier.deliver();
            while !lock(&watch).has_unread() {
                sleep(BETWEEN_READS);
            }
            lock(&watch).failure.take().map_or(Ok(()), Err)?;
            let gone = std::mem::take(&mut lock(&watch).gone);
            gone.into_iter().for_each(|identity| courier.push_all([], Some((identity.0, None))));
            let Some(path) = lock(&watch).unread.pop_front() else { continue };
            read_file(&table, &path, &watch, courier).map_err(|error| error.or_in_file(&file_name(&path)))?;
        }
    })
}

/// What a bookmark knows a file's first item by. It is part of checkpoint format 1, where Debezium's changes are rows.
fn digest_of(item: &Item) -> u64 {
    match &item.content {
        Content::Change(change) => digest(&(item.arrival, Content::Row(change.row.clone()))),
        content => digest(&(item.arrival, content)),
    }
}

fn read_file(table: &Table, path: &Path, watch: &Arc<Mutex<Watch>>, courier: &Courier) -> Result<()> {
    let unreadable =
        |error: io::Error| DataError::new(format!("cannot read it: {error}"), "keep files until they are read");
    let mut file = File::open(path).map_err(unreadable)?;
    let (identity, table) = (Identity::of(path, &file.metadata().map_err(unreadable)?), table_of_file(table, path)?);
    if lock(watch).begun.contains_key(&identity) {
        return Ok(());
    }
    let ending = Ending::default();
    let bytes = if table.format() == Format::Parquet {
        await_footer(&mut file, path);
        lock(watch).begun.insert(identity, Some(file.metadata().map_err(unreadable)?.len()));
        Bytes::open(path)?
    } else {
        lock(watch).begun.insert(identity, None);
        let is_regular = file.metadata().map_err(unreadable)?.is_file();
        courier.bytes(Tail {
            file,
            path: path.to_owned(),
            identity,
            position: 0,
            last_read: is_regular.then(Vec::new),
            is_over: false,
            ending: ending.clone(),
            watch: Arc::clone(watch),
        })
    };
    let ((mut taken, first_taken), mut items, mut first) =
        (lock(watch).resumed.remove(&identity).unwrap_or_default(), 0, 0);
    let push = |item: Item| {
        if items == 0 {
            first = digest_of(&item);
            if taken > 0 && first != first_taken {
                warn(&format!(
                    "{} has been rewritten since the checkpoint, and is read from its start",
                    file_name(path)
                ));
                taken = 0;
            }
        }
        items += 1;
        if items > taken {
            courier.push_all([item], Some((identity.0, Some(Bookmark::File { items, first, left_at: None }))));
        }
    };
    let mut whole_items = WholeItems::new(read_items(bytes, &table, false)?, ending, &table, false);
    courier.relay_by(&mut whole_items, &Part::named(file_name(path)), &table, push)?;
    let left = lock(watch).begun.get(&identity).map(|&left_at| Bookmark::File { items, first, left_at });
    courier.push_all([], Some((identity.0, left)));
    Ok(())
}

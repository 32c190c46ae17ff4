//! Follows a file as it grows and is rotated, or a folder as files appear in it.

use std::collections::{HashMap, VecDeque};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::files::{Listing, table_of_file};
use super::item::{Item, Part, read_items};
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

struct Watch {
    listing: Listing,
    /// The files that have been begun, with the length of those that have been left.
    begun: HashMap<Identity, Option<u64>>,
    /// Those that an earlier run was reading: how many items it took, and the digest of the first.
    resumed: HashMap<Identity, (u64, u64)>,
    /// Those that have gone, whose bookmarks have yet to be removed.
    gone: Vec<Identity>,
    unread: VecDeque<PathBuf>,
    listed: Option<Instant>,
    failure: Option<DataError>,
}

impl Watch {
    fn has_unread(&mut self) -> bool {
        if self.unread.is_empty() && self.listed.is_none_or(|listed| listed.elapsed() >= BETWEEN_LISTINGS) {
            self.failure = self.failure.take().or(self.list().err());
            self.listed = Some(Instant::now());
        }
        !self.unread.is_empty() || self.failure.is_some()
    }

    fn list(&mut self) -> Result<()> {
        let (mut still_there, mut is_settled) = (HashMap::new(), true);
        for path in self.listing.files()? {
            let Ok(metadata) = path.metadata() else {
                is_settled = false;
                continue;
            };
            let identity = Identity::of(&path, &metadata);
            match self.begun.get(&identity) {
                Some(&Some(length)) if metadata.len() > length => {
                    let help =
                        "finish each file before beginning the next, or write it under a name that begins with a dot";
                    return Err(DataError::new("it grew after a newer file was begun", help).in_file(&file_name(&path)));
                }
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
    is_over: bool,
    watch: Arc<Mutex<Watch>>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_over {
            let length = self.file.read(buffer)?;
            self.position += length as u64;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let (metadata, mut watch) = (self.file.metadata()?, lock(&self.watch));
            let is_quiet = metadata.modified()?.elapsed().map_or(true, |quiet| quiet >= QUIET_BEFORE_LEAVING);
            if metadata.is_file() && metadata.len() < self.position {
                warn(&format!("{} was cut back, and is read again from its start", file_name(&self.path)));
                self.is_over = watch.begun.remove(&self.identity).is_some();
            } else if is_quiet && watch.has_unread() && self.file.metadata()?.len() <= self.position {
                self.is_over = watch.begun.insert(self.identity, Some(self.position)).is_some();
            } else {
                drop(watch);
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
    let watch =
        Watch { listing, begun, resumed, gone: Vec::new(), unread: VecDeque::new(), listed: None, failure: None };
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

fn read_file(table: &Table, path: &Path, watch: &Arc<Mutex<Watch>>, courier: &Courier) -> Result<()> {
    let unreadable =
        |error: io::Error| DataError::new(format!("cannot read it: {error}"), "keep files until they are read");
    let mut file = File::open(path).map_err(unreadable)?;
    let (identity, table) = (Identity::of(path, &file.metadata().map_err(unreadable)?), table_of_file(table, path)?);
    if lock(watch).begun.contains_key(&identity) {
        return Ok(());
    }
    let bytes = if table.format() == Format::Parquet {
        await_footer(&mut file, path);
        lock(watch).begun.insert(identity, Some(file.metadata().map_err(unreadable)?.len()));
        Bytes::open(path)?
    } else {
        lock(watch).begun.insert(identity, None);
        courier.bytes(Tail {
            file,
            path: path.to_owned(),
            identity,
            position: 0,
            is_over: false,
            watch: Arc::clone(watch),
        })
    };
    let ((mut taken, first_taken), mut items, mut first) =
        (lock(watch).resumed.remove(&identity).unwrap_or_default(), 0, 0);
    let push = |item: Item| {
        if items == 0 {
            first = digest(&(item.arrival, &item.content));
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
    courier.relay_by(&mut *read_items(bytes, &table, false)?, &Part::named(file_name(path)), &table, push)?;
    let left = lock(watch).begun.get(&identity).map(|&left_at| Bookmark::File { items, first, left_at });
    courier.push_all([], Some((identity.0, left)));
    Ok(())
}

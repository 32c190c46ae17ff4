//! Follows a file as it grows and is rotated, or a folder as files appear in it.

use std::collections::{HashMap, VecDeque};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use super::files::{Listing, table_of_file};
use super::item::{Part, read_items};
use super::live::Courier;
use crate::io::formats::{Bytes, file_name};
use crate::io::{DataError, Result, warn};
use crate::sql::{Format, Table};

const BETWEEN_READS: Duration = Duration::from_millis(10);
const BETWEEN_LISTINGS: Duration = Duration::from_millis(100);
/// A writer may add its last lines to a file just after the next has appeared.
const QUIET_BEFORE_LEAVING: Duration = Duration::from_millis(250);

/// What stays the same when a file is renamed. A deleted file's number may be used again, but not with its birth.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity(String, Option<SystemTime>);

impl Identity {
    #[cfg(unix)]
    fn of(_: &Path, metadata: &Metadata) -> Identity {
        use std::os::unix::fs::MetadataExt;
        Identity(format!("{}:{}", metadata.dev(), metadata.ino()), metadata.created().ok())
    }

    #[cfg(not(unix))]
    fn of(path: &Path, metadata: &Metadata) -> Identity {
        Identity(file_name(path), metadata.created().ok())
    }
}

struct Watch {
    listing: Listing,
    /// The files that have been begun, with the length of those that have been left.
    begun: HashMap<Identity, Option<u64>>,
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
            self.begun.retain(|identity, length| length.is_none() || still_there.contains_key(identity));
        }
        Ok(())
    }
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock().unwrap_or_else(PoisonError::into_inner)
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
                self.is_over = watch.begun.insert(self.identity.clone(), Some(self.position)).is_some();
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
pub(super) fn follow(table: &Table, path: &Path) -> Result<impl FnOnce(&Courier) -> Result<()> + use<>> {
    let (table, listing) = (table.clone(), Listing::of(path));
    if listing.files()?.is_empty() {
        warn(&format!("there is no file at {} yet; waiting for one", file_name(path)));
    }
    let watch = Watch { listing, begun: HashMap::new(), unread: VecDeque::new(), listed: None, failure: None };
    let watch = Arc::new(Mutex::new(watch));
    Ok(move |courier: &Courier| {
        loop {
            courier.deliver();
            while !lock(&watch).has_unread() {
                sleep(BETWEEN_READS);
            }
            lock(&watch).failure.take().map_or(Ok(()), Err)?;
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
        lock(watch).begun.insert(identity.clone(), None);
        courier.bytes(Tail {
            file,
            path: path.to_owned(),
            identity,
            position: 0,
            is_over: false,
            watch: Arc::clone(watch),
        })
    };
    courier.relay(&mut *read_items(bytes, &table, false)?, &Part::named(file_name(path)), &table)
}

//! Follows a file as it grows and is rotated, or a folder as files appear in it.

mod tail;
mod watch;

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use super::cut::{Ending, WholeItems};
use super::files::{Listing, table_of_file};
use super::item::read_items;
use super::live::SourceSender;
use super::position::{Bookmark, Bookmarks, digest};
use super::shutdown::Shutdown;
use crate::data::warn;
use crate::ingest::{Content, Item, Part};
use crate::io::formats::{Bytes, file_name};
use crate::io::{DataError, Result};
use crate::locking::lock;
use crate::sql::{Format, Table};
use tail::Tail;
use watch::{Identity, Watch};

const BETWEEN_READS: Duration = Duration::from_millis(10);
const BETWEEN_LISTINGS: Duration = Duration::from_millis(100);

/// Parquet is read from its end, which is written last.
fn await_footer(file: &mut File, path: &Path, shutdown: &Shutdown) -> Result<()> {
    for tries in 0_u64.. {
        let mut end = [0; 4];
        let length = file.seek(SeekFrom::End(-4)).and_then(|at| file.read_exact(&mut end).map(|()| at));
        if length.is_ok_and(|length| length > 0) && end == *b"PAR1" {
            break;
        }
        if tries == 50 {
            warn(&format!("{} is no whole Parquet file; waiting for the rest of it", file_name(path)));
        }
        shutdown.sleep(BETWEEN_LISTINGS)?;
    }
    Ok(())
}

/// Refuses a folder that is not there, and gives what follows it until the run ends.
pub(super) fn follow(
    table: &Table,
    path: &Path,
    bookmarks: &Bookmarks,
) -> Result<impl FnOnce(&SourceSender) -> Result<()> + use<>> {
    let table = table.clone();
    let listing = Listing::of(path);
    if listing.files()?.is_empty() {
        warn(&format!("there is no file at {} yet; waiting for one", file_name(path)));
    }
    let mut begun = HashMap::new();
    let mut resumed = HashMap::new();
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
        held: VecDeque::new(),
        left: None,
        listed: None,
        failure: None,
    };
    let watch = Arc::new(Mutex::new(watch));
    let followed = path.to_owned();
    Ok(move |sender: &SourceSender| {
        if matches!(lock(&watch).listing, Listing::File(_)) && table.format() != Format::Parquet {
            let watch = Arc::clone(&watch);
            let path = followed.clone();
            let shutdown = sender.shutdown.clone();
            // A slow run can keep the reader waiting through several rotations.
            super::spawn(move || {
                while !shutdown.has_begun() {
                    lock(&watch).hold(&path);
                    sleep(BETWEEN_LISTINGS);
                }
            })?;
        }
        loop {
            sender.deliver();
            while !lock(&watch).has_next() {
                sender.shutdown.sleep(BETWEEN_READS)?;
            }
            lock(&watch).failure.take().map_or(Ok(()), Err)?;
            let gone = std::mem::take(&mut lock(&watch).gone);
            for identity in gone {
                sender.push_all([], Some((identity.0, None)));
            }
            let held = lock(&watch).held.pop_front();
            let (path, file) = match held {
                Some((_, file)) => {
                    // A listing may have found the same file.
                    lock(&watch).unread.clear();
                    (followed.clone(), Some(file))
                }
                None => {
                    let Some(path) = lock(&watch).unread.pop_front() else { continue };
                    (path, None)
                }
            };
            read_file(&table, &path, file, &watch, sender).map_err(|error| error.or_in_file(&file_name(&path)))?;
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

/// `held` is the file, if it is already open.
fn read_file(
    table: &Table,
    path: &Path,
    held: Option<File>,
    watch: &Arc<Mutex<Watch>>,
    sender: &SourceSender,
) -> Result<()> {
    let unreadable =
        |error: io::Error| DataError::new(format!("cannot read it: {error}"), "keep files until they are read");
    let mut file = held.map_or_else(|| File::open(path), Ok).map_err(unreadable)?;
    let identity = Identity::of(path, &file.metadata().map_err(unreadable)?);
    let table = table_of_file(table, path)?;
    if lock(watch).begun.contains_key(&identity) {
        return Ok(());
    }
    let ending = Ending::default();
    let bytes = if table.format() == Format::Parquet {
        await_footer(&mut file, path, &sender.shutdown)?;
        lock(watch).begun.insert(identity, Some(file.metadata().map_err(unreadable)?.len()));
        Bytes::open(path)?
    } else {
        lock(watch).begun.insert(identity, None);
        lock(watch).held.retain(|(held, _)| *held != identity);
        let is_regular = file.metadata().map_err(unreadable)?.is_file();
        sender.bytes(Tail {
            file,
            path: path.to_owned(),
            identity,
            position: 0,
            last_read: is_regular.then(Vec::new),
            is_over: false,
            ending: ending.clone(),
            watch: Arc::clone(watch),
            shutdown: sender.shutdown.clone(),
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
            sender.push_all([item], Some((identity.0, Some(Bookmark::File { items, first, left_at: None }))));
        }
    };
    let mut whole_items = WholeItems::new(read_items(bytes, &table, false)?, ending, &table, false);
    sender.relay_by(&mut whole_items, &Part::named(file_name(path)), &table, push)?;
    let left = lock(watch).begun.get(&identity).map(|&left_at| Bookmark::File { items, first, left_at });
    sender.push_all([], Some((identity.0, left)));
    Ok(())
}

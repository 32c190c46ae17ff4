//! Which of the followed files have been read, and which are still to be.

use std::collections::{HashMap, VecDeque};
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::BETWEEN_LISTINGS;
use crate::data::warn;
use crate::io::formats::file_name;
use crate::io::sources::files::Listing;
use crate::io::sources::position::digest;
use crate::io::{DataError, Result};

/// An open file takes up its space even when it has been deleted.
const WATCHED_AFTER_LEAVING: Duration = Duration::from_secs(600);

/// What stays the same when a file is renamed. A deleted file's number may be used again, but not with its birth.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity(pub u64);

fn birth(metadata: &Metadata) -> Option<u128> {
    Some(metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos())
}

impl Identity {
    #[cfg(unix)]
    pub fn of(_: &Path, metadata: &Metadata) -> Identity {
        use std::os::unix::fs::MetadataExt;
        // A device's number may change when the machine restarts.
        Identity(digest(&(metadata.ino(), birth(metadata).ok_or(metadata.dev()))))
    }

    #[cfg(not(unix))]
    pub fn of(path: &Path, metadata: &Metadata) -> Identity {
        Identity(digest(&(file_name(path), birth(metadata))))
    }
}

/// The file that was left last. It is kept open for a while, since once it is rotated no listing shows that it grows.
pub(super) struct LeftFile {
    pub file: File,
    pub path: PathBuf,
    pub length: u64,
    pub since: Instant,
}

pub(super) struct Watch {
    pub listing: Listing,
    /// The files that have been begun, with the length of those that have been left.
    pub begun: HashMap<Identity, Option<u64>>,
    /// Those that an earlier run was reading: how many items it took, and the digest of the first.
    pub resumed: HashMap<Identity, (u64, u64)>,
    /// Those that have gone, whose bookmarks have yet to be removed.
    pub gone: Vec<Identity>,
    pub unread: VecDeque<PathBuf>,
    /// Those that have been at a single file's path, opened in case they are rotated away before their turn.
    pub held: VecDeque<(Identity, File)>,
    pub left: Option<LeftFile>,
    pub listed: Option<Instant>,
    pub failure: Option<DataError>,
}

fn grew(path: &Path) -> DataError {
    let help = "finish each file before beginning the next, or write it under a name that begins with a dot";
    DataError::new("it grew after a newer file was begun", help).in_file(&file_name(path))
}

impl Watch {
    /// Whether a writer has moved on to another file. Rotation makes an empty one before it tells the writer.
    pub fn has_successor(&mut self) -> bool {
        if self.held.iter().any(|(_, file)| file.metadata().is_ok_and(|metadata| metadata.len() > 0)) {
            return true;
        }
        let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        if !self.unread.is_empty() && self.unread.iter().all(is_empty) {
            // They are listed again, with any that come after them.
            self.unread.clear();
        }
        self.has_unread() && (self.failure.is_some() || !self.unread.iter().all(is_empty))
    }

    /// Opens the file that is at this path now, if that is new. A failure is left for the reader to meet.
    pub fn hold(&mut self, path: &Path) -> Option<()> {
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        let identity = Identity::of(path, &file.metadata().ok()?);
        if !self.begun.contains_key(&identity) && self.held.iter().all(|(held, _)| *held != identity) {
            self.held.push_back((identity, file));
        }
        Some(())
    }

    pub fn has_next(&mut self) -> bool {
        !self.held.is_empty() || self.has_unread()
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
        let mut still_there = HashMap::new();
        let mut is_settled = true;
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

//! How much of an output file a checkpoint covers, and how the file is taken back there.
//!
//! Bytes are hashed as they are written, so a checkpoint reads nothing back. Resuming reads all that it covers.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::codec::hash_next;
use crate::engine::checkpoint::sync_folder_of;
use crate::locking::lock;

/// Part of the checkpoint format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub length: u64,
    /// Where the bytes of the checksum begin: at 0, unless the mark comes from format 1.
    pub checked_from: u64,
    pub checksum: u64,
}

impl Mark {
    /// Fails unless the file still has all that the mark covers.
    pub fn check(self, path: &Path) -> io::Result<()> {
        if path.is_file() && self.checksum_in(path).is_ok_and(|checksum| checksum == self.checksum) {
            return Ok(());
        }
        let shown = path.display();
        let length = self.length;
        Err(io::Error::other(format!("{shown} does not begin with the {length} bytes that it had at the checkpoint")))
    }

    /// The same for an output that has no mark if it went to a device or a pipe. A file cannot go on from that, since
    /// it would lack its beginning.
    pub fn check_output(mark: Option<Mark>, path: &Path) -> io::Result<()> {
        match mark {
            Some(mark) => mark.check(path),
            None if path.exists() && !path.is_file() => Ok(()),
            None => Err(io::Error::other(format!("{} was a device or a pipe at the checkpoint", path.display()))),
        }
    }

    fn checksum_in(self, path: &Path) -> io::Result<u64> {
        let mut file = File::open(path)?;
        let mut hasher = XxHash64::with_seed(0);
        file.seek(SeekFrom::Start(self.checked_from))?;
        hash_next(&mut hasher, &mut file, self.length.saturating_sub(self.checked_from))?;
        Ok(hasher.finish())
    }
}

/// Makes what has been flushed to a file last through a loss of power, and says whether it is a regular file.
pub(crate) fn sync_file(path: &Path) -> io::Result<bool> {
    if !path.metadata()?.is_file() {
        return Ok(false);
    }
    File::options().append(true).open(path)?.sync_data()?;
    sync_folder_of(path)?;
    Ok(true)
}

/// All that a file has been given.
struct Written {
    length: u64,
    hasher: XxHash64,
}

pub(crate) struct HashedFile {
    file: File,
    written: Arc<Mutex<Written>>,
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        let mut written = lock(&self.written);
        written.hasher.write(&bytes[..length]);
        written.length += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Gives the marks of a file whose writer is held elsewhere.
pub(crate) struct Marker {
    pub path: PathBuf,
    written: Arc<Mutex<Written>>,
}

impl Marker {
    /// Opens a file to write after `mark`, which has been checked, or else from its start.
    pub fn open(path: &Path, mark: Option<Mark>) -> io::Result<(BufWriter<HashedFile>, Marker)> {
        let mut written = Written { length: 0, hasher: XxHash64::with_seed(0) };
        let file = match mark {
            None => File::create(path)?,
            Some(mark) => {
                let mut file = File::options().read(true).write(true).open(path)?;
                hash_next(&mut written.hasher, &mut file, mark.length)?;
                written.length = mark.length;
                file.set_len(mark.length)?;
                file
            }
        };
        let written = Arc::new(Mutex::new(written));
        let marker = Marker { path: path.to_owned(), written: Arc::clone(&written) };
        Ok((BufWriter::with_capacity(1 << 16, HashedFile { file, written }), marker))
    }

    /// Syncs what has been flushed, and marks its end. Only a regular file has a mark.
    pub fn mark(&self) -> io::Result<Option<Mark>> {
        if !sync_file(&self.path)? {
            return Ok(None);
        }
        let written = lock(&self.written);
        Ok(Some(Mark { length: written.length, checked_from: 0, checksum: written.hasher.finish() }))
    }
}

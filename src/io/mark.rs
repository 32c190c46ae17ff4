//! How much of an output file a checkpoint covers, and how the file is taken back there.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::checkpoint::sync_folder_of;
use crate::codec::checksum;

/// Enough to tell the file from another, at a cost that does not grow with it.
const TAIL_BYTES: u64 = 4096;

/// Part of checkpoint format 1.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    length: u64,
    /// The checksum of its last bytes.
    tail: u64,
}

impl Mark {
    /// Makes what has been flushed to a file last through a loss of power. Only a regular file has a mark.
    pub fn of(path: &Path) -> io::Result<Option<Mark>> {
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        let mut file = File::options().read(true).append(true).open(path)?;
        file.sync_data().and_then(|()| sync_folder_of(path))?;
        let length = file.metadata()?.len();
        Mark::at(&mut file, length).map(Some)
    }

    fn at(file: &mut File, length: u64) -> io::Result<Mark> {
        let mut tail = vec![0; length.min(TAIL_BYTES) as usize];
        file.seek(SeekFrom::Start(length - tail.len() as u64))?;
        file.read_exact(&mut tail)?;
        Ok(Mark { length, tail: checksum(0, &tail) })
    }

    /// Fails unless the file still has all that the mark covers.
    pub fn check(self, path: &Path) -> io::Result<()> {
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        if file.and_then(|mut file| Mark::at(&mut file, self.length).ok()) == Some(self) {
            return Ok(());
        }
        let (shown, length) = (path.display(), self.length);
        Err(io::Error::other(format!("{shown} does not begin with the {length} bytes that it had at the checkpoint")))
    }

    /// Opens a file to write after `mark`, or else from its start.
    pub fn open(path: &Path, mark: Option<Mark>) -> io::Result<BufWriter<File>> {
        let file = match mark {
            None => File::create(path)?,
            Some(mark) => {
                File::options().append(true).open(path).and_then(|file| file.set_len(mark.length).map(|()| file))?
            }
        };
        Ok(BufWriter::with_capacity(1 << 16, file))
    }
}

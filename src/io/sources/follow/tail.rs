//! The bytes of one followed file, as they are written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::BETWEEN_READS;
use super::watch::{Identity, LeftFile, Watch};
use crate::data::warn;
use crate::io::formats::file_name;
use crate::io::sources::cut::Ending;
use crate::io::sources::files::Listing;
use crate::io::sources::shutdown::Shutdown;
use crate::locking::lock;

/// A writer may add its last lines to a file just after the next has appeared.
const QUIET_BEFORE_LEAVING: Duration = Duration::from_millis(250);
/// How many of the bytes last read must still be there, for a file not to have been cut back and written anew.
const BYTES_COMPARED: usize = 256;

/// A file that ends only when another has appeared, or it has been emptied.
pub(super) struct Tail {
    pub file: File,
    pub path: PathBuf,
    pub identity: Identity,
    pub position: u64,
    /// The bytes just before that position. A named pipe has none.
    pub last_read: Option<Vec<u8>>,
    pub is_over: bool,
    pub ending: Ending,
    pub watch: Arc<Mutex<Watch>>,
    pub shutdown: Shutdown,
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
                self.shutdown.check_read()?;
            }
        }
        Ok(0)
    }
}

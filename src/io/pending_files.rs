//! The files that a run or a command is writing: put in place if it succeeds, and named as partial if it does not.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::replacement::{Replacement, create_in_place, holds_data};
use crate::data::{Error, ErrorKind, warn};

const BUFFER_BYTES: usize = 1 << 16;

/// Dropping it without [`commit`](Self::commit) leaves the old files, and says where the partial ones are.
#[derive(Default)]
pub(crate) struct PendingFiles {
    /// Readers follow a live run's files, and it has no end at which they would be whole.
    is_live: bool,
    replacements: Vec<(PathBuf, Replacement)>,
    /// Files and folders that had nothing to lose, and are written where they are.
    new: Vec<PathBuf>,
}

impl PendingFiles {
    pub fn of_run(is_live: bool) -> PendingFiles {
        PendingFiles { is_live, replacements: Vec::new(), new: Vec::new() }
    }

    pub fn create(&mut self, path: &Path) -> Result<Box<dyn Write + Send>, Error> {
        Ok(Box::new(BufWriter::with_capacity(BUFFER_BYTES, self.open(path)?)))
    }

    /// Notes a file or a folder that is written where it is.
    pub fn note_new(&mut self, path: &Path) {
        if !self.is_live {
            self.new.push(path.to_owned());
        }
    }

    pub fn open(&mut self, path: &Path) -> Result<File, Error> {
        let unwritable = |error| Error::writing(path.display(), &error);
        if self.is_live || !holds_data(path) {
            let file = create_in_place(path).map_err(unwritable)?;
            self.note_new(path);
            return Ok(file);
        }
        let replacement = Replacement::begin(path).map_err(unwritable)?;
        let file = replacement.writer().map_err(unwritable);
        self.replacements.push((path.to_owned(), replacement));
        file
    }

    /// Puts the files in place. Their writers must have been flushed.
    pub fn commit(mut self) -> Result<(), Error> {
        // None is replaced unless all are on the disk.
        for (path, replacement) in &self.replacements {
            replacement.sync().map_err(|error| Error::writing(path.display(), &error))?;
        }
        self.new.clear();
        while let Some((path, mut replacement)) = self.replacements.pop() {
            if let Err(error) = replacement.commit() {
                let help = format!("the whole of the new file is in {}", replacement.partial.display());
                return Err(Error::new(ErrorKind::Output, format!("cannot replace {}: {error}", path.display()), help));
            }
        }
        Ok(())
    }
}

impl Drop for PendingFiles {
    fn drop(&mut self) {
        for (path, Replacement { partial, .. }) in &self.replacements {
            if holds_data(partial) {
                warn(&format!("{} is left as it was; the partial output is in {}", path.display(), partial.display()));
            } else {
                let _ = fs::remove_file(partial);
                warn(&format!("{} is left as it was", path.display()));
            }
        }
        for path in self.new.iter().filter(|path| holds_data(path) || path.is_dir()) {
            warn(&format!("{} holds only partial output", path.display()));
        }
    }
}

//! The files that a command is writing: put in place if it succeeds, and named as partial if it does not.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::failure::{Failure, warn};
use super::outputs::stdout;
use super::replacement::{Replacement, create_in_place, holds_data};

const BUFFER_BYTES: usize = 1 << 16;

/// Dropping it without [`finish`](Self::finish) leaves the old files, and says where the partial ones are.
#[derive(Default)]
pub(super) struct Writing {
    /// Readers follow a live run's files, and it has no end at which they would be whole.
    is_live: bool,
    replacements: Vec<(PathBuf, Replacement)>,
    /// Files and folders that had nothing to lose, and are written where they are.
    new: Vec<PathBuf>,
    is_interrupted: Arc<AtomicBool>,
}

/// A file whose writes fail after Ctrl-C.
struct Interruptible {
    file: File,
    is_interrupted: Arc<AtomicBool>,
}

impl Write for Interruptible {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_interrupted.load(Ordering::Relaxed) {
            return Err(io::Error::other("interrupted"));
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Writing {
    pub fn of_run(is_live: bool) -> Writing {
        let mut writing = Writing::default();
        writing.is_live = is_live;
        writing
    }

    /// For a run, which sees to interrupts itself.
    pub fn create(&mut self, path: &Path) -> Result<Box<dyn Write + Send>, Failure> {
        Ok(Box::new(BufWriter::with_capacity(BUFFER_BYTES, self.open(path)?)))
    }

    /// For any other command. From now on Ctrl-C fails its writes to a file, so that it can say what it leaves.
    pub fn create_or_stdout(&mut self, path: Option<&Path>) -> Result<Box<dyn Write>, Failure> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(stdout()) };
        let file = self.open(path)?;
        if path.is_file() {
            for signal in [SIGINT, SIGTERM] {
                // A signal that cannot be caught ends the process, which leaves the old file too.
                let _ = flag::register(signal, Arc::clone(&self.is_interrupted));
            }
        }
        let file = Interruptible { file, is_interrupted: Arc::clone(&self.is_interrupted) };
        Ok(Box::new(BufWriter::with_capacity(BUFFER_BYTES, file)))
    }

    /// Notes a file or a folder that is written where it is.
    pub fn note_new(&mut self, path: &Path) {
        if !self.is_live {
            self.new.push(path.to_owned());
        }
    }

    fn open(&mut self, path: &Path) -> Result<File, Failure> {
        let unwritable = |error| Failure::writing(path.display(), &error);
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

    /// Puts the files in place if `outcome` is a success, in which case their writers must have been flushed.
    pub fn finish(mut self, outcome: Result<(), Failure>) -> Result<(), Failure> {
        if self.is_interrupted.load(Ordering::Relaxed) {
            return Err(Failure::Interrupted);
        }
        outcome?;
        // None is replaced unless all are on the disk.
        for (path, replacement) in &self.replacements {
            replacement.sync().map_err(|error| Failure::writing(path.display(), &error))?;
        }
        self.new.clear();
        while let Some((path, mut replacement)) = self.replacements.pop() {
            if let Err(error) = replacement.commit() {
                let help = format!("the whole of the new file is in {}", replacement.partial.display());
                return Err(Failure::run(format!("cannot replace {}: {error}", path.display()), help));
            }
        }
        Ok(())
    }
}

impl Drop for Writing {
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

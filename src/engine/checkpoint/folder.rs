//! The files of checkpoints. `docs/checkpoints.md` gives their format.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Serialize;

use super::faults::may_crash;
use super::format::Format;
use crate::codec::{Fingerprint, checksum};
use crate::consistency::Error;
use crate::consistency::{incompatible, unwritable};

/// Every format begins with these and its number, and ends with the checksum of all before it.
const MAGIC: &[u8; 18] = b"recant checkpoint\n";

const CHECKPOINT: &str = "checkpoint";
pub(super) const LOG: &str = "log";
const UNFINISHED: &str = "unfinished";

const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// A locked folder of checkpoints, whose state is of the caller's own type. [`Checkpoints`](crate::Checkpoints) is
/// simpler.
#[derive(Debug)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    fingerprint: Fingerprint,
    /// The system lets go of it when the process ends, however that is.
    _lock: File,
    /// The newest checkpoint that is whole, and the highest number of any file.
    pub(super) whole: Option<u64>,
    pub(super) highest: u64,
    /// A sentence for each damaged file that was passed over.
    pub warnings: Vec<String>,
}

/// A checkpoint that has been read.
pub struct Checkpoint {
    /// The format that it was written in.
    pub format: Format,
    /// The settings of the run that wrote it.
    pub fingerprint: Fingerprint,
    /// To be [decoded](Format::decode) by its format.
    pub state: Vec<u8>,
}

/// Makes a new file's name last through a loss of power.
pub fn sync_folder_of(file: &Path) -> io::Result<()> {
    let folder = Path::new(".").join(file.parent().unwrap_or(file));
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// A process that has been killed keeps its lock until its memory is freed, and may be started again before that.
fn take_lock(lock: &File) -> Result<(), TryLockError> {
    let began = Instant::now();
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_PATIENCE => sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
}

/// The format's number and the rest, if it is whole.
fn unwrap(mut bytes: Vec<u8>) -> Option<(u32, Vec<u8>)> {
    let (covered, sum) = bytes.split_last_chunk()?;
    let (format, rest) = covered.strip_prefix(MAGIC)?.split_first_chunk()?;
    let format = u32::from_le_bytes(*format);
    let rest = covered.len() - rest.len()..covered.len();
    (checksum(0, covered) == u64::from_le_bytes(*sum)).then(|| {
        bytes.truncate(rest.end);
        bytes.drain(..rest.start);
        (format, bytes)
    })
}

impl Folder {
    /// Locks the folder, and returns its newest undamaged checkpoint. It refuses one whose fingerprint differs.
    pub fn open(path: &Path, fingerprint: Fingerprint) -> Result<(Folder, Option<Checkpoint>), Error> {
        let shown = path.display();
        let refuse = |why: String| Error::Checkpoint(why);
        let unusable = |error: io::Error| {
            refuse(format!("cannot keep checkpoints in {shown}: {error}; name a folder that can be written"))
        };
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::options().append(true).create(true).open(path.join("lock")).map_err(unusable)?;
        take_lock(&lock).map_err(|error| match error {
            TryLockError::WouldBlock => {
                refuse(format!("another run is using {shown}; stop it, or name another folder"))
            }
            TryLockError::Error(error) => unusable(error),
        })?;
        let mut folder =
            Folder { path: path.to_owned(), fingerprint, _lock: lock, whole: None, highest: 0, warnings: vec![] };
        let [checkpoints, logs] = [CHECKPOINT, LOG].map(|kind| folder.numbers(kind).map_err(unusable));
        let checkpoints = checkpoints?;
        let logs = logs?;
        folder.highest = checkpoints.iter().chain(&logs).copied().max().unwrap_or(0);
        for &number in checkpoints.iter().rev() {
            let file = folder.file(CHECKPOINT, number);
            let Some((format_number, mut body)) = unwrap(fs::read(&file).map_err(unusable)?) else {
                folder.warnings.push(format!("{} is damaged, so the checkpoint before it is used", file.display()));
                continue;
            };
            let Some(format) = Format::numbered(format_number) else {
                return Err(refuse(format!(
                    "{} is of format {format_number}, and this recant reads up to format {}; resume with a newer recant",
                    file.display(),
                    Format::CURRENT.number()
                )));
            };
            let (fingerprint, state) = postcard::take_from_bytes::<Fingerprint>(&body).map_err(incompatible)?;
            let terms_length = body.len() - state.len();
            body.drain(..terms_length);
            let checkpoint = Checkpoint { format, fingerprint, state: body };
            folder.compare(&folder.fingerprint, &checkpoint)?;
            folder.whole = Some(number);
            return Ok((folder, Some(checkpoint)));
        }
        if checkpoints.is_empty() && logs.is_empty() {
            return Ok((folder, None));
        }
        Err(refuse(format!("no checkpoint in {shown} is whole; restore it from a copy, or remove it to start afresh")))
    }

    /// Refuses a checkpoint that differs from `own` in any setting that both have.
    pub(super) fn compare(&self, own: &Fingerprint, checkpoint: &Checkpoint) -> Result<(), Error> {
        match own.difference(&checkpoint.fingerprint) {
            None => Ok(()),
            Some(what) => Err(Error::Checkpoint(format!(
                "the checkpoints in {} are of {what}; run as before, or start afresh with another folder",
                self.path.display()
            ))),
        }
    }

    /// Adds settings to be written, which the caller has compared for itself.
    pub fn extend_fingerprint(&mut self, more: Fingerprint) {
        self.fingerprint = std::mem::take(&mut self.fingerprint).and(more);
    }

    pub(super) fn file(&self, kind: &str, number: u64) -> PathBuf {
        self.path.join(format!("{kind}-{number:08}"))
    }

    /// Of the files of one kind, in order.
    pub(super) fn numbers(&self, kind: &str) -> io::Result<Vec<u64>> {
        let number = |entry: fs::DirEntry| {
            let number = entry.file_name().to_str()?.strip_prefix(kind)?.strip_prefix('-')?.parse::<u64>().ok()?;
            (number < u64::MAX && entry.path() == self.file(kind, number)).then_some(number)
        };
        self.path.read_dir()?.process_results(|entries| entries.filter_map(number).sorted().collect())
    }

    /// The error for a write in this folder that has failed.
    pub fn cannot_write(&self, error: &io::Error) -> Error {
        Error::Checkpoint(format!(
            "cannot write in {}: {error}; make room there and run again, which resumes from the last checkpoint",
            self.path.display()
        ))
    }

    /// Writes the next checkpoint, and removes all but the one before it.
    pub fn write(&mut self, state: &impl Serialize) -> Result<(), Error> {
        let head = [&MAGIC[..], &Format::CURRENT.number().to_le_bytes()].concat();
        let bytes = postcard::to_extend(&(&self.fingerprint, state), head).map_err(unwritable)?;
        self.commit(&bytes).map_err(|error| {
            let _ = fs::remove_file(self.path.join(UNFINISHED));
            self.cannot_write(&error)
        })
    }

    fn commit(&mut self, bytes: &[u8]) -> io::Result<()> {
        let unfinished = self.path.join(UNFINISHED);
        let number = self.highest + 1;
        let mut file = File::create(&unfinished)?;
        may_crash("created");
        file.write_all(bytes)?;
        may_crash("torn");
        file.write_all(&checksum(0, bytes).to_le_bytes())?;
        may_crash("written");
        file.sync_all()?;
        may_crash("synced");
        fs::rename(&unfinished, self.file(CHECKPOINT, number))?;
        may_crash("renamed");
        sync_folder_of(&unfinished)?;
        self.highest = number;
        let Some(previous) = self.whole.replace(number) else { return sync_folder_of(&self.path) };
        for old in self.numbers(CHECKPOINT)?.into_iter().filter(|old| ![previous, number].contains(old)) {
            fs::remove_file(self.file(CHECKPOINT, old))?;
            may_crash("pruning");
        }
        self.numbers(LOG)?
            .into_iter()
            .filter(|old| *old < previous)
            .try_for_each(|old| fs::remove_file(self.file(LOG, old)))
    }
}

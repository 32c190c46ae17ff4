//! The write-ahead log: what arrived after each checkpoint, and could not be read again.
//!
//! `log-N` follows `checkpoint-N`. It is a list of frames: a length and a checksum, in eight bytes each, and entries.
//! A resumed run appends to the log that it finds, so each frame says what format it is of, in its length's top byte.
//! In format 1 that byte is 0.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::folder::{Folder, LOG, sync_folder_of};
use super::format::{Format, Stored};
use super::may_crash;
use crate::codec::{self, checksum};
use crate::consistency::Error;

const HEAD_BYTES: usize = 16;
const LENGTH_BITS: u32 = 56;

/// The write-ahead log of a [`Folder`], for input that cannot be read again after a crash.
pub struct Log {
    path: PathBuf,
    /// How much of it is whole. Anything after that is cut off.
    length: u64,
    file: Option<File>,
    frame: Vec<u8>,
}

/// The part of a [`Log`] that was there when the run began.
#[derive(Clone)]
pub struct LogReader {
    /// Each file, with how much of it is whole.
    files: Vec<(PathBuf, u64)>,
}

/// The next frame's format and entries, if it is whole.
fn read_frame(input: &mut impl Read) -> io::Result<Option<(Format, Vec<u8>)>> {
    let mut head = Vec::new();
    let mut entries = Vec::new();
    input.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    let ([length, sum], []) = head.as_chunks() else { return Ok(None) };
    let [length, sum] = [*length, *sum].map(u64::from_le_bytes);
    input.take(length % (1 << LENGTH_BITS)).read_to_end(&mut entries)?;
    if checksum(length, &entries) != sum {
        return Ok(None);
    }
    let number = ((length >> LENGTH_BITS) as u32).max(1);
    let format = Format::numbered(number)
        .ok_or_else(|| io::Error::other(format!("it is of format {number}, which needs a newer recant")))?;
    Ok(Some((format, entries)))
}

/// How many of a file's bytes are whole frames, and how many follow those.
fn measure(path: &Path) -> io::Result<(u64, u64)> {
    let mut input = BufReader::new(File::open(path)?);
    let mut whole = 0;
    while let Some((_, entries)) = read_frame(&mut input)? {
        whole += (HEAD_BYTES + entries.len()) as u64;
    }
    Ok((whole, input.get_ref().metadata()?.len().saturating_sub(whole)))
}

impl Folder {
    /// What was logged after the checkpoint that was opened, and the log that goes on from there.
    pub fn open_log(&mut self) -> Result<(LogReader, Log), Error> {
        let unreadable = |why: &dyn std::fmt::Display| {
            let folder = self.path.display();
            Error::Checkpoint(format!(
                "cannot read the log in {folder}: {why}; restore it from a copy, or start afresh"
            ))
        };
        let mut files = Vec::new();
        let mut log = self.next_log();
        for number in
            self.numbers(LOG).map_err(|error| unreadable(&error))?.into_iter().filter(|&own| Some(own) >= self.whole)
        {
            let path = self.file(LOG, number);
            let (whole, rest) = measure(&path).map_err(|error| unreadable(&error))?;
            if number == self.highest {
                log.length = whole;
                let torn =
                    || format!("the last {rest} bytes of {} are torn, and what they held is lost", path.display());
                if rest > 0 {
                    self.warnings.push(torn());
                }
            } else if rest > 0 {
                return Err(unreadable(&format!("{} is damaged", path.display())));
            }
            files.push((path, whole));
        }
        Ok((LogReader { files }, log))
    }

    /// The log that follows the checkpoint just written.
    pub fn next_log(&self) -> Log {
        Log { path: self.file(LOG, self.highest), length: 0, file: None, frame: vec![0; HEAD_BYTES] }
    }
}

impl Log {
    /// Adds an entry, which stays in memory until the next flush.
    pub fn push(&mut self, entry: &impl Serialize) -> io::Result<()> {
        self.frame.extend_from_slice(&codec::encode(entry).map_err(io::Error::other)?);
        Ok(())
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(
            || {
                let file = File::options().append(true).create(true).open(&self.path)?;
                file.set_len(self.length).and_then(|()| sync_folder_of(&self.path)).map(|()| file)
            },
            Ok,
        );
        Ok(self.file.insert(file?))
    }

    /// Writes the entries, so that they outlast the process.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.frame.len() > HEAD_BYTES {
            let mut frame = std::mem::take(&mut self.frame);
            let (head, entries) = frame.split_at_mut(HEAD_BYTES);
            let length = entries.len() as u64 | (u64::from(Format::CURRENT.number()) << LENGTH_BITS);
            head.copy_from_slice([length, checksum(length, entries)].map(u64::to_le_bytes).as_flattened());
            let written = self.file().and_then(|file| file.write_all(&frame));
            self.frame = frame;
            // Opening it again cuts off whatever part was written.
            written.inspect_err(|_| self.file = None)?;
            self.length += self.frame.len() as u64;
            self.frame.truncate(HEAD_BYTES);
            may_crash("logged");
        }
        Ok(())
    }

    /// Writes and syncs the entries, so that they outlast a loss of power.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        if self.file.is_some() || self.path.exists() { self.file()?.sync_data() } else { Ok(()) }
    }
}

impl LogReader {
    /// Reads the entries in order.
    pub fn entries<T: Stored>(self) -> impl Iterator<Item = io::Result<T>> {
        let mut files = self.files.into_iter();
        let mut input = None;
        let mut ready = VecDeque::new();
        let mut next = move || -> io::Result<Option<T>> {
            while ready.is_empty() {
                let Some((format, frame)) = input.as_mut().map(read_frame).transpose()?.flatten() else {
                    let Some((path, whole)) = files.next() else { return Ok(None) };
                    input = Some(BufReader::new(File::open(path)?.take(whole)));
                    continue;
                };
                let mut rest = &frame[..];
                while !rest.is_empty() {
                    let entry;
                    (entry, rest) = format.take(rest).map_err(io::Error::other)?;
                    ready.push_back(entry);
                }
            }
            Ok(ready.pop_front())
        };
        std::iter::from_fn(move || next().transpose())
    }
}

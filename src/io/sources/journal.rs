//! What makes a merge repeatable after a crash. Whatever cannot be read again, or depends on the wall clock, is logged
//! as it is taken; and a resumed run takes the log's entries before anything new.

use std::io;
use std::iter::Peekable;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Source;
use super::position::{Bookmark, Bookmarks, Position, RecordDigest};
use crate::engine::checkpoint::{Log, LogReader};
use crate::ingest::{Item, Leaps, Record, TimingState};
use crate::io::{DataError, Result};
use crate::model::Time;

/// Part of the checkpoint format.
#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    Tick(Time),
    Batch { input: usize, stamp: Time, items: Vec<Item>, bookmarks: Vec<(u64, Option<Bookmark>)> },
    Piped { input: usize, record: Record, has_own_arrival: bool },
    NewWriter { input: usize },
}

/// Part of the checkpoint format.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedInputs {
    pub inputs: Vec<SavedInput>,
    /// Records that have their places in the order, the first of which begins the next step.
    pub next: Option<(usize, Record)>,
    pub stamped: Vec<(usize, Record)>,
    pub latest_stamp: Time,
    pub latest_arrival: Time,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedInput {
    pub position: Position,
    pub head: Option<Record>,
    pub is_open: bool,
    /// Of a live input.
    pub progress: Option<TimingState>,
    /// Of a live input. Format 1 has none.
    pub leaps: Option<Leaps>,
}

/// The inputs as of a checkpoint, but with their positions as of the end of its log.
pub(crate) struct Resumed {
    pub(super) saved: SavedInputs,
    pub(super) log: LogReader,
    /// Of each stored input's records so far. Format 1 has none, until the input has been read again.
    pub(super) digests: Vec<Option<u64>>,
}

pub(super) fn incompatible_log(why: impl std::fmt::Display) -> DataError {
    DataError::new(
        format!("cannot read the checkpoint's log: {why}"),
        "restore its folder from a copy, or start afresh",
    )
}

fn unwritten(error: io::Error) -> DataError {
    DataError::new(
        format!("cannot write the checkpoint's log: {error}"),
        "make room in its folder and run again, which resumes",
    )
}

impl Entry {
    fn input(&self) -> usize {
        match *self {
            Entry::Tick(_) => 0,
            Entry::Batch { input, .. } | Entry::Piped { input, .. } | Entry::NewWriter { input } => input,
        }
    }

    fn move_on(&self, position: &mut Position) {
        match self {
            Entry::Tick(_) => {}
            Entry::Batch { bookmarks, .. } => bookmarks.iter().for_each(|&(key, bookmark)| match bookmark {
                Some(bookmark) => drop(position.bookmarks.insert(key, bookmark)),
                None => drop(position.bookmarks.remove(&key)),
            }),
            Entry::Piped { record, has_own_arrival, .. } => position.pipe.add(record, *has_own_arrival),
            Entry::NewWriter { .. } => position.pipe.change_writer(),
        }
    }
}

impl Resumed {
    pub fn new(mut saved: SavedInputs, digests: Option<Vec<u64>>, log: LogReader) -> Result<Resumed> {
        for entry in log.clone().entries::<Entry>() {
            let entry = entry.map_err(incompatible_log)?;
            let input = saved.inputs.get_mut(entry.input()).ok_or_else(|| incompatible_log("it is of other inputs"))?;
            entry.move_on(&mut input.position);
        }
        let digests = (0..saved.inputs.len()).map(|input| digests.as_ref()?.get(input).copied()).collect();
        Ok(Resumed { saved, log, digests })
    }

    /// Whether the run had come to an input's end.
    pub fn has_read_all(&self, input: usize) -> bool {
        let is_over = |saved: &SavedInput| !saved.is_open || saved.head.as_ref().is_some_and(Record::is_last);
        self.saved.inputs.get(input).is_some_and(is_over)
    }

    /// Reads a source up to its position. If it `has_grown`, this says whether it gave the same records as before.
    pub fn pass_over(&mut self, input: usize, source: &mut Source, has_grown: bool) -> Result<bool> {
        let saved = self.saved.inputs.get(input).ok_or_else(|| incompatible_log("it is of other inputs"))?;
        let records = saved.position.read;
        let earlier = self.digests[input];
        if earlier.is_some() && !has_grown {
            source.pass_over(records)?;
            return Ok(true);
        }
        let mut digest = RecordDigest::default();
        for left in (0..records).rev() {
            let record = source.wait_for_next()?;
            if record.is_last() && left > 0 {
                return Ok(false);
            }
            digest.add(&record);
        }
        self.digests[input] = Some(digest.value);
        Ok(match earlier {
            Some(earlier) => earlier == digest.value,
            None => !(has_grown && self.has_read_all(input)),
        })
    }

    pub fn bookmarks(&self, input: usize) -> Option<&Bookmarks> {
        self.saved.inputs.get(input).map(|input| &input.position.bookmarks)
    }
}

pub(super) struct Journal {
    pub positions: Vec<Position>,
    pub digests: Vec<RecordDigest>,
    pub log: Log,
    /// What is left of the log that the run began with, if anything is.
    earlier: Option<Peekable<Box<dyn Iterator<Item = io::Result<Entry>>>>>,
    /// For each pipe with a new writer, the first record, which was read to find that out.
    firsts: Vec<Option<Record>>,
}

impl Journal {
    /// Takes each pipe to its position. The other stored sources are there already.
    pub fn new(
        sources: &mut [Source],
        positions: Vec<Position>,
        digests: Vec<RecordDigest>,
        log: Log,
        earlier: Option<LogReader>,
    ) -> Result<Journal> {
        let mut firsts = Vec::new();
        for (source, position) in sources.iter_mut().zip(&positions) {
            firsts.push(position.pipe.rejoin(source)?);
        }
        let mut earlier = earlier.map(|log| (Box::new(log.entries()) as Box<dyn Iterator<Item = _>>).peekable());
        earlier.take_if(|entries| entries.peek().is_none());
        Ok(Journal { positions, digests, log, earlier, firsts })
    }

    pub fn is_replaying(&self) -> bool {
        self.earlier.is_some()
    }

    pub fn replay(&mut self) -> Result<Option<Entry>> {
        let entry = self.earlier.as_mut().and_then(Iterator::next).transpose().map_err(incompatible_log)?;
        self.earlier.take_if(|entries| entries.peek().is_none());
        Ok(entry)
    }

    pub fn note(&mut self, entry: &Entry) -> Result<()> {
        entry.move_on(&mut self.positions[entry.input()]);
        self.log.push(entry).map_err(unwritten)
    }

    /// A pipe's next record, as the entry that is to be noted.
    pub fn read_pipe(&mut self, input: usize, source: &mut Source, deadline: Instant) -> Result<Option<Entry>> {
        let first = self.firsts[input].take();
        if first.is_some() {
            self.note(&Entry::NewWriter { input })?;
        }
        let Some(record) = first.map_or_else(|| source.next(Some(deadline)), |first| Ok(Some(first)))? else {
            return Ok(None);
        };
        let record = self.positions[input].pipe.follow(record, source)?;
        Ok(Some(Entry::Piped { input, record, has_own_arrival: source.has_own_arrivals }))
    }

    pub fn flush(&mut self, syncs: bool) -> Result<()> {
        if syncs { self.log.sync() } else { self.log.flush() }.map_err(unwritten)
    }
}

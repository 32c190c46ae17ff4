//! Format 1's types that only the command line stores.

use serde::Deserialize;

use super::SavedRun;
use crate::checkpoint::format::Stored;
use crate::io::SavedRecorder;
use crate::io::stored::{Count, Measured, SavedTopic};
use crate::model::{Event, Time};
use crate::sql::{Row, Scale};

/// Today's types.
mod new {
    pub(super) use crate::checkpoint::{Saved, SavedJob, SavedState};
    pub(super) use crate::io::stored::{LogEntry, SavedPage, SavedParts, SavedTarget};
    pub(super) use crate::io::{Mark, SavedEmitter, SavedInputs};
}

/// The sources and the log's entries are stored as in format 1. Both hold `Record`s.
type SavedInputs = new::SavedInputs;
type LogEntry = new::LogEntry;

impl Stored for new::LogEntry {
    type Format1 = LogEntry;
}

impl Stored for new::Saved {
    type Format1 = Saved;
}

#[derive(Deserialize)]
pub(crate) enum Saved {
    Finished,
    Running { id: u64, inputs: Box<SavedInputs>, state: Box<SavedState> },
}

impl From<Saved> for new::Saved {
    fn from(old: Saved) -> Self {
        match old {
            Saved::Finished => Self::Finished,
            Saved::Running { id, inputs, state } => {
                Self::Running { id, inputs, digests: None, state: Box::new((*state).into()) }
            }
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct SavedState {
    scales: [Option<Scale>; 2],
    jobs: Vec<SavedJob>,
    side_files: [Option<Mark>; 3],
    skipped: u64,
    recorder: Option<SavedRecorder>,
}

impl From<SavedState> for new::SavedState {
    fn from(old: SavedState) -> Self {
        Self {
            scales: old.scales,
            jobs: old.jobs.into_iter().map(Into::into).collect(),
            side_files: old.side_files.map(|mark| mark.map(Into::into)),
            skipped: old.skipped,
            recorder: old.recorder,
        }
    }
}

#[derive(Deserialize)]
struct SavedJob {
    run: SavedRun,
    sinks: Vec<SavedEmitter>,
    stopped: Option<Time>,
}

impl From<SavedJob> for new::SavedJob {
    fn from(old: SavedJob) -> Self {
        Self { run: old.run, sinks: old.sinks.into_iter().map(Into::into).collect(), stopped: old.stopped }
    }
}

#[derive(Deserialize)]
struct SavedEmitter {
    open: Vec<(Event<Row>, Vec<u64>)>,
    latest_id: u64,
    closed: Vec<Event<Row>>,
    valid: Vec<(Row, i64)>,
    moves: Vec<((Time, Row), i64)>,
    latest_arrival: Time,
    target: Option<SavedTarget>,
}

impl From<SavedEmitter> for new::SavedEmitter {
    fn from(old: SavedEmitter) -> Self {
        let SavedEmitter { open, latest_id, closed, valid, moves, latest_arrival, target } = old;
        Self { open, latest_id, closed, valid, moves, latest_arrival, target: target.map(Into::into) }
    }
}

#[derive(Deserialize)]
enum SavedTarget {
    Page(SavedPage),
    Folder(SavedParts),
    Topic(SavedTopic),
}

impl From<SavedTarget> for new::SavedTarget {
    fn from(old: SavedTarget) -> Self {
        match old {
            SavedTarget::Page(page) => Self::Page(page.into()),
            SavedTarget::Folder(parts) => Self::Folder(parts.into()),
            SavedTarget::Topic(topic) => Self::Topic(topic),
        }
    }
}

#[derive(Deserialize)]
struct SavedParts {
    count: Count,
    page: Option<SavedPage>,
}

impl From<SavedParts> for new::SavedParts {
    fn from(old: SavedParts) -> Self {
        Self { count: old.count, page: old.page.map(Into::into), manifest: None }
    }
}

#[derive(Deserialize)]
struct SavedPage {
    file: Option<Mark>,
    spool: Option<Mark>,
    table: Option<Measured>,
}

impl From<SavedPage> for new::SavedPage {
    fn from(old: SavedPage) -> Self {
        Self { file: old.file.map(Into::into), spool: old.spool.map(Into::into), table: old.table }
    }
}

#[derive(Deserialize)]
struct Mark {
    length: u64,
    /// The checksum of the last [`TAIL_BYTES`].
    tail: u64,
}

const TAIL_BYTES: u64 = 4096;

impl From<Mark> for new::Mark {
    fn from(old: Mark) -> Self {
        Self { length: old.length, checked_from: old.length.saturating_sub(TAIL_BYTES), checksum: old.tail }
    }
}

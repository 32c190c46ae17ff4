//! Sources and formats into a run, and a run's output out to its targets.

mod changes;
mod console;
mod current;
mod emit;
pub(crate) mod formats;
#[cfg_attr(not(feature = "kafka"), path = "kafka/absent.rs")]
pub(crate) mod kafka;
mod late_output;
mod leap_warnings;
mod loose_rows;
mod manifest;
mod mark;
mod open_events;
mod page;
mod parts;
mod recording;
mod saved;
mod sealers;
mod sheet;
mod skipped_output;
mod sources;
mod spool;
mod target;
mod text_table;

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub(crate) use changes::ChangesWriter;
pub(crate) use console::{tell, tell_unescaped, warn};
pub(crate) use emit::{Emit, Emitter, Keeping, SavedEmitter};
pub(crate) use formats::{RawRow, TimedFile};
pub(crate) use late_output::LateOutput;
pub(crate) use leap_warnings::LeapWarnings;
pub(crate) use loose_rows::{LooseRows, RowNumber};
pub(crate) use mark::{Mark, Marker, sync_file};
pub(crate) use parts::Rolling;
pub(crate) use recording::{Recording, Rules, Told};
pub(crate) use saved::{Saved, SavedJob, SavedState};
pub(crate) use sealers::Sealers;
pub(crate) use sheet::{Cell, Scales, Sheet, SheetFormat, io_error, printable, report_defused_cells};
pub(crate) use skipped_output::write_skipped;
pub(crate) use sources::{
    Body, Header, Inbox, Listing, Merge, Next, Place, Record, Recorder, Resumed, SavedInputs, SavedRecorder, Source,
    Tempo,
};
pub(crate) use spool::Spools;
pub(crate) use target::Target;

use crate::consistency::Error;
use crate::sql::Scale;

/// A fault in an input's data: its place, what is wrong, and the way out. It is part of checkpoint format 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DataError {
    pub file: String,
    /// From 1; 0 if the fault is the whole file's.
    pub line: u64,
    pub message: String,
    pub help: String,
    /// If only one record is at fault, and its reader can go on past it: its text.
    pub record: Option<String>,
}

type Result<T> = std::result::Result<T, DataError>;

impl DataError {
    /// An error whose place is filled in by the reader that knows it.
    pub fn new(message: impl Display, help: impl Display) -> Self {
        DataError { file: String::new(), line: 0, message: message.to_string(), help: help.to_string(), record: None }
    }

    /// Whether an error is the fault of the message being given, and so has that one's place.
    pub fn is_of_message(error: &Error) -> bool {
        !matches!(error, Error::Row(_) | Error::Panicked(_) | Error::Checkpoint(_) | Error::Cluster(_))
    }

    /// The library's errors of checkpoints and clusters end with the way out.
    pub fn parted(error: &Error) -> Self {
        let whole = error.to_string();
        let (message, help) = whole.rsplit_once("; ").unwrap_or((&whole, "run again"));
        DataError::new(message, help)
    }

    /// A run's error in the command line's terms, with times as the input writes them.
    pub fn of_run(error: Error, scale: Scale) -> Self {
        match error {
            Error::Row(error) => DataError::new(
                format!("at instant {}, now sealed: {}", scale.show(error.instant), error.message),
                "mend or filter out the rows at fault; an expression can be guarded with CASE or TRY_CAST",
            ),
            Error::Panicked(_) => DataError::new(error, "this is a fault in recant; please report it"),
            Error::Checkpoint(_) | Error::Cluster(_) => DataError::parted(&error),
            Error::Late { input, sync_time, sealed } => {
                let (by, about, sealed) =
                    (scale.show_span(sealed.since(sync_time)), scale.show(sync_time), scale.show(sealed));
                DataError::new(
                    format!(
                        "this message is late by {by}: it is about {about}, and `{input}` is sealed up to {sealed}"
                    ),
                    "seal later (a wider WATERMARK, later syncs, or a longer --remember if finite), \
                     or pass --late drop or --late clip; --late-output PATH keeps late messages",
                )
            }
            Error::EndBeforeStart { start, end, .. } => DataError::new(
                format!("the event would end at {}, before its start {}", scale.show(end), scale.show(start)),
                "correct the times; an end may be the start or later",
            ),
            Error::IdReused { id, .. } => {
                DataError::new(format!("the id {id} already names another event"), "give each event an id of its own")
            }
            other => DataError::new(other, "check this message's arrival"),
        }
    }

    pub fn at(self, line: u64) -> Self {
        DataError { line, ..self }
    }

    pub fn or_in_file(self, file: &str) -> Self {
        if self.file.is_empty() { self.in_file(file) } else { self }
    }

    /// Its file and line.
    pub fn place(&self) -> String {
        if self.line == 0 { self.file.clone() } else { format!("{}, line {}", self.file, self.line) }
    }

    pub fn in_file(self, file: &str) -> Self {
        DataError { file: file.to_owned(), ..self }
    }
}

/// A user's value for a message: quoted, escaped and short.
fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// The names that a file has, for one who asked for another.
fn found_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = if names.len() > 50 { ", …" } else { "" };
    format!("found {}{more}", itertools::join(names.take(50).map(quoted), ", "))
}

//! What goes wrong without stopping a run: late messages, leaps, unreadable rows and row errors. The first few of each
//! kind are told, and those that are left out are kept in files.

use std::io::Write;

use crate::cli::failure::{Failure, warn};
use crate::cli::summary::Progress;
use crate::io::{DataError, LateOutput, LeapWarnings, Place, Scales, write_skipped};
use crate::model::Time;
use crate::sql::Row;
use crate::{Message, Refusal, Refused, RowError};

/// Warnings of one kind past this many are only counted.
const WARNINGS_SHOWN: u64 = 5;

pub(in crate::cli) struct Incidents {
    late: Option<LateOutput>,
    skipped_output: Option<Box<dyn Write + Send>>,
    scales: Scales,
    refusals: u64,
    row_errors: u64,
    pub leaps: LeapWarnings,
    pub skipped: u64,
}

fn count_and_tell(count: &mut u64, progress: &Progress, text: impl FnOnce() -> String) {
    *count += 1;
    if *count <= WARNINGS_SHOWN {
        progress.suspend(|| warn(&text()));
    }
}

impl Incidents {
    pub fn new(late: Option<LateOutput>, skipped_output: Option<Box<dyn Write + Send>>, scales: Scales) -> Incidents {
        Incidents {
            late,
            skipped_output,
            scales,
            refusals: 0,
            row_errors: 0,
            leaps: LeapWarnings::default(),
            skipped: 0,
        }
    }

    pub fn skip(&mut self, input: &str, error: &DataError, progress: &Progress) -> Result<(), Failure> {
        count_and_tell(&mut self.skipped, progress, || format!("{}: {}; skipped", error.place(), error.message));
        let written = self.skipped_output.iter_mut().try_for_each(|output| write_skipped(output, input, error));
        written.map_err(|error| Failure::writing("the skipped rows", &error))
    }

    /// `sinks` refused it. `place` is that of the record that its input has just given.
    pub fn keep(
        &mut self,
        input: usize,
        sinks: Option<&str>,
        place: Option<&Place>,
        refused: &Refused<Row>,
    ) -> Result<(), Failure> {
        let part = place.filter(|_| refused.reason != Refusal::Unmatched).and_then(|place| place.part.as_ref());
        let written =
            self.late.iter_mut().try_for_each(|late| late.write(input, [sinks, part.map(|part| &*part.name)], refused));
        written.map_err(|error| Failure::writing("the late output", &error))
    }

    pub fn warn_of(
        &mut self,
        refused: &Refused<Row>,
        file: &str,
        place: Option<&Place>,
        sinks: Option<&str>,
        sealer: impl FnOnce() -> String,
        progress: &Progress,
    ) {
        if refused.reason == Refusal::InsertDropped {
            return;
        }
        count_and_tell(&mut self.refusals, progress, || {
            let place = place.filter(|_| refused.reason == Refusal::Late).cloned().unwrap_or_default();
            let error = place.locate(DataError::new(describe(refused, self.scales), ""), file);
            let whose = sinks.map_or(String::new(), |sinks| format!(" for {sinks}"));
            let cause = match refused.reason {
                Refusal::Late => format!("; the input was sealed past it by {}", sealer()),
                _ => String::new(),
            };
            format!("{}: {}{whose}{cause}", error.place(), error.message)
        });
    }

    pub fn warn_of_leap(&mut self, time: Time, file: &str, place: &Place, progress: &Progress) {
        if let Some(warning) = self.leaps.add(|| place.describe(file), time, self.scales.valid) {
            progress.suspend(|| warn(&warning));
        }
    }

    pub fn warn_of_row(&mut self, error: &RowError, progress: &Progress) {
        count_and_tell(&mut self.row_errors, progress, || {
            let instant = self.scales.valid.show(error.instant);
            format!("at instant {instant}: {}; the run fails unless the row is retracted in time", error.message)
        });
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        let skipped = self.skipped_output.iter_mut().try_for_each(Write::flush);
        skipped.map_err(|error| Failure::writing("the skipped rows", &error))?;
        self.late
            .iter_mut()
            .try_for_each(LateOutput::flush)
            .map_err(|error| Failure::writing("the late output", &error))
    }
}

fn describe(refused: &Refused<Row>, scales: Scales) -> String {
    match (&refused.message, refused.reason) {
        (Message::Insert { event, .. }, _) => {
            format!("a row that starts at {} is late", scales.valid.show(event.start))
        }
        (Message::Retract { id, .. }, Refusal::Late) => format!("a retraction of id {id} is late"),
        (Message::Retract { id, .. }, _) => {
            let arrival = scales.arrival.show(refused.arrival);
            format!("the retraction of id {id} that arrived at {arrival} matched no event")
        }
    }
}

//! `recant check`: is a recorded stream valid, how disordered is it, and does it correct itself?

use std::path::PathBuf;

use clap::Args;

use super::Failure;
use super::failure::print_lines;
use crate::data::grouped;
use crate::io::{LooseRows, Recording, Rules, StreamEvent};
use crate::model::{Span, Time};

pub(super) const EXAMPLES: &str = "Examples:
  recant check calls.changes
  recant run calls.sql | recant check -";

#[derive(Args)]
pub(super) struct Arguments {
    /// A file in the changes format, or - for stdin
    file: PathBuf,
    /// Take a pipe that closes with neither `stop` nor a sync to the end of time as ended
    #[arg(long)]
    allow_unsealed_end: bool,
}

/// Measures each change against the latest instant that an earlier step changed.
struct Disorder {
    arrival: Option<Time>,
    reached_before_step: Option<Time>,
    reached: Option<Time>,
    changes: u64,
    /// Events inserted, less those removed.
    events: i64,
    out_of_order: u64,
    furthest_back: Span,
    corrections: u64,
    first_correction: Option<u64>,
}

impl Disorder {
    fn take(&mut self, event: StreamEvent) {
        let StreamEvent::Change { line, arrival, change } = event else { return };
        if self.arrival.replace(arrival) != Some(arrival) {
            self.reached_before_step = self.reached;
        }
        let instant = change.sync_time();
        self.reached = self.reached.max(Some(instant));
        self.changes += 1;
        self.events += i64::from(change.is_insert()) - i64::from(change.is_removal());
        let Some(reached) = self.reached_before_step else { return };
        if instant < reached {
            self.out_of_order += 1;
            self.furthest_back = self.furthest_back.max(reached.since(instant));
        }
        if instant < reached || (instant == reached && change.is_removal()) {
            self.corrections += 1;
            self.first_correction.get_or_insert(line);
        }
    }
}

pub(super) fn check(arguments: &Arguments) -> Result<(), Failure> {
    let mut disorder = Disorder {
        arrival: None,
        reached_before_step: None,
        reached: None,
        changes: 0,
        events: 0,
        out_of_order: 0,
        furthest_back: Span::ZERO,
        corrections: 0,
        first_correction: None,
    };
    let rules = Rules { allow_unsealed_end: arguments.allow_unsealed_end, holds_to_syncs: true };
    let recording = Recording::read(&arguments.file, rules, &mut LooseRows::default(), |event| disorder.take(event))?;
    let scale = recording.valid_scale();
    let count = |count: u64| grouped(count);
    let out_of_order = match disorder.out_of_order {
        0 => count(0),
        behind => {
            let share = 100.0 * behind as f64 / disorder.changes as f64;
            let most = scale.show_span(disorder.furthest_back);
            format!("{} ({share:.1}% of changes), by at most {most}", count(behind))
        }
    };
    let corrects = disorder.first_correction.map_or_else(
        || "no".to_owned(),
        |line| format!("yes: {} of its changes, the first on line {line}", count(disorder.corrections)),
    );
    let stopped = if recording.was_stopped { ", and then stopped" } else { "" };
    let figures = [
        ("steps", count(recording.steps)),
        ("inserts", count(recording.inserts)),
        ("retractions", count(recording.retractions)),
        ("syncs", count(recording.syncs)),
        ("duplicates", count(recording.duplicates)),
        ("final events", count(disorder.events.unsigned_abs())),
        ("synced to", format!("{}{stopped}", scale.show(recording.sealed))),
        ("out of order", out_of_order),
        ("corrects itself", corrects),
    ];
    let figures = figures.into_iter().map(|(name, figure)| format!("{name:<17}{figure}"));
    print_lines("the report", [format!("{} is a valid stream", recording.file)].into_iter().chain(figures))
}

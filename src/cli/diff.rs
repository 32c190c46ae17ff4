//! `recant diff`: do two recorded streams tell the same history?

use std::path::{Path, PathBuf};

use clap::Args;
use differential_dataflow::consolidation::consolidate;
use itertools::Itertools;

use super::Failure;
use super::failure::print_lines;
use crate::data::time::instant;
use crate::data::{Scale, warn};
use crate::io::{LooseRows, Recording, RowNumber, Rules, StreamEvent};
use crate::model::{Change, Event, Time};

const ROWS_SHOWN: usize = 20;

pub(super) const EXAMPLES: &str = "Examples:
  recant diff strong.changes middle.changes
  recant diff ours.changes theirs.changes --events --until 1000";

#[derive(Args)]
pub(super) struct Arguments {
    /// A file in the changes format, or - for stdin
    a: PathBuf,
    /// Another
    b: PathBuf,
    /// Also require that they are cut into the same events (logical equivalence)
    #[arg(long)]
    events: bool,
    /// Compare only the instants before this
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// Take a pipe that closes with neither `stop` nor a sync to the end of time as ended
    #[arg(long)]
    allow_unsealed_end: bool,
}

/// How many more copies of each event A has than B.
type Surplus = Vec<(Event<RowNumber>, isize)>;

pub(super) fn diff(arguments: &Arguments) -> Result<(), Failure> {
    if [&arguments.a, &arguments.b].iter().all(|path| *path == Path::new("-")) {
        return Err(Failure::call("both streams are stdin", "give a file for one"));
    }
    let mut rows = LooseRows::default();
    let mut surplus = Surplus::new();
    let rules = Rules { allow_unsealed_end: arguments.allow_unsealed_end, holds_to_syncs: true };
    let mut read = |path: &Path, sign: isize| {
        Recording::read(path, rules, &mut rows, |event| {
            let StreamEvent::Change { change: Change { start, old_end, new_end, row }, .. } = event else { return };
            let sides = [(old_end, -sign), (new_end, sign)].into_iter().filter(|(end, _)| start < *end);
            surplus.extend(sides.map(|(end, copies)| (Event { start, end, row }, copies)));
        })
    };
    let a = read(&arguments.a, 1)?;
    let b = read(&arguments.b, -1)?;
    // With no finite time in either file, any way of writing one will do.
    let until = arguments.until.as_deref().unwrap_or("inf");
    let scale = shared_scale(&a, &b)?.unwrap_or_else(|| Scale::guess(until));
    let until = instant("--until", until, scale)?;
    for stopped in [&a, &b].into_iter().filter(|recording| recording.was_stopped && recording.sealed < until) {
        let sealed = scale.show(stopped.sealed);
        warn(&format!(
            "{} was stopped, and is final only before {sealed}; --until {sealed} compares just that",
            stopped.file
        ));
    }

    let first = earliest(surplus, until, arguments.events);
    let before = if until == Time::INFINITY { String::new() } else { format!(" before {}", scale.show(until)) };
    let Some(instant) = first.first().map(|(event, _)| scale.show(event.start)) else {
        let equivalent = if arguments.events { "logically" } else { "snapshot" };
        return print_lines("the result", [format!("the streams are {equivalent} equivalent{before}")]);
    };
    let describe = |(event, copies): &(Event<RowNumber>, isize)| {
        let lifetime =
            if arguments.events { format!("[{instant}, {}) ", scale.show(event.end)) } else { String::new() };
        let file = if *copies > 0 { &a.file } else { &b.file };
        format!("  {file} has {} more of {lifetime}{}", copies.abs(), rows.text(event.row))
    };
    let what = if arguments.events { "the first events that differ start at" } else { "the snapshots first differ at" };
    let shown =
        first.iter().sorted_by_key(|(event, _)| (rows.text(event.row), event.end)).take(ROWS_SHOWN).map(describe);
    let rest = (first.len() > ROWS_SHOWN).then(|| format!("  and {} others", first.len() - ROWS_SHOWN));
    // The answer is no, whether or not anyone stays to read why.
    match print_lines("the result", [format!("{what} {instant}")].into_iter().chain(shown).chain(rest)) {
        Err(failure) if !failure.is_closed_pipe() => Err(failure),
        _ => Err(Failure::AnswerIsNo),
    }
}

/// What differs at the first instant at which anything does.
fn earliest(surplus: Surplus, until: Time, by_event: bool) -> Surplus {
    let mut differences: Surplus = if by_event {
        surplus.into_iter().map(|(event, copies)| (Event { end: event.end.min(until), ..event }, copies)).collect()
    } else {
        // An event is its row from its start on, less the same from its end on. That forgets the cuts.
        let from_each_bound = |(Event { start, end, row }, copies): (Event<RowNumber>, isize)| {
            [(Event::since(start, row), copies), (Event::since(end, row), -copies)]
        };
        surplus.into_iter().flat_map(from_each_bound).collect()
    };
    differences.retain(|(event, _)| event.start < until);
    consolidate(&mut differences);
    let first = differences.first().map(|(event, _)| event.start);
    differences.into_iter().take_while(|(event, _)| Some(event.start) == first).collect()
}

fn shared_scale(a: &Recording, b: &Recording) -> Result<Option<Scale>, Failure> {
    match (a.scales.valid, b.scales.valid) {
        (Some(of_a), Some(of_b)) if of_a != of_b => Err(Failure::run(
            format!("the valid times of {} are {of_a}, but those of {} are {of_b}", a.file, b.file),
            "write both as integers or both as RFC 3339 strings",
        )),
        (of_a, of_b) => Ok(of_a.or(of_b)),
    }
}

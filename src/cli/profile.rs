//! `recant profile`: how disordered a stream is, and what each watermark would lose of it.

use clap::Args;
use itertools::Itertools;

use super::Failure;
use super::failure::{print_lines, print_table};
use super::stream_flags::StreamFlags;
use crate::data::{Quantity, Scales, grouped, warn};
use crate::ingest::LeapWarnings;
use crate::io::formats::file_name;
use crate::io::{LooseRows, StreamEvent};
use crate::lab::{Disorder, percentile};
use crate::{Clock, Span, Time};

pub(super) const EXAMPLES: &str = "Examples:
  recant profile flights.csv --time took_off --arrival landed
  recant profile phones.csv --time detected --arrival received --unit ms";

const PERCENTILES: [(&str, f64); 6] =
    [("least", 0.0), ("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("most", 1.0)];

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    stream: StreamFlags,
}

/// Names the changes that leap far ahead of the rest, and leaves them out, since they make nothing late.
fn without_leaps(changes: Vec<(Time, Time)>, lines: &[u64], stream: &StreamFlags, scales: Scales) -> Vec<(Time, Time)> {
    let times = changes.iter().map(|&(_, time)| time).collect_vec();
    let has_comparable_arrivals = stream.has_arrivals() && scales.arrival == scales.valid;
    let leaps =
        scales.valid.leap_guard().leaps_among(&times, |place| has_comparable_arrivals.then_some(changes[place].0));
    let mut warnings = LeapWarnings::default();
    for &place in &leaps {
        let line = || format!("{}, line {}", file_name(&stream.file), lines[place]);
        if let Some(warning) = warnings.add(line, times[place], scales.valid) {
            warn(&warning);
        }
    }
    if let Some(warning) = warnings.total() {
        warn(&warning);
    }
    let kept = changes.into_iter().enumerate().filter(|(place, _)| leaps.binary_search(place).is_err());
    kept.map(|(_, change)| change).collect()
}

pub(super) fn profile(Arguments { stream }: &Arguments) -> Result<(), Failure> {
    let mut changes = Vec::new();
    let mut lines = Vec::new();
    let scales = stream.read(&mut LooseRows::default(), |event| {
        if let StreamEvent::Change { line, arrival, change } = event {
            lines.push(line);
            changes.push((arrival, change.sync_time()));
        }
    })?;
    let changes = without_leaps(changes, &lines, stream, scales);
    let (disorder, [units, _]) = (Disorder::of(&changes, scales), stream.unit.units(scales)?);
    let rows = disorder.lags.len();
    if rows == 0 {
        return print_lines("the profile", ["The input has no rows with a time."]);
    }
    let lost = |lag: i64| {
        let late = disorder.late_at(Clock::Event, lag);
        [grouped(late as u64), Quantity::Share.show(late as f64 / rows as f64)]
    };
    // A late retraction is not lost, but applied from the seal on.
    let (things, fate) = if stream.has_plain_rows() { ("rows", "lost") } else { ("changes", "late") };
    let ([behind, share], all) = (lost(0), grouped(rows as u64));
    let share = if behind == "0" { String::new() } else { format!(" ({share})") };
    print_lines("the profile", [format!("{behind} of {all} {things}{share} are out of order."), String::new()])?;

    if let Some(why) = disorder.delays.as_ref().err() {
        warn(&format!(
            "{why}. Delays are left out; to have them, name an --arrival in the units of --time, and from the same origin"
        ));
    }
    let row = |name: &str, sorted: &[i64]| {
        let figures = PERCENTILES
            .iter()
            .filter_map(|(_, share)| percentile(sorted, *share))
            .map(|ticks| units.show(ticks as f64));
        [format!("{name}{}", units.suffix())].into_iter().chain(figures).collect_vec()
    };
    let header = [""].into_iter().chain(PERCENTILES.map(|(name, _)| name)).map(str::to_owned).collect_vec();
    let delays =
        disorder.delays.as_ref().ok().filter(|_| stream.has_arrivals()).map(|delays| row("arrival minus time", delays));
    print_table(
        &[Some(header), delays, Some(row("behind the highest time", &disorder.lags))]
            .into_iter()
            .flatten()
            .collect_vec(),
    )?;

    if disorder.stragglers(Clock::Event).is_empty() {
        return print_lines("the profile", ["", "So a watermark with no lag loses nothing."]);
    }
    print_lines("the profile", [""])?;
    let header = [format!("watermark lag{}", units.suffix()), format!("{things} {fate}"), "share".to_owned()].to_vec();
    let lags = disorder.landmarks(Clock::Event, units, 10).into_iter();
    let losses = lags.map(|lag| [units.show_span(Span::new(lag))].into_iter().chain(lost(lag)).collect_vec());
    print_table(&[header].into_iter().chain(losses).collect_vec())
}

//! A query's inputs, read once and replayed at many levels.

use itertools::Itertools;

use super::{Disorder, percentile};
use crate::Options;
use crate::consistency::{Clock, Ids, InputBuffer, Intake, LatePolicy, Level, Message, next_arrival};
use crate::data::{Row, Scales};
use crate::ingest::{Body, DataError, LeapWarnings, Record};
use crate::io::Source;
use crate::model::{Event, Span, Time};
use crate::operators::Batch;

pub(super) struct Trace<R> {
    /// Each record with its input's index, in the order in which a run takes them.
    pub records: Vec<(usize, Record<R>)>,
    /// What messages call each input.
    pub sources: Vec<String>,
    pub scales: Scales,
}

impl Trace<Row> {
    /// Reads the sources to their ends, and adds to `warnings` what a run would warn of.
    pub fn read(
        sources: Vec<Source>,
        scales: Scales,
        keeps_watermarks: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self, DataError> {
        let mut inputs = Vec::new();
        let mut names = Vec::new();
        let mut leaps = LeapWarnings::default();
        for (index, mut source) in sources.into_iter().enumerate() {
            let mut records = Vec::new();
            let mut skipped = 0;
            while let Some(mut record) = source.next(None)? {
                if !keeps_watermarks {
                    record.watermark = None;
                }
                if let Some(time) = record.leap.take()
                    && let Some(warning) = leaps.add(|| record.place.describe(&source.file), time, scales.valid)
                {
                    warnings.push(warning);
                }
                match &mut record.body {
                    Body::Skipped(_) => skipped += 1,
                    Body::Stop => {
                        warnings.push(format!("{}: it was stopped, and is taken to end there", source.file));
                        record.arrival = next_arrival(record.arrival);
                        record.body = Body::End { was_empty: false, warning: None };
                    }
                    Body::End { warning, .. } => {
                        if let Some(text) = warning.take() {
                            warnings.push(format!("{}: {text}", source.file));
                        }
                    }
                    _ => {}
                }
                let is_last = record.is_last();
                if !record.is_aside() {
                    records.push((index, record));
                }
                if is_last {
                    break;
                }
            }
            if skipped > 0 {
                warnings.push(format!("{}: unreadable rows that were skipped: {skipped}", source.file));
            }
            inputs.push(records);
            names.push(source.file);
        }
        if let Some(total) = leaps.total() {
            warnings.push(total);
        }
        let records = inputs.into_iter().kmerge_by(|a, b| (a.1.order(), a.0) < (b.1.order(), b.0)).collect();
        Ok(Trace { records, sources: names, scales })
    }
}

impl<R> Trace<R> {
    /// The records that arrive before `until`. ∞ takes all.
    pub fn before(&self, until: Time) -> impl Iterator<Item = &(usize, Record<R>)> {
        self.records.iter().take_while(move |(_, record)| record.arrival < until || until == Time::INFINITY)
    }

    /// The rows and messages that have a time of arrival, which a static table's lack.
    fn timed(&self, until: Time) -> impl Iterator<Item = &Record<R>> {
        let records = self.before(until).map(|(_, record)| record);
        records
            .filter(|record| record.arrival.is_finite() && matches!(record.body, Body::Row(_) | Body::Message { .. }))
    }
}

/// What can be told of a trace whatever its rows are.
pub(super) trait Timeline {
    /// How many rows and messages arrive before `until`, leaving out a static table's.
    fn timed_messages(&self, until: Time) -> usize;

    /// The arrival before which the steps hold about this share of the messages.
    fn arrival_after(&self, share: f64) -> Time;

    /// The instant by which this share of the events have started.
    fn instant_after(&self, share: f64) -> Time;

    /// By the arrival clock a tick adds to each delay, since a message then waits for its step.
    fn disorder(&self, until: Time, options: &Options) -> Disorder;
}

impl<R> Timeline for Trace<R> {
    fn timed_messages(&self, until: Time) -> usize {
        self.timed(until).count()
    }

    fn arrival_after(&self, share: f64) -> Time {
        let count = (self.timed_messages(Time::INFINITY) as f64 * share) as usize;
        self.timed(Time::INFINITY).nth(count).map_or(Time::INFINITY, |next| next.arrival)
    }

    fn instant_after(&self, share: f64) -> Time {
        let starts = self.timed(Time::INFINITY).filter_map(|record| match &record.body {
            Body::Row(event) | Body::Message { message: Message::Insert { event, .. } } => event.start.ticks(),
            _ => None,
        });
        percentile(&starts.sorted_unstable().collect_vec(), share)
            .map_or(Time::NEG_INFINITY, |start| Time::new(start) + Span::TICK)
    }

    fn disorder(&self, until: Time, options: &Options) -> Disorder {
        let tick = options.tick.filter(|_| options.clock == Clock::Arrival).unwrap_or(1);
        // Only an intake knows a retraction's sync time, and which messages are repeats.
        let mut intake = Intake::new(Level::MIDDLE, Clock::Event, LatePolicy::Drop, false, 1);
        let mut inlet =
            InputBuffer { name: String::new(), index: 0, accepted: Batch::with_capacity(1), refused: Vec::new() };
        let mut ids = self.sources.iter().map(|_| Ids::new(false, Span::INFINITY)).collect_vec();
        let mut changes = Vec::new();
        for &(input, Record { arrival, ref body, clock_limit, .. }) in self.before(until) {
            let arrival = arrival.next_multiple_of(tick);
            // A leap makes nothing late, so it has no part in sizing a lag.
            let mut keep = |time: Time| {
                if time <= clock_limit {
                    changes.push((arrival, time));
                }
            };
            let message = match body {
                Body::Row(event) => {
                    if event.start < event.end {
                        keep(event.start);
                    }
                    continue;
                }
                Body::Message { message: Message::Insert { id, event } } => {
                    Message::insert(id.clone(), Event { start: event.start, end: event.end, row: () })
                }
                &Body::Message { message: Message::Retract { ref id, end, new_end } } => {
                    Message::Retract { id: id.clone(), end, new_end }
                }
                _ => continue,
            };
            // A faulty message is reported, with its line, when the trace is played.
            let _ = ids[input].receive(&mut intake, &mut inlet, arrival, message);
            inlet.accepted.changes.drain(..).for_each(|stamped| keep(stamped.change.sync_time()));
        }
        Disorder::of(&changes, self.scales)
    }
}

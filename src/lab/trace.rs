//! A query's inputs, read once and replayed at many levels.

use itertools::Itertools;

use super::{Disorder, percentile};
use crate::consistency::{Clock, Ids, InputBuffer, Intake, LatePolicy, Level, Message};
use crate::io::{Body, DataError, LeapWarnings, Record, Scales, Source};
use crate::model::{Span, Time};
use crate::operators::Batch;
use crate::sql::{Plan, Row};
use crate::{Options, Run};

const RECORDS_BETWEEN_LOOKS: usize = 1_024;

#[derive(Clone)]
pub(crate) struct Trace {
    /// Each record with its input's index, in the order in which a run takes them.
    records: Vec<(usize, Record)>,
    pub files: Vec<String>,
    pub scales: Scales,
    pub warnings: Vec<String>,
}

impl Trace {
    pub fn read(sources: Vec<Source>, scales: Scales, keeps_watermarks: bool) -> Result<Trace, DataError> {
        let (mut inputs, mut files, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let mut leaps = LeapWarnings::default();
        for (index, mut source) in sources.into_iter().enumerate() {
            let (mut records, mut skipped) = (Vec::new(), 0);
            while let Some(mut record) = source.next(None)? {
                record.watermark = record.watermark.filter(|_| keeps_watermarks);
                if let Some(time) = record.leap {
                    warnings.extend(leaps.add(|| record.place.describe(&source.file), time, scales.valid));
                }
                match &mut record.body {
                    Body::Skipped(_) => skipped += 1,
                    Body::Stop => {
                        warnings.push(format!("{}: it was stopped, and is taken to end there", source.file));
                        record.arrival = crate::consistency::next_arrival(record.arrival);
                        record.body = Body::End { was_empty: false, warning: None };
                    }
                    Body::End { warning, .. } => {
                        warnings.extend(warning.take().map(|text| format!("{}: {text}", source.file)))
                    }
                    _ => {}
                }
                let is_last = matches!(record.body, Body::End { .. });
                records.extend((!record.is_aside()).then_some((index, record)));
                if is_last {
                    break;
                }
            }
            warnings.extend(
                (skipped > 0).then(|| format!("{}: unreadable rows that were skipped: {skipped}", source.file)),
            );
            inputs.push(records);
            files.push(source.file);
        }
        warnings.extend(leaps.total());
        let records = inputs.into_iter().kmerge_by(|a, b| (a.1.order(), a.0) < (b.1.order(), b.0)).collect();
        Ok(Trace { records, files, scales, warnings })
    }

    /// The rows and messages that have a time of arrival, which a static table's lack.
    fn timed(&self) -> impl Iterator<Item = &Record> {
        let records = self.records.iter().map(|(_, record)| record);
        records
            .filter(|record| record.arrival.is_finite() && matches!(record.body, Body::Row(_) | Body::Message { .. }))
    }

    pub fn timed_messages(&self) -> usize {
        self.timed().count()
    }

    /// The steps that hold about the first `share` of the messages.
    pub fn beginning(&self, share: f64) -> Trace {
        let cut = self
            .timed()
            .nth((self.timed_messages() as f64 * share) as usize)
            .map_or(Time::INFINITY, |next| next.arrival);
        let records = self.records.iter().take_while(|(_, record)| record.arrival < cut).cloned().collect();
        Trace { records, files: self.files.clone(), scales: self.scales, warnings: Vec::new() }
    }

    /// The instant by which this share of the events have started.
    pub fn instant_after(&self, share: f64) -> Time {
        let starts = self.timed().filter_map(|record| match &record.body {
            Body::Row(event) | Body::Message { message: Message::Insert { event, .. } } => event.start.ticks(),
            _ => None,
        });
        percentile(&starts.sorted_unstable().collect_vec(), share)
            .map_or(Time::NEG_INFINITY, |start| Time::new(start) + Span::TICK)
    }

    /// Replays the trace, and calls `look` whenever output may have gathered.
    pub(super) fn play(
        &self,
        plan: &Plan,
        options: Options,
        takes_syncs: bool,
        mut look: impl FnMut(&mut Run<Row>),
    ) -> Result<Run<Row>, DataError> {
        let failure = |error| DataError::of_run(error, self.scales.valid);
        let mut run = Run::new(&plan.results[0].stream, options).map_err(failure)?;
        for chunk in self.records.chunks(RECORDS_BETWEEN_LOOKS) {
            look(&mut run);
            for (input, record) in chunk {
                let mut record = record.clone();
                if !takes_syncs && matches!(record.body, Body::Sync(_)) {
                    continue;
                }
                record.watermark = record.watermark.filter(|_| takes_syncs);
                let place = record.place.clone();
                record.give(&mut run, &plan.inputs[*input].1).map_err(|error| {
                    match DataError::is_of_message(&error) {
                        true => place.locate(failure(error), &self.files[*input]),
                        false => failure(error),
                    }
                })?;
            }
        }
        run.finish().map_err(failure)?;
        look(&mut run);
        Ok(run)
    }

    /// By the arrival clock a tick adds to each delay, since a message then waits for its step.
    pub fn disorder(&self, options: &Options) -> Disorder {
        let tick = options.tick.filter(|_| options.clock == Clock::Arrival).unwrap_or(1);
        // Only an intake knows a retraction's sync time, and which messages are repeats.
        let mut intake = Intake::new(Level::MIDDLE, Clock::Event, LatePolicy::Drop, false, 1);
        let mut inlet =
            InputBuffer { name: String::new(), index: 0, accepted: Batch::with_capacity(1), refused: Vec::new() };
        let mut ids = self.files.iter().map(|_| Ids::new(false, Span::INFINITY)).collect_vec();
        let mut changes = Vec::new();
        for &(input, Record { arrival, ref body, clock_limit, .. }) in &self.records {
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
                    Message::insert(id.clone(), event.with_row(()))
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

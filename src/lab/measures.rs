//! Holds one run's output against the exact answer. `docs/lab.md` defines each measure.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::percentile;
use crate::consistency::{Level, Metrics, Output, Step};
use crate::engine::StepLog;
use crate::model::{Change, Data, History, Time};
use crate::operators::Size;

/// How many samples of state are kept for a plot.
const STATE_SAMPLES: usize = 240;

/// What one level gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Point {
    /// The level.
    pub level: Level,
    /// The run's own totals.
    pub metrics: Metrics,
    /// Its output, held against the exact answer.
    pub measures: Measures,
    /// The most that was held in each of some equal stretches of arrival time, after the arrival at which it was.
    pub state: Vec<(i64, Size)>,
}

/// How a run's output compares with the exact answer.
///
/// A latency is in ticks from a result's start. It is `None` if no result has one, or if arrival and valid time do not
/// share a scale. Results that waited for the end of the input are counted as *flushed*, and have no latency.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measures {
    /// The median latency until a right result is emitted.
    pub latency_p50: Option<i64>,
    /// The 99th percentile of the latency until a right result is emitted.
    pub latency_p99: Option<i64>,
    /// The longest latency until a right result is emitted.
    pub latency_max: Option<i64>,
    /// How many results waited for the end of the input for that.
    pub latency_flushed: u64,
    /// The median latency until a first answer, right or not.
    pub first_answer_p50: Option<i64>,
    /// The 99th percentile of the latency until a first answer, right or not.
    pub first_answer_p99: Option<i64>,
    /// The longest latency until a first answer, right or not.
    pub first_answer_max: Option<i64>,
    /// How many results waited for the end of the input for that.
    pub first_answer_flushed: u64,
    /// The median latency until a right result is sealed.
    pub sealed_p50: Option<i64>,
    /// The 99th percentile of the latency until a right result is sealed.
    pub sealed_p99: Option<i64>,
    /// The longest latency until a right result is sealed.
    pub sealed_max: Option<i64>,
    /// How many results waited for the end of the input for that.
    pub sealed_flushed: u64,
    /// How many results the exact answer has.
    pub exact_results: u64,
    /// How many of those the output lacks at its end.
    pub missing: u64,
    /// How many results the output ends with that the exact answer lacks.
    pub spurious: u64,
    /// The share of the final results that are not right, from 0 to 1.
    pub error: f64,
    /// The same for the first answers, before any correction.
    pub running_error: f64,
    /// The changes in the output for each exact result.
    pub amplification: Option<f64>,
    /// The entries that were held, on average over the steps.
    pub mean_state_entries: f64,
    /// The bytes that were held, likewise.
    pub mean_state_bytes: f64,
    /// The processor time of the run and its measuring. It alone differs from one time to the next.
    pub cpu_seconds: f64,
}

impl Point {
    /// The share of the output's changes that are corrections.
    pub fn corrections_share(&self) -> f64 {
        self.metrics.corrections as f64 / (self.metrics.inserts + self.metrics.retractions).max(1) as f64
    }
}

/// The answer on every row, in groups that share a start and a row.
pub(super) struct Exact<R> {
    places: HashMap<(Time, R), usize>,
    /// Each group's start, and its ends in order.
    groups: Vec<(Time, Vec<Time>)>,
    pub results: u64,
    /// Results that start before this are left out, here and in the output.
    since: Time,
}

impl<R: Data> Exact<R> {
    pub fn new(history: &History<R>, since: Time) -> Self {
        let events = history.iter().filter(|event| event.start >= since);
        let mut places = HashMap::default();
        let mut groups = Vec::new();
        let results = events.clone().count() as u64;
        for event in events {
            let place = *places.entry((event.start, event.row.clone())).or_insert_with(|| {
                groups.push((event.start, Vec::new()));
                groups.len() - 1
            });
            groups[place].1.push(event.end);
        }
        Exact { places, groups, results, since }
    }

    /// The share of results that are not right, of an answer with so many, and so many right.
    fn error(&self, results: u64, right: u64) -> f64 {
        let most = self.results.max(results);
        (most - right) as f64 / most.max(1) as f64
    }
}

/// How long results waited for something.
#[derive(Default)]
struct Waits {
    ticks: Vec<i64>,
    flushed: u64,
}

impl Waits {
    fn note(&mut self, start: Time, until: &Step) {
        match start.ticks().zip(until.arrival.ticks()) {
            _ if !start.is_finite() => {}
            _ if until.frontier.sealed == Time::INFINITY => self.flushed += 1,
            times => self.ticks.extend(times.map(|(start, arrival)| arrival.saturating_sub(start))),
        }
    }

    fn summary(mut self, is_timed: bool) -> ([Option<i64>; 3], u64) {
        self.ticks.sort_unstable();
        ([0.5, 0.99, 1.0].map(|share| percentile(&self.ticks, share).filter(|_| is_timed)), self.flushed)
    }
}

pub(super) struct Observer<'a, R> {
    exact: &'a Exact<R>,
    log: StepLog,
    /// The step of the latest output.
    step: usize,
    /// For each exact group, the output's events with its start and row: the end, and the step that inserted it.
    standing: Vec<Vec<(Time, usize)>>,
    results: u64,
    /// For each exact group, how many first answers had its start and row.
    first_answers: Vec<usize>,
    first_answer_count: u64,
    until_first_answer: Waits,
    /// The inserts, retractions and corrections of the results that are left out.
    left_out: [u64; 3],
}

impl<'a, R: Data> Observer<'a, R> {
    pub fn new(exact: &'a Exact<R>) -> Self {
        Observer {
            exact,
            log: StepLog::default(),
            step: 0,
            standing: vec![Vec::new(); exact.groups.len()],
            results: 0,
            first_answers: vec![0; exact.groups.len()],
            first_answer_count: 0,
            until_first_answer: Waits::default(),
            left_out: [0; 3],
        }
    }

    pub fn observe(&mut self, log: StepLog, output: impl Iterator<Item = Output<R>>) {
        self.log.steps.extend(log.steps);
        self.log.sizes.extend(log.sizes);
        for message in output {
            if let Output::Change { arrival, change } = message {
                self.step += self.log.steps[self.step..].iter().take_while(|step| step.arrival < arrival).count();
                self.take(change);
            }
        }
    }

    fn take(&mut self, change: Change<R>) {
        let (change, row) = change.split();
        let was_due =
            self.step.checked_sub(1).is_some_and(|before| change.sync_time() < self.log.steps[before].frontier.due);
        if change.start < self.exact.since {
            let kinds = [change.is_insert(), !change.is_insert(), was_due];
            return self.left_out.iter_mut().zip(kinds).for_each(|(count, is_one)| *count += u64::from(is_one));
        }
        let place = self.exact.places.get(&(change.start, row)).copied();
        self.results = self.results + u64::from(change.is_insert()) - u64::from(change.is_removal());
        if change.is_insert() && !was_due {
            self.until_first_answer.note(change.start, &self.log.steps[self.step]);
            self.first_answer_count += 1;
            if let Some(place) = place {
                self.first_answers[place] += 1;
            }
        }
        let Some(standing) = place.map(|place| &mut self.standing[place]) else { return };
        // Of equal events the newest is the one changed, as it is for ids in the output.
        match standing.iter().rposition(|(end, _)| *end == change.old_end) {
            None => standing.push((change.new_end, self.step)),
            Some(index) if change.is_removal() => drop(standing.remove(index)),
            Some(index) => standing[index].0 = change.new_end,
        }
    }

    /// `is_timed` says whether arrival and valid time can be compared.
    pub fn finish(mut self, level: Level, mut metrics: Metrics, is_timed: bool, cpu_seconds: f64) -> Point {
        let counts = [&mut metrics.inserts, &mut metrics.retractions, &mut metrics.corrections];
        counts.into_iter().zip(self.left_out).for_each(|(count, left_out)| *count -= left_out);
        let exact = self.exact;
        let steps = &self.log.steps;
        let mut until_right = Waits::default();
        let mut until_sealed = Waits::default();
        let mut right = 0;
        for ((start, ends), standing) in exact.groups.iter().zip(&mut self.standing) {
            standing.sort_unstable();
            for (_, (_, step)) in
                ends.iter().merge_join_by(&*standing, |end, event| (*end).cmp(&event.0)).filter_map(|pair| pair.both())
            {
                right += 1;
                until_right.note(*start, &steps[*step]);
                let sealing = steps.get(steps.partition_point(|step| step.frontier.sealed <= *start));
                if let Some(step) = sealing {
                    until_sealed.note(*start, step);
                }
            }
        }
        let right_at_first =
            exact.groups.iter().zip(&self.first_answers).map(|((_, ends), &said)| said.min(ends.len()) as u64);
        let ([latency_p50, latency_p99, latency_max], latency_flushed) = until_right.summary(is_timed);
        let ([first_answer_p50, first_answer_p99, first_answer_max], first_answer_flushed) =
            self.until_first_answer.summary(is_timed);
        let ([sealed_p50, sealed_p99, sealed_max], sealed_flushed) = until_sealed.summary(is_timed);
        let measures = Measures {
            latency_p50,
            latency_p99,
            latency_max,
            latency_flushed,
            first_answer_p50,
            first_answer_p99,
            first_answer_max,
            first_answer_flushed,
            sealed_p50,
            sealed_p99,
            sealed_max,
            sealed_flushed,
            exact_results: exact.results,
            missing: exact.results - right,
            spurious: self.results - right,
            error: exact.error(self.results, right),
            running_error: exact.error(self.first_answer_count, right_at_first.sum()),
            amplification: (exact.results > 0)
                .then(|| (metrics.inserts + metrics.retractions) as f64 / exact.results as f64),
            mean_state_entries: mean_state(&self.log, |size| size.entries),
            mean_state_bytes: mean_state(&self.log, |size| size.bytes),
            cpu_seconds,
        };
        metrics.first_answer_latency_mean.take_if(|_| !is_timed);
        Point { level, metrics, measures, state: state_samples(&self.log) }
    }
}

/// Each measurement stands for the steps since the one before.
fn mean_state(log: &StepLog, figure: fn(&Size) -> usize) -> f64 {
    let mut steps = 0;
    let mut sum = 0.0;
    for (arrival, size) in &log.sizes {
        let through = log.steps.partition_point(|step| step.arrival <= *arrival);
        sum += (through - std::mem::replace(&mut steps, through)) as f64 * figure(size) as f64;
    }
    sum / steps.max(1) as f64
}

fn state_samples(log: &StepLog) -> Vec<(i64, Size)> {
    let end = log
        .steps
        .iter()
        .rfind(|step| step.frontier.sealed < Time::INFINITY)
        .map_or(Time::NEG_INFINITY, |last| last.arrival);
    let sizes = log.sizes.iter().filter(|(arrival, _)| *arrival <= end);
    let sizes = sizes.filter_map(|&(arrival, size)| Some((arrival.ticks()?, size))).collect_vec();
    let Some((&(first, _), &(last, _))) = sizes.first().zip(sizes.last()) else { return Vec::new() };
    let bucket = |arrival: i64| arrival.abs_diff(first) / (last.abs_diff(first) / STATE_SAMPLES as u64 + 1);
    let buckets = sizes.chunk_by(|a, b| bucket(a.0) == bucket(b.0));
    buckets.filter_map(|sizes| sizes.iter().copied().max_by_key(|(_, size)| size.entries)).collect()
}

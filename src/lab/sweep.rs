//! Measures many levels on one trace, side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use cpu_time::ThreadTime;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::measures::{Exact, Observer};
use super::{Point, Quantity, Trace, Units};
use crate::consistency::Level;
use crate::io::DataError;
use crate::model::{Span, Time};
use crate::sql::Plan;
use crate::{Clock, Options};

/// Evaluating the deepest expression that SQL allows takes a few megabytes in a debug build.
const STACK_BYTES: usize = 64 << 20;

pub(crate) const NAMED_LEVELS: [(&str, Level); 3] =
    [("strong", Level::STRONG), ("middle", Level::MIDDLE), ("weak", Level::WEAK)];

pub(crate) struct Lab<'a> {
    plan: &'a Plan,
    trace: &'a Trace,
    exact: Exact,
    /// All but the level.
    options: Options,
    /// Whether arrival and valid time share a scale.
    is_timed: bool,
    jobs: usize,
    progress: &'a ProgressBar,
}

/// The one level that stands for all that give the same output: blocking for longer than one remembers
/// is blocking for ever.
pub(super) fn representative(level: Level) -> Level {
    if level.block > level.remember { Level { block: Span::INFINITY, ..level } } else { level }
}

impl<'a> Lab<'a> {
    /// Only results that start at `since` or later are measured.
    pub fn new(
        plan: &'a Plan,
        trace: &'a Trace,
        since: Time,
        options: Options,
        is_timed: bool,
        jobs: usize,
        progress: &'a ProgressBar,
    ) -> Result<Self, DataError> {
        progress.inc_length(1);
        let unhurried = Options { level: Level::STRONG, clock: Clock::Event, tick: None, ..options.clone() };
        let history = trace.play(plan, unhurried, false, |_| {})?.into_history();
        let exact = Exact::new(&history.map_err(|error| DataError::of_run(error, plan.scale))?, since);
        progress.inc(1);
        Ok(Lab { plan, trace, exact, options, is_timed, jobs, progress })
    }

    pub fn exact_results(&self) -> u64 {
        self.exact.results
    }

    /// A point for each level, in order.
    pub fn measure(&self, levels: &[Level]) -> Result<Vec<Point>, DataError> {
        let distinct = levels.iter().copied().map(representative).unique().collect_vec();
        self.progress.inc_length(distinct.len() as u64);
        let (outcomes, next) = (distinct.iter().map(|_| OnceLock::new()).collect_vec(), AtomicUsize::new(0));
        let work = || {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for (&level, outcome) in indexes.map_while(|index| distinct.get(index).zip(outcomes.get(index))) {
                outcome.get_or_init(|| self.measure_one(level));
                self.progress.inc(1);
            }
        };
        thread::scope(|scope| {
            // If a thread cannot be started, the others do its share.
            (1..self.jobs.min(distinct.len()))
                .for_each(|_| drop(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)));
            work();
        });
        let points: Vec<Point> = outcomes.into_iter().filter_map(OnceLock::into_inner).try_collect()?;
        let point = |&level: &Level| {
            Some(Point { level, ..points.iter().find(|point| point.level == representative(level))?.clone() })
        };
        Ok(levels.iter().filter_map(point).collect())
    }

    fn measure_one(&self, level: Level) -> Result<Point, DataError> {
        let (began, mut observer) = (ThreadTime::try_now(), Observer::new(&self.exact));
        let options = Options { level, ..self.options.clone() };
        let run = self
            .trace
            .play(self.plan, options, true, |run| observer.observe(run.output_stage(0).take_log(), run.drain()));
        let run = run.map_err(|error| {
            let [block, remember] = [level.block, level.remember].map(|span| self.plan.scale.show_span(span));
            DataError { message: format!("with --block {block} --remember {remember}, {}", error.message), ..error }
        })?;
        let micros = began.and_then(|began| began.try_elapsed()).map_or(f64::NAN, |time| time.as_micros() as f64);
        Ok(observer.finish(level, run.metrics(), self.is_timed, micros / 1e6))
    }
}

/// The main figures of each point, rounded for people: a header, and then a row a point.
pub(crate) fn summary_table<'a>(points: impl IntoIterator<Item = &'a Point>, units: Units) -> Vec<Vec<String>> {
    let header = [
        "block",
        "remember",
        "latency p50",
        "latency p99",
        "error",
        "while running",
        "late",
        "corrections",
        "peak state",
    ];
    let row = |point: &Point| {
        let Point { level, metrics, measures, .. } = point;
        let unknown =
            if measures.latency_flushed == measures.exact_results - measures.missing && measures.latency_flushed > 0 {
                "at the end"
            } else {
                "–"
            };
        let latency = |ticks: Option<i64>| ticks.map_or(unknown.to_owned(), |ticks| units.show(ticks as f64));
        vec![
            units.show_span(level.block),
            units.show_span(level.remember),
            latency(measures.latency_p50),
            latency(measures.latency_p99),
            Quantity::Share.show(measures.error),
            Quantity::Share.show(measures.running_error),
            metrics.late.to_string(),
            Quantity::Share.show(point.corrections_share()),
            Quantity::Bytes.show(metrics.peak_state_bytes as f64),
        ]
    };
    [header.map(str::to_owned).to_vec()].into_iter().chain(points.into_iter().map(row)).collect()
}

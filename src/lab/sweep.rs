//! Measures many levels on one trace, side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use itertools::Itertools;

use super::report::Report;
use super::subject::{Baseline, Extent};
use super::{Experiment, Point};
use crate::consistency::Level;
use crate::data::monitor::Progress;
use crate::data::{Error, Quantity, Units};
use crate::locking::lock;
use crate::model::Span;

pub(crate) const NAMED_LEVELS: [(&str, Level); 3] =
    [("strong", Level::STRONG), ("middle", Level::MIDDLE), ("weak", Level::WEAK)];

/// The one level that stands for all that give the same output: blocking for longer than one remembers
/// is blocking for ever.
pub(super) fn representative(level: Level) -> Level {
    if level.block > level.remember { Level { block: Span::INFINITY, ..level } } else { level }
}

impl Experiment {
    /// Measures each of these levels.
    ///
    /// # Errors
    /// If a level is wrong, or the query fails on the trace.
    pub fn measure(&self, levels: &[Level]) -> Result<Vec<Point>, Error> {
        let points = self.baseline(Extent::WHOLE).and_then(|baseline| self.measure_against(&baseline, levels));
        self.finish_progress();
        let points = points?;
        self.warn_of_own_lateness(&points);
        if points.first().is_some_and(|point| point.measures.exact_results == 0) {
            self.warn("the query's exact answer is empty, so there is no latency to measure".into());
        }
        Ok(points)
    }

    /// Measures each `block` with each `remember`. The points of the first `block` come first.
    ///
    /// # Errors
    /// As [`measure`](Self::measure).
    pub fn sweep(&self, blocks: &[Span], remembers: &[Span]) -> Result<Vec<Point>, Error> {
        let pairs = blocks.iter().cartesian_product(remembers);
        self.measure(&pairs.map(|(&block, &remember)| Level { block, remember }).collect_vec())
    }

    /// Round durations for a [`sweep`](Self::sweep), which span the trace's own delays from 0 to ∞.
    pub fn default_spans(&self) -> Vec<Span> {
        let landmarks = self.disorder.landmarks(self.options.clock, self.units[0], 4);
        landmarks.into_iter().map(Span::new).chain([Span::INFINITY]).collect()
    }

    /// A sweep as one page of HTML that needs nothing else. It measures the three named levels, to show them too.
    ///
    /// # Errors
    /// If the `grid` is empty, and as [`measure`](Self::measure).
    pub fn report(&self, grid: &[Point]) -> Result<String, Error> {
        if grid.is_empty() {
            return Err(Error::usage("there is no level to report on", "give the points of a sweep"));
        }
        let measured = |level: Level| grid.iter().find(|point| point.level == level);
        let missing = NAMED_LEVELS.map(|(_, level)| level).into_iter().filter(|level| measured(*level).is_none());
        let missing = missing.collect_vec();
        let others = if missing.is_empty() { Vec::new() } else { self.measure(&missing)? };
        let named = NAMED_LEVELS.into_iter().filter_map(|(name, level)| {
            Some((name, grid.iter().chain(&others).find(|point| point.level == level)?.clone()))
        });
        let report = Report {
            query_name: &self.query.0,
            query_text: &self.query.1,
            files: &self.sources,
            clock: self.options.clock,
            keeps_watermarks: self.keeps_watermarks,
            units: self.units,
            disorder: &self.disorder,
            notes: &self.warnings(),
            grid,
            named: &named.collect_vec(),
        };
        Ok(report.html())
    }

    pub(super) fn baseline(&self, extent: Extent) -> Result<Baseline<'_>, Error> {
        self.count_runs(0, 1);
        let baseline = self.subject.baseline(extent, self.options.clone(), self.disorder.delays.is_ok())?;
        self.count_runs(1, 0);
        Ok(baseline)
    }

    /// A point for each level, in order. Levels that give the same output are run once.
    pub(super) fn measure_against(&self, baseline: &Baseline<'_>, levels: &[Level]) -> Result<Vec<Point>, Error> {
        let distinct = levels.iter().copied().map(representative).unique().collect_vec();
        self.count_runs(0, distinct.len() as u64);
        let outcomes = distinct.iter().map(|_| OnceLock::new()).collect_vec();
        let next = AtomicUsize::new(0);
        let work = || {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for (&level, outcome) in indexes.map_while(|index| distinct.get(index).zip(outcomes.get(index))) {
                outcome.get_or_init(|| (baseline.measure)(level));
                self.count_runs(1, 0);
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.jobs.min(distinct.len()) {
                // If a thread cannot be started, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let points: Vec<Point> = outcomes.into_iter().filter_map(OnceLock::into_inner).try_collect()?;
        let point = |&level: &Level| {
            Some(Point { level, ..points.iter().find(|point| point.level == representative(level))?.clone() })
        };
        Ok(levels.iter().filter_map(point).collect())
    }

    /// The lock is held during the report, so that the monitor sees the counts rise in order.
    fn count_runs(&self, done: u64, planned: u64) {
        let mut runs = lock(&self.runs);
        *runs = (runs.0 + done, runs.1 + planned);
        self.monitor.report(&Progress::Measured { done: runs.0, planned: runs.1 });
    }

    pub(super) fn finish_progress(&self) {
        *lock(&self.runs) = (0, 0);
        self.monitor.report(&Progress::Finished);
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

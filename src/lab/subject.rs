//! A query with its trace, as the lab replays it: SQL through a job's driver, and a typed stream through its run.

use super::Point;
use super::measures::{Exact, Observer};
use super::trace::{Timeline, Trace};
use crate::consistency::{Clock, Level, Metrics};
use crate::data::monitor::Monitor;
use crate::data::{Error, Row, Scales};
use crate::engine::{Options, Run};
use crate::ingest::{Body, Record};
use crate::job::Driver;
use crate::model::{Data, History, Time};
use crate::sql::Plan;

const RECORDS_BETWEEN_LOOKS: usize = 1_024;

/// A query that can be started, and given the records of a trace.
pub(super) trait Program: Send + Sync {
    /// The rows of its trace.
    type In: Clone + Send + Sync;
    /// The rows of its result.
    type Out: Data;
    type Running;

    fn start(&self, options: Options) -> Result<Self::Running, Error>;

    fn give(&self, running: &mut Self::Running, input: usize, record: Record<Self::In>) -> Result<(), Error>;

    fn run_of(running: &mut Self::Running) -> &mut Run<Self::Out>;
}

pub(super) struct SqlProgram {
    pub plan: Plan,
    pub sources: Vec<String>,
    pub scales: Scales,
}

impl Program for SqlProgram {
    type In = Row;
    type Out = Row;
    type Running = Driver;

    fn start(&self, options: Options) -> Result<Driver, Error> {
        // The trace was warned of when it was read, and what a level loses is measured, so nobody takes these notices.
        let monitor = Monitor::default();
        let streams = [&self.plan.results[0].stream];
        Driver::start(&self.plan, &streams, &[options], self.sources.clone(), self.scales, monitor)
    }

    fn give(&self, driver: &mut Driver, input: usize, record: Record) -> Result<(), Error> {
        driver.give(input, record)
    }

    fn run_of(driver: &mut Driver) -> &mut Run<Row> {
        &mut driver.runs[0].run
    }
}

/// Which part of a trace is measured.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// Only what arrives before this is replayed.
    pub until: Time,
    /// Only results that start at this instant or later count.
    pub since: Time,
}

impl Extent {
    pub const WHOLE: Extent = Extent { until: Time::INFINITY, since: Time::NEG_INFINITY };
}

/// Measures any level against one exact answer.
pub(super) struct Baseline<'a> {
    pub exact_results: u64,
    pub measure: Box<dyn Fn(Level) -> Result<Point, Error> + Sync + 'a>,
}

/// A [`Program`] and its trace, with the types of their rows erased.
pub(super) trait Subject: Send + Sync {
    fn timeline(&self) -> &dyn Timeline;

    /// Computes the exact answer. `options` are all but the level, and `is_timed` says whether arrival and valid time
    /// share a scale.
    fn baseline(&self, extent: Extent, options: Options, is_timed: bool) -> Result<Baseline<'_>, Error>;
}

pub(super) struct Replayer<P: Program> {
    pub program: P,
    pub trace: Trace<P::In>,
}

impl<P: Program> Replayer<P> {
    /// Calls `look` whenever output may have gathered, and gives the run's metrics.
    fn replay(
        &self,
        until: Time,
        options: Options,
        takes_syncs: bool,
        mut look: impl FnMut(&mut Run<P::Out>),
    ) -> Result<Metrics, Error> {
        let mut running = self.program.start(options)?;
        for (index, (input, record)) in self.trace.before(until).enumerate() {
            if index.is_multiple_of(RECORDS_BETWEEN_LOOKS) {
                look(P::run_of(&mut running));
            }
            let mut record = record.clone();
            if !takes_syncs {
                if matches!(record.body, Body::Sync(_)) {
                    continue;
                }
                record.watermark = None;
            }
            self.program.give(&mut running, *input, record)?;
        }
        let run = P::run_of(&mut running);
        run.finish().map_err(|error| Error::of_run(error, self.trace.scales.valid))?;
        look(run);
        Ok(run.metrics())
    }

    fn exact(&self, extent: Extent, options: &Options) -> Result<Exact<P::Out>, Error> {
        let strong = Options { level: Level::STRONG, clock: Clock::Event, tick: None, ..options.clone() };
        let mut history = History::new();
        let mut applied = Ok(());
        let metrics = self.replay(extent.until, strong, false, |run| {
            for (_, change) in run.drain_changes() {
                if let Err(error) = history.apply(change) {
                    applied = Err(Error::run(error, "this is a fault in recant; please report it"));
                }
            }
        })?;
        applied?;
        // Only a typed input has a watermark that the lab cannot set aside.
        if metrics.late > 0 {
            let message =
                format!("an input's own watermark makes {} messages late, so no answer is exact", metrics.late);
            return Err(Error::usage(message, "leave `watermark` off the input, and measure a finite `remember`"));
        }
        Ok(Exact::new(&history, extent.since))
    }
}

impl<P: Program> Subject for Replayer<P> {
    fn timeline(&self) -> &dyn Timeline {
        &self.trace
    }

    fn baseline(&self, extent: Extent, options: Options, is_timed: bool) -> Result<Baseline<'_>, Error> {
        let exact = self.exact(extent, &options)?;
        let exact_results = exact.results;
        let measure = move |level: Level| {
            let began = cpu_time::ThreadTime::try_now();
            let mut observer = Observer::new(&exact);
            let look = |run: &mut Run<P::Out>| observer.observe(run.output_stage(0).take_log(), run.drain());
            let metrics =
                self.replay(extent.until, Options { level, ..options.clone() }, true, look).map_err(|error| {
                    let [block, remember] =
                        [level.block, level.remember].map(|span| self.trace.scales.valid.show_span(span));
                    error.with_prefix(&format!("with --block {block} --remember {remember}, "))
                })?;
            let micros = began.and_then(|began| began.try_elapsed()).map_or(f64::NAN, |time| time.as_micros() as f64);
            Ok(observer.finish(level, metrics, is_timed, micros / 1e6))
        };
        Ok(Baseline { exact_results, measure: Box::new(measure) })
    }
}

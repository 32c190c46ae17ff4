//! What `sweep` and `tune` share: their flags, and reading a query's trace.

use std::num::NonZero;
use std::time::Duration as WallTime;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Failure;
use super::arguments::{ClockFlags, UnitFlag, validate};
use super::failure::warn;
use super::outputs::Files;
use super::query::{Query, QueryFlags, input_paths};
use crate::lab::{Disorder, Lab, Point, Trace, Units};
use crate::sql::{Duration, Plan};
use crate::{Clock, LatePolicy, Level, Options, Span, Time};

#[derive(Args)]
pub(super) struct LabFlags {
    #[command(flatten)]
    query: QueryFlags,
    /// Keep the query's WATERMARK clauses, which are otherwise set aside
    #[arg(long)]
    pub keep_watermarks: bool,
    #[command(flatten)]
    unit: UnitFlag,
    /// How many levels are measured at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    #[command(flatten)]
    clock: ClockFlags,
}

/// A query with its inputs in memory.
pub(super) struct Bench {
    pub query: Query,
    pub plan: Plan,
    pub trace: Trace,
    pub disorder: Disorder,
    /// Of valid time, and of arrival.
    pub units: [Units; 2],
    pub clock: Clock,
    /// What the user has been warned of.
    pub notes: Vec<String>,
    pub progress: ProgressBar,
    pub options: Options,
    jobs: usize,
}

impl LabFlags {
    /// Notes the query and inputs among `files`, and lets `check_outputs` object before anything is read.
    pub fn open(
        &self,
        files: &mut Files,
        check_outputs: impl FnOnce(&mut Files) -> Result<(), Failure>,
    ) -> Result<Bench, Failure> {
        let (query, clips) = (self.query.load()?, self.clock.clips());
        let plan = query.plan(None, clips)?;
        if plan.results.len() > 1 {
            return Err(Failure::call(
                "the script has several results, and one can be measured at a time",
                "keep one INSERT or SELECT",
            ));
        }
        if let Some(table) = plan.live_input() {
            let help = "save some of it with `recant run --record PATH`, and pass --replay PATH here";
            return Err(Failure::call(
                format!("`{}` is live, so it cannot be measured at many levels", table.name),
                help,
            ));
        }
        let paths = input_paths(&plan)?;
        files.note(&self.query.query, "the query");
        paths.iter().for_each(|path| files.note_input(path));
        check_outputs(files)?;
        let opened = query.open(plan, clips, None)?;
        let scales = opened.scales();
        let units = self.unit.units(scales)?;

        let tick = self.clock.tick.map(|tick| span("--tick", tick, units[1])).transpose()?;
        let clock = ClockFlags { tick: tick.map(|span| Duration { span, has_unit: false }), ..self.clock };
        let options = clock.apply(Options::new(Level::WEAK), opened.valid, opened.arrival)?;
        validate(&options)?;
        if options.late == LatePolicy::Fail {
            return Err(Failure::call(
                "--late fail would stop at the first loss, which is what is being measured",
                "choose drop or clip",
            ));
        }

        let trace = Trace::read(opened.sources, scales, self.keep_watermarks)?;
        if trace.timed_messages() == 0 {
            let help = "check that the input has rows, and that its table names 'valid.start' or a WATERMARK";
            return Err(Failure::run("no row of the input has a time, so every level gives the same", help));
        }
        let disorder = trace.disorder(&options);
        let style = ProgressStyle::with_template("{wide_bar} {pos} of {len} runs  {elapsed}");
        let progress = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let jobs = self
            .jobs
            .map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), |jobs| jobs.get().into());
        let (clock, progress) = (options.clock, progress.with_finish(ProgressFinish::AndClear));
        let mut bench = Bench {
            query,
            plan: opened.plan,
            trace,
            disorder,
            units,
            clock,
            notes: Vec::new(),
            progress,
            options,
            jobs,
        };
        bench.remark_on_the_trace()?;
        Ok(bench)
    }
}

pub(super) const NAME_A_FITTING_ARRIVAL: &str =
    "name an 'arrival' column in the units of valid time, and from the same origin";

impl Bench {
    fn remark_on_the_trace(&mut self) -> Result<(), Failure> {
        std::mem::take(&mut self.trace.warnings).into_iter().for_each(|warning| self.note(warning));
        match self.disorder.delays.as_ref().map_err(String::clone) {
            Err(why) if self.clock == Clock::Arrival => {
                return Err(Failure::run(why, format!("use --clock event, or {NAME_A_FITTING_ARRIVAL}")));
            }
            Err(why) => self.note(format!("{why}. Latencies are left out; to have them, {NAME_A_FITTING_ARRIVAL}")),
            Ok(_) => {}
        }
        if self.disorder.stragglers(self.clock).is_empty() {
            self.note("nothing in the input is out of order, so no level loses anything by its clock; `recant generate --from` disorders a file".into());
        }
        Ok(())
    }

    /// A level that remembers for ever loses only what the input has sealed itself.
    pub fn note_own_lateness(&mut self, points: &[Point]) {
        if let Some(point) =
            points.iter().find(|point| point.level.remember == Span::INFINITY && point.metrics.late > 0)
        {
            let late = point.metrics.late;
            self.note(format!(
                "{late} messages are late by the input's own syncs or watermarks, which no level can make up for"
            ));
        }
    }

    pub fn note(&mut self, text: String) {
        self.progress.suspend(|| warn(&text));
        self.notes.push(text);
    }

    pub fn lab<'a>(&'a self, trace: &'a Trace, since: Time) -> Result<Lab<'a>, Failure> {
        self.progress.enable_steady_tick(WallTime::from_millis(200));
        Ok(Lab::new(
            &self.plan,
            trace,
            since,
            self.options.clone(),
            self.disorder.delays.is_ok(),
            self.jobs,
            &self.progress,
        )?)
    }
}

pub(super) fn span(flag: &str, duration: Duration, units: Units) -> Result<Span, Failure> {
    units.span(duration).map_err(|help| Failure::call(format!("{flag} has a unit that does not suit the input"), help))
}

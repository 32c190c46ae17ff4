//! The input end of a run: takes messages through the intake, and gathers them into batches.

use std::sync::Arc;

use crate::consistency::pace::{self, Pace};
use crate::consistency::{Clock, Error, Intake, LeapGuard, Metrics, Schedule, Step, Steps, stored};
use crate::engine::Options;
use crate::engine::backend::Request;
use crate::model::{Change, Data, Event, Span, Time};
use crate::operators::{Size, Stamped};
use crate::stream::graph::{Graph, Kind};
use crate::stream::pipeline::input_handle::{InputHandle, InputHandles};

/// Measuring state after every step would cost a simple query a fifth of its time. So the gap
/// between measurements grows with the run, a thousandth as fast, up to this much activity.
const MAX_MEASUREMENT_GAP: u64 = 512;

const SMALLEST_BATCH: u64 = 256;

/// The largest batch, and how many bytes of changes it should make.
#[derive(Clone, Copy)]
struct Aim(u64, u64);

/// A larger batch spreads timely's cost further, until its output no longer fits in a core's cache.
const FOR_A_TEAM: Aim = Aim(16_384, 1 << 20);
const FOR_ONE_WORKER: Aim = Aim(4_096, 128 << 10);
/// Rows on the heap are made anew by each operator, and so leave the cache far sooner.
const FOR_ONE_WORKER_AND_HEAP_ROWS: Aim = Aim(1_024, 128 << 10);

pub(crate) struct InputBatcher {
    pub steps: Steps,
    pub intake: Intake,
    /// The batch being gathered: its steps, and the intake's size at those that are measured.
    schedule: Schedule,
    intake_sizes: Vec<Size>,
    batch_size: u64,
    /// What that adapts to, if it does.
    aim: Option<Aim>,
    has_ids: bool,
    /// Messages and steps so far. The three below are values of it.
    activity: u64,
    batch_is_full_at: u64,
    next_measurement: u64,
    /// Before this, nothing but the message itself needs attention.
    routine_until: u64,
}

impl InputBatcher {
    pub fn new(graph: &Graph, options: &Options, ports: &InputHandles) -> InputBatcher {
        let Options { level, clock, .. } = *options;
        let mut intake = Intake::new(level, clock, options.late, options.keep_refused, graph.sources().count());
        for (index, _) in graph.sources().enumerate().filter(|(_, source)| source.kind == Kind::Constant) {
            intake.sync(index, Time::INFINITY);
        }
        let idle_steps_matter = clock == Clock::Arrival && (level.block.is_finite() || level.remember < Span::INFINITY);
        let batch_size = options.batch_size.map_or(2 * SMALLEST_BATCH, |size| size as u64);
        let aim = match graph.sources().any(|source| source.facts.heap_bytes > 0) {
            _ if !options.is_lone() => FOR_A_TEAM,
            true => FOR_ONE_WORKER_AND_HEAP_ROWS,
            false => FOR_ONE_WORKER,
        };
        InputBatcher {
            steps: Steps::new(options.tick, idle_steps_matter),
            intake,
            schedule: Schedule::default(),
            intake_sizes: Vec::new(),
            batch_size,
            aim: options.batch_size.is_none().then_some(aim),
            has_ids: ports.iter().any(|port| port.has_ids()),
            activity: 0,
            batch_is_full_at: batch_size,
            next_measurement: 0,
            routine_until: 0,
        }
    }

    /// Moves to the step of `arrival`, if that is routine. Otherwise it does nothing and says so.
    #[inline(always)]
    pub fn enter_routinely(&mut self, arrival: Time) -> bool {
        if self.activity >= self.routine_until {
            return false;
        }
        let Some(ended) = self.steps.move_on(arrival) else { return arrival == self.steps.latest_arrival() };
        self.record_step(ended);
        self.intake.clocks.begin_step(arrival);
        true
    }

    /// Ends the open step, if there is one.
    pub fn end_step(&mut self, ports: &mut InputHandles) {
        let Some(arrival) = self.steps.close() else { return };
        let sizes = ports.iter_mut().map(|port| port.end_step(&mut self.intake));
        let size = sizes.fold(Size::default(), |sum, size| sum + size);
        if self.activity >= self.next_measurement {
            self.next_measurement = self.activity + (self.activity / 1_000).min(MAX_MEASUREMENT_GAP);
            self.schedule.measured.push(self.schedule.steps.len() as u32);
            self.intake_sizes.push(size);
        }
        self.record_step(arrival);
        self.routine_until = 0;
    }

    /// Allows routine until something else needs attention. Ids expire at every step, so an input
    /// that has them allows none.
    pub fn resume_routine(&mut self) {
        if self.steps.is_simple() && !self.has_ids {
            self.routine_until = self.next_measurement.min(self.batch_is_full_at);
        }
    }

    #[inline(always)]
    fn record_step(&mut self, arrival: Time) {
        self.schedule.steps.push(Step { arrival, frontier: self.intake.frontier() });
        self.activity += 1;
    }

    /// Counts one message to `port`, in the open step.
    #[inline(always)]
    pub fn admit<R>(&mut self, port: &mut InputHandle<R>) {
        port.inlet.accepted.step = self.schedule.steps.len() as u32;
        port.messages += 1;
        self.activity += 1;
    }

    /// Gives a log an event, in the open step.
    #[inline(always)]
    pub fn insert<R: Data>(&mut self, port: &mut InputHandle<R>, arrival: Time, event: Event<R>) -> Result<(), Error> {
        self.admit(port);
        let start = event.start;
        let is_confirmed = port.judge(&mut self.intake, arrival, start);
        if self.intake.is_plain(port.inlet.index, &event) {
            self.intake.accept(&mut port.inlet, Change::insert(event));
        } else {
            let number = port.messages;
            self.intake.insert(&mut port.inlet, arrival, move || number.into(), event)?;
        }
        if let Some(lag) = port.watermark
            && is_confirmed
        {
            self.intake.sync(port.inlet.index, start - lag);
        }
        Ok(())
    }

    /// Gives a log events for as long as they are routine, neither late, empty nor far ahead, and gives back the first that is not.
    /// It does what `enter_routinely` and `insert` do. A `watermark` stands in for the port's own.
    #[inline]
    pub fn insert_on_fast_path<R: Data>(
        &mut self,
        port: &mut InputHandle<R>,
        watermark: Option<Span>,
        events: &mut impl Iterator<Item = (Time, Event<R>)>,
    ) -> Option<(Time, Event<R>)> {
        let pace = pace::Any::of(&self.intake, port.inlet.index, watermark.or(port.watermark));
        let unusual = match pace.steady() {
            Some(steady) => self.insert_at(steady, port, events),
            None => self.insert_at(pace, port, events),
        };
        unusual.or_else(|| events.next())
    }

    #[inline(never)]
    fn insert_at<R: Data>(
        &mut self,
        pace: impl Pace,
        port: &mut InputHandle<R>,
        events: &mut impl Iterator<Item = (Time, Event<R>)>,
    ) -> Option<(Time, Event<R>)> {
        let (steps, changes) = (&mut self.schedule.steps, &mut port.inlet.accepted.changes);
        let (steps_before, changes_before) = (steps.len(), changes.len());
        // Each event may also end a step.
        let room = (self.routine_until.saturating_sub(self.activity) / 2) as usize;
        let (mut pace, mut open, mut unusual) = (pace, self.steps.latest_arrival(), None);
        let mut guard = port.guard.unwrap_or(LeapGuard::TRUSTING);
        for (arrival, event) in events.take(room) {
            if open < arrival && arrival < Time::INFINITY {
                steps.push(Step { arrival: std::mem::replace(&mut open, arrival), frontier: pace.frontier() });
                pace.begin_step(arrival);
            }
            if arrival != open
                || event.start >= event.end
                || !guard.take_if_ordinary(event.start)
                || !pace.take(event.start)
            {
                unusual = Some((arrival, event));
                break;
            }
            changes.push(Stamped { step: steps.len() as u32, change: Change::insert(event) });
        }
        port.messages += (changes.len() - changes_before) as u64;
        self.activity += (changes.len() - changes_before + steps.len() - steps_before) as u64;
        port.guard = port.guard.and(Some(guard));
        pace.put_back(&mut self.intake, port.inlet.index);
        self.steps.move_on(open);
        unusual
    }

    /// Sizes later batches, given that one made so many bytes of changes.
    pub fn adapt(&mut self, output_bytes: u64) {
        if let Some(Aim(largest, bytes)) = self.aim {
            let fitting = self.batch_size * bytes / output_bytes.max(1);
            // Halfway there, and at most doubling, because the response may be to an earlier size.
            let next = self.batch_size.midpoint(fitting).min(2 * self.batch_size);
            self.batch_size = next.clamp(SMALLEST_BATCH, largest);
        }
    }

    /// Between two steps.
    pub fn save(&self) -> stored::InputBatcher {
        let Metrics { late, dropped, duplicates, unmatched_retractions, empty_events, .. } = self.intake.metrics;
        stored::InputBatcher {
            latest: self.steps.latest(),
            now: self.intake.clocks.now(),
            synced: self.intake.synced.clone(),
            counts: [late, dropped, duplicates, unmatched_retractions, empty_events],
            activity: (self.activity, self.next_measurement),
        }
    }

    pub fn restore(&mut self, stored::InputBatcher { latest, now, synced, counts, activity }: stored::InputBatcher) {
        let [late, dropped, duplicates, unmatched_retractions, empty_events] = counts;
        self.intake.metrics =
            Metrics { late, dropped, duplicates, unmatched_retractions, empty_events, ..Metrics::default() };
        latest.into_iter().for_each(|latest| self.steps.restore(latest));
        self.intake.clocks.advance(now);
        self.intake.synced.iter_mut().zip(synced).for_each(|(own, time)| *own = time);
        (self.activity, self.next_measurement) = activity;
    }

    pub fn is_full(&self) -> bool {
        self.activity >= self.batch_is_full_at
    }

    /// Takes the batch gathered, and the intake's sizes that go with it. The next message is no routine.
    pub fn take_batch(&mut self, ports: &mut InputHandles) -> (Request, Vec<Size>) {
        (self.batch_is_full_at, self.routine_until) = (self.activity + self.batch_size, 0);
        let next = Schedule { steps: Vec::with_capacity(self.schedule.steps.capacity()), measured: Vec::new() };
        let schedule = Arc::new(std::mem::replace(&mut self.schedule, next));
        let changes = ports.iter_mut().map(|port| port.take_changes()).collect();
        (Request { schedule, changes }, std::mem::take(&mut self.intake_sizes))
    }
}

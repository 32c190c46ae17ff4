//! The output end of a run: passes an engine's responses through the gate, and counts.

use std::vec;

use itertools::Itertools;

use super::engine::Response;
use super::facts::Facts;
use crate::consistency::{Error, FaultLedger, Gate, Metrics, Output, Schedule, Step, stored};
use crate::model::{Change, Data, Time};
use crate::operators::{Frontier, Size, Stamped};

pub(crate) struct Outlet<R> {
    gate: Gate<R>,
    pub faults: FaultLedger,
    facts: Facts,
    takes_fast_paths: bool,
    frontier: Frontier,
    pub output: Vec<Output<R>>,
    tally: Tally,
    pub retained: Size,
    log: Option<StepLog>,
    /// If present, it is given each size that is measured.
    pub sizes: Option<Vec<Size>>,
    peak: Size,
}

/// What a run's output does not show of its steps.
#[derive(Default)]
pub(crate) struct StepLog {
    /// Each step, with the output's frontier.
    pub steps: Vec<Step>,
    /// The arrival of each step after which state was measured, and the state.
    pub sizes: Vec<(Time, Size)>,
}

#[derive(Default)]
struct Tally {
    inserts: u64,
    retractions: u64,
    corrections: u64,
    first_answers: u64,
    first_answer_latency: i128,
}

impl Tally {
    /// `arrival` is `None` in a step whose latencies are left out.
    #[inline]
    fn count<R>(&mut self, change: &Change<R>, was_due: Time, arrival: Option<i64>) {
        let is_correction = change.sync_time() < was_due;
        self.corrections += u64::from(is_correction);
        if !change.is_insert() {
            self.retractions += 1;
            return;
        }
        self.inserts += 1;
        if let (false, Some(arrival), Some(start)) = (is_correction, arrival, change.start.ticks()) {
            self.first_answers += 1;
            self.first_answer_latency += i128::from(arrival) - i128::from(start);
        }
    }
}

impl<R: Data> Outlet<R> {
    pub fn new(facts: Facts, takes_fast_paths: bool) -> Self {
        Outlet {
            gate: Gate::new(facts.insert_only && takes_fast_paths, facts.heap_bytes),
            faults: FaultLedger::default(),
            facts,
            takes_fast_paths,
            frontier: Frontier::START,
            output: Vec::new(),
            tally: Tally::default(),
            retained: Size::default(),
            log: None,
            sizes: None,
            peak: Size::default(),
        }
    }

    /// Takes the response to one batch. It stops before the step that seals an error.
    pub(super) fn take(&mut self, schedule: &Schedule, response: Response<R>) -> Result<(), Error> {
        let (mut changes, mut faults) = (response.changes.into_iter(), response.faults.into_iter().peekable());
        let (mut index, mut measured) = (0, 0);
        if let Some(log) = &mut self.log {
            let held_back = |step: &Step| Step { frontier: step.frontier.held_back(self.facts.lag), ..*step };
            log.steps.extend(schedule.steps.iter().map(held_back));
        }
        let has_faults = faults.len() > 0 || self.faults.size().entries > 0;
        loop {
            let next_measured = schedule.measured.get(measured).copied().unwrap_or(u32::MAX);
            let next_busy = changes.as_slice().first().map_or(next_measured, |next| next.step.min(next_measured));
            if index < next_busy && !has_faults {
                index += self.pass_quiet(&schedule.steps[index as usize..schedule.steps.len().min(next_busy as usize)]);
            }
            let step = schedule.steps.get(index as usize);
            if has_faults {
                faults
                    .peeking_take_while(|fault| fault.step == index)
                    .for_each(|fault| self.faults.apply(fault.change));
                if let Err(error) = step.map_or(Ok(()), |step| self.faults.advance(step.frontier)) {
                    let untaken = schedule.steps.len() - index as usize;
                    self.log.iter_mut().for_each(|log| log.steps.truncate(log.steps.len() - untaken));
                    return Err(Error::Row(error));
                }
            }
            let Some(step) = step else {
                changes.for_each(|of_open_step| self.gate.push(of_open_step.change));
                return Ok(());
            };
            let count = changes.as_slice().iter().take_while(|stamped| stamped.step == index).count();
            self.end_step(step, &mut changes, count);
            if index == next_measured {
                let size =
                    response.sizes.iter().fold(self.gate.size() + self.faults.size(), |sum, of| sum + of[measured]);
                self.peak.entries = self.peak.entries.max(size.entries);
                self.peak.bytes = self.peak.bytes.max(size.bytes);
                self.log.iter_mut().for_each(|log| log.sizes.push((step.arrival, size)));
                self.sizes.iter_mut().for_each(|sizes| sizes.push(size));
                (self.retained, measured) = (size, measured + 1);
            }
            index += 1;
        }
    }

    /// Ends steps that bring no changes, up to the first in which a held one is due. Gives how many.
    fn pass_quiet(&mut self, steps: &[Step]) -> u32 {
        let (quiet_until, lag, mut sealed) = (self.gate.quiet_until(), self.facts.lag, self.frontier.sealed);
        let quiet = match quiet_until {
            Time::INFINITY => steps,
            _ => &steps[..steps.iter().take_while(|step| step.frontier.held_back(lag).due <= quiet_until).count()],
        };
        for step in quiet {
            let time = step.frontier.held_back(lag).sealed;
            if time > std::mem::replace(&mut sealed, time) {
                self.output.push(Output::Sync { arrival: step.arrival, time });
            }
        }
        self.frontier = quiet.last().map_or(self.frontier, |last| last.frontier.held_back(lag));
        quiet.len() as u32
    }

    /// Ends a step whose changes are the first `count` of `changes`.
    #[inline]
    fn end_step(&mut self, &Step { arrival, frontier }: &Step, changes: &mut vec::IntoIter<Stamped<R>>, count: usize) {
        let (before, after) = (self.frontier, frontier.held_back(self.facts.lag));
        let timed_arrival = arrival.ticks().filter(|_| after.sealed < Time::INFINITY);
        let mut say = |change: Change<R>| {
            debug_assert!(self.facts.allow(&change, before.sealed));
            self.tally.count(&change, before.due, timed_arrival);
            self.output.push(Output::Change { arrival, change });
        };
        // Rows that own nothing are copied straight out, where others are moved through the gate.
        let own = &changes.as_slice()[..count];
        let may_copy = self.takes_fast_paths && !std::mem::needs_drop::<R>();
        if let Some(order) = may_copy.then(|| self.gate.order_of(own, after.due)).flatten() {
            order[..count].iter().for_each(|&index| say(own[usize::from(index)].change.clone()));
            changes.take(count).for_each(drop);
        } else {
            changes.take(count).for_each(|stamped| self.gate.push(stamped.change));
            self.gate.release(after.due);
            self.gate.retractions.drain(..).for_each(&mut say);
            self.gate.inserts.drain(..).for_each(say);
        }
        if after.sealed > before.sealed {
            self.output.push(Output::Sync { arrival, time: after.sealed });
        }
        self.frontier = after;
    }

    /// Takes what has been logged of the steps computed. The first call starts the log.
    #[cfg(feature = "cli")]
    pub fn take_log(&mut self) -> StepLog {
        self.log.replace(StepLog::default()).unwrap_or_default()
    }

    #[cfg(feature = "cli")]
    pub(super) fn size(&self) -> Size {
        self.gate.size() + self.faults.size()
    }

    /// Between two steps.
    pub(super) fn save(&self) -> stored::Outlet<R> {
        let Tally { inserts, retractions, corrections, first_answers, first_answer_latency } = self.tally;
        stored::Outlet {
            frontier: self.frontier,
            held: self.gate.held(),
            output: self.output.clone(),
            faults: self.faults.save(),
            counts: [inserts, retractions, corrections, first_answers],
            first_answer_latency,
            peak: (self.peak.entries, self.peak.bytes),
        }
    }

    pub(super) fn restore(&mut self, saved: stored::Outlet<R>) {
        let stored::Outlet { frontier, held, output, faults, counts, first_answer_latency, peak } = saved;
        let [inserts, retractions, corrections, first_answers] = counts;
        self.tally = Tally { inserts, retractions, corrections, first_answers, first_answer_latency };
        (self.frontier, self.output, (self.peak.entries, self.peak.bytes)) = (frontier, output, peak);
        self.faults.restore(faults);
        held.into_iter().for_each(|change| self.gate.push(change));
        self.gate.release(frontier.due);
    }

    /// Adds the output's counts to those of the intake.
    pub fn metrics(&self, of_intake: &Metrics) -> Metrics {
        let Tally { inserts, retractions, corrections, first_answers, first_answer_latency } = self.tally;
        let latency = (first_answers > 0).then(|| first_answer_latency as f64 / first_answers as f64);
        Metrics {
            inserts,
            retractions,
            corrections,
            row_errors: self.faults.warned,
            first_answer_latency_mean: latency,
            peak_state_entries: self.peak.entries as u64,
            peak_state_bytes: self.peak.bytes as u64,
            ..of_intake.clone()
        }
    }
}

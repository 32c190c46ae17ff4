//! Feeds runs their inputs in order of arrival, and passes on what comes out.

mod gauge;
mod keeping;

use itertools::Itertools;

use gauge::Excess;
pub(super) use gauge::Gauge;
pub(super) use keeping::Keeper;

use super::failure::{Failure, warn};
use super::run::Incidents;
use super::sharing::Group;
use super::sinks::Sink;
use super::summary::Progress;
use crate::engine::checkpoint::Folder;
use crate::io::{Body, DataError, Merge, Next, Place, Record, Recorder, Scales, Sealers};
use crate::model::Time;
use crate::sql::{Feed, Plan, Row};
use crate::{Error, Run};

const RECORDS_BETWEEN_DELIVERIES: u64 = 256;

/// One run, with a sink for each of its group's results.
pub(super) struct Job {
    pub group: Group,
    pub run: Run<Row>,
    sinks: Vec<Sink>,
    /// Its sinks' names, if there are other jobs.
    pub name: Option<String>,
    /// When one of its inputs last said `stop`.
    stopped: Option<Time>,
    sealers: Sealers,
}

impl Job {
    pub fn new(
        group: Group,
        mut run: Run<Row>,
        sinks: Vec<Sink>,
        name: Option<String>,
        stopped: Option<Time>,
        sealers: Sealers,
    ) -> Job {
        sinks
            .iter()
            .positions(|sink| sink.emitter.needs_steps())
            .for_each(|index| drop(run.output_stage(index).take_log()));
        Job { group, run, sinks, name, stopped, sealers }
    }

    /// Each has its turn, even after one has failed.
    fn each_sink(
        &mut self,
        mut write: impl FnMut(&mut Sink, &mut Run<Row>, usize) -> std::io::Result<()>,
    ) -> Result<(), Failure> {
        // A reader that has had enough of one result must not quietly cut the others short.
        let is_only = self.name.is_none() && self.sinks.len() == 1;
        let failure = if is_only { Failure::writing_results } else { Failure::writing };
        let outcomes = self.sinks.iter_mut().enumerate().map(|(index, sink)| {
            write(sink, &mut self.run, index).map_err(|error| match sink.is_topic {
                true => {
                    Failure::run(format!("cannot write {}: {error}", sink.name), "check 'topic' and 'properties.*'")
                }
                false => failure(sink.name.clone(), &error),
            })
        });
        outcomes.fold(Ok(()), Result::and)
    }
}

pub(super) struct Replay<'a> {
    pub jobs: Vec<Job>,
    pub inputs: Merge,
    pub incidents: Incidents,
    recorder: Option<Recorder>,
    plan: &'a Plan,
    scales: Scales,
    progress: Progress,
    records: u64,
    pub gauge: Option<Gauge>,
    /// The run is to stop at the next checkpoint.
    excess: Option<Excess>,
    pub keeper: Option<Keeper>,
    /// The keeper's folder, once the run has been left to be resumed. It stays locked while outputs are written.
    frozen: Option<Folder>,
}

fn unrecorded(error: std::io::Error) -> Failure {
    Failure::writing("the recording", &error)
}

impl<'a> Replay<'a> {
    pub fn new(
        mut jobs: Vec<Job>,
        plan: &'a Plan,
        inputs: Merge,
        incidents: Incidents,
        recorder: Option<Recorder>,
        scales: Scales,
    ) -> Self {
        for Job { run, sealers, .. } in &mut jobs {
            for (input, (_, feed)) in plan.inputs.iter().enumerate() {
                sealers.adopt(run, input, feed);
            }
        }
        let streams_to_stdout =
            jobs.iter().flat_map(|job| &job.sinks).any(|sink| sink.is_stdout && sink.emitter.streams());
        let shows_progress = !(streams_to_stdout && std::io::IsTerminal::is_terminal(&std::io::stdout()));
        let progress = Progress::new(shows_progress, inputs.sources.iter().map(|source| source.length).sum());
        Replay {
            jobs,
            inputs,
            incidents,
            recorder,
            plan,
            scales,
            progress,
            records: 0,
            gauge: None,
            excess: None,
            keeper: None,
            frozen: None,
        }
    }

    /// A run that is resumed may have its `first` record from the checkpoint.
    pub fn play(&mut self, first: Option<(usize, Record)>) -> Result<(), Failure> {
        let fed = self.feed_all(first);
        let recorded = self.recorder.iter_mut().try_for_each(|recorder| recorder.close(fed.is_ok()));
        let outcome = match fed {
            Ok(()) => self.finish(),
            Err(Failure::ClosedPipe) => Err(Failure::ClosedPipe),
            // The steps before a fault are still answered, wherever the batch happened to end.
            Err(failure) => self.flush().and(Err(failure)),
        };
        // What cannot be committed now will be on resuming, so the first failure is the one to tell.
        let outcome = outcome.inspect_err(|_| drop(self.freeze()));
        self.progress.clear();
        if let Some(total) = self.incidents.leaps.total() {
            warn(&total);
        }
        let closed = self.jobs.iter_mut().map(|job| job.each_sink(|sink, _, _| sink.emitter.close()));
        closed.fold(outcome, Result::and).and(recorded.map_err(unrecorded))
    }

    fn feed_all(&mut self, mut first: Option<(usize, Record)>) -> Result<(), Failure> {
        let readers =
            |input: usize| self.jobs.iter().positions(|job| job.group.reads[input]).with_position().collect_vec();
        let readers = (0..self.plan.inputs.len()).map(readers).collect_vec();
        let mut next_delivery = RECORDS_BETWEEN_DELIVERIES;
        loop {
            let (input, record) = match first
                .take()
                .map_or_else(|| self.inputs.next(), |(input, record)| Ok(Next::Record(input, record)))?
            {
                Next::Record(input, record) => (input, record),
                Next::Pause(through) => {
                    self.pause(through).and_then(|()| self.check_state())?;
                    continue;
                }
                Next::Interrupted(bound) => {
                    self.suspend(bound)?;
                    continue;
                }
                Next::Over => return Ok(()),
            };
            self.save_if_due(input, &record)?;
            self.recorder.iter_mut().try_for_each(|recorder| recorder.write(input, &record)).map_err(unrecorded)?;
            match &record.body {
                Body::End { warning: Some(warning), .. } => {
                    self.progress.suspend(|| warn(&format!("{}: {warning}", self.inputs.sources[input].file)));
                }
                Body::Skipped(error) => {
                    let error = record.place.locate((**error).clone(), &self.inputs.sources[input].file);
                    self.incidents.skip(&self.plan.inputs[input].0.name, &error, &self.progress)?;
                }
                _ => {}
            }
            if let Some(time) = record.leap {
                self.incidents.warn_of_leap(time, &self.inputs.sources[input].file, &record.place, &self.progress);
            }
            let mut record = Some(record);
            for &(position, job) in &readers[input] {
                let own = if position.is_last { record.take() } else { record.clone() };
                own.map_or(Ok(()), |own| self.give(job, input, own))?;
            }
            self.records += 1;
            if self.records >= next_delivery {
                next_delivery = self.records + RECORDS_BETWEEN_DELIVERIES;
                self.deliver().and_then(|()| self.check_state())?;
            }
            first = self.feed_plain(input).map(|record| (input, record));
        }
    }

    /// Gives the only run those of an input's next rows that need no more than that. One that does is given back.
    fn feed_plain(&mut self, input: usize) -> Option<Record> {
        let ([Job { run, sealers, .. }], feed @ Feed::Log(log), None) =
            (&mut self.jobs[..], &self.plan.inputs[input].1, &self.recorder)
        else {
            return None;
        };
        let outcome =
            self.inputs.offer_plain(input, |events, lag| run.insert_on_fast_path(log, lag, events).ok()?)?;
        if outcome.taken > 0 {
            sealers.note(run, input, feed, &Place { part: None, line: outcome.leading_line });
        }
        self.records += outcome.taken;
        outcome.left
    }

    /// Past `--max-state` it fails, unless it can wait for a checkpoint.
    fn check_state(&mut self) -> Result<(), Failure> {
        let Some(excess) = self.gauge.as_mut().and_then(|gauge| gauge.read(&self.jobs)) else { return Ok(()) };
        // The first sight of it may be of a whole batch's growth, and the step's end may yet be at hand.
        if self.keeper.is_some() && !(excess.is_urgent && self.excess.is_some()) {
            return self.excess.replace(excess).map_or_else(|| Ok(self.inputs.take_waiting()?), |_| Ok(()));
        }
        let way_on = match self.keeper {
            Some(_) => {
                "this step is too large to finish, so with a higher limit the run resumes from the last checkpoint"
            }
            None => "raise the limit, and pass --checkpoint DIR so that such a run can resume",
        };
        Err(Failure::run(excess.message, format!("{way_on}; `recant explain` says what would bound the state")))
    }

    /// Writes through all that is known, while the inputs have nothing. No more will arrive `through` this time.
    fn pause(&mut self, through: Option<Time>) -> Result<(), Failure> {
        let Some(through) = through else { return self.flush().and_then(|()| self.commit()) };
        self.jobs.iter_mut().for_each(|job| job.run.end_steps_through(through));
        self.flush()?;
        self.jobs.iter_mut().try_for_each(|job| job.each_sink(|sink, _, _| sink.emitter.reach(through)))
    }

    fn give(&mut self, job: usize, input: usize, record: Record) -> Result<(), Failure> {
        if let Body::Stop = record.body {
            self.jobs[job].stopped = Some(record.arrival);
        }
        let (place, given) = (record.place.clone(), record.give(&mut self.jobs[job].run, &self.plan.inputs[input].1));
        self.report_refusals(job, Some((input, &place)), given.is_ok())?;
        let (Job { run, sealers, .. }, feed) = (&mut self.jobs[job], &self.plan.inputs[input].1);
        match given {
            Ok(()) => sealers.note(run, input, feed, &place),
            Err(error @ Error::Late { .. }) => {
                let mut error = DataError::of_run(error, self.scales.valid);
                error.message += &format!(", by {}", sealers.describe(run, input, feed, &self.inputs.sources));
                return Err(place.locate(error, &self.inputs.sources[input].file).into());
            }
            Err(error) => return Err(self.failure(error, Some((input, &place)))),
        }
        Ok(())
    }

    /// Writes out what any input has refused. `current` is that which has just given a record, with its place.
    fn report_refusals(&mut self, job: usize, current: Option<(usize, &Place)>, warns: bool) -> Result<(), Failure> {
        let Job { run, group, name, sealers, .. } = &mut self.jobs[job];
        for (input, (_, feed)) in self.plan.inputs.iter().enumerate().filter(|(input, _)| group.reads[*input]) {
            let refused = match feed {
                Feed::Log(input) => run.refused(input),
                Feed::Changes(input) => run.refused(input),
            };
            let place = current.filter(|current| current.0 == input).map(|current| current.1);
            for mut refused in refused {
                if let (Feed::Log(_), crate::Message::Insert { id, .. }) = (feed, &mut refused.message) {
                    *id = place.map_or(0, |place| place.line).into();
                }
                self.incidents.keep(input, name.as_deref(), place, &refused)?;
                if warns {
                    let file = &self.inputs.sources[input].file;
                    let sealer = || sealers.describe(run, input, feed, &self.inputs.sources);
                    self.incidents.warn_of(&refused, file, place, name.as_deref(), sealer, &self.progress);
                }
            }
        }
        Ok(())
    }

    /// Passes on what has been computed.
    fn deliver(&mut self) -> Result<(), Failure> {
        self.inputs.flush_log(false)?;
        for job in &mut self.jobs {
            job.each_sink(|Sink { emitter, .. }, run, index| {
                let output_stage = run.output_stage(index);
                let steps = if emitter.needs_steps() { output_stage.take_log().steps } else { Vec::new() };
                if !emitter.needs_syncs() {
                    output_stage.buffer.forget_syncs();
                }
                emitter.take(output_stage.buffer.drain(), &steps)
            })?;
            job.run.warnings().for_each(|error| self.incidents.warn_of_row(&error, &self.progress));
        }
        self.progress.show(self.inputs.sources.iter().map(|source| source.bytes_read()).sum(), self.records);
        self.commit_if_due()
    }

    /// Computes the steps that are over, and writes them through. What caused them is recorded first.
    fn flush(&mut self) -> Result<(), Failure> {
        self.recorder.iter_mut().try_for_each(Recorder::flush).map_err(unrecorded)?;
        let computed = self.jobs.iter_mut().map(|job| job.run.flush()).collect_vec();
        self.deliver()?;
        for job in &mut self.jobs {
            job.each_sink(|Sink { emitter, .. }, _, _| if emitter.streams() { emitter.flush() } else { Ok(()) })?;
        }
        self.incidents.flush()?;
        computed.into_iter().try_collect().map_err(|error| self.failure(error, None))
    }

    fn finish(&mut self) -> Result<(), Failure> {
        // A failure of a run stays, and `flush` reports it once what came before is written.
        let finish = |job: &mut Job| if job.stopped.is_some() { job.run.step() } else { job.run.finish() };
        let finished = self.jobs.iter_mut().map(finish).collect_vec();
        (0..self.jobs.len()).try_for_each(|job| self.report_refusals(job, None, true))?;
        self.flush()?;
        finished.into_iter().try_collect::<_, (), _>().map_err(|error| self.failure(error, None))?;
        self.commit()?;
        self.progress.clear();
        for sink in self.jobs.iter().flat_map(|job| &job.sinks).filter(|sink| sink.emitter.is_empty_by_ends()) {
            warn(&format!(
                "the snapshot for {} is empty because every event has ended by its instant; --emit history shows \
                 the events, --at TIME chooses another instant, and INSERTS(TABLE t) keeps a table's rows for ever",
                sink.name
            ));
        }
        self.jobs.iter_mut().try_for_each(|job| {
            let stopped = job.stopped;
            job.each_sink(|sink, _, _| sink.emitter.finish(stopped))
        })
    }

    pub fn was_stopped(&self) -> bool {
        self.jobs.iter().any(|job| job.stopped.is_some())
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    /// Puts an error in the command line's terms. `current` is the input being given, with its place.
    fn failure(&self, error: Error, current: Option<(usize, &Place)>) -> Failure {
        let (current, error) =
            (current.filter(|_| DataError::is_of_message(&error)), DataError::of_run(error, self.scales.valid));
        match current {
            Some((input, place)) => place.locate(error, &self.inputs.sources[input].file).into(),
            None => error.into(),
        }
    }
}

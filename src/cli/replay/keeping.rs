//! A replay under checkpoints: when one is cut, and what it holds.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{Job, Replay, unrecorded};
use crate::cli::failure::Failure;
use crate::engine::checkpoint::{Folder, Timer};
use crate::io::{Mark, Marker, Record, Recorder, Saved, SavedJob, SavedState, Spools, sync_file};
use crate::model::Time;
use crate::sql::Scale;

/// How often the log is synced, and what it has caused is committed to topics.
const BETWEEN_COMMITS: Duration = Duration::from_secs(1);

pub(in crate::cli) struct Keeper {
    folder: Folder,
    timer: Timer,
    /// Tells this run's messages in a topic from any other's.
    id: u64,
    /// As in [`SavedState`].
    pub scales: [Option<Scale>; 2],
    side_files: [Option<Marker>; 3],
    committed_at: Instant,
}

impl Keeper {
    pub fn new(folder: Folder, timer: Timer, id: u64) -> Keeper {
        Keeper { folder, timer, id, scales: [None; 2], side_files: Default::default(), committed_at: Instant::now() }
    }

    pub fn spools(&self, result: usize) -> Spools {
        Spools { folder: self.folder.path.clone(), result }
    }

    pub fn transactional_id(&self, result: usize) -> String {
        format!("recant-{:016x}-{result}", self.id)
    }

    /// Opens the nth of [`SavedState::side_files`], after its `mark` if the run is resumed.
    pub fn open_side_file(
        &mut self,
        index: usize,
        path: &Path,
        mark: Option<Mark>,
    ) -> Result<Box<dyn Write + Send>, Failure> {
        let (output, marker) = Marker::open(path, mark).map_err(|error| Failure::writing(path.display(), &error))?;
        self.side_files[index] = Some(marker);
        Ok(Box::new(output))
    }

    fn mark_side_files(&self) -> Result<[Option<Mark>; 3], Failure> {
        let mut marks = [None; 3];
        for (mark, marker) in marks.iter_mut().zip(&self.side_files) {
            if let Some(marker) = marker {
                *mark = marker.mark().map_err(|error| Failure::writing(marker.path.display(), &error))?;
            }
        }
        Ok(marks)
    }

    /// Once every output is whole. A run that has finished is not run again, so they are synced first.
    pub fn finish(mut self, metrics: Option<&Path>) -> Result<(), Failure> {
        self.mark_side_files()?;
        if let Some(path) = metrics {
            sync_file(path).map_err(|error| Failure::writing(path.display(), &error))?;
        }
        // Twice, so that no damage can lead back to a checkpoint whose spools have gone.
        (0..2).try_for_each(|_| self.folder.write(&Saved::Finished)).map_err(Failure::of_run)?;
        Spools::remove_all(&self.folder.path).map_err(|error| Failure::of_run(self.folder.cannot_write(&error)))
    }
}

impl Job {
    fn save(&mut self) -> Result<SavedJob, Failure> {
        let mut sinks = Vec::new();
        self.each_sink(|sink, _, _| sink.emitter.save().map(|saved| sinks.push(saved)))?;
        Ok(SavedJob {
            run: self.run.save().map_err(Failure::of_run)?,
            sinks,
            stopped: self.stopped,
            sealers: self.sealers.clone(),
        })
    }
}

impl Replay<'_> {
    fn can_save_before(&self, arrival: Time) -> bool {
        self.inputs.can_save() && self.jobs.iter().all(|job| job.run.ends_before(arrival))
    }

    /// Cuts a checkpoint before this record, if one is due and the record begins a step.
    #[inline]
    pub(super) fn save_if_due(&mut self, input: usize, record: &Record) -> Result<(), Failure> {
        let is_due = |keeper: &Keeper| self.excess.is_some() || keeper.timer.is_due(self.records);
        if !(self.keeper.as_ref().is_some_and(is_due) && record.arrives() && self.can_save_before(record.arrival)) {
            return Ok(());
        }
        self.save(Some((input, record)))?;
        let help = "a checkpoint is written, so the same command resumes with a higher limit; \
                    `recant explain` says what would bound the state";
        self.excess.take().map_or(Ok(()), |excess| Err(Failure::run(excess.message, help)))
    }

    /// Every step must be over. `next` has been taken from the inputs, and not yet given.
    pub fn save(&mut self, next: Option<(usize, &Record)>) -> Result<(), Failure> {
        // A fall back to the checkpoint before needs all of its log.
        self.inputs.flush_log(true)?;
        self.jobs.iter_mut().for_each(|job| job.run.end_steps_through(Time::INFINITY));
        let computed = self.jobs.iter_mut().map(|job| job.run.flush()).collect_vec();
        self.deliver()?;
        computed.into_iter().try_collect::<_, (), _>().map_err(|error| self.failure(error, None))?;
        self.recorder.iter_mut().try_for_each(Recorder::flush).map_err(unrecorded)?;
        self.incidents.flush()?;
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        let state = SavedState {
            revision: self.plan.revision,
            scales: keeper.scales,
            jobs: self.jobs.iter_mut().map(Job::save).try_collect()?,
            side_files: keeper.mark_side_files()?,
            skipped: self.incidents.skipped,
            recorder: self.recorder.as_ref().map(|recorder| recorder.so_far),
        };
        let saved = Saved::Running {
            id: keeper.id,
            inputs: Box::new(self.inputs.save(next)),
            digests: self.inputs.digests(),
            state: Box::new(state),
        };
        keeper.folder.write(&saved).map_err(Failure::of_run)?;
        self.inputs.change_log(keeper.folder.next_log());
        keeper.timer.restart(self.records);
        self.jobs.iter_mut().try_for_each(|job| job.each_sink(|sink, _, _| sink.emitter.confirm()))
    }

    pub(super) fn commit_if_due(&mut self) -> Result<(), Failure> {
        let is_due = self.keeper.as_ref().is_some_and(|keeper| keeper.committed_at.elapsed() >= BETWEEN_COMMITS);
        if is_due { self.commit() } else { Ok(()) }
    }

    /// Once the log is lasting, a resumed run is sure to write what has been written, so its readers may see that.
    pub(super) fn commit(&mut self) -> Result<(), Failure> {
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        keeper.committed_at = Instant::now();
        self.inputs.flush_log(true)?;
        self.jobs.iter_mut().try_for_each(|job| job.each_sink(|sink, _, _| sink.emitter.commit()))
    }

    /// The inputs are about to be stopped. Nothing more would have arrived before `bound`.
    pub(super) fn suspend(&mut self, bound: Time) -> Result<(), Failure> {
        if self.can_save_before(bound) { self.save(None) } else { self.flush() }?;
        self.freeze()
    }

    /// Leaves the run to be resumed. What it still writes is taken back then.
    pub(super) fn freeze(&mut self) -> Result<(), Failure> {
        let committed = self.commit();
        if let Some(keeper) = self.keeper.take() {
            self.jobs.iter_mut().flat_map(|job| &mut job.sinks).for_each(|sink| sink.emitter.freeze());
            self.frozen = Some(keeper.folder);
        }
        committed
    }
}

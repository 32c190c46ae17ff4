//! Opens the folder of checkpoints, and finds whether the run is new, resumed or over.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use super::checkpointer::Checkpointer;
use super::contents::{Comparison, Contents};
use super::{CheckpointInterval, RunOptions};
use crate::codec::Fingerprint;
use crate::consistency::incompatible;
use crate::data::{Error, inform, warn};
use crate::engine::checkpoint::{Folder, Format, Interval, Log, Timer};
use crate::io::{KnownFiles, Resumed, Saved, SavedState, Source};
use crate::sql::{Connector, Plan};

/// Where a run begins.
#[derive(Default)]
pub(super) struct Start {
    pub checkpointing: Option<(Checkpointer, Log)>,
    pub earlier: Option<(Earlier, SavedState)>,
}

/// Where the inputs of a resumed run were.
pub(super) struct Earlier {
    /// That of the checkpoint, which has been converted since.
    pub format: Format,
    pub inputs: Resumed,
    /// The indexes of the inputs that have grown since.
    grown: Vec<usize>,
}

/// `why` follows the statement that the input has grown.
fn refuse_growth(plan: &Plan, input: usize, why: &str) -> Error {
    Error::usage(
        format!("the input `{}` has grown since the checkpoint, {why}", plan.inputs[input].0.name),
        "take out what was added, or start afresh with another folder",
    )
}

impl Earlier {
    /// Reads each source up to where it was, and refuses growth after which the output would not be an unbroken run's.
    pub fn pass_over(&mut self, plan: &Plan, sources: &mut [Source]) -> Result<(), Error> {
        let mut sinks = plan.results.iter().filter_map(|result| result.sink.as_ref());
        if let (Some(&input), Some(sink)) = (self.grown.first(), sinks.find(|sink| sink.connector == Connector::Kafka))
        {
            let why = format!("and the topic of `{}` may already hold results of its earlier end", sink.name);
            return Err(refuse_growth(plan, input, &why));
        }
        for (input, source) in sources.iter_mut().enumerate() {
            let table = &plan.inputs[input].0;
            let has_grown = self.grown.contains(&input);
            // Format 1 has no digest of the records, which would show that the new rows sort after them.
            let may_be_reordered = has_grown && table.sort && self.format == Format::One;
            if !may_be_reordered && self.inputs.pass_over(input, source, has_grown)? {
                continue;
            }
            if !has_grown {
                let message = format!("the input `{}` holds less than was read before the checkpoint", table.name);
                return Err(Error::input(message, "restore it, or start afresh"));
            }
            let why = if self.inputs.has_read_all(input) {
                "but its end had already been read, which seals its results"
            } else if table.sort {
                "and 'sort' may put new rows among those already read"
            } else {
                "and rows already read now read differently, as when a last line was cut and has been continued"
            };
            return Err(refuse_growth(plan, input, why));
        }
        Ok(())
    }
}

/// Gives the indexes of the `stored` inputs that have grown since a checkpoint, and refuses any other change.
fn find_grown(
    plan: &Plan,
    stored: &[(usize, Contents)],
    earlier: &Fingerprint,
    folder: &Path,
) -> Result<Vec<usize>, Error> {
    let mut grown = Vec::new();
    for (input, contents) in stored {
        let name = &plan.inputs[*input].0.name;
        let unreadable = |error| Error::input(format!("cannot read the input `{name}`: {error}"), "check its 'path'");
        let how = match contents.compare(earlier).map_err(unreadable)? {
            Comparison::Same => continue,
            Comparison::Grown => {
                grown.push(*input);
                continue;
            }
            Comparison::Other => "it has changed, and not only by growing at its end",
            Comparison::Unknown => "it has changed, and a checkpoint of format 1 does not show that it has only grown",
        };
        return Err(Error::usage(
            format!("the checkpoints in {} are of another input `{name}`: {how}", folder.display()),
            "restore it as it was, or start afresh with another folder",
        ));
    }
    Ok(grown)
}

/// Opens the folder of checkpoints, if there is one. Gives nothing if the run has finished already. It writes nothing
/// but the folder's lock.
pub(super) fn open_checkpoints(
    options: &RunOptions,
    files: &KnownFiles,
    plan: &Plan,
    fingerprint: impl FnOnce() -> (Fingerprint, Vec<(usize, Contents)>),
) -> Result<Option<Start>, Error> {
    let Some(path) = &options.checkpoint else { return Ok(Some(Start::default())) };
    files.check_outside_inputs(path, "--checkpoint")?;
    let (fingerprint, stored) = fingerprint();
    let (mut folder, checkpoint) = Folder::open(path, fingerprint).map_err(Error::refusal)?;
    for (_, contents) in &stored {
        folder.extend_fingerprint(contents.fingerprint());
    }
    let (logged, log) = folder.open_log().map_err(Error::refusal)?;
    for warning in &folder.warnings {
        warn(warning);
    }
    let interval = options.checkpoint_every.map(|interval| match interval {
        CheckpointInterval::Messages(count) => Interval::Messages(count),
        CheckpointInterval::Time(time) => Interval::Time(time),
    });
    let checkpointing = |id| Some((Checkpointer::new(folder, Timer::new(interval), id), log));
    let Some(checkpoint) = checkpoint else {
        return Ok(Some(Start { checkpointing: checkpointing(RandomState::new().hash_one(path)), earlier: None }));
    };
    let grown = find_grown(plan, &stored, &checkpoint.fingerprint, path)?;
    let format = checkpoint.format;
    match format.decode(&checkpoint.state).map_err(|why| Error::refusal(incompatible(why)))? {
        Saved::Finished => {
            if let Some(&input) = grown.first() {
                return Err(refuse_growth(plan, input, "but its end had already been read, and the run has finished"));
            }
            inform(&format!("the run in {} has finished; remove that folder to run it again", path.display()));
            Ok(None)
        }
        Saved::Running { id, inputs, digests, state } => {
            inform(&format!("resuming from {}", path.display()));
            let earlier = Earlier { format, inputs: Resumed::new(*inputs, digests, logged)?, grown };
            Ok(Some(Start { checkpointing: checkpointing(id), earlier: Some((earlier, *state)) }))
        }
    }
}

//! `--checkpoint`: opens its folder, and finds whether the run is new, resumed or over.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use clap::Args;

use super::contents::{Comparison, Contents};
use crate::Options;
use crate::cli::failure::{Failure, tell, warn};
use crate::cli::outputs::Files;
use crate::cli::replay::Keeper;
use crate::codec::Fingerprint;
use crate::consistency::incompatible;
use crate::engine::checkpoint::{Folder, Format, Interval, Log, Timer};
use crate::io::{Resumed, Saved, SavedState, Source, printable};
use crate::sql::{Connector, Duration, Plan};

#[derive(Args)]
#[command(next_help_heading = "Checkpoints")]
pub(super) struct CheckpointFlags {
    /// Keep checkpoints in this folder. After any crash, the same command resumes
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// A count of messages, such as 100000, or a duration by the wall clock [default: 10s]
    #[arg(long, value_name = "N|D", value_parser = interval, requires = "checkpoint", allow_hyphen_values = true)]
    checkpoint_every: Option<Interval>,
}

fn interval(text: &str) -> Result<Interval, &'static str> {
    let interval = text.parse().ok().and_then(|Duration { span, has_unit }| {
        let number = u64::try_from(span.ticks()?).ok().filter(|number| *number > 0)?;
        Some(if has_unit {
            Interval::Time(std::time::Duration::from_micros(number))
        } else {
            Interval::Messages(number)
        })
    });
    interval.ok_or("write a count of messages above 0, such as 100000, or a duration such as 500ms or 1m")
}

/// Where a run begins.
#[derive(Default)]
pub(super) struct Start {
    pub keeping: Option<(Keeper, Log)>,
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
fn refuse_growth(plan: &Plan, input: usize, why: &str) -> Failure {
    Failure::call(
        format!("the input `{}` has grown since the checkpoint, {why}", plan.inputs[input].0.name),
        "take out what was added, or start afresh with another folder",
    )
}

impl Earlier {
    /// Reads each source up to where it was, and refuses growth after which the output would not be an unbroken run's.
    pub fn pass_over(&mut self, plan: &Plan, sources: &mut [Source]) -> Result<(), Failure> {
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
                return Err(Failure::run(message, "restore it, or start afresh"));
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
) -> Result<Vec<usize>, Failure> {
    let mut grown = Vec::new();
    for (input, contents) in stored {
        let name = &plan.inputs[*input].0.name;
        let unreadable = |error| Failure::run(format!("cannot read the input `{name}`: {error}"), "check its 'path'");
        let how = match contents.compare(earlier).map_err(unreadable)? {
            Comparison::Same => continue,
            Comparison::Grown => {
                grown.push(*input);
                continue;
            }
            Comparison::Other => "it has changed, and not only by growing at its end",
            Comparison::Unknown => "it has changed, and a checkpoint of format 1 does not show that it has only grown",
        };
        return Err(Failure::call(
            format!("the checkpoints in {} are of another input `{name}`: {how}", folder.display()),
            "restore it as it was, or start afresh with another folder",
        ));
    }
    Ok(grown)
}

impl CheckpointFlags {
    pub fn check(&self, options: &Options) -> Result<(), Failure> {
        self.checkpoint.as_ref().map_or(Ok(()), |_| options.allow_checkpoints()).map_err(Failure::refusal)
    }

    /// Gives nothing if the run has finished already. It writes nothing but the folder's lock.
    pub fn open(
        &self,
        files: &Files,
        plan: &Plan,
        terms: impl FnOnce() -> (Fingerprint, Vec<(usize, Contents)>),
    ) -> Result<Option<Start>, Failure> {
        let Some(path) = &self.checkpoint else { return Ok(Some(Start::default())) };
        files.check_outside_inputs(path, "--checkpoint")?;
        let (terms, stored) = terms();
        let (mut folder, checkpoint) = Folder::open(path, terms).map_err(Failure::refusal)?;
        for (_, contents) in &stored {
            folder.extend_fingerprint(contents.terms());
        }
        let (logged, log) = folder.open_log().map_err(Failure::refusal)?;
        folder.warnings.iter().for_each(|warning| warn(warning));
        let keeping = |id| Some((Keeper::new(folder, Timer::new(self.checkpoint_every), id), log));
        let Some(checkpoint) = checkpoint else {
            return Ok(Some(Start { keeping: keeping(RandomState::new().hash_one(path)), earlier: None }));
        };
        let grown = find_grown(plan, &stored, &checkpoint.fingerprint, path)?;
        let format = checkpoint.format;
        let shown = printable(&path.display().to_string());
        match format.decode(&checkpoint.state).map_err(|why| Failure::refusal(incompatible(why)))? {
            Saved::Finished => {
                if let Some(&input) = grown.first() {
                    return Err(refuse_growth(
                        plan,
                        input,
                        "but its end had already been read, and the run has finished",
                    ));
                }
                tell(format!("the run in {shown} has finished; remove that folder to run it again"));
                Ok(None)
            }
            Saved::Running { id, inputs, digests, state } => {
                tell(format!("resuming from {shown}"));
                let earlier = Earlier { format, inputs: Resumed::new(*inputs, digests, logged)?, grown };
                Ok(Some(Start { keeping: keeping(id), earlier: Some((earlier, *state)) }))
            }
        }
    }
}

//! `--checkpoint`: opens its folder, and finds whether the run is new, resumed or over.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use clap::Args;

use crate::Options;
use crate::checkpoint::{Folder, Interval, Log, Timer};
use crate::cli::failure::{Failure, tell, warn};
use crate::cli::outputs::Files;
use crate::cli::replay::{Keeper, Saved, SavedState};
use crate::codec::{self, Terms};
use crate::dataflow::unfit;
use crate::io::{Resumed, printable};
use crate::sql::Duration;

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
    pub earlier: Option<(Resumed, SavedState)>,
}

impl CheckpointFlags {
    pub fn check(&self, options: &Options) -> Result<(), Failure> {
        self.checkpoint.as_ref().map_or(Ok(()), |_| options.allow_checkpoints()).map_err(Failure::refusal)
    }

    /// Gives nothing if the run has finished already. It writes nothing but the folder's lock.
    pub fn open(&self, files: &Files, terms: impl FnOnce() -> Terms) -> Result<Option<Start>, Failure> {
        let Some(path) = &self.checkpoint else { return Ok(Some(Start::default())) };
        files.check_outside_inputs(path, "--checkpoint")?;
        let (mut folder, saved) = Folder::open(path, terms()).map_err(Failure::refusal)?;
        let saved = saved.map(|saved| codec::decode(&saved)).transpose();
        let saved = saved.map_err(|why| Failure::refusal(unfit(why)))?;
        let (logged, log) = folder.open_log().map_err(Failure::refusal)?;
        folder.warnings.iter().for_each(|warning| warn(warning));
        let shown = path.display().to_string();
        let (id, earlier) = match saved {
            None => (RandomState::new().hash_one(path), None),
            Some(Saved::Finished) => {
                tell(format!("the run in {} has finished; remove that folder to run it again", printable(&shown)));
                return Ok(None);
            }
            Some(Saved::Running { id, inputs, state }) => {
                tell(format!("resuming from {}", printable(&shown)));
                (id, Some((Resumed::new(*inputs, logged)?, *state)))
            }
        };
        Ok(Some(Start { keeping: Some((Keeper::new(folder, Timer::new(self.checkpoint_every), id), log)), earlier }))
    }
}

//! `recant run`: checks the call, and leads the run or serves it.

mod checkpoints;
mod contents;
mod incidents;
mod lead;
mod peers;
mod tempo;
mod terms;
mod upgrade;

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};

use checkpoints::CheckpointFlags;
pub(super) use incidents::Incidents;
use peers::PeerFlags;
use tempo::TempoFlags;

use super::arguments::{LevelFlags, validate_results};
use super::failure::{Failure, warn};
use super::query::QueryFlags;
use super::sinks::ResultFlags;
use crate::sql::{Plan, Scale};
use crate::{Engine, Options};

pub(super) const EXAMPLES: &str = "Examples:
  recant run aloft.sql --consistency strong --emit history
  recant run calls.sql --input calls=today.csv --block 1m --remember 1h --late-output late.jsonl
  recant run live.sql --clock arrival --record traffic.changes   # then: --replay traffic.changes --speed 10
  recant run calls.sql --output calls.changes --checkpoint saved/   # after any crash, run the same again
  recant run calls.sql --hosts 7001,7002 --process 0                # and beside it: --process 1
  recant run first.sql | recant run second.sql --input t=-   # t has 'format' = 'changes'";

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    level: LevelFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    tempo: TempoFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
    #[command(flatten)]
    checkpoints: CheckpointFlags,
    #[command(flatten)]
    peers: PeerFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct OutputFlags {
    #[command(flatten)]
    results: ResultFlags,
    /// Write late and unmatched messages here, whole
    #[arg(long, value_name = "PATH")]
    late_output: Option<PathBuf>,
    /// Write the rows that 'on-error' = 'skip' sets aside here [default: QUERY.skipped.jsonl]
    #[arg(long, value_name = "PATH")]
    skipped_output: Option<PathBuf>,
    /// Write the run's counts here, as one JSON object
    #[arg(long, value_name = "PATH")]
    metrics: Option<PathBuf>,
    /// Print the closing summary even if stderr is no terminal
    #[arg(long)]
    summary: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Execution (none of these changes the output)")]
struct ExecutionFlags {
    /// How many threads share the keys
    #[arg(long, default_value_t = 1, value_name = "N")]
    workers: usize,
    /// What computes the query
    #[arg(long, value_enum, default_value = "timely")]
    engine: EngineName,
    /// How many messages and steps are gathered before they are computed [default: adapts]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Stop, with a checkpoint if there are any, when a process's state passes this: 500MB or 2GiB, say
    #[arg(long, value_name = "SIZE")]
    max_state: Option<ByteSize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    /// Incremental operators on timely dataflow
    Timely,
    /// Differential dataflow on one worker, with whole events as data; for some thousands of events a key
    Differential,
    /// The definitions, from scratch after every step; for some hundreds of events
    Reference,
}

impl EngineName {
    fn warn_if_unsuited(self, input_bytes: u64) {
        match (self, input_bytes) {
            (EngineName::Reference, 200_000..) => {
                warn("the reference engine starts afresh after every step, so on this much input it may take hours");
            }
            (EngineName::Differential, 2_000_000..) => {
                warn(
                    "the differential engine goes over a key's whole history at each change, so on this much input it may take hours",
                );
            }
            _ => {}
        }
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut query = arguments.query.load()?;
    query.set_rewrites(!matches!(arguments.execution.engine, EngineName::Reference));
    let plan = query.plan(None, arguments.level.clips())?;
    let options = arguments.options(&plan, None, None)?;
    validate_results(&plan, &options)?;
    arguments.tempo.check(&plan)?;
    arguments.checkpoints.check(&options[0])?;
    if arguments.execution.max_state.is_some() && options[0].engine != Engine::Timely {
        return Err(Failure::call("only the timely engine measures its state", "leave out --engine or --max-state"));
    }
    let terms = terms::of_query(&query, &plan, &options, &arguments.output.results);
    let Some(cluster) = arguments.peers.join(&options[0], &terms)? else {
        return lead::lead(arguments, &mut query, plan, terms, None);
    };
    let outcome = match cluster.process() {
        0 => lead::lead(arguments, &mut query, plan, terms, Some(&cluster)),
        _ => peers::serve(arguments, &mut query, &cluster),
    };
    outcome.inspect_err(|failure| failure.message().into_iter().for_each(|message| cluster.fail(&message)))
}

impl Arguments {
    fn options(&self, plan: &Plan, valid: Option<Scale>, arrival: Option<Scale>) -> Result<Vec<Options>, Failure> {
        let ExecutionFlags { workers, engine, batch_size, .. } = self.execution;
        let engine = match engine {
            EngineName::Timely => Engine::Timely,
            EngineName::Differential => Engine::Differential,
            EngineName::Reference => Engine::Reference,
        };
        let executed = |options: Options| {
            batch_size.into_iter().fold(options.keep_refused().workers(workers).engine(engine), Options::batch_size)
        };
        Ok(self.level.options(plan, valid, arrival)?.into_iter().map(executed).collect())
    }
}

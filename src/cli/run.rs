//! `recant run`: checks the call, opens inputs and outputs, and replays.

mod incidents;
mod tempo;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use itertools::Itertools;

pub(super) use incidents::Incidents;
use tempo::{TempoFlags, catch_interrupts};

use super::arguments::{LevelFlags, validate_results};
use super::failure::{Failure, tell, warn};
use super::outputs::Files;
use super::query::{Opened, QueryFlags, input_paths};
use super::replay::{Job, Replay};
use super::sharing::groups;
use super::sinks::ResultFlags;
use super::summary;
use crate::io::{LateOutput, Merge, Recorder};
use crate::sql::{Plan, Scale};
use crate::{Engine, Options};

pub(super) const EXAMPLES: &str = "Examples:
  recant run aloft.sql --consistency strong --emit history
  recant run calls.sql --input calls=today.csv --block 1m --remember 1h --late-output late.jsonl
  recant run live.sql --clock arrival --record traffic.changes   # then: --replay traffic.changes --speed 10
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
    let (query, clips, flags) = (arguments.query.load()?, arguments.level.clips(), &arguments.output);
    let plan = query.plan(None, clips)?;
    validate_results(&plan, &arguments.options(&plan, None, None)?)?;
    arguments.tempo.check(&plan)?;
    let mut files = Files::default();
    files.note(&arguments.query.query, "the query");
    input_paths(&plan)?.iter().for_each(|path| files.note_input(path));
    let skips = plan.inputs.iter().any(|(table, _)| table.skips && !table.is_replayed);
    let skipped_path =
        flags.skipped_output.clone().or(skips.then(|| arguments.query.query.with_extension("skipped.jsonl")));
    let other_outputs = [
        ("--late-output", flags.late_output.as_deref()),
        ("--skipped-output", skipped_path.as_deref()),
        ("--record", arguments.tempo.record.as_deref()),
        ("--metrics", flags.metrics.as_deref()),
    ];
    let results = flags.results.check(&plan)?;
    files.check_all(&results.iter().map(|(role, path)| (&**role, Some(*path))).chain(other_outputs).collect_vec())?;

    let opened = query.open(plan, clips)?;
    let (scales, Opened { plan, sources, inbox, valid, arrival }) = (opened.scales(), opened);
    arguments.execution.engine.warn_if_unsuited(sources.iter().filter_map(|source| source.length).sum());
    let options = arguments.options(&plan, valid, arrival)?;
    let destinations: Vec<_> =
        plan.results.iter().map(|result| flags.results.destination(result, &plan, scales)).try_collect()?;
    destinations.iter().try_for_each(|destination| destination.check_folder(&mut files))?;
    let tempo = arguments.tempo.tempo(&options[0], scales)?;
    let streams = destinations.iter().zip(&plan.results).map(|(to, result)| to.emit.source(result).0).collect_vec();
    let groups = groups(&plan, &options);
    let runs: Result<Vec<_>, _> = groups.iter().map(|group| group.start(&streams, &options)).collect();
    let runs = runs.map_err(|error| Failure::call(error, "see `recant run --help`"))?;

    let (mut jobs, are_several) = (Vec::new(), groups.len() > 1);
    for (group, run) in groups.into_iter().zip(runs) {
        let sinks =
            group.results.iter().map(|&index| destinations[index].open(&plan.results[index], &mut files, scales));
        let (sinks, name) = (sinks.try_collect()?, are_several.then(|| group.name(&plan)));
        jobs.push(Job::new(group, run, sinks, name));
    }
    let [late, skipped, recording, metrics_output] =
        other_outputs.map(|(flag, path)| path.map(|path| files.create(path, flag)).transpose());
    let incidents = Incidents::new(late?.map(|output| LateOutput::new(output, &plan, scales)), skipped?, scales);
    let recorder = recording?.map(|output| Recorder::new(output, &plan, scales)).transpose();
    let (recorder, metrics_output) =
        (recorder.map_err(|error| Failure::writing("the recording", &error))?, metrics_output?);

    catch_interrupts(&tempo);
    let mut replay = Replay::new(jobs, &plan, Merge::new(sources, inbox, tempo), incidents, recorder, scales);
    let outcome = replay.play();
    let counts = summary::Counts::of(&mut replay.jobs, &plan, replay.incidents.skipped);
    if let Some(mut output) = metrics_output {
        let written = serde_json::to_writer_pretty(&mut output, &counts).map_err(io::Error::from);
        written
            .and_then(|()| writeln!(output))
            .and_then(|()| output.flush())
            .map_err(|error| Failure::writing("the metrics", &error))?;
    }
    outcome?;
    let was_interrupted = replay.inputs.was_interrupted() && replay.was_stopped();
    if replay.was_stopped() {
        let what =
            if was_interrupted { "interrupted before the input's end" } else { "an input was stopped before its end" };
        warn(&format!("{what}, so the latest results are not sealed"));
    }
    replay.jobs.iter().for_each(|job| summary::warn_of_losses(job, flags.late_output.as_deref()));
    if let Some(path) = skipped_path.filter(|_| replay.incidents.skipped > 0) {
        warn(&format!("unreadable rows: {}; they are in {}", replay.incidents.skipped, path.display()));
    }
    if flags.summary || was_interrupted || io::stderr().is_terminal() {
        tell(counts.summary(scales));
    }
    // An interrupt is the only way for a live run to end.
    if was_interrupted && plan.live_input().is_none() { Err(Failure::Interrupted) } else { Ok(()) }
}

impl Arguments {
    fn options(&self, plan: &Plan, valid: Option<Scale>, arrival: Option<Scale>) -> Result<Vec<Options>, Failure> {
        let ExecutionFlags { workers, engine, batch_size } = self.execution;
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

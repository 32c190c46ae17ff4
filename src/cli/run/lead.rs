//! Opens a run's inputs and outputs, where they were if it is resumed, and replays it. On a cluster this is process 0.

use std::io::{self, IsTerminal};
use std::path::Path;

use itertools::Itertools;

use super::checkpoints::Start;
use super::tempo::catch_interrupts;
use super::upgrade::{Upgrade, upgrade};
use super::{Arguments, Incidents, peers, terms};
use crate::cli::failure::{Failure, tell, warn};
use crate::cli::outputs::Files;
use crate::cli::query::{Opened, Query, input_paths};
use crate::cli::replay::{Gauge, Job, Keeper, Replay};
use crate::cli::sharing::groups;
use crate::cli::sinks::Destination;
use crate::cli::summary;
use crate::cli::writing::Writing;
use crate::codec::Fingerprint;
use crate::consistency::incompatible;
use crate::engine::cluster::Cluster;
use crate::io::{LateOutput, Mark, Merge, Recorder, SavedJob, Scales, Sealers};
use crate::sql::Plan;
use crate::stream::Revision;
use crate::{Error, Options};

pub(super) fn lead(
    arguments: &Arguments,
    query: &mut Query,
    plan: Plan,
    terms: Fingerprint,
    cluster: Option<&Cluster>,
) -> Result<(), Failure> {
    let flags = &arguments.output;
    let mut files = Files::default();
    files.note(&arguments.query.query, "the query");
    input_paths(&plan)?.iter().for_each(|path| files.note_input(path));
    let skips = plan.inputs.iter().any(|(table, _)| table.skips && !table.is_replayed);
    let skipped_path =
        flags.skipped_output.clone().or(skips.then(|| arguments.query.query.with_extension("skipped.jsonl")));
    let side_files = [
        ("--late-output", flags.late_output.as_deref()),
        ("--skipped-output", skipped_path.as_deref()),
        ("--record", arguments.tempo.record.as_deref()),
    ];
    let results = flags.results.check(&plan)?;
    let start = arguments.checkpoints.open(&files, &plan, || {
        let (of_files, stored) = terms::of_files(&plan, &flags.results, &side_files);
        (terms.and(of_files), stored)
    })?;
    let Some(Start { keeping, earlier }) = start else { return peers::brief(cluster, None) };
    let (mut keeper, log) = keeping.unzip();
    let results = results.iter().map(|(role, path)| (&**role, Some(*path)));
    files.check_all(&results.chain(side_files).chain([("--metrics", flags.metrics.as_deref())]).collect_vec())?;
    let revision = earlier.as_ref().map_or(Revision::Current, |(_, saved)| saved.revision);
    let (plan, earlier) = match upgrade(query, plan, revision, arguments.level.clips(), &flags.results)? {
        Upgrade::Resume(plan) => (plan, earlier),
        Upgrade::Recompute(plan) => (plan, None),
    };
    let (mut resumed, mut saved) = earlier.unzip();
    let marks = saved.as_ref().map_or([None; 3], |saved| saved.side_files);
    for (mark, (_, path)) in marks.iter().zip(side_files) {
        if let Some(path) = path.filter(|_| saved.is_some()) {
            Mark::check_output(*mark, path).map_err(Failure::spoilt)?;
        }
    }

    let earlier = resumed.as_ref().map(|resumed| &resumed.inputs).zip(saved.as_ref().map(|saved| saved.scales));
    let opened = query.open(plan, arguments.level.clips(), earlier)?;
    let (scales, Opened { plan, mut sources, inbox, valid, arrival }) = (opened.scales(), opened);
    arguments.execution.engine.warn_if_unsuited(sources.iter().filter_map(|source| source.length).sum());
    let mut options = arguments.options(&plan, valid, arrival)?;
    options.iter_mut().for_each(|options| options.cluster = cluster.cloned());
    let destinations: Vec<_> =
        plan.results.iter().map(|result| flags.results.destination(result, &plan, scales)).try_collect()?;
    destinations.iter().try_for_each(|destination| destination.check_folder(&mut files, saved.is_some()))?;
    let tempo = arguments.tempo.tempo(&options[0], scales)?;
    if let Some(resumed) = &mut resumed {
        resumed.pass_over(&plan, &mut sources)?;
    }
    let mut inputs = Merge::new(sources, inbox, tempo.clone());
    let next = log.map(|log| inputs.keep_journal(log, resumed.map(|resumed| resumed.inputs))).transpose()?.flatten();

    peers::brief(cluster, Some((plan.scale, plan.revision)))?;
    let saved_jobs = saved.as_mut().map(|saved| std::mem::take(&mut saved.jobs));
    let is_live = plan.live_input().is_some();
    let mut writing = Writing::of_run(is_live);
    let jobs = start_jobs(&plan, &options, &destinations, scales, keeper.as_ref(), saved_jobs, &mut writing)?;
    let [late, skipped, recording] = [0, 1, 2].map(|index| {
        let Some(path) = side_files[index].1 else { return Ok(None) };
        match &mut keeper {
            Some(keeper) => keeper.open_side_file(index, path, marks[index]).map(Some),
            None => writing.create(path).map(Some),
        }
    });
    let mut incidents = Incidents::new(late?.map(|output| LateOutput::new(output, &plan, scales)), skipped?, scales);
    incidents.skipped = saved.as_ref().map_or(0, |saved| saved.skipped);
    let so_far = saved.as_ref().and_then(|saved| saved.recorder);
    let recorder = recording?.map(|output| Recorder::new(output, &plan, scales, so_far)).transpose();
    let recorder = recorder.map_err(|error| Failure::writing("the recording", &error))?;
    if let Some(keeper) = &mut keeper {
        keeper.scales = [valid, arrival];
    }

    catch_interrupts(&tempo);
    let mut replay = Replay::new(jobs, &plan, inputs, incidents, recorder, scales);
    let limit = arguments.execution.max_state.map(|limit| limit.as_u64());
    (replay.gauge, replay.keeper) = (Gauge::new(limit, arguments.peers.processes(), options[0].workers), keeper);
    // So that there is one to resume from, with the run's id, before anything has been written.
    if replay.keeper.is_some() && saved.is_none() {
        replay.save(None)?;
    }
    let outcome = replay.play(next);
    let counts = summary::Counts::of(&mut replay, &plan);
    if let Some(path) = &flags.metrics {
        write_metrics(&counts, path)?;
    }
    outcome?;
    replay.keeper.take().map_or(Ok(()), |keeper| keeper.finish(flags.metrics.as_deref()))?;
    writing.finish(conclude(arguments, &replay, skipped_path.as_deref(), &counts.summary(scales), is_live))
}

/// The counts are whole even if the run has failed, so they do not wait for its other files.
fn write_metrics(counts: &summary::Counts, path: &Path) -> Result<(), Failure> {
    let mut writing = Writing::default();
    let written = counts.write(writing.create(path)?);
    writing.finish(written.map_err(|error| Failure::writing("the metrics", &error)))
}

/// No output is touched until every run has started, and every output has been found as the checkpoint left it.
fn start_jobs(
    plan: &Plan,
    options: &[Options],
    destinations: &[Destination<'_>],
    scales: Scales,
    keeper: Option<&Keeper>,
    saved: Option<Vec<SavedJob>>,
    writing: &mut Writing,
) -> Result<Vec<Job>, Failure> {
    let streams = destinations.iter().zip(&plan.results).map(|(to, result)| to.emit.source(result).0).collect_vec();
    let groups = groups(plan, options);
    let sizes = || groups.iter().map(|group| group.results.len());
    if saved.as_ref().is_some_and(|saved| !sizes().eq(saved.iter().map(|job| job.sinks.len()))) {
        return Err(Failure::refusal(incompatible("it is of other results")));
    }
    let (mut saved, are_several, mut started) = (saved.into_iter().flatten(), groups.len() > 1, Vec::new());
    for group in groups {
        let mut run = group.start(&streams, options).map_err(|error| match error {
            Error::Cluster(_) => Failure::of_run(error),
            _ => Failure::call(error, "see `recant run --help`"),
        })?;
        let (mut saved_sinks, mut stopped, mut sealers) = (Vec::new().into_iter(), None, Sealers::default());
        if let Some(job) = saved.next() {
            run.restore(job.run).map_err(Failure::of_run)?;
            (saved_sinks, stopped, sealers) = (job.sinks.into_iter(), job.stopped, job.sealers);
        }
        let aims = group.results.iter().map(|&index| destinations[index].aim(index, keeper, saved_sinks.next()));
        started.push((aims.try_collect::<_, Vec<_>, _>()?, group, run, stopped, sealers));
    }
    let jobs = started.into_iter().map(|(aims, group, run, stopped, sealers)| {
        let sinks =
            aims.into_iter().zip(&group.results).map(|(aim, &index)| aim.open(&plan.results[index], scales, writing));
        let (sinks, name) = (sinks.try_collect()?, are_several.then(|| group.name(plan)));
        Ok(Job::new(group, run, sinks, name, stopped, sealers))
    });
    jobs.collect()
}

/// Tells how a run ended that did not fail.
fn conclude(
    arguments: &Arguments,
    replay: &Replay<'_>,
    skipped_path: Option<&Path>,
    summary: &str,
    is_live: bool,
) -> Result<(), Failure> {
    let was_interrupted = replay.inputs.was_interrupted() && replay.was_stopped();
    if replay.was_stopped() {
        let what =
            if was_interrupted { "interrupted before the input's end" } else { "an input was stopped before its end" };
        let way_on = if replay.is_frozen() { "; the same command resumes" } else { "" };
        warn(&format!("{what}, so the latest results are not sealed{way_on}"));
    }
    replay.jobs.iter().for_each(|job| summary::warn_of_losses(job, arguments.output.late_output.as_deref()));
    if let Some(path) = skipped_path.filter(|_| replay.incidents.skipped > 0) {
        warn(&format!("unreadable rows: {}; they are in {}", replay.incidents.skipped, path.display()));
    }
    if arguments.output.summary || was_interrupted || io::stderr().is_terminal() {
        tell(summary);
    }
    // An interrupt is the only way for a live run to end.
    if was_interrupted && !is_live { Err(Failure::Interrupted) } else { Ok(()) }
}

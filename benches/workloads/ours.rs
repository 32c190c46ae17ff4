//! The workloads through recant's typed API, with one step for each arrival.

use std::time::Duration;

use recant::aggregate::{Count, Max, Sum};
use recant::{Checkpoints, Data, Error, Event, Input, Level, Metrics, Options, Run, Stream, Time};

use crate::workload::{Checksum, GAP, Query, Row, SLIDE, TOP, UNMATCHED, Workload, is_too_fast};

#[derive(Clone, Copy)]
pub struct Setup {
    pub level: Level,
    pub workers: usize,
    pub checkpoint_every: Option<Duration>,
}

impl Setup {
    pub fn plain(level: Level) -> Setup {
        Setup { level, workers: 1, checkpoint_every: None }
    }
}

pub fn run(workload: Workload, rows: &[Row], setup: Setup) -> Result<(Checksum, Metrics), Error> {
    let log = |name: &str| Input::<(u32, u32)>::log(name);
    let inputs = ["left", "right"]
        .map(|name| if workload.has_watermark { log(name).watermark(workload.lag()) } else { log(name) });
    let lasting = |input: &Input<_>| {
        if workload.has_own_ends { input.stream() } else { input.stream().moving(workload.lifetime) }
    };
    let ([left, right], rows) = (inputs.each_ref().map(lasting), (workload, rows));
    let (one, both) = (&inputs[..1], &inputs[..]);
    match workload.query {
        Query::Tumbling => {
            let query = inputs[0].stream().tumbling(workload.window()).reduce((Count, Sum));
            drive(&query, setup, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::Passing => drive(&left, setup, one, rows, |(key, value)| (key, value.into(), 0)),
        Query::MovingSum => drive(&left.reduce(Sum), setup, one, rows, |(key, sum)| (key, sum as i64, 0)),
        Query::Join => drive(&left.join(&right), setup, both, rows, |(key, (l, r))| (key, l.into(), r.into())),
        Query::MovingMax => drive(&left.reduce(Max), setup, one, rows, |(key, max)| (key, max.into(), 0)),
        Query::Hop => {
            let query = inputs[0].stream().hopping(workload.lifetime, SLIDE).reduce((Count, Sum));
            drive(&query, setup, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::LeftJoin => drive(&left.left_join(&right), setup, both, rows, |(key, (l, r))| {
            (key, l.into(), r.map_or(UNMATCHED, i64::from))
        }),
        Query::Sessions => {
            let query = inputs[0].stream().sessions(GAP).reduce((Count, Sum));
            drive(&query, setup, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::Fraud => {
            let query = inputs[0].stream().scan_expiring(workload.lifetime, |last, &place, time| {
                let swipe = (time.ticks()?, place);
                last.replace(swipe).filter(|&last| is_too_fast(last, swipe)).map(|(_, from)| (from, place))
            });
            drive(&query, setup, one, rows, |(key, (from, to))| (key, from.into(), to.into()))
        }
        Query::Top => {
            let query = left.top(TOP as u64, |&value| value);
            drive(&query, setup, one, rows, |(key, (rank, value))| (key, rank.cast_signed(), value.into()))
        }
    }
}

fn drive<R: Data>(
    query: &Stream<R>,
    setup: Setup,
    inputs: &[Input<(u32, u32)>],
    (workload, rows): (Workload, &[Row]),
    fields: impl Fn(R) -> (u32, i64, i64),
) -> Result<(Checksum, Metrics), Error> {
    let (options, mut checksum) = (Options::new(setup.level).workers(setup.workers), Checksum::default());
    // Beside the build, since the system's folder for such things may be in memory.
    let new_folder = || tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("the build's folder can be written");
    let folder = setup.checkpoint_every.map(|every| (new_folder(), every));
    let mut checkpoints = folder.as_ref().map(|(folder, every)| Checkpoints::new(folder).every(*every));
    let mut run = match &mut checkpoints {
        Some(checkpoints) => checkpoints.resume::<_, i64>(query, options)?.0,
        None => Run::new(query, options)?,
    };
    let mut fold_output = |run: &mut Run<R>| {
        for (_, change) in run.drain_changes() {
            checksum.move_end(fields(change.row), change.old_end.ticks(), change.new_end.ticks());
        }
    };
    for chunk in rows.chunks(256) {
        if let Some(checkpoints) = checkpoints.as_mut().filter(|own| own.is_due(&run, chunk[0].arrival)) {
            checkpoints.save(&mut run, &chunk[0].arrival)?;
        }
        let end = move |row: &Row| if workload.has_own_ends { workload.end_of(row).into() } else { Time::INFINITY };
        let event = move |row: &Row| Event::new(row.time, end(row), (row.key, row.value));
        match inputs {
            [only] => run.insert_all(only, chunk.iter().map(move |row| (row.arrival, event(row))))?,
            _ => {
                chunk.iter().try_for_each(|row| run.insert(&inputs[row.time as usize % 2], row.arrival, event(row)))?
            }
        }
        fold_output(&mut run);
    }
    run.finish()?;
    fold_output(&mut run);
    Ok((checksum, run.metrics()))
}

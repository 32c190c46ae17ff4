//! The workloads through recant's typed API: one worker, and one step for each arrival.

use recant::aggregate::{Count, Max, Sum};
use recant::{Data, Error, Event, Input, Level, Metrics, Output, Run, Stream};

use crate::workload::{Checksum, GAP, LAG, Query, Row, SLIDE, TOP, UNMATCHED, WINDOW, Workload, is_too_fast};

pub fn run(workload: Workload, rows: &[Row], level: Level) -> Result<(Checksum, Metrics), Error> {
    let inputs = ["left", "right"].map(|name| Input::<(u32, u32)>::log(name).watermark(LAG));
    let [left, right] = inputs.each_ref().map(|input| input.stream().moving(workload.lifetime));
    let (one, both) = (&inputs[..1], &inputs[..]);
    match workload.query {
        Query::Tumbling => {
            let query = inputs[0].stream().tumbling(WINDOW).reduce((Count, Sum));
            drive(&query, level, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::MovingSum => drive(&left.reduce(Sum), level, one, rows, |(key, sum)| (key, sum as i64, 0)),
        Query::Join => drive(&left.join(&right), level, both, rows, |(key, (l, r))| (key, l.into(), r.into())),
        Query::MovingMax => drive(&left.reduce(Max), level, one, rows, |(key, max)| (key, max.into(), 0)),
        Query::Hop => {
            let query = inputs[0].stream().hopping(workload.lifetime, SLIDE).reduce((Count, Sum));
            drive(&query, level, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::LeftJoin => drive(&left.left_join(&right), level, both, rows, |(key, (l, r))| {
            (key, l.into(), r.map_or(UNMATCHED, i64::from))
        }),
        Query::Sessions => {
            let query = inputs[0].stream().sessions(GAP).reduce((Count, Sum));
            drive(&query, level, one, rows, |((key, _), (count, sum))| (key, count.cast_signed(), sum as i64))
        }
        Query::Fraud => {
            let query = inputs[0].stream().scan_expiring(workload.lifetime, |last, &place, time| {
                let swipe = (time.ticks()?, place);
                last.replace(swipe).filter(|&last| is_too_fast(last, swipe)).map(|(_, from)| (from, place))
            });
            drive(&query, level, one, rows, |(key, (from, to))| (key, from.into(), to.into()))
        }
        Query::Top => {
            let query = left.top(TOP as u64, |&value| value);
            drive(&query, level, one, rows, |(key, (rank, value))| (key, rank.cast_signed(), value.into()))
        }
    }
}

fn drive<R: Data>(
    query: &Stream<R>,
    level: Level,
    inputs: &[Input<(u32, u32)>],
    rows: &[Row],
    fields: impl Fn(R) -> (u32, i64, i64),
) -> Result<(Checksum, Metrics), Error> {
    let (mut run, mut checksum) = (Run::new(query, level)?, Checksum::default());
    let mut fold_output = |run: &mut Run<R>| {
        for output in run.drain() {
            if let Output::Change { change, .. } = output {
                let row = fields(change.row);
                change.old_end.ticks().into_iter().for_each(|time| checksum.add(row, time, 1));
                change.new_end.ticks().into_iter().for_each(|time| checksum.add(row, time, -1));
            }
        }
    };
    for chunk in rows.chunks(256) {
        let event = |row: &Row| Event::since(row.time, (row.key, row.value));
        match inputs {
            [only] => run.insert_all(only, chunk.iter().map(|row| (row.arrival, event(row))))?,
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

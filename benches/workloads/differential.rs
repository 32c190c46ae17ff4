//! Differential dataflow at its best: its time is valid time, it waits for the watermark, and its
//! frontier moves only every 10,000 events. Counts and sums ride in the difference.

use std::cell::Cell;
use std::rc::Rc;

use differential_dataflow::difference::Semigroup;
use differential_dataflow::input::InputSession;
use differential_dataflow::operators::count::CountTotal;
use differential_dataflow::operators::threshold::ThresholdTotal;
use differential_dataflow::{AsCollection, Data, VecCollection};
use timely::communication::{Allocator, allocator::Thread};
use timely::dataflow::ProbeHandle;
use timely::dataflow::operators::vec::Map;
use timely::worker::Worker;

use crate::workload::{Checksum, Query, Row, SLIDE, TOP, UNMATCHED, Workload};

const LAG: i64 = 1_000;
const EVENTS_PER_ROUND: usize = 10_000;

type Collection<'s, D, R = isize> = VecCollection<'s, u64, D, R>;
type Results<'s> = Collection<'s, (u32, i64, i64)>;

pub fn run(workload: Workload, rows: &[Row]) -> Checksum {
    let lifetime = workload.lifetime.cast_unsigned();
    // A constant, which spares it a division.
    const WINDOW: i64 = 100_000;
    assert_eq!((workload.window(), workload.lag()), (WINDOW, LAG));
    let live = |input: &mut InputSession<u64, (u32, u32), isize>, row: &Row| {
        input.update_at((row.key, row.value), row.time.cast_unsigned(), 1);
        input.update_at((row.key, row.value), workload.end_of(row).cast_unsigned(), -1);
    };
    match workload.query {
        Query::Tumbling => drive(
            rows,
            |[input]| input.count_total().map(|((key, _), (count, sum))| (key, count, sum)),
            |[input], row| {
                let window = row.time / WINDOW;
                let last_instant = (window * WINDOW + WINDOW - 1).cast_unsigned();
                input.update_at((row.key, window as u32), last_instant, (1_i64, i64::from(row.value)));
            },
        ),
        Query::MovingSum => drive(
            rows,
            |[input]| input.count_total().map(|(key, (_, sum))| (key, sum, 0)),
            |[input], row| {
                input.update_at(row.key, row.time.cast_unsigned(), (1_i64, i64::from(row.value)));
                input.update_at(row.key, workload.end_of(row).cast_unsigned(), (-1, -i64::from(row.value)));
            },
        ),
        Query::Passing | Query::Sessions | Query::Fraud => unreachable!("differential does not run these"),
        Query::Join => drive(
            rows,
            |[left, right]: [Collection<'_, (u32, u32)>; 2]| {
                left.join_map(right, |&key, &left, &right| (key, left, right))
                    .consolidate()
                    .map(|(key, left, right)| (key, left.into(), right.into()))
            },
            |inputs, row| live(&mut inputs[(row.time & 1) as usize], row),
        ),
        Query::MovingMax => drive(
            rows,
            |[input]: [Collection<'_, (u32, u32)>; 1]| {
                input
                    .reduce(|_, sorted, output| output.extend(sorted.last().map(|(max, _)| (**max, 1_isize))))
                    .map(|(key, max)| (key, max.into(), 0))
            },
            |[input], row| live(input, row),
        ),
        // Each slice is summed before it is copied into its windows.
        Query::Hop => drive(
            rows,
            |[input]: [Collection<'_, (u32, u64), (i64, i64)>; 1]| {
                let copies = input.consolidate().inner.flat_map(move |((key, first), _, sums)| {
                    (first..first + lifetime).step_by(SLIDE as usize).map(move |last| ((key, last), last, sums))
                });
                copies.as_collection().count_total().map(|((key, _), (count, sum))| (key, count, sum))
            },
            |[input], row| {
                let last_instant = (row.time / SLIDE * SLIDE + SLIDE - 1).cast_unsigned();
                input.update_at((row.key, last_instant), last_instant, (1, row.value.into()));
            },
        ),
        Query::LeftJoin => drive(
            rows,
            |[left, right]: [Collection<'_, (u32, u32)>; 2]| {
                let lone = left.clone().antijoin(right.clone().map(|(key, _)| key).distinct_total());
                let pairs = left.join_map(right, |&key, &left, &right| (key, i64::from(left), i64::from(right)));
                pairs.concat(lone.map(|(key, left)| (key, left.into(), UNMATCHED))).consolidate()
            },
            |inputs, row| live(&mut inputs[(row.time & 1) as usize], row),
        ),
        Query::Top => drive(
            rows,
            |[input]: [Collection<'_, (u32, u32)>; 1]| {
                let ranked = input.reduce(|_, sorted, output| {
                    let best =
                        sorted.iter().rev().flat_map(|&(&value, copies)| std::iter::repeat_n(value, copies as usize));
                    output.extend((1_i64..).zip(best.take(TOP)).map(|row| (row, 1_isize)));
                });
                ranked.map(|(key, (rank, value))| (key, rank, value.into()))
            },
            |[input], row| live(input, row),
        ),
    }
}

fn drive<const INPUTS: usize, D: Data, R: Semigroup + 'static>(
    rows: &[Row],
    query: impl for<'s> FnOnce([Collection<'s, D, R>; INPUTS]) -> Results<'s>,
    feed: impl Fn(&mut [InputSession<u64, D, R>; INPUTS], &Row),
) -> Checksum {
    let mut worker = Worker::new(timely::WorkerConfig::default(), Allocator::Thread(Thread::default()), None);
    let mut inputs: [InputSession<u64, D, R>; INPUTS] = std::array::from_fn(|_| InputSession::new());
    let (probe, checksum) = (ProbeHandle::new(), Rc::new(Cell::new(Checksum::default())));
    let sink = Rc::clone(&checksum);
    worker.dataflow(|scope| {
        let results = query(inputs.each_mut().map(|input| input.to_collection(scope)));
        let results = results.inspect(move |&(row, time, copies)| {
            let mut checksum = sink.get();
            checksum.add(row, time.cast_signed(), copies as i64);
            sink.set(checksum);
        });
        results.probe_with(&probe);
    });
    let mut watermark = 0;
    for round in rows.chunks(EVENTS_PER_ROUND) {
        for row in round {
            feed(&mut inputs, row);
            watermark = watermark.max(row.time - LAG);
        }
        for input in &mut inputs {
            input.advance_to(watermark.cast_unsigned());
            input.flush();
        }
        worker.step_while(|| probe.less_than(&watermark.cast_unsigned()));
    }
    drop(inputs);
    worker.step_while(|| !probe.done());
    checksum.get()
}

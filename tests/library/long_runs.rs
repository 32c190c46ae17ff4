//! The laws try short inputs. Only after a thousand messages does a run begin to skip work on routine
//! steps, so here a run that has had many is held to one that has not. Other short ways open only with some dozens of events.

use proptest::prelude::*;
use recant::aggregate::{Count, Max, Sum};
use recant::laws::options;
use recant::{
    Engine, Error, Event, Input, LatePolicy, Level, Message, Metrics, Options, Output, Run, Span, Stream, Time,
};

use crate::plans::Row;
use crate::seeded;

/// How far arrival moves, the input, the delay, the length and the row.
type Draw = (i64, usize, i64, i64, Row);

type Query = fn(&Stream<Row>, &Stream<Row>) -> Stream<Row>;

const QUERIES: [Query; 5] = [
    |a, _| a.moving(3),
    |a, b| a.union(b),
    |a, b| a.union(b).tumbling(7).reduce((Count, Max)).map(|((key, _), (count, max))| (key, 9 * count as i64 + max)),
    |a, b| a.union(b).reduce(Sum).map(|(key, sum)| (key, sum as i64)),
    |a, b| a.join(&b.shift(-2)).map(|(key, (l, r))| (key, l - r)),
];

/// `idle_syncs` come first, and promise nothing.
fn replay(query: usize, lag: Span, draws: &[Draw], options: Options, idle_syncs: u64) -> (Vec<Output<Row>>, Metrics) {
    let inputs = [Input::log("a").watermark(lag), Input::log("b").watermark(9)];
    let mut run = Run::new(&QUERIES[query](&inputs[0].stream(), &inputs[1].stream()), options).unwrap();
    (0..idle_syncs).try_for_each(|_| run.sync(&inputs[0], -1, Time::NEG_INFINITY)).unwrap();
    let mut arrival = 0;
    for stretch in draws.chunk_by(|a, b| a.1 == b.1) {
        let events = stretch.iter().map(|&(wait, _, delay, length, row)| {
            arrival += wait;
            (arrival, Event::new(arrival - delay, arrival - delay + length, row))
        });
        // The first query has one input.
        run.insert_all(&inputs[stretch[0].1.min(query)], events).unwrap();
    }
    run.finish().unwrap();
    let mut metrics = run.metrics();
    metrics.input_messages -= idle_syncs;
    (metrics.peak_state_entries, metrics.peak_state_bytes) = (0, 0);
    (run.drain().collect(), metrics)
}

fn draws() -> impl Strategy<Value = Vec<Draw>> {
    let input = prop_oneof![4 => Just(0), 1 => Just(1)];
    prop::collection::vec(
        (0..3_i64, input, prop_oneof![3 => Just(0), 1 => 0..12_i64], 0..6_i64, (0..2_u8, 0..3_i64)),
        200,
    )
}

/// Those at which the intake can keep a steady pace.
fn usual_options() -> impl Strategy<Value = Options> {
    let block = prop::sample::select(&[i64::MIN, -3, 0, 2, i64::MAX - 1, i64::MAX]);
    block.prop_map(|block| Options::new(Level::new(block, Span::INFINITY)).late(LatePolicy::Drop))
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_fast_path_changes_nothing(
        query in prop_oneof![Just(0), 1..QUERIES.len()],
        lag in prop::sample::select(&[4, 4, -1, i64::MAX - 1, i64::MAX]).prop_map(Span::new),
        draws in draws(),
        options in prop_oneof![options(), usual_options()],
    ) {
        let options = options.workers(1);
        let fast = replay(query, lag, &draws, options.clone().batch_size(100_000), 30_000);
        prop_assert_eq!(fast, replay(query, lag, &draws, options, 1));
    }

    /// A key of a join or a maximum keeps a few events in one way and many in another, and the laws try only a few.
    #[test]
    fn keys_that_fill_and_empty_agree_with_the_definitions(
        events in prop::collection::vec((0..2_usize, 0..5_i64, 1..70_i64, 0..40_i64, prop::option::weighted(0.3, 0..50_i64)), 40..70),
        is_join: bool,
        block in prop::sample::select(&[0, 3, i64::MAX]),
    ) {
        let output = |engine: Engine| {
            let inputs = ["a", "b"].map(Input::<Row, _>::changes);
            let [a, b] = inputs.each_ref().map(Input::stream);
            let query = if is_join { a.join(&b.filter(|row| row.1 < 8)).map_values(|(l, r)| l - r) } else { a.union(&b).reduce(Max) };
            let mut run = Run::new(&query, Options::new(Level::new(block, 9)).engine(engine)).unwrap();
            for (id, &(input, delay, length, value, revised)) in (0..).zip(&events) {
                // A pause lets all that came before end.
                let (input, start) = (&inputs[input], id + 100 * (id / 55) - delay);
                run.send(input, id / 3, Message::insert(id, Event::new(start, start + length, (0, value)))).unwrap();
                revised.into_iter().for_each(|length| run.send(input, id / 3, Message::retract(id, start + length)).unwrap());
            }
            run.finish().unwrap();
            Vec::from_iter(run.drain())
        };
        prop_assert_eq!(output(Engine::Timely), output(Engine::Reference));
    }

    /// The gate has a short way for a step or two of these, which the reference engine does not take.
    #[test]
    fn replaced_results_are_emitted_and_counted_as_any_others(
        events in prop::collection::vec((prop_oneof![5 => Just(0), 1 => 0..4_i64], 0..3_u8, 0..4_i64), 30),
        level in prop::sample::select(&[Level::STRONG, Level::MIDDLE]),
    ) {
        let output = |engine: Engine| {
            let input = Input::log("t").watermark(3);
            let sums = input.stream().moving(7).reduce(Sum).map(|(key, sum)| (key / 2, sum as i64));
            let mut run = Run::new(&sums, Options::new(level).engine(engine)).unwrap();
            let timed = (0..).zip(&events).map(|(at, &(delay, key, value))| (at, Event::since(at - delay, (key, value))));
            run.insert_all(&input, timed).and_then(|()| run.finish()).unwrap();
            let Metrics { inserts, retractions, corrections, first_answer_latency_mean, .. } = run.metrics();
            (Vec::from_iter(run.drain()), inserts, retractions, corrections, first_answer_latency_mean)
        };
        prop_assert_eq!(output(Engine::Timely), output(Engine::Reference));
    }
}

#[test]
fn a_long_run_still_refuses_a_wrong_arrival() {
    let input = Input::log("t");
    let mut run = Run::new(&input.stream(), Level::MIDDLE).unwrap();
    (0..30_000).try_for_each(|_| run.sync(&input, -1, Time::NEG_INFINITY)).unwrap();
    for arrival in 0..100 {
        run.insert(&input, arrival, Event::since(arrival, ())).unwrap();
        assert!(matches!(run.tick(Time::INFINITY), Err(Error::Invalid(_))));
        assert!(matches!(run.tick(arrival - 1), Err(Error::ArrivalOutOfOrder { .. })));
        if arrival % 7 == 0 {
            run.step().unwrap();
            assert!(matches!(run.tick(arrival), Err(Error::ArrivalOutOfOrder { .. })));
        }
    }
}

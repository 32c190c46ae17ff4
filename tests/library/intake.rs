//! Levels, clocks, ticks, and late, repeated and swapped messages, on cases worked by hand.

use proptest::prelude::*;
use recant::aggregate::Count;
use recant::{
    Changes, Clock, Error, Event, Input, LatePolicy, Level, Message, Options, Output, Refusal, Run, Stream, Time,
};

use crate::{INF, emitted, history, seeded};

fn passthrough(input: Input<char, Changes>, options: impl Into<Options>) -> (Input<char, Changes>, Run<char>) {
    let run = Run::new(&input.stream(), options.into().keep_refused()).unwrap();
    (input, run)
}

fn reasons(run: &mut Run<char>, input: &Input<char, Changes>) -> Vec<Refusal> {
    run.refused(input).into_iter().map(|refused| refused.reason).collect()
}

fn from_to(id: u32, end: i64, new_end: i64) -> Message<char> {
    Message::Retract { id: id.into(), end: Some(end.into()), new_end: new_end.into() }
}

fn per_ten(rows: &Stream<()>) -> Stream<u64> {
    rows.map(|()| ((), ())).tumbling(10).reduce(Count).map(|(_, count)| count)
}

/// What a count per ten ticks says at each of these starts.
fn counts(input: Input<()>, level: Level, starts: &[i64]) -> Vec<Vec<String>> {
    let mut run = Run::new(&per_ten(&input.stream()), level).unwrap();
    let step = |(arrival, &start): (i64, &i64)| {
        run.insert(&input, arrival, Event::since(start, ())).unwrap();
        emitted(&mut run).into_iter().filter(|line| !line.starts_with("sync")).collect()
    };
    (0..).zip(starts).map(step).collect()
}

#[test]
fn middle_corrects_a_window_that_it_has_emitted() {
    let steps = counts(Input::log("t"), Level::MIDDLE, &[2, 14, 6]);
    assert_eq!(steps, [vec![], vec!["+[9,inf) 1"], vec!["[9,inf)>9 1", "+[9,inf) 2"]]);
}

#[test]
fn strong_waits_until_a_window_is_sealed() {
    let steps = counts(Input::log("t").watermark(3), Level::STRONG, &[4, 11, 9, 13]);
    assert_eq!(steps, [vec![], vec![], vec![], vec!["+[9,inf) 2"]]);
}

#[test]
fn a_negative_block_shows_open_windows() {
    let steps = counts(Input::log("t"), Level::new(-10, INF), &[2, 3]);
    assert_eq!(steps, [vec!["+[9,inf) 1"], vec!["[9,inf)>9 1", "+[9,inf) 2"]]);
}

#[test]
fn a_quiet_input_does_not_stall_middle() {
    let (busy, quiet) = (Input::log("busy"), Input::log("quiet"));
    let mut run = Run::new(&per_ten(&busy.stream().union(&quiet.stream())), Level::MIDDLE).unwrap();
    run.insert_all(&busy, [(0, Event::since(1, ())), (1, Event::since(25, ()))]).unwrap();
    assert_eq!(emitted(&mut run), ["+[9,inf) 1"]);
}

#[test]
fn each_late_policy() {
    let outcome = |policy| {
        let (input, mut run) = passthrough(Input::changes("t"), Options::new(Level::MIDDLE).late(policy));
        run.send(&input, 0, Message::insert(1, Event::new(1, 9, 'a'))).unwrap();
        run.sync(&input, 1, 5).unwrap();
        let late = [
            Message::insert(2, Event::new(3, 8, 'b')),
            Message::insert(3, Event::new(3, 5, 'c')),
            Message::retract(1, 2),
        ];
        let errors: Vec<_> = late.into_iter().filter_map(|message| run.send(&input, 2, message).err()).collect();
        let metrics = run.metrics();
        (errors.first().cloned(), metrics.late, metrics.dropped, run.into_history().unwrap())
    };
    let error = Error::Late { input: "t".into(), sync_time: Time::new(3), sealed: Time::new(5) };
    assert_eq!(outcome(LatePolicy::Fail), (Some(error), 3, 0, history([(1, 9, 'a')])));
    assert_eq!(outcome(LatePolicy::Drop), (None, 3, 2, history([(1, 5, 'a')])));
    assert_eq!(outcome(LatePolicy::Clip), (None, 3, 1, history([(1, 5, 'a'), (5, 8, 'b')])));
}

#[test]
fn a_dropped_insert_takes_its_retractions_with_it() {
    let (input, mut run) = passthrough(Input::changes("t"), Level::WEAK);
    run.send(&input, 0, Message::insert(1, Event::since(5, 'a'))).unwrap();
    run.send(&input, 1, Message::insert(2, Event::since(3, 'b'))).unwrap();
    run.send(&input, 2, Message::retract(2, 20)).unwrap();
    run.finish().unwrap();
    assert_eq!(reasons(&mut run, &input), [Refusal::Late, Refusal::InsertDropped]);
    assert_eq!(run.into_history().unwrap(), history([(5, INF, 'a')]));
}

#[test]
fn a_repeat_is_a_duplicate_while_its_id_is_known_and_then_late() {
    let repeat_at = |input: Input<char, Changes>, sealed: i64| {
        let (input, mut run) = passthrough(input, Options::new(Level::MIDDLE).late(LatePolicy::Drop));
        run.send(&input, 0, Message::insert("x", Event::new(1, 5, 'a'))).unwrap();
        run.sync(&input, 1, sealed).unwrap();
        run.send(&input, 1, Message::insert("x", Event::new(1, 5, 'a'))).unwrap();
        (run.metrics().duplicates, run.metrics().late)
    };
    assert_eq!([5, 6].map(|sealed| repeat_at(Input::changes("t"), sealed)), [(1, 0), (0, 1)]);
    assert_eq!([8, 9].map(|sealed| repeat_at(Input::changes("t").dedupe_for(3), sealed)), [(1, 0), (0, 1)]);
    assert_eq!([1, 2].map(|sealed| repeat_at(Input::changes("t").settled(), sealed)), [(1, 0), (0, 1)]);
}

#[test]
fn a_settled_event_cannot_change_once_its_start_is_sealed() {
    for (input, reason) in
        [(Input::changes("t"), Refusal::Unmatched), (Input::changes("t").dedupe_for(99), Refusal::Late)]
    {
        let (input, mut run) = passthrough(input.settled(), Options::new(Level::MIDDLE).late(LatePolicy::Drop));
        run.send(&input, 0, Message::insert(1, Event::since(1, 'a'))).unwrap();
        run.sync(&input, 1, 2).unwrap();
        run.send(&input, 2, Message::retract(1, 7)).unwrap();
        run.finish().unwrap();
        assert_eq!(reasons(&mut run, &input), [reason]);
        assert_eq!(run.into_history().unwrap(), history([(1, INF, 'a')]));
    }
}

#[test]
fn a_retraction_of_nothing_is_reported_and_harms_nothing() {
    let (input, mut run) = passthrough(Input::changes("t"), Level::MIDDLE);
    run.send(&input, 0, Message::insert("a", Event::since(1, 'a'))).unwrap();
    run.send(&input, 1, Message::retract("b", 4)).unwrap();
    run.send(&input, 1, Message::retract("c", INF)).unwrap();
    run.sync(&input, 2, 5).unwrap();
    run.step().unwrap();
    assert_eq!(run.metrics().unmatched_retractions, 1);
    run.finish().unwrap();
    assert_eq!(reasons(&mut run, &input), [Refusal::Unmatched; 2]);
    assert_eq!(run.into_history().unwrap(), history([(1, INF, 'a')]));
}

#[test]
fn an_end_can_return_to_one_that_it_had() {
    let (input, mut run) = passthrough(Input::changes("t"), Level::MIDDLE);
    let story = [Message::insert(1, Event::since(1, 'a')), from_to(1, INF, 5), from_to(1, 5, INF), from_to(1, INF, 5)];
    (0..).zip(story).for_each(|(arrival, message)| run.send(&input, arrival, message).unwrap());
    assert_eq!(run.into_history().unwrap(), history([(1, 5, 'a')]));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn retractions_that_name_their_end_may_come_in_any_order_and_twice(order in Just((0..8).collect::<Vec<usize>>()).prop_shuffle()) {
        let story = [Message::insert(1, Event::new(1, 9, 'a')), from_to(1, 9, 4), from_to(1, 4, 12), from_to(1, 12, 6)];
        let (input, mut run) = passthrough(Input::changes("t"), Level::MIDDLE);
        (0..).zip(order).for_each(|(arrival, index)| run.send(&input, arrival, story[index % 4].clone()).unwrap());
        run.finish().unwrap();
        prop_assert_eq!((run.metrics().duplicates, run.metrics().unmatched_retractions), (4, 0));
        prop_assert_eq!(run.into_history().unwrap(), history([(1, 6, 'a')]));
    }
}

#[test]
fn a_tick_gathers_steps_and_makes_one_of_every_multiple() {
    let input = Input::log("t");
    let mut run = Run::new(&input.stream(), Options::new(Level::new(0, 20)).clock(Clock::Arrival).tick(10)).unwrap();
    run.insert_all(&input, [-3, 0, 1, 35].map(|time| (time, Event::since(time, ())))).unwrap();
    run.finish().unwrap();
    let stamp = |output| match output {
        Output::Change { arrival, change } => format!("{arrival}: +{}", change.start),
        Output::Sync { arrival, time } => format!("{arrival}: sync {time}"),
    };
    let expected = [
        "0: +-3",
        "0: +0",
        "0: sync -20",
        "10: +1",
        "10: sync -10",
        "20: sync 0",
        "30: sync 10",
        "40: +35",
        "40: sync inf",
    ];
    assert_eq!(run.drain().map(stamp).collect::<Vec<_>>(), expected);
}

#[test]
fn one_far_future_timestamp_drops_the_rest_only_by_the_event_clock() {
    let late = |clock| {
        let input = Input::log("t");
        let mut run = Run::new(&input.stream(), Options::new(Level::new(0, 5)).clock(clock)).unwrap();
        run.insert_all(
            &input,
            [(1, 1), (2, 9_999), (3, 3), (4, 4)].map(|(arrival, start)| (arrival, Event::since(start, ()))),
        )
        .unwrap();
        run.metrics().late
    };
    assert_eq!((late(Clock::Event), late(Clock::Arrival)), (2, 0));
}

#[test]
fn latency_is_from_a_results_start_to_its_first_answer() {
    let input = Input::log("t").watermark(4);
    let mut run = Run::new(&input.stream(), Level::STRONG).unwrap();
    run.insert_all(&input, [0, 2, 5, 9].map(|time| (time, Event::since(time, ())))).unwrap();
    run.finish().unwrap();
    // 0 is answered at 5, and 2 at 9. Only the end of input brings out the other two.
    assert_eq!(run.metrics().first_answer_latency_mean, Some(6.0));
}

#[test]
fn a_retraction_that_moves_nothing_is_a_duplicate() {
    let (input, mut run) = passthrough(Input::changes("t"), Level::MIDDLE);
    run.send(&input, 0, Message::insert(1, Event::new(1, 9, 'a'))).unwrap();
    run.send(&input, 0, Message::retract(1, 9)).unwrap();
    assert_eq!(run.metrics().duplicates, 1);
}

#[test]
fn a_late_retraction_waits_only_if_it_could_still_apply() {
    let after = |late: LatePolicy, retraction: Message<char>| {
        let (input, mut run) = passthrough(Input::changes("t"), Options::new(Level::MIDDLE).late(late));
        run.send(&input, 0, Message::insert(1, Event::new(1, 20, 'a'))).unwrap();
        run.sync(&input, 0, 10).unwrap();
        (run.send(&input, 1, retraction).is_ok(), reasons(&mut run, &input))
    };
    assert_eq!(after(LatePolicy::Drop, from_to(1, 5, 15)), (true, vec![]));
    assert_eq!(after(LatePolicy::Drop, from_to(1, 5, 7)), (true, vec![Refusal::Late]));
    assert_eq!(after(LatePolicy::Drop, from_to(2, 5, 15)), (true, vec![Refusal::Late]));
    assert_eq!(after(LatePolicy::Fail, from_to(1, 5, 15)), (false, vec![Refusal::Late]));
}

#[test]
fn a_waiting_retraction_outlasts_a_seal_at_its_new_end() {
    let (input, mut run) = passthrough(Input::changes("t"), Level::MIDDLE);
    run.send(&input, 0, Message::retract(1, 2)).unwrap();
    run.send(&input, 0, Message::retract(1, 5)).unwrap();
    run.sync(&input, 1, 5).unwrap();
    run.send(&input, 2, Message::insert(1, Event::new(5, 9, 'a'))).unwrap();
    assert_eq!(reasons(&mut run, &input), [Refusal::Unmatched]);
    assert_eq!(run.into_history().unwrap(), history([]));
}

#[test]
fn the_end_arrives_one_tick_after_the_latest_step() {
    type Before<'a> = &'a dyn Fn(&mut Run<char>, &Input<char, Changes>);
    let ends_at = |options: Options, before: Before| {
        let (input, mut run) = passthrough(Input::changes("t"), options);
        before(&mut run, &input);
        run.finish().unwrap();
        let Some(Output::Sync { arrival, time: Time::INFINITY }) = run.drain().last() else { panic!() };
        // Nothing more is to end, so a second call makes no step.
        run.finish().unwrap();
        assert!(run.tick(arrival.ticks().map_or(0, |ticks| ticks + 1)).is_ok());
        arrival
    };
    let (middle, by_tens) = (|| Options::new(Level::MIDDLE), || Options::new(Level::MIDDLE).tick(10));
    assert_eq!(ends_at(middle(), &|_, _| {}), Time::NEG_INFINITY);
    assert_eq!(ends_at(middle(), &|run, _| run.tick(Time::NEG_INFINITY).unwrap()), Time::NEG_INFINITY);
    assert_eq!(
        ends_at(middle(), &|run, _| run.tick(Time::NEG_INFINITY).and_then(|()| run.step()).unwrap()),
        Time::new(i64::MIN + 1)
    );
    assert_eq!(ends_at(middle(), &|run, input| run.sync(input, 4, Time::INFINITY).unwrap()), Time::new(4));
    assert_eq!(ends_at(by_tens(), &|run, _| run.tick(4).unwrap()), Time::new(10));
    assert_eq!(ends_at(by_tens(), &|run, _| run.tick(4).and_then(|()| run.step()).unwrap()), Time::new(20));
}

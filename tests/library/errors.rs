//! Errors in rows, which can be retracted, and misuse, which is refused.

use recant::aggregate::{Sum, of_sorted};
use recant::{Clock, Engine, Error, Event, Input, Level, Message, Options, Run, Span, Stream, Time};

use crate::{INF, emitted, history};

fn every_engine() -> [Options; 4] {
    let middle = Options::new(Level::MIDDLE);
    [
        middle.clone(),
        middle.clone().workers(3).batch_size(2),
        middle.clone().engine(Engine::Differential),
        middle.engine(Engine::Reference),
    ]
}

fn parsed(texts: &Stream<String>) -> Stream<i32> {
    texts.try_flat_map(|text| text.parse::<i32>().map(Some))
}

#[test]
fn a_row_error_warns_and_can_be_retracted() {
    for options in every_engine() {
        let input = Input::changes("t");
        let mut run = Run::new(&parsed(&input.stream()), options).unwrap();
        run.send(&input, 0, Message::insert(1, Event::since(3, "oops".into()))).unwrap();
        run.send(&input, 0, Message::insert(2, Event::since(4, "7".into()))).unwrap();
        run.sync(&input, 0, 3).unwrap();
        run.step().unwrap();
        assert_eq!(run.warnings().map(|warning| warning.instant).collect::<Vec<_>>(), [Time::new(3)]);
        run.send(&input, 1, Message::retract(1, 3)).unwrap();
        assert_eq!(run.into_history().unwrap(), history([(4, INF, 7)]));
    }
}

#[test]
fn a_row_error_fails_the_run_at_the_step_that_seals_it() {
    for options in every_engine() {
        let input = Input::log("t").watermark(2);
        let mut run = Run::new(&parsed(&input.stream()), options).unwrap();
        let rows =
            (1..9).map(|time| (time, Event::since(time, if time == 3 { "oops".into() } else { time.to_string() })));
        let error = run.insert_all(&input, rows).and_then(|()| run.finish()).unwrap_err();
        assert!(
            matches!(&error, Error::Row(error) if error.instant == Time::new(3) && error.message.contains("invalid digit"))
        );
        assert_eq!(run.drain().last(), Some(recant::Output::Sync { arrival: Time::new(5), time: Time::new(3) }));
        assert_eq!(run.insert(&input, 20, Event::since(20, "1".into())), Err(error));
    }
}

#[test]
fn an_error_behind_a_shift_waits_for_its_own_seal() {
    let input = Input::changes("t");
    let mut run = Run::new(&parsed(&input.stream().shift(-5)), Level::MIDDLE).unwrap();
    run.send(&input, 0, Message::insert(1, Event::since(10, "oops".into()))).unwrap();
    run.sync(&input, 1, 10).unwrap();
    run.send(&input, 2, Message::retract(1, 10)).unwrap();
    assert_eq!(run.into_history().unwrap(), history([]));
}

#[test]
fn an_event_beyond_a_declared_bound_is_an_error() {
    let outcome = |lifetime: fn(&(), Time, Time) -> (Time, Time), end: i64| {
        let input = Input::changes("t");
        let mut run = Run::new(&input.stream().alter_lifetime(2, lifetime), Level::MIDDLE).unwrap();
        run.send(&input, 0, Message::insert(1, Event::since(10, ()))).unwrap();
        run.sync(&input, 1, end).unwrap();
        run.send(&input, 2, Message::retract(1, end)).unwrap();
        run.into_history()
            .map_err(|error| if let Error::Row(error) = error { error.instant } else { panic!("{error}") })
    };
    assert_eq!(outcome(|(), start, end| (start - Span::new(2), end), 20), Ok(history([(8, 20, ())])));
    assert_eq!(outcome(|(), start, end| (start - Span::new(3), end), 20), Err(Time::new(10)));
    assert_eq!(outcome(|(), start, end| (start, end - Span::new(2)), 20), Ok(history([(10, 18, ())])));
    assert_eq!(outcome(|(), start, end| (start, end - Span::new(3)), 20), Err(Time::new(20)));
}

#[test]
fn with_no_bound_nothing_is_due_until_the_end() {
    let input = Input::log("t").watermark(0);
    let query = input.stream().alter_lifetime(Span::INFINITY, |(), _, end| (Time::new(0), end));
    assert!(query.explain(Level::MIDDLE).contains("Nothing is due until the input ends"));
    let mut run = Run::new(&query, Level::new(i64::MIN, INF)).unwrap();
    run.insert(&input, 0, Event::new(5, 9, ())).unwrap();
    assert!(emitted(&mut run).is_empty());
    assert_eq!(run.into_history().unwrap(), history([(0, 9, ())]));
}

#[test]
fn time_arithmetic_never_wraps() {
    let outcome = |query: fn(&Stream<()>) -> Stream<()>| {
        let input = Input::log("t");
        let mut run = Run::new(&query(&input.stream()), Level::MIDDLE).unwrap();
        run.insert(&input, INF - 1, Event::since(INF - 2, ())).unwrap();
        run.into_history()
    };
    assert_eq!(outcome(|rows| rows.moving(10)), Ok(history([(INF - 2, INF, ())])));
    assert!(matches!(outcome(|rows| rows.shift(10)), Err(Error::Row(_))));
}

#[test]
fn a_panic_in_a_closure_ends_the_run_with_an_error() {
    for options in every_engine() {
        for doomed_key in 0..6_u8 {
            let input = Input::log("t");
            let doomed =
                of_sorted(move |values: &[u8]| if values[0] == doomed_key { panic!("doomed") } else { Some(()) });
            let mut run = Run::new(&input.stream().reduce(doomed), options.clone()).unwrap();
            let given = run.insert_all(&input, (0..6).map(|key| (i64::from(key), Event::since(0, (key, key)))));
            assert_eq!(given.and_then(|()| run.finish()), Err(Error::Panicked("doomed".into())));
        }
    }
}

#[test]
fn senseless_queries_and_options_are_refused() {
    let rows = Input::<(u8, u8)>::log("t").stream();
    let queries = [
        rows.moving(0),
        rows.shift(INF),
        rows.alter_lifetime(-1, |_, s, e| (s, e)),
        rows.tumbling(0).reduce(Sum).map(|_| (0, 0)),
    ];
    for query in queries {
        assert!(matches!(Run::new(&query, Level::MIDDLE), Err(Error::Invalid(_))));
    }
    let middle = || Options::new(Level::MIDDLE);
    for options in [
        Options::new(Level::new(0, -1)),
        middle().tick(0),
        middle().workers(0),
        middle().workers(257),
        middle().batch_size(0),
    ] {
        assert!(matches!(Run::new(&rows, options), Err(Error::Invalid(_))));
    }
}

#[test]
fn a_wrong_message_is_refused_and_the_run_goes_on() {
    let (input, unread) = (Input::changes("t"), Input::log("unread"));
    let mut run = Run::new(&input.stream(), Level::MIDDLE).unwrap();
    run.send(&input, 5, Message::insert(1, Event::new(1, 9, 'a'))).unwrap();
    assert!(matches!(run.send(&input, 4, Message::retract(1, 2)), Err(Error::ArrivalOutOfOrder { .. })));
    assert!(matches!(run.send(&input, 5, Message::insert(1, Event::new(1, 9, 'b'))), Err(Error::IdReused { .. })));
    assert!(matches!(
        run.send(&input, 5, Message::insert(2, Event::new(4, 3, 'b'))),
        Err(Error::EndBeforeStart { .. })
    ));
    assert!(matches!(run.send(&input, 5, Message::retract(1, 0)), Err(Error::EndBeforeStart { .. })));
    assert!(matches!(run.insert(&unread, 5, Event::since(1, 'c')), Err(Error::Invalid(_))));
    run.send(&input, 5, Message::insert(3, Event::new(4, 4, 'e'))).unwrap();
    run.step().unwrap();
    assert!(matches!(run.tick(5), Err(Error::ArrivalOutOfOrder { .. })));
    assert_eq!(run.metrics().empty_events, 1);
    assert_eq!(run.into_history().unwrap(), history([(1, 9, 'a')]));
}

#[test]
fn a_history_is_refused_once_some_of_it_was_drained() {
    let input = Input::log("t");
    let mut run = Run::new(&input.stream(), Level::MIDDLE).unwrap();
    run.insert(&input, 0, Event::since(0, 'a')).unwrap();
    assert_eq!(emitted(&mut run), ["+[0,inf) 'a'"]);
    assert!(matches!(run.into_history(), Err(Error::Invalid(_))));
}

#[test]
fn a_tick_far_too_short_for_the_data_is_refused_at_once() {
    let input = Input::<()>::log("t");
    let mut run = Run::new(&input.stream(), Options::new(Level::MIDDLE).clock(Clock::Arrival).tick(1)).unwrap();
    run.tick(0).unwrap();
    assert!(matches!(run.tick(1 << 40), Err(Error::Invalid(why)) if why.contains("longer tick")));
}

#[test]
fn the_limit_on_empty_steps_counts_ticks_from_the_latest_step() {
    let input = Input::<()>::log("t");
    let mut run = Run::new(&input.stream(), Options::new(Level::MIDDLE).clock(Clock::Arrival).tick(1_000_000)).unwrap();
    run.tick(1_i64 << 60).unwrap();
    run.tick((1_i64 << 60) + 9_000_000).unwrap();
}

#[test]
fn a_row_error_warns_once_it_is_due_and_is_counted() {
    let input = Input::log("t");
    let mut run = Run::new(&parsed(&input.stream()), Level::new(2, Span::INFINITY)).unwrap();
    let mut warnings_after = |start: i64, text: &str| {
        run.insert(&input, start, Event::since(start, text.into())).unwrap();
        run.step().unwrap();
        (run.warnings().map(|warning| warning.to_string()).collect::<Vec<_>>(), run.metrics().row_errors)
    };
    assert_eq!([warnings_after(3, "oops"), warnings_after(4, "1")], [(vec![], 0), (vec![], 0)]);
    assert_eq!(warnings_after(5, "1"), (vec!["at instant 3: invalid digit found in string".to_owned()], 1));
}

#[test]
fn a_hundred_warnings_wait_to_be_read() {
    let input = Input::log("t");
    let mut run = Run::new(&parsed(&input.stream()), Level::MIDDLE).unwrap();
    run.insert_all(&input, (0..150).map(|time| (time, Event::since(time, "oops".into())))).unwrap();
    run.step().unwrap();
    assert_eq!((run.warnings().count(), run.metrics().row_errors), (100, 150));
}

//! What `scan` and the operators made of it cost, counted in calls, and what a faulty machine meets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use recant::aggregate::{Aggregate, Max, Sum, on};
use recant::pattern::Pattern;
use recant::scan::{Machine, Open, Turn};
use recant::{Engine, Event, Frame, Input, Level, Options, Run, Span, Stream, Time, reference};

use crate::history;

type Rows = Stream<(i64, i64)>;
type Query = fn(&Rows, &Tally) -> Stream<()>;

#[derive(Clone, Default)]
struct Tally(Arc<AtomicU64>);

impl Tally {
    fn counting<A: Aggregate<i64>>(&self, aggregate: A) -> impl Aggregate<i64, Output = A::Output> + use<A> {
        let count = self.counter();
        on(move |value: &i64| (count(), *value).1, aggregate)
    }

    fn counter(&self) -> impl Fn() + use<> {
        let calls = self.0.clone();
        move || _ = calls.fetch_add(1, Ordering::Relaxed)
    }
}

/// A late row changes a bounded part of each one's output.
const QUERIES: [(&str, Query); 8] = [
    ("one long session", |rows, tally| rows.sessions(5).reduce(tally.counting(Sum)).map(drop)),
    ("cut sessions", |rows, tally| rows.sessions_up_to(5, 300).reduce(tally.counting(Sum)).map(drop)),
    ("stagger", |rows, tally| rows.staggered(1_000_000).reduce(tally.counting(Sum)).map(drop)),
    ("sliding count", |rows, tally| rows.count_windows(4, 1).reduce(tally.counting(Sum)).map(drop)),
    ("frame", |rows, tally| rows.over(Frame::range(-9..=3), tally.counting(Sum)).map(drop)),
    ("running maximum", |rows, tally| rows.over(Frame::rows(..=0), tally.counting(Max)).map(drop)),
    ("expiring", |rows, tally| {
        let count = tally.counter();
        rows.scan_expiring(9, move |last, &value, _| (count(), last.replace(value)).1).map(drop)
    }),
    ("pattern", |rows, tally| {
        let count = tally.counter();
        let any = Pattern::event(move |_| (count(), true).1);
        rows.matches(&Pattern::sequence([any.clone(), any], 5)).map(drop)
    }),
];

/// The calls for so many rows in order, and then for ten that are about as late as can be. There is no watermark.
fn calls(query: impl Fn(&Rows, &Tally) -> Stream<()>, rows: i64) -> (u64, u64) {
    let (input, tally) = (Input::log("t"), Tally::default());
    let mut run = Run::new(&query(&input.stream(), &tally), Level::MIDDLE).unwrap();
    let mut feed = |events: &mut dyn Iterator<Item = (i64, i64)>| {
        run.insert_all(&input, events.map(|(arrival, start)| (arrival, Event::since(start, (0, start % 7))))).unwrap();
        run.step().unwrap();
        tally.0.swap(0, Ordering::Relaxed)
    };
    (feed(&mut (0..rows).map(|row| (row, 2 * row))), feed(&mut (0..10).map(|late| (rows + late, 21 + 30 * late))))
}

#[test]
fn an_event_costs_the_same_however_long_its_keys_history() {
    for (name, query) in QUERIES {
        let (short, long) = (calls(query, 400), calls(query, 4_000));
        assert!(long.0 <= 11 * short.0, "{name}: {short:?} in order, then {long:?}");
        assert!(long.1 == short.1 && (1..4_000).contains(&long.1), "{name}: {short:?} late, then {long:?}");
    }
}

#[test]
fn an_ordered_event_costs_the_same_however_wide_its_frame_or_window() {
    for width in [10, 1_000] {
        let framed = calls(|rows, tally| rows.over(Frame::rows(-width..=0), tally.counting(Max)).map(drop), 3_000);
        let counted =
            calls(|rows, tally| rows.count_windows(width as u64, 1).reduce(tally.counting(Sum)).map(drop), 3_000);
        assert!(framed.0 <= 6_000 && counted.0 <= 6_000, "{width}: {framed:?}, {counted:?}");
    }
}

#[test]
fn rows_in_reverse_cost_no_more_for_being_many() {
    let calls = |rows: i64| {
        let (input, tally) = (Input::log("t"), Tally::default());
        let mut run = Run::new(&input.stream().over(Frame::rows(-1..=0), tally.counting(Sum)), Level::MIDDLE).unwrap();
        run.insert_all(&input, (0..rows).map(|row| (row, Event::since(-row, (0, row))))).unwrap();
        run.finish().unwrap();
        tally.0.load(Ordering::Relaxed)
    };
    assert!(calls(2_000) <= 11 * calls(200), "{} and {}", calls(200), calls(2_000));
}

#[test]
fn an_idle_key_keeps_only_the_rows_still_needed() {
    let entries = |query: &dyn Fn(&Rows) -> Stream<()>| {
        let input = Input::log("t");
        let mut run = Run::new(&query(&input.stream()), Level::MIDDLE).unwrap();
        for key in 0..100 {
            run.insert_all(&input, (0..20).map(|row| (100 * key + row, Event::since(100 * key + row, (key, row)))))
                .unwrap();
            run.sync(&input, 100 * key + 99, 100 * key + 99).unwrap();
        }
        run.step().unwrap();
        run.metrics().peak_state_entries
    };
    // Beside the last key's own twenty rows. An entry is a key, or a row that it keeps.
    let each_key = |query: &dyn Fn(&Rows) -> Stream<()>| entries(query) / 100;
    assert_eq!(each_key(&|rows| rows.sessions(5).rows().map(drop)), 0);
    assert_eq!(each_key(&|rows| rows.staggered(7).reduce(Sum).map(drop)), 0);
    assert_eq!(each_key(&|rows| rows.over(Frame::range(-5..=5), Sum).map(drop)), 0);
    assert_eq!(each_key(&|rows| rows.count_windows(5, 5).reduce(Sum).map(drop)), 0);
    assert_eq!(each_key(&|rows| rows.count_windows(6, 6).reduce(Sum).map(drop)), 1 + 2);
    assert_eq!(each_key(&|rows| rows.over(Frame::rows(-3..=0), Sum).map(drop)), 1 + 3);
    assert_eq!(each_key(&|rows| rows.over(Frame::rows(..=0), Sum).map(drop)), 1);
    assert_eq!(each_key(&|rows| rows.lag(1).map(drop)), 1 + 1);
    assert_eq!(each_key(&|rows| rows.clip().map(drop)), 1);
}

#[test]
fn a_session_that_never_ends_keeps_no_sealed_rows() {
    let peak = |rows: i64| {
        let input = Input::log("t").watermark(10);
        let mut run = Run::new(&input.stream().sessions(5).reduce((Sum, Max)), Level::MIDDLE).unwrap();
        run.insert_all(&input, (0..rows).map(|row| (row, Event::since(row, (0, row))))).unwrap();
        run.step().unwrap();
        run.metrics().peak_state_entries
    };
    assert_eq!(peak(5_000), peak(100));
}

/// Opens each value and closes it so many ticks later, unless it has a fault.
#[derive(Clone, Copy)]
enum Blink {
    After(i64),
    LeavesItsTimer,
    TicksForEver,
    ClosesTwice,
}

impl Machine<i64> for Blink {
    type State = Vec<(Time, Open<i64>)>;
    type Output = i64;

    fn on_event(&self, open: &mut Self::State, value: &i64, turn: &mut Turn<i64>) {
        let after = if let Blink::After(ticks) = self { *ticks } else { 1 };
        open.push((turn.now() + Span::new(after), turn.open(*value)));
    }

    fn timer(&self, open: &Self::State) -> Option<Time> {
        open.first().map(|(timer, _)| *timer)
    }

    fn on_timer(&self, open: &mut Self::State, turn: &mut Turn<i64>) {
        let now = turn.now();
        match self {
            Blink::After(_) => open.extract_if(.., |(timer, _)| *timer <= now).for_each(|(_, open)| turn.close(open)),
            Blink::LeavesItsTimer => {}
            Blink::TicksForEver => open[0].0 = now + Span::new(1),
            Blink::ClosesTwice => [open[0].1.clone(), open.remove(0).1].into_iter().for_each(|open| turn.close(open)),
        }
    }
}

fn blinking(machine: Blink, engine: Engine) -> Result<recant::History<(u8, i64)>, String> {
    let input = Input::log("t");
    let mut run = Run::new(&input.stream().scan(machine), Options::new(Level::MIDDLE).engine(engine)).unwrap();
    run.insert_all(&input, [(0, Event::since(5, (0, 1))), (1, Event::new(2, 3, (0, 2)))]).unwrap();
    run.into_history().map_err(|error| error.to_string())
}

const ENGINES: [Engine; 3] = [Engine::Timely, Engine::Differential, Engine::Reference];

#[test]
fn timers_come_after_their_instants_events_and_one_in_the_past_means_now() {
    let expected = history([(2, 6, (0, 2)), (5, 9, (0, 1))]);
    assert_eq!(reference::scan(&history([(5, 99, (0, 1)), (2, 3, (0, 2))]), &Blink::After(4)), expected);
    for engine in ENGINES {
        assert_eq!(blinking(Blink::After(4), engine), Ok(expected.clone()));
        assert_eq!(blinking(Blink::After(-4), engine), Ok(history([])));
    }
}

#[test]
fn a_faulty_machine_fails_the_run() {
    for engine in ENGINES {
        assert!(blinking(Blink::LeavesItsTimer, engine).unwrap_err().contains("is still set for"));
        assert!(blinking(Blink::TicksForEver, engine).unwrap_err().contains("1000000 timers fired in a row"));
    }
    assert!(blinking(Blink::ClosesTwice, Engine::Reference).unwrap_err().contains("twice"));
}

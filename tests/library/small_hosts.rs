//! A host may give the library a small stack, and may abort on a panic.

use std::sync::atomic::{AtomicBool, Ordering};

use recant::aggregate::Max;
use recant::scan::{Machine, Turn};
use recant::{Change, Engine, Error, Event, Input, Level, Operator, Options, Run, Stream, Time};

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

type Rows = Stream<(u8, usize)>;

/// Each link adds one to the value.
fn chain(links: usize, link: fn(Rows) -> Rows) -> Rows {
    (0..links).fold(Stream::constant([(0, 0)]), |rows, _| link(rows).map_values(|value| value + 1))
}

#[test]
fn a_deep_query_is_dropped() {
    on_a_small_stack(|| {
        drop(chain(20_000, |rows| rows));
        // These also hold their inputs through shortcuts and slices.
        drop(chain(5_000, |rows| rows.tumbling(4).map(|((key, _), value)| (key, value))));
        drop(chain(5_000, |rows| rows.hopping(4, 2).reduce(Max).map(|((key, _), value)| (key, value))));
    });
}

#[test]
fn a_deep_query_is_explained_run_and_saved() {
    on_a_small_stack(|| {
        let query = chain(1_500, |rows| rows.reduce(Max));
        assert!(query.explain(Level::MIDDLE).contains("#3001 constant"));
        let mut first = Run::new(&query, Level::MIDDLE).unwrap();
        first.tick(0).unwrap();
        let mut second = Run::new(&query, Options::new(Level::MIDDLE).workers(2)).unwrap();
        second.restore(first.save().unwrap()).unwrap();
        let reference = Run::new(&query, Options::new(Level::MIDDLE).engine(Engine::Reference)).unwrap();
        for run in [second, reference] {
            assert_eq!(run.into_history().unwrap().snapshot(0), [(0, 1_500)]);
        }
    });
}

static HAS_UNWOUND: AtomicBool = AtomicBool::new(false);

/// Notes whether it is dropped by unwinding. Rows are in hand wherever an operator finds a fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
struct Witness;

impl Drop for Witness {
    fn drop(&mut self) {
        HAS_UNWOUND.fetch_or(std::thread::panicking(), Ordering::Relaxed);
    }
}

struct EndsBeforeItStarts;

impl Operator<Witness> for EndsBeforeItStarts {
    type Output = Witness;

    fn apply(&mut self, change: Change<Witness>, output: &mut Vec<Change<Witness>>) {
        output.push(Change { new_end: Time::new(-1), ..change });
    }

    fn retained(&self) -> usize {
        0
    }
}

struct NeverClearsItsTimer;

impl Machine<Witness> for NeverClearsItsTimer {
    type State = Option<Time>;
    type Output = Witness;

    fn on_event(&self, timer: &mut Option<Time>, row: &Witness, turn: &mut Turn<Witness>) {
        *timer = Some(turn.now());
        turn.emit(row.clone());
    }

    fn timer(&self, timer: &Option<Time>) -> Option<Time> {
        *timer
    }
}

#[test]
fn a_faulty_operator_ends_the_run_without_unwinding() {
    let input = Input::log("t");
    let rows = input.stream();
    let queries = [
        (rows.through(|| EndsBeforeItStarts), "an end before its start"),
        (rows.map(|row| ((), row)).scan(NeverClearsItsTimer).map(|(_, row)| row), "is still set"),
        (rows.via_differential(|rows| rows.negate()), "fewer than no copies"),
    ];
    let middle = || Options::new(Level::MIDDLE);
    for (query, expected) in queries {
        for options in
            [middle(), middle().workers(2), middle().engine(Engine::Reference), middle().engine(Engine::Differential)]
        {
            let mut run = Run::new(&query.distinct(), options).unwrap();
            let events = [3, 9, 5, 5, 12].map(|start| Event::since(start, Witness));
            let outcome = run.insert_all(&input, (0..).zip(events)).and_then(|()| run.finish());
            assert!(matches!(&outcome, Err(Error::Operator(why)) if why.contains(expected)), "{outcome:?}");
            assert_eq!(run.step(), outcome);
        }
    }
    assert!(!HAS_UNWOUND.load(Ordering::Relaxed));
}

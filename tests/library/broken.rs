//! Operators and aggregates that are wrong on purpose. Each must be caught, in a few events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering};

use recant::aggregate::{Aggregate, Count, Max};
use recant::laws::{Content, Failure, Law, Scope, Subject};
use recant::{Change, Event, Frontier, History, Message, Operator, Span, Stream, Time};

use crate::plans::{ROWS, Row};

type Emitted = Vec<Change<Row>>;

/// An operator made of two functions of some state.
struct Machine<T> {
    state: Vec<T>,
    apply: fn(&mut Vec<T>, Change<Row>, &mut Emitted),
    advance: fn(&mut Vec<T>, Frontier, &mut Emitted),
}

impl<T: 'static> Operator<Row> for Machine<T> {
    type Output = Row;

    fn apply(&mut self, change: Change<Row>, output: &mut Emitted) {
        (self.apply)(&mut self.state, change, output);
    }

    fn advance(&mut self, frontier: Frontier, output: &mut Emitted) {
        (self.advance)(&mut self.state, frontier, output);
    }

    fn retained(&self) -> usize {
        self.state.len()
    }
}

fn machine<T: 'static>(
    apply: fn(&mut Vec<T>, Change<Row>, &mut Emitted),
    advance: fn(&mut Vec<T>, Frontier, &mut Emitted),
) -> Subject<Row, Row, 1> {
    Subject::new(ROWS, move |[rows]| rows.through(move || Machine { state: Vec::new(), apply, advance }))
}

fn stateless(apply: fn(&mut Vec<()>, Change<Row>, &mut Emitted)) -> Subject<Row, Row, 1> {
    machine(apply, |_, _, _| {})
}

/// Asserts that `law` fails with at most so many events, that the script replays it, and what it says.
#[track_caller]
fn caught<S: recant::Data>(subject: &Subject<Row, S, 1>, law: Law, events: usize, says: &str) {
    let outcome = subject.check(law);
    let Err(Failure::Broken(found)) = outcome else { panic!("{outcome:?}") };
    let ids = found.delivery.messages().iter().filter_map(|sent| match &sent.content {
        Content::Message(Message::Insert { id, .. }) => Some(id),
        _ => None,
    });
    assert!(ids.collect::<BTreeSet<_>>().len() <= events && found.to_string().contains(says), "{found}");
    let pasted = recant::laws::Delivery::from_script(&found.delivery.script()).unwrap();
    assert!(matches!(subject.check_on(law, &pasted, found.options), Err(Failure::Broken(_))));
}

#[test]
fn ignoring_retractions() {
    let subject = stateless(|_, change, output| output.extend(change.is_insert().then_some(change)));
    caught(&subject, Law::WellBehaved, 1, "gives other events");
    caught(&subject, Law::MiddleConverges, 1, "not the answer");
    caught(&subject, Law::WeakAnswersWhatWasAccepted, 1, "not the answer");
}

#[test]
fn ignoring_extensions() {
    let subject = stateless(|_, change, output| {
        output.extend((change.is_insert() || change.new_end < change.old_end).then_some(change));
    });
    caught(&subject, Law::WellBehaved, 1, "");
    let Err(Failure::Broken(found)) = subject.check_exhaustively(Law::WellBehaved, Scope::new(2, 2).corrections(1))
    else {
        panic!()
    };
    assert_eq!(found.delivery.messages().len(), 2, "{found}");
}

#[test]
fn numbering_rows_as_they_arrive() {
    let subject = machine(
        |seen, change, output| {
            if change.is_insert() {
                seen.push(());
                output.push(Change::insert(Event::since(change.start, (change.row.0, seen.len() as i64))));
            }
        },
        |_, _, _| {},
    );
    caught(&subject, Law::WellBehaved, 2, "gives other events");
}

#[test]
fn shortening_by_removal_and_insertion() {
    let subject = stateless(|_, Change { start, old_end, new_end, row }, output| {
        output
            .extend([Change::remove(Event::new(start, old_end, row)), Change::insert(Event::new(start, new_end, row))]);
    });
    caught(&subject, Law::NeverContradictsASync, 2, "were sealed");
    caught(&subject, Law::StrongNeverCorrects, 1, "were sealed");
}

#[test]
fn retracting_what_was_never_emitted() {
    let subject = stateless(|_, change, output| output.extend((!change.is_insert()).then_some(change)));
    caught(&subject, Law::NeverContradictsASync, 1, "has not said");
}

#[test]
fn ending_before_the_start() {
    let subject =
        stateless(|_, change, output| output.push(Change { new_end: change.new_end - Span::new(2), ..change }));
    caught(&subject, Law::WellBehaved, 1, "an end before its start");
}

#[test]
fn waiting_for_the_seal() {
    let subject = machine(
        |held, change, _| held.push(change),
        |held, frontier, output| {
            let last_sealed = held.iter().rposition(|change| change.sync_time() < frontier.sealed);
            output.extend(held.drain(..last_sealed.map_or(0, |last| last + 1)));
        },
    );
    let subject = subject.reference(|[rows]| rows);
    caught(&subject, Law::KeepsThePromise, 1, "is not the answer");
    subject.cases(50).check(Law::WellBehaved).unwrap();
}

#[test]
fn hoarding() {
    let subject = machine(
        |kept, change, output| {
            kept.push(change.clone());
            output.push(change);
        },
        |_, _, _| {},
    );
    caught(&subject, Law::FreesStateBehindTheSeal, 1, "1 entries are retained");
    subject.cases(50).check(Law::KeepsThePromise).unwrap();
}

/// One pulse for each instant at which something starts. `starts` has an entry for each event.
fn pulses(starts: &mut Vec<Time>, change: Change<Row>, output: &mut Emitted) {
    let (pulse, was) = (Event::new(change.start, change.start + Span::new(1), (0, 0)), starts.contains(&change.start));
    if change.is_insert() {
        starts.push(change.start);
    } else if let Some(place) = starts.iter().position(|&start| start == change.start).filter(|_| change.is_removal()) {
        starts.remove(place);
    }
    match (was, starts.contains(&change.start)) {
        (false, true) => output.push(Change::insert(pulse)),
        (true, false) => output.push(Change::remove(pulse)),
        _ => {}
    }
}

#[test]
fn forgetting_what_is_due_but_not_sealed() {
    let subject = machine(pulses, |starts, frontier, _| starts.retain(|&start| start >= frontier.due));
    caught(&subject, Law::MiddleConverges, 2, "middle and strong end with different events");
}

#[test]
fn forgetting_one_instant_too_many() {
    let right = machine(pulses, |starts, frontier, _| starts.retain(|&start| start >= frontier.sealed));
    right.cases(100).check(Law::WellBehaved).unwrap();
    let wrong = machine(pulses, |starts, frontier, _| starts.retain(|&start| start > frontier.sealed));
    caught(&wrong, Law::WellBehaved, 2, "gives other events");
}

#[test]
fn taking_a_bag_for_a_set() {
    let subject = Subject::new(ROWS, |[rows]| rows.map(|row| (row, ())).reduce(Count).map(|(row, _)| row));
    let subject = subject.relational(|[rows]| rows).reference(|[rows]| History::coalesce(&rows));
    caught(&subject, Law::SnapshotReducible, 2, "but the function gives");
    caught(&subject, Law::AgreesWithReference, 2, "not the answer");
}

#[test]
fn relying_on_the_order_within_a_step() {
    let first_of_each_step = |rows: Stream<Row>| {
        let apply = |step: &mut Vec<Change<Row>>, change: Change<Row>, _: &mut Emitted| step.push(change);
        let advance =
            |step: &mut Emitted, _, output: &mut Emitted| output.extend(step.drain(..).find(Change::is_insert));
        rows.map(|(key, value)| (key + 2 * value as u8, value)).reduce(Max).through(move || Machine {
            state: Vec::new(),
            apply,
            advance,
        })
    };
    let subject = Subject::new(ROWS, move |[rows]| first_of_each_step(rows));
    // Threads may race to hide it in any one run, which the kit then reports as such.
    assert!(subject.check(Law::WorkersAndBatchesChangeNothing).is_err());
}

#[test]
fn saving_nothing() {
    /// Says only the first insert.
    struct First(bool);
    impl Operator<Row> for First {
        type Output = Row;

        fn apply(&mut self, change: Change<Row>, output: &mut Emitted) {
            output.extend((change.is_insert() && !std::mem::replace(&mut self.0, true)).then_some(change));
        }

        fn retained(&self) -> usize {
            1
        }

        fn save(&self) -> Option<Vec<u8>> {
            Some(Vec::new())
        }

        fn restore(&mut self, _: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
            Ok(())
        }
    }
    let forgetful = Subject::new(ROWS, |[rows]| rows.through(|| First(false)));
    caught(&forgetful, Law::ResumingChangesNothing, 2, "when it is resumed");
    caught(&stateless(|_, _, _| {}), Law::ResumingChangesNothing, 1, "needs its `save` and `restore`");
}

#[test]
fn counting_calls() {
    static CALLS: AtomicI64 = AtomicI64::new(0);
    let subject =
        Subject::new(ROWS, |[rows]| rows.inserts().map(|(key, _)| (key, CALLS.fetch_add(1, Ordering::Relaxed))));
    caught(&subject, Law::LongBlockChangesNothing, 1, "blocking for ever");
    caught(&subject, Law::WorkersAndBatchesChangeNothing, 1, "one worker and batch");
}

/// The greatest value, with one of two faults.
#[derive(Clone, Copy, PartialEq)]
enum Greatest {
    NeverFalls,
    AbsorbsTooMuch,
}

impl Aggregate<i64> for Greatest {
    type State = BTreeMap<i64, usize>;
    type Output = i64;

    fn empty(&self) -> Self::State {
        BTreeMap::new()
    }

    fn add(&self, copies: &mut Self::State, value: &i64) {
        *copies.entry(*value).or_default() += 1;
    }

    fn remove(&self, copies: &mut Self::State, value: &i64) {
        *copies.entry(*value).or_default() -= usize::from(*self != Greatest::NeverFalls);
    }

    fn result(&self, copies: &Self::State) -> Option<i64> {
        copies.iter().rev().find(|(_, copies)| **copies > 0).map(|(value, _)| *value)
    }

    fn absorbs(&self, greatest: &i64, value: &i64) -> bool {
        *self == Greatest::AbsorbsTooMuch && *value <= greatest + 1
    }
}

#[test]
fn an_aggregate_with_no_true_inverse() {
    let subject = Subject::new(ROWS, |[rows]| rows.reduce(Greatest::NeverFalls));
    caught(&subject, Law::EnginesAgree, 2, "the engine Reference");
    caught(&subject, Law::AgreesUnderProductOrder, 2, "differential has");
}

#[test]
fn an_aggregate_that_absorbs_what_it_should_not() {
    caught(
        &Subject::new(ROWS, |[rows]| rows.reduce(Greatest::AbsorbsTooMuch)),
        Law::KeepsThePromise,
        3,
        "is not the answer",
    );
}

#[test]
fn a_dataflow_that_owes_rows() {
    let subject = Subject::new(ROWS, |[rows]| rows.via_differential(|rows| rows.negate()));
    caught(&subject, Law::WellBehaved, 1, "fewer than no copies");
}

//! What each operator means, as a function of whole histories.
//!
//! These definitions are slow and plain. They share no logic with the incremental operators, which
//! are tested against them; [`Engine::Reference`](crate::Engine::Reference) runs a query on them.
//!
//! ```
//! use recant::{Event, History, reference};
//!
//! let loads = History::from_iter([Event::new(1, 6, ('a', 10)), Event::new(4, 9, ('a', 5))]);
//! let sums = reference::reduce(&loads, |values| Some(values.iter().sum::<i32>()));
//! assert_eq!(sums.snapshot(5), [('a', 15)]);
//! ```

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::{Change, Data, Event, History, Time};
use crate::scan::{Machine, Turn, timer_fault};

/// Each event gives one event for each row of `rows(row)`, with the same lifetime.
pub fn flat_map<R: Data, S: Data, I>(input: &History<R>, rows: impl Fn(&R) -> I) -> History<S>
where
    I: IntoIterator<Item = S>,
{
    let images = |event: &Event<R>| {
        let (start, end) = (event.start, event.end);
        rows(&event.row).into_iter().map(move |row| Event::new(start, end, row))
    };
    input.iter().flat_map(images).collect()
}

/// Each event keeps its row, and takes the start and end that `lifetime(row, start, end)` gives.
pub fn alter_lifetime<R: Data>(input: &History<R>, lifetime: impl Fn(&R, Time, Time) -> (Time, Time)) -> History<R> {
    let image = |event: &Event<R>| {
        let (start, end) = lifetime(&event.row, event.start, event.end);
        Event::new(start, end, event.row.clone())
    };
    input.iter().map(image).collect()
}

/// The events of both.
pub fn union<R: Data>(left: &History<R>, right: &History<R>) -> History<R> {
    left.iter().chain(right.iter()).cloned().collect()
}

/// Each pair of events that `pair` accepts gives one event, valid while both are.
pub fn join<L: Data, R: Data, O: Data>(
    left: &History<L>,
    right: &History<R>,
    pair: impl Fn(&L, &R) -> Option<O>,
) -> History<O> {
    left.iter()
        .cartesian_product(right.iter())
        .map(|(l, r)| (l.start.max(r.start), l.end.min(r.end), l, r))
        .filter(|(start, end, _, _)| start < end)
        .filter_map(|(start, end, l, r)| Some(Event::new(start, end, pair(&l.row, &r.row)?)))
        .collect()
}

/// At each instant, each key that has valid values gives `summary` of those values (sorted), if that
/// is `Some`. Results are cut into maximal intervals.
pub fn reduce<K: Data, V: Data, O: Data>(
    input: &History<(K, V)>,
    summary: impl Fn(&[V]) -> Option<O>,
) -> History<(K, O)> {
    let mut by_key: BTreeMap<&K, History<V>> = BTreeMap::new();
    for Event { start, end, row: (key, value) } in input.iter() {
        by_key.entry(key).or_default().insert(Event::new(*start, *end, value.clone()));
    }
    let mut output = History::new();
    for (key, values) in by_key {
        let boundaries: BTreeSet<Time> = values.iter().flat_map(|event| [event.start, event.end]).collect();
        for (start, end) in boundaries.into_iter().tuple_windows() {
            let snapshot = values.snapshot(start);
            let result = if snapshot.is_empty() { None } else { summary(&snapshot) };
            output.extend(result.map(|result| Event::new(start, end, (key.clone(), result))));
        }
    }
    output.coalesce()
}

/// What `machine` emits for each key's values, in order of start and then of value. A timer comes after the events
/// of its instant.
///
/// # Panics
/// If the machine leaves its timer behind, never lets it stop, or closes an event twice.
pub fn scan<K: Data, V: Data, M: Machine<V>>(input: &History<(K, V)>, machine: &M) -> History<(K, M::Output)> {
    let by_key = in_order_by_key(input.iter().map(|event| (event.row.0.clone(), event.start, event.row.1.clone())));
    let mut output = History::new();
    for (key, values) in by_key {
        let events = scan_in_order(machine, &values).unwrap_or_else(|why| panic!("the machine is at fault: {why}"));
        output.extend(events.iter().map(|event| event.with_row((key.clone(), event.row.clone()))));
    }
    output
}

pub(crate) fn in_order_by_key<K: Ord, V: Ord>(rows: impl Iterator<Item = (K, Time, V)>) -> BTreeMap<K, Vec<(Time, V)>> {
    let mut by_key: BTreeMap<K, Vec<(Time, V)>> = BTreeMap::new();
    for (key, start, value) in rows.sorted() {
        by_key.entry(key).or_default().push((start, value));
    }
    by_key
}

pub(crate) fn scan_in_order<V, M: Machine<V>>(machine: &M, values: &[(Time, V)]) -> Result<History<M::Output>, String> {
    history_of(machine_output(machine, values)?)
}

pub(crate) fn machine_output<V, M: Machine<V>>(
    machine: &M,
    values: &[(Time, V)],
) -> Result<Vec<Change<M::Output>>, String> {
    let mut state = M::State::default();
    let mut turn = Turn::at(Time::NEG_INFINITY);
    for (start, value) in values.iter().map(|(start, value)| (*start, Some(value))).chain([(Time::INFINITY, None)]) {
        for in_a_row in 1.. {
            match machine.timer(&state).map(|timer| timer.max(turn.now)) {
                Some(timer) if timer < start => turn.now = timer,
                _ => break,
            }
            machine.on_timer(&mut state, &mut turn);
            if let Some(why) = timer_fault(turn.now, machine.timer(&state), in_a_row) {
                return Err(why);
            }
        }
        turn.now = start;
        if let Some(value) = value {
            machine.on_event(&mut state, value, &mut turn);
        }
    }
    Ok(turn.emitted)
}

pub(crate) fn history_of<O: Data>(changes: Vec<Change<O>>) -> Result<History<O>, String> {
    let mut output = History::new();
    for change in changes {
        let start = change.start;
        output.apply(change).map_err(|_| format!("it closed an event that began at {start} twice"))?;
    }
    Ok(output)
}

/// A history as it is known up to `due`: later events are unknown,
/// and one that is still valid just before `due` has no end yet.
pub(crate) fn seen_before<R: Data>(history: &History<R>, due: Time) -> History<R> {
    alter_lifetime(history, |_, start, end| match (start < due, end < due) {
        (false, _) => (start, start),
        (true, false) => (start, Time::INFINITY),
        (true, true) => (start, end),
    })
}

//! A bag of events, its snapshots, and the two equivalences.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::{fmt, iter};

use itertools::Itertools;

use super::{Change, Event, Time};

/// A bag of events: all that a stream has emitted, without the order or the retractions.
///
/// Two streams are *logically equivalent* when their histories are equal (`==`). Histories are
/// [snapshot equivalent](Self::is_snapshot_equivalent) when they differ at most in how they are cut
/// into events.
///
/// ```
/// use recant::{Event, History};
///
/// let cut = History::from_iter([Event::new(1, 3, 'a'), Event::new(3, 5, 'a')]);
/// let whole = History::from_iter([Event::new(1, 5, 'a')]);
/// assert_ne!(cut, whole);
/// assert!(cut.is_snapshot_equivalent(&whole));
/// assert_eq!(cut.snapshot(3), ['a']);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct History<R> {
    copies: BTreeMap<Event<R>, usize>,
}

/// A change named an event that the history does not hold, or moved an end to before its start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no event [{start}, {old_end}) with that row can be made to end at {new_end}; apply a stream's changes in order"
)]
#[non_exhaustive]
pub struct NoSuchEvent {
    /// The change's start.
    pub start: Time,
    /// The end that the change expected.
    pub old_end: Time,
    /// The end that it gave.
    pub new_end: Time,
}

impl<R> Default for History<R> {
    fn default() -> Self {
        History { copies: BTreeMap::new() }
    }
}

impl<R: Ord + Clone> History<R> {
    /// The history in which nothing happens.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an event. One that is valid at no instant is no event, and is left out.
    pub fn insert(&mut self, event: Event<R>) {
        if event.start < event.end {
            *self.copies.entry(event).or_default() += 1;
        }
    }

    /// Applies one change of a stream.
    ///
    /// # Errors
    /// If the change does not fit, in which case the history stays as it was.
    pub fn apply(&mut self, change: Change<R>) -> Result<(), NoSuchEvent> {
        let Change { start, old_end, new_end, row } = change;
        let misfit = NoSuchEvent { start, old_end, new_end };
        if new_end < start {
            return Err(misfit);
        }
        if old_end != start {
            match self.copies.entry(Event::new(start, old_end, row.clone())) {
                Entry::Vacant(_) => return Err(misfit),
                Entry::Occupied(entry) if *entry.get() == 1 => drop(entry.remove()),
                Entry::Occupied(mut entry) => *entry.get_mut() -= 1,
            }
        }
        self.insert(Event::new(start, new_end, row));
        Ok(())
    }

    /// The events in sorted order, each as often as it occurs.
    pub fn iter(&self) -> impl Iterator<Item = &Event<R>> + Clone {
        self.copies.iter().flat_map(|(event, &copies)| iter::repeat_n(event, copies))
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.copies.values().sum()
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.copies.is_empty()
    }

    /// The rows that are valid at `instant`, sorted.
    pub fn snapshot(&self, instant: impl Into<Time>) -> Vec<R> {
        let instant = instant.into();
        self.iter().filter(|event| event.is_valid_at(instant)).map(|event| event.row.clone()).sorted().collect()
    }

    /// The same snapshots, cut into maximal intervals. Of equal rows, the newest ends first.
    pub fn coalesce(&self) -> Self {
        let mut steps: BTreeMap<&R, BTreeMap<Time, isize>> = BTreeMap::new();
        for event in self.iter() {
            let of_row = steps.entry(&event.row).or_default();
            *of_row.entry(event.start).or_default() += 1;
            *of_row.entry(event.end).or_default() -= 1;
        }
        let mut coalesced = History::new();
        for (row, of_row) in steps {
            let mut open_since: Vec<Time> = Vec::new();
            for (instant, step) in of_row {
                let level = open_since.len().saturating_add_signed(step);
                let ended = open_since.drain(level.min(open_since.len())..);
                coalesced.extend(ended.map(|start| Event::new(start, instant, row.clone())));
                open_since.resize(level, instant);
            }
        }
        coalesced
    }

    /// Whether the two histories have the same snapshot at every instant.
    pub fn is_snapshot_equivalent(&self, other: &Self) -> bool {
        self.coalesce() == other.coalesce()
    }

    /// The removals and insertions of whole events that turn this history into `next`.
    pub(crate) fn changes_to(&self, next: &Self) -> Vec<Change<R>> {
        let changes = self.iter().merge_join_by(next.iter(), Ord::cmp).filter_map(|pair| match pair.left_and_right() {
            (Some(gone), None) => Some(Change::remove(gone.clone())),
            (None, Some(come)) => Some(Change::insert(come.clone())),
            _ => None,
        });
        changes.collect()
    }
}

impl<R: Ord + Clone> Extend<Event<R>> for History<R> {
    fn extend<I: IntoIterator<Item = Event<R>>>(&mut self, events: I) {
        for event in events {
            self.insert(event);
        }
    }
}

impl<R: Ord + Clone> FromIterator<Event<R>> for History<R> {
    fn from_iter<I: IntoIterator<Item = Event<R>>>(events: I) -> Self {
        let mut history = History::new();
        history.extend(events);
        history
    }
}

impl<R: Ord + Clone + fmt::Debug> fmt::Debug for History<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = f.debug_set();
        for Event { start, end, row } in self.iter() {
            set.entry(&format_args!("[{start}, {end}) {row:?}"));
        }
        set.finish()
    }
}

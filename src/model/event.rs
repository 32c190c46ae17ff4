//! An event, and the one form of change to it.

use serde::{Deserialize, Serialize};

use super::Time;

/// A row that is valid over `[start, end)`. Events sort by start, then end, then row.
///
/// ```
/// use recant::{Event, Time};
///
/// let call = Event::new(1, 9, 'a');
/// assert!(call.is_valid_at(1) && !call.is_valid_at(9));
/// assert_eq!(Event::since(1, 'a').end, Time::INFINITY);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Event<R> {
    /// The first instant at which the row is valid.
    pub start: Time,
    /// The first instant at which it no longer is.
    pub end: Time,
    /// What is valid.
    pub row: R,
}

impl<R> Event<R> {
    /// A row that is valid from `start` until just before `end`.
    #[inline]
    pub fn new(start: impl Into<Time>, end: impl Into<Time>, row: R) -> Self {
        Event { start: start.into(), end: end.into(), row }
    }

    /// A row that is valid from `start` on, for ever.
    #[inline]
    pub fn since(start: impl Into<Time>, row: R) -> Self {
        Event::new(start, Time::INFINITY, row)
    }

    /// Whether the row is valid at `instant`.
    pub fn is_valid_at(&self, instant: impl Into<Time>) -> bool {
        (self.start..self.end).contains(&instant.into())
    }

    pub(crate) fn with_row<S>(&self, row: S) -> Event<S> {
        Event { start: self.start, end: self.end, row }
    }
}

/// An event's end moves from `old_end` to `new_end`.
///
/// An event that ends at its start does not exist, so this one form is an insertion
/// (`old_end == start`), a removal (`new_end == start`), a shortening and an extension.
///
/// ```
/// use recant::{Change, Event, Time};
///
/// let shortening = Change::retract(Event::new(1, 9, "call"), 4);
/// assert_eq!(shortening.sync_time(), Time::new(4));
/// assert!(Change::insert(Event::new(1, 9, "call")).is_insert());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Change<R> {
    /// The event's start, which never moves.
    pub start: Time,
    /// Where the event ended before this change.
    pub old_end: Time,
    /// Where it ends now.
    pub new_end: Time,
    /// The event's row.
    pub row: R,
}

impl<R> Change<R> {
    /// The change that brings `event` into being.
    #[inline]
    pub fn insert(event: Event<R>) -> Self {
        Change { start: event.start, old_end: event.start, new_end: event.end, row: event.row }
    }

    /// The change that makes `event` end at `new_end`.
    #[inline]
    pub fn retract(event: Event<R>, new_end: impl Into<Time>) -> Self {
        Change { start: event.start, old_end: event.end, new_end: new_end.into(), row: event.row }
    }

    /// The change that takes `event` back whole.
    #[inline]
    pub fn remove(event: Event<R>) -> Self {
        let start = event.start;
        Change::retract(event, start)
    }

    /// The earliest instant whose snapshot this change alters.
    #[inline]
    pub fn sync_time(&self) -> Time {
        self.old_end.min(self.new_end)
    }

    /// Whether the event did not exist before.
    #[inline]
    pub fn is_insert(&self) -> bool {
        self.old_end == self.start
    }

    /// Whether the event no longer exists.
    #[inline]
    pub fn is_removal(&self) -> bool {
        self.new_end == self.start
    }

    #[inline]
    pub(crate) fn with_row<S>(&self, row: S) -> Change<S> {
        Change { start: self.start, old_end: self.old_end, new_end: self.new_end, row }
    }

    /// Parts the row from the times, so that each can move on its own.
    #[inline]
    pub(crate) fn split(self) -> (Change<()>, R) {
        (self.with_row(()), self.row)
    }
}

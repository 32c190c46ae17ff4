//! What goes into a run, what comes out, and what is turned away.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Change, Event, Time};

/// Names an event of one input, so that it can be retracted and its repeats recognised.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Id {
    /// An integer.
    Number(i128),
    /// A string, which never equals an integer.
    Text(Arc<str>),
}

macro_rules! id_from_integer {
    ($($integer:ty),+) => {$(
        impl From<$integer> for Id {
            fn from(number: $integer) -> Id {
                Id::Number(number.into())
            }
        }
    )+};
}

id_from_integer!(i32, u32, i64, u64);

impl From<&str> for Id {
    fn from(text: &str) -> Id {
        Id::Text(text.into())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Id::Number(number) => write!(f, "{number}"),
            Id::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// An insert or a retraction of one event, for an input made by [`Input::changes`](crate::Input::changes).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message<R> {
    /// This event exists.
    Insert {
        /// Its name, which the input uses for no other event.
        id: Id,
        /// The event.
        event: Event<R>,
    },
    /// An event ends at `new_end`. Earlier shortens it, its start removes it, later extends it.
    Retract {
        /// The event's name.
        id: Id,
        /// The end that this replaces. Retractions that give it may arrive in any order.
        end: Option<Time>,
        /// The event's end from now on.
        new_end: Time,
    },
}

impl<R> Message<R> {
    /// Its sync time, as far as the message alone tells it. A retraction's may prove to be earlier.
    pub(crate) fn latest_sync_time(&self) -> Time {
        match *self {
            Message::Insert { ref event, .. } => event.start,
            Message::Retract { end, new_end, .. } => end.map_or(new_end, |end| end.min(new_end)),
        }
    }

    /// Says that `event` exists.
    pub fn insert(id: impl Into<Id>, event: Event<R>) -> Self {
        Message::Insert { id: id.into(), event }
    }

    /// Says that the event ends at `new_end`, whatever its end was.
    pub fn retract(id: impl Into<Id>, new_end: impl Into<Time>) -> Self {
        Message::Retract { id: id.into(), end: None, new_end: new_end.into() }
    }
}

/// One message of a query's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output<R> {
    /// A result is inserted or retracted.
    Change {
        /// The arrival time of the step that emitted it.
        arrival: Time,
        /// What changed.
        change: Change<R>,
    },
    /// No later change has a sync time before `time`.
    Sync {
        /// The arrival time of the step that emitted it.
        arrival: Time,
        /// The output's seal.
        time: Time,
    },
}

impl<R> Output<R> {
    /// The arrival time of the step that said it.
    pub fn arrival(&self) -> Time {
        let (Output::Change { arrival, .. } | Output::Sync { arrival, .. }) = self;
        *arrival
    }
}

/// An input message that was not applied as it stood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refused<R> {
    /// When it arrived.
    pub arrival: Time,
    /// The message, whole. A log's events have no ids, so one is given its place among the log's messages.
    pub message: Message<R>,
    /// Why.
    pub reason: Refusal,
}

/// Why a message was [`Refused`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Refusal {
    /// Its sync time was already sealed, so the [`LatePolicy`](crate::LatePolicy) dealt with it.
    Late,
    /// It retracts an event whose insert was late and dropped.
    InsertDropped,
    /// It waited for the insert, or the end, that it retracts until its `new_end` was sealed.
    Unmatched,
}

//! What each operator of a graph computes, with its row types erased.
//!
//! The engines that check the incremental one read a graph through these. They are compiled once,
//! and not again for each of a user's row types and closures.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::model::{Change, Data, History, Span, Time};
use crate::operators::Frontier;
use crate::operators::flat_map::Fault;

#[cfg_attr(not(feature = "laws"), allow(dead_code, reason = "each engine reads only its part"))]
pub(crate) enum LogicalOp {
    /// An input, or a constant with these rows.
    Source(Vec<AnyRow>),
    /// The rows that a row and its event's start give.
    FlatMap(Box<RowsOf>),
    AlterLifetime(Box<LifetimeOf>),
    Union,
    Join {
        keys: [KeyOf; 2],
        pair: Box<PairOf>,
    },
    /// `summary` is given a key's valid rows, sorted, and `new_accumulator` does the same bit by bit.
    Reduce {
        key: KeyOf,
        summary: Box<SummaryOf>,
        new_accumulator: Box<dyn Fn() -> Box<dyn AnyAccumulator>>,
    },
    /// `events` is given a key and its rows with their starts, sorted, and `new_machine` does the same turn by turn.
    Scan {
        key: KeyOf,
        events: Box<EventsOf>,
        new_machine: Box<MachineOf>,
    },
    /// The input, with the ends hidden that are not yet due at a block so much longer.
    DelayEnds(Span),
    /// What a user's operator has emitted once it has been given a history, and then a frontier.
    Custom(Box<OutputOf>),
}

pub(crate) type KeyOf = fn(&AnyRow) -> AnyRow;
type RowsOf = dyn Fn(&AnyRow, Time) -> Result<Vec<AnyRow>, Fault>;
type LifetimeOf = dyn Fn(&AnyRow, Time, Time) -> (Time, Time);
type PairOf = dyn Fn(&AnyRow, &AnyRow) -> Option<AnyRow>;
type SummaryOf = dyn Fn(&[AnyRow]) -> Option<AnyRow>;
type EventsOf = dyn Fn(&AnyRow, &[(Time, AnyRow)]) -> Result<History<AnyRow>, String>;
type MachineOf = dyn Fn(&AnyRow) -> Box<dyn AnyMachine>;
type OutputOf = dyn Fn(&History<AnyRow>, Frontier) -> Result<History<AnyRow>, String>;

/// An aggregate's state, over the rows of one key.
#[cfg_attr(not(feature = "differential"), allow(dead_code, reason = "only the differential engine uses it"))]
pub(crate) trait AnyAccumulator {
    fn add(&mut self, row: &AnyRow);
    fn remove(&mut self, row: &AnyRow);
    fn result(&self, key: &AnyRow) -> Option<AnyRow>;
}

/// A machine, in its state for one key.
#[cfg_attr(not(feature = "differential"), allow(dead_code, reason = "only the differential engine uses it"))]
pub(crate) trait AnyMachine {
    fn timer(&self) -> Option<Time>;
    /// What it emits for an event's row or, if there is none, for its timer.
    fn turn(&mut self, now: Time, row: Option<&AnyRow>) -> Vec<Change<AnyRow>>;
}

/// A row of any type. Only the rows of one stream, which share a type, are ever compared.
#[derive(Clone)]
pub(crate) struct AnyRow(Arc<dyn Row>);

trait Row: Any + Debug + Send + Sync {
    fn compare(&self, other: &AnyRow) -> Ordering;
    fn feed(&self, hasher: &mut dyn Hasher);
}

impl<R: Data> Row for R {
    fn compare(&self, other: &AnyRow) -> Ordering {
        self.cmp(other.get())
    }

    fn feed(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }
}

impl AnyRow {
    pub fn new<R: Data>(row: R) -> AnyRow {
        AnyRow(Arc::new(row))
    }

    pub fn get<R: Data>(&self) -> &R {
        (&*self.0 as &dyn Any).downcast_ref().expect("a stream's row type is its node's")
    }

    pub fn cloned<R: Data>(&self) -> R {
        self.get::<R>().clone()
    }

    pub fn key<K: Data, V: Data>(&self) -> AnyRow {
        AnyRow::new(self.get::<(K, V)>().0.clone())
    }
}

impl Ord for AnyRow {
    fn cmp(&self, other: &Self) -> Ordering {
        (*self.0).compare(other)
    }
}

impl PartialOrd for AnyRow {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for AnyRow {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for AnyRow {}

impl Hash for AnyRow {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (*self.0).feed(hasher);
    }
}

impl Debug for AnyRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Differential asks that rows can be serialized, but on one worker it never does so.
const STAYS_ON_ITS_THREAD: &str = "an erased row cannot leave its worker";

impl Serialize for AnyRow {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(ser::Error::custom(STAYS_ON_ITS_THREAD))
    }
}

impl<'de> Deserialize<'de> for AnyRow {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(STAYS_ON_ITS_THREAD))
    }
}

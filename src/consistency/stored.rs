//! What a checkpoint holds of the two ends of a run: format 1, which `docs/checkpoints.md` describes. These types must
//! not change.

use serde::{Deserialize, Serialize};

use super::{Id, Output, Refused};
use crate::model::{Change, Event, Time};
use crate::operators::Frontier;

#[derive(Serialize, Deserialize)]
pub(crate) struct InputBatcher {
    /// The latest arrival and the time of its step, if there has been one.
    pub latest: Option<(Time, Time)>,
    pub now: Time,
    /// Each source's latest sync.
    pub synced: Vec<Time>,
    /// Late, dropped, duplicates, unmatched retractions and empty events.
    pub counts: [u64; 5],
    /// Messages and steps so far, and how many there will be when state is next measured.
    pub activity: (u64, u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Input<R> {
    pub messages: u64,
    pub ids: Ids<R>,
    /// Those that have not been taken.
    pub refused: Vec<Refused<R>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ids<R> {
    pub known: Vec<(Id, Known<R>)>,
    /// The arrival, `end` and `new_end` of each retraction that waits, in order for each id.
    pub waiting: Vec<(Id, Time, Option<Time>, Time)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Known<R> {
    pub inserted: Event<R>,
    pub given_end: Time,
    pub accepted: Option<(Time, Time)>,
    pub applied: Vec<(Time, Time)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OutputStage<R> {
    pub frontier: Frontier,
    /// What the gate holds back, and what it has let through that has not been drained.
    pub held: Vec<Change<R>>,
    pub output: Vec<Output<R>>,
    pub faults: Faults,
    /// Inserts, retractions, corrections and first answers.
    pub counts: [u64; 4],
    pub first_answer_latency: i128,
    /// Entries and bytes.
    pub peak: (usize, usize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Faults {
    pub standing: Vec<Fault>,
    /// The instants and messages of the warnings that have not been taken.
    pub warnings: Vec<(Time, String)>,
    pub warned: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fault {
    /// On the inputs' frontier.
    pub reached_at: Time,
    pub instant: Time,
    pub message: String,
    pub copies: u64,
    pub is_warned_of: bool,
}

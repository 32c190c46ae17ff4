//! Consistency lives at the edges of a query.
//!
//! The *intake* owns the clock, ids and late policy, and computes the frontiers. The *gate* holds
//! output until it is due. The operators between them never learn the level.

mod clocks;
mod error;
mod faults;
mod few;
mod gate;
mod ids;
mod intake;
mod leaps;
mod level;
mod message;
mod metrics;
pub(crate) mod pace;
mod said;
mod steps;
pub(crate) mod stored;

pub use error::Error;
pub use faults::RowError;
pub use level::{Clock, LatePolicy, Level};
pub use message::{Id, Message, Output, Refusal, Refused};
pub use metrics::Metrics;

pub(crate) use clocks::Clocks;
pub(crate) use error::{incompatible, unwritable};
pub(crate) use faults::FaultLedger;
pub(crate) use few::replacements;
pub(crate) use gate::Gate;
pub(crate) use ids::Ids;
pub(crate) use intake::{InputBuffer, Intake};
#[cfg(feature = "cli")]
pub(crate) use leaps::LOOKAHEAD;
pub(crate) use leaps::{LeapGuard, NextTimes};
pub(crate) use said::OutputBuffer;
#[cfg(feature = "cli")]
pub(crate) use steps::next_arrival;
pub(crate) use steps::{Schedule, Step, Steps};

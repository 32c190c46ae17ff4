//! The typed [`Stream`] API, and its [`Run`] on timely dataflow or on an engine that checks that.
//!
//! A `Stream` is a graph of [`node::Node`]s that only describes a query. A `Run` puts an intake
//! before it and a gate behind it, and hands batches of steps to an [`engine::Backend`].

mod callbacks;
mod checking;
mod crew;
mod custom;
#[cfg(feature = "differential")]
mod differential_engine;
mod engine;
mod epoch;
mod explain;
mod facts;
mod fan;
mod fingerprint;
mod front;
mod input;
mod key_windows;
mod keyed;
mod lifetime;
mod lone;
mod matches;
mod meaning;
mod node;
mod options;
mod outlet;
mod over;
mod pairing;
mod parcel;
mod player;
mod port;
mod reference_engine;
mod revision;
mod run;
mod scan;
mod sets;
#[cfg(feature = "cli")]
mod sharing;
mod shortcuts;
mod stream;
mod team;
mod timely_engine;
mod top;
mod versions;
mod windows;
mod wiring;

pub use input::{Changes, Input, Log};
pub use key_windows::KeyWindows;
pub use options::{Engine, Options};
pub use pairing::Pairing;
pub(crate) use revision::Revision;
pub use run::Run;
pub use stream::Stream;

pub(crate) use engine::{unfit, unwritable};
pub(crate) use run::saving::{Computed, SavedRun};

#[cfg(feature = "differential")]
pub(crate) use crew::lone_worker;
#[cfg(feature = "laws")]
pub(crate) use meaning::{AnyRow, Meaning};
#[cfg(feature = "cli")]
pub(crate) use {
    facts::{Ends, Facts},
    key_windows::Layout,
    node::Holds,
    outlet::StepLog,
    sets::SetOperation,
};

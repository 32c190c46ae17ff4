//! Executes a [`Stream`](crate::Stream).
//!
//! A [`Run`] puts an intake before the query and a gate behind it, and hands batches of steps to a
//! [`backend::Backend`]. That is the [`incremental`] engine, or one of the two [`checking`] engines that test it.

mod backend;
mod checking;
pub(crate) mod checkpoint;
pub(crate) mod cluster;
mod explain;
mod fingerprint;
mod incremental;
pub mod low_level;
mod options;
mod run;

pub use checkpoint::Checkpoints;
pub use cluster::Cluster;
pub use options::{Engine, Options};
pub use run::Run;
pub(crate) use run::saving::Computed;
pub use run::saving::SavedRun;

#[cfg(feature = "differential")]
pub(crate) use incremental::worker_pool::local_worker;
#[allow(unused_imports, reason = "only drivers use it")]
pub(crate) use run::output_stage::StepLog;

//! What streams are made of: time, events, changes and histories.

mod event;
mod float;
mod history;
mod time;
mod window;

use std::{fmt::Debug, hash::Hash};

use serde::{Serialize, de::DeserializeOwned};

pub use event::{Change, Event};
pub use float::Float;
pub use history::{History, NoSuchEvent};
pub use time::{Span, Time};
pub use window::{Grid, Hopping, Window};

/// What a row must be. Any type that derives these traits is one.
///
/// Rows are ordered so that ties break the same way on every run, hashed so that workers can share
/// keys out, and serializable so that they can travel between workers. For a floating-point field
/// use [`Float`].
pub trait Data: Clone + Ord + Hash + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T> Data for T where T: Clone + Ord + Hash + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {}

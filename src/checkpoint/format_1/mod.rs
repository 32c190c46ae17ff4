//! Format 1's own copies of the stored types that have changed since, each with its conversion to today's type.
//!
//! Postcard stores neither names nor the number of fields, so a type changes when anything inside it does. Before you
//! change a stored type that has no copy here:
//!
//! 1. Copy it as it stands, with a `From` that gives today's type. The types of a run go in this file, and those of
//!    sources, sinks and the log go in `cli.rs`.
//! 2. Do the same for each type that holds it, up to one that has a copy already or implements [`Stored`].
//!
//! The layout of a copy must never change.

#[cfg(feature = "cli")]
mod cli;

use super::format::Stored;
use crate::codec::Bytes;

/// A run is stored as in format 1. Both the library's checkpoints and the command line's read it by this name.
type SavedRun = crate::dataflow::SavedRun;

#[derive(serde::Deserialize)]
pub(super) struct LibraryState {
    run: SavedRun,
    position: Bytes,
}

impl Stored for super::LibraryState {
    type Format1 = LibraryState;
}

impl From<LibraryState> for super::LibraryState {
    fn from(old: LibraryState) -> Self {
        Self { run: old.run, position: old.position }
    }
}

//! Tells the threads of live sources that their run is over. A host that calls the library outlives its runs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::io::{DataError, Result};

const OVER: &str = "the run is over";

/// Its errors end a reader by the way that any failure does. Nobody is left to receive them.
#[derive(Clone, Default)]
pub(in crate::io) struct Shutdown(Arc<AtomicBool>);

impl Shutdown {
    pub fn begin(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.has_begun() { Err(DataError::new(OVER, "run it again")) } else { Ok(()) }
    }

    /// The same check, for an implementation of `Read`.
    pub fn check_read(&self) -> io::Result<()> {
        if self.has_begun() { Err(io::Error::other(OVER)) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        std::thread::sleep(duration);
        self.check()
    }
}

//! Finds the partitions that are idle: those that have been read to their end, and have had nothing for a while.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub(super) struct Idleness {
    timeout: Option<Duration>,
    began: Instant,
    /// How long the reader has waited for the run. It could not have seen a message then, so that time does not count.
    blocked: Duration,
    /// For each partition that is at its end and not yet idle, how long the reader had been reading when it got there.
    at_end: BTreeMap<i32, Duration>,
}

impl Idleness {
    pub fn new(timeout: Option<Duration>) -> Idleness {
        Idleness { timeout, began: Instant::now(), blocked: Duration::ZERO, at_end: BTreeMap::new() }
    }

    fn time_reading(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.blocked)
    }

    /// Does something that may wait, with the clock stopped.
    pub fn excluding<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        if self.timeout.is_none() {
            return wait();
        }
        let began = Instant::now();
        let outcome = wait();
        self.blocked += began.elapsed();
        outcome
    }

    pub fn note_message(&mut self, partition: i32) {
        self.at_end.remove(&partition);
    }

    pub fn note_end(&mut self, partition: i32) {
        let now = self.time_reading();
        self.at_end.entry(partition).or_insert(now);
    }

    /// Those that have become idle since this was last asked.
    pub fn take_idle(&mut self) -> Vec<i32> {
        let Some(timeout) = self.timeout else { return Vec::new() };
        let now = self.time_reading();
        self.at_end.extract_if(.., |_, since| now.saturating_sub(*since) >= timeout).map(|(index, _)| index).collect()
    }
}

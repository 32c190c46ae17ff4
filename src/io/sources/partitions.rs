//! A watermark for each of a topic's partitions. The input's is the least of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// Those that are being read. It is part of checkpoint format 1.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Partitions(BTreeMap<u32, Partition>);

#[derive(Clone, Serialize, Deserialize)]
struct Partition {
    watermark: Time,
    /// Format 1 has a time here, which nothing reads.
    reserved: Option<Time>,
}

/// The partitions that their reader has found idle, and that have given nothing since. Arrivals cannot show that, since
/// they also stand still while the run is too slow to take what a partition has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct IdlePartitions(BTreeSet<u32>);

impl IdlePartitions {
    pub fn add(&mut self, index: u32) {
        self.0.insert(index);
    }
}

impl Partitions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A resumed run opens its partitions again. They keep their watermarks, but may no longer be idle.
    pub fn open(&mut self, index: u32, idle: &mut IdlePartitions) {
        self.0.entry(index).or_insert(Partition { watermark: Time::NEG_INFINITY, reserved: None });
        idle.0.remove(&index);
    }

    pub fn close(&mut self, index: u32) {
        self.0.remove(&index);
    }

    /// Takes note of a partition's message, with its own watermark if it has one.
    pub fn advance(&mut self, index: u32, mark: Option<Time>, idle: &mut IdlePartitions) {
        idle.0.remove(&index);
        if let (Some(partition), Some(mark)) = (self.0.get_mut(&index), mark) {
            partition.watermark = partition.watermark.max(mark);
        }
    }

    /// The least of those that are not idle; if all are, the greatest.
    pub fn watermark(&self, idle: &IdlePartitions) -> Option<Time> {
        let active = self.0.iter().filter(|(index, _)| !idle.0.contains(index));
        let least = active.map(|(_, partition)| partition.watermark).min();
        least.or_else(|| self.0.values().map(|partition| partition.watermark).max())
    }
}

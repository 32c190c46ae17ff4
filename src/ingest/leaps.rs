//! Applies the rule for [leaps](crate::consistency::LeapGuard) to a source's records.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::record::Body;
use super::timing::Parsed;
use crate::consistency::{LOOKAHEAD, LeapGuard, NextTimes};
use crate::model::Time;

/// The records after the one being judged, as far as they have been read.
#[derive(Clone, Copy)]
pub(crate) struct Lookahead<'a> {
    pub records: &'a VecDeque<Parsed>,
    /// Whether there are [`LOOKAHEAD`] of them, or all that the source has left.
    pub is_complete: bool,
}

impl Lookahead<'_> {
    /// That of a live source.
    pub const NONE: Lookahead<'static> = Lookahead { records: &VecDeque::new(), is_complete: false };

    pub fn iter(&self) -> impl Iterator<Item = &Parsed> {
        self.records.iter().take(LOOKAHEAD)
    }
}

pub(crate) struct Verdict {
    /// The record's time that leaps, if one does.
    pub leap: Option<Time>,
    /// The latest instant to which it may move the event clock.
    pub clock_limit: Time,
}

/// One guard for sync times, and one for the watermark's column if that is not the start.
type Guards = [LeapGuard; 2];

/// It is stored in checkpoints.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leaps {
    /// The guards of a source that has no partitions. In one that has, they stay fresh, to be copied.
    whole: Guards,
    /// Partitions may be far apart, so each is judged alone.
    by_partition: BTreeMap<u32, Guards>,
}

impl Leaps {
    pub fn new(guard: LeapGuard) -> Leaps {
        Leaps { whole: [guard; 2], by_partition: BTreeMap::new() }
    }

    /// The guard of a file's starts.
    #[inline]
    pub fn of_starts(&mut self) -> &mut LeapGuard {
        &mut self.whole[0]
    }

    #[inline]
    fn guards(&mut self, record: &Parsed) -> &mut Guards {
        match record.place.partition() {
            Some(partition) => self.by_partition.entry(partition).or_insert(self.whole),
            None => &mut self.whole,
        }
    }

    /// `arrival` is the record's, if that says anything of its times.
    #[inline]
    pub(crate) fn need_lookahead(&mut self, record: &Parsed, arrival: Option<Time>) -> bool {
        let mut times = self.guards(record).iter().zip(record.judged_times);
        times.any(|(guard, time)| time.is_some_and(|time| guard.needs_lookahead(time, arrival)))
    }

    #[inline]
    pub(crate) fn judge(&mut self, record: &Parsed, arrival: Option<Time>, ahead: Lookahead<'_>) -> Verdict {
        let guards = self.guards(record);
        let mut leap = None;
        for (index, guard) in guards.iter_mut().enumerate() {
            if let Body::Sync(time) = record.body {
                guard.confirm(time);
            }
            let Some(time) = record.judged_times[index] else { continue };
            if guard.take_if_ordinary(time) {
                continue;
            }
            let following = || ahead.iter().filter(|next| next.place.partition() == record.place.partition());
            if following().any(|next| matches!(next.body, Body::Sync(synced) if synced >= time && synced.is_finite())) {
                guard.confirm(time);
            }
            let times = Vec::from_iter(following().filter_map(|next| next.judged_times[index]));
            if !guard.judge(time, arrival, NextTimes { times: &times, is_complete: ahead.is_complete }) {
                leap = leap.or(Some(time));
            }
        }
        Verdict { leap, clock_limit: guards[0].limit() }
    }
}

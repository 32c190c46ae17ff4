//! At most one alarm a key, which can be brought forward or cancelled.

use std::collections::BTreeSet;

use super::Size;
use super::slots::Slot;
use crate::aggregate::tree_bytes;
use crate::model::Time;

/// Each key keeps the time of its own alarm, which is ∞ while it has none.
pub(super) struct Alarms {
    set: BTreeSet<(Time, Slot)>,
    next: Time,
}

impl Default for Alarms {
    fn default() -> Self {
        Alarms { set: BTreeSet::new(), next: Time::INFINITY }
    }
}

impl Alarms {
    /// Has the alarm ring no later than `time`. Most times only move later, and that costs nothing until the
    /// earlier one has rung.
    #[inline]
    pub fn ring_by(&mut self, slot: Slot, own: &mut Time, time: Time) {
        if time < *own {
            self.cancel(slot, own);
            self.set.insert((time, slot));
            (*own, self.next) = (time, self.next.min(time));
        }
    }

    pub fn cancel(&mut self, slot: Slot, own: &mut Time) {
        if *own < Time::INFINITY {
            self.set.remove(&(std::mem::replace(own, Time::INFINITY), slot));
        }
    }

    /// Takes an alarm that is before `limit`. The caller resets the key's own time.
    #[inline]
    pub fn pop_before(&mut self, limit: Time) -> Option<Slot> {
        if self.next >= limit {
            return None;
        }
        self.next = self.set.first().map_or(Time::INFINITY, |(time, _)| *time);
        if self.next < limit { self.set.pop_first().map(|(_, slot)| slot) } else { None }
    }

    pub fn size(&self) -> Size {
        Size { bookkeeping: self.set.len(), ..Size::bytes(tree_bytes::<(Time, Slot), ()>(self.set.len())) }
    }
}

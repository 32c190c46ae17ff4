//! At most one timer a key, which can be brought forward or cancelled.

use std::collections::BTreeSet;

use super::Size;
use super::slots::Slot;
use crate::aggregate::tree_bytes;
use crate::model::Time;

/// Each key keeps the time of its own timer, which is ∞ while it has none.
pub(super) struct KeyedTimers {
    set: BTreeSet<(Time, Slot)>,
    next: Time,
}

impl Default for KeyedTimers {
    fn default() -> Self {
        KeyedTimers { set: BTreeSet::new(), next: Time::INFINITY }
    }
}

impl KeyedTimers {
    /// Sets the timer to `time`, unless it is set earlier. Most timers only move later, which costs nothing until the
    /// earlier one has fired.
    #[inline]
    pub fn set_no_later_than(&mut self, slot: Slot, own: &mut Time, time: Time) {
        if time < *own {
            self.cancel(slot, own);
            self.set.insert((time, slot));
            *own = time;
            self.next = self.next.min(time);
        }
    }

    pub fn cancel(&mut self, slot: Slot, own: &mut Time) {
        if *own < Time::INFINITY {
            self.set.remove(&(std::mem::replace(own, Time::INFINITY), slot));
        }
    }

    /// Takes a timer that is before `limit`. The caller resets the key's own time.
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

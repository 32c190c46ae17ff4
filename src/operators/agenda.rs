//! A priority queue by time that costs O(1) for items that come in order, as most do.

use std::collections::VecDeque;

use super::Size;
use super::stragglers::{Item, Stragglers};
use crate::model::Time;

/// Items waiting for their time. Those of one time come out in no particular order.
pub(crate) struct Agenda<T> {
    in_order: VecDeque<Item<T>>,
    stragglers: Box<Stragglers<T>>,
    next: Time,
    next_straggler: Time,
}

#[inline]
fn time_of<T>(item: Option<&Item<T>>) -> Time {
    item.map_or(Time::INFINITY, |item| item.0)
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Agenda {
            in_order: VecDeque::new(),
            stragglers: Box::default(),
            next: Time::INFINITY,
            next_straggler: Time::INFINITY,
        }
    }
}

impl<T> Agenda<T> {
    /// Schedules `item`, unless `time` is ∞, which never comes.
    #[inline(always)]
    pub fn push(&mut self, time: Time, item: T) {
        if time == Time::INFINITY {
            return;
        }
        self.next = self.next.min(time);
        if self.in_order.back().is_none_or(|last| last.0 <= time) {
            self.in_order.push_back(Item(time, item));
        } else {
            self.push_out_of_order(Item(time, item));
        }
    }

    #[inline(never)]
    fn push_out_of_order(&mut self, mut item: Item<T>) {
        // If only the last item is in the way, it gives up its place. Otherwise one far-future time
        // would send everything after it among the stragglers.
        let mut from_last = self.in_order.iter_mut().rev();
        if let Some(last) = from_last.next()
            && from_last.next().is_none_or(|before_last| before_last.0 <= item.0)
        {
            std::mem::swap(last, &mut item);
        }
        self.next_straggler = self.next_straggler.min(item.0);
        self.stragglers.push(item);
    }

    /// The earliest time of any item; ∞ if there are none.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.next
    }

    /// Takes the earliest item, if its time is before `limit`.
    #[inline(always)]
    pub fn pop_before(&mut self, limit: Time) -> Option<T> {
        if self.next < limit { self.pop() } else { None }
    }

    /// Takes an item whose time is `instant`, given that none is earlier.
    #[inline(always)]
    pub fn pop_at(&mut self, instant: Time) -> Option<T> {
        if self.next == instant { self.pop() } else { None }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<T> {
        if self.next >= self.next_straggler {
            return self.pop_straggler();
        }
        let Item(_, item) = self.in_order.pop_front()?;
        self.next = time_of(self.in_order.front()).min(self.next_straggler);
        Some(item)
    }

    #[inline(never)]
    fn pop_straggler(&mut self) -> Option<T> {
        let Item(_, item) = self.stragglers.pop()?;
        self.next_straggler = time_of(self.stragglers.first());
        self.next = time_of(self.in_order.front()).min(self.next_straggler);
        Some(item)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, &T)> {
        self.in_order.iter().chain(self.stragglers.iter()).map(|item| (item.0, &item.1))
    }

    #[inline]
    pub fn size(&self, heap_bytes: usize) -> Size {
        Size::in_room::<Item<T>>(self.in_order.len() + self.stragglers.len(), self.in_order.capacity(), heap_bytes)
            + Size::bytes(self.stragglers.bytes())
    }
}

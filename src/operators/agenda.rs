//! A priority queue by time that costs O(1) for items that come in order, as most do.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use super::Size;
use crate::model::Time;

/// Items waiting for their time. Those of one time come out in no particular order.
pub(crate) struct Agenda<T> {
    in_order: VecDeque<Item<T>>,
    stragglers: BinaryHeap<Item<T>>,
    next: Time,
}

struct Item<T>(Time, T);

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Agenda { in_order: VecDeque::new(), stragglers: BinaryHeap::new(), next: Time::INFINITY }
    }
}

impl<T> Agenda<T> {
    /// Schedules `item`, unless `time` is ∞, which never comes.
    #[inline]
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

    fn push_out_of_order(&mut self, mut item: Item<T>) {
        // If only the last item is in the way, it gives up its place. Otherwise one far-future time
        // would send everything after it to the heap.
        let mut from_last = self.in_order.iter_mut().rev();
        if let Some(last) = from_last.next()
            && from_last.next().is_none_or(|before_last| before_last.0 <= item.0)
        {
            std::mem::swap(last, &mut item);
        }
        self.stragglers.push(item);
    }

    /// The earliest time of any item; ∞ if there are none.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.next
    }

    /// Takes the earliest item, if its time is before `limit`.
    #[inline]
    pub fn pop_before(&mut self, limit: Time) -> Option<T> {
        if self.next < limit { self.pop() } else { None }
    }

    /// Takes an item whose time is `instant`, given that none is earlier.
    #[inline]
    pub fn pop_at(&mut self, instant: Time) -> Option<T> {
        if self.next == instant { self.pop() } else { None }
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let time_of = |item: Option<&Item<T>>| item.map_or(Time::INFINITY, |item| item.0);
        let popped =
            if time_of(self.in_order.front()) == self.next { self.in_order.pop_front() } else { self.stragglers.pop() };
        self.next = time_of(self.in_order.front()).min(time_of(self.stragglers.peek()));
        popped.map(|item| item.1)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, &T)> {
        self.in_order.iter().chain(&self.stragglers).map(|item| (item.0, &item.1))
    }

    #[inline]
    pub fn size(&self, heap_bytes: usize) -> Size {
        let capacity = self.in_order.capacity() + self.stragglers.capacity();
        Size::in_room::<Item<T>>(self.in_order.len() + self.stragglers.len(), capacity, heap_bytes)
    }
}

/// The earliest item is the greatest, because `BinaryHeap` gives the greatest first.
impl<T> Ord for Item<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl<T> PartialOrd for Item<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Item<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Item<T> {}

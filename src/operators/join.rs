//! **Meaning.** Each pair of a left and a right event with equal keys, if a function accepts it,
//! gives one event that is valid while both are. A theta join has one key.
//!
//! **Example.** `[1, 9) l` and `[3, 6) r` give `[3, 6) (l, r)`. Shortening the left event to 7
//! changes nothing; shortening it to 4 shortens the pair to 4.
//!
//! **State.** Each event, until its end is sealed. An event that never ends is kept for ever, unless
//! its partners are known to start no more than a `reach` after it.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::slots::{Hint, Slot, Slots};
use super::{Agenda, Batch, Entries, Entry, Frontier, Heap, KeyedOperator, Size, stored};
use crate::codec;
use crate::model::{Change, Data, Event, Span, Time};

/// Which input of a join a value came by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Side<L, R> {
    Left(L),
    Right(R),
}

/// How long after an event's start a partner can start, or (as the operator is given it) last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub from_left: Span,
    pub from_right: Span,
}

impl Reach {
    pub const UNKNOWN: Reach = Reach { from_left: Span::INFINITY, from_right: Span::INFINITY };
}

pub(crate) struct Join<K, L, R, O, F> {
    pair: Arc<F>,
    reach: Reach,
    heaps: [Heap; 2],
    groups: Slots<K, Group<L, R>>,
    /// When to look at a group for events that nothing can meet any more.
    expiries: Agenda<Slot>,
    /// On the left, and on the right.
    stored: [Stored; 2],
    output: PhantomData<O>,
}

/// How many events one side has, and room for how many.
#[derive(Clone, Copy, Default)]
struct Stored {
    events: usize,
    capacity: usize,
}

struct Group<L, R> {
    left: Events<L>,
    right: Events<R>,
    timers: usize,
}

/// One key's events on one side, sorted by end and then start. So a change passes over the partners
/// that ended before it, and expiry takes from the front.
struct Events<V>(VecDeque<Event<V>>);

impl<V: Data> Events<V> {
    /// Passes `emit` what `change` does to its pair with each partner here.
    #[inline]
    fn meet(&self, change: &Change<()>, mut emit: impl FnMut(Change<()>, &V)) {
        let first = self.0.partition_point(|partner| partner.end <= change.sync_time());
        for partner in self.0.range(first..) {
            let start = change.start.max(partner.start);
            let clip = |end: Time| end.min(partner.end).max(start);
            let (old_end, new_end) = (clip(change.old_end), clip(change.new_end));
            if old_end != new_end {
                emit(Change { start, old_end, new_end, row: () }, &partner.row);
            }
        }
    }

    fn apply(&mut self, change: Change<V>, stored: &mut Stored) {
        let start = change.start;
        if !change.is_insert() {
            let place = (change.old_end, start);
            let first = self.0.partition_point(|event| (event.end, event.start) < place);
            let mut tied = self.0.range(first..).take_while(|event| (event.end, event.start) == place);
            if let Some(offset) = tied.position(|event| event.row == change.row) {
                self.0.remove(first + offset);
                stored.events -= 1;
            }
        }
        if !change.is_removal() {
            let place = (change.new_end, start);
            let index = match self.0.back() {
                Some(last) if (last.end, last.start) > place => {
                    self.0.partition_point(|event| (event.end, event.start) <= place)
                }
                _ => self.0.len(),
            };
            stored.capacity -= self.0.capacity();
            self.0.insert(index, Event::new(start, change.new_end, change.row));
            stored.capacity += self.0.capacity();
            stored.events += 1;
        }
    }

    fn expire(&mut self, sealed: Time, reach: Span, stored: &mut Stored) {
        while self.0.pop_front_if(|event| last_use(event.start, event.end, reach) < sealed).is_some() {
            stored.events -= 1;
        }
    }
}

/// The latest sync time of a change that can involve this event.
#[inline]
fn last_use(start: Time, end: Time, reach: Span) -> Time {
    end.min(start + reach)
}

impl<K: Data, L, R, O, F> Join<K, L, R, O, F> {
    pub fn new(pair: Arc<F>, reach: Reach, heaps: [Heap; 2]) -> Self {
        let (groups, expiries, stored) = Default::default();
        Join { pair, reach, heaps, groups, expiries, stored, output: PhantomData }
    }

    #[inline]
    fn claim(&mut self, key: K, hint: Hint) -> Slot {
        self.groups.claim(key, hint, |released| {
            let (left, right) = released
                .map(|group| (std::mem::take(&mut group.left.0), std::mem::take(&mut group.right.0)))
                .unwrap_or_default();
            Group { left: Events(left), right: Events(right), timers: 0 }
        })
    }

    #[inline]
    fn expire_at(&mut self, slot: Slot, expiry: Time) {
        if expiry < Time::INFINITY {
            self.groups[slot].timers += 1;
            self.expiries.push(expiry, slot);
        }
    }
}

impl<K: Data, L: Data, R: Data, O: Data, F> KeyedOperator for Join<K, L, R, O, F>
where
    F: Fn(&K, &L, &R) -> Option<O> + 'static,
{
    type Input = (K, Side<L, R>);
    type Output = O;

    const KIND: &'static str = "join";

    #[inline]
    fn locate(&self, (key, _): &Self::Input) -> Hint {
        self.groups.locate(key)
    }

    #[inline]
    fn apply(&mut self, change: Change<Self::Input>, hint: Hint, output: &mut Batch<O>) {
        let (times, (key, side)) = change.split();
        let slot = self.claim(key, hint);
        let (key, group) = self.groups.with_key(slot);
        let mut emit = |clipped: Change<()>, left: &L, right: &R| {
            if let Some(row) = (self.pair)(key, left, right) {
                output.push(clipped.with_row(row));
            }
        };
        let reach = match side {
            Side::Left(left) => {
                group.right.meet(&times, |clipped, right| emit(clipped, &left, right));
                group.left.apply(times.with_row(left), &mut self.stored[0]);
                self.reach.from_left
            }
            Side::Right(right) => {
                group.left.meet(&times, |clipped, left| emit(clipped, left, &right));
                group.right.apply(times.with_row(right), &mut self.stored[1]);
                self.reach.from_right
            }
        };
        // A removal sets a timer too, which releases the key if that was its last event.
        self.expire_at(slot, last_use(times.start, times.new_end, reach));
    }

    #[inline]
    fn advance(&mut self, frontier: Frontier, _: &mut Batch<O>) {
        while let Some(slot) = self.expiries.pop_before(frontier.sealed) {
            let group = &mut self.groups[slot];
            group.timers -= 1;
            group.left.expire(frontier.sealed, self.reach.from_left, &mut self.stored[0]);
            group.right.expire(frontier.sealed, self.reach.from_right, &mut self.stored[1]);
            if group.timers == 0 && group.left.0.is_empty() && group.right.0.is_empty() {
                self.groups.release(slot);
            }
        }
    }

    #[inline]
    fn size(&self) -> Size {
        let ([left, right], [left_heap, right_heap]) = (self.stored, self.heaps);
        Size::in_room::<Event<L>>(left.events, left.capacity, left_heap.value)
            + Size::in_room::<Event<R>>(right.events, right.capacity, right_heap.value)
            + (self.groups.size(left_heap.key) + self.expiries.size(0)).overhead()
    }

    fn rank((_, side): &Self::Input) -> u8 {
        u8::from(matches!(side, Side::Right(_)))
    }

    fn save(&self, _: Time, entries: &mut Entries) -> codec::Result<()> {
        let mut groups =
            self.groups.iter().filter(|(.., group)| !(group.left.0.is_empty() && group.right.0.is_empty()));
        groups.try_for_each(|(_, key, Group { left, right, .. })| {
            entries.push(key, &stored::Join { left: left.0.clone().into(), right: right.0.clone().into() })
        })
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        let Some((key, stored::Join::<L, R> { left, right })) = entry.read()? else { return Ok(()) };
        let slot = self.claim(key, Hint::NONE);
        for event in left {
            self.expire_at(slot, last_use(event.start, event.end, self.reach.from_left));
            self.groups[slot].left.apply(Change::insert(event), &mut self.stored[0]);
        }
        for event in right {
            self.expire_at(slot, last_use(event.start, event.end, self.reach.from_right));
            self.groups[slot].right.apply(Change::insert(event), &mut self.stored[1]);
        }
        Ok(())
    }
}

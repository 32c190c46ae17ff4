//! **Meaning.** At each instant, each key that has valid values gives an aggregate of them. Results
//! are cut only where they change, so the output depends on the input's snapshots alone.
//!
//! **Example.** The sum of `[1, 6) 10` and `[4, 9) 5` is `[1, 4) 10`, `[4, 6) 15` and `[6, 9) 5`.
//!
//! A change makes its value *enter* the bag at `old_end` and *leave* it at `new_end`, whichever is
//! first: a shortening's entry cancels the leaving that was expected. The operator plays these moves
//! in order of time up to `due` and no further, because answering for the whole future is quadratic.
//! So a key's latest result is told with no end. A move before `due` rewinds its key to that instant,
//! replays, and tells the difference.
//!
//! **State.** One aggregate for each key that has valid values; the moves not yet due; and the moves
//! and results from `sealed` to `due`, which may linger until `sealed` has come as far again. A key that
//! is known to close is freed once that is sealed, even if its values are valid for ever.

use std::sync::Arc;

use super::bag::{Bag, Bags};
use super::slots::{Hint, Slot, Slots};
use super::timeline::{Segment, Timeline};
use super::{Agenda, Batch, Entries, Entry, Frontier, Heap, KeyedOperator, Size, Table, stored};
use crate::aggregate::Aggregate;
use crate::codec;
use crate::model::{Change, Data, Span, Time};

pub(crate) struct Reduce<K, V, A: Aggregate<V>> {
    aggregate: Arc<A>,
    /// No value ever leaves.
    permanent: bool,
    /// A key has no move later than this after the start of any of its events.
    closes_after: Span,
    heap: Heap,
    /// Moves before this have been played.
    played: Time,
    groups: Slots<K, Group<V, A>>,
    // Two agendas, because starts come roughly in order and so do ends, but not the two together.
    entries: Agenda<(Slot, V)>,
    exits: Agenda<(Slot, V)>,
    /// When a group has a past to forget.
    expiries: Agenda<Slot>,
    closings: Agenda<Slot>,
    /// This step's moves before `played`.
    late: Vec<(Slot, Move<V>)>,
    bags: Bags,
    pasts: Pasts,
    touched: Vec<Slot>,
    rewound: Vec<Move<V>>,
    replayed: Vec<Segment<A::Output>>,
}

struct Move<V> {
    time: Time,
    leaves: bool,
    value: V,
}

impl<V> Move<V> {
    /// At one instant values enter before they leave, so that only what is in a bag is taken out.
    fn order(&self) -> (Time, bool) {
        (self.time, self.leaves)
    }
}

/// A sort is much code. Outside the operator it is compiled once for each type of value, whatever the key and aggregate.
fn sort_earliest_last<V>(late: &mut [(Slot, Move<V>)]) {
    late.sort_unstable_by_key(|(slot, step)| std::cmp::Reverse((*slot, step.order())));
}

struct Group<V, A: Aggregate<V>> {
    /// The values that are valid just before `played`.
    bag: Bag<V, A>,
    /// The moves played and not yet sealed, in order. A ring would wander over all its room, and so out of the cache.
    past: Vec<Move<V>>,
    told: Timeline<A::Output>,
    /// How many agenda items name this group.
    timers: usize,
    /// Whether it awaits a new result: in `touched`, or with moves in `late`.
    stale: bool,
    /// Whether it is in `expiries`; and how many moves and results it had when it was put there, which spares a search.
    expires: bool,
    expiring: [u16; 2],
}

/// The moves and ended results that all groups hold, and the room for them. Every edit to those goes through here.
#[derive(Default)]
struct Pasts {
    rows: usize,
    bytes: usize,
}

impl Pasts {
    #[inline(always)]
    fn edit<V, A: Aggregate<V>>(&mut self, group: &mut Group<V, A>, edit: impl FnOnce(&mut Group<V, A>)) {
        let size = |Group { past, told, .. }: &Group<V, A>| {
            let bytes = past.capacity() * size_of::<Move<V>>() + told.capacity() * size_of::<Segment<A::Output>>();
            (past.len() + told.ended(), bytes)
        };
        let (rows, bytes) = size(group);
        edit(group);
        self.rows = self.rows + size(group).0 - rows;
        self.bytes = self.bytes + size(group).1 - bytes;
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> Reduce<K, V, A> {
    pub fn new(aggregate: Arc<A>, permanent: bool, closes_after: Span, heap: Heap) -> Self {
        let (groups, entries, exits, expiries, closings, late, bags, pasts, touched, rewound, replayed) =
            Default::default();
        let played = Time::NEG_INFINITY;
        Reduce {
            aggregate,
            permanent,
            closes_after,
            heap,
            played,
            groups,
            entries,
            exits,
            expiries,
            closings,
            late,
            bags,
            pasts,
            touched,
            rewound,
            replayed,
        }
    }

    /// `closes` is asked only of a new key.
    #[cold]
    fn claim(&mut self, key: K, closes: impl FnOnce() -> Time) -> Slot {
        let (mut is_new, aggregate, bags) = (false, &*self.aggregate, &mut self.bags);
        let slot = self.groups.claim(key, Hint::NONE, |released| {
            is_new = true;
            let bag = Bag::new(aggregate);
            bags.values += aggregate.values_held(&bag.state);
            bags.bytes += aggregate.heap_bytes(&bag.state);
            // A released group has no past and no result, so only its capacity is reused.
            let (past, told) = released.map_or_else(Default::default, |group| {
                bags.bytes -= aggregate.heap_bytes(&group.bag.state);
                (std::mem::take(&mut group.past), std::mem::take(&mut group.told))
            });
            Group { bag, past, told, timers: 0, stale: false, expires: false, expiring: [0; 2] }
        });
        if let Some(closes) = is_new.then(closes).filter(|closes| *closes < Time::INFINITY) {
            self.groups[slot].timers += 1;
            self.closings.push(closes, slot);
        }
        slot
    }

    #[inline(always)]
    fn schedule(&mut self, slot: Slot, time: Time, leaves: bool, value: V) {
        if time < Time::INFINITY {
            self.groups[slot].timers += 1;
            if leaves { &mut self.exits } else { &mut self.entries }.push(time, (slot, value));
        }
    }

    /// Takes a change that reaches before `played`.
    #[inline(never)]
    fn apply_late(&mut self, slot: Slot, change: Change<V>) {
        let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
        let absorbs = |result: &A::Output| aggregate.absorbs(result, &change.row);
        let absorbed =
            !group.stale && change.old_end < change.new_end && group.told.all(change.old_end, change.new_end, absorbs);
        group.stale = !absorbed;
        for (time, leaves) in [(change.old_end, false), (change.new_end, true)] {
            let step = Move { time, leaves, value: change.row.clone() };
            if time >= self.played {
                self.schedule(slot, time, leaves, step.value);
                continue;
            }
            // Times no earlier than `played` come in order.
            let sealed_with = if self.played.is_finite() { self.played - Span::TICK } else { time };
            let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
            group.expire_after(sealed_with, slot, &mut self.expiries);
            if absorbed {
                self.bags.edit(aggregate, &mut group.bag, |bag| bag.play(aggregate, &step.value, leaves));
                let place = group.past.partition_point(|other| other.order() <= step.order());
                self.pasts.edit(group, |group| group.past.insert(place, step));
            } else {
                self.late.push((slot, step));
            }
        }
    }

    /// Rewinds each group that has late moves to the first of them, and replays with them included.
    #[inline(never)]
    fn repair(&mut self, output: &mut Batch<(K, A::Output)>) {
        let Reduce { late, rewound, replayed, bags, pasts, .. } = self;
        sort_earliest_last(late);
        while let Some(&(slot, Move { time: from, .. })) = late.last() {
            let ((key, group), aggregate) = (self.groups.with_key(slot), &*self.aggregate);
            pasts.edit(group, |Group { bag, past, told, .. }| {
                bags.edit(aggregate, bag, |bag| {
                    while let Some(step) = past.pop_if(|step| step.time >= from) {
                        bag.play(aggregate, &step.value, !step.leaves);
                        rewound.push(step);
                    }
                    // Both lists have their earliest last.
                    loop {
                        let earliest_played = rewound.last().map(Move::order);
                        let is_next = |(of, step): &mut (Slot, Move<V>)| {
                            *of == slot && earliest_played.is_none_or(|played| step.order() < played)
                        };
                        let Some(step) = late.pop_if(is_next).map(|(_, step)| step).or_else(|| rewound.pop()) else {
                            break;
                        };
                        bag.play(aggregate, &step.value, step.leaves);
                        let of_key = late.last().filter(|(of, _)| *of == slot).map(|(_, next)| next);
                        if [of_key, rewound.last()].into_iter().flatten().all(|next| next.time > step.time) {
                            replayed.push(Segment { start: step.time, result: bag.result(aggregate) });
                        }
                        past.push(step);
                    }
                });
                told.rewrite(key, from, replayed, output);
            });
            group.stale = false;
        }
    }

    /// Plays every move of one instant, and tells the results that it changes. Unless that is sealed, it `keeps` them.
    #[inline(always)]
    fn play(&mut self, instant: Time, keeps: bool, output: &mut Batch<(K, A::Output)>) {
        while let Some((slot, value)) = self.entries.pop_at(instant) {
            self.play_move(slot, Move { time: instant, leaves: false, value }, keeps);
        }
        while let Some((slot, value)) = self.exits.pop_at(instant) {
            self.play_move(slot, Move { time: instant, leaves: true, value }, keeps);
        }
        while let Some(slot) = self.touched.pop() {
            let (key, group) = self.groups.with_key(slot);
            group.stale = false;
            let next = Segment { start: instant, result: group.bag.result(&self.aggregate) };
            let ended = group.told.extend(key, next, output);
            if keeps {
                self.pasts.edit(group, |group| ended.into_iter().for_each(|ended| group.told.keep(ended)));
                group.expire_after(instant, slot, &mut self.expiries);
            } else {
                self.release_if_idle(slot);
            }
        }
    }

    #[inline(always)]
    fn play_move(&mut self, slot: Slot, step: Move<V>, keeps: bool) {
        let (group, aggregate, is_final) = (&mut self.groups[slot], &*self.aggregate, self.permanent && !keeps);
        group.timers -= 1;
        self.bags.edit(aggregate, &mut group.bag, |bag| {
            bag.play(aggregate, &step.value, step.leaves);
            if is_final {
                aggregate.keep_for_ever(&mut bag.state, &step.value);
            }
        });
        if keeps {
            self.pasts.edit(group, |group| group.past.push(step));
        }
        if !std::mem::replace(&mut group.stale, true) {
            self.touched.push(slot);
        }
    }

    #[inline]
    fn forget(&mut self, slot: Slot, sealed: Time) {
        let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
        (group.timers, group.expires) = (group.timers - 1, false);
        let [moves, results] = group.expiring.map(usize::from);
        let is_sealed = |step: &Move<V>| step.time < sealed;
        let known = if group.past.get(moves.wrapping_sub(1)).is_some_and(is_sealed) { moves } else { 0 };
        let moves = known + group.past[known..].iter().take_while(|step| is_sealed(step)).count();
        if self.permanent {
            self.bags.edit(aggregate, &mut group.bag, |bag| {
                group.past[..moves].iter().for_each(|step| aggregate.keep_for_ever(&mut bag.state, &step.value));
            });
        }
        self.pasts.edit(group, |group| {
            group.past.drain(..moves);
            group.told.forget_before(sealed, results);
        });
        match group.past.last() {
            Some(last) if self.played == Time::INFINITY => group.expire_after(last.time, slot, &mut self.expiries),
            Some(_) => group.expire_after(self.played - Span::TICK, slot, &mut self.expiries),
            None => self.release_if_idle(slot),
        }
    }

    /// Forgets a group whose last result stands for ever.
    fn close(&mut self, slot: Slot) {
        let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
        self.bags.edit(aggregate, &mut group.bag, |bag| *bag = Bag::new(aggregate));
        self.pasts.edit(group, |group| (group.past, group.told) = Default::default());
        group.timers -= 1;
        self.release_if_idle(slot);
    }

    #[inline(always)]
    fn release_if_idle(&mut self, slot: Slot) {
        let group = &self.groups[slot];
        if group.timers == 0 && group.bag.values == 0 {
            self.bags.values -= self.aggregate.values_held(&group.bag.state);
            self.groups.release(slot);
        }
    }
}

impl<V, A: Aggregate<V>> Group<V, A> {
    /// Has its past looked at once `instant` is sealed, unless it is already to be: one timer serves for many moves.
    #[inline(always)]
    fn expire_after(&mut self, instant: Time, slot: Slot, expiries: &mut Agenda<Slot>) {
        if !std::mem::replace(&mut self.expires, true) {
            (self.timers, self.expiring) = (self.timers + 1, [self.past.len() as u16, self.told.ended() as u16]);
            expiries.push(instant, slot);
        }
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> KeyedOperator for Reduce<K, V, A> {
    type Input = (K, V);
    type Output = (K, A::Output);

    const KIND: &'static str = "reduce";

    #[inline]
    fn locate(&self, Change { row: (key, _), .. }: &Change<Self::Input>) -> Hint {
        self.groups.locate(key)
    }

    #[inline]
    fn apply(&mut self, change: Change<Self::Input>, hint: Hint, _: &mut Batch<Self::Output>) {
        let (times, (key, value)) = change.split();
        let closes_after = self.closes_after;
        let slot = match self.groups.hinted(hint) {
            Some(slot) => slot,
            None => self.claim(key, || times.start + closes_after),
        };
        if times.sync_time() < self.played {
            self.apply_late(slot, times.with_row(value));
        } else if times.new_end == Time::INFINITY {
            self.schedule(slot, times.old_end, false, value);
        } else {
            self.schedule(slot, times.old_end, false, value.clone());
            self.schedule(slot, times.new_end, true, value);
        }
    }

    #[inline]
    fn advance(&mut self, frontier: Frontier, output: &mut Batch<Self::Output>) {
        if !self.late.is_empty() {
            self.repair(output);
        }
        loop {
            let instant = self.entries.next_time().min(self.exits.next_time());
            if instant >= frontier.due {
                break;
            }
            if instant < frontier.sealed { self.play(instant, false, output) } else { self.play(instant, true, output) }
        }
        self.played = frontier.due;
    }

    fn tidy(&mut self, sealed: Time) {
        while let Some(slot) = self.expiries.pop_before(sealed) {
            self.forget(slot, sealed);
        }
        while let Some(slot) = self.closings.pop_before(sealed) {
            self.close(slot);
        }
    }

    fn size(&self) -> Size {
        Size::in_room::<()>(self.pasts.rows, 0, self.heap.value)
            + Size::bytes(self.pasts.bytes + self.groups.len() * self.heap.value)
            + self.bags.size()
            + self.entries.size(self.heap.value)
            + self.exits.size(self.heap.value)
            + self.groups.size(self.heap.key)
            + (self.expiries.size(0) + self.closings.size(0)).overhead()
    }

    fn save(&self, sealed: Time, entries: &mut Entries) -> codec::Result<()> {
        let mut coming: Table<Slot, Vec<(Time, bool, &V)>> = Table::default();
        for (agenda, leaves) in [(&self.entries, false), (&self.exits, true)] {
            for (time, (slot, value)) in agenda.iter() {
                coming.entry(*slot).or_default().push((time, leaves, value));
            }
        }
        let closings: Table<Slot, Time> = self.closings.iter().map(|(time, slot)| (*slot, time)).collect();
        for (slot, key, group) in self.groups.iter() {
            let mut bag = Bag::<V, A> { state: group.bag.state.clone(), values: group.bag.values };
            let unsealed = group.past.partition_point(|step| step.time < sealed);
            for step in group.past[unsealed..].iter().rev() {
                bag.play(&self.aggregate, &step.value, !step.leaves);
            }
            for step in group.past[..unsealed].iter().filter(|_| self.permanent) {
                self.aggregate.keep_for_ever(&mut bag.state, &step.value);
            }
            let mut moves = coming.remove(&slot).unwrap_or_default();
            moves.extend(group.past[unsealed..].iter().map(|step| (step.time, step.leaves, &step.value)));
            if bag.values > 0 || !moves.is_empty() {
                let (since, closes) =
                    (group.told.start_before(sealed), *closings.get(&slot).unwrap_or(&Time::INFINITY));
                entries.push(key, &stored::Reduce { sealed: (bag.values, bag.state), since, moves, closes })?;
            }
        }
        Ok(())
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        let Some((key, stored::Reduce { sealed: (values, state), since, moves, closes })) = entry.read()? else {
            return Ok(());
        };
        let (slot, bag) = (self.claim(key, || closes), Bag { state, values });
        let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
        group.told = Timeline::standing(Segment { start: since, result: bag.result(aggregate) });
        self.bags.edit(aggregate, &mut group.bag, |own| *own = bag);
        moves.into_iter().for_each(|(time, leaves, value)| self.schedule(slot, time, leaves, value));
        Ok(())
    }
}

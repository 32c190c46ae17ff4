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

use std::collections::VecDeque;
use std::sync::Arc;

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
    held: Held,
    touched: Vec<Slot>,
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

struct Group<V, A: Aggregate<V>> {
    /// The values that are valid just before `played`.
    bag: Bag<V, A>,
    /// The moves played and not yet sealed, in order.
    past: VecDeque<Move<V>>,
    told: Timeline<A::Output>,
    /// How many agenda items name this group.
    timers: usize,
    /// Whether it awaits a new result: in `touched`, or with moves in `late`.
    stale: bool,
    /// Whether it is in `expiries`.
    expires: bool,
    held: Held,
}

/// The values and ended results that are kept, and the memory that groups own.
#[derive(Clone, Copy, Default)]
struct Held {
    entries: usize,
    bytes: usize,
}

/// An aggregate's state, with the count that tells an empty bag from one that sums to nothing.
pub(super) struct Bag<V, A: Aggregate<V>> {
    pub state: A::State,
    pub values: u64,
}

impl<V, A: Aggregate<V>> Bag<V, A> {
    pub fn new(aggregate: &A) -> Self {
        Bag { state: aggregate.empty(), values: 0 }
    }

    #[inline]
    pub fn play(&mut self, aggregate: &A, value: &V, leaves: bool) {
        if leaves {
            self.values -= 1;
            aggregate.remove(&mut self.state, value);
        } else {
            self.values += 1;
            aggregate.add(&mut self.state, value);
        }
    }

    #[inline]
    pub fn result(&self, aggregate: &A) -> Option<A::Output> {
        if self.values == 0 { None } else { aggregate.result(&self.state) }
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> Reduce<K, V, A> {
    pub fn new(aggregate: Arc<A>, permanent: bool, closes_after: Span, heap: Heap) -> Self {
        let (groups, entries, exits, expiries, closings, late, held, touched, replayed) = Default::default();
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
            held,
            touched,
            replayed,
        }
    }

    /// `closes` is asked only of a new key.
    #[inline(always)]
    fn claim(&mut self, key: K, hint: Hint, closes: impl FnOnce() -> Time) -> Slot {
        let mut is_new = false;
        let slot = self.groups.claim(key, hint, |released| {
            is_new = true;
            // A released group has no past and no result, so only its capacity is reused.
            let (past, told, held) = released
                .map(|group| (std::mem::take(&mut group.past), std::mem::take(&mut group.told), group.held))
                .unwrap_or_default();
            Group { bag: Bag::new(&*self.aggregate), past, told, timers: 0, stale: false, expires: false, held }
        });
        if let Some(closes) = is_new.then(closes).filter(|closes| *closes < Time::INFINITY) {
            self.groups[slot].timers += 1;
            self.closings.push(closes, slot);
        }
        slot
    }

    #[inline]
    fn schedule(&mut self, slot: Slot, time: Time, leaves: bool, value: V) {
        if time < Time::INFINITY {
            self.groups[slot].timers += 1;
            if leaves { &mut self.exits } else { &mut self.entries }.push(time, (slot, value));
        }
    }

    /// Takes a change that reaches before `played`.
    fn apply_late(&mut self, slot: Slot, change: Change<V>) {
        let (group, aggregate) = (&mut self.groups[slot], &*self.aggregate);
        let absorbed = !group.stale
            && change.old_end < change.new_end
            && group.told.all(change.old_end, change.new_end, |result| aggregate.absorbs(result, &change.row));
        group.stale = !absorbed;
        for (time, leaves) in [(change.old_end, false), (change.new_end, true)] {
            let step = Move { time, leaves, value: change.row.clone() };
            if time >= self.played {
                self.schedule(slot, time, leaves, step.value);
                continue;
            }
            self.expire_after(slot, time);
            let group = &mut self.groups[slot];
            if absorbed {
                group.bag.play(&self.aggregate, &step.value, leaves);
                group.past.insert(group.past.partition_point(|other| other.order() <= step.order()), step);
            } else {
                self.late.push((slot, step));
            }
        }
        self.measure(slot);
    }

    /// Rewinds each group that has late moves to the first of them, and replays with them included.
    fn repair(&mut self, output: &mut Batch<(K, A::Output)>) {
        let mut late = std::mem::take(&mut self.late);
        late.sort_unstable_by_key(|(slot, step)| std::cmp::Reverse((*slot, step.order())));
        while let Some(&(slot, Move { time: from, .. })) = late.last() {
            let ((key, group), aggregate) = (self.groups.with_key(slot), &*self.aggregate);
            let first = group.past.partition_point(|step| step.time < from);
            for step in group.past.range(first..).rev() {
                group.bag.play(aggregate, &step.value, !step.leaves);
            }
            while let Some((_, step)) = late.pop_if(|(of, _)| *of == slot) {
                group.past.push_back(step);
            }
            let mut rewound: Vec<Move<V>> = group.past.drain(first..).collect();
            rewound.sort_by_key(Move::order);
            for instant in rewound.chunk_by(|a, b| a.time == b.time) {
                instant.iter().for_each(|step| group.bag.play(aggregate, &step.value, step.leaves));
                self.replayed.push(Segment { start: instant[0].time, result: group.bag.result(aggregate) });
            }
            group.past.extend(rewound);
            group.told.rewrite(key, from, &mut self.replayed, output);
            group.stale = false;
            self.measure(slot);
        }
        self.late = late;
    }

    /// Plays every move of one instant, and tells the results that it changes.
    #[inline]
    fn play(&mut self, instant: Time, sealed: Time, output: &mut Batch<(K, A::Output)>) {
        while let Some((slot, value)) = self.entries.pop_at(instant) {
            self.play_move(slot, Move { time: instant, leaves: false, value }, sealed);
        }
        while let Some((slot, value)) = self.exits.pop_at(instant) {
            self.play_move(slot, Move { time: instant, leaves: true, value }, sealed);
        }
        while let Some(slot) = self.touched.pop() {
            let (key, group) = self.groups.with_key(slot);
            group.stale = false;
            group.told.extend(
                key,
                Segment { start: instant, result: group.bag.result(&self.aggregate) },
                sealed,
                output,
            );
            if instant >= sealed {
                self.expire_after(slot, instant);
            }
            self.measure(slot);
        }
    }

    #[inline]
    fn play_move(&mut self, slot: Slot, step: Move<V>, sealed: Time) {
        let group = &mut self.groups[slot];
        group.timers -= 1;
        group.bag.play(&self.aggregate, &step.value, step.leaves);
        if step.time >= sealed {
            group.past.push_back(step);
        } else if self.permanent {
            self.aggregate.keep_for_ever(&mut group.bag.state, &step.value);
        }
        if !std::mem::replace(&mut group.stale, true) {
            self.touched.push(slot);
        }
    }

    /// Has a group's past looked at once `instant` is sealed, or somewhat later: one timer serves for
    /// many moves, and times no earlier than `played` come in order.
    #[inline]
    fn expire_after(&mut self, slot: Slot, instant: Time) {
        let group = &mut self.groups[slot];
        if !std::mem::replace(&mut group.expires, true) {
            group.timers += 1;
            self.expiries
                .push(if self.played.is_finite() { instant.max(self.played - Span::TICK) } else { instant }, slot);
        }
    }

    fn forget(&mut self, slot: Slot, sealed: Time) {
        let group = &mut self.groups[slot];
        (group.timers, group.expires) = (group.timers - 1, false);
        while let Some(step) = group.past.pop_front_if(|step| step.time < sealed) {
            if self.permanent {
                self.aggregate.keep_for_ever(&mut group.bag.state, &step.value);
            }
        }
        group.told.forget_before(sealed);
        if let Some(&Move { time, .. }) = group.past.back() {
            self.expire_after(slot, time);
        }
        self.measure(slot);
    }

    /// Forgets a group whose last result stands for ever.
    fn close(&mut self, slot: Slot) {
        let group = &mut self.groups[slot];
        (group.bag, group.past, group.told) = (Bag::new(&*self.aggregate), VecDeque::new(), Timeline::default());
        group.timers -= 1;
        self.measure(slot);
    }

    /// Brings the total size up to date with a group that has changed, and releases it if it is idle.
    #[inline]
    fn measure(&mut self, slot: Slot) {
        let group = &mut self.groups[slot];
        let (rows, is_idle) = (group.past.len() + group.told.ended(), group.timers == 0 && group.bag.values == 0);
        let held = Held {
            entries: if is_idle { 0 } else { rows + self.aggregate.values_held(&group.bag.state) },
            bytes: group.past.capacity() * size_of::<Move<V>>()
                + group.told.capacity() * size_of::<Segment<A::Output>>()
                + (rows + usize::from(!is_idle)) * self.heap.value
                + self.aggregate.heap_bytes(&group.bag.state),
        };
        let before = std::mem::replace(&mut group.held, held);
        self.held.entries = self.held.entries + held.entries - before.entries;
        self.held.bytes = self.held.bytes + held.bytes - before.bytes;
        if is_idle {
            self.groups.release(slot);
        }
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> KeyedOperator for Reduce<K, V, A> {
    type Input = (K, V);
    type Output = (K, A::Output);

    const KIND: &'static str = "reduce";

    #[inline]
    fn locate(&self, (key, _): &Self::Input) -> Hint {
        self.groups.locate(key)
    }

    #[inline]
    fn apply(&mut self, change: Change<Self::Input>, hint: Hint, _: &mut Batch<Self::Output>) {
        let (times, (key, value)) = change.split();
        let closes_after = self.closes_after;
        let slot = self.claim(key, hint, || times.start + closes_after);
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
        while let Some(slot) = self.expiries.pop_before(frontier.sealed) {
            self.forget(slot, frontier.sealed);
        }
        loop {
            let instant = self.entries.next_time().min(self.exits.next_time());
            if instant >= frontier.due {
                break;
            }
            self.play(instant, frontier.sealed, output);
        }
        self.played = frontier.due;
        while let Some(slot) = self.closings.pop_before(frontier.sealed) {
            self.close(slot);
        }
    }

    #[inline]
    fn size(&self) -> Size {
        Size { entries: self.held.entries, ..Size::bytes(self.held.bytes) }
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
            for step in group.past.range(unsealed..).rev() {
                bag.play(&self.aggregate, &step.value, !step.leaves);
            }
            for step in group.past.range(..unsealed).filter(|_| self.permanent) {
                self.aggregate.keep_for_ever(&mut bag.state, &step.value);
            }
            let mut moves = coming.remove(&slot).unwrap_or_default();
            moves.extend(group.past.range(unsealed..).map(|step| (step.time, step.leaves, &step.value)));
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
        let (slot, bag) = (self.claim(key, Hint::NONE, || closes), Bag { state, values });
        self.groups[slot].told = Timeline::standing(Segment { start: since, result: bag.result(&*self.aggregate) });
        self.groups[slot].bag = bag;
        moves.into_iter().for_each(|(time, leaves, value)| self.schedule(slot, time, leaves, value));
        self.measure(slot);
        Ok(())
    }
}

//! **Meaning.** That of [`reduce`](super::reduce), for an input whose events never end and where all
//! the events of one key start at one instant: windows, and static tables. Such a key, a *pane*, has
//! one result, valid from that instant for ever.
//!
//! **Example.** The count of `[9, ∞) a` and `[9, ∞) b` is `[9, ∞) 2`.
//!
//! **State.** One aggregate for each pane, until its instant is sealed. No rows are kept.

use std::sync::Arc;

use super::bag::{Bag, Bags};
use super::slots::{Hint, Slot, Slots};
use super::{Agenda, Batch, Entries, Entry, Frontier, Heap, KeyedOperator, Size, stored};
use crate::aggregate::Aggregate;
use crate::codec;
use crate::model::{Change, Data, Event, Time};

pub(crate) struct Panes<K, V, A: Aggregate<V>> {
    aggregate: Arc<A>,
    /// No value is ever removed.
    permanent: bool,
    heap: Heap,
    panes: Slots<K, Pane<V, A>>,
    /// The panes whose result is to be told once it is due.
    untold: Agenda<Slot>,
    expiries: Agenda<Slot>,
    /// Of the panes that are open.
    bags: Bags,
    results_kept: usize,
}

struct Pane<V, A: Aggregate<V>> {
    bag: Bag<V, A>,
    is_untold: bool,
    start: Time,
    /// Boxed, to keep small what every change touches.
    told: Option<Box<A::Output>>,
}

impl<K: Data, V, A: Aggregate<V>> Panes<K, V, A> {
    pub fn new(aggregate: Arc<A>, permanent: bool, heap: Heap) -> Self {
        let (panes, untold, expiries) = Default::default();
        Panes { aggregate, permanent, heap, panes, untold, expiries, bags: Bags::default(), results_kept: 0 }
    }

    #[cold]
    fn find_or_open(&mut self, key: K, start: Time) -> Slot {
        let mut is_new = false;
        let slot = self.panes.claim(key, Hint::NONE, |_| {
            is_new = true;
            Pane { bag: Bag::new(&*self.aggregate), is_untold: false, start, told: None }
        });
        if is_new {
            self.expiries.push(start, slot);
            self.bags.values += self.aggregate.values_held(&self.panes[slot].bag.state);
            self.bags.bytes += self.aggregate.heap_bytes(&self.panes[slot].bag.state);
        }
        slot
    }

    #[inline]
    pub(super) fn locate_key(&self, key: &K) -> Hint {
        self.panes.locate(key)
    }

    /// Takes a change to the pane that is hinted at, or else to that of `key`.
    #[inline(always)]
    pub(super) fn play(&mut self, hint: Hint, key: impl FnOnce() -> K, change: Change<&V>) {
        let slot = match self.panes.hinted(hint) {
            Some(slot) => slot,
            None => self.find_or_open(key(), change.start),
        };
        let permanent = self.permanent;
        self.edit(slot, |aggregate, bag| {
            bag.play(aggregate, change.row, change.is_removal());
            if permanent {
                aggregate.keep_for_ever(&mut bag.state, change.row);
            }
        });
    }

    #[inline(always)]
    fn edit(&mut self, slot: Slot, edit: impl FnOnce(&A, &mut Bag<V, A>)) {
        let (aggregate, pane) = (&*self.aggregate, &mut self.panes[slot]);
        self.bags.edit(aggregate, &mut pane.bag, |bag| edit(aggregate, bag));
        if !pane.is_untold {
            self.tell_when_due(slot);
        }
    }

    #[cold]
    fn tell_when_due(&mut self, slot: Slot) {
        self.panes[slot].is_untold = true;
        self.untold.push(self.panes[slot].start, slot);
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> KeyedOperator for Panes<K, V, A> {
    type Input = (K, V);
    type Output = (K, A::Output);

    const KIND: &'static str = "panes";

    #[inline]
    fn locate(&self, Change { row: (key, _), .. }: &Change<Self::Input>) -> Hint {
        self.panes.locate(key)
    }

    #[inline]
    fn apply(&mut self, change: Change<Self::Input>, hint: Hint, _: &mut Batch<Self::Output>) {
        let (times, (key, value)) = change.split();
        self.play(hint, || key, times.with_row(&value));
    }

    #[inline]
    fn has_work(&self, frontier: Frontier) -> bool {
        self.untold.next_time() < frontier.due || self.expiries.next_time() < frontier.sealed
    }

    #[cold]
    fn advance(&mut self, frontier: Frontier, output: &mut Batch<Self::Output>) {
        while let Some(slot) = self.untold.pop_before(frontier.due) {
            let (key, pane) = self.panes.with_key(slot);
            pane.is_untold = false;
            let result = pane.bag.result(&self.aggregate);
            if result.as_ref() != pane.told.as_deref() {
                let event = |result: A::Output| Event::since(pane.start, (key.clone(), result));
                // A result that is sealed as it is told will never be looked at again.
                let kept = result.as_ref().filter(|_| pane.start >= frontier.sealed).cloned().map(Box::new);
                self.results_kept = self.results_kept + usize::from(kept.is_some()) - usize::from(pane.told.is_some());
                std::mem::replace(&mut pane.told, kept)
                    .into_iter()
                    .for_each(|old| output.push(Change::remove(event(*old))));
                result.into_iter().for_each(|new| output.push(Change::insert(event(new))));
            }
        }
        while let Some(slot) = self.expiries.pop_before(frontier.sealed) {
            let pane = &mut self.panes[slot];
            let closed = std::mem::replace(&mut pane.bag, Bag::new(&*self.aggregate));
            self.bags.values -= self.aggregate.values_held(&closed.state);
            self.bags.bytes -= self.aggregate.heap_bytes(&closed.state);
            self.results_kept -= usize::from(pane.told.take().is_some());
            self.panes.release(slot);
        }
    }

    #[inline]
    fn size(&self) -> Size {
        // A closed pane's slot holds an empty aggregate until it is used again.
        let empty_bytes = self.panes.released() * self.aggregate.heap_bytes(&self.aggregate.empty());
        self.panes.size(self.heap.key)
            + self.bags.size()
            + Size::bytes(empty_bytes)
            + (Size::of::<A::Output>(self.results_kept, self.heap.value) + self.untold.size(0) + self.expiries.size(0))
                .overhead()
    }

    fn save(&self, _: Time, entries: &mut Entries) -> codec::Result<()> {
        self.panes.iter().try_for_each(|(_, key, Pane { bag, start, .. })| {
            entries.push(key, &stored::Pane { start: *start, total: (bag.values, &bag.state) })
        })
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        let Some((key, stored::Pane { start, total: (values, state) })) = entry.read()? else { return Ok(()) };
        let slot = self.find_or_open(key, start);
        self.edit(slot, |_, bag| *bag = Bag { state, values });
        Ok(())
    }
}

//! Holds a query's changes until they are due, and nets those to one event.
//!
//! What the gate says in a step depends only on what it has said, on the query's current result and
//! on `due`: not on how the changes were cut up or ordered. That is why workers, batches and engines
//! give the same bytes.

use std::cmp::Ordering;

use crate::model::{Change, Data, Time};
use crate::operators::netting::Ends;
use crate::operators::{Agenda, Size, Stamped, Table};

pub(crate) struct Gate<R> {
    insert_only: bool,
    heap_bytes: usize,
    /// The changes of the open step; after `release`, those to be said.
    pub retractions: Vec<Change<R>>,
    pub inserts: Vec<Change<R>>,
    /// The `(old_end, new_end)` moves that are not yet due, of the events with one start and row.
    held: Table<(Time, R), Vec<(Time, Time)>>,
    held_moves: usize,
    /// Changes to take in again when they are due. Where nothing needs netting these are the held
    /// changes themselves; otherwise they change nothing and only name an entry of `held`.
    reminders: Agenda<Change<R>>,
    netting: Vec<Change<R>>,
    ends: Ends,
}

fn by_event<R: Ord>(a: &Change<R>, b: &Change<R>) -> Ordering {
    a.start.cmp(&b.start).then_with(|| a.row.cmp(&b.row))
}

/// The most changes that a step can have and still pass the gate without being taken in.
const FEW: usize = 16;

impl<R: Data> Gate<R> {
    pub fn new(insert_only: bool, heap_bytes: usize) -> Self {
        let (retractions, inserts, held, reminders, netting, ends) = Default::default();
        Gate { insert_only, heap_bytes, retractions, inserts, held, held_moves: 0, reminders, netting, ends }
    }

    #[inline]
    pub fn push(&mut self, change: Change<R>) {
        if change.is_insert() { self.inserts.push(change) } else { self.retractions.push(change) }
    }

    /// With no more changes, there is nothing to say until `due` passes this.
    #[inline]
    pub fn quiet_until(&self) -> Time {
        if self.inserts.is_empty() && self.retractions.is_empty() {
            self.reminders.next_time()
        } else {
            Time::NEG_INFINITY
        }
    }

    /// Ends a step. Leaves in `retractions` and `inserts` what is due, each in order of start and row,
    /// for the caller to take.
    #[inline]
    pub fn release(&mut self, due: Time) {
        if self.insert_only { self.hold_inserts(due) } else { self.net_and_hold(due) }
    }

    /// If a step's few `changes` are all that is due and need no netting, as an aggregate's mostly
    /// are: the indexes of them in the order in which `release` would give them.
    #[inline]
    pub fn order_of(&self, changes: &[Stamped<R>], due: Time) -> Option<[u8; FEW]> {
        if changes.len() > FEW || self.quiet_until() < due || !self.held.is_empty() {
            return None;
        }
        let mut order = [0_u8; FEW];
        for (index, Stamped { change, .. }) in changes.iter().enumerate() {
            if change.sync_time() >= due {
                return None;
            }
            // It meets each earlier change once, which both places it and shows any that it nets with.
            for (earlier, Stamped { change: other, .. }) in changes[..index].iter().enumerate() {
                let by_event = by_event(other, change);
                if by_event.is_eq() {
                    return None;
                }
                let is_first = other.is_insert().cmp(&change.is_insert()).then(by_event).is_lt();
                order[index] += u8::from(is_first);
                order[earlier] += u8::from(!is_first);
            }
        }
        let mut indexes = [0; FEW];
        (0..changes.len()).for_each(|index| indexes[usize::from(order[index]) % FEW] = index as u8);
        Some(indexes)
    }

    fn hold_inserts(&mut self, due: Time) {
        self.inserts
            .extract_if(.., |insert| insert.start >= due)
            .for_each(|insert| self.reminders.push(insert.start, insert));
        while let Some(insert) = self.reminders.pop_before(due) {
            self.inserts.push(insert);
        }
        self.inserts.sort_unstable_by(|a, b| by_event(a, b).then(a.new_end.cmp(&b.new_end)));
    }

    fn net_and_hold(&mut self, due: Time) {
        self.netting.append(&mut self.retractions);
        self.netting.append(&mut self.inserts);
        self.netting.extend(std::iter::from_fn(|| self.reminders.pop_before(due)));
        self.netting.sort_by(by_event);
        let mut sort_out =
            |change: Change<R>| if change.is_insert() { &mut self.inserts } else { &mut self.retractions }.push(change);
        let mut incoming = self.netting.drain(..);
        while let Some(change) = incoming.next() {
            let same_event = |other: &&Change<R>| other.start == change.start && other.row == change.row;
            let others = incoming.as_slice().iter().take_while(same_event).count();
            if others == 0 && self.held.is_empty() && change.sync_time() < due {
                if change.old_end != change.new_end {
                    sort_out(change);
                }
                continue;
            }
            self.ends.push((change.old_end, change.new_end));
            incoming.by_ref().take(others).for_each(|other| self.ends.push((other.old_end, other.new_end)));
            let event = (change.start, change.row);
            let mut moves =
                if self.held.is_empty() { Vec::new() } else { self.held.remove(&event).unwrap_or_default() };
            let reminded_at = moves.first().map(|&(old_end, new_end)| old_end.min(new_end));
            self.held_moves -= moves.len();
            moves.drain(..).for_each(|ends| self.ends.push(ends));
            for (old_end, new_end) in self.ends.drain_netted() {
                if old_end.min(new_end) < due {
                    sort_out(Change { start: event.0, old_end, new_end, row: event.1.clone() });
                } else {
                    // Most events hold one move, and a vector would make room for four.
                    moves.reserve_exact(usize::from(moves.is_empty()));
                    moves.push((old_end, new_end));
                }
            }
            if let Some(next_due) = moves.first().map(|&(old_end, new_end)| old_end.min(new_end)) {
                if reminded_at != Some(next_due) {
                    let (start, row) = event.clone();
                    self.reminders.push(next_due, Change { start, old_end: start, new_end: start, row });
                }
                self.held_moves += moves.len();
                self.held.insert(event, moves);
            }
        }
    }

    /// Between two steps: the changes that are not yet due.
    pub fn held(&self) -> Vec<Change<R>> {
        if self.insert_only {
            return self.reminders.iter().map(|(_, insert)| insert.clone()).collect();
        }
        let changes = self.held.iter().flat_map(|((start, row), moves)| {
            moves.iter().map(|&(old_end, new_end)| Change { start: *start, old_end, new_end, row: row.clone() })
        });
        changes.collect()
    }

    #[inline]
    pub fn size(&self) -> Size {
        let reminders = self.reminders.size(self.heap_bytes);
        if self.insert_only {
            return reminders;
        }
        let held = Size::of_table(&self.held, self.heap_bytes);
        Size::of::<(Time, Time)>(self.held_moves, 0) + (held + reminders).overhead()
    }
}

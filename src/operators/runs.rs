//! **Meaning.** That of a `scan` by [`Spaced`](crate::scan::windows::Spaced): each key's sessions or stagger
//! windows. A replay would cost a late row the rest of its window. Here it is only added to that window, and
//! where windows merge or split, the smaller part's rows move.
//!
//! **Example.** With a gap of 5, rows at 1 and 9 are two sessions. One at 5 extends the first, which then takes
//! in the second. Removing it cuts them apart again.
//!
//! **State.** Each window until its result is sealed: its aggregate, and its rows. Of those that are sealed only
//! the latest is kept, unless each is a result.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound;
use std::sync::Arc;

use super::slots::{Hint, Slot, Slots};
use super::{Agenda, Batch, Entries, Entry, Frontier, Heap, KeyedOperator, Size, stored};
use crate::aggregate::{Aggregate, take_copy, tree_bytes};
use crate::codec;
use crate::model::{Change, Data, Event, Time, Window};
use crate::scan::windows::{Spacing, Summary};

type Output<K, V, A> = (K, (Window, <A as Aggregate<V>>::Output));

pub(crate) struct Runs<K, V, A: Aggregate<V>> {
    rules: Rules<V, A>,
    heap: Heap,
    sealed: Time,
    /// Each key's windows, by their first start.
    groups: Slots<K, BTreeMap<Time, Run<V, A::State>>>,
    // These name a window by its key and first start. One that has changed since is passed over.
    closings: Agenda<(Slot, Time)>,
    expiries: Agenda<(Slot, Time)>,
    held: Size,
}

struct Rules<V, A: Aggregate<V>> {
    spacing: Spacing,
    digest: Arc<Summary<V, A>>,
}

/// The rows of one window.
struct Run<V, S> {
    first: Time,
    last: Time,
    rows: BTreeMap<(Time, V), usize>,
    total: S,
    /// Whether `total` holds sealed rows that `rows` no longer does.
    is_folded: bool,
    is_told: bool,
    /// When it is next in `closings`.
    alarm: Time,
    held: Size,
}

impl<V: Data, A: Aggregate<V>> Rules<V, A> {
    fn empty(&self, instant: Time) -> Run<V, A::State> {
        Run {
            first: instant,
            last: instant,
            rows: BTreeMap::new(),
            total: self.digest.aggregate.empty(),
            is_folded: false,
            is_told: false,
            alarm: Time::INFINITY,
            held: Size::default(),
        }
    }

    #[inline]
    fn add(&self, run: &mut Run<V, A::State>, row: (Time, V), copies: usize) {
        (0..copies).for_each(|_| self.digest.aggregate.add(&mut run.total, &row.1));
        (run.first, run.last) = (run.first.min(row.0), run.last.max(row.0));
        *run.rows.entry(row).or_default() += copies;
    }

    #[inline]
    fn fold(&self, run: &mut Run<V, A::State>, sealed: Time) {
        while self.digest.of_each.is_none()
            && run.first < sealed
            && run.rows.keys().nth(1).is_some_and(|second| second.0 < sealed)
            && let Some(((_, value), _)) = run.rows.pop_first()
        {
            self.digest.aggregate.keep_for_ever(&mut run.total, &value);
            run.is_folded = true;
        }
    }

    fn merge(&self, earlier: Run<V, A::State>, later: Run<V, A::State>) -> Run<V, A::State> {
        let keeps_earlier = earlier.is_folded || earlier.rows.len() >= later.rows.len();
        let (mut kept, moved) = if keeps_earlier { (earlier, later) } else { (later, earlier) };
        moved.rows.into_iter().for_each(|(row, copies)| self.add(&mut kept, row, copies));
        kept
    }

    /// The rows before `cut`, and the others. There are some of each.
    fn split(&self, mut whole: Run<V, A::State>, cut: Time) -> [Run<V, A::State>; 2] {
        let mut inward = whole.rows.keys().zip(whole.rows.keys().rev());
        let shorter_side = inward.find(|(early, late)| early.0 >= cut || late.0 < cut);
        let moves_earlier = !whole.is_folded && shorter_side.is_some_and(|(early, _)| early.0 >= cut);
        let mut part = self.empty(if moves_earlier { whole.first } else { whole.last });
        while let Some(entry) = if moves_earlier { whole.rows.first_entry() } else { whole.rows.last_entry() } {
            let start = entry.key().0;
            if (start < cut) != moves_earlier {
                *(if moves_earlier { &mut whole.first } else { &mut whole.last }) = start;
                break;
            }
            let (row, copies) = entry.remove_entry();
            (0..copies).for_each(|_| self.digest.aggregate.remove(&mut whole.total, &row.1));
            self.add(&mut part, row, copies);
        }
        if moves_earlier { [part, whole] } else { [whole, part] }
    }

    /// Inserts or removes a window's results, unless that is done already.
    #[inline]
    fn tell<K: Data>(&self, key: &K, run: &mut Run<V, A::State>, is_told: bool, output: &mut Batch<Output<K, V, A>>) {
        if std::mem::replace(&mut run.is_told, is_told) != is_told {
            let values = run.rows.iter().flat_map(|((_, value), &copies)| iter::repeat_n(value, copies));
            self.digest.results(&run.total, values, |result| output.push(self.change(key, run, result, is_told)));
        }
    }

    /// Tells of a row that comes or goes and leaves its window's bounds alone.
    fn retell<K: Data>(
        &self,
        key: &K,
        run: &mut Run<V, A::State>,
        value: &V,
        comes: bool,
        output: &mut Batch<Output<K, V, A>>,
    ) {
        match self.digest.of_each.filter(|_| run.is_told) {
            Some(of_each) => output.push(self.change(key, run, of_each(value), comes)),
            None => self.tell(key, run, false, output),
        }
    }

    #[inline]
    fn change<K: Data>(
        &self,
        key: &K,
        run: &Run<V, A::State>,
        result: A::Output,
        comes: bool,
    ) -> Change<Output<K, V, A>> {
        let (window, start) = self.spacing.window(run.first, run.last);
        let event = Event::since(start, (key.clone(), (window, result)));
        if comes { Change::insert(event) } else { Change::remove(event) }
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> Runs<K, V, A> {
    pub fn new(spacing: Spacing, digest: Arc<Summary<V, A>>, heap: Heap) -> Self {
        let (groups, closings, expiries, held) = Default::default();
        Runs { rules: Rules { spacing, digest }, heap, sealed: Time::NEG_INFINITY, groups, closings, expiries, held }
    }

    /// Takes a window out to change its bounds, and takes back what was told of it.
    fn take(&mut self, slot: Slot, first: Time, output: &mut Batch<Output<K, V, A>>) -> Option<Run<V, A::State>> {
        let (key, runs) = self.groups.with_key(slot);
        let mut run = runs.remove(&first)?;
        self.rules.tell(key, &mut run, false, output);
        self.held.replace(&mut run.held, Size::default());
        Some(Run { alarm: Time::INFINITY, ..run })
    }

    fn put(&mut self, slot: Slot, run: Run<V, A::State>) {
        let first = run.first;
        self.groups[slot].insert(first, run);
        self.review(slot, first);
    }

    /// Measures a window that has changed, and has it looked at when it closes.
    #[inline]
    fn review(&mut self, slot: Slot, first: Time) {
        let Some(run) = self.groups[slot].get_mut(&first) else { return };
        let closes = self.rules.spacing.window(first, run.last).1;
        if !run.is_told && closes < run.alarm {
            run.alarm = closes;
            self.closings.push(closes, (slot, first));
        }
        let (aggregate, rows) = (&self.rules.digest.aggregate, run.rows.len());
        let bytes = size_of::<Run<V, A::State>>()
            + tree_bytes::<(Time, V), usize>(rows)
            + rows * self.heap.value
            + aggregate.heap_bytes(&run.total);
        let entries = 1 + rows + aggregate.values_held(&run.total);
        self.held.replace(&mut run.held, Size { entries, ..Size::bytes(bytes) });
    }

    /// Where the next window begins, if that one's first row belongs with the rows from `first` to `last`.
    #[inline]
    fn follower(&self, slot: Slot, first: Time, last: Time) -> Option<Time> {
        let (&next, _) = self.groups[slot].range((Bound::Excluded(first), Bound::Unbounded)).next()?;
        self.rules.spacing.joins(first, last, next).then_some(next)
    }

    /// Puts a window back, with the later rows that now belong in it. What is left of their window may do the same.
    fn mend(&mut self, slot: Slot, mut run: Run<V, A::State>, output: &mut Batch<Output<K, V, A>>) {
        while let Some(next) = self.follower(slot, run.first, run.last)
            && let Some(next) = self.take(slot, next, output)
        {
            let limit = self.rules.spacing.limit(run.first);
            if next.last < limit {
                run = self.rules.merge(run, next);
            } else {
                let [taken, left] = self.rules.split(next, limit);
                self.put(slot, self.rules.merge(std::mem::replace(&mut run, left), taken));
            }
        }
        self.put(slot, run);
    }

    #[inline]
    fn insert(&mut self, slot: Slot, row: (Time, V), output: &mut Batch<Output<K, V, A>>) {
        let ((key, runs), rules, start) = (self.groups.with_key(slot), &self.rules, row.0);
        let before = runs.range_mut(..=start).next_back().map(|(_, run)| run);
        let Some(run) = before.filter(|run| rules.spacing.joins(run.first, run.last, start)) else {
            let mut run = rules.empty(start);
            rules.add(&mut run, row, 1);
            return self.mend(slot, run, output);
        };
        let window = |last: Time| rules.spacing.window(run.first, last);
        if run.is_told && window(run.last.max(start)) == window(run.last) {
            rules.retell(key, run, &row.1, true, output);
        } else {
            rules.tell(key, run, false, output);
        }
        rules.add(run, row, 1);
        rules.fold(run, self.sealed);
        let (first, last) = (run.first, run.last);
        match self.follower(slot, first, last).and_then(|_| self.take(slot, first, output)) {
            Some(run) => self.mend(slot, run, output),
            None => self.review(slot, first),
        }
    }

    fn remove(&mut self, slot: Slot, row: (Time, V), output: &mut Batch<Output<K, V, A>>) {
        let ((key, runs), rules, start) = (self.groups.with_key(slot), &self.rules, row.0);
        let Some((&first, run)) = runs.range_mut(..=start).next_back() else { return };
        // The starts of its neighbours, another copy of it among them.
        let twin = run.rows.get(&row).filter(|&&copies| copies > 1).map(|_| start);
        let before = twin.or(run.rows.range(..&row).next_back().map(|(row, _)| row.0));
        let after = twin.or(run.rows.range((Bound::Excluded(&row), Bound::Unbounded)).next().map(|(row, _)| row.0));
        let keeps_bounds = match (before, after) {
            (None, after) => after == Some(start),
            (Some(before), Some(after)) => rules.spacing.joins(first, before, after),
            (Some(before), None) => rules.spacing.window(first, before) == rules.spacing.window(first, start),
        };
        if keeps_bounds {
            rules.retell(key, run, &row.1, false, output)
        } else {
            rules.tell(key, run, false, output)
        }
        take_copy(&mut run.rows, &row);
        rules.digest.aggregate.remove(&mut run.total, &row.1);
        run.last = if after.is_some() { run.last } else { before.unwrap_or(start) };
        if keeps_bounds {
            return self.review(slot, first);
        }
        let Some(run) = self.take(slot, first, output) else { return };
        match (before, after) {
            (None, None) if self.groups[slot].is_empty() => self.groups.release(slot),
            (None, None) => {}
            (None, Some(first)) => self.mend(slot, Run { first, ..run }, output),
            (Some(_), None) => self.put(slot, run),
            (Some(_), Some(after)) => {
                let [earlier, later] = self.rules.split(run, after);
                self.put(slot, earlier);
                self.mend(slot, later, output);
            }
        }
    }
}

impl<K: Data, V: Data, A: Aggregate<V>> KeyedOperator for Runs<K, V, A> {
    type Input = (K, V);
    type Output = Output<K, V, A>;

    const KIND: &'static str = "runs";

    #[inline]
    fn locate(&self, Change { row: (key, _), .. }: &Change<Self::Input>) -> Hint {
        self.groups.locate(key)
    }

    #[inline]
    fn apply(&mut self, change: Change<Self::Input>, hint: Hint, output: &mut Batch<Self::Output>) {
        let (times, (key, value)) = change.split();
        if times.is_insert() || times.is_removal() {
            let slot = self.groups.claim(key, hint, |released| released.map(std::mem::take).unwrap_or_default());
            let row = (times.start, value);
            if times.is_insert() { self.insert(slot, row, output) } else { self.remove(slot, row, output) }
        }
    }

    #[inline]
    fn advance(&mut self, frontier: Frontier, output: &mut Batch<Self::Output>) {
        self.sealed = frontier.sealed;
        while let Some((slot, first)) = self.closings.pop_before(frontier.due) {
            let (key, runs) = self.groups.with_key(slot);
            let Some(run) = runs.get_mut(&first).filter(|run| run.alarm < frontier.due) else {
                continue;
            };
            let closes = self.rules.spacing.window(first, run.last).1;
            if closes < frontier.due {
                run.alarm = Time::INFINITY;
                self.rules.tell(key, run, true, output);
                self.expiries.push(closes, (slot, first));
            } else {
                run.alarm = closes;
                self.closings.push(closes, (slot, first));
            }
        }
        while let Some((slot, first)) = self.expiries.pop_before(frontier.sealed) {
            let runs = &mut self.groups[slot];
            if runs.get(&first).is_some_and(|own| self.rules.spacing.window(first, own.last).1 < frontier.sealed)
                && let Some(mut run) = runs.remove(&first)
            {
                self.held.replace(&mut run.held, Size::default());
                if runs.is_empty() {
                    self.groups.release(slot);
                }
            }
        }
    }

    fn size(&self) -> Size {
        let keys = self.groups.size(self.heap.key + tree_bytes::<Time, Run<V, A::State>>(0) / 2);
        self.held + (keys + self.closings.size(0) + self.expiries.size(0)).overhead()
    }

    fn save(&self, _: Time, entries: &mut Entries) -> codec::Result<()> {
        self.groups.iter().try_for_each(|(_, key, runs)| {
            let windows = runs.values().map(|&Run { first, last, ref rows, ref total, is_folded, .. }| {
                let rows = rows.iter().map(|((start, value), &copies)| ((*start, value), copies)).collect();
                stored::Window { first, last, total, rows, is_folded }
            });
            entries.push(key, &Vec::from_iter(windows))
        })
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        let Some((key, windows)) = entry.read::<K, Vec<stored::Window<V, A::State>>>()? else { return Ok(()) };
        for stored::Window { first, last, total, rows, is_folded } in windows {
            let slot = self.groups.claim(key.clone(), Hint::NONE, |_| BTreeMap::new());
            let mut run = Run { last, total, is_folded, ..self.rules.empty(first) };
            run.rows.extend(rows);
            self.put(slot, run);
        }
        Ok(())
    }
}

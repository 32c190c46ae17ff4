//! Finds the matches of a pattern that one instant decides.
//!
//! A pattern keeps its parts' matches and not its own partial ones, and combines them only when a new one could
//! complete a match. The oldest are tried first, which is the order in which they are consumed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Pattern, Shape, Veto};
use crate::model::{Data, Span, Time};

pub(super) const MAX_TRIES: usize = 1_000_000;

/// Tells an event from its key's others: its start, and its rank among those with that start.
pub(super) type Place = (Time, usize);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Found<V> {
    decided: Time,
    pub places: Vec<Place>,
    pub events: Vec<(Time, V)>,
}

impl<V: Data> Found<V> {
    fn first(&self) -> Time {
        self.places[0].0
    }

    fn of<'f>(parts: impl IntoIterator<Item = &'f Found<V>>, decided: Time) -> Found<V> {
        let events = parts.into_iter().flat_map(|part| part.places.iter().copied().zip(part.events.iter().cloned()));
        let (places, events) = events.sorted_by_key(|(place, _)| *place).unzip();
        Found { decided, places, events }
    }
}

/// What is remembered of a pattern.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory<V> {
    /// Those of its matches that the pattern around it still needs, in the order decided.
    kept: VecDeque<Found<V>>,
    parts: Vec<Memory<V>>,
}

impl<V> Default for Memory<V> {
    fn default() -> Self {
        Memory { kept: VecDeque::new(), parts: Vec::new() }
    }
}

impl<V: Data> Memory<V> {
    pub fn len(&self) -> usize {
        self.kept.len() + self.parts.iter().map(Memory::len).sum::<usize>()
    }

    fn parts(&mut self, count: usize) -> &mut [Memory<V>] {
        self.parts.resize_with(count, Memory::default);
        &mut self.parts
    }

    fn forget_while(&mut self, is_useless: impl Fn(&Found<V>) -> bool) {
        while self.kept.pop_front_if(|found| is_useless(found)).is_some() {}
    }

    fn decided_before(&self, instant: Time) -> usize {
        self.kept.partition_point(|found| found.decided < instant)
    }

    /// Whether more than `count` of these, decided strictly between two instants, count against `found`.
    fn vetoes(&self, veto: &Veto<V>, found: &Found<V>, (after, before): (Time, Time), count: usize) -> bool {
        let end = self.decided_before(before);
        let between = self.kept.range(self.kept.partition_point(|own| own.decided <= after).min(end)..end);
        match &veto.applies {
            Some(applies) => between.filter(|own| applies(&found.events, &own.events)).nth(count).is_some(),
            None => between.len() > count,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a, V> {
    pub now: Time,
    pub values: &'a [V],
    /// Absent within a veto, which a consumed event still makes.
    pub consumed: Option<&'a RefCell<BTreeSet<Place>>>,
    pub tries: &'a Cell<usize>,
    /// The earliest instant at which an absence will be decided.
    pub deadline: &'a Cell<Time>,
}

type Sink<'s, V> = dyn FnMut(Found<V>) + 's;

impl<V: Data> Search<'_, V> {
    pub fn advance(&self, pattern: &Pattern<V>, memory: &mut Memory<V>, sink: &mut Sink<'_, V>) {
        match &*pattern.0 {
            Shape::Event(test) => {
                for (rank, value) in self.values.iter().enumerate().filter(|(_, value)| test(value)) {
                    sink(Found {
                        decided: self.now,
                        places: vec![(self.now, rank)],
                        events: vec![(self.now, value.clone())],
                    });
                }
            }
            Shape::Filter(inner, test) => self.advance(inner, memory, &mut |found| {
                if test(&found.events) {
                    sink(found);
                }
            }),
            Shape::Not(veto) => self.watch(veto, memory),
            Shape::Sequence { steps, within } => self.sequence(steps, *within, memory.parts(steps.len()), sink),
            Shape::AtLeast { count, patterns, within } => {
                self.at_least(*count, patterns, *within, memory.parts(patterns.len()), sink)
            }
            Shape::AtMost { count, pattern, veto, within } => {
                let [waiting, vetoes] = memory.parts(2) else { return };
                let fresh = self.fresh(pattern, waiting);
                waiting.kept.extend(fresh);
                self.watch(veto, vetoes);
                while let Some(found) = waiting.kept.pop_front_if(|found| found.decided + *within <= self.now) {
                    if self.is_free(&found) && !vetoes.vetoes(veto, &found, (found.decided, self.now), *count) {
                        sink(Found { decided: self.now, ..found });
                    }
                }
                let oldest = waiting.kept.front().map_or(Time::INFINITY, |found| found.decided);
                vetoes.forget_while(|own| own.decided <= oldest);
                self.deadline.set(self.deadline.get().min(oldest + *within));
            }
            Shape::CancelWhen(pattern, veto) => {
                let ([own, vetoes], reach) = (memory.parts(2), pattern.reach()) else { return };
                self.watch(veto, vetoes);
                self.advance(pattern, own, &mut |found| {
                    if !vetoes.vetoes(veto, &found, (found.first(), self.now), 0) {
                        sink(found);
                    }
                });
                vetoes.forget_while(|own| own.decided + reach <= self.now);
            }
        }
    }

    fn fresh(&self, pattern: &Pattern<V>, memory: &mut Memory<V>) -> Vec<Found<V>> {
        let mut fresh = Vec::new();
        self.advance(pattern, memory, &mut |found| fresh.push(found));
        fresh
    }

    fn watch(&self, veto: &Veto<V>, memory: &mut Memory<V>) {
        let fresh = Search { consumed: None, ..*self }.fresh(&veto.pattern, memory);
        memory.kept.extend(fresh);
    }

    fn is_free(&self, found: &Found<V>) -> bool {
        self.consumed.is_none_or(|consumed| !found.places.iter().any(|place| consumed.borrow().contains(place)))
    }

    /// Whether it can be part of a match that is decided now.
    fn is_usable(&self, found: &Found<V>, within: Span) -> bool {
        (found.first() == self.now || self.now < found.first() + within) && self.is_free(found)
    }

    /// Counts a try, unless there have been too many, or a match has just consumed one of `chosen`.
    fn may_try(&self, chosen: &[&Found<V>]) -> bool {
        self.tries.set(self.tries.get() + 1);
        self.tries.get() <= MAX_TRIES && chosen.iter().all(|found| self.is_free(found))
    }

    fn sequence(&self, steps: &[Pattern<V>], within: Span, parts: &mut [Memory<V>], sink: &mut Sink<'_, V>) {
        // A step's match is of use only if it begins after this.
        let mut earliest: Option<Time> = None;
        let mut endings = Vec::new();
        for (index, (step, part)) in steps.iter().zip(&mut *parts).enumerate() {
            let mut fresh = self.fresh(step, part);
            if step.veto().is_some() {
                part.forget_while(|own| Some(own.decided) <= earliest);
                continue;
            }
            let is_useful = |found: &Found<V>| Some(found.first()) > earliest && self.is_usable(found, within);
            fresh.retain(is_useful);
            part.forget_while(|found| !is_useful(found));
            if index + 1 == steps.len() {
                endings = fresh
            } else {
                part.kept.extend(fresh)
            }
            earliest = Some(part.kept.front().map_or(Time::INFINITY, |found| found.decided));
        }
        for ending in endings.iter().filter(|ending| self.is_free(ending)) {
            self.prepend(steps, within, parts, steps.len() - 1, &mut vec![ending], sink);
        }
    }

    /// `chosen` has a match for each step from `next` on, the last first. This finds those of the steps before.
    fn prepend<'f>(
        &self,
        steps: &[Pattern<V>],
        within: Span,
        parts: &'f [Memory<V>],
        next: usize,
        chosen: &mut Vec<&'f Found<V>>,
        sink: &mut Sink<'_, V>,
    ) {
        let Some(step) = steps[..next].iter().rposition(|step| step.veto().is_none()) else {
            let found = Found::of(chosen.iter().copied(), self.now);
            let mut passed = chosen.len();
            let is_vetoed = steps.iter().zip(parts).any(|(step, part)| {
                passed -= usize::from(step.veto().is_none());
                let between = || (chosen[passed].decided, chosen[passed - 1].first());
                step.veto().is_some_and(|veto| part.vetoes(veto, &found, between(), 0))
            });
            return if is_vetoed {
            } else {
                sink(found)
            };
        };
        let begins = chosen[chosen.len() - 1].first();
        // Nothing before the latest veto that always applies need be tried.
        let is_absolute = |&index: &usize| steps[index].veto().is_some_and(|veto| veto.applies.is_none());
        let latest_of = |index: usize| parts[index].kept.range(..parts[index].decided_before(begins)).next_back();
        let barrier = (step + 1..next).filter(is_absolute).filter_map(latest_of).map(|veto| veto.decided).max();
        let part = &parts[step];
        let first = barrier.map_or(0, |barrier| parts[step].decided_before(barrier));
        for found in part.kept.range(first..part.decided_before(begins)) {
            if !self.may_try(chosen) {
                return;
            }
            if self.is_usable(found, within) {
                chosen.push(found);
                self.prepend(steps, within, parts, step, chosen, sink);
                chosen.pop();
            }
        }
    }

    fn at_least(
        &self,
        count: usize,
        patterns: &[Pattern<V>],
        within: Span,
        parts: &mut [Memory<V>],
        sink: &mut Sink<'_, V>,
    ) {
        for part in parts.iter_mut() {
            part.forget_while(|found| !self.is_usable(found, within));
        }
        let mut seen = BTreeSet::new();
        let mut once = |found: Found<V>| {
            if seen.insert(found.places.clone()) {
                sink(found);
            }
        };
        for (index, pattern) in patterns.iter().enumerate() {
            // Each is kept only after it has been tried, so a combination is found by its last part alone.
            for found in
                self.fresh(pattern, &mut parts[index]).into_iter().filter(|found| self.is_usable(found, within))
            {
                let others = parts.iter().enumerate().filter(|(other, part)| *other != index && !part.kept.is_empty());
                self.combine(count, &others.map(|(_, part)| part).collect_vec(), within, &mut vec![&found], &mut once);
                if count > 1 {
                    parts[index].kept.push_back(found);
                }
            }
        }
    }

    /// Adds to `chosen` a match of each of so many of `parts` that it has `count`.
    fn combine<'f>(
        &self,
        count: usize,
        parts: &[&'f Memory<V>],
        within: Span,
        chosen: &mut Vec<&'f Found<V>>,
        sink: &mut Sink<'_, V>,
    ) {
        if chosen.len() == count {
            return sink(Found::of(chosen.iter().copied(), self.now));
        }
        for index in 0..(parts.len() + chosen.len() + 1).saturating_sub(count) {
            for found in &parts[index].kept {
                if !self.may_try(chosen) {
                    return;
                }
                let overlaps = chosen.iter().any(|other| other.places.iter().any(|place| found.places.contains(place)));
                if !overlaps && self.is_usable(found, within) {
                    chosen.push(found);
                    self.combine(count, &parts[index + 1..], within, chosen, sink);
                    chosen.pop();
                }
            }
        }
    }
}

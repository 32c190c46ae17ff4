//! One key's machine, with a recording of its unsealed past that can be rewound.
//!
//! The recording is in stretches, each a saved state and the events that followed. Outputs are not recorded:
//! playing the old events again gives what was said, and playing the new ones what should have been.

use std::collections::BTreeMap;
use std::ops::Bound;

use itertools::Itertools;

use super::Size;
use crate::aggregate::tree_bytes;
use crate::model::{Span, Time};
use crate::scan::{Machine, Turn, timer_fault};

/// A stretch has this many events, or as many as its state has values. So saving costs O(1) an event.
const STRETCH: usize = 12;

pub(super) struct Tape<V, S> {
    pub state: S,
    /// The instant of the latest event or timer.
    pub last: Option<Time>,
    /// By the instant from which each runs.
    earlier: BTreeMap<Time, Stretch<V, S>>,
    held_earlier: Held,
    latest: Option<(Time, Stretch<V, S>)>,
}

struct Stretch<V, S> {
    saved: S,
    saved_values: usize,
    events: Vec<(Time, V)>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    values: usize,
    room: usize,
}

impl<V, S> Stretch<V, S> {
    fn held(&self) -> Held {
        Held { values: self.saved_values + self.events.len(), room: self.saved_values + self.events.capacity() }
    }

    fn is_full(&self) -> bool {
        self.events.len() >= STRETCH.max(self.saved_values)
    }
}

impl<V, S: Default> Default for Tape<V, S> {
    fn default() -> Self {
        Tape { state: S::default(), last: None, earlier: BTreeMap::new(), held_earlier: Held::default(), latest: None }
    }
}

/// A machine, and what it has said since that was last taken.
pub(super) struct Player<'m, V, M: Machine<V>> {
    pub machine: &'m M,
    pub turn: &'m mut Turn<M::Output>,
    /// What is wrong with the machine's timers, once that has been found.
    pub failure: &'m mut Option<String>,
}

impl<V, M: Machine<V>> Player<'_, V, M> {
    #[inline]
    pub fn timer(&self, state: &M::State) -> Time {
        self.machine.timer(state).unwrap_or(Time::INFINITY)
    }

    /// Returns whether more timers may fire, which they may not once the machine has failed.
    #[inline]
    fn fire(&mut self, state: &mut M::State, now: Time, in_a_row: u32) -> bool {
        self.turn.now = now;
        self.machine.on_timer(state, self.turn);
        if let Some(why) = timer_fault(now, self.machine.timer(state), in_a_row) {
            self.failure.get_or_insert(why);
        }
        self.failure.is_none()
    }

    /// Plays the events of one instant, and then its timer.
    #[inline]
    fn play<'v>(&mut self, state: &mut M::State, now: Time, values: impl Iterator<Item = &'v V>)
    where
        V: 'v,
    {
        self.turn.now = now;
        values.for_each(|value| self.machine.on_event(state, value, self.turn));
        if self.timer(state) <= now {
            self.fire(state, now, 1);
        }
    }

    fn fire_before(&mut self, state: &mut M::State, limit: Time) {
        let mut in_a_row = 0;
        while self.timer(state) < limit {
            in_a_row += 1;
            if !self.fire(state, self.timer(state), in_a_row) {
                break;
            }
        }
    }

    /// Plays sorted events, with the timers that come before each.
    fn replay(&mut self, state: &mut M::State, events: &[(Time, V)]) {
        for instant in events.chunk_by(|a, b| a.0 == b.0) {
            self.fire_before(state, instant[0].0);
            self.play(state, instant[0].0, instant.iter().map(|(_, value)| value));
        }
    }

    fn stretch(&self, saved: M::State, events: Vec<(Time, V)>) -> Stretch<V, M::State> {
        Stretch { saved_values: self.machine.values_held(&saved), saved, events }
    }
}

/// An event's start and value, and how many copies of it come or go.
pub(super) type Edit<V> = (Time, V, isize);

impl<V: Ord + Clone, S: Clone + Default + PartialEq> Tape<V, S> {
    /// Readies the recording for an instant after all so far, and gives the list for its events if it is not sealed.
    #[inline]
    fn record<M>(&mut self, player: &Player<'_, V, M>, now: Time, sealed: Time) -> Option<&mut Vec<(Time, V)>>
    where
        M: Machine<V, State = S>,
    {
        self.last = Some(now);
        if now < sealed {
            (self.earlier, self.held_earlier, self.latest) = Default::default();
        } else if self.latest.as_ref().is_none_or(|(_, latest)| latest.is_full()) {
            // The first stretch also takes any late event that comes before it.
            let from = self.latest.take().map_or(Time::NEG_INFINITY, |(from, full)| {
                self.shelve(from, full);
                now
            });
            self.latest = Some((from, player.stretch(self.state.clone(), Vec::new())));
        }
        self.latest.as_mut().map(|(_, latest)| &mut latest.events)
    }

    #[inline]
    pub fn fire_before<M: Machine<V, State = S>>(&mut self, player: &mut Player<'_, V, M>, limit: Time, sealed: Time) {
        let mut in_a_row = 0;
        while player.timer(&self.state) < limit {
            let now = player.timer(&self.state);
            self.record(player, now, sealed);
            in_a_row += 1;
            if !player.fire(&mut self.state, now, in_a_row) {
                break;
            }
        }
    }

    /// Plays the values of an instant after all so far, and leaves none in `values`.
    #[inline]
    pub fn append<M>(&mut self, player: &mut Player<'_, V, M>, now: Time, values: &mut Vec<V>, sealed: Time)
    where
        M: Machine<V, State = S>,
    {
        self.fire_before(player, now, sealed);
        self.record(player, now, sealed);
        player.play(&mut self.state, now, values.iter());
        match &mut self.latest {
            Some((_, latest)) => latest.events.extend(values.drain(..).map(|value| (now, value))),
            None => values.clear(),
        }
    }

    /// Applies sorted edits that are no later than `last`. What was said and no longer holds is said backwards.
    pub fn repair<M: Machine<V, State = S>>(&mut self, player: &mut Player<'_, V, M>, mut edits: &[Edit<V>]) {
        let after_last = self.last.and_then(Time::ticks).map_or(Time::new(i64::MIN + 1), |last| Time::new(last + 1));
        // While the states differ: where the next stretch begins, and the new state there.
        let mut carried: Option<(Time, S)> = None;
        while let Some(instant) = carried.as_ref().map(|(from, _)| *from).or(edits.first().map(|edit| edit.0)) {
            let (from, Stretch { saved, events, .. }, next) = self.take_stretch(instant);
            let (until, mut old) = (next.unwrap_or(after_last), saved.clone());
            let own = edits.split_off(..edits.partition_point(|edit| edit.0 < until)).unwrap_or_default();
            let (saved, unchanged, mut new) = match carried.take() {
                Some((_, new)) => (new.clone(), 0, new),
                None => {
                    let (unchanged, said) = (events.partition_point(|event| event.0 < instant), player.turn.said.len());
                    player.replay(&mut old, &events[..unchanged]);
                    player.turn.said.truncate(said);
                    (saved, unchanged, old.clone())
                }
            };
            let said = player.turn.said.len();
            player.replay(&mut old, &events[unchanged..]);
            player.fire_before(&mut old, until);
            for change in &mut player.turn.said[said..] {
                std::mem::swap(&mut change.old_end, &mut change.new_end);
            }

            let stretch = player.stretch(saved, edited(events, own));
            let (from, stretch) = self.replay_and_cut(player, (from, stretch), unchanged, &mut new);
            player.fire_before(&mut new, until);
            if next.is_some() {
                self.shelve(from, stretch);
                carried = (new != old).then_some((until, new));
            } else {
                (self.state, self.latest) = (new, Some((from, stretch)));
                return;
            }
        }
    }

    /// Plays a stretch from its event `played` on. If it has grown too long, all but its last part is shelved.
    fn replay_and_cut<M: Machine<V, State = S>>(
        &mut self,
        player: &mut Player<'_, V, M>,
        (mut from, mut stretch): (Time, Stretch<V, S>),
        played: usize,
        state: &mut S,
    ) -> (Time, Stretch<V, S>) {
        if stretch.events.len() <= 2 * STRETCH.max(stretch.saved_values) {
            player.replay(state, &stretch.events[played..]);
            return (from, stretch);
        }
        // It is cut from its beginning, since late events may keep coming near its end.
        let (events, mut said) = (std::mem::take(&mut stretch.events), player.turn.said.len());
        *state = stretch.saved.clone();
        let mut done = 0;
        for instant in events.chunk_by(|a, b| a.0 == b.0) {
            if stretch.is_full() {
                player.fire_before(state, instant[0].0);
                let full = std::mem::replace(&mut stretch, player.stretch(state.clone(), Vec::new()));
                self.shelve(std::mem::replace(&mut from, instant[0].0), full);
            }
            player.replay(state, instant);
            stretch.events.extend_from_slice(instant);
            done += instant.len();
            if done <= played {
                player.turn.said.truncate(said);
            }
            said = player.turn.said.len();
        }
        (from, stretch)
    }

    /// The stretch that holds an unsealed instant, where it begins, and where the next does.
    fn take_stretch(&mut self, instant: Time) -> (Time, Stretch<V, S>, Option<Time>) {
        if let Some((from, latest)) = self.latest.take_if(|(from, _)| *from <= instant) {
            return (from, latest, None);
        }
        let from = self.earlier.range(..=instant).next_back().map(|(from, _)| *from);
        let (from, stretch) = from.and_then(|from| self.unshelve(from)).expect("what is not sealed is recorded");
        let next = self.earlier.range((Bound::Excluded(from), Bound::Unbounded)).next().map(|(next, _)| *next);
        (from, stretch, next.or(self.latest.as_ref().map(|(next, _)| *next)))
    }

    fn shelve(&mut self, from: Time, stretch: Stretch<V, S>) {
        self.held_earlier.values += stretch.held().values;
        self.held_earlier.room += stretch.held().room;
        self.earlier.insert(from, stretch);
    }

    fn unshelve(&mut self, from: Time) -> Option<(Time, Stretch<V, S>)> {
        let stretch = self.earlier.remove(&from)?;
        self.held_earlier.values -= stretch.held().values;
        self.held_earlier.room -= stretch.held().room;
        Some((from, stretch))
    }

    /// Drops the stretches that no change can reach.
    pub fn forget_before<M: Machine<V, State = S>>(&mut self, machine: &M, sealed: Time) {
        let latest_from = self.latest.as_ref().map_or(Time::INFINITY, |(from, _)| *from);
        let first_two = |tape: &Self| tape.earlier.keys().copied().chain([latest_from]).next_tuple();
        while let Some((first, next)) = first_two(self)
            && next <= sealed
        {
            self.unshelve(first);
        }
        if self.earlier.is_empty() {
            self.earlier = BTreeMap::new();
        }
        // The next event would save the state again. If that is large, its last stretch must have paid for it.
        let is_paid_for = |latest: &Stretch<V, S>| machine.values_held(&self.state) <= STRETCH + latest.events.len();
        self.latest.take_if(|(_, latest)| self.last < Some(sealed) && is_paid_for(latest));
    }

    /// The earliest state that it has, and the events since.
    pub fn recording(&self) -> (&S, impl Iterator<Item = &(Time, V)>) {
        let stretches = || self.earlier.values().chain(self.latest.iter().map(|(_, latest)| latest));
        (stretches().next().map_or(&self.state, |first| &first.saved), stretches().flat_map(|stretch| &stretch.events))
    }

    /// An instant whose sealing lets more be forgotten.
    #[inline]
    pub fn expiry(&self) -> Time {
        match (&self.latest, self.last) {
            (Some((from, _)), _) if !self.earlier.is_empty() => *from - Span::TICK,
            (Some(_), Some(last)) => last,
            _ => Time::INFINITY,
        }
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.latest.is_none() && self.state == S::default()
    }

    /// The state's values are taken to be as large as events.
    #[inline]
    pub fn size(&self, state_values: usize, heap_bytes: usize) -> Size {
        let latest = self.latest.as_ref().map_or(Held::default(), |(_, latest)| latest.held());
        let values = state_values + self.held_earlier.values + latest.values;
        let shelves = if self.earlier.is_empty() { 0 } else { tree_bytes::<Time, Stretch<V, S>>(self.earlier.len()) };
        Size::in_room::<(Time, V)>(values, state_values + self.held_earlier.room + latest.room, heap_bytes)
            + Size::bytes(shelves)
    }
}

fn edited<V: Ord + Clone>(events: Vec<(Time, V)>, edits: &[Edit<V>]) -> Vec<(Time, V)> {
    if edits.is_empty() {
        return events;
    }
    let (mut merged, mut events) = (Vec::with_capacity(events.len() + edits.len()), events.into_iter().peekable());
    for (start, value, copies) in edits {
        merged.extend(events.peeking_take_while(|event| (event.0, &event.1) <= (*start, value)));
        merged.resize(merged.len().saturating_add_signed(*copies), (*start, value.clone()));
    }
    merged.extend(events);
    merged
}

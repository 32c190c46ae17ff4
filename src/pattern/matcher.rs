//! A pattern as a machine.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Pattern;
use super::search::{Found, MAX_TRIES, Memory, Place, Search};
use crate::model::{Data, Span, Time};
use crate::scan::{Machine, Turn};

const MAX_KEPT: usize = 1_000_000;

pub(crate) struct Matcher<V> {
    pub pattern: Pattern<V>,
    pub reach: Span,
    /// Whether an event that is in one match is in no later one.
    pub consumes: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Matching<V> {
    timer: Option<Time>,
    /// When all that is kept will be of no more use.
    expiry: Option<Time>,
    /// Past a limit, a key looks no further: the run fails unless the events at fault are taken back.
    has_failed: bool,
    /// The values of this instant.
    values: Vec<V>,
    consumed: BTreeSet<Place>,
    memory: Memory<V>,
}

impl<V> Default for Matching<V> {
    fn default() -> Self {
        Matching {
            timer: Default::default(),
            expiry: Default::default(),
            has_failed: Default::default(),
            values: Default::default(),
            consumed: Default::default(),
            memory: Default::default(),
        }
    }
}

impl<V: Data> Machine<V> for Matcher<V> {
    type State = Matching<V>;
    type Output = Result<Vec<(Time, V)>, String>;

    fn on_event(&self, state: &mut Matching<V>, value: &V, turn: &mut Turn<Self::Output>) {
        if !state.has_failed {
            state.values.push(value.clone());
            state.timer = Some(turn.now());
            state.expiry = Some(turn.now() + self.reach);
        }
    }

    fn timer(&self, state: &Matching<V>) -> Option<Time> {
        state.timer
    }

    fn on_timer(&self, state: &mut Matching<V>, turn: &mut Turn<Self::Output>) {
        let now = turn.now();
        let consumed = RefCell::new(std::mem::take(&mut state.consumed));
        let tries = Cell::new(0);
        let deadline = Cell::new(Time::INFINITY);
        let search =
            Search { now, values: &state.values, consumed: Some(&consumed), tries: &tries, deadline: &deadline };
        let mut matches = Vec::new();
        search.advance(&self.pattern, &mut state.memory, &mut |found: Found<V>| {
            consumed.borrow_mut().extend(found.places.iter().filter(|_| self.consumes));
            matches.push(found.events);
        });
        let kept = state.memory.len();
        if tries.get() > MAX_TRIES || kept > MAX_KEPT {
            *state = Matching { has_failed: true, ..Matching::default() };
            return turn.emit(Err(format!(
                "a key has over {MAX_KEPT} partial matches, or as many combinations to try at one instant; shorten \
                 the pattern's scope, narrow its steps, or consume the events that match"
            )));
        }
        for events in matches {
            turn.emit(Ok(events));
        }
        let expiry = state.expiry.filter(|&expiry| expiry > now && kept > 0);
        let Some(expiry) = expiry else { return *state = Matching::default() };
        state.values.clear();
        state.consumed = consumed.into_inner();
        while state.consumed.first().is_some_and(|(start, _)| *start + self.reach < now) {
            state.consumed.pop_first();
        }
        state.timer = Some(expiry.min(deadline.get()));
    }

    fn values_held(&self, state: &Matching<V>) -> usize {
        state.values.len() + state.consumed.len() + state.memory.len()
    }
}

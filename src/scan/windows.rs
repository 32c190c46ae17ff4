//! Windows that a key's own rows lay out: sessions, stagger windows and count windows.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Machine, Turn};
use crate::aggregate::Aggregate;
use crate::model::{Data, Span, Time, Window};

/// How the starts of a key's rows cut them into windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// A window goes on while rows keep coming.
    Session {
        /// The longest time between two successive rows of one session.
        gap: Span,
        /// A session ends at the first multiple of this by which it has lasted that long.
        max_duration: Option<i64>,
    },
    /// A row that is in no window opens one of this length.
    Stagger(Span),
}

impl Spacing {
    /// No row from this instant on is in a window that began at `first`.
    #[inline]
    pub(crate) fn limit(self, first: Time) -> Time {
        match self {
            Spacing::Session { max_duration: None, .. } => Time::INFINITY,
            Spacing::Session { max_duration: Some(most), .. } => (first + Span::new(most)).next_multiple_of(most),
            Spacing::Stagger(length) => first + length,
        }
    }

    /// Whether a row at `next` is in one window with those from `first` to `last`.
    #[inline]
    pub(crate) fn joins(self, first: Time, last: Time, next: Time) -> bool {
        let is_near = match self {
            Spacing::Session { gap, .. } => next <= last + gap,
            Spacing::Stagger(_) => true,
        };
        next <= last || (is_near && next < self.limit(first))
    }

    /// The window of the rows from `first` to `last`, and the instant from which its result is valid.
    #[inline]
    pub(crate) fn window(self, first: Time, last: Time) -> (Window, Time) {
        let start = first;
        let limit = self.limit(first);
        match self {
            Spacing::Session { gap, .. } => (Window { start, end: limit.min(last + gap) }, limit.min(last + gap)),
            Spacing::Stagger(_) => (Window { start, end: limit }, limit - Span::TICK),
        }
    }
}

/// What a window gives: an aggregate of its values, or something for each of them.
pub struct Summary<V, A: Aggregate<V>> {
    /// What is computed of each window.
    pub aggregate: A,
    /// If present, the window gives this of each value instead.
    pub of_each: Option<fn(&V) -> A::Output>,
}

impl<V: Data> Summary<V, NoResult> {
    /// The window gives each of its values as it is.
    pub const EACH_VALUE: Self = Summary { aggregate: NoResult, of_each: Some(V::clone) };
}

impl<V, A: Aggregate<V>> Summary<V, A> {
    #[inline]
    pub(crate) fn results<'v>(
        &self,
        state: &A::State,
        values: impl Iterator<Item = &'v V>,
        mut emit: impl FnMut(A::Output),
    ) where
        V: 'v,
    {
        match self.of_each {
            Some(of_each) => values.map(of_each).for_each(emit),
            None => {
                if let Some(result) = self.aggregate.result(state) {
                    emit(result);
                }
            }
        }
    }
}

/// An aggregate that keeps nothing and has no result.
pub struct NoResult;

impl<V: Data> Aggregate<V> for NoResult {
    type State = ();
    type Output = V;

    fn empty(&self) {}

    fn add(&self, (): &mut (), _: &V) {}

    fn remove(&self, (): &mut (), _: &V) {}

    fn result(&self, (): &()) -> Option<V> {
        None
    }
}

/// A machine that emits each session or stagger window as it closes.
pub struct Spaced<V, A: Aggregate<V>>(pub Spacing, pub Arc<Summary<V, A>>);

impl<V, A: Aggregate<V>> Clone for Spaced<V, A> {
    fn clone(&self) -> Self {
        Spaced(self.0, Arc::clone(&self.1))
    }
}

impl<V: Data, A: Aggregate<V>> Machine<V> for Spaced<V, A> {
    /// The open window's first and last start, and its values.
    type State = Option<(Time, Time, Vec<V>)>;
    type Output = (Window, A::Output);

    fn on_event(&self, state: &mut Self::State, value: &V, turn: &mut Turn<Self::Output>) {
        // A session that is cut now has a timer that has not fired yet.
        if state.as_ref().is_some_and(|(first, last, _)| !self.0.joins(*first, *last, turn.now())) {
            self.on_timer(state, turn);
        }
        let (_, last, values) = state.get_or_insert((turn.now(), turn.now(), Vec::new()));
        *last = turn.now();
        values.push(value.clone());
    }

    fn timer(&self, state: &Self::State) -> Option<Time> {
        state.as_ref().map(|(first, last, _)| self.0.window(*first, *last).1)
    }

    fn on_timer(&self, state: &mut Self::State, turn: &mut Turn<Self::Output>) {
        let Some((first, last, values)) = state.take() else { return };
        let window = self.0.window(first, last).0;
        let mut total = self.1.aggregate.empty();
        for value in values.iter() {
            self.1.aggregate.add(&mut total, value);
        }
        self.1.results(&total, values.iter(), |result| turn.emit((window, result)));
    }

    fn values_held(&self, state: &Self::State) -> usize {
        state.as_ref().map_or(0, |(_, _, values)| values.len())
    }
}

/// A machine that emits each count window as it fills.
pub struct Counted<V, A: Aggregate<V>> {
    /// How many rows a window holds.
    pub size: u64,
    /// A window begins at every `slide`th row.
    pub slide: u64,
    /// What each window gives.
    pub summary: Summary<V, A>,
}

/// The state of [`Counted`] for one key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Filling<V, S> {
    rows: VecDeque<(Time, V)>,
    /// The aggregate of those rows, while there are any.
    total: Option<S>,
    /// How many rows fall between the last window and the next.
    to_skip: u64,
    /// The latest window to fill at this instant, and how many with its bounds came before it.
    filled: Option<(Window, u64)>,
}

impl<V, S> Default for Filling<V, S> {
    fn default() -> Self {
        Filling { rows: VecDeque::new(), total: None, to_skip: 0, filled: None }
    }
}

impl<V: Data, S> PartialEq for Filling<V, S> {
    fn eq(&self, other: &Self) -> bool {
        (self.to_skip, self.filled, &self.rows) == (other.to_skip, other.filled, &other.rows)
    }
}

impl<V: Data, A: Aggregate<V>> Machine<V> for Counted<V, A> {
    type State = Filling<V, A::State>;
    /// A window is numbered only among those with its bounds. Were they all counted, a late row would change
    /// every later one.
    type Output = ((Window, u64), A::Output);

    fn on_event(&self, state: &mut Self::State, value: &V, turn: &mut Turn<Self::Output>) {
        if state.to_skip > 0 {
            state.to_skip -= 1;
            return;
        }
        let aggregate = &self.summary.aggregate;
        let total = state.total.get_or_insert_with(|| aggregate.empty());
        aggregate.add(total, value);
        state.rows.push_back((turn.now(), value.clone()));
        if (state.rows.len() as u64) < self.size {
            return;
        }
        let window = Window { start: state.rows[0].0, end: turn.now() + Span::TICK };
        let tie = state.filled.filter(|(last, _)| *last == window).map_or(0, |(_, tie)| tie + 1);
        state.filled = Some((window, tie));
        let values = state.rows.iter().map(|(_, value)| value);
        self.summary.results(total, values, |result| turn.emit(((window, tie), result)));
        if self.slide < self.size {
            for (_, value) in state.rows.drain(..self.slide as usize) {
                aggregate.remove(total, &value);
            }
        } else {
            state.rows = VecDeque::new();
            state.total = None;
            state.to_skip = self.slide - self.size;
        }
    }

    fn timer(&self, state: &Self::State) -> Option<Time> {
        state.filled.map(|(window, _)| window.last_instant())
    }

    fn on_timer(&self, state: &mut Self::State, _: &mut Turn<Self::Output>) {
        state.filled = None;
    }

    fn values_held(&self, state: &Self::State) -> usize {
        state.rows.len() + state.total.as_ref().map_or(0, |total| self.summary.aggregate.values_held(total))
    }
}

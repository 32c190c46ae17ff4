//! Keyed state that is forgotten a fixed time after its key's latest event.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use super::{Machine, Turn};
use crate::model::{Data, Span, Time};

pub(crate) struct Expiring<S, F> {
    pub time_to_live: Span,
    pub step: F,
    pub state: PhantomData<fn() -> S>,
}

impl<V, S, I, F> Machine<V> for Expiring<S, F>
where
    S: Clone + PartialEq + Serialize + DeserializeOwned + Send + 'static,
    I: IntoIterator<Item: Data>,
    F: Fn(&mut Option<S>, &V, Time) -> I + Send + Sync + 'static,
{
    /// With the last instant at which an event sees it.
    type State = Option<(Time, S)>;
    type Output = I::Item;

    #[inline]
    fn on_event(&self, state: &mut Self::State, value: &V, turn: &mut Turn<I::Item>) {
        let mut own = state.take().map(|(_, own)| own);
        for row in (self.step)(&mut own, value, turn.now()) {
            turn.emit(row);
        }
        *state = own.map(|own| (turn.now() + self.time_to_live - Span::TICK, own));
    }

    #[inline]
    fn timer(&self, state: &Self::State) -> Option<Time> {
        state.as_ref().map(|(last_instant, _)| *last_instant)
    }

    fn on_timer(&self, state: &mut Self::State, _: &mut Turn<I::Item>) {
        *state = None;
    }
}

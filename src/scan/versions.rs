//! Versions, and the rows that look them up. A machine sees no ends, so these are given each end as a value.

use std::collections::BTreeMap;
use std::iter;

use serde::{Deserialize, Serialize};

use super::{Machine, Open, Turn};
use crate::aggregate::{put_copy, take_copy};
use crate::model::{Data, Time};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Lifetime<V> {
    /// The end of an event with this start and value.
    Ends(Time, V),
    Begins(V),
}

/// Ends each event at its key's next. A value that passes the test only ends the one before.
pub(crate) struct Clip<F>(pub F);

impl<V: Data, F: Fn(&V) -> bool + Send + Sync + 'static> Machine<Lifetime<V>> for Clip<F> {
    /// The version, and how many equal events it stands for.
    type State = Option<(Open<V>, usize)>;
    type Output = V;

    fn on_event(&self, state: &mut Self::State, mark: &Lifetime<V>, turn: &mut Turn<V>) {
        let now = turn.now();
        match (mark, &mut *state) {
            (Lifetime::Begins(value), Some((open, copies))) if (open.start(), open.row()) == (now, value) => {
                *copies += 1
            }
            (Lifetime::Begins(value), _) => {
                if let Some((open, _)) = state.take() {
                    turn.close(open);
                }
                *state = (!(self.0)(value)).then(|| (turn.open(value.clone()), 1));
            }
            (Lifetime::Ends(start, value), Some((open, copies))) if (open.start(), open.row()) == (*start, value) => {
                *copies -= 1;
                if let Some((open, _)) = state.take_if(|(_, copies)| *copies == 0) {
                    turn.close(open);
                }
            }
            (Lifetime::Ends(..), _) => {}
        }
    }
}

/// At one instant versions change before they are looked up, so each applies from its own start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Lookup<V, W> {
    Enters(W),
    Leaves(W),
    Asks(V),
}

/// Gives each value that asks the versions that are valid then.
pub(crate) struct AsOf;

impl<V: Data, W: Data> Machine<Lookup<V, W>> for AsOf {
    type State = BTreeMap<W, usize>;
    type Output = (V, Vec<W>);

    fn on_event(&self, valid: &mut Self::State, mark: &Lookup<V, W>, turn: &mut Turn<Self::Output>) {
        match mark {
            Lookup::Enters(version) => drop(put_copy(valid, version)),
            Lookup::Leaves(version) => drop(take_copy(valid, version)),
            Lookup::Asks(value) => {
                let versions = valid.iter().flat_map(|(version, &copies)| iter::repeat_n(version.clone(), copies));
                turn.emit((value.clone(), versions.collect()));
            }
        }
    }

    fn values_held(&self, valid: &Self::State) -> usize {
        valid.len()
    }
}

/// For a key whose values are all equal: each `Some` is valid until a `None` ends it.
pub(crate) struct Lasting;

impl<V: Data> Machine<Option<V>> for Lasting {
    type State = Vec<Open<V>>;
    type Output = V;

    fn on_event(&self, open: &mut Self::State, mark: &Option<V>, turn: &mut Turn<V>) {
        match mark {
            Some(value) => open.push(turn.open(value.clone())),
            None => {
                if let Some(open) = open.pop() {
                    turn.close(open);
                }
            }
        }
    }

    fn values_held(&self, open: &Self::State) -> usize {
        open.len()
    }
}

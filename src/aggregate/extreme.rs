//! The least and the greatest value, under removals.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Aggregate, put_copy, take_copy, tree_bytes};
use crate::model::Data;

/// The least value. No values have none.
///
/// ```
/// use recant::aggregate::{Aggregate, Min};
///
/// assert_eq!((Min.of(&['b', 'a']), Min.of(&[] as &[char])), (Some('a'), None));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest value. No values have none.
///
/// ```
/// use recant::aggregate::{Aggregate, Max};
///
/// assert_eq!(Max.of(&[2, 9, 4]), Some(9));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// The most values that are kept in a list. Searching so many is faster than keeping them in order.
const FEW: usize = 32;

/// The values that are the extreme now, or could become it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Stored<V>", from = "Stored<V>")]
pub struct Candidates<V: Ord + Clone> {
    /// The best of the values that will never be removed. Nothing that it beats or ties is kept.
    permanent: Option<V>,
    /// The others are in this list, oldest first as most leave in that order, or else all in the tree.
    few: VecDeque<V>,
    best_of_few: Option<V>,
    many: BTreeMap<V, usize>,
}

/// Part of checkpoint format 1.
#[derive(Serialize, Deserialize)]
struct Stored<V: Ord> {
    permanent: Option<V>,
    copies: BTreeMap<V, usize>,
    unused: bool,
}

impl<V: Ord + Clone> From<Candidates<V>> for Stored<V> {
    fn from(mut candidates: Candidates<V>) -> Self {
        candidates.move_to_tree();
        Stored { permanent: candidates.permanent, copies: candidates.many, unused: false }
    }
}

impl<V: Ord + Clone> From<Stored<V>> for Candidates<V> {
    fn from(Stored { permanent, copies, .. }: Stored<V>) -> Self {
        Candidates { permanent, few: VecDeque::new(), best_of_few: None, many: copies }
    }
}

impl<V: Ord + Clone> Candidates<V> {
    #[cold]
    fn move_to_tree(&mut self) {
        self.best_of_few = None;
        std::mem::take(&mut self.few).iter().for_each(|value| _ = put_copy(&mut self.many, value));
    }

    #[inline(never)]
    fn remove_out_of_turn(&mut self, value: &V) {
        if let Some(place) = self.few.iter().position(|own| own == value) {
            self.few.remove(place);
        } else if take_copy(&mut self.many, value).is_some() {
            self.free_empty_tree();
        }
    }

    /// A tree that has had a value keeps its root.
    fn free_empty_tree(&mut self) {
        if self.many.is_empty() {
            self.many = BTreeMap::new();
        }
    }
}

macro_rules! extreme_aggregate {
    ($name:ident, $beats:tt, $better:ident, $best:ident, $worst:ident) => {
        impl<V: Data> Aggregate<V> for $name {
            type State = Candidates<V>;
            type Output = V;

            fn empty(&self) -> Candidates<V> {
                Candidates { permanent: None, few: VecDeque::new(), best_of_few: None, many: BTreeMap::new() }
            }

            #[inline]
            fn add(&self, state: &mut Candidates<V>, value: &V) {
                if state.permanent.as_ref().is_some_and(|permanent| !(value $beats permanent)) {
                    return;
                }
                if state.few.len() == FEW {
                    state.move_to_tree();
                }
                if !state.many.is_empty() {
                    put_copy(&mut state.many, value);
                    return;
                }
                state.few.push_back(value.clone());
                if state.best_of_few.as_ref().is_none_or(|best| value $beats best) {
                    state.best_of_few = Some(value.clone());
                }
            }

            #[inline]
            fn remove(&self, state: &mut Candidates<V>, value: &V) {
                if state.few.pop_front_if(|oldest| oldest == value).is_none() {
                    state.remove_out_of_turn(value);
                }
                if state.best_of_few.as_ref() == Some(value) {
                    state.best_of_few = state.few.iter().$better().cloned();
                }
            }

            #[inline]
            fn result(&self, state: &Candidates<V>) -> Option<V> {
                let of_many = || state.many.$best().map(|(value, _)| value);
                state.best_of_few.as_ref().or_else(of_many).or(state.permanent.as_ref()).cloned()
            }

            fn merge(&self, total: &mut Candidates<V>, part: &Candidates<V>) -> bool {
                self.result(part).into_iter().for_each(|best| self.keep_for_ever(total, &best));
                true
            }

            fn keep_for_ever(&self, state: &mut Candidates<V>, value: &V) {
                if state.permanent.as_ref().is_none_or(|permanent| value $beats permanent) {
                    state.few.retain(|own| own $beats value);
                    state.best_of_few.take_if(|_| state.few.is_empty());
                    while let Some(worst) = state.many.$worst().filter(|worst| !(worst.key() $beats value)) {
                        worst.remove();
                    }
                    state.free_empty_tree();
                    state.permanent = Some(value.clone());
                }
            }

            fn absorbs(&self, result: &V, value: &V) -> bool {
                !(value $beats result)
            }

            #[inline]
            fn values_held(&self, state: &Candidates<V>) -> usize {
                state.few.len() + state.many.len()
            }

            #[inline]
            fn heap_bytes(&self, state: &Candidates<V>) -> usize {
                match state.many.len() {
                    0 => state.few.capacity() * size_of::<V>(),
                    values => tree_bytes::<V, usize>(values),
                }
            }
        }
    };
}

extreme_aggregate!(Min, <, min, first_key_value, last_entry);
extreme_aggregate!(Max, >, max, last_key_value, first_entry);

//! Aggregates to which it matters whether a value is there, and not how often.

use std::collections::BTreeMap;

use super::{Aggregate, put_copy, take_copy, tree_bytes};
use crate::model::Data;

/// An aggregate of the distinct values.
///
/// ```
/// use recant::aggregate::{Aggregate, Count, Distinct};
///
/// assert_eq!(Distinct(Count).of(&['a', 'b', 'a']), Some(2));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Distinct<A>(pub A);

impl<V: Data, A: Aggregate<V>> Aggregate<V> for Distinct<A> {
    type State = (BTreeMap<V, usize>, A::State);
    type Output = A::Output;

    fn empty(&self) -> Self::State {
        (BTreeMap::new(), self.0.empty())
    }

    fn add(&self, (copies, state): &mut Self::State, value: &V) {
        if put_copy(copies, value) {
            self.0.add(state, value);
        }
    }

    fn remove(&self, (copies, state): &mut Self::State, value: &V) {
        if take_copy(copies, value) == Some(0) {
            self.0.remove(state, value);
        }
    }

    fn result(&self, (_, state): &Self::State) -> Option<A::Output> {
        self.0.result(state)
    }

    fn values_held(&self, (copies, state): &Self::State) -> usize {
        copies.len() + self.0.values_held(state)
    }

    fn heap_bytes(&self, (copies, state): &Self::State) -> usize {
        tree_bytes::<V, usize>(copies.len()) + self.0.heap_bytes(state)
    }
}

/// Gives each key one result while it has any value, which joins up equal rows that meet.
pub(crate) struct Presence;

impl Aggregate<()> for Presence {
    type State = ();
    type Output = ();

    fn empty(&self) {}

    fn add(&self, (): &mut (), (): &()) {}

    fn remove(&self, (): &mut (), (): &()) {}

    fn result(&self, (): &()) -> Option<()> {
        Some(())
    }

    fn absorbs(&self, (): &(), (): &()) -> bool {
        true
    }
}

/// Of values that are true for the second of two streams: a number of copies, made of how many each has.
pub(crate) struct Tally(pub fn(u64, u64) -> u64);

impl Aggregate<bool> for Tally {
    type State = [u64; 2];
    type Output = u64;

    fn empty(&self) -> [u64; 2] {
        [0, 0]
    }

    #[inline]
    fn add(&self, counts: &mut [u64; 2], &is_second: &bool) {
        counts[usize::from(is_second)] += 1;
    }

    #[inline]
    fn remove(&self, counts: &mut [u64; 2], &is_second: &bool) {
        counts[usize::from(is_second)] -= 1;
    }

    #[inline]
    fn result(&self, &[first, second]: &[u64; 2]) -> Option<u64> {
        Some(self.0(first, second)).filter(|&copies| copies > 0)
    }
}

/// Any function of all the values, sorted. Unlike with [`of_sorted`](super::of_sorted), only a result costs time
/// linear in their number.
pub fn of_all<V: Data, O: Data>(
    summary: impl Fn(Vec<V>) -> O + Send + Sync + 'static,
) -> impl Aggregate<V, Output = O> {
    struct OfAll<F>(F);

    impl<V: Data, O: Data, F: Fn(Vec<V>) -> O + Send + Sync + 'static> Aggregate<V> for OfAll<F> {
        type State = BTreeMap<V, usize>;
        type Output = O;

        fn empty(&self) -> Self::State {
            BTreeMap::new()
        }

        fn add(&self, copies: &mut Self::State, value: &V) {
            put_copy(copies, value);
        }

        fn remove(&self, copies: &mut Self::State, value: &V) {
            take_copy(copies, value);
        }

        fn result(&self, copies: &Self::State) -> Option<O> {
            Some((self.0)(
                copies.iter().flat_map(|(value, &copies)| std::iter::repeat_n(value, copies)).cloned().collect(),
            ))
        }

        fn values_held(&self, copies: &Self::State) -> usize {
            copies.len()
        }
    }

    OfAll(summary)
}

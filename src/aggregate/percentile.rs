//! Exact percentiles, at O(log n) a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Aggregate, take_copy, tree_bytes};
use crate::model::{Data, Float};

/// The least value that at least this share of the values do not exceed: SQL's `PERCENTILE_DISC`. A share
/// outside 0 to 1 is taken as the nearer of them. No values have none.
///
/// ```
/// use recant::aggregate::{Aggregate, Percentile};
///
/// assert_eq!(Percentile(0.5).of(&[40, 10, 30, 20]), Some(20));
/// assert_eq!(Percentile(0.9).of(&[40, 10, 30, 20]), Some(40));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Percentile(pub f64);

/// The percentile that is interpolated between two neighbours: SQL's `PERCENTILE_CONT`.
///
/// ```
/// use recant::{Float, aggregate::{Aggregate, InterpolatedPercentile}};
///
/// assert_eq!(InterpolatedPercentile(0.5).of(&[1.0, 4.0].map(Float::new)), Some(Float::new(2.5)));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InterpolatedPercentile(pub f64);

/// A bag in two sorted parts, of which the lower ends with the value that is wanted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halves<V: Ord> {
    lower: BTreeMap<V, usize>,
    upper: BTreeMap<V, usize>,
    in_lower: usize,
    count: usize,
}

impl<V: Data> Halves<V> {
    fn add(&mut self, value: &V) {
        let is_low = self.upper.first_key_value().is_none_or(|(least, _)| value < least);
        *if is_low { &mut self.lower } else { &mut self.upper }.entry(value.clone()).or_default() += 1;
        self.in_lower += usize::from(is_low);
        self.count += 1;
    }

    fn remove(&mut self, value: &V) {
        if take_copy(&mut self.lower, value).is_some() {
            self.in_lower -= 1;
        } else {
            take_copy(&mut self.upper, value);
        }
        self.count -= 1;
    }

    /// Moves values across until the lower part has `wanted`, or as near as there are.
    fn balance(&mut self, wanted: usize) {
        let wanted = wanted.max(1).min(self.count);
        while self.in_lower != wanted {
            let (value, from, to, in_lower) = if self.in_lower > wanted {
                (self.lower.keys().next_back().cloned(), &mut self.lower, &mut self.upper, self.in_lower - 1)
            } else {
                (self.upper.keys().next().cloned(), &mut self.upper, &mut self.lower, self.in_lower + 1)
            };
            if let Some(value) = value {
                take_copy(from, &value);
                *to.entry(value).or_default() += 1;
            }
            self.in_lower = in_lower;
        }
    }
}

impl Percentile {
    fn in_lower(self, count: usize) -> usize {
        // The product may round up past a whole number, as 0.07 × 100 does; the quotient is rounded as the share was.
        let above = (self.0 * count as f64).ceil() as usize;
        above - usize::from(above > 0 && (above - 1) as f64 / count as f64 >= self.0)
    }

    fn pick<V: Data>(self, halves: &Halves<V>) -> Option<V> {
        halves.lower.keys().next_back().cloned()
    }
}

impl InterpolatedPercentile {
    fn position(self, count: usize) -> f64 {
        self.0.clamp(0.0, 1.0) * count.saturating_sub(1) as f64
    }

    fn in_lower(self, count: usize) -> usize {
        self.position(count) as usize + 1
    }

    fn pick(self, halves: &Halves<Float>) -> Option<Float> {
        let below = *halves.lower.keys().next_back()?;
        let fraction = self.position(halves.count).fract();
        Some(match halves.upper.keys().next() {
            Some(&above) if fraction > 0.0 && above != below => {
                Float::new(below.get() * (1.0 - fraction) + above.get() * fraction)
            }
            _ => below,
        })
    }
}

macro_rules! percentile_aggregate {
    ($name:ident, $value:ty $(, $generic:ident)?) => {
        impl$(<$generic: Data>)? Aggregate<$value> for $name {
            type State = Halves<$value>;
            type Output = $value;

            fn empty(&self) -> Self::State {
                Halves { lower: BTreeMap::new(), upper: BTreeMap::new(), in_lower: 0, count: 0 }
            }
            fn add(&self, halves: &mut Self::State, value: &$value) {
                halves.add(value);
                halves.balance(self.in_lower(halves.count));
            }
            fn remove(&self, halves: &mut Self::State, value: &$value) {
                halves.remove(value);
                halves.balance(self.in_lower(halves.count));
            }
            fn result(&self, halves: &Self::State) -> Option<$value> {
                self.pick(halves)
            }
            fn values_held(&self, halves: &Self::State) -> usize {
                halves.lower.len() + halves.upper.len()
            }
            fn heap_bytes(&self, halves: &Self::State) -> usize {
                tree_bytes::<$value, usize>(halves.lower.len()) + tree_bytes::<$value, usize>(halves.upper.len())
            }
        }
    };
}

percentile_aggregate!(Percentile, V, V);
percentile_aggregate!(InterpolatedPercentile, Float);

//! Count, sum, mean, variance and deviation, all from exact sums.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Aggregate;
use super::exact::{Exact, FloatSum};
use crate::model::{Data, Float};

/// A value that can be summed: an integer of up to 64 bits, or a [`Float`].
pub trait Number: Data + Summable {
    /// What a sum is given as: `i128` for integers, so that it cannot overflow.
    type Total: Data;

    #[doc(hidden)]
    fn total(sum: &Self::Running) -> Self::Total;
}

/// The workings of [`Number`], which cannot be named from outside the crate.
pub trait Summable {
    type Running: Default + Clone + Serialize + DeserializeOwned + Send + 'static;

    fn accumulate(&self, sum: &mut Self::Running, sign: i64);
    fn merge(total: &mut Self::Running, part: &Self::Running);
    fn mean(sum: &Self::Running, count: i64) -> f64;
    /// `None` for NaN and the infinities.
    fn exact(&self) -> Option<Exact>;
}

macro_rules! integer_number {
    ($($integer:ty),+) => {$(
        impl Number for $integer {
            type Total = i128;

            #[inline]
            fn total(sum: &i128) -> i128 {
                *sum
            }
        }

        impl Summable for $integer {
            type Running = i128;

            #[inline]
            fn accumulate(&self, sum: &mut i128, sign: i64) {
                *sum += *self as i128 * i128::from(sign);
            }
            fn merge(total: &mut i128, part: &i128) {
                *total += part;
            }
            fn mean(sum: &i128, count: i64) -> f64 {
                integer_mean(*sum, count)
            }
            fn exact(&self) -> Option<Exact> {
                Some(Exact::integer(*self))
            }
        }
    )+};
}

integer_number!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

fn integer_mean(sum: i128, count: i64) -> f64 {
    let converts_exactly = |number: i128| number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
    if converts_exactly(sum) && converts_exactly(count.into()) {
        sum as f64 / count as f64
    } else {
        Exact::integer(sum).divided_by(count.into())
    }
}

impl Number for Float {
    type Total = Float;

    fn total(sum: &FloatSum) -> Float {
        Float::new(sum.divided_by(1))
    }
}

impl Summable for Float {
    type Running = FloatSum;

    fn accumulate(&self, sum: &mut FloatSum, sign: i64) {
        sum.accumulate(self.get(), sign);
    }

    fn merge(total: &mut FloatSum, part: &FloatSum) {
        total.merge(part);
    }

    fn mean(sum: &FloatSum, count: i64) -> f64 {
        sum.divided_by(count)
    }

    fn exact(&self) -> Option<Exact> {
        Exact::float(self.get())
    }
}

/// How many values there are.
///
/// ```
/// use recant::aggregate::{Aggregate, Count};
///
/// assert_eq!(Count.of(&['a', 'a']), Some(2));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Count;

impl<V> Aggregate<V> for Count {
    type State = u64;
    type Output = u64;

    fn empty(&self) -> u64 {
        0
    }

    #[inline]
    fn add(&self, count: &mut u64, _: &V) {
        *count += 1;
    }

    #[inline]
    fn remove(&self, count: &mut u64, _: &V) {
        *count -= 1;
    }

    #[inline]
    fn result(&self, count: &u64) -> Option<u64> {
        Some(*count)
    }

    fn merge(&self, total: &mut u64, part: &u64) -> bool {
        *total += part;
        true
    }
}

/// The sum; zero for no values. Floats are summed exactly and rounded once.
///
/// ```
/// use recant::{Float, aggregate::{Aggregate, Sum}};
///
/// assert_eq!(Sum.of(&[1e16, 1.0, -1e16].map(Float::new)), Some(Float::new(1.0)));
/// assert_eq!(Sum.of(&[u64::MAX, 1]), Some(1 << 64));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sum;

impl<V: Number> Aggregate<V> for Sum {
    type State = V::Running;
    type Output = V::Total;

    fn empty(&self) -> V::Running {
        V::Running::default()
    }

    #[inline]
    fn add(&self, sum: &mut V::Running, value: &V) {
        value.accumulate(sum, 1);
    }

    #[inline]
    fn remove(&self, sum: &mut V::Running, value: &V) {
        value.accumulate(sum, -1);
    }

    #[inline]
    fn result(&self, sum: &V::Running) -> Option<V::Total> {
        Some(V::total(sum))
    }

    fn merge(&self, total: &mut V::Running, part: &V::Running) -> bool {
        V::merge(total, part);
        true
    }
}

/// The mean, which is fractional for integers too. No values have none.
///
/// ```
/// use recant::{Float, aggregate::{Aggregate, Avg}};
///
/// assert_eq!(Avg.of(&[1, 2]), Some(Float::new(1.5)));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Avg;

impl<V: Number> Aggregate<V> for Avg {
    type State = (i64, V::Running);
    type Output = Float;

    fn empty(&self) -> Self::State {
        Default::default()
    }

    fn add(&self, (count, sum): &mut Self::State, value: &V) {
        *count += 1;
        value.accumulate(sum, 1);
    }

    fn remove(&self, (count, sum): &mut Self::State, value: &V) {
        *count -= 1;
        value.accumulate(sum, -1);
    }

    fn result(&self, (count, sum): &Self::State) -> Option<Float> {
        (*count > 0).then(|| Float::new(V::mean(sum, *count)))
    }

    fn merge(&self, total: &mut Self::State, part: &Self::State) -> bool {
        total.0 += part.0;
        V::merge(&mut total.1, &part.1);
        true
    }
}

/// The mean squared distance from the mean. It is NaN while any value is NaN or infinite.
///
/// ```
/// use recant::{Float, aggregate::{Aggregate, Variance}};
///
/// assert_eq!(Variance::Population.of(&[1, 3]), Some(Float::new(1.0)));
/// assert_eq!(Variance::Sample.of(&[1, 3]), Some(Float::new(2.0)));
/// assert_eq!(Variance::Sample.of(&[1]), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variance {
    /// Divides by n.
    Population,
    /// Divides by n − 1, so one value has none.
    Sample,
}

/// The standard deviation: the square root of the [`Variance`].
///
/// ```
/// use recant::{Float, aggregate::{Aggregate, Deviation}};
///
/// assert_eq!(Deviation::Population.of(&[1, 5]), Some(Float::new(2.0)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deviation {
    /// Divides by n.
    Population,
    /// Divides by n − 1, so one value has none.
    Sample,
}

/// The count, sum and sum of squares of a bag.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: i64,
    not_finite: i64,
    sum: Exact,
    squares: Exact,
}

impl Moments {
    fn accumulate(&mut self, value: Option<Exact>, sign: i64) {
        self.count += sign;
        match value {
            Some(value) => {
                self.squares.accumulate(value.times(&value), sign);
                self.sum.accumulate(value, sign);
            }
            None => self.not_finite += sign,
        }
    }

    fn merge(&mut self, other: &Moments) {
        self.count += other.count;
        self.not_finite += other.not_finite;
        self.sum.accumulate(other.sum.clone(), 1);
        self.squares.accumulate(other.squares.clone(), 1);
    }

    /// Hands `finish` the variance as a fraction: nΣx² − (Σx)² over n² or n(n − 1).
    fn spread(&self, of_sample: bool, finish: fn(&Exact, i128) -> f64) -> Option<Float> {
        let degrees_of_freedom = self.count - i64::from(of_sample);
        if degrees_of_freedom <= 0 {
            return None;
        }
        if self.not_finite > 0 {
            return Some(Float::new(f64::NAN));
        }
        let mut numerator = self.squares.times(&Exact::integer(self.count));
        numerator.accumulate(self.sum.times(&self.sum), -1);
        Some(Float::new(finish(&numerator, i128::from(self.count) * i128::from(degrees_of_freedom))))
    }
}

macro_rules! spread_aggregate {
    ($name:ident, $finish:expr) => {
        impl<V: Number> Aggregate<V> for $name {
            type State = Moments;
            type Output = Float;

            fn empty(&self) -> Moments {
                Moments::default()
            }
            fn add(&self, moments: &mut Moments, value: &V) {
                moments.accumulate(value.exact(), 1);
            }
            fn remove(&self, moments: &mut Moments, value: &V) {
                moments.accumulate(value.exact(), -1);
            }
            fn result(&self, moments: &Moments) -> Option<Float> {
                moments.spread(*self == $name::Sample, $finish)
            }
            fn merge(&self, total: &mut Moments, part: &Moments) -> bool {
                total.merge(part);
                true
            }
        }
    };
}

spread_aggregate!(Variance, Exact::divided_by);
spread_aggregate!(Deviation, Exact::root_of_quotient);

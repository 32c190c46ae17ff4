//! Instants and durations, with infinities and arithmetic that never wraps.

use std::fmt;
use std::ops::{Add, Neg, Sub};

use serde::{Deserialize, Serialize};

/// An instant: an `i64` tick, −∞ or ∞.
///
/// `i64::MIN` and `i64::MAX` stand for the infinities. A sum that would pass one becomes it.
///
/// ```
/// use recant::{Span, Time};
///
/// assert_eq!(Time::new(5) + Span::new(2), Time::new(7));
/// assert_eq!(Time::new(5) + Span::new(i64::MAX - 1), Time::INFINITY);
/// assert_eq!(Time::INFINITY - Span::new(2), Time::INFINITY);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub(super) i64);

/// A duration in ticks. It may be negative or infinite.
///
/// ```
/// use recant::Span;
///
/// assert_eq!(Span::new(5) + -Span::new(7), Span::new(-2));
/// assert_eq!(Span::INFINITY.ticks(), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(i64);

macro_rules! extended_integer {
    ($name:ident) => {
        impl $name {
            /// Less than every other value.
            pub const NEG_INFINITY: Self = Self(i64::MIN);
            /// Greater than every other value.
            pub const INFINITY: Self = Self(i64::MAX);

            /// So many ticks.
            #[inline]
            pub const fn new(ticks: i64) -> Self {
                Self(ticks)
            }

            /// The number of ticks, or `None` for an infinity.
            #[inline]
            pub const fn ticks(self) -> Option<i64> {
                if self.is_finite() { Some(self.0) } else { None }
            }

            /// Whether this is neither infinity.
            #[inline]
            pub const fn is_finite(self) -> bool {
                self.0 != i64::MIN && self.0 != i64::MAX
            }
        }

        impl From<i64> for $name {
            #[inline]
            fn from(ticks: i64) -> Self {
                Self(ticks)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    Self::NEG_INFINITY => f.pad("-inf"),
                    Self::INFINITY => f.pad("inf"),
                    Self(ticks) => fmt::Display::fmt(&ticks, f),
                }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

extended_integer!(Time);
extended_integer!(Span);

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// One tick, the shortest positive span.
    pub const TICK: Self = Self(1);
}

impl Neg for Span {
    type Output = Span;

    #[inline]
    fn neg(self) -> Span {
        match self {
            Self::NEG_INFINITY => Self::INFINITY,
            Self::INFINITY => Self::NEG_INFINITY,
            Self(ticks) => Self(-ticks),
        }
    }
}

impl Time {
    /// The number of ticks, where the infinities are `i64::MIN` and `i64::MAX`.
    #[inline]
    pub fn raw(self) -> i64 {
        self.0
    }

    /// This instant if it is a multiple of `ticks`, which is positive, or else the next that is.
    pub(crate) fn next_multiple_of(self, ticks: i64) -> Time {
        self.ticks().map_or(self, |own| self + Span((-own).rem_euclid(ticks)))
    }

    /// How long after `earlier` this is. It is infinite if either instant is.
    pub fn since(self, earlier: Time) -> Span {
        self.ticks().zip(earlier.ticks()).map_or(Span::INFINITY, |(later, earlier)| Span(later.saturating_sub(earlier)))
    }

    #[cold]
    fn add_at_the_edge(self, span: Span) -> Time {
        match (self.is_finite(), span.is_finite()) {
            (_, false) => Time(span.0),
            (false, true) => self,
            (true, true) => Time(self.0.saturating_add(span.0)),
        }
    }
}

/// An infinite span outweighs an infinite instant: what lasts for ever from −∞ ends at ∞.
impl Add<Span> for Time {
    type Output = Time;

    #[inline]
    fn add(self, span: Span) -> Time {
        match self.0.checked_add(span.0) {
            Some(sum) if self.is_finite() && span.is_finite() => Time(sum),
            _ => self.add_at_the_edge(span),
        }
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    #[inline]
    fn sub(self, span: Span) -> Time {
        match self.0.checked_sub(span.0) {
            Some(difference) if self.is_finite() && span.is_finite() => Time(difference),
            _ => self.add_at_the_edge(-span),
        }
    }
}

/// Where the two are opposite infinities, the right one stands.
impl Add for Span {
    type Output = Span;

    fn add(self, other: Span) -> Span {
        Span((Time(self.0) + other).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates_at_both_infinities() {
        assert_eq!(Time::new(i64::MAX - 1) + Span::new(9), Time::INFINITY);
        assert_eq!(Time::new(i64::MIN + 1) - Span::new(9), Time::NEG_INFINITY);
        assert_eq!(Time::NEG_INFINITY + Span::new(9), Time::NEG_INFINITY);
        assert_eq!(Time::NEG_INFINITY + Span::INFINITY, Time::INFINITY);
        assert_eq!(Time::new(3) - Span::INFINITY, Time::NEG_INFINITY);
        assert_eq!(Time::new(3) - Span::NEG_INFINITY, Time::INFINITY);
    }
}

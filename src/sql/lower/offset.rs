//! What the planner knows of how a column's value relates to its event's start.
//!
//! This is what lets it free state: the rows with one `window_start` all start at once, and a bound on
//! `b.ts - a.ts` is a bound on how far apart partners start.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::data::time::MICROS_PER_DAY;
use crate::data::{Arithmetic, Type, Value};
use crate::model::Span;
use crate::sql::expr::{EQUALS, Expr, Function};

/// Stands for no bound. It is beyond any sum of the constants in a script.
pub(super) const FAR: i128 = 1 << 100;

pub(super) fn is_near(ticks: i128) -> bool {
    ticks.abs() < FAR / 2
}

pub(super) fn span_of(ticks: i128) -> Span {
    Span::new(ticks.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// For a span that is not negative.
pub(super) fn ticks_of(span: Span) -> i128 {
    span.ticks().map_or(FAR, i128::from)
}

/// How far apart events start whose values are equal in all these columns.
pub(super) fn least_spread(columns: impl Iterator<Item = Offset>) -> Span {
    span_of(columns.map(|offset| offset.spread).min().unwrap_or(FAR))
}

/// An event starts from `least` to `most` ticks after the value, which is NULL only if it starts at −∞.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Offset {
    pub least: i128,
    pub most: i128,
    /// Events with equal values start at most this far apart.
    pub spread: i128,
}

impl Offset {
    pub const UNKNOWN: Offset = Offset::between(-FAR, FAR);
    pub const START: Offset = Offset::between(0, 0);

    pub const fn between(least: i128, most: i128) -> Offset {
        Offset { least, most, spread: most - least }
    }

    pub fn exact(self) -> Option<i64> {
        i64::try_from(self.least).ok().filter(|_| self.least == self.most)
    }

    /// After each event has been made to start from `least` to `most` ticks later.
    pub fn delayed(self, least: i128, most: i128) -> Offset {
        let spread = (self.spread + (most - least).max(0)).min(FAR);
        Offset { least: self.least + least, most: (self.most + most).min(FAR), spread }
    }

    /// Of the events of two streams together.
    pub fn hull(self, other: Offset) -> Offset {
        Offset::between(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn of(expr: &Expr, columns: &BTreeMap<usize, Offset>) -> Offset {
        let rounded_down = |time: &Expr, unit: i64| {
            let Offset { least, most, .. } = Offset::of(time, columns);
            Offset::between(least, most + i128::from(unit) - 1)
        };
        match expr {
            Expr::Column(column) => columns.get(column).copied().unwrap_or(Offset::UNKNOWN),
            Expr::Call(Function::Floor(unit), time) => rounded_down(&time[0], unit.longest()),
            Expr::Call(Function::Cast { from: Type::Timestamp, to: Type::Date, .. }, time) => {
                rounded_down(&time[0], MICROS_PER_DAY)
            }
            _ => match Sum::of(expr, None) {
                Sum { terms, constant } if terms.len() == 1 && terms[0].0 == 1 && terms[0].1 != expr => {
                    Offset::of(terms[0].1, columns).delayed(-constant, -constant)
                }
                _ => Offset::UNKNOWN,
            },
        }
    }
}

/// Integers, times and intervals, added up. Each term has its sign.
pub(super) struct Sum<'e> {
    pub terms: Vec<(i128, &'e Expr)>,
    pub constant: i128,
}

impl<'e> Sum<'e> {
    fn of(expr: &'e Expr, less: Option<&'e Expr>) -> Sum<'e> {
        let mut sum = Sum { terms: Vec::new(), constant: 0 };
        let mut to_visit = Vec::from_iter(less.map(|less| (-1, less)).into_iter().chain([(1, expr)]));
        while let Some((sign, expr)) = to_visit.pop() {
            match expr {
                Expr::Literal(Value::Integer(ticks)) => sum.constant += sign * i128::from(*ticks),
                Expr::Call(Function::Arithmetic { operator, result, .. }, operands)
                    if matches!(operator, Arithmetic::Add | Arithmetic::Subtract)
                        && !matches!(result, Type::Double | Type::Decimal { .. }) =>
                {
                    let second = if *operator == Arithmetic::Add { sign } else { -sign };
                    to_visit.extend([(second, &operands[1]), (sign, &operands[0])]);
                }
                _ => sum.terms.push((sign, expr)),
            }
        }
        sum
    }

    /// The sums that are not positive wherever `condition` holds, if their terms are whole and not NULL.
    pub fn limited_by(condition: &'e Expr) -> Vec<Sum<'e>> {
        let Expr::Call(function, operands) = condition else { return Vec::new() };
        let at_most = |lesser: usize, gap: i128| {
            let sum = Sum::of(&operands[lesser], Some(&operands[1 - lesser]));
            Sum { constant: sum.constant + gap, ..sum }
        };
        match *function {
            Function::And => operands.iter().flat_map(Sum::limited_by).collect(),
            EQUALS | Function::Same => vec![at_most(0, 0), at_most(1, 0)],
            Function::Compare(Ordering::Less, true) => vec![at_most(0, 1)],
            Function::Compare(Ordering::Greater, false) => vec![at_most(0, 0)],
            Function::Compare(Ordering::Greater, true) => vec![at_most(1, 1)],
            Function::Compare(Ordering::Less, false) => vec![at_most(1, 0)],
            _ => Vec::new(),
        }
    }
}

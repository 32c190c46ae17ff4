//! SQL's values, types and times, which `sql`, `io` and `lab` share.

pub(crate) mod decimal;
pub(crate) mod time;
pub(crate) mod value;

pub(crate) use time::{Duration, Scale};
pub(crate) use value::{Row, Type, Value};

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

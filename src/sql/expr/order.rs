//! The order that an ORDER BY gives rows.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};
use sqlparser::ast::{self, OrderBySort, Spanned};

use crate::data::{Row, Value};
use crate::sql::error::{Result, SqlError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Direction {
    pub is_descending: bool,
    pub(crate) nulls_first: bool,
}

/// Where a value stands. Those of one column sort as its direction says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Place {
    First,
    Ascending(Value),
    Descending(Reverse<Value>),
    Last,
}

/// A row behind its places in an order. Those that tie there sort by their values.
pub(crate) type Placed = (Vec<Place>, Row);

/// What follows a key in ORDER BY.
impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.is_descending, self.nulls_first) {
            (false, true) => "",
            (false, false) => " NULLS LAST",
            (true, false) => " DESC",
            (true, true) => " DESC NULLS FIRST",
        })
    }
}

impl Direction {
    /// NULL is the least value unless it is said to be otherwise, as in Flink.
    pub(crate) fn of(key: &ast::OrderByExpr) -> Result<Direction> {
        let is_descending = match key.options.sort {
            None | Some(OrderBySort::Asc) if key.with_fill.is_none() => false,
            Some(OrderBySort::Desc) if key.with_fill.is_none() => true,
            _ => return Err(SqlError::unsupported(key.span(), "this kind of order").help("write ASC or DESC")),
        };
        Ok(Direction { is_descending, nulls_first: key.options.nulls_first.unwrap_or(!is_descending) })
    }

    /// The places of as many of `values` as there are directions.
    pub fn places(directions: &[Direction], values: impl IntoIterator<Item = Value>) -> Vec<Place> {
        let place = |(direction, value): (&Direction, Value)| match value {
            Value::Null if direction.nulls_first => Place::First,
            Value::Null => Place::Last,
            _ if direction.is_descending => Place::Descending(Reverse(value)),
            _ => Place::Ascending(value),
        };
        directions.iter().zip(values).map(place).collect()
    }
}

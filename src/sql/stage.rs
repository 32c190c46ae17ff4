//! Rows on their way through a SELECT, with the filters that are still to be applied to them.
//!
//! Every column that a SELECT can read has a number of its own. A stage knows where each of those that it
//! has is in its rows, so that filter and projection become one `flat_map`.

use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;

use super::expr::{Columns, Expr, Function, columns_of, evaluate_all, read_all};
use super::offset::{Offset, Sum, least_spread};
use super::relation::{Origin, Relation};
use super::value::heap_bytes;
use super::{Row, Value};
use crate::aggregate::Aggregate;
use crate::model::{Data, Time};
use crate::stream::{Facts, Stream};

/// A part of a WHERE or ON, with its text for `explain`.
#[derive(Clone)]
pub(super) struct Condition {
    pub expr: Expr,
    pub label: String,
}

pub(super) fn read_by<'c>(conditions: impl IntoIterator<Item = &'c Condition>) -> Columns {
    columns_of(conditions.into_iter().map(|condition| &condition.expr))
}

#[derive(Clone)]
pub(super) struct Stage {
    pub stream: Stream<Row>,
    /// How many values a row has.
    pub width: usize,
    /// How to read each column from a row here.
    pub layout: BTreeMap<usize, Expr>,
    pub offsets: BTreeMap<usize, Offset>,
    pub conditions: Vec<Condition>,
    pub origin: Origin,
}

/// SQL's text, cut to a length that suits a line.
pub(super) fn label(sql: impl Display) -> String {
    let text = sql.to_string();
    text.char_indices().nth(100).map_or(text.clone(), |(cut, _)| format!("{}…", &text[..cut]))
}

pub(super) fn as_exprs(columns: &[usize]) -> Vec<Expr> {
    columns.iter().copied().map(Expr::Column).collect()
}

impl Stage {
    /// Rows that hold these columns, in this order.
    pub fn new(stream: Stream<Row>, columns: impl IntoIterator<Item = (usize, Offset)>) -> Stage {
        let (layout, offsets): (BTreeMap<_, _>, _) = (0..)
            .zip(columns)
            .map(|(place, (column, offset))| ((column, Expr::Column(place)), (column, offset)))
            .unzip();
        Stage { stream, width: layout.len(), layout, offsets, conditions: Vec::new(), origin: Origin::Other }
    }

    pub fn one_empty_row() -> Stage {
        Stage::new(Stream::constant([Row::new()]), [])
    }

    /// A relation whose columns are numbered from `first`, and followed by its `valid_start`.
    pub fn of(relation: &Relation, first: usize) -> Stage {
        let columns = (first..).zip(relation.columns.iter().map(|column| column.offset));
        let stage = Stage { origin: relation.origin.clone(), ..Stage::new(relation.stream.clone(), columns) };
        stage.with_start(first + relation.columns.len())
    }

    /// Lets `column` read the start that events have here.
    pub fn with_start(mut self, column: usize) -> Stage {
        self.layout.insert(column, Expr::Start);
        self.offsets.insert(column, Offset::START);
        self
    }

    /// Adds conditions. One that limits a rank also keeps the ranking from going further.
    pub fn require(mut self, conditions: impl IntoIterator<Item = Condition>) -> Stage {
        self.conditions.extend(conditions);
        let filter = self.filter();
        if let Origin::Ranks { column, limit, limited } = &mut self.origin {
            let limits = Sum::limited_by(&filter).into_iter().filter(|sum| sum.terms == [(1, &Expr::Column(*column))]);
            let lowest = limits.map(|sum| (-sum.constant).max(0)).min().and_then(|lowest| u64::try_from(lowest).ok());
            if let Some(lowest) = lowest.filter(|lowest| lowest < limit) {
                (self.stream, *limit) = (limited(lowest), lowest);
            }
        }
        self
    }

    /// Whether this stage has every column that `expr` reads.
    pub fn covers(&self, expr: &Expr) -> bool {
        !expr.any(|part| matches!(part, Expr::Column(column) if !self.layout.contains_key(column)))
    }

    pub fn among(&self, columns: &Columns) -> Vec<usize> {
        self.layout.keys().copied().filter(|column| columns.contains(column)).collect()
    }

    pub fn offset(&self, expr: &Expr) -> Offset {
        Offset::of(expr, &self.offsets)
    }

    /// These columns, once events have been made to start from `least` to `most` ticks later.
    pub fn delayed(&self, columns: &[usize], least: i128, most: i128) -> Vec<(usize, Offset)> {
        columns.iter().map(|&column| (column, self.offset(&Expr::Column(column)).delayed(least, most))).collect()
    }

    /// The expression as it reads a row here.
    pub fn local(&self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |part| if let Expr::Column(column) = part { self.layout.get(column).cloned() } else { None })
    }

    pub fn localize(&self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.local(expr)).collect()
    }

    pub fn filter(&self) -> Expr {
        Expr::call(Function::And, self.conditions.iter().map(|condition| self.local(&condition.expr)).collect())
    }

    fn describe(&self, action: &str) -> String {
        match self.conditions.iter().map(|condition| &condition.label).join(" AND ") {
            filter if filter.is_empty() => action.to_owned(),
            filter => format!("keep {}; {action}", label(filter)),
        }
    }

    /// The rows that pass the conditions, as the values of `exprs`.
    pub fn rows(&self, exprs: &[Expr], action: &str) -> Stream<Row> {
        let (filter, exprs) = (self.filter(), self.localize(exprs));
        if self.conditions.is_empty() && exprs.iter().cloned().eq((0..self.width).map(Expr::Column)) {
            return self.stream.clone();
        }
        let heap_bytes = heap_bytes(exprs.len());
        let project =
            move |row: Row, start| filter.holds(&row, start)?.then(|| evaluate_all(&exprs, &row, start)).transpose();
        computed(&self.stream, self.describe(action), project).assuming(|facts| facts.heap_bytes = heap_bytes)
    }

    /// The same as a stage with no conditions, whose rows hold just these columns.
    pub fn narrowed(&self, columns: &[usize], action: &str) -> Stage {
        Stage::new(self.rows(&as_exprs(columns), action), self.delayed(columns, 0, 0))
    }

    /// The rows that pass the conditions, each split into a key and a value. Those with a NULL among the
    /// first `never_null` keys are left out.
    pub fn keyed(&self, keys: &[Expr], values: &[Expr], never_null: usize, action: &str) -> Stream<(Row, Row)> {
        let key_spread = least_spread(keys.iter().map(|key| self.offset(key)));
        let (key_heap_bytes, heap_bytes) = (heap_bytes(keys.len()), heap_bytes(values.len()));
        let (filter, keys, values) = (self.filter(), self.localize(keys), self.localize(values));
        let split = move |row: Row, start| {
            if !filter.holds(&row, start)? {
                return Ok(None);
            }
            let key = evaluate_all(&keys, &row, start)?;
            if key[..never_null].iter().any(Value::is_null) {
                return Ok(None);
            }
            Ok(Some((key, evaluate_all(&values, &row, start)?)))
        };
        computed(&self.stream, self.describe(action), split)
            .assuming(|facts| *facts = Facts { key_spread, key_heap_bytes, heap_bytes, ..*facts })
    }

    /// A faster `reduce` of what [`keyed`](Self::keyed) gives, if that has panes and computes no key or value.
    pub fn reduce_as_read<A: Aggregate<Row>>(
        &self,
        keys: &[Expr],
        values: &[Expr],
        action: &str,
        aggregate: A,
    ) -> Option<Stream<(Row, A::Output)>> {
        let facts = self.keyed(keys, values, 0, action).facts();
        let (filter, keys, values) = (self.filter(), self.localize(keys), self.localize(values));
        if !facts.has_panes() || keys.iter().chain(&values).any(|expr| matches!(expr, Expr::Call(..))) {
            return None;
        }
        let keep = move |row: Row, start| Ok(filter.holds(&row, start)?.then_some(row));
        let rows = if self.conditions.is_empty() {
            self.stream.clone()
        } else {
            computed(&self.stream, self.describe(action), keep)
        };
        let reader =
            |leaves: Vec<Expr>| move |row: &Row, start: Time, part: &mut Row| read_all(&leaves, row, start, part);
        Some(rows.reduce_split(facts, (reader(keys), reader(values)), aggregate))
    }
}

/// A `flat_map` whose errors say which part of the query they arose in.
pub(super) fn computed<R: Data, S: Data>(
    input: &Stream<R>,
    description: String,
    compute: impl Fn(R, Time) -> Result<Option<S>, String> + Send + Sync + 'static,
) -> Stream<S> {
    let place = description.clone();
    input
        .flat_map_with_start(move |row, start| compute(row, start).map_err(|why| format!("{why}, in `{place}`")))
        .labelled(description)
}

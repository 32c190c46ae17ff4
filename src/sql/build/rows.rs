//! Filters rows, computes their values, and splits them by key. Each does its filter in the same `flat_map`.

use itertools::Itertools;

use super::Builder;
use crate::data::value::heap_bytes;
use crate::data::{Row, Value};
use crate::model::{Data, Time};
use crate::sql::expr::{Direction, Expr, Function, Place, Placed, evaluate_all};
use crate::sql::parse::label;
use crate::sql::plan::physical::{Filtered, Keyed, Sorted, Timed};
use crate::stream::{Facts, Stream};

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

/// Says that a stream's rows have `width` values, and no key beside them.
pub(super) fn unkeyed(rows: Stream<Row>, width: usize) -> Stream<Row> {
    rows.assuming(|facts| *facts = Facts { heap_bytes: heap_bytes(width), key_heap_bytes: 0, ..*facts })
}

impl Filtered {
    pub(super) fn filter(&self) -> Expr {
        Expr::call(Function::And, self.conditions.iter().map(|condition| condition.expr.clone()).collect())
    }

    pub(super) fn describe(&self, action: &str) -> String {
        match self.conditions.iter().map(|condition| &condition.label).join(" AND ") {
            filter if filter.is_empty() => action.to_owned(),
            filter => format!("keep {}; {action}", label(filter)),
        }
    }
}

impl Builder {
    pub(super) fn project(&self, rows: &Filtered, exprs: &[Expr], action: &str) -> Stream<Row> {
        let heap_bytes = heap_bytes(exprs.len());
        let filter = rows.filter();
        let exprs = exprs.to_vec();
        let project =
            move |row: Row, start| filter.holds(&row, start)?.then(|| evaluate_all(&exprs, &row, start)).transpose();
        computed(self.stream(rows.input), rows.describe(action), project)
            .assuming(|facts| facts.heap_bytes = heap_bytes)
    }

    pub fn keyed(&self, keyed: &Keyed) -> Stream<(Row, Row)> {
        let Keyed { rows, keys, values, never_null, key_spread, schema, label } = keyed.clone();
        let key_heap_bytes = heap_bytes(keys.len());
        let heap_bytes = heap_bytes(values.len());
        let filter = rows.filter();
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
        computed(self.stream(rows.input), rows.describe(&label), split)
            .assuming(|facts| *facts = Facts { key_spread, key_heap_bytes, heap_bytes, ..*facts })
            .with_schema(schema)
    }

    /// The values by key, behind their places in the order, in whatever `hold` puts them in.
    pub(super) fn sorted<V: Data>(&self, sorted: &Sorted, hold: fn(Row) -> V) -> Stream<(Row, (Vec<Place>, V))> {
        let directions = sorted.directions.clone();
        let width = sorted.rows.values.len() - directions.len();
        let place = move |mut row: Row| (Direction::places(&directions, row.drain(width..)), hold(row));
        self.keyed(&sorted.rows).map_values(place).labelled("put them in order")
    }

    /// The same, each beside its time.
    pub(super) fn timed(&self, timed: &Timed) -> Stream<(Row, (Time, Placed))> {
        let rows = self.sorted(&timed.rows, std::convert::identity);
        let reach = timed.reach;
        let take_time = move |(key, (places, mut row)): (Row, Placed), _| match row
            .pop()
            .as_ref()
            .and_then(Value::integer)
            .map(Time::new)
        {
            Some(time) if time.is_finite() && (time + reach).is_finite() => Ok(Some((key, (time, (places, row))))),
            Some(_) => Err("the time is too near the end of its range".into()),
            None => Err("the time is NULL".into()),
        };
        computed(&rows, format!("order by {}", timed.label), take_time).assuming(|facts| *facts = rows.facts())
    }

    pub(super) fn versions(&self, rows: &Keyed, tombstone: Option<usize>, width: usize) -> Stream<Row> {
        let rows = self.keyed(rows);
        let versions =
            rows.clip_with_tombstones(move |row| tombstone.is_some_and(|place| row[place] == Value::Boolean(true)));
        // All of a static table's rows start at once, so each key has one version.
        let facts = if rows.facts().timeless {
            Facts { insert_only: false, ..rows.facts().without_key() }
        } else {
            versions.facts()
        };
        versions
            .map(move |(_, mut row)| {
                row.truncate(width);
                row
            })
            .assuming(|known| *known = Facts { key_heap_bytes: 0, ..facts })
            .labelled("take the rows")
    }
}

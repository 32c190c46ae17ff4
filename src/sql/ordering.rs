//! Readies a stage's rows for an operator to which their order matters.

use super::expr::Expr;
use super::order::{Direction, Place, Placed};
use super::relation::Origin;
use super::stage::{Stage, computed};
use super::{Row, Value};
use crate::model::{Data, Span, Time};
use crate::stream::Stream;

impl Stage {
    /// The rows as OVER reads them, and whether they never end and `order` is that of their starts. In the order of
    /// a table's own time, a row still counts after it has ended.
    pub fn for_over(mut self, order: &[(Expr, Direction)]) -> (Stage, bool) {
        let Some((key, direction)) = order.first().filter(|(_, direction)| !direction.is_descending) else {
            return (self, false);
        };
        let (offset, is_table) = (self.offset(key), matches!(self.origin, Origin::Table));
        if is_table && offset.least == 0 && !self.stream.facts().is_endless() {
            self.stream = self.stream.inserts();
        }
        let facts = self.stream.facts();
        // The key is NULL for a start of −∞, which a table's time column never is.
        let places_nulls = direction.nulls_first || (is_table && self.local(key) != Expr::Start);
        (self, offset.exact().is_some() && places_nulls && facts.is_endless() && !facts.timeless)
    }

    /// The `values` by partition, behind their places in `order`.
    pub fn placed(
        &self,
        partition: &[Expr],
        order: &[(Expr, Direction)],
        values: &[Expr],
        label: &str,
    ) -> Stream<(Row, Placed)> {
        self.placed_as(partition, order, values, label, std::convert::identity)
    }

    /// The same, with the values in whatever `hold` puts them in.
    pub fn placed_as<V: Data>(
        &self,
        partition: &[Expr],
        order: &[(Expr, Direction)],
        values: &[Expr],
        label: &str,
        hold: fn(Row) -> V,
    ) -> Stream<(Row, (Vec<Place>, V))> {
        let (keys, directions): (Vec<Expr>, Vec<Direction>) = order.iter().cloned().unzip();
        let rows = self.keyed(partition, &[values, &keys].concat(), 0, &format!("take the values for {label}"));
        let width = values.len();
        let placed =
            rows.map_values(move |mut row: Row| (Direction::places(&directions, row.drain(width..)), hold(row)));
        placed.labelled("put them in order")
    }

    /// The same, each beside its `time`, for rows that do not start then. Time must go on for `reach` after it.
    pub fn timed(
        &self,
        partition: &[Expr],
        (time, label): (&Expr, &str),
        reach: Span,
        order: &[(Expr, Direction)],
        values: &[Expr],
    ) -> Stream<(Row, (Time, Placed))> {
        let rows = self.placed(partition, order, &[values, std::slice::from_ref(time)].concat(), label);
        let timed = computed(&rows, format!("order by {label}"), move |(key, (places, mut row)): (Row, Placed), _| {
            match row.pop().as_ref().and_then(Value::integer).map(Time::new) {
                Some(time) if time.is_finite() && (time + reach).is_finite() => Ok(Some((key, (time, (places, row))))),
                Some(_) => Err("the time is too near the end of its range".into()),
                None => Err("the time is NULL".into()),
            }
        });
        timed.assuming(|facts| *facts = rows.facts())
    }
}

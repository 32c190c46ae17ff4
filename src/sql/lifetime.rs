//! The table functions that change lifetimes, and the proofs of how far back they reach.

use sqlparser::ast::{self, Ident, Spanned};

use super::bind::{Binder, Name, VALID_END, VALID_START};
use super::error::{Result, SqlError};
use super::expr::{Expr, Linear, instant_value};
use super::offset::{FAR, Offset};
use super::planner::Planner;
use super::relation::{Column, Relation};
use super::stage::label;
use super::typing::Typed;
use super::{Row, Type, Value};
use crate::model::{Span, Time};
use crate::stream::{Ends, Stream};

impl Planner<'_> {
    pub(super) fn moving(
        &self,
        input: Relation,
        length: &ast::Expr,
        place: sqlparser::tokenizer::Span,
    ) -> Result<Relation> {
        refuse_static(&input, place)?;
        let stream = input.stream.moving(self.positive_duration(length)?);
        Ok(Relation::new(stream.labelled(format!("[start, start + {})", label(length))), input.columns))
    }

    /// A NULL bound is no bound.
    pub(super) fn slice(&self, input: Relation, from: &ast::Expr, until: &ast::Expr) -> Result<Relation> {
        let bound = |expr: &ast::Expr, if_null: Time| {
            let convert =
                |value: Typed| if value.of_type == Type::Null { Ok(value.expr) } else { self.as_instant(value, expr) };
            Ok(Binder::constant(expr, convert)?.integer().map_or(if_null, Time::new))
        };
        let (first, end) = (bound(from, Time::NEG_INFINITY)?, bound(until, Time::INFINITY)?);
        if first >= end {
            return Err(SqlError::new(until.span(), "a slice must end after it begins").help("swap its bounds"));
        }
        let stream = input.stream.slice(first, end).labelled(format!("within [{}, {})", label(from), label(until)));
        Ok(input.recut(stream, if first.is_finite() { FAR } else { 0 }))
    }

    /// Each event from its end on, with its start and end as two more columns. With `keeps_endless`,
    /// one that never ends is there since −∞, an instant that no end can be and that reads as NULL.
    pub(super) fn deletes(&self, input: Relation, keeps_endless: bool) -> Relation {
        let with_start = append_start(&input.stream).labelled("note the start");
        let moved = if keeps_endless {
            let facts = with_start.facts().of_any_lifetime(Ends::Never, Span::INFINITY);
            let end_as_start =
                |_: &Row, _, end: Time| (if end.is_finite() { end } else { Time::NEG_INFINITY }, Time::INFINITY);
            with_start.alter(facts, end_as_start).labelled("to read the end")
        } else {
            with_start.deletes()
        };
        let mut columns = untracked(input.columns);
        for (name, offset) in [(VALID_START, Offset::UNKNOWN), (VALID_END, Offset::START)] {
            // A column of the table's own keeps its name.
            let name = if columns.iter().any(|column| column.name == name) { "" } else { name };
            columns.push(Column { in_wildcard: false, ..Column::new(name, self.scale.instant_type(), offset) });
        }
        Relation::new(append_start(&moved).labelled("note the end"), columns)
    }

    pub(super) fn alter_lifetime(
        &self,
        input: Relation,
        table: Option<&Ident>,
        new_start: &ast::Expr,
        duration: &ast::Expr,
    ) -> Result<Relation> {
        let (width, facts) = (input.columns.len(), input.stream.facts());
        let (end_column, mut scope) = (Expr::Column(width + 1), self.scope(&input, table, 0));
        if !input.columns.iter().any(|column| column.name == VALID_END) {
            let (table, value) = (
                table.map(|table| table.value.clone()),
                Typed { expr: end_column.clone(), of_type: self.scale.instant_type() },
            );
            scope.push(Name { table, name: VALID_END.into(), value, in_wildcard: false, unqualified: true });
        }
        let place = new_start.span();
        let action = format!("[{}, + {})", label(new_start), label(duration));
        let (new_start, duration) = (self.instant(&scope, new_start)?, self.duration(&scope, duration)?);

        let linear = |expr: &Expr| {
            expr.linear(&|index| match input.columns.get(index) {
                Some(column) => Linear::before_start(column.offset.exact()?),
                None => Some(Linear { start: (index == width).into(), end: (index > width).into(), constant: 0 }),
            })
        };
        let past = |linear: Option<Linear>, start: i64, end: i64| {
            linear.filter(|linear| (linear.start, linear.end) == (start, end)).map(|linear| Span::new(linear.constant))
        };
        let (past_start, past_end) = (past(linear(&new_start), 1, 0), past(linear(&new_start), 0, 1));
        let end_past_end =
            past(linear(&new_start).zip(linear(&duration)).and_then(|(start, length)| start.plus(length, 1)), 0, 1);
        let reads_end = [&new_start, &duration].iter().any(|expr| expr.any(|part| *part == end_column));

        if past_start.is_some() && end_past_end.is_none() {
            refuse_static(&input, place)?;
        }

        let mut columns = input.columns.clone();
        for column in &mut columns {
            let by = past_start.and_then(Span::ticks).map(i128::from);
            column.offset = by.map_or(Offset::UNKNOWN, |by| column.offset.delayed(by, by));
        }
        let stream = if let (Some(start_by), Some(end_by)) = (past_start, end_past_end) {
            let facts = facts.of_any_lifetime(facts.ends, (-start_by).max(-end_by));
            input
                .stream
                .shiftable_by(start_by)
                .alter(facts, move |_, start, end| (start + start_by, end + end_by))
                .labelled(action)
        } else {
            let (rows, reach) = match (reads_end, past_start, past_end) {
                (false, ..) if facts.timeless => (append_start(&input.stream).labelled("note the start"), Span::ZERO),
                (false, by, _) => {
                    (append_start(&input.stream).labelled("note the start"), by.map_or(Span::INFINITY, |by| -by))
                }
                (true, _, by) => (self.deletes(input, by.is_none()).stream, by.map_or(Span::ZERO, |by| -by)),
            };
            computed_lifetimes(&rows, width, NewLifetime { new_start, duration, past_start, reads_end }, reach, action)
        };
        Ok(Relation::new(stream, columns))
    }
}

/// The arguments of ALTER_LIFETIME, over a row followed by its old start and, if they read it, its end.
struct NewLifetime {
    new_start: Expr,
    duration: Expr,
    /// The new start is this long after the old. That holds for −∞ too, where the expression is NULL.
    past_start: Option<Span>,
    reads_end: bool,
}

impl NewLifetime {
    /// `None` if the new start is an end that has not come.
    fn of(&self, row: &Row, width: usize) -> std::result::Result<Option<[Time; 2]>, String> {
        let value = |expr: &Expr| expr.evaluate(row, Time::NEG_INFINITY).map(|value| value.integer());
        let start = match value(&self.new_start)?.map(Time::new) {
            Some(start) if start.is_finite() => start,
            Some(_) => return Err("the new start of ALTER_LIFETIME passes the range of time".into()),
            None if self.past_start.is_some() => Time::NEG_INFINITY,
            None if self.reads_end && row[width + 1].is_null() => return Ok(None),
            None => return Err("the new start of ALTER_LIFETIME is NULL".into()),
        };
        Ok(Some([start, start + value(&self.duration)?.map_or(Span::INFINITY, Span::new)]))
    }
}

/// Works out each lifetime in a `flat_map`, where an error can be retracted, and then applies it.
fn computed_lifetimes(
    rows: &Stream<Row>,
    width: usize,
    lifetime: NewLifetime,
    reach: Span,
    action: String,
) -> Stream<Row> {
    let ends = match lifetime.duration {
        Expr::Literal(Value::Null) => Ends::Never,
        Expr::Literal(_) => Ends::Always,
        _ => Ends::Maybe,
    };
    let timed = rows.try_flat_map(move |mut row| {
        let times = lifetime.of(&row, width)?;
        row.truncate(width);
        Ok::<_, String>(times.map(|times| (times, row)))
    });
    let facts = rows.facts().of_lifetime_from_start(ends, reach);
    let altered = timed.labelled("compute the lifetime").alter(facts, |&([start, end], _), _, _| (start, end));
    altered.labelled(action).map(|(_, row)| row).labelled("drop the lifetime")
}

/// A lifetime counted from −∞ is over at once, so every row would vanish.
fn refuse_static(input: &Relation, place: sqlparser::tokenizer::Span) -> Result<()> {
    if !input.stream.facts().timeless {
        return Ok(());
    }
    Err(SqlError::new(place, "a static table has no starts for a lifetime to count from")
        .help("name its time column with 'valid.start' or a WATERMARK"))
}

fn append_start(stream: &Stream<Row>) -> Stream<Row> {
    stream.map_with_start(|mut row, start| {
        row.push(instant_value(start));
        row
    })
}

fn untracked(columns: Vec<Column>) -> Vec<Column> {
    columns.into_iter().map(|column| Column { offset: Offset::UNKNOWN, ..column }).collect()
}

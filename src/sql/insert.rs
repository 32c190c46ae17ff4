//! INSERT INTO: fits rows to a table's columns, be they a sink's results or an input's VALUES.

use itertools::Itertools;
use sqlparser::ast::{self, Ident, Spanned};
use sqlparser::tokenizer::Span;

use super::bind::{Binder, named};
use super::error::{Result, SqlError};
use super::expr::{Expr, evaluate_all};
use super::relation::Relation;
use super::sets::{check_width, span_of_row};
use super::stage::{Stage, computed};
use super::typing::{Typed, mismatch};
use super::{Row, Table, TableColumn, Type};
use crate::model::Time;
use crate::stream::Stream;

pub(super) struct Target {
    pub table: usize,
    /// The columns that are given, in the order given.
    columns: Vec<usize>,
    span: Span,
}

impl Target {
    pub fn new(tables: &[Table], name: &Ident, listed: &[Ident]) -> Result<Target> {
        let unknown = || SqlError::unknown(name.span, "table", &name.value, tables.iter().map(|table| &*table.name));
        let &(index, table) =
            named(tables.iter().enumerate(), &name.value, |(_, table)| &table.name).first().ok_or_else(unknown)?;
        let mut columns = if listed.is_empty() { (0..table.columns.len()).collect() } else { Vec::new() };
        for column in listed {
            match named(table.columns.iter().enumerate(), &column.value, |(_, column)| &column.name).first() {
                Some((index, _)) if !columns.contains(index) => columns.push(*index),
                Some(_) => return Err(SqlError::new(column.span, "this column is named twice").help("remove one")),
                None => {
                    return Err(SqlError::unknown(
                        column.span,
                        "column",
                        &column.value,
                        table.columns.iter().map(|column| &*column.name),
                    ));
                }
            }
        }
        Ok(Target { table: index, columns, span: name.span })
    }

    /// A value for each of the table's columns. Those not given are NULL.
    fn assign(&self, table: &Table, values: Vec<(Typed, Span)>) -> Result<Vec<Expr>> {
        let mut exprs = vec![Expr::NULL; table.columns.len()];
        for (&index, (value, span)) in self.columns.iter().zip(values) {
            let (TableColumn { name, of_type: to, .. }, from) = (&table.columns[index], value.of_type);
            let is_written_time = to.is_instant() && from == Type::String && matches!(value.expr, Expr::Literal(_));
            // A fraction is never cut off unasked.
            let is_number = from.is_number() && to.is_number() && (from.is_integer() || !to.is_integer());
            if !(from == *to
                || from == Type::Null
                || is_number
                || is_written_time
                || (from, *to) == (Type::Date, Type::Timestamp))
            {
                return Err(mismatch(span, format!("`{name}` of `{}` is {to}, but is given {from}", table.name)));
            }
            exprs[index] = value.into_type(*to);
        }
        Ok(exprs)
    }

    /// The first `width` columns of `rows` as the sink's, followed by the others as they are.
    pub fn fit(&self, sink: &Table, rows: &Relation, width: usize) -> Result<Stream<Row>> {
        if width != self.columns.len() {
            let message = format!("`{}` takes {} columns, but the query has {width}", sink.name, self.columns.len());
            return Err(
                SqlError::new(self.span, message).help("select one for each, or list some as in INSERT INTO t (a, b)")
            );
        }
        let values = (0..width)
            .map(|index| (Typed { expr: Expr::Column(index), of_type: rows.columns[index].of_type }, self.span));
        let exprs =
            [self.assign(sink, values.collect())?, (width..rows.columns.len()).map(Expr::Column).collect()].concat();
        let (action, columns) = (format!("INSERT INTO {}", sink.name), sink.columns.clone());
        let stream = Stage::of(rows, 0).rows(&exprs, &action);
        if columns.iter().all(|column| column.nullable) {
            return Ok(stream);
        }
        Ok(computed(&stream, action, move |row, _| check_nulls(row, &columns).map(Some)))
    }

    /// The rows, each with its line in the script.
    pub fn rows(&self, table: &Table, values: &ast::Values) -> Result<Vec<(u64, Row)>> {
        check_width(values, self.columns.len())?;
        let row = |row: &ast::Parens<Vec<ast::Expr>>| {
            let span = span_of_row(row);
            let cells = row.content.iter().map(|cell| Ok((Binder::new(&[]).bind(cell)?, cell.span()))).try_collect()?;
            let row = evaluate_all(&self.assign(table, cells)?, &[], Time::NEG_INFINITY);
            let row = row.and_then(|row| check_nulls(row, &table.columns));
            Ok((span.start.line, row.map_err(|why| SqlError::new(span, why).help("correct the value"))?))
        };
        values.rows.iter().map(row).collect()
    }
}

fn check_nulls(row: Row, columns: &[TableColumn]) -> std::result::Result<Row, String> {
    match columns.iter().zip(&row).find(|(column, value)| !column.nullable && value.is_null()) {
        Some((column, _)) => Err(format!("`{}` is NOT NULL, but is given NULL", column.name)),
        None => Ok(row),
    }
}

//! A stream of rows, with what is known of its columns.

use std::rc::Rc;

use sqlparser::ast::{Ident, Spanned};
use sqlparser::tokenizer::Span;

use super::bind::{Name, VALID_START};
use super::error::{Result, SqlError};
use super::expr::Expr;
use super::key_windows::Unwindowed;
use super::offset::{Offset, least_spread};
use super::stage::Stage;
use super::typing::Typed;
use super::{Row, Type};
use crate::model::Hopping;
use crate::stream::Stream;

#[derive(Clone)]
pub(super) struct Relation {
    pub stream: Stream<Row>,
    pub columns: Vec<Column>,
    pub origin: Origin,
    /// For a subquery: the columns of outer queries that it depends on. A row ends with their values.
    pub correlated: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    pub of_type: Type,
    pub in_wildcard: bool,
    pub offset: Offset,
}

/// What made some rows, where that matters to what reads them.
#[derive(Clone)]
pub(super) enum Origin {
    /// A table, or a filter or projection of one.
    Table,
    /// The same of a table whose rows are replaced and deleted: one with a key, or a database's changelog.
    Versions,
    /// Overlapping windows, in the last three columns. `once` has each row but once, with NULLs there.
    Hops {
        once: Stream<Row>,
        hopping: Hopping,
    },
    /// Tumbling windows of one `size`, in the last three columns. `bare` has the same events without those, and each starts
    /// at its window's last instant.
    Tumbles {
        bare: Stream<Row>,
        size: i64,
    },
    /// Sessions and the like, in the last columns.
    KeyWindows(Rc<Unwindowed>),
    /// A ranking, as far as `limit`. `limited` gives the same as far as a lower one.
    Ranks {
        column: usize,
        limit: u64,
        limited: Rc<dyn Fn(u64) -> Stream<Row>>,
    },
    Other,
}

impl Column {
    pub fn new(name: &str, of_type: Type, offset: Offset) -> Column {
        Column { name: name.to_owned(), of_type, in_wildcard: true, offset }
    }
}

impl Relation {
    pub fn new(stream: Stream<Row>, columns: Vec<Column>) -> Relation {
        Relation { stream, columns, origin: Origin::Other, correlated: Vec::new() }
    }

    /// Gives the columns these names, if there are any.
    pub fn renamed<'n>(mut self, names: impl ExactSizeIterator<Item = &'n Ident>, span: Span) -> Result<Relation> {
        let visible: Vec<&mut Column> = self.columns.iter_mut().filter(|column| column.in_wildcard).collect();
        if names.len() != 0 && names.len() != visible.len() {
            let message = format!("{} names are given for {} columns", names.len(), visible.len());
            return Err(SqlError::new(span, message).help("name every column, or none"));
        }
        visible.into_iter().zip(names).for_each(|(column, name)| column.name.clone_from(&name.value));
        Ok(self)
    }

    pub fn uncorrelated(self, place: &impl Spanned) -> Result<Relation> {
        if self.correlated.is_empty() {
            return Ok(self);
        }
        Err(SqlError::unsupported(place.span(), "reading an outer query's column from FROM, WITH or a set operation")
            .help("select the column that it is compared with, and compare them in the subquery's own WHERE"))
    }

    /// Its columns, numbered from `first`, and then its `valid_start`, unless a column is so named.
    pub fn names(&self, table: Option<&Ident>, first: usize, instant_type: Type) -> Vec<Name> {
        let start = Column { in_wildcard: false, ..Column::new(VALID_START, instant_type, Offset::START) };
        let is_free = !self.columns.iter().any(|column| column.name.eq_ignore_ascii_case(VALID_START));
        let name = |(index, column): (usize, &Column)| Name {
            table: table.map(|table| table.value.clone()),
            name: column.name.clone(),
            value: Typed { expr: Expr::Column(first + index), of_type: column.of_type },
            in_wildcard: column.in_wildcard,
            unqualified: index < self.columns.len(),
        };
        self.columns.iter().chain(is_free.then_some(&start)).enumerate().map(name).collect()
    }

    /// For the functions to which `valid_start` and `valid_end` mean their own argument's lifetime.
    pub fn without_hidden_columns(self) -> Relation {
        let shown = self.columns.iter().enumerate().filter(|(_, column)| column.in_wildcard);
        let (exprs, columns): (Vec<Expr>, _) =
            shown.map(|(index, column)| (Expr::Column(index), column.clone())).unzip();
        Relation::new(Stage::of(&self, 0).rows(&exprs, "select *"), columns)
    }

    /// How far apart equal rows start.
    pub fn spread(&self) -> crate::Span {
        least_spread(self.columns.iter().map(|column| column.offset))
    }

    /// The stream, for an operator that keys it by the whole row.
    pub fn by_row(&self) -> Stream<Row> {
        self.stream.map(|row| row).assuming(|facts| facts.key_spread = self.spread()).labelled("as they are")
    }

    /// Other events of the same rows, each of which starts up to `most` ticks after one here.
    pub fn recut(self, stream: Stream<Row>, most: i128) -> Relation {
        let columns =
            self.columns.into_iter().map(|column| Column { offset: column.offset.delayed(0, most), ..column });
        Relation { stream, columns: columns.collect(), origin: Origin::Other, ..self }
    }
}

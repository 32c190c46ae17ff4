//! CREATE TABLE: the columns of an input or a sink, and where its times are.

use std::path::PathBuf;

use sqlparser::ast::{self, Ident, Spanned};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Span;

use super::bind::{Binder, Name, named};
use super::error::{Result, SqlError};
use super::expr::{Expr, Linear};
use super::options::SinkOptions;
use super::parse::Reader;
use super::supply::{Supply, is_proctime, parse_metadata};
use super::tokens::keyword_of;
use super::typing::{Typed, declared_type};
use super::{Connector, Dialect, Duration, Format, Layout, Route, Row, Scale, Type, format_of};
use crate::model::Time;

#[derive(Clone, Debug)]
pub(crate) struct TableColumn {
    pub name: String,
    pub of_type: Type,
    pub nullable: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub name: String,
    pub(super) span: Span,
    /// The columns that are stored. The computed ones are numbered after them.
    pub columns: Vec<TableColumn>,
    computed: Vec<Computed>,
    /// The stored columns that no format reads, in order, and where each is declared.
    pub(super) supplied: Vec<(usize, Supply, Span)>,
    /// How many of the last stored columns queries do not see.
    pub(super) hidden: usize,
    /// The columns that are declared as `TIMESTAMP(3)` or the like, each with that number.
    timestamp_digits: Vec<(String, u64)>,
    pub path: Option<PathBuf>,
    /// Whether `path` is a recording, which stands in for the source that is declared.
    pub is_replayed: bool,
    /// If it is filled by VALUES: the rows, each with its line in the script.
    pub rows: Option<Vec<(u64, Row)>>,
    pub(super) format: Option<Format>,
    pub(super) dialect: Dialect,
    pub connector: Connector,
    pub route: Route,
    /// Whether a row that cannot be read is set aside, and does not stop the run.
    pub skips: bool,
    pub is_sink: bool,
    pub sink: SinkOptions,
    /// The options that were given.
    pub(super) options: Vec<(String, Span)>,
    /// The columns that hold times, by index.
    pub start: Option<usize>,
    pub end: Option<usize>,
    pub arrival: Option<usize>,
    /// A column, and how far the sync lags its highest value.
    pub watermark: Option<(usize, crate::model::Span)>,
    /// The PRIMARY KEY's columns, and where it is declared.
    pub key: Option<(Vec<usize>, Span)>,
    pub(super) tombstone: Option<usize>,
    pub sort: bool,
    pub(super) settled: bool,
    pub(super) dedupe_for: Option<(Duration, Span)>,
    pub allow_unsealed_end: bool,
}

#[derive(Clone, Debug)]
struct Computed {
    column: TableColumn,
    expr: Expr,
    /// How many columns of either kind were declared before it.
    position: usize,
}

impl Table {
    pub fn format(&self) -> Format {
        self.known_format().unwrap_or(Format::Csv)
    }

    pub fn column(&self, index: usize) -> &TableColumn {
        self.columns.get(index).unwrap_or_else(|| &self.computed[index - self.columns.len()].column)
    }

    /// How many digits of a second a timestamp column is declared with. It keeps microseconds all the same.
    pub fn timestamp_digits(&self, column: &str) -> Option<u64> {
        self.timestamp_digits.iter().find(|(name, _)| name == column).map(|(_, digits)| *digits)
    }

    fn all_columns(&self) -> impl Iterator<Item = &TableColumn> + Clone {
        self.columns.iter().chain(self.computed.iter().map(|computed| &computed.column))
    }

    pub(super) fn has_computed_columns(&self) -> bool {
        !self.computed.is_empty()
    }

    /// Each column's index, and how to make it of a stored row.
    pub(super) fn in_declared_order(&self) -> Vec<(usize, Expr)> {
        let mut columns = Vec::from_iter((0..self.columns.len()).map(|index| (index, Expr::Column(index))));
        for (index, computed) in (self.columns.len()..).zip(&self.computed) {
            columns.insert(computed.position, (index, computed.expr.clone()));
        }
        columns
    }

    /// The value of a time column in a stored row.
    #[inline]
    pub fn time(&self, row: &Row, column: usize) -> std::result::Result<Option<Time>, String> {
        let ticks = match row.get(column) {
            Some(value) => value.integer(),
            None => self.computed[column - row.len()].expr.evaluate(row, Time::NEG_INFINITY)?.integer(),
        };
        Ok(ticks.map(Time::new))
    }

    /// The format that its declaration or its path's extension names.
    pub fn known_format(&self) -> Option<Format> {
        self.format.or_else(|| format_of(self.path.as_ref()?))
    }

    pub fn names_its_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn dialect(&self) -> Dialect {
        self.path.as_ref().map_or_else(|| self.dialect.clone(), |path| self.dialect.for_file(path))
    }

    /// What a format reads of a row: not the columns that are supplied.
    pub fn layout(&self) -> Layout {
        let read = Vec::from_iter(self.read_columns());
        let format = self.format();
        let times = self.start.into_iter().chain(self.arrival).filter(|_| format != Format::Changes);
        Layout {
            columns: read.iter().map(|&index| self.columns[index].clone()).collect(),
            reads_time: times.clone().any(|time| time >= self.columns.len() || read.contains(&time)),
            required: times.filter_map(|time| read.iter().position(|&index| index == time)).collect(),
            end: read.iter().position(|&index| Some(index) == self.end),
            format,
            names_its_format: self.names_its_format(),
            dialect: self.dialect(),
        }
    }

    /// Whether its source has no end that can be known, and so is stamped by the wall clock.
    pub fn is_live(&self) -> bool {
        match self.connector {
            Connector::Socket => true,
            Connector::Kafka => !self.route.is_bounded,
            _ => self.route.follow,
        }
    }

    /// Whether its rows are valid from their arrival.
    pub fn starts_on_arrival(&self) -> bool {
        self.is_live() && self.format() != Format::Changes && self.start == self.supplied_by(Supply::Arrival)
    }

    /// Reads another file instead. If its name says nothing of its format, the declared one's stands.
    pub fn redirect(&mut self, path: PathBuf) {
        if format_of(&path).is_none() && self.known_format().is_some() {
            (self.format, self.dialect) = (Some(self.format()), self.dialect());
        }
        if matches!(self.connector, Connector::Socket | Connector::Kafka) {
            self.connector = Connector::Files;
            self.format = self.format.filter(|&format| format == Format::Debezium || format_of(&path).is_none());
        }
        self.path = Some(path);
    }

    /// Reads a recording instead, and keeps all that the declaration says, so that the plan is the same.
    pub fn replay(&mut self, recording: PathBuf, holds_changes: bool) {
        let plain = Some(self.format()).filter(|format| *format != Format::Changes).unwrap_or(Format::JsonLines);
        self.format = Some(if holds_changes { Format::Changes } else { plain });
        (self.path, self.is_replayed, self.rows) = (Some(recording), true, None);
    }

    /// Takes the format of a folder's files.
    pub fn hold_changes(&mut self) {
        self.format.get_or_insert(Format::Changes);
    }

    /// The scale of valid time, where the declaration settles it.
    pub fn scale(&self) -> Option<Scale> {
        let column =
            if self.format() == Format::Changes { self.watermark.map(|(column, _)| column) } else { self.start };
        if self.starts_on_arrival() { Some(Scale::Timestamps) } else { Scale::of(self.column(column?).of_type) }
    }

    /// Reads a declaration from just after its name.
    pub(super) fn parse(name: Ident, reader: &mut Reader) -> Result<Table> {
        let mut table = Table {
            name: name.value,
            span: name.span,
            columns: Vec::new(),
            computed: Vec::new(),
            supplied: Vec::new(),
            hidden: 0,
            timestamp_digits: Vec::new(),
            path: None,
            is_replayed: false,
            rows: None,
            format: None,
            dialect: Dialect::default(),
            connector: Connector::Files,
            route: Route::default(),
            skips: false,
            is_sink: false,
            sink: SinkOptions::default(),
            options: Vec::new(),
            start: None,
            end: None,
            arrival: None,
            watermark: None,
            key: None,
            tombstone: None,
            sort: false,
            settled: false,
            dedupe_for: None,
            allow_unsealed_end: false,
        };
        reader.refuse(&["WITH", "LIKE", "AS"], "CREATE TABLE with no columns before ")?;
        let (mut watermarks, mut computed, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        reader.list(|reader| {
            let (first, second) = (reader.parser.peek_token(), reader.parser.peek_nth_token(1));
            if first.token.to_string().eq_ignore_ascii_case("WATERMARK")
                && second.token.to_string().eq_ignore_ascii_case("FOR")
            {
                watermarks.push(reader.take(|parser| {
                    let _ = (parser.next_token(), parser.next_token());
                    let column = parser.parse_identifier()?;
                    parser.expect_keyword(Keyword::AS)?;
                    Ok((column, parser.parse_expr()?))
                })?);
                Ok(())
            } else if parse_key(reader, None, &mut keys)? {
                Ok(())
            } else {
                table.parse_column(reader, &mut computed, &mut keys)
            }
        })?;
        reader.skip_comment()?;
        reader.refuse(&["PARTITIONED", "DISTRIBUTED"], "a table that is ")?;
        computed.iter().try_for_each(|(name, expr, position)| table.compute(name, expr, *position))?;
        table.set_key(&keys)?;
        if let Some((second, _)) = watermarks.get(1) {
            return Err(SqlError::new(second.span, "a table can have one watermark").help("remove one"));
        }
        if let Some((column, expr)) = watermarks.first() {
            table.set_watermark(column, expr)?;
        }
        if reader.parser.parse_keyword(Keyword::WITH) {
            reader.list(|reader| table.parse_option(reader))?;
        }
        reader.refuse(&["LIKE", "AS"], "CREATE TABLE … ")?;
        table.check_connector()?;
        if table.format == Some(Format::Debezium) {
            table.expect_debezium()?;
        }
        table.start = table.start.or(table.supplied_by(Supply::Arrival));
        table.check_times()?;
        Ok(table)
    }

    /// A computed column is put aside, since it may read those that are declared after it.
    fn parse_column(
        &mut self,
        reader: &mut Reader,
        computed: &mut Vec<(Ident, ast::Expr, usize)>,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        let name = reader.take(Parser::parse_identifier)?;
        let mut names =
            self.columns.iter().map(|column| &column.name).chain(computed.iter().map(|(name, ..)| &name.value));
        if names.any(|known| *known == name.value) {
            return Err(
                SqlError::new(name.span, format!("the column `{}` is declared twice", name.value)).help("remove one")
            );
        }
        if reader.parser.parse_keyword(Keyword::AS) {
            match reader.take(Parser::parse_expr)? {
                expr if is_proctime(&expr) => {
                    self.supplied.push((self.columns.len(), Supply::Arrival, name.span));
                    self.columns.push(TableColumn { name: name.value, of_type: Type::Timestamp, nullable: true });
                }
                expr => computed.push((name, expr, self.columns.len() + computed.len())),
            }
            return reader.skip_comment();
        }
        let (declared, span) = reader.take_spanned(Parser::parse_data_type)?;
        let nullable =
            reader.parser.parse_keyword(Keyword::NULL) || !reader.parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
        let of_type = match declared {
            ast::DataType::Interval { fields: None, precision: None } => Type::Interval,
            _ => declared_type(&declared, span)?,
        };
        if let ast::DataType::Timestamp(Some(digits), _) | ast::DataType::Datetime(Some(digits)) = declared {
            self.timestamp_digits.push((name.value.clone(), digits));
        }
        let supply = parse_metadata(reader, &name, of_type)?;
        self.supplied.extend(supply.map(|supply| (self.columns.len(), supply, name.span)));
        self.columns.push(TableColumn { name: name.value.clone(), of_type, nullable });
        parse_key(reader, Some(name), keys)?;
        reader.skip_comment()
    }

    fn compute(&mut self, name: &Ident, expr: &ast::Expr, position: usize) -> Result<()> {
        let stored = self.columns.iter().enumerate().map(|(index, column)| {
            let value = Typed { expr: Expr::Column(index), of_type: column.of_type };
            Name { table: None, name: column.name.clone(), value, in_wildcard: true, unqualified: true }
        });
        let Typed { expr, of_type } =
            Binder::new(&stored.collect::<Vec<_>>()).bind(expr).map_err(|error| error.or_at(name.span))?;
        self.computed.push(Computed {
            column: TableColumn { name: name.value.clone(), of_type, nullable: true },
            expr,
            position,
        });
        Ok(())
    }

    pub(super) fn column_named(&self, name: &str, span: Span) -> Result<usize> {
        let found =
            named(self.all_columns().enumerate(), name, |(_, column)| &column.name).first().map(|found| found.0);
        found.ok_or_else(|| SqlError::unknown(span, "column", name, self.all_columns().map(|column| &*column.name)))
    }

    pub(super) fn time_column(&self, name: &str, span: Span) -> Result<usize> {
        let index = self.column_named(name, span)?;
        match self.column(index).of_type {
            of_type if Scale::of(of_type).is_some() => Ok(index),
            of_type => Err(SqlError::new(span, format!("`{name}` is {of_type}, which is no time"))
                .help("a time column is INT, BIGINT, DATE or TIMESTAMP")),
        }
    }

    fn set_key(&mut self, keys: &[Key]) -> Result<()> {
        if let Some((_, second)) = keys.get(1) {
            return Err(SqlError::new(*second, "a table can have one PRIMARY KEY").help("write PRIMARY KEY (a, b)"));
        }
        for (names, span) in keys {
            let columns: Result<_> = names.iter().map(|name| self.column_named(&name.value, name.span)).collect();
            self.key = Some((columns?, *span));
        }
        Ok(())
    }

    fn set_watermark(&mut self, column: &Ident, expr: &ast::Expr) -> Result<()> {
        let index = self.time_column(&column.value, column.span)?;
        let TableColumn { name, of_type, .. } = self.column(index).clone();
        let example = if of_type.is_instant() { "INTERVAL '5' SECOND" } else { "5" };
        let help = format!("write `{name} - {example}`, with a lag that is not negative");
        let value = Typed { expr: Expr::Start, of_type };
        let scope = [Name { table: None, name, value, in_wildcard: true, unqualified: true }];
        match Binder::new(&scope).bind(expr).map_err(|error| error.help(&help))?.expr.linear(&|_| None) {
            Some(Linear { start: 1, constant: constant @ ..=0, .. }) => {
                (self.start, self.watermark) = (Some(index), Some((index, -crate::model::Span::new(constant))));
                Ok(())
            }
            _ => Err(SqlError::new(expr.span(), "a watermark is its column minus a constant").help(help)),
        }
    }

    fn check_times(&self) -> Result<()> {
        let Some(start) = self.start.map(|index| self.column(index)) else {
            let ends_in_time = self.is_live() && self.end.is_none_or(|end| self.column(end).of_type.is_instant());
            if self.format == Some(Format::Changes) || ends_in_time || (self.end, self.arrival) == (None, None) {
                return Ok(());
            }
            return Err(SqlError::new(self.span, format!("`{}` has an end or an arrival, but no start", self.name))
                .help("name the column with 'valid.start' or a WATERMARK"));
        };
        let mut others =
            [self.end, self.watermark.map(|(index, _)| index)].into_iter().flatten().map(|index| self.column(index));
        match others.find(|other| Scale::of(other.of_type) != Scale::of(start.of_type)) {
            None => Ok(()),
            Some(other) => {
                let message =
                    format!("`{}` is {}, but `{}` is {}", start.name, start.of_type, other.name, other.of_type);
                Err(SqlError::new(self.span, message)
                    .help("start, end and watermark are all integers or all timestamps"))
            }
        }
    }
}

/// The columns that a PRIMARY KEY names, and where it is.
type Key = (Vec<Ident>, Span);

/// Reads `[CONSTRAINT name] PRIMARY KEY [(columns)] [NOT ENFORCED]`, and says whether that came next. One that
/// follows a `column` has no list.
fn parse_key(reader: &mut Reader, column: Option<Ident>, keys: &mut Vec<Key>) -> Result<bool> {
    let is_named = [(0, Keyword::CONSTRAINT), (2, Keyword::PRIMARY)]
        .iter()
        .all(|(ahead, word)| keyword_of(&reader.parser.peek_nth_token(*ahead)) == *word);
    (0..2).filter(|_| is_named).for_each(|_| reader.parser.advance_token());
    let span = reader.parser.peek_token().span;
    if !reader.words(&["PRIMARY", "KEY"]) {
        return Ok(false);
    }
    let names = column.map_or_else(|| reader.names(), |column| Ok(vec![column]))?;
    if names.is_empty() {
        return Err(SqlError::new(span, "this key names no columns").help("write PRIMARY KEY (a, b)"));
    }
    reader.words(&["NOT", "ENFORCED"]);
    keys.push((names, span));
    Ok(true)
}

//! Stored columns that no format reads: `PROCTIME()`, `METADATA`, and those that Debezium's records need.

use sqlparser::ast::{self, Ident};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Span;

use super::{Connector, Format, Table, TableColumn};
use crate::data::{Row, Type, Value};
use crate::sql::error::{Result, SqlError};
use crate::sql::parse::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Supply {
    Arrival,
    MessageTime,
    Partition,
    Offset,
    /// When the database made a change.
    ChangeTime,
    IsDeletion,
    /// What serves as the key of a Debezium table that has none.
    RowNumber,
}

const METADATA: [(&str, Supply); 5] = [
    ("timestamp", Supply::MessageTime),
    ("partition", Supply::Partition),
    ("offset", Supply::Offset),
    ("source.timestamp", Supply::ChangeTime),
    ("value.source.timestamp", Supply::ChangeTime),
];

pub(in crate::sql) fn is_proctime(expr: &ast::Expr) -> bool {
    matches!(expr, ast::Expr::Function(_)) && expr.to_string().eq_ignore_ascii_case("PROCTIME()")
}

/// Reads `METADATA [FROM 'key'] [VIRTUAL]`, if that follows a column.
pub(in crate::sql) fn parse_metadata(reader: &mut Reader, name: &Ident, of_type: Type) -> Result<Option<Supply>> {
    if !reader.words(&["METADATA"]) {
        return Ok(None);
    }
    let (key, span) = match reader.words(&["FROM"]) {
        true => reader.take_spanned(Parser::parse_literal_string)?,
        false => (name.value.clone(), name.span),
    };
    reader.words(&["VIRTUAL"]);
    let unknown = || SqlError::unknown(span, "metadata", &key, METADATA.iter().map(|named| named.0));
    let supply = METADATA.iter().find(|named| named.0 == key).ok_or_else(unknown)?.1;
    let wanted = match supply {
        Supply::Partition if of_type == Type::Int => Type::Int,
        Supply::Partition | Supply::Offset => Type::BigInt,
        _ => Type::Timestamp,
    };
    if of_type != wanted {
        return Err(SqlError::new(name.span, format!("'{key}' is no {of_type}")).help(format!("declare it {wanted}")));
    }
    Ok(Some(supply))
}

impl Table {
    /// The column that holds this.
    pub fn supplied_by(&self, supply: Supply) -> Option<usize> {
        self.supplied.iter().find(|supplied| supplied.1 == supply).map(|supplied| supplied.0)
    }

    pub fn has_supplied_columns(&self) -> bool {
        !self.supplied.is_empty()
    }

    /// The stored columns that a format reads.
    pub fn read_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&index| self.supplied.iter().all(|supplied| supplied.0 != index))
    }

    /// Makes a stored row of one that a format has read.
    #[inline]
    pub fn complete(&self, mut row: Row, value: impl Fn(Supply) -> Value) -> Row {
        for &(index, supply, _) in &self.supplied {
            row.insert(index, value(supply));
        }
        row
    }

    /// Stores one more column, which queries do not see.
    fn hide(&mut self, name: &str, of_type: Type, supply: Supply) -> usize {
        let index = self.columns.len();
        let singles = [&mut self.start, &mut self.end, &mut self.arrival, &mut self.tombstone].into_iter().flatten();
        let others =
            self.key.iter_mut().flat_map(|key| &mut key.0).chain(self.watermark.iter_mut().map(|mark| &mut mark.0));
        singles.chain(others).filter(|computed| **computed >= index).for_each(|computed| *computed += 1);
        self.columns.push(TableColumn { name: name.to_owned(), of_type, nullable: true });
        self.supplied.push((index, supply, self.span));
        self.hidden += 1;
        index
    }

    /// A change is a version or a tombstone, from when the database made it.
    pub(in crate::sql) fn expect_debezium(&mut self) -> Result<()> {
        let refuse = |span: Span, message: &str, help: &str| Err(SqlError::new(span, message).help(help));
        if self.key.as_ref().is_some_and(|(key, _)| key.iter().any(|&column| column >= self.columns.len())) {
            return refuse(
                self.span,
                "Debezium's records need a key of stored columns",
                "leave computed columns out of the PRIMARY KEY",
            );
        }
        let declared = self.supplied_by(Supply::ChangeTime);
        if self.start.is_some_and(|start| Some(start) != declared) || self.tombstone.is_some() {
            let help = "remove those options, and put any WATERMARK on `ts TIMESTAMP METADATA FROM 'source.timestamp'`";
            return refuse(self.span, "Debezium's records bring their own starts and tombstones", help);
        }
        self.start = Some(declared.unwrap_or_else(|| self.hide("$changed", Type::Timestamp, Supply::ChangeTime)));
        self.tombstone = Some(self.hide("$deleted", Type::Boolean, Supply::IsDeletion));
        if self.key.is_none() {
            let number = self.hide("$row", Type::BigInt, Supply::RowNumber);
            self.key = Some((vec![number], self.span));
        }
        Ok(())
    }

    /// Refuses a column that this table's source, now that it is known, cannot supply.
    pub(in crate::sql) fn check_supplies(&self) -> Result<()> {
        let is_plain = self.format() != Format::Changes;
        for &(index, supply, span) in &self.supplied {
            let (is_there, needs) = match supply {
                Supply::Arrival => (self.is_live() && is_plain, "a live source of plain rows"),
                Supply::ChangeTime | Supply::IsDeletion | Supply::RowNumber => {
                    (self.format() == Format::Debezium, "'format' = 'debezium-json'")
                }
                _ => (self.connector == Connector::Kafka && is_plain, "a Kafka topic of plain rows"),
            };
            if !is_there {
                let message = format!("the column `{}` needs {needs}", self.columns[index].name);
                let help = "make it an ordinary column; a recording of the source also supplies it";
                return Err(SqlError::new(span, message).help(help));
            }
        }
        Ok(())
    }
}

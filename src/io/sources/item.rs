//! Readers of items: the rows and messages of a file or a connection.

use std::sync::Arc;

use super::debezium::DebeziumInput;
use crate::data::{Row, Scale, Value};
use crate::ingest::{Content, Item, Part, Place, set_aside};
use crate::io::Result;
use crate::io::changes::ChangesInput;
use crate::io::formats::{Bytes, Lines, ReadyRows, RowReader, read_rows};
use crate::sql::{Format, Table};

pub(crate) trait Items: Send {
    fn next_item(&mut self) -> Result<Option<Item>>;

    /// The next items, if they are whole rows of a source that has one part.
    fn ready_rows(&mut self) -> Option<&mut ReadyRows> {
        None
    }

    /// The scales of valid time and of arrival, as far as the items have shown them.
    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        (None, None)
    }

    fn closing_warning(&self) -> Option<String> {
        None
    }
}

/// The rows of a table that the script fills with VALUES.
impl Items for std::vec::IntoIter<(u64, Row)> {
    fn next_item(&mut self) -> Result<Option<Item>> {
        Ok(self.next().map(|(line, row)| Item::at_line(line, Content::Row(row))))
    }
}

struct PlainRows(Box<dyn RowReader>, Table);

impl Items for PlainRows {
    #[inline]
    fn next_item(&mut self) -> Result<Option<Item>> {
        let complete = |(line, row)| Item::at_line(line, Content::Row(self.1.complete(row, |_| Value::Null)));
        Ok(self.0.next_row()?.map(complete))
    }

    fn ready_rows(&mut self) -> Option<&mut ReadyRows> {
        self.0.ready_rows().filter(|_| !self.1.has_metadata_columns())
    }

    fn closing_warning(&self) -> Option<String> {
        self.0.closing_warning()
    }
}

/// The items of one file or connection. If it `must_close`, `changes` have to say that they are over.
pub(super) fn read_items(bytes: Bytes, table: &Table, must_close: bool) -> Result<Box<dyn Items>> {
    let bytes = bytes.in_dialect(&table.dialect());
    Ok(match table.format() {
        Format::Changes => Box::new(ChangesInput::new(Lines::new(bytes), table, must_close)),
        Format::Debezium => Box::new(DebeziumInput::new(Lines::new(bytes), table)),
        _ => Box::new(PlainRows(read_rows(bytes, &table.layout())?, table.clone())),
    })
}

/// The next item of one part of a source.
pub(super) fn next_of_part(items: &mut dyn Items, part: &Arc<Part>, table: &Table) -> Result<Option<Item>> {
    let item = items.next_item().or_else(|error| set_aside(error.in_file(&part.name), table).map(Some))?;
    Ok(item.map(|item| Item { place: Place { part: Some(Arc::clone(part)), ..item.place }, ..item }))
}

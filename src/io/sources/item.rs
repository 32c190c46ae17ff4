//! What a source reads, before it has been given its times. The types that can be serialised are part of checkpoint
//! format 1.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::debezium::{Change, DebeziumInput};
use crate::consistency::Message;
use crate::io::changes::ChangesInput;
use crate::io::formats::{Bytes, Lines, ReadyRows, RowReader, read_rows};
use crate::io::{DataError, Result};
use crate::model::Time;
use crate::sql::{Format, Row, Scale, Table, Value};

/// One of a source's files, connections or partitions.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    pub partition: Option<u32>,
    /// Whether a place in it is an offset, and not a line.
    pub has_offsets: bool,
}

impl Part {
    pub fn named(name: String) -> Arc<Part> {
        Arc::new(Part { name, partition: None, has_offsets: false })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    /// A source of one file has none.
    pub part: Option<Arc<Part>>,
    pub line: u64,
}

impl Place {
    /// Says that an error is here, in the source of this name.
    pub fn locate(&self, error: DataError, source: &str) -> DataError {
        match self.part.as_deref() {
            Some(part) if part.has_offsets => error.at(0).in_file(&format!("{}, offset {}", part.name, self.line)),
            part => error.at(self.line).in_file(part.map_or(source, |part| &part.name)),
        }
    }

    /// Its file and line, or its partition and offset, in the source of this name.
    pub fn describe(&self, source: &str) -> String {
        self.locate(DataError::new("", ""), source).place()
    }

    pub fn partition(&self) -> Option<u32> {
        self.part.as_ref()?.partition
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Item {
    pub place: Place,
    /// If the source says.
    pub arrival: Option<Time>,
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Content {
    Row(Row),
    Message(Message<Row>),
    Sync(Time),
    Tick,
    Stop,
    /// Its partition begins to hold the watermark back, or ceases to.
    Partition {
        is_open: bool,
    },
    Unreadable(Box<DataError>),
    /// The end of a source that is not known to be over until it says so.
    End,
    /// One of Debezium's, which becomes a row once it is applied.
    Change(Box<Change>),
    /// Its partition has nothing to read, and ceases to hold the watermark back until it has.
    Idle,
}

impl Item {
    pub fn at_line(line: u64, content: Content) -> Item {
        Item { place: Place { part: None, line }, arrival: None, content }
    }
}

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
        self.0.ready_rows().filter(|_| !self.1.has_supplied_columns())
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

/// An error as an item, if its table skips the rows that cannot be read and this is one.
pub(in crate::io) fn set_aside(mut error: DataError, table: &Table) -> Result<Item> {
    if error.record.is_some() && table.skips {
        return Ok(Item::at_line(error.line, Content::Unreadable(Box::new(error))));
    }
    if error.record.is_some() && table.rows.is_none() && !table.is_replayed {
        error.help += "; 'on-error' = 'skip' sets such rows aside";
    }
    Err(error)
}

/// The next item of one part of a source.
pub(super) fn next_of_part(items: &mut dyn Items, part: &Arc<Part>, table: &Table) -> Result<Option<Item>> {
    let item = items.next_item().or_else(|error| set_aside(error.in_file(&part.name), table).map(Some))?;
    Ok(item.map(|item| Item { place: Place { part: Some(Arc::clone(part)), ..item.place }, ..item }))
}

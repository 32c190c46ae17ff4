//! What a source reads, before it has been given its times. The types that can be serialised are part of checkpoint
//! format 1.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Result;
use super::change_log::Change;
use crate::consistency::Message;
use crate::data::Row;
use crate::ingest::DataError;
use crate::model::Time;
use crate::sql::Table;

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

/// An error as an item, if its table skips the rows that cannot be read and this is one.
pub(crate) fn set_aside(mut error: DataError, table: &Table) -> Result<Item> {
    if error.record.is_some() && table.skips {
        return Ok(Item::at_line(error.line, Content::Unreadable(Box::new(error))));
    }
    if error.record.is_some() && table.rows.is_none() && !table.is_replayed {
        error.help += "; 'on-error' = 'skip' sets such rows aside";
    }
    Err(error)
}

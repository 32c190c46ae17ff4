//! Debezium's change records, as the versions and tombstones of a keyed table.

mod log;

use std::collections::VecDeque;

use serde_json::value::RawValue;

pub(crate) use log::Change;
pub(super) use log::ChangeLog;

use super::item::{Content, Item, Items};
use crate::io::formats::{JsonRows, Lines, Object, text_of};
use crate::io::{DataError, Result, found_names, quoted};
use crate::sql::{Row, Supply, Table, Value};

pub(in crate::io) struct Debezium {
    table: Table,
    rows: JsonRows,
    /// Reads only the key, which may be all that a record has of the old row.
    keys: JsonRows,
    /// For each column of the key, its place among those that are read.
    key_places: Vec<usize>,
    width: usize,
}

fn member<'a>(object: &Object<'a>, name: &str) -> Result<Option<&'a RawValue>> {
    Ok(object.get(name)?.filter(|value| value.get() != "null"))
}

fn inner<'a>(object: &Object<'a>, name: &str) -> Result<Option<Object<'a>>> {
    member(object, name)?.map(|value| Object::parse(value.get())).transpose()
}

/// The database's time, or failing that the connector's, in microseconds.
fn change_time(record: &Object<'_>) -> Result<i64> {
    let source = inner(record, "source")?;
    for object in source.iter().chain([record]) {
        for (name, micros) in [("ts_us", 1), ("ts_ms", 1_000)] {
            let ticks = member(object, name)?.and_then(|time| time.get().parse::<i64>().ok());
            if let Some(time) = ticks.and_then(|ticks| ticks.checked_mul(micros)).filter(|time| *time > 0) {
                return Ok(time);
            }
        }
    }
    Err(DataError::new("the record has no time", "it needs `ts_ms`, in `source` or beside it"))
}

impl Debezium {
    pub fn new(table: &Table) -> Debezium {
        let mut layout = table.layout();
        let names = table.key.iter().flat_map(|key| &key.0).map(|&column| &table.columns[column].name);
        let key_places: Vec<_> =
            names.filter_map(|name| layout.columns.iter().position(|own| own.name == *name)).collect();
        let (rows, width) = (JsonRows::new(&layout), layout.columns.len());
        layout.columns = key_places.iter().map(|&place| layout.columns[place].clone()).collect();
        layout.columns.iter_mut().for_each(|column| column.nullable = true);
        layout.required.clear();
        Debezium { table: table.clone(), rows, keys: JsonRows::new(&layout), key_places, width }
    }

    /// The rows of one record. `metadata` gives what its topic knows of it.
    pub fn read(&mut self, text: &str, metadata: impl Fn(Supply) -> Value) -> Result<Vec<Row>> {
        let changes = self.changes(text).map_err(|error| DataError { record: Some(text.to_owned()), ..error })?;
        let complete = |(time, is_deletion, row): (i64, bool, Row)| {
            self.table.complete(row, |supply| match supply {
                Supply::ChangeTime => Value::Integer(time),
                Supply::IsDeletion => Value::Boolean(is_deletion),
                other => metadata(other),
            })
        };
        Ok(changes.into_iter().map(complete).collect())
    }

    fn changes(&mut self, text: &str) -> Result<Vec<(i64, bool, Row)>> {
        // A deletion is followed by an empty message, which is for Kafka's compaction.
        if matches!(text.trim(), "" | "null") {
            return Ok(Vec::new());
        }
        let mut record = Object::parse(text)?;
        if record.get("op")?.is_none() && record.get("payload")?.is_some() {
            let Some(payload) = inner(&record, "payload")? else { return Ok(Vec::new()) };
            record = payload;
        }
        let lacks = |name: &str| {
            let help = "a record has `op`, `before`, `after` and `source`; an unwrapped one is plain 'json'";
            DataError::new(format!("the record has no `{name}`; {}", found_names(record.keys())), help)
        };
        let op = text_of(member(&record, "op")?.ok_or_else(|| lacks("op"))?)?.unwrap_or_default();
        let old_key = inner(&record, "before")?.map(|before| self.keys.row(&before)).transpose()?;
        let old_key = old_key.filter(|key| !key.iter().all(Value::is_null));
        let (old_key, new_row) = match &*op {
            "c" | "r" | "u" => {
                let row = self.rows.row(&inner(&record, "after")?.ok_or_else(|| lacks("after"))?)?;
                let has_moved = |key: &Row| !key.iter().eq(self.key_places.iter().map(|&place| &row[place]));
                (old_key.filter(has_moved), Some(row))
            }
            "d" => {
                let help = "make the table's PRIMARY KEY the database's, or set its REPLICA IDENTITY to FULL";
                (Some(old_key.ok_or_else(|| DataError::new("this deletion's `before` lacks the key", help))?), None)
            }
            "m" => return Ok(Vec::new()),
            _ => {
                let help = "c, r, u and d are read; have the connector skip truncations";
                return Err(DataError::new(format!("cannot apply the op {}", quoted(&op)), help));
            }
        };
        let time = change_time(&record)?;
        let tombstone = old_key.map(|key| {
            let mut row = vec![Value::Null; self.width];
            self.key_places.iter().zip(key).for_each(|(&place, value)| row[place] = value);
            (time, true, row)
        });
        Ok(tombstone.into_iter().chain(new_row.map(|row| (time, false, row))).collect())
    }
}

/// A record on each line.
pub(super) struct DebeziumInput {
    lines: Lines,
    records: Debezium,
    rows: VecDeque<Row>,
}

impl DebeziumInput {
    pub fn new(lines: Lines, table: &Table) -> Self {
        DebeziumInput { lines, records: Debezium::new(table), rows: VecDeque::new() }
    }
}

impl Items for DebeziumInput {
    fn next_item(&mut self) -> Result<Option<Item>> {
        while self.rows.is_empty() {
            let Some((line, text)) = self.lines.next()? else { return Ok(None) };
            self.rows = self.records.read(text, |_| Value::Null).map_err(|error| error.at(line))?.into();
        }
        Ok(self.rows.pop_front().map(|row| Item::at_line(self.lines.number, Content::Row(row))))
    }

    fn closing_warning(&self) -> Option<String> {
        self.records.rows.closing_warning()
    }
}

//! Gives items the times that their table says they have: start, end, arrival and watermark.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::debezium::ChangeLog;
use super::item::{Content, Item, Place, set_aside};
use super::partitions::{IdlePartitions, Partitions};
use super::record::{Body, Record};
use crate::consistency::Message;
use crate::io::sheet::{Cell, json_keys, write_json_object};
use crate::io::{DataError, Result};
use crate::model::{Event, Span, Time};
use crate::sql::{Row, Supply, Table, Value};

pub(super) struct Timing {
    pub table: Table,
    arrival_column: Option<usize>,
    starts_on_arrival: bool,
    is_debezium: bool,
    pub progress: Progress,
}

/// What the items so far have shown. It is part of checkpoint format 1.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    highest_start: Time,
    partitions: Partitions,
    /// Filled only by a checkpoint of format 1: how many changes each Debezium key had at each recent instant.
    changes_at: BTreeMap<(Time, Row), i64>,
    #[serde(skip)]
    pub connector: ConnectorProgress,
}

/// What a resumed live source needs besides, and format 1 lacks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ConnectorProgress {
    changes: ChangeLog,
    idle: IdlePartitions,
}

impl Timing {
    pub fn new(table: &Table) -> Timing {
        Timing {
            table: table.clone(),
            arrival_column: table.supplied_by(Supply::Arrival),
            starts_on_arrival: table.starts_on_arrival(),
            is_debezium: table.supplied_by(Supply::ChangeTime).is_some(),
            progress: Progress {
                highest_start: Time::NEG_INFINITY,
                partitions: Partitions::default(),
                changes_at: BTreeMap::new(),
                connector: ConnectorProgress::default(),
            },
        }
    }

    /// `source` is the name for errors.
    #[inline]
    pub fn record(&mut self, Item { place, arrival, mut content }: Item, source: &str) -> Result<Record> {
        let given = arrival.unwrap_or(self.progress.highest_start);
        let applied = if self.is_debezium { self.apply_change(&mut content, &place) } else { Ok(()) };
        let (arrival, body, mark) = match applied.and_then(|()| self.body(content, arrival, given)) {
            Ok(timed) => timed,
            Err(error) => {
                let item = set_aside(place.locate(error, source), &self.table)?;
                return self.record(Item { place, ..item }, source);
            }
        };
        let watermark = self.input_watermark(&body, place.partition(), mark);
        let watermark = match body {
            Body::Row(_) | Body::Tick if self.starts_on_arrival => {
                Some(arrival - self.table.watermark.map_or(Span::ZERO, |(_, lag)| lag))
            }
            _ => watermark,
        };
        if let (true, Some(watermark)) = (self.is_debezium, watermark) {
            self.progress.connector.changes.forget_before(watermark);
        }
        Ok(Record { place, arrival, body, watermark })
    }

    /// With its arrival, and its own watermark.
    #[inline]
    fn body(&mut self, content: Content, said: Option<Time>, arrival: Time) -> Result<(Time, Body, Option<Time>)> {
        let body = match content {
            Content::Change(change) => return self.body(Content::Row(change.row), said, arrival),
            Content::Row(mut row) => {
                return match self.times(&mut row, said) {
                    Ok(([start, end, arrival], mark)) => Ok((arrival, Body::Row(Event { start, end, row }), mark)),
                    Err(error) => Err(self.of_row(error, &row)),
                };
            }
            Content::Message(message) => {
                let mark = match &message {
                    Message::Insert { event, .. } => {
                        self.watermark(&event.row).map_err(|error| self.of_row(error, &event.row))?
                    }
                    Message::Retract { .. } => None,
                };
                return Ok((arrival, Body::Message { message }, mark));
            }
            Content::Sync(time) => Body::Sync(time),
            Content::Tick => Body::Tick,
            Content::Idle => Body::Idle,
            Content::Stop => Body::Stop,
            Content::End => Body::End { was_empty: false, warning: None },
            Content::Partition { is_open } => Body::Partition { is_open },
            Content::Unreadable(error) => Body::Skipped(error),
        };
        Ok((arrival, body, None))
    }

    /// A row's start, end and arrival, and its watermark.
    #[inline]
    fn times(&mut self, row: &mut Row, said: Option<Time>) -> Result<([Time; 3], Option<Time>)> {
        if let Some((column, ticks)) = self.arrival_column.zip(said.and_then(Time::ticks)) {
            row[column] = Value::Integer(ticks);
        }
        let unless_named = said.filter(|_| self.starts_on_arrival).unwrap_or(Time::NEG_INFINITY);
        let start = self.time(row, self.table.start, None)?.unwrap_or(unless_named);
        let end = self.time(row, self.table.end, Some(Time::INFINITY))?.unwrap_or(Time::INFINITY);
        if end < start && self.table.skips {
            return Err(DataError::new("the row ends before it starts", "correct the times"));
        }
        let named = if said.is_some() { said } else { self.time(row, self.table.arrival, None)? };
        let watermark = self.watermark(row)?;
        self.note_start(start);
        Ok(([start, end, named.unwrap_or(self.progress.highest_start)], watermark))
    }

    /// Whether a row's times are all in its columns, and its watermark follows from its start.
    pub fn is_plain(&self) -> bool {
        let Table { start, watermark, .. } = self.table;
        !self.starts_on_arrival && start.is_some() && watermark.is_none_or(|(column, _)| Some(column) == start)
    }

    /// What `times` would give for a row of such a table, unless anything is amiss.
    #[inline(always)]
    pub fn plain_times(&self, row: &Row) -> Option<[Time; 3]> {
        let time = |column: usize| match row.get(column) {
            Some(&Value::Integer(ticks)) => Time::new(ticks).is_finite().then_some(Some(Time::new(ticks))),
            _ => self.finite_or_null(row, column),
        };
        let start = time(self.table.start?)??;
        let end = self.table.end.map_or(Some(None), time)?.unwrap_or(Time::INFINITY);
        let arrival =
            self.table.arrival.map_or(Some(self.progress.highest_start.max(start)), |column| time(column)?)?;
        (start <= end).then_some([start, end, arrival])
    }

    #[inline(never)]
    fn finite_or_null(&self, row: &Row, column: usize) -> Option<Option<Time>> {
        self.table.time(row, column).ok().filter(|time| time.is_none_or(Time::is_finite))
    }

    #[inline]
    pub fn note_start(&mut self, start: Time) {
        self.progress.highest_start = self.progress.highest_start.max(start);
    }

    /// Makes one of Debezium's changes follow those before it.
    fn apply_change(&mut self, content: &mut Content, place: &Place) -> Result<()> {
        let changes = &mut self.progress.connector.changes;
        changes.take_counts(std::mem::take(&mut self.progress.changes_at));
        match content {
            Content::Change(change) => changes
                .apply(change, place.partition(), &self.table)
                .map_err(|error| self.of_row(error, &change.row))?,
            Content::Row(row) => changes.apply_row(row, &self.table),
            _ => {}
        }
        Ok(())
    }

    /// The input's watermark after a record whose own is `mark`. They differ if the input has partitions.
    #[inline]
    fn input_watermark(&mut self, body: &Body, partition: Option<u32>, mark: Option<Time>) -> Option<Time> {
        let Progress { partitions, connector: ConnectorProgress { idle, .. }, .. } = &mut self.progress;
        let Some(index) = partition else { return mark };
        match body {
            Body::Partition { is_open: true } => partitions.open(index, idle),
            Body::Partition { is_open: false } => partitions.close(index),
            _ if partitions.is_empty() => return mark,
            Body::Idle => idle.add(index),
            Body::Row(_) | Body::Message { .. } | Body::Tick => partitions.advance(index, mark, idle),
            _ => return mark,
        }
        let is_message = !matches!(body, Body::Partition { .. });
        if is_message && self.table.watermark.is_some() { partitions.watermark(idle) } else { None }
    }

    #[inline]
    fn computed(&self, row: &Row, column: usize) -> Result<Option<Time>> {
        self.table.time(row, column).map_err(|why| {
            let message = format!("cannot compute `{}`: {why}", self.table.column(column).name);
            DataError::new(message, "correct the row, or the expression")
        })
    }

    #[inline]
    fn watermark(&self, row: &Row) -> Result<Option<Time>> {
        self.table.watermark.map_or(Ok(None), |(column, lag)| Ok(self.computed(row, column)?.map(|time| time - lag)))
    }

    #[inline]
    fn time(&self, row: &Row, column: Option<usize>, if_null: Option<Time>) -> Result<Option<Time>> {
        let Some(column) = column else { return Ok(None) };
        let name = &self.table.column(column).name;
        match self.computed(row, column)? {
            Some(time) if time.is_finite() => Ok(Some(time)),
            Some(_) => Err(DataError::new(
                format!("column `{name}` is out of the range of time"),
                "the two extreme 64-bit values stand for the infinities; leave an end empty for that",
            )),
            None if if_null.is_some() => Ok(if_null),
            None => Err(DataError::new(
                format!("column `{name}` is empty, so the row has no time"),
                "fill it in, or remove the row",
            )),
        }
    }

    /// Makes an error that of one row, which is quoted as JSON because its own text is gone.
    fn of_row(&self, error: DataError, row: &Row) -> DataError {
        let (columns, mut text) = (&self.table.columns, String::new());
        let types = Vec::from_iter(columns.iter().map(|column| column.of_type));
        write_json_object(&json_keys(columns.iter().map(|column| &*column.name)), Cell::of_row(row, &types), &mut text);
        DataError { record: Some(text), ..error }
    }
}

//! One table as records in order of arrival, ending with the input's end.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use super::changes::{ChangesInput, after_stop};
use super::formats::{Bytes, Lines, RowReader, file_name, read_rows};
use super::{DataError, Result};
use crate::consistency::{Error, Message, next_arrival};
use crate::dataflow::Run;
use crate::model::{Event, Time};
use crate::sql::{Feed, Format, Row, Scale, Table};

#[derive(Clone)]
pub(crate) struct Record {
    pub line: u64,
    pub arrival: Time,
    pub body: Body,
}

/// A `watermark` is the sync that follows the row.
#[derive(Clone)]
pub(crate) enum Body {
    Row {
        event: Event<Row>,
        watermark: Option<Time>,
    },
    Message {
        message: Message<Row>,
        watermark: Option<Time>,
    },
    Sync(Time),
    Tick,
    /// The writer was interrupted: there is no more, but nothing is sealed.
    Stop,
    /// The input is over. If it was empty, that was so before the first step.
    End {
        was_empty: bool,
        warning: Option<String>,
    },
}

impl Record {
    /// Inputs' records are taken in this order, and then in that of the inputs. An empty input is over
    /// before anything arrives.
    pub fn order(&self) -> (Time, bool) {
        (self.arrival, !matches!(self.body, Body::End { was_empty: true, .. }))
    }

    /// Gives a run this record, with the sync that it implies. A `Stop` is the caller's to act on.
    pub fn give(self, run: &mut Run<Row>, feed: &Feed) -> std::result::Result<(), Error> {
        let Record { arrival, body, .. } = self;
        let implied_sync = match (body, feed) {
            (Body::Row { event, watermark }, Feed::Log(input)) => {
                run.insert(input, arrival, event).map(|()| watermark)?
            }
            (Body::Message { message, watermark }, Feed::Changes(input)) => {
                run.send(input, arrival, message).map(|()| watermark)?
            }
            (Body::Sync(time), Feed::Changes(input)) => return run.sync(input, arrival, time),
            (Body::Tick, _) => return run.tick(arrival),
            (Body::Stop, _) => None,
            (Body::End { was_empty: true, .. }, _) => Some(Time::INFINITY),
            (Body::End { .. }, _) => run.tick(arrival).map(|()| Some(Time::INFINITY))?,
            _ => return Err(Error::Invalid("a record does not suit its table's format".into())),
        };
        implied_sync.map_or(Ok(()), |time| match feed {
            Feed::Log(input) => run.seal(input, time),
            Feed::Changes(input) => run.seal(input, time),
        })
    }
}

pub(super) trait RecordReader: Send {
    fn next_record(&mut self) -> Result<Option<Record>>;

    /// The scales of valid time and of arrival, as far as they are known by now.
    fn scales(&self) -> (Option<Scale>, Option<Scale>);

    fn closing_warning(&self) -> Option<String>;
}

/// The rows of a table that the script fills with VALUES.
impl RowReader for std::vec::IntoIter<(u64, Row)> {
    fn next_row(&mut self) -> Result<Option<(u64, Row)>> {
        Ok(self.next())
    }

    fn closing_warning(&self) -> Option<String> {
        None
    }
}

fn time_of(table: &Table, row: &Row, column: usize) -> Result<Option<Time>> {
    table.time(row, column).map_err(|why| {
        DataError::new(
            format!("cannot compute `{}`: {why}", table.column(column).name),
            "correct the row, or the expression",
        )
    })
}

pub(super) fn watermark_of(table: &Table, row: &Row) -> Result<Option<Time>> {
    table.watermark.map_or(Ok(None), |(column, lag)| Ok(time_of(table, row, column)?.map(|time| time - lag)))
}

/// Gives plain rows the times that their table says they have.
struct TimedRows {
    rows: Box<dyn RowReader>,
    table: Table,
    highest_start: Time,
}

impl TimedRows {
    fn time(&self, row: &Row, column: Option<usize>, if_null: Option<Time>) -> Result<Option<Time>> {
        let Some(column) = column else { return Ok(None) };
        let name = &self.table.column(column).name;
        match time_of(&self.table, row, column)? {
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

    fn record(&mut self, line: u64, row: Row) -> Result<Record> {
        let start = self.time(&row, self.table.start, None)?.unwrap_or(Time::NEG_INFINITY);
        let end = self.time(&row, self.table.end, Some(Time::INFINITY))?.unwrap_or(Time::INFINITY);
        self.highest_start = self.highest_start.max(start);
        let arrival = self.time(&row, self.table.arrival, None)?.unwrap_or(self.highest_start);
        let watermark = watermark_of(&self.table, &row)?;
        Ok(Record { line, arrival, body: Body::Row { event: Event { start, end, row }, watermark } })
    }
}

impl RecordReader for TimedRows {
    fn next_record(&mut self) -> Result<Option<Record>> {
        self.rows.next_row()?.map(|(line, row)| self.record(line, row).map_err(|error| error.at(line))).transpose()
    }

    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        let arrival = self.table.arrival.or(self.table.start);
        (self.table.scale(), arrival.and_then(|column| Scale::of(self.table.column(column).of_type)))
    }

    fn closing_warning(&self) -> Option<String> {
        self.rows.closing_warning()
    }
}

/// A reader's records, checked for order and followed by their end.
struct InOrder {
    reader: Box<dyn RecordReader>,
    read_ahead: VecDeque<Record>,
    /// Whether the reader has said that it has no more. A terminal would wait if asked again.
    is_exhausted: bool,
    /// The line and arrival of the latest record.
    latest: Option<(u64, Time)>,
}

impl InOrder {
    fn read(&mut self) -> Result<Option<Record>> {
        let record = if self.is_exhausted { None } else { self.reader.next_record()? };
        self.is_exhausted = record.is_none();
        Ok(record)
    }

    fn take(&mut self) -> Result<Option<Record>> {
        self.read_ahead.pop_front().map_or_else(|| self.read(), |record| Ok(Some(record)))
    }

    fn next(&mut self) -> Result<Record> {
        let (line, latest) = self.latest.unwrap_or((0, Time::NEG_INFINITY));
        let Some(record) = self.take()? else {
            let body = Body::End { was_empty: self.latest.is_none(), warning: self.reader.closing_warning() };
            return Ok(Record { line, arrival: next_arrival(latest), body });
        };
        if record.arrival < latest {
            let scale = self.reader.scales().1.unwrap_or(Scale::Ticks);
            let message =
                format!("the arrival {} is before line {line}'s, {}", scale.show(record.arrival), scale.show(latest));
            let help = "add 'sort' = 'true' to the table's options, which replays the file in arrival order";
            return Err(DataError::new(message, help).at(record.line));
        }
        if matches!(record.body, Body::Stop)
            && let Some(after) = self.take()?
        {
            return Err(after_stop().at(after.line));
        }
        self.latest = Some((record.line, record.arrival));
        Ok(record)
    }
}

pub(crate) struct Source {
    pub file: String,
    pub valid_scale: Option<Scale>,
    pub arrival_scale: Option<Scale>,
    /// The length of a regular file.
    pub length: Option<u64>,
    position: Arc<AtomicU64>,
    records: Records,
}

enum Records {
    Direct(InOrder),
    /// A pipe is read on a thread of its own, so that output need not wait for its next line.
    Piped(Receiver<Result<Record>>),
}

impl Source {
    /// `path` is that of the table's file or, if it is filled by VALUES, of the script.
    pub fn open(table: &Table, path: &Path) -> Result<Source> {
        let file = file_name(path);
        Source::open_as(table, path, &file).map_err(|error| error.in_file(&file))
    }

    fn open_as(table: &Table, path: &Path, file: &str) -> Result<Source> {
        fn timed(rows: Box<dyn RowReader>, table: &Table) -> Box<dyn RecordReader> {
            Box::new(TimedRows { rows, table: table.clone(), highest_start: Time::NEG_INFINITY })
        }
        let (length, position, reader) = if let Some(rows) = &table.rows {
            (Some(0), Arc::default(), timed(Box::new(rows.clone().into_iter()), table))
        } else {
            let bytes = Bytes::open(path)?;
            let length = bytes.length;
            (
                length,
                Arc::clone(&bytes.position),
                match table.format() {
                    Format::Changes => Box::new(ChangesInput::new(Lines::new(bytes), table, length.is_none())),
                    _ => timed(read_rows(bytes, &table.layout())?, table),
                },
            )
        };
        let mut records = InOrder { reader, read_ahead: VecDeque::new(), is_exhausted: false, latest: None };
        // A `changes` input shows its scales in its first messages. The first record of any input is
        // read now as well, so that a wrong header is found before an output file is emptied.
        let lacks_scale = |reader: &dyn RecordReader| {
            table.format() == Format::Changes && !matches!(reader.scales(), (Some(_), Some(_)))
        };
        while (table.sort || records.read_ahead.is_empty() || lacks_scale(&*records.reader))
            && let Some(record) = records.read()?
        {
            records.read_ahead.push_back(record);
        }
        if table.sort {
            records.read_ahead.make_contiguous().sort_by_key(|record| record.arrival);
        }
        let (valid_scale, arrival_scale) = records.reader.scales();
        let records =
            if length.is_some() { Records::Direct(records) } else { Records::Piped(read_on_thread(records)?) };
        Ok(Source { file: file.to_owned(), valid_scale, arrival_scale, length, position, records })
    }

    /// The next record; there is none after `Stop` or `End`. Gives `None` if a pipe has had nothing
    /// by the `deadline`.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Option<Record>> {
        let received = match (&mut self.records, deadline) {
            (Records::Direct(records), _) => Ok(records.next()),
            (Records::Piped(records), None) => records.recv().map_err(RecvTimeoutError::from),
            (Records::Piped(records), Some(deadline)) => {
                records.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            }
        };
        match received {
            Ok(record) => record.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(DataError::new("its reader stopped", "this is a fault in recant; please report it"))
            }
        }
        .map_err(|error| error.in_file(&self.file))
    }

    pub fn bytes_read(&self) -> u64 {
        self.position.load(Ordering::Relaxed)
    }
}

fn read_on_thread(mut records: InOrder) -> Result<Receiver<Result<Record>>> {
    let (sender, receiver) = mpsc::sync_channel(1024);
    let read = move || loop {
        let record = records.next();
        let is_last = matches!(record, Err(_) | Ok(Record { body: Body::Stop | Body::End { .. }, .. }));
        if sender.send(record).is_err() || is_last {
            return;
        }
    };
    match std::thread::Builder::new().name("recant reader".into()).spawn(read) {
        Ok(_) => Ok(receiver),
        Err(error) => {
            Err(DataError::new(format!("cannot start a thread to read it: {error}"), "ask for fewer workers"))
        }
    }
}

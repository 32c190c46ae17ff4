//! A source that has an end, as records in order of arrival.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};

use super::item::{Items, Place, set_aside};
use super::plain::PlainEvents;
use super::record::{Body, Record};
use super::timing::Timing;
use crate::consistency::next_arrival;
use crate::io::changes::after_stop;
use crate::io::{DataError, Result};
use crate::model::Time;
use crate::sql::{Format, Scale};

pub(super) struct Stored {
    items: Box<dyn Items>,
    timing: Timing,
    name: String,
    read_ahead: VecDeque<Record>,
    /// Whether the reader has said that it has no more. A terminal would wait if asked again.
    is_exhausted: bool,
    /// The line and arrival of the latest message.
    latest: Option<(u64, Time)>,
}

impl Stored {
    /// A `changes` input shows its scales in its first messages. The first record of any input is
    /// read now as well, so that a wrong header is found before an output file is emptied.
    pub fn new(items: Box<dyn Items>, timing: Timing, name: &str) -> Result<Stored> {
        let (sorts, holds_changes) = (timing.table.sort, timing.table.format() == Format::Changes);
        let (name, read_ahead) = (name.to_owned(), VecDeque::new());
        let mut stored = Stored { items, timing, name, read_ahead, is_exhausted: false, latest: None };
        let lacks_scale = |stored: &Stored| holds_changes && !matches!(stored.scales(), (Some(_), Some(_)));
        while (sorts || stored.read_ahead.is_empty() || lacks_scale(&stored))
            && let Some(record) = stored.read()?
        {
            stored.read_ahead.push_back(record);
        }
        if sorts {
            stored.read_ahead.make_contiguous().sort_by_key(Record::order);
        }
        Ok(stored)
    }

    /// Of valid time and of arrival, as far as they are known by now.
    pub fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        let (table, (valid, arrival)) = (&self.timing.table, self.items.scales());
        let column = table.arrival.or(table.start).filter(|_| table.format() != Format::Changes);
        (table.scale().or(valid), arrival.or(column.and_then(|column| Scale::of(table.column(column).of_type))))
    }

    #[inline]
    fn read(&mut self) -> Result<Option<Record>> {
        let item = match self.is_exhausted {
            true => None,
            false => self.items.next_item().or_else(|error| match error.file.is_empty() {
                true => set_aside(error.in_file(&self.name), &self.timing.table).map(Some),
                false => Err(error),
            })?,
        };
        self.is_exhausted = item.is_none();
        item.map(|item| self.timing.record(item, &self.name)).transpose()
    }

    #[inline]
    fn take(&mut self) -> Result<Option<Record>> {
        self.read_ahead.pop_front().map_or_else(|| self.read(), |record| Ok(Some(record)))
    }

    /// Its next records, as far as they are plain and arrive before `until`.
    pub fn plain_events(&mut self, until: Time) -> Option<PlainEvents<'_>> {
        let Stored { items, timing, read_ahead, is_exhausted, latest, .. } = self;
        let rows = (read_ahead.is_empty() && !*is_exhausted && timing.is_plain()).then(|| items.ready_rows())??;
        Some(PlainEvents { rows, timing, latest: latest.as_mut()?, until, taken: 0 })
    }

    pub fn next(&mut self) -> Result<Record> {
        let (line, latest) = self.latest.unwrap_or((0, Time::NEG_INFINITY));
        let Some(record) = self.take()? else {
            let body = Body::End { was_empty: self.latest.is_none(), warning: self.items.closing_warning() };
            return Ok(Record::new(Place { part: None, line }, next_arrival(latest), body));
        };
        if record.is_aside() {
            return Ok(record);
        }
        if record.arrival < latest {
            let [arrival, latest] =
                [record.arrival, latest].map(|time| self.scales().1.unwrap_or(Scale::Ticks).show(time));
            let earlier = if record.place.part.is_some() { "the row before".into() } else { format!("line {line}") };
            let message = format!("the arrival {arrival} is before {earlier}'s, {latest}");
            let help = "add 'sort' = 'true' to the table's options, which replays the file in arrival order";
            return Err(record.place.locate(DataError::new(message, help), &self.name));
        }
        if matches!(record.body, Body::Stop)
            && let Some(after) = self.take()?
        {
            return Err(after.place.locate(after_stop(), &self.name));
        }
        self.latest = Some((record.place.line, record.arrival));
        Ok(record)
    }

    /// Reads on a thread of its own, so that output need not wait for a pipe's next line.
    pub fn on_thread(mut self) -> Result<Receiver<Result<Record>>> {
        let (sender, receiver) = mpsc::sync_channel(1024);
        super::spawn(move || {
            loop {
                let record = self.next();
                let is_last = record.as_ref().map_or(true, Record::is_last);
                if sender.send(record).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(receiver)
    }
}

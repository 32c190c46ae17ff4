//! An item with its times: what a run is given. These types are part of the checkpoint format.

use serde::{Deserialize, Serialize};

use super::item::Place;
use crate::consistency::{Error, Message};
use crate::data::Row;
use crate::engine::Run;
use crate::ingest::DataError;
use crate::model::{Event, Span, Time};
use crate::sql::Feed;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record<R = Row> {
    pub place: Place,
    pub arrival: Time,
    pub body: Body<R>,
    /// The sync that follows it, by its table's WATERMARK.
    pub watermark: Option<Time>,
    /// Its time that leaps far ahead of the rest of its input, if one does.
    pub leap: Option<Time>,
    /// The latest instant to which it may move the event clock.
    pub clock_limit: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Body<R = Row> {
    Row(Event<R>),
    Message {
        message: Message<R>,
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
    /// These two are no messages, and make no step.
    Partition {
        is_open: bool,
    },
    Skipped(Box<DataError>),
    /// A tick, from which its partition is idle.
    Idle,
}

impl<R> Body<R> {
    /// Whether it is no message, and makes no step.
    pub fn is_aside(&self) -> bool {
        matches!(self, Body::Partition { .. } | Body::Skipped(_))
    }
}

impl<R> Record<R> {
    pub fn new(place: Place, arrival: Time, body: Body<R>) -> Record<R> {
        Record { place, arrival, body, watermark: None, leap: None, clock_limit: Time::INFINITY }
    }

    pub fn is_aside(&self) -> bool {
        self.body.is_aside()
    }

    pub fn is_last(&self) -> bool {
        matches!(self.body, Body::Stop | Body::End { .. })
    }

    /// Inputs' records are taken in this order, and then in that of the inputs. An empty input is over
    /// before anything arrives.
    #[inline]
    pub fn order(&self) -> (Time, bool) {
        match self.body {
            Body::Partition { .. } | Body::Skipped(_) => (Time::NEG_INFINITY, false),
            _ => (self.arrival, !matches!(self.body, Body::End { was_empty: true, .. })),
        }
    }

    /// Whether it makes a step, or joins one, by its arrival.
    pub fn arrives(&self) -> bool {
        self.order().1 && !matches!(self.body, Body::Stop)
    }
}

impl Record {
    /// That of an event which the fast path has drawn and not taken. `lag` is that of its table's watermark.
    pub fn of_plain_event(line: u64, arrival: Time, event: Event<Row>, lag: Option<Span>) -> Record {
        let watermark = lag.map(|lag| event.start - lag);
        Record { watermark, ..Record::new(Place { part: None, line }, arrival, Body::Row(event)) }
    }

    /// Gives a run this record, with the sync that it implies. A `Stop` is the caller's to act on.
    pub fn give(self, run: &mut Run<Row>, feed: &Feed) -> Result<(), Error> {
        let Record { arrival, body, mut watermark, clock_limit, .. } = self;
        match feed {
            Feed::Log(input) => run.limit_clock(input, clock_limit)?,
            Feed::Changes(input) => run.limit_clock(input, clock_limit)?,
        }
        match (body, feed) {
            (Body::Row(event), Feed::Log(input)) => run.insert(input, arrival, event)?,
            (Body::Message { message }, Feed::Changes(input)) => run.send(input, arrival, message)?,
            (Body::Sync(time), Feed::Changes(input)) => run.sync(input, arrival, time)?,
            (Body::Tick | Body::Idle, _) => run.tick(arrival)?,
            (Body::Stop | Body::Partition { .. } | Body::Skipped(_), _) => {}
            (Body::End { was_empty, .. }, _) => {
                watermark = Some(Time::INFINITY);
                if !was_empty {
                    run.tick(arrival)?;
                }
            }
            _ => return Err(Error::Invalid("a record does not suit its table's format".into())),
        }
        watermark.map_or(Ok(()), |time| match feed {
            Feed::Log(input) => run.seal(input, time),
            Feed::Changes(input) => run.seal(input, time),
        })
    }
}

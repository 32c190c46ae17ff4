//! The inputs of a typed query, gathered for the lab.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::subject::{Program, Replayer};
use super::trace::Trace;
use crate::consistency::Message;
use crate::data::{Error, Scale, Scales};
use crate::engine::{Options, Run};
use crate::ingest::{Body, DataError, Place, Record};
use crate::lab::Generated;
use crate::model::{Data, Event, Time};
use crate::stream::{Input, Stream};

/// A row of any of the inputs.
type AnyRow = Arc<dyn Any + Send + Sync>;

/// Gives a run one message of an input whose type of row it knows.
type Sender<R> = Box<dyn Fn(&mut Run<R>, Time, Body<AnyRow>) -> Result<(), crate::Error> + Send + Sync>;

/// What the inputs of a typed query receive, for [`Experiment::of_stream`](super::Experiment::of_stream). `R` is the
/// type of the query's rows. Times are ticks.
///
/// Each input is added once, with all its messages. They are replayed in order of arrival, and those that share an
/// arrival in the order given.
pub struct StreamTrace<R> {
    records: Vec<(usize, Record<AnyRow>)>,
    senders: Vec<Sender<R>>,
}

impl<R> Default for StreamTrace<R> {
    fn default() -> Self {
        StreamTrace { records: Vec::new(), senders: Vec::new() }
    }
}

impl<R> fmt::Debug for StreamTrace<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamTrace").field("messages", &self.records.len()).finish_non_exhaustive()
    }
}

fn erased<S: Data>(Event { start, end, row }: Event<S>) -> Event<AnyRow> {
    Event { start, end, row: Arc::new(row) }
}

fn typed<S: Data>(Event { start, end, row }: Event<AnyRow>) -> Event<S> {
    let row = row.downcast_ref::<S>().expect("a record goes to the input that it was added with");
    Event { start, end, row: row.clone() }
}

impl<R: Data> StreamTrace<R> {
    /// Adds a log, with its events, each after its arrival.
    #[must_use]
    pub fn log<S: Data, A: Into<Time>>(
        self,
        input: &Input<S>,
        events: impl IntoIterator<Item = (A, Event<S>)>,
    ) -> Self {
        let input = input.clone();
        let sender: Sender<R> = Box::new(move |run, arrival, body| match body {
            Body::Row(event) => run.insert(&input, arrival, typed(event)),
            _ => Ok(()),
        });
        self.with(sender, events.into_iter().map(|(arrival, event)| (arrival.into(), Body::Row(erased(event)))))
    }

    /// Adds an input with ids, with its messages and syncs, each after its arrival.
    #[must_use]
    pub fn changes<S: Data, A: Into<Time>>(
        self,
        input: &Input<S, crate::Changes>,
        messages: impl IntoIterator<Item = (A, Generated<S>)>,
    ) -> Self {
        let input = input.clone();
        let sender: Sender<R> = Box::new(move |run, arrival, body| match body {
            Body::Message { message } => run.send(&input, arrival, map_event(message, typed)),
            Body::Sync(time) => run.sync(&input, arrival, time),
            _ => Ok(()),
        });
        let body = |generated: Generated<S>| match generated {
            Generated::Message(message) => Body::Message { message: map_event(message, erased) },
            Generated::Sync(time) => Body::Sync(time),
        };
        self.with(sender, messages.into_iter().map(|(arrival, generated)| (arrival.into(), body(generated))))
    }

    fn with(mut self, sender: Sender<R>, bodies: impl Iterator<Item = (Time, Body<AnyRow>)>) -> Self {
        let input = self.senders.len();
        self.senders.push(sender);
        for (line, (arrival, body)) in (1..).zip(bodies) {
            self.records.push((input, Record::new(Place { part: None, line }, arrival, body)));
        }
        self
    }

    pub(super) fn into_replayer(mut self, query: &Stream<R>) -> Replayer<StreamProgram<R>> {
        self.records.sort_by_key(|(_, record)| record.arrival);
        let sources = (0..self.senders.len()).map(source_name).collect();
        let scales = Scales { valid: Scale::Ticks, arrival: Scale::Ticks };
        let program = StreamProgram { query: query.clone(), senders: self.senders };
        Replayer { program, trace: Trace { records: self.records, sources, scales } }
    }
}

fn map_event<A, B>(message: Message<A>, map: fn(Event<A>) -> Event<B>) -> Message<B> {
    match message {
        Message::Insert { id, event } => Message::Insert { id, event: map(event) },
        Message::Retract { id, end, new_end } => Message::Retract { id, end, new_end },
    }
}

fn source_name(input: usize) -> String {
    format!("input {} of the trace", input + 1)
}

pub(super) struct StreamProgram<R> {
    query: Stream<R>,
    senders: Vec<Sender<R>>,
}

impl<R: Data> Program for StreamProgram<R> {
    type In = AnyRow;
    type Out = R;
    type Running = Run<R>;

    fn start(&self, options: Options) -> Result<Run<R>, Error> {
        Run::new(&self.query, options).map_err(Error::refusal)
    }

    fn give(&self, run: &mut Run<R>, input: usize, record: Record<AnyRow>) -> Result<(), Error> {
        self.senders[input](run, record.arrival, record.body).map_err(|error| {
            let is_of_message = DataError::is_of_message(&error);
            let error = Error::of_run(error, Scale::Ticks);
            if is_of_message { error.with_place(record.place.describe(&source_name(input))) } else { error }
        })
    }

    fn run_of(run: &mut Run<R>) -> &mut Run<R> {
        run
    }
}

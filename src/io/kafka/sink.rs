//! Writes messages to a topic, in order and without repeats, waiting as long as it takes.
//!
//! Under checkpoints they go in transactions, and are numbered. A resumed run writes the same messages again, and
//! leaves out those that were committed.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, OnceLock};
use std::thread::sleep;
use std::time::Duration;

use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Message};

use super::{Outages, committed, config, misconfigured};
use crate::io::target::SavedTopic;
use crate::io::{DataError, Result};
use crate::locking::lock;
use crate::sql::Route;

const PATIENCE: Duration = Duration::from_secs(2);

const DEFAULTS: [(&str, &str); 3] = [
    ("enable.idempotence", "true"),
    ("queue.buffering.max.kbytes", "16384"),
    // As Java's clients do, so that a key finds the same partition.
    ("partitioner", "murmur2_random"),
];

struct Deliveries {
    outages: Outages,
    failure: OnceLock<String>,
    /// For each partition, the offset after the latest message.
    offsets: Mutex<BTreeMap<i32, i64>>,
}

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::Fatal | RDKafkaErrorCode::Authentication) => {
                drop(self.failure.set(reason.to_owned()))
            }
            _ => self.outages.error(error, reason),
        }
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        match outcome {
            Ok(message) => {
                let mut offsets = lock(&self.offsets);
                let known = offsets.entry(message.partition()).or_default();
                *known = (message.offset() + 1).max(*known);
                self.outages.all_is_well();
            }
            Err((error, _)) => drop(self.failure.set(error.to_string())),
        }
    }
}

pub(crate) struct Topic {
    producer: ThreadedProducer<Deliveries>,
    route: Route,
    /// Its transactional id, under checkpoints.
    writer: Option<String>,
    /// How many messages it has been given, and how many of all that it will be given were committed before.
    given: u64,
    committed: u64,
    is_in_transaction: bool,
}

fn unread(error: DataError) -> io::Error {
    io::Error::other(error.message)
}

impl Topic {
    pub fn open(route: &Route, writer: Option<String>) -> Result<Topic> {
        let context = Deliveries { outages: Outages::new(route), failure: OnceLock::new(), offsets: Mutex::default() };
        let own = match &writer {
            Some(writer) => vec![("transactional.id", &**writer), ("transaction.timeout.ms", "600000")],
            None => vec![("message.timeout.ms", "0")],
        };
        let producer =
            config(route, &[&DEFAULTS[..], &own].concat()).create_with_context(context).map_err(misconfigured)?;
        Ok(Topic { producer, route: route.clone(), writer, given: 0, committed: 0, is_in_transaction: false })
    }

    /// Under checkpoints, ends any transaction that a crash left open, and finds how far the writer had come.
    pub fn begin(&mut self, saved: Option<SavedTopic>) -> io::Result<()> {
        let Some(writer) = &self.writer else { return Ok(()) };
        self.insist(|| self.producer.init_transactions(PATIENCE))?;
        let offsets = match saved {
            Some(saved) => {
                (self.given, self.committed) =
                    (saved.messages, committed::count(&self.route, writer, &saved).map_err(unread)?);
                saved.offsets
            }
            None => committed::extent(&self.route)
                .map_err(unread)?
                .into_iter()
                .map(|(index, (_, end))| (index, end))
                .collect(),
        };
        lock(&self.producer.context().offsets).extend(offsets);
        Ok(())
    }

    fn insist(&self, ask: impl Fn() -> KafkaResult<()>) -> io::Result<()> {
        loop {
            self.check()?;
            match ask() {
                Err(KafkaError::Transaction(error)) if error.is_retriable() => {
                    self.producer.context().outages.trouble(&error.string())
                }
                outcome => return outcome.map_err(io::Error::other),
            }
        }
    }

    /// Messages with no key all go to the first partition, since a retraction must follow its insert.
    pub fn send(&mut self, key: Option<&str>, payload: &[u8]) -> io::Result<()> {
        let mut record = BaseRecord::to(&self.route.topic).payload(payload);
        record = if let Some(key) = key { record.key(key) } else { record.partition(0) };
        self.given += 1;
        if let Some(writer) = &self.writer {
            if self.given <= self.committed {
                return Ok(());
            }
            if !std::mem::replace(&mut self.is_in_transaction, true) {
                self.producer.begin_transaction().map_err(io::Error::other)?;
            }
            record = record.headers(committed::label(writer, self.given - 1));
        }
        loop {
            self.check()?;
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => record = unsent,
                Err((error, _)) => return Err(io::Error::other(error)),
            }
            sleep(Duration::from_millis(5));
        }
    }

    /// Fails if any message has been refused.
    pub fn check(&self) -> io::Result<()> {
        self.producer.context().failure.get().map_or(Ok(()), |why| Err(io::Error::other(why.clone())))
    }

    /// Waits until the brokers have every message.
    fn drain(&self) -> io::Result<()> {
        while self.producer.flush(PATIENCE).is_err() {
            self.check()?;
            let waiting = format!("{} messages are not yet written", self.producer.in_flight_count());
            self.producer.context().outages.trouble(&waiting);
        }
        self.check()
    }

    pub fn commit(&mut self) -> io::Result<()> {
        if self.is_in_transaction {
            self.drain()?;
            self.insist(|| self.producer.commit_transaction(PATIENCE))?;
            self.is_in_transaction = false;
        }
        Ok(())
    }

    pub fn save(&mut self) -> io::Result<SavedTopic> {
        self.commit()?;
        let offsets = lock(&self.producer.context().offsets);
        Ok(SavedTopic { messages: self.given, offsets: offsets.clone().into_iter().collect() })
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.drain().and_then(|()| self.commit())
    }
}

impl Drop for Topic {
    /// An open transaction would hold up the topic's readers. If this fails, the resumed run or a timeout ends it.
    fn drop(&mut self) {
        if self.is_in_transaction {
            let _ = self.producer.abort_transaction(PATIENCE);
        }
    }
}

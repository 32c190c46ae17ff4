//! Writes messages to a topic, in order and without repeats, waiting as long as it takes.

use std::io;
use std::sync::OnceLock;
use std::thread::sleep;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode;

use super::{Outages, config, misconfigured};
use crate::io::Result;
use crate::sql::Route;

const DEFAULTS: [(&str, &str); 4] = [
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "0"),
    ("queue.buffering.max.kbytes", "16384"),
    // As Java's clients do, so that a key finds the same partition.
    ("partitioner", "murmur2_random"),
];

struct Deliveries {
    outages: Outages,
    failure: OnceLock<String>,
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
            Ok(_) => self.outages.all_is_well(),
            Err((error, _)) => drop(self.failure.set(error.to_string())),
        }
    }
}

pub(crate) struct Topic {
    producer: ThreadedProducer<Deliveries>,
    name: String,
}

impl Topic {
    pub fn open(route: &Route) -> Result<Topic> {
        let context = Deliveries { outages: Outages::new(route), failure: OnceLock::new() };
        let producer = config(route, &DEFAULTS).create_with_context(context).map_err(misconfigured)?;
        Ok(Topic { producer, name: route.topic.clone() })
    }

    /// Messages with no key all go to the first partition, since a retraction must follow its insert.
    pub fn send(&mut self, key: Option<&str>, payload: &[u8]) -> io::Result<()> {
        let mut record = BaseRecord::to(&self.name).payload(payload);
        record = if let Some(key) = key { record.key(key) } else { record.partition(0) };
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
    pub fn close(&mut self) -> io::Result<()> {
        while self.producer.flush(Duration::from_secs(2)).is_err() {
            self.check()?;
            let waiting = format!("{} messages are not yet written", self.producer.in_flight_count());
            self.producer.context().outages.trouble(&waiting);
        }
        self.check()
    }
}

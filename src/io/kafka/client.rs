//! A consumer of one topic. It joins no group and commits no offsets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::{Outages, config, misconfigured};
use crate::ingest::Part;
use crate::io::sources::shutdown::Shutdown;
use crate::io::{DataError, Result};
use crate::sql::{Route, Startup};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const POLL: Duration = Duration::from_millis(100);

const DEFAULTS: [(&str, &str); 6] = [
    // The client will not take partitions without one.
    ("group.id", "recant"),
    ("enable.auto.commit", "false"),
    // Messages that were deleted unread must not be passed over in silence.
    ("auto.offset.reset", "error"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.queue.backoff.ms", "10"),
];

impl ConsumerContext for Outages {}

pub(super) struct Client {
    pub consumer: Arc<BaseConsumer<Outages>>,
    pub route: Route,
    /// Once it has begun, every poll is an error.
    pub shutdown: Shutdown,
}

/// Whether trying again cannot help.
fn is_final(error: &KafkaError) -> bool {
    matches!(error, KafkaError::MessageConsumptionFatal(_))
        || matches!(
            error.rdkafka_error_code(),
            Some(
                Code::AutoOffsetReset
                    | Code::OffsetOutOfRange
                    | Code::TopicAuthorizationFailed
                    | Code::SaslAuthenticationFailed
                    | Code::UnknownTopicOrPartition
                    | Code::UnknownTopic
                    | Code::BadCompression
                    | Code::BadMessage
                    | Code::NotImplemented
                    | Code::LogTruncation
            )
        )
}

fn failure(error: &KafkaError) -> DataError {
    match error.rdkafka_error_code() {
        Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => DataError::new(
            "it does not hold the offset to be read next, which may have been deleted",
            "start elsewhere, or pass over the gap with 'properties.auto.offset.reset' = 'earliest'",
        ),
        _ => DataError::new(format!("cannot read it: {error}"), "check 'topic' and the 'properties.*' options"),
    }
}

impl Client {
    pub fn new(route: &Route) -> Result<Client> {
        let mut config = config(route, &DEFAULTS);
        let needs_ends = route.is_bounded || route.idle_timeout.is_some();
        config.set("enable.partition.eof", needs_ends.to_string());
        let consumer = config.create_with_context(Outages::new(route)).map_err(misconfigured)?;
        Ok(Client { consumer: Arc::new(consumer), route: route.clone(), shutdown: Shutdown::default() })
    }

    /// The message, if that is what a poll gave.
    pub fn heed<M>(&self, polled: Option<KafkaResult<M>>) -> Result<Option<M>> {
        self.shutdown.check()?;
        if let Some(refusal) = self.consumer.context().refusal.get() {
            let help = "check the 'properties.sasl.*' and 'properties.security.protocol' options";
            return Err(DataError::new(format!("cannot authenticate: {refusal}"), help));
        }
        match polled {
            Some(Err(error)) if is_final(&error) => Err(failure(&error)),
            Some(Ok(message)) => {
                self.consumer.context().all_is_well();
                Ok(Some(message))
            }
            _ => Ok(None),
        }
    }

    /// Asks until a broker answers. No partition may have been taken yet, as their messages would be lost here.
    fn insist<T>(&self, ask: impl Fn() -> KafkaResult<T>) -> Result<T> {
        loop {
            match ask() {
                Ok(answer) => {
                    self.consumer.context().all_is_well();
                    return Ok(answer);
                }
                Err(error) if is_final(&error) => return Err(failure(&error)),
                Err(error) => {
                    self.shutdown.check()?;
                    while let polled @ Some(_) = self.consumer.poll(POLL) {
                        self.heed(polled)?;
                    }
                    self.consumer.context().trouble(&error.to_string());
                }
            }
        }
    }

    pub fn partitions(&self) -> KafkaResult<Vec<i32>> {
        let metadata = self.consumer.fetch_metadata(Some(&self.route.topic), REQUEST_TIMEOUT)?;
        match metadata.topics().first().map(|topic| (topic.error(), topic.partitions())) {
            Some((None, partitions)) => Ok(partitions.iter().map(|partition| partition.id()).sorted().collect()),
            other => {
                Err(KafkaError::MetadataFetch(other.and_then(|topic| topic.0).map_or(Code::UnknownTopic, Code::from)))
            }
        }
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
        let keyed = offsets.into_iter().map(|(partition, offset)| ((self.route.topic.clone(), partition), offset));
        TopicPartitionList::from_topic_map(&keyed.collect())
    }

    /// For each partition, the offset to begin at, and that of the next message to be written.
    pub fn ranges(&self) -> Result<BTreeMap<i32, (i64, i64)>> {
        let topic = &self.route.topic;
        let mut ranges = BTreeMap::new();
        for partition in self.insist(|| self.partitions())? {
            let (low, high) = self.insist(|| self.consumer.fetch_watermarks(topic, partition, REQUEST_TIMEOUT))?;
            ranges.insert(partition, (if self.route.startup == Startup::Latest { high } else { low }, high));
        }
        if let Startup::Timestamp(millis) = self.route.startup {
            let times = || self.list(ranges.keys().map(|&partition| (partition, Offset::Offset(millis))));
            let found = self.insist(|| self.consumer.offsets_for_times(times()?, REQUEST_TIMEOUT))?;
            for (partition, (first, high)) in &mut ranges {
                *first = match found.find_partition(topic, *partition).map(|found| found.offset()) {
                    Some(Offset::Offset(offset)) => offset,
                    _ => *high,
                };
            }
        }
        for &(partition, offset) in if let Startup::Offsets(offsets) = &self.route.startup { &offsets[..] } else { &[] }
        {
            let help = "correct 'scan.startup.specific-offsets'";
            let (first, high) = ranges
                .get_mut(&partition)
                .ok_or_else(|| DataError::new(format!("it has no partition {partition}"), help))?;
            if !(*first..=*high).contains(&offset) {
                let message =
                    format!("partition {partition} can be read from offsets {first} to {high}, and not {offset}");
                return Err(DataError::new(message, help));
            }
            *first = offset;
        }
        Ok(ranges)
    }

    pub fn assign(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> Result<()> {
        self.list(offsets).and_then(|list| self.consumer.incremental_assign(&list)).map_err(|error| failure(&error))
    }

    pub fn part(&self, partition: i32) -> Arc<Part> {
        let name = format!("the topic {}, partition {partition}", self.route.topic);
        Arc::new(Part { name, partition: Some(partition as u32), has_offsets: true })
    }
}

//! Reads every partition of a topic. It joins no group and commits no offsets.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::OwnedMessage;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::messages::Decoder;
use super::{Outages, config, misconfigured};
use crate::io::sources::item::{Content, Item, Items, Part, Place};
use crate::io::sources::live::{Courier, Reader};
use crate::io::{DataError, Result, tell};
use crate::sql::{Route, Scale, Startup, Table};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);
const BETWEEN_DISCOVERIES: Duration = Duration::from_secs(30);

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

struct Client {
    consumer: Arc<BaseConsumer<Outages>>,
    route: Route,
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
                    | Code::Authentication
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
    fn new(route: &Route) -> Result<Client> {
        let mut config = config(route, &DEFAULTS);
        config.set("enable.partition.eof", route.is_bounded.to_string());
        let consumer = config.create_with_context(Outages::new(route)).map_err(misconfigured)?;
        Ok(Client { consumer: Arc::new(consumer), route: route.clone() })
    }

    /// The message, if that is what a poll gave.
    fn heed<M>(&self, polled: Option<KafkaResult<M>>) -> Result<Option<M>> {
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
                    while let polled @ Some(_) = self.consumer.poll(POLL) {
                        self.heed(polled)?;
                    }
                    self.consumer.context().trouble(&error.to_string());
                }
            }
        }
    }

    fn partitions(&self) -> KafkaResult<Vec<i32>> {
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
    fn ranges(&self) -> Result<BTreeMap<i32, (i64, i64)>> {
        let (topic, mut ranges) = (&self.route.topic, BTreeMap::new());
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

    fn assign(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> Result<()> {
        self.list(offsets).and_then(|list| self.consumer.incremental_assign(&list)).map_err(|error| failure(&error))
    }

    fn part(&self, partition: i32) -> Arc<Part> {
        let name = format!("the topic {}, partition {partition}", self.route.topic);
        Arc::new(Part { name, partition: Some(partition as u32), has_offsets: true })
    }
}

fn mark(part: &Arc<Part>, is_open: bool) -> Item {
    Item {
        place: Place { part: Some(Arc::clone(part)), line: 0 },
        arrival: None,
        content: Content::Partition { is_open },
    }
}

pub(in crate::io) fn endless(table: &Table) -> Result<Reader> {
    let (client, mut decoder) = (Client::new(&table.route)?, Decoder::new(table)?);
    Ok(Box::new(move |courier: &Courier| {
        let (mut parts, mut discovered) = (BTreeMap::new(), Instant::now());
        let mut new =
            Vec::from_iter(client.ranges()?.into_iter().map(|(index, (first, _))| (index, Offset::Offset(first))));
        loop {
            if !new.is_empty() {
                new.iter()
                    .for_each(|&(index, _)| courier.push(mark(parts.entry(index).or_insert(client.part(index)), true)));
                client.assign(new.drain(..))?;
                tell(&format!("reading the topic {}, of {} partitions", client.route.topic, parts.len()));
            }
            let polled = client.consumer.poll(Duration::ZERO).or_else(|| {
                courier.deliver();
                client.consumer.poll(POLL)
            });
            if let Some(message) = client.heed(polled)?
                && let Some(part) = parts.get(&message.partition())
            {
                let mut items = Vec::new();
                decoder.read(&message, part, |item| items.push(item))?;
                courier.show_scale(decoder.scales().0)?;
                items.into_iter().for_each(|item| courier.push(item));
            }
            if discovered.elapsed() >= BETWEEN_DISCOVERIES {
                courier.deliver();
                let unknown = client.partitions().into_iter().flatten().filter(|index| !parts.contains_key(index));
                (new, discovered) = (unknown.map(|index| (index, Offset::Beginning)).collect(), Instant::now());
            }
        }
    }))
}

/// The messages that a topic held when it was opened. Partitions are merged by their messages' timestamps, so
/// that the order is the same on every run.
struct Bounded {
    /// Those with messages left.
    partitions: BTreeMap<i32, Partition>,
    client: Client,
    decoder: Decoder,
    ready: VecDeque<Item>,
}

struct Partition {
    queue: PartitionQueue<Outages>,
    part: Arc<Part>,
    fetched: VecDeque<OwnedMessage>,
    end: i64,
    is_fetched: bool,
}

impl Partition {
    fn take(&mut self, client: &Client, polled: KafkaResult<OwnedMessage>) -> Result<()> {
        // Its last offsets may be those of transactions' markers, which are never given.
        self.is_fetched |= matches!(polled, Err(KafkaError::PartitionEOF(_)));
        if let Some(message) = client.heed(Some(polled))? {
            self.is_fetched |= message.offset() + 1 >= self.end;
            self.fetched.extend((message.offset() < self.end).then_some(message));
        }
        Ok(())
    }
}

pub(in crate::io) fn bounded(table: &Table) -> Result<Box<dyn Items>> {
    let (client, decoder) = (Client::new(&table.route)?, Decoder::new(table)?);
    let ranges = Vec::from_iter(client.ranges()?.into_iter().filter(|(_, (first, end))| first < end));
    client.assign(ranges.iter().map(|&(index, (first, _))| (index, Offset::Offset(first))))?;
    let partition = |(index, (_, end)): (i32, (i64, i64))| {
        let queue = client.consumer.split_partition_queue(&client.route.topic, index);
        let queue = queue.ok_or_else(|| DataError::new(format!("its partition {index} has gone"), "run again"))?;
        Ok((index, Partition { queue, part: client.part(index), fetched: VecDeque::new(), end, is_fetched: false }))
    };
    let partitions: BTreeMap<_, _> = ranges.into_iter().map(partition).collect::<Result<_>>()?;
    let ready = partitions.values().map(|partition| mark(&partition.part, true)).collect();
    let mut bounded = Bounded { partitions, client, decoder, ready };
    bounded.poll_common_queue()?;
    Ok(Box::new(bounded))
}

impl Bounded {
    /// It has the client's errors, and whatever was fetched before the partitions had queues of their own.
    fn poll_common_queue(&mut self) -> Result<()> {
        while let Some(polled) = self.client.consumer.poll(Duration::from_millis(1)) {
            let index = match &polled {
                Ok(message) => Some(message.partition()),
                Err(KafkaError::PartitionEOF(index)) => Some(*index),
                Err(_) => None,
            };
            match index.and_then(|index| self.partitions.get_mut(&index)) {
                Some(partition) => partition.take(&self.client, polled.map(|message| message.detach()))?,
                None => drop(self.client.heed(Some(polled))?),
            }
        }
        Ok(())
    }

    fn read_next(&mut self) -> Result<()> {
        let is_awaited = |partition: &&mut Partition| partition.fetched.is_empty() && !partition.is_fetched;
        while let Some(partition) = self.partitions.values_mut().find(is_awaited) {
            let message = partition.queue.poll(POLL).map(|polled| polled.map(|message| message.detach()));
            match message {
                Some(polled) => partition.take(&self.client, polled)?,
                None => self.poll_common_queue()?,
            }
        }
        let order = |partition: &Partition| partition.fetched.front().map(|next| next.timestamp().to_millis());
        let Some((&index, partition)) = self.partitions.iter_mut().min_by_key(|(_, partition)| order(partition)) else {
            return Ok(());
        };
        match partition.fetched.pop_front() {
            Some(message) => self.decoder.read(&message, &partition.part, |item| self.ready.push_back(item))?,
            None => self.ready.extend(self.partitions.remove(&index).map(|over| mark(&over.part, false))),
        }
        Ok(())
    }
}

impl Items for Bounded {
    fn next_item(&mut self) -> Result<Option<Item>> {
        while self.ready.is_empty() && !self.partitions.is_empty() {
            self.read_next()?;
        }
        let item = self.ready.pop_front();
        if item.as_ref().is_some_and(|item| matches!(item.content, Content::Stop)) {
            self.partitions.clear();
        }
        Ok(item)
    }

    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        self.decoder.scales()
    }
}

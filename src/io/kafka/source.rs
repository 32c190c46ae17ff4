//! Reads every partition of a topic.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::OwnedMessage;
use rdkafka::{Message, Offset};

use super::Outages;
use super::client::{Client, POLL};
use super::idleness::Idleness;
use super::messages::Decoder;
use crate::data::{Scale, inform};
use crate::ingest::{Content, Item, Part, Place};
use crate::io::sources::item::Items;
use crate::io::sources::live::{Reader, SourceSender};
use crate::io::sources::position::{Bookmark, Bookmarks};
use crate::io::{DataError, Result};
use crate::sql::Table;

const BETWEEN_DISCOVERIES: Duration = Duration::from_secs(30);

/// The offset of a partition that has been added, until it has given a message.
const FROM_THE_BEGINNING: i64 = -1;

fn notice(part: &Arc<Part>, content: Content) -> Item {
    Item { place: Place { part: Some(Arc::clone(part)), line: 0 }, arrival: None, content }
}

fn mark(part: &Arc<Part>, is_open: bool) -> Item {
    notice(part, Content::Partition { is_open })
}

fn bookmark(partition: i32, offset: i64) -> Option<(u64, Option<Bookmark>)> {
    Some((partition as u64, Some(Bookmark::Offset(offset))))
}

pub(in crate::io) fn endless(table: &Table, bookmarks: Bookmarks) -> Result<Reader> {
    let mut client = Client::new(&table.route)?;
    let mut decoder = Decoder::new(table)?;
    Ok(Box::new(move |sender: &SourceSender| {
        client.shutdown = sender.shutdown.clone();
        let mut parts = BTreeMap::new();
        let mut discovered = Instant::now();
        let mut new = Vec::from_iter(bookmarks.iter().filter_map(|(&index, bookmark)| match *bookmark {
            Bookmark::Offset(offset) => Some((index as i32, offset)),
            _ => None,
        }));
        if new.is_empty() {
            new.extend(client.ranges()?.into_iter().map(|(index, (first, _))| (index, first)));
        }
        let mut idleness = Idleness::new(client.route.idle_timeout);
        loop {
            if !new.is_empty() {
                for &(index, offset) in &new {
                    let part = parts.entry(index).or_insert(client.part(index));
                    idleness.excluding(|| sender.push_all([mark(part, true)], bookmark(index, offset)));
                }
                let start =
                    |offset: i64| if offset == FROM_THE_BEGINNING { Offset::Beginning } else { Offset::Offset(offset) };
                client.assign(new.drain(..).map(|(index, offset)| (index, start(offset))))?;
                inform(&format!("reading the topic {}, of {} partitions", client.route.topic, parts.len()));
            }
            let polled = client.consumer.poll(Duration::ZERO).or_else(|| {
                idleness.excluding(|| sender.deliver());
                client.consumer.poll(POLL)
            });
            if let Some(Err(KafkaError::PartitionEOF(index))) = polled {
                idleness.note_end(index);
            }
            if let Some(message) = client.heed(polled)?
                && let Some(part) = parts.get(&message.partition())
            {
                let mut items = Vec::new();
                decoder.read(&message, part, |item| items.push(item))?;
                sender.show_scale(decoder.scales().0)?;
                idleness.note_message(message.partition());
                idleness.excluding(|| sender.push_all(items, bookmark(message.partition(), message.offset() + 1)));
            }
            for part in idleness.take_idle().iter().filter_map(|index| parts.get(index)) {
                idleness.excluding(|| sender.push(notice(part, Content::Idle)));
            }
            if discovered.elapsed() >= BETWEEN_DISCOVERIES {
                let listed = idleness.excluding(|| {
                    sender.deliver();
                    client.partitions()
                });
                let unknown = listed.into_iter().flatten().filter(|index| !parts.contains_key(index));
                (new, discovered) = (unknown.map(|index| (index, FROM_THE_BEGINNING)).collect(), Instant::now());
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
            if message.offset() < self.end {
                self.fetched.push_back(message);
            }
        }
        Ok(())
    }
}

/// With the ranges that it reads, which a resumed run must give again.
pub(in crate::io) fn bounded(table: &Table, earlier: Option<&Bookmarks>) -> Result<(Box<dyn Items>, Bookmarks)> {
    let client = Client::new(&table.route)?;
    let decoder = Decoder::new(table)?;
    let range = |(&index, bookmark): (&u64, &Bookmark)| match *bookmark {
        Bookmark::Range(first, end) => Some((index as i32, (first, end))),
        _ => None,
    };
    let ranges = earlier.map_or_else(|| client.ranges(), |earlier| Ok(earlier.iter().filter_map(range).collect()))?;
    let ranges = Vec::from_iter(ranges.into_iter().filter(|(_, (first, end))| first < end));
    let bookmarks = ranges.iter().map(|&(index, (first, end))| (index as u64, Bookmark::Range(first, end))).collect();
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
    Ok((Box::new(bounded), bookmarks))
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

//! Finds how many of a run's messages a topic holds, since a crash may have come between a commit and a checkpoint.

use std::collections::BTreeMap;

use rdkafka::consumer::Consumer;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::{Message, Offset};

use super::client::{Client, POLL};
use crate::io::Result;
use crate::io::target::SavedTopic;
use crate::sql::Route;

/// Its value is the writer's name, a space, and the message's number from 0.
const HEADER: &str = "recant-sequence";

pub(super) fn label(writer: &str, number: u64) -> OwnedHeaders {
    OwnedHeaders::new().insert(Header { key: HEADER, value: Some(&format!("{writer} {number}")) })
}

fn number_of(message: &impl Message, writer: &str) -> Option<u64> {
    let label = message.headers()?.iter().find(|header| header.key == HEADER)?.value?;
    str::from_utf8(label).ok()?.strip_prefix(writer)?.strip_prefix(' ')?.parse().ok()
}

fn reader(route: &Route, isolation: &str) -> Result<Client> {
    let mut route = route.clone();
    // The sink's options are a producer's, and a consumer warns of each that it has no use for.
    route
        .client
        .extend([("isolation.level", isolation), ("log_level", "3")].map(|(name, value)| (name.into(), value.into())));
    Client::new(&route)
}

/// Each partition's first offset and its end, which is past any transaction that is open.
pub(super) fn extent(route: &Route) -> Result<BTreeMap<i32, (i64, i64)>> {
    reader(route, "read_uncommitted")?.ranges()
}

/// The writer's earlier transactions must be over. Those of other writers are waited for.
pub(super) fn count(route: &Route, writer: &str, saved: &SavedTopic) -> Result<u64> {
    let mut unread = extent(route)?;
    let known = BTreeMap::from_iter(saved.offsets.iter().copied());
    unread.retain(|partition, (first, end)| {
        *first = known.get(partition).map_or(*first, |&known| known.max(*first));
        first < end
    });
    let client = reader(route, "read_committed")?;
    let mut count = saved.messages;
    client.assign(unread.iter().map(|(&partition, &(first, _))| (partition, Offset::Offset(first))))?;
    while !unread.is_empty() {
        if let Some(message) = client.heed(client.consumer.poll(POLL))? {
            count = count.max(number_of(&message, writer).map_or(0, |number| number.saturating_add(1)));
            unread.retain(|&partition, (_, end)| partition != message.partition() || message.offset() + 1 < *end);
        } else if let Ok(positions) = client.consumer.position() {
            // Transactions' markers are never given, but they move the position.
            unread.retain(|&partition, (_, end)| {
                let position = positions.find_partition(&route.topic, partition).map(|found| found.offset());
                !matches!(position, Some(Offset::Offset(next)) if next >= *end)
            });
        }
    }
    Ok(count)
}

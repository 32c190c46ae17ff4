//! Seeded streams. Only the messages that are on their way are held, so a stream may be of any length.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use rand_distr::Zipf;

use super::{Distribution, Random, seeded};
use crate::consistency::Message;
use crate::io::Body;
use crate::model::{Event, Span, Time};
use crate::sql::{Row, Value};

pub(crate) struct Workload {
    pub seed: u64,
    pub events: u64,
    pub start: Time,
    pub ticks_per_event: f64,
    pub keys: Zipf<f64>,
    pub lifetime: Distribution,
    pub delays: Delays,
    /// The shares of events that are retracted, and whose insert comes twice.
    pub retractions: f64,
    pub duplicates: f64,
    pub sync: Option<SyncPolicy>,
}

pub(crate) struct Delays {
    pub distribution: Distribution,
    /// Of messages. The rest are not delayed at all.
    pub share: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct SyncPolicy {
    /// How far a sync is behind the highest start so far. With none, it is the most that is true.
    pub lag: Option<Span>,
    /// The least arrival time between two.
    pub every: Span,
}

impl Delays {
    pub fn draw(&self, elapsed: i64, random: &mut Random) -> Span {
        if random.happens(self.share) { self.distribution.draw(elapsed, random) } else { Span::ZERO }
    }
}

/// The messages on their way.
#[derive(Default)]
struct Network {
    /// By arrival, and then in the order sent; each with the latest seal that it can bear.
    messages: BTreeMap<(Time, u64), (Message<Row>, Time)>,
    sent: u64,
    bearable: BTreeMap<Time, usize>,
}

impl Network {
    fn send(&mut self, arrival: Time, message: Message<Row>, bears: Time) {
        self.sent += 1;
        self.messages.insert((arrival, self.sent), (message, bears));
        *self.bearable.entry(bears).or_default() += 1;
    }

    fn next_arrival(&self) -> Time {
        self.messages.first_key_value().map_or(Time::INFINITY, |((arrival, _), _)| *arrival)
    }

    fn receive_before(&mut self, limit: Time) -> Option<(Time, Message<Row>)> {
        let ((arrival, _), (message, bears)) =
            self.messages.first_entry().filter(|first| first.key().0 < limit)?.remove_entry();
        if let Entry::Occupied(mut count) = self.bearable.entry(bears) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        Some((arrival, message))
    }
}

impl Workload {
    /// Gives `emit` each message with its arrival, in order, and says when the last arrived. Rows are a key
    /// and a value below 100.
    pub fn generate(&self, mut emit: impl FnMut(Time, Body) -> io::Result<()>) -> io::Result<Time> {
        // Apart, so that streams that differ only in how they are delayed have the same events.
        let (mut of_events, mut of_network) = (seeded(self.seed), seeded(!self.seed));
        let (mut network, mut latest) = (Network::default(), self.start);
        let (mut highest, mut synced, mut next_sync) = (Time::NEG_INFINITY, Time::NEG_INFINITY, self.start);
        for index in 0..=self.events {
            let elapsed = (index as f64 * self.ticks_per_event + 1e-6) as i64;
            let start = if index < self.events { self.start + Span::new(elapsed) } else { Time::INFINITY };
            while let Some((arrival, message)) = network.receive_before(start) {
                if let Message::Insert { event, .. } = &message {
                    highest = highest.max(event.start);
                }
                emit(arrival, Body::Message { message })?;
                latest = arrival;
                if let Some(SyncPolicy { lag, every }) =
                    self.sync.filter(|_| arrival >= next_sync && network.next_arrival() > arrival)
                {
                    let honest = network.bearable.keys().next().map_or(start, |&bears| bears.min(start));
                    let time = lag.map_or(honest, |lag| highest - lag);
                    if synced < time && time < Time::INFINITY {
                        emit(arrival, Body::Sync(time))?;
                        (synced, next_sync) = (time, arrival + every);
                    }
                }
            }
            if index < self.events {
                self.send_event(index + 1, elapsed, &mut network, [&mut of_events, &mut of_network]);
            }
        }
        Ok(latest)
    }

    fn send_event(&self, id: u64, elapsed: i64, network: &mut Network, [of_events, of_network]: [&mut Random; 2]) {
        let (start, mut delay) = (self.start + Span::new(elapsed), || self.delays.draw(elapsed, of_network));
        let row =
            vec![Value::Integer(of_events.draw(&self.keys) as i64 - 1), Value::Integer(of_events.below(100.0) as i64)];
        let [end, other_end] = [(); 2].map(|()| start + self.lifetime.draw(elapsed, of_events).max(Span::TICK));
        let (insert, arrival) = (Message::insert(id, Event { start, end, row }), start + delay());
        let [is_retracted, is_removed, is_repeated] =
            [self.retractions, 0.5, self.duplicates].map(|share| of_events.happens(share));
        network.send(arrival, insert.clone(), start);
        if is_repeated {
            network.send(arrival + Span::TICK + delay(), insert, start);
        }
        if is_retracted {
            let new_end = if is_removed || other_end == end { start } else { other_end };
            // It is sent once there is something to tell, which keeps it from running ahead of the clock.
            let sync_time = end.min(new_end);
            let retraction = Message::Retract { id: id.into(), end: Some(end), new_end };
            network.send(arrival.max(sync_time) + Span::TICK + delay(), retraction, sync_time);
        }
    }
}

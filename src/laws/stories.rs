//! Builds a delivery from the story of each event, and puts in syncs that no later message contradicts.

use itertools::Itertools;

use super::{Content, Delivery, Sent};
use crate::Message;
use crate::model::{Data, Event, Span, Time};

/// Events that the strategies make have ended by now, unless they never do.
const HORIZON: Time = Time::new(24);

/// How one event is delivered. The default is plainly: one insert, at its start.
#[derive(Clone, Debug, Default)]
pub(super) struct Revisions {
    /// From the event's start to its insert.
    pub delay: i64,
    /// The lengths that it is wrongly said to have, each with the wait until that is retracted.
    pub errors: Vec<(Span, i64)>,
    /// Whether retractions name the end that they replace, and so may come in any order.
    pub names_ends: bool,
    /// Which message comes twice, and how much later.
    pub repeat: Option<(usize, i64)>,
}

#[derive(Clone, Debug)]
pub(super) struct Story<R> {
    pub input: usize,
    /// The truth. An event that ends at its start is delivered only if that is in error.
    pub event: Event<R>,
    pub revisions: Revisions,
}

/// A sync to every input, each so far short of the most that it could honestly promise.
#[derive(Clone, Copy, Debug)]
pub(super) struct SyncAll {
    pub arrival: i64,
    pub slack: i64,
}

/// A message, and the seal that it can bear: no sync may pass `bears` until `settles`.
struct Line<R> {
    sent: Sent<R>,
    bears: Time,
    settles: i64,
}

impl<R: Data> Story<R> {
    fn lines(&self, id: u64, is_log: bool, step_of: impl Fn(i64) -> i64) -> Vec<Line<R>> {
        let Story { input, event, .. } = self;
        let start = self.event.start;
        let plainly = Revisions { delay: self.revisions.delay, ..Revisions::default() };
        let Revisions { delay, errors, names_ends, repeat } = if is_log { &plainly } else { &self.revisions };
        let errors = errors.iter().map(|&(length, wait)| (start + length, wait));
        let errors = errors.skip_while(|(end, _)| *end == start).collect_vec();
        let ends = errors.iter().map(|(end, _)| *end).chain([event.end]).collect_vec();
        if ends[0] == start {
            return Vec::new();
        }
        // Where an end comes twice, a retraction that names it could be taken for a repeat.
        let names_ends = *names_ends && ends.iter().all_unique();
        let line = |arrival: i64, message: Message<R>, bears: Time, settles: i64| {
            let sent = Sent { arrival: step_of(arrival), input: *input, content: Content::Message(message) };
            Line { sent, bears, settles: step_of(settles) }
        };
        let inserted = start.ticks().unwrap_or(0).saturating_add(*delay);
        let insert = Message::insert(id, Event { end: ends[0], ..event.clone() });
        let mut emitted = vec![(inserted, insert.clone())];
        let mut lines = vec![line(inserted, insert, start, inserted)];
        let mut settles = inserted;
        let mut previous = i64::MIN;
        for (&(end, wait), &new_end) in errors.iter().zip(&ends[1..]) {
            let arrival = inserted.saturating_add(wait).max(if names_ends { i64::MIN } else { previous });
            settles = settles.max(arrival);
            previous = arrival;
            let retraction = Message::Retract { id: id.into(), end: names_ends.then_some(end), new_end };
            if names_ends {
                emitted.push((arrival, retraction.clone()));
            }
            lines.push(line(arrival, retraction, end.min(new_end), settles));
        }
        if let Some((which, wait)) = *repeat {
            // A repeat is recognised for as long as its id is known, which may be past the start.
            let (original, message) = emitted.swap_remove(which % emitted.len());
            let arrival = original.saturating_add(wait);
            lines.push(line(arrival, message, ends.iter().copied().fold(Time::INFINITY, Time::min), arrival));
        }
        lines
    }
}

/// Arrivals are put off to the next multiple of `grain`, which makes steps larger.
pub(super) fn deliver<R: Data>(stories: &[Story<R>], syncs: &[SyncAll], logs: Vec<bool>, grain: i64) -> Delivery<R> {
    let step_of = |arrival: i64| arrival.saturating_add(arrival.saturating_neg().rem_euclid(grain));
    let lines =
        stories.iter().zip(1..).flat_map(|(story, id)| story.lines(id, logs[story.input], step_of)).collect_vec();
    // A sync comes last in its step, so the messages of that step have been applied.
    let sync = |(sync, input): (&SyncAll, usize)| {
        let arrival = step_of(sync.arrival);
        let unsettled = lines.iter().filter(|line| line.sent.input == input && line.settles > arrival);
        let honest = unsettled.map(|line| line.bears).fold(HORIZON.min(Time::new(arrival + 3)), Time::min);
        Sent { arrival, input, content: Content::Sync(honest - Span::new(sync.slack)) }
    };
    let syncs = syncs.iter().cartesian_product(0..logs.len()).map(sync).collect_vec();
    let messages = lines.into_iter().map(|line| line.sent).chain(syncs);
    Delivery { messages: messages.sorted_by_key(|sent| (sent.arrival, sent.input)).collect(), logs }
}

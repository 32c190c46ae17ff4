//! Every delivery in a small scope.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::{Content, Delivery, Sent};
use crate::Message;
use crate::model::{Change, Data, Event, Time};

/// A scope that may hold more deliveries than this is refused.
const MAX_DELIVERIES: f64 = 1e9;

/// The bounds of an exhaustive search.
///
/// It holds every history of up to `events` events, on the subject's rows and inputs, that start at the
/// instants from 0 to `instants − 1` and end at a later one or never. Each is delivered in every order
/// and cut into steps in every way, and each cut is tried with and without the strongest honest sync.
/// Repeats and overtaking are left to the random search: no operator sees them.
///
/// One row and input give 9,311 deliveries for three events over four instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Scope {
    events: u8,
    instants: u8,
    corrections: u8,
}

impl Scope {
    /// So many events, over so many instants, each inserted as it truly is.
    pub fn new(events: u8, instants: u8) -> Scope {
        Scope { events, instants, corrections: 0 }
    }

    /// Also up to so many retractions, anywhere in the order, each moving any event's end to any other.
    pub fn corrections(self, corrections: u8) -> Scope {
        Scope { corrections, ..self }
    }

    pub(super) fn validate(self, rows: usize, inputs: usize) -> Result<(), String> {
        let events = f64::from(self.events);
        let instants = f64::from(self.instants);
        let inserts = (rows * inputs) as f64 * instants * (instants + 1.0) / 2.0;
        let most =
            (3.0 * inserts).powf(events) * (3.0 * events * events * instants).powf(self.corrections.into()) / 3.0;
        if most > MAX_DELIVERIES {
            return Err(format!(
                "the scope may hold {most:.0e} deliveries, and the limit is {MAX_DELIVERIES:.0e}; \
                 take fewer events, instants, corrections or rows"
            ));
        }
        Ok(())
    }

    /// Visits the deliveries to `inputs`, those with the fewest messages first.
    pub(super) fn search<R: Data, B>(
        self,
        rows: &[R],
        (inputs, of_inputs): (&[usize], usize),
        mut visit: impl FnMut(Delivery<R>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut visit_order = |order: &[Move<R>]| cuts_of(order, inputs, of_inputs).try_for_each(&mut visit);
        (0..=usize::from(self.events) + usize::from(self.corrections))
            .try_for_each(|length| self.extend(&mut Vec::new(), length, (rows, inputs), &mut visit_order))
    }

    fn ends_from(self, start: Time) -> impl Iterator<Item = Time> + Clone {
        (0..self.instants.into()).map(Time::new).filter(move |&end| end >= start).chain([Time::INFINITY])
    }

    fn extend<R: Data, B>(
        self,
        order: &mut Vec<Move<R>>,
        length: usize,
        (rows, inputs): (&[R], &[usize]),
        visit: &mut dyn FnMut(&[Move<R>]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        if order.len() == length {
            return visit(order);
        }
        let latest = order.iter().rev().unique_by(|earlier| earlier.id).collect_vec();
        let mut moves = Vec::new();
        if latest.len() < self.events.into() {
            for (&input, start, row) in itertools::iproduct!(inputs, (0..self.instants.into()).map(Time::new), rows) {
                let inserts =
                    self.ends_from(start).skip(1).map(|end| Change::insert(Event::new(start, end, row.clone())));
                moves.extend(inserts.map(|change| Move { input, id: latest.len() as u64 + 1, is_first: true, change }));
            }
        }
        if order.len() - latest.len() < self.corrections.into() {
            for &Move { input, id, change: Change { start, new_end: old_end, ref row, .. }, .. } in latest {
                let ends = self.ends_from(start).filter(|&end| end != old_end);
                let changes = ends.map(|new_end| Change { start, old_end, new_end, row: row.clone() });
                moves.extend(changes.map(|change| Move { input, id, is_first: false, change }));
            }
        }
        moves.into_iter().try_for_each(|next| {
            order.push(next);
            self.extend(order, length, (rows, inputs), visit)?;
            order.pop();
            ControlFlow::Continue(())
        })
    }
}

struct Move<R> {
    input: usize,
    id: u64,
    is_first: bool,
    change: Change<R>,
}

/// What comes between two messages.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Nothing,
    Cut,
    SyncAndCut,
}

fn cuts_of<R: Data>(order: &[Move<R>], inputs: &[usize], of_inputs: usize) -> impl Iterator<Item = Delivery<R>> {
    let gaps = order.iter().skip(1).map(|_| [Gap::Nothing, Gap::Cut, Gap::SyncAndCut]).multi_cartesian_product();
    gaps.map(move |gaps| {
        let mut messages = Vec::new();
        let mut arrival = 0;
        for (index, &Move { input, id, is_first, ref change }) in order.iter().enumerate() {
            let message = match is_first {
                true => Message::insert(id, Event::new(change.start, change.new_end, change.row.clone())),
                false => Message::retract(id, change.new_end),
            };
            messages.push(Sent { arrival, input, content: Content::Message(message) });
            let gap = gaps.get(index).copied().unwrap_or(Gap::Nothing);
            if gap == Gap::SyncAndCut {
                let honest =
                    order[index + 1..].iter().map(|later| later.change.sync_time()).fold(Time::INFINITY, Time::min);
                messages.extend(inputs.iter().map(|&input| Sent { arrival, input, content: Content::Sync(honest) }));
            }
            arrival += i64::from(gap != Gap::Nothing);
        }
        messages.sort_by_key(|sent| (sent.arrival, sent.input));
        Delivery { messages, logs: vec![false; of_inputs] }
    })
}

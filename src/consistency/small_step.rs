//! The gate's fast path, for a step that has few changes, all due, and nothing to net.

use std::hint::select_unpredictable;

use super::gate::by_event;
use crate::model::{Change, Data, Time};
use crate::operators::Stamped;

/// The most inserts, and retractions, that a step can have and still pass the gate without being taken in.
const MAX_CHANGES: usize = 16;

/// Emits a step's changes as the gate would, if they are few and due and need no netting, as an aggregate's mostly are.
/// Returns how many there are, and how many of them are retractions.
#[inline(always)]
pub(super) fn copy_in_order<R: Data>(
    changes: &[Stamped<R>],
    step: u32,
    due: Time,
    arrival: Time,
    emitted: &mut Vec<(Time, Change<R>)>,
) -> Option<(usize, usize)> {
    let first = &changes.first()?.change;
    let mut retractions = [first; MAX_CHANGES];
    let mut inserts = [first; MAX_CHANGES];
    let mut retracted = 0;
    let mut inserted = 0;
    for Stamped { change, .. } in changes.iter().take_while(|stamped| stamped.step == step) {
        if change.sync_time() >= due {
            return None;
        }
        let (list, length) =
            if change.is_insert() { (&mut inserts, &mut inserted) } else { (&mut retractions, &mut retracted) };
        *list.get_mut(*length)? = change;
        *length += 1;
    }
    let retractions = &mut retractions[..retracted];
    let inserts = &mut inserts[..inserted];
    if !(sort_if_distinct(retractions) && sort_if_distinct(inserts)) || retracted + inserted == 0 {
        return None;
    }
    if let (Some(last), Some(first)) = (retractions.last(), inserts.first())
        && last.start >= first.start
        && retractions.iter().any(|one| inserts.iter().any(|other| one.start == other.start && one.row == other.row))
    {
        return None;
    }
    emitted.extend(retractions.iter().map(|&change| (arrival, change.clone())));
    emitted.extend(inserts.iter().map(|&change| (arrival, change.clone())));
    Some((retracted + inserted, retracted))
}

/// Sorts without branching on the comparisons, which would be mispredicted.
#[inline(always)]
fn sort_if_distinct<R: Ord>(changes: &mut [&Change<R>]) -> bool {
    for last in 1..changes.len() {
        for place in (0..last).rev() {
            let pair = (changes[place], changes[place + 1]);
            let order = by_event(pair.0, pair.1);
            if order.is_eq() {
                return false;
            }
            changes[place] = select_unpredictable(order.is_lt(), pair.0, pair.1);
            changes[place + 1] = select_unpredictable(order.is_lt(), pair.1, pair.0);
        }
    }
    true
}

/// If the first step of `changes` is one or two replacements at one instant: emits them, and returns how many. A
/// replacement ends an older event and begins another.
#[inline(always)]
pub(crate) fn replacements<R: Data>(
    changes: &[Stamped<R>],
    arrival: Time,
    emitted: &mut Vec<(Time, Change<R>)>,
) -> Option<usize> {
    let [first, second, third, fourth, fifth, ..] = changes else { return None };
    let step = first.step;
    let instant = first.change.new_end;
    let replaces = |old: &Change<R>, new: &Change<R>| {
        old.new_end == instant
            && old.start < instant
            && instant < old.old_end
            && new.start == instant
            && new.is_insert()
    };
    let old = [&first.change, &third.change];
    let new = [&second.change, &fourth.change];
    if second.step != step || fifth.step == step || !replaces(old[0], new[0]) {
        return None;
    }
    if third.step != step {
        emitted.extend([old[0], new[0]].iter().map(|&change| (arrival, change.clone())));
        return Some(1);
    }
    if fourth.step != step || !replaces(old[1], new[1]) {
        return None;
    }
    let orders = [by_event(old[0], old[1]), new[0].row.cmp(&new[1].row)];
    if orders[0].is_eq() || orders[1].is_eq() {
        return None;
    }
    let [old_first, new_first] = orders.map(|order| usize::from(order.is_gt()));
    let in_order = [old[old_first], old[1 - old_first], new[new_first], new[1 - new_first]];
    emitted.extend(in_order.iter().map(|&change| (arrival, change.clone())));
    Some(2)
}

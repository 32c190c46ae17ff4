//! The floor: a single-purpose loop for each workload, which needs ordered input.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::workload::{Checksum, GAP, Query, Row, SLIDE, TOP, UNMATCHED, Workload, is_too_fast};

pub fn run(workload: Workload, rows: &[Row]) -> Checksum {
    match workload.query {
        Query::Passing => passing(rows, workload.lifetime),
        Query::Tumbling => tumbling(rows, workload.window()),
        Query::MovingSum => moving::<Total>(rows, workload.lifetime),
        Query::Join => join::<false>(rows, workload.lifetime),
        Query::MovingMax => moving::<Descending>(rows, workload.lifetime),
        Query::Hop => hop(rows, (workload.lifetime / SLIDE) as usize),
        Query::LeftJoin => join::<true>(rows, workload.lifetime),
        Query::Top => top(rows, workload.lifetime),
        Query::Sessions => sessions(rows),
        Query::Fraud => fraud(rows, workload.lifetime),
    }
}

fn passing(rows: &[Row], lifetime: i64) -> Checksum {
    let mut checksum = Checksum::default();
    expiring(rows, lifetime, |row, time, leaves| {
        checksum.add((row.key, row.value.into(), 0), time, if leaves { -1 } else { 1 })
    });
    checksum
}

fn sessions(rows: &[Row]) -> Checksum {
    let (mut checksum, mut open) = (Checksum::default(), HashMap::<u32, (i64, i64, i64)>::default());
    for row in rows {
        let (end, count, sum) = open.entry(row.key).or_insert((row.time, 0, 0));
        if *end < row.time {
            checksum.add((row.key, std::mem::take(count), std::mem::take(sum)), *end, 1);
        }
        (*end, *count, *sum) = (row.time + GAP, *count + 1, *sum + i64::from(row.value));
    }
    open.into_iter().for_each(|(key, (end, count, sum))| checksum.add((key, count, sum), end, 1));
    checksum
}

fn fraud(rows: &[Row], lifetime: i64) -> Checksum {
    let (mut checksum, mut latest) = (Checksum::default(), HashMap::<u32, (i64, u32)>::default());
    for row in rows {
        let last = latest.insert(row.key, (row.time, row.value)).filter(|last| row.time - last.0 < lifetime);
        if let Some((_, from)) = last.filter(|&last| is_too_fast(last, (row.time, row.value))) {
            checksum.add((row.key, from.into(), row.value.into()), row.time, 1);
        }
    }
    checksum
}

fn tumbling(rows: &[Row], size: i64) -> Checksum {
    let (mut checksum, mut open) = (Checksum::default(), HashMap::<u32, (i64, i64)>::default());
    // On ordered input, row i has time i.
    for window in rows.chunks(size as usize) {
        for row in window {
            let (count, sum) = open.entry(row.key).or_default();
            *count += 1;
            *sum += i64::from(row.value);
        }
        open.drain().for_each(|(key, (count, sum))| checksum.add((key, count, sum), window[0].time + size - 1, 1));
    }
    checksum
}

/// For each key, a running total and a ring of the slices in it.
fn hop(rows: &[Row], overlap: usize) -> Checksum {
    let (mut checksum, mut by_key) = (Checksum::default(), HashMap::<u32, ([i64; 2], Vec<[i64; 2]>)>::default());
    for (index, slice) in rows.chunks(SLIDE as usize).chain(std::iter::repeat_n(&[][..], overlap - 1)).enumerate() {
        let place = index % overlap;
        for row in slice {
            let (_, ring) = by_key.entry(row.key).or_insert_with(|| ([0; 2], vec![[0; 2]; overlap]));
            ring[place] = [ring[place][0] + 1, ring[place][1] + i64::from(row.value)];
        }
        for (&key, (total, ring)) in &mut by_key {
            let [count, sum] = [0, 1].map(|part| total[part] + ring[place][part]);
            checksum.add((key, count, sum), (index as i64 + 1) * SLIDE - 1, (count > 0).into());
            let oldest = std::mem::take(&mut ring[(index + 1) % overlap]);
            *total = [count - oldest[0], sum - oldest[1]];
        }
    }
    checksum
}

/// Each key's valid values, greatest first.
fn top(rows: &[Row], lifetime: i64) -> Checksum {
    let (mut checksum, mut by_key) = (Checksum::default(), HashMap::<u32, Vec<u32>>::default());
    expiring(rows, lifetime, |row, time, leaves| {
        let values = by_key.entry(row.key).or_default();
        let place = values.partition_point(|&value| value > row.value);
        let mut tell = |values: &[u32], copies: i64| {
            for (rank, &value) in (1..).zip(values).take(TOP).skip(place) {
                checksum.add((row.key, rank, value.into()), time, copies);
            }
        };
        tell(values, -1);
        if leaves {
            values.remove(place);
        } else {
            values.insert(place, row.value);
        }
        tell(values, 1);
    });
    checksum
}

/// Calls `update` with each row, the time, and whether it leaves. The input itself is the expiry queue.
#[inline]
fn expiring(rows: &[Row], lifetime: i64, mut update: impl FnMut(&Row, i64, bool)) {
    let mut valid = rows.iter().peekable();
    for row in rows {
        while let Some(old) = valid.next_if(|old| old.time + lifetime <= row.time) {
            update(old, old.time + lifetime, true);
        }
        update(row, row.time, false);
    }
    valid.for_each(|old| update(old, old.time + lifetime, true));
}

/// One key's rows, which leave in the order they came.
trait Fifo: Default {
    fn push(&mut self, row: &Row);
    fn pop(&mut self, row: &Row);
    fn result(&self) -> Option<i64>;
}

#[derive(Default)]
struct Total {
    count: i64,
    sum: i64,
}

impl Fifo for Total {
    fn push(&mut self, row: &Row) {
        (self.count, self.sum) = (self.count + 1, self.sum + i64::from(row.value));
    }

    fn pop(&mut self, row: &Row) {
        (self.count, self.sum) = (self.count - 1, self.sum - i64::from(row.value));
    }

    fn result(&self) -> Option<i64> {
        (self.count > 0).then_some(self.sum)
    }
}

/// The monotonic deque.
#[derive(Default)]
struct Descending(VecDeque<u32>);

impl Fifo for Descending {
    fn push(&mut self, row: &Row) {
        while self.0.pop_back_if(|last| *last < row.value).is_some() {}
        self.0.push_back(row.value);
    }

    fn pop(&mut self, row: &Row) {
        self.0.pop_front_if(|first| *first == row.value);
    }

    fn result(&self) -> Option<i64> {
        self.0.front().map(|&max| max.into())
    }
}

fn moving<F: Fifo>(rows: &[Row], lifetime: i64) -> Checksum {
    let (mut checksum, mut by_key) = (Checksum::default(), HashMap::<u32, F>::default());
    expiring(rows, lifetime, |row, time, leaves| {
        let fifo = by_key.entry(row.key).or_default();
        let before = fifo.result();
        if leaves {
            fifo.pop(row)
        } else {
            fifo.push(row)
        }
        if before != fifo.result() {
            before.into_iter().for_each(|result| checksum.add((row.key, result, 0), time, -1));
            fifo.result().into_iter().for_each(|result| checksum.add((row.key, result, 0), time, 1));
        }
    });
    checksum
}

/// A ring of the valid rows, each chained to the one before it with the same key and side. As all live equally
/// long, a left row is unmatched from the end of the right one before it to the start of the next.
fn join<const IS_LEFT: bool>(rows: &[Row], lifetime: i64) -> Checksum {
    let mask = (lifetime as usize).next_power_of_two() - 1;
    let mut ring = vec![(i64::MIN, 0_u32); mask + 1];
    let (mut checksum, mut latest) = (Checksum::default(), HashMap::<u32, [i64; 2]>::default());
    for row in rows {
        let (side, chains) = ((row.time & 1) as usize, latest.entry(row.key).or_insert([i64::MIN; 2]));
        let (mut partner, uncovered) = (chains[1 - side], chains[1] + lifetime);
        if IS_LEFT && side == 0 {
            checksum.add((row.key, row.value.into(), UNMATCHED), row.time.max(uncovered), 1);
            checksum.add((row.key, row.value.into(), UNMATCHED), row.time + lifetime, -1);
        }
        while partner > row.time - lifetime {
            let (previous, value) = ring[partner as usize & mask];
            let (left, right) = if side == 0 { (row.value, value) } else { (value, row.value) };
            checksum.add((row.key, left.into(), right.into()), row.time, 1);
            checksum.add((row.key, left.into(), right.into()), partner + lifetime, -1);
            if IS_LEFT && side == 1 && partner > chains[1] {
                checksum.add((row.key, left.into(), UNMATCHED), partner + lifetime, 1);
                checksum.add((row.key, left.into(), UNMATCHED), row.time.max(uncovered), -1);
            }
            partner = previous;
        }
        ring[row.time as usize & mask] = (std::mem::replace(&mut chains[side], row.time), row.value);
    }
    checksum
}

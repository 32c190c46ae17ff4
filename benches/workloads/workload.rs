//! The workloads' input, and the checksum on which every contender must agree.

use std::fmt;

/// A hop's size is its workload's lifetime.
pub const SLIDE: i64 = 1_000;
pub const GAP: i64 = 2_000;
pub const TOP: usize = 3;
/// Stands for the NULL of a row with no partner.
pub const UNMATCHED: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// W2 with no aggregate, which leaves only what is serial.
    Passing,
    Tumbling,
    MovingSum,
    Join,
    MovingMax,
    Hop,
    LeftJoin,
    Top,
    Sessions,
    Fraud,
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Query::Passing => "no operator",
            Query::Tumbling => "W1 tumbling",
            Query::MovingSum => "W2 moving sum",
            Query::Join => "W3 join",
            Query::MovingMax => "W4 moving max",
            Query::Hop => "W5 hop",
            Query::LeftJoin => "W6 left join",
            Query::Top => "W7 top three",
            Query::Sessions => "W8 sessions",
            Query::Fraud => "W9 card fraud",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub query: Query,
    pub events: u64,
    pub keys: u64,
    /// With `has_own_ends`, on average.
    pub lifetime: i64,
    pub has_own_ends: bool,
    /// Every delay is shorter.
    pub delays: u64,
    pub has_watermark: bool,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub arrival: i64,
    pub time: i64,
    pub key: u32,
    pub value: u32,
}

#[inline]
fn splitmix64(index: u64) -> u64 {
    let z = index.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl Workload {
    pub fn standard(query: Query, events: u64) -> Self {
        let keys = match query {
            Query::Join | Query::LeftJoin => 10_000,
            Query::Hop => 100,
            _ => 1_000,
        };
        Workload { query, events, keys, lifetime: 10_000, has_own_ends: false, delays: 1_000, has_watermark: true }
    }

    /// W1's.
    pub fn window(self) -> i64 {
        10 * self.lifetime
    }

    /// The watermark's.
    pub fn lag(self) -> i64 {
        self.delays.cast_signed()
    }

    #[inline]
    pub fn end_of(self, row: &Row) -> i64 {
        let own =
            || 1 + (((splitmix64(!row.time.cast_unsigned()) >> 32).cast_signed() * (2 * self.lifetime - 1)) >> 32);
        row.time + if self.has_own_ends { own() } else { self.lifetime }
    }

    /// The rows in order of arrival. If `disordered`, a tenth of them are delayed.
    pub fn rows(self, disordered: bool) -> Vec<Row> {
        assert_eq!(splitmix64(0), 0xe220_a839_7b1d_cdaf);
        let row = |index: u64| {
            let (hash, time) = (splitmix64(index), index.cast_signed());
            let delay = if disordered && (hash >> 10).is_multiple_of(10) { (hash >> 20) % self.delays } else { 0 };
            let (key, value) = ((hash % self.keys) as u32, ((hash >> 32) % 100) as u32);
            Row { arrival: time + delay.cast_signed(), time, key, value }
        };
        let mut rows: Vec<Row> = (0..self.events).map(row).collect();
        rows.sort_by_key(|row| row.arrival);
        rows
    }
}

/// Sums a function of each result row and of the instants at which it comes and goes. So it depends
/// on every snapshot, and not on how results were cut, ordered or corrected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum(u64);

impl Checksum {
    /// From `time` on there are `copies` more of the row `(key, first, second)`.
    #[inline]
    pub fn add(&mut self, (key, first, second): (u32, i64, i64), time: i64, copies: i64) {
        let row = (i64::from(key) << 44 ^ first << 22 ^ second).wrapping_mul(0x2545_f491_4f6c_dd1d);
        let mixed = (row ^ time).wrapping_mul(0x5851_f42d_4c95_7f2d);
        self.0 = self.0.wrapping_add_signed((mixed ^ mixed >> 29).wrapping_mul(copies));
    }

    /// An event's end moves. `None` is never.
    #[inline]
    pub fn move_end(&mut self, row: (u32, i64, i64), from: Option<i64>, to: Option<i64>) {
        from.into_iter().for_each(|time| self.add(row, time, 1));
        to.into_iter().for_each(|time| self.add(row, time, -1));
    }
}

/// Values are places on a line, along which a card can move one a tick.
pub fn is_too_fast((from_time, from): (i64, u32), (time, to): (i64, u32)) -> bool {
    i64::from(from.abs_diff(to)) > time - from_time
}

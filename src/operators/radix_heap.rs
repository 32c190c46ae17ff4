//! A priority queue by time, for items that come in any order.
//!
//! A heap alone takes a mispredicted branch or a dependent load for each of its levels. So only the next few items are
//! in one. The others wait unsorted in buckets, which are the wider the later they are, and are split as they come
//! near.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::model::Time;

/// A bucket is split into so many, by one digit of its items' times.
const BASE: usize = 64;
const DIGIT_BITS: u32 = BASE.ilog2();
const DIGITS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// A heap of this size is quicker than a split.
const SMALL_HEAP: usize = 48;

pub(super) struct Item<T>(pub Time, pub T);

pub(super) struct RadixHeap<T> {
    /// Every item up to `horizon`. It is empty only if all is.
    near: BinaryHeap<Item<T>>,
    horizon: u64,
    /// Each later item, by the highest digit in which it differs from `horizon`, and that digit's value.
    far: Vec<Vec<Item<T>>>,
    occupied: [u64; DIGITS],
    length: usize,
    room_in_far: usize,
    /// The size at which `near`, if it holds everything, is spread out.
    crowded_at: usize,
}

/// A number that is in the same order as the time.
fn position(time: Time) -> u64 {
    time.raw().abs_diff(i64::MIN)
}

impl<T> Default for RadixHeap<T> {
    fn default() -> Self {
        RadixHeap {
            near: Default::default(),
            horizon: u64::MAX,
            far: Default::default(),
            occupied: Default::default(),
            length: Default::default(),
            room_in_far: Default::default(),
            crowded_at: 4 * SMALL_HEAP,
        }
    }
}

impl<T> RadixHeap<T> {
    pub fn first(&self) -> Option<&Item<T>> {
        self.near.peek()
    }

    pub fn push(&mut self, item: Item<T>) {
        if self.near.len() == self.length {
            self.horizon = u64::MAX;
        }
        self.length += 1;
        self.place(item);
        if self.near.len() == self.length && self.length >= self.crowded_at {
            self.spread();
        }
    }

    #[inline]
    fn place(&mut self, item: Item<T>) {
        let position = position(item.0);
        if position <= self.horizon {
            return self.near.push(item);
        }
        let digit = (position ^ self.horizon).ilog2() / DIGIT_BITS;
        let value = (position >> (digit * DIGIT_BITS)) as usize % BASE;
        let bucket = &mut self.far[digit as usize * BASE + value];
        self.room_in_far -= bucket.capacity();
        bucket.push(item);
        self.room_in_far += bucket.capacity();
        self.occupied[digit as usize] |= 1 << value;
    }

    #[cold]
    fn spread(&mut self) {
        self.far.resize_with(DIGITS * BASE, Vec::new);
        self.horizon = self.near.peek().map_or(u64::MAX, |first| position(first.0));
        for item in std::mem::take(&mut self.near) {
            self.place(item);
        }
        // Items of one time stay where they are.
        self.crowded_at = 4 * SMALL_HEAP + 2 * self.near.len();
    }

    pub fn pop(&mut self) -> Option<Item<T>> {
        let first = self.near.pop()?;
        self.length -= 1;
        while self.near.is_empty()
            && let Some(digit) = self.occupied.iter().position(|&values| values != 0)
        {
            self.open_first_bucket(digit);
        }
        Some(first)
    }

    #[cold]
    fn open_first_bucket(&mut self, digit: usize) {
        let value = self.occupied[digit].trailing_zeros() as usize;
        self.occupied[digit] ^= 1 << value;
        let bucket = std::mem::take(&mut self.far[digit * BASE + value]);
        self.room_in_far -= bucket.capacity();
        let any = position(bucket[0].0);
        let lower_digits = (1 << (digit as u32 * DIGIT_BITS)) - 1;
        if bucket.len() <= SMALL_HEAP || (digit == 1 && bucket.len() <= 4 * SMALL_HEAP) {
            self.horizon = any | lower_digits;
            self.near.extend(bucket);
        } else {
            self.horizon = any & !lower_digits;
            for item in bucket {
                self.place(item);
            }
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Item<T>> {
        self.near.iter().chain(self.far.iter().flatten())
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn bytes(&self) -> usize {
        (self.near.capacity() + self.room_in_far) * size_of::<Item<T>>() + size_of_val(self.far.as_slice())
    }
}

/// The earliest item is the greatest, because `BinaryHeap` gives the greatest first.
impl<T> Ord for Item<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl<T> PartialOrd for Item<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Item<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Item<T> {}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn items_come_out_as_from_a_heap() {
        for (seed, spread) in [(1_u64, 1), (2, 50), (3, 20_000), (4, 1 << 40), (5, u64::MAX)] {
            let mut own = RadixHeap::default();
            let mut heap = BinaryHeap::new();
            let mut state = seed;
            let mut dice = || {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                state.rotate_left(24)
            };
            for round in 0..40_000_i64 {
                // It fills and empties by turns.
                if dice() % 10 < if round / 5_000 % 2 == 0 { 7 } else { 2 } {
                    let time = Time::new((round - 9_000).wrapping_add_unsigned(dice() % spread));
                    own.push(Item(time, ()));
                    heap.push(Reverse(time));
                } else {
                    assert_eq!(own.pop().map(|item| item.0), heap.pop().map(|time| time.0));
                }
                assert_eq!((own.first().map(|item| item.0), own.len()), (heap.peek().map(|time| time.0), heap.len()));
                assert!(round % 1_000 > 0 || own.iter().count() == heap.len());
            }
            assert!(!own.far.is_empty());
        }
    }
}

//! The results that `reduce` has told for one key, and the changes that revise them.

use std::collections::VecDeque;

use itertools::{EitherOrBoth, Itertools};

use super::Batch;
use crate::model::{Change, Data, Time};

/// A result that holds from `start` until the next segment. `None` is a gap.
pub(super) struct Segment<O> {
    pub start: Time,
    pub result: Option<O>,
}

/// Segments in order of start, no two neighbours alike. Before the first is a gap.
pub(super) struct Timeline<O> {
    /// Those that have ended, and may yet change.
    earlier: VecDeque<Segment<O>>,
    /// The one with no end. It is apart because most of the time it is all there is.
    latest: Segment<O>,
}

impl<O> Segment<O> {
    const BLANK: Self = Segment { start: Time::NEG_INFINITY, result: None };
}

impl<O> Default for Timeline<O> {
    fn default() -> Self {
        Timeline { earlier: VecDeque::new(), latest: Segment::BLANK }
    }
}

impl<O: Data> Timeline<O> {
    /// One whose past is sealed, but for the end of `latest`.
    pub fn standing(latest: Segment<O>) -> Self {
        Timeline { earlier: VecDeque::new(), latest }
    }

    /// The start of the segment that holds just before `instant`.
    pub fn start_before(&self, instant: Time) -> Time {
        let mut starts = self.earlier.iter().chain([&self.latest]).rev().map(|segment| segment.start);
        starts.find(|start| *start < instant).unwrap_or(Time::NEG_INFINITY)
    }

    /// How many segments have ended and are still kept.
    #[inline]
    pub fn ended(&self) -> usize {
        self.earlier.len()
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.earlier.capacity()
    }

    /// Tells `next`, which starts after every segment so far.
    #[inline]
    pub fn extend<K: Data>(&mut self, key: &K, next: Segment<O>, sealed: Time, output: &mut Batch<(K, O)>) {
        if self.latest.result != next.result {
            tell(key, &self.latest, Time::INFINITY, next.start, output);
            tell(key, &next, next.start, Time::INFINITY, output);
            let ended = std::mem::replace(&mut self.latest, next);
            if self.latest.start >= sealed {
                self.earlier.push_back(ended);
            }
        }
    }

    /// Replaces everything from `from` on with `results`, and tells the difference. Empties `results`.
    pub fn rewrite<K: Data>(&mut self, key: &K, from: Time, results: &mut Vec<Segment<O>>, output: &mut Batch<(K, O)>) {
        let all = &mut self.earlier;
        all.push_back(std::mem::replace(&mut self.latest, Segment::BLANK));
        let kept = all.partition_point(|segment| segment.start < from);
        let before = kept.checked_sub(1).map(|index| &all[index]);
        results.dedup_by(|next, previous| next.result == previous.result);
        if results.first().is_some_and(|first| first.result.as_ref() == before.and_then(|last| last.result.as_ref())) {
            results.remove(0);
        }
        if let Some(before) = before {
            tell(key, before, start_of(all.get(kept)), start_of(results.first()), output);
        }
        let old = (kept..all.len()).map(|index| (&all[index], start_of(all.get(index + 1))));
        let new = results.iter().enumerate().map(|(index, segment)| (segment, start_of(results.get(index + 1))));
        for pair in old.merge_join_by(new, |old, new| (old.0.start, &old.0.result).cmp(&(new.0.start, &new.0.result))) {
            match pair {
                EitherOrBoth::Both((same, old_end), (_, new_end)) => tell(key, same, old_end, new_end, output),
                EitherOrBoth::Left((gone, end)) => tell(key, gone, end, gone.start, output),
                EitherOrBoth::Right((come, end)) => tell(key, come, come.start, end, output),
            }
        }
        all.truncate(kept);
        all.extend(results.drain(..));
        self.latest = all.pop_back().unwrap_or(Segment::BLANK);
    }

    /// Whether there is a result at every instant of `[from, until)`, and each passes `test`.
    pub fn all(&self, from: Time, until: Time, test: impl Fn(&O) -> bool) -> bool {
        let begun =
            self.earlier.partition_point(|segment| segment.start <= from) + usize::from(self.latest.start <= from);
        begun.checked_sub(1).is_some_and(|first| {
            let mut overlapping =
                self.earlier.range(first..).chain([&self.latest]).take_while(|segment| segment.start < until);
            overlapping.all(|segment| segment.result.as_ref().is_some_and(&test))
        })
    }

    /// Drops the segments that no change can reach. One that ends just at `sealed` can still grow.
    #[inline]
    pub fn forget_before(&mut self, sealed: Time) {
        while !self.earlier.is_empty() && self.earlier.get(1).unwrap_or(&self.latest).start < sealed {
            self.earlier.pop_front();
        }
    }
}

#[inline]
fn start_of<O>(segment: Option<&Segment<O>>) -> Time {
    segment.map_or(Time::INFINITY, |segment| segment.start)
}

#[inline]
fn tell<K: Data, O: Data>(key: &K, segment: &Segment<O>, old_end: Time, new_end: Time, output: &mut Batch<(K, O)>) {
    if let Some(result) = &segment.result
        && old_end != new_end
    {
        output.push(Change { start: segment.start, old_end, new_end, row: (key.clone(), result.clone()) });
    }
}

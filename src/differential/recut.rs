//! Turns updates back into events: each row's maximal intervals, of which the newest ends first.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};

use super::embedded::Update;
use crate::model::{Change, Data, Time};
use crate::operators::TimerQueue;

pub(super) struct Recut<R> {
    rows: BTreeMap<R, Copies>,
    expiries: TimerQueue<R>,
    pub entries: usize,
}

/// Each row with the two parts of its [`Copies`]. It is part of checkpoint format 1.
type SavedRows<R> = Vec<(R, Vec<Time>, BTreeMap<Time, isize>)>;

/// When the copies of one row are valid.
#[derive(Default)]
struct Copies {
    /// The starts of those that are valid just before the seal, oldest first.
    sealed_starts: Vec<Time>,
    /// How their number changes from the seal on.
    steps: BTreeMap<Time, isize>,
}

impl Copies {
    fn entries(&self) -> usize {
        self.sealed_starts.len() + self.steps.len()
    }

    /// Each copy's start and end, sorted; or the first instant with fewer than no copies.
    fn lifetimes(&self) -> Result<Vec<(Time, Time)>, Time> {
        let mut open = self.sealed_starts.clone();
        let mut lifetimes = Vec::new();
        for (&instant, &step) in &self.steps {
            let copies = open.len().checked_add_signed(step).ok_or(instant)?;
            lifetimes.extend(open.drain(copies.min(open.len())..).map(|start| (start, instant)));
            open.resize(copies, instant);
        }
        Ok(lifetimes.into_iter().chain(open.into_iter().map(|start| (start, Time::INFINITY))).sorted().collect())
    }
}

impl<R: Data> Recut<R> {
    pub fn new() -> Self {
        Recut { rows: BTreeMap::new(), expiries: TimerQueue::default(), entries: 0 }
    }

    /// Takes one step's updates, sorted. It fails if a row comes to have a negative count.
    pub fn apply(&mut self, updates: &[Update<R>], output: &mut Vec<Change<R>>) -> Result<(), String> {
        for of_row in updates.chunk_by(|a, b| a.0.0 == b.0.0) {
            let row = &of_row[0].0.0;
            let copies = self.rows.entry(row.clone()).or_default();
            let lifetimes = |copies: &Copies| {
                copies.lifetimes().map_err(|instant| {
                    format!("its collection has fewer than no copies of {row:?} at instant {instant}")
                })
            };
            let before = lifetimes(copies)?;
            self.entries -= copies.entries();
            for &((_, instant), step) in of_row {
                let total = copies.steps.remove(&instant).unwrap_or(0) + step;
                if total != 0 {
                    copies.steps.insert(instant, total);
                }
                self.expiries.push(instant, row.clone());
            }
            self.entries += copies.entries();
            // Copies with one start are paired off, so that one that began before the seal keeps its start.
            let changes = before.into_iter().merge_join_by(lifetimes(copies)?, |old, new| old.0.cmp(&new.0));
            let changes = changes.map(|pair| match pair {
                EitherOrBoth::Both((start, old_end), (_, new_end)) => (start, old_end, new_end),
                EitherOrBoth::Left((start, end)) => (start, end, start),
                EitherOrBoth::Right((start, end)) => (start, start, end),
            });
            output.extend(changes.map(|(start, old_end, new_end)| Change {
                start,
                old_end,
                new_end,
                row: row.clone(),
            }));
        }
        Ok(())
    }

    pub fn save(&self) -> SavedRows<&R> {
        self.rows.iter().map(|(row, copies)| (row, copies.sealed_starts.clone(), copies.steps.clone())).collect()
    }

    pub fn restore(&mut self, rows: SavedRows<R>) {
        for (row, sealed_starts, steps) in rows {
            for &instant in steps.keys() {
                self.expiries.push(instant, row.clone());
            }
            let copies = Copies { sealed_starts, steps };
            self.entries += copies.entries();
            if copies.entries() > 0 {
                self.rows.insert(row, copies);
            }
        }
    }

    pub fn forget_before(&mut self, sealed: Time) {
        while let Some(row) = self.expiries.pop_before(sealed) {
            let Some(copies) = self.rows.get_mut(&row) else { continue };
            self.entries -= copies.entries();
            for (instant, step) in copies.steps.extract_if(..sealed, |_, _| true) {
                copies.sealed_starts.resize(copies.sealed_starts.len().saturating_add_signed(step), instant);
            }
            self.entries += copies.entries();
            if copies.entries() == 0 {
                self.rows.remove(&row);
            }
        }
    }
}

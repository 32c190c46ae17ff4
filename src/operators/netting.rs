//! Nets changes: those to events of one start and row become the fewest that have the same effect.

use crate::model::{Change, Time};

/// The ends that the events of one start and row give up, and those that they take.
#[derive(Default)]
pub(crate) struct Ends {
    old: Vec<Time>,
    new: Vec<Time>,
}

impl Ends {
    #[inline]
    pub fn push(&mut self, (old_end, new_end): (Time, Time)) {
        self.old.push(old_end);
        self.new.push(new_end);
    }

    /// Cancels the ends that are on both sides, and pairs off the rest in order of time.
    #[inline]
    pub fn drain_netted(&mut self) -> impl Iterator<Item = (Time, Time)> {
        self.old.sort_unstable();
        self.new.sort_unstable();
        let mut next = 0;
        let mut kept = 0;
        self.old.retain(|&end| {
            while self.new.get(next).is_some_and(|&other| other < end) {
                self.new[kept] = self.new[next];
                next += 1;
                kept += 1;
            }
            let cancels = self.new.get(next) == Some(&end);
            next += usize::from(cancels);
            !cancels
        });
        self.new.drain(kept..next);
        self.old.drain(..).zip(self.new.drain(..))
    }

    /// Empties `changes`, which may be in any order, and passes `emit` their net effect.
    pub fn net<R: Ord + Clone>(&mut self, changes: &mut Vec<Change<R>>, mut emit: impl FnMut(Change<R>)) {
        changes.sort_by(|a, b| (a.start, &a.row).cmp(&(b.start, &b.row)));
        for same in changes.chunk_by(|a, b| (a.start, &a.row) == (b.start, &b.row)) {
            for change in same.iter() {
                self.push((change.old_end, change.new_end));
            }
            for (old_end, new_end) in self.drain_netted() {
                emit(Change { old_end, new_end, ..same[0].clone() });
            }
        }
        changes.clear();
    }
}

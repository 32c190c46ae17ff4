//! A file's rows as events, for as long as nothing about them needs saying. This spares each the way through an item, a
//! record and the merge, which would take longer than most queries do.

use super::timing::Timing;
use crate::io::formats::ReadyRows;
use crate::model::{Event, Time};
use crate::sql::Row;

/// Each comes after its arrival.
pub(crate) struct PlainEvents<'a> {
    pub(super) rows: &'a mut ReadyRows,
    pub(super) timing: &'a mut Timing,
    /// The line and arrival of the latest message.
    pub(super) latest: &'a mut (u64, Time),
    /// Another input's turn comes at this arrival.
    pub(super) until: Time,
    pub(super) taken: u64,
}

impl Iterator for PlainEvents<'_> {
    type Item = (Time, Event<Row>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let [start, end, arrival] = self.timing.plain_times(&self.rows.front()?.1)?;
        let (line, row) = self.rows.pop_front_if(|_| (self.latest.1..self.until).contains(&arrival))?;
        self.timing.note_start(start);
        (*self.latest, self.taken) = ((line, arrival), self.taken + 1);
        Some((arrival, Event { start, end, row }))
    }
}

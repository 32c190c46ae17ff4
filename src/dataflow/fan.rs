//! Deals an engine's response out to the several results of one run.

use std::sync::Arc;

use super::engine::Response;
use super::outlet::Outlet;
use crate::consistency::{Error, Schedule};
use crate::model::{Data, Span};
use crate::operators::Size;

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only SQL scripts have several results"))]
pub(super) struct Fan<R> {
    /// The results after the first, each with how much longer it blocks.
    pub others: Vec<(Outlet<R>, Span)>,
    /// Takes the index of its result off a row.
    pub unmark: fn(&mut R) -> usize,
}

impl<R: Data> Fan<R> {
    /// Each result is told every row error, so that all stop at one step. The first counts the state of all.
    pub fn take(
        &mut self,
        first: &mut Outlet<R>,
        schedule: &Arc<Schedule>,
        mut response: Response<R>,
    ) -> Result<(), Error> {
        let mut shares = vec![Vec::new(); self.others.len() + 1];
        for mut stamped in std::mem::take(&mut response.changes) {
            shares[(self.unmark)(&mut stamped.change.row)].push(stamped);
        }
        for ((outlet, delay), changes) in self.others.iter_mut().zip(shares.split_off(1)) {
            let delayed = schedule.map(|frontier| frontier.delayed(*delay));
            outlet.sizes = Some(Vec::new());
            // The first result meets the same error, and reports it.
            let _ = outlet.take(&delayed, Response { changes, faults: response.faults.clone(), sizes: Vec::new() });
            let mut sizes = outlet.sizes.take().unwrap_or_default();
            sizes.resize(schedule.measured.len(), Size::default());
            response.sizes.push(sizes);
        }
        first.take(schedule, Response { changes: shares.swap_remove(0), ..response })
    }
}

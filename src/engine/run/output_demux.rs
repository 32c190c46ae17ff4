//! Splits an engine's response among the several results of one run.

use std::sync::Arc;

use crate::consistency::{Error, Schedule};
use crate::engine::run::output_stage::OutputStage;
use crate::model::{Data, Span};
use crate::operators::Size;
use crate::stream::pipeline::task::Response;

pub(crate) struct OutputDemux<R> {
    /// The results after the first, each with how much longer it blocks.
    pub others: Vec<(OutputStage<R>, Span)>,
    /// Takes the index of its result off a row.
    pub unmark: fn(&mut R) -> usize,
}

impl<R: Data> OutputDemux<R> {
    /// Each result is given every row error, so that all stop at one step. The first counts the state of all.
    pub fn take(
        &mut self,
        first: &mut OutputStage<R>,
        schedule: &Arc<Schedule>,
        mut response: Response<R>,
    ) -> Result<(), Error> {
        let mut shares = vec![Vec::new(); self.others.len() + 1];
        for mut stamped in std::mem::take(&mut response.changes) {
            shares[(self.unmark)(&mut stamped.change.row)].push(stamped);
        }
        for ((output_stage, delay), changes) in self.others.iter_mut().zip(shares.split_off(1)) {
            let delayed = schedule.map(|frontier| frontier.delayed(*delay));
            output_stage.sizes = Some(Vec::new());
            // The first result meets the same error, and reports it.
            let _ =
                output_stage.take(&delayed, Response { changes, faults: response.faults.clone(), sizes: Vec::new() });
            let mut sizes = output_stage.sizes.take().unwrap_or_default();
            sizes.resize(schedule.measured.len(), Size::default());
            response.sizes.push(sizes);
        }
        first.take(schedule, Response { changes: shares.swap_remove(0), ..response })
    }
}

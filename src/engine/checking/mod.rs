//! Lets an engine that works on erased rows serve a typed run.

#[cfg(feature = "differential")]
pub(crate) mod differential;
pub(crate) mod reference;

use std::collections::VecDeque;

use crate::consistency::{Error, Schedule};
use crate::engine::backend::{Backend, Request};
use crate::model::Data;
use crate::operators::Stamped;
use crate::stream::graph::logical_op::AnyRow;
use crate::stream::pipeline::input_handle::Eraser;
use crate::stream::pipeline::task::Response;

/// An engine that answers each batch at once, on the caller's thread.
pub(crate) trait CheckingEngine {
    /// `changes` has a list for each source. It fails if the user's operator or machine breaks the rules.
    fn answer(&mut self, schedule: &Schedule, changes: Vec<Vec<Stamped<AnyRow>>>) -> Result<Response<AnyRow>, String>;
}

pub(crate) struct Checking {
    engine: Box<dyn CheckingEngine>,
    erasers: Vec<Eraser>,
    responses: VecDeque<Result<Response<AnyRow>, String>>,
}

impl Checking {
    pub fn new(engine: Box<dyn CheckingEngine>, erasers: Vec<Eraser>) -> Self {
        Checking { engine, erasers, responses: VecDeque::new() }
    }
}

impl<R: Data> Backend<R> for Checking {
    fn submit(&mut self, request: Request) {
        let changes = self.erasers.iter().zip(request.changes).map(|(erase, changes)| erase(changes)).collect();
        self.responses.push_back(self.engine.answer(&request.schedule, changes));
    }

    fn capacity(&self) -> usize {
        0
    }

    fn receive(&mut self) -> Result<Response<R>, Error> {
        let response = self.responses.pop_front().transpose().map_err(Error::Operator)?;
        let Response { changes, faults, sizes } = response.unwrap_or_default();
        let typed = changes
            .iter()
            .map(|Stamped { step, change }| Stamped { step: *step, change: change.with_row(change.row.cloned()) });
        Ok(Response { changes: typed.collect(), faults, sizes })
    }
}

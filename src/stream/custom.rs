//! A user's own operator on streams.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::model::Data;
use crate::operators::custom::{Guarded, Operator, from_scratch};
use crate::operators::flat_map::map;
use crate::stream::Stream;
use crate::stream::facts::Facts;
use crate::stream::graph::logical_op::{AnyRow, LogicalOp};
use crate::stream::graph::{Kind, OperatorFactory};
use crate::stream::pipeline::{Edge, Pipeline};

impl<R: Data> Stream<R> {
    /// What an [`Operator`] of your own makes of this stream.
    ///
    /// Each run calls `new` for one instance, which sees the whole stream on one worker. The reference
    /// and differential engines have no second version of it, so after every step they give a new
    /// instance the history so far. For several inputs, mark their rows and take their union.
    pub fn through<O: Operator<R>>(&self, new: impl Fn() -> O + Send + Sync + 'static) -> Stream<O::Output> {
        let lag = self.facts().lag;
        self.derive(Kind::Custom, Facts { lag, ..Facts::UNKNOWN }, Custom { new: Arc::new(new), row: PhantomData })
    }
}

struct Custom<R, F> {
    new: Arc<F>,
    row: PhantomData<R>,
}

impl<R: Data, O: Operator<R>, F: Fn() -> O + Send + Sync + 'static> OperatorFactory for Custom<R, F> {
    fn add_to(&self, inputs: Vec<Edge>, pipeline: &mut Pipeline) -> Edge {
        let keyed = pipeline.stateless(inputs, |input, _| map(input, |row: R, _| ((), row)));
        let operator = Guarded::new(pipeline.owns(&()).then(&*self.new));
        pipeline.keyed(vec![keyed], operator)
    }

    fn logical_op(&self) -> LogicalOp {
        let new = Arc::clone(&self.new);
        LogicalOp::Custom(Box::new(move |input, frontier| {
            let output = from_scratch(new(), input.iter().map(|event| event.with_row(event.row.cloned())), frontier)?;
            Ok(output.iter().map(|event| event.with_row(AnyRow::new(event.row.clone()))).collect())
        }))
    }
}

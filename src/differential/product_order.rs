//! A relational query on differential's own operators, with rows as data and moments as time.
//!
//! No lifetime appears in it, and no retraction: the product order does the work of both.

use std::iter;

use super::Collection;
use super::embedded::{Embedded, Update};
use crate::Stream;
use crate::model::{Data, Time};
use crate::stream::{AnyRow, LogicalOp};

/// A row, with the index of the input or constant that it is of.
type Marked = (usize, AnyRow);

pub(crate) struct ProductOrder {
    dataflow: Embedded<Marked, AnyRow>,
    /// The constants' rows, until the first step.
    constants: Vec<Marked>,
}

impl ProductOrder {
    /// `None` if the query reads or changes lifetimes, or has an operator of the user's.
    pub fn new<R: Data, S: Data>(query: &Stream<S>, inputs: &[Stream<R>]) -> Option<Self> {
        let mut constants = Vec::new();
        let mut marks = inputs.len()..;
        let mut is_relational = true;
        let dataflow = Embedded::new(|marked: Collection<'_, Marked>| {
            let source = |mark: usize| marked.clone().flat_map(move |(of, row)| (of == mark).then_some(row));
            query.interpret(inputs, source, |logical_op, mut inputs| match logical_op {
                LogicalOp::Source(rows) => {
                    let mark = marks.next().unwrap_or(usize::MAX);
                    constants.extend(iter::repeat(mark).zip(rows));
                    source(mark)
                }
                // Without a lifetime change, the start that is offered here only tells events apart, which no snapshot
                // can.
                LogicalOp::FlatMap(rows) => {
                    inputs.remove(0).flat_map(move |row| rows(&row, Time::NEG_INFINITY).unwrap_or_default())
                }
                LogicalOp::Union => inputs.remove(0).concatenate(inputs),
                LogicalOp::Join { keys, pair } => {
                    let [left, right] = keys.map(|key| inputs.remove(0).map(move |row| (key(&row), row)));
                    left.join_map(right, move |_, left, right| pair(left, right)).flat_map(|row| row)
                }
                LogicalOp::Reduce { key, summary, .. } => {
                    let results = inputs.remove(0).map(move |row| (key(&row), row)).reduce(move |_, rows, results| {
                        let copies =
                            |&(row, copies): &(&AnyRow, isize)| iter::repeat_n(row.clone(), copies.unsigned_abs());
                        results.extend(summary(&Vec::from_iter(rows.iter().flat_map(copies))).map(|row| (row, 1)));
                    });
                    results.map(|(_, row)| row)
                }
                LogicalOp::AlterLifetime(_)
                | LogicalOp::Scan { .. }
                | LogicalOp::DelayEnds(_)
                | LogicalOp::Custom(_) => {
                    is_relational = false;
                    inputs.remove(0)
                }
            })
        });
        is_relational.then_some(ProductOrder { dataflow, constants })
    }

    /// The output's updates in a step that brings these, each to the input with that index.
    pub fn step<R: Data, S: Data>(&mut self, updates: Vec<(usize, Update<R>)>) -> Vec<Update<S>> {
        let constants = self.constants.drain(..).map(|row| ((row, Time::NEG_INFINITY), 1));
        let updates = updates.into_iter().map(|(mark, ((row, at), copies))| (((mark, AnyRow::new(row)), at), copies));
        let output = self.dataflow.step(constants.chain(updates), Time::NEG_INFINITY);
        output.into_iter().map(|((row, instant), copies)| ((row.cloned(), instant), copies)).collect()
    }
}

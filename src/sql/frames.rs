//! Lowers the calls that share a PARTITION BY and an ORDER BY.
//!
//! Rows that never end and come in the order of their starts go through one `scan`. Any others go through a
//! `reduce`, which works out each snapshot of a partition whole.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlparser::tokenizer::Span;

use super::aggregates::{AggregateCall, RowAggregate};
use super::expr::{Columns, Expr};
use super::offset::{Offset, least_spread, ticks_of};
use super::order::{Direction, Place};
use super::stage::{Stage, as_exprs, computed};
use super::value::heap_bytes;
use super::{Row, Value};
use crate::Frame;
use crate::aggregate::{Aggregate, Max, Min, of_all};
use crate::model::Time;
use crate::scan::frames::{Frames, Position, position_of};

/// A row behind its places in the order. The recording of a `scan` and its states share the values.
type Shared = (Vec<Place>, Arc<[Value]>);

pub(super) struct Framing {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, Direction)>,
    /// Each with the column that holds its result afterwards.
    pub calls: Vec<(usize, Frame, Measure)>,
    pub label: String,
    pub span: Span,
}

#[derive(Clone, PartialEq)]
pub(super) enum Measure {
    Total(AggregateCall),
    /// The first or the last value.
    Edge {
        argument: Expr,
        is_last: bool,
        ignores_nulls: bool,
    },
}

impl Measure {
    fn argument(&mut self) -> &mut Expr {
        match self {
            Measure::Total(call) => &mut call.argument,
            Measure::Edge { argument, .. } => argument,
        }
    }

    fn lane(self, frame: Frame, argument: usize) -> Lane {
        match self {
            Measure::Edge { is_last, ignores_nulls: false, .. } if !frame.is_cumulative() => {
                Lane::Picked { argument, is_last }
            }
            Measure::Total(call) => Lane::Total(RowAggregate::new(vec![call], argument)),
            Measure::Edge { is_last, ignores_nulls, .. } => Lane::Edge { argument, is_last, ignores_nulls },
        }
    }
}

impl Framing {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.partition.iter_mut().chain(self.order.iter_mut().map(|(key, _)| key));
        keys.chain(self.calls.iter_mut().map(|(_, _, measure)| measure.argument()))
    }

    pub fn looks_ahead(&self) -> bool {
        self.calls.iter().any(|(_, frame, _)| frame.looks_ahead())
    }

    pub fn lower(mut self, stage: Stage, wanted: &Columns) -> Stage {
        let (stage, is_ordered) = stage.for_over(&self.order);
        // Ties go by the whole row, so that a result does not depend on what else is selected.
        let is_own = |column: &usize| stage.layout[column] != Expr::Start || wanted.contains(column);
        let (all, kept) = (stage.layout.keys().copied().filter(is_own).collect_vec(), stage.among(wanted));
        let (mut values, mut arguments) = (as_exprs(&all), Vec::new());
        for argument in self.calls.iter_mut().map(|(_, _, measure)| &*measure.argument()) {
            values.extend((!values.contains(argument)).then(|| argument.clone()));
            arguments.extend(values.iter().position(|value| value == argument));
        }
        // A scan's own order stands for the first key.
        let order = &self.order[usize::from(is_ordered)..];
        let rows = stage.placed_as(&self.partition, order, &values, &self.label, Arc::<[Value]>::from);

        let results = self.calls.iter().map(|(column, ..)| (*column, Offset::UNKNOWN)).collect_vec();
        let aggregates = arguments
            .into_iter()
            .zip(self.calls)
            .map(|(argument, (_, frame, measure))| (frame, measure.lane(frame, argument)));
        let places = all.iter().positions(|column| wanted.contains(column)).collect_vec();
        let finish = move |(_, row): &Shared, results: Vec<Option<Result<Value, String>>>| -> Result<Row, String> {
            let results = results.into_iter().map(|result| result.unwrap_or(Ok(Value::Null)));
            let mut output = Row::with_capacity(places.len() + results.len());
            output.extend(places.iter().map(|&place| row[place].clone()));
            results.process_results(|results| output.extend(results)).map(|()| output)
        };
        let frames = Frames {
            aggregates: aggregates.collect(),
            pick: Lane::pick,
            are_peers: |a: &Shared, b: &Shared| a.0 == b.0,
            finish,
        };
        let (outcomes, delay) = if is_ordered {
            let framed = rows.framed(frames).labelled(format!("to {}", self.label));
            (framed.map(|(_, row)| row), framed.facts().longest_life())
        } else {
            let whole =
                move |rows: Vec<Shared>| frames.of_all(&rows.into_iter().map(|row| (position(&row), row)).collect());
            let lists = rows.reduce(of_all(whole)).labelled(format!("to {}, for the whole partition", self.label));
            (lists.flat_map(|(_, rows)| rows), rows.facts().closes_after())
        };
        let columns = [stage.delayed(&kept, 0, ticks_of(delay)), results].concat();
        let known = (heap_bytes(columns.len()), least_spread(columns.iter().map(|(_, offset)| *offset)));
        let stream = computed(&outcomes.labelled("take the rows"), self.label, |row, _| row.map(Some))
            .assuming(|facts| (facts.heap_bytes, facts.key_heap_bytes, facts.key_spread) = (known.0, 0, known.1))
            .labelled("check the results");
        Stage::new(if is_ordered { stream } else { stream.coalesce() }, columns)
    }
}

/// What a RANGE measures its distances on.
fn position((places, _): &Shared) -> Position {
    match places.first() {
        Some(Place::First) => position_of(Time::NEG_INFINITY),
        Some(Place::Last) => position_of(Time::INFINITY),
        Some(Place::Ascending(Value::Integer(integer))) => Position::from(*integer),
        Some(Place::Descending(std::cmp::Reverse(Value::Integer(integer)))) => -Position::from(*integer),
        _ => 0,
    }
}

/// A measure of rows that hold its argument.
enum Lane {
    Total(RowAggregate),
    Edge {
        argument: usize,
        is_last: bool,
        ignores_nulls: bool,
    },
    /// An edge that is the first or the last of the rows that the frame keeps anyway.
    Picked {
        argument: usize,
        is_last: bool,
    },
}

impl Lane {
    fn pick(&self, edges: [&Shared; 2]) -> Option<Result<Value, String>> {
        let &Lane::Picked { argument, is_last } = self else { return None };
        Some(Ok(edges[usize::from(is_last)].1[argument].clone()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum LaneState {
    Total(<RowAggregate as Aggregate<Row>>::State),
    Edge(Box<<Max as Aggregate<Shared>>::State>),
    Picked,
}

/// Calls a method of `Aggregate` that takes a state and a value, on whichever aggregate the lane stands for.
macro_rules! update {
    ($method:ident, $of_total:ident $(, $sign:literal)?) => {
        fn $method(&self, state: &mut LaneState, row: &Shared) {
            match (self, state) {
                (Lane::Total(total), LaneState::Total(state)) => total.$of_total(state, &row.1 $(, $sign)?),
                (Lane::Edge { argument, ignores_nulls: true, .. }, _) if row.1[*argument].is_null() => {}
                (Lane::Edge { is_last: true, .. }, LaneState::Edge(state)) => Max.$method(&mut **state, row),
                (_, LaneState::Edge(state)) => Min.$method(&mut **state, row),
                (_, LaneState::Total(_) | LaneState::Picked) => {}
            }
        }
    };
}

impl Aggregate<Shared> for Lane {
    type State = LaneState;
    type Output = Result<Value, String>;

    fn empty(&self) -> LaneState {
        match self {
            Lane::Total(total) => LaneState::Total(total.empty()),
            Lane::Edge { .. } => LaneState::Edge(Box::new(Max.empty())),
            Lane::Picked { .. } => LaneState::Picked,
        }
    }

    update!(add, update, 1);
    update!(remove, update, -1);
    update!(keep_for_ever, settle);

    fn result(&self, state: &LaneState) -> Option<Self::Output> {
        match (self, state) {
            (Lane::Total(total), LaneState::Total(state)) => {
                Some(total.result(state)?.map(|mut row| row.swap_remove(0)))
            }
            (&Lane::Edge { argument, is_last, .. }, LaneState::Edge(state)) => {
                let (_, row) = if is_last { Max.result(&**state) } else { Min.result(&**state) }?;
                Some(Ok(row[argument].clone()))
            }
            _ => None,
        }
    }

    fn values_held(&self, state: &LaneState) -> usize {
        match (self, state) {
            (Lane::Total(total), LaneState::Total(state)) => total.values_held(state),
            (_, LaneState::Edge(state)) => Max.values_held(&**state),
            (_, LaneState::Total(_) | LaneState::Picked) => 0,
        }
    }
}

//! GROUP BY and DISTINCT: binds calls of aggregates, and lowers them onto `reduce`.

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::ast::{self, Spanned};

use super::aggregates::{self, AggregateCall, RowAggregate};
use super::bind::Binder;
use super::calls::{argument_list, positional};
use super::error::{Result, SqlError};
use super::expr::{Columns, Expr, Function, columns_of, instant_value, new_columns};
use super::offset::{Offset, least_spread, ticks_of};
use super::relation::Origin;
use super::stage::{Stage, computed};
use super::typing::{Typed, mismatch};
use super::value::heap_bytes;
use super::{Row, Type, Value};
use crate::stream::Stream;

pub(super) type Calls = Vec<(usize, AggregateCall)>;

/// Keys and aggregates, each with the column that holds it afterwards.
pub(super) struct Grouping {
    keys: Vec<(usize, Expr)>,
    calls: Calls,
}

impl Grouping {
    /// A key that is a column keeps its number.
    pub fn new(keys: impl IntoIterator<Item = Expr>, calls: Calls) -> Grouping {
        let mut numbered: Vec<(usize, Expr)> = Vec::new();
        for key in keys {
            if numbered.iter().all(|(_, known)| *known != key) {
                numbered.push((if let Expr::Column(column) = key { column } else { new_columns(1) }, key));
            }
        }
        Grouping { keys: numbered, calls }
    }

    pub fn distinct(keys: impl IntoIterator<Item = Expr>) -> Grouping {
        Grouping::new(keys, Vec::new())
    }

    pub fn keys(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().map(|(column, _)| *column)
    }

    pub fn results(&self) -> impl Iterator<Item = usize> {
        self.calls.iter().map(|(column, _)| *column)
    }

    pub fn reads(&self) -> Columns {
        columns_of(self.keys.iter().map(|(_, key)| key).chain(self.calls.iter().map(|(_, call)| &call.argument)))
    }

    /// Makes an expression read each key where it would compute it.
    pub fn rewrite(&self, expr: &mut Expr) {
        *expr = expr.rewrite(&mut |part| {
            let key = self.keys.iter().find(|(_, key)| key == part).filter(|_| matches!(part, Expr::Call(..)));
            key.map(|(column, _)| Expr::Column(*column))
        });
    }

    /// `kept` has the keys of the groups that are there even while they are empty.
    pub fn lower(&self, stage: &Stage, kept: Option<&Stage>, description: &str) -> Stage {
        let keys = self.keys.iter().map(|(_, key)| key.clone()).collect_vec();
        let calls = self.calls.iter().map(|(_, call)| call.clone()).collect_vec();
        let arguments = calls.iter().map(|call| call.argument.clone()).collect_vec();
        let (action, aggregate) =
            (format!("take the values for {description}"), || RowAggregate::new(calls.clone(), 0));
        let bare = without_window_columns(stage).filter(|_| kept.is_none());
        let as_read = bare.and_then(|bare| bare.reduce_as_read(&keys, &arguments, &action, aggregate()));
        let mut rows = keyed_or_sliced(stage, &keys, &arguments, &action);
        let mut offsets = keys.iter().map(|key| stage.offset(key)).collect_vec();
        if let Some(kept) = kept {
            // A row of NULLs counts for nothing, and keeps its group in being.
            let blanks = kept.keyed(&keys, &vec![Expr::NULL; calls.len()], 0, "keep the empty group");
            offsets.iter_mut().zip(&keys).for_each(|(offset, key)| *offset = offset.hull(kept.offset(key)));
            let known = (keys.is_empty(), least_spread(offsets.iter().copied()));
            rows = rows.union(&blanks).assuming(|facts| (facts.has_one_key, facts.key_spread) = known);
        }
        // A result starts when one of its rows starts, or ends.
        let longest_life = ticks_of(rows.facts().longest_life());
        let offsets = offsets.into_iter().map(|offset| offset.delayed(0, longest_life));
        let width = keys.len() + calls.len();
        let of_windows =
            if let Origin::KeyWindows(rows) = &stage.origin { rows.grouped(stage, &keys, &calls) } else { None };
        let groups = of_windows
            .unwrap_or_else(|| rows.reduce(aggregate()).or_faster(as_read).labelled(format!("to {description}")));
        let flattened = computed(
            &groups,
            description.to_owned(),
            move |(mut key, results): (Row, std::result::Result<Row, _>), _| {
                let (mut results, mut row) = (results?, Row::with_capacity(width));
                row.append(&mut key);
                row.append(&mut results);
                Ok(Some(row))
            },
        );
        let results = self.results().map(|column| (column, Offset::UNKNOWN));
        let stream = flattened
            .assuming(|facts| facts.heap_bytes = heap_bytes(width))
            .labelled("put keys and results in one row");
        Stage::new(stream, self.keys().zip(offsets).chain(results))
    }
}

/// A tumbling window's bounds follow from its rows' start, so the rows need not be made anew to hold them.
fn without_window_columns(stage: &Stage) -> Option<Stage> {
    let Origin::Tumbles { bare, size } = &stage.origin else { return None };
    let (mut bare, after_start) =
        (Stage { stream: bare.clone(), width: stage.width - 3, ..stage.clone() }, [1 - size, 1, 0]);
    for read in bare.layout.values_mut() {
        *read = read.rewrite(&mut |part| match part {
            Expr::Column(place) => place.checked_sub(bare.width).map(|bound| Expr::AfterStart(after_start[bound])),
            _ => None,
        });
    }
    Some(bare)
}

/// Rows of overlapping windows need no copies, if only the keys read the window and they tell windows apart.
fn keyed_or_sliced(stage: &Stage, keys: &[Expr], values: &[Expr], action: &str) -> Stream<(Row, Row)> {
    let bare = without_window_columns(stage).map(|bare| bare.keyed(keys, values, 0, action));
    let rows = stage.keyed(keys, values, 0, action).or_faster(bare);
    let Origin::Hops { once, hopping } = &stage.origin else { return rows };
    let bound_of =
        |expr: &Expr| if let Expr::Column(place) = expr { (place + 3).checked_sub(stage.width) } else { None };
    let reads_window = |expr: &Expr| expr.any(|part| *part == Expr::Start || bound_of(part).is_some());
    let local_keys = stage.localize(keys);
    let bounds = local_keys.iter().enumerate().filter_map(|(index, key)| Some((index, bound_of(key)?))).collect_vec();
    let mut others = local_keys.iter().filter(|key| bound_of(key).is_none()).cloned().chain(stage.localize(values));
    if !rows.facts().has_panes()
        || bounds.is_empty()
        || reads_window(&stage.filter())
        || others.any(|expr| reads_window(&expr))
    {
        return rows;
    }
    let with_window = move |key: &Row, window: crate::Window| {
        let (mut key, values) = (key.clone(), [window.start, window.end, window.last_instant()]);
        bounds.iter().for_each(|&(index, bound)| key[index] = instant_value(values[bound]));
        key
    };
    let once =
        Stage { stream: once.clone(), offsets: Default::default(), ..stage.clone() }.keyed(keys, values, 0, action);
    rows.or_in_slices(once, *hopping, Arc::new(with_window))
}

impl Binder<'_, '_> {
    pub(super) fn aggregate(
        &mut self,
        name: &str,
        function: aggregates::Function,
        call: &ast::Function,
    ) -> Result<Typed> {
        if !self.allows_aggregates {
            return Err(SqlError::new(call.name.span(), format!("{name} cannot stand here"))
                .help("aggregates go in the select list or in HAVING, and not within one another"));
        }
        let allowed_windows = std::mem::take(&mut self.allows_windows);
        self.allows_aggregates = false;
        let bound = self.aggregate_call(name, function, call);
        (self.allows_aggregates, self.allows_windows) = (true, allowed_windows);
        let bound = bound?;
        let known = self.aggregates.iter().find(|(_, other)| *other == bound).map(|(column, _)| *column);
        let (column, of_type) = (known.unwrap_or_else(|| new_columns(1)), bound.result);
        self.aggregates.extend(known.is_none().then_some((column, bound)));
        Ok(Typed { expr: Expr::Column(column), of_type })
    }

    pub(super) fn aggregate_call(
        &mut self,
        name: &str,
        function: aggregates::Function,
        call: &ast::Function,
    ) -> Result<AggregateCall> {
        let (span, (arguments, is_distinct)) = (call.name.span(), argument_list(call)?);
        let (is_ordered, takes_share) = (name.starts_with("PERCENTILE_"), name == "PERCENTILE");
        let (value, share) = match (arguments, &call.within_group[..]) {
            ([ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Wildcard)], []) if name == "COUNT" && !is_distinct => {
                (None, None)
            }
            ([value], []) if !is_ordered && !takes_share => (Some(positional(value, call)?), None),
            ([value, share], []) if takes_share => (Some(positional(value, call)?), Some(positional(share, call)?)),
            ([share], [order]) if is_ordered && matches!(order.options.sort, None | Some(ast::OrderBySort::Asc)) => {
                (Some(&order.expr), Some(positional(share, call)?))
            }
            _ => {
                let form = if is_ordered {
                    "0.9) WITHIN GROUP (ORDER BY x"
                } else if takes_share {
                    "x, 0.9"
                } else {
                    "x"
                };
                return Err(
                    SqlError::new(span, format!("wrong arguments to {name}")).help(format!("write {name}({form})"))
                );
            }
        };
        let mut value =
            value.map_or(Ok(Typed::literal(Value::Boolean(true), Type::Boolean)), |value| self.bind(value))?;
        if let Some(filter) = &call.filter {
            value = Typed::call(Function::Case, vec![self.condition(filter)?, value.expr, Expr::NULL], value.of_type);
        }
        let read = columns_of([&value.expr]);
        if !read.is_empty() && self.host.as_ref().is_some_and(|(_, from)| from.foreign(&read) == read) {
            return Err(SqlError::unsupported(span, "an aggregate of an outer query's columns alone")
                .help("compute it in a subquery in FROM"));
        }
        let not_numbers = mismatch(span, format!("{name} takes numbers, not {}", value.of_type));
        let bound = AggregateCall::new(function, value).ok_or(not_numbers)?.of_distinct(is_distinct);
        share.map_or(Ok(bound.clone()), |share| Ok(bound.at_share(constant_share(share)?)))
    }
}

fn constant_share(share: &ast::Expr) -> Result<f64> {
    let wrong =
        || SqlError::new(share.span(), "a percentile's share must be a constant from 0 to 1").help("0.5 is the median");
    match Binder::constant(share, |value| {
        value.of_type.is_number().then(|| value.into_type(Type::Double)).ok_or_else(wrong)
    }) {
        Ok(Value::Double(share)) if (0.0..=1.0).contains(&share.get()) => Ok(share.get()),
        _ => Err(wrong()),
    }
}

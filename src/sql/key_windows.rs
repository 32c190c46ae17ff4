//! SESSION, STAGGER and COUNT_WINDOW: the windows that a partition's own rows lay out.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use sqlparser::ast::{self, Spanned};

use super::aggregates::{AggregateCall, RowAggregate};
use super::bind::Binder;
use super::error::{Result, SqlError};
use super::expr::{Expr, instant_value};
use super::offset::{FAR, Offset, least_spread};
use super::over::count_of_rows;
use super::planner::Planner;
use super::relation::{Column, Origin, Relation};
use super::stage::{Stage, as_exprs, label};
use super::table_functions::Named;
use super::value::heap_bytes;
use super::windows::{as_windows_read, with_window_columns};
use super::{Row, Type, Value};
use crate::model::{Span, Window};
use crate::scan::windows::{Counted, Spaced, Spacing, Summary};
use crate::stream::{Layout, Stream};

/// Rows that are about to be put in windows, each of which starts at its time.
pub(super) struct Unwindowed {
    rows: Stage,
    partition: Vec<Expr>,
    layout: Layout,
    label: String,
}

/// `window_start`, `window_end`, `window_time` and `window_tie`.
fn bounds((window, tie): (Window, u64)) -> [Value; 4] {
    let [start, end, last] = [window.start, window.end, window.last_instant()].map(instant_value);
    [start, end, last, Value::Integer(tie.cast_signed())]
}

impl Unwindowed {
    /// The groups of `stage`, whose rows are these in their windows, if each is one window. Then no row is kept
    /// for longer than the aggregates need it, or copied.
    pub fn grouped(
        &self,
        stage: &Stage,
        keys: &[Expr],
        calls: &[AggregateCall],
    ) -> Option<Stream<(Row, std::result::Result<Row, String>)>> {
        let (width, local_keys) = (self.rows.width, stage.localize(keys));
        let bound_of = |expr: &Expr| if let Expr::Column(place) = expr { place.checked_sub(width) } else { None };
        let has = |bound: usize| local_keys.iter().any(|key| bound_of(key) == Some(bound));
        let (tells_windows_apart, ties) = match self.layout {
            Layout::Spaced(_) => ((0..3).any(has), 0),
            Layout::Counted { .. } => (has(0) && (has(1) || has(2)) && has(3), width),
        };
        let partition = self.rows.localize(&self.partition);
        let arguments = calls.iter().map(|call| stage.local(&call.argument)).collect_vec();
        let reads_window = |expr: &Expr| expr.any(|part| *part == Expr::Start || bound_of(part).is_some());
        if !tells_windows_apart
            || !stage.conditions.is_empty()
            || arguments.iter().chain(&partition).any(reads_window)
            || !partition.iter().all(|key| local_keys.contains(key))
        {
            return None;
        }
        let source = |key: &Expr| {
            bound_of(key).map(|bound| partition.len() + bound).or(partition.iter().position(|own| own == key))
        };
        let sources: Vec<usize> = local_keys.iter().map(source).collect::<Option<_>>()?;
        let values = (0..ties).map(Expr::Column).chain(arguments).collect_vec();
        let rows = self.rows.keyed(&self.partition, &values, 0, &format!("take the values for {}", self.label));
        let summary = Summary { aggregate: RowAggregate::new(calls.to_vec(), ties), of_each: None };
        let groups = rows.key_windows(self.layout).summarized(summary).map(move |(mut key, (window, results))| {
            key.extend(bounds(window));
            (sources.iter().map(|&source| key[source].clone()).collect(), results)
        });
        Some(groups.labelled("key by the window"))
    }
}

impl Planner<'_> {
    pub(super) fn layout(&self, function: &str, first: &ast::Expr, second: Option<&ast::Expr>) -> Result<Layout> {
        let rows = |expr: &ast::Expr| match count_of_rows(expr)? {
            0 => Err(SqlError::new(expr.span(), "this must be at least one row").help("give a positive number")),
            rows => Ok(rows.cast_unsigned()),
        };
        let duration = |expr: &ast::Expr| match self.positive_duration(expr)? {
            i64::MAX => Err(SqlError::new(expr.span(), "a window this long never closes").help("shorten it")),
            ticks => Ok(ticks),
        };
        Ok(match function {
            "SESSION" => Layout::Spaced(Spacing::Session {
                gap: Span::new(duration(first)?),
                max_duration: second.map(duration).transpose()?,
            }),
            "STAGGER" => Layout::Spaced(Spacing::Stagger(Span::new(duration(first)?))),
            _ => Layout::Counted { size: rows(first)?, slide: rows(second.unwrap_or(first))? },
        })
    }

    pub(super) fn key_windows(
        &self,
        (input, table): Named<'_>,
        partition: &[ast::Expr],
        time: &ast::Expr,
        layout: Layout,
    ) -> Result<Relation> {
        let (scope, label) = (self.scope(&input, table, 0), label(time));
        let time = self.instant(&scope, time)?;
        let partition: Vec<Expr> = partition.iter().map(|key| Ok(Binder::new(&scope).bind(key)?.expr)).try_collect()?;
        let input = as_windows_read(input);
        let (mut rows, width) = (Stage::of(&input, 0), input.columns.len());
        let (values, facts) = (as_exprs(&Vec::from_iter(0..width)), rows.stream.facts());
        let reads_start = partition.iter().any(|key| rows.local(key).any(|part| *part == Expr::Start));
        // A row that starts before its time, as a window's result does before its `window_end`, can wait for it.
        let early = rows.offset(&time).exact().filter(|&offset| offset == 0 || (offset < 0 && !reads_start));
        let (windowed, lateness, origin) = match early.filter(|_| facts.is_endless() && !facts.timeless) {
            Some(offset) => {
                if offset < 0 {
                    rows.stream = rows.stream.shift(-Span::new(offset));
                }
                let keyed = rows.keyed(&partition, &values, 0, "take the partition");
                let unwindowed = Unwindowed { rows, partition, layout, label: format!("the windows of {label}") };
                (keyed.key_windows(layout).summarized(Summary::EACH_VALUE), 0, Origin::KeyWindows(Rc::new(unwindowed)))
            }
            None => {
                let reach = match layout {
                    Layout::Spaced(Spacing::Session { gap: reach, .. } | Spacing::Stagger(reach)) => reach,
                    Layout::Counted { .. } => Span::TICK,
                };
                let timed = rows
                    .timed(&partition, (&time, &label), reach, &[], &values)
                    .map_values(|(time, (_, row))| (time, row));
                let windowed = match layout {
                    Layout::Spaced(spacing) => (timed.scan_snapshots(Spaced(spacing, Arc::new(Summary::EACH_VALUE))))
                        .map_values(|(window, row)| ((window, 0), row))
                        .labelled("number the windows"),
                    Layout::Counted { size, slide } => {
                        (timed.scan_snapshots(Counted { size, slide, summary: Summary::EACH_VALUE }))
                            .limiting_copies(size.div_ceil(slide).cast_signed())
                    }
                };
                (windowed, if facts.timeless { 0 } else { FAR }, Origin::Other)
            }
        };

        // A session's rows are valid from its end, and the others' from their last instant.
        let (start, end) = match layout {
            Layout::Spaced(Spacing::Session { .. }) => (Offset::between(0, FAR), 0),
            Layout::Spaced(Spacing::Stagger(length)) => {
                let last = length.ticks().map_or(FAR, i128::from) - 1;
                (Offset::between(last, last), -1)
            }
            Layout::Counted { .. } => (Offset::between(0, FAR), -1),
        };
        let offsets = [start, Offset::between(end, end), Offset::between(end + 1, end + 1)];
        let mut columns = with_window_columns(&input.columns, self.scale, offsets.map(|own| own.delayed(0, lateness)));
        if let Layout::Counted { .. } = layout {
            columns.iter_mut().filter(|column| column.name == "window_tie").for_each(|column| column.name.push('0'));
            columns.push(Column::new("window_tie", Type::BigInt, Offset::UNKNOWN));
        }
        let (added, spread) = (columns.len() - width, least_spread(columns.iter().map(|column| column.offset)));
        let stream = windowed.map(move |(_, (window, mut row))| {
            row.extend(bounds(window).into_iter().take(added));
            row
        });
        let known = (heap_bytes(columns.len()), 0, spread);
        let stream = stream.assuming(|facts| (facts.heap_bytes, facts.key_heap_bytes, facts.key_spread) = known);
        Ok(Relation { origin, ..Relation::new(stream.labelled("add the window"), columns) })
    }
}

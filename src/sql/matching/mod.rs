//! MATCH_RECOGNIZE.
//!
//! [`program`] compiles the pattern into steps, and [`navigation`] turns each `A.x`, `FIRST(…)` and `SUM(…)` into a
//! register that a partial match carries. [`machine`] runs those as a `scan`.

mod machine;
mod navigation;
mod program;

use itertools::Itertools;
use sqlparser::ast::{self, AfterMatchSkip, TableFactor};

use self::machine::{Recognizer, Skip};
pub(super) use self::navigation::Navigation;
use self::navigation::{Lag, with_registers_at};
use self::program::Program;
use super::bind::Binder;
use super::error::{Result, SqlError};
use super::expr::Expr;
use super::offset::{FAR, Offset};
use super::order::Direction;
use super::planner::Planner;
use super::relation::{Column, Origin, Relation};
use super::stage::{Stage, as_exprs, computed, label};
use super::table_functions::Named;
use super::tokens::WITHIN_QUOTE;
use super::value::heap_bytes;
use super::windows::as_windows_read;
use super::{Row, unique_names};
use crate::model::Span;
use crate::stream::{Ends, StateBound};

impl Planner<'_> {
    /// `input` is the table of `clause`.
    pub(super) fn match_recognize(&self, (input, table): Named<'_>, clause: &TableFactor) -> Result<Relation> {
        let TableFactor::MatchRecognize {
            partition_by,
            order_by,
            measures,
            rows_per_match,
            after_match_skip,
            pattern,
            symbols,
            ..
        } = clause
        else {
            return Ok(input);
        };
        let program = Program::compile(pattern)?;
        if let Some(ast::RowsPerMatch::AllRows(_)) = rows_per_match {
            return Err(
                SqlError::unsupported(program.span, "ALL ROWS PER MATCH").help("aggregate the rows in MEASURES")
            );
        }
        let scope = self.scope(&input, table, 0);
        let partition: Vec<_> = partition_by.iter().map(|key| Binder::new(&scope).bind(key)).try_collect()?;
        let (first, ties) = match order_by.split_first() {
            Some((first, ties)) if !Direction::of(first)?.is_descending => (&first.expr, ties),
            _ => {
                return Err(SqlError::new(
                    program.span,
                    "this pattern's rows need an order that begins with a rising time",
                )
                .help("write ORDER BY ts, or valid_start, after PARTITION BY"));
            }
        };
        let time = self.instant(&scope, first)?;
        let place = |key: &ast::OrderByExpr| Ok((Binder::new(&scope).bind(&key.expr)?.expr, Direction::of(key)?));
        let ties: Vec<_> = ties.iter().map(place).try_collect()?;

        // A row holds its columns, and then its `valid_start`.
        let width = input.columns.len() + 1;
        let (navigation, names) =
            Navigation::new(&program.variables, &scope, width, (&time, self.scale.instant_type()));
        let mut binder = Binder::new(&names);
        binder.navigation = Some(navigation);
        let (within, symbols): (Vec<_>, Vec<_>) =
            symbols.iter().partition(|own| own.symbol.quote_style == Some(WITHIN_QUOTE));
        let within = within.first().map(|within| self.positive_duration(&within.definition)).transpose()?;
        let mut conditions = vec![None; program.variables.len()];
        for ast::SymbolDefinition { symbol, definition } in symbols {
            let (variable, condition) = (program.variable(symbol)?, binder.condition(definition)?);
            if conditions[variable].replace(binder.navigated(&condition, Some(variable))).is_some() {
                return Err(
                    SqlError::new(symbol.span, format!("`{}` is defined twice", symbol.value)).help("remove one")
                );
            }
        }
        let defining = binder.navigation.as_ref().map_or(0, |navigation| navigation.registers.len());
        let (mut results, mut columns) = (Vec::new(), Vec::new());
        for (key, text) in partition.iter().zip(partition_by) {
            let column = if let Expr::Column(index) = key.expr { input.columns.get(index) } else { None };
            columns.push(Column::new(
                &column.map_or_else(|| label(text), |own| own.name.clone()),
                key.of_type,
                Offset::UNKNOWN,
            ));
        }
        // A pattern is a sequence of changes, so it reads every version.
        let origin = if let Origin::Versions = input.origin { Origin::Table } else { input.origin };
        let input = as_windows_read(Relation { origin, ..input });
        let (rows, facts) = (Stage::of(&input, 0), input.stream.facts());
        let is_ordered = rows.offset(&time).exact().is_some() && facts.is_endless() && !facts.timeless;
        let wait = if program.is_straight() { 0 } else { within.map_or(FAR, |within| i128::from(within) - 1) };
        for ast::Measure { expr, alias } in measures {
            let (bound, is_rowtime) = (binder.bind(expr)?, expr.to_string().eq_ignore_ascii_case("MATCH_ROWTIME()"));
            let offset = if is_rowtime && is_ordered { rows.offset(&time).delayed(0, wait) } else { Offset::UNKNOWN };
            columns.push(Column::new(&alias.value, bound.of_type, offset));
            results.push(binder.navigated(&bound.expr, None));
        }
        if columns.is_empty() {
            return Err(SqlError::new(program.span, "this pattern gives no columns")
                .help("add MEASURES, such as A.ts AS began"));
        }
        let names = unique_names(columns.iter().map(|column| column.name.clone()));
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);

        let skip = match after_match_skip {
            None | Some(AfterMatchSkip::PastLastRow) => Skip::PastLastRow,
            Some(AfterMatchSkip::ToNextRow) => Skip::ToNextRow,
            Some(AfterMatchSkip::ToFirst(name)) => Skip::To { variable: program.variable(name)?, is_last: false },
            Some(AfterMatchSkip::ToLast(name)) => Skip::To { variable: program.variable(name)?, is_last: true },
        };
        let Navigation { registers, lags, .. } = binder.navigation.take().unwrap_or_default();
        let exprs = conditions.iter_mut().flatten().chain(&mut results);
        exprs.for_each(|expr| *expr = with_registers_at(width + lags.len(), expr));
        let reads_outside = lags.iter().any(|Lag { variable, rows, argument }| {
            let is_nested = argument.any(|part| matches!(part, Expr::Column(place) if *place >= width));
            is_nested || variable.is_none_or(|variable| program.can_begin_with(variable, *rows))
        });
        let holds = match (within, reads_outside) {
            (Some(_), false) => StateBound::Bounded("each partial match, until its time is up"),
            _ => StateBound::PerKey("its partial matches, and the rows that PREV reads"),
        };
        let (within, end) = (within.map_or(Span::INFINITY, Span::new), self.scale.last_instant());
        let machine = Recognizer {
            program,
            conditions,
            measures: results,
            registers,
            defining,
            lags,
            reads_outside,
            skip,
            within,
            end,
        };
        let (partition, values) =
            (partition.into_iter().map(|key| key.expr).collect_vec(), as_exprs(&Vec::from_iter(0..width)));
        let action = format!("PATTERN ({})", label(pattern));
        let found = match is_ordered {
            true => rows.placed(&partition, &ties, &values, &action).scan_as(machine, Ends::Never, holds),
            false => rows.timed(&partition, (&time, &label(first)), Span::ZERO, &ties, &values).scan_snapshots(machine),
        };
        let flatten = |(key, measures): (Row, std::result::Result<Row, String>), _| Ok(Some([key, measures?].concat()));
        let stream = computed(&found.labelled(&action), action, flatten).labelled("put keys and measures in one row");
        let stream = stream.assuming(|facts| (facts.heap_bytes, facts.key_heap_bytes) = (heap_bytes(columns.len()), 0));
        Ok(Relation::new(stream, columns))
    }
}

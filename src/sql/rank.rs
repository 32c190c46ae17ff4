//! ROW_NUMBER, RANK and DENSE_RANK, and so top-N, deduplication and LIMIT.

use std::rc::Rc;

use itertools::Itertools;
use sqlparser::ast::{self, Spanned};
use sqlparser::tokenizer::Span;

use super::bind::Binder;
use super::calls::scalar_arguments;
use super::error::{Result, SqlError};
use super::expr::{Columns, Expr, new_columns};
use super::offset::{Offset, ticks_of};
use super::order::{Direction, Place, Placed};
use super::relation::Origin;
use super::stage::{Stage, as_exprs, label};
use super::typing::Typed;
use super::value::heap_bytes;
use super::{Row, Type, Value};
use crate::aggregate::{Numbering, Ranks};
use crate::scan::{Machine, Turn};
use crate::stream::{Ends, StateBound};

pub(super) const RANKINGS: [(&str, Numbering); 3] =
    [("ROW_NUMBER", Numbering::RowNumber), ("RANK", Numbering::Rank), ("DENSE_RANK", Numbering::DenseRank)];

pub(super) struct Ranking {
    /// The column that holds the rank afterwards.
    pub column: usize,
    pub numbering: Numbering,
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, Direction)>,
    pub label: String,
    pub span: Span,
}

impl Ranking {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|(key, _)| key))
    }

    pub fn lower_over(&self, stage: Stage, wanted: &Columns) -> Stage {
        let (stage, is_ordered) = stage.for_over(&self.order);
        self.lower(&stage, wanted, is_ordered)
    }

    /// Ranks every row, until a condition on the rank says how few will do. `is_ordered` says that rows never end,
    /// and start in this order.
    pub fn lower(&self, stage: &Stage, wanted: &Columns, is_ordered: bool) -> Stage {
        let (kept, numbering) = (stage.among(wanted), self.numbering);
        let placed = stage.placed(&self.partition, &self.order, &as_exprs(&kept), &self.label);
        let (heap_bytes, closes_after) = (heap_bytes(kept.len() + 1), placed.facts().closes_after());
        let limited = move |limit: u64| {
            let ranked = match is_ordered && limit == u64::MAX {
                true => placed
                    .scan_as(Counter(numbering), Ends::Never, StateBound::PerKey("the latest rank"))
                    .labelled("rank every row"),
                false => placed.ranked(Ranks { numbering, limit }),
            };
            let numbered = ranked.map(|(_, (rank, mut row))| {
                row.push(Value::Integer(rank as i64));
                row
            });
            numbered.assuming(|facts| facts.heap_bytes = heap_bytes).labelled("add the rank")
        };
        // A row's rank changes when any other in its partition comes or goes.
        let columns = stage.delayed(&kept, 0, ticks_of(closes_after));
        let ranked = Stage::new(limited(u64::MAX), columns.into_iter().chain([(self.column, Offset::UNKNOWN)]));
        Stage { origin: Origin::Ranks { column: kept.len(), limit: u64::MAX, limited: Rc::new(limited) }, ..ranked }
    }
}

/// Ranks rows that come in their order.
struct Counter(Numbering);

impl Machine<Placed> for Counter {
    /// How many rows there have been, and the latest one's rank and places.
    type State = (u64, u64, Vec<Place>);
    type Output = (u64, Row);

    fn on_event(&self, (rows, rank, latest): &mut Self::State, (places, row): &Placed, turn: &mut Turn<Self::Output>) {
        *rows += 1;
        *rank = match self.0 {
            Numbering::Rank | Numbering::DenseRank if places == latest => *rank,
            Numbering::DenseRank => *rank + 1,
            Numbering::RowNumber | Numbering::Rank => *rows,
        };
        latest.clone_from(places);
        turn.emit((*rank, row.clone()));
    }
}

impl Binder<'_, '_> {
    pub(super) fn ranking(&mut self, numbering: Numbering, call: &ast::Function) -> Result<Typed> {
        let (name, span) = (&call.name, call.name.span());
        let has_frame = matches!(&call.over, Some(ast::WindowType::WindowSpec(own)) if own.window_frame.is_some());
        let window = match call.over.as_ref().map(|over| self.window(over)).transpose()? {
            _ if !self.allows_windows => {
                return Err(SqlError::new(span, format!("{name} cannot stand here"))
                    .help("a rank goes in the select list; limit it in an outer query's WHERE, or with QUALIFY"));
            }
            Some(window) if !has_frame && scalar_arguments(call)?.is_empty() && !window.order_by.is_empty() => window,
            _ => {
                return Err(SqlError::new(
                    span,
                    format!("{name} takes no arguments, and an OVER with an order but no frame"),
                )
                .help(format!("write {name}() OVER (PARTITION BY k ORDER BY x DESC)")));
            }
        };
        self.allows_windows = false;
        let partition = window.partition_by.iter().map(|key| Ok(self.bind(key)?.expr)).try_collect()?;
        let order =
            window.order_by.iter().map(|key| Ok((self.bind(&key.expr)?.expr, Direction::of(key)?))).try_collect()?;
        self.allows_windows = true;
        let label = label(call);
        let known = self.rankings.iter().find(|known| known.label == call.to_string()).map(|known| known.column);
        let column = known.unwrap_or_else(|| new_columns(1));
        self.rankings.extend(known.is_none().then_some(Ranking { column, numbering, partition, order, label, span }));
        Ok(Typed { expr: Expr::Column(column), of_type: Type::BigInt })
    }
}

//! A SELECT whose names are resolved, and its lowering, clause by clause in the order in which SQL applies them.

use std::cmp::Ordering;
use std::rc::Rc;

use itertools::Itertools;
use sqlparser::tokenizer::Span;

use super::aggregates::AggregateCall;
use super::error::{Result, SqlError};
use super::expr::{Columns, Expr, Function, columns_of, new_columns};
use super::frames::{Framing, Measure};
use super::from::From;
use super::group::{Calls, Grouping};
use super::join::{Attachment, Kind, Tree};
use super::order::Direction;
use super::rank::Ranking;
use super::relation::{Column, Origin, Relation};
use super::stage::{Condition, Stage, read_by};
use super::typing::Typed;
use super::{Type, unique_names};
use crate::Frame;
use crate::aggregate::Numbering;

pub(super) struct Selection {
    pub from: From,
    /// The joins that WHERE's subqueries stand for, and the parts of it that read them.
    pub attached: Vec<Attachment>,
    pub conditions: Vec<Condition>,
    pub groups: Option<(Vec<Expr>, Calls)>,
    pub having: Vec<(Condition, Span)>,
    /// The subqueries of the other clauses.
    pub lookups: Vec<Attachment>,
    pub rankings: Vec<Ranking>,
    pub framings: Vec<Framing>,
    pub qualify: Vec<(Condition, Span)>,
    pub items: Vec<Item>,
    pub is_distinct: bool,
    pub order: Vec<(Item, Direction)>,
    pub limit: Option<Limit>,
    /// The select list and the GROUP BY, for `explain`.
    pub labels: (String, String),
}

pub(super) struct Item {
    pub name: String,
    pub value: Typed,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub skipped: i64,
    pub rows: i64,
    pub with_ties: bool,
}

/// A subquery as the right side of a join.
pub(super) struct Partners {
    pub rows: Tree,
    pub on: Vec<Condition>,
    pub values: Vec<Typed>,
}

/// Adds what must be there before the lookups can be made that `columns` are of.
pub(super) fn add_what_lookups_read(lookups: &[Attachment], columns: &mut Columns) {
    for lookup in lookups.iter().rev() {
        if !lookup.rows.columns().is_disjoint(columns) {
            columns.extend(read_by(&lookup.on));
        }
    }
}

fn compared(column: usize, order: Ordering, is_so: bool, number: i64) -> Condition {
    let expr = Expr::call(Function::Compare(order, is_so), vec![Expr::Column(column), Expr::integer(number)]);
    Condition { expr, label: format!("rank {} {number}", if is_so { ">" } else { "<=" }) }
}

impl Selection {
    pub fn new(from: From, items: Vec<Item>, order: Vec<(Item, Direction)>, limit: Option<Limit>) -> Self {
        Selection {
            from,
            attached: Vec::new(),
            conditions: Vec::new(),
            groups: None,
            having: Vec::new(),
            lookups: Vec::new(),
            rankings: Vec::new(),
            framings: Vec::new(),
            qualify: Vec::new(),
            items,
            is_distinct: false,
            order,
            limit,
            labels: ("*".into(), String::new()),
        }
    }

    /// If it only joins and filters, its WHERE can be the ON of a semi or an anti join, time bounds and all.
    pub fn into_partners(self) -> std::result::Result<Partners, Box<Selection>> {
        let has_over = !self.rankings.is_empty() || !self.framings.is_empty();
        let is_plain = self.groups.is_none() && self.lookups.is_empty() && !has_over && self.qualify.is_empty();
        let nested = read_by(self.attached.iter().flat_map(|attached| &attached.on));
        if !is_plain || self.limit.is_some() || !self.from.foreign(&nested).is_empty() {
            return Err(Box::new(self));
        }
        Ok(Partners {
            rows: self.attached.into_iter().fold(self.from.tree, Tree::attach),
            on: [self.from.conditions, self.conditions].concat(),
            values: self.items.into_iter().map(|item| item.value).collect(),
        })
    }

    /// Every expression of the clauses that come after GROUP BY.
    fn later(&mut self) -> impl Iterator<Item = (&mut Expr, Span)> {
        let items = self.items.iter_mut().chain(self.order.iter_mut().map(|(item, _)| item));
        let filters = self.having.iter_mut().chain(&mut self.qualify);
        let lookups = self
            .lookups
            .iter_mut()
            .flat_map(|Attachment { on, span, .. }| on.iter_mut().map(|part| (&mut part.expr, *span)));
        let rankings = self.rankings.iter_mut().flat_map(|ranking| {
            let span = ranking.span;
            ranking.exprs_mut().map(move |expr| (expr, span))
        });
        let framings = self.framings.iter_mut().flat_map(|framing| {
            let span = framing.span;
            framing.exprs_mut().map(move |expr| (expr, span))
        });
        let items = items.map(|item| (&mut item.value.expr, item.span));
        items
            .chain(filters.map(|(condition, span)| (&mut condition.expr, *span)))
            .chain(lookups)
            .chain(rankings)
            .chain(framings)
    }

    fn read_later(&mut self) -> Columns {
        columns_of(self.later().map(|(expr, _)| &*expr))
    }

    /// With `keeps_order`, the keys of ORDER BY follow the items.
    pub fn lower(mut self, keeps_order: bool) -> Result<Relation> {
        if !keeps_order && self.limit.is_none() && !self.is_distinct {
            self.order.clear();
        }
        let conditions = [self.from.conditions.clone(), std::mem::take(&mut self.conditions)].concat();
        let groups = self.groups.take();
        let grouped =
            groups.iter().flat_map(|(keys, calls)| keys.iter().chain(calls.iter().map(|(_, call)| &call.argument)));
        let filtered = read_by(conditions.iter().chain(self.attached.iter().flat_map(|attached| &attached.on)));
        let read = &(&filtered | &columns_of(grouped)) | &self.read_later();
        let outer = self.from.foreign(&read);
        let mut is_cut_by_lookups = self.attached.iter().any(|attached| attached.kind == Kind::Lookup);
        let tree = self.attached.drain(..).fold(self.from.beside(&outer), Tree::attach);

        let mut shown_apart = None;
        let (tree, conditions) = match groups {
            None => (tree, conditions),
            Some((keys, calls)) => {
                let is_total = keys.is_empty();
                let grouping = Grouping::new(keys.into_iter().chain(outer.iter().copied().map(Expr::Column)), calls);
                let groups = self.group(&grouping, tree, conditions, is_total.then_some(&outer))?;
                let is_shown = |column| self.items.iter().any(|item| item.value.expr == Expr::Column(column));
                shown_apart =
                    (!grouping.results().all(is_shown)).then(|| grouping.keys().map(Expr::Column).collect_vec());
                is_cut_by_lookups = false;
                (Tree::of(groups), self.having.iter().map(|(condition, _)| condition.clone()).collect())
            }
        };
        is_cut_by_lookups |= !self.lookups.is_empty();
        let wanted = &self.read_later() | &outer;
        let mut stage = self.lookups.drain(..).fold(tree, Tree::attach).lower(conditions, &wanted);
        self.having.clear();
        stage = self.over(stage, &outer);

        let outer_exprs = outer.iter().copied().map(Expr::Column).collect_vec();
        if self.is_distinct {
            stage = self.distinct(&stage, outer_exprs.clone(), "each row once");
            if let Some((key, _)) = self.order.iter().find(|(key, _)| !stage.covers(&key.value.expr)) {
                return Err(SqlError::new(key.span, "SELECT DISTINCT can be ordered only by what it selects")
                    .help("select this too"));
            }
        }
        if let Some(limit) = self.limit {
            stage = self.limited(&stage, limit, &outer_exprs, keeps_order);
        } else if let Some(keys) = shown_apart.filter(|_| !self.is_distinct && !stage.stream.facts().is_endless()) {
            // An aggregate can change while the row that is made of it does not, and that is no cut.
            let order = self.order.iter().map(|(key, _)| key.value.expr.clone());
            stage = self.distinct(&stage, keys.into_iter().chain(order).collect(), "maximal intervals");
            is_cut_by_lookups = false;
        }
        if !keeps_order {
            self.order.clear();
        }
        let relation = self.project(stage, &outer);
        Ok(if is_cut_by_lookups && !self.is_distinct { coalesced(relation) } else { relation })
    }

    /// `total` is present if there is no GROUP BY, and has the outer columns that are read.
    fn group(
        &mut self,
        grouping: &Grouping,
        tree: Tree,
        conditions: Vec<Condition>,
        total: Option<&Columns>,
    ) -> Result<Stage> {
        let mut read = grouping.reads();
        add_what_lookups_read(&self.lookups, &mut read);
        let needed = self.lookups.extract_if(.., |lookup| !lookup.rows.columns().is_disjoint(&read));
        let tree = needed.fold(tree, Tree::attach);
        let (ungrouped, scope) = (&tree.columns() - &grouping.keys().collect(), self.from.scope.clone());
        for (expr, span) in self.later() {
            grouping.rewrite(expr);
            if let Some(&column) = columns_of([&*expr]).intersection(&ungrouped).next() {
                let name =
                    scope.iter().find(|name| name.value.expr == Expr::Column(column)).map_or("this", |name| &name.name);
                return Err(SqlError::new(span, format!("`{name}` is neither grouped by nor aggregated"))
                    .help(format!("add it to GROUP BY, or write an aggregate such as MAX({name})")));
            }
        }
        let kept = total.map(|outer| match self.from.outer.as_ref().filter(|_| !outer.is_empty()) {
            Some(around) => around.values_of(outer),
            None => Stage::one_empty_row(),
        });
        let description = format!("{} {}", self.labels.0, self.labels.1);
        Ok(grouping.lower(&tree.lower(conditions, &grouping.reads()), kept.as_ref(), &description))
    }

    fn over(&mut self, mut stage: Stage, outer: &Columns) -> Stage {
        // A row number goes with the frames of its order, so that they break ties alike.
        for framing in &mut self.framings {
            let is_alike = |ranking: &mut Ranking| {
                ranking.numbering == Numbering::RowNumber
                    && (&ranking.partition, &ranking.order) == (&framing.partition, &framing.order)
            };
            for ranking in self.rankings.extract_if(.., is_alike).collect_vec() {
                framing.calls.extend(
                    AggregateCall::of_rows().map(|all| (ranking.column, Frame::rows(..=0), Measure::Total(all))),
                );
            }
        }
        // Rows that a frame has looked ahead for may end, and then no `scan` can take them.
        self.framings.sort_by_key(|framing| !framing.looks_ahead());
        while let Some(mut framing) = self.framings.pop() {
            framing.partition.extend(outer.iter().copied().map(Expr::Column));
            stage = framing.lower(stage, &(&self.read_later() | outer));
        }
        while let Some(mut ranking) = self.rankings.pop() {
            ranking.partition.extend(outer.iter().copied().map(Expr::Column));
            stage = ranking.lower_over(stage, &(&self.read_later() | outer));
        }
        stage.require(self.qualify.drain(..).map(|(condition, _)| condition))
    }

    /// One row for each value of the items and `others` together.
    fn distinct(&mut self, stage: &Stage, others: Vec<Expr>, description: &str) -> Stage {
        let grouping = Grouping::distinct(self.items.iter().map(|item| item.value.expr.clone()).chain(others));
        self.later().for_each(|(expr, _)| grouping.rewrite(expr));
        grouping.lower(stage, None, description)
    }

    fn limited(
        &self,
        stage: &Stage,
        Limit { skipped, rows, with_ties }: Limit,
        outer: &[Expr],
        keeps_order: bool,
    ) -> Stage {
        let order = self.order.iter().map(|(key, direction)| (key.value.expr.clone(), *direction)).collect_vec();
        let shown = self
            .items
            .iter()
            .map(|item| &item.value.expr)
            .chain(order.iter().map(|(key, _)| key).filter(|_| keeps_order));
        let wanted = columns_of(shown.chain(outer));
        let (column, numbering) = (new_columns(1), if with_ties { Numbering::Rank } else { Numbering::RowNumber });
        let ranking =
            Ranking { column, numbering, partition: outer.to_vec(), order, label: "LIMIT".into(), span: Span::empty() };
        let past_offset = (skipped > 0).then(|| compared(column, Ordering::Greater, true, skipped));
        let within_limit = compared(column, Ordering::Greater, false, skipped.saturating_add(rows));
        ranking.lower(stage, &wanted, false).require(past_offset.into_iter().chain([within_limit]))
    }

    fn project(&self, stage: Stage, outer: &Columns) -> Relation {
        let outer_values =
            outer.iter().map(|&column| Typed { expr: Expr::Column(column), of_type: Type::Null }).collect_vec();
        let items = self.items.iter().chain(self.order.iter().map(|(key, _)| key));
        let values = items.map(|item| &item.value).chain(&outer_values).collect_vec();
        let names = unique_names(self.items.iter().map(|item| item.name.clone()));
        let column = |(index, value): (usize, &&Typed)| {
            Column::new(names.get(index).map_or("", |name| name), value.of_type, stage.offset(&value.expr))
        };
        let (exprs, action) =
            (values.iter().map(|value| value.expr.clone()).collect_vec(), format!("select {}", self.labels.0));
        let columns = values.iter().enumerate().map(column).collect();
        let relation = Relation {
            correlated: outer.iter().copied().collect(),
            ..Relation::new(stage.rows(&exprs, &action), columns)
        };
        match stage.origin {
            Origin::Table | Origin::Versions => Relation { origin: stage.origin, ..relation },
            Origin::Ranks { column: place, limit, .. } => {
                match stage.localize(&exprs).iter().position(|read| *read == Expr::Column(place)) {
                    Some(column) => {
                        let rank = columns_of([&exprs[column]]).first().copied().unwrap_or_default();
                        let limited = move |limit: u64| {
                            let within =
                                compared(rank, Ordering::Greater, false, i64::try_from(limit).unwrap_or(i64::MAX));
                            stage.clone().require([within]).rows(&exprs, &action)
                        };
                        Relation { origin: Origin::Ranks { column, limit, limited: Rc::new(limited) }, ..relation }
                    }
                    // A row that only moved to another rank has not changed.
                    None if limit > 1 => coalesced(relation),
                    None => relation,
                }
            }
            _ => relation,
        }
    }
}

fn coalesced(relation: Relation) -> Relation {
    if relation.stream.facts().is_endless() {
        return relation;
    }
    let (stream, longest_life) = (relation.by_row().coalesce(), relation.stream.facts().longest_life());
    relation.recut(stream, super::offset::ticks_of(longest_life))
}

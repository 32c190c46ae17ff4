//! EXISTS, IN and scalar subqueries, as joins.
//!
//! A part of WHERE that is just `[NOT] EXISTS` or `IN` is a semi or an anti join. Anywhere else a subquery
//! is summed up in one row for each value of the outer columns that it reads, and that row is looked up.

use std::rc::Rc;

use itertools::Itertools;
use sqlparser::ast::{self, Spanned};

use super::aggregates::{self, AggregateCall};
use super::bind::{Binder, parts_of};
use super::error::{Result, SqlError};
use super::expr::{EQUALS, Expr, Function, new_columns};
use super::group::Grouping;
use super::join::{Attachment, Kind, Tree};
use super::planner::Planner;
use super::relation::Relation;
use super::selection::Partners;
use super::stage::{Condition, Stage, label};
use super::typing::{Typed, compare};
use super::{Revision, Type, Value};

/// A subquery's rows.
struct Subquery {
    stage: Stage,
    values: Vec<Typed>,
    /// The columns here that hold outer ones' values, and the conditions that match them up.
    correlated: Vec<Expr>,
    on: Vec<Condition>,
}

impl Subquery {
    fn of(relation: &Relation) -> Subquery {
        let first = new_columns(relation.columns.len() + 1);
        let typed = (first..)
            .zip(&relation.columns)
            .map(|(column, of)| Typed { expr: Expr::Column(column), of_type: of.of_type });
        let mut values = typed.collect_vec();
        let correlated = values.drain(values.len() - relation.correlated.len()..).map(|value| value.expr).collect_vec();
        let on = correlated.iter().zip(&relation.correlated).map(|(own, &outer)| Condition {
            expr: Expr::call(Function::Same, vec![Expr::Column(outer), own.clone()]),
            label: "an outer column".into(),
        });
        Subquery { stage: Stage::of(relation, first), on: on.collect(), values, correlated }
    }

    fn only_value(&self, query: &ast::Query) -> Result<Typed> {
        self.values.iter().cloned().exactly_one().map_err(|_| wrong_width(query, self.values.len(), 1))
    }
}

fn wrong_width(query: &ast::Query, has: usize, wanted: usize) -> SqlError {
    SqlError::new(query.span(), format!("this subquery has {has} columns")).help(format!("select {wanted}"))
}

fn always() -> Typed {
    Typed::literal(Value::Boolean(true), Type::Boolean)
}

impl Binder<'_, '_> {
    /// Plans with this query as the one around.
    fn inside<T>(&mut self, query: &ast::Query, plan: impl FnOnce(&mut Planner<'_>) -> Result<T>) -> Result<T> {
        let Some((planner, from)) = &mut self.host else {
            return Err(SqlError::unsupported(query.span(), "a subquery in this place")
                .help("one can stand in FROM, WHERE, the select list, GROUP BY, HAVING or ORDER BY"));
        };
        // If it is correlated, it joins this query's items once more.
        planner.count_relations(from.items + 1, || query.span())?;
        let around = planner.outer.replace(Rc::new((*from).clone()));
        let planned = plan(planner);
        planner.outer = around;
        planned
    }

    /// Looks up aggregates of a subquery's rows, or of those in which `matching` holds. They are NULL if it has none.
    fn look_up<const N: usize>(
        &mut self,
        query: &ast::Query,
        rows: Subquery,
        matching: Option<Expr>,
        calls: [(aggregates::Function, Typed); N],
    ) -> [Expr; N] {
        let (first, Subquery { stage, correlated: mut keys, mut on, .. }) = (new_columns(N), rows);
        if let Some(expr) = matching {
            keys.extend(if let Expr::Call(_, operands) = &expr { operands.last().cloned() } else { None });
            on.push(Condition { expr, label: "the value".into() });
        }
        let calls = calls.into_iter().filter_map(|(function, argument)| AggregateCall::new(function, argument));
        let grouping = Grouping::new(keys, (first..).zip(calls).collect());
        on.iter_mut().for_each(|condition| grouping.rewrite(&mut condition.expr));
        let rows = Tree::of(grouping.lower(&stage, None, &format!("the value of ({})", label(query))));
        self.lookups.push(Attachment {
            kind: Kind::Lookup,
            rows,
            on,
            as_of: None,
            span: query.span(),
            revision: Revision::Current,
        });
        std::array::from_fn(|index| Expr::Column(first + index))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let rows = Subquery::of(&self.inside(query, |planner| planner.query(query))?);
        let value = rows.only_value(query)?;
        let calls = [(aggregates::Function::Count, always()), (aggregates::Function::Max, value.clone())];
        Ok(Typed::call(Function::Single, self.look_up(query, rows, None, calls).into(), value.of_type))
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let rows = Subquery::of(&self.inside(query, |planner| planner.query(query))?);
        let [has_rows] = self.look_up(query, rows, None, [(aggregates::Function::Max, always())]);
        Ok(Typed::boolean(Function::Same, vec![has_rows, Expr::boolean(true)]))
    }

    /// True if a value matches; else false if there are none; else NULL if there is a NULL on either side.
    pub(super) fn is_in(&mut self, operand: &ast::Expr, query: &ast::Query) -> Result<Typed> {
        let (bound, relation) = (self.bind(operand)?, self.inside(query, |planner| planner.query(query))?);
        let [matches, all] = [(); 2].map(|()| Subquery::of(&relation));
        let is_equal = compare(EQUALS, self.again(&bound, operand)?, matches.only_value(query)?, operand)?;
        let is_null = Typed { expr: all.only_value(query)?.expr.is_null(), of_type: Type::Boolean };
        let [is_found] = self.look_up(query, matches, Some(is_equal.expr), [(aggregates::Function::Max, always())]);
        let [has_null] = self.look_up(query, all, None, [(aggregates::Function::Max, is_null)]);
        let is_unknown = Expr::call(Function::Or, vec![has_null.clone(), bound.expr.is_null()]);
        let (yes, no) = (Expr::boolean(true), Expr::boolean(false));
        Ok(Typed::boolean(
            Function::Case,
            vec![is_found, yes, has_null.is_null(), no.clone(), is_unknown, Expr::NULL, no],
        ))
    }

    /// The join that a part of WHERE stands for, if it is a semi or an anti join.
    pub(super) fn as_join(&mut self, condition: &ast::Expr) -> Result<Option<Attachment>> {
        let (kind, operands, query) = match condition {
            ast::Expr::Exists { subquery, negated } => (if *negated { Kind::Anti } else { Kind::Semi }, None, subquery),
            ast::Expr::In { expr, target: ast::InTarget::Subquery(query), negated: false, global: false } => {
                (Kind::Semi, Some(parts_of(expr)), query)
            }
            _ => return Ok(None),
        };
        let Partners { rows, mut on, values } =
            self.inside(query, |planner| match planner.selection(query)?.into_partners() {
                Ok(partners) => Ok(partners),
                Err(selection) => {
                    let Subquery { stage, values, on, .. } = Subquery::of(&selection.lower(false)?);
                    Ok(Partners { rows: Tree::of(stage), on, values })
                }
            })?;
        if let Some(operands) = operands.filter(|operands| operands.len() != values.len()) {
            return Err(wrong_width(query, values.len(), operands.len()));
        }
        for (operand, value) in operands.into_iter().flatten().zip(values) {
            let expr = compare(EQUALS, self.bind(operand)?, value, operand)?.expr;
            on.push(Condition { expr, label: label(operand) });
        }
        let revision = self.host.as_ref().map_or(Revision::Current, |(planner, _)| planner.revision);
        Ok(Some(Attachment { kind, rows, on, as_of: None, span: query.span(), revision }))
    }
}

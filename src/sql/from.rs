//! FROM: gathers a SELECT's items into a tree of joins, and the names that they offer.

use std::rc::Rc;

use sqlparser::ast::{self, BinaryOperator, Ident, JoinConstraint, JoinOperator, Spanned, TableFactor};

use super::Type;
use super::bind::{Binder, Name, VALID_START, chain};
use super::error::{Result, SqlError};
use super::expr::{Columns, EQUALS, Expr, Function, new_columns};
use super::group::Grouping;
use super::join::{Attachment, Kind, Tree};
use super::planner::Planner;
use super::relation::Relation;
use super::stage::{Condition, Stage, label, read_by};
use super::table_functions::Named;
use super::typing::{Typed, mismatch, unify};

#[derive(Clone)]
pub(super) struct From {
    pub tree: Tree,
    pub scope: Vec<Name>,
    /// The parts of WHERE that hold no subquery.
    pub conditions: Vec<Condition>,
    /// For a subquery, the FROM of the query around it.
    pub outer: Option<Rc<From>>,
    pub items: usize,
}

/// Some of the items, joined.
struct Joined {
    tree: Tree,
    scope: Vec<Name>,
}

impl Joined {
    fn of(relation: &Relation, table: Option<&Ident>, instant_type: Type) -> Joined {
        let first = new_columns(relation.columns.len() + 1);
        Joined { tree: Tree::of(Stage::of(relation, first)), scope: relation.names(table, first, instant_type) }
    }

    fn with(self, kind: Kind, other: Joined, on: Vec<Condition>) -> Joined {
        Joined { tree: self.tree.join(kind, other.tree, on), scope: [self.scope, other.scope].concat() }
    }
}

/// Offers a bare `valid_start`, unless a column is so named.
pub(super) fn offer_start(scope: &mut Vec<Name>, value: Typed) {
    if !scope.iter().any(|known| known.unqualified && known.name.eq_ignore_ascii_case(VALID_START)) {
        scope.push(Name { table: None, name: VALID_START.into(), value, in_wildcard: false, unqualified: true });
    }
}

impl From {
    /// Those of `columns` that belong to the queries around this one.
    pub fn foreign(&self, columns: &Columns) -> Columns {
        let around = std::iter::successors(self.outer.as_deref(), |from| from.outer.as_deref());
        around.flat_map(|from| &from.tree.columns() & columns).collect()
    }

    /// The items, beside each value that these columns of outer queries have.
    pub fn beside(&self, foreign: &Columns) -> Tree {
        match self.outer.as_ref().filter(|_| !foreign.is_empty()) {
            Some(outer) => self.tree.clone().join(Kind::Inner, Tree::of(outer.values_of(foreign)), Vec::new()),
            None => self.tree.clone(),
        }
    }

    /// The values that these columns have together, once each. A correlated subquery is run for all at once.
    pub fn values_of(&self, columns: &Columns) -> Stage {
        let own = self.tree.columns();
        if let Some(outer) = self.outer.as_ref().filter(|_| columns.is_disjoint(&own)) {
            return outer.values_of(columns);
        }
        let conditions = self.conditions.iter().filter(|condition| read_by([*condition]).is_subset(&own));
        let stage = self.beside(&(columns - &own)).lower(conditions.cloned().collect(), columns);
        Grouping::distinct(columns.iter().copied().map(Expr::Column)).lower(
            &stage,
            None,
            "the values that a subquery reads",
        )
    }
}

impl Planner<'_> {
    pub(super) fn gather(&mut self, items: &[ast::TableWithJoins]) -> Result<From> {
        let (mut names, mut all) = (Vec::new(), None::<Joined>);
        for item in items {
            let next = self.gather_joins(item, &mut names)?;
            all = Some(match all {
                Some(all) => all.with(Kind::Inner, next, Vec::new()),
                None => next,
            });
        }
        let one_empty_row = || Joined { tree: Tree::of(Stage::one_empty_row()), scope: Vec::new() };
        Ok(self.as_from(all.unwrap_or_else(one_empty_row), names.len()))
    }

    pub(super) fn gather_one(&self, relation: &Relation) -> From {
        self.as_from(Joined::of(relation, None, self.scale.instant_type()), 1)
    }

    fn as_from(&self, Joined { tree, mut scope }: Joined, items: usize) -> From {
        let start = new_columns(1);
        if items > 0 {
            offer_start(&mut scope, Typed { expr: Expr::Column(start), of_type: self.scale.instant_type() });
        }
        From {
            tree: Tree::Started(Rc::new(tree), start),
            scope,
            conditions: Vec::new(),
            outer: self.outer.clone(),
            items,
        }
    }

    /// `names` has what each item so far goes by.
    fn gather_joins(&mut self, item: &ast::TableWithJoins, names: &mut Vec<Option<String>>) -> Result<Joined> {
        self.as_of(&item.relation, None)?;
        let mut left = self.gather_factor(&item.relation, names)?;
        for join in &item.joins {
            use JoinOperator as J;
            let (kind, is_swapped, constraint) = match &join.join_operator {
                J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (Kind::Inner, false, on),
                J::Left(on) | J::LeftOuter(on) => (Kind::Left, false, on),
                J::Right(on) | J::RightOuter(on) => (Kind::Left, true, on),
                J::FullOuter(on) => (Kind::Full, false, on),
                J::Semi(on) | J::LeftSemi(on) => (Kind::Semi, false, on),
                J::Anti(on) | J::LeftAnti(on) => (Kind::Anti, false, on),
                _ => return Err(SqlError::unsupported(join.relation.span(), "this kind of join")),
            };
            let may_ask = matches!(kind, Kind::Inner | Kind::Left) && !is_swapped;
            let as_of = self.as_of(&join.relation, may_ask.then_some(&left.scope))?;
            let mut right = self.gather_factor(&join.relation, names)?;
            let only_left = matches!(kind, Kind::Semi | Kind::Anti).then(|| left.scope.clone());
            let shared = match constraint {
                JoinConstraint::Using(columns) => columns.iter().map(|name| simple_name(name).cloned()).collect(),
                JoinConstraint::Natural => Ok(common_names(&left.scope, &right.scope, join.relation.span())),
                JoinConstraint::None if !matches!(join.join_operator, J::CrossJoin(_)) => {
                    let help = "add ON, or write CROSS JOIN for every pair";
                    Err(SqlError::new(join.relation.span(), "this join has no condition").help(help))
                }
                JoinConstraint::On(_) | JoinConstraint::None => Ok(Vec::new()),
                _ => Err(SqlError::unsupported(join.relation.span(), "an alias of USING")),
            }?;
            let (mut on, mut scope) = (Vec::new(), Vec::new());
            for name in &shared {
                let (values, of_type) =
                    unify(vec![take_name(&mut left.scope, name)?, take_name(&mut right.scope, name)?])
                        .map_err(|why| mismatch(name.span, why))?;
                on.push(Condition { expr: Expr::call(EQUALS, values.clone()), label: label(name) });
                let either = values[usize::from(is_swapped)].clone();
                let value = Typed {
                    expr: if kind == Kind::Full { Expr::call(Function::Coalesce, values) } else { either },
                    of_type,
                };
                scope.push(Name { table: None, name: name.value.clone(), value, in_wildcard: true, unqualified: true });
            }
            scope.extend(left.scope.into_iter().chain(right.scope));
            let [first, second] = if is_swapped { [right.tree, left.tree] } else { [left.tree, right.tree] };
            if let JoinConstraint::On(condition) = constraint {
                on = self.bind_on(condition, &scope, &(&first.columns() | &second.columns()))?;
            }
            let tree = first.attach(Attachment {
                kind,
                rows: second,
                on,
                as_of,
                span: join.relation.span(),
                revision: self.revision,
            });
            left = Joined { tree, scope: only_left.unwrap_or(scope) };
        }
        Ok(left)
    }

    /// The time at which `factor` is read, if it has one. `left` has the names that this can read.
    fn as_of(&self, factor: &TableFactor, left: Option<&[Name]>) -> Result<Option<Expr>> {
        match (factor, left) {
            (TableFactor::Table { version: Some(ast::TableVersion::ForSystemTimeAsOf(time)), .. }, Some(left)) => {
                self.instant(left, time).map(Some)
            }
            (TableFactor::Table { version: Some(_), .. }, _) => {
                Err(SqlError::new(factor.span(), "a table has versions only on the right of a JOIN or a LEFT JOIN")
                    .help("write a JOIN b FOR SYSTEM_TIME AS OF a.ts ON …"))
            }
            _ => Ok(None),
        }
    }

    fn bind_on(&self, condition: &ast::Expr, scope: &[Name], joined: &Columns) -> Result<Vec<Condition>> {
        let mut binder = Binder::new(scope);
        binder.outer = self.outer.as_deref();
        let bind = |part: &ast::Expr| match binder.labelled(part)? {
            bound if read_by([&bound]).is_subset(joined) => Ok(bound),
            _ => Err(SqlError::unsupported(part.span(), "an outer query's column in ON").help("move it to WHERE")),
        };
        chain(condition, &BinaryOperator::And).into_iter().map(bind).collect()
    }

    /// An item that is no join: its rows, the name of its table if it has one, and its alias.
    fn factor<'f>(&mut self, factor: &'f TableFactor) -> Result<(Named<'f>, &'f Option<ast::TableAlias>)> {
        self.count_relations(1, || factor.span())?;
        Ok(match factor {
            TableFactor::Table { name, alias, args, with_hints, with_ordinality: false, sample: None, .. }
                if with_hints.is_empty() =>
            {
                let name = simple_name(name)?;
                match args {
                    None => ((self.lookup(name)?, Some(name)), alias),
                    Some(call) => (self.table_function(name, &call.args)?, alias),
                }
            }
            TableFactor::TableFunction { expr: ast::Expr::Function(call), alias } => (self.table_call(call)?, alias),
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                ((self.query(subquery)?.uncorrelated(&**subquery)?, None), alias)
            }
            TableFactor::MatchRecognize { table, alias, .. } => {
                self.as_of(table, None)?;
                let (input, inner_alias) = self.factor(table)?;
                let input = aliased(input, inner_alias)?;
                let name = input.1;
                ((self.match_recognize(input, factor).map_err(|error| error.or_at(table.span()))?, name), alias)
            }
            _ => return Err(SqlError::unsupported(factor.span(), &format!("`{}` in FROM", label(factor)))),
        })
    }

    fn gather_factor(&mut self, factor: &TableFactor, names: &mut Vec<Option<String>>) -> Result<Joined> {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = factor {
            self.count_relations(1, || factor.span())?;
            return self.gather_joins(table_with_joins, names);
        }
        let (rows, alias) = self.factor(factor)?;
        let (relation, name) = aliased(rows, alias)?;
        let is_taken = |name: &&Ident| names.iter().flatten().any(|known| *known == name.value);
        // A table function goes by its table's name, unless something else in FROM does.
        let is_own = alias.is_some() || matches!(factor, TableFactor::Table { args: None, .. });
        let name = name.filter(|name| is_own || !is_taken(name));
        if let Some(name) = name.filter(is_taken) {
            return Err(
                SqlError::new(name.span, format!("`{}` is named twice in FROM", name.value)).help("give one an alias")
            );
        }
        names.push(name.map(|name| name.value.clone()));
        Ok(Joined::of(&relation, name, self.scale.instant_type()))
    }
}

fn aliased<'f>((relation, name): Named<'f>, alias: &'f Option<ast::TableAlias>) -> Result<Named<'f>> {
    let Some(alias) = alias else { return Ok((relation, name)) };
    Ok((relation.renamed(alias.columns.iter().map(|column| &column.name), alias.name.span)?, Some(&alias.name)))
}

fn common_names(left: &[Name], right: &[Name], span: sqlparser::tokenizer::Span) -> Vec<Ident> {
    let is_shown = |name: &&Name| name.in_wildcard && name.unqualified;
    let is_shared =
        |name: &&Name| right.iter().filter(is_shown).any(|other| other.name.eq_ignore_ascii_case(&name.name));
    left.iter().filter(is_shown).filter(is_shared).map(|name| Ident::with_span(span, &name.name)).collect()
}

/// The value of a column that USING names, which from then on needs its table's name.
fn take_name(scope: &mut [Name], name: &Ident) -> Result<Typed> {
    let value = Binder::new(scope).column(None, name)?;
    scope.iter_mut().filter(|known| known.value.expr == value.expr).for_each(|known| known.unqualified = false);
    Ok(value)
}

pub(super) fn simple_name(name: &ast::ObjectName) -> Result<&Ident> {
    match name.0.as_slice() {
        [ast::ObjectNamePart::Identifier(name)] => Ok(name),
        _ => Err(SqlError::unsupported(name.span(), "a name with a catalog or a database").help("give the name alone")),
    }
}

//! Walks a script's queries, with its tables and views by name.

use std::collections::HashMap;
use std::rc::Rc;

use sqlparser::ast::{self, Ident, Spanned};
use sqlparser::tokenizer::Span;

use super::bind::named;
use super::error::{Result, SqlError};
use super::expr::Expr;
use super::from::From;
use super::offset::{FAR, Offset};
use super::relation::{Column, Origin, Relation};
use super::selection::Selection;
use super::stage::Stage;
use super::value::heap_bytes;
use super::{Feed, Format, Revision, Row, Scale, Table, Value, sets};
use crate::stream::{Ends, Facts, Input, Stream};

/// Timely's set-up and `explain` both take time and stack for each operator.
const MAX_RELATIONS: usize = 1_000;

pub(super) struct Planner<'a> {
    tables: &'a [Table],
    /// For each table that has been read.
    pub feeds: Vec<Option<(Feed, Relation)>>,
    pub views: Vec<(&'a str, Relation)>,
    /// The tables of each WITH that is in force, outermost first.
    local_views: Vec<(String, Relation)>,
    /// By their text, so that one that is written twice runs once.
    planned: HashMap<String, Relation>,
    /// While a subquery is planned, the FROM of the query around it.
    pub outer: Option<Rc<From>>,
    pub scale: Scale,
    /// Whether a late row may be given another start than its column says.
    clips: bool,
    pub revision: Revision,
    relations: usize,
}

impl<'a> Planner<'a> {
    pub fn new(tables: &'a [Table], scale: Scale, clips: bool, revision: Revision) -> Self {
        let (feeds, views, local_views) = (vec![None; tables.len()], Vec::new(), Vec::new());
        Planner {
            tables,
            feeds,
            views,
            local_views,
            planned: HashMap::new(),
            outer: None,
            scale,
            clips,
            revision,
            relations: 0,
        }
    }

    pub fn count_relations(&mut self, count: usize, span: impl FnOnce() -> Span) -> Result<()> {
        self.relations += count;
        if self.relations <= MAX_RELATIONS {
            return Ok(());
        }
        let message = format!("the script has more than {MAX_RELATIONS} SELECTs, unions and FROM items");
        Err(SqlError::new(span(), message).help("split it into runs, piped together as `changes`"))
    }

    pub fn lookup(&mut self, name: &Ident) -> Result<Relation> {
        if let Some((_, local)) = named(self.local_views.iter(), &name.value, |(name, _)| name).last() {
            return Ok(local.clone());
        }
        let names = self.tables.iter().map(|table| &*table.name).chain(self.views.iter().map(|(name, _)| *name));
        match named(names.clone().enumerate(), &name.value, |(_, name)| name).first() {
            Some(&(index, _)) if index < self.tables.len() => self.table(index, name),
            Some(&(index, _)) => Ok(self.views[index - self.tables.len()].1.clone()),
            None if self.tables.is_empty() && self.local_views.is_empty() => {
                Err(SqlError::unknown(name.span, "table", &name.value, names).help("declare it with CREATE TABLE"))
            }
            None => {
                let local = self.local_views.iter().map(|(name, _)| &**name);
                Err(SqlError::unknown(name.span, "table", &name.value, local.chain(names)))
            }
        }
    }

    fn table(&mut self, index: usize, name: &Ident) -> Result<Relation> {
        let table = &self.tables[index];
        if let Some((_, relation)) = &self.feeds[index] {
            return Ok(relation.clone());
        }
        table.check_readable(name)?;
        if let Some(scale) = table.scale().filter(|&scale| scale != self.scale) {
            let message = format!("the times of `{}` are {scale}, but another input's are {}", table.name, self.scale);
            return Err(SqlError::new(table.span, message).help("all inputs of a query need one scale of time"));
        }
        let (feed, start) = (self.feed(table)?, table.start.filter(|_| table.format() != Format::Changes));
        let (mut exprs, mut columns) = (Vec::<Expr>::new(), Vec::new());
        for (index, expr) in table.in_declared_order() {
            let offset = if start == Some(index) {
                Offset::between(0, if self.clips { FAR } else { 0 })
            } else {
                Offset::UNKNOWN
            };
            columns.push(Column::new(&table.column(index).name, table.column(index).of_type, offset));
            exprs.push(expr);
        }
        columns.truncate(columns.len() - table.hidden);
        let stored = Stage::new(feed.stream(), (0..table.columns.len()).map(|column| (column, Offset::UNKNOWN)));
        let rows = match &table.key {
            Some((key, _)) => versions(table, &stored, key),
            None => stored.rows(&exprs, "compute the columns"),
        };
        let has_versions = table.key.is_some() || table.format() == Format::Debezium;
        let replaces_rows = has_versions && !rows.facts().is_endless() && self.revision == Revision::Current;
        let origin = if replaces_rows { Origin::Versions } else { Origin::Table };
        let relation = Relation { origin, ..Relation::new(rows, columns) };
        Ok(self.feeds[index].insert((feed, relation)).1.clone())
    }

    /// Its source judges leaps, since that can read ahead.
    fn feed(&self, table: &Table) -> Result<Feed> {
        let heap_bytes = heap_bytes(table.columns.len());
        if table.format() == Format::Changes {
            let dedupe_for = table.dedupe_for.map_or(Ok(crate::model::Span::ZERO), |(duration, span)| {
                duration.on(self.scale).map_err(|help| SqlError::new(span, "this duration has a unit").help(help))
            })?;
            let facts = Facts { settled: table.settled, heap_bytes, ..Facts::UNKNOWN };
            return Ok(Feed::Changes(Input::changes_with(&table.name, facts, dedupe_for).trust_times()));
        }
        if let Some((_, span)) = table.dedupe_for {
            return Err(SqlError::new(span, "only the `changes` format has ids to recognise repeats by")
                .help("remove 'dedupe-for'"));
        }
        let facts = match (table.start, table.end) {
            (None, _) if !table.starts_on_arrival() => Facts::STATIC_TABLE,
            (_, None) => Facts { ends: Ends::Never, ..Facts::LOG },
            _ => Facts::LOG,
        };
        let is_synced = table.watermark.is_some() || table.starts_on_arrival();
        Ok(Feed::Log(Input::log_with(&table.name, Facts { heap_bytes, ..facts }, is_synced).trust_times()))
    }

    pub fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        // Under a WITH, the same text may mean other tables.
        let text = self.local_views.is_empty().then(|| query.to_string());
        if let Some(known) = text.as_ref().and_then(|text| self.planned.get(text)) {
            return Ok(known.clone());
        }
        let is_sorted = query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some();
        let relation = match is_sorted {
            true => self.selection(query)?.lower(false)?,
            false => self.with_local_views(query, |planner| planner.body(&query.body))?,
        };
        self.planned.extend(text.filter(|_| relation.correlated.is_empty()).map(|text| (text, relation.clone())));
        Ok(relation)
    }

    /// Any query as a SELECT, with its ORDER BY and LIMIT.
    pub fn selection(&mut self, query: &ast::Query) -> Result<Selection> {
        self.with_local_views(query, |planner| match &*query.body {
            ast::SetExpr::Select(select) => planner.counted_select(select, Some(query)),
            body => {
                let rows = planner.body(body)?.uncorrelated(body)?;
                planner.select_all(&rows, query)
            }
        })
    }

    fn with_local_views<T>(&mut self, query: &ast::Query, plan: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let has_other = query.for_clause.is_some() || query.settings.is_some() || query.format_clause.is_some();
        if has_other || !query.locks.is_empty() || !query.pipe_operators.is_empty() {
            return Err(SqlError::unsupported(query.span(), "the last clause of this query"));
        }
        if let Some(with) = query.with.as_ref().filter(|with| with.recursive) {
            return Err(SqlError::unsupported(with.with_token.0.span, "WITH RECURSIVE"));
        }
        let in_force = self.local_views.len();
        for ast::Cte { alias, query, .. } in query.with.iter().flat_map(|with| &with.cte_tables) {
            let names = alias.columns.iter().map(|column| &column.name);
            let relation = self.query(query)?.uncorrelated(&**query)?.renamed(names, alias.name.span)?;
            self.local_views.push((alias.name.value.clone(), relation));
        }
        let planned = plan(self);
        self.local_views.truncate(in_force);
        planned
    }

    fn counted_select(&mut self, select: &ast::Select, query: Option<&ast::Query>) -> Result<Selection> {
        let place = select.select_token.0.span;
        self.count_relations(1, || place).and_then(|()| self.select(select, query)).map_err(|error| error.or_at(place))
    }

    fn body(&mut self, body: &ast::SetExpr) -> Result<Relation> {
        match body {
            ast::SetExpr::Select(select) => self.counted_select(select, None)?.lower(false),
            ast::SetExpr::Query(query) => self.query(query),
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.count_relations(1, Span::empty)?;
                let sides = [self.body(left)?.uncorrelated(&**left)?, self.body(right)?.uncorrelated(&**right)?];
                sets::combine(sides, *op, *set_quantifier, right)
            }
            ast::SetExpr::Values(values) => self.count_relations(1, Span::empty).and_then(|()| sets::values(values)),
            _ => Err(SqlError::unsupported(body.span(), "this kind of query")),
        }
    }
}

/// Each row of a table with a PRIMARY KEY, until its key's next.
fn versions(table: &Table, stored: &Stage, key: &[usize]) -> Stream<Row> {
    let (indexes, exprs): (Vec<usize>, Vec<Expr>) = table.in_declared_order().into_iter().unzip();
    let place_of = |index: &usize| indexes.iter().position(|own| own == index);
    let key = Vec::from_iter(key.iter().filter_map(place_of).map(|place| exprs[place].clone()));
    let (rows, tombstone) =
        (stored.keyed(&key, &exprs, 0, "take the key"), table.tombstone.as_ref().and_then(place_of));
    let versions =
        rows.clip_with_tombstones(move |row| tombstone.is_some_and(|place| row[place] == Value::Boolean(true)));
    // All of a static table's rows start at once, so each key has one version.
    let facts = if rows.facts().timeless {
        Facts { insert_only: false, ..rows.facts().without_key() }
    } else {
        versions.facts()
    };
    let width = exprs.len() - table.hidden;
    versions
        .map(move |(_, mut row)| {
            row.truncate(width);
            row
        })
        .assuming(|known| *known = Facts { key_heap_bytes: 0, ..facts })
        .labelled("take the rows")
}

//! A script that is ready to run: what it reads, and its results.

use std::collections::HashSet;

use itertools::Itertools;

use super::error::Result;
use super::order::Direction;
use super::parse::Statement;
use super::planner::Planner;
use super::{Revision, Row, Scale, Script, Table, Type};
use crate::stream::{Changes, Input, Log, Stream};

pub(crate) struct Plan {
    /// There is at least one.
    pub results: Vec<Answer>,
    /// The tables that they read, in the order declared.
    pub inputs: Vec<(Table, Feed)>,
    pub scale: Scale,
    pub revision: Revision,
}

impl Plan {
    /// An input that has no end, if there is one.
    pub fn live_input(&self) -> Option<&Table> {
        self.inputs.iter().map(|(table, _)| table).find(|table| table.is_live() && !table.is_replayed)
    }
}

/// What a bare query gives, or what goes into one sink.
pub(crate) struct Answer {
    pub sink: Option<Table>,
    pub stream: Stream<Row>,
    pub columns: Vec<(String, Type)>,
    /// With an ORDER BY: the same rows, each followed by its keys, and how those sort.
    pub sorted: Option<(Stream<Row>, Vec<Direction>)>,
}

impl Answer {
    pub fn name(&self) -> &str {
        self.sink.as_ref().map_or("SELECT", |sink| &sink.name)
    }
}

/// Where a table's messages go.
#[derive(Clone)]
pub(crate) enum Feed {
    Log(Input<Row, Log>),
    Changes(Input<Row, Changes>),
}

impl Feed {
    pub fn stream(&self) -> Stream<Row> {
        match self {
            Feed::Log(input) => input.stream(),
            Feed::Changes(input) => input.stream(),
        }
    }
}

impl Script {
    /// Only its data tells the scale of a `changes` input, so with no `scale` this takes the first that fits.
    pub fn plan(&self, scale: Option<Scale>, clips: bool) -> Result<Plan> {
        let declared = self.tables.iter().find_map(Table::scale);
        let likely = declared.unwrap_or(if self.mentions_calendar { Scale::Timestamps } else { Scale::Ticks });
        let other = if likely == Scale::Ticks { Scale::Timestamps } else { Scale::Ticks };
        match scale {
            Some(scale) => self.plan_on(scale, clips),
            None => self.plan_on(likely, clips).or_else(|error| self.plan_on(other, clips).map_err(|_| error)),
        }
    }

    fn plan_on(&self, scale: Scale, clips: bool) -> Result<Plan> {
        let mut planner = Planner::new(&self.tables, scale, clips, self.revision);
        for view in &self.views {
            let relation = planner.query(&view.query).map_err(|error| error.or_at(view.name.span))?;
            planner.views.push((&view.name.value, relation.renamed(view.columns.iter(), view.name.span)?));
        }
        let mut results: Vec<Answer> = Vec::new();
        for statement in &self.statements {
            let answer = self.answer(&mut planner, statement).map_err(|error| error.or_at(statement.span))?;
            let name = |answer: &Answer| answer.sink.as_ref().map(|sink| sink.name.clone());
            match results.iter_mut().find(|earlier| name(earlier) == name(&answer)) {
                Some(earlier) => (earlier.stream, earlier.sorted) = (earlier.stream.union(&answer.stream), None),
                None => results.push(answer),
            }
        }
        let fed = self.tables.iter().cloned().zip(planner.feeds).filter_map(|(table, feed)| Some((table, feed?.0)));
        let inputs = fed.filter(|(_, feed)| results.iter().any(|result| result.stream.reads(&feed.stream()))).collect();
        Ok(Plan { results, inputs, scale, revision: self.revision })
    }

    fn answer(&self, planner: &mut Planner<'_>, Statement { target, query, .. }: &Statement) -> Result<Answer> {
        let relation = planner.query(query)?;
        let sorted = query.order_by.as_ref().map(|_| {
            let selection = planner.selection(query)?;
            let directions = selection.order.iter().map(|(_, direction)| *direction).collect_vec();
            Ok((selection.lower(true)?, directions))
        });
        let (sorted, width) = (sorted.transpose()?, relation.columns.len());
        let Some(target) = target else {
            let columns = relation.columns.into_iter().map(|column| (column.name, column.of_type)).collect();
            let sorted = sorted.map(|(rows, directions)| (rows.stream, directions));
            return Ok(Answer { sink: None, stream: relation.stream, columns, sorted });
        };
        let sink = &self.tables[target.table];
        let sorted = sorted.map(|(rows, directions)| Ok((target.fit(sink, &rows, width)?, directions))).transpose()?;
        let columns = sink.columns.iter().map(|column| (column.name.clone(), column.of_type)).collect();
        Ok(Answer { sink: Some(sink.clone()), stream: target.fit(sink, &relation, width)?, columns, sorted })
    }
}

/// Gives each repeated name a number: `code`, `code0`, `code1`.
pub(crate) fn unique_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |name: String| {
        let numbered = (0_usize..).map(|number| format!("{name}{number}"));
        std::iter::once(name.clone())
            .chain(numbered)
            .find(|candidate| taken.insert(candidate.clone()))
            .unwrap_or_default()
    };
    names.into_iter().map(unique).collect()
}

//! `recant explain`: the plan, without reading any data.

use clap::{Args, ValueEnum};

use super::Failure;
use super::arguments::{LevelFlags, validate_results};
use super::failure::print_lines;
use super::query::QueryFlags;
use super::sharing::groups;
use crate::sql::{Phase, Table};

pub(super) const EXAMPLES: &str = "Examples:
  recant explain calls.sql
  recant explain calls.sql --remember 1h   # what a finite memory would bound";

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    level: LevelFlags,
    /// Show the plan after this phase of planning, instead of the operators and their state
    #[arg(long)]
    phase: Option<PhaseName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PhaseName {
    /// The query as it was written, with subqueries as joins
    Logical,
    /// The same after the rewrites
    Optimized,
    /// The chosen operators, and the rows that each holds
    Physical,
}

impl From<PhaseName> for Phase {
    fn from(name: PhaseName) -> Phase {
        match name {
            PhaseName::Logical => Phase::Logical,
            PhaseName::Optimized => Phase::Optimized,
            PhaseName::Physical => Phase::Physical,
        }
    }
}

pub(super) fn explain(arguments: &Arguments) -> Result<(), Failure> {
    let query = arguments.query.load()?;
    if let Some(phase) = arguments.phase {
        return print_lines("the plan", query.explain(phase.into(), arguments.level.clips())?.lines());
    }
    let plan = query.plan(None, arguments.level.clips())?;
    let options =
        arguments.level.options(&plan, plan.inputs.iter().map(|(table, _)| table).find_map(Table::scale), None)?;
    validate_results(&plan, &options)?;
    let mut text = String::new();
    for (result, options) in plan.results.iter().zip(&options) {
        if plan.results.len() > 1 {
            text += &format!("{}== {}\n", if text.is_empty() { "" } else { "\n" }, result.name());
        }
        text += &result.stream.explain_with(options, &|span| plan.scale.show_span(span));
    }
    for group in groups(&plan, &options).iter().filter(|group| group.results.len() > 1) {
        text += &format!("\nOne run computes {}, and what they share it computes once.\n", group.name(&plan));
    }
    print_lines("the plan", text.lines())
}

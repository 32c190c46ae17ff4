//! `recant explain`: the plan, without reading any data.

use clap::{Args, ValueEnum};

use super::Failure;
use super::arguments::LevelFlags;
use super::failure::print_lines;
use super::query::QueryFlags;
use crate::job;
use crate::sql::Phase;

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
    let text = match arguments.phase {
        Some(phase) => job::explain_phase(&query, arguments.level.settings(), phase.into())?,
        None => job::explain(&query, arguments.level.settings())?,
    };
    print_lines("the plan", text.lines())
}

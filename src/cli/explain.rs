//! `recant explain`: the plan, without reading any data.

use clap::Args;

use super::Failure;
use super::arguments::LevelFlags;
use super::failure::print_lines;
use super::query::QueryFlags;

pub(super) const EXAMPLES: &str = "Examples:
  recant explain calls.sql
  recant explain calls.sql --remember 1h   # what a finite memory would bound";

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    level: LevelFlags,
}

pub(super) fn explain(arguments: &Arguments) -> Result<(), Failure> {
    let text = crate::job::explain(&arguments.query.load()?, arguments.level.settings())?;
    print_lines("the plan", text.lines())
}

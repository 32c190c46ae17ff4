//! `recant describe`: a CREATE TABLE for a file.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;

use super::Failure;
use super::failure::print_lines;
use super::stream_flags::OptionFlags;
use crate::sql::Format;

pub(super) const EXAMPLES: &str = "Examples:
  recant describe calls.csv > calls.sql   # then add a query
  recant describe export.txt --format csv --option time-zone=Europe/Berlin";

#[derive(Args)]
pub(super) struct Arguments {
    /// A file, folder or pattern, in any format that a table can read
    file: PathBuf,
    /// Its format [default: by its name and content]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::NAMED.iter().map(|named| named.0)))]
    format: Option<String>,
    /// CSV's delimiter [default: the likeliest of , ; | and a tab]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    #[command(flatten)]
    options: OptionFlags,
}

pub(super) fn describe(Arguments { file, format, delimiter, options }: &Arguments) -> Result<(), Failure> {
    let mut all = Vec::new();
    if let Some(format) = format {
        all.push(("format", format.as_str()));
    }
    if let Some(delimiter) = delimiter {
        all.push(("delimiter", delimiter.as_str()));
    }
    all.extend(options.pairs());
    print_lines("the table", crate::io::describe(file, &all)?.lines())
}

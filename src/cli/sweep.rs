//! `recant sweep`: one query and trace, at every level of a grid.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::Failure;
use super::failure::print_table;
use super::lab_flags::LabFlags;
use crate::Span;
use crate::cli::output_files::OutputFiles;
use crate::lab::{Experiment, Point, summary_table};
use crate::sql::Duration;

const MAX_LIST_LENGTH: usize = 50;

pub(super) const EXAMPLES: &str = "Examples:
  recant sweep aloft.sql --report report.html
  recant sweep counts.sql --block 0,1s,5s --remember 0,1s,5s,inf --output results.csv";

#[derive(Args)]
pub(super) struct Arguments {
    /// Durations to wait, with commas between [default: from the trace's own delays]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    block: Option<List>,
    /// Durations to stay open to correction, likewise
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    remember: Option<List>,
    /// Write every measure of every level here, as CSV [default: stdout, unless that is a terminal]
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Write a page of plots here, as one HTML file
    #[arg(long, value_name = "PATH")]
    report: Option<PathBuf>,
    #[command(flatten)]
    lab: LabFlags,
}

/// Durations, each with its text.
#[derive(Clone)]
struct List(Vec<(String, Duration)>);

impl FromStr for List {
    type Err = String;

    fn from_str(text: &str) -> Result<List, String> {
        let item = |item: &str| match item.trim() {
            "" => Err("an item is empty; write durations with commas between, as in 0,500,inf".to_owned()),
            item => item
                .parse()
                .map(|duration| (item.to_owned(), duration))
                .map_err(|help| format!("{item:?} is no duration; {help}")),
        };
        if text.split(',').count() > MAX_LIST_LENGTH {
            return Err(format!("a list may have up to {MAX_LIST_LENGTH} items"));
        }
        text.split(',').map(item).try_collect().map(List)
    }
}

#[derive(Serialize)]
struct AsTyped<'a> {
    block: &'a str,
    remember: &'a str,
}

pub(super) fn sweep(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.remember.iter().flat_map(|list| &list.0).any(|(_, duration)| duration.span < Span::ZERO) {
        return Err(Failure::call("--remember has a negative duration", "only --block may be negative"));
    }
    let csv_path = arguments.output.as_deref().filter(|path| *path != Path::new("-"));
    let experiment = arguments.lab.open(&[("--output", csv_path), ("--report", arguments.report.as_deref())])?;
    let blocks = axis("--block", arguments.block.as_ref(), &experiment)?;
    let remembers = axis("--remember", arguments.remember.as_ref(), &experiment)?;
    let spans = |axis: &[(String, Span)]| axis.iter().map(|(_, span)| *span).collect_vec();
    let grid = experiment.sweep(&spans(&blocks), &spans(&remembers))?;

    let mut writing = OutputFiles::default();
    if let Some(path) = &arguments.report {
        let html = experiment.report(&grid)?;
        let mut output = writing.pending.create(path)?;
        let written = output.write_all(html.as_bytes()).and_then(|()| output.flush());
        written.map_err(|error| crate::data::Error::writing("the report", &error))?;
    }
    let pairs = blocks.iter().cartesian_product(&remembers).collect_vec();
    let rows = pairs.iter().map(|(block, remember)| AsTyped { block: &block.0, remember: &remember.0 }).zip(&grid);
    let csv_goes_to_stdout = csv_path.is_none() && (arguments.output.is_some() || !io::stdout().is_terminal());
    let mut written = Ok(());
    if csv_path.is_some() || csv_goes_to_stdout {
        let output = writing.create_or_stdout(csv_path)?;
        written = write_csv(output, rows).map_err(|error| Failure::writing_results("the results", &error));
    }
    // The report is whole even if the reader of the results has had enough.
    writing.finish(if written.as_ref().is_err_and(Failure::is_closed_pipe) { Ok(()) } else { written })?;
    if csv_goes_to_stdout { Ok(()) } else { print_table(&summary_table(&grid, experiment.units[0])) }
}

/// The user's list, or one that spans the trace's delays.
fn axis(flag: &str, list: Option<&List>, experiment: &Experiment) -> Result<Vec<(String, Span)>, Failure> {
    let units = experiment.units[0];
    let Some(List(items)) = list else {
        return Ok(experiment.default_spans().into_iter().map(|span| (units.flag(span), span)).collect());
    };
    items.iter().map(|(text, duration)| Ok((text.clone(), units.span_of(flag, *duration)?))).collect()
}

fn write_csv<'a>(output: Box<dyn Write>, rows: impl Iterator<Item = (AsTyped<'a>, &'a Point)>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    for (level, point) in rows {
        writer.serialize((level, &point.metrics, &point.measures)).map_err(crate::io::io_error)?;
    }
    writer.flush()
}

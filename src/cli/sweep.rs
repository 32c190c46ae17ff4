//! `recant sweep`: one query and trace, at every level of a grid.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::Failure;
use super::failure::print_table;
use super::lab_flags::{Bench, LabFlags, span};
use super::outputs::Files;
use super::writing::Writing;
use crate::lab::{NAMED_LEVELS, Point, Report, summary_table};
use crate::sql::Duration;
use crate::{Level, Span, Time};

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
    let (mut files, outputs) = (Files::default(), [("--output", csv_path), ("--report", arguments.report.as_deref())]);
    let mut bench = arguments.lab.open(&mut files, |files| files.check_all(&outputs))?;
    let (blocks, remembers) =
        (axis("--block", arguments.block.as_ref(), &bench)?, axis("--remember", arguments.remember.as_ref(), &bench)?);

    let pairs = blocks.iter().cartesian_product(&remembers).collect_vec();
    let named = NAMED_LEVELS.into_iter().filter(|_| arguments.report.is_some());
    let levels = pairs
        .iter()
        .map(|(block, remember)| Level::new(block.1, remember.1))
        .chain(named.clone().map(|(_, level)| level));
    let mut grid = bench.lab(&bench.trace, Time::NEG_INFINITY)?.measure(&levels.collect_vec())?;
    let named = named.map(|(name, _)| name).zip(grid.split_off(pairs.len())).collect_vec();
    bench.progress.finish_and_clear();
    bench.note_own_lateness(&grid);
    if grid.iter().all(|point| point.measures.exact_results == 0) {
        bench.note("the query's exact answer is empty, so there is no latency to measure".into());
    }

    let mut writing = Writing::default();
    if let Some(path) = &arguments.report {
        let mut output = writing.create(path)?;
        let report = Report {
            query_name: &bench.query.name,
            query_text: &bench.query.text,
            files: &bench.trace.files,
            clock: bench.clock,
            keeps_watermarks: arguments.lab.keep_watermarks,
            units: bench.units,
            disorder: &bench.disorder,
            notes: &bench.notes,
            grid: &grid,
            named: &named,
        };
        output
            .write_all(report.html().as_bytes())
            .and_then(|()| output.flush())
            .map_err(|error| Failure::writing("the report", &error))?;
    }
    let rows = pairs.iter().map(|(block, remember)| AsTyped { block: &block.0, remember: &remember.0 }).zip(&grid);
    let csv_goes_to_stdout = csv_path.is_none() && (arguments.output.is_some() || !io::stdout().is_terminal());
    let mut written = Ok(());
    if csv_path.is_some() || csv_goes_to_stdout {
        let output = writing.create_or_stdout(csv_path)?;
        written = write_csv(output, rows).map_err(|error| Failure::writing_results("the results", &error));
    }
    // The report is whole even if the reader of the results has had enough.
    writing.finish(if let Err(Failure::ClosedPipe) = written { Ok(()) } else { written })?;
    if csv_goes_to_stdout { Ok(()) } else { print_table(&summary_table(&grid, bench.units[0])) }
}

/// The user's list, or one that spans the trace's delays.
fn axis(flag: &str, list: Option<&List>, bench: &Bench) -> Result<Vec<(String, Span)>, Failure> {
    let units = bench.units[0];
    let Some(List(items)) = list else {
        let landmarks = bench.disorder.landmarks(bench.clock, units, 4).into_iter().map(Span::new);
        return Ok(landmarks.chain([Span::INFINITY]).map(|span| (units.flag(span), span)).collect());
    };
    items.iter().map(|(text, duration)| Ok((text.clone(), span(flag, *duration, units)?))).collect()
}

fn write_csv<'a>(output: Box<dyn Write>, rows: impl Iterator<Item = (AsTyped<'a>, &'a Point)>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    for (level, point) in rows {
        writer.serialize((level, &point.metrics, &point.measures)).map_err(crate::io::io_error)?;
    }
    writer.flush()
}

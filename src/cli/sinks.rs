//! Where each of a script's results goes, and in what form: what its sink says, and otherwise the flags.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::Failure;
use super::arguments::instant;
use super::failure::warn;
use super::outputs::Files;
use crate::io::{Emit, Emitter, Scales, SheetFormat};
use crate::sql::{Answer, Connector, Format, Plan, Scale, Table};

#[derive(Args)]
pub(super) struct ResultFlags {
    /// What to write
    #[arg(long, value_enum, default_value = "changes", value_name = "MODE")]
    emit: EmitName,
    /// The instant of --emit snapshot [default: the end of time]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
    /// [default: table for a terminal, csv for an --output that ends in .csv, else jsonl]
    #[arg(long, value_enum)]
    format: Option<FormatName>,
    /// Write the results here, and not to stdout
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// In CSV, leave text such as =1+1 as it is, although a spreadsheet would run it
    #[arg(long)]
    exact_csv: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum EmitName {
    /// Every insert, retraction and sync
    Changes,
    /// The final events, sorted
    History,
    /// The rows valid at one instant
    Snapshot,
    /// Each event, as soon as it can no longer change
    Append,
    /// After each step, the rows that left and entered the current result
    Update,
    /// After each step that changed it, the whole current result
    Complete,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Table,
    Csv,
    Jsonl,
}

enum Target<'a> {
    Stdout,
    /// With the flag or the sink that names it.
    File(&'a Path, String),
    Nowhere,
}

/// One result's destination, before anything has been opened.
pub(super) struct Destination<'a> {
    pub emit: Emit,
    format: SheetFormat,
    target: Target<'a>,
}

/// A result's writer.
pub(super) struct Sink {
    pub emitter: Emitter,
    /// What to call it in an error.
    pub name: String,
    pub is_stdout: bool,
}

fn unless_dash(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

impl ResultFlags {
    fn target<'a>(&'a self, sink: Option<&'a Table>) -> Target<'a> {
        match (sink, sink.and_then(|sink| unless_dash(sink.path.as_deref()))) {
            (Some(sink), _) if sink.connector == Connector::Blackhole => Target::Nowhere,
            (Some(sink), Some(path)) => Target::File(path, format!("the sink `{}`", sink.name)),
            _ => {
                unless_dash(self.output.as_deref()).map_or(Target::Stdout, |path| Target::File(path, "--output".into()))
            }
        }
    }

    /// Refuses what is wrong whatever the inputs hold. Gives the files to write, each with what names it.
    pub fn check<'a>(&'a self, plan: &'a Plan) -> Result<Vec<(String, &'a Path)>, Failure> {
        let sinks = plan.results.iter().map(|result| result.sink.as_ref());
        let lacks_path = |sink: &Option<&Table>| {
            sink.is_none_or(|sink| {
                sink.connector != Connector::Blackhole && unless_dash(sink.path.as_deref()).is_none()
            })
        };
        match sinks.clone().filter(lacks_path).count() {
            0 if self.output.is_some() => {
                return Err(Failure::call("--output has no result to take", "each sink says where it goes"));
            }
            0 | 1 => {}
            _ => {
                return Err(Failure::call(
                    "several results would share stdout",
                    "give all their sinks but one a 'path'",
                ));
            }
        }
        if self.at.is_some() && sinks.clone().all(|sink| self.emit_name(sink) != EmitName::Snapshot) {
            return Err(Failure::call("--at chooses a snapshot's instant", "add --emit snapshot"));
        }
        let mut files = Vec::new();
        for sink in sinks {
            if let Some(sink) = sink.filter(|sink| {
                sink.known_format() == Some(Format::Changes) && self.emit_name(Some(sink)) != EmitName::Changes
            }) {
                return Err(Failure::call(
                    format!("the format of `{}` holds only changes", sink.name),
                    "remove its 'emit', or make it csv or jsonl",
                ));
            }
            if let Target::File(path, role) = self.target(sink) {
                if self.format.is_none() && !sink.is_some_and(Table::names_its_format) && has_extension(path, "parquet")
                {
                    return Err(Failure::call("writing Parquet is not supported", "name a .csv or .jsonl file"));
                }
                files.push((role, path));
            }
        }
        Ok(files)
    }

    fn emit_name(&self, sink: Option<&Table>) -> EmitName {
        let own = sink.and_then(|sink| EmitName::from_str(sink.sink.emit?, true).ok());
        own.unwrap_or(if sink.and_then(Table::known_format) == Some(Format::Changes) {
            EmitName::Changes
        } else {
            self.emit
        })
    }

    pub fn destination<'a>(&'a self, result: &'a Answer, scale: Scale) -> Result<Destination<'a>, Failure> {
        let (sink, target) = (result.sink.as_ref(), self.target(result.sink.as_ref()));
        let emit = match self.emit_name(sink) {
            EmitName::Changes => Emit::Changes,
            EmitName::History => Emit::History,
            EmitName::Snapshot => Emit::Snapshot(instant("--at", self.at.as_deref().unwrap_or("inf"), scale)?),
            EmitName::Append => Emit::Append,
            EmitName::Update => Emit::Update,
            EmitName::Complete => Emit::Complete,
        };
        if result.sorted.is_some() && !emit.can_sort() {
            warn(
                "these results are written as they come, so ORDER BY does not sort them; --emit snapshot, history and complete do",
            );
        }
        let by_default = match &target {
            Target::Stdout if io::stdout().is_terminal() => FormatName::Table,
            Target::File(path, _) if has_extension(path, "csv") => FormatName::Csv,
            _ => FormatName::Jsonl,
        };
        let own = sink
            .and_then(Table::known_format)
            .map(|format| if format == Format::Csv { FormatName::Csv } else { FormatName::Jsonl });
        let format = match own.or(self.format).unwrap_or(by_default) {
            FormatName::Table => SheetFormat::Table,
            FormatName::Csv => SheetFormat::Csv {
                exact: self.exact_csv,
                delimiter: sink.and_then(|sink| sink.dialect().delimiter).unwrap_or(b','),
            },
            FormatName::Jsonl => SheetFormat::JsonLines,
        };
        Ok(Destination { emit, format, target })
    }
}

impl Destination<'_> {
    pub fn open(&self, result: &Answer, files: &mut Files, scales: Scales) -> Result<Sink, Failure> {
        let (output, name) = match &self.target {
            Target::Stdout => (files.create_or_stdout(None, "")?, "the output".to_owned()),
            Target::File(path, role) => (files.create(path, role)?, path.display().to_string()),
            Target::Nowhere => (Box::new(io::sink()) as _, String::new()),
        };
        let emitter = Emitter::new(self.emit, self.format, output, result, scales);
        let emitter = emitter.map_err(|error| Failure::writing_results(&name, &error))?;
        Ok(Sink { emitter, name, is_stdout: matches!(self.target, Target::Stdout) })
    }
}

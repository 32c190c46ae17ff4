//! Where each of a script's results goes, and in what form: what its sink says, and otherwise the flags.

mod destination;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use destination::Place;
pub(super) use destination::{Destination, Sink};

use super::Failure;
use super::arguments::instant;
use super::failure::warn;
use crate::Stream;
use crate::io::{Emit, Rolling, Scales, SheetFormat};
use crate::model::{Span, Time};
use crate::sql::{Answer, Connector, Format, Plan, Row, Scale, Table, suggestion};

const ROLL_ROWS: u64 = 1_000_000;
/// In microseconds, where an input is live.
const ROLL_EVERY: i64 = 60_000_000;

#[derive(Args)]
pub(super) struct ResultFlags {
    /// What to write
    #[arg(long, value_enum, default_value = "changes", value_name = "MODE")]
    emit: EmitName,
    /// The instant of --emit snapshot [default: the end of time]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
    /// [default: table for a terminal, csv or parquet for an --output that ends so, else jsonl]
    #[arg(long, value_enum)]
    format: Option<FormatName>,
    /// Write the results here, and not to stdout. A path that ends in / is a folder of files that roll over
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
    Parquet,
}

fn spelling(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map_or(String::new(), |value| value.get_name().to_owned())
}

fn unless_dash(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn goes_elsewhere(sink: &Table) -> bool {
    matches!(sink.connector, Connector::Blackhole | Connector::Kafka)
}

impl ResultFlags {
    /// With what names it.
    fn path<'a>(&'a self, sink: Option<&'a Table>) -> Option<(&'a Path, String)> {
        match (sink, sink.and_then(|sink| unless_dash(sink.path.as_deref()))) {
            (Some(sink), _) if goes_elsewhere(sink) => None,
            (Some(sink), Some(path)) => Some((path, format!("the sink `{}`", sink.name))),
            _ => unless_dash(self.output.as_deref()).map(|path| (path, "--output".into())),
        }
    }

    /// Refuses what is wrong whatever the inputs hold. Gives the files to write, each with what names it.
    pub fn check<'a>(&'a self, plan: &'a Plan) -> Result<Vec<(String, &'a Path)>, Failure> {
        let sinks = plan.results.iter().map(|result| result.sink.as_ref());
        let lacks_path = |sink: &Option<&Table>| {
            sink.is_none_or(|sink| !goes_elsewhere(sink) && unless_dash(sink.path.as_deref()).is_none())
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
            let path = self.path(sink);
            let rolls = |sink: &&Table| sink.route.roll_rows.is_some() || sink.route.roll_every.is_some();
            if let Some(sink) = sink.filter(rolls).filter(|_| !path.as_ref().is_some_and(|(path, _)| is_folder(path))) {
                return Err(Failure::call(
                    format!("`{}` is no folder, so it cannot roll", sink.name),
                    "end its 'path' with /",
                ));
            }
            files.extend(path.filter(|(path, _)| !is_folder(path)).map(|(path, role)| (role, path)));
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

    /// But for a snapshot's instant, which needs the inputs' scale.
    fn emit_of(&self, result: &Answer) -> Emit {
        match self.emit_name(result.sink.as_ref()) {
            EmitName::Changes => Emit::Changes,
            EmitName::History => Emit::History,
            EmitName::Snapshot => Emit::Snapshot(Time::INFINITY),
            EmitName::Append => Emit::Append,
            EmitName::Update => Emit::Update,
            EmitName::Complete => Emit::Complete,
        }
    }

    /// What is computed for a result.
    pub fn stream<'a>(&self, result: &'a Answer) -> &'a Stream<Row> {
        self.emit_of(result).source(result).0
    }

    /// What `--emit` is for a result. Checkpoints hold this and its [`form`](Self::form), so neither may change.
    pub fn mode(&self, result: &Answer) -> String {
        let at = self.at.as_ref().map_or(String::new(), |at| format!(" at {at}"));
        spelling(&self.emit_name(result.sink.as_ref())) + &at
    }

    /// Whether a run that starts again leaves no trace of what it wrote before.
    pub fn can_be_written_again(&self, result: &Answer) -> bool {
        let sink = result.sink.as_ref();
        match self.path(sink) {
            Some((path, _)) => !is_folder(path),
            None if sink.is_some_and(|sink| sink.connector == Connector::Kafka) => false,
            None => matches!(self.emit_of(result), Emit::History | Emit::Snapshot(_)),
        }
    }

    pub fn form(&self, result: &Answer) -> String {
        let sink = result.sink.as_ref();
        let place = match self.path(sink) {
            None => "a stream",
            Some((path, _)) if is_folder(path) => "a folder",
            Some(_) => "a file",
        };
        format!("{}{} in {place}", if self.exact_csv { "exact " } else { "" }, spelling(&self.format_name(sink)))
    }

    pub fn destination<'a>(
        &'a self,
        result: &'a Answer,
        plan: &Plan,
        scales: Scales,
    ) -> Result<Destination<'a>, Failure> {
        let sink = result.sink.as_ref();
        let emit = match self.emit_of(result) {
            Emit::Snapshot(_) => Emit::Snapshot(instant("--at", self.at.as_deref().unwrap_or("inf"), scales.valid)?),
            emit => emit,
        };
        if result.sorted.is_some() && !emit.can_sort() {
            warn(
                "these results are written as they come, so ORDER BY does not sort them; --emit snapshot, history and complete do",
            );
        }
        let (path, format) = (self.path(sink), self.format_name(sink));
        let place = match (sink, path) {
            (Some(sink), _) if sink.connector == Connector::Kafka => Place::Topic(sink, key_columns(sink, emit)?),
            (Some(sink), _) if sink.connector == Connector::Blackhole => Place::Nowhere,
            (_, Some((path, role))) if is_folder(path) => {
                let extension = match format {
                    FormatName::Table => "txt",
                    FormatName::Csv => "csv",
                    FormatName::Jsonl if emit == Emit::Changes => "changes",
                    FormatName::Jsonl => "jsonl",
                    FormatName::Parquet => "parquet",
                };
                let rows = sink.and_then(|sink| sink.route.roll_rows).unwrap_or(ROLL_ROWS);
                let every = roll_every(sink, plan, scales.arrival)?;
                Place::Folder(Rolling { folder: path.to_owned(), extension, rows, every }, role)
            }
            (_, Some((path, _))) => Place::File(path),
            (_, None) if matches!(format, FormatName::Parquet) && io::stdout().is_terminal() => {
                return Err(Failure::call("Parquet is not for a terminal", "name a file with --output"));
            }
            (_, None) => Place::Stdout,
        };
        let format = match format {
            FormatName::Table => SheetFormat::Table,
            FormatName::Csv => SheetFormat::Csv {
                exact: self.exact_csv,
                delimiter: sink.and_then(|sink| sink.dialect().delimiter).unwrap_or(b','),
            },
            FormatName::Jsonl => SheetFormat::JsonLines,
            FormatName::Parquet => SheetFormat::Parquet,
        };
        Ok(Destination { emit, format, place })
    }

    fn format_name(&self, sink: Option<&Table>) -> FormatName {
        let own = sink.and_then(Table::known_format).map(|format| match format {
            Format::Csv => FormatName::Csv,
            Format::Parquet => FormatName::Parquet,
            _ => FormatName::Jsonl,
        });
        own.or(self.format).unwrap_or_else(|| match self.path(sink) {
            None if io::stdout().is_terminal() => FormatName::Table,
            Some((path, _)) if has_extension(path, "csv") => FormatName::Csv,
            Some((path, _)) if has_extension(path, "parquet") => FormatName::Parquet,
            _ => FormatName::Jsonl,
        })
    }
}

fn roll_every(sink: Option<&Table>, plan: &Plan, arrival: Scale) -> Result<Option<i64>, Failure> {
    let Some((sink, every)) = sink.and_then(|sink| Some((sink, sink.route.roll_every?))) else {
        return Ok(plan.inputs.iter().any(|(table, _)| table.is_live()).then_some(ROLL_EVERY));
    };
    let unfit = |help| Failure::call(format!("the 'roll-every' of `{}` does not suit its arrivals", sink.name), help);
    match every.on(arrival).map_err(unfit)? {
        every if every > Span::ZERO => Ok(every.ticks()),
        _ => Err(unfit("give a duration above 0, or inf")),
    }
}

fn key_columns(sink: &Table, emit: Emit) -> Result<Vec<usize>, Failure> {
    if emit == Emit::Changes && !sink.route.key_fields.is_empty() {
        let message = format!(
            "`{}` writes changes, whose syncs must follow all that they seal, so it cannot have keys",
            sink.name
        );
        return Err(Failure::call(message, "remove 'key.fields', or set 'emit' to 'append' or 'update'"));
    }
    let names = || sink.columns.iter().map(|column| &*column.name);
    let place = |key: &String| {
        let unknown = || {
            Failure::call(format!("'key.fields' names `{key}`, which `{}` lacks", sink.name), suggestion(key, names()))
        };
        names().position(|name| name == key).ok_or_else(unknown)
    };
    sink.route.key_fields.iter().map(place).collect()
}

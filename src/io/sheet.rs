//! Writes rows of named cells, as JSON Lines, `changes`, CSV, Parquet or a table for a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use super::changes::{MEMBERS, write_cells};
use super::formats::ParquetWriter;
use super::formats::formulas::needs_defusing;
use super::text_table::{Measured, TextTable};
use super::warn;
use crate::model::Time;
use crate::sql::{Row, Scale, Type, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scales {
    pub valid: Scale,
    pub arrival: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SheetFormat {
    Table,
    /// Unless `exact`, text that a spreadsheet would run as a formula gets a leading apostrophe.
    Csv {
        exact: bool,
        delimiter: u8,
    },
    JsonLines,
    /// The first columns are the members of a message.
    Changes,
    Parquet,
}

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Value(&'a Value, Type),
    Time(Time, Scale),
    Number(i128),
    Text(&'a str),
    Blank,
}

impl<'a> Cell<'a> {
    pub fn of_row(row: &'a Row, types: &'a [Type]) -> impl Iterator<Item = Cell<'a>> {
        row.iter().zip(types).map(|(value, of_type)| match value {
            Value::String(text) => Cell::Text(text),
            _ => Cell::Value(value, *of_type),
        })
    }

    /// NULL and ∞ are empty.
    pub fn write_text(self, text: &mut String) {
        match self {
            Cell::Value(value, of_type) => value.write(of_type, text),
            Cell::Time(Time::INFINITY, _) | Cell::Blank => {}
            Cell::Time(time, scale) => scale.write(time, text),
            Cell::Number(number) => drop(write!(text, "{number}")),
            Cell::Text(string) => text.push_str(string),
        }
    }

    pub fn write_json(self, json: &mut String) {
        let is_string = match self {
            Cell::Value(Value::Null, _) | Cell::Time(Time::INFINITY, _) | Cell::Blank => return json.push_str("null"),
            Cell::Text(text) => return json.push_str(&json_string(text)),
            Cell::Value(Value::Double(double), _) => !double.get().is_finite(),
            Cell::Value(_, of_type) => of_type.is_instant() || of_type == Type::Interval,
            Cell::Time(time, scale) => !time.is_finite() || (scale == Scale::Timestamps && scale.can_spell(time)),
            Cell::Number(_) => false,
        };
        let quote = if is_string { "\"" } else { "" };
        json.push_str(quote);
        self.write_text(json);
        json.push_str(quote);
    }
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// Each name as it begins a member: `"name":`.
pub(super) fn json_keys<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.map(|name| json_string(name) + ":").collect()
}

pub(super) fn write_json_object<'a>(keys: &[String], cells: impl Iterator<Item = Cell<'a>>, json: &mut String) {
    json.push('{');
    for (index, (key, cell)) in keys.iter().zip(cells).enumerate() {
        json.extend([if index == 0 { "" } else { "," }, key]);
        cell.write_json(json);
    }
    json.push('}');
}

/// Text with its control characters escaped, so that it cannot command a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// A command may write thousands of sheets, as the parts of a folder are, and reports on them all in one line.
static DEFUSED_CELLS: AtomicU64 = AtomicU64::new(0);

/// Says how many cells of CSV were defused since the last call, if any were.
pub(crate) fn report_defused_cells() {
    let cells = DEFUSED_CELLS.swap(0, Ordering::Relaxed);
    if cells > 0 {
        warn(&format!(
            "CSV cells defused with a leading apostrophe, so that no spreadsheet runs them as formulas: {cells}; \
             recant reads them back without it, and --exact-csv adds none"
        ));
    }
}

fn names_of(columns: &[(String, Type)]) -> Vec<String> {
    columns.iter().map(|(name, _)| name.clone()).collect()
}

pub(crate) enum Sheet {
    Table(TextTable),
    Csv { writer: Box<csv::Writer<Box<dyn Write>>>, exact: bool, cell: String },
    JsonLines { output: Box<dyn Write>, keys: Vec<String>, line: String, holds_changes: bool },
    Parquet(Box<ParquetWriter>),
}

impl Sheet {
    pub fn new(format: SheetFormat, output: Box<dyn Write>, names: &[String]) -> io::Result<Sheet> {
        let mut sheet = Sheet::headless(format, output, names)?;
        if let Sheet::Csv { .. } = sheet {
            sheet.write(names.iter().map(|name| Cell::Text(name)))?;
        }
        Ok(sheet)
    }

    /// Goes on with text that was [saved](Self::save).
    pub(super) fn continued(
        format: SheetFormat,
        output: Box<dyn Write>,
        columns: &[(String, Type)],
        saved: Option<Measured>,
    ) -> io::Result<Sheet> {
        let mut sheet = Sheet::headless(format, output, &names_of(columns))?;
        if let (Sheet::Table(table), Some(saved)) = (&mut sheet, saved) {
            table.measured = saved;
        }
        Ok(sheet)
    }

    fn headless(format: SheetFormat, output: Box<dyn Write>, names: &[String]) -> io::Result<Sheet> {
        Ok(match format {
            SheetFormat::Table => Sheet::Table(TextTable::new(output, names)),
            SheetFormat::JsonLines | SheetFormat::Changes => {
                let holds_changes = format == SheetFormat::Changes;
                let names = names.iter().skip(if holds_changes { MEMBERS.len() } else { 0 });
                Sheet::JsonLines {
                    output,
                    keys: json_keys(names.map(|name| &**name)),
                    line: String::new(),
                    holds_changes,
                }
            }
            SheetFormat::Parquet => return Err(io::Error::other("these columns have no types, which Parquet needs")),
            SheetFormat::Csv { exact, delimiter } => {
                let writer = Box::new(csv::WriterBuilder::new().delimiter(delimiter).from_writer(output));
                Sheet::Csv { writer, exact, cell: String::new() }
            }
        })
    }

    pub fn typed(format: SheetFormat, output: Box<dyn Write + Send>, columns: &[(String, Type)]) -> io::Result<Sheet> {
        match format {
            SheetFormat::Parquet => Ok(Sheet::Parquet(Box::new(ParquetWriter::new(output, columns)?))),
            _ => Sheet::new(format, output, &names_of(columns)),
        }
    }

    pub fn write<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        match self {
            Sheet::Table(table) => table.write(cells),
            Sheet::Parquet(writer) => writer.write(cells),
            Sheet::JsonLines { output, keys, line, holds_changes: true } => {
                write_cells(cells, keys, line);
                output.write_all(line.as_bytes())
            }
            Sheet::JsonLines { output, keys, line, .. } => {
                line.clear();
                write_json_object(keys, cells, line);
                line.push('\n');
                output.write_all(line.as_bytes())
            }
            Sheet::Csv { writer, exact, cell: text } => {
                for cell in cells {
                    text.clear();
                    if !*exact && matches!(cell, Cell::Text(string) if needs_defusing(string)) {
                        DEFUSED_CELLS.fetch_add(1, Ordering::Relaxed);
                        text.push('\'');
                    }
                    cell.write_text(text);
                    writer.write_field(&*text).map_err(io_error)?;
                }
                writer.write_record(None::<&str>).map_err(io_error)
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Sheet::Table(table) => table.flush(),
            Sheet::Csv { writer, .. } => writer.flush(),
            Sheet::JsonLines { output, .. } => output.flush(),
            Sheet::Parquet(_) => Ok(()),
        }
    }

    /// Flushes without changing what will be written, and gives what a table holds back.
    pub(super) fn save(&mut self) -> io::Result<Option<Measured>> {
        if let Sheet::Table(table) = self { table.save().map(Some) } else { self.flush().map(|()| None) }
    }

    pub fn close(mut self) -> io::Result<()> {
        if let Sheet::Parquet(writer) = self { writer.finish() } else { self.flush() }
    }
}

/// The crate's own conversion hides the kind, by which a closed pipe is recognised.
pub(crate) fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

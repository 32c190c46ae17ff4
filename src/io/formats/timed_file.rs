//! A CSV or JSON Lines file with no table to describe it, of which only the time columns are understood.

use std::path::Path;

use itertools::Itertools;

use super::RowReader;
use super::bytes::{Bytes, Lines, file_name};
use super::csv_input::CsvInput;
use super::json_input::{Object, text_of};
use super::{DataError, Result, found_names, quoted};
use crate::model::Time;
use crate::sql::{Format, Scale, TableColumn, Type, format_of};

pub(crate) struct TimedFile {
    pub name: String,
    reader: Reader,
    /// Each time column's name, and its scale once a row has shown it.
    columns: Vec<(String, Option<Scale>)>,
}

enum Reader {
    Csv(Box<CsvInput>),
    JsonLines(Lines, String),
}

/// A row as the file has it.
pub(crate) enum RawRow {
    Cells(Vec<String>),
    Object(String),
}

impl TimedFile {
    /// With no `delimiter`, CSV's is the likeliest of its header.
    pub fn open(path: &Path, time_columns: &[&str], delimiter: Option<u8>) -> Result<TimedFile> {
        let name = file_name(path);
        let open = || {
            let mut bytes = Bytes::open_alone(path)?;
            bytes.check_start()?;
            let start = bytes.peek()?.trim_ascii_start();
            if format_of(path) == Some(Format::JsonLines) || start.starts_with(b"{") {
                return Ok(Reader::JsonLines(Lines::new(bytes), String::new()));
            }
            let delimiter = delimiter.unwrap_or_else(|| likeliest_delimiter(start));
            let column = |name: &&str| TableColumn { name: (*name).to_owned(), of_type: Type::String, nullable: true };
            Ok(Reader::Csv(Box::new(CsvInput::new(bytes, delimiter, time_columns.iter().map(column).collect()))))
        };
        let reader = open().map_err(|error: DataError| error.in_file(&name))?;
        Ok(TimedFile { name, reader, columns: time_columns.iter().map(|&name| (name.to_owned(), None)).collect() })
    }

    /// The next row's times.
    pub fn next(&mut self) -> Result<Option<Vec<Time>>> {
        self.read().map_err(|error| {
            let help =
                if error.help.contains("'delimiter'") { "give the right --delimiter".to_owned() } else { error.help };
            DataError { help, ..error }.in_file(&self.name)
        })
    }

    fn read(&mut self) -> Result<Option<Vec<Time>>> {
        let (line, texts): (u64, Vec<String>) = match &mut self.reader {
            Reader::Csv(input) => match input.next_row()? {
                Some((line, row)) => (line, row.iter().map(|value| value.to_text(Type::String)).collect()),
                None => return Ok(None),
            },
            Reader::JsonLines(lines, latest) => {
                let Some((line, text)) = lines.next()? else { return Ok(None) };
                text.trim().clone_into(latest);
                let object = Object::parse(text).map_err(|error| error.at(line))?;
                let member = |(name, _): &(String, _)| {
                    let missing = || {
                        DataError::new(
                            format!("the object has no `{name}`; {}", found_names(object.keys())),
                            "every row needs its times",
                        )
                    };
                    Ok(text_of(object.get(name)?.ok_or_else(missing)?)?.unwrap_or_default().into_owned())
                };
                (line, self.columns.iter().map(member).try_collect().map_err(|error: DataError| error.at(line))?)
            }
        };
        let times = self.columns.iter_mut().zip(texts).map(|((name, scale), text)| {
            let scale = *scale.get_or_insert(Scale::guess(&text));
            scale.parse(&text).ok_or_else(|| {
                let help =
                    "a column's times are all integers, or all like 2024-03-01 10:00:00 or 2024-03-01T10:00:00.5+01:00";
                DataError::new(format!("column `{name}`: {} is no time", quoted(&text)), help).at(line)
            })
        });
        times.try_collect().map(Some)
    }

    pub fn scale(&self, column: usize) -> Scale {
        self.columns[column].1.unwrap_or(Scale::Ticks)
    }

    /// The names in a CSV file's header, once it has been read.
    pub fn header(&self) -> Option<&[String]> {
        if let Reader::Csv(input) = &self.reader { Some(input.names()) } else { None }
    }

    /// The latest row, whole. It may not have a column called `addition` already.
    pub fn row_without(&self, addition: &str) -> Result<RawRow> {
        let (row, has_it) = match &self.reader {
            Reader::Csv(input) => (
                input.cells().map(RawRow::Cells),
                input.names().iter().any(|name| super::loosely_equal(name, addition)),
            ),
            Reader::JsonLines(_, latest) => {
                let member = Object::parse(latest).and_then(|object| object.get(addition));
                (Ok(RawRow::Object(latest.clone())), !matches!(member, Ok(None)))
            }
        };
        let taken =
            || DataError::new(format!("it has a column `{addition}` already"), "name the new one with --arrival");
        if has_it { Err(taken()) } else { row }.map_err(|error| error.in_file(&self.name))
    }
}

/// The candidate that is most often outside quotes in the first line. A comma wins ties.
fn likeliest_delimiter(start: &[u8]) -> u8 {
    let header = start.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let unquoted = || header.split(|&byte| byte == b'"').step_by(2).flatten();
    b"|\t;,"
        .iter()
        .copied()
        .max_by_key(|candidate| unquoted().filter(|&byte| byte == candidate).count())
        .unwrap_or(b',')
}

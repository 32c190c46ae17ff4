//! Works out a table for a file: its format, its columns and their types, the options that it needs, and its times.

mod csv_shape;
mod json_shape;
mod times;
mod types;

use std::path::Path;

use itertools::Itertools;

pub(super) use csv_shape::numbered_columns;
use times::Times;
use types::{Evidence, Spelling};

use super::bytes::{Bytes, file_name};
use super::csv_header::spelt;
use super::csv_input::CsvInput;
use super::json_records::starts_like_json;
use super::names::places_of;
use super::text_input::TextInput;
use super::{DataError, Result, RowReader, as_strings, parquet, quoted, read_rows, with_flag_for_options};
use crate::sql::{Dialect, Format, Layout, Type, Value, format_of};

/// A statement with more would near the limit on its length.
const MAX_COLUMNS: usize = 2_000;

pub(crate) struct Description {
    pub format: Format,
    pub columns: Vec<(String, Type)>,
    /// Those that the file needs, beside the ones that were given.
    pub options: Vec<(&'static str, String)>,
    pub times: Option<Times>,
    /// What was left out, or could only be guessed. Each is one line.
    pub notes: Vec<String>,
}

struct Describer<'a> {
    path: &'a Path,
    /// As given, with the options that were found so far.
    dialect: Dialect,
    found: Description,
}

/// Reads the whole file, more than once.
pub(crate) fn describe(path: &Path, format: Option<Format>, dialect: &Dialect) -> Result<Description> {
    let found =
        Description { format: Format::Csv, columns: Vec::new(), options: Vec::new(), times: None, notes: Vec::new() };
    let mut describer = Describer { path, dialect: dialect.clone(), found };
    describer.describe(format).map_err(|error| with_flag_for_options(error).in_file(&file_name(path)))?;
    Ok(describer.found)
}

impl Describer<'_> {
    fn open(&self) -> Result<Bytes> {
        let bytes = Bytes::open_alone(self.path)?.in_dialect(&self.dialect);
        match bytes.path {
            Some(_) => Ok(bytes),
            None => Err(DataError::new("a pipe cannot be read twice", "save some of it to a file, and describe that")),
        }
    }

    fn set(&mut self, key: &'static str, value: &str) -> Result<()> {
        self.found.options.push((key, value.to_owned()));
        self.dialect.set_by_name(key, value).map_err(|(message, help)| DataError::new(message, help))
    }

    fn leave_out(&mut self, name: &str, why: &str) {
        self.found.notes.push(format!("The column {} is left out: {why}.", quoted(name)));
    }

    fn describe(&mut self, given_format: Option<Format>) -> Result<()> {
        self.found.format = given_format.map_or_else(|| self.likely_format(), Ok)?;
        let is_only_a_guess = given_format.or(format_of(self.path)).is_none();
        let columns = match self.found.format {
            Format::Csv => match self.csv_columns() {
                Err(error) if is_only_a_guess && error.line > 0 => {
                    self.found.notes = vec![format!("It is taken for text, since line {} is not CSV.", error.line)];
                    self.found.options.clear();
                    return self.describe_text();
                }
                columns => columns?,
            },
            Format::Text => return self.describe_text(),
            Format::Parquet => self.parquet_columns()?,
            _ => self.json_columns(given_format.is_some())?,
        };
        if columns.is_empty() {
            return Err(DataError::new("the file has no column that can be declared", "give a file with some rows"));
        }
        self.settle_types(&columns)?;
        if !matches!(self.found.format, Format::Changes | Format::Debezium) {
            let mut layout = self.layout(self.found.columns.iter().map(|column| &*column.0));
            layout.columns.iter_mut().zip(&self.found.columns).for_each(|(column, found)| column.of_type = found.1);
            self.found.times = Times::guess(&mut *read_rows(self.open()?, &layout)?, &layout)?;
        }
        Ok(())
    }

    fn layout<'a>(&self, names: impl Iterator<Item = &'a str>) -> Layout {
        as_strings(names, self.found.format, &self.dialect)
    }

    fn likely_format(&self) -> Result<Format> {
        let named = format_of(self.path);
        let is_parquet = || self.open().is_ok_and(|bytes| bytes.is_parquet());
        Ok(match named {
            Some(format) if format != Format::Csv => format,
            _ if is_parquet() => Format::Parquet,
            _ if starts_like_json(self.open()?.peek()?) => Format::JsonLines,
            // The lines of a log often have one comma each, before their milliseconds.
            _ if self.path.to_string_lossy().trim_end_matches(".gz").ends_with(".log") => Format::Text,
            _ => Format::Csv,
        })
    }

    fn describe_text(&mut self) -> Result<()> {
        (self.found.format, self.found.columns) = (Format::Text, vec![("line".to_owned(), Type::String)]);
        let mut lines = TextInput::new(self.open()?, &self.layout(["line"].into_iter()))?;
        while lines.next_row()?.is_some() {}
        self.set_encoding(lines.charset.is_western())
    }

    fn set_encoding(&mut self, is_western: bool) -> Result<()> {
        if is_western {
            self.found.notes.push("The encoding is a guess: check the letters with accents.".to_owned());
            self.set("encoding", "windows-1252")?;
        }
        Ok(())
    }

    fn csv_columns(&mut self) -> Result<Vec<(String, Evidence)>> {
        let shape = csv_shape::Shape::guess(self.open()?, &self.dialect)?;
        // Only a header is sure to show the delimiter.
        let usual = self.dialect.for_file(self.path).delimiter.or(shape.has_header.then_some(b','));
        if usual != Some(shape.delimiter) {
            self.set("delimiter", &spelt(shape.delimiter))?;
        }
        self.dialect.delimiter = Some(shape.delimiter);
        if !shape.has_header && self.dialect.has_header.is_none() {
            self.found.notes.push("The first line is taken for a row; if it is not, pass --option header=true.".into());
            self.set("header", "false")?;
        }
        let names = self.declarable(&shape.names, shape.has_header)?;
        let mut rows = CsvInput::new(self.open()?, &self.layout(names.iter().map(|name| &**name)));
        let evidence = self.gather(&mut rows, vec![Evidence::new(Spelling::Any); names.len()])?;
        self.set_encoding(rows.charset.is_western())?;
        Ok(names.into_iter().zip(evidence).collect())
    }

    /// The names by which a table can declare these columns. Where they go by position, none may be left out.
    fn declarable(&mut self, names: &[String], may_leave_out: bool) -> Result<Vec<String>> {
        if names.len() > MAX_COLUMNS {
            let message = format!("the file has {} columns, and at most {MAX_COLUMNS} are described", names.len());
            return Err(DataError::new(message, "write a CREATE TABLE with those that the query needs"));
        }
        let mut declarable = Vec::new();
        for (place, name) in names.iter().enumerate() {
            let spelling = name.split(char::is_control).filter(|part| !part.is_empty()).join(" ").trim().to_owned();
            match places_of(&spelling, names) {
                _ if spelling.is_empty() => self.found.notes.push(format!("Column {} has no name.", place + 1)),
                places if places == [place] || !may_leave_out => declarable.push(spelling),
                _ => self.leave_out(name, "its name is not its own"),
            }
        }
        Ok(declarable)
    }

    fn gather(&self, rows: &mut dyn RowReader, mut evidence: Vec<Evidence>) -> Result<Vec<Evidence>> {
        while let Some((_, row)) = rows.next_row().map_err(|error| DataError { record: None, ..error })? {
            for (value, evidence) in row.iter().zip(&mut evidence) {
                if let Value::String(text) = value {
                    evidence.see(text, &self.dialect);
                }
            }
        }
        Ok(evidence)
    }

    fn parquet_columns(&mut self) -> Result<Vec<(String, Evidence)>> {
        let in_file = parquet::columns_of(&self.open()?)?;
        let names = in_file.iter().map(|column| column.0.clone()).collect_vec();
        let mut columns = Vec::new();
        for name in self.declarable(&names, true)? {
            match in_file[places_of(&name, &names)[0]].1 {
                Some(Type::String) => columns.push((name, Evidence::new(Spelling::Text))),
                Some(of_type) => columns.push((name, Evidence::new(Spelling::Typed(of_type)))),
                None => self.leave_out(&name, "it is a list, a map, binary or of another type that recant lacks"),
            }
        }
        let (names, evidence): (Vec<String>, Vec<Evidence>) = columns.into_iter().unzip();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = read_rows(self.open()?, &self.layout(names.iter().map(|name| &**name)))?;
        Ok(names.into_iter().zip(self.gather(&mut *rows, evidence)?).collect())
    }
}

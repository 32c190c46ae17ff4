//! Guesses a CSV file's delimiter and header, with no declared columns to go by.

use itertools::Itertools;

use super::types::is_typed;
use crate::io::formats::bytes::Bytes;
use crate::io::formats::cells::is_null_word;
use crate::io::formats::csv_header::{MAX_BYTES_ABOVE, MAX_LINES_ABOVE, names_in};
use crate::io::formats::csv_records::{DELIMITERS, Gap, Record};
use crate::io::{DataError, Result};
use crate::sql::Dialect;

pub(super) struct Shape {
    pub delimiter: u8,
    pub has_header: bool,
    pub names: Vec<String>,
}

/// The names of the columns of a file with no header.
pub(in crate::io::formats) fn numbered_columns(bytes: &Bytes, dialect: &Dialect) -> Result<Vec<String>> {
    let Some(path) = &bytes.path else {
        return Err(DataError::new("a pipe needs a header here", "put a line of names first, or save it to a file"));
    };
    Shape::guess(Bytes::open(path)?.in_dialect(dialect), dialect).map(|shape| shape.names)
}

/// How many records have the usual width with this delimiter, and that width. `None` if it does not cut them.
fn agreement(records: &mut [Record], delimiter: u8) -> Option<(usize, usize)> {
    let width = |record: &mut Record| {
        record.split_as_header(delimiter);
        if record.check().is_ok() { record.width() } else { 0 }
    };
    let widths = records.iter_mut().map(width).collect_vec();
    let (count, width) =
        widths.iter().copied().filter(|&width| width > 1).counts().into_iter().map(|(w, n)| (n, w)).max()?;
    // A short table may have more lines of title than of rows.
    (2 * count > widths.len() || widths.ends_with(&[width; 2])).then_some((count, width))
}

impl Shape {
    pub fn guess(mut bytes: Bytes, dialect: &Dialect) -> Result<Shape> {
        let delimiters = dialect.delimiter.as_ref().map_or(DELIMITERS, std::slice::from_ref);
        let mut records = Vec::new();
        let mut record = Record::new(dialect);
        let mut length = 0;
        while records.len() < MAX_LINES_ABOVE
            && length < MAX_BYTES_ABOVE
            && record.read_unsplit(&mut bytes, delimiters)?
        {
            if !record.is_bare(delimiters) {
                length += record.text().len();
                records.push(record.clone());
            }
        }
        let agreeing =
            delimiters.iter().rev().filter_map(|&delimiter| Some((agreement(&mut records, delimiter)?, delimiter)));
        let (width, delimiter) = match agreeing.max_by_key(|(agreement, _)| *agreement) {
            Some(((_, width), delimiter)) => (width, delimiter),
            // One column, whose values may have commas in them.
            None => {
                let is_unused = |delimiter: &&u8| records.iter().all(|record| !record.text().contains(delimiter));
                (1, *delimiters.iter().find(is_unused).unwrap_or(&delimiters[0]))
            }
        };
        let mut rows = Vec::new();
        for record in &mut records {
            if record.split_as_header(delimiter).has_space && dialect.has_header == Some(false) {
                record.split(Gap::bare(delimiter));
            }
            if record.check().is_ok() && record.width() == width {
                rows.push(names_in(record, dialect));
            }
        }
        let Some((first, below)) = rows[title_lines(&rows)..].split_first() else {
            return Err(DataError::new("the file has no line that could be a header", "give a file with some rows"));
        };
        let has_header = dialect.has_header.unwrap_or_else(|| is_header(first, below, dialect));
        let names = if has_header { first.clone() } else { (1..=width).map(|n| format!("column{n}")).collect() };
        Ok(Shape { delimiter, has_header, names })
    }
}

/// A spreadsheet pads a title to the width of its table. The header is the first line that names each column in
/// use, but for a first one of row labels, if the lines above it are mostly empty.
fn title_lines(rows: &[Vec<String>]) -> usize {
    let is_empty = |cell: &String| cell.trim().is_empty();
    let in_use = |column: usize| rows.iter().any(|row| !is_empty(&row[column]));
    let is_full = |row: &Vec<String>| (1..row.len()).all(|column| !is_empty(&row[column]) || !in_use(column));
    let has_names = |place: &usize| !rows[*place].iter().any(|cell| is_typed(cell, &Dialect::default()));
    let is_title = |row: &Vec<String>| 2 * row.iter().filter(|cell| !is_empty(cell)).count() <= row.len().max(4);
    rows.iter().position(is_full).filter(has_names).filter(|&place| rows[..place].iter().all(is_title)).unwrap_or(0)
}

/// A line is a row if it has a number or a date, and nowhere a word above a column of those.
fn is_header(line: &[String], below: &[Vec<String>], dialect: &Dialect) -> bool {
    let heads_typed_column = |(column, cell): (usize, &String)| {
        let mut values = below.iter().map(|row| row[column].trim()).filter(|value| !value.is_empty()).peekable();
        let is_word = !is_null_word(cell.trim()) && !is_typed(cell, dialect);
        is_word && values.peek().is_some() && values.all(|value| is_typed(value, dialect))
    };
    !line.iter().any(|cell| is_typed(cell, dialect)) || line.iter().enumerate().any(heads_typed_column)
}

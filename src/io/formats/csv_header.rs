//! Finds a CSV file's header, and its delimiter with it: the first line that, cut by some delimiter, names every
//! declared column. So it needs no line after the header, which a stream may be slow to bring.

use itertools::Itertools;

use super::bytes::Bytes;
use super::cells::Cells;
use super::csv_input::row_of;
use super::csv_records::{DELIMITERS, Gap, Record};
use super::encoding::NAME_THE_ENCODING;
use super::formulas::restored;
use super::names::{partition_value, place_of, places_of};
use super::{DataError, Result};
use crate::sql::{Dialect, Layout, Type};

/// The most lines of a title, or of an export's details, that are not blank.
pub(super) const MAX_LINES_ABOVE: usize = 100;
pub(super) const MAX_BYTES_ABOVE: usize = 1 << 20;

pub(super) struct Header {
    pub gap: Gap,
    pub names: Vec<String>,
    /// Each declared column's place among the names. A partition column has none.
    pub places: Vec<Option<usize>>,
    /// A line above it that could have been a row.
    pub row_above: Option<u64>,
}

/// A line that may be the header.
struct Candidate {
    line: u64,
    gap: Gap,
    names: Vec<String>,
    columns_named: usize,
}

pub(super) fn delimiters(layout: &Layout) -> &[u8] {
    layout.dialect.delimiter.as_ref().map_or(DELIMITERS, std::slice::from_ref)
}

/// How an option spells a delimiter.
pub(super) fn spelt(delimiter: u8) -> String {
    char::from(delimiter).to_string().replace('\t', "\\t")
}

/// The cells of a record. Text that cannot be decoded is no fault yet, since it may be a title's.
pub(super) fn names_in(record: &Record, dialect: &Dialect) -> Vec<String> {
    let name = |cell| {
        let text = String::from_utf8_lossy(cell);
        restored(&text).filter(|_| !dialect.is_exact).unwrap_or(&text).to_owned()
    };
    record.cells().map(name).collect()
}

impl Header {
    /// Reads up to the end of the header. `None` if the file has nothing but blank lines.
    pub fn find(bytes: &mut Bytes, layout: &Layout) -> Result<Option<Header>> {
        let mut record = Record::new(&layout.dialect);
        let mut best = None::<Candidate>;
        let mut first_fault = None;
        let mut full_lines = Vec::new();
        let mut lines_above = 0;
        let mut bytes_above = 0;
        let mut previous = None::<Record>;
        while lines_above <= MAX_LINES_ABOVE
            && bytes_above <= MAX_BYTES_ABOVE
            && record.read_unsplit(bytes, delimiters(layout))?
        {
            if record.is_bare(delimiters(layout)) {
                continue;
            }
            (lines_above, bytes_above) = (lines_above + 1, bytes_above + record.text().len());
            for &delimiter in delimiters(layout) {
                let candidate = match Candidate::of(&mut record, delimiter, layout) {
                    Ok(candidate) => candidate,
                    Err(fault) => {
                        first_fault.get_or_insert(DataError { record: None, ..fault.at(record.line) });
                        continue;
                    }
                };
                let shape = (delimiter, record.width());
                if candidate.names_every_column(layout) {
                    let as_fatal = |error| DataError { record: None, ..error }.at(record.line);
                    bytes.text(record.text(), || "the header".into()).map_err(as_fatal)?;
                    let row_above = full_lines.iter().find(|(_, other)| *other == shape).map(|(line, _)| *line);
                    let header = Header { row_above, ..candidate.into_header(layout)? };
                    if let Some(above) = previous.filter(|above| above.line + 1 == record.line) {
                        header.check_line_above(above, layout)?;
                    }
                    return Ok(Some(header));
                }
                if record.cells().filter(|cell| !cell.is_empty()).count() * 2 > record.width() {
                    full_lines.push((record.line, shape));
                }
                if best.as_ref().is_none_or(|best| candidate.is_likelier_than(best)) {
                    best = Some(candidate);
                }
            }
            previous = Some(record.clone());
            // This is the header, with a name wrong. A stream is not waited on for a better one.
            if bytes.length.is_none()
                && best.as_ref().is_some_and(|best| 2 * best.columns_named >= layout.columns.len())
            {
                break;
            }
        }
        match (best, first_fault) {
            (Some(best), _) => best.into_header(layout).map(Some),
            (None, fault) => fault.map_or(Ok(None), Err),
        }
    }

    /// Refuses to pass over a line that is a row in all but its place, as in a file that was sorted with its header.
    /// Any title could be a row of strings, so those prove nothing.
    fn check_line_above(&self, mut above: Record, layout: &Layout) -> Result<()> {
        above.split(self.gap);
        let Ok(row) = row_of(&above, self, &mut Cells::new(layout, None), None) else {
            return Ok(());
        };
        let stored = row.iter().zip(&layout.columns).zip(&self.places).filter(|(_, place)| place.is_some());
        let mut typed = stored.filter(|((_, column), _)| column.of_type != Type::String).peekable();
        if typed.peek().is_none() || typed.any(|((value, _), _)| value.is_null()) {
            return Ok(());
        }
        let help =
            format!("move the header to the top; or, if this is no row, set 'csv.skip-lines' = '{}'", above.line);
        Err(DataError::new("this line reads as a row, but is above the header", help).at(above.line))
    }

    /// For a file with no header: the delimiter is the one that gives this record a cell for each column.
    pub fn by_position(record: &mut Record, layout: &Layout) -> Result<Option<Header>> {
        let mut fits = |delimiter: &u8| {
            record.split(Gap::bare(*delimiter));
            record.check().is_ok() && record.width() == layout.columns.len()
        };
        let delimiter = match delimiters(layout).iter().copied().filter(&mut fits).collect_vec()[..] {
            _ if layout.columns.len() == 1 => delimiters(layout)[0],
            [] => return Ok(None),
            [delimiter] => delimiter,
            [first, second, ..] => {
                let first = spelt(first);
                let second = spelt(second);
                let message =
                    format!("the delimiter is ambiguous: this row fits the table with '{first}' or '{second}'");
                return Err(
                    DataError::new(message, format!("set 'delimiter' = '{first}', or the other")).at(record.line)
                );
            }
        };
        Ok(Some(Header::of_columns(Gap::bare(delimiter), layout)))
    }

    pub fn of_columns(gap: Gap, layout: &Layout) -> Header {
        let names = layout.columns.iter().map(|column| column.name.clone()).collect();
        Header { gap, names, places: (0..layout.columns.len()).map(Some).collect(), row_above: None }
    }
}

impl Candidate {
    fn of(record: &mut Record, delimiter: u8, layout: &Layout) -> Result<Self> {
        let mut gap = record.split_as_header(delimiter);
        // A table that declares the spaces in its names keeps those in its cells too.
        if layout.columns.iter().any(|column| column.name.starts_with(' ')) {
            gap = Gap::bare(delimiter);
            record.split(gap);
        }
        record.check()?;
        let names = names_in(record, &layout.dialect);
        let columns_named = layout.columns.iter().filter(|column| !places_of(&column.name, &names).is_empty()).count();
        Ok(Candidate { line: record.line, gap, names, columns_named })
    }

    /// But for those that the file's folders give.
    fn names_every_column(&self, layout: &Layout) -> bool {
        let from_folders = layout.columns.iter().filter(|column| self.leaves_to_folders(&column.name, layout));
        self.columns_named + from_folders.count() == layout.columns.len()
    }

    fn leaves_to_folders(&self, column: &str, layout: &Layout) -> bool {
        partition_value(column, &layout.dialect).is_some() && places_of(column, &self.names).is_empty()
    }

    fn is_likelier_than(&self, earlier: &Candidate) -> bool {
        (self.columns_named, self.names.len()) > (earlier.columns_named, earlier.names.len())
            && (self.columns_named > 0 || self.line == earlier.line || !earlier.looks_like_json())
    }

    fn looks_like_json(&self) -> bool {
        self.columns_named == 0 && (self.names[0].trim_start_matches('[').starts_with('{') || self.names == ["["])
    }

    fn into_header(self, layout: &Layout) -> Result<Header> {
        let splits_it = |other: &&u8| {
            let is_within = |name: &String| name.contains(char::from(**other));
            self.columns_named == 0 && !delimiters(layout).contains(other) && self.names.iter().any(is_within)
        };
        let help = match DELIMITERS.iter().find(splits_it) {
            _ if self.looks_like_json() => "this looks like JSON; set 'format' = 'jsonl' or 'changes'".to_owned(),
            Some(&other) => format!("the file seems to need 'delimiter' = '{}'", spelt(other)),
            None if self.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) => {
                NAME_THE_ENCODING.to_owned()
            }
            None if self.columns_named > 0 => "the header must name every declared column".to_owned(),
            None => "the header must name every declared column; if there is none, set 'header' = 'false'".to_owned(),
        };
        let places = layout.columns.iter().map(|column| {
            if self.leaves_to_folders(&column.name, layout) {
                return Ok(None);
            }
            place_of(&column.name, &self.names, "the header", &help).map(Some)
        });
        let places = places.try_collect().map_err(|error: DataError| error.at(self.line))?;
        Ok(Header { gap: self.gap, names: self.names, places, row_above: None })
    }
}

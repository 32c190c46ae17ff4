//! Reads CSV with a header. It drives `csv_core` itself, because the `csv` crate's line numbers are
//! off after a blank line or a CRLF, and it lets an unclosed quote swallow the rest of the file.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use itertools::Itertools;

use super::RowReader;
use super::bytes::{Bytes, MAX_RECORD_BYTES, not_utf8, too_long};
use super::{DataError, Result, found_names, loosely_equal, read_cell};
use crate::sql::{Row, TableColumn};

pub(super) struct CsvInput {
    records: Records,
    columns: Vec<TableColumn>,
    names: Vec<String>,
    /// Once the header is read: its width, and each declared column's place in it.
    header: Option<(usize, Vec<usize>)>,
}

struct Records {
    bytes: Bytes,
    parser: Reader,
    /// The cells of the current record, back to back, and where each ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
    lines_passed: u64,
    previous_byte: u8,
    delimiter: u8,
    quoting: Quoting,
}

/// Where a byte is with respect to quotes. `csv_core` reads on past text after a closing quote, so
/// that one stray quote would silently take in the rows up to the next.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    CellStart,
    Unquoted,
    Quoted,
    AfterQuote,
    Broken,
}

impl Quoting {
    fn after(self, byte: u8, delimiter: u8) -> Quoting {
        match self {
            Quoting::Quoted if byte == b'"' => Quoting::AfterQuote,
            Quoting::Quoted | Quoting::Broken => self,
            _ if byte == delimiter || byte == b'\r' || byte == b'\n' => Quoting::CellStart,
            Quoting::CellStart | Quoting::AfterQuote if byte == b'"' => Quoting::Quoted,
            Quoting::AfterQuote => Quoting::Broken,
            _ => Quoting::Unquoted,
        }
    }
}

impl Records {
    /// Reads a record, and gives the line on which it starts.
    fn next(&mut self) -> Result<Option<u64>> {
        while let Some(&(b'\r' | b'\n')) = self.bytes.peek()?.first() {
            self.consume(1)?;
        }
        if self.bytes.peek()?.is_empty() {
            return Ok(None);
        }
        let (line, mut read, mut written) = (self.lines_passed + 1, 0, 0);
        self.width = 0;
        loop {
            let input = self.bytes.peek()?;
            // A last line break is supplied, if the file has none.
            let (is_end, input) = if input.is_empty() { (true, &b"\n"[..]) } else { (false, input) };
            let (outcome, taken, bytes, cells) =
                self.parser.read_record(input, &mut self.cells[written..], &mut self.ends[self.width..]);
            (read, written, self.width) = (read + taken, written + bytes, self.width + cells);
            self.consume(if is_end { 0 } else { taken })?;
            match outcome {
                _ if read > MAX_RECORD_BYTES => return Err(too_long().at(line)),
                _ if self.quoting == Quoting::Broken || (is_end && self.quoting == Quoting::Quoted) => {
                    let fault = if is_end { "is never closed" } else { "closes in the middle of a cell" };
                    let help = "a quoted cell ends at the delimiter, and a quote within it is written twice";
                    return Err(DataError::new(format!("a quote in this record {fault}"), help).at(line));
                }
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.cells.resize(2 * self.cells.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record | ReadRecordResult::End => return Ok(Some(line)),
            }
        }
    }

    /// Passes over bytes that were peeked at, counting CR, LF and CRLF as one line break each.
    fn consume(&mut self, length: usize) -> Result<()> {
        if length > 0 {
            for &byte in &self.bytes.peek()?[..length] {
                self.lines_passed += u64::from(byte == b'\r' || (byte == b'\n' && self.previous_byte != b'\r'));
                (self.previous_byte, self.quoting) = (byte, self.quoting.after(byte, self.delimiter));
            }
            self.bytes.consume(length);
        }
        Ok(())
    }

    fn cell(&self, index: usize) -> &[u8] {
        &self.cells[index.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[index]]
    }
}

impl CsvInput {
    pub fn new(bytes: Bytes, delimiter: u8, columns: Vec<TableColumn>) -> Self {
        let quoting = Quoting::CellStart;
        let (parser, cells, ends) = (ReaderBuilder::new().delimiter(delimiter).build(), vec![0; 1024], vec![0; 32]);
        let records =
            Records { bytes, parser, cells, ends, width: 0, lines_passed: 0, previous_byte: 0, delimiter, quoting };
        CsvInput { records, columns, names: Vec::new(), header: None }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Every cell of the latest row, declared or not.
    pub fn cells(&self) -> Result<Vec<String>> {
        let cell = |index| str::from_utf8(self.records.cell(index)).map(str::to_owned);
        (0..self.records.width).map(cell).try_collect().map_err(|_| not_utf8().at(self.records.lines_passed))
    }

    fn match_header(&mut self) -> Result<(usize, Vec<usize>)> {
        self.names =
            (0..self.records.width).map(|index| String::from_utf8_lossy(self.records.cell(index)).into()).collect();
        let names = &self.names;
        let place = |column: &TableColumn| {
            let mut places = names.iter().positions(|name| *name == column.name).collect_vec();
            if places.is_empty() {
                places.extend(names.iter().positions(|name| loosely_equal(name, &column.name)));
            }
            match places[..] {
                [place] => Ok(place),
                [] => Err(self.missing(&column.name, &names.iter().map(|name| &**name).collect_vec())),
                _ => Err(DataError::new(
                    format!("the header has `{}` more than once", column.name),
                    "rename all but one",
                )),
            }
        };
        Ok((names.len(), self.columns.iter().map(place).try_collect()?))
    }

    fn missing(&self, column: &str, names: &[&str]) -> DataError {
        let others = [(b';', ";"), (b'\t', "\\t"), (b'|', "|"), (b',', ",")];
        let splits_header =
            |byte: u8| byte != self.records.delimiter && names.iter().any(|name| name.contains(char::from(byte)));
        let help = match (others.iter().find(|(byte, _)| splits_header(*byte)), crate::sql::nearest(column, names)) {
            _ if names[0].starts_with('{') => "this looks like JSON; set 'format' = 'jsonl' or 'changes'".to_owned(),
            (Some((_, delimiter)), _) => format!("the file seems to need 'delimiter' = '{delimiter}'"),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => "the first line must be a header that names every declared column".to_owned(),
        };
        DataError::new(format!("the header has no column `{column}`; {}", found_names(names.iter().copied())), help)
    }

    fn row(&self, width: usize, places: &[usize]) -> Result<Row> {
        if self.records.width != width {
            let message = format!("this row has {} cells, but the header has {width}", self.records.width);
            return Err(DataError::new(message, "give each column a cell, and quote those that hold the delimiter"));
        }
        let mut row = Row::with_capacity(places.len());
        for (column, &place) in self.columns.iter().zip(places) {
            let text = str::from_utf8(self.records.cell(place)).map_err(|_| DataError {
                message: format!("column `{}` is not UTF-8 text", column.name),
                ..not_utf8()
            })?;
            row.push(read_cell(column, Some(text).filter(|text| !text.is_empty()))?);
        }
        Ok(row)
    }
}

impl RowReader for CsvInput {
    fn next_row(&mut self) -> Result<Option<(u64, Row)>> {
        if self.header.is_none() {
            self.records.bytes.check_start()?;
        }
        while let Some(line) = self.records.next()? {
            match &self.header {
                // In a file of one column, spaces may be a value.
                Some((2.., _)) if self.records.width == 1 && self.records.cell(0).trim_ascii().is_empty() => {}
                Some((width, places)) => {
                    return Ok(Some((line, self.row(*width, places).map_err(|error| error.at(line))?)));
                }
                None => self.header = Some(self.match_header().map_err(|error| error.at(line))?),
            }
        }
        Ok(None)
    }

    fn closing_warning(&self) -> Option<String> {
        self.header.is_none().then(|| "the file has not even a header, and is read as an empty table".to_owned())
    }
}

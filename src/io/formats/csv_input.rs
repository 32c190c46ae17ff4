//! Reads the rows of CSV.

use std::borrow::Cow;

use super::bytes::Bytes;
use super::cells::Cells;
use super::csv_header::{Header, delimiters};
use super::csv_plain::PlainLines;
use super::csv_records::{Gap, Record};
use super::encoding::Charset;
use super::{DataError, ReadyRows, Result, RowReader, joined};
use crate::sql::{Layout, Row};

/// How many rows are read at a time. They should still be in the cache when they are used.
const READY_ROWS: usize = 128;

pub(super) struct CsvInput {
    bytes: Bytes,
    pub charset: Charset,
    record: Record,
    header: Option<Header>,
    cells: Cells,
    /// Whether `,,,` may be a row of NULLs, as recant itself writes one, and not only a spreadsheet's empty row.
    allows_null_rows: bool,
    /// The line of the first that was read so.
    first_null_row: Option<u64>,
    is_empty: bool,
    /// Whether rows may be read ahead, as they may unless [`cells`](Self::cells) is wanted.
    reads_ahead: bool,
    plain: Option<PlainLines>,
    ready: ReadyRows,
}

/// Makes a row of a record that is split. `decode` gives a cell's text, and is told the name of its column.
#[inline]
pub(super) fn row_of<'a>(
    record: &'a Record,
    header: &Header,
    cells: &mut Cells,
    mut decode: impl FnMut(&'a [u8], &str) -> Result<Cow<'a, str>>,
) -> Result<Row> {
    record.check()?;
    if record.width() != header.names.len() {
        let holder = if cells.layout.dialect.has_header == Some(false) { "table" } else { "header" };
        let message = format!("this row has {} cells, but the {holder} has {}", record.width(), header.names.len());
        let help = "give each column a cell, and quote those that hold the delimiter";
        return Err(DataError::new(message, help).confined_to_record());
    }
    let mut row = Row::with_capacity(header.places.len());
    for (index, &place) in header.places.iter().enumerate() {
        let text = decode(record.cell(place), &cells.layout.columns[index].name)?;
        row.push(cells.read(index, Some(&*text).filter(|text| !text.is_empty()))?);
    }
    Ok(row)
}

impl CsvInput {
    pub fn new(bytes: Bytes, layout: &Layout) -> Self {
        CsvInput {
            cells: Cells::new(layout, bytes.path.as_deref()),
            bytes: bytes.in_dialect(&layout.dialect),
            charset: Charset::default(),
            record: Record::default(),
            header: None,
            allows_null_rows: !layout.reads_time && layout.columns.iter().all(|column| column.nullable),
            first_null_row: None,
            is_empty: false,
            reads_ahead: false,
            plain: None,
            ready: ReadyRows::new(),
        }
    }

    pub fn reading_ahead(self) -> Self {
        CsvInput { reads_ahead: true, ..self }
    }

    pub fn names(&self) -> &[String] {
        self.header.as_ref().map_or(&[], |header| &header.names)
    }

    /// Every cell of the latest row, declared or not.
    pub fn cells(&mut self) -> Result<Vec<String>> {
        let text = |cell| self.charset.decode(cell, &self.bytes, || "this".into()).map(Cow::into_owned);
        self.record.cells().map(text).collect::<Result<_>>().map_err(|error| error.at(self.record.line))
    }

    /// Reads and splits the next record, after finding the header if that is still to do.
    #[inline]
    fn read_record(&mut self) -> Result<bool> {
        let layout = &self.cells.layout;
        if self.header.is_none() && layout.dialect.has_header != Some(false) {
            self.header = Header::find(&mut self.bytes, &mut self.charset, layout)?;
            self.is_empty = self.header.is_none();
        }
        if let Some(header) = &self.header {
            return self.record.read(&mut self.bytes, header.gap);
        }
        while !self.is_empty && self.record.read_unsplit(&mut self.bytes, delimiters(layout))? {
            self.header = Header::by_position(&mut self.record, layout)?;
            self.record.split(self.header.as_ref().map_or(Gap::bare(delimiters(layout)[0]), |header| header.gap));
            if self.header.is_some() || !self.record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl RowReader for CsvInput {
    fn ready_rows(&mut self) -> Option<&mut ReadyRows> {
        if let Some(header) = self.header.as_ref().filter(|_| self.reads_ahead) {
            (self.plain, self.reads_ahead) = (PlainLines::under(header, &self.cells), false);
        }
        let CsvInput { bytes, cells, plain: Some(plain), ready, .. } = self else { return None };
        if ready.is_empty() {
            bytes.offer_lines(|line, text| {
                let (row, length) = (ready.len() < READY_ROWS).then(|| plain.read(text, cells))??;
                ready.push_back((line, row));
                Some(length)
            });
        }
        Some(ready)
    }

    fn next_row(&mut self) -> Result<Option<(u64, Row)>> {
        if let Some(ready) = self.ready_rows().and_then(ReadyRows::pop_front) {
            return Ok(Some(ready));
        }
        while self.read_record()? {
            let record = &self.record;
            let unsettled;
            let header = match &self.header {
                Some(header) => header,
                None => {
                    unsettled = Header::of_columns(Gap::bare(b','), &self.cells.layout);
                    &unsettled
                }
            };
            // In a file of one column, spaces may be a value.
            if header.names.len() > 1 && record.is_blank() && record.check().is_ok() {
                if !self.allows_null_rows || record.width() != header.names.len() {
                    continue;
                }
                self.first_null_row.get_or_insert(record.line);
            }
            let decode = |cell, name: &str| self.charset.decode(cell, &self.bytes, || format!("column `{name}`"));
            return match row_of(record, header, &mut self.cells, decode) {
                Ok(row) => Ok(Some((record.line, row))),
                Err(error) => Err(error.with_record_text(record.text()).at(record.line)),
            };
        }
        Ok(None)
    }

    fn closing_warning(&self) -> Option<String> {
        let row_above = self.header.as_ref().and_then(|header| header.row_above);
        joined([
            self.is_empty.then(|| "the file has not even a header, and is read as an empty table".to_owned()),
            row_above
                .map(|line| format!("line {line} is as wide as a row, but is above the header and was passed over")),
            self.first_null_row.map(|line| {
                format!(
                    "line {line} has only empty cells, and is a row; to pass over such lines, make a column NOT NULL"
                )
            }),
            self.charset.closing_warning(),
        ])
    }
}

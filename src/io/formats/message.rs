//! Reads messages that each hold one row, as Kafka's do.

use super::json_input::{JsonRows, Object};
use super::{DataError, Result, read_cell};
use crate::sql::{Format, Layout, Row};

pub(crate) struct MessageReader {
    layout: Layout,
    objects: JsonRows,
}

impl MessageReader {
    pub fn new(layout: &Layout) -> Result<MessageReader> {
        Ok(MessageReader { layout: layout.clone(), objects: JsonRows::new(layout) })
    }

    pub fn row(&mut self, payload: &[u8]) -> Result<Row> {
        let text = str::from_utf8(payload).map_err(|_| super::bytes::not_utf8())?;
        let columns = &self.layout.columns;
        match self.layout.format {
            Format::Text => Ok(vec![read_cell(&columns[0], Some(text))?]),
            Format::Csv => {
                let delimiter = self.layout.dialect.delimiter.unwrap_or(b',');
                let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(payload);
                let record = reader.records().flatten().next().filter(|record| record.len() == columns.len());
                let record =
                    record.ok_or_else(|| DataError::new("this is no row of the table", "give each column a cell"))?;
                columns
                    .iter()
                    .zip(&record)
                    .map(|(column, text)| read_cell(column, Some(text).filter(|text| !text.is_empty())))
                    .collect()
            }
            _ => self.objects.row(&Object::parse(text)?),
        }
    }
}

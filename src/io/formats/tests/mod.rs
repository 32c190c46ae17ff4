//! The readers, by the calls that sources make.

mod cells;
mod columns;
mod dialects;
mod members;
#[cfg(feature = "parquet")]
mod parquet;
mod plain;
mod records;

use std::io::Cursor;

use itertools::Itertools;
use tempfile::NamedTempFile;

use super::{Bytes, DataError, read_rows};
use crate::sql::{Layout, Row, Script};

fn layout(columns: &str, options: &str) -> Layout {
    let sql = format!("CREATE TABLE t ({columns}) WITH ('path' = '-' {options}); SELECT * FROM t");
    Script::parse(&sql).unwrap().tables[0].layout()
}

fn shown(row: &Row, layout: &Layout) -> String {
    let cells = row.iter().zip(&layout.columns);
    cells.map(|(value, column)| if value.is_null() { "∅".into() } else { value.to_text(column.of_type) }).join("/")
}

/// Each row, `LINE skip RECORD` for each that is passed over, and the fault that stops the reading.
fn read(bytes: Bytes, layout: &Layout) -> Vec<String> {
    let stop = |error: DataError| format!("{} stop {}; {}", error.line, error.message, error.help);
    let (mut rows, mut told) = match read_rows(bytes, layout) {
        Ok(rows) => (rows, Vec::new()),
        Err(error) => return vec![stop(error)],
    };
    while let Some(outcome) = rows.next_row().transpose() {
        told.push(match outcome {
            Ok((_, row)) => shown(&row, layout),
            Err(DataError { line, record: Some(record), .. }) => format!("{line} skip {record}"),
            Err(error) => return [told, vec![stop(error)]].concat(),
        });
    }
    told
}

fn read_file(content: impl AsRef<[u8]>, layout: &Layout) -> Vec<String> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    read(Bytes::open(file.path()).unwrap(), layout)
}

fn read_pipe(content: impl AsRef<[u8]>, layout: &Layout) -> Vec<String> {
    read(Bytes::stream(Box::new(Cursor::new(content.as_ref().to_vec()))), layout)
}

/// Asserts the `rows`, and then a fault of the whole file whose text has each of the `parts`.
#[track_caller]
fn assert_stops(told: &[String], rows: &[&str], parts: &[&str]) {
    let (fault, before) = told.split_last().unwrap();
    assert!(before == rows && fault.contains(" stop ") && parts.iter().all(|part| fault.contains(part)), "{told:#?}");
}

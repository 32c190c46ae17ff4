//! From bytes to typed rows, whatever brought the bytes.

mod bytes;
mod csv_input;
mod json_input;
mod message;
#[cfg_attr(not(feature = "parquet"), path = "no_parquet.rs")]
mod parquet;
mod timed_file;

pub(super) use bytes::{Bytes, Lines, file_name};
pub(super) use json_input::{JsonRows, Object, text_of};
pub(super) use message::MessageReader;
pub(crate) use parquet::ParquetWriter;
pub(crate) use timed_file::{RawRow, TimedFile};

use super::{DataError, Result, found_names, quoted};
use crate::sql::{Format, Layout, Row};

pub(super) trait RowReader: Send {
    /// The next row, with its line.
    fn next_row(&mut self) -> Result<Option<(u64, Row)>>;

    fn closing_warning(&self) -> Option<String>;
}

/// Reads plain rows. `changes` are not those.
pub(super) fn read_rows(bytes: Bytes, layout: &Layout) -> Result<Box<dyn RowReader>> {
    Ok(match layout.format {
        Format::Csv => {
            Box::new(csv_input::CsvInput::new(bytes, layout.dialect.delimiter.unwrap_or(b','), layout.columns.clone()))
        }
        Format::Text | Format::Parquet => return Err(DataError::new("this format cannot be read yet", "use CSV")),
        _ => Box::new(json_input::JsonInput::new(Lines::new(bytes), layout)),
    })
}

/// Reads one cell of a row. `None` is NULL.
fn read_cell(column: &crate::sql::TableColumn, text: Option<&str>) -> Result<crate::sql::Value> {
    let (name, of_type) = (&column.name, column.of_type);
    match text {
        None if column.nullable => Ok(crate::sql::Value::Null),
        None => {
            Err(DataError::new(format!("column `{name}` has no value"), "fill it in, or take NOT NULL off the column"))
        }
        Some(text) => of_type.parse(text).ok_or_else(|| {
            let help = format!("expected {}; or declare the column STRING and use TRY_CAST", of_type.expectation());
            DataError::new(format!("column `{name}`: cannot read {} as {of_type}", quoted(text)), help)
        }),
    }
}

/// Whether a name in a file is a column's, but for case and surrounding spaces.
fn loosely_equal(in_file: &str, declared: &str) -> bool {
    in_file.trim().eq_ignore_ascii_case(declared)
}

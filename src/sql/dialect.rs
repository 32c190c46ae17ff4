//! How a table's rows are written down: its format, and the options that say how to read that.

use std::path::Path;

use sqlparser::tokenizer::Span;

use super::TableColumn;
use super::error::{Result, SqlError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    JsonLines,
    Changes,
    Text,
    Parquet,
    Debezium,
}

impl Format {
    /// The values of `'format'`.
    pub(super) const NAMED: &[(&str, Format)] = &[
        ("csv", Format::Csv),
        ("jsonl", Format::JsonLines),
        ("json", Format::JsonLines),
        ("changes", Format::Changes),
        ("text", Format::Text),
        ("parquet", Format::Parquet),
        ("debezium-json", Format::Debezium),
    ];
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn format_of(path: &Path) -> Option<Format> {
    match &*extension(path) {
        "csv" | "tsv" => Some(Format::Csv),
        "jsonl" | "ndjson" | "json" => Some(Format::JsonLines),
        "changes" => Some(Format::Changes),
        "parquet" => Some(Format::Parquet),
        _ => None,
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Dialect {
    pub delimiter: Option<u8>,
}

impl Dialect {
    /// The options that a sink may have too.
    pub(super) const COMMON: &[&str] = &["delimiter", "csv.field-delimiter"];
    pub(super) const OF_INPUTS: &[&str] = &[];

    /// Takes an option, and says whether it is one of a dialect's. `span` is its value's.
    pub(super) fn set(&mut self, key: &str, value: &str, span: Span, _columns: &[TableColumn]) -> Result<bool> {
        match key {
            "delimiter" | "csv.field-delimiter" => match value.replace("\\t", "\t").as_bytes() {
                &[byte] if !b"\"\r\n".contains(&byte) => self.delimiter = Some(byte),
                _ => {
                    return Err(
                        SqlError::new(span, "a delimiter is one ASCII character").help("for instance ';' or '\\t'")
                    );
                }
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// What the name of a file adds to this.
    pub fn for_file(&self, path: &Path) -> Dialect {
        Dialect { delimiter: self.delimiter.or((extension(path) == "tsv").then_some(b'\t')) }
    }
}

/// All that a reader is told of its table.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub columns: Vec<TableColumn>,
    /// The indexes of those that hold a time, which no row may lack.
    pub required: Vec<usize>,
    pub format: Format,
    /// Whether the table says so, and not only a file's name.
    pub names_its_format: bool,
    pub dialect: Dialect,
}

//! Writes the rows that could not be read, each with its place and what was wrong.

use std::io::{self, Write};

use serde::Serialize;

use super::DataError;

#[derive(Serialize)]
struct Skipped<'a> {
    input: &'a str,
    file: &'a str,
    line: Option<u64>,
    error: &'a str,
    record: Option<&'a str>,
}

pub(crate) fn write_skipped(output: &mut dyn Write, input: &str, error: &DataError) -> io::Result<()> {
    let line = Some(error.line).filter(|line| *line > 0);
    let record = error.record.as_deref();
    serde_json::to_writer(&mut *output, &Skipped { input, file: &error.file, line, error: &error.message, record })?;
    writeln!(output)
}

//! What stands for Parquet in a build without it.

use std::io::{self, Write};

use super::{Bytes, DataError, Result, RowReader};
use crate::data::Cell;
use crate::sql::{Layout, Type};

const LEFT_OUT: &str = "this recant was built without Parquet";
const WAY_OUT: &str = "build it with `--features parquet`";

pub(super) fn read_rows(_: Bytes, _: &Layout) -> Result<Box<dyn RowReader>> {
    Err(DataError::new(LEFT_OUT, WAY_OUT))
}

pub(super) fn columns_of(_: &Bytes) -> Result<Vec<(String, Option<Type>)>> {
    Err(DataError::new(LEFT_OUT, WAY_OUT))
}

pub(crate) enum ParquetWriter {}

impl ParquetWriter {
    pub fn new(_: Box<dyn Write + Send>, _: &[(String, Type)]) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, format!("{LEFT_OUT}; {WAY_OUT}")))
    }

    pub fn write<'a>(&mut self, _: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        match *self {}
    }

    pub fn finish(self) -> io::Result<()> {
        match self {}
    }
}

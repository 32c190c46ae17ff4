//! Parquet, through the `parquet` crate's column readers and writers.

mod output;

pub(crate) use output::ParquetWriter;

const MICROS_PER_DAY: i64 = 86_400_000_000;

//! Opens a Parquet file, and keeps a damaged one from taking the process down.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use parquet::errors::ParquetError;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::Type as Field;

use crate::io::formats::bytes::{Bytes, unreadable};
use crate::io::{DataError, EXPECTS_PANIC, Result};

const TAIL_BYTES: usize = 8;
const MAX_DEPTH: usize = 100;
/// The crate reads a schema by recursion, with no limit. A level takes a few bytes of the footer.
const STACK_PER_FOOTER_BYTE: usize = 1 << 10;
const STACK_BYTES: std::ops::RangeInclusive<usize> = 2 << 20..=1 << 30;

fn damaged(why: impl std::fmt::Display) -> DataError {
    let help = "it may be damaged, cut short or still being written; write it again, unencrypted";
    DataError::new(
        format!("cannot read it as Parquet: {}", why.to_string().trim_start_matches("Parquet error: ")),
        help,
    )
}

/// Runs a call into the crate, whose decoders panic on some damaged input.
pub(super) fn guarded<T>(read: impl FnOnce() -> std::result::Result<T, ParquetError>) -> Result<T> {
    EXPECTS_PANIC.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    EXPECTS_PANIC.set(false);
    outcome.map_err(|_| damaged("its parts contradict each other"))?.map_err(damaged)
}

pub(super) fn open(bytes: &Bytes) -> Result<(File, ParquetMetaData)> {
    let Some(path) = &bytes.path else {
        return Err(DataError::new("Parquet is read from its end, so not from a pipe", "save it, and give its path"));
    };
    let file = File::open(path).map_err(unreadable)?;
    let footer_bytes = guarded(|| {
        let tail = file.get_bytes(file.len().saturating_sub(TAIL_BYTES as u64), TAIL_BYTES)?;
        Ok(FooterTail::try_from(&tail[..])?.metadata_length())
    })?;
    let read_footer = || {
        let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file))?;
        if is_deeper(metadata.file_metadata().schema(), MAX_DEPTH) {
            let message = format!("its columns are nested deeper than the limit of {MAX_DEPTH}");
            return Err(DataError::new(message, "write it again with flatter columns"));
        }
        Ok(metadata)
    };
    let stack_bytes =
        footer_bytes.saturating_mul(STACK_PER_FOOTER_BYTE).clamp(*STACK_BYTES.start(), *STACK_BYTES.end());
    let metadata = thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, read_footer);
        reader.map_err(unreadable)?.join().unwrap_or_else(|_| Err(damaged("its footer is damaged")))
    })?;
    Ok((file, metadata))
}

fn is_deeper(field: &Field, depth: usize) -> bool {
    field.is_group() && (depth == 0 || field.get_fields().iter().any(|inner| is_deeper(inner, depth - 1)))
}

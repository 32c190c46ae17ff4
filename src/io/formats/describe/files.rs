//! The files that are described as one table, and their rows one after another.

use std::path::{Path, PathBuf};

use crate::io::formats::{Bytes, file_name, read_rows};
use crate::io::{DataError, Listing, Result};
use crate::sql::{Dialect, Layout, Row};

/// There is at least one.
pub(super) fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let files = match Listing::of(path) {
        Listing::File(file) => vec![file],
        listing => listing.files()?,
    };
    if files.is_empty() {
        return Err(DataError::new("there is no file here", "check the path"));
    }
    Ok(files)
}

pub(super) fn open(file: &Path, dialect: &Dialect) -> Result<Bytes> {
    let bytes = Bytes::open_alone(file)?.in_dialect(dialect);
    match bytes.path {
        Some(_) => Ok(bytes),
        None => Err(DataError::new("a pipe cannot be read twice", "save some of it to a file, and describe that")),
    }
}

/// Gives `see` each row of each file, with the file and the line.
pub(super) fn for_each_row(files: &[PathBuf], layout: &Layout, mut see: impl FnMut(Row, &Path, u64)) -> Result<()> {
    for file in files {
        let layout = Layout { dialect: layout.dialect.for_file(file), ..layout.clone() };
        let mut read = || {
            let mut rows = read_rows(open(file, &layout.dialect)?, &layout)?;
            while let Some((line, row)) = rows.next_row()? {
                see(row, file, line);
            }
            Ok(())
        };
        read().map_err(|error: DataError| error.in_file(&file_name(file)))?;
    }
    Ok(())
}

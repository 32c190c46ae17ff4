//! Opens an input, and reads it in pieces of bounded size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{DataError, Result};

/// The longest line of JSON, or record of CSV.
pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;

pub(crate) struct Bytes {
    reader: BufReader<Counted>,
    /// The length of a regular file. A pipe has none.
    pub length: Option<u64>,
    pub position: Arc<AtomicU64>,
}

struct Counted(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

fn unreadable(error: io::Error) -> DataError {
    DataError::new(
        format!("cannot read it: {error}"),
        "check the table's 'path', which is relative to the query file, or --input",
    )
}

/// How messages name an input.
pub(crate) fn file_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub(super) fn too_long() -> DataError {
    let message = format!("this record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
    DataError::new(message, "check for an unclosed quote, and that records end in line breaks")
}

pub(super) fn not_utf8() -> DataError {
    DataError::new("this is not UTF-8 text", "save the file as UTF-8")
}

impl Bytes {
    pub fn open(path: &Path) -> Result<Bytes> {
        let (reader, metadata): (Box<dyn Read + Send>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), same_file::Handle::stdin().and_then(|stdin| stdin.as_file().metadata()))
        } else {
            let file = File::open(path).map_err(unreadable)?;
            let metadata = file.metadata();
            (Box::new(file), metadata)
        };
        let length = metadata.ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let position = Arc::new(AtomicU64::new(0));
        Ok(Bytes {
            reader: BufReader::with_capacity(1 << 16, Counted(reader, Arc::clone(&position))),
            length,
            position,
        })
    }

    /// Bytes that come when they will, as a socket's do.
    pub fn stream(reader: Box<dyn Read + Send>) -> Bytes {
        let position = Arc::new(AtomicU64::new(0));
        Bytes {
            reader: BufReader::with_capacity(1 << 16, Counted(reader, Arc::clone(&position))),
            length: None,
            position,
        }
    }

    /// Opens a file that no table names.
    pub fn open_alone(path: &Path) -> Result<Bytes> {
        let mut bytes = Bytes::open(path);
        let readable = bytes.as_mut().map_err(|error| error.clone()).and_then(|bytes| bytes.peek().map(drop));
        readable.and(bytes).map_err(|error| DataError { help: "check the path".into(), ..error })
    }

    /// Passes over a byte-order mark, and refuses by name what is plainly not UTF-8 text.
    pub fn check_start(&mut self) -> Result<()> {
        let (kind, help) = match self.peek()? {
            [0xef, 0xbb, 0xbf, ..] => {
                self.consume(3);
                return Ok(());
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] => ("UTF-16 or binary", "save it as UTF-8 text"),
            [0x1f, 0x8b, ..] => ("compressed", "unpack it, or pipe it in with `gunzip -c` and the path `-`"),
            [b'P', b'K', 3, 4, ..] => ("a zip archive or a spreadsheet", "export it as CSV"),
            [b'P', b'A', b'R', b'1', 0x15, ..] => ("Parquet", "export it as CSV or JSON Lines"),
            _ => return Ok(()),
        };
        Err(DataError::new(format!("the file is {kind}"), help))
    }

    /// The bytes that come next; none at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8]> {
        self.reader.fill_buf().map_err(unreadable)
    }

    #[inline]
    pub fn consume(&mut self, length: usize) {
        self.reader.consume(length);
    }
}

/// The lines of a file that are not blank.
pub(crate) struct Lines {
    bytes: Bytes,
    buffer: Vec<u8>,
    pub number: u64,
}

impl Lines {
    pub fn new(bytes: Bytes) -> Self {
        Lines { bytes, buffer: Vec::new(), number: 0 }
    }

    /// The next line, with its number.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        if self.number == 0 {
            self.bytes.check_start()?;
        }
        loop {
            self.buffer.clear();
            let mut limited = self.bytes.reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1);
            if limited.read_until(b'\n', &mut self.buffer).map_err(unreadable)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if self.buffer.len() > MAX_RECORD_BYTES {
                return Err(too_long().at(self.number));
            }
            if !self.buffer.trim_ascii().is_empty() {
                let line = str::from_utf8(self.buffer.trim_ascii_end()).map_err(|_| not_utf8().at(self.number))?;
                return Ok(Some((self.number, line)));
            }
        }
    }
}

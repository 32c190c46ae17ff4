//! Whether an input's files are as a checkpoint knew them, or have only grown since.
//!
//! The digest of an input is that of each file's length and bytes in turn. With it go the number of files and the length
//! of the last, so that the same digest can be taken of an input that has grown. Format 1 has the digest alone.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io;
use std::path::{Path, PathBuf};

use twox_hash::XxHash64;

use crate::codec::{Fingerprint, hash_next};
use crate::io::Listing;

/// How many bytes may be hashed in search of the length that format 1 does not give, which takes about a second.
const SEARCH_BYTES: u64 = 4 << 30;
/// The longest file that is searched, since it is held in memory.
const LONGEST_SEARCHED: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Same,
    /// Bytes were appended to its last file, or files were added after that one.
    Grown,
    Other,
    /// It is not the same, and a checkpoint of format 1 does not show whether it has only grown.
    Unknown,
}

pub(super) struct Contents {
    table: String,
    files: Vec<HashedInput>,
    digest: String,
}

struct HashedInput {
    path: PathBuf,
    length: u64,
    /// Of the files before it, and of those with this one.
    before: XxHash64,
    through: u64,
}

fn spelled(digest: u64) -> String {
    format!("#{digest:016x}")
}

/// The name of an input's term.
pub(super) fn term_of(table: &str) -> String {
    format!("input `{table}`")
}

/// Goes on from `before` with a file that is taken to end at `length`.
fn hash_file(before: &XxHash64, input: impl io::Read, length: u64) -> io::Result<XxHash64> {
    let mut hasher = before.clone();
    hasher.write(&length.to_le_bytes());
    hash_next(&mut hasher, input, length)?;
    Ok(hasher)
}

impl Contents {
    pub fn read(table: &str, path: &Path) -> io::Result<Contents> {
        let paths = Listing::of(path).files().ok().filter(|files| !files.is_empty() || path.exists());
        let mut hasher = XxHash64::with_seed(0);
        let mut files = Vec::new();
        // Reading a named pipe would use it up.
        for path in paths.ok_or(io::ErrorKind::NotFound)?.into_iter().filter(|path| path.is_file()) {
            let file = File::open(&path)?;
            let length = file.metadata()?.len();
            let through = hash_file(&hasher, file, length)?;
            files.push(HashedInput { path, length, before: hasher, through: through.finish() });
            hasher = through;
        }
        Ok(Contents { table: table.to_owned(), files, digest: spelled(hasher.finish()) })
    }

    fn extent_term(&self) -> String {
        format!("extent of {}", term_of(&self.table))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let last_length = self.files.last().map_or(0, |file| file.length);
        let extent = format!("{} {last_length}", self.files.len());
        Fingerprint::default().with(term_of(&self.table), &self.digest).with(self.extent_term(), extent)
    }

    /// `earlier` are a checkpoint's terms.
    pub fn compare(&self, earlier: &Fingerprint) -> io::Result<Comparison> {
        let Some(digest) = earlier.get(&term_of(&self.table)).filter(|digest| *digest != self.digest) else {
            return Ok(Comparison::Same);
        };
        if !digest.starts_with('#') {
            return Ok(Comparison::Other);
        }
        let Some(extent) = earlier.get(&self.extent_term()) else {
            return Ok(if self.search_for(digest)? { Comparison::Grown } else { Comparison::Unknown });
        };
        let Some((last, length)) = self.last_of(extent) else { return Ok(Comparison::Other) };
        let hasher = hash_file(&last.before, File::open(&last.path)?, length)?;
        Ok(if spelled(hasher.finish()) == digest { Comparison::Grown } else { Comparison::Other })
    }

    /// The file that was last, and the length that it had, if it is still as long.
    fn last_of(&self, extent: &str) -> Option<(&HashedInput, u64)> {
        let (files, length) = extent.split_once(' ')?;
        let last = self.files.get(files.parse::<usize>().ok()?.checked_sub(1)?)?;
        let length = length.parse().ok()?;
        (length <= last.length).then_some((last, length))
    }

    /// Whether the input had this digest when it ended with an earlier file or line. A file's length is hashed first,
    /// so each line that is tried costs a pass over the file, and the search is bounded.
    fn search_for(&self, digest: &str) -> io::Result<bool> {
        if self.files.iter().any(|file| spelled(file.through) == digest) {
            return Ok(true);
        }
        let mut budget = SEARCH_BYTES;
        for file in self.files.iter().rev().take_while(|file| file.length <= LONGEST_SEARCHED) {
            let bytes = fs::read(&file.path)?;
            for line_end in memchr::memrchr_iter(b'\n', &bytes) {
                let length = line_end as u64 + 1;
                let Some(left) = budget.checked_sub(length) else { return Ok(false) };
                budget = left;
                let mut hasher = file.before.clone();
                hasher.write(&length.to_le_bytes());
                hasher.write(&bytes[..=line_end]);
                if spelled(hasher.finish()) == digest {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

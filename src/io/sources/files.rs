//! A folder or a pattern as one input: its files in order of name.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

use super::item::{Items, next_of_part, read_items};
use crate::data::Scale;
use crate::ingest::{Item, Part};
use crate::io::formats::{Bytes, file_name};
use crate::io::{DataError, Result};
use crate::sql::{Format, Table};

/// A `'path'` that may stand for several files.
pub(crate) enum Listing {
    File(PathBuf),
    Folder(PathBuf),
    /// Below this folder.
    Pattern(PathBuf, glob::Pattern),
}

/// Files that are still being written, or are about the data, begin like this. `_day=1` is a partition.
fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='))
}

const BY_COMPONENT: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

impl Listing {
    pub fn of(path: &Path) -> Listing {
        let exists = |folder: &&Path| folder.as_os_str().is_empty() || folder.exists();
        let folder = path.ancestors().find(exists).unwrap_or(Path::new(""));
        let rest = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
        match glob::Pattern::new(&rest).ok().filter(|_| rest.contains(['*', '?', '['])) {
            Some(pattern) => Listing::Pattern(folder.to_owned(), pattern),
            None if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                Listing::Folder(path.to_owned())
            }
            None => Listing::File(path.to_owned()),
        }
    }

    /// Whether a file at this path, which need not exist yet, would be read.
    pub fn would_hold(&self, path: &Path) -> bool {
        let (Listing::Folder(folder) | Listing::Pattern(folder, _) | Listing::File(folder)) = self;
        let path = resolved(path);
        let folder = resolved(folder);
        path.strip_prefix(folder).is_ok_and(|rest| self.takes(rest))
    }

    /// Whether it would, or one of its files is a link to that.
    pub fn takes_in(&self, path: &Path) -> bool {
        let is_same = |file: &PathBuf| same_file::is_same_file(file, path).unwrap_or(false);
        let is_linked = || self.files().is_ok_and(|files| files.iter().any(is_same));
        match self {
            // A device or a pipe can be both read and written.
            Listing::File(_) => !path.exists() && self.would_hold(path),
            _ => self.would_hold(path) || (path.is_file() && is_linked()),
        }
    }

    /// `rest` is a path below its folder.
    fn takes(&self, rest: &Path) -> bool {
        match self {
            Listing::Pattern(_, pattern) => pattern.matches_path_with(rest, BY_COMPONENT),
            _ => !rest.ancestors().any(is_hidden),
        }
    }

    /// Those that are there now.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let (root, depth) = match self {
            Listing::File(path) => return Ok(Vec::from_iter(path.exists().then(|| path.clone()))),
            Listing::Pattern(root, pattern) if !pattern.as_str().contains("**") => {
                (root, Path::new(pattern.as_str()).components().count())
            }
            Listing::Folder(root) | Listing::Pattern(root, _) => (root, usize::MAX),
        };
        let mut files = Vec::new();
        let mut folders = vec![(PathBuf::new(), 1)];
        let mut trees = vec![resolved(root)];
        while let Some((below, level)) = folders.pop() {
            let folder = Path::new(".").join(root).join(&below);
            let unlisted = |error: std::io::Error| {
                DataError::new(format!("cannot list it: {error}"), "check the table's 'path', or --input")
                    .in_file(&file_name(&root.join(&below)))
            };
            // In order, so that of two links to one folder it is always the same that is followed.
            let entries: Vec<_> = folder.read_dir().and_then(Iterator::collect).map_err(unlisted)?;
            for entry in entries.into_iter().sorted_by_key(std::fs::DirEntry::file_name) {
                let rest = below.join(entry.file_name());
                if !entry.path().is_dir() {
                    if self.takes(&rest) {
                        files.push(root.join(rest));
                    }
                    continue;
                }
                if level >= depth || (depth == usize::MAX && is_hidden(&rest)) {
                    continue;
                }
                if depth == usize::MAX && entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                    // A link into what is listed anyway repeats its files, and one to a folder above makes a circle.
                    let target = resolved(&entry.path());
                    if trees.iter().any(|tree| target.starts_with(tree) || tree.starts_with(&target)) {
                        continue;
                    }
                    trees.push(target);
                }
                folders.push((rest, level + 1));
            }
        }
        files.sort();
        Ok(files)
    }
}

/// With links and dots taken out of the part that exists.
fn resolved(path: &Path) -> PathBuf {
    let whole = Path::new(".").join(path);
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(whole.strip_prefix(known).ok()?));
    whole.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

/// The table as it reads one of its files, whose name may say the format.
pub(super) fn table_of_file(table: &Table, path: &Path) -> Result<Table> {
    let mut own = table.clone();
    own.redirect(path.to_owned());
    if (own.format() == Format::Changes) == (table.format() == Format::Changes) {
        return Ok(own);
    }
    let help = "name the table's 'format', or choose the files with a pattern such as *.csv";
    Err(DataError::new("`changes` and plain rows cannot be one input", help).in_file(&file_name(path)))
}

/// With how many of its bytes have been read.
type OpenFile = (Box<dyn Items>, Arc<Part>, Arc<AtomicU64>);

pub(super) struct Files {
    table: Table,
    unread: std::vec::IntoIter<PathBuf>,
    current: Option<OpenFile>,
    scales: (Option<Scale>, Option<Scale>),
    warnings: Vec<String>,
    bytes_passed: u64,
    pub position: Arc<AtomicU64>,
    pub length: u64,
}

impl Files {
    pub fn new(table: &Table, listing: &Listing) -> Result<Files> {
        let files = listing.files()?;
        if files.is_empty() {
            let help =
                "check the table's 'path', which is relative to the query file; 'follow' = 'true' waits for files";
            return Err(DataError::new("there is no file here", help));
        }
        Ok(Files {
            table: table.clone(),
            length: files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum(),
            unread: files.into_iter(),
            current: None,
            scales: (None, None),
            warnings: Vec::new(),
            bytes_passed: 0,
            position: Arc::default(),
        })
    }

    fn open(&mut self, path: &Path) -> Result<()> {
        let bytes = Bytes::open(path)?;
        let position = Arc::clone(&bytes.position);
        let items = read_items(bytes, &table_of_file(&self.table, path)?, false)?;
        self.current = Some((items, Part::named(file_name(path)), position));
        Ok(())
    }
}

impl Items for Files {
    fn next_item(&mut self) -> Result<Option<Item>> {
        loop {
            if let Some((items, part, position)) = &mut self.current {
                let item = next_of_part(&mut **items, part, &self.table)?;
                let read = position.load(Ordering::Relaxed);
                self.position.store(self.bytes_passed + read, Ordering::Relaxed);
                let (valid, arrival) = items.scales();
                for (known, own) in [(&mut self.scales.0, valid), (&mut self.scales.1, arrival)] {
                    if let Some(own) = own.filter(|own| known.get_or_insert(*own) != own) {
                        let message = format!("its times are {own}, unlike those of the files before it");
                        return Err(DataError::new(message, "write them all alike").in_file(&part.name));
                    }
                }
                if item.is_some() {
                    return Ok(item);
                }
                self.warnings.extend(items.closing_warning().map(|warning| format!("in {}, {warning}", part.name)));
                (self.bytes_passed, self.current) = (self.bytes_passed + read, None);
            }
            let Some(path) = self.unread.next() else { return Ok(None) };
            self.open(&path).map_err(|error| error.in_file(&file_name(&path)))?;
        }
    }

    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        self.scales
    }

    fn closing_warning(&self) -> Option<String> {
        let more = self.warnings.len().checked_sub(1)?;
        Some(
            [self.warnings[0].clone()]
                .into_iter()
                .chain((more > 0).then(|| format!("likewise in {more} more")))
                .join("; "),
        )
    }
}

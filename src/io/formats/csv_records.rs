//! Cuts CSV into records and cells. The `csv` crate will not do: it miscounts lines after a blank one or a CRLF,
//! lets a stray quote silently take in the rows up to the next, and cannot try another delimiter on a line.

use super::bytes::{Bytes, without_end};
use super::{DataError, Result};
use crate::sql::Dialect;

/// The delimiters that are tried where none is given, likeliest first.
pub(super) const DELIMITERS: &[u8] = b",;\t|";
const MAX_CELLS: usize = 1_000_000;

/// What stands between cells.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub has_space: bool,
}

impl Gap {
    pub fn bare(delimiter: u8) -> Gap {
        Gap { delimiter, has_space: false }
    }
}

/// Where a byte is with respect to quotes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Quoting {
    #[default]
    CellStart,
    AfterDelimiter,
    Unquoted,
    Quoted,
    AfterQuote,
    Broken,
    /// After the escape character.
    EscapeInQuoted,
    EscapeInUnquoted,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub line: u64,
    /// As the file has it.
    raw: Vec<u8>,
    /// Unless the cells are in `raw` as they stand: those, with one byte after each.
    unquoted: Vec<u8>,
    is_plain: bool,
    ends: Vec<usize>,
    quoting: Quoting,
    /// Whether a line end stands where it is neither quoted nor escaped.
    has_bare_line_end: bool,
    /// Whether a cell that is not quoted has a quote after a backslash, and whether one has a quote after none.
    has_backslash_quote: bool,
    has_bare_quote: bool,
    escape: Option<u8>,
    names_its_escape: bool,
    allows_comments: bool,
    skipped_lines: u64,
}

fn has_line_end(text: &[u8]) -> bool {
    memchr::memchr2(b'\r', b'\n', text).is_some()
}

impl Record {
    pub fn new(dialect: &Dialect) -> Record {
        Record {
            escape: dialect.escape.filter(|&escape| escape != b'"'),
            names_its_escape: dialect.escape.is_some(),
            allows_comments: dialect.allows_comments,
            skipped_lines: dialect.skipped_lines,
            ..Record::default()
        }
    }

    /// Splits text that should be one record.
    #[cfg(any(feature = "kafka", test))]
    pub fn of(text: &[u8], gap: Gap, dialect: &Dialect) -> Record {
        let mut record = Record { raw: text.to_vec(), ..Record::new(dialect) };
        record.unquote(0, |byte| byte == gap.delimiter, gap.has_space);
        record
    }

    /// Reads the next record that is not a blank line or a comment, and says whether there was one.
    #[inline]
    pub fn read(&mut self, bytes: &mut Bytes, gap: Gap) -> Result<bool> {
        if !self.read_first_line(bytes)? {
            return Ok(false);
        }
        self.split(gap);
        self.read_other_lines(bytes, |byte| byte == gap.delimiter, gap.has_space).map(|()| true)
    }

    /// As [`read`](Self::read), while it is unknown which of the `delimiters` to [`split`](Self::split) by.
    pub fn read_unsplit(&mut self, bytes: &mut Bytes, delimiters: &[u8]) -> Result<bool> {
        if !self.read_first_line(bytes)? {
            return Ok(false);
        }
        let is_delimiter = |byte| delimiters.contains(&byte);
        self.unquote(0, is_delimiter, false);
        self.read_other_lines(bytes, is_delimiter, false).map(|()| true)
    }

    #[inline]
    fn read_first_line(&mut self, bytes: &mut Bytes) -> Result<bool> {
        loop {
            self.raw.clear();
            let Some(line) = bytes.read_line(&mut self.raw)? else { return Ok(false) };
            self.line = line;
            let is_comment = self.allows_comments && self.raw.starts_with(b"#");
            if !self.text().is_empty() && !is_comment && line > self.skipped_lines {
                return Ok(true);
            }
        }
    }

    #[inline]
    fn read_other_lines(
        &mut self,
        bytes: &mut Bytes,
        is_delimiter: impl Fn(u8) -> bool,
        has_space: bool,
    ) -> Result<()> {
        while matches!(self.quoting, Quoting::Quoted | Quoting::EscapeInQuoted | Quoting::EscapeInUnquoted) {
            let done = self.text().len();
            let at_start = |error: DataError| if error.line > 0 { error.at(self.line) } else { error };
            if bytes.read_line(&mut self.raw).map_err(at_start)?.is_none() {
                break;
            }
            self.unquote(done, &is_delimiter, has_space);
        }
        Ok(())
    }

    /// Cuts it into cells anew.
    #[inline]
    pub fn split(&mut self, gap: Gap) {
        let text = without_end(&self.raw);
        if gap.has_space || memchr::memchr2(b'"', self.escape.unwrap_or(b'"'), text).is_some() {
            return self.unquote(0, |byte| byte == gap.delimiter, gap.has_space);
        }
        (self.is_plain, self.quoting) = (true, Quoting::Unquoted);
        self.has_backslash_quote = false;
        self.ends.clear();
        self.ends.extend((0..text.len()).filter(|&place| text[place] == gap.delimiter).take(MAX_CELLS));
        self.ends.push(text.len());
    }

    /// Cuts the text into cells, going on from where its first `done` bytes left off.
    fn unquote(&mut self, done: usize, is_delimiter: impl Fn(u8) -> bool, has_space: bool) {
        if done == 0 {
            (self.is_plain, self.quoting) = (false, Quoting::CellStart);
            self.has_bare_line_end = false;
            self.has_backslash_quote = false;
            self.has_bare_quote = false;
            self.unquoted.clear();
            self.ends.clear();
        }
        self.ends.pop();
        for &byte in &without_end(&self.raw)[done..] {
            let (quoting, is_kept) = match self.quoting {
                Quoting::EscapeInQuoted | Quoting::EscapeInUnquoted => {
                    // Before any other byte it stays, since writers that escape only quotes leave `C:\temp` as it is.
                    let is_special = matches!(byte, b'"' | b'\r' | b'\n') || is_delimiter(byte);
                    if let Some(escape) = self.escape.filter(|&escape| !is_special && byte != escape) {
                        self.unquoted.push(escape);
                    }
                    (if self.quoting == Quoting::EscapeInQuoted { Quoting::Quoted } else { Quoting::Unquoted }, true)
                }
                Quoting::Quoted if Some(byte) == self.escape => (Quoting::EscapeInQuoted, false),
                Quoting::Quoted if byte == b'"' => (Quoting::AfterQuote, false),
                Quoting::Quoted => (Quoting::Quoted, true),
                Quoting::Broken => break,
                _ if is_delimiter(byte) => {
                    if self.ends.len() < MAX_CELLS {
                        self.ends.push(self.unquoted.len());
                    }
                    (Quoting::AfterDelimiter, true)
                }
                Quoting::AfterDelimiter if has_space && byte == b' ' => (Quoting::CellStart, false),
                Quoting::CellStart | Quoting::AfterDelimiter if byte == b'"' => (Quoting::Quoted, false),
                Quoting::AfterQuote if byte == b'"' => (Quoting::Quoted, true),
                Quoting::AfterQuote => (Quoting::Broken, false),
                _ if Some(byte) == self.escape => (Quoting::EscapeInUnquoted, false),
                _ => {
                    match byte {
                        b'"' if self.unquoted.ends_with(b"\\") => self.has_backslash_quote = true,
                        b'"' => self.has_bare_quote = true,
                        b'\r' | b'\n' => self.has_bare_line_end = true,
                        _ => {}
                    }
                    (Quoting::Unquoted, true)
                }
            };
            self.quoting = quoting;
            if is_kept {
                self.unquoted.push(byte);
            }
        }
        self.ends.push(self.unquoted.len());
    }

    /// Refuses a record whose quotes are wrong, or that has too many cells.
    #[inline]
    pub fn check(&self) -> Result<()> {
        let fault = match self.quoting {
            Quoting::Quoted | Quoting::EscapeInQuoted => "is never closed",
            Quoting::Broken => "closes in the middle of a cell",
            Quoting::EscapeInUnquoted => {
                let error = DataError::new("this record ends with the escape character", "write that character twice");
                return Err(error.confined_to_record());
            }
            // Beside a bare quote, as in JSON that was put in a cell as it stood, the backslash is part of the text.
            _ if self.has_backslash_quote && !self.has_bare_quote && !self.names_its_escape => {
                let message = "a backslash in this record may be text, or may escape the quote after it";
                let help = r#"set 'csv.escape-character' = '\' if it escapes, or 'csv.escape-character' = '"' if not"#;
                return Err(DataError::new(message, help).confined_to_record());
            }
            _ if self.width() > MAX_CELLS => {
                let message = format!("this record has more cells than the limit of {MAX_CELLS}");
                return Err(DataError::new(message, "check that records end in line breaks"));
            }
            _ => return Ok(()),
        };
        let help = "a quoted cell ends at the delimiter, and a quote within it is written twice";
        let error = self.with_likely_option(DataError::new(format!("a quote in this record {fault}"), help));
        // Over several lines, there is no telling how many rows the quote has taken in.
        Err(if has_line_end(self.text()) { error } else { error.confined_to_record() })
    }

    /// Adds to a fault of this record the option that its text seems to call for, if there is one.
    pub fn with_likely_option(&self, mut error: DataError) -> DataError {
        let is_escape = |pair: &[u8]| pair[0] == b'\\' && (pair[1] == b'"' || DELIMITERS.contains(&pair[1]));
        if error.help.contains("'csv.") {
            return error;
        }
        if self.raw.starts_with(b"#") && !self.allows_comments {
            error.help += "; if this line is a comment, set 'csv.allow-comments' = 'true'";
        } else if !self.names_its_escape && self.raw.windows(2).any(is_escape) {
            error.help += r"; if a backslash escapes what follows it, set 'csv.escape-character' = '\'";
        }
        error
    }

    /// Whether text that was taken as one record is several.
    #[cfg(any(feature = "kafka", test))]
    pub fn has_unquoted_line_end(&self) -> bool {
        self.has_bare_line_end
    }

    #[inline]
    pub fn text(&self) -> &[u8] {
        without_end(&self.raw)
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn cell(&self, index: usize) -> &[u8] {
        let cells = if self.is_plain { &self.raw } else { &self.unquoted };
        &cells[index.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1)..self.ends[index]]
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|index| self.cell(index))
    }

    /// Whether no cell has anything but spaces.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim_ascii().is_empty())
    }

    /// Whether it is [blank](Self::is_blank) whichever of these is its delimiter.
    pub fn is_bare(&self, delimiters: &[u8]) -> bool {
        self.text().iter().all(|byte| byte.is_ascii_whitespace() || delimiters.contains(byte))
    }

    /// Splits it as a header: spaces belong to the delimiter if one follows each, as in `a, b, c`.
    pub fn split_as_header(&mut self, delimiter: u8) -> Gap {
        self.split(Gap::bare(delimiter));
        let has_space =
            self.width() > 1 && self.cells().enumerate().all(|(index, cell)| cell.starts_with(b" ") == (index > 0));
        let gap = Gap { delimiter, has_space };
        self.split(gap);
        gap
    }
}

//! The last record of a connection or a followed file, when its writer was stopped in the middle of it.
//!
//! A reader of live bytes gives each record as soon as it is whole. So whatever it gives after the bytes have ended
//! had no line end, or was not finished. This needs no knowledge of encodings, quotes or compression.

use std::sync::{Arc, Mutex};

use super::item::Items;
use crate::data::Scale;
use crate::ingest::{Content, Item};
use crate::io::{DataError, Result, quoted};
use crate::locking::lock;
use crate::sql::{Format, Table};

/// How much of a cut line is kept to be shown.
const MAX_KEPT_BYTES: usize = 1 << 16;

/// How some bytes have ended, shared by what reads them and what reads their records.
#[derive(Clone, Default)]
pub(super) struct Ending(Arc<Mutex<LastLine>>);

#[derive(Default)]
struct LastLine {
    text: Vec<u8>,
    /// Whether the bytes so far have an odd number of quotes, so that a line end may be within a cell of CSV.
    is_in_quotes: bool,
    /// Why the bytes have ended, if they have, and in a way that may cut a line.
    cause: Option<&'static str>,
}

impl Ending {
    /// Takes note of bytes that have been read.
    pub fn pass(&self, bytes: &[u8]) {
        let LastLine { text, is_in_quotes, .. } = &mut *lock(&self.0);
        *is_in_quotes ^= memchr::memchr_iter(b'"', bytes).count() % 2 == 1;
        let mut rest = bytes;
        if let Some(line_end) = memchr::memrchr2(b'\r', b'\n', bytes) {
            text.clear();
            rest = &bytes[line_end + 1..];
        }
        text.extend_from_slice(&rest[..rest.len().min(MAX_KEPT_BYTES - text.len())]);
    }

    /// `cause` is a clause, such as "the connection closed".
    pub fn end(&self, cause: &'static str) {
        lock(&self.0).cause = Some(cause);
    }
}

/// Items, of which one that was cut is set aside whatever the table's 'on-error'. Its writer is at fault and not its
/// content, and what follows from other writers is sound.
pub(super) struct WholeItems {
    items: Box<dyn Items>,
    ending: Ending,
    /// Whether a record's own text shows that it is whole, as the closing brace of JSON does.
    has_closed_records: bool,
    /// Whether these are all the items of their source.
    is_only: bool,
    holds_changes: bool,
    has_given: bool,
    is_over: bool,
}

impl WholeItems {
    pub fn new(items: Box<dyn Items>, ending: Ending, table: &Table, is_only: bool) -> WholeItems {
        WholeItems {
            items,
            ending,
            has_closed_records: !matches!(table.format(), Format::Csv | Format::Text),
            is_only,
            holds_changes: table.format() == Format::Changes,
            has_given: false,
            is_over: false,
        }
    }

    /// Whether a fault of the whole input, found at its end, is that its last record is unfinished.
    fn is_due_to_cut(&self, last_line: &LastLine) -> bool {
        if self.is_only && (self.holds_changes || !self.has_given) {
            // Its `changes` never said that they are over, or nothing of it could be read.
            return false;
        }
        // The search for a header of CSV also reads to the end, when there is none.
        self.has_closed_records || last_line.is_in_quotes || !last_line.text.is_empty()
    }
}

impl Items for WholeItems {
    fn next_item(&mut self) -> Result<Option<Item>> {
        if self.is_over {
            return Ok(None);
        }
        let next = self.items.next_item();
        let last_line = lock(&self.ending.0);
        let Some(cause) = last_line.cause else {
            self.has_given = true;
            return next;
        };
        let text = String::from_utf8_lossy(&last_line.text).into_owned();
        let (line, message) = match next {
            Ok(Some(item)) if !self.has_closed_records => {
                (item.place.line, format!("{cause} before the end of the line {}", quoted(&text)))
            }
            Err(error) if error.record.is_none() && !self.is_due_to_cut(&last_line) => {
                return Err(error);
            }
            Err(error) => {
                self.is_over = error.record.is_none();
                (error.line, format!("{cause} in the middle of a record, at {}: {}", quoted(&text), error.message))
            }
            whole => return whole,
        };
        let error = DataError { record: Some(text), ..DataError::new(message, "end each record with a line break") };
        Ok(Some(Item::at_line(line, Content::Unreadable(Box::new(error)))))
    }

    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        self.items.scales()
    }

    fn closing_warning(&self) -> Option<String> {
        self.items.closing_warning()
    }
}

//! Cuts JSON into its objects, whether they have a line each, are in an array, or are spread over lines.

use super::bytes::{Bytes, MAX_RECORD_BYTES, too_long};
use super::json_member::MemberRows;
use super::json_object::Nesting;
use super::{DataError, Result};

pub(super) struct JsonRecords {
    bytes: Bytes,
    /// If the rows are within a member.
    member: Option<MemberRows>,
    record: Vec<u8>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    /// Each line is a record, so one that is broken does not spoil the next.
    AmongLines,
    /// In the others, a record ends where its brackets do.
    AmongValues,
    BeforeElement,
    AfterElement,
}

pub(super) fn starts_like_json(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    start.strip_prefix(b"[").unwrap_or(start).trim_ascii_start().starts_with(b"{")
}

/// Gives the byte that comes next, without taking it.
pub(super) fn skip_spaces(bytes: &mut Bytes, skips_line_ends: bool) -> Result<Option<u8>> {
    let is_skipped = |byte: u8| byte == b' ' || byte == b'\t' || (skips_line_ends && byte.is_ascii_whitespace());
    loop {
        let input = bytes.peek()?;
        let spaces = input.iter().take_while(|&&byte| is_skipped(byte)).count();
        let next = input.get(spaces).copied();
        bytes.consume(spaces);
        if next.is_some() || spaces == 0 {
            return Ok(next);
        }
    }
}

impl JsonRecords {
    /// The `keys` lead to the array of rows, if the outermost objects are not those.
    pub fn new(bytes: Bytes, keys: Option<Vec<String>>) -> Self {
        let member = keys.filter(|keys| !keys.is_empty()).map(MemberRows::new);
        JsonRecords { bytes, member, record: Vec::new(), place: Place::Start }
    }

    /// The latest record.
    #[inline]
    pub fn text(&self) -> Result<&str> {
        let record = self.record.trim_ascii();
        self.bytes.text(record, || "this".into()).map_err(|error| error.with_record_text(record))
    }

    /// Goes on to the next record, and gives the line on which it starts.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<u64>> {
        loop {
            self.record.clear();
            if let Some(member) = &mut self.member {
                return member.next(&mut self.bytes, &mut self.record);
            }
            match self.place {
                Place::Start => return self.first(),
                Place::AmongLines => match self.bytes.read_line(&mut self.record)? {
                    Some(_) if self.record.trim_ascii().is_empty() => {}
                    line => return Ok(line),
                },
                _ => return self.next_value(),
            }
        }
    }

    fn first(&mut self) -> Result<Option<u64>> {
        let first = skip_spaces(&mut self.bytes, true)?;
        let line = self.bytes.lines_passed + 1;
        let Some(first) = first else { return Ok(None) };
        self.bytes.consume(1);
        self.record.push(first);
        let second = if matches!(first, b'[' | b'{') { skip_spaces(&mut self.bytes, false)? } else { None };
        match (first, second) {
            (b'[', None | Some(b'{' | b']' | b'\r' | b'\n')) => {
                self.record.clear();
                self.place = Place::BeforeElement;
                self.next_value()
            }
            (b'{', Some(b'\r' | b'\n')) => {
                self.place = Place::AmongValues;
                self.read_value(line)
            }
            _ => {
                self.place = Place::AmongLines;
                self.bytes.read_line(&mut self.record).map(|_| Some(line))
            }
        }
    }

    fn next_value(&mut self) -> Result<Option<u64>> {
        loop {
            let next = skip_spaces(&mut self.bytes, true)?;
            let line = self.bytes.lines_passed + 1;
            let fault = |message, help| Err(DataError::new(message, help).at(line));
            self.place = match (self.place, next) {
                (Place::AmongValues, None) => return Ok(None),
                (_, None) => return fault("the file ends within an array", "it may be cut short; close it with `]`"),
                (Place::AmongValues, Some(b'[')) | (Place::AfterElement, Some(b',')) => Place::BeforeElement,
                (Place::BeforeElement | Place::AfterElement, Some(b']')) => Place::AmongValues,
                (Place::AmongValues, Some(b'{')) => return self.read_value(line),
                (Place::AmongValues, _) => return fault("this is no JSON object", "remove what follows the last one"),
                (Place::AfterElement, _) | (_, Some(b',' | b'}')) => {
                    return fault(
                        "this is no JSON array",
                        "write one comma between two elements, and `]` after the last",
                    );
                }
                _ => {
                    self.place = Place::AfterElement;
                    return self.read_value(line);
                }
            };
            self.bytes.consume(1);
        }
    }

    /// Reads the rest of the value that the record begins, and not a byte more if it is in brackets.
    fn read_value(&mut self, line: u64) -> Result<Option<u64>> {
        let mut nesting = Nesting::default();
        self.record.iter().try_for_each(|&byte| nesting.pass(byte))?;
        loop {
            let input = self.bytes.peek()?;
            let mut end = None;
            for (index, &byte) in input.iter().enumerate() {
                if nesting.is_outside() && matches!(byte, b',' | b']') {
                    end = Some(index);
                    break;
                }
                nesting.pass(byte).map_err(|error| error.at(line))?;
                if nesting.is_outside() && matches!(byte, b'}' | b']') {
                    end = Some(index + 1);
                    break;
                }
            }
            if input.is_empty() {
                let help = "it may be cut short; check its brackets and quotes";
                return Err(DataError::new("the file ends within this JSON value", help).at(line));
            }
            let taken = end.unwrap_or(input.len());
            self.record.extend_from_slice(&input[..taken]);
            self.bytes.consume(taken);
            if self.record.len() > MAX_RECORD_BYTES {
                return Err(too_long().at(line));
            }
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

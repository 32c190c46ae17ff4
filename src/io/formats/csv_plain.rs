//! Reads the lines of CSV that hold no surprise, as nearly all do, straight from the buffer. It never fails, and settles
//! nothing: any other line is left for [`csv_input`](super::csv_input).

use super::cells::Cells;
use super::csv_header::Header;
use crate::sql::{Row, Type, Value};

/// So many always fit in 64 bits.
const MOST_DIGITS: usize = 18;

pub(super) struct PlainLines {
    delimiter: u8,
    /// A quote, if there is no other.
    escape: u8,
    /// For each of a line's cells: the declared column that it is of, if any.
    columns: Vec<Option<(usize, Type)>>,
    width: usize,
}

/// The whole number that `text` begins with, and its length.
#[inline(always)]
fn integer(text: &[u8]) -> Option<(i64, usize)> {
    text.first_chunk().and_then(|&bytes| short_integer(bytes)).or_else(|| any_integer(text))
}

/// One of up to seven digits, all at once: a loop over them would mispredict where they end.
#[inline(always)]
fn short_integer(bytes: [u8; 8]) -> Option<(i64, usize)> {
    let in_each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let digits = u64::from_le_bytes(bytes) ^ in_each(b'0');
    // The top bit of each byte above 9. A carry spoils only those after the first such.
    let length = ((digits.wrapping_add(in_each(0x7f - 9)) | digits) & in_each(0x80)).trailing_zeros() / 8;
    (1..8).contains(&length).then(|| {
        let ones = digits << (8 * (8 - length));
        let twos = (10 * (ones & 0x00ff_00ff_00ff_00ff)) + (ones >> 8 & 0x00ff_00ff_00ff_00ff);
        let fours = (100 * (twos & 0x0000_ffff_0000_ffff)) + (twos >> 16 & 0x0000_ffff_0000_ffff);
        ((10_000 * (fours & 0xffff_ffff) + (fours >> 32)).cast_signed(), length as usize)
    })
}

fn any_integer(text: &[u8]) -> Option<(i64, usize)> {
    let sign = usize::from(*text.first()? == b'-');
    let mut number = 0_i64;
    let mut length = sign;
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        (number, length) = (number.wrapping_mul(10).wrapping_add(digit.into()), length + 1);
    }
    (1..=MOST_DIGITS).contains(&(length - sign)).then(|| (if sign == 0 { number } else { -number }, length))
}

impl PlainLines {
    pub fn under(header: &Header, cells: &Cells) -> Option<PlainLines> {
        let delimiter = header.gap.delimiter;
        let mut columns = vec![None; header.names.len()];
        for (index, &place) in header.places.iter().enumerate() {
            if columns.get_mut(place?)?.replace((index, cells.layout.columns[index].of_type)).is_some() {
                return None;
            }
        }
        let is_clear = !header.gap.has_space && !matches!(delimiter, b'-' | b'0'..=b'9');
        let escape = cells.layout.dialect.escape.unwrap_or(b'"');
        (is_clear && escape != b'-').then_some(PlainLines { delimiter, escape, columns, width: header.places.len() })
    }

    /// The row of the first line of `text`, and that line's length with its end.
    #[inline]
    pub fn read(&self, text: &[u8], cells: &Cells) -> Option<(Row, usize)> {
        let is_blank = |byte: &u8| *byte == self.delimiter || matches!(byte, b' ' | b'\t' | b'\x0c');
        if matches!(text.iter().find(|byte| !is_blank(byte))?, b'\r' | b'\n' | b'#') {
            return None;
        }
        let mut row = Row::with_capacity(self.width);
        let mut rest = text;
        row.extend((0..self.width).map(|_| Value::Integer(0)));
        let ends_cell = |byte: u8| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        for (place, column) in self.columns.iter().enumerate() {
            if place > 0 {
                rest = rest.strip_prefix(&[self.delimiter])?;
            }
            if let &Some((index, of_type @ (Type::Int | Type::BigInt))) = column
                && let Some((number, length)) = integer(rest)
                && ends_cell(*rest.get(length)?)
                && (of_type == Type::BigInt || i32::try_from(number).is_ok())
            {
                row[index].set_integer(number);
                rest = &rest[length..];
                continue;
            }
            let cell;
            (cell, rest) = rest.split_at(memchr::memchr3(self.delimiter, b'\n', b'\r', rest)?);
            if cell.starts_with(b"'") || cell.iter().any(|&byte| byte == b'"' || byte == self.escape) {
                return None;
            }
            if let &Some((index, _)) = column {
                row[index] = cells.read_usual(index, str::from_utf8(cell).ok()?)?;
            }
        }
        let after = rest.strip_prefix(b"\n").or_else(|| rest.strip_prefix(b"\r\n"))?;
        Some((row, text.len() - after.len()))
    }
}

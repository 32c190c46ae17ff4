//! Makes values of cells' text. What one cell leaves open, such as the order of day and month, is settled once
//! for the whole file: by an option, by an earlier cell, or by reading ahead.

use std::path::{Path, PathBuf};

use super::bytes::Bytes;
use super::instants::{Readings, likely_epoch};
use super::numbers::{may_have_thousands_point, plain, separator_shown, value_of};
use super::{DataError, Result, as_strings, quoted, read_rows};
use crate::sql::{Format, Layout, Type, Value};

/// How far to look for a reason not to take `1.234` as it stands. A clean file may have none, and is not to be
/// read twice for that.
const ROWS_AGAINST_PRESUMPTION: usize = 10_000;

pub(super) struct Cells {
    pub layout: Layout,
    /// Where the file can be read ahead.
    path: Option<PathBuf>,
    decimal_separator: Option<u8>,
    /// Whether a number such as `1.234` was read as it stands, with no separator known.
    has_presumed_point: bool,
    is_day_first: Option<bool>,
    /// Whether an option changes how ISO 8601 is read.
    has_own_times: bool,
}

/// Whether this is how some program writes that a number, a time or a truth value is missing.
pub(super) fn is_null_word(word: &str) -> bool {
    ["", "NA", "N/A", "#N/A", "NULL", "None", "\\N"].iter().any(|null| word.eq_ignore_ascii_case(null))
}

fn boolean(word: &str) -> Option<Value> {
    let is_among = |words: [&str; 3]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    let is_true = is_among(["t", "y", "yes"]);
    (is_true || is_among(["f", "n", "no"])).then_some(Value::Boolean(is_true))
}

impl Cells {
    pub fn new(layout: &Layout, path: Option<&Path>) -> Cells {
        let dialect = &layout.dialect;
        Cells {
            layout: layout.clone(),
            path: path.map(Path::to_owned),
            decimal_separator: dialect.decimal_separator,
            has_presumed_point: false,
            is_day_first: dialect.is_day_first,
            has_own_times: dialect.has_zone() || dialect.time_pattern.is_some(),
        }
    }

    /// Reads a cell of the column at `index`. `None` is NULL.
    #[inline]
    pub fn read(&mut self, index: usize, text: Option<&str>) -> Result<Value> {
        let Some(text) = text else { return self.null(index) };
        self.parse(index, text).map_or_else(|| self.read_leniently(index, text), Ok)
    }

    /// A cell that is empty and may be, or is spelt as usual. This settles nothing.
    #[inline]
    pub fn read_usual(&self, index: usize, text: &str) -> Option<Value> {
        if text.is_empty() {
            self.layout.columns[index].nullable.then_some(Value::Null)
        } else {
            self.parse(index, text)
        }
    }

    #[inline]
    fn parse(&self, index: usize, text: &str) -> Option<Value> {
        let of_type = self.layout.columns[index].of_type;
        let is_usual = match of_type {
            Type::Double | Type::Decimal { .. } => self.decimal_separator == Some(b'.'),
            Type::Date | Type::Timestamp => !self.has_own_times,
            _ => true,
        };
        is_usual.then(|| of_type.parse(text))?
    }

    /// Reads a value that its format spells in one way only, as JSON does a number.
    #[inline]
    pub fn read_literal(&mut self, index: usize, text: &str) -> Result<Value> {
        match self.layout.columns[index].of_type {
            of_type if of_type.is_number() => {
                of_type.parse(text).or_else(|| value_of(text, of_type)).ok_or_else(|| self.misfit(index, text))
            }
            _ => self.read(index, Some(text)),
        }
    }

    #[inline]
    fn null(&self, index: usize) -> Result<Value> {
        let column = &self.layout.columns[index];
        if column.nullable {
            return Ok(Value::Null);
        }
        let help = "fill it in, or take NOT NULL off the column";
        Err(DataError::new(format!("column `{}` has no value", column.name), help).confined_to_record())
    }

    fn read_leniently(&mut self, index: usize, text: &str) -> Result<Value> {
        let word = text.trim();
        let value = match self.layout.columns[index].of_type {
            of_type if of_type.is_number() => self.number(index, word)?,
            of_type if of_type.is_instant() => self.instant(index, word)?.map(Value::Integer),
            Type::Boolean => boolean(word),
            _ => None,
        };
        match value {
            Some(value) => Ok(value),
            None if is_null_word(word) => self.null(index),
            None => Err(self.misfit(index, text)),
        }
    }

    fn misfit(&self, index: usize, text: &str) -> DataError {
        let (name, of_type) = (&self.layout.columns[index].name, self.layout.columns[index].of_type);
        let option = match text.trim().parse().ok().and_then(|number: f64| likely_epoch(number as i64)) {
            _ if !of_type.is_instant() => String::new(),
            Some(epoch) => format!("for a number such as this, set 'timestamp-format' = '{epoch}'; "),
            None => "set 'timestamp-format' to its pattern, as in 'dd.MM.yy HH:mm'; ".to_owned(),
        };
        let help = format!("expected {}; {option}or declare the column STRING and use TRY_CAST", of_type.expectation());
        DataError::new(format!("column `{name}`: cannot read {} as {of_type}", quoted(text)), help).confined_to_record()
    }

    fn fault(&self, index: usize, word: &str, what: &str, help: &str) -> DataError {
        DataError::new(format!("column `{}`: {} {what}", self.layout.columns[index].name, quoted(word)), help)
    }

    fn number(&mut self, index: usize, word: &str) -> Result<Option<Value>> {
        let of_type = self.layout.columns[index].of_type;
        if let Some(value) = of_type.parse(word)
            && (!word.contains('.') || self.takes_point_in(word))
        {
            return Ok(Some(value));
        }
        let [with_point, with_comma] = [b'.', b','].map(|separator| plain(word, separator));
        let value = |plain: &Option<String>| value_of(plain.as_ref()?, of_type);
        let (with_point, with_comma, are_alike) = (value(&with_point), value(&with_comma), with_point == with_comma);
        if are_alike || (with_point.is_none() && with_comma.is_none()) {
            return Ok(with_point);
        }
        let help = "say how this file writes fractions, with 'decimal-separator' = '.' or 'decimal-separator' = ','";
        if self.decimal_separator.is_none() {
            self.decimal_separator = separator_shown(word, of_type).or_else(|| self.separator_ahead(usize::MAX));
            if self.has_presumed_point && self.decimal_separator == Some(b',') {
                let what = "comes in a file with decimal commas, but an earlier number was read as having a point";
                return Err(self.fault(index, word, what, help));
            }
        }
        let Some(separator) = self.decimal_separator else {
            return Err(self.fault(index, word, "is ambiguous: it may have decimals or thousands", help));
        };
        let Some(value) = (if separator == b'.' { with_point } else { with_comma }) else {
            let what = format!("is no {of_type} with this file's decimal separator, '{}'", char::from(separator));
            // One stray comma may have been taken for the rule, and then the rows that follow are not at fault.
            let is_certain = separator == b'.' || self.layout.dialect.decimal_separator.is_some();
            let fault = self.fault(index, word, &what, help);
            return Err(if is_certain { fault.confined_to_record() } else { fault });
        };
        Ok(Some(value))
    }

    /// Whether the point in a plain number is a decimal one.
    fn takes_point_in(&mut self, word: &str) -> bool {
        if self.decimal_separator.is_none() {
            if !may_have_thousands_point(word) {
                self.decimal_separator = Some(b'.');
            } else if !self.has_presumed_point {
                self.decimal_separator = self.separator_ahead(ROWS_AGAINST_PRESUMPTION);
                self.has_presumed_point = self.decimal_separator.is_none();
            }
        }
        self.decimal_separator != Some(b',')
    }

    fn separator_ahead(&self, most_rows: usize) -> Option<u8> {
        // In other formats a number proper always has a point, which says nothing of those within strings.
        (self.layout.format == Format::Csv).then(|| self.find_in_file(most_rows, Type::is_number, separator_shown))?
    }

    fn instant(&mut self, index: usize, word: &str) -> Result<Option<i64>> {
        let dialect = &self.layout.dialect;
        let readings = Readings::of(word, self.layout.columns[index].of_type, dialect);
        if readings.day_first == readings.month_first {
            return Ok(readings.day_first);
        }
        let order_shown = |text: &str, of_type| Readings::of(text, of_type, dialect).order_shown();
        self.is_day_first = (self.is_day_first.or(readings.order_shown()))
            .or_else(|| self.find_in_file(usize::MAX, Type::is_instant, order_shown));
        let help = "say which comes first, with 'timestamp-format' = 'day-first' or 'timestamp-format' = 'month-first'";
        let (micros, first) = match self.is_day_first {
            Some(true) => (readings.day_first, "day"),
            Some(false) => (readings.month_first, "month"),
            None => return Err(self.fault(index, word, "is ambiguous: its day or its month may come first", help)),
        };
        micros.map(Some).ok_or_else(|| {
            let fault = self.fault(index, word, &format!("is no date in this file, which has the {first} first"), help);
            // If the data showed both orders, then the dates that were read in one of them are in doubt too.
            if dialect.is_day_first.is_some() { fault.confined_to_record() } else { fault }
        })
    }

    /// Reads the file again from its start, until a cell of a type that is wanted shows something.
    fn find_in_file<T>(
        &self,
        most_rows: usize,
        is_wanted: fn(Type) -> bool,
        shown: impl Fn(&str, Type) -> Option<T>,
    ) -> Option<T> {
        let Layout { columns, format, dialect, .. } = &self.layout;
        let layout = as_strings(columns.iter().map(|column| &*column.name), *format, dialect);
        let mut rows = read_rows(Bytes::open(self.path.as_ref()?).ok()?, &layout).ok()?;
        for _ in 0..most_rows {
            let row = match rows.next_row() {
                Err(DataError { record: Some(_), .. }) => continue,
                // The reading proper reports a fault when it comes to it.
                row => row.ok()??.1,
            };
            let found = row.iter().zip(columns).find_map(|(value, column)| match value {
                Value::String(text) if is_wanted(column.of_type) => shown(text.trim(), column.of_type),
                _ => None,
            });
            if found.is_some() {
                return found;
            }
        }
        None
    }
}

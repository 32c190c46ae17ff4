//! Guesses each column's type from all its values, and the options that those need.

use super::Describer;
use super::times::is_named_like_a_time;
use crate::io::Result;
use crate::io::formats::cells::is_null_word;
use crate::io::formats::instants::{Readings, likely_epoch};
use crate::io::formats::numbers::plain;
use crate::sql::{Dialect, Type};

/// What a file's format says of a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    /// Nothing, as in CSV.
    Any,
    /// It has strings, which may be times but are not meant as numbers.
    Text,
    /// It has no strings.
    Literal,
    Typed(Type),
}

/// Whether all values so far can be read one way, and whether they can the other: with a point or with a comma,
/// with the day first or with the month.
#[derive(Clone, Copy)]
struct Fit {
    either: [bool; 2],
    /// Whether it matters which.
    differs: bool,
}

#[derive(Clone)]
pub(super) struct Evidence {
    pub spelling: Spelling,
    pub has_values: bool,
    is_boolean: bool,
    integers: Fit,
    numbers: Fit,
    /// Whether some number is not as SQL spells it.
    has_unusual_numbers: bool,
    dates: Fit,
    instants: Fit,
    /// The `'timestamp-format'` by which every value is a likely time.
    epoch: Option<&'static str>,
}

/// Whether a cell is a number or a time.
pub(super) fn is_typed(cell: &str, dialect: &Dialect) -> bool {
    let readings = Readings::of(cell.trim(), Type::Timestamp, dialect);
    readings.day_first.or(readings.month_first).is_some()
        || b".,".iter().any(|&mark| plain(cell.trim(), mark).is_some())
}

impl Fit {
    fn see<T: PartialEq>(&mut self, readings: impl FnOnce() -> [Option<T>; 2]) {
        if self.is_possible() {
            let readings = readings();
            self.differs |= readings[0] != readings[1];
            self.either = [0, 1].map(|way| self.either[way] && readings[way].is_some());
        }
    }

    fn is_possible(self) -> bool {
        self.either != [false; 2]
    }
}

/// The way in which most columns alone can be read, and whether that is only the `usual` one, for lack of any.
/// `None` if it does not matter.
fn way_shown(fits: impl Iterator<Item = Fit> + Clone, usual: usize) -> Option<(usize, bool)> {
    let fits = fits.filter(|fit| fit.differs && fit.is_possible());
    let votes = [[true, false], [false, true]].map(|alone| fits.clone().filter(|fit| fit.either == alone).count());
    let way = if votes[1 - usual] > votes[usual] { 1 - usual } else { usual };
    fits.clone().next().map(|_| (way, votes == [0, 0]))
}

impl Evidence {
    pub fn new(spelling: Spelling) -> Evidence {
        let fit = Fit { either: [true; 2], differs: false };
        Evidence {
            spelling,
            has_values: false,
            is_boolean: true,
            integers: fit,
            numbers: fit,
            has_unusual_numbers: false,
            dates: fit,
            instants: fit,
            epoch: None,
        }
    }

    pub fn see(&mut self, text: &str, dialect: &Dialect) {
        let word = text.trim();
        if is_null_word(word) {
            return;
        }
        let epoch = word.parse().ok().and_then(likely_epoch);
        self.epoch = epoch.filter(|_| !self.has_values || self.epoch == epoch);
        self.has_values = true;
        if matches!(self.spelling, Spelling::Typed(_)) {
            return;
        }
        self.is_boolean &= word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
        // A postal code or a long identifier would lose digits as a number.
        let digits = word.trim_start_matches('-');
        let is_code = digits.bytes().all(|byte| byte.is_ascii_digit())
            && ((digits.len() > 1 && digits.starts_with('0')) || word.parse::<i64>().is_err());
        let as_number = |of_type: Type| match of_type.parse(word) {
            _ if is_code => [None, None],
            Some(value) if !word.contains('.') => [Some(value.clone()), Some(value)],
            _ => [b'.', b','].map(|separator| of_type.parse(&plain(word, separator)?)),
        };
        self.integers.see(|| as_number(Type::BigInt));
        self.numbers.see(|| as_number(Type::Double));
        self.has_unusual_numbers |= self.numbers.is_possible() && Type::Double.parse(word).is_none();
        let as_instant = |of_type: Type| {
            let readings = Readings::of(word, of_type, dialect);
            [readings.day_first, readings.month_first]
        };
        self.dates.see(|| {
            if word.contains(':') || dialect.epoch_unit.is_some() { [None; 2] } else { as_instant(Type::Date) }
        });
        self.instants.see(|| as_instant(Type::Timestamp));
    }

    /// `separator` and `order` are the ways in which the file is read.
    fn best_type(&self, separator: usize, order: usize, dialect: &Dialect) -> Type {
        let has_numbers = self.spelling != Spelling::Text;
        let separator = if self.spelling == Spelling::Literal { 0 } else { separator };
        // With an option for times that are numbers, any number is one.
        let is_instant = self.instants.either[order] && (dialect.epoch_unit.is_none() || !self.numbers.is_possible());
        match self.spelling {
            Spelling::Typed(of_type) => of_type,
            _ if !self.has_values => Type::String,
            _ if self.is_boolean && has_numbers => Type::Boolean,
            _ if is_instant && self.dates.either[order] => Type::Date,
            _ if is_instant => Type::Timestamp,
            _ if has_numbers && self.integers.either[separator] => Type::BigInt,
            _ if has_numbers && self.numbers.either[separator] => Type::Double,
            _ => Type::String,
        }
    }
}

impl Describer<'_> {
    pub(super) fn settle_types(&mut self, columns: &[(String, Evidence)]) -> Result<()> {
        let (separator, order) = (self.settle_separator(columns)?, self.settle_order(columns)?);
        let typed =
            |(name, evidence): &(String, Evidence)| (name.clone(), evidence.best_type(separator, order, &self.dialect));
        self.found.columns = columns.iter().map(typed).collect();
        self.settle_epoch(columns)
    }

    fn settle_separator(&mut self, columns: &[(String, Evidence)]) -> Result<usize> {
        if let Some(separator) = self.dialect.decimal_separator {
            return Ok(usize::from(separator == b','));
        }
        let spelt = columns.iter().map(|column| &column.1).filter(|evidence| evidence.spelling == Spelling::Any);
        if !spelt.clone().any(|evidence| evidence.has_unusual_numbers && evidence.numbers.is_possible()) {
            return Ok(0);
        }
        let usual = usize::from(self.dialect.delimiter == Some(b';'));
        let Some((way, is_guess)) = way_shown(spelt.map(|evidence| evidence.numbers), usual) else { return Ok(0) };
        if is_guess {
            self.found.notes.push("The decimal separator is a guess: 1,234 may have decimals or thousands.".to_owned());
        }
        self.set("decimal-separator", [".", ","][way]).map(|()| way)
    }

    fn settle_order(&mut self, columns: &[(String, Evidence)]) -> Result<usize> {
        if self.has_time_format() {
            return Ok(usize::from(self.dialect.is_day_first == Some(false)));
        }
        let Some((way, is_guess)) = way_shown(columns.iter().map(|column| column.1.instants), 0) else { return Ok(0) };
        if is_guess {
            self.found
                .notes
                .push("The order of day and month is a guess: every date fits 'month-first' too.".to_owned());
        }
        self.set("timestamp-format", ["day-first", "month-first"][way]).map(|()| way)
    }

    fn has_time_format(&self) -> bool {
        self.dialect.is_day_first.is_some() || self.dialect.epoch_unit.is_some() || self.dialect.time_pattern.is_some()
    }

    /// Makes timestamps of the integers that, by their names and sizes, count from 1970.
    fn settle_epoch(&mut self, columns: &[(String, Evidence)]) -> Result<()> {
        let given = Dialect::EPOCHS.iter().find(|epoch| Some(epoch.1) == self.dialect.epoch_unit).map(|epoch| epoch.0);
        let mut chosen = given;
        for (index, (name, evidence)) in columns.iter().enumerate() {
            let Some(epoch) = evidence.epoch.filter(|_| given.is_some() || is_named_like_a_time(name)) else {
                continue;
            };
            if !self.has_time_format() {
                self.set("timestamp-format", epoch)?;
                chosen = Some(epoch);
            }
            if chosen == Some(epoch) {
                self.found.columns[index].1 = Type::Timestamp;
            }
        }
        Ok(())
    }
}

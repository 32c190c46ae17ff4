//! Guesses each column's type from all its values, and the options that those need.

use itertools::Itertools;

use super::Describer;
use super::split_times::Shapes;
use super::times::is_named_like_a_time;
use crate::io::formats::cells::is_null_word;
use crate::io::formats::conventions::is_lone_point_decimal;
use crate::io::formats::instants::{Readings, likely_epoch};
use crate::io::formats::numbers::{may_have_thousands_point, plain};
use crate::io::{Result, quoted};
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
    pub shapes: Shapes,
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

    /// The way in which alone the values can be read.
    fn way_shown(self) -> Option<usize> {
        [[true, false], [false, true]].iter().position(|alone| self.either == *alone)
    }
}

/// The way that each column shows for itself, if that is one and the same in all to which it matters. An option
/// speaks for every column, so it is given only then. Otherwise the reader settles each, or stops at one in doubt.
fn common_way(fits: impl Iterator<Item = Fit>) -> Option<usize> {
    fits.filter(|fit| fit.differs && fit.is_possible()).map(Fit::way_shown).all_equal_value().ok()?
}

impl Evidence {
    pub fn new(spelling: Spelling) -> Evidence {
        let fit = Fit { either: [true; 2], differs: false };
        Evidence {
            spelling,
            has_values: false,
            shapes: Shapes::new(),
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
        self.shapes.see(word);
        // Parquet's intervals may have months, which SQL's cannot.
        if self.spelling == Spelling::Typed(Type::Interval) && Type::Interval.parse(word).is_none() {
            self.spelling = Spelling::Typed(Type::String);
        }
        if matches!(self.spelling, Spelling::Typed(_)) {
            return;
        }
        self.is_boolean &= word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
        // A postal code or a long identifier would lose digits as a number.
        let digits = word.trim_start_matches('-');
        let is_code = digits.bytes().all(|byte| byte.is_ascii_digit())
            && ((digits.len() > 1 && digits.starts_with('0')) || word.parse::<i64>().is_err());
        let is_telephone = word.strip_prefix('+').is_some_and(|rest| rest.len() > 7 && !rest.contains(['.', ',']));
        let has_decimal_point = dialect.decimal_separator.is_none()
            && is_lone_point_decimal(dialect.delimiter)
            && may_have_thousands_point(word);
        let as_number = |of_type: Type| match of_type.parse(word) {
            _ if is_code || is_telephone => [None, None],
            _ if has_decimal_point => [plain(word, b'.').and_then(|plain| of_type.parse(&plain)), None],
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

    fn best_type(&self, dialect: &Dialect) -> Type {
        let given_separator = dialect.decimal_separator.map(|separator| usize::from(separator == b','));
        let separator = given_separator.or(self.numbers.way_shown()).unwrap_or(0);
        let given_order = dialect.is_day_first.map(|is_day_first| usize::from(!is_day_first));
        let order = given_order.or(self.instants.way_shown()).unwrap_or(0);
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

impl Describer {
    pub(super) fn settle_types(&mut self, columns: &[(String, Evidence)]) -> Result<()> {
        self.settle_separator(columns)?;
        if !self.has_time_format()
            && let Some(way) = common_way(columns.iter().map(|column| column.1.instants))
        {
            self.set("timestamp-format", ["day-first", "month-first"][way])?;
        }
        let typed = |(name, evidence): &(String, Evidence)| (name.clone(), evidence.best_type(&self.dialect));
        self.found.columns = columns.iter().map(typed).collect();
        self.keep_lists_as_text(columns);
        self.settle_epoch(columns)
    }

    fn settle_separator(&mut self, columns: &[(String, Evidence)]) -> Result<()> {
        let spelt = columns.iter().map(|column| &column.1).filter(|evidence| evidence.spelling == Spelling::Any);
        let is_needed = spelt.clone().any(|evidence| evidence.has_unusual_numbers && evidence.numbers.is_possible());
        match common_way(spelt.map(|evidence| evidence.numbers)) {
            Some(way) if is_needed && self.dialect.decimal_separator.is_none() => {
                self.set("decimal-separator", [".", ","][way])
            }
            _ => Ok(()),
        }
    }

    /// In a file of commas that has decimal points, `"1,5"` is more likely a list than a number.
    fn keep_lists_as_text(&mut self, columns: &[(String, Evidence)]) {
        let has_points = columns.iter().any(|column| column.1.numbers.way_shown() == Some(0));
        if !has_points || self.dialect.delimiter != Some(b',') || self.dialect.decimal_separator.is_some() {
            return;
        }
        for (index, (name, evidence)) in columns.iter().enumerate() {
            if evidence.numbers.way_shown() == Some(1) {
                self.found.columns[index].1 = Type::String;
                let note = format!("The column {} is text, but could be numbers with decimal commas.", quoted(name));
                self.found.notes.push(note);
            }
        }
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

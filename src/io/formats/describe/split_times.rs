//! Finds a time that is split over two columns, a date and a time of day. Neither alone says when a row happened.

use jiff::civil::Date;

use super::times::has_word;
use super::types::Evidence;
use crate::sql::Type;

const CLOCK_NAMES: &[&str] = &["time", "hour", "hr", "hh", "hhmm", "hhmmss", "hms", "clock", "tod"];

/// What all of a column's values so far could be.
#[derive(Clone)]
pub(super) struct Shapes {
    /// `yyMMdd` or `yyyyMMdd`.
    is_compact_date: bool,
    is_midnight: bool,
    /// Like `9:30`, `09:30:15.5`, `9:30 PM` or `09.30.15`.
    is_clock: bool,
    /// Like `93015`, `930` or `9`.
    is_compact_clock: bool,
    longest: usize,
    /// That of the values that are like clocks, if they have one in common.
    pattern: Option<&'static str>,
}

/// A date and the time of day beside it, by their indexes.
pub(crate) struct SplitTime {
    pub date: usize,
    pub clock: usize,
    /// Their patterns, where `TO_TIMESTAMP` has one.
    pub patterns: Option<[&'static str; 2]>,
}

fn is_compact_date(word: &str) -> bool {
    // A spreadsheet drops the zero from 081109.
    let Ok(number @ ..=99_991_231) = word.parse::<u32>() else { return false };
    let year = if word.len() == 8 { number / 10_000 } else { 2000 + number / 10_000 };
    [5, 6, 8].contains(&word.len()) && Date::new(year as i16, (number / 100 % 100) as i8, (number % 100) as i8).is_ok()
}

impl Shapes {
    pub fn new() -> Shapes {
        Shapes {
            is_compact_date: true,
            is_midnight: true,
            is_clock: true,
            is_compact_clock: true,
            longest: 0,
            pattern: None,
        }
    }

    pub fn see(&mut self, word: &str) {
        self.is_compact_date = self.is_compact_date && is_compact_date(word);
        self.is_midnight = self.is_midnight && (!word.contains(':') || word.contains("00:00:00"));
        self.is_compact_clock = self.is_compact_clock && word.parse::<u32>().is_ok_and(|number| number <= 240_000);
        if self.is_clock {
            let shape: String = word.chars().map(|letter| if letter.is_ascii_digit() { '9' } else { letter }).collect();
            let after_hour = shape.strip_prefix("99").or(shape.strip_prefix('9')).unwrap_or_default();
            self.is_clock = after_hour.starts_with(":99") || after_hour == ".99.99";
            let pattern = match after_hour {
                ":99" => Some("H:mm"),
                ":99:99" => Some("H:mm:ss"),
                ":99:99.999" => Some("H:mm:ss.SSS"),
                ":99:99,999" => Some("H:mm:ss,SSS"),
                ".99.99" => Some("H.mm.ss"),
                _ => None,
            };
            self.pattern = pattern.filter(|_| self.longest == 0 || self.pattern == pattern);
        }
        self.longest = self.longest.max(word.len());
    }

    fn date_pattern(&self, of_type: Type) -> Option<&'static str> {
        match of_type {
            Type::Date => Some("yyyy-MM-dd"),
            Type::Timestamp if self.is_midnight => Some("yyyy-MM-dd"),
            _ if !self.is_compact_date => None,
            _ if self.longest == 8 => Some("yyyyMMdd"),
            _ => Some("yyMMdd"),
        }
    }

    fn clock_pattern(&self) -> Option<&'static str> {
        match self.longest {
            _ if self.is_clock => self.pattern,
            3 | 4 => Some("HHmm"),
            5 | 6 => Some("HHmmss"),
            _ => None,
        }
    }
}

/// `types` are those that the `columns` were given.
pub(super) fn split_times(columns: &[(String, Evidence)], types: &[(String, Type)]) -> Vec<SplitTime> {
    let is_clock = |index: &usize| {
        columns.get(*index).is_some_and(|(name, Evidence { shapes, has_values, .. })| {
            *has_values && (shapes.is_clock || (shapes.is_compact_clock && has_word(name, CLOCK_NAMES)))
        })
    };
    let mut found: Vec<SplitTime> = Vec::new();
    for (date, (_, evidence)) in columns.iter().enumerate() {
        let is_taken = |index: &usize| found.last().is_some_and(|earlier| earlier.clock == *index);
        let Some(date_pattern) = evidence.shapes.date_pattern(types[date].1) else { continue };
        let beside = [Some(date + 1), date.checked_sub(1)]
            .into_iter()
            .flatten()
            .find(|index| is_clock(index) && !is_taken(index));
        if let Some(clock) = beside.filter(|_| evidence.has_values && !is_taken(&date)) {
            let patterns = columns[clock].1.shapes.clock_pattern().map(|clock_pattern| [date_pattern, clock_pattern]);
            found.push(SplitTime { date, clock, patterns });
        }
    }
    found
}

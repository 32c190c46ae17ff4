//! Settles each column's decimal separator, and its order of day and month, where no option does. One column does not
//! speak for another: `1,5` may be a list of two, and a file may be joined from two sources.

use std::fmt;
use std::path::{Path, PathBuf};

use super::look_ahead::LookAhead;
use super::numbers::{may_have_thousands_point, separator_shown};
use super::quoted;
use crate::sql::Layout;

/// How far to look for a reason not to take `1.234` as it stands. A clean file may have none, and is not to be
/// read twice for that.
const ROWS_AGAINST_PRESUMPTION: usize = 10_000;

/// A value that shows the way in which its column is written.
#[derive(Clone)]
pub(super) struct Witness<T> {
    pub way: T,
    pub word: String,
    /// 0 for a message, which has none.
    line: u64,
}

impl<T> Witness<T> {
    pub fn new(way: T, word: &str, line: u64) -> Self {
        Witness { way, word: word.to_owned(), line }
    }
}

impl<T> fmt::Display for Witness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "the earlier {}", quoted(&self.word)),
            line => write!(f, "{} on line {line}", quoted(&self.word)),
        }
    }
}

/// Whether `1.234` has a decimal point. Semicolons are what spreadsheets write where the comma is decimal, and only
/// among them may it be a thousand.
pub(super) fn is_lone_point_decimal(delimiter: Option<u8>) -> bool {
    delimiter != Some(b';')
}

pub(super) struct Conventions {
    /// Where the file can be read ahead.
    path: Option<PathBuf>,
    ahead: Option<LookAhead>,
    separators: Vec<Option<Witness<u8>>>,
    /// Whether the day is first.
    orders: Vec<Option<Witness<bool>>>,
}

impl Conventions {
    pub fn new(layout: &Layout, path: Option<&Path>) -> Conventions {
        Conventions {
            path: path.map(Path::to_owned),
            ahead: None,
            separators: vec![None; layout.columns.len()],
            orders: vec![None; layout.columns.len()],
        }
    }

    #[inline]
    pub fn has_point(&self, index: usize) -> bool {
        self.separators[index].as_ref().is_some_and(|witness| witness.way == b'.')
    }

    fn search(&mut self, index: usize, last_row: usize, layout: &Layout) -> &LookAhead {
        let ahead = self.ahead.get_or_insert_with(|| LookAhead::new(self.path.as_deref(), layout));
        ahead.search(index, last_row, layout);
        ahead
    }

    /// The separator of a column that has come to `word`, on `line`. `None` if nothing shows it.
    pub fn separator(
        &mut self,
        index: usize,
        (word, line): (&str, u64),
        delimiter: Option<u8>,
        layout: &Layout,
    ) -> Option<Witness<u8>> {
        if self.separators[index].is_none() {
            self.separators[index] = match separator_shown(word, layout.columns[index].of_type) {
                Some(way) => Some(Witness::new(way, word, line)),
                None if !is_lone_point_decimal(delimiter) => {
                    self.search(index, usize::MAX, layout).separators[index].clone()
                }
                // An integer is a number only if its point sets thousands apart, which nothing here says.
                None if may_have_thousands_point(word)
                    && layout.columns[index].of_type.is_integer()
                    && !word.ends_with(".000") =>
                {
                    None
                }
                None if may_have_thousands_point(word) => {
                    self.may_presume_point(index, delimiter, layout).then(|| Witness::new(b'.', word, line))
                }
                None => self.separator_for_lone_comma(index, layout),
            };
        }
        self.separators[index].clone()
    }

    /// Tabs and pipes are used with either separator, so among them a decimal comma elsewhere casts doubt on `1.234`.
    fn may_presume_point(&mut self, index: usize, delimiter: Option<u8>, layout: &Layout) -> bool {
        if matches!(delimiter, None | Some(b',')) {
            return true;
        }
        let shown = &self.search(index, ROWS_AGAINST_PRESUMPTION, layout).separators;
        // A comma in the column itself is reported when the reader comes to it, with both lines.
        shown[index].is_some() || shown.iter().flatten().all(|witness| witness.way == b'.')
    }

    /// `1,234` in a column that shows nothing has thousands, if the file has decimal points and no decimal comma.
    fn separator_for_lone_comma(&mut self, index: usize, layout: &Layout) -> Option<Witness<u8>> {
        let shown = &self.search(index, usize::MAX, layout).separators;
        if shown[index].is_some() {
            return shown[index].clone();
        }
        let has_only_points = shown.iter().flatten().all(|witness| witness.way == b'.');
        shown.iter().flatten().next().filter(|_| has_only_points).cloned()
    }

    /// The order of a column that has come to a date, which is its witness if it is `shown` to have one order.
    pub fn order(
        &mut self,
        index: usize,
        shown: Option<bool>,
        (word, line): (&str, u64),
        layout: &Layout,
    ) -> Option<&Witness<bool>> {
        if self.orders[index].is_none() {
            self.orders[index] = match shown {
                Some(way) => Some(Witness::new(way, word, line)),
                None => self.search(index, usize::MAX, layout).orders[index].clone(),
            };
        }
        self.orders[index].as_ref()
    }
}

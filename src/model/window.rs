//! Windows, and the regular ways of laying them out.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use strength_reduce::StrengthReducedU64;

use super::{Span, Time};

/// The instants `[start, end)` that one window gathers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    /// The first instant in the window.
    pub start: Time,
    /// The first instant after it.
    pub end: Time,
}

/// One bound tells a query's windows apart, and hashing them is much of a window's cost.
impl Hash for Window {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.end.hash(state);
    }
}

impl Window {
    /// The last instant at which a row could still join the window.
    #[inline]
    pub fn last_instant(self) -> Time {
        Time(self.end.0.saturating_sub(1))
    }
}

/// Tumbling windows of one size.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// A division instruction for each row would be a tenth of a windowed count's time.
    divisor: StrengthReducedU64,
    size: i64,
    /// How far into its window −∞ would be, were it a number.
    phase: i64,
}

impl Grid {
    /// Windows of `size` ticks, which is positive, with a boundary at `offset`.
    pub fn new(size: i64, offset: i64) -> Grid {
        let size = size.max(1);
        let phase = (i128::from(i64::MIN) - i128::from(offset)).rem_euclid(size.into()) as i64;
        Grid { divisor: StrengthReducedU64::new(size.cast_unsigned()), size, phase }
    }

    /// The window that holds `instant`. A bound that would pass an infinity becomes it.
    #[inline]
    pub fn window(&self, instant: Time) -> Window {
        let past_end = (instant.0.abs_diff(i64::MIN) % self.divisor).cast_signed() - (self.size - self.phase);
        let elapsed = if past_end < 0 { past_end + self.size } else { past_end };
        match (instant.0.checked_sub(elapsed), instant.0.checked_add(self.size - elapsed)) {
            _ if instant == Time::NEG_INFINITY => Window { start: instant, end: instant },
            (start, end) => Window { start: Time(start.unwrap_or(i64::MIN)), end: Time(end.unwrap_or(i64::MAX)) },
        }
    }
}

/// Windows that end at every boundary of one grid. Each is `size` long or, if they are cumulative, reaches
/// back to the latest boundary of a grid of that size.
#[derive(Clone, Copy, Debug)]
pub struct Hopping {
    slices: Grid,
    blocks: Grid,
    is_cumulative: bool,
}

impl Hopping {
    /// Windows of `size` ticks, one of which ends every `slide` ticks, and one of which starts at `offset`. If they are
    /// cumulative, `size` must be a multiple of `slide`.
    pub fn new(slide: i64, size: i64, offset: i64, is_cumulative: bool) -> Hopping {
        let first_end = (i128::from(offset) + i128::from(size)).rem_euclid(slide.max(1).into()) as i64;
        Hopping { slices: Grid::new(slide, first_end), blocks: Grid::new(size, offset), is_cumulative }
    }

    /// The distance between the ends of two successive windows.
    pub fn slide(&self) -> i64 {
        self.slices.size
    }

    /// The length of the longest window.
    pub fn size(&self) -> i64 {
        self.blocks.size
    }

    /// Whether each window is a whole number of slides long.
    pub fn is_even(&self) -> bool {
        self.size() % self.slide() == 0
    }

    /// The most windows that hold one instant.
    pub fn overlap(&self) -> i64 {
        (self.size() - 1) / self.slide() + 1
    }

    /// The window of the grid of [`size`](Self::size) that holds `instant`.
    #[inline]
    pub fn block(&self, instant: Time) -> Window {
        self.blocks.window(instant)
    }

    /// The last instant of the first window to end after `instant`.
    #[inline]
    pub fn first_window(&self, instant: Time) -> Time {
        self.slices.window(instant).last_instant()
    }

    /// The last instant of the last window that holds `instant`, if windows are even.
    pub fn last_window(&self, instant: Time) -> Time {
        match self.is_cumulative {
            true => self.block(instant).last_instant(),
            false => self.first_window(instant) + Span::new(self.size() - self.slide()),
        }
    }

    pub(crate) fn window_ending_at(&self, last_instant: Time) -> Window {
        let end = last_instant + Span::TICK;
        Window {
            start: if self.is_cumulative { self.block(last_instant).start } else { end - Span::new(self.size()) },
            end,
        }
    }

    /// Whether every window near `instant` is within finite time.
    #[inline]
    pub fn fits(&self, instant: Time) -> bool {
        let reach = Span::new(self.size().max(self.slide()));
        (instant - reach).is_finite() && (instant + reach).is_finite()
    }

    /// The windows that hold `instant`, which [fits](Self::fits), in order.
    pub fn windows(self, instant: Time) -> impl Iterator<Item = Window> {
        let instants =
            std::iter::successors(Some(self.first_window(instant)), move |&last| Some(last + Span::new(self.slide())));
        instants
            .map(move |last| self.window_ending_at(last))
            .take_while(move |window| window.start <= instant && window.end.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_round_down_and_saturate() {
        let bounds = |t, size, offset| {
            let window = Grid::new(size, offset).window(Time::new(t));
            (window.start.0, window.end.0)
        };
        assert_eq!(bounds(-4, 4, 0), (-4, 0));
        assert_eq!(bounds(-1, 4, 0), (-4, 0));
        assert_eq!(bounds(0, 4, 1), (-3, 1));
        assert_eq!(bounds(i64::MAX - 1, 10, 0), (i64::MAX - 7, i64::MAX));
        assert_eq!(bounds(i64::MIN + 1, 10, 0), (i64::MIN, i64::MIN + 8));
        assert_eq!(bounds(i64::MIN, 10, 0), (i64::MIN, i64::MIN));
    }

    #[test]
    fn overlapping_windows_by_hand() {
        let bounds = |hopping: Hopping, t: i64| {
            Vec::from_iter(hopping.windows(Time::new(t)).map(|window| (window.start.0, window.end.0)))
        };
        assert_eq!(bounds(Hopping::new(3, 9, 0, false), 7), [(0, 9), (3, 12), (6, 15)]);
        assert_eq!(bounds(Hopping::new(3, 9, 1, false), -3), [(-11, -2), (-8, 1), (-5, 4)]);
        assert_eq!(bounds(Hopping::new(4, 6, 0, false), 5), [(0, 6), (4, 10)]);
        assert_eq!(bounds(Hopping::new(4, 6, 0, false), 6), [(4, 10)]);
        assert_eq!(bounds(Hopping::new(5, 2, 0, false), 7), []);
        assert_eq!(bounds(Hopping::new(2, 6, 1, true), 9), [(7, 11), (7, 13)]);
        assert_eq!(
            [(3, 9), (4, 9), (5, 2)].map(|(slide, size)| Hopping::new(slide, size, 0, false).overlap()),
            [3, 3, 1]
        );
        let fits = [i64::MIN + 9, i64::MIN + 10, i64::MAX - 10, i64::MAX - 9];
        assert_eq!(fits.map(|t| Hopping::new(3, 9, 0, false).fits(Time::new(t))), [false, true, true, false]);
    }
}

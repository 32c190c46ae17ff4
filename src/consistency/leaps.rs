//! Finds the times that leap far ahead of the rest of their input, so that they move no clock and no watermark.
//!
//! A time is *confirmed* if it is near the highest time so far, if it agrees with its arrival, or if the rows after it
//! are as far ahead. The rule reads only the input, so that every level and the lab agree on it. `docs/semantics.md`
//! states it for users.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::Time;

/// How many of the rows that follow a leap are consulted, where they can be read first.
pub const LOOKAHEAD: usize = 64;

/// No shorter step is a leap. A wrong time zone is off by more than the first.
const LEAST_LEAP_OF_TIMESTAMPS: i64 = 30 * 60 * 1_000_000;
const LEAST_LEAP_OF_TICKS: i64 = 1_000;

/// So many rows settle a question: those that stay behind a leap, or those in a row that join it.
const QUORUM: usize = 8;

/// How many usual steps a leap must span. The less evidence there is, the more.
const STEPS_WITH_A_QUORUM: i64 = 16;
const STEPS_WITHOUT_LOOKAHEAD: i64 = 64;
const STEPS_WITH_LITTLE_EVIDENCE: i64 = 1_024;

/// The times of the rows that follow the one being judged, as far as they are known.
#[derive(Clone, Copy, Default)]
pub struct NextTimes<'a> {
    /// The times, in the order of their rows.
    pub times: &'a [Time],
    /// Whether there are [`LOOKAHEAD`] of them, or all that the input has left.
    pub is_complete: bool,
}

/// Finds the times that [leap](crate::Run::leaps) far ahead of the rest of one input. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LeapGuard {
    /// The highest time that has been confirmed.
    highest: Time,
    /// A moving average of the steps by which that has risen, and how many it has seen, up to [`QUORUM`].
    usual_step: i64,
    steps_seen: u8,
    least_leap: i64,
    /// How many of the latest rows have leapt, with none between them that stayed behind.
    streak: u8,
    /// Whether a leap has proved wrong. A faulty clock tends to send more, so the next needs more evidence.
    is_wary: bool,
}

fn distance(from: Time, to: Time) -> i64 {
    to.raw().saturating_sub(from.raw())
}

/// What counts as a leap where no step is known: most of a year for a count from 1970 in any unit.
fn leap_without_scale(from: Time) -> i64 {
    (from.raw() / 64).abs().max(1_000_000_000)
}

impl LeapGuard {
    /// A guard for times that have no unit.
    pub const FOR_TICKS: LeapGuard = LeapGuard::new(LEAST_LEAP_OF_TICKS);
    /// A guard for times in microseconds.
    pub const FOR_TIMESTAMPS: LeapGuard = LeapGuard::new(LEAST_LEAP_OF_TIMESTAMPS);
    /// A guard that confirms every time.
    pub const TRUSTING: LeapGuard = LeapGuard::new(i64::MAX);

    const fn new(least_leap: i64) -> LeapGuard {
        LeapGuard { highest: Time::NEG_INFINITY, usual_step: 0, steps_seen: 0, least_leap, streak: 0, is_wary: false }
    }

    /// The latest time that is confirmed with no further evidence.
    pub fn limit(&self) -> Time {
        match self.least_leap {
            i64::MAX => Time::INFINITY,
            _ => self.highest + self.longest_ordinary_step().into(),
        }
    }

    #[inline(always)]
    fn longest_ordinary_step(&self) -> i64 {
        self.least_leap.max(self.usual_step.saturating_mul(STEPS_WITH_A_QUORUM))
    }

    /// Whether `time` is confirmed with no further evidence.
    #[inline(always)]
    pub fn is_ordinary(&self, time: Time) -> bool {
        let step = distance(self.highest, time);
        // The first test nearly always decides, and spares a multiplication.
        step <= self.least_leap || step <= self.longest_ordinary_step()
    }

    /// The fast path of [`judge`](Self::judge). Unless the time is ordinary, it does nothing and returns `false`.
    #[inline(always)]
    pub fn take_if_ordinary(&mut self, time: Time) -> bool {
        let is_ordinary = self.is_ordinary(time) && self.streak == 0;
        if is_ordinary {
            self.advance(time);
        }
        is_ordinary
    }

    #[inline(always)]
    fn advance(&mut self, time: Time) {
        let step = distance(self.highest, time);
        // The average moves by a quarter of the difference, which for steady input rounds to nothing.
        let is_steady = step.abs_diff(self.usual_step) < 4 && usize::from(self.steps_seen) == QUORUM;
        if !is_steady && step > 0 && self.highest.is_finite() {
            // One long pause must not blind the guard to the leaps that follow it.
            let counted = step.min(self.usual_step.saturating_add(1).saturating_mul(4));
            self.usual_step =
                if self.steps_seen == 0 { step } else { self.usual_step + (counted - self.usual_step) / 4 };
            self.steps_seen = (self.steps_seen + 1).min(QUORUM as u8);
        }
        self.highest = self.highest.max(time);
    }

    /// Takes note of a sync, which confirms that time has come this far.
    pub fn confirm(&mut self, time: Time) {
        if time.is_finite() {
            self.highest = self.highest.max(time);
        }
    }

    /// Takes the next row's time, and returns whether it is confirmed. `arrival` is the row's own, if the input has
    /// such.
    pub fn judge(&mut self, time: Time, arrival: Option<Time>, following: NextTimes<'_>) -> bool {
        if !time.is_finite() {
            return true;
        }
        if self.is_ordinary(time) {
            self.is_wary |= self.streak > 0;
        } else if self.agrees_with_arrival(time, arrival) {
            self.is_wary = false;
        } else if self.is_refuted(time, following.times) {
            self.streak = 0;
            self.is_wary = true;
            return false;
        } else if self.needs_more_rows(time, arrival, following) {
            self.streak += 1;
            if usize::from(self.streak) < if self.is_wary { LOOKAHEAD } else { QUORUM } {
                return false;
            }
            // The input has moved on, perhaps at another pace.
            *self = LeapGuard::new(self.least_leap);
        } else if following.times.len() >= LOOKAHEAD / 2 {
            self.is_wary = false;
        }
        self.streak = 0;
        self.advance(time);
        true
    }

    /// Whether [`judge`](Self::judge) would consult the rows that follow.
    pub fn needs_lookahead(&self, time: Time, arrival: Option<Time>) -> bool {
        time.is_finite() && !self.is_ordinary(time) && !self.agrees_with_arrival(time, arrival)
    }

    /// After a real pause the arrival has leapt too.
    fn agrees_with_arrival(&self, time: Time, arrival: Option<Time>) -> bool {
        let longest_delay = if self.highest.is_finite() { distance(self.highest, time) / 2 } else { self.least_leap };
        arrival.is_some_and(|arrival| (-self.least_leap..=longest_delay).contains(&distance(time, arrival)))
    }

    /// Whether the row claims to be from well after its arrival, as the rows before it did not.
    fn contradicts_arrival(&self, time: Time, arrival: Option<Time>) -> bool {
        let is_early = |time: Time, arrival: Time| distance(arrival, time) > self.least_leap;
        // Ticks do not say whether arrivals are on their scale.
        self.least_leap == LEAST_LEAP_OF_TIMESTAMPS
            && arrival.is_some_and(|arrival| is_early(time, arrival) && !is_early(self.highest, arrival))
    }

    /// The following rows may carry on from the highest time. Or there is none, or they have left it too, by a pause.
    fn is_refuted(&self, time: Time, following: &[Time]) -> bool {
        (self.highest.is_finite() && self.rows_stay_behind(self.highest, time, following))
            || self.rows_stay_behind(below_widest_gap(time, following), time, following)
    }

    /// Whether enough of the following rows stay near `base`, and move by steps far shorter than the leap to `time`.
    fn rows_stay_behind(&self, base: Time, time: Time, following: &[Time]) -> bool {
        let is_first = base != self.highest;
        let leap = distance(base, time);
        let behind = following.iter().copied().filter(|&other| distance(base, other) < leap / 2).collect_vec();
        let has_quorum = behind.len() >= QUORUM || self.is_wary;
        let fewest_behind = match (is_first, has_quorum) {
            // No earlier row says which side is the ordinary one.
            (true, true) => following.len() / 3 + 1,
            (true, false) => following.len().div_ceil(2) + 1,
            (false, true) => 1,
            (false, false) => following.len() / 4 + 1,
        };
        let own_step = (self.steps_seen > 0).then_some(self.usual_step);
        let least = match median_step(&behind).max(own_step) {
            Some(step) if has_quorum => step.saturating_mul(STEPS_WITH_A_QUORUM),
            Some(step) => step.saturating_mul(STEPS_WITH_LITTLE_EVIDENCE),
            None => leap_without_scale(base),
        };
        behind.len() >= fewest_behind && leap > least.max(self.least_leap)
    }

    /// Whether a leap that nothing has refuted is still in doubt, because too few rows after it are known.
    fn needs_more_rows(&self, time: Time, arrival: Option<Time>, following: NextTimes<'_>) -> bool {
        let contradicts_arrival = self.contradicts_arrival(time, arrival);
        if following.is_complete {
            return following.times.len() < QUORUM && self.highest.is_finite() && (self.is_wary || contradicts_arrival);
        }
        let least = match usize::from(self.steps_seen) {
            0 => leap_without_scale(self.highest),
            QUORUM => self.usual_step.saturating_mul(STEPS_WITHOUT_LOOKAHEAD),
            _ => self.usual_step.saturating_mul(STEPS_WITH_LITTLE_EVIDENCE),
        };
        contradicts_arrival || (self.highest.is_finite() && distance(self.highest, time) > least)
    }

    /// Judges a whole input, given each row's time and arrival, and returns the places of the rows that leap.
    pub fn leaps_among(mut self, times: &[Time], arrival_of: impl Fn(usize) -> Option<Time>) -> Vec<usize> {
        let leaps = |&place: &usize| {
            let rest = &times[place + 1..];
            let following = NextTimes { times: &rest[..rest.len().min(LOOKAHEAD)], is_complete: true };
            !self.judge(times[place], arrival_of(place), following)
        };
        (0..times.len()).filter(leaps).collect()
    }
}

/// What a row has leapt from, by the following rows alone: the lower edge of the widest gap among the times up to its
/// own.
fn below_widest_gap(time: Time, following: &[Time]) -> Time {
    let sorted = following.iter().copied().filter(|&other| other < time).chain([time]).sorted_unstable();
    sorted.tuple_windows().max_by_key(|&(lower, upper)| distance(lower, upper)).map_or(time, |(lower, _)| lower)
}

/// The median distance between successive times that differ.
fn median_step(times: &[Time]) -> Option<i64> {
    let steps = times.iter().tuple_windows().map(|(&from, &to)| distance(from, to).saturating_abs());
    let steps = steps.filter(|&step| step > 0).sorted_unstable().collect_vec();
    steps.get(steps.len() / 2).copied()
}

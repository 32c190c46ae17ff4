//! A level's two durations, counted back from its clock.

use super::{Clock, Level};
use crate::model::{Event, Span, Time};
use crate::operators::Frontier;

#[derive(Clone, Copy)]
pub(crate) struct Clocks {
    level: Level,
    clock: Clock,
    /// ∞ at a level that has no use for a clock, so that nothing moves it.
    now: Time,
    /// `now − remember` and `now − block + 1`.
    by_clock: Frontier,
}

impl Clocks {
    pub fn new(level: Level, clock: Clock) -> Self {
        let by_clock = Frontier { due: Time::NEG_INFINITY - level.block, ..Frontier::START };
        let is_used = level.block.is_finite() || level.remember.is_finite();
        Clocks { level, clock, now: if is_used { Time::NEG_INFINITY } else { Time::INFINITY }, by_clock }
    }

    #[inline]
    pub fn begin_step(&mut self, arrival: Time) {
        if self.clock == Clock::Arrival {
            self.advance(arrival);
        }
    }

    #[inline]
    pub fn note_change(&mut self, sync_time: Time) {
        if self.clock == Clock::Event {
            self.advance(sync_time);
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub fn advance(&mut self, now: Time) {
        if now > self.now {
            self.now = now;
            if self.level.remember.is_finite() {
                self.by_clock.sealed = now - self.level.remember;
            }
            if self.level.block.is_finite() {
                self.by_clock.due = now - self.level.block + Span::TICK;
            }
        }
    }

    /// The frontier of inputs whose earliest latest sync is `synced`.
    #[inline]
    pub fn frontier(&self, synced: Time) -> Frontier {
        let sealed = synced.max(self.by_clock.sealed);
        Frontier { sealed, due: sealed.max(self.by_clock.due) }
    }

    /// For a log that has `synced` so far, while the `others` stand still. Only the usual settings have one: the event
    /// clock, and a level that remembers all.
    #[inline]
    pub fn pace(&self, synced: Time, others: Time, watermark: Option<Span>) -> Option<Pace> {
        // An infinite span is as none, under a ceiling that nothing passes.
        let with_ceiling = |span: Span| match span.ticks() {
            Some(ticks) => (-TAME..TAME).contains(&ticks).then_some((ticks, Time::INFINITY)),
            None => Some((0, Time::NEG_INFINITY)),
        };
        let is_usual = self.clock == Clock::Event && self.level.remember == Span::INFINITY;
        let lag = watermark.unwrap_or(Span::INFINITY);
        let [lag, block] = [lag, self.level.block + -Span::TICK].map(with_ceiling);
        let pace =
            Pace { synced, others, due: self.by_clock.due, highest: Time::NEG_INFINITY, lag: lag?, block: block? };
        (is_usual && watermark != Some(Span::NEG_INFINITY)).then_some(pace)
    }
}

/// A time and a span that are nearer to zero than this have a finite sum.
const TAME: i64 = (1 << 62) - 1;

/// How a log's events move the frontier, with no check for the infinities.
pub(crate) struct Pace {
    pub synced: Time,
    /// Of the starts that it has taken.
    pub highest: Time,
    others: Time,
    due: Time,
    lag: (i64, Time),
    block: (i64, Time),
}

impl Pace {
    /// Whether it can take an event, which it cannot if that is late or empty.
    #[inline(always)]
    pub fn admits<R>(&self, event: &Event<R>) -> bool {
        (self.synced..event.end).contains(&event.start) && (-TAME..TAME).contains(&event.start.raw())
    }

    #[inline(always)]
    pub fn take(&mut self, start: Time) {
        let back_by = |(ticks, ceiling): (i64, Time)| Time::new(start.raw() - ticks).min(ceiling);
        self.synced = self.synced.max(back_by(self.lag));
        self.due = self.due.max(back_by(self.block));
        self.highest = self.highest.max(start);
    }

    #[inline(always)]
    pub fn frontier(&self) -> Frontier {
        let sealed = self.synced.min(self.others);
        Frontier { sealed, due: sealed.max(self.due) }
    }
}

//! Random durations, for delays and lifetimes.

use rand_distr::{Distribution as _, Exp1, StandardUniform};
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::SeedableRng;

use crate::model::Span;

/// Longer draws are cut to this, some 9,000 years of microseconds, so that no sum of a few overflows.
const LONGEST: f64 = (1_u64 << 58) as f64;

pub(crate) struct Random(Pcg64Mcg);

pub(crate) fn seeded(seed: u64) -> Random {
    Random(Pcg64Mcg::seed_from_u64(seed))
}

impl Random {
    /// From 0 up to 1.
    pub fn unit(&mut self) -> f64 {
        StandardUniform.sample(&mut self.0)
    }

    pub fn happens(&mut self, share: f64) -> bool {
        self.unit() < share
    }

    pub fn below(&mut self, bound: f64) -> f64 {
        (self.unit() * bound).floor()
    }

    pub fn draw(&mut self, distribution: &impl rand_distr::Distribution<f64>) -> f64 {
        distribution.sample(&mut self.0)
    }
}

/// Random durations, in ticks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Distribution {
    /// Always this.
    Constant(Span),
    /// From the first to the second, both included.
    Uniform(f64, f64),
    /// The exponential distribution.
    Exponential {
        /// Its mean.
        mean: f64,
    },
    /// A heavy tail, in the form that starts at 0: the share above `x` is `(1 + x / scale)^−shape`.
    Pareto {
        /// Its scale.
        scale: f64,
        /// The lower it is, the heavier the tail.
        shape: f64,
    },
    /// Each period ends in an outage, whose backlog comes in any order during a tenth as long after it.
    Outage {
        /// The period.
        every: f64,
        /// How long an outage lasts.
        length: f64,
    },
    /// Any one of these, of which there must be some.
    Resampled(Vec<i64>),
}

impl Distribution {
    pub(super) fn is_valid(&self) -> bool {
        let is_duration = |ticks: f64| ticks.is_finite() && ticks >= 0.0;
        match *self {
            Distribution::Constant(span) => span >= Span::ZERO,
            Distribution::Uniform(least, most) => is_duration(least) && is_duration(most) && least <= most,
            Distribution::Exponential { mean } => is_duration(mean),
            Distribution::Pareto { scale, shape } => is_duration(scale) && shape.is_normal() && shape > 0.0,
            Distribution::Outage { every, length } => every > 0.0 && is_duration(length) && length <= every,
            Distribution::Resampled(ref delays) => !delays.is_empty(),
        }
    }

    /// A draw for this `share` of the calls, and 0 for the others.
    pub(crate) fn draw_for_share(&self, share: f64, elapsed: i64, random: &mut Random) -> Span {
        if random.happens(share) { self.draw(elapsed, random) } else { Span::ZERO }
    }

    /// `elapsed` is the time since the stream began.
    pub(super) fn draw(&self, elapsed: i64, random: &mut Random) -> Span {
        let ticks = match *self {
            Distribution::Constant(span) if !span.is_finite() => return span,
            Distribution::Constant(span) => span.ticks().unwrap_or(0) as f64,
            Distribution::Uniform(least, most) => least + random.below(most - least + 1.0),
            Distribution::Exponential { mean } => mean * random.draw(&Exp1),
            Distribution::Pareto { scale, shape } => scale * (random.draw(&Exp1) / shape).exp_m1(),
            Distribution::Outage { every, length } => match every - (elapsed as f64).rem_euclid(every) {
                left if left <= length => left + random.below(length / 10.0),
                _ => 0.0,
            },
            Distribution::Resampled(ref delays) => delays[random.below(delays.len() as f64) as usize] as f64,
        };
        Span::new(ticks.round().clamp(0.0, LONGEST) as i64)
    }
}

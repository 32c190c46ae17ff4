//! Searches the plane of levels for the best that meets some limits.

use std::cmp::Ordering;

use itertools::Itertools;

use super::subject::Extent;
use super::sweep::representative;
use super::{Experiment, NAME_A_FITTING_ARRIVAL, Point};
use crate::consistency::Level;
use crate::data::{Error, Quantity, Units};
use crate::model::{Span, Time};

/// How often, at most, the search halves the gaps around its best point.
const REFINEMENTS: usize = 6;
const SHARE_TUNED_ON: f64 = 0.7;
const FEWEST_MESSAGES: usize = 20;

/// Something to keep small. Where none is preferred, they matter in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost {
    /// The share of final results that are wrong.
    Error,
    /// The 99th percentile of the latency until a right result, in ticks.
    Latency,
    /// The peak state, in bytes.
    State,
    /// The share of the output's changes that are corrections.
    Corrections,
}

impl Cost {
    pub(crate) const ALL: [Cost; 4] = [Cost::Error, Cost::Latency, Cost::State, Cost::Corrections];

    /// Its figure at a point. A latency that has none is ∞.
    pub fn of(self, point: &Point) -> f64 {
        match self {
            Cost::Error => point.measures.error,
            Cost::Latency => point.measures.latency_p99.map_or(f64::INFINITY, |ticks| ticks as f64),
            Cost::State => point.metrics.peak_state_bytes as f64,
            Cost::Corrections => point.corrections_share(),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        ["error", "latency p99", "peak state", "corrections"][self as usize]
    }

    pub(crate) fn quantity(self, units: Units) -> Quantity {
        [Quantity::Share, Quantity::Duration(units), Quantity::Bytes, Quantity::Share][self as usize]
    }
}

/// A bound on one cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// The cost.
    pub cost: Cost,
    /// The most that it may be.
    pub most: f64,
}

impl Limit {
    /// Whether a point is within it.
    pub fn allows(self, point: &Point) -> bool {
        self.cost.of(point) <= self.most
    }

    /// From 0 where it is met, toward 1 as it is missed by more.
    fn excess(self, point: &Point) -> f64 {
        match self.cost.of(point) {
            _ if self.allows(point) => 0.0,
            f64::INFINITY => 1.0,
            cost if self.most == 0.0 => cost / (cost + 1.0),
            cost => (cost - self.most) / (cost.abs() + self.most.abs()),
        }
    }
}

/// What [`Experiment::tune`] looks for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Goal {
    /// What a level must meet.
    pub limits: Vec<Limit>,
    /// What decides among the points that meet them, foremost first.
    pub priorities: Vec<Cost>,
}

/// Limits that no point meets together, though without any one of them some point does.
#[derive(Debug)]
#[non_exhaustive]
pub struct Conflict<'a> {
    /// The limits.
    pub limits: Vec<Limit>,
    /// For each limit, the point that comes nearest to it and meets the others.
    pub nearest: Vec<&'a Point>,
}

impl Goal {
    /// Among the levels that meet the `limits`, the `foremost` cost decides first, and then those that have no limit.
    pub fn new(limits: Vec<Limit>, foremost: Option<Cost>) -> Goal {
        let is_limited = |cost: &Cost| limits.iter().any(|limit| limit.cost == *cost);
        let priorities =
            Cost::ALL.into_iter().sorted_by_key(|cost| (Some(*cost) != foremost, is_limited(cost))).collect();
        Goal { limits, priorities }
    }

    /// Whether a point meets every limit.
    pub fn is_met_by(&self, point: &Point) -> bool {
        self.limits.iter().all(|limit| limit.allows(point))
    }

    /// Better points are less. One that misses the limits is judged by how far.
    fn compare(&self, a: &Point, b: &Point) -> Ordering {
        let rank = |point: &Point| {
            let excess = self.limits.iter().map(|limit| limit.excess(point)).sum::<f64>();
            (
                [excess].into_iter().chain(self.priorities.iter().map(|cost| cost.of(point))).collect_vec(),
                point.level.remember,
                point.level.block,
            )
        };
        rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal)
    }

    /// Measures each pair of some round durations and ∞ on what arrives before `until`, and
    /// then ever closer around the best. Gives all the points, best first.
    fn search(&self, experiment: &Experiment, until: Time) -> Result<Vec<Point>, Error> {
        let baseline = experiment.baseline(Extent { until, ..Extent::WHOLE })?;
        if baseline.exact_results == 0 {
            return Err(Error::input(
                "the query has no results on the part of the trace that is tuned on",
                "check the query, or give a longer trace",
            ));
        }
        let units = experiment.units[0];
        let disorder = experiment.subject.timeline().disorder(until, &experiment.options);
        let landmarks = disorder.landmarks(experiment.options.clock, units, 9);
        let spans = landmarks.iter().copied().map(Span::new).chain([Span::INFINITY]).collect_vec();
        let mut blocks = spans.clone();
        let mut remembers = spans;
        let mut points = Vec::<Point>::new();
        for _ in 0..=REFINEMENTS {
            let levels = blocks
                .iter()
                .cartesian_product(&remembers)
                .map(|(&block, &remember)| representative(Level { block, remember }));
            let untried =
                levels.unique().filter(|level| points.iter().all(|point| point.level != *level)).collect_vec();
            points.extend(experiment.measure_against(&baseline, &untried)?);
            points.sort_by(|a, b| self.compare(a, b));
            let Level { block, remember } = points[0].level;
            let tried = |of: fn(&Level) -> Span| points.iter().map(|point| of(&point.level)).collect_vec();
            blocks = around(block.min(remember), &tried(|level| level.block), units)
                .chain([Span::ZERO, block, remember, Span::INFINITY])
                .collect();
            remembers = around(remember, &tried(|level| level.remember), units).collect();
        }
        Ok(points)
    }

    /// Why none of these points meets the goal. It is empty if one does.
    pub fn conflicts<'a>(&self, points: &'a [Point]) -> Vec<Conflict<'a>> {
        let meeting =
            |limits: Vec<Limit>| points.iter().filter(move |point| limits.iter().all(|limit| limit.allows(point)));
        let conflict = |limits: Vec<Limit>| {
            let nearest = |limit: &Limit| {
                let others = limits.iter().copied().filter(|other| other != limit).collect();
                meeting(others).min_by(|a, b| limit.cost.of(a).total_cmp(&limit.cost.of(b)))
            };
            let nearest = limits.iter().map(nearest).collect::<Option<Vec<_>>>()?;
            meeting(limits.clone()).next().is_none().then_some(Conflict { limits, nearest })
        };
        self.limits.iter().copied().powerset().filter_map(conflict).collect()
    }
}

/// What a search has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The level that is advised, if any meets the goal. It is measured on the part of the trace that it was chosen on.
    pub best: Option<Point>,
    /// How many messages were tuned on. They are the first 70% or so.
    pub messages_tuned_on: usize,
    /// How many later messages were held back for a check.
    pub messages_held_back: usize,
    /// Every level that was tried on the first part, best first.
    pub tried: Vec<Point>,
    /// The first of those, measured on the results that were held back.
    pub held_back: Point,
    /// The limits that it misses there.
    pub missed: Vec<Limit>,
    /// If it met the goal at first and missed it then: a second search, on the whole trace, best first. No unseen data
    /// has checked that one.
    pub retried: Option<Vec<Point>>,
}

impl Tuning {
    /// Whether the part held back has results before the input's end. If not, it checks no latency.
    pub fn has_timely_results(&self) -> bool {
        self.held_back.measures.exact_results != self.held_back.measures.latency_flushed
    }
}

impl Experiment {
    /// Searches for the best level on the first part of the trace, and checks it on the rest.
    ///
    /// # Errors
    /// If the trace is too short, the goal is about a latency that cannot be measured, or the query fails.
    pub fn tune(&self, goal: &Goal) -> Result<Tuning, Error> {
        let tuning = self.search_and_check(goal);
        self.finish_progress();
        let tuning = tuning?;
        self.warn_of_own_lateness(&tuning.tried);
        Ok(tuning)
    }

    /// Fails if arrival and valid time do not share a scale.
    pub(crate) fn require_latency(&self) -> Result<(), Error> {
        let Err(why) = &self.disorder.delays else { return Ok(()) };
        Err(Error::input(format!("latency cannot be measured, because {why}"), NAME_A_FITTING_ARRIVAL))
    }

    fn search_and_check(&self, goal: &Goal) -> Result<Tuning, Error> {
        if goal.limits.iter().any(|limit| limit.most.is_nan()) {
            return Err(Error::usage("a limit is not a number", "give a number, or leave the limit out"));
        }
        if goal.limits.iter().any(|limit| limit.cost == Cost::Latency) {
            self.require_latency()?;
        }
        let timeline = self.subject.timeline();
        let cut = timeline.arrival_after(SHARE_TUNED_ON);
        let first = timeline.timed_messages(cut);
        let all = timeline.timed_messages(Time::INFINITY);
        if all < FEWEST_MESSAGES || first == 0 {
            let help =
                format!("give at least {FEWEST_MESSAGES} messages, in several steps; `recant sweep` takes any trace");
            return Err(Error::input("the trace is too short to hold part of it back for a check", help));
        }
        let tried = goal.search(self, cut)?;
        // The check replays the whole trace, because later results may need rows that came early.
        let baseline = self.baseline(Extent { since: timeline.instant_after(SHARE_TUNED_ON), ..Extent::WHOLE })?;
        let mut held_back = self.measure_against(&baseline, &[tried[0].level])?.swap_remove(0);
        held_back.metrics.late = held_back.metrics.late.saturating_sub(tried[0].metrics.late);
        let mut tuning = Tuning {
            best: None,
            messages_tuned_on: first,
            messages_held_back: all - first,
            tried,
            held_back,
            missed: Vec::new(),
            retried: None,
        };
        for &limit in &goal.limits {
            let is_measured = limit.cost != Cost::Latency || tuning.has_timely_results();
            if is_measured && !limit.allows(&tuning.held_back) {
                tuning.missed.push(limit);
            }
        }
        if goal.is_met_by(&tuning.tried[0]) && !tuning.missed.is_empty() {
            tuning.retried = Some(goal.search(self, Time::INFINITY)?);
        }
        let best = &tuning.retried.as_ref().unwrap_or(&tuning.tried)[0];
        tuning.best = goal.is_met_by(best).then(|| best.clone());
        Ok(tuning)
    }
}

/// `center`, and round values halfway to the nearest that were tried on either side.
fn around(center: Span, tried: &[Span], units: Units) -> impl Iterator<Item = Span> + use<> {
    let below = tried.iter().filter(|&&other| other < center).max();
    let above = tried.iter().filter(|&&other| other > center).min();
    let halfway = |other: Option<&Span>| Some(Span::new(units.round_up(center.ticks()?.midpoint(other?.ticks()?), 20)));
    [halfway(below), Some(center), halfway(above)].into_iter().flatten()
}

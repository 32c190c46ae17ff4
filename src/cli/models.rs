//! Reads `generate`'s little languages: a distribution such as `pareto:20,1.5`, and a sync policy.

use std::path::Path;

use itertools::Itertools;

use super::Failure;
use crate::data::{Scale, Scales, Units};
use crate::io::TimedFile;
use crate::lab::{Distribution, SyncPolicy};
use crate::model::{Span, Time};
use crate::sql::Duration;

/// A flag's value: a name, and after a colon its parameters.
pub(super) struct Model<'a> {
    pub flag: &'a str,
    pub text: &'a str,
    pub units: Units,
}

impl Model<'_> {
    fn parts(&self) -> (&str, Vec<&str>) {
        self.text.split_once(':').map_or((self.text, Vec::new()), |(name, parameters)| {
            (name, parameters.split(',').map(str::trim).collect())
        })
    }

    fn wrong(&self, help: impl std::fmt::Display) -> Failure {
        Failure::call(format!("cannot use {} {}", self.flag, self.text), help)
    }

    fn span(&self, text: &str) -> Result<Span, Failure> {
        let duration: Duration = text.parse().map_err(|help| self.wrong(help))?;
        if self.units.scale == Scale::Timestamps && !duration.has_unit && duration.span > Span::ZERO {
            return Err(self.wrong("the stream's times are timestamps, so give each duration a unit, as in 5s"));
        }
        let span = self.units.span(duration).map_err(|help| self.wrong(help))?;
        if span >= Span::ZERO && span.is_finite() {
            Ok(span)
        } else {
            Err(self.wrong("a duration here is finite, and not negative"))
        }
    }

    fn ticks(&self, text: &str) -> Result<f64, Failure> {
        Ok(self.span(text)?.ticks().unwrap_or(0) as f64)
    }

    /// The forms that suit both lifetimes and delays. `others` lists the flag's own.
    fn distribution(&self, others: &str) -> Result<Distribution, Failure> {
        let (name, parameters) = self.parts();
        Ok(match (name, &parameters[..]) {
            ("uniform", [most]) => Distribution::Uniform(0.0, self.ticks(most)?),
            ("uniform", [least, most]) if self.ticks(least)? <= self.ticks(most)? => {
                Distribution::Uniform(self.ticks(least)?, self.ticks(most)?)
            }
            ("uniform", [_, _]) => return Err(self.wrong("the lesser duration comes first")),
            ("exponential", [mean]) => Distribution::Exponential { mean: self.ticks(mean)? },
            ("pareto", [scale, shape]) => {
                let shape = shape.parse().ok().filter(|shape: &f64| shape.is_normal() && *shape > 0.0);
                Distribution::Pareto {
                    scale: self.ticks(scale)?,
                    shape: shape.ok_or_else(|| self.wrong("the shape is a positive number, such as 1.5"))?,
                }
            }
            (constant, []) if constant.parse::<Duration>().is_ok() => Distribution::Constant(self.span(constant)?),
            _ => {
                return Err(self.wrong(format!(
                    "write a duration, uniform:MOST, uniform:LEAST,MOST, exponential:MEAN, pareto:SCALE,SHAPE{others}"
                )));
            }
        })
    }

    pub fn lifetime(&self) -> Result<Distribution, Failure> {
        if self.text == "inf" { Ok(Distribution::Constant(Span::INFINITY)) } else { self.distribution(" or inf") }
    }

    /// The file that a delay model reads.
    pub fn trace_path(&self) -> Option<&Path> {
        Some(Path::new(self.text.strip_prefix("trace:")?.rsplitn(3, ',').nth(2)?))
    }

    pub fn delay(&self) -> Result<Distribution, Failure> {
        let (name, parameters) = self.parts();
        match (name, &parameters[..], self.trace_path()) {
            ("none", [], _) => Ok(Distribution::Constant(Span::ZERO)),
            ("outage", [every, length], _) => match (self.ticks(every)?, self.ticks(length)?) {
                (every, length) if length <= every && every > 0.0 => Ok(Distribution::Outage { every, length }),
                _ => Err(self.wrong("the period comes first; it is positive, and no shorter than the outage")),
            },
            (_, [.., time, arrival], Some(path)) => self.resampled(path, [time, arrival]),
            _ => self.distribution(", outage:EVERY,LENGTH, trace:FILE,TIME,ARRIVAL or none"),
        }
    }

    fn resampled(&self, path: &Path, columns: [&str; 2]) -> Result<Distribution, Failure> {
        let mut file = TimedFile::open(path, &columns, None)?;
        let times: Vec<(Time, Time)> =
            std::iter::from_fn(|| file.next().transpose()).map_ok(|times| (times[1], times[0])).try_collect()?;
        let scales = Scales { valid: file.scale(0), arrival: file.scale(1) };
        match crate::lab::Disorder::of(&times, scales).delays {
            Err(why) => Err(Failure::run(
                format!("{}: {why}", file.name),
                "name two columns in the same units, and from the same origin",
            )),
            Ok(delays) if delays.is_empty() => {
                Err(Failure::run(format!("{} has no rows", file.name), "give a trace with some delays"))
            }
            Ok(_) if scales.valid != self.units.scale => {
                let help = format!(
                    "the trace's times are {}, and the stream's {}; they must be alike",
                    scales.valid, self.units.scale
                );
                Err(self.wrong(help))
            }
            Ok(delays) => Ok(Distribution::Resampled(delays)),
        }
    }

    pub fn sync_policy(&self) -> Result<Option<SyncPolicy>, Failure> {
        let (name, parameters) = self.parts();
        let (lag, every) = match (name, &parameters[..]) {
            ("none", []) => return Ok(None),
            ("exact", every @ ([] | [_])) => (None, every.first()),
            ("lag", [lag, every @ ..]) if every.len() <= 1 => (Some(self.span(lag)?), every.first()),
            _ => return Err(self.wrong("write none, exact, exact:EVERY, lag:D or lag:D,EVERY")),
        };
        Ok(Some(SyncPolicy { lag, every: every.map_or(Ok(Span::ZERO), |every| self.span(every))? }))
    }
}

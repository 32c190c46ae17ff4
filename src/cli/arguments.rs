//! The flags, and kinds of value, that several commands share.

use std::str::FromStr;

use clap::{Args, ValueEnum};

use super::Failure;
use crate::io::Scales;
use crate::lab::Units;
use crate::model::{Span, Time};
use crate::sql::{Duration, Plan, Scale, SinkOptions};
use crate::{Clock, LatePolicy, Level, Options};

#[derive(Args)]
#[command(next_help_heading = "Consistency (D is ticks such as 500, a duration such as 250ms or 1h30m, or inf)")]
pub(super) struct LevelFlags {
    /// The named level
    #[arg(long, value_enum, default_value = "middle", value_name = "LEVEL")]
    consistency: NamedLevel,
    /// How long an instant waits for its answer; negative answers ahead of the clock
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    block: Option<Duration>,
    /// How long an instant stays open to correction
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    remember: Option<Duration>,
    #[command(flatten)]
    clock: ClockFlags,
}

#[derive(Args, Clone, Copy)]
pub(super) struct ClockFlags {
    /// What --block and --remember count back from
    #[arg(long, value_enum, default_value = "event")]
    pub clock: ClockName,
    /// Gather steps into one at the next multiple of D
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub tick: Option<Duration>,
    /// What becomes of a late message [default: drop; but a run that remembers for ever fails]
    #[arg(long, value_enum, value_name = "POLICY")]
    pub late: Option<PolicyName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum NamedLevel {
    /// Answer only what the inputs have sealed; never correct
    Strong,
    /// Answer at once, correct, and end exact
    Middle,
    /// Answer at once, never correct, and lose what comes out of order
    Weak,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum ClockName {
    /// The highest valid time accepted
    Event,
    /// The step's arrival time
    Arrival,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum PolicyName {
    /// Stop, and say where
    Fail,
    /// Leave a late insert out
    Drop,
    /// Start a late insert at the seal
    Clip,
}

/// A scale is `None` if no input has times, and then any duration will do.
fn span(flag: &str, duration: Option<Duration>, scale: Option<Scale>) -> Result<Option<Span>, Failure> {
    let span = duration.map(|duration| duration.on(scale.unwrap_or(Scale::Timestamps))).transpose();
    span.map_err(|help| Failure::call(format!("{flag} has a unit"), help))
}

impl LevelFlags {
    pub fn clips(&self) -> bool {
        self.clock.clips()
    }

    /// For each of the plan's results.
    pub fn options(&self, plan: &Plan, valid: Option<Scale>, arrival: Option<Scale>) -> Result<Vec<Options>, Failure> {
        let named = match self.consistency {
            NamedLevel::Strong => Level::STRONG,
            NamedLevel::Middle => Level::MIDDLE,
            NamedLevel::Weak => Level::WEAK,
        };
        let adjusted = |level: Level, [block, remember]: [Option<Duration>; 2], spell: &dyn Fn(&str) -> String| {
            let block = span(&spell("block"), block, valid)?.unwrap_or(level.block);
            Ok::<_, Failure>(Level::new(block, span(&spell("remember"), remember, valid)?.unwrap_or(level.remember)))
        };
        let of_flags = adjusted(named, [self.block, self.remember], &|half| format!("--{half}"))?;
        let options = plan.results.iter().map(|result| {
            let SinkOptions { consistency, block, remember, .. } =
                result.sink.as_ref().map(|sink| sink.sink).unwrap_or_default();
            let spell = |half: &str| format!("the '{half}' of `{}`", result.name());
            let level = adjusted(consistency.unwrap_or(of_flags), [block, remember], &spell)?;
            self.clock.apply(Options::new(level), valid, arrival)
        });
        options.collect()
    }
}

impl ClockFlags {
    pub fn clips(&self) -> bool {
        self.late == Some(PolicyName::Clip)
    }

    pub fn apply(
        &self,
        mut options: Options,
        valid: Option<Scale>,
        arrival: Option<Scale>,
    ) -> Result<Options, Failure> {
        if let ClockName::Arrival = self.clock {
            if let Some((valid, arrival)) = valid.zip(arrival).filter(|(valid, arrival)| valid != arrival) {
                let message = format!(
                    "--clock arrival needs one scale of time, but arrivals are {arrival} and valid times {valid}"
                );
                return Err(Failure::call(message, "use --clock event, or name an 'arrival' column of the same type"));
            }
            options = options.clock(Clock::Arrival);
        }
        if let Some(tick) = span("--tick", self.tick, arrival)? {
            options = options.tick(tick.ticks().unwrap_or(0));
        }
        Ok(match self.late {
            None => options,
            Some(PolicyName::Fail) => options.late(LatePolicy::Fail),
            Some(PolicyName::Drop) => options.late(LatePolicy::Drop),
            Some(PolicyName::Clip) => options.late(LatePolicy::Clip),
        })
    }
}

pub(super) fn validate(options: &Options) -> Result<(), Failure> {
    options.validate().map_err(|error| Failure::call(error, "see `recant run --help`"))
}

/// Refuses a result whose options, or whose query, are past a limit. `options` has each result's.
pub(super) fn validate_results(plan: &Plan, options: &[Options]) -> Result<(), Failure> {
    plan.results.iter().zip(options).try_for_each(|(result, options)| {
        validate(options)?;
        result.stream.validate(options).map_err(|error| Failure::call(error, "docs/sql.md has the limits"))
    })
}

/// Reads the value of a flag that names an instant.
pub(super) fn instant(flag: &str, text: &str, scale: Scale) -> Result<Time, Failure> {
    match text {
        "inf" => Ok(Time::INFINITY),
        "-inf" => Ok(Time::NEG_INFINITY),
        _ => scale.parse(text).ok_or_else(|| {
            let help = format!("the input's times are {scale}; give {}", scale.instant_type().expectation());
            Failure::call(format!("{flag} {text} is no time here"), help)
        }),
    }
}

#[derive(Args)]
pub(super) struct UnitFlag {
    /// What 1 is, where times are integers: ns, us, ms, s, min, h or d
    #[arg(long, value_name = "UNIT", value_parser = Units::parse_unit)]
    unit: Option<i64>,
}

impl UnitFlag {
    /// The units of valid time, and of arrival.
    pub fn units(&self, Scales { valid, arrival }: Scales) -> Result<[Units; 2], Failure> {
        if self.unit.is_some() && [valid, arrival] == [Scale::Timestamps; 2] {
            return Err(Failure::call("--unit is for integer times, and the input has timestamps", "leave it out"));
        }
        Ok([valid, arrival].map(|scale| Units::new(scale, self.unit)))
    }
}

/// From 0 to 1, written as `0.05` or `5%`.
#[derive(Clone, Copy)]
pub(super) struct Share(pub f64);

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Share, Self::Err> {
        // Moving the point in the text rounds once, so that 7% is the very number that 0.07 is.
        let share =
            text.strip_suffix('%').map_or_else(|| text.parse(), |percent| format!("{}e-2", percent.trim_end()).parse());
        share
            .ok()
            .filter(|share| (0.0..=1.0).contains(share))
            .map(Share)
            .ok_or("write a share from 0 to 1, or a percentage such as 5%")
    }
}

pub(super) fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.replace("\\t", "\t").as_bytes() {
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("write one ASCII character, or \\t"),
    }
}

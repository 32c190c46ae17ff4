//! How fast a run goes, and how it is interrupted.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::Options;
use crate::cli::arguments::UnitFlag;
use crate::cli::failure::{Failure, warn};
use crate::io::{Scales, Tempo};
use crate::sql::Plan;

#[derive(Args)]
#[command(next_help_heading = "Recording and pace")]
pub(super) struct TempoFlags {
    /// Save all that arrives here, for --replay
    #[arg(long, value_name = "PATH")]
    pub record: Option<PathBuf>,
    /// Play stored inputs at X times the pace of their arrivals [default: as fast as possible]
    #[arg(long, value_name = "X", value_parser = speed, allow_hyphen_values = true)]
    speed: Option<f64>,
    #[command(flatten)]
    unit: UnitFlag,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|speed: &f64| speed.is_finite() && *speed > 0.0)
        .ok_or("write a number above 0, such as 60 or 0.5")
}

impl TempoFlags {
    pub fn check(&self, plan: &Plan) -> Result<(), Failure> {
        match plan.live_input().filter(|_| self.speed.is_some()) {
            None => Ok(()),
            Some(table) => Err(Failure::call(
                format!("--speed paces a replay, and `{}` is live", table.name),
                "save it with --record, and give that to --replay",
            )),
        }
    }

    pub fn tempo(&self, options: &Options, scales: Scales) -> Result<Tempo, Failure> {
        let ticks_a_second = self.unit.units(scales)?[1].ticks_a_second();
        let unknown =
            || Failure::call("--speed needs to know how long a tick of arrival is", "say so, as in --unit ms");
        let speed =
            self.speed.map(|speed| Ok::<_, Failure>(speed * ticks_a_second.ok_or_else(unknown)?)).transpose()?;
        Ok(Tempo { tick: options.tick, speed, is_interrupted: Arc::default() })
    }
}

/// From now on Ctrl-C or a request to terminate stops the inputs. A second one ends the process as it stands.
pub(super) fn catch_interrupts(tempo: &Tempo) {
    for signal in [SIGINT, SIGTERM] {
        let caught = flag::register_conditional_default(signal, Arc::clone(&tempo.is_interrupted))
            .and_then(|_| flag::register(signal, Arc::clone(&tempo.is_interrupted)));
        if let Err(error) = caught {
            warn(&format!("an interrupt will end the run at once, as it cannot be caught: {error}"));
        }
    }
    // A file at its size limit is then a full disk, and not a crash.
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

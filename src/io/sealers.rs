//! Which record sealed each input, so that a message about a late row can name the row that made it late.

use serde::{Deserialize, Serialize};

use super::{Place, Source};
use crate::model::Time;
use crate::sql::{Feed, Row};
use crate::{Clock, Run};

#[derive(Clone, Serialize, Deserialize)]
struct Sealer {
    /// The instant up to which it sealed.
    until: Time,
    input: usize,
    place: Place,
}

/// Those of one run. They are stored in checkpoints.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sealers {
    /// For each input, the record that raised its sync or watermark last.
    by_sync: Vec<Option<Sealer>>,
    /// The record that last moved the clock, where the level remembers for a finite time.
    by_clock: Option<Sealer>,
}

fn seals(run: &mut Run<Row>, feed: &Feed) -> (Time, Time) {
    let seals = match feed {
        Feed::Log(input) => run.seals(input),
        Feed::Changes(input) => run.seals(input),
    };
    seals.unwrap_or((Time::NEG_INFINITY, Time::NEG_INFINITY))
}

impl Sealers {
    /// Takes the seals that a run has been resumed with as the work of no known record.
    pub fn adopt(&mut self, run: &mut Run<Row>, input: usize, feed: &Feed) {
        self.note(run, input, feed, &Place::default());
    }

    /// Call it after the run has been given the record at `place`.
    #[inline]
    pub fn note(&mut self, run: &mut Run<Row>, input: usize, feed: &Feed, place: &Place) {
        let (by_sync, by_clock) = seals(run, feed);
        if self.by_sync.len() <= input {
            self.by_sync.resize(input + 1, None);
        }
        for (sealer, until) in [(&mut self.by_sync[input], by_sync), (&mut self.by_clock, by_clock)] {
            if until > sealer.as_ref().map_or(Time::NEG_INFINITY, |sealer| sealer.until) {
                *sealer = Some(Sealer { until, input, place: place.clone() });
            }
        }
    }

    /// Says what has sealed an input, before the late record has been noted.
    pub fn describe(&self, run: &mut Run<Row>, input: usize, feed: &Feed, sources: &[Source]) -> String {
        let by_sync = self.by_sync.get(input).and_then(Option::as_ref);
        let is_by_clock = by_sync.is_none_or(|sealer| sealer.until < seals(run, feed).1);
        if is_by_clock && run.clock() == Clock::Arrival {
            return "its own arrival, on the arrival clock".to_owned();
        }
        match if is_by_clock { self.by_clock.as_ref() } else { by_sync } {
            Some(Sealer { input, place, .. }) if place.line > 0 || place.part.is_some() => {
                place.describe(&sources[*input].file)
            }
            _ => "a row before the checkpoint".to_owned(),
        }
    }
}

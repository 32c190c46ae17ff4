//! Which record sealed each input, so that a message about a late row can name the row that made it late.

use serde::{Deserialize, Serialize};

use crate::data::Row;
use crate::ingest::Place;
use crate::model::Time;
use crate::sql::Feed;
use crate::{Clock, Run};

#[derive(Clone, Serialize, Deserialize)]
struct SealOrigin {
    /// The instant up to which it sealed.
    until: Time,
    input: usize,
    place: Place,
}

/// Those of one run. They are stored in checkpoints.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SealOrigins {
    /// For each input, the record that raised its sync or watermark last.
    by_sync: Vec<Option<SealOrigin>>,
    /// The record that last moved the clock, where the level remembers for a finite time.
    by_clock: Option<SealOrigin>,
}

fn seals(run: &mut Run<Row>, feed: &Feed) -> (Time, Time) {
    let seals = match feed {
        Feed::Log(input) => run.seals(input),
        Feed::Changes(input) => run.seals(input),
    };
    seals.unwrap_or((Time::NEG_INFINITY, Time::NEG_INFINITY))
}

impl SealOrigins {
    /// Call it after the run has been given the record at `place`.
    #[inline]
    pub fn note(&mut self, run: &mut Run<Row>, input: usize, feed: &Feed, place: &Place) {
        let (by_sync, by_clock) = seals(run, feed);
        if self.by_sync.len() <= input {
            self.by_sync.resize(input + 1, None);
        }
        for (origin, until) in [(&mut self.by_sync[input], by_sync), (&mut self.by_clock, by_clock)] {
            if until > origin.as_ref().map_or(Time::NEG_INFINITY, |origin| origin.until) {
                *origin = Some(SealOrigin { until, input, place: place.clone() });
            }
        }
    }

    /// Says what has sealed an input, before the late record has been noted.
    pub fn describe(&self, run: &mut Run<Row>, input: usize, feed: &Feed, sources: &[String]) -> String {
        let by_sync = self.by_sync.get(input).and_then(Option::as_ref);
        let is_by_clock = by_sync.is_none_or(|origin| origin.until < seals(run, feed).1);
        if is_by_clock && run.clock() == Clock::Arrival {
            return "its own arrival, on the arrival clock".to_owned();
        }
        match if is_by_clock { self.by_clock.as_ref() } else { by_sync } {
            Some(SealOrigin { input, place, .. }) if place.line > 0 || place.part.is_some() => {
                place.describe(&sources[*input])
            }
            _ => "a row before the checkpoint".to_owned(),
        }
    }
}

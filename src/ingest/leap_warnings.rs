//! Names the rows whose times leap far ahead of the rest of their input, alike in every command.

use crate::data::Scale;
use crate::model::Time;

/// Leaps past this many are only counted.
const MOST_NAMED: u64 = 5;

#[derive(Default)]
pub(crate) struct LeapWarnings {
    count: u64,
}

impl LeapWarnings {
    /// Counts a leap, and gives its warning if it is among the first.
    pub fn add(&mut self, place: impl FnOnce() -> String, time: Time, scale: Scale) -> Option<String> {
        self.count += 1;
        (self.count <= MOST_NAMED).then(|| {
            format!(
                "{}: the time {} is far ahead of the rows around it; the row is kept, but moves no clock or watermark",
                place(),
                scale.show(time)
            )
        })
    }

    /// The closing warning, if some were not named.
    pub fn total(&self) -> Option<String> {
        (self.count > MOST_NAMED).then(|| format!("rows that are far ahead of those around them: {}", self.count))
    }
}

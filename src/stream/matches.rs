//! Patterns on streams.

use crate::model::{Data, Time};
use crate::pattern::Pattern;
use crate::pattern::matcher::Matcher;
use crate::stream::Stream;
use crate::stream::facts::Ends;
use crate::stream::graph::StateBound;

impl<K: Data, V: Data> Stream<(K, V)> {
    /// Every match of a [`pattern`](crate::pattern) among each key's events: their starts and values, in that order.
    pub fn matches(&self, pattern: &Pattern<V>) -> Stream<(K, Vec<(Time, V)>)> {
        self.matching(pattern, false)
    }

    /// As [`matches`](Self::matches), but an event that is in one match is in no other. The first to be decided
    /// takes it, and then the one whose steps, from the last back, matched earliest. It can still be a veto.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run, pattern::Pattern};
    ///
    /// let is = |letter: char| Pattern::event(move |seen: &char| *seen == letter);
    /// let (log, pattern) = (Input::log("log"), Pattern::sequence([is('a'), is('b')], 10));
    /// for (query, count) in [(log.stream().matches(&pattern), 2), (log.stream().matches_consuming(&pattern), 1)] {
    ///     let mut run = Run::new(&query, Level::MIDDLE)?;
    ///     run.insert_all(&log, (0..).zip("aab".chars()).map(|(at, letter)| (at, Event::since(at, (1, letter)))))?;
    ///     assert_eq!(run.into_history()?.len(), count);
    /// }
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn matches_consuming(&self, pattern: &Pattern<V>) -> Stream<(K, Vec<(Time, V)>)> {
        self.matching(pattern, true)
    }

    fn matching(&self, pattern: &Pattern<V>, consumes: bool) -> Stream<(K, Vec<(Time, V)>)> {
        let reach = pattern.reach();
        let why_invalid = pattern.why_invalid(false);
        let mentioned = pattern.clone();
        let holds = match reach.is_finite() {
            true => StateBound::Bounded("the events within the pattern's scope"),
            false => {
                StateBound::Unbounded("the pattern's scope has no end, so it keeps every event that may yet match")
            }
        };
        self.filter(move |(_, value)| mentioned.mentions(value))
            .labelled("keep what the pattern mentions")
            .scan_as(Matcher { pattern: pattern.clone(), reach, consumes }, Ends::Never, holds)
            .labelled(format!("{pattern:?}"))
            .invalid_if(why_invalid.is_some(), why_invalid.unwrap_or_default())
            .try_flat_map(|(key, found)| found.map(|events| [(key, events)]))
            .labelled("take the matches")
    }
}

//! `alter_lifetime` on streams, and the lifetime changes that derive from it.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::model::{Change, Data, Event, Span, Time};
use crate::operators::alter_lifetime::{alter_change, alter_lifetime};
use crate::stream::Stream;
use crate::stream::facts::{Ends, Facts};
use crate::stream::graph::logical_op::LogicalOp;
use crate::stream::graph::{Kind, OperatorFactory};
use crate::stream::pipeline::{Edge, Pipeline};

const NEVER: (Time, Time) = (Time::INFINITY, Time::INFINITY);

impl<R: Data> Stream<R> {
    /// Each event takes the start and end that `lifetime(row, start, end)` gives. If the new end is
    /// not after the new start, the event is left out.
    ///
    /// `bound` promises how far back in time this can reach. A new start is at most `bound` before
    /// the old one; and an event's end makes no difference, compared with never ending, to instants
    /// more than `bound` before that end. So `lifetime` is also asked about `end == ∞`. The output's
    /// frontiers are held back by `bound`, and an event that breaks it is an error. With
    /// [`Span::INFINITY`] anything goes, and nothing is due until the inputs end.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run, Span};
    ///
    /// let calls = Input::log("calls");
    /// let last_two_ticks = calls.stream().alter_lifetime(2, |_, _, end| (end - Span::new(2), end));
    /// let mut run = Run::new(&last_two_ticks, Level::STRONG)?;
    /// run.insert(&calls, 0, Event::new(1, 9, 'a'))?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(7, 9, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn alter_lifetime(
        &self,
        bound: impl Into<Span>,
        lifetime: impl Fn(&R, Time, Time) -> (Time, Time) + Send + Sync + 'static,
    ) -> Stream<R> {
        let bound = bound.into();
        let facts = self.facts().of_any_lifetime(Ends::Maybe, bound);
        if bound == Span::INFINITY {
            return self.alter(facts, lifetime);
        }
        let checked = Arc::new(move |row: &R, start, end| within_bound(&lifetime, bound, row, start, end));
        let check = Arc::clone(&checked);
        // A breach is an event of its own, from the instant at fault, so it can be retracted.
        let breaches = self
            .alter(self.facts().of_any_lifetime(Ends::Never, Span::ZERO), move |row, start, end| {
                check(row, start, end).1.map_or(NEVER, |instant| (instant, Time::INFINITY))
            })
            .labelled("events beyond the bound")
            .try_flat_map(move |row| {
                Err::<Option<R>, _>(format!("`alter_lifetime` reaches back by more than its bound {bound} for {row:?}"))
            });
        self.alter(facts, move |row, start, end| checked(row, start, end).0)
            .invalid_if(bound < Span::ZERO, "the bound of `alter_lifetime` must not be negative")
            .union(&breaches)
            .assuming(|known| *known = facts)
    }

    /// The moving window: each event is valid for `length` from its start.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let calls = Input::log("calls");
    /// let mut run = Run::new(&calls.stream().moving(3), Level::MIDDLE)?;
    /// run.insert_all(&calls, [(0, Event::new(1, 9, 'a'))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(1, 4, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn moving(&self, length: impl Into<Span>) -> Stream<R> {
        let length = length.into();
        let ends = if length == Span::INFINITY { Ends::Never } else { Ends::Always };
        let facts = self.facts().of_lifetime_from_start(ends, Span::ZERO);
        let timeless = self.facts().timeless && ends == Ends::Never;
        self.alter(Facts { timeless, ..facts }, move |_, start, _| (start, start + length))
            .labelled(format!("[start, start + {length})"))
            .invalid_if(length <= Span::ZERO, "the length of a moving window must be positive")
    }

    /// Each event is valid from its start for ever.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let calls = Input::log("calls");
    /// let mut run = Run::new(&calls.stream().inserts(), Level::MIDDLE)?;
    /// run.insert_all(&calls, [(0, Event::new(1, 9, 'a'))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::since(1, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn inserts(&self) -> Stream<R> {
        self.moving(Span::INFINITY).labelled("[start, inf)")
    }

    /// Each event is valid from its end for ever. One that never ends is left out.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let calls = Input::log("calls");
    /// let mut run = Run::new(&calls.stream().deletes(), Level::MIDDLE)?;
    /// run.insert_all(&calls, [(0, Event::new(1, 9, 'a'))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::since(9, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn deletes(&self) -> Stream<R> {
        self.alter(self.facts().of_any_lifetime(Ends::Never, Span::ZERO), |_, _, end| (end, Time::INFINITY))
            .labelled("[end, inf)")
    }

    /// Each event is valid `by` later. A negative shift holds the output's frontiers back as far.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let calls = Input::log("calls");
    /// let mut run = Run::new(&calls.stream().shift(10), Level::MIDDLE)?;
    /// run.insert_all(&calls, [(0, Event::new(1, 9, 'a'))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(11, 19, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn shift(&self, by: impl Into<Span>) -> Stream<R> {
        let by = by.into();
        let facts = Facts { lag: self.facts().lag + (-by).max(Span::ZERO), key_is_window: false, ..self.facts() };
        self.shiftable_by(by)
            .alter(facts, move |_, start, end| (start + by, end + by))
            .labelled(format!("shift by {by}"))
            .invalid_if(!by.is_finite(), "a shift must be finite")
    }

    /// The part of each event that is within `[from, until)`. Snapshots there are as they were, and all others empty.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let calls = Input::log("calls");
    /// let mut run = Run::new(&calls.stream().slice(5, 20), Level::MIDDLE)?;
    /// run.insert_all(&calls, [(0, Event::new(1, 9, 'a'))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(5, 9, 'a')]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn slice(&self, from: impl Into<Time>, until: impl Into<Time>) -> Stream<R> {
        let from = from.into();
        let until = until.into();
        let facts = self.facts();
        let ends = if until == Time::INFINITY { facts.ends } else { Ends::Always };
        let facts = Facts { settled: facts.settled, ..facts.of_any_lifetime(ends, Span::ZERO) };
        self.alter(facts, move |_, start, end| (start.max(from), end.min(until)))
            .labelled(format!("within [{from}, {until})"))
            .invalid_if(from >= until, "a slice must end after it begins")
    }
}

/// For the authors of [planners](crate::low_level).
impl<R: Data> Stream<R> {
    /// The same events, except that one whose start would leave finite time if it were shifted `by` so much is a row
    /// error.
    pub fn shiftable_by(&self, by: Span) -> Stream<R> {
        let in_range = move |row: R, start: Time| match (start + by).is_finite() == start.is_finite() {
            true => Ok([row]),
            false => Err(format!("a shift by {by} takes this instant out of the range of time")),
        };
        self.flat_map_with_start(in_range).labelled("check the range of time")
    }

    /// As [`alter_lifetime`](Self::alter_lifetime), with no check. The caller has proved the output's `facts`,
    /// including its lag.
    pub fn alter(
        &self,
        facts: Facts,
        lifetime: impl Fn(&R, Time, Time) -> (Time, Time) + Send + Sync + 'static,
    ) -> Stream<R> {
        self.derive(Kind::AlterLifetime, facts, AlterLifetime { lifetime: Arc::new(lifetime), row: PhantomData })
    }
}

/// An event's new lifetime, and the instant at which it breaks `bound` if it does.
///
/// The test is of the event alone, never of a change, so arrival order cannot decide it. An event
/// whose end breaks the bound keeps the lifetime that it had without an end, which may be sealed.
fn within_bound<R>(
    lifetime: &impl Fn(&R, Time, Time) -> (Time, Time),
    bound: Span,
    row: &R,
    start: Time,
    end: Time,
) -> ((Time, Time), Option<Time>) {
    let endless = lifetime(row, start, Time::INFINITY);
    if endless.0 < endless.1 && endless.0 < start - bound {
        return (NEVER, Some(start));
    }
    let mut earliest_change = Time::INFINITY;
    alter_change(
        Change::retract(Event::since(start, ()), end),
        |(), start, end| if end == Time::INFINITY { endless } else { lifetime(row, start, end) },
        |change| earliest_change = earliest_change.min(change.sync_time()),
    );
    if earliest_change < end - bound { (endless, Some(end)) } else { (lifetime(row, start, end), None) }
}

struct AlterLifetime<R, F> {
    lifetime: Arc<F>,
    row: PhantomData<R>,
}

impl<R: Data, F: Fn(&R, Time, Time) -> (Time, Time) + Send + Sync + 'static> OperatorFactory for AlterLifetime<R, F> {
    fn add_to(&self, inputs: Vec<Edge>, pipeline: &mut Pipeline) -> Edge {
        let lifetime = Arc::clone(&self.lifetime);
        pipeline.stateless(inputs, move |input, _| alter_lifetime::<R>(input, &*lifetime))
    }

    fn logical_op(&self) -> LogicalOp {
        let lifetime = Arc::clone(&self.lifetime);
        LogicalOp::AlterLifetime(Box::new(move |row, start, end| lifetime(row.get(), start, end)))
    }
}

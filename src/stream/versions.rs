//! Versions on streams, and the join that looks them up.

use crate::model::{Data, Span, Time};
use crate::operators::join::Reach;
use crate::scan::versions::{AsOf, Clip, Lasting, Lifetime, Lookup};
use crate::stream::Stream;
use crate::stream::facts::{Ends, Facts};
use crate::stream::graph::StateBound;

impl<K: Data, V: Data> Stream<(K, V)> {
    /// Each event is a version: it ends when its key's next starts, if not before. Of those with one start, the
    /// greatest value wins.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let prices = Input::<(char, u32)>::log("prices");
    /// let mut run = Run::new(&prices.stream().clip(), Level::MIDDLE)?;
    /// run.insert_all(&prices, [(0, Event::since(9, ('a', 12))), (1, Event::since(4, ('a', 10)))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(4, 9, ('a', 10)), Event::since(9, ('a', 12))]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn clip(&self) -> Stream<(K, V)> {
        self.clip_with_tombstones(|_| false)
    }

    /// As [`clip`](Self::clip), but a value that `is_tombstone` only ends the version before it. So its key takes no
    /// more memory.
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run};
    ///
    /// let prices = Input::<(char, u32)>::log("prices");
    /// let mut run = Run::new(&prices.stream().clip_with_tombstones(|&price| price == 0), Level::MIDDLE)?;
    /// run.insert_all(&prices, [(0, Event::since(4, ('a', 10))), (1, Event::since(9, ('a', 0)))])?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::new(4, 9, ('a', 10))]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn clip_with_tombstones(&self, is_tombstone: impl Fn(&V) -> bool + Send + Sync + 'static) -> Stream<(K, V)> {
        let begins = self.map_values(Lifetime::Begins).labelled("mark the start");
        let marks = begins.and_ends(&self.with_starts(), |(key, (start, value))| (key, Lifetime::Ends(start, value)));
        let ends = if self.facts().ends == Ends::Always { Ends::Always } else { Ends::Maybe };
        marks.scan_as(Clip(is_tombstone), ends, StateBound::PerKey("the latest version")).labelled("to versions")
    }

    /// Each event here, with each value of its key that is valid in `versions` at its start. It keeps its own
    /// lifetime, and a late version corrects it.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run};
    ///
    /// let [orders, prices] = ["orders", "prices"].map(Input::<(char, u32)>::log);
    /// let mut run = Run::new(&orders.stream().join_as_of(&prices.stream().clip()), Level::MIDDLE)?;
    /// run.insert(&orders, 0, Event::since(6, ('a', 3)))?;
    /// run.insert_all(&prices, [(1, Event::since(8, ('a', 12))), (2, Event::since(6, ('a', 11)))])?;
    /// assert_eq!(run.into_history()?.snapshot(99), [('a', (3, 11))]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn join_as_of<W: Data>(&self, versions: &Stream<(K, W)>) -> Stream<(K, (V, W))> {
        self.versions_at(versions, [Span::ZERO; 2], |_, start| start).flat_map(|(key, (value, found))| {
            found.into_iter().map(move |version| (key.clone(), (value.clone(), version)))
        })
    }

    /// As [`join_as_of`](Self::join_as_of), but an event with no version is kept too.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run};
    ///
    /// let [orders, prices] = ["orders", "prices"].map(Input::<(char, u32)>::log);
    /// let mut run = Run::new(&orders.stream().left_join_as_of(&prices.stream()), Level::MIDDLE)?;
    /// run.insert(&orders, 0, Event::since(6, ('a', 3)))?;
    /// run.insert(&prices, 1, Event::since(8, ('a', 12)))?;
    /// assert_eq!(run.into_history()?.snapshot(99), [('a', (3, None))]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn left_join_as_of<W: Data>(&self, versions: &Stream<(K, W)>) -> Stream<(K, (V, Option<W>))> {
        self.versions_at(versions, [Span::ZERO; 2], |_, start| start).flat_map(|(key, (value, found))| {
            let none = found.is_empty().then_some(None);
            found.into_iter().map(Some).chain(none).map(move |version| (key.clone(), (value.clone(), version)))
        })
    }

    /// These marks, and one at the end of each of `events`.
    fn and_ends<R: Data>(&self, events: &Stream<R>, mark: impl Fn(R) -> (K, V) + Send + Sync + 'static) -> Self {
        match events.facts().is_endless() {
            true => self.clone(),
            false => self.union(&events.deletes().map(mark).labelled("mark the end")),
        }
    }
}

/// For the authors of [planners](crate::low_level).
impl<K: Data, V: Data> Stream<(K, V)> {
    /// Each event, with the versions that are valid at the `instant` of its value and start. The caller has proved
    /// that this is at most `before` before that start, and `after` after it.
    pub fn versions_at<W: Data>(
        &self,
        versions: &Stream<(K, W)>,
        [before, after]: [Span; 2],
        instant: impl Fn(&V, Time) -> Time + Send + Sync + 'static,
    ) -> Stream<(K, (V, Vec<W>))> {
        let rows = self.with_starts();
        let asking = rows.facts().of_lifetime_from_start(Ends::Never, before);
        let asking = rows.alter(asking, move |(_, (_, value)), start, _| (instant(value, start), Time::INFINITY));
        let asking =
            asking.labelled("from the instant that it asks about").map_values(Lookup::Asks).labelled("mark it");
        let entering = versions.map_values(Lookup::Enters).labelled("mark the start");
        let marks = entering.and_ends(versions, |(key, version)| (key, Lookup::Leaves(version))).union(&asking);
        let answers =
            marks.scan_as(AsOf, Ends::Never, StateBound::PerKey("the valid versions")).labelled("look up the versions");
        let facts = answers.facts().of_lifetime_from_start(Ends::Never, after);
        let answers = answers.alter(facts, |(_, ((start, _), _)), _, end| (*start, end)).labelled("from its own start");
        let answers = answers.map(|(key, (row, found))| ((key, row), found)).labelled("key by the row");
        let lasting = rows.lifetimes_for(&answers);
        lasting.map(|((key, (_, value)), found)| (key, (value, found))).labelled("drop the start")
    }
}

/// A row here holds its event's start.
impl<R: Data> Stream<R> {
    /// Gives each of `answers` the end of the event here that it is for. There is one for each, from its start.
    fn lifetimes_for<A: Data>(&self, answers: &Stream<(R, A)>) -> Stream<(R, A)> {
        let own = self.facts();
        if own.is_endless() {
            return answers.clone();
        }
        if own.settled && own.lag == answers.facts().lag {
            // Unlike the machine, this keeps no row that never ends.
            let rows = self.map(|row| (row, ()));
            let reach = Reach { from_left: Span::ZERO, from_right: Span::ZERO };
            let answers = answers.map(|answer| answer).assuming(|facts| facts.key_spread = Span::ZERO).distinct();
            let pairs = rows.join_within(&answers, reach, |row, (), answer| Some((row.clone(), answer.clone())));
            return pairs.labelled("for its own lifetime");
        }
        let marks = answers.map_values(Some).labelled("mark the start").and_ends(self, |row| (row, None));
        let holds = if own.ends == Ends::Always { StateBound::Bounded } else { StateBound::WhileValid };
        marks
            .scan_as(Lasting, own.ends, holds("each row, until its end is sealed"))
            .assuming(|facts| *facts = Facts { ends_within: own.ends_within, ..*facts })
            .labelled("for its own lifetime")
    }
}

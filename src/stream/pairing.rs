//! Outer, semi, anti and interval joins: an inner join, and a reduction that asks which rows it matched.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::model::{Data, Span, Time};
use crate::operators::join::Reach;
use crate::stream::Stream;
use crate::stream::facts::Facts;

/// Two streams, and which of their events are partners. [`Stream::pairing`] begins one.
///
/// A pair is valid while both its events are. An event is *unmatched* for those parts of its lifetime in
/// which no partner is valid.
///
/// ```
/// use recant::{Event, History, Input, Level, Run};
///
/// let [orders, payments] = ["orders", "payments"].map(Input::<(char, u32)>::log);
/// let unpaid = orders.stream().pairing(&payments.stream()).within(0..=5).on(|owed, paid| paid >= owed).anti();
/// let mut run = Run::new(&unpaid, Level::STRONG)?;
/// run.insert_all(&orders, [(10, Event::since(10, ('a', 7))), (10, Event::since(10, ('b', 7)))])?;
/// run.insert(&payments, 13, Event::since(13, ('a', 7)))?;
/// assert_eq!(run.into_history()?, History::from_iter([Event::since(15, ('b', 7))]));
/// # Ok::<(), recant::Error>(())
/// ```
#[must_use]
pub struct Pairing<K, V, W> {
    left: Stream<Started<K, V>>,
    right: Stream<Started<K, W>>,
    /// How long after its left event a right one starts, at least and at most.
    gaps: (Span, Span),
    condition: Option<Arc<Condition<V, W>>>,
}

type Started<K, V> = (K, (Time, V));
type Pairs<K, V, W> = Stream<(K, ((Time, V), (Time, W)))>;
type Condition<V, W> = dyn Fn(&V, &W) -> bool + Send + Sync;

impl<K, V, W> fmt::Debug for Pairing<K, V, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairing").field("gaps", &self.gaps).finish_non_exhaustive()
    }
}

impl<K: Data, V: Data> Stream<(K, V)> {
    /// Begins a join of any kind, in which events with equal keys are partners.
    pub fn pairing<W: Data>(&self, other: &Stream<(K, W)>) -> Pairing<K, V, W> {
        let gaps = (Span::NEG_INFINITY, Span::INFINITY);
        Pairing { left: self.with_starts(), right: other.with_starts(), gaps, condition: None }
    }

    /// Short for [`pairing`](Self::pairing) and [`Pairing::left`].
    ///
    /// ```
    /// use recant::{Level, Run, Stream};
    ///
    /// let [orders, prices] = [vec![('a', 1_u32), ('b', 2)], vec![('a', 10)]].map(Stream::constant);
    /// let history = Run::new(&orders.left_join(&prices), Level::MIDDLE)?.into_history()?;
    /// assert_eq!(history.snapshot(0), [('a', (1, Some(10))), ('b', (2, None))]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn left_join<W: Data>(&self, other: &Stream<(K, W)>) -> Stream<(K, (V, Option<W>))> {
        self.pairing(other).left()
    }

    /// The events here, while their key is valid in `other`.
    ///
    /// ```
    /// use recant::{Level, Run, Stream};
    ///
    /// let [orders, paid] = [vec![('a', 1_u32), ('b', 2)], vec![('a', 10), ('a', 20)]].map(Stream::constant);
    /// let history = Run::new(&orders.semi_join(&paid), Level::MIDDLE)?.into_history()?;
    /// assert_eq!(history.snapshot(0), [('a', 1)]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn semi_join<W: Data>(&self, other: &Stream<(K, W)>) -> Stream<(K, V)> {
        self.pairing(&other.map_values(drop).distinct()).semi()
    }

    /// The events here, while their key is not valid in `other`.
    ///
    /// ```
    /// use recant::{Level, Run, Stream};
    ///
    /// let [orders, paid] = [vec![('a', 1_u32), ('b', 2)], vec![('a', 10), ('a', 20)]].map(Stream::constant);
    /// let history = Run::new(&orders.anti_join(&paid), Level::MIDDLE)?.into_history()?;
    /// assert_eq!(history.snapshot(0), [('b', 2)]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn anti_join<W: Data>(&self, other: &Stream<(K, W)>) -> Stream<(K, V)> {
        self.pairing(&other.map_values(drop).distinct()).anti()
    }

    pub(crate) fn with_starts(&self) -> Stream<Started<K, V>> {
        self.map_with_start(|(key, value), start| (key, (start, value)))
            .keyed_as(self.facts())
            .labelled("note the start")
    }
}

impl<K: Data, V: Data, W: Data> Pairing<K, V, W> {
    /// Requires of partners that their values pass `condition` too.
    ///
    /// ```
    /// use recant::{Level, Run, Stream};
    ///
    /// let [orders, limits] = [vec![('a', 1_u32), ('a', 20)], vec![('a', 10)]].map(Stream::constant);
    /// let history = Run::new(&orders.pairing(&limits).on(|amount, limit| amount <= limit).anti(), Level::MIDDLE)?.into_history()?;
    /// assert_eq!(history.snapshot(0), [('a', 20)]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn on(self, condition: impl Fn(&V, &W) -> bool + Send + Sync + 'static) -> Self {
        let earlier = self.condition;
        let both = move |left: &V, right: &W| earlier.iter().all(|test| test(left, right)) && condition(left, right);
        Pairing { condition: Some(Arc::new(both)), ..self }
    }

    /// The interval join: requires that the right event start so many ticks after the left.
    ///
    /// An event is then unmatched only from the last instant at which a partner could start, so strong
    /// never emits it too soon. An event that ends before then is unmatched at its own last instant. If the
    /// inputs are logs or settled, it is freed once that instant is sealed.
    pub fn within(self, gaps: RangeInclusive<i64>) -> Self {
        let (least, most) = (Span::new(*gaps.start()), Span::new(*gaps.end()));
        Pairing { gaps: (self.gaps.0.max(least), self.gaps.1.min(most)), ..self }
    }

    /// The pairs.
    pub fn inner(&self) -> Stream<(K, (V, W))> {
        self.pairs().map_values(|((_, left), (_, right))| (left, right))
    }

    /// The left events, while they have a partner.
    pub fn semi(&self) -> Stream<(K, V)> {
        let matches = self.pairs().map_values(|(left, _)| left);
        self.keyed(self.left.matched(&matches, self.reach().from_left).map_values(|(_, value)| value))
    }

    /// The left events, while they are unmatched.
    pub fn anti(&self) -> Stream<(K, V)> {
        self.keyed(self.unmatched_left(&self.pairs()))
    }

    /// The pairs, and the unmatched left events.
    pub fn left(&self) -> Stream<(K, (V, Option<W>))> {
        let pairs = self.pairs();
        let both = pairs.map_values(|((_, left), (_, right))| (left, Some(right)));
        self.keyed(both.union(&self.unmatched_left(&pairs).map_values(|left| (left, None))))
    }

    /// The pairs, and the unmatched right events.
    pub fn right(&self) -> Stream<(K, (Option<V>, W))> {
        let pairs = self.pairs();
        let both = pairs.map_values(|((_, left), (_, right))| (Some(left), right));
        self.keyed(both.union(&self.unmatched_right(&pairs).map_values(|right| (None, right))))
    }

    /// The pairs, and the unmatched events of both sides.
    #[allow(clippy::type_complexity, reason = "an alias would hide the row from the reader")]
    pub fn full(&self) -> Stream<(K, (Option<V>, Option<W>))> {
        let pairs = self.pairs();
        let both = pairs.map_values(|((_, left), (_, right))| (Some(left), Some(right)));
        let unmatched_left = self.unmatched_left(&pairs).map_values(|left| (Some(left), None));
        self.keyed(
            both.union(&unmatched_left).union(&self.unmatched_right(&pairs).map_values(|right| (None, Some(right)))),
        )
    }

    fn reach(&self) -> Reach {
        let declared = Reach { from_left: self.gaps.1.max(Span::ZERO), from_right: (-self.gaps.0).max(Span::ZERO) };
        self.left.facts().reach(self.right.facts(), declared)
    }

    fn pairs(&self) -> Pairs<K, V, W> {
        let (least, most) = self.gaps;
        let condition = self.condition.clone();
        let pairs = self.left.join_within(&self.right, self.reach(), move |key, left, right| {
            let is_near = left.0 + least <= right.0 && right.0 <= left.0 + most;
            let is_pair = is_near && condition.iter().all(|test| test(&left.1, &right.1));
            is_pair.then(|| (key.clone(), (left.clone(), right.clone())))
        });
        self.keyed(pairs).invalid_if(least > most, "the range of `within` is empty")
    }

    fn unmatched_left(&self, pairs: &Pairs<K, V, W>) -> Stream<(K, V)> {
        unmatched_values(&self.left, &pairs.map_values(|(left, _)| left), self.gaps.1, self.reach().from_left)
    }

    fn unmatched_right(&self, pairs: &Pairs<K, V, W>) -> Stream<(K, W)> {
        unmatched_values(&self.right, &pairs.map_values(|(_, right)| right), -self.gaps.0, self.reach().from_right)
    }

    /// A result just made, with what is known of its keys: those of two windowed streams are windows still.
    fn keyed<T: Data>(&self, result: Stream<(K, T)>) -> Stream<(K, T)> {
        let waits = self.gaps.0.is_finite() || self.gaps.1.is_finite();
        let both = self.left.facts().of_union(self.right.facts());
        let facts = if waits || !result.facts().is_endless() { both.without_key() } else { both };
        result.keyed_as(facts)
    }
}

fn unmatched_values<K: Data, V: Data>(
    rows: &Stream<Started<K, V>>,
    matches: &Stream<Started<K, V>>,
    wait: Span,
    reach: Span,
) -> Stream<(K, V)> {
    let unmatched = match wait.is_finite() {
        true => rows.unmatched_from(matches, wait.max(Span::ZERO), true, move |(_, (start, _))| *start + wait),
        false => rows.unmatched(matches, reach),
    };
    unmatched.map_values(|(_, value)| value)
}

/// For these, a row holds its event's start, and `matches` has that row once for each partner. Each
/// starts at most `reach` after the event.
impl<R: Data> Stream<R> {
    fn after_deadline(&self, decided: impl Fn(&R) -> Time + Send + Sync + 'static) -> Stream<R> {
        let facts = Facts { timeless: false, ..self.facts().without_key() };
        self.alter(facts, move |row, start, end| (start.max(decided(row)), end))
            .labelled("from when no partner can start")
    }

    fn unkeyed(self) -> Self {
        self.assuming(|facts| *facts = facts.without_key())
    }
}

/// For the authors of [planners](crate::low_level).
impl<R: Data> Stream<R> {
    /// The events here, while they have a partner.
    ///
    /// Each row must hold its event's start. `matches` has that row once for each partner, and each starts at most
    /// `reach` after the event.
    pub fn matched(&self, matches: &Stream<R>, reach: Span) -> Stream<R> {
        let copies = |own: u64, partners: u64| if partners > 0 { own } else { 0 };
        self.tallied(matches, reach, copies).labelled("to the rows with a partner").repeated().unkeyed()
    }

    /// The events here, while they have no partner. The arguments are as for [`matched`](Self::matched).
    pub fn unmatched(&self, matches: &Stream<R>, reach: Span) -> Stream<R> {
        let copies = |own: u64, partners: u64| if partners == 0 { own } else { 0 };
        self.tallied(matches, reach, copies).labelled("to the rows with no partner").repeated().unkeyed()
    }

    /// As [`unmatched`](Self::unmatched), but no row is unmatched before the deadline that `decided` gives it, or
    /// before its last instant if that is sooner. If the deadline `is_firm`, no partner starts after it.
    pub fn unmatched_from(
        &self,
        matches: &Stream<R>,
        reach: Span,
        is_firm: bool,
        decided: impl Fn(&R) -> Time + Clone + Send + Sync + 'static,
    ) -> Stream<R> {
        if self.facts().is_endless() {
            return self.unmatched_if_lasting(matches, is_firm, decided);
        }
        let [rows_in_format_1, matches_in_format_1] = [self, matches].map(|rows| rows.after_deadline(decided.clone()));
        let facts = self.facts();
        // An end that comes as a retraction makes the instant before it the row's last.
        let lag = if facts.settled { facts.lag } else { facts.lag + Span::TICK };
        let rows = self
            .alter(Facts { timeless: false, lag, ..facts.without_key() }, move |row, start, end| {
                (start.max(decided(row).min(end - Span::TICK)), end)
            })
            .labelled("from when no partner can start, or its last instant")
            .or_in_format_1(&rows_in_format_1);
        let matches = matches
            .alter(matches_in_format_1.facts(), |_, start, end| (start, end))
            .labelled("as they are")
            .or_in_format_1(&matches_in_format_1);
        rows.unmatched(&matches, if is_firm { reach } else { Span::INFINITY })
    }

    /// As [`unmatched_from`](Self::unmatched_from), but a row that ends before its deadline is never unmatched. A row
    /// and its matches then start at one instant, so their state is freed sooner.
    pub fn unmatched_if_lasting(
        &self,
        matches: &Stream<R>,
        is_firm: bool,
        decided: impl Fn(&R) -> Time + Clone + Send + Sync + 'static,
    ) -> Stream<R> {
        let [rows, matches] = [self, matches].map(|rows| rows.after_deadline(decided.clone()));
        rows.unmatched(&matches, if is_firm { Span::ZERO } else { Span::INFINITY })
    }
}

//! Time windows: each event gets its window in its key, and is valid from that window's last instant.

use std::sync::Arc;

use crate::model::{Data, Grid, Hopping, Span, Time, Window};
use crate::operators::hopping_aggregate::WithWindow;
use crate::operators::join::Reach;
use crate::stream::Stream;
use crate::stream::facts::Ends;
use crate::stream::graph::Slices;

/// The most windows that may hold one event, each of which is a result that it owes.
const MAX_OVERLAP: i64 = 1_000_000;
/// The most copies that are made of an event, for a query that needs it in each of its windows.
const MAX_COPIES: i64 = 10_000;

impl<K: Data, V: Data> Stream<(K, V)> {
    /// Adds to each key the window of `size` ticks in which its event starts, counted from 0.
    ///
    /// The event becomes valid from its window's last instant, for ever. So a
    /// [`reduce`](Self::reduce) of this stream gives one result a key and window, as the window closes,
    /// and keeps one aggregate for each that is open.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run, Time, aggregate::Sum};
    ///
    /// let sales = Input::<(char, u32)>::log("sales");
    /// let mut run = Run::new(&sales.stream().tumbling(10).reduce(Sum), Level::MIDDLE)?;
    /// run.insert(&sales, 0, Event::since(2, ('a', 5)))?;
    /// run.insert(&sales, 1, Event::since(6, ('a', 7)))?;
    /// let [((_, window), total)] = run.into_history()?.snapshot(9)[..] else { panic!() };
    /// assert_eq!((window.end, total), (Time::new(10), 12));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn tumbling(&self, size: i64) -> Stream<((K, Window), V)> {
        let grid = Grid::new(size, 0);
        let windowed = self.map_with_start(move |(key, value), start| ((key, grid.window(start)), value));
        let windowed = windowed.labelled("add the window").after_their_windows();
        let at_once = self.facts().insert_only.then(|| self.tumbling_at_once(grid, windowed.facts()));
        windowed
            .or_faster(at_once)
            .labelled(format!("tumbling by {size}"))
            .invalid_if(size <= 0, "the size of a tumbling window must be positive")
    }

    /// As [`tumbling`](Self::tumbling), for windows of `size` that start at every multiple of `slide`. An
    /// event is in each that holds its start.
    ///
    /// If a [`reduce`](Self::reduce) comes straight after and `slide` divides `size`, then an event is not
    /// copied, and up to a million windows may overlap. Otherwise up to 10,000 may.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run, aggregate::Count};
    ///
    /// let clicks = Input::log("clicks");
    /// let mut run = Run::new(&clicks.stream().hopping(6, 3).reduce(Count), Level::MIDDLE)?;
    /// run.insert_all(&clicks, [2, 5].map(|time| (time, Event::since(time, ('a', ())))))?;
    /// let counts: Vec<u64> = run.into_history()?.iter().map(|event| event.row.1).collect();
    /// assert_eq!(counts, [1, 2, 1]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn hopping(&self, size: i64, slide: i64) -> Stream<((K, Window), V)> {
        self.overlapping(Hopping::new(slide, size, 0, false))
            .labelled(format!("hopping by {slide} over {size}"))
            .invalid_if(size <= 0 || slide <= 0, "the size and the slide of a hopping window must be positive")
    }

    /// As [`hopping`](Self::hopping), for windows that start at a multiple of `size` and grow by `step` until
    /// they are that long.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run, Time, aggregate::Sum};
    ///
    /// let sales = Input::<(char, u32)>::log("sales");
    /// let mut run = Run::new(&sales.stream().cumulating(10, 5).reduce(Sum), Level::MIDDLE)?;
    /// run.insert_all(&sales, [2, 7].map(|at| (at, Event::since(at, ('a', 1)))))?;
    /// let sums = run.into_history()?.snapshot(99).into_iter().map(|((_, window), sum)| (window.end, sum));
    /// assert!(sums.eq([(5, 1), (10, 2)].map(|(end, sum)| (Time::new(end), sum))));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn cumulating(&self, size: i64, step: i64) -> Stream<((K, Window), V)> {
        let is_valid = size > 0 && step > 0 && size % step == 0;
        self.overlapping(Hopping::new(step, size, 0, true))
            .labelled(format!("cumulating by {step} over {size}"))
            .invalid_if(!is_valid, "the size of a cumulating window must be a positive multiple of its step")
    }

    /// As [`tumbling`](Self::tumbling), for any windows that a function gives for an event's start, such as
    /// a calendar's. One that does not hold that start is a [row error](Self::try_flat_map).
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run, Time, Window};
    ///
    /// let (sales, day) = (Input::<(char, u32)>::log("sales"), Window { start: Time::new(0), end: Time::new(24) });
    /// let mut run = Run::new(&sales.stream().windowed(move |_| [day]), Level::MIDDLE)?;
    /// run.insert(&sales, 0, Event::since(9, ('a', 1)))?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::since(23, (('a', day), 1))]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn windowed<I>(&self, windows: impl Fn(Time) -> I + Send + Sync + 'static) -> Stream<((K, Window), V)>
    where
        I: IntoIterator<Item = Window>,
    {
        self.in_windows(move |start| {
            let holding = |window: Window| match (window.start..window.end).contains(&start) {
                true => Ok(window),
                false => Err(format!("the window [{}, {}) does not hold {start}", window.start, window.end)),
            };
            windows(start).into_iter().map(holding).collect::<Result<Vec<_>, _>>()
        })
    }

    /// As [`tumbling`](Self::tumbling), for the windows that another stream has ever had. Each event is tried
    /// against each of them, on one worker. Events are kept for ever, unless `windows` is [constant](Stream::constant).
    ///
    /// ```
    /// use recant::{Event, History, Input, Level, Run, Stream, Time, Window};
    ///
    /// let (sales, shift) = (Input::<(char, u32)>::log("sales"), Window { start: Time::new(8), end: Time::new(16) });
    /// let mut run = Run::new(&sales.stream().windowed_by(&Stream::constant([shift])), Level::MIDDLE)?;
    /// run.insert_all(&sales, [9, 20].map(|at| (at, Event::since(at, ('a', 1)))))?;
    /// assert_eq!(run.into_history()?, History::from_iter([Event::since(15, (('a', shift), 1))]));
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn windowed_by(&self, windows: &Stream<Window>) -> Stream<((K, Window), V)> {
        let rows = self.inserts().map_with_start(|row, start| ((), (start, row)));
        let all = windows.inserts().map(|window| ((), window));
        let pairs = rows.join_within(&all, Reach::UNKNOWN, |(), (start, (key, value)), window| {
            (window.start..window.end).contains(start).then(|| ((key.clone(), *window), value.clone()))
        });
        let facts = pairs.facts().of_lifetime_from_start(Ends::Never, Span::ZERO);
        let facts = if all.facts().timeless { facts.with_window_key() } else { facts };
        pairs.alter(facts, |((_, window), _), start, end| (start.max(window.last_instant()), end))
    }

    fn in_windows<I>(
        &self,
        windows: impl Fn(Time) -> Result<I, String> + Send + Sync + 'static,
    ) -> Stream<((K, Window), V)>
    where
        I: IntoIterator<Item = Window>,
    {
        // An error stands for ever, like the rows that it stands in for.
        let rows = self.inserts().flat_map_with_start(move |(key, value), start| {
            Ok(windows(start)?.into_iter().map(move |window| ((key.clone(), window), value.clone())))
        });
        rows.labelled("add the windows").after_their_windows()
    }

    fn overlapping(&self, hopping: Hopping) -> Stream<((K, Window), V)> {
        let fitting = move |start: Time| match hopping.fits(start) {
            true => Ok(start),
            false => Err(format!("the windows of {start} pass the range of time")),
        };
        let blank = Window { start: Time::NEG_INFINITY, end: Time::NEG_INFINITY };
        let once = self
            .inserts()
            .flat_map_with_start(move |(key, value), start| fitting(start).map(|_| [((key, blank), value)]));
        let facts = once.facts().of_lifetime_from_start(Ends::Never, Span::ZERO);
        let once = once.labelled("check the range of time");
        let once = once
            .alter(facts, move |_, start, end| (hopping.first_window(start), end))
            .labelled("from its first window");
        let copies = self.in_windows(move |start| fitting(start).map(|start| hopping.windows(start)));
        copies.limiting_copies(hopping.overlap()).or_in_slices(
            once,
            hopping,
            Arc::new(|(key, _), window| (key.clone(), window)),
        )
    }
}

/// For the authors of [planners](crate::low_level).
impl<K: Data, V: Data> Stream<(K, V)> {
    /// Lets a `reduce` of this stream, which has a copy of each event for each of its windows, read `once` instead.
    /// That has each event once, from the last instant of its first window, and `with_window` puts a window in its key.
    pub fn or_in_slices(mut self, once: Self, hopping: Hopping, with_window: WithWindow<K>) -> Self {
        if hopping.is_even() && hopping.overlap() <= MAX_OVERLAP {
            Arc::make_mut(&mut self.node).slices =
                Some(Slices { once: once.node, hopping, with_window: Arc::new(with_window) });
        }
        self
    }
}

/// For the authors of [planners](crate::low_level).
impl<R: Data> Stream<R> {
    /// Makes a run refuse the query if `copies`, the number of windows into which each event is copied, is above
    /// 10,000.
    pub fn limiting_copies(self, copies: i64) -> Self {
        let why = format!(
            "each row would be copied into {copies} windows, and the limit is {MAX_COPIES}; slide by more, or only \
             aggregate windows that are a whole number of slides long, which allows {MAX_OVERLAP}"
        );
        self.invalid_if(copies > MAX_COPIES, &why)
    }
}

impl<K: Data, V: Data> Stream<((K, Window), V)> {
    /// Keys each row by its window alone, so that a [`top`](Self::top), a `reduce` or a join is of all a
    /// window's keys. Unlike after a `map`, their state is still freed as each window is sealed.
    ///
    /// ```
    /// use recant::{Event, Input, Level, Run, Time, Window};
    ///
    /// let sales = Input::<(char, u32)>::log("sales");
    /// let mut run = Run::new(&sales.stream().tumbling(10).by_window(), Level::MIDDLE)?;
    /// run.insert_all(&sales, [2].map(|at| (at, Event::since(at, ('a', 1)))))?;
    /// assert_eq!(run.into_history()?.snapshot(9), [(Window { start: Time::new(0), end: Time::new(10) }, ('a', 1))]);
    /// # Ok::<(), recant::Error>(())
    /// ```
    pub fn by_window(&self) -> Stream<(Window, (K, V))> {
        let facts = if self.facts().key_is_window { self.facts() } else { self.facts().without_key() };
        self.map(|((key, window), value)| (window, (key, value))).keyed_as(facts)
    }

    fn after_their_windows(&self) -> Self {
        let facts = self.facts().of_lifetime_from_start(Ends::Never, Span::ZERO).with_window_key();
        self.alter(facts, |((_, window), _), _, _| (window.last_instant(), Time::INFINITY))
    }
}

#[cfg(all(test, feature = "laws"))]
mod tests {
    use crate::aggregate::{Distinct, Max};
    use crate::{Event, Input, Level, Message, Run, Span};

    #[test]
    fn a_sync_alone_frees_keys_that_never_come_again() {
        let input = Input::changes("t").settled();
        let tumbling = input.stream().tumbling(10);
        let hopping = input.stream().hopping(10, 5);
        // For each key: its id, and a pane or a slice with its one value. A hop has two results too, and if it
        // slides, two windows that hold the value twice.
        for (query, entries) in
            [(tumbling.reduce(Max), 3), (hopping.reduce(Max), 5), (hopping.reduce(Distinct(Max)), 11)]
        {
            let mut run = Run::new(&query, Level::new(Span::NEG_INFINITY, Span::INFINITY)).unwrap();
            for key in 0..3 {
                run.send(&input, 0, Message::insert(key, Event::since(1, (key, 7)))).unwrap();
            }
            run.step().unwrap();
            assert_eq!(run.retained().entries, 3 * entries);
            run.sync(&input, 1, 100).unwrap();
            run.step().unwrap();
            assert_eq!(run.retained().entries, 0);
        }
    }
}

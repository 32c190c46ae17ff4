//! Random patterns, against a search of every combination of events.

use std::collections::BTreeSet;

use itertools::Itertools;
use proptest::prelude::*;
use recant::laws::{Law, Subject, hasty_deliveries, options};
use recant::pattern::{Pattern, Veto};
use recant::{Error, Event, History, Input, Level, Run, Stream, Time};

use crate::ordered::{Emitted, LAWS, by_key, draws, history_of, lossless_levels, replay, ticks};
use crate::plans::Row;
use crate::seeded;

const ROWS: [Row; 5] = [(0, 0), (0, 1), (0, 2), (0, 3), (1, 1)];

#[derive(Clone, Debug)]
enum Shape {
    /// The values whose bits are set.
    Event(u8),
    /// The values add up to an even number.
    Even(Box<Shape>),
    /// Each step after the first may have a veto before it.
    Sequence(Vec<(Option<Against>, Shape)>, i64),
    AtLeast(usize, Vec<Shape>, i64),
    Any(Vec<Shape>),
    AtMost(usize, Box<Shape>, Box<Against>, i64),
    CancelWhen(Box<Shape>, Box<Against>),
}

/// A veto, which if it compares applies only where its first value is no less than the match's.
#[derive(Clone, Debug)]
struct Against(Shape, bool);

fn shapes() -> impl Strategy<Value = Shape> {
    (1..16_u8).prop_map(Shape::Event).prop_recursive(2, 8, 3, |part| {
        let veto = || (part.clone(), any::<bool>()).prop_map(|(shape, compares)| Against(shape, compares));
        let parts = || prop::collection::vec(part.clone(), 1..4);
        prop_oneof![
            1 => part.clone().prop_map(|inner| Shape::Even(inner.into())),
            4 => (prop::collection::vec((prop::option::weighted(0.4, veto()), part.clone()), 1..4), 1..9_i64)
                .prop_map(|(steps, within)| Shape::Sequence(steps, within)),
            2 => (parts(), 1..4_usize, 1..6_i64).prop_map(|(parts, count, within)| Shape::AtLeast(count.min(parts.len()), parts, within)),
            1 => parts().prop_map(Shape::Any),
            3 => (0..2_usize, part.clone(), veto(), 1..6_i64).prop_map(|(count, inner, veto, within)| Shape::AtMost(count, inner.into(), veto.into(), within)),
            2 => (part.clone(), veto()).prop_map(|(inner, veto)| Shape::CancelWhen(inner.into(), veto.into())),
        ]
    })
}

/// When it is decided, and the indexes of its events.
type Match = (i64, BTreeSet<usize>);

impl Against {
    fn veto(&self) -> Veto<i64> {
        if self.1 { self.0.pattern().against(|other, own| own[0].1 >= other[0].1) } else { self.0.pattern().into() }
    }

    /// Those of `own` that are decided strictly between two instants, and apply.
    fn count(&self, own: &[Match], rows: &[(i64, i64)], other: &BTreeSet<usize>, (after, before): (i64, i64)) -> usize {
        let value = |events: &BTreeSet<usize>| rows[*events.first().unwrap()].1;
        own.iter().filter(|own| after < own.0 && own.0 < before && (!self.1 || value(&own.1) >= value(other))).count()
    }
}

impl Shape {
    fn pattern(&self) -> Pattern<i64> {
        match self {
            &Shape::Event(bits) => Pattern::event(move |value| bits >> value & 1 == 1),
            Shape::Even(inner) => {
                inner.pattern().filter(|events| events.iter().map(|event| event.1).sum::<i64>() % 2 == 0)
            }
            Shape::Sequence(steps, within) => {
                let step = |(index, (veto, step)): (usize, &(Option<Against>, Shape))| {
                    veto.as_ref()
                        .filter(|_| index > 0)
                        .map(|veto| Pattern::not(veto.veto()))
                        .into_iter()
                        .chain([step.pattern()])
                };
                Pattern::sequence(steps.iter().enumerate().flat_map(step), *within)
            }
            Shape::AtLeast(count, parts, within) if *count == parts.len() => {
                Pattern::all(parts.iter().map(Shape::pattern), *within)
            }
            Shape::AtLeast(count, parts, within) => {
                Pattern::at_least(*count, parts.iter().map(Shape::pattern), *within)
            }
            Shape::Any(parts) => Pattern::any(parts.iter().map(Shape::pattern)),
            Shape::AtMost(0, inner, veto, within) => inner.pattern().unless(veto.veto(), *within),
            Shape::AtMost(count, inner, veto, within) => inner.pattern().at_most(*count, veto.veto(), *within),
            Shape::CancelWhen(inner, veto) => inner.pattern().cancel_when(veto.veto()),
        }
    }

    fn matches(&self, rows: &[(i64, i64)]) -> Vec<Match> {
        let began = |found: &Match| rows[*found.1.first().unwrap()].0;
        let joined = |parts: &[Match]| -> Match {
            (parts.iter().map(|part| part.0).max().unwrap(), parts.iter().flat_map(|part| part.1.clone()).collect())
        };
        match self {
            Shape::Event(bits) => rows
                .iter()
                .positions(|row| bits >> row.1 & 1 == 1)
                .map(|index| (rows[index].0, [index].into()))
                .collect(),
            Shape::Even(inner) => {
                let is_even = |found: &Match| found.1.iter().map(|&index| rows[index].1).sum::<i64>() % 2 == 0;
                inner.matches(rows).into_iter().filter(is_even).collect()
            }
            Shape::Sequence(steps, within) => {
                let mut chains: Vec<Vec<Match>> = vec![Vec::new()];
                for (_, step) in steps {
                    let longer = chains.iter().cartesian_product(step.matches(rows)).filter(|(chain, next)| {
                        chain.last().is_none_or(|last| last.0 < began(next))
                            && next.0 - began(chain.first().unwrap_or(next)) < *within
                    });
                    chains = longer.map(|(chain, next)| [&chain[..], &[next]].concat()).collect();
                }
                for (index, veto) in
                    steps.iter().enumerate().skip(1).filter_map(|(index, step)| Some((index, step.0.as_ref()?)))
                {
                    let own = veto.0.matches(rows);
                    chains.retain(|chain| {
                        veto.count(&own, rows, &joined(chain).1, (chain[index - 1].0, began(&chain[index]))) == 0
                    });
                }
                chains.iter().map(|chain| joined(chain)).collect()
            }
            Shape::AtLeast(count, parts, within) => {
                let choices = parts.iter().map(|part| part.matches(rows)).combinations(*count);
                let all = choices.flat_map(|chosen| chosen.into_iter().multi_cartesian_product());
                let apart =
                    all.filter(|parts| parts.iter().flat_map(|part| &part.1).all_unique()).map(|parts| joined(&parts));
                apart.filter(|found| found.0 - began(found) < *within).unique().collect()
            }
            Shape::Any(parts) => parts.iter().flat_map(|part| part.matches(rows)).unique().collect(),
            Shape::AtMost(count, inner, veto, within) => {
                let own = veto.0.matches(rows);
                let passes = |found: &Match| veto.count(&own, rows, &found.1, (found.0, found.0 + within)) <= *count;
                inner.matches(rows).into_iter().filter(passes).map(|found| (found.0 + within, found.1)).collect()
            }
            Shape::CancelWhen(inner, veto) => {
                let own = veto.0.matches(rows);
                inner
                    .matches(rows)
                    .into_iter()
                    .filter(|found| veto.count(&own, rows, &found.1, (began(found), found.0)) == 0)
                    .collect()
            }
        }
    }

    fn stream(&self, rows: &Stream<Row>, consumes: bool) -> Stream<Emitted> {
        let matches = if consumes { rows.matches_consuming(&self.pattern()) } else { rows.matches(&self.pattern()) };
        matches.map_values(|events| events.into_iter().flat_map(|(start, value)| [ticks(start), value]).collect())
    }

    fn answer(&self, history: &History<Row>) -> History<Emitted> {
        let of_key = |(key, rows): (u8, Vec<(i64, i64)>)| {
            let flat =
                |events: BTreeSet<usize>| events.into_iter().flat_map(|index| [rows[index].0, rows[index].1]).collect();
            self.matches(&rows)
                .into_iter()
                .map(|(decided, events)| Event::since(decided, (key, flat(events))))
                .collect_vec()
        };
        by_key(history).into_iter().flat_map(of_key).collect()
    }

    fn subject(&self, consumes: bool) -> Subject<Row, Emitted, 2> {
        let (query, definition) = (self.clone(), self.clone());
        let subject = Subject::new(ROWS, move |[a, b]| query.stream(&a.union(&b), consumes));
        if consumes {
            subject
        } else {
            subject.reference(move |[a, b]| definition.answer(&recant::reference::union(&a, &b)))
        }
    }
}

proptest! {
    #![proptest_config(seeded(1_200))]

    #[test]
    fn patterns_keep_the_promise(shape in shapes(), consumes in prop::bool::weighted(0.3), delivery in hasty_deliveries(prop::sample::select(&ROWS), 2), options in options()) {
        shape.subject(consumes).check_on(Law::KeepsThePromise, &delivery, options)?;
    }

    #[test]
    fn consuming_takes_matches_that_share_no_event_and_misses_none(shape in shapes(), rows in prop::collection::btree_set((0..12_i64, 0..4_i64), 0..14)) {
        let (input, history) = (Input::log("t"), History::from_iter(rows.iter().map(|&(start, value)| Event::since(start, (0, value)))));
        let mut run = Run::new(&shape.stream(&input.stream(), true), Level::STRONG).unwrap();
        run.insert_all(&input, history.iter().map(|event| (0, event.clone()))).unwrap();
        let (taken, every) = (run.into_history().unwrap(), shape.answer(&history));
        let events = |found: &Event<Emitted>| found.row.1.chunks(2).map(<[i64]>::to_vec).collect_vec();
        prop_assert!(taken.iter().all(|found| every.iter().contains(found)) && taken.iter().flat_map(events).all_unique());
        for found in every.iter() {
            let lost_to = |other: &Event<Emitted>| other.start <= found.start && events(other).iter().any(|event| events(found).contains(event));
            prop_assert!(taken.iter().any(lost_to), "{:?} is missed by {:?}", found, taken);
        }
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn patterns_obey_the_other_laws(shape in shapes(), consumes: bool, delivery in hasty_deliveries(prop::sample::select(&ROWS), 2), options in options()) {
        let subject = shape.subject(consumes);
        LAWS.iter().chain([&Law::FreesStateBehindTheSeal]).try_for_each(|&law| subject.check_on(law, &delivery, options.clone()))?;
    }

    #[test]
    fn long_runs_end_as_ordered_ones_do(shape in shapes(), consumes: bool, draws in draws(60), level in lossless_levels()) {
        let [ours, ordered] = [level, Level::STRONG].map(|level| history_of(&replay(|[rows, _]| shape.stream(&rows, consumes), &draws, level.into()).0));
        prop_assert_eq!(ours, ordered);
    }
}

fn run(pattern: &Pattern<i64>, consumes: bool, values: impl IntoIterator<Item = i64>) -> Result<Vec<Vec<i64>>, Error> {
    let input = Input::<Row>::log("t");
    let matches = if consumes { input.stream().matches_consuming(pattern) } else { input.stream().matches(pattern) };
    let mut run = Run::new(&matches, Level::MIDDLE)?;
    run.insert_all(&input, (0..).zip(values).map(|(start, value)| (start, Event::since(start, (0, value)))))?;
    let starts = |events: &[(Time, i64)]| events.iter().map(|event| ticks(event.0)).collect();
    Ok(run.into_history()?.iter().map(|found| starts(&found.row.1)).collect())
}

fn is(wanted: i64) -> Pattern<i64> {
    Pattern::event(move |value| *value == wanted)
}

#[test]
fn the_oldest_events_are_consumed_first() {
    let pair = Pattern::sequence([is(0), is(1)], 4);
    assert_eq!(run(&pair, false, [0, 0, 0, 1, 1]).unwrap(), [[0, 3], [1, 3], [2, 3], [1, 4], [2, 4]]);
    assert_eq!(run(&pair, true, [0, 0, 0, 1, 1]).unwrap(), [[0, 3], [1, 4]]);
}

#[test]
fn a_blow_up_is_an_error_and_consuming_avoids_it() {
    let pattern = Pattern::sequence([is(0), is(0), is(0), is(0), is(1)], 1_000).filter(|events| events[0].1 > 0);
    let values = || std::iter::repeat_n(0, 200).chain([1]);
    let error = run(&pattern, false, values()).unwrap_err().to_string();
    assert!(error.contains("at instant 200") && error.contains("shorten the pattern's scope"), "{error}");
    assert_eq!(
        run(&Pattern::sequence([is(0), is(0), is(0), is(0), is(1)], 1_000), true, values()).unwrap(),
        [[0, 1, 2, 3, 200]]
    );
}

#[test]
fn senseless_patterns_are_refused() {
    for (pattern, why) in [
        (Pattern::not(is(0)), "between two steps"),
        (Pattern::sequence([is(0), Pattern::not(is(1))], 5), "between two steps"),
        (Pattern::sequence([], 5), "needs a step"),
        (Pattern::any([Pattern::sequence([is(0)], 0)]), "must be positive"),
        (Pattern::at_least(2, [is(0)], 5), "from one to the number"),
        (is(0).unless(is(1), i64::MAX), "finite scope"),
    ] {
        assert!(run(&pattern, false, []).unwrap_err().to_string().contains(why), "{pattern:?}");
    }
}

//! The operators that derive from `scan`, against definitions that know nothing of machines.

use std::collections::BTreeMap;
use std::ops::Bound;

use itertools::Itertools;
use proptest::prelude::*;
use recant::aggregate::{Count, Max, Sum};
use recant::laws::{Law, Subject, hasty_deliveries, options};
use recant::{Engine, Event, Frame, History, Input, Level, Message, Options, Run, Stream, Time, Window};

use crate::plans::{ROWS, Row};
use crate::{INF, seeded};

/// One type for every result, so that the kit is compiled once.
pub type Emitted = (u8, Vec<i64>);

pub const LAWS: &[Law] = &[
    Law::WellBehaved,
    Law::NeverContradictsASync,
    Law::StrongNeverCorrects,
    Law::MiddleConverges,
    Law::WeakAnswersWhatWasAccepted,
    Law::LongBlockChangesNothing,
    Law::EnginesAgree,
    Law::WorkersAndBatchesChangeNothing,
    Law::ResumingChangesNothing,
];

#[derive(Clone, Copy, Debug)]
pub enum Ordered {
    Windows { layout: Layout, is_reduced: bool },
    Over { counts_rows: bool, first: Option<i64>, last: Option<i64>, measure: Measure },
    Neighbour(i64),
    Clip { has_tombstones: bool },
    AsOf { clips: bool, pads: bool },
    Expiring(i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Sessions(i64, Option<i64>),
    Stagger(i64),
    Count(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    SumAndMax,
    First,
    Last,
}

fn windows(scale: i64) -> impl Strategy<Value = Ordered> {
    let layout = prop_oneof![
        3 => (1..4 * scale, prop::option::of(1..6 * scale)).prop_map(|(gap, most)| Layout::Sessions(gap, most)),
        2 => (1..6 * scale).prop_map(Layout::Stagger),
        2 => (1..4 * scale as usize, 1..4 * scale as usize).prop_map(|(size, slide)| Layout::Count(size, slide)),
    ];
    (layout, any::<bool>()).prop_map(|(layout, is_reduced)| Ordered::Windows { layout, is_reduced })
}

fn operators(scale: i64) -> impl Strategy<Value = Ordered> {
    let measure = prop::sample::select(&[Measure::SumAndMax, Measure::SumAndMax, Measure::First, Measure::Last]);
    let frames = (any::<bool>(), -4 * scale..3, 0..5 * scale, [prop::bool::weighted(0.75); 2], measure);
    prop_oneof![
        5 => windows(scale),
        5 => frames.prop_map(|(counts_rows, first, width, [has_first, has_last], measure)| {
            Ordered::Over { counts_rows, first: has_first.then_some(first), last: has_last.then_some(first + width), measure }
        }),
        1 => (-2..3_i64).prop_map(Ordered::Neighbour),
        2 => any::<bool>().prop_map(|has_tombstones| Ordered::Clip { has_tombstones }),
        3 => any::<[bool; 2]>().prop_map(|[clips, pads]| Ordered::AsOf { clips, pads }),
        1 => (1..6_i64).prop_map(Ordered::Expiring),
    ]
}

pub fn ticks(time: Time) -> i64 {
    time.ticks().unwrap_or(INF)
}

fn with<T>(value: i64, other: Option<T>, parts: impl Fn(T) -> Vec<i64>) -> Vec<i64> {
    [vec![value], other.map_or(Vec::new(), parts)].concat()
}

/// Each key's starts and values, sorted.
pub fn by_key(history: &History<Row>) -> BTreeMap<u8, Vec<(i64, i64)>> {
    let rows = history.iter().map(|event| (event.row.0, (ticks(event.start), event.row.1))).sorted();
    rows.into_group_map().into_iter().collect()
}

impl Ordered {
    pub fn stream(self, [rows, versions]: [Stream<Row>; 2]) -> Stream<Emitted> {
        let paired = |pairs: Stream<(u8, (i64, Option<i64>))>| {
            pairs.map_values(|(own, other)| with(own, other, |one| vec![one]))
        };
        match self {
            Ordered::Windows { layout, is_reduced } => {
                let windows = match layout {
                    Layout::Sessions(gap, None) => rows.sessions(gap),
                    Layout::Sessions(gap, Some(most)) => rows.sessions_up_to(gap, most),
                    Layout::Stagger(length) => rows.staggered(length),
                    Layout::Count(size, slide) => rows.count_windows(size as u64, slide as u64),
                };
                let bounds = |window: Window| vec![ticks(window.start), ticks(window.end)];
                match is_reduced {
                    true => (windows.reduce((Count, Max))).map(move |((key, window), (count, max))| {
                        (key, [bounds(window), vec![count as i64, max]].concat())
                    }),
                    false => {
                        windows.rows().map(move |((key, window), value)| (key, [bounds(window), vec![value]].concat()))
                    }
                }
            }
            Ordered::Over { counts_rows, first, last, measure } => {
                let offsets = (
                    first.map_or(Bound::Unbounded, Bound::Included),
                    last.map_or(Bound::Unbounded, |last| Bound::Excluded(last + 1)),
                );
                let frame = if counts_rows { Frame::rows(offsets) } else { Frame::range(offsets) };
                match measure {
                    Measure::SumAndMax => (rows.over(frame, (Sum, Max)))
                        .map_values(|(own, result)| with(own, result, |(sum, max)| vec![sum as i64, max])),
                    Measure::First => paired(rows.first_value(frame)),
                    Measure::Last => paired(rows.last_value(frame)),
                }
            }
            Ordered::Neighbour(places @ 1..) => paired(rows.lead(places as u32)),
            Ordered::Neighbour(places) => paired(rows.lag(-places as u32)),
            Ordered::Clip { has_tombstones: false } => rows.clip().map_values(|value| vec![value]),
            Ordered::Clip { .. } => rows.clip_with_tombstones(|value| value % 2 == 0).map_values(|value| vec![value]),
            Ordered::AsOf { clips, pads } => {
                let versions = if clips { versions.clip() } else { versions };
                if pads {
                    paired(rows.left_join_as_of(&versions))
                } else {
                    rows.join_as_of(&versions).map_values(|(a, b)| vec![a, b])
                }
            }
            Ordered::Expiring(life) => rows.scan_expiring(life, |total: &mut Option<i64>, value, _| {
                *total.get_or_insert(0) += value;
                total.map(|total| vec![total])
            }),
        }
    }

    fn answer(self, [rows, versions]: [History<Row>; 2]) -> History<Emitted> {
        type Span = (i64, i64, Vec<i64>);
        type Rows = [(i64, i64)];
        let of_keys = |events: &dyn Fn(&Rows) -> Vec<Span>| {
            let keyed = by_key(&rows)
                .into_iter()
                .flat_map(|(key, rows)| events(&rows).into_iter().map(move |event| (key, event)));
            keyed.map(|(key, (start, end, row))| Event::new(start, end, (key, row))).collect()
        };
        match self {
            Ordered::Windows { layout, is_reduced } => of_keys(&|rows| in_windows(rows, layout, is_reduced)),
            Ordered::Over { counts_rows, first, last, measure } => {
                of_keys(&|rows| framed(rows, counts_rows, (first, last), measure))
            }
            Ordered::Neighbour(places) => {
                of_keys(&|rows| framed(rows, true, (Some(places), Some(places)), Measure::First))
            }
            Ordered::Clip { has_tombstones } => {
                let kept = clipped(&rows).into_iter().filter(|event| !has_tombstones || event.row.1 % 2 != 0);
                kept.map(|event| Event::new(event.start, event.end, (event.row.0, vec![event.row.1]))).collect()
            }
            Ordered::AsOf { clips, pads } => {
                let versions = if clips { clipped(&versions).into_iter().collect() } else { versions };
                let pairs = rows.iter().flat_map(|&Event { start, end, row: (key, value) }| {
                    let valid = versions.snapshot(start).into_iter().filter(|version| version.0 == key);
                    let pairs = valid.map(|version| vec![value, version.1]).pad_using(pads.into(), |_| vec![value]);
                    pairs.map(|pair| Event::new(start, end, (key, pair))).collect_vec()
                });
                pairs.collect()
            }
            Ordered::Expiring(life) => of_keys(&|rows| {
                let totals = rows.chunk_by(|a, b| b.0 - a.0 < life).flat_map(|run| {
                    (0..run.len()).map(|last| (run[last].0, INF, vec![run[..=last].iter().map(|row| row.1).sum()]))
                });
                totals.collect()
            }),
        }
    }

    fn is_bounded_in_time(self) -> bool {
        match self {
            Ordered::Windows { layout, .. } => !matches!(layout, Layout::Count(..)),
            Ordered::Over { counts_rows, first, last, .. } => !counts_rows && first.is_some() && last.is_some(),
            // The law ends every event, and with that every version.
            Ordered::Clip { .. } | Ordered::AsOf { .. } | Ordered::Expiring(_) => true,
            Ordered::Neighbour(_) => false,
        }
    }
}

fn in_windows(mut rows: &[(i64, i64)], layout: Layout, is_reduced: bool) -> Vec<(i64, i64, Vec<i64>)> {
    let mut events = Vec::new();
    while let Some(&(first, _)) = rows.first() {
        let (count, passed, end, valid_from) = match layout {
            Layout::Sessions(gap, most) => {
                let cut = most.map_or(INF, |most| (first + most..).find(|instant| instant % most == 0).unwrap());
                let count =
                    1 + rows.windows(2).take_while(|pair| pair[1].0 - pair[0].0 <= gap && pair[1].0 < cut).count();
                (count, count, cut.min(rows[count - 1].0 + gap), cut.min(rows[count - 1].0 + gap))
            }
            Layout::Stagger(length) => {
                let count = rows.iter().filter(|row| row.0 < first + length).count();
                (count, count, first + length, first + length - 1)
            }
            Layout::Count(size, _) if rows.len() < size => break,
            Layout::Count(size, slide) => (size, slide.min(rows.len()), rows[size - 1].0 + 1, rows[size - 1].0),
        };
        let values = rows[..count].iter().map(|row| row.1);
        match is_reduced {
            true => events.push((valid_from, INF, vec![first, end, count as i64, values.max().unwrap()])),
            false => events.extend(values.map(|value| (valid_from, INF, vec![first, end, value]))),
        }
        rows = &rows[passed..];
    }
    events
}

fn framed(
    rows: &[(i64, i64)],
    counts_rows: bool,
    (first, last): (Option<i64>, Option<i64>),
    measure: Measure,
) -> Vec<(i64, i64, Vec<i64>)> {
    let result = |index: usize, now: i64| {
        let offset =
            |other: usize| if counts_rows { other as i64 - index as i64 } else { rows[other].0 - rows[index].0 };
        let is_in = |&other: &usize| {
            rows[other].0 <= now && (first.unwrap_or(-INF)..=last.unwrap_or(INF)).contains(&offset(other))
        };
        let frame = (0..rows.len()).filter(is_in).map(|other| rows[other].1).collect_vec();
        with(rows[index].1, frame.iter().max(), |&max| match measure {
            Measure::SumAndMax => vec![frame.iter().sum(), max],
            Measure::First => vec![frame[0]],
            Measure::Last => vec![frame[frame.len() - 1]],
        })
    };
    let of_row = |index: usize| {
        let results = rows[index..].iter().map(|row| (row.0, result(index, row.0))).dedup_by(|a, b| a.1 == b.1);
        results
            .chain([(INF, Vec::new())])
            .tuple_windows()
            .map(|((start, row), (end, _))| (start, end, row))
            .collect_vec()
    };
    (0..rows.len()).flat_map(of_row).collect()
}

fn clipped(history: &History<Row>) -> Vec<Event<Row>> {
    let winners = history.iter().sorted_by_key(|event| (event.row.0, event.start, event.row.1, event.end)).rev();
    let winners = winners.dedup_by(|a, b| (a.row.0, a.start) == (b.row.0, b.start));
    let next_starts = |own: &Event<Row>| {
        Vec::from_iter(
            history.iter().filter(|next| next.row.0 == own.row.0 && next.start > own.start).map(|next| next.start),
        )
    };
    winners.map(|own| Event { end: next_starts(own).into_iter().fold(own.end, Time::min), ..own.clone() }).collect()
}

fn subject(operator: Ordered) -> Subject<Row, Emitted, 2> {
    Subject::new(ROWS, move |inputs| operator.stream(inputs)).reference(move |inputs| operator.answer(inputs))
}

/// The delay, how far the start is from the last one, the input, the row, and perhaps a new length and its delay.
pub type Draw = (i64, i64, usize, Row, Option<(i64, i64)>);

pub fn draws(count: usize) -> impl Strategy<Value = Vec<Draw>> {
    let delays = || prop_oneof![5 => Just(0), 3 => 0..10_i64, 1 => 0..150_i64];
    let row = (prop_oneof![5 => Just(0_u8), 1 => Just(1)], 0..5_i64);
    let revision = prop::option::weighted(0.2, (prop_oneof![3 => Just(0), 1 => 1..9_i64], delays()));
    let gaps = prop_oneof![8 => 0..3_i64, 1 => 3..12_i64];
    prop::collection::vec((delays(), gaps, prop_oneof![3 => Just(0), 1 => Just(1)], row, revision), count)
}

/// Everything that a run says, with a watermark that lags by 160, and the inputs that it was given.
pub fn replay(
    query: impl Fn([Stream<Row>; 2]) -> Stream<Emitted>,
    draws: &[Draw],
    options: Options,
) -> (Vec<recant::Output<Emitted>>, [History<Row>; 2]) {
    let (inputs, mut histories) = (["a", "b"].map(Input::changes), [History::new(), History::new()]);
    let (mut start, mut messages) = (0, Vec::new());
    for (id, &(delay, gap, input, row, revision)) in (0_i64..).zip(draws) {
        start += gap;
        messages.push((start + delay, input, Message::insert(id, Event::since(start, row))));
        messages.extend(
            revision.map(|(length, later)| (start + delay.max(later), input, Message::retract(id, start + length))),
        );
        histories[input].insert(Event::new(start, revision.map_or(INF, |(length, _)| start + length), row));
    }
    let streams = inputs.each_ref().map(Input::stream);
    let both = streams[0].union(&streams[1]).flat_map(|_| None);
    let mut run = Run::new(&query(streams).union(&both), options).unwrap();
    for (arrival, input, message) in messages.into_iter().sorted_by_key(|message| message.0) {
        run.send(&inputs[input], arrival, message).unwrap();
        inputs.iter().for_each(|input| run.sync(input, arrival, arrival - 160).unwrap());
    }
    run.finish().unwrap();
    (run.drain().collect(), histories)
}

pub fn history_of(output: &[recant::Output<Emitted>]) -> History<Emitted> {
    let mut history = History::new();
    for message in output {
        if let recant::Output::Change { change, .. } = message {
            history.apply(change.clone()).unwrap();
        }
    }
    history
}

pub fn lossless_levels() -> impl Strategy<Value = Level> {
    prop::sample::select(vec![
        Level::MIDDLE,
        Level::MIDDLE,
        Level::STRONG,
        Level::new(7, INF),
        Level::new(i64::MIN, INF),
    ])
}

proptest! {
    #![proptest_config(seeded(2_500))]

    #[test]
    fn each_keeps_the_promise(operator in operators(1), delivery in hasty_deliveries(prop::sample::select(&ROWS), 2), options in options()) {
        subject(operator).check_on(Law::KeepsThePromise, &delivery, options)?;
    }
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn each_obeys_the_other_laws(operator in operators(1), delivery in hasty_deliveries(prop::sample::select(&ROWS), 2), options in options()) {
        let frees = operator.is_bounded_in_time().then_some(&Law::FreesStateBehindTheSeal);
        LAWS.iter().chain(frees).try_for_each(|&law| subject(operator).check_on(law, &delivery, options.clone()))?;
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    // The kit's dozen events never fill a stretch of the recording.
    #[test]
    fn long_runs_end_with_the_answer(operator in prop_oneof![operators(1), operators(8), windows(3)], draws in draws(200), level in lossless_levels()) {
        let (output, inputs) = replay(|inputs| operator.stream(inputs), &draws, level.into());
        prop_assert_eq!(history_of(&output), operator.answer(inputs));
    }
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn long_runs_emit_the_same_on_the_reference_engine(operator in operators(2), draws in draws(70), level in lossless_levels()) {
        let [ours, defined] = [Engine::Timely, Engine::Reference].map(|engine| replay(|inputs| operator.stream(inputs), &draws, Options::new(level).engine(engine)).0);
        prop_assert_eq!(ours, defined);
    }
}

#[test]
fn senseless_arguments_are_refused() {
    let over =
        |first, last| Ordered::Over { counts_rows: true, first: Some(first), last: Some(last), measure: Measure::Last };
    let windows = [
        Layout::Sessions(0, None),
        Layout::Sessions(1, Some(0)),
        Layout::Sessions(INF, None),
        Layout::Stagger(-1),
        Layout::Count(0, 1),
        Layout::Count(1, 0),
        Layout::Count(20_000, 1),
    ];
    let operators = windows.map(|layout| Ordered::Windows { layout, is_reduced: false });
    for operator in operators.into_iter().chain([over(1, 0), Ordered::Expiring(0)]) {
        let refusal = Run::new(&operator.stream(["a", "b"].map(|name| Input::log(name).stream())), Level::MIDDLE).err();
        assert!(matches!(refusal, Some(recant::Error::Invalid(_))), "{operator:?}");
    }
}

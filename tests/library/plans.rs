//! Random queries, each with two readings: a `Stream`, and a function of histories made of the
//! reference definitions and plain arithmetic.

use proptest::prelude::*;
use recant::aggregate::{Count, Distinct, Max, Min, Sum, combine, of_sorted};
use recant::{Event, History, Span, Stream, Time, reference};

use crate::derived::{self, OfOne, OfTwo};

pub type Row = (u8, i64);

pub const ROWS: [Row; 6] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)];
pub const INPUTS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    FlatMap,
    Filter,
    Moving(i64),
    Inserts,
    Deletes,
    Shift(i64),
    /// The last so many ticks of each event that ends.
    Tail(i64),
    /// Time runs backwards, which no bound can cover.
    Mirror,
    Reduce(Summary),
    Tumbling(i64, Summary),
    CountAll,
    Coalesce,
    /// At most two copies of each row, by way of differential dataflow.
    Bridged,
    Derived(OfOne),
}

#[derive(Clone, Copy, Debug)]
pub enum Summary {
    Count,
    Sum,
    Min,
    Max,
    BitOr,
    Median,
    Distinct,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Union,
    Join,
    Theta,
    Derived(OfTwo),
}

#[derive(Clone, Debug)]
pub enum Plan {
    Input(usize),
    Constant,
    Unary(Unary, Box<Plan>),
    Binary(Binary, Box<Plan>, Box<Plan>),
}

pub fn inputs() -> BoxedStrategy<Plan> {
    (0..INPUTS).prop_map(Plan::Input).boxed()
}

pub fn over(operator: impl Strategy<Value = Unary> + 'static, input: BoxedStrategy<Plan>) -> BoxedStrategy<Plan> {
    (operator, input).prop_map(|(operator, input)| Plan::Unary(operator, input.into())).boxed()
}

pub fn between(operator: impl Strategy<Value = Binary> + 'static, input: BoxedStrategy<Plan>) -> BoxedStrategy<Plan> {
    let right = prop_oneof![5 => input.clone(), 1 => Just(Plan::Constant)];
    (operator, input, right)
        .prop_map(|(operator, left, right)| Plan::Binary(operator, left.into(), right.into()))
        .boxed()
}

pub fn lifetime_changes() -> impl Strategy<Value = Unary> {
    prop_oneof![
        3 => (1..6_i64).prop_map(Unary::Moving),
        3 => Just(Unary::Inserts),
        3 => Just(Unary::Deletes),
        3 => (-3..4_i64).prop_map(Unary::Shift),
        3 => (1..4_i64).prop_map(Unary::Tail),
        1 => Just(Unary::Mirror),
    ]
}

pub fn summaries() -> impl Strategy<Value = Summary> {
    use Summary::*;
    prop::sample::select(&[Count, Sum, Min, Max, BitOr, Median, Distinct])
}

fn relational_reductions() -> impl Strategy<Value = Unary> {
    prop_oneof![8 => summaries().prop_map(Unary::Reduce), 2 => Just(Unary::CountAll), 1 => Just(Unary::Coalesce)]
}

pub fn reductions() -> impl Strategy<Value = Unary> {
    let tumbling = (1..6_i64, summaries()).prop_map(|(size, summary)| Unary::Tumbling(size, summary));
    prop_oneof![10 => relational_reductions(), 4 => tumbling, 1 => Just(Unary::Bridged)]
}

pub fn compositions() -> BoxedStrategy<Plan> {
    let unary =
        prop_oneof![3 => lifetime_changes(), 3 => reductions(), 2 => derived::of_one().prop_map(Unary::Derived)];
    composed(unary.boxed(), derived::of_two().boxed())
}

/// Those that neither read nor change a lifetime.
pub fn relational_compositions() -> BoxedStrategy<Plan> {
    let unary = prop_oneof![3 => relational_reductions(), 1 => derived::relational_of_one().prop_map(Unary::Derived)];
    composed(unary.boxed(), derived::relational_of_two().boxed())
}

fn composed(unary: BoxedStrategy<Unary>, derived: BoxedStrategy<OfTwo>) -> BoxedStrategy<Plan> {
    let core = || prop::sample::select(&[Binary::Union, Binary::Join, Binary::Theta]);
    let binary = || prop_oneof![3 => core(), 2 => derived.clone().prop_map(Binary::Derived)];
    let unary = || prop_oneof![1 => Just(Unary::FlatMap), 1 => Just(Unary::Filter), 6 => unary.clone()];
    let deeper = |inner: BoxedStrategy<Plan>| {
        prop_oneof![3 => over(unary(), inner.clone()), 1 => between(binary(), inner)].boxed()
    };
    let one = prop_oneof![1 => inputs(), 4 => deeper(inputs())].boxed();
    deeper(prop_oneof![one.clone(), deeper(one)].boxed())
}

const CONSTANT: [Row; 2] = [(0, 1), (1, 2)];

/// None, one or two rows, which makes different rows equal.
fn spread((key, value): Row) -> Vec<Row> {
    vec![(1 - key, value / 2); value.rem_euclid(3) as usize]
}

fn tail(length: i64) -> impl Fn(&Row, Time, Time) -> (Time, Time) {
    move |_, _, end| (end - Span::new(length), end)
}

fn mirror(_: &Row, start: Time, end: Time) -> (Time, Time) {
    let flip =
        |time: Time| Time::new(time.ticks().map_or(if time > Time::new(0) { -30 } else { 30 }, |ticks| 10 - ticks));
    (flip(end), flip(start))
}

impl Summary {
    pub fn reduce<K: recant::Data>(self, rows: &Stream<(K, i64)>) -> Stream<(K, i64)> {
        match self {
            Summary::Count => rows.reduce(Count).map_values(|count| count as i64),
            Summary::Sum => rows.reduce(Sum).map_values(|sum| sum as i64),
            Summary::Min => rows.reduce(Min),
            Summary::Max => rows.reduce(Max),
            Summary::BitOr => rows.reduce(combine(|a: &i64, b: &i64| a | b)),
            Summary::Median => rows.reduce(of_sorted(|values: &[i64]| values.get(values.len() / 2).copied())),
            Summary::Distinct => rows.reduce(Distinct(Count)).map_values(|count| count as i64),
        }
    }

    pub fn of(self, sorted: &[i64]) -> Option<i64> {
        Some(match self {
            Summary::Count => sorted.len() as i64,
            Summary::Sum => sorted.iter().sum(),
            Summary::Min => sorted[0],
            Summary::Max => sorted[sorted.len() - 1],
            Summary::BitOr => sorted.iter().fold(0, |all, value| all | value),
            Summary::Median => sorted[sorted.len() / 2],
            Summary::Distinct => sorted.chunk_by(i64::eq).count() as i64,
        })
    }
}

impl Plan {
    pub fn stream(&self, inputs: &[Stream<Row>]) -> Stream<Row> {
        match self {
            Plan::Input(index) => inputs[*index].clone(),
            Plan::Constant => Stream::constant(CONSTANT),
            Plan::Unary(operator, input) => {
                let input = input.stream(inputs);
                match *operator {
                    Unary::FlatMap => input.flat_map(spread),
                    Unary::Filter => input.filter(|(_, value)| value % 2 == 0),
                    Unary::Moving(length) => input.moving(length),
                    Unary::Inserts => input.inserts(),
                    Unary::Deletes => input.deletes(),
                    Unary::Shift(by) => input.shift(by),
                    Unary::Tail(length) => input.alter_lifetime(length, tail(length)),
                    Unary::Mirror => input.alter_lifetime(Span::INFINITY, mirror),
                    Unary::Reduce(summary) => summary.reduce(&input),
                    Unary::Tumbling(size, summary) => {
                        summary.reduce(&input.tumbling(size)).map(|((key, _), value)| (key, value))
                    }
                    Unary::CountAll => input.reduce_all(Count).map(|count| (0, count as i64)),
                    Unary::Coalesce => input.coalesce(),
                    Unary::Bridged => input.via_differential(|rows| rows.threshold(|_, copies| (*copies).min(2))),
                    Unary::Derived(operator) => operator.stream(&input),
                }
            }
            Plan::Binary(operator, left, right) => {
                let (left, right) = (left.stream(inputs), right.stream(inputs));
                match operator {
                    Binary::Union => left.union(&right),
                    Binary::Derived(operator) => operator.stream(&left, &right),
                    Binary::Join => left.join(&right).map(|(key, (left, right))| (key, left - right)),
                    Binary::Theta => {
                        left.join_where(&right, |left, right| left.1 < right.1).map(|(left, right)| (right.0, left.1))
                    }
                }
            }
        }
    }

    pub fn answer(&self, inputs: &[History<Row>]) -> History<Row> {
        match self {
            Plan::Input(index) => inputs[*index].clone(),
            Plan::Constant => CONSTANT.into_iter().map(|row| Event::since(Time::NEG_INFINITY, row)).collect(),
            Plan::Unary(operator, input) => operator.answer(&input.answer(inputs)),
            Plan::Binary(operator, left, right) => {
                let (left, right) = (left.answer(inputs), right.answer(inputs));
                match operator {
                    Binary::Union => reference::union(&left, &right),
                    Binary::Derived(operator) => operator.answer(&left, &right),
                    Binary::Join => reference::join(&left, &right, |l, r| (l.0 == r.0).then_some((l.0, l.1 - r.1))),
                    Binary::Theta => reference::join(&left, &right, |l, r| (l.1 < r.1).then_some((r.0, l.1))),
                }
            }
        }
    }

    /// How far the output's frontiers are held back, if each join that waits for partners adds `per_wait`.
    pub fn lag(&self, per_wait: Span) -> Span {
        match self {
            Plan::Input(_) | Plan::Constant => Span::ZERO,
            Plan::Unary(Unary::Shift(by), input) => input.lag(per_wait) + Span::new((-by).max(0)),
            Plan::Unary(Unary::Tail(length), input) => input.lag(per_wait) + Span::new(*length),
            Plan::Unary(Unary::Mirror, _) => Span::INFINITY,
            Plan::Unary(_, input) => input.lag(per_wait),
            Plan::Binary(Binary::Derived(OfTwo::Paired { gaps: Some(_), .. }), left, right) => {
                left.lag(per_wait).max(right.lag(per_wait)) + per_wait
            }
            Plan::Binary(_, left, right) => left.lag(per_wait).max(right.lag(per_wait)),
        }
    }
}

impl Unary {
    fn answer(self, input: &History<Row>) -> History<Row> {
        let alter = |lifetime: &dyn Fn(Time, Time) -> (Time, Time)| {
            reference::alter_lifetime(input, |_, start, end| lifetime(start, end))
        };
        match self {
            Unary::FlatMap => reference::flat_map(input, |row| spread(*row)),
            Unary::Filter => reference::flat_map(input, |row| (row.1 % 2 == 0).then_some(*row)),
            Unary::Moving(length) => alter(&|start, _| (start, start + Span::new(length))),
            Unary::Inserts => alter(&|start, _| (start, Time::INFINITY)),
            Unary::Deletes => alter(&|_, end| (end, Time::INFINITY)),
            Unary::Shift(by) => alter(&|start, end| (start + Span::new(by), end + Span::new(by))),
            Unary::Tail(length) => reference::alter_lifetime(input, tail(length)),
            Unary::Mirror => reference::alter_lifetime(input, mirror),
            Unary::Reduce(summary) => reference::reduce(input, |values| summary.of(values)),
            Unary::Tumbling(size, summary) => {
                let last_instant = |start: Time| {
                    start.ticks().map_or(start, |ticks| Time::new(ticks.div_euclid(size) * size + size - 1))
                };
                let windowed = |event: &Event<Row>| {
                    Event::since(last_instant(event.start), ((event.row.0, last_instant(event.start)), event.row.1))
                };
                let results = reference::reduce(&input.iter().map(windowed).collect(), |values| summary.of(values));
                reference::flat_map(&results, |((key, _), value)| [(*key, *value)])
            }
            Unary::Coalesce => input.coalesce(),
            Unary::Derived(operator) => operator.answer(input),
            Unary::Bridged => {
                let counts = reference::reduce(&reference::flat_map(input, |row| [(*row, ())]), |all| Some(all.len()));
                reference::flat_map(&counts, |&(row, copies)| vec![row; copies.min(2)]).coalesce()
            }
            Unary::CountAll => {
                let mut rows = reference::flat_map(input, |_| [(0, 1)]);
                rows.insert(Event::since(Time::NEG_INFINITY, (0, 0)));
                reference::reduce(&rows, |ones| Some(ones.iter().sum()))
            }
        }
    }
}

//! Nine workloads beside the floor and differential dataflow, and how their cost scales.
//! `docs/performance.md` defines them. Every timed run's checksum must equal the floor's, or where events
//! have their own ends, differential's.

mod differential;
mod floor;
mod ours;
mod sql;
mod workload;

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use itertools::{Itertools, iproduct};
use recant::{Level, Metrics};

use ours::Setup;
use workload::{Checksum, Query, Row, Workload};

const EVENTS: u64 = 1_000_000;
const QUERIES: [Query; 9] = [
    Query::Tumbling,
    Query::MovingSum,
    Query::Join,
    Query::MovingMax,
    Query::Hop,
    Query::LeftJoin,
    Query::Top,
    Query::Sessions,
    Query::Fraud,
];
const LEVELS: [(&str, Level); 2] = [("strong", Level::STRONG), ("middle", Level::MIDDLE)];

/// One contender's result on one input.
struct Measured {
    seconds_per_event: f64,
    metrics: Metrics,
}

impl Measured {
    /// Of the input and the output together.
    fn seconds_per_message(&self) -> f64 {
        let Metrics { input_messages, inserts, retractions, .. } = self.metrics;
        self.seconds_per_event * input_messages as f64 / (input_messages + inserts + retractions) as f64
    }

    /// Its cost for each event as a multiple of `base`'s; and for each message, if it has far more output.
    fn against(&self, base: &Measured) -> String {
        let per_event = self.seconds_per_event / base.seconds_per_event;
        match self.seconds_per_message() / base.seconds_per_message() {
            per_message if 1.5 * per_message < per_event => format!("{per_event:.1} ({per_message:.2})"),
            _ => format!("{per_event:.2}"),
        }
    }
}

#[derive(Clone, Copy)]
enum Contender {
    Floor,
    Differential,
    Ours(Setup),
    Sql(Level),
}

impl Contender {
    fn run(self, workload: Workload, rows: &[Row]) -> (Checksum, Metrics) {
        match self {
            Contender::Floor => (floor::run(workload, rows), Metrics::default()),
            Contender::Differential => (differential::run(workload, rows), Metrics::default()),
            Contender::Sql(level) => (sql::run(workload, rows, level), Metrics::default()),
            Contender::Ours(setup) => ours::run(workload, rows, setup).expect("no row is late"),
        }
    }
}

/// Runs the entries in turn, round after round, so that a machine's slow spells fall on all alike.
/// Gives each one's fastest run, or nothing if the race is filtered out. Criterion is told the time
/// of ours.
fn race(criterion: &mut Criterion, name: &str, disordered: bool, entries: &[(Contender, Workload)]) -> Vec<Measured> {
    let prepare = |&(contender, workload): &(Contender, Workload)| {
        let rows = workload.rows(disordered && !matches!(contender, Contender::Floor));
        let judge = if workload.has_own_ends { differential::run } else { floor::run };
        (rows, judge(workload, &workload.rows(false)))
    };
    let inputs = LazyCell::new(|| entries.iter().map(prepare).collect::<Vec<_>>());
    let mut fastest: Vec<Measured> = Vec::new();
    let mut round = || {
        let mut of_ours = Duration::ZERO;
        for (index, (&(contender, workload), (rows, expected))) in entries.iter().zip(&*inputs).enumerate() {
            let began = Instant::now();
            let (checksum, metrics) = contender.run(workload, rows);
            let took = began.elapsed();
            assert_eq!(checksum, *expected, "entry {index} of {name} has a wrong checksum");
            of_ours += if matches!(contender, Contender::Ours(_)) { took } else { Duration::ZERO };
            let seconds_per_event = took.as_secs_f64() / workload.events as f64;
            match fastest.get_mut(index) {
                Some(best) => best.seconds_per_event = best.seconds_per_event.min(seconds_per_event),
                None => fastest.push(Measured { seconds_per_event, metrics }),
            }
        }
        of_ours
    };
    let mut group = criterion.benchmark_group(entries[0].1.query.to_string());
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(name, |bencher| bencher.iter_custom(|rounds| (0..rounds).map(|_| round()).sum()));
    group.finish();
    fastest
}

fn against_peers(criterion: &mut Criterion, query: Query, disordered: bool) -> Option<String> {
    let input = if disordered { "disordered" } else { "ordered" };
    let contenders = [
        Contender::Floor,
        Contender::Differential,
        Contender::Ours(Setup::plain(Level::STRONG)),
        Contender::Ours(Setup::plain(Level::MIDDLE)),
    ];
    // Differential has no operator for these that costs less than a key's history, so its W2 is the yardstick.
    let yardstick = if matches!(query, Query::Sessions | Query::Fraud) { Query::MovingSum } else { query };
    let query_of = |contender| if let Contender::Differential = contender { yardstick } else { query };
    let entries = contenders.map(|contender| (contender, Workload::standard(query_of(contender), EVENTS)));
    let results: [Measured; 4] = race(criterion, &format!("peers, {input}"), disordered, &entries).try_into().ok()?;
    let [floor, peer, strong, middle] = results.map(|result| 1e-6 / result.seconds_per_event);
    let ratios = format!("{:.2} / {:.2} | {:.1} / {:.1}", strong / peer, middle / peer, floor / strong, floor / middle);
    Some(format!("| {query} | {input} | {floor:.0} | {peer:.2} | {strong:.1} | {middle:.1} | {ratios} |"))
}

fn ours(level: Level, workload: Workload) -> (Contender, Workload) {
    (Contender::Ours(Setup::plain(level)), workload)
}

fn scaling(criterion: &mut Criterion, query: Query, (level_name, level): (&str, Level)) -> Option<String> {
    let standard =
        Workload::standard(query, EVENTS / if matches!(query, Query::LeftJoin | Query::Top) { 20 } else { 8 });
    let mut workloads = vec![standard, Workload { events: 10 * standard.events, ..standard }];
    if matches!(query, Query::MovingSum | Query::MovingMax | Query::Hop | Query::Fraud) {
        // Twice the lifetime in events, so that the state is at its full size for half of the run.
        workloads.push(Workload { events: 2 * EVENTS, lifetime: 100 * standard.lifetime, ..standard });
        workloads.push(Workload { events: EVENTS / 20, keys: 1, ..standard });
    }
    let entries = Vec::from_iter(workloads.into_iter().map(|workload| ours(level, workload)));
    let results = race(criterion, &format!("scaling, {level_name}"), true, &entries);
    let [base, long, of_moving @ ..] = results.as_slice() else { return None };
    let of_moving = [0, 1].map(|index| of_moving.get(index).map_or(String::new(), |other| other.against(base)));
    let memory = long.metrics.peak_state_bytes as f64 / base.metrics.peak_state_bytes as f64;
    Some(format!("| {query} | {level_name} | {} | {memory:.2} | {} |", long.against(base), of_moving.join(" | ")))
}

fn under_stress(criterion: &mut Criterion, query: Query) -> Option<String> {
    let standard = Workload::standard(query, EVENTS / 4);
    // They live long enough to be held at once.
    let many_keys = Workload { keys: 1_000_000, lifetime: 1_000_000, events: 2 * EVENTS, ..standard };
    let workloads = [
        standard,
        Workload { has_watermark: false, ..standard },
        Workload { has_watermark: false, events: 10 * standard.events, ..standard },
        Workload { keys: 1, events: if query == Query::Join { 5_000 } else { EVENTS / 20 }, ..standard },
        Workload { delays: 100 * standard.delays, ..standard },
        many_keys,
    ];
    let floors = [standard, many_keys].map(|workload| (Contender::Floor, workload));
    let entries = [&workloads.map(|workload| ours(Level::MIDDLE, workload))[..], &floors].concat();
    let [base, others @ .., floor, floor_of_many] = &race(criterion, "stress", true, &entries)[..] else { return None };
    let (others, floor) = (
        others.iter().map(|other| other.against(base)).join(" | "),
        floor_of_many.seconds_per_event / floor.seconds_per_event,
    );
    Some(format!("| {query} | {others} | {floor:.1} |"))
}

fn in_other_forms(criterion: &mut Criterion, query: Query, (level_name, level): (&str, Level)) -> Option<String> {
    let standard = Workload::standard(query, EVENTS / 2);
    let mut entries = vec![ours(level, standard), (Contender::Sql(level), standard)];
    entries.extend((query != Query::Tumbling).then(|| ours(level, Workload { has_own_ends: true, ..standard })));
    let results = race(criterion, &format!("forms, {level_name}"), true, &entries);
    let cost = |index: usize| Some(results.get(index)?.seconds_per_event / results[0].seconds_per_event);
    Some(format!(
        "| {query} | {level_name} | {:.1} | {} |",
        cost(1)?,
        cost(2).map_or(String::new(), |cost| format!("{cost:.2}"))
    ))
}

fn with_checkpoints(criterion: &mut Criterion) -> Option<String> {
    let setup = |millis: Option<u64>| Setup {
        checkpoint_every: millis.map(Duration::from_millis),
        ..Setup::plain(Level::MIDDLE)
    };
    let workload = Workload::standard(Query::MovingSum, 10 * EVENTS);
    let entries = [None, Some(1_000), Some(100)].map(|millis| (Contender::Ours(setup(millis)), workload));
    let results: [Measured; 3] = race(criterion, "checkpoints", true, &entries).try_into().ok()?;
    let [plain, seldom, often] = results.map(|result| result.seconds_per_event * workload.events as f64);
    Some(format!("| {plain:.2} | {:.3} | {:.3} |", seldom / plain, often / plain))
}

fn on_two_workers(criterion: &mut Criterion, query: Query, (level_name, level): (&str, Level)) -> Option<String> {
    let entry =
        |query, workers| (Contender::Ours(Setup { workers, ..Setup::plain(level) }), Workload::standard(query, EVENTS));
    let entries = [entry(query, 1), entry(query, 2), entry(Query::Passing, 1)];
    let results: [Measured; 3] = race(criterion, &format!("workers, {level_name}"), true, &entries).try_into().ok()?;
    let [one, two, ceiling] = results.map(|result| 1e-6 / result.seconds_per_event);
    Some(format!("| {query} | {level_name} | {one:.1} | {two:.1} | {:.2} | {ceiling:.1} |", two / one))
}

fn print_table(title: &str, columns: &[&str], rows: &[String]) {
    if !rows.is_empty() {
        println!("\n{title}\n\n| {} |\n|{}\n{}", columns.join(" | "), " --- |".repeat(columns.len()), rows.join("\n"));
    }
}

fn main() {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).configure_from_args();
    let (mut peers, mut scaled) = (Vec::new(), Vec::new());
    for query in QUERIES {
        let inputs = if QUERIES[..4].contains(&query) { &[false, true][..] } else { &[true] };
        peers.extend(inputs.iter().filter_map(|&disordered| against_peers(&mut criterion, query, disordered)));
        scaled.extend(LEVELS.into_iter().filter_map(|level| scaling(&mut criterion, query, level)));
    }
    let shared = iproduct!([Query::MovingSum, Query::MovingMax], LEVELS);
    let shared = Vec::from_iter(shared.filter_map(|(query, level)| on_two_workers(&mut criterion, query, level)));
    let stressed = Vec::from_iter(QUERIES[..4].iter().filter_map(|&query| under_stress(&mut criterion, query)));
    let forms =
        iproduct!(&QUERIES[..4], LEVELS).filter_map(|(&query, level)| in_other_forms(&mut criterion, query, level));
    let forms = Vec::from_iter(forms);
    let saved = Vec::from_iter(with_checkpoints(&mut criterion));
    criterion.final_summary();
    print_table(
        "Million events a second; ratios are strong / middle.",
        &["workload", "input", "floor", "differential", "strong", "middle", "× differential", "× below the floor"],
        &peers,
    );
    print_table(
        "Cost as a multiple of the typed API's with constant lifetimes, on disordered input.",
        &["workload", "level", "SQL, in memory", "events with their own ends"],
        &forms,
    );
    print_table(
        "Cost for each event (and message) at middle, as a multiple of the standard workload's.",
        &[
            "workload",
            "no watermark",
            "and events ×10",
            "one hot key",
            "delays ×100",
            "a million keys",
            "the floor, likewise",
        ],
        &stressed,
    );
    print_table(
        "Against the standard workload, on disordered input.",
        &["workload", "level", "events ×10: cost", "events ×10: state", "lifetime ×100: cost", "one hot key: cost"],
        &scaled,
    );
    print_table(
        "Million disordered events a second, by the wall clock.",
        &["workload", "level", "one worker", "two workers", "ratio", "no operator"],
        &shared,
    );
    print_table(
        "Ten million disordered events of W2 at middle.",
        &["seconds with no checkpoints", "× with one each second", "× with ten each second"],
        &saved,
    );
}

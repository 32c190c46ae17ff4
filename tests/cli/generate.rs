//! `recant generate`: its streams have the statistics asked for.

use crate::{Case, records};

/// The columns `ts`, `until`, `arrival` and `k` of 10,000 events; 0 where empty.
fn generated(flags: &str) -> Vec<[i64; 4]> {
    let rows = records(&Case::new("").call(&format!("generate --events 10000 {flags}")).ok());
    let rows: Vec<_> =
        rows.iter().map(|row| ["ts", "until", "arrival", "k"].map(|name| row[name].parse().unwrap_or(0))).collect();
    assert!(rows.len() == 10_000 && rows.is_sorted_by_key(|row| row[2]));
    rows
}

#[track_caller]
fn share(rows: &[[i64; 4]], expected: f64, test: impl Fn(&[i64; 4]) -> bool) {
    let found = rows.iter().filter(|row| test(row)).count() as f64 / rows.len() as f64;
    assert!((found - expected).abs() <= 4.0 * (expected * (1.0 - expected) / 1e4).sqrt(), "{found}, not {expected}");
}

#[test]
fn each_delay_model() {
    let over = |flags: &str, delay: i64, expected: f64| {
        share(&generated(flags), expected, |[ts, _, arrival, _]| arrival - ts > delay)
    };
    over("", 0, 0.0);
    over("--delay 2s --unit ms --delayed 50%", 1_999, 0.5);
    over("--delay 7 --delayed 30%", 6, 0.3);
    over("--delay uniform:9", 2, 0.7);
    over("--delay uniform:10,19", 17, 0.2);
    over("--delay exponential:100", 200, (-2.0_f64).exp());
    over("--delay pareto:100,1.5", 300, 0.125);
    // The last 200 ticks of each 1,000 are an outage, whose backlog comes in the 20 after it.
    share(&generated("--delay outage:1000,200"), 1.0, |&[ts, _, arrival, _]| match ts % 1_000 {
        ..800 => arrival == ts,
        _ => arrival / 1_000 == ts / 1_000 + 1 && arrival % 1_000 < 20,
    });
}

#[test]
fn delays_are_resampled_from_a_trace() {
    let case = Case::new("").with("real.csv", "t;seen\n0;3\n1;4\n2;5\n3;53\n");
    let rows = records(&case.call("generate --events 2000 --delay trace:real.csv,t,seen").ok());
    let delays: Vec<i64> =
        rows.iter().map(|row| row["arrival"].parse::<i64>().unwrap() - row["ts"].parse::<i64>().unwrap()).collect();
    assert!(delays.iter().all(|delay| [3, 50].contains(delay)));
    assert!((420..580).contains(&delays.iter().filter(|&&delay| delay == 50).count()));
}

#[test]
fn rate_keys_skew_and_lifetimes() {
    let rows = generated("--rate 0.1 --start -50 --keys 4 --lifetime uniform:1,4");
    assert_eq!((rows[0][0], rows[9_999][0]), (-50, 99_940));
    share(&rows, 0.25, |row| row[3] == 3);
    share(&rows, 0.5, |[ts, until, ..]| until - ts <= 2);
    share(&generated("--keys 3 --skew 1"), 6.0 / 11.0, |row| row[3] == 0);
    let timed = Case::new("").call("generate --events 2 --start 2024-01-01 --rate 4 --delay 1m --format jsonl").ok();
    assert!(
        timed.contains(r#"{"ts":"2024-01-01T00:00:00.25Z","until":null,"arrival":"2024-01-01T00:01:00.25Z","k":"#),
        "{timed}"
    );
}

#[test]
fn the_seed_fixes_the_stream_and_delays_leave_the_events_alone() {
    let events = |flags: &str| {
        let mut events: Vec<_> = generated(&format!("--lifetime exponential:9 {flags}"))
            .iter()
            .map(|row| (row[0], row[1], row[3]))
            .collect();
        events.sort();
        events
    };
    assert_eq!(generated("--delay uniform:50"), generated("--delay uniform:50"));
    assert!(events("") == events("--delay pareto:5,1") && events("") != events("--seed 2"));
}

#[test]
fn exact_syncs_are_honest_among_retractions_and_duplicates() {
    let case = Case::new("");
    let stream = "generate --events 4000 --rate 2 --lifetime exponential:30 --delay pareto:5,2 --retractions 20% --duplicates 0.1";
    case.call(&format!("{stream} --sync exact:10 --output a")).ok();
    let report = case.call("check a").ok().replace(',', "");
    let count =
        |name: &str| report.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse::<u64>().unwrap();
    assert!((700..900).contains(&count("retractions")) && (330..470).contains(&count("duplicates")), "{report}");
    assert!(count("inserts") == 4_000 + count("duplicates") && (30..220).contains(&count("syncs")), "{report}");
    case.call(&format!("{stream} --sync lag:3 --output b")).ok();
    case.call("check b").says(1, &["an earlier one synced"]);
    assert!(case.call("profile b").ok().contains("are out of order"));
}

#[test]
fn an_existing_file_keeps_its_rows_and_gains_arrivals() {
    let case = Case::new("")
        .with("a.csv", "who;t\n\"x,y\";9\n=1+1;2\n")
        .with("a.jsonl", "{\"t\":\"2024-01-01\", \"v\":1.50}\n");
    assert_eq!(case.call("generate --from a.csv --time t --delay 5").ok(), "who,t,arrival\n'=1+1,2,7\n\"x,y\",9,14\n");
    assert!(
        case.call("generate --from a.csv --time t --exact-csv --arrival seen")
            .ok()
            .starts_with("who,t,seen\n=1+1,2,2\n")
    );
    let expected = "{\"t\":\"2024-01-01\", \"v\":1.50,\"arrival\":\"2024-01-01T01:00:00Z\"}\n";
    assert_eq!(case.call("generate --from a.jsonl --time t --delay 1h").ok(), expected);
    case.call("generate --from a.csv --time t --arrival who").says(1, &["has a column `who`"]);
    case.call("generate --from a.csv --time t --output a.csv").says(2, &["would overwrite"]);
    case.call("generate --from a.csv --time t --output b.jsonl").says(2, &["*.csv"]);
    case.call("generate --from a.csv --time t --keys 3").says(2, &["cannot be used with"]);
}

#[test]
fn senseless_models_are_refused() {
    for (flags, help) in [
        ("--delay normal:5", "uniform:MOST"),
        ("--delay uniform:9,1", "the lesser duration comes first"),
        ("--start 2024-01-01 --delay 5", "give each duration a unit"),
        ("--start 9999-12-31T23:59:59", "range of time"),
        ("--delay pareto:5,0", "the shape is a positive"),
        ("--delay=-3", "not negative"),
        ("--delay 5s", "integers"),
        ("--delay outage:5,9", "the period comes first"),
        ("--lifetime outage:9,5", "or inf"),
        ("--sync often", "exact:EVERY"),
        ("--rate 0", "positive"),
        ("--rate NaN", "positive"),
        ("--rate 1e-30", "range of time"),
        ("--keys 0", "at least 1"),
        ("--skew NaN", "from 0 to 100"),
        ("--duplicates 120%", "from 0 to 1"),
        ("--sync exact --format csv", "--format changes"),
    ] {
        Case::new("").call(&format!("generate {flags}")).says(2, &[help]);
    }
}

#[test]
fn semicolons_stay_where_commas_would_change_a_number() {
    let case = Case::new("").with("a.csv", "t;x\n1;1.234\n2;2,5\n");
    assert_eq!(case.call("generate --from a.csv --time t").ok(), "t;x;arrival\n1;1.234;1\n2;2,5;2\n");
}

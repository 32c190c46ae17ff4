//! Each scenario in `examples/` at three levels, against an answer that is worked out with plain loops.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use crate::{Case, records};

type Record = BTreeMap<String, String>;
type Timed = (i64, Record);

const LEVELS: [&str; 3] = ["strong", "middle", "weak"];
const HOUR: i64 = 3_600;
const MARCH: i64 = 1_772_323_200;

fn scenario(name: &str) -> Case {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)).unwrap();
    files.map(Result::unwrap).fold(Case::new(""), |case, file| {
        case.with(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap())
    })
}

/// Since 1970, of a number or of a timestamp in March 2026.
fn seconds(text: &str) -> i64 {
    let part = |at: usize| text[at..at + 2].parse::<i64>().unwrap();
    text.parse().unwrap_or_else(|_| MARCH + 24 * HOUR * (part(8) - 1) + HOUR * part(11) + 60 * part(14) + part(17))
}

fn timestamp(seconds: i64) -> String {
    let (day, second) = ((seconds - MARCH) / (24 * HOUR) + 1, seconds % (24 * HOUR));
    format!("2026-03-{day:02}T{:02}:{:02}:{:02}Z", second / HOUR, second / 60 % 60, second % 60)
}

/// The rows of these files that a level accepts, in order of time. Weak loses those that come out of order.
fn accepted(case: &Case, files: &[&str], [time, arrival]: [&str; 2], level: &str) -> Vec<(i64, Record)> {
    let rows = files.iter().flat_map(|file| records(&case.read(file))).sorted_by_key(|row| seconds(&row[arrival]));
    let mut latest = i64::MIN;
    let is_accepted = |(time, _): &(i64, Record)| {
        latest = latest.max(*time);
        level != "weak" || *time == latest
    };
    rows.map(|row| (seconds(&row[time]), row)).filter(is_accepted).sorted_by_key(|(time, _)| *time).collect()
}

fn lines(case: &Case, query: &str, flags: &str) -> Vec<String> {
    case.call(&format!("run {query} --format csv {flags}")).ok().lines().skip(1).map(str::to_owned).collect()
}

#[track_caller]
fn assert_ends_with(case: &Case, query: &str, level: &str, expected: impl Iterator<Item = String>) -> Vec<String> {
    let (rows, expected) =
        (lines(case, query, &format!("--emit snapshot --consistency {level}")), expected.sorted().collect_vec());
    assert_eq!(rows.into_iter().sorted().collect_vec(), expected, "{query} at {level}");
    assert!(!expected.is_empty());
    expected
}

fn withdrawn(case: &Case, query: &str) -> Vec<String> {
    lines(case, query, "--emit update")
        .iter()
        .filter_map(|line| Some(line.split_once(",remove,")?.1.to_owned()))
        .collect()
}

#[test]
fn card_fraud() {
    let case = scenario("card-fraud");
    // By the chord between two points, where the query uses haversines.
    let point = |row: &Record| {
        let [lat, lon] = ["lat", "lon"].map(|name| row[name].parse::<f64>().unwrap().to_radians());
        [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
    };
    let miles = |a: &Record, b: &Record| {
        7_918.0 * (point(a).iter().zip(point(b)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt() / 2.0).asin()
    };
    for level in LEVELS {
        let (swipes, mut last, mut alerts) =
            (accepted(&case, &["swipes.csv"], ["swiped", "reported"], level), BTreeMap::new(), Vec::new());
        let mut windows: BTreeMap<(&str, i64), (u32, u32)> = BTreeMap::new();
        for (time, swipe) in &swipes {
            let is_flagged = last.insert(&swipe["card"], (time, swipe)).is_some_and(|(then, before)| {
                time - then < 25 * HOUR && miles(before, swipe) * 3_600.0 > 500.0 * (time - then) as f64
            });
            alerts.extend(is_flagged.then(|| format!("{},{},{time}", swipe["card"], swipe["station"])));
            let (all, flagged) = windows.entry((&swipe["station"], time - time % (6 * HOUR))).or_default();
            (*all, *flagged) = (*all + 1, *flagged + u32::from(is_flagged));
        }
        let alerts = assert_ends_with(&case, "alerts.sql", level, alerts.into_iter());
        let planted =
            alerts.iter().map(|alert| alert.split(',').next().unwrap()).filter(|card| card.len() > 3).join(" ");
        assert_eq!(planted, if level == "weak" { "antipodes blamed cloned" } else { "antipodes blamed cloned hidden" });
        let blocked = windows.iter().filter(|(_, (all, flagged))| *all >= 10 && 4 * flagged >= *all);
        let blocked = blocked
            .map(|((station, start), (all, flagged))| format!("{station},{},{all},{flagged}", timestamp(*start)));
        assert!(
            assert_ends_with(&case, "stations.sql", level, blocked)
                .iter()
                .any(|row| row.starts_with("Denver,2026-03-03T06"))
        );
    }
    assert!(withdrawn(&case, "alerts.sql").contains(&format!("blamed,Seattle,{}", MARCH + 32 * HOUR)));
}

#[test]
fn logins_and_withdrawals() {
    let case = scenario("logins");
    for level in LEVELS {
        assert_ends_with(
            &case,
            "pasted.sql",
            level,
            ["7,pt,br,900.00", "8,se,no,75.50", "8,se,no,75.50"].map(String::from).into_iter(),
        );
        let rows = accepted(&case, &["logins.csv", "withdrawals.csv"], ["ts", "seen"], level);
        let (withdrawals, logins): (Vec<_>, Vec<_>) = rows.iter().partition(|(_, row)| row.contains_key("euros"));
        let pairs = withdrawals.iter().cartesian_product(&logins).filter(|(w, l)| w.1["customer"] == l.1["customer"]);
        let suspects = |pairs: Vec<(&&Timed, &&Timed)>| {
            let abroad = pairs.into_iter().filter(|(w, l)| w.1["country"] != l.1["country"]);
            abroad
                .map(|((_, w), (_, l))| format!("{},{},{},{}", w["customer"], l["country"], w["country"], w["euros"]))
                .collect_vec()
                .into_iter()
        };
        assert_ends_with(
            &case,
            "one-day.sql",
            level,
            suspects(pairs.clone().filter(|(w, l)| (w.0 - l.0).abs() < 24 * HOUR).collect()),
        );
        let latest = pairs.filter(|(w, l)| l.0 <= w.0).collect_vec().into_iter().rev().dedup_by(|a, b| a.0 == b.0);
        assert_ends_with(&case, "latest.sql", level, suspects(latest.collect()));
    }
    assert_eq!(withdrawn(&case, "latest.sql"), ["2,se,no,75.50"]);
}

#[test]
fn the_call_centre() {
    let case = scenario("call-centre");
    for level in LEVELS {
        let events = accepted(&case, &["events.csv"], ["ts", "seen"], level);
        let end_of = |begin: &Record| {
            events.iter().find(|(_, row)| row["id"] == begin["id"] && row["kind"] == "end").map(|end| end.0)
        };
        let begins = events.iter().filter(|(_, row)| row["kind"] == "begin").unique_by(|(_, row)| &row["id"]);
        let calls = begins.map(|(began, row)| (&row["agent"], *began, end_of(row))).collect_vec();

        let history = lines(&case, "in-progress.sql", &format!("--emit history --consistency {level}"));
        for now in events.iter().map(|(time, _)| *time) {
            let is_valid =
                |cells: &Vec<&str>| seconds(cells[0]) <= now && (cells[1].is_empty() || now < seconds(cells[1]));
            let valid = history.iter().map(|line| line.split(',').collect_vec()).filter(is_valid);
            let busy = calls.iter().filter(|(_, began, ended)| *began <= now && ended.is_none_or(|ended| now < ended));
            let busy = busy.counts_by(|call| call.0.clone());
            assert_eq!(
                valid
                    .map(|cells| (cells[2].to_owned(), cells[3].parse().unwrap()))
                    .collect::<std::collections::HashMap<_, usize>>(),
                busy
            );
        }
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let deviation =
            |values: &[f64]| mean(&values.iter().map(|value| (value - mean(values)).powi(2)).collect_vec()).sqrt();
        for (query, size) in [("hourly-mean.sql", HOUR), ("daily-deviation.sql", 24 * HOUR)] {
            let finished = calls.iter().filter_map(|(agent, began, ended)| {
                Some((format!("{agent},{}", timestamp((*ended)? / size * size)), ((*ended)? - began) as f64))
            });
            let (windows, rows) =
                (finished.into_group_map(), lines(&case, query, &format!("--emit snapshot --consistency {level}")));
            assert_eq!(rows.len(), windows.len());
            for (window, result) in rows.iter().map(|row| row.rsplit_once(',').unwrap()) {
                let expected = if size == HOUR { mean(&windows[window]) } else { deviation(&windows[window]) };
                assert!(
                    (result.parse::<f64>().unwrap() - expected).abs() < 1e-9,
                    "{window} at {level}: {result}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn the_stock_ticker() {
    let case = scenario("ticker");
    let messages =
        case.read("trades.changes").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
    // The average at each second, in runs of equal ones. Weak has sealed the bad price's start before its correction comes.
    let averages = |is_weak: bool| {
        let is_lost = |id: &Value| if is_weak { [6, 11].contains(&id.as_i64().unwrap()) } else { id == 4 };
        let trades =
            messages.iter().filter(|message| message["op"] == "insert" && !is_lost(&message["id"])).collect_vec();
        let of_symbol = |symbol: &str| {
            let average = |now: i64| {
                let recent = trades.iter().filter(|trade| {
                    trade["row"]["symbol"] == symbol && (0..60).contains(&(now - trade["start"].as_i64().unwrap()))
                });
                let prices = recent.map(|trade| trade["row"]["price"].as_f64().unwrap()).collect_vec();
                (now, (!prices.is_empty()).then(|| prices.iter().sum::<f64>() / prices.len() as f64))
            };
            let runs = (0..300).map(average).dedup_by(|a, b| a.1 == b.1).tuple_windows();
            runs.filter_map(|((start, average), (end, _))| Some((start, end, symbol.to_owned(), average?)))
                .collect_vec()
        };
        ["ACME", "BOLT"].into_iter().flat_map(of_symbol).sorted_by_key(|run| (run.0, run.1)).collect_vec()
    };
    let text = |(start, end, symbol, average): &(i64, i64, String, f64)| format!("{start},{end},{symbol},{average:?}");
    let reader = "CREATE TABLE d (symbol STRING, average DOUBLE) WITH ('path' = 'dashboard.changes'); SELECT * FROM d";
    let case = case.with("q.sql", reader);
    for level in LEVELS {
        let alerts = lines(&case, "ticker.sql", &format!("--consistency {level}"));
        assert_eq!(alerts, averages(false).iter().filter(|run| run.3 > 120.0).map(text).collect_vec());
        assert_eq!(
            lines(&case, "q.sql", "--emit history"),
            averages(level == "weak").iter().map(text).collect_vec(),
            "{level}"
        );
        assert_eq!(case.read("dashboard.changes").contains("404.0"), level != "strong");
    }
    assert!(case.call("explain ticker.sql").ok().contains("One run computes dashboard, alerts"));
}

#[test]
fn machines_that_do_not_restart() {
    let case = scenario("restarts");
    for level in LEVELS {
        let events = accepted(&case, &["events.csv"], ["ts", "seen"], level);
        let follows = |first: &(i64, Record), kind: &'static str, within: i64| {
            let (time, machine) = (first.0, first.1["machine"].clone());
            events.iter().filter(move |(then, row)| {
                row["kind"] == kind && row["machine"] == machine && (1..within).contains(&(then - time))
            })
        };
        let installs = events.iter().filter(|(_, row)| row["kind"] == "install");
        let pairs = installs
            .flat_map(|install| follows(install, "shutdown", 12 * HOUR).map(move |shutdown| (install, shutdown)));
        let crashes = pairs.filter(|(_, shutdown)| follows(shutdown, "restart", 300).count() == 0);
        let crashes = crashes.map(|(install, shutdown)| {
            format!("{},{},{}", install.1["machine"], timestamp(install.0), timestamp(shutdown.0))
        });
        assert_eq!(assert_ends_with(&case, "crashes.sql", level, crashes).len(), 3);
    }
    assert!(withdrawn(&case, "crashes.sql").concat().starts_with("slow-link,"));
}

//! Kinds of fault that users have reported against other engines. Rows arrive in the order given.

use itertools::Itertools;

use crate::{Case, changes};

/// A table `t` of these starts, with `W n` for a sync.
fn starts(query: &str, messages: &str) -> Case {
    let message = |(id, word): (usize, &str)| {
        if word.starts_with('W') { word.to_owned() } else { format!(r#"+ {id} {word} null {{"v":1}}"#) }
    };
    of_changes(query, &messages.split(", ").enumerate().map(message).collect::<Vec<_>>().join(";"))
}

fn of_changes(query: &str, script: &str) -> Case {
    Case::new(&format!("CREATE TABLE t (v DOUBLE) WITH ('path' = 't.changes'); {query}"))
        .with("t.changes", changes(script))
}

fn tumbling(size: i64) -> String {
    format!("SELECT window_start, COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(valid_start), {size}) GROUP BY window_start")
}

fn updates(case: &Case, flags: &str) -> Vec<String> {
    case.run(&format!("--emit update --format csv {flags}")).ok().lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn an_emitted_window_is_corrected() {
    assert_eq!(
        updates(&starts(&tumbling(10), "2, 14, 6"), ""),
        ["1,add,0,1", "2,remove,0,1", "2,add,0,2", "3,add,10,1"]
    );
}

#[test]
fn a_late_row_is_counted_and_kept() {
    let case = starts(&tumbling(10), "3, W 20, 7");
    assert_eq!(updates(&case, "--late drop --late-output late.jsonl"), ["1,add,0,1"]);
    assert!(case.read("late.jsonl").contains(r#""start":7"#));
    assert_eq!(case.metrics("--late drop")["late"], 1);
}

#[test]
fn final_does_not_come_too_soon() {
    let table = "CREATE TABLE t (ts INT, WATERMARK FOR ts AS ts - 3) WITH ('path' = 't.csv');";
    let case = Case::new(&format!("{table} {}", tumbling(10))).with("t.csv", "ts\n4\n11\n9\n13\n");
    assert_eq!(updates(&case, "--consistency strong"), ["13,add,0,2", "14,add,10,2"]);
}

#[test]
fn latest_follows_valid_time() {
    let query = "SELECT v FROM (SELECT v, ROW_NUMBER() OVER (ORDER BY valid_start DESC) AS n FROM t) WHERE n = 1";
    assert_eq!(of_changes(query, r#"+ 1 9 null {"v":1}; + 2 4 null {"v":2}"#).rows("history"), ["4,9,2.0", "9,,1.0"]);
}

#[test]
fn a_second_window_takes_the_firsts_output() {
    let query = "CREATE VIEW parts AS SELECT window_time AS wt, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(valid_start), 5) GROUP BY window_time;
        SELECT SUM(n) FROM TUMBLE(TABLE parts, DESCRIPTOR(wt), 10) GROUP BY window_end";
    assert_eq!(updates(&starts(query, "1, 2, 7, W 10, W 11"), "--consistency strong"), ["3,add,3"]);
}

#[test]
fn a_row_updated_out_of_a_filter_leaves() {
    let case = of_changes("SELECT v FROM t WHERE v > 50", r#"+ 1 0 null {"v":70}; - 1 5; + 2 5 null {"v":20}"#);
    assert_eq!(case.rows("history"), ["0,5,70.0"]);
}

#[test]
fn a_retraction_of_nothing_is_reported() {
    let case = of_changes("SELECT COUNT(*) FROM t", r#"+ 1 0 null {"v":1}; - 2 0"#);
    assert_eq!(case.rows("snapshot"), ["1"]);
    case.run("").says(0, &["id 2", "matched no event"]);
}

#[test]
fn a_removed_value_leaves_no_trace() {
    let nulls = of_changes("SELECT MIN(v), AVG(v) FROM t", r#"+ 1 0 null {"v":4}; + 2 0 null {"v":null}; - 1 0"#);
    assert_eq!(nulls.rows("snapshot"), [","]);
    let floats =
        of_changes("SELECT SUM(v), STDDEV_POP(v) FROM t", r#"+ 1 0 null {"v":1e16}; + 2 0 null {"v":1}; - 1 0"#);
    assert_eq!(floats.rows("snapshot"), ["1.0,0.0"]);
}

/// Each side's rows are `k,ts`.
fn left_join(within: i64, left: &str, right: &str) -> Case {
    let table =
        |name| format!("CREATE TABLE {name} (k INT, ts INT, WATERMARK FOR ts AS ts) WITH ('path' = '{name}.csv');");
    let query = format!("SELECT l.ts, r.ts FROM l LEFT JOIN r ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + {within}");
    let csv = |rows: &str| format!("k,ts\n{}\n", rows.replace(' ', "\n"));
    Case::new(&[table("l"), table("r"), query].concat()).with("l.csv", csv(left)).with("r.csv", csv(right))
}

#[test]
fn a_padded_row_and_its_match_never_both_stand() {
    let case = left_join(5, "1,10", "2,12 1,13");
    assert_eq!(case.rows("history"), ["13,,10,13"]);
    for level in ["strong", "middle"] {
        assert_eq!(case.metrics(&format!("--consistency {level}"))["inserts"], 1);
    }
    assert_eq!(left_join(5, "1,10", "1,16").rows("history"), ["15,,10,"]);
}

#[test]
fn a_matched_row_stays_so_when_its_partner_is_freed() {
    assert_eq!(left_join(8, "1,30 2,33 2,50", "1,31 2,33 2,50").rows("snapshot"), ["30,31", "33,33", "50,50"]);
}

#[test]
fn a_left_join_keeps_null_keys() {
    assert_eq!(left_join(5, ",10", ",10").rows("snapshot"), ["10,"]);
}

#[test]
fn a_quiet_input_stalls_no_window() {
    let query = "CREATE TABLE quiet (v DOUBLE) WITH ('path' = 'quiet.changes');
        SELECT COUNT(*) FROM TUMBLE(TABLE (SELECT * FROM t UNION ALL SELECT * FROM quiet), DESCRIPTOR(valid_start), 10) GROUP BY window_end";
    let case = starts(query, "1, 25").with("quiet.changes", r#"{"op":"tick","arrival":99}"#);
    assert_eq!(updates(&case, ""), ["1,add,1", "100,add,1"]);
}

#[test]
fn a_day_can_have_25_hours() {
    let query = "CREATE TABLE t (ts TIMESTAMP, WATERMARK FOR ts AS ts); INSERT INTO t VALUES ('2024-10-26T22:30Z'), ('2024-10-27T22:30Z');
        SELECT window_end - window_start, COUNT(*) FROM CALENDAR(TABLE t, DESCRIPTOR(ts), 'day', 'Europe/Berlin') GROUP BY window_start, window_end";
    assert_eq!(Case::new(query).rows("snapshot"), ["PT25H,2"]);
}

#[test]
fn negative_times_stay_in_their_window() {
    assert_eq!(starts(&tumbling(4), "-4, -3").rows("snapshot"), ["-4,2"]);
}

#[test]
fn a_total_is_never_impossible() {
    let query = "CREATE VIEW balances AS SELECT who, SUM(amount) AS held FROM
        (SELECT v AS who, valid_start AS amount FROM t UNION ALL SELECT v + 1, -valid_start FROM t) GROUP BY who;
        SELECT COALESCE(SUM(held), 0) FROM balances";
    let case = of_changes(query, r#"+ 1 5 null {"v":1}; + 2 3 9 {"v":2}; + 3 7 null {"v":1}; - 1 6"#);
    for level in ["strong", "middle", "weak"] {
        let updates = updates(&case, &format!("--consistency {level}"));
        assert!(updates.len() == 1 && updates[0].ends_with("add,0"), "{updates:?}");
    }
}

/// Tables `prices` and `orders` of `(ts, k, v)`, whose rows arrive in the order given.
fn versioned(query: &str, prices: &[&str], orders: &str) -> Case {
    let sql = format!(
        "CREATE TABLE prices (ts INT, k INT, v STRING, gone AS v IS NULL, PRIMARY KEY (k) NOT ENFORCED)
           WITH ('path' = 'prices.csv', 'valid.start' = 'ts', 'tombstone' = 'gone');
         CREATE TABLE orders (ts INT, k INT) WITH ('path' = 'orders.csv', 'valid.start' = 'ts'); {query}"
    );
    Case::new(&sql)
        .with("prices.csv", format!("ts,k,v\n{}\n", prices.join("\n")))
        .with("orders.csv", format!("ts,k\n{orders}"))
}

#[test]
fn the_latest_version_follows_valid_time() {
    assert_eq!(versioned("SELECT v FROM prices", &["9,0,x", "4,0,y"], "").rows("snapshot"), ["x"]);
}

#[test]
fn two_versions_at_one_instant_join_once() {
    let query = "SELECT o.ts, v FROM orders o JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p ON o.k = p.k";
    for prices in ["5,0,10", "5,0,11", "8,0,12"].into_iter().permutations(3) {
        assert_eq!(versioned(query, &prices, "6,0").rows("history"), ["6,,6,11"]);
    }
}

#[test]
fn an_old_update_does_not_revive_a_deleted_key() {
    assert_eq!(versioned("SELECT v FROM prices", &["1,0,a", "8,0,", "5,0,b"], "").rows("history"), ["1,5,a", "5,8,b"]);
}

const SESSIONS: &str = "SELECT window_start, window_end, COUNT(*)
    FROM SESSION(TABLE t PARTITION BY v, DESCRIPTOR(valid_start), 5) GROUP BY v, window_start, window_end";

#[test]
fn a_session_does_not_close_too_early() {
    let case = starts(SESSIONS, "10, W 14, 14, W 19");
    assert_eq!(case.rows("history"), ["19,,10,19,2"]);
    assert_eq!(updates(&case, "--consistency strong"), ["4,add,10,19,2"]);
}

#[test]
fn regrouping_keeps_the_keys_sessions_apart() {
    let query = SESSIONS.replace("GROUP BY v,", "GROUP BY");
    assert_eq!(of_changes(&query, r#"+ 1 1 null {"v":1}; + 2 3 null {"v":2}"#).rows("snapshot"), ["1,6,1", "3,8,1"]);
}

#[test]
fn the_last_session_comes() {
    assert_eq!(updates(&starts(SESSIONS, "4, W 9, W 10, W 11"), "--consistency strong"), ["2,add,4,9,1"]);
    assert_eq!(updates(&starts(SESSIONS, "4"), "--consistency strong"), ["1,add,4,9,1"]);
}

#[test]
fn a_backlog_gives_the_sessions_of_a_live_run() {
    for flags in ["", "--tick 100", "--clock arrival", "--batch-size 1"] {
        let snapshot = starts(SESSIONS, "1, 3, 40").run(&format!("--emit snapshot --format csv {flags}")).ok();
        assert_eq!(snapshot.lines().skip(1).collect_vec(), ["1,8,2", "40,45,1"]);
    }
}

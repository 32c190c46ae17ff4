//! Rows that must not vanish, and versions that must not be counted.

use crate::{Case, changes};

const KEYED: &str = "
    CREATE TABLE o (k INT PRIMARY KEY, v INT, ts BIGINT, gone BOOLEAN, WATERMARK FOR ts AS ts)
    WITH ('path' = 'o.csv', 'tombstone' = 'gone');";

fn of_keyed(query: &str) -> Vec<String> {
    let rows = "k,v,ts,gone\n1,10,1,false\n2,7,2,false\n1,15,3,false\n3,1,4,false\n2,,5,true\n";
    Case::new(&format!("{KEYED} {query}")).with("o.csv", rows).rows("snapshot")
}

#[test]
fn windows_frames_and_ranks_see_only_current_versions() {
    for window in ["TUMBLE(TABLE o, DESCRIPTOR(ts), 10)", "SESSION(TABLE (SELECT v, ts FROM o), DESCRIPTOR(ts), 9)"] {
        assert_eq!(of_keyed(&format!("SELECT SUM(v) FROM {window} GROUP BY window_start, window_end")), ["16"]);
    }
    assert_eq!(of_keyed("SELECT SUM(v) FROM HOP(TABLE o, DESCRIPTOR(ts), 10, 20) GROUP BY window_end"), ["16", "16"]);
    assert_eq!(of_keyed("SELECT k, SUM(v) OVER (ORDER BY ts) FROM o WHERE v > 0"), ["1,15", "3,16"]);
    assert_eq!(of_keyed("SELECT v FROM o QUALIFY ROW_NUMBER() OVER (ORDER BY ts) = 1"), ["15"]);
}

#[test]
fn inserts_and_patterns_see_every_version() {
    assert_eq!(
        of_keyed("SELECT SUM(v) FROM TUMBLE(TABLE INSERTS(TABLE o), DESCRIPTOR(ts), 10) GROUP BY window_end"),
        ["33"]
    );
    let rises = "PARTITION BY k ORDER BY ts MEASURES b.v - a.v AS rise PATTERN (a b) DEFINE b AS v > PREV(v)";
    assert_eq!(of_keyed(&format!("SELECT * FROM o MATCH_RECOGNIZE ({rises})")), ["1,5"]);
}

#[test]
fn a_row_that_ends_before_its_deadline_is_unmatched_at_its_last_instant() {
    let pays = "CREATE TABLE pays (id INT, ts BIGINT, WATERMARK FOR ts AS ts) WITH ('path' = 'pays.csv');";
    let on = "p.id = r.id AND p.ts BETWEEN r.valid_start AND r.valid_start + 60";
    let tables = [
        "rides (id INT, began BIGINT, ended BIGINT) WITH ('path' = 'r.csv', 'valid.start' = 'began', 'valid.end' = 'ended')",
        "rides (id INT) WITH ('path' = 'r.changes')",
    ];
    for rides in tables {
        let history = |query: String| {
            let told = r#"+ 1 0 10 {"id":1}; + 2 1 null {"id":2}; + 3 2 99 {"id":3}; W 11; - 2 11"#;
            let case = Case::new(&format!("CREATE TABLE {rides}; {pays} {query}")).with("r.changes", changes(told));
            let case = case.with("r.csv", "id,began,ended\n1,0,10\n2,1,11\n3,2,99\n");
            case.with("pays.csv", "id,ts\n1,5\n2,20\n").rows("history")
        };
        let joined = history(format!("SELECT r.id, p.ts FROM rides r LEFT JOIN pays p ON {on}"));
        assert_eq!(joined, ["5,10,1,5", "10,11,2,", "62,99,3,"]);
        let unpaid = history(format!("SELECT id FROM rides r WHERE NOT EXISTS (SELECT 1 FROM pays p WHERE {on})"));
        assert_eq!(unpaid, ["10,11,2", "62,99,3"]);
    }
}

#[test]
fn a_snapshot_says_when_every_event_has_ended() {
    let table = "CREATE TABLE t (a INT, b INT) WITH ('path' = 't.csv', 'valid.start' = 'a', 'valid.end' = 'b');";
    let snapshot = |query: &str, flags: &str| {
        Case::new(&format!("{table} {query}")).with("t.csv", "a,b\n1,5\n").run(&format!("--emit snapshot {flags}"))
    };
    snapshot("SELECT a, COUNT(*) FROM t GROUP BY a", "").says(0, &["every event has ended", "--emit history"]);
    assert_eq!(snapshot("SELECT * FROM t", "--at 0").stderr, "");
    assert_eq!(snapshot("SELECT * FROM t WHERE a > 1", "").stderr, "");
}

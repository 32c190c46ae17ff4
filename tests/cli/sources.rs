//! Folders and patterns, rows that are skipped, and Debezium's records.

use std::fs;

use serde_json::{Value, json};

use crate::Case;

fn of_folder(path: &str) -> Case {
    let case = Case::new(&format!(
        "CREATE TABLE t (ts INT, WATERMARK FOR ts AS ts) WITH ('path' = '{path}'); SELECT ts FROM t"
    ));
    ["in[1]/day=2", "in[1]/_tmp"].iter().for_each(|folder| fs::create_dir_all(case.path(folder)).unwrap());
    let files = [
        ("b.jsonl", "{\"ts\":3}\n"),
        ("a.csv", "ts\n1\n2"),
        ("day=2/a.csv", "x,ts\n0,4\n"),
        ("e.csv", "ts\n5\n"),
        ("_SUCCESS", "done"),
        (".a.csv.crc", "?"),
        ("_tmp/a.csv", "ts\n0\n"),
    ];
    files.iter().fold(case, |case, (name, text)| case.with(&format!("in[1]/{name}"), text))
}

#[test]
fn a_folder_or_a_pattern_is_read_in_order_of_name() {
    assert_eq!(of_folder("in[1]").rows("snapshot"), ["1", "2", "3", "4", "5"]);
    assert_eq!(of_folder("in[1]/*.csv").rows("snapshot"), ["1", "2", "5"]);
    assert_eq!(of_folder("in[1]/**/?.csv").rows("snapshot"), ["1", "2", "4", "5"]);
    assert_eq!(of_folder("in[1]/day=*/*").rows("snapshot"), ["4"]);
    of_folder("in[1]/*.tsv").run("").says(1, &["*.tsv", "no file here"]);
    of_folder("in[1]").with("in[1]/c.csv", "ts\n3\nx\n").run("").says(1, &["c.csv, line 3"]);
    of_folder("in[1]").with("in[1]/c.changes", "").run("").says(1, &["c.changes", "cannot be one input"]);
    let late = of_folder("in[1]").with("in[1]/f.csv", "ts\n1\n");
    late.run("").says(1, &["f.csv, line 2", "late by 4"]);
    late.run("--late drop --late-output late.jsonl").says(0, &["f.csv, line 2"]);
    assert!(late.read("late.jsonl").contains(r#""from":"in[1]/f.csv","id":2"#));
}

#[test]
fn no_output_may_be_among_the_inputs() {
    for flags in
        ["--output in[1]/a.csv", "--output in[1]/new.csv", "--metrics ./in[1]/../in[1]/m", "--output in[1]/out/"]
    {
        let case = of_folder("in[1]");
        case.run(flags).says(2, &["would be part of the input"]);
        assert_eq!((case.list("in[1]").len(), &*case.read("in[1]/a.csv")), (7, "ts\n1\n2"));
    }
    let case = of_folder("in[1]/*.csv");
    fs::hard_link(case.path("in[1]/a.csv"), case.path("link.csv")).unwrap();
    case.run("--output link.csv").says(2, &["would be part of the input"]);
    case.run("--output in[1]/out.jsonl").ok();
}

#[test]
fn unreadable_rows_stop_the_run_or_are_counted_and_kept() {
    let case = |option: &str| {
        Case::new(&format!(
            "CREATE TABLE t (v INT, s INT, e INT) WITH ('path' = 't.csv', 'valid.start' = 's', 'valid.end' = 'e' {option});
             SELECT v FROM t"
        ))
        .with("t.csv", "v,s,e\nx,1,\n1,1,\n2,2\n3,,\n4,4,3\n5,5,\n")
    };
    case("").run("").says(1, &["t.csv, line 2", "'on-error' = 'skip'"]);
    let case = case(", 'on-error' = 'skip'");
    assert_eq!(case.rows("snapshot"), ["1", "5"]);
    case.run("--summary")
        .says(0, &["t.csv, line 4", "unreadable rows: 4; they are in q.skipped.jsonl", "skipped      4"]);
    assert_eq!(case.metrics("--skipped-output bad.jsonl")["skipped"], 4);
    let kept = case.read("bad.jsonl");
    let kept = kept.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(
        json!(kept.map(|row| json!([row["input"], row["file"], row["line"], row["record"]])).collect::<Vec<_>>()),
        json!([
            ["t", "t.csv", 2, "x,1,"],
            ["t", "t.csv", 4, "2,2"],
            ["t", "t.csv", 5, r#"{"v":3,"s":null,"e":null}"#],
            ["t", "t.csv", 6, r#"{"v":4,"s":4,"e":3}"#]
        ])
    );
    case.call("sweep q.sql").says(0, &["skipped: 4"]);
    case.with("t.csv", "w,s,e\n1,1,\n").run("").says(1, &["no column `v`"]);
}

pub fn change(op: &str, millis: i64, before: Value, after: Value) -> String {
    format!("{}\n", json!({"before": before, "after": after, "source": {"ts_ms": millis}, "op": op, "ts_ms": 99_000}))
}

fn of_changes(columns: &str, records: &[String]) -> Case {
    Case::new(&format!(
        "CREATE TABLE t (id INT, price INT NOT NULL, twice AS price * 2, {columns} PRIMARY KEY (id) NOT ENFORCED)
         WITH ('path' = 't.json', 'format' = 'debezium-json'); SELECT * FROM t"
    ))
    .with("t.json", records.concat())
}

#[test]
fn debeziums_records_are_versions_and_tombstones() {
    let row = |id: i32, price: i32| json!({"id": id, "price": price});
    let records = [
        change("r", 1_000, Value::Null, row(1, 10)),
        format!("{{\"schema\":{{}},\"payload\":{}}}\n", change("c", 2_000, Value::Null, row(2, 20)).trim()),
        // Of two changes in one millisecond the later wins, though it is the lesser.
        change("u", 3_000, Value::Null, row(1, 12)),
        change("u", 3_000, row(1, 12), row(1, 11)),
        change("u", 4_000, row(2, 20), row(2, 21)),
        change("d", 5_000, json!({"id": 2, "price": null}), Value::Null),
        "null\n".into(),
        change("u", 6_000, row(1, 11), row(3, 11)),
    ];
    let history = |case: &Case| case.rows("history").join(" ").replace("1970-01-01T00:00:0", "").replace('Z', "");
    let case = of_changes("", &records);
    assert_eq!(history(&case), "1,3,1,10,20 2,4,2,20,40 3,3.000001,1,12,24 3.000001,6,1,11,22 4,5,2,21,42 6,,3,11,22");
    let whole = case.run("--record r.changes").ok();
    assert_eq!(case.run("--replay r.changes").ok(), whole);
    let timed = "ts TIMESTAMP METADATA FROM 'source.timestamp' VIRTUAL, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND,";
    assert_eq!(of_changes(timed, &records).rows("snapshot"), ["3,11,22,1970-01-01T00:00:06Z"]);

    of_changes("", &[change("t", 1, Value::Null, Value::Null)]).run("").says(1, &["line 1", "truncations"]);
    of_changes("", &[change("d", 1, json!({"price": 1}), Value::Null)]).run("").says(1, &["lacks the key"]);
    of_changes("", &[format!("{}\n", row(1, 1))]).run("").says(1, &["no `op`", "plain 'json'"]);
    of_changes("ts TIMESTAMP, WATERMARK FOR ts AS ts,", &[]).run("").says(2, &["'source.timestamp'"]);
    let computed_key =
        "CREATE TABLE t (a INT, b AS a + 1, PRIMARY KEY (b)) WITH ('format' = 'debezium-json'); SELECT 1";
    Case::new(computed_key).run("").says(2, &["PRIMARY KEY"]);
}

//! Reading and writing.

use crate::{Case, changes};

fn table(file: &str, options: &str, content: impl AsRef<[u8]>) -> Case {
    let sql = format!(
        "CREATE TABLE t (name STRING, ts TIMESTAMP(3)) WITH ('path' = '{file}', 'valid.start' = 'ts' {options}); SELECT name FROM t"
    );
    Case::new(&sql).with(file, content)
}

#[test]
fn the_same_rows_in_every_spelling() {
    let cases = [
        table("t.csv", "", "name,ts\n\"a,\"\"b\",2024-03-01 10:00:00\n,2024-03-01 10:00:01.5"),
        table(
            "t.csv",
            "",
            "\u{feff} TS ,extra,Name\r\n\r\n2024-03-01T11:00:00+01:00,1,\"a,\"\"b\"\r\n2024-03-01T10:00:01.500Z,2,\r\n  \r\n",
        ),
        table(
            "t.csv",
            ", 'delimiter' = ';'",
            "\"name\";\"ts\"\r\"a,\"\"b\";2024-03-01T11:00:00.000+0100\r;2024-03-01 10:00:01.5\r",
        ),
        table("t.tsv", "", "name\tts\n\"a,\"\"b\"\t2024-03-01 10:00\n\t2024-03-01 10:00:01.5000009\n"),
        table(
            "t.jsonl",
            "",
            "{\"name\":\"a,\\\"b\",\"ts\":\"2024-03-01 10:00:00\",\"x\":[1]}\n\n{\"ts\":\"2024-03-01T10:00:01.5Z\"}\n",
        ),
    ];
    for case in cases {
        assert_eq!(case.rows("history"), ["2024-03-01T10:00:00Z,,\"a,\"\"b\"", "2024-03-01T10:00:01.5Z,,"]);
    }
}

#[test]
fn quoted_names_may_have_dots() {
    let sql = r#"CREATE TABLE t (`S.Id` STRING, "S.Time" BIGINT) WITH ('path' = 't.csv', 'delimiter' = ';', 'valid.start' = 'S.Time');
                 SELECT "S.Id", t.`S.Time` FROM t"#;
    assert_eq!(Case::new(sql).with("t.csv", "\"S.Id\";\"S.Time\"\n\"d\";7\n").rows("history"), ["7,,d,7"]);
}

#[test]
fn a_header_alone_or_no_bytes_is_an_empty_table() {
    for content in ["v\n", "v", ""] {
        let case =
            Case::new("CREATE TABLE t (v INT) WITH ('path' = 't.csv', 'valid.start' = 'v'); SELECT COUNT(*) FROM t");
        assert_eq!(case.with("t.csv", content).rows("history"), ["-inf,,0"]);
    }
}

#[test]
fn a_static_table_is_valid_since_for_ever_and_streams_through_a_group() {
    let rows = (0..30_000).fold("k\n".to_owned(), |text, n| format!("{text}{}\n", n % 2));
    let case = Case::new("CREATE TABLE t (k INT); SELECT k, COUNT(*) FROM t GROUP BY k").with("t.csv", rows);
    assert!(case.run("--input t=t.csv --emit history --format csv").ok().ends_with("-inf,,0,15000\n-inf,,1,15000\n"));
}

#[test]
fn sort_replays_a_file_in_arrival_order() {
    let case = |options: &str| {
        let sql = format!(
            "CREATE TABLE t (s INT, a INT) WITH ('path' = 't.csv', 'valid.start' = 's', 'arrival' = 'a' {options}); SELECT s FROM t"
        );
        Case::new(&sql).with("t.csv", "s,a\n1,9\n2,4\n")
    };
    case("").run("").says(1, &["t.csv, line 3", "before line 2's", "'sort' = 'true'"]);
    assert_eq!(
        case(", 'sort' = 'true'").run("--format csv").ok(),
        "op,arrival,id,start,end,new_end,time,s\ninsert,4,1,2,,,,2\ninsert,9,2,1,,,,1\nsync,10,,,,,,\n"
    );
}

#[test]
fn every_type_survives_a_trip_through_changes() {
    let columns = "b BOOLEAN, i BIGINT, x DOUBLE, d DECIMAL(38, 2), s STRING, day DATE, ts TIMESTAMP";
    let csv = "b,i,x,d,s,day,ts\ntrue,-9007199254740993,NaN,123456789012345678901234567890.12,\"é\n\\\",2024-02-29,2024-03-01T10:00:00.000001Z\n\
               ,,1e-7,,,,2024-03-01T10:00:01Z\n";
    let first = Case::new(&format!(
        "CREATE TABLE t ({columns}) WITH ('path' = 't.csv', 'valid.start' = 'ts'); SELECT * FROM t"
    ))
    .with("t.csv", csv);
    let second =
        Case::new(&format!("CREATE TABLE t ({columns}) WITH ('path' = '-', 'format' = 'changes'); SELECT * FROM t"));
    let told = first.run("").ok();
    assert_eq!(second.pipe("", &told).ok(), told);
    let header_and_rows = second.pipe("--emit snapshot --format csv", &told).ok();
    assert!(
        csv.split_inclusive("Z\n")
            .flat_map(|part| part.split_inclusive("ts\n"))
            .all(|row| header_and_rows.contains(row)),
        "{header_and_rows}"
    );
}

fn of_changes(script: &str) -> Case {
    Case::new("CREATE TABLE t (k STRING) WITH ('path' = 't.changes'); SELECT k FROM t")
        .with("t.changes", changes(script))
}

#[test]
fn changes_are_written_as_documented() {
    let output = of_changes(r#"+ "x" 1 null {"k":"a"}; - "x" 4; W 4"#).run("").ok();
    let expected = [
        r#"{"op":"insert","arrival":0,"id":1,"start":1,"end":null,"row":{"k":"a"}}"#,
        r#"{"op":"retract","arrival":1,"id":1,"start":1,"end":null,"new_end":4,"row":{"k":"a"}}"#,
        r#"{"op":"sync","arrival":2,"time":4}"#,
        r#"{"op":"sync","arrival":3,"time":null}"#,
    ];
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn an_insert_with_no_end_never_ends() {
    let case = of_changes("W 0").with("t.changes", r#"{"op":"insert","arrival":1,"id":1,"start":1,"row":{"k":"a"}}"#);
    assert_eq!(case.rows("history"), ["1,,a"]);
}

#[test]
fn each_emit_mode() {
    let case = of_changes(r#"+ 1 1 9 {"k":"a"}; + 2 2 3 {"k":"b"}; + 3 2 null {"k":"c"}; W 3; - 2 4; W 5"#);
    assert_eq!(case.rows("history"), ["1,9,a", "2,4,b", "2,,c"]);
    assert_eq!(case.rows("append"), ["2,4,b", "1,9,a", "2,,c"]);
    assert_eq!(case.rows("snapshot"), ["c"]);
    assert_eq!(case.rows("snapshot --at 3"), ["a", "b", "c"]);
    assert_eq!(case.rows("snapshot --at 4"), ["a", "c"]);
    assert!(case.run("--emit history").ok().starts_with(r#"{"valid_start":1,"valid_end":9,"k":"a"}"#));
    case.run("--emit snapshot --output out.csv").ok();
    assert_eq!(case.read("out.csv"), "k\nc\n");
}

#[test]
fn users_text_stays_text() {
    let case = of_changes(r#"+ 1 1 null {"k":"=1+1"}; + 2 1 null {"k":"-5"}; + 3 1 null {"k":"\u001b[2J"}"#);
    assert_eq!(case.rows("snapshot")[1..], ["-5", "'=1+1"]);
    assert!(case.run("--emit snapshot --format csv --exact-csv").ok().ends_with("\n=1+1\n"));
    assert_eq!(case.run("--emit snapshot --format table").ok(), "k\n---------\n\\u{1b}[2J\n-5\n=1+1\n");
}

#[test]
fn metrics_and_the_summary_count_what_happened() {
    let case = of_changes(
        r#"+ 1 5 null {"k":"a"}; + 1 5 null {"k":"a"}; + 2 3 4 {"k":"b"}; + 3 7 7 {"k":"c"}; - 9 6; W 5; + 4 1 2 {"k":"d"}; - 1 8"#,
    );
    let metrics = case.metrics("--late drop");
    let expected = [
        ("input_messages", 8),
        ("late", 1),
        ("dropped", 1),
        ("duplicates", 1),
        ("unmatched_retractions", 1),
        ("empty_events", 1),
        ("inserts", 2),
        ("retractions", 1),
        ("corrections", 1),
    ];
    assert_eq!(expected.map(|(key, _)| (key, metrics[key].as_i64().unwrap())), expected);
    assert!(metrics["peak_state_entries"] == 4 && metrics["peak_state_bytes"].as_u64() > Some(100), "{metrics}");
    let warnings =
        ["retraction of id 9", "end at their start: 1", "rows in      8", "corrections  1", "peak state   4 entries"];
    case.run("--late drop --summary").says(0, &warnings);
}

#[test]
fn every_string_survives_a_trip_through_csv() {
    let pieces = ["", "'", "=", "+", "-", "@", "\t", "\r", "1", "a", " ", "\"", "\\", "#"];
    let triples = pieces.iter().flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| format!("{a}{b}{c}"))));
    let texts = triples.filter(|text| !text.is_empty());
    let rows: String = texts.map(|text| format!("{}\n", serde_json::json!({ "=k": text, "n": 1 }))).collect();
    let reading = |file: &str, options: &str| {
        Case::new(&format!("CREATE TABLE t (`=k` STRING, n INT) WITH ('path' = '{file}' {options}); SELECT * FROM t"))
    };
    let first = reading("t.jsonl", "").with("t.jsonl", rows);
    let original = first.run("--emit snapshot --format jsonl").ok();
    for (flag, option) in [("", ""), ("--exact-csv", ", 'csv.exact' = 'true'")] {
        let csv = first.run(&format!("--emit snapshot --format csv {flag}")).ok();
        assert!(reading("t.csv", option).with("t.csv", csv).run("--emit snapshot --format jsonl").ok() == original);
    }
}

#[test]
fn defused_cells_are_counted_and_other_apostrophes_stay() {
    let case = Case::new("CREATE TABLE t (k STRING, n INT) WITH ('path' = 't.csv'); SELECT k FROM t")
        .with("t.csv", "k,n\n'tis,1\n'-5,2\n@alice,3\n+44 20,4\n");
    let written = case.run("--emit snapshot --format csv");
    assert_eq!(written.stdout, "k\n'-5\n'tis\n'+44 20\n'@alice\n");
    written.says(0, &["as formulas: 2;", "--exact-csv"]);
    assert_eq!(case.run("--emit snapshot --format csv --exact-csv").stderr, "");
    case.call("generate --from t.csv --time n").says(0, &["as formulas: 2;"]);
}

//! A file's plain rows go to the run in bulk, unless it is being recorded. That must make no difference.

use std::fmt::Write;

use crate::Case;

const TABLES: &str = "
    CREATE TABLE a (k INT, ts BIGINT, until BIGINT, seen BIGINT, WATERMARK FOR ts AS ts - 6)
    WITH ('path' = 'a.csv', 'arrival' = 'seen', 'valid.end' = 'until', 'on-error' = 'skip');
    CREATE TABLE b (k INT, half BIGINT, ts AS half * 2, WATERMARK FOR ts AS ts - 3) WITH ('path' = 'b.csv');";

/// Rows are taken in bulk only after some thousands. `flaw` is the last of `a`.
fn case(query: &str, flaw: &str) -> Case {
    let (mut a, mut b) = ("k,ts,until,seen\r\n".to_owned(), "half,k\n".to_owned());
    for row in 0..7_000_i64 {
        let (seen, odd) = (row - row % 3 / 2, row * row % 1_009);
        let ts = seen - if odd % 5 == 0 { odd % 11 } else { 0 };
        match odd {
            0..4 => writeln!(a, "x,{ts},,{seen}\r"),
            4..8 => writeln!(a, "\"1\",{ts},{ts},{seen}\r"),
            8..12 => writeln!(a, "1,{ts},{},{seen}\r\n\r", ts - 1),
            _ => writeln!(a, "{},{ts},{},{seen}\r", odd % 3, ts + 1 + odd % 4),
        }
        .unwrap();
        if row % 40 < 2 {
            writeln!(b, "{},{}", row / 2 - odd % 4, odd % 3).unwrap();
        }
    }
    Case::new(&format!("{TABLES} {query}")).with("a.csv", a + flaw).with("b.csv", b)
}

#[test]
fn it_gives_what_a_row_at_a_time_does() {
    let (alone, joined) = ("SELECT k FROM a", "SELECT a.k, b.ts FROM a JOIN LIFETIME(TABLE b, 9) b ON a.k = b.k");
    for (query, flaw, flags, code) in [
        (alone, "", "--late drop --consistency strong", 0),
        (alone, "1,7000,,5\n", "--late clip --block 2", 1),
        (joined, "", "--late drop", 0),
    ] {
        let [bulk, recorded] = ["", "--record r"].map(|record| {
            let case = case(query, flaw);
            let outcome = case.run(&format!("{flags} {record} --late-output late --metrics metrics"));
            assert_eq!(outcome.code, code, "{}", outcome.stderr);
            let stderr = outcome.stderr.replace("warning: r holds only partial output\n", "");
            [outcome.stdout, stderr, case.read("late"), case.read("q.skipped.jsonl"), case.read("metrics")]
        });
        assert!(bulk.iter().all(|text| !text.is_empty()));
        bulk.iter().zip(&recorded).for_each(|(own, other)| assert!(own == other, "{flags}: {own:.300}\n{other:.300}"));
    }
}

#[test]
fn a_late_row_among_them_is_named() {
    let rows = String::from_iter((0..9_000).map(|ts| format!("{}\n", if ts == 8_500 { 7 } else { ts })));
    let sql = "CREATE TABLE t (ts INT, WATERMARK FOR ts AS ts) WITH ('path' = 't.csv'); SELECT * FROM t";
    let outcome = Case::new(sql).with("t.csv", format!("ts\n{rows}")).run("");
    outcome.says(1, &["t.csv, line 8502"]);
    assert!(outcome.stdout.contains(r#""ts":8498"#) && !outcome.stdout.contains(r#""ts":8501"#));
}

//! Writers of sockets and followed files that stop in the middle of a line, or go on where they should not.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::live::{LISTEN, append, inserted};
use crate::sources::change;
use crate::{Case, changes};

#[test]
fn a_cut_record_is_set_aside_and_the_listener_goes_on() {
    let created = |v: i32| change("c", 1, Value::Null, json!({"v": v}));
    let insert = |v: i32| changes(&format!("+ {v} 1 null {{\"v\":{v}}}"));
    for (format, whole, cut, next) in [
        ("csv", "k,v\na,1\n".to_owned(), "b,12", "v\n2\n".to_owned()),
        ("csv", "k,v\r\na,1\r\n".into(), "b", "v\n2\n".into()),
        ("csv", "v,k\n1,a\n".into(), "12,\"two\nlines\n", "v\n2\n".into()),
        ("csv", "v,k\n".into(), "12,\"two\nlines\n", "v\n1\n2\n".into()),
        ("csv", String::new(), "k,", "v\n1\n2\n".into()),
        ("text", "1\n".into(), "12", "2\n".into()),
        ("json", "{\"v\":1}\n".into(), "{\"v\":12", "{\"v\":2}".into()),
        ("json", "[{\"v\":1},".into(), "{\"v\":12", "[{\"v\":2}]".into()),
        ("json", "{\n\"v\":1}\n".into(), "{\n\"v\":12\n", "{\"v\":2}\n".into()),
        ("debezium-json", created(1), "{\"op\":\"c\",\"after\":{\"v\":12", created(2)),
        ("changes", insert(1), "{\"op\":\"ins", insert(2)),
    ] {
        let columns = if format == "text" { "line STRING, v AS CAST(line AS INT)" } else { "v INT" };
        let case =
            Case::new(&format!("CREATE TABLE t ({columns}) WITH ({LISTEN}, 'format' = '{format}'); SELECT v FROM t"));
        let run = case.start("--skipped-output cut.jsonl");
        run.connect("t").write_all(format!("{whole}{cut}").as_bytes()).unwrap();
        run.tells("the connection closed");
        run.connect("t").write_all(next.as_bytes()).unwrap();
        run.prints(r#"{"v":2}"#);
        assert_eq!(inserted(&run.interrupt().ok(), "v"), [1, 2], "{format}: {cut}");
        let kept: Value = serde_json::from_str(&case.read("cut.jsonl")).unwrap();
        assert!(kept["record"].as_str().unwrap().ends_with(cut.rsplit('\n').next().unwrap()), "{kept}");
    }
}

#[test]
fn the_only_connection_may_be_cut_too_but_a_wrong_header_still_fails() {
    let case = Case::new(&format!("CREATE TABLE t (v INT) WITH ({LISTEN}, 'end-on-close' = 'true'); SELECT v FROM t"));
    let sending = |text: &str| {
        let run = case.start("");
        run.connect("t").write_all(text.as_bytes()).unwrap();
        run.end()
    };
    let outcome = sending("k,v\na,1\nb,12");
    outcome.says(0, &["line 3", "\"b,12\""]);
    assert_eq!(inserted(&outcome.stdout, "v"), [1]);
    sending("k,w\na,1").says(1, &["no column `v`"]);
}

#[test]
fn a_cut_line_is_counted_as_skipped_although_its_table_does_not_skip() {
    let case = Case::new(&format!("CREATE TABLE t (v INT) WITH ({LISTEN}, 'end-on-close' = 'true'); SELECT v FROM t"));
    let run = case.start("--metrics metrics.json --summary");
    run.connect("t").write_all(b"v\n1\n12").unwrap();
    run.end().says(0, &["skipped      1", "unreadable rows: 1"]);
    let metrics: Value = serde_json::from_str(&case.read("metrics.json")).unwrap();
    assert_eq!(metrics["skipped"], 1);
}

fn following() -> Case {
    Case::new("CREATE TABLE t (v INT) WITH ('path' = 'log.csv', 'follow' = 'true'); SELECT v FROM t")
}

#[test]
fn half_a_line_is_no_row_when_its_file_is_rotated_or_cut_back() {
    let case = following().with("log.csv", "v\n1\n12");
    let run = case.start("");
    run.prints(r#"{"v":1}"#);
    fs::rename(case.path("log.csv"), case.path("log.old")).unwrap();
    append(&case, "log.csv", "v\n2\n34");
    run.prints(r#"{"v":2}"#);
    // It is never shorter than what has been read.
    File::options().write(true).open(case.path("log.csv")).unwrap().write_all(b"v\n56789\n70000\n").unwrap();
    run.prints(r#"{"v":70000}"#);
    let outcome = run.interrupt();
    outcome.says(0, &["rotated before the end of the line \"12\"", "cut back before the end of the line \"34\""]);
    assert_eq!(inserted(&outcome.stdout, "v"), [1, 2, 56_789, 70_000]);
}

#[test]
fn a_rotated_file_is_read_until_its_writer_moves_on_and_must_not_grow_after() {
    let case = following().with("log.csv", "v\n1\n");
    let run = case.start("");
    run.prints(r#"{"v":1}"#);
    fs::rename(case.path("log.csv"), case.path("log.old")).unwrap();
    File::options().write(true).open(case.path("log.old")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    append(&case, "log.csv", "");
    // This only gives the reader the chance to leave too soon.
    std::thread::sleep(Duration::from_millis(300));
    append(&case, "log.old", "2\n");
    append(&case, "log.csv", "v\n3\n");
    run.prints(r#"{"v":3}"#);
    append(&case, "log.old", "4\n");
    let outcome = run.end();
    outcome.says(1, &["grew after a newer file"]);
    assert_eq!(inserted(&outcome.stdout, "v"), [1, 2, 3]);
}

#[cfg(target_os = "linux")]
#[test]
fn no_file_is_missed_when_rotations_outrun_a_slow_sink() {
    use std::io::{BufRead, BufReader};

    let case = following().with("log.csv", format!("v\n{}", "1\n".repeat(60_000)));
    let mut child = case.command("run q.sql").spawn().unwrap();
    let path = case.path("log.csv").canonicalize().unwrap();
    let await_opening = || {
        let is_open = || {
            let mut open_files = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
            open_files.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == path))
        };
        crate::running::eventually(|| "it to open the file".into(), || is_open().then_some(()));
    };
    // Nothing reads the output yet, so the reader stays in the first file.
    for v in [2, 3] {
        await_opening();
        fs::rename(&path, case.path(&format!("log.{v}"))).unwrap();
        append(&case, "log.csv", &format!("v\n{v}\n"));
    }
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let has_second = lines.take_while(|line| !line.contains(r#"{"v":3}"#)).any(|line| line.contains(r#"{"v":2}"#));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(has_second);
}

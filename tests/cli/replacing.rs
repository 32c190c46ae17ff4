//! An existing file is replaced only by a whole one.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Command;

use crate::running::eventually;
use crate::{Case, WINDOWED_COUNT};

const GOOD: &str = "ts,arrival\n1,1\n12,2\n25,3\n";
const BAD: &str = "ts,arrival\n1,1\n12,2\n25,3\noops,4\n";
const OLD: &str = "the last good output\n";

fn counting(input: &str) -> Case {
    Case::new(WINDOWED_COUNT).with("t.csv", input)
}

fn partial_files(case: &Case) -> Vec<String> {
    case.list("").into_iter().filter(|name| name.ends_with(".partial")).collect()
}

/// `$0` in the script is recant. Gives the exit code and stderr.
fn shell(case: &Case, script: &str) -> (Option<i32>, String) {
    let mut command = Command::new("sh");
    let output =
        command.args(["-c", script, env!("CARGO_BIN_EXE_recant")]).current_dir(case.path("")).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_failed_run_leaves_every_file_and_a_good_one_replaces_them() {
    let names = ["out.csv", "late", "skipped", "recorded"];
    let flags = "--output out.csv --late-output late --skipped-output skipped --record recorded --metrics metrics";
    let case = names.iter().fold(counting(BAD), |case, name| case.with(name, OLD)).with("metrics", OLD);
    for _ in 0..2 {
        case.run(flags).says(1, &["line 5", "out.csv is left as it was; the partial output is in .out.csv.partial"]);
        assert_eq!(names.map(|name| case.read(name)), [OLD; 4]);
        assert_eq!(case.read(".out.csv.partial"), case.run("--format csv").stdout);
        assert_eq!(partial_files(&case), [".out.csv.partial", ".recorded.partial"]);
        assert!(case.read("metrics").contains("\"input_messages\": 3"));
    }
    let case = case.with("t.csv", GOOD);
    let fresh = counting(GOOD);
    case.run(flags).ok();
    fresh.run(flags).ok();
    assert_eq!(names.map(|name| case.read(name)), names.map(|name| fresh.read(name)));
    assert_eq!(case.list(""), fresh.list(""));
}

#[test]
fn no_sink_is_replaced_if_another_fails() {
    let case = Case::new(
        "CREATE TABLE t (ts INT) WITH ('path' = 't.csv');
         CREATE TABLE a (ts INT) WITH ('path' = 'a.csv'); CREATE TABLE b (ts INT) WITH ('path' = 'b.jsonl');
         INSERT INTO a SELECT ts FROM t; INSERT INTO b SELECT CAST(CAST(ts AS STRING) || 'x' AS INT) FROM t",
    );
    let case = case.with("t.csv", GOOD).with("a.csv", OLD).with("b.jsonl", OLD);
    case.run("").says(1, &["a.csv is left as it was", "b.jsonl is left as it was"]);
    assert_eq!([case.read("a.csv"), case.read("b.jsonl")], [OLD; 2]);
}

#[test]
fn a_new_file_or_folder_is_said_to_be_partial() {
    let case = counting(BAD);
    case.run("--output out").says(1, &["out holds only partial output"]);
    assert_eq!(case.read("out"), case.run("").stdout);
    case.run("--output parts/").says(1, &["parts/ holds only partial output"]);
}

#[test]
fn an_interrupted_run_leaves_the_file_and_keeps_out_a_second_writer() {
    let case = counting(GOOD).with("out", OLD);
    let run = case.start("--output out --record r --speed 0.0001 --unit s");
    run.until("a row", |_| case.path("r").exists() && case.read("r").contains("insert"));
    case.run("--output out").says(1, &["another run is writing it"]);
    run.interrupt().says(130, &["the partial output is in .out.partial"]);
    assert_eq!(case.read("out"), OLD);
    assert!(case.read(".out.partial").contains("stop"));
}

#[test]
fn links_and_permissions_are_kept() {
    let long_name = "n".repeat(250);
    let case = counting(GOOD).with("real", OLD).with("first", OLD).with(&long_name, OLD);
    let expected = case.run("").ok();
    fs::set_permissions(case.path("real"), Permissions::from_mode(0o640)).unwrap();
    symlink("real", case.path("link")).unwrap();
    fs::hard_link(case.path("first"), case.path("second")).unwrap();
    for (output, other_name) in [("link", "real"), ("first", "second"), (&long_name, &long_name)] {
        case.run(&format!("--output {output}")).ok();
        assert_eq!(case.read(other_name), expected);
    }
    assert!(case.path("link").is_symlink() && partial_files(&case).is_empty());
    assert_eq!(case.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn devices_pipes_and_descriptors_are_written_where_they_are() {
    let case = counting(GOOD).with("log", OLD);
    let expected = case.run("").ok();
    case.run("--output /dev/null --late-output /dev/null").ok();
    let script = "mkfifo pipe; cat pipe > copy & \"$0\" run q.sql --output pipe; wait
                  \"$0\" run q.sql --output /dev/stdout >> log";
    assert_eq!(shell(&case, script), (Some(0), String::new()));
    assert!(case.path("pipe").metadata().unwrap().file_type().is_fifo());
    assert_eq!([case.read("copy"), case.read("log")], [expected.clone(), format!("{OLD}{expected}")]);
}

#[test]
fn a_live_run_can_be_followed() {
    let sql = "CREATE TABLE t (v INT) WITH ('connector' = 'socket', 'port' = '0', 'listen' = 'true'); SELECT v FROM t";
    let case = Case::new(sql).with("out", OLD);
    let run = case.start("--output out");
    run.connect("t").write_all(b"v\n7\n").unwrap();
    run.until("the row", |_| case.read("out").contains(r#"{"v":7}"#));
    run.interrupt().ok();
}

#[test]
fn the_lab_replaces_only_with_whole_files() {
    let commands = [
        "generate --events 500 --output out",
        "plot t.csv --time ts --arrival arrival --output out",
        "sweep q.sql --output out",
        "sweep q.sql --report out",
    ];
    for command in commands {
        let case = counting(GOOD).with("out", OLD);
        let (code, told) = shell(&case, &format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {command} > /dev/null"));
        assert!(code == Some(1) && told.contains("the partial output is in .out.partial"), "{command}: {told}");
        assert_eq!(case.read("out"), OLD);
        case.call(command).ok();
        assert!(case.read("out").len() > 512 && partial_files(&case).is_empty());
    }
}

#[test]
fn an_interrupted_generate_says_what_it_leaves() {
    let case = counting(GOOD).with("out.csv", OLD);
    let child = case.command("generate --events 100000000 --output out.csv").spawn().unwrap();
    let has_begun = || case.path(".out.csv.partial").metadata().is_ok_and(|partial| partial.len() > 0);
    eventually(|| "some output".into(), || has_begun().then_some(()));
    shell(&case, &format!("kill -INT {}", child.id()));
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8(output.stderr).unwrap().contains(".out.csv.partial"));
    assert_eq!(case.read("out.csv"), OLD);
}

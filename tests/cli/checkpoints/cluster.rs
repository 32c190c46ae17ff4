//! Several processes on loopback.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};

use itertools::Itertools;

use super::{QUERIES, TABLES, counting, with_inputs};
use crate::running::{Running, eventually};
use crate::{Case, WINDOWED_COUNT};

/// Free ports from below those that the system hands out, so that no other test takes one meanwhile.
fn hosts(count: usize) -> String {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let next = || 20_000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, Ordering::Relaxed);
    let ports = std::iter::repeat_with(next).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    format!("--hosts {}", ports.take(count).join(","))
}

fn start_all<const N: usize>(case: &Case, flags: &str) -> [Running; N] {
    let hosts = hosts(N);
    std::array::from_fn(|process| case.start(&format!("{flags} {hosts} --process {process}")))
}

#[test]
fn every_query_gives_the_bytes_of_one_worker_and_nothing_else() {
    for (index, query) in QUERIES.iter().enumerate() {
        let case = with_inputs(Case::new(&format!("{TABLES} {query}")), 3, 300, 9);
        let flags = format!("--late drop --consistency {}", ["middle", "strong", "weak"][index % 3]);
        let [first, second] = start_all(&case, &format!("{flags} --batch-size 50 --workers {}", 1 + index % 2));
        let (output, peer) = (first.end().ok(), second.end());
        assert!(output.len() > 500 && output == case.run(&flags).ok(), "{query}");
        assert_eq!((peer.code, &*peer.stdout, &*peer.stderr), (0, "", ""));
    }
}

#[test]
fn three_share_the_state_and_resume_after_one_is_killed() {
    let sql = format!(
        "{TABLES} CREATE TABLE pairs (k INT, v INT, w INT) WITH ('path' = 'pairs.changes');
         CREATE TABLE sums (k INT, total BIGINT) WITH ('path' = 'sums.csv', 'remember' = '9');
         INSERT INTO pairs SELECT a.k, v, w FROM a JOIN b ON a.k = b.k; INSERT INTO sums SELECT k, SUM(v) FROM a GROUP BY k;"
    );
    let case = || with_inputs(Case::new(&sql), 4, 4_000, 3_000);
    let (case, alone, flags) = (case(), case(), "--late drop --late-output late --batch-size 100");
    let kept = format!("{flags} --checkpoint saved --checkpoint-every 300");
    for victim in [1, 0] {
        let before = case.checkpoints().pop();
        let mut runs = Vec::from(start_all::<3>(&case, &format!("{kept} --speed 0.5 --unit ms")));
        runs[0].until("a checkpoint", |_| case.checkpoints().first() > before.as_ref() && case.checkpoints().len() > 1);
        drop(runs.remove(victim));
        runs.into_iter().for_each(|run| run.end().says(1, &[&format!("process {victim} at 127.0.0.1:"), "has gone"]));
    }
    let resumed = start_all::<3>(&case, &format!("{kept} --metrics shares.json"));
    resumed.into_iter().for_each(|run| run.end().says(0, &[]));
    let metrics: serde_json::Value = serde_json::from_str(&case.read("shares.json")).unwrap();
    let shares = metrics["peak_state_bytes_by_process"].as_array().unwrap().iter().map(|bytes| bytes.as_f64().unwrap());
    let total: f64 = shares.clone().sum();
    assert!(shares.len() == 3 && shares.clone().all(|bytes| (0.25..0.42).contains(&(bytes / total))), "{metrics}");

    std::fs::remove_file(case.path("shares.json")).unwrap();
    alone.run(flags).ok();
    case.assert_ends_as(&alone, "");
    start_all::<2>(&case, &kept).into_iter().for_each(|run| run.end().says(0, &[]));
    case.assert_ends_as(&alone, "after it had finished");
}

#[test]
fn a_process_that_hangs_is_given_up_on() {
    for (victim, input) in [(2, "t.csv"), (0, "t.csv"), (1, "-")] {
        let case = counting();
        let flags = format!("--input t={input} --peer-timeout 2s --speed 0.0001 --unit s --checkpoint saved");
        let mut runs = Vec::from(start_all::<3>(&case, &flags));
        // With stdin, process 0 is left waiting for more.
        runs[0].child.stdin.as_ref().unwrap().write_all(b"ts,arrival\n1,1\n").unwrap();
        runs[0].until("their start", |_| !case.checkpoints().is_empty());
        let hung = runs.remove(victim);
        hung.freeze();
        runs.into_iter().for_each(|run| run.end().says(1, &[&format!("process {victim} at"), "silent for 2s"]));
    }
}

#[test]
fn a_process_that_never_comes_is_named() {
    let (case, hosts) = (counting(), hosts(2));
    for process in 0..2 {
        let outcome = case.run(&format!("{hosts} --process {process} --peer-timeout 200ms --output out"));
        outcome.says(1, &[&format!("process {} at 127.0.0.1:", 1 - process), "has not come within 200ms"]);
        assert!(outcome.stdout.is_empty() && !case.path("out").exists());
    }
}

#[test]
fn processes_that_differ_refuse_each_other() {
    let changed = WINDOWED_COUNT.replace("COUNT(*)", "MAX(ts)");
    for (sql, flags, says) in [
        (&*changed, "", "another query"),
        (WINDOWED_COUNT, "--block 3", "another level"),
        (WINDOWED_COUNT, "--workers 2", "another number of workers"),
    ] {
        let (cases, hosts) = ([counting(), Case::new(sql)], hosts(2));
        let runs =
            [cases[0].start(&format!("{hosts} --process 0")), cases[1].start(&format!("{hosts} --process 1 {flags}"))];
        runs.into_iter().for_each(|run| run.end().says(1, &[says, "start every process alike"]));
    }
}

#[test]
fn another_version_is_refused() {
    let (case, hosts) = (counting(), hosts(2));
    let run = case.start(&format!("{hosts} --process 0"));
    let port: u16 = hosts.split([' ', ',']).nth(1).unwrap().parse().unwrap();
    let mut peer = eventually(String::new, || TcpStream::connect(("127.0.0.1", port)).ok());
    // The greeting of process 1, with one term. Every version must be able to read it.
    let hello = b"recant cluster\x01\x01\x11version of recant\x050.0.0";
    peer.write_all(&[&(hello.len() as u32).to_le_bytes()[..], hello].concat()).unwrap();
    run.end().says(1, &["process 1 at", "another version of recant (0.0.0, and here"]);
}

#[test]
fn a_failure_of_the_first_is_told_by_all() {
    let overflows = counting().with("q.sql", WINDOWED_COUNT.replace("COUNT(*)", "COUNT(*) * 9000000000000000000"));
    for (case, says) in
        [(counting().with("t.csv", "ts,arrival\n1,1\nx,2\n"), "t.csv, line 3"), (overflows, "overflows")]
    {
        start_all::<2>(&case, "").into_iter().for_each(|run| run.end().says(1, &[says]));
    }
}

#[test]
fn wrong_flags() {
    for (flags, says) in [
        ("--hosts 7001,7002", "--process"),
        ("--process 0", "--hosts"),
        ("--hosts 7001,7002 --process 2", "no process 2"),
        ("--hosts 7001,localhost --process 0", "has no port"),
        ("--hosts 7001,127.0.0.1:7001 --process 0", "two processes have the address"),
        ("--hosts 7001,7002 --process 0 --peer-timeout 5", "a duration"),
        ("--hosts 7001,7002 --process 0 --engine reference", "only the timely engine"),
    ] {
        counting().run(flags).says(2, &[says]);
    }
}

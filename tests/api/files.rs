use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use recant::data::ErrorKind;
use recant::job::{self, EmitMode, Ending, Monitor, Progress, RunOptions};
use recant::sql::Query;
use recant::{Level, row};
use tempfile::TempDir;

fn script(options: &str, csv: &str) -> (TempDir, Query) {
    let folder = TempDir::new().unwrap();
    let text = format!(
        "CREATE TABLE t (ts INT, v INT) WITH ('path' = 't.csv', 'valid.start' = 'ts' {options}); SELECT SUM(v) AS s FROM t"
    );
    fs::write(folder.path().join("q.sql"), text).unwrap();
    fs::write(folder.path().join("t.csv"), csv).unwrap();
    let query = Query::load(folder.path().join("q.sql")).unwrap();
    (folder, query)
}

#[test]
fn a_result_and_its_warnings_come_back_as_data() {
    let (_folder, query) = script(", 'on-error' = 'skip'", "ts,v\n5,1\n6,x\n2,10\n");
    let summary = job::run(&query, Level::WEAK).unwrap();
    assert_eq!((summary.ending, summary.history.snapshot(9)), (Ending::Complete, vec![row![1]]));
    assert_eq!((summary.counts.skipped, summary.counts.total.dropped), (Some(1), 1));
    assert!(summary.notices[0].is_warning && summary.notices[0].text.contains("t.csv, line 3"));
}

#[test]
fn a_run_writes_a_file_and_does_not_repeat_once_its_checkpoints_have_finished() {
    let (folder, query) = script("", "ts,v\n5,1\n2,10\n");
    let options = |has_path: bool| {
        let mut options = RunOptions::from(Level::STRONG);
        options.output.emit = EmitMode::Snapshot;
        options.output.path = has_path.then(|| folder.path().join("out.csv"));
        options.checkpoint = Some(folder.path().join("saved"));
        options
    };
    assert_eq!(job::run(&query, options(false)).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(job::run(&query, options(true)).unwrap().ending, Ending::Complete);
    assert_eq!(job::run(&query, options(true)).unwrap().ending, Ending::AlreadyFinished);
    assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "s\n11\n");
}

#[test]
fn a_bad_cell_has_a_kind_and_a_place() {
    let (_folder, query) = script("", "ts,v\n5,1\n6,x\n");
    let error = job::run(&query, Level::MIDDLE).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.place().unwrap().ends_with("t.csv, line 3"), "{error}");
}

#[test]
fn a_monitor_hears_a_readers_thread_and_ends_a_live_run() {
    let (folder, query) = script(", 'follow' = 'true'", "ts,v\n5,1\n6,2\n7,3\n");
    let path = folder.path().join("t.csv");
    let (notices, heard) = mpsc::channel();
    let monitor = Monitor::default();
    let stopper = monitor.clone();
    let is_cut = std::sync::Once::new();
    let mut options = RunOptions::default();
    options.monitor = monitor
        .on_notice(move |notice| {
            notices.send(notice.text.clone()).unwrap();
            stopper.interrupt();
        })
        .on_progress(move |progress| {
            if let Progress::Read { rows: 5.., .. } = progress {
                is_cut.call_once(|| fs::write(&path, "").unwrap());
            }
        });
    assert_eq!(job::run(&query, options).unwrap().ending, Ending::InterruptedLive);
    assert!(heard.recv().unwrap().contains("was cut back"));
}

/// Runs a live query until `start` interrupts it. Each reader's thread holds the monitor, so this then waits until the
/// monitor has been dropped.
fn run_live(query: &Query, start: impl Fn(&str, &Monitor) + Send + Sync + 'static) {
    let (held, released) = mpsc::channel::<()>();
    let stopper = Monitor::default();
    let mut options = RunOptions::default();
    options.monitor = stopper.clone().on_notice(move |notice| {
        let _held = &held;
        start(&notice.text, &stopper);
    });
    assert_eq!(job::run(query, options).unwrap().ending, Ending::InterruptedLive);
    assert_eq!(released.recv_timeout(Duration::from_secs(60)), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_live_run_leaves_no_port_connection_or_thread_behind() {
    let table =
        "CREATE TABLE t (v INT) WITH ('connector' = 'socket', 'format' = 'csv', 'listen' = 'true', 'port' = '0'";
    let (clients, connected) = mpsc::channel();
    run_live(&Query::compile(&format!("{table}, 'on-error' = 'skip'); SELECT * FROM t")).unwrap(), move |text, run| {
        match text.split_once("listening on ") {
            Some((_, address)) => {
                let mut client = TcpStream::connect(address).unwrap();
                client.write_all(b"v\nno number\n").unwrap();
                clients.send((client.peer_addr().unwrap(), client)).unwrap();
            }
            None => run.interrupt(),
        }
    });
    let (address, mut client) = connected.recv().unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    TcpListener::bind(address).unwrap();

    let (_folder, followed) = script(", 'follow' = 'true', 'on-error' = 'skip'", "ts,v\n5,1\n6,x\n");
    run_live(&followed, |_, run| run.interrupt());
}

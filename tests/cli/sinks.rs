//! Folders of files that roll over, and Parquet as a result.

use crate::Case;

fn into_folder(options: &str) -> Case {
    Case::new(&format!(
        "CREATE TABLE t (ts INT, WATERMARK FOR ts AS ts) WITH ('path' = 't.csv');
         CREATE TABLE o (ts INT, s STRING) WITH ('path' = 'out/' {options}); INSERT INTO o SELECT ts, '=1' FROM t"
    ))
    .with("t.csv", "ts\n1\n2\n3\n11\n35\n")
    .with("back.sql", "CREATE TABLE o (ts INT) WITH ('path' = 'out'); SELECT ts FROM o")
}

fn parts(case: &Case) -> Vec<String> {
    case.list("out").iter().map(|name| case.read(&format!("out/{name}"))).collect()
}

#[test]
fn a_folder_rolls_by_rows_or_by_arrival() {
    let case = into_folder(", 'format' = 'csv', 'emit' = 'snapshot', 'roll-rows' = '3'");
    case.run("").ok();
    assert_eq!(case.list("out"), ["part-00000000.csv", "part-00000001.csv"]);
    assert_eq!(parts(&case), ["ts,s\n1,'=1\n2,'=1\n3,'=1\n", "ts,s\n11,'=1\n35,'=1\n"]);
    case.run("").says(2, &["already holds results"]);

    let case = into_folder(", 'format' = 'jsonl', 'emit' = 'update', 'roll-every' = '10'");
    case.run("").ok();
    assert_eq!(Vec::from_iter(parts(&case).iter().map(|part| part.lines().count())), [3, 1, 1]);
    into_folder(", 'roll-every' = '1m'").run("").says(2, &["'roll-every'", "integers"]);
    into_folder(", 'roll-every' = '0'").run("").says(2, &["above 0"]);
}

#[test]
fn a_folder_reads_back_in_every_format() {
    for format in ["csv", "jsonl", "parquet"]
        .map(|name| format!(", 'format' = '{name}', 'emit' = 'append'"))
        .into_iter()
        .chain([String::new()])
    {
        let case = into_folder(&format!("{format}, 'roll-rows' = '2'"));
        case.run("").ok();
        assert!(case.list("out").len() >= 3);
        assert_eq!(case.call("run back.sql --emit snapshot --format csv").ok(), "ts\n1\n2\n3\n11\n35\n", "{format}");
    }
}

#[test]
fn a_result_with_no_rows_or_one_that_fails_leaves_whole_files() {
    let case = into_folder(", 'format' = 'parquet', 'emit' = 'update'").with("t.csv", "ts\n");
    case.run("").ok();
    assert_eq!(case.call("run back.sql --emit snapshot --format csv").ok(), "ts\n");

    let case = into_folder(", 'format' = 'parquet', 'emit' = 'update'").with("t.csv", "ts\n1\n2\nx\n");
    case.run("").says(1, &["line 4"]);
    assert_eq!(case.call("run back.sql --emit snapshot --format csv").ok(), "ts\n1\n");
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_says_how_to_get_it() {
    let topic = "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '127.0.0.1:1'";
    Case::new(&format!("CREATE TABLE t (v INT) WITH ({topic}); SELECT v FROM t"))
        .run("")
        .says(2, &["--features kafka"]);
}

#[test]
fn complete_is_drawn_over_itself_on_a_terminal() {
    let case =
        Case::new("CREATE TABLE t (ts INT) WITH ('path' = 't.csv', 'valid.start' = 'ts'); SELECT COUNT(*) AS n FROM t");
    let case = case.with("t.csv", "ts\n1\n2\n3\n");
    let on_terminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))";
    let mut command = std::process::Command::new("python3");
    command.args(["-c", on_terminal, env!("CARGO_BIN_EXE_recant"), "run", "q.sql", "--emit", "complete"]);
    let drawn = command.env("TERM", "xterm").current_dir(case.path("")).output().unwrap();
    let drawn = String::from_utf8(drawn.stdout).unwrap();
    let last_frame = drawn.split_once("\r\x1b[4A").expect("it goes back up over a frame of four lines").1;
    assert!(last_frame.contains("3\x1b[K\r\nrows: 1, as of arrival 3"), "{drawn:?}");
}

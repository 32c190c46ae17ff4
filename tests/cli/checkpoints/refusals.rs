//! What may not be resumed is refused by name, and nothing is touched.

use std::fs;

use super::{Dice, KEPT, QUERIES, TABLES, counting, with_inputs};
use crate::{Case, WINDOWED_COUNT};

fn crashed() -> Case {
    let case = counting();
    case.crash("created:4", KEPT, "");
    case
}

#[track_caller]
pub(super) fn refuses(case: &Case, flags: &str, parts: &[&str]) {
    let before = case.files();
    case.run(flags).says(2, parts);
    let after = case.files();
    let touched = Vec::from_iter(before.keys().chain(after.keys()).filter(|&name| before.get(name) != after.get(name)));
    assert!(touched.is_empty(), "{touched:?}");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn other_settings() {
    let case = crashed();
    for (flags, says) in [
        ("--consistency strong", "another level (block 0 and remember inf, and here block inf and remember inf)"),
        ("--remember 5", "another level"),
        ("--clock arrival", "another clock"),
        ("--tick 2", "another tick"),
        ("--late clip", "another late policy"),
        ("--emit history", "another --emit (changes, and here history)"),
        ("--format csv", "another output (jsonl in a file, and here csv in a file)"),
        ("--late-output late", "another --late-output"),
        ("--engine differential", "only the timely engine"),
    ] {
        refuses(&case, &format!("{KEPT} {flags}"), &[says]);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn another_query_or_input() {
    refuses(
        &crashed().with("q.sql", WINDOWED_COUNT.replace("COUNT(*)", "MAX(ts)")),
        KEPT,
        &["another query", "another folder"],
    );
    let (case, input) = (crashed(), counting().read("t.csv"));
    for changed in [input.replace("\n3,", "\n4,"), input.replace("57,", "58,"), input.replace("57,19\n", "")] {
        fs::write(case.path("t.csv"), changed).unwrap();
        refuses(&case, KEPT, &["another input `t`"]);
    }
    refuses(&case, &format!("{KEPT} --input t=-"), &["another input `t`", "a pipe"]);
    // Neither its name nor the query's line ends matter.
    let case = case.with("moved.csv", input).with("q.sql", WINDOWED_COUNT.replace('\n', "\r\n"));
    case.run(&format!("{KEPT} --input t=moved.csv")).ok();
    assert_eq!(case.read("out.changes"), counting().run("").ok());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn an_output_that_has_changed() {
    let case = crashed();
    let written = case.read("out.changes");
    refuses(&case, &KEPT.replace("out.", "other."), &["other.changes does not begin with", "start afresh"]);
    refuses(&case.with("out.changes", written.replace("insert", "INSERT")), KEPT, &["out.changes does not begin with"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn an_output_that_was_altered_far_from_its_end() {
    let flags = "--late drop --late-output late --record r --checkpoint saved --checkpoint-every 500";
    for (output, files) in
        [("out", ["out", "late", "r"].as_slice()), ("parts/", &["parts/.part-00000000.changes.open"])]
    {
        let flags = format!("{flags} --output {output}");
        let case = with_inputs(Case::new(&format!("{TABLES} {}", QUERIES[0])), 1, 1_500, 4);
        // The second run must carry on the checksums of the first.
        case.crash("renamed:3", &flags, "");
        case.crash("renamed:2", &flags, "");
        for file in files {
            let written = case.read(file);
            assert!(written.len() > 5_000, "{file}");
            fs::write(case.path(file), written.replacen("arrival", "ARRIVAL", 1)).unwrap();
            refuses(&case, &flags, &[&format!("{file} does not begin with")]);
            fs::write(case.path(file), written).unwrap();
        }
        case.run(&flags).says(0, &["resuming"]);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_published_part_may_be_removed_but_not_altered() {
    let case = counting().with(
        "q.sql",
        "CREATE TABLE t (ts INT, WATERMARK FOR ts AS ts) WITH ('path' = 't.csv');
         CREATE TABLE o (ts INT) WITH ('path' = 'out/', 'roll-rows' = '4'); INSERT INTO o SELECT ts FROM t",
    );
    let flags = "--checkpoint saved --checkpoint-every 4";
    case.crash("created:4", flags, "");
    let part = "out/part-00000000.changes";
    let written = case.read(part);
    let case = case.with(part, written.replace("insert", "INSERT"));
    refuses(&case, flags, &["part-00000000.changes does not begin with"]);
    let case = case.with(part, written + "more\n");
    refuses(&case, flags, &["part-00000000.changes has been added to"]);
    fs::remove_file(case.path(part)).unwrap();
    case.run(flags).says(0, &["resuming"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_file_in_place_of_a_device() {
    let case = counting();
    let flags = |output: &str, late: &str| {
        format!("--output {output} --late-output {late} --checkpoint saved --checkpoint-every 4")
    };
    case.crash("created:4", &flags("/dev/null", "/dev/null"), "");
    refuses(&case, &flags("out", "/dev/null"), &["out was a device or a pipe"]);
    refuses(&case, &flags("/dev/null", "late"), &["late was a device or a pipe"]);
    case.run(&flags("/dev/null", "/dev/null")).says(0, &["resuming"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_newer_format() {
    let (case, name) = (crashed(), "saved/checkpoint-00000003");
    let mut bytes = fs::read(case.path(name)).unwrap();
    bytes.truncate(bytes.len() - 8);
    bytes[18] = 3;
    bytes.extend(twox_hash::XxHash64::oneshot(0, &bytes).to_le_bytes());
    refuses(&case.with(name, bytes), KEPT, &["checkpoint-00000003 is of format 3", "a newer recant"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_folder_in_which_none_is_whole() {
    let case = crashed();
    case.checkpoints().iter().for_each(|name| case.damage(name, &mut Dice(1)));
    refuses(&case, KEPT, &["no checkpoint in saved is whole"]);
}

#[test]
fn a_second_run() {
    let case = counting();
    let first = case.start(&format!("{KEPT} --speed 0.0001 --unit s --record r"));
    first.until("a row", |_| case.path("r").exists() && case.read("r").contains("insert"));
    first.freeze();
    refuses(&case, KEPT, &["another run is using saved"]);
}

#[test]
fn wrong_flags() {
    let case = counting();
    fs::create_dir(case.path("in")).unwrap();
    refuses(&case, "--checkpoint-every 5", &["--checkpoint"]);
    for every in ["0", "-5", "inf", "often", "0s"] {
        refuses(&case, &format!("--checkpoint saved --checkpoint-every {every}"), &["a count of messages above 0"]);
    }
    refuses(&case, "--checkpoint q.sql", &["cannot keep checkpoints in q.sql"]);
    refuses(&case, "--checkpoint in/saved --input t=in", &["part of the input"]);
}

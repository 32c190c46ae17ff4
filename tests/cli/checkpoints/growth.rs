//! An input that has only grown since the crash.

use std::fs;
use std::ops::Range;

use super::refusals::refuses;
use super::{KEPT, QUERIES, TABLES, counting, with_inputs};
use crate::{Case, WINDOWED_COUNT};

const HEADER: &str = "ts,arrival\n";

fn rows(numbers: Range<i32>) -> String {
    numbers.map(|row| format!("{},{row}\n", 3 * row)).collect()
}

fn appended(case: Case, file: &str, more: &str) -> Case {
    let text = case.read(file) + more;
    case.with(file, text)
}

#[track_caller]
fn assert_resumes(case: &Case, flags: &str) {
    case.run(&format!("{KEPT} {flags}")).says(0, &["resuming"]);
    assert_eq!(case.read("out.changes"), case.run(flags).ok());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn every_query_ends_as_an_unbroken_run_on_the_grown_inputs() {
    for (seed, query) in (0..).zip(QUERIES) {
        let with_rows = |case, rows| with_inputs(case, seed, rows, 3);
        let new = || Case::new(&format!("{TABLES} {query}"));
        let flags = "--late drop --output out --late-output late --record r.changes";
        let kept = format!("{flags} --checkpoint saved --checkpoint-every 30");
        let case = with_rows(new(), 120);
        case.crash("created:4", &kept, "");
        let case = with_rows(case, 200);
        case.crash("created:3", &kept, "");
        let case = with_rows(case, 260);
        case.run(&kept).says(0, &["resuming"]);
        let unbroken = with_rows(new(), 260);
        unbroken.run(flags).ok();
        case.assert_ends_as(&unbroken, query);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_folder_may_grow_only_at_its_end() {
    let case = counting();
    fs::create_dir(case.path("in")).unwrap();
    let file = |numbers| format!("{HEADER}{}", rows(numbers));
    let case = case.with("in/b.csv", file(0..10)).with("in/c.csv", file(10..20));
    let flags = format!("{KEPT} --input t=in");
    case.crash("created:4", &flags, "");
    let case = case.with("in/a.csv", file(0..1));
    refuses(&case, &flags, &["another input `t`", "not only by growing"]);
    fs::remove_file(case.path("in/a.csv")).unwrap();
    let case = case.with("in/b.csv", file(0..11));
    refuses(&case, &flags, &["another input `t`"]);
    let case = case.with("in/b.csv", file(0..10)).with("in/c.csv", file(10..25)).with("in/d.csv", file(25..30));
    assert_resumes(&case, "--input t=in");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn an_end_that_was_read_is_final() {
    let case = counting();
    case.crash("renamed:6", KEPT, "");
    let case = appended(case, "t.csv", &rows(20..22));
    refuses(&case, KEPT, &["the input `t` has grown", "its end had already been read"]);
    let case = case.with("t.csv", counting().read("t.csv"));
    assert_resumes(&case, "");
    refuses(&appended(case, "t.csv", &rows(20..22)), KEPT, &["the input `t` has grown", "the run has finished"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn a_cut_line_may_be_continued_unless_it_was_read() {
    let cut = || counting().with("t.csv", format!("{HEADER}{}48,16", rows(0..16)));
    let case = cut();
    case.crash("renamed:4", KEPT, "");
    assert_resumes(&appended(case, "t.csv", "0\n"), "");

    let case = cut();
    case.crash("renamed:5", KEPT, "");
    refuses(&appended(case, "t.csv", "0\n"), KEPT, &["the input `t` has grown", "a last line was cut"]);

    let case = cut();
    case.crash("renamed:5", KEPT, "");
    assert_resumes(&appended(case, "t.csv", "\n51,17\n"), "");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be asked to crash")]
fn sorted_rows_may_not_fall_among_those_already_read() {
    let crashed = || {
        let case = counting().with("q.sql", WINDOWED_COUNT.replace("'t.csv'", "'t.csv', 'sort' = 'true'"));
        case.crash("created:4", KEPT, "");
        case
    };
    refuses(&appended(crashed(), "t.csv", "7,2\n"), KEPT, &["the input `t` has grown", "'sort'"]);
    assert_resumes(&appended(crashed(), "t.csv", "46,15\n"), "");
}

//! What one column shows of its numbers and dates does not change another's.

use super::{assert_stops, layout, read_file, read_pipe};

fn numbers(csv: &str) -> Vec<String> {
    read_file(csv, &layout("a DOUBLE, b DOUBLE", ""))
}

#[test]
fn among_commas_a_lone_point_is_decimal() {
    assert_eq!(numbers("a,b\n\"1,5\",1.234\n3,2.500\n"), ["1.5/1.234", "3.0/2.5"]);
    assert_eq!(read_file("n\n12.000\n", &layout("n INT", "")), ["12"]);
}

#[test]
fn among_semicolons_the_column_must_show_what_a_lone_point_is() {
    assert_eq!(numbers("a;b\n1.234;1.234\n2,5;2.5\n"), ["1234.0/1.234", "2.5/2.5"]);
    for other in ["1", "1,5", "1.5"] {
        let told = numbers(&format!("a;b\n{other};1.234\n1;950\n"));
        assert_stops(&told, &[], &["2 stop", "`b`", "ambiguous", "'decimal-separator'"]);
    }
    let late = format!("a;b\n{}1;2,5\n", "1;1.234\n".repeat(10_001));
    assert_eq!(numbers(&late)[0], "1.0/1234.0");
    assert_stops(&read_pipe("a;b\n1;1.234\n1;2.5\n", &layout("b DOUBLE", "")), &[], &["ambiguous"]);
}

#[test]
fn among_tabs_a_decimal_comma_casts_doubt_and_settles_nothing() {
    assert_eq!(numbers("a\tb\n1.234\t1\n"), ["1.234/1.0"]);
    assert_eq!(numbers("a\tb\n1.234\t1,5\n2.5\t1\n"), ["1.234/1.5", "2.5/1.0"]);
    assert_stops(&numbers("a\tb\n1.234\t1\n1\t1,5\n"), &[], &["2 stop", "ambiguous"]);
    assert_stops(&numbers("a\tb\n1.234\t1\n1,5\t1\n"), &["1.234/1.0"], &["3 stop", "on line 2"]);
}

#[test]
fn a_lone_comma_has_thousands_beside_points_but_never_borrows_a_comma() {
    assert_eq!(numbers("a,b\n\"1,234\",2.5\n"), ["1234.0/2.5"]);
    assert_stops(&numbers("a,b\n\"1,234\",\"2,5\"\n"), &[], &["`a`", "ambiguous"]);
}

#[test]
fn each_column_has_its_own_order_of_day_and_month() {
    let dates = |csv| read_file(csv, &layout("a DATE, b DATE", ""));
    let told = dates("a,b\n01/02/2024,01/02/2024\n13/02/2024,02/13/2024\n");
    assert_eq!(told, ["2024-02-01/2024-01-02", "2024-02-13/2024-02-13"]);
    assert_stops(&dates("a,b\n13/02/2024,01/02/2024\n"), &[], &["`b`", "ambiguous", "'timestamp-format'"]);
}

#[test]
fn infinite_times_are_the_first_and_the_last_but_end_no_row() {
    let table = layout("s TIMESTAMP, e TIMESTAMP, d DATE", ", 'valid.start' = 's', 'valid.end' = 'e'");
    assert_eq!(read_pipe("s,e,d\n-infinity,infinity,infinity\n", &table), ["0001-01-01T00:00:00Z/∅/9999-12-31"]);
}

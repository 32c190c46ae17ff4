//! CASE, AND and OR guard subqueries and join keys as they guard any expression.

use crate::Case;

/// Only the attributes named `parent` hold a number.
fn case(query: &str) -> Case {
    Case::new(&format!(
        "CREATE TABLE attrs (item INT, name STRING, val STRING);
         INSERT INTO attrs VALUES (1, 'colour', 'red'), (2, 'parent', '1'), (3, 'parent', '9');
         CREATE TABLE items (id INT, label STRING); INSERT INTO items VALUES (1, 'box'), (2, 'lid'); {query}"
    ))
}

#[track_caller]
fn assert_rows(query: &str, expected: &[&str]) {
    assert_eq!(case(query).rows("snapshot"), expected, "{query}");
}

const LABEL: &str = "(SELECT MAX(label) FROM items WHERE id = CAST(a.val AS INT))";
const EXISTS: &str = "EXISTS (SELECT 1 FROM items WHERE id = CAST(a.val AS INT))";

#[test]
fn a_scalar_subquery_is_computed_only_for_the_rows_that_reach_it() {
    for shown in [
        format!("CASE WHEN name = 'parent' THEN {LABEL} ELSE val END"),
        format!("CASE WHEN name <> 'parent' THEN val ELSE {LABEL} END"),
        format!("CASE name WHEN 'colour' THEN val WHEN 'parent' THEN {LABEL} END"),
        format!("IF(name = 'parent', {LABEL}, val)"),
        format!("COALESCE(CASE WHEN name = 'colour' THEN val END, {LABEL})"),
    ] {
        assert_rows(&format!("SELECT item, {shown} FROM attrs a"), &["1,red", "2,box", "3,"]);
    }
}

#[test]
fn and_and_or_guard_exists_and_in() {
    for test in [EXISTS, "CAST(val AS INT) IN (SELECT id FROM items)", &format!("{LABEL} IS NOT NULL")] {
        assert_rows(&format!("SELECT item FROM attrs a WHERE name = 'parent' AND {test}"), &["2"]);
        assert_rows(&format!("SELECT item FROM attrs a WHERE name = 'parent' AND NOT ({test})"), &["3"]);
        assert_rows(&format!("SELECT item FROM attrs a WHERE name <> 'parent' OR {test}"), &["1", "2"]);
        assert_rows(
            &format!("SELECT item, name = 'parent' AND {test} FROM attrs a"),
            &["1,false", "2,true", "3,false"],
        );
    }
}

#[test]
fn one_subquery_guards_the_next() {
    let is_parent = "EXISTS (SELECT 1 FROM attrs b WHERE b.item = a.item AND b.name = 'parent')";
    assert_rows(&format!("SELECT item FROM attrs a WHERE {is_parent} AND {LABEL} = 'box'"), &["2"]);
    assert_rows(&format!("SELECT item, CASE WHEN {is_parent} THEN {LABEL} END FROM attrs a"), &["1,", "2,box", "3,"]);
}

#[test]
fn a_join_key_is_computed_only_for_the_rows_that_reach_it() {
    let on = "name = 'parent' AND id = CAST(val AS INT)";
    assert_rows(&format!("SELECT item, label FROM attrs JOIN items ON {on}"), &["2,box"]);
    assert_rows(&format!("SELECT item, label FROM items, attrs WHERE {on}"), &["2,box"]);
    assert_rows(&format!("SELECT item, label FROM attrs LEFT JOIN items ON {on}"), &["1,", "2,box", "3,"]);
    assert_rows(&format!("SELECT item, label FROM items FULL JOIN attrs ON {on}"), &[",lid", "1,", "2,box", "3,"]);
    // The guard reads both sides, and is false for every pair with the colour.
    assert_rows("SELECT item, label FROM attrs JOIN items ON item > id AND id = CAST(val AS INT)", &["2,box"]);
}

#[test]
fn a_row_that_reaches_the_failure_still_fails() {
    for query in [
        format!("SELECT CASE WHEN item > 0 THEN {LABEL} END FROM attrs a"),
        format!("SELECT item FROM attrs a WHERE item > 0 AND {EXISTS}"),
        "SELECT item FROM attrs LEFT JOIN items ON item > 0 AND id = CAST(val AS INT)".into(),
        "SELECT item FROM attrs JOIN items ON item >= id AND id = CAST(val AS INT)".into(),
    ] {
        case(&query).run("").says(1, &["red"]);
    }
}

//! The phases of planning, and what the rewrites spare a run.

use std::path::Path;

use itertools::Itertools;

use crate::Case;

/// With `RECANT_UPDATE_PLANS=1` this writes the files instead. The keys and values of a physical plan are the schemas
/// that a checkpoint holds, so a change to them needs a migration.
#[test]
fn plans_are_as_their_golden_files_show() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scripts = paths.filter(|path| path.extension().unwrap() == "sql").collect_vec();
    assert!(!scripts.is_empty());
    for script in scripts {
        let case = Case::new(&std::fs::read_to_string(&script).unwrap());
        let show = |phase| format!("== {phase}\n{}", case.explain(&format!("--phase {phase}")));
        let plan = ["logical", "optimized", "physical"].map(show).concat();
        let golden = script.with_extension("plan");
        if std::env::var_os("RECANT_UPDATE_PLANS").is_some() {
            std::fs::write(&golden, &plan).unwrap();
        }
        assert_eq!(plan, std::fs::read_to_string(&golden).unwrap(), "{}", golden.display());
    }
}

/// The table `t` has the ids from 0, each with `next = id + 1`.
fn chain(rows: usize, query: &str) -> Case {
    let lines = (0..rows).map(|id| format!("{id},{}\n", id + 1)).join("");
    Case::new(&format!("CREATE TABLE t (id INT, next INT) WITH ('path' = 't.csv'); {query}"))
        .with("t.csv", format!("id,next\n{lines}"))
}

#[test]
fn tables_that_equalities_connect_are_joined_without_a_product() {
    for from in [
        "t a, t b, t c WHERE a.id = c.id AND b.id = c.id",
        "t a CROSS JOIN t b JOIN t c ON a.id = c.id AND c.id = b.id",
        "t a JOIN t b ON a.id <= b.id JOIN t c ON a.next = c.id + 1 AND b.id IS NOT DISTINCT FROM c.id",
        "t a, t b, t c LEFT JOIN t d ON d.id = c.next WHERE a.id = c.id AND b.id = c.id",
    ] {
        let case = chain(1_500, &format!("SELECT COUNT(*) FROM {from}"));
        assert_eq!(case.run("--emit snapshot --format csv").ok().lines().last(), Some("1500"), "{from}");
        let entries = case.metrics("")["peak_state_entries"].as_u64().unwrap();
        assert!(entries < 20 * 1_500, "{from} holds {entries}");
    }
}

#[test]
fn a_chain_of_many_tables_is_joined_in_any_written_order() {
    let tables = (0..40).map(|place| format!("t t{}", place * 17 % 40)).join(", ");
    let links = (0..39).map(|link| format!("t{link}.next = t{}.id", link + 1)).join(" AND ");
    let case = chain(42, &format!("SELECT t0.id, t39.id FROM {tables} WHERE {links}"));
    assert_eq!(case.run("--emit snapshot --format csv").ok(), "id,id0\n0,39\n1,40\n2,41\n");
}

#[test]
fn the_reference_engine_agrees_without_the_rewrites() {
    let case = chain(
        4,
        "CREATE VIEW v AS SELECT a.id, b.next, c.id * 2 AS unread FROM t a, t b, t c WHERE a.id = c.id AND b.id = c.next;
         SELECT id + next FROM (SELECT * FROM v WHERE id > 0)",
    );
    assert_ne!(case.explain("--phase logical"), case.explain("--phase optimized"));
    assert_eq!(case.rows("snapshot"), ["4", "6"]);
}

#[test]
fn a_column_that_fails_is_not_pruned() {
    let case =
        chain(2, "SELECT id FROM (SELECT a.id, CAST('x' || b.id AS INT) AS unread FROM t a JOIN t b USING (id))");
    for engine in ["timely", "reference"] {
        case.run(&format!("--engine {engine}")).says(1, &["x0"]);
    }
}

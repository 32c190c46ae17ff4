//! The first four workloads in SQL, on rows that are in memory.

use recant::cli::run_in_memory;
use recant::{Level, Span};

use crate::workload::{Checksum, Query, Row, Workload};

/// Making SQL's rows is timed, as making the typed API's is.
pub fn run(workload: Workload, rows: &[Row], level: Level) -> Checksum {
    let (lifetime, window) = (workload.lifetime, workload.window());
    let query = match workload.query {
        Query::Tumbling => {
            format!("SELECT k, COUNT(*), SUM(v) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), {window}) GROUP BY k, window_end")
        }
        Query::MovingSum => format!("SELECT k, SUM(v) FROM LIFETIME(TABLE a, {lifetime}) GROUP BY k"),
        Query::MovingMax => format!("SELECT k, MAX(v) FROM LIFETIME(TABLE a, {lifetime}) GROUP BY k"),
        Query::Join => {
            format!(
                "SELECT a.k, a.v, b.v FROM LIFETIME(TABLE a, {lifetime}) a JOIN LIFETIME(TABLE b, {lifetime}) b ON a.k = b.k"
            )
        }
        _ => unreachable!("the others are not run in SQL"),
    };
    let table =
        |name| format!("CREATE TABLE {name} (ts BIGINT, k INT, v INT, WATERMARK FOR ts AS ts - {});", workload.lag());
    let (script, mut checksum) = ([table("a"), table("b"), query].concat(), Checksum::default());
    let mut rows = rows.iter().map(|row| (row.arrival, [row.time, row.key.into(), row.value.into()]));
    let mut take = |change: recant::Change<[i64; 3]>| {
        let [key, first, second] = change.row;
        checksum.move_end((key as u32, first, second), change.old_end.ticks(), change.new_end.ticks());
    };
    run_in_memory(&script, level, Span::new(workload.lag()), &mut rows, &mut take).expect("no row is late");
    checksum
}

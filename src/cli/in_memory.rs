//! Lets the benchmarks run SQL on rows that are in memory, which the command line cannot be given.

use crate::sql::{Feed, Row, Script, Value};
use crate::{Change, Event, Level, Run, Span, Time};

/// Runs the query of `script`, whose tables take the `rows` in turn by their starts, under a watermark that lags by
/// `lag`. Each is an arrival and three columns, of which the first is the start. Passes `take` each change, with its first three columns.
///
/// # Errors
/// If the script or the run fails.
pub fn run_in_memory(
    script: &str,
    level: Level,
    lag: Span,
    rows: &mut dyn ExactSizeIterator<Item = (i64, [i64; 3])>,
    take: &mut dyn FnMut(Change<[i64; 3]>),
) -> Result<(), String> {
    let plan = Script::parse(script).and_then(|script| script.plan(None, false));
    let plan = plan.map_err(|error| error.render("the script", script, false))?;
    let logs = plan.inputs.iter().filter_map(|(_, feed)| if let Feed::Log(log) = feed { Some(log) } else { None });
    let logs = Vec::from_iter(logs);
    let mut pass_on = |run: &mut Run<Row>| {
        for (_, change) in run.drain_changes() {
            let column = |index: usize| change.row.get(index).and_then(Value::integer).unwrap_or(0);
            take(change.with_row([0, 1, 2].map(column)));
        }
    };
    let event =
        |(arrival, row): (i64, [i64; 3])| (Time::new(arrival), Event::since(row[0], row.map(Value::Integer).into()));
    let played = Run::new(&plan.results[0].stream, level).and_then(|mut run| {
        while rows.len() > 0 {
            let mut events = rows.take(256).map(event);
            while let Some((arrival, event)) = match logs[..] {
                [only] => run.insert_on_fast_path(only, Some(lag), &mut events)?,
                _ => events.next(),
            } {
                let (log, watermark) = (logs[event.start.raw() as usize % logs.len()], event.start - lag);
                run.insert(log, arrival, event).and_then(|()| run.seal(log, watermark))?;
            }
            pass_on(&mut run);
        }
        run.finish().map(|()| pass_on(&mut run))
    });
    played.map_err(|error| error.to_string())
}

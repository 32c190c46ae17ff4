//! Finds the machines that shut down within 12 hours of an install, and do not restart within 5 minutes.

use recant::pattern::Pattern;
use recant::{Error, Event, Input, Level, Output, Run, Time};

type Crash = (String, Vec<(Time, String)>);

/// Ticks are minutes.
fn crashes() -> Pattern<String> {
    let is = |kind: &'static str| Pattern::event(move |seen: &String| seen == kind);
    Pattern::sequence([is("install"), is("shutdown")], 12 * 60).unless(is("restart"), 5)
}

/// All the events are on one day.
fn minute_of(timestamp: &str) -> Option<i64> {
    Some(60 * timestamp.get(11..13)?.parse::<i64>().ok()? + timestamp.get(14..16)?.parse::<i64>().ok()?)
}

fn run(level: Level) -> Result<Run<Crash>, Error> {
    let events = include_str!("events.csv").lines().skip(1).filter_map(|line| {
        let [machine, kind, time, seen] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some((minute_of(seen)?, Event::since(minute_of(time)?, (machine.to_owned(), kind.to_owned()))))
    });
    let input = Input::log("events").watermark(2 * 60);
    let mut run = Run::new(&input.stream().matches(&crashes()), level)?;
    run.insert_all(&input, events)?;
    run.finish()?;
    Ok(run)
}

fn main() -> Result<(), Error> {
    for output in run(Level::MIDDLE)?.drain() {
        if let Output::Change { arrival, change } = output {
            let what = if change.is_insert() { "is down" } else { "came back after all" };
            println!("minute {arrival}: {} {what}", change.row.0);
        }
    }
    Ok(())
}

#[test]
fn each_level_finds_the_planted_crashes() {
    let found = |level| {
        let history = run(level).unwrap().into_history().unwrap();
        Vec::from_iter(history.iter().map(|event| format!("{} {}", event.start, event.row.0)))
    };
    assert_eq!(found(Level::STRONG), ["545 crashed", "635 slow-boot", "710 late-install"]);
    assert_eq!(found(Level::MIDDLE), found(Level::STRONG));
    assert_eq!(found(Level::WEAK), ["545 crashed", "605 slow-link", "635 slow-boot"]);
}

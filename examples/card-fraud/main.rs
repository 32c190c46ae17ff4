//! Flags each swipe that its card could not have reached at 500 mph, with keyed state that expires.

use recant::{Error, Event, Float, Input, Level, Output, Run, Stream};
use serde::{Deserialize, Serialize};

const HOUR: i64 = 3_600;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Swipe {
    station: String,
    lat: Float,
    lon: Float,
    second: i64,
}

fn is_too_fast(from: &Swipe, to: &Swipe) -> bool {
    let radians = |swipe: &Swipe| (swipe.lat.get().to_radians(), swipe.lon.get().to_radians());
    let ((lat, lon), (to_lat, to_lon)) = (radians(from), radians(to));
    let haversine =
        ((to_lat - lat) / 2.0).sin().powi(2) + lat.cos() * to_lat.cos() * ((to_lon - lon) / 2.0).sin().powi(2);
    7_918.0 * haversine.sqrt().asin() > 500.0 * (to.second - from.second) as f64 / HOUR as f64
}

/// Written as if swipes came in order.
fn alerts(by_card: &Stream<(String, Swipe)>) -> Stream<(String, Swipe)> {
    by_card.scan_expiring(25 * HOUR, |last: &mut Option<Swipe>, swipe, _| {
        last.replace(swipe.clone()).filter(|last| is_too_fast(last, swipe)).map(|_| swipe.clone())
    })
}

/// Each swipe with its arrival, in that order.
fn swipes() -> impl Iterator<Item = (i64, Event<(String, Swipe)>)> {
    include_str!("swipes.csv").lines().skip(1).filter_map(|line| {
        let [card, station, lat, lon, swiped, reported] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        let (lat, lon, second) = (Float::new(lat.parse().ok()?), Float::new(lon.parse().ok()?), swiped.parse().ok()?);
        Some((
            reported.parse().ok()?,
            Event::since(second, (card.into(), Swipe { station: station.into(), lat, lon, second })),
        ))
    })
}

fn run(level: Level) -> Result<Run<(String, Swipe)>, Error> {
    let input = Input::log("swipes").watermark(6 * HOUR);
    let mut run = Run::new(&alerts(&input.stream()), level)?;
    run.insert_all(&input, swipes())?;
    run.finish()?;
    Ok(run)
}

fn main() -> Result<(), Error> {
    for output in run(Level::MIDDLE)?.drain() {
        if let Output::Change { arrival, change } = output {
            let (what, (card, swipe)) = (if change.is_insert() { "alert" } else { "withdrawn" }, &change.row);
            println!(
                "{what:9}  {card:9}  {:8}  {} s after the swipe",
                swipe.station,
                arrival.ticks().unwrap_or(0) - swipe.second
            );
        }
    }
    Ok(())
}

#[test]
fn each_level_flags_what_a_sorted_list_does() {
    for level in [Level::STRONG, Level::MIDDLE, Level::WEAK] {
        let mut latest = recant::Time::NEG_INFINITY;
        let mut accepted: Vec<_> = swipes().map(|(_, event)| event).collect();
        accepted.retain(|event| {
            latest = latest.max(event.start);
            level != Level::WEAK || event.start == latest
        });
        accepted.sort_by_key(|event| (event.row.0.clone(), event.start));
        let flagged = accepted.windows(2).filter(|pair| {
            let ((card, from), (same_card, to)) = (&pair[0].row, &pair[1].row);
            card == same_card && to.second - from.second < 25 * HOUR && is_too_fast(from, to)
        });
        let expected: recant::History<_> = flagged.map(|pair| pair[1].clone()).collect();
        assert!(expected.len() > 50);
        assert_eq!(run(level).unwrap().into_history().unwrap(), expected);
    }
}

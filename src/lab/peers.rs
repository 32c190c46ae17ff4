//! The settings of other engines that come nearest to a level.

use crate::consistency::{Clock, Level};
use crate::data::Units;

/// Lines for a terminal.
pub(crate) fn peer_settings(Level { block, remember }: Level, clock: Clock, units: Units) -> Vec<String> {
    let Some(remember) = remember.ticks() else {
        return vec![
            "Flink, Spark and Kafka Streams free a window's state by a finite lag, so none has this setting.".into(),
        ];
    };
    let waits_for_seal = block.ticks().is_none_or(|block| block >= remember);
    let block = block.ticks().unwrap_or(remember).min(remember);
    let (Some(wait), Some(total)) = (units.milliseconds(block), units.milliseconds(remember)) else {
        return vec![
            "For the nearest settings of Flink, Spark and Kafka Streams, say what a tick is, as in --unit ms.".into(),
        ];
    };
    let lateness = if total > wait {
        format!(", and on the window .allowedLateness({})", java(total - wait))
    } else {
        String::new()
    };
    let (count, unit) = whole(total);
    let (mode, suppress) = match waits_for_seal {
        true => ("append", ", and .suppress(Suppressed.untilWindowCloses(BufferConfig.unbounded()))"),
        false => ("update", ""),
    };
    let mut lines = vec![
        "The nearest settings elsewhere, with ts for the time column:".to_owned(),
        format!("  Flink          WatermarkStrategy.forBoundedOutOfOrderness({}){lateness}", java(wait)),
        format!("  Flink SQL      WATERMARK FOR ts AS ts - INTERVAL {}", interval(total)),
        format!("  Spark          .withWatermark(\"ts\", \"{count} {unit}s\"), with .outputMode(\"{mode}\")"),
        format!("  Kafka Streams  TimeWindows.ofSizeAndGrace(size, {}){suppress}", java(total)),
        "How their rules differ:".to_owned(),
        "  - recant drops a row that is further behind than the lag. They drop it only once its window's end is,"
            .to_owned(),
        "    so in a windowed query they lose no more rows than this, and often fewer.".to_owned(),
        "  - Flink's watermark follows its slowest partition, Spark's moves between micro-batches, and Kafka"
            .to_owned(),
        "    Streams keeps a clock for each task. What they drop can vary with how the input is split.".to_owned(),
    ];
    if !waits_for_seal {
        lines.push(
            "  - Flink SQL's windows answer once, after the whole lag. Spark and Kafka Streams here do not block"
                .into(),
        );
        lines.push("    at all, and also show windows that are still open.".into());
    }
    if clock == Clock::Arrival {
        lines.push(
            "  - All of them count from the latest event time, and this search counted from arrival time.".into(),
        );
    }
    lines
}

/// So many of the largest unit that leaves nothing over.
fn whole(millis: u128) -> (u128, &'static str) {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second")];
    let fitting = units.into_iter().find(|(size, _)| millis > 0 && millis.is_multiple_of(*size));
    fitting.map_or((millis, "millisecond"), |(size, unit)| (millis / size, unit))
}

fn java(millis: u128) -> String {
    match whole(millis) {
        (count, "millisecond") => format!("Duration.ofMillis({count})"),
        (count, unit) => format!("Duration.of{}{}s({count})", unit[..1].to_uppercase(), &unit[1..]),
    }
}

/// An SQL interval, whose first field holds only two digits unless it says otherwise.
fn interval(millis: u128) -> String {
    let days = millis / 86_400_000;
    let hours = millis / 3_600_000 % 24;
    let minutes = millis / 60_000 % 60;
    let seconds = millis / 1_000 % 60;
    match whole(millis) {
        (count @ ..100, unit) if unit != "millisecond" => format!("'{count}' {}", unit.to_uppercase()),
        _ if millis < 100_000 => format!("'{}.{:03}' SECOND", millis / 1_000, millis % 1_000),
        _ => {
            let precision = if days < 100 { String::new() } else { format!("({})", days.ilog10() + 1) };
            format!("'{days} {hours:02}:{minutes:02}:{seconds:02}.{:03}' DAY{precision} TO SECOND", millis % 1_000)
        }
    }
}

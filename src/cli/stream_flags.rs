//! What `profile` and `plot` share: reading the times of a stream that has no query.

use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use super::Failure;
use super::arguments::{UnitFlag, delimiter};
use crate::data::{Scale, Scales, warn};
use crate::io::{LooseRows, Recording, Rules, StreamEvent, TimedFile, dialect_of};
use crate::model::{Change, Time};
use crate::sql::{Format, format_of};

#[derive(Args)]
pub(super) struct StreamFlags {
    /// CSV, JSON or Parquet, with --time; or a file in the changes format. - is stdin
    pub file: PathBuf,
    /// The column of valid times
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The column of arrival times [default: rows arrived in the file's order]
    #[arg(long, value_name = "COLUMN", requires = "time")]
    arrival: Option<String>,
    /// CSV's delimiter [default: the likeliest of , ; | and a tab]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter, requires = "time")]
    delimiter: Option<u8>,
    #[command(flatten)]
    options: OptionFlags,
    #[command(flatten)]
    pub unit: UnitFlag,
}

/// How the commands that have no table take a table's options.
#[derive(Args)]
pub(super) struct OptionFlags {
    /// An option for reading the file, as a table would have it: timestamp-format=day-first, time-zone=Asia/Tokyo,
    /// encoding=shift_jis, decimal-separator=, or header=false
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub option: Vec<(String, String)>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write a key, `=` and a value, as in timestamp-format=day-first")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl OptionFlags {
    pub fn pairs(&self) -> Vec<(&str, &str)> {
        self.option.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }
}

impl StreamFlags {
    pub fn has_plain_rows(&self) -> bool {
        self.time.is_some()
    }

    /// Whether arrivals are the stream's own, and not only the highest valid time so far.
    pub fn has_arrivals(&self) -> bool {
        self.time.is_none() || self.arrival.is_some()
    }

    /// Gives `take` each change and sync in order of arrival. A plain row is an insert with no length and no row.
    pub fn read(&self, rows: &mut LooseRows, mut take: impl FnMut(StreamEvent)) -> Result<Scales, Failure> {
        let Some(time) = &self.time else {
            if matches!(format_of(&self.file), Some(Format::Csv | Format::Parquet)) || !self.options.option.is_empty() {
                return Err(Failure::call(
                    "a file of plain rows does not say where its times are",
                    "name their columns with --time and --arrival",
                ));
            }
            let rules = Rules { allow_unsealed_end: true, holds_to_syncs: false };
            let recording = Recording::read(&self.file, rules, rows, take).map_err(|mut error| {
                if error.line == 1 {
                    error.help += "; if these are plain rows, name their columns with --time and --arrival";
                }
                error
            })?;
            return Ok(Scales {
                valid: recording.valid_scale(),
                arrival: recording.scales.arrival.unwrap_or(Scale::Ticks),
            });
        };
        let columns: Vec<&str> =
            [Some(time), self.arrival.as_ref()].into_iter().flatten().map(String::as_str).collect();
        let mut file =
            TimedFile::open(&self.file, &columns, Some(&dialect_of(self.delimiter, &self.options.pairs())?))?;
        let mut timed = Vec::new();
        while let Some(of_row) = file.next()? {
            timed.push((of_row.get(1).copied(), of_row[0], file.line));
        }
        if let Some(warning) = file.closing_warning() {
            warn(&warning);
        }
        timed.sort_by_key(|&(arrival, ..)| arrival);
        let starts = timed.iter().map(|&(_, start, _)| start).collect_vec();
        let leaps = file.scale(0).leap_guard().leaps_among(&starts, |_| None);
        let row = rows.blank();
        let mut highest = starts.iter().copied().min().unwrap_or(Time::NEG_INFINITY);
        for (place, (arrival, start, line)) in timed.into_iter().enumerate() {
            if leaps.binary_search(&place).is_err() {
                highest = highest.max(start);
            }
            let change = Change { start, old_end: start, new_end: start, row };
            take(StreamEvent::Change { line, arrival: arrival.unwrap_or(highest), change });
        }
        Ok(Scales { valid: file.scale(0), arrival: file.scale(columns.len() - 1) })
    }
}

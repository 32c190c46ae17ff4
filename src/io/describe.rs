//! A CREATE TABLE statement for a file.

use std::path::Path;

use itertools::Itertools;
use sqlparser::keywords::ALL_KEYWORDS;

use super::formats::{self, Description, SplitTime};
use crate::data::{Error, Type, printable};
use crate::sql::{Dialect, Format, format_of, suggestion};

const LAG_UNITS: [(&str, u64); 4] =
    [("DAY", 86_400_000_000), ("HOUR", 3_600_000_000), ("MINUTE", 60_000_000), ("SECOND", 1_000_000)];

/// Writes a CREATE TABLE statement for a file, a folder or a pattern, with a guess at its time columns.
///
/// `options` are those of a table that are known already, such as `("format", "csv")` or `("time-zone", "Asia/Tokyo")`.
///
/// ```
/// let table = recant::io::describe("examples/flights/flights.csv", &[])?;
/// assert!(table.contains("CREATE TABLE flights (") && table.contains("WATERMARK FOR"));
/// # Ok::<(), recant::data::Error>(())
/// ```
///
/// # Errors
/// If an option is wrong, or the file cannot be read.
pub fn describe(path: impl AsRef<Path>, options: &[(&str, &str)]) -> Result<String, Error> {
    let file = path.as_ref();
    let Some(path) = file.to_str().filter(|path| !path.contains(char::is_control)) else {
        return Err(Error::usage(format!("SQL cannot spell the path {}", file.display()), "rename the file"));
    };
    let mut format = None;
    let mut given = Vec::new();
    for &(key, value) in options {
        if key == "format" && format.is_none() {
            let help = || suggestion(value, Format::NAMED.iter().map(|named| named.0));
            let named = Format::NAMED.iter().find(|named| named.0 == value);
            format = Some(named.ok_or_else(|| Error::usage(format!("unknown format `{value}`"), help()))?.1);
        } else {
            given.push((key, value));
        }
    }
    let description = formats::describe(file, format, &dialect_of(None, &given)?)?;
    Ok(statement(path, &description, &given).iter().map(|line| printable(line) + "\n").collect())
}

/// How a file is read that has no table, from options such as a table would have.
pub(crate) fn dialect_of(delimiter: Option<u8>, options: &[(&str, &str)]) -> Result<Dialect, Error> {
    if let Some(key) = options.iter().map(|(key, _)| key).duplicates().next() {
        return Err(Error::usage(format!("the option '{key}' is given twice"), "remove one"));
    }
    let mut dialect = Dialect::default();
    dialect.delimiter = delimiter;
    for (key, value) in options {
        dialect.set_by_name(key, value).map_err(|(message, help)| Error::usage(message, help))?;
    }
    Ok(dialect)
}

fn statement(path: &str, description: &Description, given: &[(&str, &str)]) -> Vec<String> {
    let Description { format, columns, options: needed, times, split_times, notes } = description;
    let mut notes = notes.clone();
    let mut items = columns.iter().map(|(name, of_type)| format!("{} {of_type}", identifier(name))).collect_vec();
    // A table's path loses this prefix.
    let mut options = vec![("path", if path.starts_with("file://") { format!("./{path}") } else { path.to_owned() })];
    // Rows that only look like `changes` must be said not to be.
    let looks_like_changes = *format == Format::JsonLines && columns.first().is_some_and(|column| column.0 == "op");
    if format_of(Path::new(path)) != Some(*format) || looks_like_changes {
        options.extend(Format::NAMED.iter().find(|named| named.1 == *format).map(|named| ("format", named.0.into())));
    }
    options.extend(given.iter().map(|(key, value)| (*key, value.replace('\t', "\\t"))));
    options.extend(needed.iter().cloned());
    if *format == Format::Debezium {
        // A wrong key would merge rows in silence, while a change that matches no row of a table with no key is an error.
        notes.push(
            "The records do not show the database's key. If the table has one, declare it as the PRIMARY KEY."
                .to_owned(),
        );
    }
    if let Some(times) = times {
        let start = identifier(&columns[times.start].0);
        let of_type = columns[times.start].1;
        items.push(format!("WATERMARK FOR {start} AS {start}{}", less_lag(times.lag, of_type)));
        options.extend(times.arrival.map(|arrival| ("arrival", columns[arrival].0.clone())));
        if times.needs_sort {
            options.push(("sort", "true".to_owned()));
        }
        notes.push("The time columns are a guess. No row of this file is late for the watermark.".to_owned());
    } else if split_times.is_empty() && !matches!(format, Format::Changes | Format::Debezium) {
        notes.push(
            "No column seems to give every row a time, so the table is static; 'valid.start' names one.".to_owned(),
        );
    }
    if let (None, Some(split)) = (times, split_times.first()) {
        notes.extend(split_time_notes(split, columns));
    }
    // With an end, rows leave the last snapshot, which few who count or sum them expect. So it is only offered.
    let mut offers = Vec::new();
    if let Some(end) = times.as_ref().and_then(|times| times.end) {
        notes.push(
            "Rows stay valid for ever. To ask what holds at each instant, take the dashes off 'valid.end'.".to_owned(),
        );
        offers.push(format!("  -- 'valid.end' = {},", literal(&columns[end].0)));
    }
    let options = options.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))).collect_vec();
    let mut lines = notes.iter().map(|note| format!("-- {note}")).collect_vec();
    lines.push(format!("CREATE TABLE {} (", identifier(&table_name(Path::new(path)))));
    lines.extend(
        listed(&items).chain([") WITH (".to_owned()]).chain(offers).chain(listed(&options)).chain([");".to_owned()]),
    );
    lines
}

fn split_time_notes(split: &SplitTime, columns: &[(String, Type)]) -> Vec<String> {
    let [date, clock] = [split.date, split.clock].map(|index| identifier(&columns[index].0));
    let cause = format!("The table is static, since {date} has its time of day in {clock}.");
    let Some([date_pattern, clock_pattern]) = split.patterns else {
        return vec![format!("{cause} A computed column of both can have a watermark.")];
    };
    let as_text = |name: &str, pattern: &str| match pattern {
        "yyyy-MM-dd" => format!("DATE_FORMAT({name}, '{pattern}')"),
        _ if pattern.contains([':', '.']) => name.to_owned(),
        _ => format!("LPAD(CAST({name} AS STRING), {}, '0')", pattern.len()),
    };
    let both = format!("CONCAT({}, ' ', {})", as_text(&date, date_pattern), as_text(&clock, clock_pattern));
    vec![
        format!("{cause} To time its rows, add this column and a watermark for it:"),
        format!("  event_time AS TO_TIMESTAMP({both}, '{date_pattern} {clock_pattern}')"),
    ]
}

fn listed(items: &[String]) -> impl Iterator<Item = String> {
    items.iter().enumerate().map(|(index, item)| format!("  {item}{}", if index + 1 < items.len() { "," } else { "" }))
}

/// The lag is rounded up to whole ticks, or to a unit that adds less than a half to it.
fn less_lag(lag: u64, of_type: Type) -> String {
    let fits = |unit: &&(&str, u64)| lag >= 2 * unit.1 || lag.is_multiple_of(unit.1);
    let (unit, micros) = LAG_UNITS.iter().find(fits).unwrap_or(&LAG_UNITS[3]);
    match lag {
        0 => String::new(),
        _ if of_type.is_instant() => format!(" - INTERVAL '{}' {unit}", lag.div_ceil(*micros)),
        _ => format!(" - {lag}"),
    }
}

/// The name of a file or folder up to its first dot, made one that needs no quotes.
fn table_name(path: &Path) -> String {
    let mut parts = path.iter().rev().map(|part| part.to_string_lossy());
    let name = parts.find(|part| !part.contains(['*', '?'])).unwrap_or_default().to_lowercase();
    let words = name.split('.').next().unwrap_or_default().split(|letter: char| !letter.is_ascii_alphanumeric());
    match words.filter(|word| !word.is_empty()).join("_") {
        name if name.starts_with(char::is_alphabetic) => name,
        name => format!("t{name}"),
    }
}

fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let is_keyword = ALL_KEYWORDS.iter().chain(&["WATERMARK"]).any(|keyword| keyword.eq_ignore_ascii_case(name));
    if is_plain && !is_keyword { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

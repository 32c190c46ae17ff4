//! Parquet through our own writer and reader. `tests/parquet` checks each against other programs.

use std::io::{self, ErrorKind};

use tempfile::NamedTempFile;

use super::{assert_stops, layout, read_file, read_pipe};
use crate::data::Cell;
use crate::io::formats::{Bytes, ParquetWriter, read_rows};
use crate::model::Time;
use crate::sql::{Layout, Scale, Type};

const PARQUET: &str = ", 'format' = 'parquet'";
const COLUMNS: &str =
    "b BOOLEAN, i INT, n BIGINT, x DOUBLE, d DECIMAL(9, 2), w DECIMAL(38, 1), s STRING, day DATE, ts TIMESTAMP";
const ROWS: &str = "b,i,n,x,d,w,s,day,ts
true,-2147483648,9223372036854775807,NaN,-0.05,-9999999999999999999999999999999999999.9,é,1969-12-31,9999-12-31T23:59:59.999999Z
,,,,,,,,
false,1,2,0.1,3,4,NA,2024-02-29,1969-12-31T23:59:59.999999Z
";

fn written(columns: &[(String, Type)], write: impl FnOnce(&mut ParquetWriter)) -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    let mut writer = ParquetWriter::new(Box::new(file.reopen().unwrap()), columns).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    std::fs::read(file).unwrap()
}

fn of_csv(csv: &'static str, table: &Layout) -> Vec<u8> {
    let columns: Vec<_> = table.columns.iter().map(|column| (column.name.clone(), column.of_type)).collect();
    let types: Vec<_> = columns.iter().map(|column| column.1).collect();
    let mut rows = read_rows(Bytes::stream(Box::new(csv.as_bytes())), table).unwrap();
    written(&columns, |writer| {
        while let Some((_, row)) = rows.next_row().unwrap() {
            writer.write(Cell::of_row(&row, &types)).unwrap();
        }
    })
}

#[test]
fn every_type_is_read_back() {
    let file = of_csv(ROWS, &layout(COLUMNS, ""));
    assert_eq!(read_file(&file, &layout(COLUMNS, PARQUET)), read_pipe(ROWS, &layout(COLUMNS, "")));
    let told = read_file(&file, &layout("D DOUBLE, n INT, day TIMESTAMP", PARQUET));
    let skipped = r#"1 skip {"D":-0.05,"n":9223372036854775807,"day":"1969-12-31"}"#;
    assert_eq!(told, [skipped, "∅/∅/∅", "3.0/2/2024-02-29T00:00:00Z"]);
    assert_stops(&read_pipe(&file, &layout(COLUMNS, PARQUET)), &[], &["not from a pipe"]);
    assert_stops(&read_file(&file, &layout(COLUMNS, "")), &[], &["'format' = 'parquet'"]);
}

#[test]
fn times_and_numbers_go_on_over_row_groups() {
    let columns = [("n".to_owned(), Type::BigInt), ("ts".to_owned(), Type::Timestamp)];
    let file = written(&columns, |writer| {
        let ends = [Time::NEG_INFINITY, Time::INFINITY].map(|time| Cell::Time(time, Scale::Ticks));
        writer.write(ends.into_iter()).unwrap();
        writer
            .write([Cell::Time(Time::new(7), Scale::Ticks), Cell::Time(Time::new(7), Scale::Timestamps)].into_iter())
            .unwrap();
        (0..140_000).for_each(|n| writer.write([Cell::Number(n), Cell::Blank].into_iter()).unwrap());
        assert_eq!(writer.write([Cell::Number(i128::MAX)].into_iter()).unwrap_err().kind(), ErrorKind::InvalidData);
    });
    let told = read_file(file, &layout("n BIGINT, ts TIMESTAMP", PARQUET));
    assert_eq!(told[..2], ["∅/∅", "7/1970-01-01T00:00:00.000007Z"]);
    assert!(told[2..140_002].iter().enumerate().all(|(n, row)| *row == format!("{n}/∅")));
}

#[test]
fn a_closed_pipe_is_known_for_one() {
    let (reader, output) = io::pipe().unwrap();
    drop(reader);
    let writer = ParquetWriter::new(Box::new(output), &[("n".to_owned(), Type::BigInt)]);
    assert_eq!(writer.and_then(ParquetWriter::finish).unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn damage_to_any_byte_loses_no_row_silently() {
    let file = of_csv(ROWS, &layout(COLUMNS, ""));
    let table = layout(COLUMNS, PARQUET);
    let mut refusals = 0;
    for place in 0..file.len() {
        let mut damaged = file.clone();
        damaged[place] ^= [0x01, 0x80, 0xff, 0x04][place % 4];
        let told = read_file(damaged, &table);
        let is_refused = told.last().is_some_and(|last| last.contains(" stop "));
        assert!(is_refused || told.len() == 3, "{place}: {told:?}");
        refusals += usize::from(is_refused);
    }
    assert!(refusals > file.len() / 4, "{refusals}");
    assert_stops(&read_file(&file[..file.len() - 1], &table), &[], &["cut short"]);
}

#[test]
fn a_schema_nested_without_end_is_refused() {
    // In Thrift: a version, a list of 20,001 elements of the schema, no rows and no row groups.
    let group = b"\x35\x00\x18\x01a\x15\x02\x00";
    let leaf = b"\x15\x02\x25\x00\x18\x01a\x00";
    let footer = [&b"\x15\x02\x19\xfc\xa1\x9c\x01"[..], &group.repeat(20_000), leaf, b"\x16\x00\x19\x0c\x00"].concat();
    let file = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_stops(&read_file(file, &layout("a INT", PARQUET)), &[], &["nested deeper"]);
}

//! Reading plain lines ahead changes nothing that is read.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::RowReader;
use super::super::csv_input::CsvInput;
use super::{Bytes, layout};

const CELLS: [&str; 28] = [
    "",
    " ",
    "0",
    "-7",
    "-",
    "+3",
    " 4",
    "5 ",
    "007",
    "9876543",
    "98765432",
    "12:",
    "9/",
    "2147483648",
    "-9223372036854775808",
    "99999999999999999999",
    "1.5",
    "1.234",
    "3.0",
    "NA",
    "é",
    "a\"b",
    "\"6\"",
    "\"x\ny\"",
    "2024-03-01",
    "1,5",
    "'=1",
    "#",
];

fn all(mut reader: CsvInput) -> Vec<String> {
    let outcomes = std::iter::from_fn(|| reader.next_row().transpose());
    outcomes.take(100).map(|outcome| format!("{:?}", outcome.map_err(|error| (error.line, error.message)))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(2007), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn with_or_without(
        types in [prop::sample::select(&["INT", "BIGINT NOT NULL", "STRING", "DOUBLE"]), prop::sample::select(&["BIGINT", "STRING", "DATE"])],
        delimiter in prop::sample::select(&[",", ";", "\t"]),
        lines in prop::collection::vec((
            prop_oneof![9 => Just(3), 1 => 0..5_usize].prop_flat_map(|width| prop::collection::vec(prop_oneof![Just("12"), prop::sample::select(&CELLS)], width)),
            prop::sample::select(&["\n", "\n", "\r\n", "\r"]),
        ), 0..12),
    ) {
        let layout = layout(&format!("c {}, a {}", types[0], types[1]), "");
        let rows = String::from_iter(lines.iter().map(|(cells, end)| cells.join(delimiter) + end));
        let text = ["a", "b", "c\n"].join(delimiter) + &rows;
        let reader = || CsvInput::new(Bytes::stream(Box::new(std::io::Cursor::new(text.clone()))), &layout);
        prop_assert_eq!(all(reader().reading_ahead()), all(reader()));
    }
}

#[test]
fn plain_lines_are_read_ahead() {
    let bytes = Bytes::stream(Box::new(&b"a,b\r\n1,x\r\n-2,\r\n3,z\r\n\"4\",w\r\n"[..]));
    let mut reader = CsvInput::new(bytes, &layout("a INT, b STRING", "")).reading_ahead();
    reader.next_row().unwrap();
    assert_eq!(Vec::from_iter(reader.ready_rows().unwrap().iter().map(|(line, _)| *line)), [3, 4]);
}

//! Cutting bytes into records: in any pieces, with no reading ahead, and past those that are at fault.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rand_distr::{Distribution, Uniform};
use rand_pcg::Pcg64Mcg;

use super::{assert_stops, layout, read, read_file, read_pipe, shown};
use crate::io::formats::{Bytes, Lines, MessageReader, read_rows};

const COLUMNS: &str = "k STRING, n INT NOT NULL";
const JSON: &str = ", 'format' = 'json'";

/// Gives a byte at a time. Unless it `ends`, asking for more stands for a wait that may last hours.
struct Trickle {
    bytes: VecDeque<u8>,
    ends: bool,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        assert!(self.ends || !self.bytes.is_empty(), "it waits for more");
        self.bytes.read(&mut buffer[..1])
    }
}

fn trickle(content: impl AsRef<[u8]>, ends: bool) -> Bytes {
    Bytes::stream(Box::new(Trickle { bytes: content.as_ref().iter().copied().collect(), ends }))
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_row_that_has_arrived_is_not_kept_waiting() {
    let cases = [
        ("", b"k,n\na,1\n".to_vec()),
        ("", b"Title\r\n\r\n\"k\";\"n\"\r\n\"a\";1\r".to_vec()),
        ("", utf16("\u{feff}k\tn\na\t1\n")),
        (", 'header' = 'false'", b"a|1\n".to_vec()),
        (JSON, b"{\"k\":\"a\",\"n\":1}\r".to_vec()),
        (JSON, b"[{\"k\":\"a\",\"n\":1}".to_vec()),
        (JSON, b"{\n\"k\":\"a\",\"n\":1\n}".to_vec()),
    ];
    for (options, content) in cases {
        let table = layout(COLUMNS, options);
        drop(read_rows(trickle("", false), &table));
        let (_, row) = read_rows(trickle(content, false), &table).unwrap().next_row().unwrap().unwrap();
        assert_eq!(shown(&row, &table), "a/1");
    }
    assert_eq!(Lines::new(trickle("x\n", false)).next().unwrap(), Some((1, "x")));
    assert_stops(&read(trickle("k,m\n", false), &layout(COLUMNS, "")), &[], &["no column `n`"]);
}

#[test]
fn what_the_csv_crate_writes_is_read_back_in_any_pieces() {
    let mut random = Pcg64Mcg::new(1);
    let table = layout("a STRING, b STRING", "");
    let mut below = |bound: usize| Uniform::new(0, bound).unwrap().sample(&mut random);
    let pieces = ["a", "é", ",", ";", "\t", "|", "\"", " ", "\n", "\r", "\r\n", "NA"];
    for round in 0..200 {
        let ending = [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')][round % 3];
        let mut writer =
            csv::WriterBuilder::new().delimiter(b",;\t|"[round % 4]).terminator(ending).from_writer(vec![]);
        writer.write_record(["a", "b"]).unwrap();
        let mut expected = Vec::new();
        for _ in 0..5 {
            let row = [(); 2].map(|()| (0..below(4)).map(|_| pieces[below(pieces.len())]).collect::<String>());
            writer.write_record(&row).unwrap();
            expected.push(row.map(|cell| if cell.is_empty() { "∅".to_owned() } else { cell }).join("/"));
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        for content in [text.clone().into_bytes(), gzip(&utf16(&format!("\u{feff}{text}")))] {
            assert_eq!(read_pipe(&content, &table), expected, "{text:?}");
            assert_eq!(read(trickle(&content, true), &table), expected, "{text:?}");
        }
    }
}

#[test]
fn reading_goes_on_past_a_record_that_is_at_fault() {
    let csv = b"k,n\r\na,x\r\nb\r\n\"c\"c,1\r\n\xff,2\r\n\"d\r\n\",\r\ne,3\r\n";
    let told = ["2 skip a,x", "3 skip b", "4 skip \"c\"c,1", "5 skip \u{fffd},2", "6 skip \"d\r\n\",", "e/3"];
    assert_eq!(read_pipe(csv, &layout(COLUMNS, "")), told);
    let lines = b"[INFO] up\n{\"n\":\n{\"n\":\"x\"}\n{\"n\":1,\"n\":2}\n\xff\n{\"n\":3}";
    let told =
        ["1 skip [INFO] up", "2 skip {\"n\":", "3 skip {\"n\":\"x\"}", "4 skip {\"n\":1,\"n\":2}", "5 skip \u{fffd}"];
    assert_eq!(read_pipe(lines, &layout(COLUMNS, JSON)), [&told[..], &["∅/3"]].concat());
    assert_eq!(read_pipe("I am up\n", &layout(COLUMNS, JSON)), ["1 skip I am up"]);
    let array = "[\n\"],\",\n[1],null,{\"k\":\"}\\\"\",\"n\":3}]";
    assert_eq!(read_pipe(array, &layout(COLUMNS, JSON)), ["2 skip \"],\"", "3 skip [1]", "3 skip null", "}\"/3"]);
    assert_eq!(read_pipe("x\na;1\n", &layout(COLUMNS, ", 'header' = 'false'")), ["1 skip x", "a/1"]);
    let half_a_pair = [utf16("k,n\n"), vec![0, 0xd8], utf16(",1\nb,2")].concat();
    assert_eq!(read_pipe(half_a_pair, &layout(COLUMNS, ", 'encoding' = 'utf-16le'")), ["2 skip \u{fffd},1", "b/2"]);
    let mut lines = Lines::new(trickle(b"\xffxx\nb", true));
    assert_eq!(lines.next().unwrap_err().record.unwrap(), "\u{fffd}xx");
    assert_eq!(lines.next().unwrap(), Some((2, "b")));
}

#[test]
fn faults_of_the_whole_file_stop_it() {
    let csv = layout(COLUMNS, "");
    let json = layout(COLUMNS, JSON);
    assert_stops(&read_pipe("k,n\n\"a,1\nb,2\n\"c\",3\n", &csv), &[], &["2 stop", "closes in the middle"]);
    assert_stops(&read_pipe("a,1;2\n", &layout(COLUMNS, ", 'header' = 'false'")), &[], &["ambiguous", "'delimiter'"]);
    assert_stops(&read_file("a,1\nb,2\n", &csv), &[], &["1 stop", "'header' = 'false'"]);
    assert_stops(&read_file("[\n {\"k\": 1, \"n\": 2}\n]", &csv), &[], &["'format' = 'jsonl'"]);
    assert_stops(&read_pipe("k;n\n", &layout(COLUMNS, ", 'delimiter' = ','")), &[], &["'delimiter' = ';'"]);
    assert_stops(&read_pipe("[{\"n\":1},\n", &json), &["∅/1"], &["2 stop", "ends within an array"]);
    assert_stops(&read_pipe("[{\"n\":1}{\"n\":2}]", &json), &["∅/1"], &["one comma"]);
    assert_stops(&read_pipe("[{\"n\":1}] x", &json), &["∅/1"], &["no JSON object"]);
    let packed = gzip(b"k,n\na,1\n");
    assert_stops(&read_pipe(&packed[..packed.len() - 1], &csv), &["a/1"], &["cannot unpack"]);
}

#[test]
fn limits_refuse_what_has_no_end() {
    let endless = |start: &'static str, byte| Bytes::stream(Box::new(start.as_bytes().chain(io::repeat(byte))));
    let csv = layout(COLUMNS, "");
    let json = layout(COLUMNS, JSON);
    assert_stops(&read(endless("k,n\n", b'x'), &csv), &[], &["2 stop", "16 MiB"]);
    assert_stops(&read(endless("[{\"k\":\"", b'x'), &json), &[], &["1 stop", "16 MiB"]);
    assert_stops(&read(endless("[{\"k\":", b'['), &json), &[], &["limit of 1000"]);
    let nested = format!("{{\"n\":1,\"k\":{}{}}}", "[".repeat(1_000), "]".repeat(1_000));
    assert_stops(&read_pipe(nested, &json), &[], &["limit of 1000"]);
    assert_stops(&read_pipe(format!("k,n\n{}", ",".repeat(1_000_001)), &csv), &[], &["more cells than the limit"]);
    assert_stops(&read_pipe(gzip(&[b'x'; 1 << 16]).repeat(10_000), &csv), &[], &["16 MiB"]);
}

#[test]
fn a_message_is_one_row() {
    let cases: [(&str, &str, &[u8], Option<&str>); 9] = [
        (COLUMNS, "", b"\"a\nb\",1\r\n", Some("a\nb/1")),
        (COLUMNS, ", 'delimiter' = ';', 'encoding' = 'latin1'", b"\xe9,;1", Some("é,/1")),
        (COLUMNS, JSON, b"\xef\xbb\xbf{\n\"n\": 1.0}", Some("∅/1")),
        ("line STRING", ", 'format' = 'text'", b" a,b ", Some(" a,b ")),
        ("k STRING", "", b"a\nb", None),
        (COLUMNS, "", b"\"a\nb,1", None),
        (COLUMNS, "", b"", None),
        (COLUMNS, "", b"\xe9,1", None),
        (COLUMNS, JSON, b"[1]", None),
    ];
    for (columns, options, payload, row) in cases {
        let table = layout(columns, options);
        let told = MessageReader::new(&table).unwrap().row(payload);
        let expected = row.map(str::to_owned).ok_or(Some(String::from_utf8_lossy(payload).into()));
        assert_eq!(told.map(|row| shown(&row, &table)).map_err(|error| error.record), expected);
    }
}

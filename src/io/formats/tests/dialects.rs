//! CSV's escapes, comments and titles, and zstd.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::{assert_stops, layout, read_file, read_pipe};

const COLUMNS: &str = "k STRING, n INT";

#[test]
fn an_escape_character_protects_what_is_special() {
    let table = layout(COLUMNS, r", 'csv.escape-character' = '\'");
    let cells = [
        (r#""said \"go\"""#, r#"said "go""#),
        (r#"said \"go\""#, r#"said "go""#),
        (r#""a""b\\""#, r#"a"b\"#),
        (r"a\,b", "a,b"),
        (r"a\\b", r"a\b"),
        (r"C:\temp", r"C:\temp"),
        ("a\\\nb", "a\nb"),
    ];
    for (cell, text) in cells {
        let told = read_file(format!("k,n\nx,1\n{cell},\\N\n{cell},2\n"), &table);
        assert_eq!(told, ["x/1".to_owned(), format!("{text}/∅"), format!("{text}/2")]);
    }
}

#[test]
fn an_escape_that_is_not_declared_is_not_misread() {
    let table = layout(COLUMNS, "");
    for cell in [r#""said \"go\" twice""#, r#"said \"go\""#, r#""5\"""#, r#""a\",\"b""#, r"a\,b"] {
        let content = format!("k,n\n{cell},1\n");
        let mut rows = super::read_rows(super::Bytes::stream(Box::new(std::io::Cursor::new(content))), &table).unwrap();
        assert!(rows.next_row().unwrap_err().help.contains("'csv.escape-character'"), "{cell}");
    }
    assert_eq!(read_pipe("k,n\n\"C:\\\",1\n{\"a\\\"\":1},2\n", &table), ["C:\\/1", "{\"a\\\"\":1}/2"]);
    assert_eq!(read_pipe("k,n\na\\\",1\n", &layout(COLUMNS, ", 'csv.escape-character' = '\"'")), ["a\\\"/1"]);
}

#[test]
fn comments_are_whole_lines_outside_quotes() {
    let csv = "# k,n \"\nk,n\na,1\n#b,2\n\"c\n#d\",3\n\"#e\",4\n";
    assert_eq!(read_file(csv, &layout(COLUMNS, ", 'csv.allow-comments' = 'true'")), ["a/1", "c\n#d/3", "#e/4"]);
    assert_eq!(read_file("k,n\na,1\n#b,2\n", &layout(COLUMNS, "")), ["a/1", "#b/2"]);
}

#[test]
fn a_row_above_the_header_is_not_lost() {
    let sorted = "a,1\nk,n\nz,2\n";
    assert_stops(&read_file(sorted, &layout(COLUMNS, "")), &[], &["1 stop", "'csv.skip-lines' = '1'"]);
    assert_eq!(read_file(sorted, &layout(COLUMNS, ", 'csv.skip-lines' = '1'")), ["z/2"]);
    assert_eq!(read_file("Report,\nk,n\nz,2\n", &layout(COLUMNS, "")), ["z/2"]);
}

#[test]
fn zstd_has_any_number_of_frames_and_must_be_whole() {
    let frame = |text: &str| compress_to_vec(text.as_bytes(), CompressionLevel::Fastest);
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0xy".to_vec();
    let mut packed = [skippable, frame("k,n\na,"), frame(""), frame("1\nb,2\n")].concat();
    let table = layout(COLUMNS, "");
    assert_eq!(read_pipe(&packed, &table), ["a/1", "b/2"]);
    assert_stops(&read_pipe(&packed[..packed.len() - 6], &table), &[], &["cannot unpack"]);
    *packed.last_mut().unwrap() ^= 1;
    assert_stops(&read_pipe(&packed, &table), &["a/1", "b/2"], &["checksum"]);
}

#[test]
fn spaces_are_a_string_that_may_not_be_null() {
    assert_eq!(read_file("k,n\n ,\n,\n", &layout("k STRING NOT NULL, n INT", "")), [" /∅"]);
}

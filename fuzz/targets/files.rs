//! CSV, JSON and text, packed or not. The first byte chooses the options, and the second what reads the rest.

#![no_main]

use recant_fuzz::{COLUMNS, recant, run, write};

const PARTITIONED: &str = "parts.d/n=7/w=PT1S/k=a%20b/t.data";

const OPTIONS: [&str; 16] = [
    "",
    ", 'valid.start' = 'ts'",
    ", 'header' = 'false'",
    ", 'encoding' = 'shift_jis'",
    ", 'decimal-separator' = ',', 'timestamp-format' = 'month-first'",
    ", 'time-zone' = 'Europe/Berlin'",
    ", 'timestamp-format' = 'epoch-millis'",
    ", 'timestamp-format' = 'dd.MM.yy HH:mm:ss.SSSXXX'",
    r", 'csv.escape-character' = '\'",
    ", 'csv.escape-character' = '\"', 'csv.exact' = 'true'",
    ", 'csv.allow-comments' = 'true', 'csv.skip-lines' = '1'",
    r", 'csv.escape-character' = '\', 'header' = 'false'",
    ", 'json.rows' = 'data'",
    ", 'json.rows' = 'o.data'",
    ", 'valid.start' = 'day', 'valid.end' = 'ts'",
    ", 'encoding' = 'utf-16le'",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [options, reader, content @ ..] = data else { return };
    let options = OPTIONS[usize::from(*options) % OPTIONS.len()];
    write("t.data", content);
    match reader % 8 {
        0 => run(COLUMNS, "t.data", options),
        1 => {
            write(PARTITIONED, content);
            run(&format!("{COLUMNS}, w INTERVAL"), "parts.d", options);
            recant("describe parts.d");
        }
        2 => run(&format!("{COLUMNS}, `o.p.q` BIGINT"), "t.data", &format!("{options}, 'format' = 'json'")),
        3 => run("line STRING", "t.data", ", 'format' = 'text'"),
        4 => recant("profile t.data --time ts"),
        5 => recant("generate --from t.data --time ts"),
        _ => recant("describe t.data"),
    }
});

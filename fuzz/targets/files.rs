//! CSV, JSON and text. The first byte chooses the options, and the second what reads the rest.

#![no_main]

use recant_fuzz::{COLUMNS, recant, run, write};

const OPTIONS: [&str; 8] = [
    "",
    ", 'valid.start' = 'ts'",
    ", 'header' = 'false'",
    ", 'encoding' = 'shift_jis'",
    ", 'decimal-separator' = ',', 'timestamp-format' = 'month-first'",
    ", 'time-zone' = 'Europe/Berlin'",
    ", 'timestamp-format' = 'epoch-millis'",
    ", 'timestamp-format' = 'dd.MM.yy HH:mm:ss.SSSXXX'",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [options, reader, content @ ..] = data else { return };
    let options = OPTIONS[usize::from(*options) % OPTIONS.len()];
    write("t.data", content);
    match reader % 8 {
        0 | 1 => run(COLUMNS, "t.data", options),
        2 => run(&format!("{COLUMNS}, `o.p.q` BIGINT"), "t.data", &format!("{options}, 'format' = 'json'")),
        3 => run("line STRING", "t.data", ", 'format' = 'text'"),
        4 => recant("profile t.data --time ts"),
        5 => recant("generate --from t.data --time ts"),
        _ => recant("describe t.data"),
    }
});

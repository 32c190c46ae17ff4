//! The `changes` format, as a table reads it and as the commands without one do.

#![no_main]

use recant_fuzz::{COLUMNS, recant, run, write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    write("t.changes", data);
    run(COLUMNS, "t.changes", "");
    recant("check t.changes");
    recant("profile t.changes");
});

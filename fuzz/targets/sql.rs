//! The SQL front end. `explain` parses and plans a script, and opens nothing that it names.

#![no_main]

use recant_fuzz::{recant, write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    write("q.sql", data);
    recant("explain q.sql");
});

//! Parquet. `describe` reads every column that it can.

#![no_main]

use recant_fuzz::{recant, write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    write("t.parquet", data);
    recant("describe t.parquet");
});

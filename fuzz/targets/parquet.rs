//! Parquet. `describe` reads every column that it can, and those that the folders give.

#![no_main]

use recant_fuzz::{recant, write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    write("parts.d/n=7/t.parquet", data);
    recant("describe parts.d");
});

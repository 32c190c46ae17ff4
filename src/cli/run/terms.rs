//! What a checkpoint, or another process, must have in common with a run. Checkpoints hold these names and values, so
//! neither may change.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use twox_hash::XxHash64;

use crate::Options;
use crate::cli::query::Query;
use crate::cli::sinks::ResultFlags;
use crate::codec::{Terms, digest};
use crate::io::Listing;
use crate::sql::{Answer, Connector, Plan, Table};

fn whose(result: &Answer) -> String {
    result.sink.as_ref().map_or(String::new(), |sink| format!(" for `{}`", sink.name))
}

/// `options` has each result's.
pub(super) fn of_query(query: &Query, plan: &Plan, options: &[Options], flags: &ResultFlags) -> Terms {
    let terms = Terms::default().with("writer", "the command line");
    let terms = terms.with("query", digest(query.text.replace("\r\n", "\n").trim()));
    plan.results.iter().zip(options).fold(terms, |terms, (result, options)| {
        terms.and(options.fingerprint(&whose(result))).with(format!("--emit{}", whose(result)), flags.mode(result))
    })
}

/// Of what only process 0 reads and writes. `side_files` have their flags.
pub(super) fn of_files(plan: &Plan, flags: &ResultFlags, side_files: &[(&str, Option<&Path>)]) -> Terms {
    let inputs = plan.inputs.iter().map(|(table, _)| (format!("input `{}`", table.name), of_input(table)));
    let results = plan.results.iter().map(|result| (format!("output{}", whose(result)), flags.form(result)));
    let presence = |path: &Option<&Path>| if path.is_some() { "a file" } else { "none" }.to_owned();
    let side_files = side_files.iter().map(|(flag, path)| ((*flag).to_owned(), presence(path)));
    inputs.chain(results).chain(side_files).fold(Terms::default(), |terms, (name, value)| terms.with(name, value))
}

fn of_input(table: &Table) -> String {
    let is_stored = table.is_replayed || (table.connector == Connector::Files && !table.is_live());
    match table.path.as_deref() {
        _ if table.rows.is_some() => "values".into(),
        Some(path) if is_stored && (path == Path::new("-") || (path.exists() && !path.is_file() && !path.is_dir())) => {
            "a pipe".into()
        }
        Some(path) if is_stored => of_contents(path).unwrap_or_else(|_| "unreadable".into()),
        _ => "a stream".into(),
    }
}

fn of_contents(path: &Path) -> io::Result<String> {
    let files = Listing::of(path).files().ok().filter(|files| !files.is_empty() || path.exists());
    let mut hasher = XxHash64::with_seed(0);
    // Reading a named pipe would use it up.
    for file in files.ok_or(io::ErrorKind::NotFound)?.iter().filter(|file| file.is_file()) {
        let mut input = BufReader::with_capacity(1 << 18, File::open(file)?);
        hasher.write(&input.get_ref().metadata()?.len().to_le_bytes());
        while let bytes @ [_, ..] = input.fill_buf()? {
            hasher.write(bytes);
            let length = bytes.len();
            input.consume(length);
        }
    }
    Ok(format!("#{:016x}", hasher.finish()))
}

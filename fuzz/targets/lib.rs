//! What the targets share. Each goes in by the command line, where any exit code is right and any panic wrong.

use std::ffi::OsString;
use std::sync::LazyLock;

use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

pub const COLUMNS: &str = "k STRING, n INT, x DOUBLE, d DECIMAL(9, 2), b BOOLEAN, day DATE, ts TIMESTAMP";

pub fn write(name: &str, content: impl AsRef<[u8]>) {
    let path = FOLDER.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// A word with a dot in it names a file.
pub fn recant(arguments: &str) {
    let word = |word: &str| if word.contains('.') { FOLDER.path().join(word).into() } else { OsString::from(word) };
    recant::cli::main(["recant"].into_iter().chain(arguments.split(' ')).map(word));
}

pub fn run(columns: &str, file: &str, options: &str) {
    write("q.sql", format!("CREATE TABLE t ({columns}) WITH ('path' = '{file}' {options}); SELECT * FROM t"));
    recant("run q.sql");
}

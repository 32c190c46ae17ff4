//! Imports follow the layout in `docs/architecture.md`, in one direction.

use std::path::{Path, PathBuf};

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter([path.with_extension("rs")].into_iter().filter(|file| file.exists())),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The name that follows `prefix` in each path, outside comments and tests.
fn imports(source: &str, prefix: &str) -> Vec<String> {
    let lines = source.lines().take_while(|line| *line != "mod tests {").map(|line| line.split("//").next().unwrap());
    let code = Vec::from_iter(lines).join("\n");
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => Vec::from_iter(list.split('}').next().unwrap().split(',')),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next().map(str::to_owned)).collect()
}

#[test]
fn each_folder_imports_only_from_those_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let table = include_str!("../../docs/architecture.md").split("| folder |").nth(1).unwrap().split("\n\n").next();
    let layers = Vec::from_iter(table.unwrap().lines().filter_map(|row| row.split('`').nth(1)));
    let exports = Vec::from_iter(include_str!("../../src/lib.rs").split("pub use ").skip(1));
    let layer_of = |name: &str| {
        let export = exports.iter().find(|export| words(export.split(';').next().unwrap()).any(|word| word == name));
        let place = |name: &str| layers.iter().position(|layer| *layer == name);
        place(name).or_else(|| place(words(export?).next()?)).unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    let mut checked = 0;
    for (own, layer) in layers.iter().enumerate() {
        for file in files(&source.join(layer)) {
            for name in imports(&std::fs::read_to_string(&file).unwrap(), "crate::") {
                assert!(layer_of(&name) <= own, "{} imports {name}", file.display());
            }
            checked += 1;
        }
    }
    assert_eq!(checked + ["lib.rs", "main.rs"].len(), files(&source).len());
}

#[test]
fn each_phase_of_sql_imports_only_from_those_before_it() {
    let sql = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/sql");
    let declared = include_str!("../../src/sql/mod.rs").lines().filter_map(|line| line.strip_prefix("mod "));
    let phases = Vec::from_iter(declared.map(|name| name.trim_end_matches(';')));
    let mut checked = 0;
    for (own, phase) in phases.iter().enumerate() {
        for file in files(&sql.join(phase)) {
            let source = std::fs::read_to_string(&file).unwrap();
            let depth = file.strip_prefix(&sql).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let mut names = imports(&source, "crate::sql::");
            names.extend(imports(&source, &"super::".repeat(depth)));
            for name in names.iter().filter(|name| *name != "super") {
                // A name that `sql` exports would hide which phase it is from.
                let place = phases.iter().position(|phase| phase == name);
                assert!(place.is_some_and(|place| place <= own), "{} imports {name}", file.display());
            }
            checked += 1;
        }
    }
    assert_eq!(checked + ["mod.rs"].len(), files(&sql).len());
}

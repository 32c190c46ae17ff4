//! Finds the columns of JSON objects, and of the rows within `changes` and Debezium's records.

use std::collections::{HashMap, HashSet};

use super::types::{Evidence, Spelling};
use super::{Describer, MAX_COLUMNS};
use crate::io::Result;
use crate::io::formats::json_input::looks_like_changes;
use crate::io::formats::json_records::JsonRecords;
use crate::io::formats::{Object, text_of};
use crate::sql::{Dialect, Format, Type};

/// An object that lies deeper is one column, of its text.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
struct Columns {
    in_order: Vec<(String, Evidence)>,
    places: HashMap<String, usize>,
    /// The names that some row has an object for.
    objects: HashSet<String>,
    are_too_many: bool,
}

impl Columns {
    fn see(&mut self, object: &Object<'_>, prefix: &str, depth: usize, dialect: &Dialect) -> Result<()> {
        for (key, value) in object.members() {
            let name = format!("{prefix}{key}");
            if value.get().starts_with('{') && depth < MAX_DEPTH {
                self.see(&Object::parse(value.get())?, &format!("{name}."), depth + 1, dialect)?;
                self.objects.extend((self.objects.len() < MAX_COLUMNS).then_some(name));
                continue;
            }
            if !self.places.contains_key(&name) {
                if self.places.len() == MAX_COLUMNS {
                    self.are_too_many = true;
                    continue;
                }
                self.places.insert(name.clone(), self.in_order.len());
                self.in_order.push((name.clone(), Evidence::new(Spelling::Literal)));
            }
            if let Some(text) = text_of(value)? {
                let evidence = &mut self.in_order[self.places[&name]].1;
                if value.get().starts_with('"') {
                    evidence.spelling = Spelling::Text;
                }
                evidence.see(&text, dialect);
            }
        }
        Ok(())
    }
}

fn member<'a>(object: &Object<'a>, name: &str) -> Result<Option<Object<'a>>> {
    object.get(name)?.filter(|value| value.get().starts_with('{')).map(|value| Object::parse(value.get())).transpose()
}

/// A change record may come in an envelope, beside its schema.
fn change_record<'a>(object: Object<'a>) -> Result<Object<'a>> {
    Ok(member(&object, "payload")?.unwrap_or(object))
}

fn format_shown(text: &str) -> Result<Format> {
    let object = Object::parse(text)?;
    if looks_like_changes(&object) {
        return Ok(Format::Changes);
    }
    let record = change_record(object)?;
    let is_debezium = ["op", "before", "after"].iter().all(|name| record.keys().any(|key| key == *name));
    Ok(if is_debezium { Format::Debezium } else { Format::JsonLines })
}

impl Describer<'_> {
    pub(super) fn json_columns(&mut self, is_format_given: bool) -> Result<Vec<(String, Evidence)>> {
        let (mut records, mut columns) = (JsonRecords::new(self.open()?), Columns::default());
        let mut is_in_doubt = !is_format_given && self.found.format == Format::JsonLines;
        while let Some(line) = records.advance()? {
            let mut see = || {
                let text = records.text()?;
                if std::mem::take(&mut is_in_doubt) {
                    self.found.format = format_shown(&text)?;
                }
                let row = match self.found.format {
                    // Kafka's tombstone, which follows a deletion.
                    Format::Debezium if text == "null" => None,
                    Format::Debezium => {
                        let record = change_record(Object::parse(&text)?)?;
                        member(&record, "after")?.or(member(&record, "before")?)
                    }
                    Format::Changes => member(&Object::parse(&text)?, "row")?,
                    _ => Some(Object::parse(&text)?),
                };
                row.map_or(Ok(()), |row| columns.see(&row, "", 1, &self.dialect))
            };
            see().map_err(|error| error.at(line))?;
        }
        self.set_encoding(records.charset.is_western())?;
        if columns.are_too_many {
            self.found.notes.push(format!("Only the first {MAX_COLUMNS} keys are declared."));
        }
        let mut declared = Vec::new();
        for (name, mut evidence) in columns.in_order {
            match columns.objects.contains(&name) {
                // It is only `null` where it is no object.
                true if !evidence.has_values => {}
                _ if name.is_empty() || name.contains(char::is_control) => self.leave_out(&name, "SQL cannot name it"),
                is_ever_object => {
                    if is_ever_object {
                        evidence = Evidence::new(Spelling::Typed(Type::String));
                    }
                    declared.push((name, evidence));
                }
            }
        }
        Ok(declared)
    }
}

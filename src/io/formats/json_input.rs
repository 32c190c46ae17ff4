//! Reads rows from JSON objects, for JSON Lines and for the `row` of a `changes` message.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::RowReader;
use super::bytes::Lines;
use super::{DataError, Result, found_names, loosely_equal, read_cell};
use crate::sql::{Layout, Row, TableColumn};

/// An object's members, with the values left as text so that a decimal loses no digits.
pub(crate) struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> std::result::Result<Object<'de>, M::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).try_collect().map(Object)
            }
        }

        deserializer.deserialize_map(Members)
    }
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string().replace(" at line 1 column ", " at character ");
            DataError::new(format!("this is no JSON object: {message}"), "write one whole object on each line")
        })
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|(key, _)| &*key.0)
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (&*key.0, *value))
    }

    pub fn get(&self, name: &str) -> Result<Option<&'a RawValue>> {
        let only = |matches: &dyn Fn(&str) -> bool| {
            self.0.iter().filter(|(key, _)| matches(&key.0)).at_most_one().map_err(drop)
        };
        let member = match only(&|key| key == name) {
            Ok(None) => only(&|key| loosely_equal(key, name)),
            exact => exact,
        };
        let repeated = |()| DataError::new(format!("the object has `{name}` more than once"), "remove all but one");
        Ok(member.map_err(repeated)?.map(|(_, value)| *value))
    }
}

/// A string's content, or any other value's own text. `None` for `null`.
pub(crate) fn text_of(value: &RawValue) -> Result<Option<Cow<'_, str>>> {
    match value.get() {
        "null" => Ok(None),
        string if string.starts_with('"') => match serde_json::from_str::<Text<'_>>(string) {
            Ok(text) => Ok(Some(text.0)),
            Err(error) => {
                Err(DataError::new(format!("a string is not valid Unicode: {error}"), "mend its \\u escapes"))
            }
        },
        other => Ok(Some(Cow::Borrowed(other))),
    }
}

/// Makes rows of objects. A key that an object lacks is NULL.
pub(crate) struct JsonRows {
    columns: Vec<TableColumn>,
    /// The columns that every object must have.
    required: Vec<usize>,
    ever_found: Vec<bool>,
    first_keys: Option<String>,
}

impl JsonRows {
    pub fn new(layout: &Layout) -> Self {
        JsonRows {
            columns: layout.columns.clone(),
            required: layout.required.clone(),
            ever_found: vec![false; layout.columns.len()],
            first_keys: None,
        }
    }

    pub fn row(&mut self, object: &Object<'_>) -> Result<Row> {
        self.first_keys.get_or_insert_with(|| found_names(object.keys()));
        let mut row = Row::with_capacity(self.columns.len());
        for (index, column) in self.columns.iter().enumerate() {
            let value = object.get(&column.name)?;
            self.ever_found[index] |= value.is_some();
            if value.is_none() && self.required.contains(&index) {
                let message = format!("the object has no `{}`; {}", column.name, found_names(object.keys()));
                return Err(DataError::new(message, "every row needs its times"));
            }
            row.push(read_cell(column, value.map(text_of).transpose()?.flatten().as_deref())?);
        }
        Ok(row)
    }

    /// Objects may be sparse, so only at the end does a column look misspelt.
    pub fn closing_warning(&self) -> Option<String> {
        let missing = self.columns.iter().zip(&self.ever_found).filter(|(_, found)| !**found);
        let missing = missing.map(|(column, _)| format!("`{}`", column.name)).join(", ");
        let keys = self.first_keys.as_ref().filter(|_| !missing.is_empty())?;
        Some(format!("no row has {missing}, which was read as NULL; {keys}"))
    }
}

pub(super) struct JsonInput {
    lines: Lines,
    rows: JsonRows,
    /// Whether the file may be `changes` that its extension made look like plain rows.
    is_in_doubt: bool,
}

impl JsonInput {
    pub fn new(lines: Lines, layout: &Layout) -> Self {
        JsonInput { lines, rows: JsonRows::new(layout), is_in_doubt: !layout.names_its_format }
    }
}

impl RowReader for JsonInput {
    fn next_row(&mut self) -> Result<Option<(u64, Row)>> {
        let Some((line, text)) = self.lines.next()? else { return Ok(None) };
        let object = Object::parse(text).map_err(|error| error.at(line))?;
        if std::mem::take(&mut self.is_in_doubt) && object.keys().take(2).eq(["op", "arrival"]) {
            let help =
                "give the table 'format' = 'changes' to read them as such, or 'jsonl' to read each as a plain row";
            return Err(DataError::new("this file looks like recant's own messages", help).at(line));
        }
        Ok(Some((line, self.rows.row(&object).map_err(|error| error.at(line))?)))
    }

    fn closing_warning(&self) -> Option<String> {
        self.rows.closing_warning()
    }
}

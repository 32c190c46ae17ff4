//! The schema that Kafka Connect's JSON converter puts beside each record.

use std::collections::HashMap;

use serde::Deserialize;

use crate::io::{DataError, Result};

/// How a column's values are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    /// As JSON would have them anyway, or in a way that says what it is.
    Plain,
    /// Base64 of the digits without their point, as a big-endian integer in two's complement.
    Decimal { scale: i32 },
    /// Since 1970.
    Days,
    /// Since 1970, in units of so many nanoseconds.
    Timestamp { unit: i64 },
    /// Since midnight, likewise.
    TimeOfDay { unit: i64 },
}

pub(super) const MILLISECONDS: i64 = 1_000_000;
pub(super) const MICROSECONDS: i64 = 1_000;
pub(super) const NANOSECONDS: i64 = 1;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    field: String,
    name: Option<String>,
    parameters: HashMap<String, String>,
    default: Option<serde_json::Value>,
    fields: Vec<Field>,
}

impl Field {
    fn encoding(&self) -> Result<Encoding> {
        let name = self.name.as_deref().unwrap_or_default();
        let name = name.strip_prefix("io.debezium.time.").or(name.strip_prefix("org.apache.kafka.connect.data."));
        Ok(match name {
            Some("Decimal") => {
                let scale = self.parameters.get("scale").and_then(|scale| scale.parse().ok());
                Encoding::Decimal { scale: scale.ok_or_else(|| bad_schema(format!("`{}` has no scale", self.field)))? }
            }
            Some("Date") => Encoding::Days,
            Some("Timestamp") => Encoding::Timestamp { unit: MILLISECONDS },
            Some("MicroTimestamp") => Encoding::Timestamp { unit: MICROSECONDS },
            Some("NanoTimestamp") => Encoding::Timestamp { unit: NANOSECONDS },
            Some("Time") => Encoding::TimeOfDay { unit: MILLISECONDS },
            Some("MicroTime") => Encoding::TimeOfDay { unit: MICROSECONDS },
            Some("NanoTime") => Encoding::TimeOfDay { unit: NANOSECONDS },
            _ => Encoding::Plain,
        })
    }
}

fn bad_schema(why: impl std::fmt::Display) -> DataError {
    DataError::new(format!("cannot read the record's schema: {why}"), "write it with Kafka Connect's JSON converter")
}

/// The columns of the latest record. It is empty if that had no schema.
#[derive(Default)]
pub(super) struct Schema {
    text: String,
    columns: HashMap<String, (Encoding, Option<serde_json::Value>)>,
}

impl Schema {
    /// Each record repeats its schema, which is parsed only when it has changed.
    pub fn update(&mut self, text: &str) -> Result<()> {
        if text == self.text {
            return Ok(());
        }
        let envelope: Field =
            if text.is_empty() { Field::default() } else { serde_json::from_str(text).map_err(bad_schema)? };
        let row = envelope.fields.into_iter().find(|member| ["before", "after"].contains(&&*member.field));
        let mut columns = HashMap::new();
        for column in row.unwrap_or_default().fields {
            let encoding = column.encoding()?;
            columns.insert(column.field, (encoding, column.default));
        }
        *self = Schema { text: text.to_owned(), columns };
        Ok(())
    }

    pub fn encoding(&self, column: &str) -> Option<Encoding> {
        self.columns.get(column).map(|(encoding, _)| *encoding)
    }

    /// What the converter writes where the column has no value.
    pub fn default_of(&self, column: &str) -> Option<&serde_json::Value> {
        self.columns.get(column)?.1.as_ref()
    }
}

//! One value of an output, as text or as JSON.

use std::fmt::Write as _;

use crate::data::{Row, Scale, Type, Value};
use crate::model::Time;

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Value(&'a Value, Type),
    Time(Time, Scale),
    Number(i128),
    Text(&'a str),
    Blank,
}

impl<'a> Cell<'a> {
    pub fn of_row(row: &'a Row, types: &'a [Type]) -> impl Iterator<Item = Cell<'a>> {
        row.iter().zip(types).map(|(value, of_type)| match value {
            Value::String(text) => Cell::Text(text),
            _ => Cell::Value(value, *of_type),
        })
    }

    /// NULL and ∞ are empty.
    pub fn write_text(self, text: &mut String) {
        match self {
            Cell::Value(value, of_type) => value.write(of_type, text),
            Cell::Time(Time::INFINITY, _) | Cell::Blank => {}
            Cell::Time(time, scale) => scale.write(time, text),
            Cell::Number(number) => drop(write!(text, "{number}")),
            Cell::Text(string) => text.push_str(string),
        }
    }

    pub fn write_json(self, json: &mut String) {
        let is_string = match self {
            Cell::Value(Value::Null, _) | Cell::Time(Time::INFINITY, _) | Cell::Blank => return json.push_str("null"),
            Cell::Text(text) => return json.push_str(&json_string(text)),
            Cell::Value(Value::Double(double), _) => !double.get().is_finite(),
            Cell::Value(_, of_type) => of_type.is_instant() || of_type == Type::Interval,
            Cell::Time(time, scale) => !time.is_finite() || (scale == Scale::Timestamps && scale.can_spell(time)),
            Cell::Number(_) => false,
        };
        let quote = if is_string { "\"" } else { "" };
        json.push_str(quote);
        self.write_text(json);
        json.push_str(quote);
    }
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// Each name as it begins a member: `"name":`.
pub(crate) fn json_keys<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.map(|name| json_string(name) + ":").collect()
}

pub(crate) fn write_json_object<'a>(keys: &[String], cells: impl Iterator<Item = Cell<'a>>, json: &mut String) {
    json.push('{');
    for (index, (key, cell)) in keys.iter().zip(cells).enumerate() {
        json.extend([if index == 0 { "" } else { "," }, key]);
        cell.write_json(json);
    }
    json.push('}');
}

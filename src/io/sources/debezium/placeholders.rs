//! What Debezium writes for values that the database's log does not have.

use serde_json::Value as Json;

const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// The name-based UUID of that text, which stands in an array of UUIDs.
const UNAVAILABLE_AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

/// Whether this JSON stands for a large value that an update did not change. Its form depends on the column's type.
pub(super) fn is_unavailable(json: &str) -> bool {
    // No form is longer, and true values of such columns are not to be parsed twice.
    const LONGEST: usize = 400;
    let may_be = json.len() <= LONGEST
        && (json.starts_with('[') || json.contains(UNAVAILABLE) || json.contains(UNAVAILABLE_IN_BASE64));
    may_be && serde_json::from_str(json).is_ok_and(|value| stands_for_unavailable(&value))
}

fn stands_for_unavailable(value: &Json) -> bool {
    match value {
        Json::String(text) if text.starts_with('{') => {
            // An hstore is by default a string of JSON.
            serde_json::from_str(text).is_ok_and(|map| stands_for_unavailable(&map))
        }
        Json::String(text) => [UNAVAILABLE, UNAVAILABLE_IN_BASE64, UNAVAILABLE_AS_UUID].contains(&&**text),
        Json::Object(map) => map.len() == 1 && map.contains_key(UNAVAILABLE),
        Json::Array(elements) if elements.len() == 1 => stands_for_unavailable(&elements[0]),
        Json::Array(numbers) => numbers.iter().map(Json::as_f64).eq(UNAVAILABLE.bytes().map(|byte| Some(byte.into()))),
        _ => false,
    }
}

/// Whether this JSON is what `before` has for a column that was not logged: NULL, the column's default, or the zero
/// of its type. A true value may look the same.
pub(super) fn may_be_filler(json: &str, default: Option<&Json>) -> bool {
    serde_json::from_str(json).is_ok_and(|value: Json| is_zero(&value) || Some(&value) == default)
}

fn is_zero(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Bool(is_true) => !is_true,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => {
            let after_epoch = text.strip_prefix("1970-01-01").unwrap_or(text);
            text == "AA==" || text == "{}" || after_epoch.chars().all(|letter| "0.:TZ".contains(letter))
        }
        Json::Array(elements) => elements.is_empty(),
        Json::Object(members) => members.values().all(is_zero),
    }
}

//! Rows with no table to type them: JSON objects, compared by value and numbered.

use std::borrow::Cow;
use std::fmt::Write;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::value::RawValue;

use super::formats::{Object, text_of};
use super::{DataError, Result, quoted};

const MAX_DEPTH: usize = 64;

/// A row's number among [`LooseRows`].
pub(crate) type RowNumber = usize;

/// The distinct rows seen. Key order, spacing, escapes and a number's spelling make no difference,
/// and a null member is the same as none.
#[derive(Default)]
pub(crate) struct LooseRows {
    numbers: HashMap<Box<str>, RowNumber>,
    /// Each row as it was first written.
    texts: Vec<Box<str>>,
    canonical: String,
}

impl LooseRows {
    pub(super) fn number(&mut self, row: &RawValue) -> Result<RowNumber> {
        self.canonical.clear();
        write_object(row, 0, &mut self.canonical)?;
        Ok(self.numbers.get(&*self.canonical).copied().unwrap_or_else(|| {
            self.numbers.insert(self.canonical.as_str().into(), self.texts.len());
            self.texts.push(row.get().into());
            self.texts.len() - 1
        }))
    }

    /// A row that shows as nothing, and equals no other.
    pub fn blank(&mut self) -> RowNumber {
        self.texts.push("".into());
        self.texts.len() - 1
    }

    pub fn text(&self, number: RowNumber) -> &str {
        &self.texts[number]
    }
}

fn write_object(value: &RawValue, depth: usize, canonical: &mut String) -> Result<()> {
    let object = Object::parse(value.get())?;
    let members = object.members().sorted_by_key(|(key, _)| *key).collect_vec();
    if let Some([(key, _), _]) = members.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(DataError::new(format!("the row has {} more than once", quoted(key)), "remove all but one"));
    }
    canonical.push('{');
    for (key, value) in members.into_iter().filter(|(_, value)| value.get() != "null") {
        write_string(key, canonical);
        write_value(value, depth + 1, canonical)?;
    }
    canonical.push('}');
    Ok(())
}

fn write_string(text: &str, canonical: &mut String) {
    let _ = write!(canonical, "\"{}:{text}", text.len());
}

fn write_value(value: &RawValue, depth: usize, canonical: &mut String) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(DataError::new(format!("the row is nested over {MAX_DEPTH} deep"), "flatten it"));
    }
    match value.get().as_bytes() {
        [b'{', ..] => write_object(value, depth, canonical)?,
        [b'[', ..] => {
            let items: Vec<&RawValue> =
                serde_json::from_str(value.get()).map_err(|error| DataError::new(error, "mend the array"))?;
            canonical.push('[');
            items.into_iter().try_for_each(|item| write_value(item, depth + 1, canonical))?;
            canonical.push(']');
        }
        [b'"', ..] => write_string(&text_of(value)?.unwrap_or_default(), canonical),
        [b'-' | b'0'..=b'9', ..] => write_number(value.get(), canonical),
        _ => canonical.push_str(value.get()),
    }
    canonical.push(',');
    Ok(())
}

/// Writes significant digits and an exponent, so that no digit is lost to a float.
fn write_number(number: &str, canonical: &mut String) {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: Cow<'_, str> = if fraction.is_empty() { whole.into() } else { [whole, fraction].concat().into() };
    let sign = if number.starts_with('-') { "-" } else { "" };
    let digits = digits.trim_start_matches(['-', '0']);
    let significant = digits.trim_end_matches('0');
    let shift = (digits.len() - significant.len()) as i128 - fraction.len() as i128;
    let _ = match exponent.parse::<i64>() {
        _ if significant.is_empty() => write!(canonical, "0"),
        Ok(exponent) => write!(canonical, "{sign}{significant}e{}", i128::from(exponent) + shift),
        Err(_) => write!(canonical, "{number}"),
    };
}

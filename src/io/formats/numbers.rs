//! Numbers as people write them: with a decimal point or comma, and with their thousands set apart.

use crate::sql::{Type, Value};

/// What may stand between thousands, unless it is the decimal separator.
const GROUP_SEPARATORS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let Some((first, rest)) = whole.split_once(separator) else { return false };
    let is_first = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    is_first && rest.split(separator).all(|group| group.len() == 3 && is_digits(group))
}

/// Whether a number's only point could also be setting thousands apart, as in `1.234`.
pub(super) fn may_have_thousands_point(text: &str) -> bool {
    text.matches('.').count() == 1 && is_grouped(text.trim_start_matches(['-', '+', '−']), '.')
}

/// Spells a number as SQL does, if it is one with this decimal separator.
pub(super) fn plain(text: &str, decimal_separator: u8) -> Option<String> {
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once(char::from(decimal_separator)).unwrap_or((digits, ""));
    // Nothing sets thousands apart before an exponent, so `1.234e5` has a decimal point.
    let has_groups = || exponent.is_empty() && GROUP_SEPARATORS.iter().any(|&separator| is_grouped(whole, separator));
    let is_whole = is_digits(whole) || has_groups();
    let is_exponent = exponent.is_empty() || exponent[1..].parse::<i32>().is_ok();
    (is_whole && is_digits(fraction) && is_exponent && whole.len() + fraction.len() > 0).then(|| {
        let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
        format!("{sign}{whole}{}{fraction}{exponent}", if fraction.is_empty() { "" } else { "." })
    })
}

/// Reads a plain number. An integer may have a fraction of zeros, but no exponent: `1.41562E+12` is what a
/// spreadsheet leaves of a longer one.
pub(super) fn value_of(plain: &str, of_type: Type) -> Option<Value> {
    match plain.split_once('.') {
        Some((whole, zeros)) if of_type.is_integer() && zeros.bytes().all(|byte| byte == b'0') => of_type.parse(whole),
        _ => of_type.parse(plain),
    }
}

/// The decimal separator that a value shows, by being a number of its type with that one alone.
pub(super) fn separator_shown(text: &str, of_type: Type) -> Option<u8> {
    match (plain(text, b'.'), plain(text, b',')) {
        (Some(number), None) => value_of(&number, of_type).map(|_| b'.'),
        (None, Some(number)) => value_of(&number, of_type).map(|_| b','),
        _ => None,
    }
}

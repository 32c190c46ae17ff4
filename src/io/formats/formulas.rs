//! Keeps a spreadsheet from running the text in CSV as a formula, in a way that can be undone.
//!
//! A formula gains an apostrophe, and so does one that has apostrophes before it already. So no two texts are written
//! alike, and other text that begins with an apostrophe is not touched in either direction.

/// Whether it is written with one more apostrophe before it.
pub(in crate::io) fn needs_defusing(text: &str) -> bool {
    let rest = text.trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@', '\t', '\r']) && !rest.parse::<f64>().is_ok_and(f64::is_finite)
}

/// The text that a cell had before it was defused, if it was.
#[inline]
pub(super) fn restored(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_defusing(text))
}

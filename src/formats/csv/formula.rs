//! Escapes spreadsheet formulas with a leading `'`, which writing adds and reading removes.

/// Also true if `text` already has leading `'`s, so that they survive a round trip.
pub fn needs_formula_escape(text: &[u8]) -> bool {
    let quote_count = text.iter().take_while(|byte| **byte == b'\'').count();
    match text[quote_count..].trim_ascii() {
        [b'=' | b'@', ..] => true,
        [b'+' | b'-', rest @ ..] => !is_unsigned_number(rest),
        _ => false,
    }
}

/// Returns the length in bytes of the formula escape at the start of `cell`: 0 or 1.
pub fn get_escape_length(cell: &[u8]) -> usize {
    usize::from(cell.starts_with(b"'") && needs_formula_escape(cell))
}

/// Also accepts other locales' formats, and empty `text`, as after the `-` of a missing value.
fn is_unsigned_number(text: &[u8]) -> bool {
    let digits = text.strip_suffix(b"%").unwrap_or(text);
    digits.iter().all(|byte| byte.is_ascii_digit() || b".,".contains(byte))
        || (text[0].is_ascii_digit()
            && str::from_utf8(text).is_ok_and(|t| t.parse::<f64>().is_ok()))
}

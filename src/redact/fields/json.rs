//! Scans JSON object members, including those in JSON Lines, server-sent events and scripts.

use std::borrow::Cow;
use std::ops::Range;

use super::value_patterns::is_card_number;
use super::{Escape, FieldScanner, Sensitivity, skip_number, skip_whitespace};
use crate::redact::spans::find_string_end;

impl FieldScanner<'_> {
    pub(super) fn scan_json(&mut self, text: &[u8], region: Range<usize>) {
        let text = &text[..region.end];
        let mut offset = region.start;
        // In `{"name": "password", "value": ".."}`, the range of `password` and the end of that
        // member.
        let mut name_member: Option<(Range<usize>, usize)> = None;
        let mut last_key = Cow::default();
        while let Some(quote) = text.get(offset..).and_then(|rest| memchr::memchr(b'"', rest)) {
            let string = offset + quote + 1..find_string_end(text, offset + quote + 1);
            let colon = skip_whitespace(text, string.end + 1);
            offset = string.end + 1;
            if text.get(colon) != Some(&b':') {
                self.scan_value_pattern(&last_key, text, string, Some(Escape::Backslash));
                continue;
            }
            let value = skip_whitespace(text, colon + 1);
            let key = match (&text[string.clone()], name_member.take()) {
                (b"value" | b"Value", Some((name, end)))
                    if text.get(end..string.start - 1).is_some_and(is_comma) =>
                {
                    name
                }
                (b"name" | b"Name" | b"key", _) if text.get(value) == Some(&b'"') => {
                    let end = find_string_end(text, value + 1);
                    name_member = Some((value + 1..end, end + 1));
                    string
                }
                _ => string,
            };
            let key = match text[key.clone()].contains(&b'\\') {
                true => Cow::Owned(Escape::Backslash.unescape(&text[key])),
                false => Cow::Borrowed(&text[key]),
            };
            if let Some(sensitivity) = (self.rule)(&key) {
                offset = self.scan_json_value(&key, sensitivity, text, value);
            } else if text.get(value).is_some_and(u8::is_ascii_digit) {
                let number = value..skip_number(text, value);
                if is_card_number(&key, &text[number.clone()]) && self.matches_value_patterns() {
                    self.add_number_field(&key, text, number);
                }
            }
            last_key = key;
        }
    }

    /// Records the sensitive parts of the value at `start`. Returns the offset at which to resume.
    fn scan_json_value(
        &mut self,
        name: &[u8],
        field_sensitivity: Sensitivity,
        text: &[u8],
        start: usize,
    ) -> usize {
        let (mut offset, mut depth) = (start, 0_usize);
        // A string under a nested key may be only metadata, such as an expiry date.
        let mut member: Option<(&[u8], Option<Sensitivity>)> = None;
        while let Some(&byte) = text.get(offset) {
            let (leaf_name, member_sensitivity) = member.unwrap_or((name, Some(field_sensitivity)));
            match byte {
                b'"' => {
                    let string = offset + 1..find_string_end(text, offset + 1);
                    offset = string.end + 1;
                    if depth > 0 && text.get(skip_whitespace(text, offset)) == Some(&b':') {
                        member = Some((&text[string.clone()], (self.rule)(&text[string])));
                    } else {
                        let sensitivity = member_sensitivity.unwrap_or(Sensitivity::Related);
                        self.add_field(
                            leaf_name,
                            sensitivity,
                            text,
                            string,
                            Some(Escape::Backslash),
                        );
                    }
                }
                b'-' | b'0'..=b'9' => {
                    let number = offset..skip_number(text, offset);
                    offset = number.end;
                    if member_sensitivity.max(Some(field_sensitivity))
                        == Some(Sensitivity::Everything)
                    {
                        self.add_number_field(leaf_name, text, number);
                    }
                }
                b'{' | b'[' if field_sensitivity >= Sensitivity::Strings => {
                    (offset, depth) = (offset + 1, depth + 1)
                }
                b'[' if field_sensitivity == Sensitivity::IfMasked
                    && is_string_array(text, offset) =>
                {
                    (offset, depth) = (offset + 1, depth + 1);
                }
                b'}' | b']' if depth > 0 => (offset, depth) = (offset + 1, depth - 1),
                _ if depth > 0 => offset += 1,
                _ => break,
            }
            if depth == 0 {
                break;
            }
        }
        offset
    }
}

fn is_comma(separator: &[u8]) -> bool {
    separator.trim_ascii() == b","
}

fn is_string_array(text: &[u8], bracket_offset: usize) -> bool {
    text.get(skip_whitespace(text, bracket_offset + 1)) == Some(&b'"')
}

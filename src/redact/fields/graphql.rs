//! Scans GraphQL documents for inline arguments and variable defaults.

use std::ops::Range;

use super::{
    Escape, FieldScanner, Sensitivity, find_or_end, skip_number, skip_while, skip_whitespace,
};
use crate::redact::spans::find_string_end;

/// Whether `text` starts with a GraphQL operation or fragment, ignoring comments.
pub fn is_graphql(text: &[u8]) -> bool {
    let mut offset = 0;
    while text.get(offset) == Some(&b'#') {
        offset = skip_whitespace(text, find_or_end(text, offset, b"\n"));
    }
    let word = &text[offset..skip_while(text, offset, |byte| byte.is_ascii_alphanumeric())];
    let next_token = skip_whitespace(text, offset + word.len());
    match word {
        b"query" | b"mutation" | b"subscription" | b"fragment" => {
            text[next_token..].contains(&b'{')
        }
        // In JSON, a quote follows the brace.
        b"" if text.get(next_token) == Some(&b'{') => {
            text.get(skip_whitespace(text, next_token + 1)).is_some_and(|&byte| byte != b'"')
        }
        _ => false,
    }
}

impl FieldScanner<'_> {
    pub(super) fn scan_graphql(&mut self, text: &[u8], region: Range<usize>) {
        let text = &text[..region.end];
        let mut offset = region.start;
        // The sensitive field whose value is being scanned, and the bracket depth at its name.
        let mut current_field: Option<(&[u8], Sensitivity, usize)> = None;
        let mut depth = 0_usize;
        while let Some(&byte) = text.get(offset) {
            let start = offset;
            offset += 1;
            match byte {
                b'#' => offset = find_or_end(text, offset, b"\n"),
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => {
                    depth = depth.saturating_sub(1);
                    current_field =
                        current_field.filter(|&(_, _, field_depth)| field_depth <= depth);
                }
                b'"' => {
                    let (string, escape) = if text[offset..].starts_with(b"\"\"") {
                        (offset + 2..find_or_end(text, offset + 2, b"\"\"\""), None)
                    } else {
                        (offset..find_string_end(text, offset), Some(Escape::Backslash))
                    };
                    offset = string.end + string.start - start;
                    match current_field {
                        Some((name, sensitivity, _)) => {
                            self.add_field(name, sensitivity, text, string, escape)
                        }
                        None => self.scan_nested(text, string, escape),
                    }
                }
                b'-' | b'0'..=b'9' => {
                    offset = skip_number(text, start);
                    if let Some((name, Sensitivity::Everything, _)) = current_field {
                        self.add_number_field(name, text, start..offset);
                    }
                }
                b'_' | b'a'..=b'z' | b'A'..=b'Z' => {
                    offset = skip_while(text, offset, |byte| {
                        byte.is_ascii_alphanumeric() || byte == b'_'
                    });
                    let is_inside_value =
                        current_field.is_some_and(|(_, sensitivity, field_depth)| {
                            field_depth < depth && sensitivity >= Sensitivity::Strings
                        });
                    if !is_inside_value && text.get(skip_whitespace(text, offset)) == Some(&b':') {
                        let name = &text[start..offset];
                        current_field =
                            (self.rule)(name).map(|sensitivity| (name, sensitivity, depth));
                    } else if !is_inside_value
                        && text.get(skip_whitespace(text, offset)) == Some(&b'(')
                    {
                        // The preceding name was an alias of this field.
                        current_field = None;
                    }
                }
                _ => {}
            }
        }
    }
}

//! Scans `name=value` pairs in forms, query strings and URLs embedded in text.

use std::ops::Range;

use super::value_patterns::is_key_parameter;
use super::{Escape, FieldScanner, Sensitivity, skip_while};

/// The field name assigned to the password in a URL.
pub const URL_PASSWORD: &[u8] = b"url_password";

pub fn decode_plus_signs(encoded: &[u8]) -> Vec<u8> {
    encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect()
}

impl FieldScanner<'_> {
    pub(super) fn scan_form(&mut self, text: &[u8], region: Range<usize>, separators: &[u8]) {
        let mut start = region.start;
        for pair in text[region].split(|byte| separators.contains(byte)) {
            if let Some(equals) = memchr::memchr(b'=', pair) {
                let end = start + pair.trim_ascii_end().len();
                self.scan_pair(&pair[..equals], text, start + equals + 1..end);
            }
            start += pair.len() + 1;
        }
    }

    /// Scans pairs that follow `?`, `&`, `#`, `;` or a space, or that start a line.
    pub(super) fn scan_inline_pairs(&mut self, text: &[u8], region: Range<usize>) {
        let text = &text[..region.end];
        let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.%[]".contains(byte);
        let is_value_byte = |byte: u8| byte > b' ' && !b"&#\"'<>\\`".contains(&byte);
        let mut offset = region.start;
        while let Some(next) = memchr::memchr(b'=', &text[offset..]) {
            let equals = offset + next;
            let start = equals - text[offset..equals].iter().rev().take_while(is_name_byte).count();
            offset = equals + 1;
            let is_pair = start == region.start || b"?&#; \n".contains(&text[start - 1]);
            if is_pair && text.get(offset) != Some(&b'=') {
                offset = skip_while(text, offset, is_value_byte);
                self.scan_pair(&text[start..equals], text, equals + 1..offset);
            }
        }
    }

    /// Scans for passwords as in `https://user:password@host`. JSON may escape the slashes.
    pub(super) fn scan_url_passwords(&mut self, text: &[u8], region: Range<usize>) {
        let is_userinfo_byte = |byte: &&u8| **byte > b' ' && !b"/?#@\"'<>\\`".contains(byte);
        for end in
            memchr::memchr_iter(b'@', &text[region.clone()]).map(|offset| region.start + offset)
        {
            let start =
                end - text[region.start..end].iter().rev().take_while(is_userinfo_byte).count();
            if [&b"://"[..], br":\/\/"].iter().any(|separator| text[..start].ends_with(separator))
                && let Some(colon) = memchr::memchr(b':', &text[start..end])
                && let Some(sensitivity) = (self.rule)(URL_PASSWORD)
            {
                self.add_field(
                    URL_PASSWORD,
                    sensitivity,
                    text,
                    start + colon + 1..end,
                    Some(Escape::Percent),
                );
            }
        }
    }

    fn scan_pair(&mut self, name: &[u8], text: &[u8], value: Range<usize>) {
        let name = std::borrow::Cow::from(percent_encoding::percent_decode(name));
        match (self.rule)(&name) {
            Some(sensitivity) => {
                self.add_field(&name, sensitivity, text, value, Some(Escape::Percent))
            }
            None if is_key_parameter(&name, &text[value.clone()])
                && self.matches_value_patterns() =>
            {
                self.add_field(&name, Sensitivity::Text, text, value, Some(Escape::Percent))
            }
            None => self.scan_value_pattern(&name, text, value, Some(Escape::Percent)),
        }
    }
}

//! Scans XML elements and attributes, and HTML inputs, links and scripts.

use std::ops::Range;

use super::{Escape, FieldScanner, Sensitivity, find_or_end, skip_while, skip_whitespace};

/// HTML elements whose `name` attribute does not describe their content.
const ELEMENTS_WITH_UNNAMED_CONTENT: [&[u8]; 5] = [b"a", b"form", b"button", b"select", b"iframe"];
/// Elements that inherit the preceding name, as in XML-RPC and property lists.
const VALUE_ELEMENTS: [&[u8]; 3] = [b"value", b"Value", b"string"];

/// The name, if any, that makes the text after a tag sensitive.
type SensitiveName<'a> = Option<(&'a [u8], Sensitivity)>;

impl FieldScanner<'_> {
    pub(super) fn scan_markup(&mut self, text: &[u8], region: Range<usize>) {
        let text = &text[..region.end];
        let (mut offset, mut element, mut sensitive_name) = (region.start, &b""[..], None);
        // The name for the next `<value>`, from a sensitive parent or a preceding `<name>`.
        let mut pending_name = None;
        while offset < text.len() {
            let tag_start =
                memchr::memchr(b'<', &text[offset..]).map_or(text.len(), |next| offset + next);
            self.scan_markup_content(sensitive_name, text, offset..tag_start, Some(Escape::Entity));
            match (element, text[offset..tag_start].trim_ascii()) {
                (_, b"") => pending_name = sensitive_name.or(pending_name),
                (_, name) if is_name_element(element) => {
                    pending_name = (self.rule)(name).map(|sensitivity| (name, sensitivity));
                }
                _ => pending_name = None,
            }
            let rest = &text[tag_start..];
            if rest.starts_with(b"<![CDATA[") {
                let end = find_or_end(text, tag_start, b"]]>");
                self.scan_markup_content(
                    sensitive_name,
                    text,
                    tag_start + b"<![CDATA[".len()..end,
                    None,
                );
                offset = end + 3;
            } else if rest.get(1).is_some_and(|&byte| byte.is_ascii_alphabetic() || byte > 0x7f) {
                element = &text[tag_start + 1..skip_while(text, tag_start + 1, is_name_byte)];
                (offset, sensitive_name) = self.scan_tag(text, tag_start + 1);
                let inherited = pending_name.take().filter(|_| VALUE_ELEMENTS.contains(&element));
                sensitive_name = inherited.or(sensitive_name);
            } else {
                // The text of a name element stays pending after that element's end tag.
                pending_name =
                    pending_name.filter(|_| sensitive_name.is_none() || is_name_element(element));
                let is_end_tag = rest.starts_with(b"</");
                offset = if is_end_tag {
                    skip_while(text, tag_start + 2, is_name_byte)
                } else {
                    tag_start + 1
                };
                offset += usize::from(is_end_tag && text.get(offset) == Some(&b'>'));
                (element, sensitive_name) = (b"", None);
            }
        }
    }

    fn scan_markup_content(
        &mut self,
        sensitive_name: SensitiveName,
        text: &[u8],
        range: Range<usize>,
        escape: Option<Escape>,
    ) {
        let start = skip_whitespace(&text[..range.end], range.start);
        let range = start..start + text[start..range.end].trim_ascii_end().len();
        match sensitive_name {
            Some((name, sensitivity)) => self.add_field(name, sensitivity, text, range, escape),
            None => self.scan_nested(text, range, escape),
        }
    }

    /// Scans the tag whose name is at `start`. Returns its end offset and its content's name.
    fn scan_tag<'t>(&mut self, text: &'t [u8], start: usize) -> (usize, SensitiveName<'t>) {
        let mut offset = skip_while(text, start, is_name_byte);
        let element = &text[start..offset];
        let mut sensitive_name = (self.rule)(element).map(|sensitivity| (element, sensitivity));
        let mut value = None;
        loop {
            offset = skip_while(text, offset, |byte| {
                !is_name_byte(byte) && byte != b'>' && byte != b'<'
            });
            let name = &text[offset..skip_while(text, offset, is_name_byte)];
            if name.is_empty() {
                break;
            }
            offset = skip_whitespace(text, offset + name.len());
            if text.get(offset) != Some(&b'=') {
                continue;
            }
            let range;
            (range, offset) = parse_attribute_value(text, skip_whitespace(text, offset + 1));
            let has_name = |word: &str| name.eq_ignore_ascii_case(word.as_bytes());
            let raw_value = &text[range.clone()];
            if has_name("value") || has_name("content") {
                value = Some(range);
            } else if has_name("name") || has_name("key") {
                sensitive_name = (self.rule)(raw_value)
                    .map(|sensitivity| (raw_value, sensitivity))
                    .or(sensitive_name);
            } else if has_name("type") && raw_value.eq_ignore_ascii_case(b"password") {
                sensitive_name =
                    sensitive_name.or_else(|| Some((raw_value, (self.rule)(raw_value)?)));
            } else {
                let attribute_name = (self.rule)(name).map(|sensitivity| (name, sensitivity));
                self.scan_markup_content(attribute_name, text, range, Some(Escape::Entity));
            }
        }
        let has_name = |word: &[u8]| element.eq_ignore_ascii_case(word);
        let is_empty =
            value.is_some() || text[offset - 1] == b'/' || has_name(b"input") || has_name(b"meta");
        if let Some(range) = value {
            self.scan_markup_content(sensitive_name, text, range, Some(Escape::Entity));
        }
        let end = offset + usize::from(text.get(offset) == Some(&b'>'));
        if has_name(b"script") && text[offset - 1] != b'/' {
            let script = end..find_or_end(text, end, b"</");
            self.scan_json(text, script.clone());
            return (script.end, None);
        }
        (
            end,
            sensitive_name
                .filter(|_| !is_empty && !ELEMENTS_WITH_UNNAMED_CONTENT.into_iter().any(has_name)),
        )
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte > b' ' && !matches!(byte, b'>' | b'/' | b'=' | b'<')
}

fn is_name_element(element: &[u8]) -> bool {
    matches!(element, b"name" | b"Name" | b"key")
}

/// Returns the range of the attribute value at `start`, without quotes, and the offset after it.
fn parse_attribute_value(text: &[u8], start: usize) -> (Range<usize>, usize) {
    match text.get(start) {
        Some(&quote @ (b'"' | b'\'')) => {
            let end = skip_while(text, start + 1, |byte| byte != quote);
            (start + 1..end, text.len().min(end + 1))
        }
        _ => {
            let end = skip_while(text, start, |byte| byte > b' ' && byte != b'>');
            (start..end, end)
        }
    }
}

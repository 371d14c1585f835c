//! Scans the parts of a multipart body.

use std::ops::Range;

use super::{FieldScanner, MAX_NESTING, find_or_end};
use crate::formats::http::get_media_parameter;

impl FieldScanner<'_> {
    pub(super) fn scan_multipart(&mut self, content_type: &str, text: &[u8], part: Range<usize>) {
        let text = &text[..part.end];
        let Some(boundary) = get_media_parameter(content_type, "boundary") else { return };
        let delimiter = format!("\n--{boundary}").into_bytes();
        let mut offset = find_or_end(text, part.start, &delimiter[1..]);
        while offset < text.len() && self.depth < MAX_NESTING {
            let next = find_or_end(text, offset + 1, &delimiter);
            let end = next - usize::from(text[..next].ends_with(b"\r"));
            self.depth += 1;
            self.scan_part(&text[..end], offset);
            self.depth -= 1;
            offset = next + 1;
        }
    }

    /// Scans the part that extends from the delimiter at `offset` to the end of `text`.
    fn scan_part(&mut self, text: &[u8], mut offset: usize) {
        let (mut name, mut content_type) = (None, String::new());
        for line in text[offset..].split_inclusive(|&byte| byte == b'\n') {
            offset += line.len();
            let line = String::from_utf8_lossy(line.trim_ascii());
            match line.split_once(':') {
                Some((header, value)) if header.eq_ignore_ascii_case("content-disposition") => {
                    name = get_media_parameter(value, "name").map(str::to_owned);
                }
                Some((header, value)) if header.eq_ignore_ascii_case("content-type") => {
                    content_type = value.to_owned();
                }
                None if line.is_empty() => break,
                _ => {}
            }
        }
        let name = name.unwrap_or_default().into_bytes();
        match (self.rule)(&name) {
            Some(sensitivity) => self.add_field(&name, sensitivity, text, offset..text.len(), None),
            None => self.scan_body(&content_type, text, offset..text.len()),
        }
    }
}

//! Finds the values and byte ranges of fields with sensitive names.
//!
//! The scanners are lenient, so that a truncated or mislabelled body is still redacted.

mod graphql;
mod header;
mod json;
mod markup;
mod multipart;
mod pairs;
mod value_patterns;
mod webhooks;
mod yaml;

use std::ops::Range;

pub use header::{find_credential_range, parse_cookies, parse_set_cookies};
pub use pairs::URL_PASSWORD;
pub use value_patterns::{KEY_PREFIXES, has_known_token_format, is_token};

use super::REDACTED;
use super::escapes::Escape;
use super::names::Sensitivity;
use super::spans::{starts_like_json, strip_bom};

/// Maximum depth of nested documents, such as JSON in a form in a multipart body.
const MAX_NESTING: usize = 4;

pub type SensitivityRule<'a> = &'a dyn Fn(&[u8]) -> Option<Sensitivity>;

pub struct SensitiveField {
    pub name: Vec<u8>,
    /// Decoded, and never empty.
    pub value: Vec<u8>,
    /// The range of the encoded value, excluding quotes.
    pub range: Range<usize>,
    pub sensitivity: Sensitivity,
    /// The value is unquoted, like a number, so a replacement string needs quotes.
    pub is_unquoted: bool,
    /// The escapes to apply to a replacement value, innermost first.
    pub escapes: Vec<Escape>,
}

impl SensitiveField {
    /// Escapes `text` for use as this field's value.
    pub fn encode(&self, text: &str) -> String {
        self.escapes.iter().fold(text.to_owned(), |text, escape| escape.encode(&text))
    }
}

/// Finds the fields in `body`, which may be any text if `content_type` is empty.
pub fn find_in_body(content_type: &str, body: &[u8], rule: SensitivityRule) -> Vec<SensitiveField> {
    let mut scanner = FieldScanner { rule, depth: 0, fields: Vec::new() };
    scanner.scan_body(content_type, body, 0..body.len());
    scanner.fields
}

/// Finds the fields in the query and fragment of `url`, and tokens among its path segments. `url`
/// may be only a path.
pub fn find_in_url(url: &[u8], rule: SensitivityRule) -> Vec<SensitiveField> {
    let mut scanner = FieldScanner { rule, depth: 0, fields: Vec::new() };
    let start = memchr::memchr2(b'?', b'#', url).map_or(url.len(), |offset| offset + 1);
    scanner.scan_url_passwords(url, 0..start);
    scanner.scan_webhooks(url, 0..start);
    let mut offset = 0;
    for segment in url[..start].split(|byte| b"/?#".contains(byte)) {
        if is_token(b"", segment) {
            scanner.scan_value_pattern(
                b"",
                url,
                offset..offset + segment.len(),
                Some(Escape::Percent),
            );
        }
        offset += segment.len() + 1;
    }
    scanner.scan_form(url, start..url.len(), b"&#");
    scanner.fields
}

/// Finds the fields in the path of `url`: `/a;jsessionid=ID`, and ASP.NET's `/(S(ID))/`.
pub fn find_path_parameters(url: &[u8], rule: SensitivityRule) -> Vec<SensitiveField> {
    let mut scanner = FieldScanner { rule, depth: 0, fields: Vec::new() };
    let path_end = memchr::memchr2(b'?', b'#', url).unwrap_or(url.len());
    let mut start = 0;
    for segment in url[..path_end].split(|byte| *byte == b'/') {
        let end = start + segment.len();
        if let [b'(', b'A'..=b'Z', b'(', .., b')', b')'] = segment {
            scanner.add_field(b"session", Sensitivity::Text, url, start + 3..end - 2, None);
        } else if let Some(offset) = memchr::memchr(b';', segment) {
            scanner.scan_form(url, start + offset + 1..end, b";");
        }
        start = end + 1;
    }
    scanner.fields
}

pub fn is_json_content_type(content_type: &str) -> bool {
    media_type_contains(content_type, "json")
}

fn media_type_contains(content_type: &str, word: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default().as_bytes();
    essence.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// Each `scan_*` method takes a text and the region to scan, and records ranges in the whole text.
struct FieldScanner<'a> {
    rule: SensitivityRule<'a>,
    depth: usize,
    fields: Vec<SensitiveField>,
}

impl FieldScanner<'_> {
    fn scan_body(&mut self, content_type: &str, text: &[u8], region: Range<usize>) {
        let content = strip_bom(&text[region.clone()]).trim_ascii_start();
        // A `Link` header starts with a URL in angle brackets.
        let is_link = content.starts_with(b"</") || content.starts_with(b"<http");
        if graphql::is_graphql(content) {
            self.scan_graphql(text, region.clone());
        }
        self.scan_url_passwords(text, region.clone());
        self.scan_webhooks(text, region.clone());
        if media_type_contains(content_type, "yaml") {
            self.scan_yaml(text, region.clone());
        }
        let content_type = if starts_like_json(content) { "" } else { content_type };
        if media_type_contains(content_type, "multipart/") {
            self.scan_multipart(content_type, text, region);
        } else if (content.starts_with(b"<") && !is_link)
            || media_type_contains(content_type, "html")
            || media_type_contains(content_type, "xml")
        {
            self.scan_markup(text, region);
        } else if media_type_contains(content_type, "urlencoded") {
            self.scan_form(text, region, b"&");
        } else {
            self.scan_json(text, region.clone());
            self.scan_inline_pairs(text, region);
        }
    }

    fn add_field(
        &mut self,
        name: &[u8],
        sensitivity: Sensitivity,
        text: &[u8],
        range: Range<usize>,
        escape: Option<Escape>,
    ) {
        let raw_value = &text[range.clone()];
        if sensitivity == Sensitivity::IfMasked && !is_masked(raw_value) {
            self.scan_nested(text, range, escape);
        } else if !raw_value.is_empty() {
            let value =
                escape.map_or_else(|| raw_value.to_vec(), |escape| escape.unescape(raw_value));
            let escapes = escape.into_iter().collect();
            let name = truncate_name(name).to_vec();
            self.fields.push(SensitiveField {
                name,
                value,
                range,
                sensitivity,
                is_unquoted: false,
                escapes,
            });
        }
    }

    fn add_number_field(&mut self, name: &[u8], text: &[u8], range: Range<usize>) {
        let (name, value) = (truncate_name(name).to_vec(), text[range.clone()].to_vec());
        let (sensitivity, escapes) = (Sensitivity::Everything, Vec::new());
        self.fields.push(SensitiveField {
            name,
            value,
            range,
            sensitivity,
            is_unquoted: true,
            escapes,
        });
    }

    /// Scans the value of a non-sensitive field as a nested document.
    fn scan_nested(&mut self, text: &[u8], range: Range<usize>, escape: Option<Escape>) {
        let raw_value = &text[range.clone()];
        let is_field_syntax = |byte: &u8| matches!(byte, b'=' | b'"' | b'%' | b'<' | b'&' | b'(');
        if self.depth == MAX_NESTING || !raw_value.iter().any(is_field_syntax) {
            return;
        }
        let with_spaces;
        let raw_value = if escape == Some(Escape::Percent) {
            with_spaces = pairs::decode_plus_signs(raw_value);
            &with_spaces
        } else {
            raw_value
        };
        let decoded = escape.and_then(|escape| escape.decode(raw_value));
        let unescaped = decoded.as_ref().map_or(raw_value, |decoded| &decoded.bytes);
        let first_new = self.fields.len();
        self.depth += 1;
        self.scan_body("", unescaped, 0..unescaped.len());
        self.depth -= 1;
        for field in &mut self.fields[first_new..] {
            let field_range = field.range.clone();
            let field_range = decoded
                .as_ref()
                .map_or(field_range.clone(), |decoded| decoded.to_source_range(field_range));
            field.range = range.start + field_range.start..range.start + field_range.end;
            field.escapes.extend(escape);
        }
    }
}

/// Bounds the length of `name`, which is copied for every item of a list.
fn truncate_name(name: &[u8]) -> &[u8] {
    &name[name.len().saturating_sub(128)..]
}

fn is_masked(raw_value: &[u8]) -> bool {
    raw_value.len() <= 3 * REDACTED.len()
        && Escape::Percent.unescape(raw_value) == REDACTED.as_bytes()
}

/// Returns the first offset from `start` whose byte does not satisfy `predicate`.
fn skip_while(text: &[u8], start: usize, predicate: impl Fn(u8) -> bool) -> usize {
    let rest = text.get(start..).unwrap_or_default();
    start + rest.iter().take_while(|&&byte| predicate(byte)).count()
}

fn skip_whitespace(text: &[u8], start: usize) -> usize {
    skip_while(text, start, |byte| byte.is_ascii_whitespace())
}

fn skip_number(text: &[u8], start: usize) -> usize {
    skip_while(text, start, |byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'))
}

/// Returns the offset of the next `needle` from `start`, or the length of `text`.
fn find_or_end(text: &[u8], start: usize, needle: &[u8]) -> usize {
    let position = text.get(start..).and_then(|rest| memchr::memmem::find(rest, needle));
    position.map_or(text.len(), |offset| start + offset)
}

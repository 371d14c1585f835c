//! Escapes values interpolated into a text body, according to its content type.

use std::borrow::Cow;

use super::MediaKind;

const CDATA_START: &str = "<![CDATA[";
const CDATA_END: &str = "]]>";

#[derive(Clone, Copy)]
pub struct BodyEscaper {
    kind: MediaKind,
    /// The body so far ends inside a JSON string or a CDATA section.
    is_quoted: bool,
}

impl BodyEscaper {
    pub fn new(content_type: Option<&str>) -> Self {
        Self { kind: MediaKind::detect(content_type, &[]), is_quoted: false }
    }

    /// Updates the quoting state for `literal`, a part of the body that is not interpolated.
    pub fn consume_literal(&mut self, literal: &str) {
        if self.kind == MediaKind::Json {
            let mut bytes = literal.bytes();
            while let Some(byte) = bytes.next() {
                match byte {
                    b'\\' => _ = bytes.next(),
                    b'"' => self.is_quoted = !self.is_quoted,
                    _ => {}
                }
            }
        } else {
            let (start, end) = (literal.rfind(CDATA_START), literal.rfind(CDATA_END));
            self.is_quoted = start > end || (self.is_quoted && end.is_none());
        }
    }

    /// Returns `None` if `value` is outside a string in a JSON body and is not valid JSON itself.
    pub fn escape(self, value: &str) -> Option<Cow<'_, str>> {
        let may_end_cdata =
            || value.contains(CDATA_END) || value.ends_with(']') || value.starts_with([']', '>']);
        Some(match (self.kind, self.is_quoted) {
            (MediaKind::Json, true) => escape_json(value).into(),
            (MediaKind::Json, false) => {
                serde_json::from_str::<serde::de::IgnoredAny>(value).ok()?;
                value.into()
            }
            (MediaKind::Xml, true) if may_end_cdata() => {
                [CDATA_END, &html_escape::encode_text(value), CDATA_START].concat().into()
            }
            (MediaKind::Xml, false) | (MediaKind::Html, _) => {
                html_escape::encode_quoted_attribute(value)
            }
            (MediaKind::Form, _) => {
                url::form_urlencoded::byte_serialize(value.as_bytes()).collect()
            }
            _ => value.into(),
        })
    }
}

/// Escapes `text` for a JSON string, without the surrounding quotes.
pub fn escape_json(text: &str) -> String {
    let quoted = crate::util::value::to_json(&crate::util::value::new_string(text));
    quoted[1..quoted.len() - 1].to_owned()
}

//! Decodes bodies and dispatches their comparison by media type.

use std::borrow::Cow;

use percent_encoding::percent_encode_byte;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::delta::{DeltaCollector, DiffLocation};
use super::fields::{self, Syntax};
use super::noise::{NoiseRules, Sides};
use super::origins::OriginNormalizer;
use super::{text, xml};
use crate::diff::{self, ChangeKind};
use crate::formats::http::{self, DecompressError, Headers, MediaKind};
use crate::traffic::record::mask::{BodyTooLargeError, decompress_body};
use crate::traffic::report::Severity;
use crate::traffic::snapshot::Body;
use crate::util::value::Digest;

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub headers: &'a Headers,
    pub body: &'a Body,
}

#[derive(PartialEq)]
pub(super) enum Content<'a> {
    Empty,
    /// JSON, or a URL-encoded form converted to a JSON object.
    Json(Cow<'a, str>),
    Xml {
        json: String,
        text: Cow<'a, str>,
    },
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    /// The decompression error message.
    Corrupt(String),
}

impl<'a> Message<'a> {
    fn get_header(&self, name: &str) -> &'a str {
        self.headers.get(name).unwrap_or_default()
    }

    pub fn decompress(&self) -> Result<Cow<'a, [u8]>, DecompressError> {
        decompress_body(self.headers, self.body.bytes())
    }

    pub fn decode_content(
        &self,
        origins: &OriginNormalizer,
    ) -> Result<Content<'a>, BodyTooLargeError> {
        let bytes = match self.decompress() {
            Ok(bytes) if bytes.is_empty() => return Ok(Content::Empty),
            Ok(bytes) => bytes,
            Err(DecompressError::TooLarge) => return Err(BodyTooLargeError),
            Err(error) => return Ok(Content::Corrupt(error.to_string())),
        };
        if let (Body::Json(json), Cow::Borrowed(_)) = (self.body, &bytes) {
            return Ok(Content::Json(origins.normalize(json.get().into())));
        }
        let content_type = self.headers.get("content-type");
        let kind = MediaKind::detect(content_type, &bytes);
        if kind == MediaKind::Binary {
            return Ok(Content::Binary(bytes));
        }
        let text = origins.normalize(match bytes {
            _ if kind == MediaKind::Multipart => self.normalize_boundary(&bytes).into(),
            Cow::Borrowed(bytes) => decode_body_text(bytes, content_type),
            Cow::Owned(bytes) => decode_body_text(&bytes, content_type).into_owned().into(),
        });
        let start = text.trim_ascii_start();
        if (kind == MediaKind::Json || start.starts_with(['{', '[']))
            && let Ok(json) = serde_json::from_str::<&RawValue>(&text)
        {
            return Ok(Content::Json(json.get().to_owned().into()));
        }
        let is_xml =
            kind == MediaKind::Xml || (kind == MediaKind::Text && start.starts_with("<?xml"));
        Ok(match is_xml.then(|| xml::to_json(&text)).flatten() {
            Some(json) => Content::Xml { json, text },
            None if kind == MediaKind::Form => Content::Json(form_to_json(&text).into()),
            None => Content::Text(text),
        })
    }

    fn normalize_boundary(&self, bytes: &[u8]) -> String {
        let text = escape_invalid_utf8(bytes);
        match http::get_media_parameter(self.get_header("content-type"), "boundary") {
            Some(boundary) => text.replace(&format!("--{boundary}"), "--{boundary}"),
            None => text,
        }
    }
}

fn decode_body_text<'a>(bytes: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    match http::detect_body_encoding(bytes, content_type).decode(bytes) {
        (_, encoding, true) if encoding == encoding_rs::UTF_8 => escape_invalid_utf8(bytes).into(),
        (text, ..) => text,
    }
}

/// Percent-encodes invalid UTF-8 bytes, as in `%E9`, so that changes to them are detected.
fn escape_invalid_utf8(bytes: &[u8]) -> String {
    let parts = bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = chunk.invalid().iter().map(|&byte| percent_encode_byte(byte));
        [chunk.valid()].into_iter().chain(invalid)
    });
    parts.collect()
}

fn form_to_json(form: &str) -> String {
    let mut fields = Map::new();
    for (name, value) in url::form_urlencoded::parse(form.as_bytes()) {
        match fields.get_mut(&*name) {
            None => drop(fields.insert(name.into_owned(), value.into())),
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = Value::Array(vec![first.take(), value.into()]),
        }
    }
    Value::Object(fields).to_string()
}

impl Content<'_> {
    /// Renders the content as JSON text. Returns `None` for an empty body.
    pub fn render_json(&self) -> Option<String> {
        match self {
            Self::Empty => None,
            Self::Json(json) => Some(json.to_string()),
            Self::Xml { text, .. } | Self::Text(text) => Some(diff::to_json_string(text)),
            Self::Binary(bytes) => {
                let digest = Digest::compute(bytes).to_hex();
                Some(diff::to_json_string(&format!(
                    "<{} bytes, blake3 {}>",
                    bytes.len(),
                    &digest[..8]
                )))
            }
            Self::Corrupt(reason) => Some(diff::to_json_string(&format!("<{reason}>"))),
        }
    }

    fn as_json(&self) -> Option<&str> {
        if let Self::Json(json) = self { Some(json) } else { None }
    }

    fn as_xml(&self) -> Option<&str> {
        if let Self::Xml { json, .. } = self { Some(json) } else { None }
    }

    fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

pub(super) fn compare_bodies(
    messages: &Sides<Message>,
    origins: &OriginNormalizer,
    noise: NoiseRules,
    deltas: &mut DeltaCollector,
) -> Result<(), BodyTooLargeError> {
    let Sides { before, after, baseline_repeats } = messages;
    let is_header_equal = |name: &&str| before.get_header(name) == after.get_header(name);
    if before.body.bytes() == after.body.bytes()
        && ["content-encoding", "content-type"].iter().all(is_header_equal)
    {
        return Ok(());
    }
    let contents = Sides {
        before: before.decode_content(origins)?,
        after: after.decode_content(origins)?,
        baseline_repeats: baseline_repeats
            .iter()
            .filter_map(|message| message.decode_content(origins).ok())
            .collect(),
    };
    if let Some(bodies) = contents.filter_map(Content::as_json) {
        fields::compare_fields(&bodies, Syntax::Json, noise, deltas);
    } else if let Some(bodies) = contents.filter_map(Content::as_xml) {
        fields::compare_fields(&bodies, Syntax::Xml, noise, deltas);
    } else if let Some(texts) = contents.filter_map(Content::as_text) {
        text::compare_text(&texts, noise, deltas);
    } else if contents.before != contents.after {
        compare_opaque_bodies(&contents, deltas);
    }
    Ok(())
}

/// Compares binary bodies, or bodies of different types, as single values.
fn compare_opaque_bodies(
    Sides { before, after, baseline_repeats: repeats }: &Sides<Content>,
    deltas: &mut DeltaCollector,
) {
    let has_candidate_type =
        |other: &Content| std::mem::discriminant(other) == std::mem::discriminant(after);
    if repeats.iter().any(|repeats| repeats != before && has_candidate_type(repeats)) {
        return deltas.record_noise(&DiffLocation::Body(None));
    }
    let severity = match (before, after) {
        (Content::Json(_) | Content::Xml { .. }, _) | (_, Content::Corrupt(_) | Content::Empty) => {
            Severity::Breaking
        }
        _ => Severity::Behavior,
    };
    deltas.add(
        DiffLocation::Body(None),
        (ChangeKind::BodyChanged, severity),
        [before, after].map(Content::render_json),
    );
}

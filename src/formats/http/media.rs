//! Detects the media type and character encoding of a body, and decodes its text.

use std::borrow::Cow;
use std::sync::LazyLock;

use bytes::Bytes;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaKind {
    Json,
    Html,
    Xml,
    /// `application/x-www-form-urlencoded`.
    Form,
    Multipart,
    Text,
    Binary,
}

impl MediaKind {
    /// Classifies a body by `content_type`. If that is not a known text type, sniffs the start of
    /// `body`, since text is often served as `application/octet-stream`.
    pub fn detect(content_type: Option<&str>, body: &[u8]) -> Self {
        content_type.and_then(Self::from_content_type).unwrap_or_else(|| Self::sniff(body))
    }

    /// Whether the entire body is text. A multipart body may contain both text and binary parts.
    pub fn is_text(self) -> bool {
        !matches!(self, Self::Binary | Self::Multipart)
    }

    pub(super) fn from_content_type(content_type: &str) -> Option<Self> {
        let essence = content_type.split([';', ',']).next()?.trim().to_ascii_lowercase();
        let (main_type, subtype) = essence.split_once('/').unwrap_or(("", &essence));
        Some(match (main_type, subtype, subtype.rsplit('+').next()?) {
            (_, _, "json") => Self::Json,
            _ if is_json_subtype(subtype) => Self::Json,
            (_, "html" | "xhtml+xml", _) => Self::Html,
            (_, _, "xml") => Self::Xml,
            (_, "x-www-form-urlencoded", _) => Self::Form,
            ("multipart", ..) => Self::Multipart,
            ("text", ..) | (_, "javascript" | "csv" | "x-ndjson", _) | (.., "yaml") => Self::Text,
            _ => return None,
        })
    }

    fn sniff(body: &[u8]) -> Self {
        const SNIFFED_BYTES: usize = 8192;
        let prefix = &body[..body.len().min(SNIFFED_BYTES)];
        let is_control = |byte: &u8| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f);
        let is_text = Encoding::for_bom(prefix).is_some()
            || !(prefix.starts_with(b"%PDF-") || prefix.iter().any(is_control));
        if is_text { Self::Text } else { Self::Binary }
    }
}

/// Whether `subtype` is JSON without the `+json` suffix. Excludes streams of values, such as
/// `x-ndjson` and `json-seq`.
fn is_json_subtype(subtype: &str) -> bool {
    matches!(subtype, "x-json" | "json-rpc" | "jsonrequest" | "csp-report")
        || subtype.starts_with("x-amz-json-")
        || subtype.starts_with("json+")
        || subtype.ends_with(".json")
}

/// Returns the unquoted parameter `name` of `content_type`, such as `charset` or `boundary`.
pub fn get_media_parameter<'a>(content_type: &'a str, name: &str) -> Option<&'a str> {
    let mut parameters =
        content_type.split(';').skip(1).filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// Determines the encoding from, in order of precedence: the byte order mark, the `charset`
/// parameter, the document's declaration, and heuristic detection.
pub fn detect_body_encoding(body: &[u8], content_type: Option<&str>) -> &'static Encoding {
    let content_type = content_type.unwrap_or_default();
    let charset = || Encoding::for_label(get_media_parameter(content_type, "charset")?.as_bytes());
    let in_document = || match MediaKind::from_content_type(content_type) {
        Some(MediaKind::Json) => None,
        // A template's `<meta charset=utf-8>` is often wrong, so UTF-8 is detected from the bytes.
        Some(MediaKind::Html) | None => find_meta_charset(body)
            .filter(|meta_encoding| *meta_encoding != UTF_8)
            .or_else(|| xmldecl::parse(body)),
        Some(_) => xmldecl::parse(body),
    };
    let bom_encoding = Encoding::for_bom(body).map(|(encoding, _)| encoding);
    bom_encoding.or_else(charset).or_else(in_document).unwrap_or_else(|| guess_encoding(body))
}

/// Finds a `<meta>` charset declaration in the first 1,024 bytes, as browsers do.
fn find_meta_charset(body: &[u8]) -> Option<&'static Encoding> {
    static META: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)<meta\s[^>]*?charset\s*=\s*["']?\s*([\w:.-]+)"#)
            .expect("the pattern is valid")
    });
    let mut declarations = META.captures_iter(&body[..body.len().min(1024)]);
    // A page with an ASCII declaration is not UTF-16, even if it declares that.
    declarations
        .find_map(|captures| Encoding::for_label(&captures[1]))
        .map(Encoding::output_encoding)
}

fn guess_encoding(body: &[u8]) -> &'static Encoding {
    /// The number of bytes that the slow detector reads, starting at the first line that is not
    /// UTF-8.
    const DETECTION_BYTES: usize = 1 << 18;
    let valid_length = Encoding::utf8_valid_up_to(body);
    if valid_length == body.len() {
        return UTF_8;
    }
    let start = memchr::memrchr(b'\n', &body[..valid_length]).unwrap_or(0);
    let end = body.len().min(valid_length + DETECTION_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&body[start..end], end == body.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Decodes `body` and removes its byte order mark. Does not copy UTF-8.
pub fn decode_text<'a>(body: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    detect_body_encoding(body, content_type).decode(body).0
}

/// Like [`decode_text`], but returns `Bytes` that share the buffer of `body` if possible.
pub fn decode_to_utf8(body: &Bytes, content_type: Option<&str>) -> Bytes {
    crate::util::text::share_bytes(body, decode_text(body, content_type))
}

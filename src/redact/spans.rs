//! Byte ranges to redact, and their replacement without breaking the surrounding syntax.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::escapes::Escape;

/// If a value has several labels, the smallest one is used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub origin: SecretOrigin,
    pub name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretOrigin {
    Declared,
    Captured,
    /// The field that contains the value in the current text.
    CurrentField,
    /// A cookie or field in an earlier text.
    Learned,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub label: Label,
}

impl Span {
    pub fn new(range: Range<usize>, label: Label) -> Self {
        Self { range, label }
    }
}

/// Sorts `spans` and makes them disjoint. A span contained in another is dropped.
pub fn normalize_spans(spans: &mut Vec<Span>) {
    spans.sort_by(|a, b| {
        let sort_key = |span: &Span| (span.range.start, Reverse(span.range.end));
        sort_key(a).cmp(&sort_key(b)).then_with(|| a.label.cmp(&b.label))
    });
    spans.dedup_by(|next, previous| {
        if next.range.start < previous.range.end && next.label == previous.label {
            previous.range.end = previous.range.end.max(next.range.end);
        }
        next.range.start = next.range.start.max(previous.range.end);
        next.range.is_empty()
    });
}

/// Replaces each of the normalized `spans` in `text` with the bytes that `write` appends.
pub fn replace_spans<'a>(
    text: &'a [u8],
    spans: &[Span],
    mut write: impl FnMut(&Span, &mut Vec<u8>),
) -> Cow<'a, [u8]> {
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut output, mut copied_end) = (Vec::with_capacity(text.len()), 0);
    for span in spans {
        output.extend_from_slice(&text[copied_end..span.range.start]);
        write(span, &mut output);
        copied_end = span.range.end;
    }
    output.extend_from_slice(&text[copied_end..]);
    if output == text { Cow::Borrowed(text) } else { Cow::Owned(output) }
}

/// Converts `replaced`, the result of [`replace_spans`] on `original`, back to a string.
pub fn to_text<'a>(original: &'a str, replaced: Cow<'_, [u8]>) -> Cow<'a, str> {
    match replaced {
        Cow::Borrowed(_) => Cow::Borrowed(original),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// Whether `text` is JSON or JSON Lines. A top-level scalar counts only if `is_declared_json`.
pub fn is_json(text: &[u8], is_declared_json: bool) -> bool {
    let text = strip_bom(text);
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    (is_declared_json || starts_like_json(text)) && values.all(|value| value.is_ok())
}

pub fn starts_like_json(text: &[u8]) -> bool {
    matches!(strip_bom(text).trim_ascii_start().first(), Some(b'{' | b'['))
}

pub fn strip_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Returns the offset of the closing quote of the JSON string whose content starts at `start`.
/// Stops at the end of the line, so that an unbalanced quote affects only that line.
pub fn find_string_end(text: &[u8], start: usize) -> usize {
    let mut offset = start;
    while let Some(next) =
        text.get(offset..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest))
    {
        if text[offset + next] != b'\\' {
            return offset + next;
        }
        offset += next + 2;
    }
    text.len()
}

/// Returns the content range of each string in `json`.
pub fn find_string_ranges(
    json: &[u8],
    starts_in_string: bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut search_start = (!starts_in_string).then_some(0);
    std::iter::from_fn(move || {
        let start = match search_start {
            Some(offset) => offset + memchr::memchr(b'"', json.get(offset..)?)? + 1,
            None => 0,
        };
        let end = find_string_end(json, start);
        search_start = Some(end + 1);
        Some(start..end)
    })
}

/// Clips normalized `spans` to the strings of `json` and widens them to whole escapes, so that
/// numbers and syntax are preserved.
pub fn clip_to_strings(json: &[u8], starts_in_string: bool, spans: &mut Vec<Span>) {
    let mut clipped = Vec::new();
    let mut rest = &spans[..];
    for string in find_string_ranges(json, starts_in_string) {
        rest = &rest[rest.partition_point(|span| span.range.end <= string.start)..];
        let overlapping = &rest[..rest.partition_point(|span| span.range.start < string.end)];
        if rest.is_empty() {
            break;
        } else if overlapping.is_empty() || string.is_empty() {
            continue;
        }
        let mut offset = string.start;
        for span in overlapping {
            let start =
                find_escape_or_byte(json, &mut offset, span.range.start.max(string.start)).start;
            let end =
                find_escape_or_byte(json, &mut offset, span.range.end.min(string.end) - 1).end;
            clipped.push(Span::new(start..end, span.label.clone()));
        }
    }
    *spans = clipped;
    normalize_spans(spans);
}

/// Returns the range of the escape or single byte that contains `target`. `offset` is a cursor at
/// the start of an earlier one, and is advanced.
pub fn find_escape_or_byte(json: &[u8], offset: &mut usize, target: usize) -> Range<usize> {
    while let Some(next) = json.get(*offset..=target).and_then(|part| memchr::memchr(b'\\', part)) {
        *offset += next;
        let escape = Escape::Backslash
            .parse_at(json, *offset, &mut Vec::new())
            .unwrap_or(*offset..*offset + 1);
        if escape.end > target {
            return escape;
        }
        *offset = escape.end;
    }
    *offset = target.max(*offset);
    target..target + 1
}

//! Splits valid JSON text one level at a time, so that equal subtrees are never parsed.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::util::value::{MAX_DEPTH, canonicalize_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JsonType {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

impl JsonType {
    pub fn from_json(json: &str) -> Self {
        match json.as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') | None => Self::Null,
            Some(_) => Self::Number,
        }
    }
}

/// Decodes a JSON string. A string with a lone surrogate keeps its escapes.
pub fn decode_string(json: &str) -> Cow<'_, str> {
    let inner = json.get(1..json.len().saturating_sub(1)).unwrap_or_default();
    match inner.as_bytes().contains(&b'\\') {
        true => serde_json::from_str(json).map_or(json.into(), Cow::Owned),
        false => inner.into(),
    }
}

/// Returns the canonical form of a string or number. Other values are returned unchanged.
pub(super) fn canonicalize_scalar(json: &str) -> Cow<'_, str> {
    match JsonType::from_json(json) {
        JsonType::String => decode_string(json),
        JsonType::Number => canonicalize_number(json),
        _ => json.into(),
    }
}

/// Returns the members of `object`, including duplicate keys. A value that equals the one at the
/// same index of `hint` is found much faster.
pub(super) fn split_members<'a>(object: &'a str, hint: &[Member]) -> Vec<Member<'a>> {
    let mut members = Vec::with_capacity(hint.len().max(8));
    let mut rest = &object[1..];
    while let Some(key) = next_value(&mut rest, None) {
        let hint = hint.get(members.len()).map(|(_, value)| *value);
        members.extend(next_value(&mut rest, hint).map(|value| (decode_string(key), value)));
    }
    members
}

pub(super) fn split_items<'a>(array: &'a str, hint: &[&str]) -> Vec<&'a str> {
    let mut items = Vec::with_capacity(hint.len());
    let mut rest = &array[1..];
    while let Some(item) = next_value(&mut rest, hint.get(items.len()).copied()) {
        items.push(item);
    }
    items
}

fn next_value<'a>(rest: &mut &'a str, hint: Option<&str>) -> Option<&'a str> {
    let is_separator = |byte: u8| byte <= b' ' || byte == b',' || byte == b':';
    let text = &rest[rest.bytes().position(|byte| !is_separator(byte))?..];
    let bytes = text.as_bytes();
    let length = match (bytes[0], hint) {
        (b']' | b'}', _) => return None,
        (b'"' | b'[' | b'{', Some(hint)) if text.starts_with(hint) => hint.len(),
        (b'"', _) => find_string_end(bytes, 1),
        (b'[' | b'{', _) => find_container_end(bytes),
        _ => bytes.iter().position(|&byte| is_separator(byte) || byte == b']' || byte == b'}')?,
    };
    let value;
    (value, *rest) = text.split_at_checked(length)?;
    Some(value)
}

/// Most JSON strings are short, and on those this loop is over twice as fast as `memchr`.
fn find_string_end(bytes: &[u8], mut offset: usize) -> usize {
    while let Some(&byte) = bytes.get(offset) {
        offset += 1;
        match byte {
            b'"' => break,
            b'\\' => offset += 1,
            _ => {}
        }
    }
    offset
}

fn find_container_end(bytes: &[u8]) -> usize {
    let (mut offset, mut depth) = (1, 1_usize);
    while let Some(&byte) = bytes.get(offset) {
        offset += 1;
        match byte {
            b'"' => offset = find_string_end(bytes, offset),
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    offset
}

/// Semantically equal values have equal hashes. Hashes only propose pairs, which are then compared
/// in full.
pub(super) fn hash_json(json: &str, depth: usize) -> u64 {
    let hasher = FixedState::default();
    match JsonType::from_json(json) {
        JsonType::Array if depth < MAX_DEPTH => (split_items(json, &[]).iter())
            .fold(1, |sum, item| hasher.hash_one((sum, hash_json(item, depth + 1)))),
        JsonType::Object if depth < MAX_DEPTH => (split_members(json, &[]).iter())
            .map(|(key, value)| hasher.hash_one((key, hash_json(value, depth + 1))))
            .fold(2, u64::wrapping_add),
        kind => hasher.hash_one((kind, canonicalize_scalar(json))),
    }
}

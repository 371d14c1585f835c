//! Serializes a value as JSON: compact, indented, or in the canonical form used for digests.

use std::borrow::Cow;

use super::{Num, Value};

#[derive(Clone, Copy, PartialEq)]
enum JsonStyle {
    Compact,
    Canonical,
    Indented(usize),
}

pub fn to_json(value: &Value) -> String {
    serialize_with_style(value, JsonStyle::Compact)
}

pub fn to_pretty_json(value: &Value) -> String {
    serialize_with_style(value, JsonStyle::Indented(0))
}

/// Serializes as compact JSON with keys in byte order and numbers in canonical form.
pub fn to_canonical_json(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    write_value(&mut out, value, JsonStyle::Canonical);
    out
}

pub fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory succeeds");
}

/// The text of a decimal number, split but not validated.
pub struct NumberParts<'t> {
    /// `-` or empty.
    pub sign: &'static str,
    pub integer_part: &'t str,
    pub fraction: &'t str,
    /// `0` if the text has none.
    pub exponent: &'t str,
}

impl<'t> NumberParts<'t> {
    pub fn split(text: &'t str) -> Self {
        let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Self { sign, integer_part, fraction, exponent }
    }
}

/// Returns the canonical form of a JSON number: no exponent if at most 64 zeros replace it, no
/// leading or trailing zeros, and no sign on zero. Equal numbers produce equal text.
pub fn canonicalize_number(text: &str) -> Cow<'_, str> {
    const MAX_ZEROS: i128 = 64;
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.ends_with('0') && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.into();
    }
    let NumberParts { sign, integer_part, fraction, exponent } = NumberParts::split(text);
    let Ok(exponent) = exponent.parse::<i64>() else {
        return text.into();
    };
    let padded = [integer_part, fraction].concat();
    let unpadded_right = padded.trim_end_matches('0');
    let digits = unpadded_right.trim_start_matches('0');
    // The number is `digits` times ten to the power of `scale`.
    let scale = i128::from(exponent) + integer_part.len() as i128 - unpadded_right.len() as i128;
    let point = digits.len() as i128 + scale;
    let zeros = |count: i128| "0".repeat(count as usize);
    Cow::Owned(if digits.is_empty() {
        "0".to_owned()
    } else if scale > MAX_ZEROS || point < -MAX_ZEROS {
        format!("{sign}{digits}e{scale}")
    } else if scale >= 0 {
        format!("{sign}{digits}{}", zeros(scale))
    } else if point > 0 {
        let (integer_part, fraction) = digits.split_at(point as usize);
        format!("{sign}{integer_part}.{fraction}")
    } else {
        format!("{sign}0.{}{digits}", zeros(-point))
    })
}

fn serialize_with_style(value: &Value, style: JsonStyle) -> String {
    let mut out = Vec::new();
    write_value(&mut out, value, style);
    String::from_utf8(out).expect("JSON is written as UTF-8")
}

fn write_value(out: &mut Vec<u8>, value: &Value, style: JsonStyle) {
    match value {
        Value::Null => out.extend(b"null"),
        Value::Bool(true) => out.extend(b"true"),
        Value::Bool(false) => out.extend(b"false"),
        Value::Num(number) => write_number(out, number, style),
        Value::TStr(bytes) | Value::BStr(bytes) => match str::from_utf8(bytes) {
            Ok(text) => write_string(out, text),
            Err(_) => write_string(out, &String::from_utf8_lossy(bytes)),
        },
        Value::Arr(items) => write_sequence(out, *b"[]", items.iter(), style, write_value),
        Value::Obj(members) if style == JsonStyle::Canonical => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            write_sequence(out, *b"{}", sorted.into_iter(), style, write_member);
        }
        Value::Obj(members) => write_sequence(out, *b"{}", members.iter(), style, write_member),
    }
}

fn write_member(out: &mut Vec<u8>, (key, value): (&Value, &Value), style: JsonStyle) {
    match key {
        Value::TStr(_) | Value::BStr(_) => write_value(out, key, style),
        _ => write_string(out, &to_json(key)),
    }
    out.push(b':');
    if matches!(style, JsonStyle::Indented(_)) {
        out.push(b' ');
    }
    write_value(out, value, style);
}

fn write_sequence<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl ExactSizeIterator<Item = T>,
    style: JsonStyle,
    write_item: impl Fn(&mut Vec<u8>, T, JsonStyle),
) {
    let item_style = match style {
        JsonStyle::Indented(depth) => JsonStyle::Indented(depth + 1),
        other => other,
    };
    let is_empty = items.len() == 0;
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        start_line(out, item_style);
        write_item(out, item, item_style);
    }
    if !is_empty {
        start_line(out, style);
    }
    out.push(close);
}

fn start_line(out: &mut Vec<u8>, style: JsonStyle) {
    if let JsonStyle::Indented(depth) = style {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth, b' ');
    }
}

fn write_number(out: &mut Vec<u8>, number: &Num, style: JsonStyle) {
    let text: Cow<str> = match number {
        Num::Int(integer) => return out.extend(itoa::Buffer::new().format(*integer).as_bytes()),
        Num::Float(float) if !float.is_finite() => return out.extend(b"null"),
        Num::Float(float) => canonicalize_number(&format!("{float:e}")).into_owned().into(),
        Num::BigInt(big) => big.to_string().into(),
        Num::Dec(text) => text.as_str().into(),
    };
    match style {
        JsonStyle::Canonical => out.extend(canonicalize_number(&text).as_bytes()),
        _ => out.extend(text.as_bytes()),
    }
}

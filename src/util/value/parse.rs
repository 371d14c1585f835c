//! Parses strict JSON. Strings share the input buffer where possible.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use hifijson::num::LexWrite as _;
use hifijson::str::LexAlloc as _;
use hifijson::token::{Expect, Lex as _};
use hifijson::{Error, SliceLexer};

use super::{Map, Num, Value};

/// The maximum nesting depth of arrays and objects in any value.
pub const MAX_DEPTH: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("{reason} at line {line}, column {column}")]
pub struct ParseError {
    pub reason: String,
    pub line: usize,
    pub column: usize,
    /// The text may be valid, but nests deeper than [`MAX_DEPTH`].
    pub is_too_deep: bool,
}

/// A lone surrogate, which JSON allows and UTF-8 does not, becomes U+FFFD.
pub fn parse(json: &Bytes) -> Result<Value, ParseError> {
    parse_well_formed(json).or_else(|error| match replace_lone_surrogates(json) {
        Cow::Owned(replaced) => parse_well_formed(&replaced.into()),
        Cow::Borrowed(_) => Err(error),
    })
}

/// `json` with `\ufffd` for each escape of an unpaired surrogate. No offset changes.
pub fn replace_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    const ESCAPE_BYTES: usize = 6;
    let read_code_unit = |offset: usize| {
        let digits = json.get(offset..offset + ESCAPE_BYTES)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut replaced, mut pair_end) = (Cow::Borrowed(json), 0);
    for offset in memchr::memmem::find_iter(json, br"\u") {
        let backslash_count =
            json[..offset].iter().rev().take_while(|byte| **byte == b'\\').count();
        if offset < pair_end || backslash_count % 2 == 1 {
            continue;
        }
        match read_code_unit(offset) {
            Some(0xd800..=0xdbff)
                if matches!(read_code_unit(offset + ESCAPE_BYTES), Some(0xdc00..=0xdfff)) =>
            {
                pair_end = offset + 2 * ESCAPE_BYTES;
            }
            Some(0xd800..=0xdfff) => {
                replaced.to_mut()[offset..][..ESCAPE_BYTES].copy_from_slice(br"\ufffd")
            }
            _ => {}
        }
    }
    replaced
}

fn parse_well_formed(json: &Bytes) -> Result<Value, ParseError> {
    let mut lexer = SliceLexer::new(json);
    let parsed = lexer
        .exactly_one(SliceLexer::ws_peek, |next, lexer| parse_value(json, MAX_DEPTH, next, lexer));
    parsed.map_err(|error| {
        let consumed = &json[..json.len() - lexer.as_slice().len()];
        let line_start = memchr::memrchr(b'\n', consumed).map_or(0, |offset| offset + 1);
        let is_too_deep = matches!(error, Error::Depth);
        ParseError {
            reason: match is_too_deep {
                true => format!("nesting over the limit of {MAX_DEPTH} levels"),
                false => error.to_string(),
            },
            line: memchr::memchr_iter(b'\n', consumed).count() + 1,
            column: String::from_utf8_lossy(&consumed[line_start..]).chars().count() + 1,
            is_too_deep,
        }
    })
}

/// Converts `text`, which must be a valid JSON number, preserving its notation.
pub fn parse_number(text: &str) -> Value {
    // Converting digits to a big integer takes quadratic time.
    const MAX_INTEGER_DIGITS: usize = 4096;
    let is_integer = text != "-0"
        && text.len() <= MAX_INTEGER_DIGITS
        && !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    let integer = is_integer.then(|| Num::from_str_radix(text, 10)).flatten();
    Value::Num(integer.unwrap_or_else(|| Num::Dec(Arc::new(text.to_owned()))))
}

fn parse_value(
    json: &Bytes,
    remaining_depth: usize,
    next: u8,
    lexer: &mut SliceLexer,
) -> Result<Value, Error> {
    match next {
        b'"' => parse_string(json, lexer.discarded()),
        b'0'..=b'9' | b'-' => Ok(parse_number(lexer.num_string().validated()?.0)),
        b'[' => {
            let remaining_depth = remaining_depth.checked_sub(1).ok_or(Error::Depth)?;
            let mut items = Vec::new();
            lexer.discarded().seq(b']', SliceLexer::ws_peek, |next, lexer| {
                items.push(parse_value(json, remaining_depth, next, lexer)?);
                Ok::<_, Error>(())
            })?;
            Ok(Value::Arr(items.into()))
        }
        b'{' => {
            let remaining_depth = remaining_depth.checked_sub(1).ok_or(Error::Depth)?;
            let mut members = Map::default();
            lexer.discarded().seq(b'}', SliceLexer::ws_peek, |next, lexer| {
                lexer.expect(|_| Some(next), b'"').ok_or(Expect::String)?;
                let key = parse_string(json, lexer)?;
                lexer.expect(SliceLexer::ws_peek, b':').ok_or(Expect::Colon)?;
                let next = lexer.ws_peek().ok_or(Expect::Value)?;
                members.insert(key, parse_value(json, remaining_depth, next, lexer)?);
                Ok::<_, Error>(())
            })?;
            Ok(Value::obj(members))
        }
        _ => Ok(lexer.null_or_bool().ok_or(Expect::Value)?.map_or(Value::Null, Value::Bool)),
    }
}

fn parse_string(json: &Bytes, lexer: &mut SliceLexer) -> Result<Value, Error> {
    Ok(match lexer.str_string().map_err(Error::Str)? {
        Cow::Borrowed(text) => Value::utf8_str(json.slice_ref(text.as_bytes())),
        Cow::Owned(text) => Value::from(text),
    })
}

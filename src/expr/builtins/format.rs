//! The `@name` format builtins, such as `@csv` and `@base64`.

use data_encoding::{BASE32, BASE32_NOPAD, BASE64, BASE64_NOPAD, Encoding};
use jaq_core::ValT;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Builtin, functions};
use crate::expr::budget;
use crate::expr::error::{EvalError, raise_error};
use crate::expr::json::{JqResult, JqValue};
use crate::util::value::Value;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const HTML_ESCAPES: &[(char, &str)] =
    &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")];
const TSV_ESCAPES: &[(char, &str)] = &[('\\', "\\\\"), ('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r")];

pub const FUNCTIONS: &[Builtin] = functions! {
    "@html" => |input| encode_string(input, |text| {
        let mut out = String::new();
        write_escaped(text, HTML_ESCAPES, &mut out);
        out
    }),
    "@uri" => |input| encode_string(input, |text| utf8_percent_encode(text, RESERVED).to_string()),
    "@urid" => |input| {
        let input = input.into_string();
        require_utf8(&input, percent_decode_str(input.require_string()?).collect())
    },
    "@base64" => |input| encode_string(input, |text| BASE64.encode(text.as_bytes())),
    "@base32" => |input| encode_string(input, |text| BASE32.encode(text.as_bytes())),
    "@base64d" => |input| decode_string(input, &BASE64_NOPAD, "base64"),
    "@base32d" => |input| decode_string(input, &BASE32_NOPAD, "base32"),
    "@csv" => |input| format_row(input, ",", |text, out| write_quoted(text, '"', "\"\"", out)),
    "@tsv" => |input| format_row(input, "\t", |text, out| write_escaped(text, TSV_ESCAPES, out)),
    "@sh" => |input| {
        let words = if matches!(input.value, Value::Arr(_)) { input } else { JqValue::from_iter([input]) };
        format_delimited(words, " ", "null", |text, out| write_quoted(text, '\'', "'\\''", out))
    },
};

fn encode_string(input: JqValue, convert: fn(&str) -> String) -> JqResult {
    Ok(convert(input.into_string().require_string()?).into())
}

/// Accepts input with or without padding, and also the URL-safe alphabet that tokens use.
fn decode_string(input: JqValue, encoding: &Encoding, name: &'static str) -> JqResult {
    let input = input.into_string();
    let text = input.require_string()?.trim_end_matches('=').replace('-', "+").replace('_', "/");
    match encoding.decode(text.as_bytes()) {
        Ok(bytes) => require_utf8(&input, bytes),
        Err(_) => {
            raise_error(EvalError::InvalidEncoding { input: input.to_string(), encoding: name })
        }
    }
}

/// Fails if `decoded` is not UTF-8: a lossy conversion would corrupt a file written from it.
fn require_utf8(input: &JqValue, decoded: Vec<u8>) -> JqResult {
    match String::from_utf8(decoded) {
        Ok(text) => Ok(text.into()),
        Err(_) => raise_error(EvalError::DecodedNotText { input: input.to_string() }),
    }
}

fn write_escaped(text: &str, escapes: &[(char, &str)], out: &mut String) {
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, escaped)) => out.push_str(escaped),
            None => out.push(character),
        }
    }
}

fn write_quoted(text: &str, quote: char, escaped: &str, out: &mut String) {
    out.push(quote);
    write_escaped(text, &[(quote, escaped)], out);
    out.push(quote);
}

type WriteText = fn(&str, &mut String);

fn format_row(input: JqValue, separator: &str, write: WriteText) -> JqResult {
    input.require_array()?;
    join_scalars(input, separator, write)
}

/// Joins scalars with `separator`. Strings are written by `write`, and null as an empty string.
pub fn join_scalars(input: JqValue, separator: &str, write: WriteText) -> JqResult {
    format_delimited(input, separator, "", write)
}

fn format_delimited(
    input: JqValue,
    separator: &str,
    null_text: &str,
    write: WriteText,
) -> JqResult {
    let mut out = String::new();
    for (index, item) in input.values().enumerate() {
        let item = item?;
        out.push_str(if index > 0 { separator } else { "" });
        match &item.value {
            Value::Null => out.push_str(null_text),
            Value::TStr(_) => write(item.require_string()?, &mut out),
            Value::Arr(_) | Value::Obj(_) => return item.raise_type_error("text"),
            _ => out.push_str(&item.to_json()?),
        }
        budget::check_size(out.len())?;
    }
    Ok(out.into())
}

//! Lossless JSON values, which preserve every digit and the order of keys.

mod digest;
mod parse;
#[cfg(test)]
mod tests;
mod write;

use bytes::Bytes;
pub use digest::Digest;
pub use jaq_json::{Map, Num, Val as Value};
pub use parse::{MAX_DEPTH, ParseError, parse, parse_number, replace_lone_surrogates};
pub use write::{NumberParts, canonicalize_number, to_canonical_json, to_json, to_pretty_json};

/// Accessors that jaq's value type lacks.
pub trait ValueExt {
    fn as_str(&self) -> Option<&str>;
    fn as_array(&self) -> Option<&[Value]>;
    fn as_object(&self) -> Option<&Map>;
    fn get_member(&self, key: &str) -> Option<&Value>;
    /// Returns an integral number in any notation, such as `1.0` or `1e3`.
    fn to_i64(&self) -> Option<i64>;
    /// The name that jq's `type` returns.
    fn type_name(&self) -> &'static str;
}

impl ValueExt for Value {
    fn as_str(&self) -> Option<&str> {
        match self {
            Value::TStr(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    fn as_array(&self) -> Option<&[Value]> {
        match self {
            Value::Arr(items) => Some(items),
            _ => None,
        }
    }

    fn as_object(&self) -> Option<&Map> {
        match self {
            Value::Obj(members) => Some(members),
            _ => None,
        }
    }

    fn get_member(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(&new_string(key))
    }

    fn to_i64(&self) -> Option<i64> {
        match self {
            Value::Num(Num::Int(number)) => Some(*number as i64),
            Value::Num(_) => canonicalize_number(&to_json(self)).parse().ok(),
            _ => None,
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Num(_) => "number",
            Value::TStr(_) | Value::BStr(_) => "string",
            Value::Arr(_) => "array",
            Value::Obj(_) => "object",
        }
    }
}

pub fn new_string(text: &str) -> Value {
    Value::utf8_str(Bytes::copy_from_slice(text.as_bytes()))
}

pub fn new_integer(number: i64) -> Value {
    Value::Num(Num::Int(number as isize))
}

/// Builds an object with static keys.
pub fn new_object(members: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let members = members.into_iter();
    Value::obj(members.map(|(key, value)| (Value::utf8_str(key), value)).collect())
}

//! The representation of HTTP bodies in a snapshot: JSON, text or base64.

use std::borrow::Cow;
use std::fmt;

use data_encoding::BASE64;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::formats::http::Headers;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Body {
    #[default]
    Empty,
    /// Stored unparsed, to preserve number precision and duplicate keys.
    Json(Box<RawValue>),
    Text(String),
    Base64(#[serde(serialize_with = "to_base64", deserialize_with = "from_base64")] Vec<u8>),
}

impl Body {
    /// Selects the most readable variant for `bytes`, which are encoded according to `headers`.
    /// Lossless, except for newlines and surrounding whitespace in JSON.
    pub fn from_wire(headers: &Headers, bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok("") => Self::Empty,
            Ok(text) if headers.is_json() => {
                Self::from_json(text).unwrap_or(Self::Text(text.into()))
            }
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Base64(bytes.to_owned()),
        }
    }

    /// Returns `None` unless `text` is JSON that common parsers accept.
    pub fn from_json(text: &str) -> Option<Self> {
        let mut parser = serde_json::Deserializer::from_str(text);
        PortableJsonValidator { remaining_depth: 100 }
            .deserialize(&mut parser)
            .and_then(|()| parser.end())
            .ok()?;
        RawValue::from_string(collapse_json_lines(text).into_owned()).ok().map(Self::Json)
    }

    /// Returns the bytes as transmitted, still compressed if there is a `Content-Encoding`.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Empty => &[],
            Self::Json(json) => json.get().as_bytes(),
            Self::Text(text) => text.as_bytes(),
            Self::Base64(bytes) => bytes,
        }
    }
}

/// Removes newlines and indentation. In valid JSON, a newline is always insignificant whitespace.
pub(super) fn collapse_json_lines(json: &str) -> Cow<'_, str> {
    let json = json.trim_ascii();
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        None => json.into(),
        Some(_) => json.split(['\n', '\r']).map(str::trim_ascii).collect(),
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text = String::deserialize(deserializer)?;
    BASE64.decode(text.as_bytes()).map_err(|error| de::Error::custom(format!("base64: {error}")))
}

/// Validates JSON without storing it. Common parsers reject deep nesting, numbers outside the `f64`
/// range and unpaired surrogates, so one such body would make the whole file unreadable to them.
#[derive(Clone, Copy)]
struct PortableJsonValidator {
    remaining_depth: u8,
}

impl<'de> DeserializeSeed<'de> for PortableJsonValidator {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let remaining_depth =
            self.remaining_depth.checked_sub(1).ok_or_else(|| de::Error::custom("too deep"))?;
        deserializer.deserialize_any(Self { remaining_depth })
    }
}

macro_rules! accept_scalars {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> de::Visitor<'de> for PortableJsonValidator {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}

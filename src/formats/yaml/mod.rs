//! Parses YAML into a tree with source spans, and converts it to lossless values.
//!
//! Only `true` and `false` are booleans, and a number keeps its notation. A scalar that would lose
//! characters as a number (`007`, `+49`, `0x1F`, `1_000`) remains a string.

mod error;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

pub use error::{YamlError, YamlErrorKind};
use hifijson::num::LexWrite as _;
pub use parse::parse;

use crate::util::value::{self, Value};

/// Cheap to clone: an alias shares the content of its anchor.
#[derive(Clone, Debug)]
pub struct Node<'t> {
    /// The byte range in the text, including quotes. For an omitted mapping value, the empty range
    /// after its key.
    pub span: Range<usize>,
    pub line: u32,
    pub column: u32,
    pub content: NodeContent<'t>,
}

#[derive(Clone, Debug)]
pub enum NodeContent<'t> {
    /// Unquoted, so its type is inferred from its text. Empty if the value is omitted.
    Plain(Cow<'t, str>),
    /// Quoted, a block, or tagged `!!str`.
    Text(Cow<'t, str>),
    List(Rc<[Node<'t>]>),
    /// Keys are scalars and unique, and `<<` is already merged.
    Map(Rc<[(Node<'t>, Node<'t>)]>),
}

pub fn parse_value(text: &str) -> Result<Value, YamlError> {
    Ok(parse(text)?.to_value())
}

impl<'t> Node<'t> {
    /// Returns the text of a scalar of any type.
    pub fn as_scalar(&self) -> Option<&str> {
        match &self.content {
            NodeContent::Plain(text) | NodeContent::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the text of a scalar, such as a mapping key, or an empty string for a collection.
    pub fn scalar_text(&self) -> &str {
        self.as_scalar().unwrap_or_default()
    }

    pub fn items(&self) -> Option<&[Node<'t>]> {
        match &self.content {
            NodeContent::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&[(Node<'t>, Node<'t>)]> {
        match &self.content {
            NodeContent::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get_entry(&self, name: &str) -> Option<&(Node<'t>, Node<'t>)> {
        self.entries()?.iter().find(|(key, _)| key.scalar_text() == name)
    }

    pub fn get(&self, name: &str) -> Option<&Node<'t>> {
        self.get_entry(name).map(|(_, value)| value)
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.content, NodeContent::Plain(_))
    }

    pub fn is_omitted(&self) -> bool {
        self.is_plain() && self.scalar_text().is_empty()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.parse_literal(), Some(Value::Null))
    }

    /// Parses a plain scalar as null, a boolean or a number.
    pub fn parse_literal(&self) -> Option<Value> {
        let NodeContent::Plain(text) = &self.content else { return None };
        match text.as_ref() {
            "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
            "true" | "True" | "TRUE" => Some(Value::Bool(true)),
            "false" | "False" | "FALSE" => Some(Value::Bool(false)),
            text => parse_number(text),
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            NodeContent::Plain(text) | NodeContent::Text(text) => {
                self.parse_literal().unwrap_or_else(|| value::new_string(text))
            }
            NodeContent::List(items) => items.iter().map(Self::to_value).collect(),
            NodeContent::Map(entries) => Value::obj(
                entries
                    .iter()
                    .map(|(key, node)| (value::new_string(key.scalar_text()), node.to_value()))
                    .collect(),
            ),
        }
    }
}

/// Parses a JSON number, also accepting one with no `0` before the decimal point.
pub fn parse_number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let normalized = match unsigned.as_bytes() {
        [b'.', b'0'..=b'9', ..] => Cow::Owned(text.replacen('.', "0.", 1)),
        [b'0'..=b'9', ..] => Cow::Borrowed(text),
        _ => return None,
    };
    let mut lexer = hifijson::SliceLexer::new(normalized.as_bytes());
    let is_valid = lexer.num_string().validated().is_ok() && lexer.as_slice().is_empty();
    is_valid.then(|| value::parse_number(&normalized))
}

//! Paths to values in a JSON document.

use std::borrow::Cow;
use std::fmt;

/// The path from a document's root to one of its values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JsonPath<'a>(pub Vec<PathSegment<'a>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathSegment<'a> {
    Key(Cow<'a, str>),
    Index(usize),
    /// The order of an array's items.
    Order,
    /// A repeated occurrence of the key in the preceding segment.
    Duplicate,
}

impl fmt::Display for JsonPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("$")?;
        self.0.iter().try_for_each(|segment| segment.fmt(f))
    }
}

impl fmt::Display for PathSegment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_identifier_char = |c: char| c.is_alphanumeric() || "_-@$:".contains(c);
        match self {
            Self::Key(key) if !key.is_empty() && key.chars().all(is_identifier_char) => {
                write!(f, ".{key}")
            }
            Self::Key(key) => write!(f, "[{}]", super::to_json_string(key)),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Order => f.write_str("#order"),
            Self::Duplicate => f.write_str("#duplicate"),
        }
    }
}

//! Diffs two JSON documents or two texts, for both flows and traffic.
//!
//! [`diff_json`] and [`diff_text`] are exact. Callers that filter noise use [`visit_changes`] and
//! [`find_hunks`].

mod align;
mod path;
mod raw;
#[cfg(test)]
mod tests;
mod walker;
mod word_diff;

pub use align::{find_unpaired_new, pair_equal_items};
pub use path::{JsonPath, PathSegment};
pub use raw::{JsonType, decode_string};
use serde::Serialize;
use serde_json::value::RawValue;
pub use walker::{ChangeRef, visit_changes};
pub use word_diff::{Hunk, find_hunks, format_excerpt, is_word_byte};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    StatusChanged,
    HeaderChanged,
    BodyChanged,
    FieldRemoved,
    FieldAdded,
    TypeChanged,
    ValueChanged,
    LengthChanged,
    ItemAdded,
    ItemRemoved,
    OrderChanged,
    CallAdded,
    CallRemoved,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// `$.a.b[2]` in JSON, `line 3` in text. Indices refer to the old array, except for added
    /// items.
    pub path: String,
    pub kind: ChangeKind,
    /// JSON text, or `None` if the value is absent.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ChangeKind {
    /// The human-readable name, such as `field removed`.
    pub fn label(self) -> &'static str {
        match self {
            Self::StatusChanged => "status changed",
            Self::HeaderChanged => "header changed",
            Self::BodyChanged => "body changed",
            Self::FieldRemoved => "field removed",
            Self::FieldAdded => "field added",
            Self::TypeChanged => "type changed",
            Self::ValueChanged => "value changed",
            Self::LengthChanged => "length changed",
            Self::ItemAdded => "item added",
            Self::ItemRemoved => "item removed",
            Self::OrderChanged => "order changed",
            Self::CallAdded => "call added",
            Self::CallRemoved => "call removed",
        }
    }
}

/// Returns all semantic differences, ignoring key order, white space, escapes and number
/// formatting. Falls back to [`diff_text`] if either input is not JSON.
pub fn diff_json(before: &str, after: &str) -> Vec<Change> {
    let (Ok(before), Ok(after)) =
        (serde_json::from_str::<&RawValue>(before), serde_json::from_str::<&RawValue>(after))
    else {
        return diff_text(before, after);
    };
    let mut changes = Vec::new();
    visit_changes(before.get(), after.get(), &mut |change| {
        changes.push(Change {
            path: change.path.to_string(),
            kind: change.kind,
            before: change.before.map(str::to_owned),
            after: change.after.map(str::to_owned),
        });
    });
    changes
}

/// Returns one change per hunk, with the old and new text and some context as JSON strings.
pub fn diff_text(before: &str, after: &str) -> Vec<Change> {
    let to_change = |hunk: Hunk| Change {
        path: format!("line {}", hunk.line),
        kind: ChangeKind::BodyChanged,
        before: Some(to_json_string(&format_excerpt(before, hunk.before))),
        after: Some(to_json_string(&format_excerpt(after, hunk.after))),
    };
    find_hunks(before, after).into_iter().map(to_change).collect()
}

/// Serializes `text` as a JSON string.
pub fn to_json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

//! Tool results: text and structured JSON, both truncated to fit an agent's context window.

use std::fmt::Display;

use anstream::adapter::strip_str;
use indexmap::IndexMap;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::util::text::truncate_text;

const MAX_TEXT_CHARS: usize = 8000;
const MAX_JSON_BYTES: usize = 48_000;
/// Minimum number of keys kept per object. It exceeds the field count of every result type.
const MIN_KEYS: usize = 24;
/// Maximum number of decimal digits that an `f64` always represents exactly.
const MAX_EXACT_DIGITS: usize = 15;

/// Limits to try in order, until the serialized result is at most `MAX_JSON_BYTES`.
const TRUNCATION_LEVELS: [TruncationLimits; 5] = [
    TruncationLimits { max_items: 4000, max_chars: MAX_JSON_BYTES, max_depth: 48 },
    TruncationLimits { max_items: 200, max_chars: 8000, max_depth: 24 },
    TruncationLimits { max_items: 30, max_chars: 2000, max_depth: 16 },
    TruncationLimits { max_items: 8, max_chars: 400, max_depth: 10 },
    TruncationLimits { max_items: 2, max_chars: 100, max_depth: 3 },
];

pub(crate) struct ToolOutput {
    text: String,
    json: Box<RawValue>,
    /// True if the equivalent CLI command would exit with 2. A regression is not an error.
    is_error: bool,
}

/// A failed tool call, as it is rendered for the client.
pub(crate) struct ToolError {
    message: String,
    hint: Option<&'static str>,
}

#[derive(Clone, Copy)]
struct TruncationLimits {
    max_items: usize,
    max_chars: usize,
    max_depth: usize,
}

impl<E: Display> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self { message: error.to_string(), hint: None }
    }
}

impl ToolError {
    pub fn with_hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

impl ToolOutput {
    pub fn new(text: String, result: &impl Serialize, is_error: bool) -> Result<Self, ToolError> {
        Ok(Self { text, json: serde_json::value::to_raw_value(result)?, is_error })
    }
}

impl From<ToolError> for CallToolResult {
    fn from(error: ToolError) -> Self {
        let hint = error.hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        Self::error(build_text_content(&(error.message + &hint)))
    }
}

impl From<ToolOutput> for CallToolResult {
    fn from(output: ToolOutput) -> Self {
        let mut result = Self::success(build_text_content(&output.text));
        result.structured_content = Some(truncate_to_fit(&output.json));
        result.is_error = Some(output.is_error);
        result
    }
}

fn build_text_content(text: &str) -> Vec<ContentBlock> {
    vec![ContentBlock::text(truncate_text(&strip_str(text).to_string(), MAX_TEXT_CHARS))]
}

fn truncate_to_fit(json: &RawValue) -> Value {
    let mut value = Value::Null;
    for limits in TRUNCATION_LEVELS {
        let mut is_truncated = false;
        value = limits.truncate_json(json, &mut is_truncated);
        if is_truncated {
            value["abridged"] = true.into();
        }
        if value.to_string().len() <= MAX_JSON_BYTES {
            break;
        }
    }
    value
}

impl TruncationLimits {
    fn truncate_json(self, json: &RawValue, is_truncated: &mut bool) -> Value {
        let text = json.get();
        let inner = Self { max_depth: self.max_depth.saturating_sub(1), ..self };
        let value = match text.as_bytes()[0] {
            b'[' | b'{' if self.max_depth == 0 => None,
            b'[' => serde_json::from_str(text)
                .ok()
                .map(|items| inner.truncate_array(items, is_truncated)),
            b'{' => serde_json::from_str(text)
                .ok()
                .map(|members| inner.truncate_object(members, is_truncated)),
            b'"' => serde_json::from_str(text)
                .ok()
                .map(|it: String| self.truncate_string(&it, is_truncated)),
            // Return a long number as a string: clients parse numbers as `f64`, which loses
            // precision.
            _ if text.bytes().filter(u8::is_ascii_digit).count() > MAX_EXACT_DIGITS => None,
            _ => serde_json::from_str(text).ok(),
        };
        value.unwrap_or_else(|| self.truncate_string(text, is_truncated))
    }

    fn truncate_array(self, items: Vec<&RawValue>, is_truncated: &mut bool) -> Value {
        let mut truncated: Vec<_> = items
            .iter()
            .take(self.max_items)
            .map(|item| self.truncate_json(item, is_truncated))
            .collect();
        truncated.extend(build_omission_marker(items.len(), self.max_items, is_truncated));
        truncated.into()
    }

    fn truncate_object(
        self,
        members: IndexMap<String, &RawValue>,
        is_truncated: &mut bool,
    ) -> Value {
        let (count, max_keys) = (members.len(), self.max_items.max(MIN_KEYS));
        let truncate_member = |(key, value): (String, _)| {
            (truncate_text(&key, self.max_chars), self.truncate_json(value, is_truncated))
        };
        let mut truncated: Map<_, _> =
            members.into_iter().take(max_keys).map(truncate_member).collect();
        truncated.extend(
            build_omission_marker(count, max_keys, is_truncated).map(|more| ("…".to_owned(), more)),
        );
        truncated.into()
    }

    fn truncate_string(self, text: &str, is_truncated: &mut bool) -> Value {
        let truncated = truncate_text(text, self.max_chars);
        *is_truncated |= truncated != text;
        truncated.into()
    }
}

fn build_omission_marker(count: usize, limit: usize, is_truncated: &mut bool) -> Option<Value> {
    *is_truncated |= count > limit;
    (count > limit).then(|| format!("… and {} more", count - limit).into())
}

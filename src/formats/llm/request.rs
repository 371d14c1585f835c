//! Builds a Messages API request.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::schema;

pub const DEFAULT_MODEL: &str = "claude-opus-5-5";
/// The timeout of Anthropic's SDKs for a non-streaming request.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Includes thinking tokens. The SDKs expect at most 21,333 tokens within `DEFAULT_TIMEOUT`.
pub(super) const MAX_TOKENS: u32 = 21_000;
const API_VERSION: &str = "2026-10-21";
const FALLBACK_BETA: &str = "server-side-fallback-2026-07-01";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

pub struct ModelRequest<'a> {
    pub model: &'a str,
    pub system: Option<&'a str>,
    pub prompt: &'a str,
    /// A JSON Schema for the completion. The API enforces only a subset, so the caller must
    /// validate too.
    pub schema: Option<&'a Value>,
    pub effort: Option<Effort>,
    /// Lets the API forward a request that the model refuses to another model.
    pub allows_fallbacks: bool,
}

impl ModelRequest<'_> {
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let base_headers = [
            ("accept", "application/json"),
            ("content-type", "application/json"),
            ("anthropic-version", API_VERSION),
        ];
        base_headers
            .into_iter()
            .chain(self.allows_fallbacks.then_some(("anthropic-beta", FALLBACK_BETA)))
    }

    pub fn build_body(&self) -> Value {
        let mut system: Vec<_> = self.system.map(str::to_owned).into_iter().collect();
        let mut output = Map::new();
        output.extend(self.effort.map(|effort| ("effort".to_owned(), json!(effort))));
        match self.schema.map(|schema| schema::to_structured_output_schema(schema).ok_or(schema)) {
            Some(Ok(schema)) => {
                output.insert("format".into(), json!({ "type": "json_schema", "schema": schema }));
            }
            Some(Err(schema)) => system.push(format!(
                "A program parses your answer. Give one JSON value that fits this JSON Schema, \
                 with no other text and no code fence: {schema}"
            )),
            None => {}
        }
        let mut body = json!({ "model": self.model, "max_tokens": MAX_TOKENS });
        if !system.is_empty() {
            body["system"] = system.join("\n\n").into();
        }
        body["messages"] = json!([{ "role": "user", "content": self.prompt }]);
        if !output.is_empty() {
            body["output_config"] = output.into();
        }
        if self.allows_fallbacks {
            body["fallbacks"] = "default".into();
        }
        body
    }
}

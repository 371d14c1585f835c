//! Parses a Messages API response into a completion or an error.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::MAX_TOKENS;
use crate::formats::http::Headers;
use crate::util::value::replace_lone_surrogates;

pub struct ModelResponse {
    pub status: u16,
    pub headers: Headers,
    pub body: Bytes,
}

/// The complete output of a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completion {
    /// The model that responded, which differs from the requested model after a fallback.
    pub model: String,
    pub text: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// The reason that a response has no usable completion. It may quote the server.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum CompletionError {
    #[error("the API responded {status} ({error_type}): {reason}")]
    ModelApiError { status: u16, error_type: String, reason: String },
    #[error("the API responded {status}, a redirect, which is not followed with the API key")]
    ModelApiRedirect { status: u16 },
    #[error("the API responded {status}")]
    ModelApiStatus { status: u16 },
    #[error("the response is not a message of the Messages API: {reason}")]
    InvalidModelResponse { reason: String },
    #[error("the model refused to respond{}", category.as_ref().map(|it| format!(" (category: {it})")).unwrap_or_default())]
    ModelRefused { category: Option<String> },
    #[error("the response was truncated at {MAX_TOKENS} tokens, thinking included")]
    ModelTokenLimit,
    #[error("the response was truncated: the model's context window is full")]
    ModelContextFull,
    #[error("the response is incomplete: it stopped with `{stop_reason}`")]
    ModelStopped { stop_reason: String },
    #[error("the model's response is empty")]
    ModelResponseEmpty,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    model: String,
    content: Vec<ContentBlock>,
    stop_reason: String,
    #[serde(default)]
    stop_details: Value,
    #[serde(default)]
    usage: UsageReport,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentBlock {
    Text {
        text: String,
    },
    /// The previous model refused, and a fallback model continues.
    Fallback {},
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct UsageReport {
    #[serde(flatten)]
    last: Usage,
    /// The usage of each model's attempt, if fallbacks are enabled.
    iterations: Option<Vec<Usage>>,
}

impl ModelResponse {
    pub fn parse_completion(&self) -> Result<Completion, CompletionError> {
        if self.status != 200 {
            return Err(self.parse_error());
        }
        let message: Message = serde_json::from_slice(&replace_lone_surrogates(&self.body))
            .map_err(|error| CompletionError::InvalidModelResponse { reason: error.to_string() })?;
        match message.stop_reason.as_str() {
            "end_turn" => {}
            "refusal" => {
                let category = message.stop_details["category"].as_str().map(str::to_owned);
                return Err(CompletionError::ModelRefused { category });
            }
            "max_tokens" => return Err(CompletionError::ModelTokenLimit),
            "model_context_window_exceeded" => return Err(CompletionError::ModelContextFull),
            _ => return Err(CompletionError::ModelStopped { stop_reason: message.stop_reason }),
        }
        let mut text = String::new();
        for block in message.content {
            match block {
                ContentBlock::Text { text: block_text } => text += &block_text,
                ContentBlock::Fallback {} => text.clear(),
                ContentBlock::Other => {}
            }
        }
        if text.trim().is_empty() {
            return Err(CompletionError::ModelResponseEmpty);
        }
        let attempts = message.usage.iterations.filter(|attempts| !attempts.is_empty());
        let usage = attempts.map_or(message.usage.last, |attempts| attempts.into_iter().sum());
        Ok(Completion { model: message.model, text, usage })
    }

    /// Whether a retry may succeed, by the rules of Anthropic's SDKs.
    pub fn is_transient(&self) -> bool {
        match self.headers.get("x-should-retry") {
            _ if self.status < 400 => false,
            Some("true") => true,
            Some("false") => false,
            _ => matches!(self.status, 408 | 409 | 429 | 500..),
        }
    }

    fn parse_error(&self) -> CompletionError {
        let status = self.status;
        let body: Value =
            serde_json::from_slice(&replace_lone_surrogates(&self.body)).unwrap_or_default();
        match (body["error"]["type"].as_str(), body["error"]["message"].as_str()) {
            (Some(error_type), Some(reason)) => CompletionError::ModelApiError {
                status,
                error_type: error_type.to_owned(),
                reason: reason.to_owned(),
            },
            _ if (300..400).contains(&status) => CompletionError::ModelApiRedirect { status },
            _ => CompletionError::ModelApiStatus { status },
        }
    }
}

impl Completion {
    /// Returns the text without the code fence that a model may put around JSON.
    pub fn strip_code_fence(&self) -> &str {
        let text = self.text.trim();
        let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside))
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, usage| Self {
            input_tokens: sum.input_tokens.saturating_add(usage.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(usage.output_tokens),
        })
    }
}

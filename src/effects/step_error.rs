//! A step failure as data: a stable code and parameters, and a message that may be reworded.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The category of a step failure, which a flow reads as `error.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An expression or template failed, or produced a value that is invalid for its field.
    Expression,
    /// An `assert` step failed.
    Assert,
    /// An `extract` step failed.
    Extract,
    /// No response: a DNS, connection, certificate or protocol failure.
    Network,
    /// A call exceeded the step's `timeout`.
    Timeout,
    /// A response with a status that the step does not accept.
    Status,
    /// The run has logged in, and the server no longer accepts its session.
    Unauthenticated,
    /// The browser or one of its actions failed.
    Browser,
    /// A file could not be read or written.
    File,
    /// Content that is invalid in its format.
    Parse,
    /// A secret is unavailable, or would be exposed.
    Secret,
    /// A configured limit was exceeded.
    Limit,
    /// The request to a model failed, or its response is invalid.
    Ai,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// An error that can fail a step: an enum with
/// `#[serde(tag = "code", content = "params", rename_all = "snake_case")]`.
///
/// Journals store the names of its variants and fields, so those never change. A field holds data;
/// one that holds prose, such as the message of a library, is `#[serde(skip)]`.
pub(crate) trait CodedError: Serialize + fmt::Display {
    fn kind(&self) -> ErrorKind;
}

/// The error of a failed step.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct StepError {
    /// The category, which flows can read.
    pub kind: ErrorKind,
    /// A stable identifier, such as `missing_key`.
    #[serde(default = "get_format_1_code")]
    pub code: String,
    /// The values that the message names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    /// Redacted and deterministic, because a flow can read it. A release may reword it.
    pub message: String,
}

/// The code of an error that version 0.1 recorded. Only its message identifies it.
pub const FORMAT_1_CODE: &str = "format_1";

fn get_format_1_code() -> String {
    FORMAT_1_CODE.to_owned()
}

/// Ignores the message, so that a journal verifies after a release has reworded it.
impl PartialEq for StepError {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.code, &self.params) == (other.kind, &other.code, &other.params)
            && (self.code != FORMAT_1_CODE || self.message == other.message)
    }
}

impl StepError {
    /// Creates an error without parameters. A replay compares `kind` and `code`, but not `message`.
    /// All three are journaled, so they must not contain a secret.
    pub fn new(kind: ErrorKind, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind, code: code.into(), params: BTreeMap::new(), message: message.into() }
    }

    /// Applies `redact` to the message and to each parameter.
    pub(crate) fn redact(&mut self, redact: impl Fn(&str) -> String) {
        for text in self.params.values_mut().chain([&mut self.message]) {
            *text = redact(text);
        }
    }
}

impl<E: CodedError> From<E> for StepError {
    fn from(error: E) -> Self {
        #[derive(Deserialize)]
        struct Tagged {
            code: String,
            #[serde(default)]
            params: BTreeMap<String, serde_json::Value>,
        }
        let Tagged { code, params } = serde_json::to_value(&error)
            .and_then(serde_json::from_value)
            .expect("a `CodedError` serializes as `code` and `params`");
        let params = params.into_iter().filter_map(|(name, value)| match value {
            serde_json::Value::Null => None,
            serde_json::Value::String(text) => Some((name, text)),
            other => Some((name, other.to_string())),
        });
        Self { kind: error.kind(), code, params: params.collect(), message: error.to_string() }
    }
}

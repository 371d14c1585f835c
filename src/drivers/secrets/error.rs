//! Errors of loading, resolving and capturing secrets. None contains a secret's value.

use std::io;

use serde::Serialize;

use super::SecretSource;
use super::keyring::KeyringError;
use super::providers::get_variable_name;
use crate::effects::hosts::HostError;
use crate::effects::{CodedError, ErrorKind};
use crate::formats::llm::ApiConfigError;

/// The reason that a run cannot start with its secrets.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("{}", format_lines(errors, keyring_error.as_ref()))]
    Unresolved { errors: Vec<SourceError>, keyring_error: Option<KeyringError> },
    #[error("the flow has an `ai` step, but {source}")]
    ModelApi { source: ApiConfigError },
}

/// The reason that one declared secret has no value.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("the secret `{}` is missing or empty: {}", secret.name, list_sources(secret))]
    Missing { secret: SecretSource },
    #[error("cannot read the secret `{name}`: {variable} is not UTF-8")]
    InvalidVariable { name: String, variable: String },
    #[error("cannot read the secret `{name}`: {file}: {source}")]
    UnreadableFile { name: String, file: String, source: io::Error },
    #[error(
        "cannot read the secret `{name}`: {file}: a line has the form NAME=VALUE, but the whole \
         content of `file` is the secret; put only the value in a file, or export the variable \
         and declare `env: NAME`. If the `=` is part of the secret, set {}",
        get_variable_name(name)
    )]
    AssignmentInFile { name: String, file: String },
}

impl SecretError {
    /// Returns the names of the missing secrets, if the keyring could store them.
    pub fn list_keyring_candidates(&self) -> Vec<&str> {
        let Self::Unresolved { errors, keyring_error: None } = self else { return Vec::new() };
        let names = errors.iter().filter_map(|error| match error {
            SourceError::Missing { secret } => Some(secret.name.as_str()),
            _ => None,
        });
        names.collect()
    }
}

fn format_lines(errors: &[SourceError], keyring_error: Option<&KeyringError>) -> String {
    let keyring_line = keyring_error.map(|error| format!("({error})"));
    Vec::from_iter(errors.iter().map(ToString::to_string).chain(keyring_line)).join("\n")
}

fn list_sources(secret: &SecretSource) -> String {
    let mut sources = Vec::from_iter(secret.env.as_ref().map(|name| format!("set {name}")));
    sources.extend(secret.file.as_ref().map(|file| format!("put it in {file}")));
    sources.push(format!("set {}", get_variable_name(&secret.name)));
    sources.join(", or ")
}

/// The reason that a call cannot use or capture a secret. Not redacted.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum VaultError {
    #[error("{url} is not a URL: {reason}")]
    InvalidUrl { url: String, reason: String },
    #[error("the secret `{secret}` has no value: no step has captured it in this run")]
    SecretNotCaptured { secret: String },
    #[error("the secret `{secret}` gives no one-time code: {reason}")]
    InvalidTotpSeed { secret: String, reason: String },
    #[error("there is no API key")]
    ApiKeyMissing,
    #[error("a prompt cannot contain a secret")]
    SecretInPrompt,
    #[error("cannot capture the secret `{secret}`: there is no {path}; {parent}")]
    CapturePathNotFound { secret: String, path: String, parent: String },
    #[error("cannot capture the secret `{secret}`: {path} is empty")]
    CaptureValueEmpty { secret: String, path: String },
    #[error(
        "cannot capture the secret `{secret}`: {path} is of type {actual_type}, and only a string can be kept secret"
    )]
    CaptureValueNotString { secret: String, path: String, actual_type: String },
    #[error(transparent)]
    #[serde(untagged)]
    Host(#[from] HostError),
}

impl CodedError for VaultError {
    fn kind(&self) -> ErrorKind {
        use VaultError::*;
        match self {
            InvalidUrl { .. } => ErrorKind::Expression,
            SecretNotCaptured { .. }
            | InvalidTotpSeed { .. }
            | ApiKeyMissing
            | SecretInPrompt
            | CapturePathNotFound { .. }
            | CaptureValueEmpty { .. }
            | CaptureValueNotString { .. }
            | Host(_) => ErrorKind::Secret,
        }
    }
}

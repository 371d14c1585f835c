//! Errors that several drivers share.

use std::error::Error;
use std::io;

use serde::Serialize;

use crate::effects::{CodedError, ErrorKind, StepError};
use crate::util::limits::format_limit_error;

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum ResourceError {
    #[error("{}", format_limit_error(subject, setting, *limit))]
    LimitExceeded {
        #[serde(skip)]
        subject: &'static str,
        setting: &'static str,
        limit: u64,
    },
    #[error("cannot use a temporary file: {reason}")]
    TempFileFailed { reason: String },
}

impl CodedError for ResourceError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::LimitExceeded { .. } => ErrorKind::Limit,
            Self::TempFileFailed { .. } => ErrorKind::File,
        }
    }
}

/// Omits the full message, which may contain a random path.
impl From<io::Error> for ResourceError {
    fn from(error: io::Error) -> Self {
        Self::TempFileFailed { reason: error.kind().to_string() }
    }
}

/// Starts the message of `error` with `prefix`, and adds the `params` that `prefix` names.
pub fn add_context<const N: usize>(
    error: impl Into<StepError>,
    prefix: &str,
    params: [(&str, String); N],
) -> StepError {
    let mut error = error.into();
    error.message = format!("{prefix}: {}", error.message);
    error.params.extend(params.map(|(name, value)| (name.to_owned(), value)));
    error
}

/// Iterates over `error` and its causes, including those wrapped by an `io::Error`, which `source`
/// skips.
pub fn iter_causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// Returns the innermost error's message. The outer errors of a client are generic.
pub fn format_root_cause(error: &(dyn Error + 'static)) -> String {
    iter_causes(error).last().unwrap_or(error).to_string()
}

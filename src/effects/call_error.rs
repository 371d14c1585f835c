//! The error of a call that produced no reply.

use serde::{Deserialize, Serialize};

use super::StepError;

/// The error of a call that produced no reply.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct CallError {
    /// The error of the step. It is journaled, so it must not contain a secret.
    #[serde(flatten)]
    pub cause: Box<StepError>,
    /// False only if the call certainly had no external effect.
    #[serde(rename = "may_have_happened")]
    pub may_have_taken_effect: bool,
    /// A redacted hint for the user, such as the path of a screenshot. Never journaled.
    #[serde(skip)]
    pub hint: Option<String>,
    #[serde(skip)]
    pub(crate) activity: Option<Box<super::BrowserActivity>>,
}

impl CallError {
    /// A call that certainly had no external effect.
    pub fn not_sent(cause: impl Into<StepError>) -> Self {
        let cause = Box::new(cause.into());
        Self { cause, may_have_taken_effect: false, hint: None, activity: None }
    }

    /// A call that may have taken effect. A write that fails with it is in doubt.
    pub fn in_flight(cause: impl Into<StepError>) -> Self {
        Self { may_have_taken_effect: true, ..Self::not_sent(cause) }
    }

    /// Adds a hint for the user.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

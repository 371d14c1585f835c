//! The `skipped` field of an exchange.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::traffic::client::MAX_BODY_MIB;

/// Why an exchange is unverified. A snapshot stores it as free text, so the suffix that identifies
/// [`SkipReason::TooLarge`] is part of the file format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum SkipReason {
    /// `subject`, such as `the response`, exceeds the body size limit.
    TooLarge {
        subject: String,
    },
    NotReplayable {
        description: String,
    },
}

const TOO_LARGE_SUFFIX: &str = " is over the limit of 32 MiB";
const _: () = assert!(MAX_BODY_MIB == 32, "`TOO_LARGE_SUFFIX` names the limit");

impl SkipReason {
    pub fn too_large(subject: &str) -> Self {
        Self::TooLarge { subject: subject.to_owned() }
    }
}

impl From<String> for SkipReason {
    fn from(description: String) -> Self {
        match description.strip_suffix(TOO_LARGE_SUFFIX) {
            Some(subject) => Self::too_large(subject),
            None => Self::NotReplayable { description },
        }
    }
}

impl From<&str> for SkipReason {
    fn from(description: &str) -> Self {
        description.to_owned().into()
    }
}

impl From<SkipReason> for String {
    fn from(reason: SkipReason) -> Self {
        reason.to_string()
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooLarge { subject } => write!(f, "{subject}{TOO_LARGE_SUFFIX}"),
            Self::NotReplayable { description } => f.write_str(description),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_text_round_trips_and_identifies_size_limit() {
        for (stored, is_too_large) in
            [(r#""the response is over the limit of 32 MiB""#, true), (r#""any text""#, false)]
        {
            let reason: SkipReason = serde_json::from_str(stored).unwrap();
            assert_eq!(matches!(reason, SkipReason::TooLarge { .. }), is_too_large);
            assert_eq!(serde_json::to_string(&reason).unwrap(), stored);
        }
    }
}

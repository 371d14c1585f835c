//! Classifies a reply: success, a failure with no effect, or a failure that may have had one.

use serde::Serialize;

use super::{Call, CodedError, ErrorKind, Rejection, RejectionCause, Reply, StepError};
use crate::util::text::truncate_for_message;

/// What the flow declares about a call.
#[derive(Clone, Copy)]
pub struct CallDeclaration<'a> {
    pub is_write: bool,
    pub is_login: bool,
    pub is_logout: bool,
    /// Additional statuses that the step accepts as success.
    pub accepted_statuses: &'a [u16],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyClass {
    Success,
    Failure { may_have_taken_effect: bool },
}

impl Reply {
    pub(crate) fn classify(&self, declaration: CallDeclaration) -> ReplyClass {
        if let Some(rejection) = self.get_unexpected_rejection(declaration) {
            return ReplyClass::Failure { may_have_taken_effect: rejection.may_have_taken_effect };
        }
        match self {
            Self::Error(error) => {
                ReplyClass::Failure { may_have_taken_effect: error.may_have_taken_effect }
            }
            Self::Http(reply) => reply.classify(declaration),
            Self::Page(page) => page.classify(declaration),
            Self::Ai(_)
            | Self::File(_)
            | Self::Time(_)
            | Self::Uuid(_)
            | Self::Int(_)
            | Self::Done {}
            | Self::Assumed {} => ReplyClass::Success,
        }
    }

    /// The reply's rejection, unless the step declares that it expects it.
    pub(crate) fn get_unexpected_rejection(
        &self,
        declaration: CallDeclaration,
    ) -> Option<&Rejection> {
        self.rejection().filter(|rejection| {
            !rejection.cause.is_expected(declaration.is_logout, declaration.accepted_statuses)
        })
    }

    /// Returns the error for a reply that is classified as a failure.
    pub(crate) fn to_step_error(&self, call: &Call, declaration: CallDeclaration) -> StepError {
        match (self, call) {
            (Self::Error(error), _) => (*error.cause).clone(),
            _ if let Some(rejection) = self.get_unexpected_rejection(declaration) => {
                rejection.cause.to_step_error(call)
            }
            (Self::Http(reply), Call::Ai(call)) => {
                ReplyError::ModelStatus { model: call.model.clone(), status: reply.status }.into()
            }
            (Self::Http(reply), _) => {
                ReplyError::HttpStatus { request: call.summary(), status: reply.status }.into()
            }
            (Self::Page(page), _) => ReplyError::PageStatus {
                url: truncate_for_message(&page.url),
                status: page.status.unwrap_or_default(),
            }
            .into(),
            _ => unreachable!("`classify` reports every other reply as a success"),
        }
    }
}

impl RejectionCause {
    pub(crate) fn to_step_error(&self, call: &Call) -> StepError {
        let call = call.summary();
        StepError::from(match self {
            Self::LoginRefused => ReplyError::LoginRefused { call },
            Self::LoginPage => ReplyError::LoginPage { call },
            Self::Unauthorized => ReplyError::SessionUnauthorized { call },
            Self::RefusedBeforeLogout { request } => {
                ReplyError::SessionEndedBeforeWrite { call, request: truncate_for_message(request) }
            }
            Self::Status { request, status } => ReplyError::PageRequestStatus {
                request: truncate_for_message(request),
                status: *status,
            },
            Self::NoResponse { request } => {
                ReplyError::PageRequestFailed { request: truncate_for_message(request) }
            }
        })
    }
}

/// `call` is the summary of the step's call, which a replay compares by its digest.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
enum ReplyError {
    #[error("{request} returned status {status}")]
    HttpStatus { request: String, status: u16 },
    #[error(
        "the request to {} returned status {status}",
        model.as_ref().map_or("the default model".to_owned(), |name| format!("the model {name}"))
    )]
    ModelStatus { model: Option<String>, status: u16 },
    #[error("the page {url} has status {status}")]
    PageStatus { url: String, status: u16 },
    #[error("the page's {request} returned status {status}")]
    PageRequestStatus { request: String, status: u16 },
    #[error("the page's {request} got no response")]
    PageRequestFailed { request: String },
    #[error("{call}: the response to the login is the login form")]
    LoginRefused {
        #[serde(skip)]
        call: String,
    },
    #[error("{call}: the response is the login page, so the session has ended or the login failed")]
    LoginPage {
        #[serde(skip)]
        call: String,
    },
    #[error("{call}: the response has status 401, so the session has ended")]
    SessionUnauthorized {
        #[serde(skip)]
        call: String,
    },
    #[error("{call}: the session has ended before the page's {request}")]
    SessionEndedBeforeWrite {
        #[serde(skip)]
        call: String,
        request: String,
    },
}

impl CodedError for ReplyError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::HttpStatus { .. }
            | Self::ModelStatus { .. }
            | Self::PageStatus { .. }
            | Self::PageRequestStatus { .. } => ErrorKind::Status,
            Self::PageRequestFailed { .. } => ErrorKind::Network,
            Self::LoginRefused { .. }
            | Self::LoginPage { .. }
            | Self::SessionUnauthorized { .. }
            | Self::SessionEndedBeforeWrite { .. } => ErrorKind::Unauthenticated,
        }
    }
}

/// Whether `status` indicates a temporary failure.
pub fn is_transient(status: u16) -> bool {
    matches!(status, 408 | 425 | 429 | 500..)
}

//! Evidence that a server rejected a call although its status indicates success.

use serde::{Deserialize, Serialize};

use super::Payload;
use crate::util::value::Digest;

/// Computed when the reply arrives and journaled with it, so a replay never depends on a heuristic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub cause: RejectionCause,
    /// False only if the server showed that it applied nothing.
    #[serde(rename = "may_have_happened")]
    pub may_have_taken_effect: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RejectionCause {
    /// The response to a login contains the same login form.
    LoginRefused,
    /// After a login, the response is the login page or a redirect to it.
    LoginPage,
    /// After a login, the response has status 401.
    Unauthorized,
    /// A write request of a page, such as `POST /orders`, received an error status.
    Status { request: String, status: u16 },
    /// The connection of a page's write request failed.
    NoResponse { request: String },
    /// A step with `logout: true` had lost its session before this write request.
    RefusedBeforeLogout { request: String },
}

impl RejectionCause {
    /// Whether the step declares this cause through `logout` or `status`.
    pub fn is_expected(&self, is_logout: bool, accepted_statuses: &[u16]) -> bool {
        match self {
            Self::LoginPage => is_logout,
            Self::Unauthorized => is_logout || accepted_statuses.contains(&401),
            Self::Status { status, .. } => accepted_statuses.contains(status),
            Self::LoginRefused | Self::NoResponse { .. } | Self::RefusedBeforeLogout { .. } => {
                false
            }
        }
    }
}

/// What the browser observed during one step. Redacted and never journaled.
#[derive(Clone, Debug, Default)]
pub struct BrowserActivity {
    /// Navigations and script requests, in the order in which they started.
    pub requests: Vec<ObservedRequest>,
    /// Each document that a secret was typed into, captured before the typing.
    pub credential_pages: Vec<ObservedPage>,
    /// In a write step: each page that a `goto` navigated away from, and each HTML response to a
    /// script's write request.
    pub intermediate_pages: Vec<ObservedPage>,
    /// The page on which the step failed, if it did.
    pub failure_page: Option<ObservedPage>,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedRequest {
    pub method: String,
    pub url: String,
    /// None if the browser did not report the body.
    pub body_digest: Option<Digest>,
    /// The number of input events and scripts that the step had sent before this request.
    pub input_count: u32,
    /// The target of each redirect.
    pub redirects: Vec<String>,
    /// The status of the last response, or `None` if it has not arrived.
    pub status: Option<u16>,
    pub has_network_error: bool,
    pub is_navigation: bool,
    /// The method is unsafe, and the request started after an input event or script of the step on
    /// the same page.
    pub is_write: bool,
}

#[derive(Clone, Debug)]
pub struct ObservedPage {
    pub url: String,
    pub html: Payload,
}

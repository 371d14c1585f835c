//! Checks whether the reply to a repeated call matches the recorded one. Many sites respond to a
//! failed login with 200, and the flow's assertions see only the recorded reply.

use bytes::Bytes;
use serde_json::Value;

use super::form::has_password_field;
use crate::effects::{Call, HttpReply, Reply};
use crate::formats::http::get_route_pattern;

/// The session-related properties of a reply that are stable between runs.
#[derive(Default)]
pub struct ResponseFingerprint {
    status: Option<u16>,
    /// The final route after redirects or browser actions.
    route: Option<String>,
    is_redirected: bool,
    sets_cookies: bool,
    has_password_field: bool,
    has_json_error: bool,
}

/// Each message follows the summary of the call.
#[derive(Debug, thiserror::Error)]
pub enum ReplyChange {
    #[error("returned status {status}")]
    Status { status: u16 },
    #[error("now asks for a password")]
    PasswordForm,
    #[error("now redirects")]
    NewRedirect,
    #[error("now leads to {new}, not {old}")]
    Route { new: String, old: String },
    #[error("now reports an error")]
    JsonError,
    #[error("no longer redirects")]
    MissingRedirect,
    #[error("no longer sets a cookie")]
    MissingCookie,
}

impl ResponseFingerprint {
    pub fn from_reply(call: &Call, reply: &Reply) -> Self {
        match reply {
            Reply::Http(reply) => {
                let text = get_text_body(call, reply).unwrap_or_default();
                Self {
                    status: Some(reply.status),
                    route: reply.route.clone(),
                    is_redirected: reply.is_redirected,
                    sets_cookies: !reply.session_changes.is_empty(),
                    has_password_field: has_password_field(&text),
                    has_json_error: is_json_error(&text),
                }
            }
            Reply::Page(page) => Self {
                status: page.status,
                route: page.url.parse().ok().map(|url| get_route_pattern(&url)),
                has_password_field: page.html.bytes().is_ok_and(|html| has_password_field(&html)),
                ..Self::default()
            },
            _ => Self::default(),
        }
    }

    /// Returns a difference from `recorded` that indicates a lost session, if there is one.
    pub fn find_change(&self, recorded: &Self, is_login: bool) -> Option<ReplyChange> {
        Some(match (self.status, &self.route, &recorded.route) {
            (Some(status @ 400..), ..) if self.status != recorded.status => {
                ReplyChange::Status { status }
            }
            _ if self.has_password_field && !recorded.has_password_field => {
                ReplyChange::PasswordForm
            }
            _ if self.is_redirected && !recorded.is_redirected => ReplyChange::NewRedirect,
            _ if !is_login => return None,
            (_, Some(new), Some(old)) if new != old => {
                ReplyChange::Route { new: new.clone(), old: old.clone() }
            }
            _ if self.has_json_error && !recorded.has_json_error => ReplyChange::JsonError,
            _ if recorded.is_redirected && !self.is_redirected => ReplyChange::MissingRedirect,
            _ if recorded.sets_cookies && !self.sets_cookies => ReplyChange::MissingCookie,
            _ => return None,
        })
    }

    /// Whether the reply denies access, as opposed to a page that was removed or moved.
    pub fn is_unauthorized(&self) -> bool {
        self.has_password_field || matches!(self.status, Some(401 | 403))
    }
}

/// Returns `None` for a download, which may be too large for memory, and for a binary body.
pub fn get_text_body(call: &Call, reply: &HttpReply) -> Option<Bytes> {
    let is_download = matches!(call, Call::Http(call) if call.download);
    (!is_download && !reply.is_binary).then(|| reply.body.bytes().ok())?
}

/// Matches bodies such as `{"ok": false}` and `{"error": "wrong password"}`.
fn is_json_error(json: &[u8]) -> bool {
    let Ok(body) =
        serde_json::from_slice::<Value>(&crate::util::value::replace_lone_surrogates(json))
    else {
        return false;
    };
    let is_truthy = |value: &Value| match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        other => *other == true,
    };
    ["ok", "success", "authenticated"].iter().any(|key| body[key] == false)
        || ["error", "errors"].iter().any(|key| is_truthy(&body[key]))
}

//! The browser capability: its calls and replies.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Action, BrowserActivity, CallContext, CallDeclaration, CallFuture, Capture, Payload, Rejection,
    ReplyClass, SecretName, SecretTemplate, SessionKey, is_transient,
};

pub trait Browser {
    /// Performs the actions of `call` in `context.tab`, then captures the page.
    fn perform<'a>(
        &'a self,
        call: &'a BrowserCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, PageReply>;

    /// Closes the tab of a finished parallel item, if the item opened one.
    fn release_tab(&self, tab: &str);

    /// If the browser has exited or disconnected, discards it so that the next `perform` starts a
    /// new one. Returns true once per crash. `perform` never restarts the browser itself, because
    /// the new browser has no session.
    fn reset_if_crashed(&self) -> bool;
}

/// The actions of one `browser` step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BrowserCall {
    /// In execution order.
    pub actions: Vec<Action<SecretTemplate>>,
    /// The content of each file of the `upload` actions, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uploads: Vec<Payload>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) capture: Vec<Capture>,
}

impl BrowserCall {
    /// The kind of each action that produces a result.
    pub(crate) fn result_kinds(
        &self,
    ) -> impl Iterator<Item = std::mem::Discriminant<Action<SecretTemplate>>> {
        let has_result = |action: &&Action<SecretTemplate>| {
            matches!(action, Action::Eval(_)) || action.output_path().is_some()
        };
        self.actions.iter().filter(has_result).map(std::mem::discriminant)
    }

    /// The URL of the initial `goto`, or `None` if the call continues on the open page.
    pub(crate) fn first_url(&self) -> Option<&SecretTemplate> {
        match self.actions.iter().find(|action| !matches!(action, Action::Dialog { .. }))? {
            Action::Goto(url) => Some(url),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PageReply {
    pub url: String,
    pub title: String,
    /// The HTTP status of the last loaded document. `None` on a page such as `about:blank`.
    pub status: Option<u16>,
    pub html: Payload,
    /// One result per `eval`, `screenshot` and `download` action, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<ActionResult>,
    /// The names of the secrets that were masked as `{secret:NAME}`, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "masked")]
    pub masked_secrets: Vec<String>,
    /// Cookies and storage that the actions changed, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "session")]
    pub session_changes: Vec<SessionKey>,
    /// The name of each secret sent to a frame, paired with that frame's origin, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "given")]
    pub secret_origins: Vec<(Box<SecretName>, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Box<Rejection>>,
    #[serde(skip)]
    pub activity: Box<BrowserActivity>,
}

impl PageReply {
    pub(super) fn classify(&self, declaration: CallDeclaration) -> ReplyClass {
        // Sites serve whole applications with a 404, and login forms with a 401.
        match self.status {
            Some(status)
                if is_transient(status) && !declaration.accepted_statuses.contains(&status) =>
            {
                ReplyClass::Failure { may_have_taken_effect: true }
            }
            _ => ReplyClass::Success,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionResult {
    /// Compact JSON.
    Value(Box<RawValue>),
    /// File content, which the engine writes to the action's `path`.
    File(Payload),
}

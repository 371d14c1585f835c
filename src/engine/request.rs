//! Combines a call with its step's declarations.

use crate::effects::{Call, CallDeclaration, Payload, RejectionCause, Reply, ReplyClass};
use crate::journal::{CallId, CallOutcome};

/// A call that is about to be served, with its step's declarations.
pub struct StepRequest<'c> {
    pub call: Call,
    pub id: Box<CallId>,
    pub encoded: Payload,
    pub declared: CallDeclaration<'c>,
}

impl StepRequest<'_> {
    pub fn classify_reply(&self, reply: &Reply) -> CallOutcome {
        // A login may be repeated, so it does not matter whether it took effect.
        let is_at_most_once = self.declared.is_write && !self.declared.is_login;
        match reply.classify(self.declared) {
            ReplyClass::Success => CallOutcome::Done,
            ReplyClass::Failure { may_have_taken_effect: true } if is_at_most_once => {
                CallOutcome::InDoubt
            }
            ReplyClass::Failure { .. } => CallOutcome::Failed,
        }
    }
}

pub fn get_rejection_hint(cause: &RejectionCause) -> Option<String> {
    Some(match cause {
        RejectionCause::LoginRefused => "check the user name and the password".to_owned(),
        RejectionCause::LoginPage | RejectionCause::Unauthorized => {
            "a resume logs in again; a step that is meant to end there needs `logout: true`"
                .to_owned()
        }
        RejectionCause::Status { status, .. } => {
            format!(
                "only if the write succeeds despite that response, put `status: [{status}]` beside `browser`"
            )
        }
        RejectionCause::NoResponse { .. } | RejectionCause::RefusedBeforeLogout { .. } => {
            return None;
        }
    })
}

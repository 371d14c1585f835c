//! The errors that end a step, and therefore a run, without an output.

use std::io;
use std::sync::Arc;

use super::Divergence;
use crate::effects::Call;
use crate::flow::plan::{Position, SourceFile};
use crate::journal::{JournalError, StepError, StepPath};
use crate::login::ReplyChange;
use crate::util::value::{self, Value};

#[derive(Debug, thiserror::Error)]
pub enum ExecutionError {
    #[error("step `{}` failed: {}", .0.step, .0.error)]
    Failed(Box<StepFailure>),
    /// A write may have taken effect. A resume sends it again only if `is_repeatable` is true.
    #[error("the write of step `{}` is in doubt: {}", failure.step, failure.error)]
    InDoubt { failure: Box<StepFailure>, is_repeatable: bool },
    #[error("step `{}` differs from the journal", .0.step)]
    Diverged(Box<Divergence>),
    #[error("the run was interrupted")]
    Interrupted,
    /// The observer denied a write.
    #[error("the write of step `{step}` was denied")]
    WriteDenied { step: Box<StepPath>, call: Box<Call> },
    /// `step` needs a session from `producer_step`, which cannot be repeated or failed when
    /// repeated.
    #[error("step `{step}` needs the session of `{producer_step}`: {cause}")]
    SessionLost { step: Box<StepPath>, producer_step: Box<StepPath>, cause: Box<SessionLoss> },
    /// The journal could not be read or written.
    #[error(transparent)]
    Journal(JournalError),
    /// Planning a resume reached a call that requires a driver.
    #[error("the journal has no result for a call")]
    EndOfJournal,
}

/// Why a session could not be restored.
#[derive(Debug, thiserror::Error)]
pub enum SessionLoss {
    #[error("it is a write, which cannot be repeated")]
    NotRepeatable,
    #[error("no page that issued this step's CSRF token issues a new one")]
    CsrfTokenNotRenewed,
    #[error(transparent)]
    CallFailed(StepError),
    #[error("{call} {change}")]
    ReplyChanged {
        call: String,
        change: ReplyChange,
        /// The page may have been removed, so the step may not need its session.
        may_be_removed: bool,
    },
}

#[derive(Clone, Debug)]
pub struct StepFailure {
    /// The step's path; empty for the flow's own `output`.
    pub step: Box<StepPath>,
    pub location: SourceLocation,
    pub error: StepError,
    /// May be nondeterministic, so it is neither exposed to the flow nor journaled.
    pub hint: Option<String>,
    /// The step read the output of an assumed write. Continuing would skip the writes that depend
    /// on it.
    pub reads_assumed_output: bool,
}

#[derive(Clone, Debug)]
pub struct SourceLocation {
    pub source: Arc<SourceFile>,
    pub position: Position,
}

impl ExecutionError {
    pub fn failure(&self) -> Option<&StepFailure> {
        match self {
            Self::Failed(failure) | Self::InDoubt { failure, .. } => Some(failure),
            _ => None,
        }
    }

    /// Whether `on_error` and `max_failures` can catch it.
    pub(super) fn is_tolerable(&self) -> bool {
        matches!(self, Self::Failed(failure) if !failure.reads_assumed_output)
    }

    pub(super) fn with_hint(mut self, hint: Option<String>) -> Self {
        if let Self::Failed(failure) = &mut self {
            failure.hint = hint;
        }
        self
    }
}

impl StepFailure {
    /// The output of a step or item whose failure is tolerated.
    pub(super) fn to_output(&self) -> Value {
        let StepError { kind, message, .. } = &self.error;
        let error = [("kind", kind.to_string().into()), ("message", value::new_string(message))];
        value::new_object([("error", value::new_object(error))])
    }
}

impl From<JournalError> for ExecutionError {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}

impl From<io::Error> for ExecutionError {
    fn from(error: io::Error) -> Self {
        Self::Journal(error.into())
    }
}

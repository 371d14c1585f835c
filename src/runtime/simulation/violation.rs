//! The invariants that a simulated run can break.

use crate::engine::ExecutionError;
use crate::runtime::{ResumeError, StartError};
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Violation {
    #[error("the run never finishes")]
    NeverFinishes,
    #[error("the process hangs")]
    Hangs,
    #[error("`{step}` wrote {count} times")]
    DuplicateWrite { step: String, count: usize },
    #[error("`{step}` never wrote")]
    LostWrite { step: String },
    #[error("a write was sent by a run that is not in the store")]
    UnjournaledWrite,
    #[error("`{step}` sent {body}, but the output has another random value")]
    LostRandomValue { step: String, body: String },
    #[error("at `{path}` the output is {actual}, not {expected}")]
    WrongOutput { path: String, actual: String, expected: String },
    #[error("the journal does not record the run's output")]
    UnjournaledOutput,
    #[error("the journal of a successful run does not replay")]
    NotReplayable,
    #[error("the journal does not verify: {report}")]
    NotVerified { report: serde_json::Value },
    #[error("the store does not open: {0}")]
    Open(#[from] redb::DatabaseError),
    #[error("the store fails: {0}")]
    Store(#[from] StoreError),
    #[error("the run does not start: {0}")]
    Start(#[from] Box<StartError>),
    #[error("the run does not resume: {0}")]
    Resume(#[from] Box<ResumeError>),
    #[error("the run stopped: {0}")]
    Stopped(ExecutionError),
}

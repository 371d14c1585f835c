//! The errors of a run store.

use std::sync::Arc;

use crate::journal::{FORMAT_VERSION, JournalError};

/// The error of a store's backend.
type BackendError = Arc<dyn std::error::Error + Send + Sync>;

/// `location` identifies the store or the run's data to a user, as a path does.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot create the run store {location}: {source}")]
    Create { location: String, source: BackendError },
    #[error("cannot read the run store {location}: {source}")]
    List { location: String, source: BackendError },
    #[error("cannot write to the run store ({location}): {source}")]
    Write { location: String, source: BackendError },
    #[error("cannot write to the run store ({location}): an earlier commit panicked")]
    Poisoned { location: String },
    #[error("there is no run {id} in {location}")]
    NotFound { id: String, location: String },
    #[error("cannot read run {id}: {source}")]
    Inaccessible { id: String, source: BackendError },
    #[error("run {id} is locked: another process is running it")]
    Locked { id: String },
    #[error("run {id} has been deleted")]
    Deleted { id: String },
    #[error("run {id} is damaged or unreadable: {source} ({location})")]
    Corrupt { id: String, location: String, source: BackendError },
    #[error(
        "run {id} has format {format}, which is newer than this browserflow reads \
         ({FORMAT_VERSION}); upgrade browserflow"
    )]
    NewerFormat { id: String, format: u64 },
    #[error("cannot remove run {id}: {source}")]
    Remove { id: String, source: BackendError },
    #[error(transparent)]
    Artifact(JournalError),
}

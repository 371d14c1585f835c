//! The errors that prevent a journal from being replayed, or a run from starting.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::{CompileError, ExportError, JournalRef, SecretInSource};
use crate::config::SettingsError;
use crate::drivers::browser::BrowserError;
use crate::drivers::secrets::SecretError;
use crate::engine::ExecutionError;
use crate::flow::inputs::InputError;
use crate::journal::JournalError;
use crate::store::StoreError;

/// An error that prevents a journal from being opened, inspected, verified or updated.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    ListDirectory(#[from] walkdir::Error),
    #[error("there are no journals in {}", directory.display())]
    NoJournals { directory: PathBuf },
    #[error("the flow of {journal} is missing: {flow_file} does not exist")]
    MissingFlow { journal: JournalRef, flow_file: String },
    #[error("the inputs recorded in {journal} are invalid for the flow: {source}")]
    InvalidInputs { journal: JournalRef, source: Box<InputError> },
    #[error("{journal} is a dry run, which cannot be replayed")]
    DryRun { journal: JournalRef },
    #[error("{journal} is still running")]
    StillRunning { journal: JournalRef },
    #[error("{journal} is unfinished")]
    Unfinished { journal: JournalRef, run_id: String },
    #[error("{journal}: {source}")]
    Unreadable { journal: JournalRef, source: JournalError },
    #[error("{journal}: the replay stopped: {cause}")]
    Stopped { journal: JournalRef, cause: Box<ExecutionError> },
    #[error("{journal} has no step `{step}`")]
    UnknownStep { journal: JournalRef, step: String, suggestion: Option<String> },
    #[error("{journal} is over the inspector's limit of {limit} steps")]
    TooManySteps { journal: JournalRef, limit: usize },
    #[error("an update requires a journal file, got run id {journal}")]
    UpdateOfRun { journal: JournalRef },
    #[error("cannot update {journal}: its flow is not on disk")]
    UpdateWithoutFlow { journal: JournalRef },
    #[error("cannot update {journal}: it belongs to another flow")]
    UpdateOfOtherFlow { journal: JournalRef },
}

impl Serialize for ReplayError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An error that prevents a live run from executing. No call has been made.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{source}")]
    Secret { project_root: PathBuf, source: Box<SecretError> },
    #[error("an input contains the value of the secret `{secret_name}`, and inputs are journaled")]
    SecretInInput { secret_name: String },
    #[error(transparent)]
    SecretInSource(SecretInSource),
    #[error(transparent)]
    BrowserNotFound(BrowserError),
    #[error(transparent)]
    Destination(#[from] ExportError),
    #[error(transparent)]
    Recording(#[from] ReplayError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

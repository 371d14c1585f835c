//! The errors of reading and writing a journal.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::FORMAT_VERSION;
use super::file::{MAX_FILE_MIB, MAX_LINE_MIB};
use crate::util::value::Digest;

/// Shared, so that one failure can be reported for several journals.
type SharedError = Arc<dyn std::error::Error + Send + Sync>;

/// A failure to read or write a journal.
#[derive(Clone, Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: Arc<io::Error> },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: Arc<io::Error> },
    #[error("{} {reason}", path.display())]
    InvalidFile { path: PathBuf, reason: InvalidFileError },
    #[error("the journal's artifact {} is missing", path.display())]
    MissingArtifact { path: PathBuf },
    #[error("the journal's artifact {} was modified or truncated", path.display())]
    CorruptArtifact { path: PathBuf },
    #[error("the journal has no blob {digest}")]
    MissingBlob { digest: Digest },
    #[error("the journal's blob {digest} was modified or is corrupt")]
    CorruptBlob { digest: Digest },
    #[error("cannot read the journal's blob {digest}: {source}")]
    UnreadableBlob { digest: Digest, source: SharedError },
    #[error("the journal has no result for step `{step}`")]
    MissingResult { step: String },
    #[error("the journal's reply for step `{step}` does not match the type of its call")]
    ReplyMismatch { step: String },
    #[error(transparent)]
    EventOrder(#[from] EventOrderError),
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// The run store's own error type.
    #[error(transparent)]
    Store(SharedError),
}

impl JournalError {
    /// Wraps the error of a run store.
    pub fn from_store(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Store(Arc::new(error))
    }

    pub(super) fn unreadable_blob(
        digest: &Digest,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::UnreadableBlob { digest: *digest, source: Arc::new(source) }
    }
}

impl From<io::Error> for JournalError {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}

/// Why a file is not a usable journal. Each message follows the file's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidFileError {
    #[error("is not a file")]
    NotAFile,
    #[error("is not a browserflow journal")]
    NotAJournal,
    #[error(
        "has journal format {format}, which is newer than this browserflow reads \
         ({FORMAT_VERSION}); upgrade browserflow"
    )]
    NewerFormat { format: u64 },
    #[error("is over the limit of {MAX_FILE_MIB} MiB for a journal")]
    TooLarge,
    #[error("has a line over the limit of {MAX_LINE_MIB} MiB")]
    LineTooLong,
    #[error("is truncated; restore it, or record it again")]
    Truncated,
    #[error(
        "was edited, reformatted or corrupted, so its digest does not match; restore it, or \
         record it again"
    )]
    Corrupt,
}

/// A sequence of events that no run produces.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum EventOrderError {
    #[error("the journal has no `run_started` event")]
    RunNotStarted,
    #[error("an event refers to a step that has not started")]
    StepNotStarted,
}

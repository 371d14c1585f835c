//! The error type of the public API.

use super::Verification;
use crate::effects::StepError;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why a flow did not compile, run or verify.
///
/// `browserflow resume RUN-ID` continues a run with the real capabilities that failed, is in doubt
/// or stopped. Running the flow again instead repeats its completed writes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The flow, a Tool or the project's settings are invalid.
    #[error("{source}")]
    #[non_exhaustive]
    Compile {
        /// The diagnostics.
        source: Source,
    },
    /// The run did not start and made no call, for example because an input or secret is missing.
    #[error("{source}")]
    #[non_exhaustive]
    Start {
        /// The check that failed.
        source: Source,
    },
    /// A step failed.
    #[error("step `{step}` of run {run_id} failed: {source}")]
    #[non_exhaustive]
    StepFailed {
        /// The id of the run.
        run_id: String,
        /// The step's path; empty for the flow's `output`.
        step: String,
        /// The step's error.
        source: Box<StepError>,
    },
    /// A write failed, and may have taken effect.
    #[error("the write of step `{step}` of run {run_id} is in doubt: {source}")]
    #[non_exhaustive]
    InDoubt {
        /// The id of the run.
        run_id: String,
        /// The step's path.
        step: String,
        /// The step's error.
        source: Box<StepError>,
    },
    /// The run stopped for a reason outside the flow, such as a full disk.
    #[error("run {run_id} stopped: {source}")]
    #[non_exhaustive]
    Stopped {
        /// The id of the run.
        run_id: String,
        /// The cause.
        source: Source,
    },
    /// The run succeeded, but its journal file could not be written.
    #[error("run {run_id} succeeded, but its journal was not saved: {source}")]
    #[non_exhaustive]
    SaveJournal {
        /// The id of the run.
        run_id: String,
        /// The cause.
        source: Source,
    },
    /// A directory could not be read, or contains no journal.
    #[error("{source}")]
    #[non_exhaustive]
    FindJournals {
        /// The cause.
        source: Source,
    },
    /// A journal diverged from its flow or could not be checked, or none was given.
    #[error("{verification}")]
    #[non_exhaustive]
    Unverified {
        /// The result for each journal.
        verification: Verification,
    },
}

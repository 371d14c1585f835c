//! The state and summary of a stored run.

use serde::Serialize;

use crate::journal::{RunInfo, RunStatus};

/// The fields of a run listing, read without loading the whole journal.
#[derive(Debug, Serialize)]
pub struct RunSummary {
    #[serde(flatten)]
    pub run: RunInfo,
    pub flow: String,
    pub state: RunState,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Succeeded,
    Failed,
    InDoubt,
    Interrupted,
    Killed,
    DryRun,
}

impl RunState {
    /// Returns the state of a run that no process has locked.
    pub fn from_status(dry_run: bool, status: Option<RunStatus>) -> Self {
        match status {
            _ if dry_run => Self::DryRun,
            Some(RunStatus::Succeeded) => Self::Succeeded,
            Some(RunStatus::Failed) => Self::Failed,
            Some(RunStatus::InDoubt) => Self::InDoubt,
            Some(RunStatus::Stopped) => Self::Interrupted,
            None => Self::Killed,
        }
    }

    pub fn is_resumable(self) -> bool {
        matches!(self, Self::Failed | Self::InDoubt | Self::Interrupted | Self::Killed)
    }
}

impl std::fmt::Display for RunState {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

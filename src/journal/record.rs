//! The in-memory journal: the state of each step and call after all events are applied.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    BlobStore, CallId, CallOutcome, JournalError, RunFinished, RunStarted, RunStatus, StepError,
    StepKind, StepPath,
};
use crate::effects::{JournalPayload, Payload};
use crate::util::value::{self, Digest, Value};

pub struct Journal {
    /// The format version in which it was stored. A resume does not change the version of a run.
    pub format: u64,
    pub run: RunInfo,
    pub start: RunStarted,
    pub end: Option<RunFinished>,
    /// All times are milliseconds since the start of the run.
    pub last_event_ms: u64,
    /// Keyed by path, in the order of execution without `parallel`.
    pub steps: IndexMap<Box<StepPath>, StepRecord, RandomState>,
    /// Keyed by call id, in the order of their steps.
    pub calls: IndexMap<Box<CallId>, CallRecord, RandomState>,
    pub blobs: Box<dyn BlobStore>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInfo {
    pub id: String,
    pub started_unix_ms: i64,
}

#[derive(Clone, Debug)]
pub struct StepRecord {
    pub kind: StepKind,
    pub state: RecordedStepState,
    pub started_ms: u64,
    pub ended_ms: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RecordedStepState {
    Unfinished,
    Succeeded(Digest),
    Skipped,
    Failed { error: Box<StepError>, tolerated: bool },
}

impl RecordedStepState {
    pub fn error(&self) -> Option<&StepError> {
        if let Self::Failed { error, .. } = self { Some(error) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct CallRecord {
    /// The index of its step in [`Journal::steps`].
    pub step_index: usize,
    pub is_write: bool,
    pub is_amended: bool,
    pub checkpoint: Option<u64>,
    /// The attempt that a replay uses.
    pub last_attempt: Attempt,
    pub earlier_attempts: Vec<Attempt>,
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub request: Digest,
    /// `None` if the process exited before the call completed.
    pub result: Option<Digest>,
    pub outcome: CallOutcome,
    pub ended_ms: u64,
}

impl CallRecord {
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.earlier_attempts.iter().chain([&self.last_attempt])
    }
}

impl Journal {
    /// Returns the range in [`Journal::calls`] of the direct calls of the step at `index`.
    pub fn call_range(&self, index: usize) -> Range<usize> {
        let count_calls_before =
            |step| self.calls.partition_point(|_, call| call.step_index < step);
        count_calls_before(index)..count_calls_before(index + 1)
    }

    pub fn step_path(&self, index: usize) -> &StepPath {
        self.steps.get_index(index).map_or(StepPath::root(), |(path, _)| path)
    }

    /// Whether the run was neither stopped nor a dry run, so that a replay can reach the same end.
    pub fn is_complete(&self) -> bool {
        !self.start.dry_run && self.end.as_ref().is_some_and(|end| end.status != RunStatus::Stopped)
    }

    pub fn has_succeeded(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.status == RunStatus::Succeeded)
    }

    /// Whether a resume keeps the step's recorded result. A failure is final if the run continued
    /// after it.
    pub fn is_step_final(&self, step: &StepPath) -> bool {
        let get_state = |path: &StepPath| self.steps.get(path).map(|record| &record.state);
        let is_completed = |path: &StepPath| {
            matches!(
                get_state(path),
                Some(
                    RecordedStepState::Succeeded(_)
                        | RecordedStepState::Skipped
                        | RecordedStepState::Failed { tolerated: true, .. }
                )
            )
        };
        let mut current = step;
        while !is_completed(current) {
            let Some((parent, _)) = current.parent() else { return false };

            // If the loop failed because too many items failed, every failed item is retried.
            if current.item().is_some_and(is_completed)
                && get_state(parent) == Some(&RecordedStepState::Unfinished)
            {
                return true;
            }
            current = parent;
        }
        true
    }

    pub fn is_inside_tool(&self, step: &StepPath) -> bool {
        step.ancestors().any(|ancestor| {
            self.steps.get(ancestor).is_some_and(|step| step.kind == StepKind::Tool)
        })
    }

    pub fn load_payload(&self, digest: &Digest) -> Result<Payload, JournalError> {
        self.blobs.get(digest)?.ok_or(JournalError::MissingBlob { digest: *digest })
    }

    pub fn load_bytes(&self, digest: &Digest) -> Result<bytes::Bytes, JournalError> {
        self.load_payload(digest)?
            .bytes()
            .map_err(|error| JournalError::unreadable_blob(digest, error))
    }

    pub fn load_value(&self, digest: &Digest) -> Result<Value, JournalError> {
        value::parse(&self.load_bytes(digest)?)
            .map_err(|error| JournalError::unreadable_blob(digest, error))
    }

    /// Loads a call or reply, leaving its payloads unloaded.
    pub fn load_without_blobs<T: JournalPayload>(
        &self,
        digest: &Digest,
    ) -> Result<T, JournalError> {
        serde_json::from_slice(&self.load_bytes(digest)?)
            .map_err(|error| JournalError::unreadable_blob(digest, error))
    }

    /// Loads a call or reply together with its payloads.
    pub fn load_with_blobs<T: JournalPayload>(&self, digest: &Digest) -> Result<T, JournalError> {
        let mut decoded: T = self.load_without_blobs(digest)?;
        for payload in decoded.payloads_mut() {
            *payload = self.load_payload(&payload.digest)?;
        }
        Ok(decoded)
    }
}

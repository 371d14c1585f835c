//! The events of a journal and their serialized form.

use serde::{Deserialize, Serialize};

use super::{CallId, StepPath};
pub use crate::effects::StepError;
pub use crate::flow::StepKind;
use crate::util::value::Digest;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(RunStarted),
    RunResumed(RunResumed),
    StepStarted(StepEntered),
    EffectStarted(EffectStarted),
    EffectRecorded(EffectRecorded),
    StepSucceeded(StepSucceeded),
    StepSkipped(StepEntered),
    StepFailed(StepFailed),
    RunFinished(RunFinished),
}

impl Event {
    /// Parses an event whose first key is `type`, as serialization produces. This avoids the slow
    /// buffering that serde uses for internally tagged enums.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        use serde_json::from_slice;
        let name = json.strip_prefix(br#"{"type":""#).unwrap_or_default();
        match &name[..memchr::memchr(b'"', name).unwrap_or(0)] {
            b"run_started" => from_slice(json).map(Self::RunStarted),
            b"run_resumed" => from_slice(json).map(Self::RunResumed),
            b"step_started" => from_slice(json).map(Self::StepStarted),
            b"effect_started" => from_slice(json).map(Self::EffectStarted),
            b"effect_recorded" => from_slice(json).map(Self::EffectRecorded),
            b"step_succeeded" => from_slice(json).map(Self::StepSucceeded),
            b"step_skipped" => from_slice(json).map(Self::StepSkipped),
            b"step_failed" => from_slice(json).map(Self::StepFailed),
            b"run_finished" => from_slice(json).map(Self::RunFinished),
            _ => Err(serde::de::Error::custom("not an event of a known type")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStarted {
    pub name: String,
    /// The path of the flow file, relative to the directory of the journal or of the run store.
    pub flow: String,
    /// The flow, then its Tools.
    pub sources: Vec<EmbeddedSource>,
    /// The digest of an object of the explicitly passed inputs. Defaults are excluded.
    pub inputs_digest: Digest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Stored only in the run store, never in a portable file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "local")]
    pub local_options: Option<LocalOptions>,
}

/// What a resume needs from the host that started the run. Paths are relative to the run store's
/// directory, so that a project can be moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalOptions {
    pub project: String,
    pub record_journal: Option<String>,
    #[serde(rename = "allowed")]
    pub allowed_paths: Vec<String>,
    /// The capabilities that the host replaced with its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced_capabilities: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EmbeddedSource {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub digest: Digest,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunResumed {
    /// The path and sources of the replacement flow, as in [`RunStarted`].
    #[serde(rename = "mended")]
    pub replacement_flow: Option<(String, Vec<EmbeddedSource>)>,
    /// Unfinished steps and calls that had no effect and that the replacement flow does not
    /// contain.
    pub dropped_steps: Vec<Box<StepPath>>,
    pub dropped_calls: Vec<Box<CallId>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepEntered {
    pub step: Box<StepPath>,
    pub kind: StepKind,
}

/// The intent of a write, or the start of a sleep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectStarted {
    pub step: Box<StepPath>,
    /// The key that matches the call on replay. `None` means `STEP#0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "call")]
    pub call_id: Option<Box<CallId>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "write")]
    pub is_write: bool,
    pub request_digest: Digest,
    /// The state needed to complete the call after a kill: the offset of an append, the wake time
    /// of a sleep, or the generation of a request's idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "mark")]
    pub checkpoint: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectRecorded {
    pub step: Box<StepPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "call")]
    pub call_id: Option<Box<CallId>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "write")]
    pub is_write: bool,
    pub request_digest: Digest,
    pub result_digest: Digest,
    #[serde(default, skip_serializing_if = "CallOutcome::is_done")]
    pub outcome: CallOutcome,
    /// The result was recorded for a different request, which `--update` replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "amended")]
    pub is_amended: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    #[default]
    Done,
    /// A read that failed, or a write that certainly had no effect.
    Failed,
    InDoubt,
}

impl CallOutcome {
    fn is_done(&self) -> bool {
        *self == Self::Done
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepSucceeded {
    pub step: Box<StepPath>,
    pub output_digest: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepFailed {
    pub step: Box<StepPath>,
    pub error: StepError,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunFinished {
    pub status: RunStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<StepError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Succeeded,
    Failed,
    InDoubt,
    /// Stopped early for a reason outside the flow: a signal, a denied write, or the first write of
    /// a dry run.
    Stopped,
}

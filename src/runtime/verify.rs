//! Verifies flows against their journals, offline.

use pollster::block_on;
use serde::{Serialize, Serializer};

use super::batch::{self, VerificationOptions};
use super::{
    CompiledFlow, FlowSelection, JournalRef, JournalVerification, Recording, ReplayError,
    RuntimeContext, VerificationOutcome, VerificationReport, declarations,
};
use crate::diff::{self, Change};
use crate::engine::{
    self, Divergence, DivergenceKind, ExecutionError, ExecutionOptions, Mode, RunObserver,
    StepFailure,
};
use crate::journal::JournalSink;
use crate::util::value::{self, Value};

pub enum ReplayVerdict {
    /// Contains the flow's output, or its failure if the journal recorded one.
    Same(Result<Value, Box<StepFailure>>),
    Differs(Mismatch),
}

pub struct Mismatch {
    pub divergence: Box<Divergence>,
    /// Inputs whose default changed, which may have caused the divergence.
    pub changed_inputs: Vec<Change>,
    /// Whether the journal contains the step that diverged.
    pub is_recorded: bool,
    /// Whether `--update` can accept the divergence.
    pub is_updatable: bool,
}

impl Serialize for Mismatch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = serialize_divergence(&self.divergence);
        json["changed_inputs"] = serde_json::json!(self.changed_inputs);
        json["updatable"] = self.is_updatable.into();
        json.serialize(serializer)
    }
}

fn serialize_divergence(divergence: &Divergence) -> serde_json::Value {
    let (kind, detail) = match &divergence.kind {
        DivergenceKind::Output => ("output", None),
        DivergenceKind::Request { .. } => ("request", None),
        DivergenceKind::Condition { .. } => ("when", None),
        DivergenceKind::StepOutcome => ("ending", None),
        DivergenceKind::StepRemoved => ("gone", None),
        DivergenceKind::Declaration => ("declaration", None),
        DivergenceKind::UnrecordedCall { call } => ("unrecorded_call", Some(&**call)),
        DivergenceKind::UnusedCall { call } => ("unused_call", Some(&**call)),
        DivergenceKind::Reordered { other_step, .. } => ("reordered", Some(&***other_step)),
    };
    let position = divergence.field_position.unwrap_or(divergence.location.position);
    serde_json::json!({
        "step": divergence.step,
        "kind": kind,
        "detail": detail,
        "file": divergence.location.source.path,
        "line": position.line,
        "column": position.column,
        "changes": divergence.changes,
        "inside_tool": divergence.cause.as_deref().map(serialize_divergence),
    })
}

/// Verifies `journals` in parallel. A journal that cannot be verified is an entry of the report.
pub async fn verify(
    context: &RuntimeContext,
    journals: Vec<JournalRef>,
    options: VerificationOptions,
) -> VerificationReport {
    batch::check_journals(context, journals, options, compute_outcome).await
}

/// Verifies a journal that is already open. Blocks until it is done.
pub fn verify_recording(
    context: &RuntimeContext,
    recording: &Recording,
    flow: FlowSelection,
) -> JournalVerification {
    batch::Batch::new(context, VerificationOptions::new(flow), compute_outcome)
        .check_recording(recording)
}

fn compute_outcome(
    recording: &Recording,
    flow: &CompiledFlow,
    observer: &dyn RunObserver,
) -> Result<VerificationOutcome, ReplayError> {
    Ok(match verify_journal(recording, flow, observer)? {
        ReplayVerdict::Same(_) => VerificationOutcome::Passed,
        ReplayVerdict::Differs(divergence) => VerificationOutcome::Failed { divergence },
    })
}

/// `observer` is notified of each step that the replay reaches.
pub fn verify_journal(
    recording: &Recording,
    flow: &CompiledFlow,
    observer: &dyn RunObserver,
) -> Result<ReplayVerdict, ReplayError> {
    let verdict =
        replay_journal(recording, flow, Mode::Verify(&recording.journal), None, observer)?;
    if let ReplayVerdict::Same(_) = verdict
        && let Some(edit) =
            declarations::find_declaration_changes(recording, &flow.plan).into_iter().next()
    {
        return build_mismatch(recording, flow, Box::new(edit)).map(ReplayVerdict::Differs);
    }
    Ok(verdict)
}

pub(super) fn replay_journal(
    recording: &Recording,
    flow: &CompiledFlow,
    mode: Mode,
    sink: Option<&dyn JournalSink>,
    observer: &dyn RunObserver,
) -> Result<ReplayVerdict, ReplayError> {
    recording.require_complete()?;
    let (plan, limits) = (&*flow.plan, flow.project.settings.limits);
    let options = ExecutionOptions {
        plan,
        inputs: recording.bind_inputs(plan)?,
        limits,
        mode,
        sink,
        observer,
    };
    match block_on(engine::execute(options)).result {
        Ok(output) => Ok(ReplayVerdict::Same(Ok(output))),
        Err(ExecutionError::Failed(failure) | ExecutionError::InDoubt { failure, .. }) => {
            Ok(ReplayVerdict::Same(Err(failure)))
        }
        Err(ExecutionError::Diverged(divergence)) => {
            build_mismatch(recording, flow, divergence).map(ReplayVerdict::Differs)
        }
        Err(ExecutionError::Journal(source)) => {
            Err(ReplayError::Unreadable { journal: recording.journal_ref.clone(), source })
        }
        Err(other) => Err(ReplayError::Stopped {
            journal: recording.journal_ref.clone(),
            cause: other.into(),
        }),
    }
}

pub(super) fn build_mismatch(
    recording: &Recording,
    flow: &CompiledFlow,
    divergence: Box<Divergence>,
) -> Result<Mismatch, ReplayError> {
    let current_inputs = value::to_json(&recording.bind_inputs(&flow.plan)?);
    // If the embedded flow no longer compiles, only `changed_inputs` is omitted.
    let recorded = recording.compile_embedded_plan().and_then(|plan| recording.bind_inputs(&plan));
    let changed_inputs = match (&divergence.kind, recorded) {
        (DivergenceKind::StepRemoved, _) | (_, Err(_)) => Vec::new(),
        (_, Ok(recorded)) => diff::diff_json(&value::to_json(&recorded), &current_inputs),
    };
    let is_recorded = recording.journal.steps.contains_key(&divergence.step);
    let is_updatable = divergence.kind.is_updatable() && recording.journal_ref.file().is_some();
    Ok(Mismatch { divergence, changed_inputs, is_recorded, is_updatable })
}

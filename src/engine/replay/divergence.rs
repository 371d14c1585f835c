//! Describes the first difference between a run and its journal, field by field.

use super::{ReplayState, locate};
use crate::diff::{self, Change, ChangeKind};
use crate::effects::{Call, JournalPayload};
use crate::engine::block::StepFrame;
use crate::engine::{ExecutionError, SourceLocation, StepFailure, views};
use crate::flow::plan::Position;
use crate::journal::{RecordedStepState, RunFinished, StepError, StepPath};
use crate::util::value::{self, Value};

#[derive(Clone, Debug)]
pub struct Divergence {
    /// The step's path; empty for the flow as a whole.
    pub step: Box<StepPath>,
    pub kind: DivergenceKind,
    /// The location of the step, or of the nearest remaining step if it was removed.
    pub location: SourceLocation,
    /// The position of the first changed field, if known.
    pub field_position: Option<Position>,
    pub changes: Vec<Change>,
    /// The complete recorded and actual values as JSON, if both exist.
    pub compared_values: Option<[String; 2]>,
    /// The first step inside the Tool that differed.
    pub cause: Option<Box<Divergence>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DivergenceKind {
    Output,
    /// `is_amendable` is true if `--update` can accept the change.
    Request {
        is_amendable: bool,
    },
    Condition {
        should_run: bool,
    },
    /// The step failed and now succeeds, or the reverse, or it fails with a different error.
    StepOutcome,
    StepRemoved,
    /// The idempotency of a write changed, or the source or allowed hosts of a secret.
    Declaration,
    UnrecordedCall {
        call: String,
    },
    UnusedCall {
        call: String,
    },
    /// The call was reordered relative to a call of the step `other_step`.
    Reordered {
        other_step: Box<StepPath>,
        /// Why their order matters.
        reason: &'static str,
    },
}

impl DivergenceKind {
    /// Whether `--update` can accept it without a new recording.
    pub fn is_updatable(&self) -> bool {
        !matches!(
            self,
            Self::Request { is_amendable: false }
                | Self::UnrecordedCall { .. }
                | Self::Reordered { .. }
                | Self::StepOutcome
        )
    }
}

impl Divergence {
    pub fn new(step: &StepPath, kind: DivergenceKind, location: SourceLocation) -> Box<Self> {
        let step = step.to_owned();
        Box::new(Self {
            step,
            kind,
            location,
            field_position: None,
            changes: Vec::new(),
            compared_values: None,
            cause: None,
        })
    }

    /// Creates the divergence for a step that fails although the recorded run succeeded.
    pub fn from_failure(failure: &StepFailure) -> Box<Self> {
        Self::new(&failure.step, DivergenceKind::StepOutcome, failure.location.clone()).with_diff(
            &build_status_value("succeeded"),
            &build_failure_value("failed", &failure.error),
        )
    }

    fn with_diff(mut self: Box<Self>, before: &Value, after: &Value) -> Box<Self> {
        self.changes = diff::diff_json(&value::to_json(before), &value::to_json(after));
        // A journal stores outputs with sorted keys, so another key order would appear as a change.
        self.compared_values = Some([before, after].map(|compared| {
            String::from_utf8_lossy(&value::to_canonical_json(compared)).into_owned()
        }));
        self
    }

    fn first_changed_path(&self) -> &str {
        self.changes.first().map_or("$", |change| &change.path)
    }
}

impl ReplayState<'_> {
    pub(super) fn build_divergence(
        &self,
        frame: &StepFrame,
        kind: DivergenceKind,
    ) -> Box<Divergence> {
        let location = SourceLocation {
            source: frame.scope.flow.source.clone(),
            position: frame.step.position,
        };
        Divergence::new(frame.path, kind, location)
    }

    pub(super) fn build_unreached_divergence(
        &self,
        index: usize,
        kind: DivergenceKind,
    ) -> Box<Divergence> {
        let path = self.journal.step_path(index);
        let later_paths = self.journal.steps.keys().skip(index).map(|path| &**path);
        Divergence::new(path, kind, locate::find_nearest_step(self.plan, later_paths))
    }

    pub(super) fn diff_condition(&self, frame: &StepFrame, should_run: bool) -> Box<Divergence> {
        let mut divergence = self.build_divergence(frame, DivergenceKind::Condition { should_run });
        let [before, after] =
            [!should_run, should_run].map(|should_run| Some(should_run.to_string()));
        divergence.changes =
            vec![Change { path: "when".to_owned(), kind: ChangeKind::ValueChanged, before, after }];
        divergence.field_position = frame.step.when.as_ref().map(|when| when.position);
        divergence
    }

    pub(super) fn diff_mode(&self, frame: &StepFrame, is_write: bool) -> Box<Divergence> {
        let [before, after] = [!is_write, is_write].map(views::convert_mode);
        self.build_divergence(frame, DivergenceKind::Request { is_amendable: true })
            .with_diff(&before, &after)
    }

    pub(super) fn diff_output(
        &self,
        frame: &StepFrame,
        before: &Value,
        after: &Value,
    ) -> Box<Divergence> {
        let mut divergence =
            self.build_divergence(frame, DivergenceKind::Output).with_diff(before, after);
        divergence.field_position =
            locate::find_output_field(frame.step, divergence.first_changed_path());
        divergence
    }

    pub(super) fn diff_request(
        &self,
        frame: &StepFrame,
        before: &Call,
        after: &Call,
        is_amendable: bool,
    ) -> Result<Box<Divergence>, ExecutionError> {
        let mut divergence = (self
            .build_divergence(frame, DivergenceKind::Request { is_amendable }))
        .with_diff(&views::convert_call(before)?, &views::convert_call(after)?);
        if divergence.changes.is_empty() {
            // Equal values in a different order or encoding still produce different request bytes.
            let [before, after] = [before.encode().bytes()?, after.encode().bytes()?];
            divergence.changes = diff::diff_text(
                &String::from_utf8_lossy(&before),
                &String::from_utf8_lossy(&after),
            );
            divergence.changes.iter_mut().for_each(|change| change.path = "bytes".to_owned());
        }
        divergence.field_position =
            locate::find_request_field(frame.step, divergence.first_changed_path());
        Ok(divergence)
    }

    pub(super) fn diff_step_outcome(
        &self,
        frame: &StepFrame,
        before: Option<&RecordedStepState>,
        after: &RecordedStepState,
        failure: Option<&StepFailure>,
    ) -> Box<Divergence> {
        let describe_outcome = |state: Option<&RecordedStepState>| match state {
            Some(RecordedStepState::Failed { error, tolerated: false }) => {
                build_failure_value("failed", error)
            }
            Some(RecordedStepState::Failed { error, tolerated: true }) => {
                build_failure_value("tolerated", error)
            }
            Some(RecordedStepState::Succeeded(_)) => build_status_value("succeeded"),
            Some(RecordedStepState::Skipped) => build_status_value("skipped"),
            Some(RecordedStepState::Unfinished) | None => build_status_value("not recorded"),
        };
        let mut divergence = self
            .build_divergence(frame, DivergenceKind::StepOutcome)
            .with_diff(&describe_outcome(before), &describe_outcome(Some(after)));
        divergence.field_position = failure
            .filter(|failure| *failure.step == *frame.path)
            .map(|failure| failure.location.position);
        divergence
    }

    pub(super) fn diff_run_outcome(
        &self,
        before: &RunFinished,
        after: &RunFinished,
        result: &Result<Value, ExecutionError>,
    ) -> Result<Box<Divergence>, ExecutionError> {
        let flow = &self.plan.flow;
        let last_step = flow.body.steps.last().map(|step| step.position);
        let position = flow
            .body
            .output
            .as_ref()
            .map(|output| output.position)
            .or(last_step)
            .unwrap_or_default();
        let location = SourceLocation { source: flow.source.clone(), position };
        if let (Some(digest), Ok(output)) = (&before.output_digest, result) {
            let mut divergence =
                Divergence::new(StepPath::root(), DivergenceKind::Output, location)
                    .with_diff(&self.journal.load_value(digest)?, output);
            let output = flow.body.output.as_ref();
            divergence.field_position = output.map(|output| {
                locate::find_node_field(output, divergence.first_changed_path(), "$")
            });
            return Ok(divergence);
        }
        let describe_outcome = |end: &RunFinished| {
            end.error.as_ref().map_or(build_status_value("succeeded"), |error| {
                build_failure_value("failed", error)
            })
        };
        Ok(Divergence::new(StepPath::root(), DivergenceKind::StepOutcome, location)
            .with_diff(&describe_outcome(before), &describe_outcome(after)))
    }
}

fn build_status_value(status_name: &str) -> Value {
    value::new_object([("status", value::new_string(status_name))])
}

fn build_failure_value(status_name: &str, error: &StepError) -> Value {
    value::new_object([
        ("status", value::new_string(status_name)),
        ("error", format!("{}: {}", error.kind, error.message).into()),
    ])
}

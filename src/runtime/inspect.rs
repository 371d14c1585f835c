//! Builds the view of a journal that `inspect` displays.

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::{JournalVerification, Recording, ReplayError};
use crate::effects::{Action, ActionResult, Call, JournalPayload, Payload, Reply};
use crate::engine::views;
use crate::journal::{
    Attempt, CallOutcome, CallRecord, Journal, JournalError, RecordedStepState, RunInfo, StepError,
    StepKind, StepPath,
};
use crate::store::RunState;
use crate::util::suggest::suggest_name;
use crate::util::value::{self, Value};

/// A value that is serialized without loss of numeric precision.
#[derive(Clone, PartialEq)]
pub struct ExactJson(pub Value);

impl Serialize for ExactJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = RawValue::from_string(value::to_json(&self.0)).map_err(ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

#[derive(Serialize)]
pub struct Inspection {
    #[serde(flatten)]
    pub run: RunInfo,
    pub flow: String,
    pub state: RunState,
    pub duration_ms: u64,
    /// Only the inputs that were passed explicitly, without defaults.
    pub inputs: ExactJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<ExactJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<StepError>,
    /// In the order of [`Journal::steps`]. Empty if a single step was requested.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<StepDetail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<JournalVerification>,
}

#[derive(Serialize)]
pub struct StepRow {
    pub path: String,
    pub kind: StepKind,
    pub state: StepState,
    /// Relative to the start of the run.
    pub started_ms: u64,
    pub duration_ms: u64,
    /// The highest attempt count among the step's calls, or 0 if it made none.
    pub attempts: usize,
    pub write: bool,
    /// `--update` changed the request and kept the response to the old request.
    pub amended: bool,
    /// The user resolved the in-doubt write as having taken effect.
    pub assumed: bool,
    /// Such as `POST https://shop.example/hook`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<StepError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Succeeded,
    Skipped,
    Failed,
    Tolerated,
    InDoubt,
    Running,
    Unfinished,
}

#[derive(Serialize)]
pub struct StepDetail {
    #[serde(flatten)]
    pub row: StepRow,
    pub calls: Vec<CallDetail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<ExactJson>,
}

#[derive(Serialize)]
pub struct CallDetail {
    pub write: bool,
    pub amended: bool,
    pub request: ExactJson,
    /// Replay uses the last attempt.
    pub attempts: Vec<AttemptDetail>,
}

#[derive(Serialize)]
pub struct AttemptDetail {
    pub outcome: CallOutcome,
    pub ended_ms: u64,
    /// Set only if it differs from the call's final request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<ExactJson>,
    /// `None` if no result is recorded.
    pub result: Option<ExactJson>,
    /// The output path and content of each screenshot.
    #[serde(skip)]
    pub screenshots: Vec<(String, Payload)>,
}

/// Returns a summary of all steps, or the details of the step whose path is `step`.
pub fn inspect_journal(
    recording: &Recording,
    step: Option<&str>,
) -> Result<Inspection, ReplayError> {
    let (journal, state) = (&*recording.journal, recording.state);
    let (steps, step) = match step {
        Some(path) => {
            (Vec::new(), Some(build_step_detail(journal, find_step(recording, path)?, state)?))
        }
        None => {
            let rows = (0..journal.steps.len()).map(|index| build_step_row(journal, index, state));
            (rows.collect::<Result<_, _>>()?, None)
        }
    };
    let output = journal.end.as_ref().and_then(|end| end.output_digest).filter(|_| step.is_none());
    Ok(Inspection {
        run: journal.run.clone(),
        flow: journal.start.name.clone(),
        state,
        duration_ms: compute_elapsed_ms(journal, state),
        inputs: ExactJson(journal.load_value(&journal.start.inputs_digest)?),
        output: output.map(|digest| journal.load_value(&digest).map(ExactJson)).transpose()?,
        error: journal.end.as_ref().and_then(|end| end.error.clone()),
        steps,
        step,
        verify: None,
    })
}

/// Returns the duration of the run, or the elapsed time if it is still running.
fn compute_elapsed_ms(journal: &Journal, run: RunState) -> u64 {
    if run != RunState::Running {
        return journal.last_event_ms;
    }
    let elapsed =
        jiff::Timestamp::now().as_millisecond().saturating_sub(journal.run.started_unix_ms);
    u64::try_from(elapsed).unwrap_or(0).max(journal.last_event_ms)
}

fn find_step(recording: &Recording, requested: &str) -> Result<usize, ReplayError> {
    let steps = &recording.journal.steps;
    steps.get_index_of(StepPath::new(requested)).ok_or_else(|| {
        let paths = || steps.keys().map(|path| &**path);
        // Users often give only the id of a step that is inside a loop or Tool.
        let same_id = || {
            paths()
                .find(|path| path.step_ids().last() == StepPath::new(requested).step_ids().last())
                .map(|path| &**path)
        };
        ReplayError::UnknownStep {
            journal: recording.journal_ref.clone(),
            step: requested.to_owned(),
            suggestion: suggest_name(requested, paths().map(|path| &**path))
                .or_else(same_id)
                .map(str::to_owned),
        }
    })
}

pub(super) fn iter_step_calls(
    journal: &Journal,
    index: usize,
) -> impl Iterator<Item = &CallRecord> + Clone {
    journal.calls[journal.call_range(index)].values()
}

fn build_step_row(journal: &Journal, index: usize, run: RunState) -> Result<StepRow, JournalError> {
    let (record, calls) = (&journal.steps[index], iter_step_calls(journal, index));
    let in_doubt = calls.clone().any(|call| call.last_attempt.outcome == CallOutcome::InDoubt);
    let state = match &record.state {
        RecordedStepState::Succeeded(_) => StepState::Succeeded,
        RecordedStepState::Skipped => StepState::Skipped,
        RecordedStepState::Unfinished if run == RunState::Running => StepState::Running,
        _ if in_doubt => StepState::InDoubt,
        RecordedStepState::Unfinished => StepState::Unfinished,
        RecordedStepState::Failed { tolerated: true, .. } => StepState::Tolerated,
        RecordedStepState::Failed { .. } => StepState::Failed,
    };
    let ended_ms = match record.state {
        RecordedStepState::Unfinished => compute_elapsed_ms(journal, run),
        _ => record.ended_ms,
    };
    let assumed = Some(Reply::Assumed {}.encode().digest);
    Ok(StepRow {
        path: journal.step_path(index).to_string(),
        kind: record.kind,
        state,
        started_ms: record.started_ms,
        duration_ms: ended_ms.saturating_sub(record.started_ms),
        attempts: calls.clone().map(|call| call.attempts().count()).max().unwrap_or(0),
        write: calls.clone().any(|call| call.is_write),
        amended: calls.clone().any(|call| call.is_amended),
        assumed: calls.clone().any(|call| call.last_attempt.result == assumed),
        call: find_main_call(journal, calls)?.map(|call| call.summary()),
        error: match &record.state {
            RecordedStepState::Failed { error, .. } => Some((**error).clone()),
            _ => None,
        },
    })
}

/// Returns the HTTP or browser call, else the last call. A step may also make file calls for
/// uploads and downloads.
fn find_main_call<'j>(
    journal: &Journal,
    calls: impl Iterator<Item = &'j CallRecord>,
) -> Result<Option<Call>, JournalError> {
    let mut main = None;
    for record in calls {
        let call = main.insert(journal.load_without_blobs(&record.last_attempt.request)?);
        if matches!(call, Call::Http(_) | Call::Browser(_)) {
            break;
        }
    }
    Ok(main)
}

pub fn build_step_detail(
    journal: &Journal,
    index: usize,
    run: RunState,
) -> Result<StepDetail, JournalError> {
    let calls = iter_step_calls(journal, index).map(|record| build_call_detail(journal, record));
    Ok(StepDetail {
        row: build_step_row(journal, index, run)?,
        calls: calls.collect::<Result<_, _>>()?,
        output: views::load_recorded_output(journal, index)?.map(ExactJson),
    })
}

fn build_call_detail(journal: &Journal, record: &CallRecord) -> Result<CallDetail, JournalError> {
    let last: Call = journal.load_with_blobs(&record.last_attempt.request)?;
    let attempt = |attempt: &Attempt| -> Result<_, JournalError> {
        let earlier_call: Option<Call> = (attempt.request != record.last_attempt.request)
            .then(|| journal.load_with_blobs(&attempt.request))
            .transpose()?;
        let call = earlier_call.as_ref().unwrap_or(&last);
        let response: Option<Reply> =
            attempt.result.map(|it| journal.load_with_blobs(&it)).transpose()?;
        Ok(AttemptDetail {
            outcome: attempt.outcome,
            ended_ms: attempt.ended_ms,
            request: earlier_call.as_ref().map(views::convert_call).transpose()?.map(ExactJson),
            result: response
                .as_ref()
                .map(|response| views::convert_reply(call, response))
                .transpose()?
                .map(ExactJson),
            screenshots: collect_screenshots(call, response),
        })
    };
    Ok(CallDetail {
        write: record.is_write,
        amended: record.is_amended,
        request: ExactJson(views::convert_call(&last)?),
        attempts: record.attempts().map(attempt).collect::<Result<_, _>>()?,
    })
}

fn collect_screenshots(call: &Call, response: Option<Reply>) -> Vec<(String, Payload)> {
    let (Call::Browser(call), Some(Reply::Page(page))) = (call, response) else {
        return Vec::new();
    };
    let files = page.results.into_iter().filter_map(|result| match result {
        ActionResult::File(content) => Some(content),
        ActionResult::Value(_) => None,
    });
    let saving_actions = call.actions.iter().filter(|action| action.output_path().is_some());
    let images = saving_actions.zip(files).filter_map(|(action, content)| match action {
        Action::Screenshot { path, .. } => Some((path.as_encoded().to_owned(), content)),
        _ => None,
    });
    images.collect()
}

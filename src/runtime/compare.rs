//! Compares two journals step by step and field by field.

use serde::Serialize;

use super::inspect::iter_step_calls;
use crate::diff::{self, Change, ChangeKind};
use crate::effects::Call;
use crate::engine::views;
use crate::format_1::{is_same_error, is_same_state};
use crate::journal::{
    CallRecord, Journal, JournalError, RecordedStepState, RunStatus, StepError, StepPath,
};
use crate::store::RunState;
use crate::util::value::{self, Digest, Value};

type JournalResult<T> = Result<T, JournalError>;

/// Times, run ids and earlier attempts are not compared.
#[derive(Serialize)]
pub struct JournalComparison {
    pub same: bool,
    /// Whether the source of the flow or a Tool differs. This does not affect `same`.
    pub sources_differ: bool,
    pub differences: Vec<StepChanges>,
}

#[derive(Serialize)]
pub struct StepChanges {
    /// Empty for the flow as a whole.
    pub step: Box<StepPath>,
    #[serde(rename = "part")]
    pub aspect: ChangeAspect,
    /// The step is a write whose response in the second journal was recorded for an earlier
    /// request.
    pub amended: bool,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeAspect {
    /// `--update` associated the journal with a different flow file.
    File,
    /// `--update` accepted an edit that affects no request.
    Declaration,
    Inputs,
    Removed,
    Added,
    Moved,
    State,
    Calls,
    Request,
    Result,
    Output,
}

pub fn compare_journals(before: &Journal, after: &Journal) -> JournalResult<JournalComparison> {
    let mut comparer = JournalComparer { before, after, differences: Vec::new() };
    comparer.compare_stored_values(
        ChangeAspect::Inputs,
        before.start.inputs_digest,
        after.start.inputs_digest,
    )?;
    comparer.compare_steps()?;
    comparer.compare_run_outcomes()?;
    let [old, new] = [before, after].map(|it| it.start.sources.iter().map(|source| source.digest));
    let differences = comparer.differences;
    Ok(JournalComparison { same: differences.is_empty(), sources_differ: old.ne(new), differences })
}

struct JournalComparer<'j> {
    before: &'j Journal,
    after: &'j Journal,
    differences: Vec<StepChanges>,
}

impl JournalComparer<'_> {
    fn add_difference(&mut self, step: &StepPath, aspect: ChangeAspect, changes: Vec<Change>) {
        self.differences.push(StepChanges {
            step: step.to_owned(),
            aspect,
            amended: false,
            changes,
        });
    }

    fn compare_values(
        &mut self,
        step: &StepPath,
        aspect: ChangeAspect,
        before: &Value,
        after: &Value,
    ) {
        let mut changes = diff::diff_json(&value::to_json(before), &value::to_json(after));
        // The `date` header of a response differs in every run.
        changes.retain(|change| aspect == ChangeAspect::Request || change.path != "$.headers.date");
        if !changes.is_empty() {
            self.add_difference(step, aspect, changes);
        }
    }

    fn compare_stored_values(
        &mut self,
        aspect: ChangeAspect,
        before: Digest,
        after: Digest,
    ) -> JournalResult<()> {
        if before != after {
            self.compare_values(
                StepPath::root(),
                aspect,
                &self.before.load_value(&before)?,
                &self.after.load_value(&after)?,
            );
        }
        Ok(())
    }

    fn compare_steps(&mut self) -> JournalResult<()> {
        let (before, after) = (self.before, self.after);
        let mut next_new_index = 0;
        for (old, path) in before.steps.keys().enumerate() {
            let Some(new) = after.steps.get_index_of(path) else {
                self.add_difference(path, ChangeAspect::Removed, Vec::new());
                continue;
            };
            if new < next_new_index {
                self.add_difference(path, ChangeAspect::Moved, Vec::new());
            }
            self.report_added_steps(next_new_index..new);
            next_new_index = next_new_index.max(new + 1);
            self.compare_step(path, old, new)?;
        }
        self.report_added_steps(next_new_index..after.steps.len());
        Ok(())
    }

    fn report_added_steps(&mut self, indices: std::ops::Range<usize>) {
        let (before, after) = (self.before, self.after);
        for path in indices.map(|index| after.step_path(index)) {
            if !before.steps.contains_key(path) {
                self.add_difference(path, ChangeAspect::Added, Vec::new());
            }
        }
    }

    fn compare_step(&mut self, path: &StepPath, old: usize, new: usize) -> JournalResult<()> {
        let (before, after) = (self.before, self.after);
        let (old_step, new_step) = (&before.steps[old], &after.steps[new]);
        let mut calls = (iter_step_calls(before, old), iter_step_calls(after, new));
        loop {
            match (calls.0.next(), calls.1.next()) {
                (None, None) => break,
                (Some(old), Some(new)) => self.compare_call(path, old, new)?,
                (old, new) => self.report_unpaired_call(path, old, new)?,
            }
        }
        let is_output_redundant = new_step.kind.definition().output.is_reply()
            && self
                .differences
                .last()
                .is_some_and(|it| *it.step == *path && it.aspect == ChangeAspect::Result);
        match (&old_step.state, &new_step.state) {
            (old_step, new_step) if is_same_state(old_step, new_step) => {}
            (RecordedStepState::Succeeded(_), RecordedStepState::Succeeded(_))
                if is_output_redundant => {}
            (RecordedStepState::Succeeded(_), RecordedStepState::Succeeded(_)) => {
                let old = views::load_recorded_output(before, old)?.unwrap_or_default();
                let new = views::load_recorded_output(after, new)?.unwrap_or_default();
                self.compare_values(path, ChangeAspect::Output, &old, &new);
            }
            (old_step, new_step) => self.compare_values(
                path,
                ChangeAspect::State,
                &describe_step_outcome(old_step),
                &describe_step_outcome(new_step),
            ),
        }
        Ok(())
    }

    fn report_unpaired_call(
        &mut self,
        path: &StepPath,
        old: Option<&CallRecord>,
        new: Option<&CallRecord>,
    ) -> JournalResult<()> {
        let summarize = |journal: &Journal, record: Option<&CallRecord>| -> JournalResult<_> {
            let call = record
                .map(|it| journal.load_without_blobs::<Call>(&it.last_attempt.request))
                .transpose()?;
            Ok(call.map(|call| diff::to_json_string(&call.summary())))
        };
        let kind = if old.is_some() { ChangeKind::CallRemoved } else { ChangeKind::CallAdded };
        let (before, after) = (summarize(self.before, old)?, summarize(self.after, new)?);
        self.add_difference(
            path,
            ChangeAspect::Calls,
            vec![Change { path: "call".to_owned(), kind, before, after }],
        );
        Ok(())
    }

    fn compare_call(
        &mut self,
        path: &StepPath,
        old: &CallRecord,
        new: &CallRecord,
    ) -> JournalResult<()> {
        let (before, after, amended) = (self.before, self.after, new.is_amended);
        if old.is_write != new.is_write {
            self.compare_values(
                path,
                ChangeAspect::Request,
                &views::convert_mode(old.is_write),
                &views::convert_mode(new.is_write),
            );
        }
        let (old, new) = (old.last_attempt, new.last_attempt);
        if (old.request, old.result) == (new.request, new.result) {
            return Ok(());
        }
        let (old_value, new_value): (Call, Call) =
            (before.load_with_blobs(&old.request)?, after.load_with_blobs(&new.request)?);
        if old.request != new.request {
            let [old_value, new_value] =
                [views::convert_call(&old_value)?, views::convert_call(&new_value)?];
            let [old_value, new_value] = [&old_value, &new_value].map(value::to_json);
            let mut changes = diff::diff_json(&old_value, &new_value);
            if changes.is_empty() {
                // Equal values with a different key order or formatting are different bytes on the
                // wire.
                let (path, kind) = ("bytes".to_owned(), ChangeKind::BodyChanged);
                let [before, after] =
                    [old_value, new_value].map(|json| Some(diff::to_json_string(&json)));
                changes.push(Change { path, kind, before, after });
            }
            let (step, aspect) = (path.to_owned(), ChangeAspect::Request);
            self.differences.push(StepChanges { step, aspect, amended, changes });
        }
        if old.result != new.result {
            let result = |journal: &Journal, call, response: Option<Digest>| match response {
                Some(response) => views::convert_reply(call, &journal.load_with_blobs(&response)?),
                None => Ok(Value::Null),
            };
            let (old_value, new_value) =
                (result(before, &old_value, old.result)?, result(after, &new_value, new.result)?);
            self.compare_values(path, ChangeAspect::Result, &old_value, &new_value);
        }
        Ok(())
    }

    fn compare_run_outcomes(&mut self) -> JournalResult<()> {
        let journals = [self.before, self.after];
        if let [Some(old), Some(new)] = journals.map(|it| it.end.as_ref()?.output_digest) {
            return self.compare_stored_values(ChangeAspect::Output, old, new);
        }
        let [old_error, new_error] = journals.map(|journal| journal.end.as_ref()?.error.as_ref());
        let is_same_failure =
            old_error.zip(new_error).is_some_and(|(old, new)| is_same_error(old, new));
        let [old, new] = journals.map(|journal| {
            let status: Option<RunStatus> = journal.end.as_ref().map(|end| end.status);
            let state_name = match RunState::from_status(journal.start.dry_run, status) {
                RunState::Killed => "unfinished".to_owned(),
                state => state.to_string(),
            };
            let error = journal.end.as_ref().and_then(|end| end.error.as_ref());
            describe_outcome(&state_name, error.filter(|_| !is_same_failure))
        });
        self.compare_values(StepPath::root(), ChangeAspect::State, &old, &new);
        Ok(())
    }
}

fn describe_step_outcome(state: &RecordedStepState) -> Value {
    match state {
        RecordedStepState::Unfinished => describe_outcome("unfinished", None),
        RecordedStepState::Succeeded(_) => describe_outcome("succeeded", None),
        RecordedStepState::Skipped => describe_outcome("skipped", None),
        RecordedStepState::Failed { error, tolerated: true } => {
            describe_outcome("tolerated", Some(error))
        }
        RecordedStepState::Failed { error, .. } => describe_outcome("failed", Some(error)),
    }
}

fn describe_outcome(state_name: &str, error: Option<&StepError>) -> Value {
    let error = error.map(|error| ("error", format!("{}: {}", error.kind, error.message).into()));
    value::new_object([("state", value::new_string(state_name))].into_iter().chain(error))
}

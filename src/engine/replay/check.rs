//! Checks that each step, and the run as a whole, matches the journal.

use foldhash::HashSet;

use super::{Divergence, DivergenceKind, ReplayState, ResumePlan, locate};
use crate::effects::{Call, StepError};
use crate::engine::block::StepFrame;
use crate::engine::{ExecutionError, Mode, StepFailure, views};
use crate::format_1::{is_same_error, is_same_state};
use crate::journal::{
    CallId, RecordedStepState, RunFinished, RunResumed, RunStatus, StepKind, StepPath,
};
use crate::util::value::Value;

impl ReplayState<'_> {
    /// Whether the step must end as recorded. A resume requires this only of steps that are final.
    fn must_match_journal(&self, path: &StepPath) -> bool {
        match self.mode {
            Mode::Verify(_) => true,
            Mode::Resume(..) | Mode::PlanResume(..) => self.journal.is_step_final(path),
            _ => false,
        }
    }

    /// `should_run` is the value of the step's `when`, or `None` if its evaluation failed.
    pub fn check_step_start(
        &self,
        frame: &StepFrame,
        should_run: Option<bool>,
    ) -> Result<(), ExecutionError> {
        if frame.scope.tool.is_none() {
            self.tool_divergence.take();
        }
        let Some((index, _, record)) = self.journal.steps.get_full(frame.path) else {
            return Ok(());
        };
        self.reached_steps[index].set(true);
        let has_run = record.state != RecordedStepState::Skipped;
        match should_run {
            Some(should_run) if should_run != has_run && self.must_match_journal(frame.path) => {
                self.report_divergence(frame, || Ok(self.diff_condition(frame, should_run)))
            }
            _ => Ok(()),
        }
    }

    /// Gives `error` its recorded message if the step, item or run at `path` recorded the same
    /// error. A flow can read the message, so a release that rewords it must not change a replay.
    pub fn restore_recorded_message(&self, path: &StepPath, error: &mut StepError) {
        if matches!(self.mode, Mode::Resume(..) | Mode::PlanResume(..))
            && !self.journal.is_step_final(path)
        {
            return;
        }
        let steps = &self.journal.steps;
        let own_error = match path.is_root() {
            true => self.journal.end.as_ref().and_then(|end| end.error.as_ref()),
            false => steps.get(path).and_then(|record| record.state.error()),
        };
        // A step inside a Tool may have been renamed.
        let tool = path
            .ancestors()
            .filter_map(|step| steps.get_full(step))
            .filter(|(.., record)| record.kind == StepKind::Tool)
            .last();
        let errors_in_tool = tool.into_iter().flat_map(|(index, tool, _)| {
            let inside = steps[index + 1..]
                .iter()
                .take_while(move |(step, _)| step.ancestors().any(|ancestor| ancestor == &**tool));
            inside.filter_map(|(_, record)| record.state.error())
        });
        if let Some(recorded) = own_error
            .into_iter()
            .chain(errors_in_tool)
            .find(|recorded| is_same_error(recorded, error))
        {
            error.message.clone_from(&recorded.message);
        }
    }

    pub fn check_step_end(
        &self,
        frame: &StepFrame,
        state: &RecordedStepState,
        result: Result<&Value, &StepFailure>,
    ) -> Result<(), ExecutionError> {
        if !self.must_match_journal(frame.path) {
            return Ok(());
        }
        let recorded = self.journal.steps.get_full(frame.path);
        let allows_continuation =
            !matches!(state, RecordedStepState::Failed { tolerated: false, .. });
        if recorded
            .map_or(allows_continuation, |(_, _, record)| is_same_state(&record.state, state))
        {
            return self.check_calls_used(frame, recorded.map(|(index, ..)| index));
        }
        let index = recorded.map(|(index, ..)| index);
        self.report_divergence(frame, || {
            let recorded_output = index
                .map(|index| views::load_recorded_output(self.journal, index))
                .transpose()?
                .flatten();
            Ok(match (recorded_output, result) {
                (Some(recorded_output), Ok(output)) => {
                    self.diff_output(frame, &recorded_output, output)
                }
                _ => self.diff_step_outcome(
                    frame,
                    recorded.map(|(.., record)| &record.state),
                    state,
                    result.err(),
                ),
            })
        })
    }

    /// A step that ends as recorded must have made every call that is recorded for it.
    fn check_calls_used(
        &self,
        frame: &StepFrame,
        index: Option<usize>,
    ) -> Result<(), ExecutionError> {
        let Some(index) = index.filter(|_| frame.scope.tool.is_none()) else { return Ok(()) };
        let first = self.journal.call_range(index).start;
        let is_tool = frame.step.kind == StepKind::Tool;
        let mut step_calls = (first..self.used_calls.len()).take_while(|call| {
            self.journal.calls[*call].step_index == index
                || (is_tool && self.is_call_in_scope(*call, frame.path.as_call_scope()))
        });
        match step_calls.find(|call| !self.used_calls[*call].get()) {
            Some(unused) => Err(self.build_divergence_error(
                self.build_divergence(frame, self.describe_unused_call(unused)?),
            )),
            None => Ok(()),
        }
    }

    fn describe_unused_call(&self, index: usize) -> Result<DivergenceKind, ExecutionError> {
        let call: Call =
            self.journal.load_without_blobs(&self.journal.calls[index].last_attempt.request)?;
        Ok(DivergenceKind::UnusedCall { call: call.summary() })
    }

    /// Fails with the divergence, unless it is inside a Tool. A Tool's steps are private, so their
    /// first divergence is only stored as the cause of a later one outside.
    fn report_divergence(
        &self,
        frame: &StepFrame,
        build_divergence: impl FnOnce() -> Result<Box<Divergence>, ExecutionError>,
    ) -> Result<(), ExecutionError> {
        if frame.scope.tool.is_none() {
            return Err(self.build_divergence_error(build_divergence()?));
        }
        if self.tool_divergence.borrow().is_none() {
            self.tool_divergence.replace(Some(build_divergence()?));
        }
        Ok(())
    }

    /// Builds the error for `divergence`, or for an earlier removed step, which is the likelier
    /// cause.
    pub(super) fn build_divergence_error(&self, mut divergence: Box<Divergence>) -> ExecutionError {
        divergence.cause = self.tool_divergence.take();
        let reached = self.reached_steps.iter().rposition(|reached| reached.get()).unwrap_or(0);
        let is_removed =
            |index: &usize| !locate::has_step(self.plan, self.journal.step_path(*index));
        let removed_index =
            self.unreached_steps().take_while(|index| *index < reached).find(is_removed);
        ExecutionError::Diverged(removed_index.map_or(divergence, |index| {
            self.build_unreached_divergence(index, DivergenceKind::StepRemoved)
        }))
    }

    /// Returns the recorded steps that this run must reach and has not reached.
    fn unreached_steps(&self) -> impl Iterator<Item = usize> {
        (0..self.reached_steps.len()).filter(|index| {
            let path = self.journal.step_path(*index);
            !self.reached_steps[*index].get()
                && self.journal.steps[*index].kind != StepKind::Item
                && self.must_match_journal(path)
                && !self.journal.is_inside_tool(path)
        })
    }

    /// Fails if a recorded step or call is unused, except for the calls that `may_drop` accepts.
    fn check_journal_consumed(
        &self,
        may_drop: impl Fn(usize) -> bool,
    ) -> Result<(), ExecutionError> {
        if let Some(index) = self.unreached_steps().next() {
            return Err(ExecutionError::Diverged(
                self.build_unreached_divergence(index, DivergenceKind::StepRemoved),
            ));
        }
        match self.unused_calls().find(|index| !may_drop(*index)) {
            Some(index) => Err(ExecutionError::Diverged(self.build_unreached_divergence(
                self.journal.calls[index].step_index,
                self.describe_unused_call(index)?,
            ))),
            None => Ok(()),
        }
    }

    pub fn check_run_end(
        &self,
        end: &RunFinished,
        result: Result<Value, ExecutionError>,
    ) -> Result<Value, ExecutionError> {
        let Some(recorded) = self.journal.end.as_ref().filter(|_| end.status != RunStatus::Stopped)
        else {
            return result;
        };
        match self.mode {
            Mode::Verify(_) => {
                let is_same_end = (recorded.status, recorded.output_digest)
                    == (end.status, end.output_digest)
                    && recorded
                        .error
                        .iter()
                        .zip(&end.error)
                        .all(|(recorded, actual)| is_same_error(recorded, actual));
                if is_same_end || result.is_ok() {
                    self.check_journal_consumed(|_| false)?;
                }
                if !is_same_end {
                    return Err(ExecutionError::Diverged(
                        self.diff_run_outcome(recorded, end, &result)?,
                    ));
                }
            }
            Mode::Update(_) => {
                // If a call was removed from a Tool, the later calls would receive the wrong
                // replies.
                let unused = self.unused_calls().map(|index| self.call_id(index));
                let unused_scopes: HashSet<_> = unused.flat_map(CallId::scopes).collect();
                for (root_path, amended) in self.amended_in_tools.take() {
                    if unused_scopes.contains(root_path.as_call_scope()) {
                        let difference = DivergenceKind::Request { is_amendable: false };
                        return Err(ExecutionError::Diverged(Box::new(Divergence {
                            kind: difference,
                            ..*amended
                        })));
                    }
                }
            }
            _ => {}
        }
        result
    }

    pub fn into_resume_plan(
        self,
        error: Option<ExecutionError>,
    ) -> Result<ResumePlan, ExecutionError> {
        if let Some(error @ (ExecutionError::Diverged(_) | ExecutionError::Journal(_))) = error {
            return Err(error);
        }
        self.check_journal_consumed(|index| !self.is_call_required(&self.journal.calls[index]))?;
        let dropped_calls =
            self.unused_calls().map(|index| self.call_id(index).to_owned()).collect();
        let mut is_retained: Vec<bool> =
            self.reached_steps.iter().map(|reached| reached.get()).collect();
        for (call, _) in
            self.journal.calls.values().zip(&self.used_calls).filter(|(_, used)| used.get())
        {
            let path = self.journal.step_path(call.step_index);
            for step in path.ancestors().chain([path]) {
                self.journal
                    .steps
                    .get_index_of(step)
                    .into_iter()
                    .for_each(|index| is_retained[index] = true);
            }
        }
        let dropped_steps = (self.journal.steps.iter().zip(is_retained))
            .filter(|((path, _), is_retained)| !is_retained && !self.journal.is_step_final(path))
            .map(|((path, _), _)| path.clone())
            .collect();
        let resumed = RunResumed { replacement_flow: None, dropped_steps, dropped_calls };
        Ok(ResumePlan { in_doubt_writes: self.in_doubt_writes.into_inner(), resume_event: resumed })
    }
}

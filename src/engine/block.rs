//! Executes the steps of a block in order: evaluates `when`, journals events and applies
//! `on_error`.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::evaluate::Evaluator;
use super::masks::Masks;
use super::scope::Scope;
use super::{ExecutionError, Run, StepFailure, StepOutcome, StepReport, steps};
use crate::effects::{Payload, SecretName};
use crate::flow::plan::{Block, Step};
use crate::journal::{
    Event, JournalSink, RecordedStepState, StepEntered, StepFailed, StepKind, StepPath,
    StepSucceeded,
};
use crate::util::value::{self, Value};

/// The execution state of a running step.
pub struct StepFrame<'r, 'a> {
    pub run: &'r Run<'a>,
    pub scope: &'r Scope<'a>,
    pub step: &'a Step,
    pub path: &'r StepPath,
    /// The masks in the step's inputs and replies, which its output may therefore contain.
    pub masks: Masks,
    /// The local and qualified name of each secret that the step adds to its scope.
    pub new_secret_bindings: Vec<(String, Box<SecretName>)>,
    pub call_count: u32,
    /// The output can be derived from a recorded reply, so it needs no blob.
    pub is_output_derived: bool,
}

impl<'r, 'a> StepFrame<'r, 'a> {
    pub fn evaluator(&self) -> Evaluator<'r, 'a> {
        Evaluator::new(self.run, self.scope, self.path)
    }
}

impl<'a> Run<'a> {
    pub(super) fn execute_block<'r>(
        &'r self,
        block: &'a Block,
        scope: &'r mut Scope<'a>,
    ) -> LocalBoxFuture<'r, Result<Value, ExecutionError>> {
        async move {
            let mut last_output = Value::Null;
            for step in &block.steps {
                last_output = self.execute_step(step, scope).await?;
            }
            match &block.output {
                Some(output) => Evaluator::new(self, scope, &scope.path).eval_value(output),
                None => Ok(last_output),
            }
        }
        .boxed_local()
    }

    async fn execute_step(
        &self,
        step: &'a Step,
        scope: &mut Scope<'a>,
    ) -> Result<Value, ExecutionError> {
        if self.options.observer.is_interrupted() {
            return Err(ExecutionError::Interrupted);
        }
        let path = scope.step_path(step);
        let mut frame = StepFrame {
            run: self,
            scope,
            step,
            path: &path,
            masks: scope.collect_masks(step.referenced_steps.as_deref()),
            new_secret_bindings: Vec::new(),
            call_count: 0,
            is_output_derived: false,
        };
        let output = frame.run_step().await?;
        let StepFrame { masks, new_secret_bindings, .. } = frame;
        if !new_secret_bindings.is_empty() {
            std::rc::Rc::make_mut(&mut scope.secret_bindings).extend(new_secret_bindings);
        }
        scope.set_output(step, output.clone(), masks);
        Ok(output)
    }

    /// Returns the sink for the step or item at `path`, or `None` if a resumed journal already
    /// contains its events.
    fn get_sink(&self, path: &StepPath) -> Option<&'a dyn JournalSink> {
        self.options
            .sink
            .filter(|_| !self.replay.as_ref().is_some_and(|replay| replay.has_final_record(path)))
    }

    pub(super) fn record_tolerated_item(
        &self,
        path: &StepPath,
        failure: &StepFailure,
    ) -> Result<(), ExecutionError> {
        self.record_tolerated_failure(failure);
        if let Some(sink) = self.get_sink(path) {
            let (step, error) = (path.to_owned(), failure.error.clone());
            sink.append(Event::StepStarted(StepEntered {
                step: step.clone(),
                kind: StepKind::Item,
            }))?;
            sink.append(Event::StepFailed(StepFailed { step, error, tolerated: true }))?;
        }
        Ok(())
    }
}

impl StepFrame<'_, '_> {
    async fn run_step(&mut self) -> Result<Value, ExecutionError> {
        let sink = self.run.get_sink(self.path);
        if let Some(sink) = sink.filter(|sink| sink.is_backlogged()) {
            sink.commit().await?;
        }
        let condition = self
            .step
            .when
            .as_ref()
            .map_or(Ok(true), |when| self.evaluator().eval_bool(when, "when"));
        let is_skipped = matches!(condition, Ok(false));
        if let Some(replay) = &self.run.replay {
            replay.check_step_start(self, condition.as_ref().ok().copied())?;
        }
        if let Some(sink) = sink {
            let entered = StepEntered { step: self.path.to_owned(), kind: self.step.kind };
            sink.append(if is_skipped {
                Event::StepSkipped(entered)
            } else {
                Event::StepStarted(entered)
            })?;
        }
        if is_skipped {
            self.notify_step_ended(StepOutcome::Skipped, sink);
            return Ok(Value::Null);
        }
        self.run.options.observer.on_step_started(self.path);
        let result = match condition {
            Ok(_) => steps::execute(self).await,
            Err(execution_error) => Err(execution_error),
        };
        match result {
            Ok(output) => self.finish_with_output(output, sink),
            Err(error) => {
                self.finish_with_error(self.run.restore_recorded_message(self.path, error), sink)
            }
        }
    }

    fn finish_with_output(
        &self,
        output: Value,
        sink: Option<&dyn JournalSink>,
    ) -> Result<Value, ExecutionError> {
        let canonical = Payload::new(value::to_canonical_json(&output));
        if let Some(replay) = &self.run.replay {
            replay.check_step_end(
                self,
                &RecordedStepState::Succeeded(canonical.digest),
                Ok(&output),
            )?;
        }
        if let Some(sink) = sink {
            if !self.is_output_derived {
                sink.put(&canonical)?;
            }
            let succeeded =
                StepSucceeded { step: self.path.to_owned(), output_digest: canonical.digest };
            sink.append(Event::StepSucceeded(succeeded))?;
        }
        self.notify_step_ended(StepOutcome::Succeeded, sink);
        Ok(output)
    }

    fn finish_with_error(
        &self,
        execution_error: ExecutionError,
        sink: Option<&dyn JournalSink>,
    ) -> Result<Value, ExecutionError> {
        let Some(failure) = execution_error.failure() else { return Err(execution_error) };
        let tolerated = self.step.continue_on_error && execution_error.is_tolerable();
        let error = failure.error.clone();
        if let Some(replay) = &self.run.replay {
            replay.check_step_end(
                self,
                &RecordedStepState::Failed { error: error.clone().into(), tolerated },
                Err(failure),
            )?;
        }
        if let Some(sink) = sink {
            sink.append(Event::StepFailed(StepFailed {
                step: self.path.to_owned(),
                error,
                tolerated,
            }))?;
        }
        if !tolerated {
            self.notify_step_ended(StepOutcome::Failed, sink);
            return Err(execution_error);
        }
        self.run.record_tolerated_failure(failure);
        self.notify_step_ended(StepOutcome::Tolerated(failure), sink);
        Ok(failure.to_output())
    }

    fn notify_step_ended(&self, outcome: StepOutcome, sink: Option<&dyn JournalSink>) {
        let is_replayed = sink.is_none() && self.run.options.sink.is_some();
        let (path, step) = (self.path, self.step);
        self.run.options.observer.on_step_ended(StepReport { path, step, outcome, is_replayed });
    }
}

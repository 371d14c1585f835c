//! Converts a [`Journal`] back to events, in a deterministic order.

use super::{
    Attempt, EffectRecorded, EffectStarted, Event, Journal, RecordedStepState, RunStarted,
    StepEntered, StepFailed, StepKind, StepSucceeded,
};

type EventVisitor<'a, E> = &'a mut dyn FnMut(Event, u64) -> Result<(), E>;

impl Journal {
    /// Calls `visit` with each event and its time. `start` replaces the journal's first event.
    pub(super) fn visit_events<E>(
        &self,
        start: &RunStarted,
        visit: EventVisitor<E>,
    ) -> Result<(), E> {
        visit(Event::RunStarted(start.clone()), 0)?;
        let mut open_steps: Vec<usize> = Vec::new();
        let mut calls = self.calls.iter().peekable();
        for (index, (step, record)) in self.steps.iter().enumerate() {
            let parent = step.parent().map(|(parent, _)| parent);
            while let Some(ended) = open_steps.pop_if(|last| Some(self.step_path(*last)) != parent)
            {
                self.visit_step_end(ended, visit)?;
            }
            let entered = StepEntered { step: step.clone(), kind: record.kind };
            match record.state {
                RecordedStepState::Skipped => {
                    visit(Event::StepSkipped(entered), record.started_ms)?
                }
                _ => visit(Event::StepStarted(entered), record.started_ms)?,
            }
            let mut started_ms = record.started_ms;
            while let Some((key, call)) = calls.next_if(|(_, call)| call.step_index == index) {
                for &Attempt { request: request_digest, result, outcome, ended_ms } in
                    call.attempts()
                {
                    let (write, amended) = (call.is_write, call.is_amended);
                    let get_step_and_key = || (step.clone(), key.to_event_field(step));
                    if write || (result.is_none() && record.kind == StepKind::Sleep) {
                        let (step, call) = get_step_and_key();
                        let intent = EffectStarted {
                            step,
                            call_id: call,
                            is_write: write,
                            request_digest,
                            checkpoint: None,
                        };
                        visit(Event::EffectStarted(intent), started_ms)?;
                    }
                    if let Some(result_digest) = result {
                        let (step, call) = get_step_and_key();
                        let effect = EffectRecorded {
                            step,
                            call_id: call,
                            is_write: write,
                            request_digest,
                            result_digest,
                            outcome,
                            is_amended: amended,
                        };
                        visit(Event::EffectRecorded(effect), ended_ms)?;
                    }
                    started_ms = ended_ms;
                }
            }
            open_steps.push(index);
        }
        open_steps.into_iter().rev().try_for_each(|ended| self.visit_step_end(ended, visit))?;
        self.end
            .iter()
            .try_for_each(|end| visit(Event::RunFinished(end.clone()), self.last_event_ms))
    }

    fn visit_step_end<E>(&self, index: usize, visit: EventVisitor<E>) -> Result<(), E> {
        let (step, record) = (self.step_path(index).to_owned(), &self.steps[index]);
        let event = match &record.state {
            RecordedStepState::Unfinished | RecordedStepState::Skipped => return Ok(()),
            &RecordedStepState::Succeeded(output_digest) => {
                Event::StepSucceeded(StepSucceeded { step, output_digest })
            }
            RecordedStepState::Failed { error, tolerated } => Event::StepFailed(StepFailed {
                step,
                error: (**error).clone(),
                tolerated: *tolerated,
            }),
        };
        visit(event, record.ended_ms)
    }
}

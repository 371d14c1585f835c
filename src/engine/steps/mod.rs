//! Dispatches a step to the implementation of its kind.

mod ai;
mod browser;
mod clock_and_random;
mod files;
mod for_each;
mod http;
mod pure;
mod repeat;
mod tool;

use super::ExecutionError;
use super::block::StepFrame;
use super::step_errors::EngineError;
use super::views::ViewError;
use crate::effects::StepError;
use crate::flow::plan::StepOperation;
use crate::util::value::{ParseError, Value};

pub async fn execute(frame: &mut StepFrame<'_, '_>) -> Result<Value, ExecutionError> {
    match &frame.step.operation {
        StepOperation::Transform(node) => frame.evaluator().eval_value(node),
        StepOperation::Assert { condition, message } => {
            pure::execute_assert(frame, condition, message.as_ref())
        }
        StepOperation::Extract { from, format, fields } => {
            pure::execute_extract(frame, from, *format, fields)
        }
        StepOperation::Http(http) => http::execute(frame, http).await,
        StepOperation::Browser { actions, allowed_statuses: status } => {
            browser::execute(frame, actions, status).await
        }
        StepOperation::FileRead(read) => files::execute_read(frame, read).await,
        StepOperation::FileWrite(write) => files::execute_write(frame, write).await,
        StepOperation::Now { zone } => clock_and_random::read_clock(frame, zone.as_ref()).await,
        StepOperation::Sleep(duration) => clock_and_random::sleep(frame, duration).await,
        StepOperation::RandomUuid => clock_and_random::generate_uuid(frame).await,
        StepOperation::RandomInt { low, high } => {
            clock_and_random::generate_integer(frame, low, high).await
        }
        StepOperation::Ai(ai_step) => ai::execute(frame, ai_step).await,
        StepOperation::Tool(call) => tool::execute(frame, call).await,
        StepOperation::ForEach(each) => for_each::execute(frame, each).await,
        StepOperation::Repeat(repeat) => repeat::execute(frame, repeat).await,
    }
}

impl StepFrame<'_, '_> {
    pub(super) fn build_error(&self, error: impl Into<StepError>) -> ExecutionError {
        self.evaluator().build_error(self.step.position, error)
    }

    fn convert_view_error(&self, error: ViewError) -> ExecutionError {
        match error {
            ViewError::Io(error) => error.into(),
            ViewError::TooDeep(ParseError { line, column, .. }) => {
                self.build_error(EngineError::ResponseNestingLimit { line, column })
            }
        }
    }
}

//! Executes the `ai` step and validates the model's response against `schema`.

use crate::effects::{AiCall, Call, Reply, Syntax};
use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::step_errors::EngineError;
use crate::flow::plan::AiStep;
use crate::util::text::truncate_for_message;
use crate::util::value::{self, Value};

pub async fn execute(frame: &mut StepFrame<'_, '_>, ai: &AiStep) -> Result<Value, ExecutionError> {
    // A prompt may contain a mask, as in a page to summarize: it is not used as a credential.
    let evaluator = frame.evaluator();
    let call = AiCall {
        model: ai.model.as_ref().map(|model| evaluator.eval_string(model)).transpose()?,
        prompt: evaluator.eval_template(&ai.prompt, Syntax::Plain)?,
        schema: ai.schema.as_ref().map(|schema| schema.json.clone()),
    };
    let reply = match frame.perform_call(Call::Ai(Box::new(call))).await? {
        Reply::Ai(reply) => reply,
        Reply::Assumed {} => return Ok(crate::expr::get_assumed_output()),
        _ => return Err(frame.build_reply_mismatch_error()),
    };
    let Some(schema) = &ai.schema else { return Ok(reply.response.text.into()) };
    let json = reply.response.strip_code_fence();
    let not_json_error = || {
        frame.build_error(EngineError::ModelResponseNotJson { text: truncate_for_message(json) })
    };
    let parsed = serde_json::from_slice(&value::replace_lone_surrogates(json.as_bytes()))
        .map_err(|_| not_json_error())?;
    schema.validator.validate(&parsed).map_err(|error| {
        frame.build_error(EngineError::ModelResponseMismatch {
            pointer: Some(error.instance_path().to_string()).filter(|pointer| !pointer.is_empty()),
            reason: truncate_for_message(&error.to_string()),
        })
    })?;
    // Parse again to preserve the exact numbers.
    value::parse(&json.to_owned().into()).map_err(|_| not_json_error())
}

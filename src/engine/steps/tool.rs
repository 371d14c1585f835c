//! Executes the `tool` step: binds the inputs and secrets, then runs the Tool's body.

use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::step_errors::EngineError;
use crate::flow::inputs;
use crate::flow::plan::ToolCall;
use crate::util::value::{self, Map, Value};

pub async fn execute<'a>(
    frame: &mut StepFrame<'_, 'a>,
    call: &'a ToolCall,
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator();
    let arguments = call
        .inputs
        .iter()
        .map(|(name, node)| Ok((value::new_string(name), evaluator.eval_value(node)?)));
    let inputs =
        inputs::bind_inputs(&call.tool, &arguments.collect::<Result<Map, ExecutionError>>()?)
            .map_err(|source| {
                let [input, expected, actual] =
                    source.to_rejected_value().map_or_default(|parts| parts.map(Some));
                frame.build_error(EngineError::InvalidToolInput {
                    input,
                    expected,
                    actual,
                    source: Box::new(source),
                })
            })?;
    let secret_bindings = (call.secrets.iter())
        .map(|(name, caller_name)| {
            Ok((
                name.clone(),
                evaluator.resolve_secret_name(caller_name, frame.step.position)?.to_owned(),
            ))
        })
        .collect::<Result<_, ExecutionError>>()?;
    let mut scope =
        frame.scope.for_tool(&call.tool, frame.path, inputs, secret_bindings, frame.masks.clone());
    let result = frame.run.execute_block(&call.tool.body, &mut scope).await;
    frame.masks = scope.collect_masks(None);
    result
}

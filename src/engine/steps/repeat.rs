//! Executes the `repeat` step.

use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::evaluate::Evaluator;
use crate::engine::step_errors::EngineError;
use crate::flow::plan::Repeat;
use crate::util::value::Value;

pub async fn execute<'a>(
    frame: &mut StepFrame<'_, 'a>,
    repeat: &'a Repeat,
) -> Result<Value, ExecutionError> {
    let max = frame.evaluator().eval_integer(&repeat.max_rounds, "max", 1)? as usize;
    let (count, limit) = (max as u64, frame.run.options.limits.loop_rounds);
    if count > limit {
        return Err(frame.build_error(EngineError::RoundLimit { count, limit }));
    }
    let mut outputs: Vec<Value> = Vec::new();
    for index in 0..max {
        let mut scope = frame.scope.for_iteration(frame.path, index, frame.masks.clone());
        scope.variables.previous = outputs.last().cloned();
        outputs.push(frame.run.execute_block(&repeat.body, &mut scope).await?);
        frame.masks = scope.collect_masks(None);
        if let Some(until) = &repeat.until
            && Evaluator::new(frame.run, &scope, frame.path).eval_bool(until, "until")?
        {
            return Ok(outputs.into_iter().collect());
        }
    }
    match &repeat.until {
        Some(until) if !repeat.stop_on_max => {
            let error = EngineError::UntilNotReached { rounds: max };
            let hint = "raise `max`, or set `on_max: stop` to continue with the completed rounds"
                .to_owned();
            Err(frame.evaluator().build_error(until.position, error).with_hint(Some(hint)))
        }
        _ => Ok(outputs.into_iter().collect()),
    }
}

//! Executes the `clock.now`, `sleep` and `random` steps.

use crate::effects::{Call, Reply};
use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::step_errors::EngineError;
use crate::flow::parse_duration;
use crate::flow::plan::ValueNode;
use crate::util::value::{self, Value};

pub async fn read_clock(
    frame: &mut StepFrame<'_, '_>,
    zone: Option<&ValueNode>,
) -> Result<Value, ExecutionError> {
    let zone = zone.map(|zone| frame.evaluator().eval_string(zone)).transpose()?;
    perform_and_convert(frame, Call::Now { zone }).await
}

pub async fn sleep(
    frame: &mut StepFrame<'_, '_>,
    duration: &ValueNode,
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator();
    let text = evaluator.eval_string(duration)?;
    let parsed = parse_duration(&text).map_err(|source| {
        evaluator.build_error(
            duration.position,
            EngineError::InvalidDuration { text: text.clone(), source },
        )
    })?;
    perform_and_convert(frame, Call::Sleep { ms: parsed.as_millis() as u64 }).await
}

pub async fn generate_uuid(frame: &mut StepFrame<'_, '_>) -> Result<Value, ExecutionError> {
    perform_and_convert(frame, Call::RandomUuid {}).await
}

pub async fn generate_integer(
    frame: &mut StepFrame<'_, '_>,
    low: &ValueNode,
    high: &ValueNode,
) -> Result<Value, ExecutionError> {
    let low = frame.evaluator().eval_integer(low, "int", i64::MIN)?;
    let high = frame.evaluator().eval_integer(high, "int", low)?;
    perform_and_convert(frame, Call::RandomInt { low, high }).await
}

async fn perform_and_convert(
    frame: &mut StepFrame<'_, '_>,
    call: Call,
) -> Result<Value, ExecutionError> {
    Ok(match frame.perform_call(call).await? {
        Reply::Time(time) => value::new_object([
            ("iso", time.iso.into()),
            ("unix_ms", value::new_integer(time.unix_ms)),
        ]),
        Reply::Uuid(uuid) => uuid.into(),
        Reply::Int(number) => value::new_integer(number),
        Reply::Done {} => Value::Null,
        _ => return Err(frame.build_reply_mismatch_error()),
    })
}

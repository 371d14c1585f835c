//! Starts a new run whose reads a journal serves, and whose writes are live.

use super::live_run::RunMode;
use super::start::NewRun;
use super::{CompiledFlow, LiveOptions, LiveRun, Recording, RuntimeContext, StartError};

pub async fn rerun(
    context: &RuntimeContext,
    recording: Recording,
    flow: CompiledFlow,
    options: LiveOptions,
) -> Result<LiveRun, StartError> {
    recording.require_complete()?;
    let (drivers, overrides) = options.split(&context.environment);
    let prepare = move |context: &RuntimeContext| {
        let new_run = NewRun {
            inputs: recording.bind_inputs(&flow.plan)?,
            explicit_inputs: recording.load_explicit_inputs()?,
            flow_file: flow.file.clone().unwrap_or(recording.flow_file),
            flow,
            mode: RunMode::Rerun(recording.journal),
            drivers,
            record_journal: None,
        };
        new_run.prepare(context)
    };
    Ok(LiveRun { prepared: context.run_blocking(prepare).await?, overrides })
}

//! Starts a new run: checks it, and journals its flow and inputs.

use std::path::PathBuf;

use super::export::{check_destination, check_same_flow};
use super::live_run::{DriverOptions, PreparedRun, RunMode};
use super::sink::StoreSink;
use super::{
    CompiledFlow, LiveOptions, LiveRun, RunDescription, RuntimeContext, StartError, preflight,
};
use crate::effects::Payload;
use crate::engine;
use crate::flow::inputs;
use crate::journal::{Event, JournalError, LocalOptions, RunStarted};
use crate::util::value::{self, Map, Value};

#[derive(Default)]
pub struct StartOptions {
    /// Excludes default values.
    pub inputs: Map,
    /// A file to which the journal is also written. A dry run writes none.
    pub record_journal: Option<PathBuf>,
    /// Stop at the first write that is not a login.
    pub dry_run: bool,
    pub live: LiveOptions,
}

/// Prepares a run of `flow`, a result of [`compile_flow`](super::compile_flow).
pub async fn start_run(
    context: &RuntimeContext,
    flow: CompiledFlow,
    options: StartOptions,
) -> Result<LiveRun, StartError> {
    let StartOptions { inputs: explicit_inputs, record_journal, dry_run, live } = options;
    let (drivers, overrides) = live.split(&context.environment);
    let new_run = NewRun {
        inputs: inputs::bind_inputs(&flow.plan.flow, &explicit_inputs)?,
        explicit_inputs,
        flow_file: flow.file.clone().unwrap_or_default(),
        flow,
        mode: if dry_run { RunMode::DryRun } else { RunMode::New },
        drivers,
        record_journal: record_journal
            .filter(|_| !dry_run)
            .map(|file| context.environment.resolve_path(&file)),
    };
    let prepared = context.run_blocking(|context| new_run.prepare(context)).await?;
    Ok(LiveRun { prepared, overrides })
}

/// A run that is not yet in the store. Its paths are absolute.
pub(super) struct NewRun {
    pub flow: CompiledFlow,
    pub flow_file: PathBuf,
    pub explicit_inputs: Map,
    /// Includes default values.
    pub inputs: Value,
    pub mode: RunMode,
    pub drivers: DriverOptions,
    pub record_journal: Option<PathBuf>,
}

impl NewRun {
    pub fn prepare(self, context: &RuntimeContext) -> Result<PreparedRun, StartError> {
        let Self { flow, flow_file, explicit_inputs, inputs, mode, drivers, record_journal } = self;
        let flow_name = flow.plan.flow.name.clone();
        let has_live_reads = !matches!(mode, RunMode::Rerun(_));
        let (vault, warnings) = preflight::open_vault(&flow, &drivers, has_live_reads)?;
        if let RunMode::New = mode {
            preflight::check_browser(&flow, &drivers)?;
        }
        let inputs_json = value::to_json(&Value::obj(explicit_inputs));
        preflight::check_inputs(&vault, &inputs_json)?;
        if let Some(file) = &record_journal {
            check_destination(file, &context.environment)?;
            check_same_flow(file, &flow_name, &flow_file, &context.environment)?;
        }

        let store = context.open_store(&flow.project);
        let sink = StoreSink { writer: store.create_run()?, executor: context.executor.clone() };
        let inputs_payload = Payload::new(inputs_json);
        sink.writer.put(&inputs_payload)?;
        let local_options = LocalOptions {
            project: store.to_stored_path(&flow.project.root),
            record_journal: record_journal.as_ref().map(|file| store.to_stored_path(file)),
            allowed_paths: drivers
                .allowed_paths
                .iter()
                .map(|path| store.to_stored_path(path))
                .collect(),
            replaced_capabilities: drivers.replaced_capabilities.clone(),
        };
        sink.writer.append(Event::RunStarted(RunStarted {
            name: flow_name.clone(),
            flow: store.to_stored_path(&flow_file),
            sources: engine::embed_sources(&flow.plan, &sink).map_err(JournalError::from)?,
            inputs_digest: inputs_payload.digest,
            dry_run: matches!(mode, RunMode::DryRun),
            local_options: Some(local_options),
        }))?;
        let (id, store_directory) = (sink.writer.run().id.clone(), store.base_directory());
        let description = RunDescription { id, flow_name, flow_file, store_directory };
        Ok(PreparedRun {
            description,
            flow,
            inputs,
            mode,
            drivers,
            vault,
            warnings,
            record_journal,
            sink,
        })
    }
}

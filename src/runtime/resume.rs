//! Resumes a killed, interrupted or failed run. Nothing is sent unless the flow matches the journal
//! and every write in doubt is resolved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pollster::block_on;

use super::export::{check_destination, save_journal};
use super::live_run::{DriverOptions, PreparedRun, RunMode};
use super::sink::StoreSink;
use super::{
    CompiledFlow, ExportError, LiveOptions, LiveRun, Recording, ReplayError, ReplayVerdict,
    RunDescription, RuntimeContext, SavedJournal, StartError, preflight, verify_journal,
};
use crate::config::Project;
use crate::engine::{
    self, Divergence, ExecutionError, InDoubtWrite, NoopObserver, ResumeOptions, ResumePlan,
};
use crate::format_1;
use crate::journal::{self, CallOutcome, Event, JournalError, RunResumed, StepPath};
use crate::store::{RunStore, StoreError};
use crate::util::environment::Environment;
use crate::util::limits::Limits;
use crate::util::value::Value;

#[derive(Clone, Default)]
pub struct ResumeRequest {
    pub run_id: String,
    /// Steps whose in-doubt write did not take effect and must be sent again.
    pub retry: BTreeSet<Box<StepPath>>,
    /// Steps whose in-doubt write took effect.
    pub assume_done: BTreeSet<Box<StepPath>>,
    /// Continue even if a session cannot be restored.
    pub without_session: bool,
    /// A flow file that replaces the embedded flow.
    pub replacement_flow: Option<PathBuf>,
}

pub enum Resumption<Run = LiveRun> {
    Ready(Box<Run>),
    AlreadySucceeded(Box<CompletedRun>),
}

pub struct CompletedRun {
    pub description: RunDescription,
    /// Set if the run's process exited between its last event and writing its journal file.
    pub saved_journal: Option<Result<SavedJournal, ExportError>>,
    /// The replay of the run, which contains its output.
    pub verdict: Result<ReplayVerdict, ReplayError>,
}

#[derive(Debug, thiserror::Error)]
pub enum ResumeError {
    #[error("run {run_id} is a dry run, which cannot be resumed")]
    DryRun { run_id: String },
    #[error("run {run_id} used its host's own {}, so it cannot be resumed with the real drivers", capabilities.join(", "))]
    ReplacedCapabilities { run_id: String, capabilities: Vec<String> },
    #[error("step `{step}` cannot be both retried and assumed done")]
    ConflictingDecisions { step: Box<StepPath> },
    #[error("step `{step}` has no write in doubt")]
    NotInDoubt { step: Box<StepPath>, in_doubt_steps: Vec<Box<StepPath>> },
    #[error("the run has {} unresolved writes in doubt", writes.len())]
    UnresolvedWrites { writes: Vec<InDoubtWrite> },
    #[error("the flow does not match what the run recorded")]
    Diverged { divergence: Box<Divergence>, flow_file: PathBuf, is_format_1: bool },
    #[error("cannot resume: {cause}")]
    Stopped { cause: Box<ExecutionError> },
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Recording(#[from] ReplayError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

/// Locks the run in `store` and prepares it to continue. An error releases the lock.
pub async fn resume_run(
    context: &RuntimeContext,
    store: Arc<dyn RunStore>,
    request: ResumeRequest,
    options: LiveOptions,
) -> Result<Resumption, ResumeError> {
    let (drivers, overrides) = options.split(&context.environment);
    let prepare = move |context: &RuntimeContext| prepare_resume(context, &store, request, drivers);
    Ok(match context.run_blocking(prepare).await? {
        Resumption::Ready(prepared) => {
            Resumption::Ready(Box::new(LiveRun { prepared: *prepared, overrides }))
        }
        Resumption::AlreadySucceeded(run) => Resumption::AlreadySucceeded(run),
    })
}

fn prepare_resume(
    context: &RuntimeContext,
    store: &Arc<dyn RunStore>,
    request: ResumeRequest,
    mut drivers: DriverOptions,
) -> Result<Resumption<PreparedRun>, ResumeError> {
    let ResumeRequest { run_id, retry, assume_done, without_session, replacement_flow } = request;
    let environment = &context.environment;
    let (mut journal, writer) = store.reopen_run(&run_id)?;
    tracing::debug!(run_id, format = journal.format, "reopened the run");
    let is_format_1 = journal.format == 1;
    if is_format_1 {
        format_1::mark_timed_out_writes(&mut journal)?;
    }
    let Some(local_options) =
        journal.start.local_options.clone().filter(|_| !journal.start.dry_run)
    else {
        return Err(ResumeError::DryRun { run_id });
    };
    // A fake write would count as done, and later real writes would be built from its reply.
    if !local_options
        .replaced_capabilities
        .iter()
        .all(|name| drivers.replaced_capabilities.contains(name))
    {
        let capabilities = local_options.replaced_capabilities;
        return Err(ResumeError::ReplacedCapabilities { run_id, capabilities });
    }
    let mut run = Recording::from_run(&run_id, journal, store);
    if let Some(file) = &replacement_flow {
        run.flow_file = environment.to_absolute_path(file);
    }
    let mut description = RunDescription {
        id: run_id,
        flow_name: run.journal.start.name.clone(),
        flow_file: run.flow_file.clone(),
        store_directory: store.base_directory(),
    };
    let project =
        Project::from_root(store.resolve_stored_path(&local_options.project), environment);
    let project = Arc::new(project.map_err(ReplayError::from)?);
    let record_journal = local_options.record_journal.map(|file| store.resolve_stored_path(&file));
    if run.journal.has_succeeded() {
        let saved_journal =
            record_journal.and_then(|file| save_missing_journal(&run, &file, environment));
        let verdict = run.compile_embedded_plan().and_then(|plan| {
            let flow = CompiledFlow { project, plan: Arc::new(plan), file: None };
            verify_journal(&run, &flow, &NoopObserver)
        });
        return Ok(Resumption::AlreadySucceeded(Box::new(CompletedRun {
            description,
            saved_journal,
            verdict,
        })));
    }

    let flow = match &replacement_flow {
        Some(file) => CompiledFlow {
            project,
            ..CompiledFlow::compile(file, environment).map_err(ReplayError::from)?
        },
        None => CompiledFlow { project, plan: Arc::new(run.compile_embedded_plan()?), file: None },
    };
    description.flow_name.clone_from(&flow.plan.flow.name);
    // If the embedded flow no longer compiles, each completed `extract` must reproduce its output.
    let format_1_plan =
        is_format_1.then(|| run.compile_embedded_plan().ok()).flatten().map(Arc::new);
    let resume_options = ResumeOptions { retry, assume_done, without_session, format_1_plan };
    let inputs = run.bind_inputs(&flow.plan)?;
    let mut resume_event = validate_resume(&run, &flow, &inputs, &resume_options)?;
    let (vault, warnings) = preflight::open_vault(&flow, &drivers, true)?;
    drivers
        .allowed_paths
        .extend(local_options.allowed_paths.iter().map(|path| store.resolve_stored_path(path)));

    let sink = StoreSink { writer, executor: context.executor.clone() };
    if let Some(file) = &flow.file {
        let sources = engine::embed_sources(&flow.plan, &sink).map_err(JournalError::from)?;
        resume_event.replacement_flow = Some((store.to_stored_path(file), sources));
    }
    sink.writer.append(Event::RunResumed(resume_event))?;
    let mode = RunMode::Resume(run.journal, resume_options);
    let prepared = PreparedRun {
        description,
        flow,
        inputs,
        mode,
        drivers,
        vault,
        warnings,
        record_journal,
        sink,
    };
    Ok(Resumption::Ready(Box::new(prepared)))
}

/// Writes the journal of a successful run, unless `file` has it or a later successful run.
fn save_missing_journal(
    run: &Recording,
    file: &Path,
    environment: &Environment,
) -> Option<Result<SavedJournal, ExportError>> {
    let is_current = journal::file::read(file, environment).is_ok_and(|existing| {
        existing.run.started_unix_ms >= run.journal.run.started_unix_ms && existing.has_succeeded()
    });
    (!is_current).then(|| {
        check_destination(file, environment)?;
        save_journal(&run.journal, file.to_owned(), &run.flow_file)
    })
}

/// Checks that `flow` matches the journal and that every in-doubt write is resolved. Returns the
/// event that resumes the run.
fn validate_resume(
    run: &Recording,
    flow: &CompiledFlow,
    inputs: &Value,
    options: &ResumeOptions,
) -> Result<RunResumed, ResumeError> {
    let (journal, limits) = (&run.journal, flow.project.settings.limits);
    if let Some(step) = options.retry.intersection(&options.assume_done).next() {
        return Err(ResumeError::ConflictingDecisions { step: step.clone() });
    }
    let has_in_doubt_write =
        journal.calls.values().any(|call| call.last_attempt.outcome == CallOutcome::InDoubt);
    let may_diverge = flow.file.is_some() || journal.format == 1;
    let ResumePlan { mut in_doubt_writes, resume_event } = match has_in_doubt_write || may_diverge {
        false => ResumePlan { in_doubt_writes: Vec::new(), resume_event: RunResumed::default() },
        true => block_on(engine::plan_resume(&flow.plan, inputs.clone(), limits, journal, options))
            .map_err(|error| to_resume_error(error, run))?,
    };
    let decided_steps = || options.retry.iter().chain(&options.assume_done);
    if has_in_doubt_write && flow.file.is_some() {
        let mut resolved_steps = find_originally_repeatable_steps(run, limits, options);
        resolved_steps.extend(decided_steps().cloned());
        for write in &mut in_doubt_writes {
            write.is_resolved &= resolved_steps.contains(&write.step);
        }
    }
    if let Some(step) =
        decided_steps().find(|step| in_doubt_writes.iter().all(|write| write.step != **step))
    {
        let in_doubt_steps = in_doubt_writes.into_iter().map(|write| write.step).collect();
        return Err(ResumeError::NotInDoubt { step: step.clone(), in_doubt_steps });
    }
    in_doubt_writes.retain(|write| !write.is_resolved);
    match in_doubt_writes.is_empty() {
        true => Ok(resume_event),
        false => Err(ResumeError::UnresolvedWrites { writes: in_doubt_writes }),
    }
}

/// Returns the steps whose in-doubt writes were safe to repeat when they were sent. A write that
/// only the replacement flow marks `idempotent` was sent without an idempotency key, so the server
/// would treat a retry as a new request.
fn find_originally_repeatable_steps(
    run: &Recording,
    limits: Limits,
    resume_options: &ResumeOptions,
) -> BTreeSet<Box<StepPath>> {
    let resume_plan = run.compile_embedded_plan().ok().and_then(|plan| {
        let inputs = run.bind_inputs(&plan).ok()?;
        let format_1_plan = resume_options.format_1_plan.clone();
        let default_options = ResumeOptions { format_1_plan, ..ResumeOptions::default() };
        block_on(engine::plan_resume(&plan, inputs, limits, &run.journal, &default_options)).ok()
    });
    let in_doubt_writes =
        resume_plan.into_iter().flat_map(|resume_plan| resume_plan.in_doubt_writes);
    in_doubt_writes.filter(|write| write.is_resolved).map(|write| write.step).collect()
}

fn to_resume_error(error: ExecutionError, run: &Recording) -> ResumeError {
    match error {
        ExecutionError::Diverged(divergence) => ResumeError::Diverged {
            divergence,
            flow_file: run.flow_file.clone(),
            is_format_1: run.journal.format == 1,
        },
        ExecutionError::Journal(error) => error.into(),
        other => ResumeError::Stopped { cause: other.into() },
    }
}

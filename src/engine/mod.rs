//! The flow executor. Run, replay, verify, update and resume differ only in whether the journal or
//! a driver serves a call. The engine has no clock, randomness or I/O of its own.

mod block;
mod calls;
mod embed;
mod error;
mod evaluate;

mod live_call;
mod masks;
mod observer;
mod replay;
mod request;
mod scope;
mod session;
mod step_errors;
mod steps;
mod url;
pub mod views;
mod write_url;

use std::cell::RefCell;
use std::path::PathBuf;

pub use embed::{embed_sources, load_embedded_sources};
pub use error::{ExecutionError, SessionLoss, SourceLocation, StepFailure};
use foldhash::HashSet;
pub use observer::{NoopObserver, RunObserver, StepOutcome, StepReport};
pub use replay::{Divergence, DivergenceKind, InDoubtWrite, ResumeOptions, ResumePlan};

use self::replay::ReplayState;
use self::request::StepRequest;
use self::scope::Scope;
use self::session::SessionTracker;
use crate::effects::{Capabilities, Payload, Rejection, Reply};
use crate::flow::plan::Plan;
use crate::journal::{Event, Journal, JournalSink, RunFinished, RunStatus, StepPath};
use crate::login::LoginTracker;
use crate::util::limits::Limits;
use crate::util::value::{self, Value};

/// Selects what serves each call. The modes without [`Capabilities`] cannot perform effects.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Run(&'a Capabilities),
    /// The journal serves all calls, and execution must match it exactly.
    Verify(&'a Journal),
    /// The journal serves all calls. Outputs and writes may differ from it.
    Update(&'a Journal),
    /// The journal serves reads, and the drivers perform writes.
    Rerun(&'a Journal, &'a Capabilities),
    /// The journal serves completed calls, and the drivers perform the rest.
    Resume(&'a Journal, &'a Capabilities, &'a ResumeOptions),
    /// Simulates a resume, stopping wherever it would make a live call.
    PlanResume(&'a Journal, &'a ResumeOptions),
}

pub struct ExecutionOptions<'a> {
    pub plan: &'a Plan,
    /// Validated, with defaults applied.
    pub inputs: Value,
    pub limits: Limits,
    pub mode: Mode<'a>,
    /// Must already contain the `RunStarted` or `RunResumed` event.
    pub sink: Option<&'a dyn JournalSink>,
    pub observer: &'a dyn RunObserver,
}

pub struct ExecutionResult {
    pub result: Result<Value, ExecutionError>,
    /// Includes the failures from before a resume.
    pub tolerated_failures: Vec<StepFailure>,
}

struct Run<'a> {
    options: ExecutionOptions<'a>,
    capabilities: Option<&'a Capabilities>,
    replay: Option<ReplayState<'a>>,
    session: SessionTracker,
    /// Files whose content was redacted when the flow read them.
    redacted_files: RefCell<HashSet<PathBuf>>,
    tolerated_failures: RefCell<Vec<StepFailure>>,
    logins: RefCell<LoginTracker>,
}

pub async fn execute(options: ExecutionOptions<'_>) -> ExecutionResult {
    let run = Run::new(options);
    let result = run.execute_flow().await;
    let result = run
        .finish(result.map_err(|error| run.restore_recorded_message(StepPath::root(), error)))
        .await;
    ExecutionResult { result, tolerated_failures: run.tolerated_failures.take() }
}

/// Simulates a resume offline, to check that `plan` matches `journal` and to list the writes in
/// doubt.
pub async fn plan_resume(
    plan: &Plan,
    inputs: Value,
    limits: Limits,
    journal: &Journal,
    resume_options: &ResumeOptions,
) -> Result<ResumePlan, ExecutionError> {
    let mode = Mode::PlanResume(journal, resume_options);
    let run = Run::new(ExecutionOptions {
        plan,
        inputs,
        limits,
        mode,
        sink: None,
        observer: &NoopObserver,
    });
    let result = run.execute_flow().await;
    run.replay.expect("`Mode::PlanResume` always has a journal").into_resume_plan(result.err())
}

impl<'a> Run<'a> {
    fn new(options: ExecutionOptions<'a>) -> Self {
        let (journal, capabilities) = match options.mode {
            Mode::Run(capabilities) => (None, Some(capabilities)),
            Mode::Verify(journal) | Mode::Update(journal) | Mode::PlanResume(journal, _) => {
                (Some(journal), None)
            }
            Mode::Rerun(journal, capabilities) | Mode::Resume(journal, capabilities, _) => {
                (Some(journal), Some(capabilities))
            }
        };
        Self {
            replay: journal.map(|journal| ReplayState::new(journal, options.plan, options.mode)),
            options,
            capabilities,
            session: SessionTracker::default(),
            redacted_files: RefCell::default(),
            tolerated_failures: RefCell::default(),
            logins: RefCell::default(),
        }
    }

    async fn execute_flow(&self) -> Result<Value, ExecutionError> {
        let flow = &self.options.plan.flow;
        let mut scope = Scope::root(flow, self.options.inputs.clone());
        self.execute_block(&flow.body, &mut scope).await
    }

    async fn finish(&self, result: Result<Value, ExecutionError>) -> Result<Value, ExecutionError> {
        let output =
            result.as_ref().ok().map(|output| Payload::new(value::to_canonical_json(output)));
        let (status, error) = match &result {
            Ok(_) => (RunStatus::Succeeded, None),
            Err(ExecutionError::Failed(failure)) => {
                (RunStatus::Failed, Some(failure.error.clone()))
            }
            Err(ExecutionError::InDoubt { failure, .. }) => {
                (RunStatus::InDoubt, Some(failure.error.clone()))
            }
            Err(_) => (RunStatus::Stopped, None),
        };
        let end = RunFinished {
            status,
            output_digest: output.as_ref().map(|output| output.digest),
            error,
        };
        let result = match &self.replay {
            Some(replay) => replay.check_run_end(&end, result),
            None => result,
        };
        if let Some(sink) = self.options.sink {
            output.iter().try_for_each(|output| sink.put(output))?;
            sink.append(Event::RunFinished(end))?;
            sink.commit().await?;
        }
        result
    }

    /// See [`ReplayState::restore_recorded_message`]. `path` is the root for the run itself.
    fn restore_recorded_message(
        &self,
        path: &StepPath,
        mut error: ExecutionError,
    ) -> ExecutionError {
        if let Some(replay) = &self.replay
            && let ExecutionError::Failed(failure) | ExecutionError::InDoubt { failure, .. } =
                &mut error
        {
            replay.restore_recorded_message(path, &mut failure.error);
        }
        error
    }

    fn record_tolerated_failure(&self, failure: &StepFailure) {
        self.tolerated_failures.borrow_mut().push(StepFailure { hint: None, ..failure.clone() });
    }

    fn observe_login(&self, request: &StepRequest, reply: &Reply) -> Option<Rejection> {
        self.logins.borrow_mut().observe(&request.call, reply, request.declared)
    }
}

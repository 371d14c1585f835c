//! Applies a verification or an update to many journals in parallel, and collects the report.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::Serialize;

use super::coverage::{CoverageCollector, CoverageObserver};
use super::executor::STACK_BYTES;
use super::{
    CompiledFlow, Coverage, FlowCache, FlowSelection, JournalRef, Mismatch, Recording, ReplayError,
    RuntimeContext, StepChanges,
};
use crate::config::Project;
use crate::engine::{NoopObserver, RunObserver};

pub struct VerificationOptions {
    pub flow: FlowSelection,
    pub coverage: bool,
    /// Called after each journal, from any thread.
    pub on_progress: Box<dyn Fn() + Send + Sync>,
}

impl VerificationOptions {
    pub fn new(flow: FlowSelection) -> Self {
        Self { flow, coverage: false, on_progress: Box::new(|| ()) }
    }
}

#[derive(Serialize)]
pub struct VerificationReport {
    #[serde(flatten)]
    pub totals: VerificationTotals,
    /// In argument order.
    pub journals: Vec<JournalVerification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct VerificationTotals {
    pub passed: usize,
    pub updated: usize,
    pub failed: usize,
    pub errors: usize,
}

#[derive(Serialize)]
pub struct JournalVerification {
    pub journal: JournalRef,
    /// Relative to the project root. `None` if no flow could be compiled.
    pub flow: Option<String>,
    /// Whether the journal's embedded flow was used.
    pub embedded: bool,
    #[serde(flatten)]
    pub outcome: VerificationOutcome,
    #[serde(skip)]
    pub flow_selection: FlowSelection,
    /// The base directory of the flow's and its Tools' paths, if they are on disk.
    #[serde(skip)]
    pub project_root: Option<PathBuf>,
    #[serde(skip)]
    pub duration: Duration,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum VerificationOutcome {
    Passed,
    Updated {
        differences: Vec<StepChanges>,
    },
    Failed {
        divergence: Mismatch,
    },
    /// The journal could not be verified.
    Error {
        error: ReplayError,
    },
}

impl JournalVerification {
    pub fn is_standalone(&self) -> bool {
        self.embedded && matches!(self.flow_selection, FlowSelection::OnDisk)
    }
}

impl VerificationTotals {
    pub fn from_verifications(journals: &[JournalVerification]) -> Self {
        let mut totals = Self::default();
        for verification in journals {
            match verification.outcome {
                VerificationOutcome::Passed => totals.passed += 1,
                VerificationOutcome::Updated { .. } => totals.updated += 1,
                VerificationOutcome::Failed { .. } => totals.failed += 1,
                VerificationOutcome::Error { .. } => totals.errors += 1,
            }
        }
        totals
    }
}

type JournalOperation =
    fn(&Recording, &CompiledFlow, &dyn RunObserver) -> Result<VerificationOutcome, ReplayError>;

pub(super) async fn check_journals(
    context: &RuntimeContext,
    journals: Vec<JournalRef>,
    options: VerificationOptions,
    operation: JournalOperation,
) -> VerificationReport {
    context
        .run_blocking(move |context| Batch::new(context, options, operation).check_all(&journals))
        .await
}

pub(super) struct Batch<'a> {
    context: &'a RuntimeContext,
    options: VerificationOptions,
    operation: JournalOperation,
    flow_cache: FlowCache,
    coverage: CoverageCollector,
}

impl<'a> Batch<'a> {
    pub fn new(
        context: &'a RuntimeContext,
        options: VerificationOptions,
        operation: JournalOperation,
    ) -> Self {
        let (flow_cache, coverage) = Default::default();
        Self { context, options, operation, flow_cache, coverage }
    }

    fn check_all(self, journals: &[JournalRef]) -> VerificationReport {
        tracing::debug!(journal_count = journals.len(), "checking journals");
        let check_one = |journal_ref: &JournalRef| {
            let started = Instant::now();
            let verification = match Recording::open(journal_ref.clone(), self.context) {
                Ok(recording) => self.check_recording(&recording),
                Err(error) => self.build_error_result(journal_ref, error),
            };
            (self.options.on_progress)();
            JournalVerification { duration: started.elapsed(), ..verification }
        };
        let pool = (journals.len() > 1)
            .then(|| rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build());
        let journals: Vec<_> = match pool {
            Some(Ok(pool)) => pool.install(|| journals.par_iter().map(check_one).collect()),
            _ => journals.iter().map(check_one).collect(),
        };
        let environment = &self.context.environment;
        let coverage = self.options.coverage.then(|| self.coverage.finish(&journals, environment));
        let totals = VerificationTotals::from_verifications(&journals);
        VerificationReport { totals, journals, coverage }
    }

    pub fn check_recording(&self, recording: &Recording) -> JournalVerification {
        let (selection, environment) = (&self.options.flow, &self.context.environment);
        let flow = match self.flow_cache.get_or_compile(recording, selection, environment) {
            Ok(flow) => flow,
            Err(error) => {
                let file = selection
                    .file(recording)
                    .filter(|file| environment.resolve_path(file).is_file());
                let project = file.and_then(|file| Project::find(Some(file), environment).ok());
                return JournalVerification {
                    project_root: project.map(|project| project.root),
                    ..self.build_error_result(&recording.journal_ref, error)
                };
            }
        };
        let observer = self.options.coverage.then(CoverageObserver::default);
        let outcome = match &observer {
            Some(observer) => (self.operation)(recording, &flow, observer),
            None => (self.operation)(recording, &flow, &NoopObserver),
        };
        if let (Ok(_), Some(observer)) = (&outcome, observer) {
            self.coverage.add(&flow.plan.flow, observer);
        }
        JournalVerification {
            journal: recording.journal_ref.clone(),
            flow: Some(flow.plan.flow.source.path.clone()),
            embedded: flow.file.is_none(),
            outcome: outcome.unwrap_or_else(|error| VerificationOutcome::Error { error }),
            flow_selection: selection.clone(),
            project_root: flow.file.as_ref().map(|_| flow.project.root.clone()),
            duration: Duration::ZERO,
        }
    }

    fn build_error_result(
        &self,
        journal_ref: &JournalRef,
        error: ReplayError,
    ) -> JournalVerification {
        JournalVerification {
            journal: journal_ref.clone(),
            flow: None,
            embedded: false,
            outcome: VerificationOutcome::Error { error },
            flow_selection: self.options.flow.clone(),
            project_root: None,
            duration: Duration::ZERO,
        }
    }
}

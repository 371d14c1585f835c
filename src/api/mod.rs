//! The public API: a host for Rust programs and tests.

mod adapter;
pub mod capabilities;
mod error;
mod replies;
mod run;

use std::fmt;
use std::path::Path;

pub use error::Error;
pub use run::{RunOptions, RunOutput};

use crate::report::ReportFormat;
use crate::report::flows::verification;
use crate::runtime::{
    self, BlockingExecutor, CompiledFlow, FlowSelection, RuntimeContext, VerificationOptions,
};
use crate::util::environment::Environment;

/// Compiles, runs and verifies flows. Cheap to clone.
///
/// It never prints, and reads variables and resolves relative paths only through its
/// [`Environment`].
#[derive(Clone)]
pub struct Runtime {
    context: RuntimeContext,
}

/// A compiled flow, with its Tools and the settings of its project. Cheap to clone.
#[derive(Clone)]
pub struct Flow(CompiledFlow);

/// The result of verifying journals. `Display` prints the report of `browserflow replay --verify`.
pub struct Verification {
    passed_count: usize,
    text: String,
    json: String,
}

impl Runtime {
    /// Creates a runtime that syncs journals on background threads, so that runs that share a
    /// thread do not stall each other.
    pub fn new(environment: Environment) -> Self {
        Self { context: RuntimeContext::new(environment, BlockingExecutor::Background) }
    }

    /// Performs all blocking work on the calling thread. This makes each write faster, and suits a
    /// thread that executes one run at a time.
    #[must_use]
    pub fn with_inline_io(mut self) -> Self {
        self.context.executor = BlockingExecutor::Inline;
        self
    }

    /// Compiles the flow in `file`.
    pub async fn compile(&self, file: impl AsRef<Path>) -> Result<Flow, Error> {
        let flow = runtime::compile_flow(&self.context, file.as_ref().to_owned()).await;
        flow.map(Flow).map_err(|error| Error::Compile { source: error.into() })
    }

    /// Verifies journals offline against their flows on disk. Each of `paths` is a journal file, a
    /// directory of journals or a run id.
    ///
    /// Succeeds only if there is at least one journal and all of them pass.
    pub async fn verify(
        &self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<Verification, Error> {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let journals = (runtime::find_journals(&self.context, paths).await)
            .map_err(|error| Error::FindJournals { source: error.into() })?;
        let options = VerificationOptions::new(FlowSelection::OnDiskOnly);
        let report = runtime::verify(&self.context, journals, options).await;
        let text = verification::render(&report, ReportFormat::Text);
        let verification = Verification {
            passed_count: report.totals.passed,
            text: anstream::adapter::strip_str(&text).to_string(),
            json: verification::render(&report, ReportFormat::Json),
        };
        match report.totals.passed {
            count @ 1.. if count == report.journals.len() => Ok(verification),
            _ => Err(Error::Unverified { verification }),
        }
    }
}

impl Flow {
    /// The flow's `name`.
    pub fn name(&self) -> &str {
        &self.0.plan.flow.name
    }
}

impl Verification {
    /// The number of journals that passed.
    pub fn passed_count(&self) -> usize {
        self.passed_count
    }

    /// The report of `browserflow replay --verify --format json`.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.context.environment).finish()
    }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Flow").field(&self.name()).finish()
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Prints the report, so that a test that returns the error shows the divergence.
impl fmt::Debug for Verification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}

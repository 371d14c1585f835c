//! Compiles a flow with the settings of its project, and selects the flow for a journal.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::{Recording, ReplayError, RuntimeContext};
use crate::config::{Project, SettingsError};
use crate::flow::plan::Plan;
use crate::flow::{self, Diagnostics};
use crate::util::environment::Environment;

/// A compiled flow and its project. Cheap to clone.
#[derive(Clone)]
pub struct CompiledFlow {
    pub project: Arc<Project>,
    pub plan: Arc<Plan>,
    /// An absolute path, or `None` for a journal's embedded flow.
    pub file: Option<PathBuf>,
}

/// Cloneable, because it is reported for each journal of the flow.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    Settings(Arc<SettingsError>),
    #[error("{0}")]
    Flow(Arc<Diagnostics>),
}

impl From<Diagnostics> for CompileError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Flow(Arc::new(diagnostics))
    }
}

pub async fn compile_flow(
    context: &RuntimeContext,
    file: PathBuf,
) -> Result<CompiledFlow, CompileError> {
    context.run_blocking(move |context| CompiledFlow::compile(&file, &context.environment)).await
}

impl CompiledFlow {
    pub(super) fn compile(file: &Path, environment: &Environment) -> Result<Self, CompileError> {
        let project = Project::find(Some(file), environment)
            .map_err(|error| CompileError::Settings(Arc::new(error)))?;
        let plan = flow::compile_file(file, &project.root, &project.settings.packs, environment)?;
        let file = Some(environment.to_absolute_path(file));
        Ok(Self { project: Arc::new(project), plan: Arc::new(plan), file })
    }
}

#[derive(Clone, Debug)]
pub enum FlowSelection {
    /// The current content of the file that the journal was recorded from. A standalone journal
    /// falls back to its embedded flow.
    OnDisk,
    /// Like `OnDisk` without the fallback, which would not test a change to the flow.
    OnDiskOnly,
    File(PathBuf),
    Embedded,
}

impl FlowSelection {
    /// Returns the expected path of the flow, or `None` if the embedded flow is selected.
    pub fn file<'a>(&'a self, recording: &'a Recording) -> Option<&'a Path> {
        match self {
            Self::OnDisk | Self::OnDiskOnly => Some(&recording.flow_file),
            Self::File(file) => Some(file),
            Self::Embedded => None,
        }
    }
}

type FlowCacheEntry = Arc<OnceLock<Result<CompiledFlow, CompileError>>>;

/// Compiles each flow once, regardless of how many journals were recorded from it.
#[derive(Default)]
pub struct FlowCache {
    compiled: Mutex<HashMap<PathBuf, FlowCacheEntry>>,
}

impl FlowCache {
    pub fn get_or_compile(
        &self,
        recording: &Recording,
        selection: &FlowSelection,
        environment: &Environment,
    ) -> Result<CompiledFlow, ReplayError> {
        let compile_embedded = || {
            let project = Arc::new(Project::find(recording.journal_ref.file(), environment)?);
            let plan = Arc::new(recording.compile_embedded_plan()?);
            Ok(CompiledFlow { project, plan, file: None })
        };
        let file = match selection {
            FlowSelection::Embedded => return compile_embedded(),
            FlowSelection::File(file) => file,
            _ if recording.flow_file.is_file() => &recording.flow_file,
            FlowSelection::OnDisk if recording.is_standalone(environment) => {
                return compile_embedded();
            }
            FlowSelection::OnDisk | FlowSelection::OnDiskOnly => {
                return Err(ReplayError::MissingFlow {
                    journal: recording.journal_ref.clone(),
                    flow_file: environment.format_path(&recording.flow_file),
                });
            }
        };
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let cache_entry = compiled.entry(file.clone()).or_default().clone();
        drop(compiled);
        Ok(cache_entry.get_or_init(|| CompiledFlow::compile(file, environment)).clone()?)
    }
}

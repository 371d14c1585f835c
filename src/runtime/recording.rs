//! Finds and opens journals, from files or from the run store.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{CompileError, ReplayError, RuntimeContext};
use crate::config::Project;
use crate::engine::load_embedded_sources;
use crate::flow::plan::Plan;
use crate::flow::{self, inputs};
use crate::journal::{self, Journal};
use crate::store::{self, RunState, RunStore};
use crate::util::environment::Environment;
use crate::util::files::normalize_path;
use crate::util::path_sandbox;
use crate::util::value::{Map, Value, ValueExt};

/// A path is kept as the user gave it, and so may be relative to the working directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JournalRef {
    File(PathBuf),
    /// A file found by searching a directory.
    DiscoveredFile(PathBuf),
    Run(String),
}

impl JournalRef {
    pub fn parse(argument: &Path, environment: &Environment) -> Self {
        match argument.to_str() {
            Some(id) if store::is_run_id(id) && !environment.resolve_path(argument).exists() => {
                Self::Run(id.to_owned())
            }
            _ => Self::File(argument.to_owned()),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::DiscoveredFile(path) => Some(path),
            Self::Run(_) => None,
        }
    }
}

impl fmt::Display for JournalRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) | Self::DiscoveredFile(path) => path.display().fmt(f),
            Self::Run(id) => id.fmt(f),
        }
    }
}

impl Serialize for JournalRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Resolves `arguments` to journals, without duplicates. Those in a directory are sorted by name.
pub async fn find_journals(
    context: &RuntimeContext,
    arguments: Vec<PathBuf>,
) -> Result<Vec<JournalRef>, ReplayError> {
    let find_all = move |RuntimeContext { environment, .. }: &RuntimeContext| {
        let mut journals = indexmap::IndexMap::new();
        for argument in &arguments {
            let found = match environment.resolve_path(argument).is_dir() {
                true => find_journals_in_directory(argument, environment)?,
                false => vec![JournalRef::parse(argument, environment)],
            };
            for journal in found {
                journals.insert(normalize_path(journal.to_string().as_ref()), journal);
            }
        }
        Ok(journals.into_values().collect())
    };
    context.run_blocking(find_all).await
}

fn find_journals_in_directory(
    directory: &Path,
    environment: &Environment,
) -> Result<Vec<JournalRef>, ReplayError> {
    let (mut journals, root) = (Vec::new(), environment.resolve_path(directory));
    let walk = walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        // The file name is sufficient, so that a corrupt journal is reported instead of skipped.
        let is_journal = name.ends_with(".journal.json")
            || (name.ends_with(".json") && journal::file::is_journal(entry.path()));
        if is_journal && !entry.file_type().is_dir() {
            let relative_path = entry.path().strip_prefix(&root).unwrap_or(entry.path());
            journals.push(JournalRef::DiscoveredFile(directory.join(relative_path)));
        }
    }
    match journals.is_empty() {
        true => Err(ReplayError::NoJournals { directory: directory.to_owned() }),
        false => Ok(journals),
    }
}

/// An open journal. Cheap to clone.
#[derive(Clone)]
pub struct Recording {
    pub journal_ref: JournalRef,
    pub journal: Arc<Journal>,
    /// The absolute path of the flow when the journal was recorded.
    pub flow_file: PathBuf,
    /// The run's state when the journal was opened.
    pub state: RunState,
}

impl Recording {
    /// Blocks while it reads the journal.
    pub fn open(journal_ref: JournalRef, context: &RuntimeContext) -> Result<Self, ReplayError> {
        match &journal_ref {
            JournalRef::File(file) | JournalRef::DiscoveredFile(file) => {
                let journal = journal::file::read(file, &context.environment)?;
                // Unlike `canonicalize`, this makes no system call for the working directory.
                let file =
                    path_sandbox::resolve_path(context.environment.working_directory(), file)
                        .map_err(journal::JournalError::from)?;
                let flow_file = normalize_path(&file.with_file_name("").join(&journal.start.flow));
                Ok(Self::new(journal_ref, journal, flow_file))
            }
            JournalRef::Run(id) => {
                let store = context.open_default_store()?;
                let mut recording = Self::from_run(id, store.read_run(id)?, &store);
                // A run that has ended since it was read was also running then, not killed.
                let was_running = |state| !matches!(state, RunState::Killed | RunState::DryRun);
                if recording.journal.end.is_none()
                    && store.read_summary(id).is_ok_and(|summary| was_running(summary.state))
                {
                    recording.state = RunState::Running;
                }
                Ok(recording)
            }
        }
    }

    pub(super) fn from_run(id: &str, journal: Journal, store: &Arc<dyn RunStore>) -> Self {
        let flow_file = store.resolve_stored_path(&journal.start.flow);
        Self::new(JournalRef::Run(id.to_owned()), journal, flow_file)
    }

    pub(super) fn new(journal_ref: JournalRef, journal: Journal, flow_file: PathBuf) -> Self {
        let status = journal.end.as_ref().map(|end| end.status);
        let state = RunState::from_status(journal.start.dry_run, status);
        Self { journal_ref, journal: Arc::new(journal), flow_file, state }
    }

    pub fn compile_embedded_plan(&self) -> Result<Plan, ReplayError> {
        let sources = load_embedded_sources(&self.journal)?;
        Ok(flow::compile_embedded(&sources).map_err(CompileError::from)?)
    }

    pub fn load_explicit_inputs(&self) -> Result<Map, ReplayError> {
        let inputs = self.journal.load_value(&self.journal.start.inputs_digest)?;
        Ok(inputs.as_object().cloned().unwrap_or_default())
    }

    /// Returns the recorded inputs, with the defaults of `plan` for the missing ones.
    pub fn bind_inputs(&self, plan: &Plan) -> Result<Value, ReplayError> {
        inputs::bind_inputs(&plan.flow, &self.load_explicit_inputs()?).map_err(|error| {
            ReplayError::InvalidInputs { journal: self.journal_ref.clone(), source: error.into() }
        })
    }

    /// Fails for an incomplete journal, whose replay could pass without checking the whole flow.
    pub fn require_complete(&self) -> Result<(), ReplayError> {
        if self.journal.is_complete() {
            return Ok(());
        }
        let journal = self.journal_ref.clone();
        Err(match self.state {
            _ if self.journal.start.dry_run => ReplayError::DryRun { journal },
            RunState::Running => ReplayError::StillRunning { journal },
            _ => ReplayError::Unfinished { journal, run_id: self.journal.run.id.clone() },
        })
    }

    /// Whether the journal file is outside any project and its flow's directory is missing, as when
    /// it was sent to someone. Always false in CI.
    pub(super) fn is_standalone(&self, environment: &Environment) -> bool {
        let has_project = |file| Project::find_root(file, environment).is_some();
        matches!(&self.journal_ref, JournalRef::File(file) if !has_project(file))
            && !self.flow_file.parent().is_some_and(Path::exists)
            && environment.get("CI").is_none()
    }
}

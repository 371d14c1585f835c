//! Server state that persists across tool calls.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use crate::config::{Project, SETTINGS_FILE, Settings};
use crate::redact::Masker;
use crate::runtime::{BlockingExecutor, RuntimeContext};
use crate::traffic::compare::Comparison;
use crate::util::path_sandbox::PathSandbox;

const MAX_RUNS: usize = 8;

pub struct McpSession {
    /// Loaded once at startup, so that an agent cannot gain permissions by editing the settings.
    pub(super) project: Project,
    settings_files: Vec<(PathBuf, Option<Vec<u8>>)>,
    runs: Mutex<VecDeque<(String, Arc<TrafficRun>)>>,
}

pub(super) struct TrafficRun {
    pub comparison: Comparison,
    /// Contains the credentials learned during the run.
    pub masker: Masker,
}

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("cannot resolve the project directory: {source}")]
    UnresolvedRoot { source: io::Error },
    #[error("{} is too broad a directory to expose to an agent; pass --project DIR", root.display())]
    RootTooBroad { root: PathBuf },
    #[error("there is no run `{id}`; the last {MAX_RUNS} are kept, so check again")]
    UnknownRun { id: String },
    #[error("cannot read {}: {source}", path.display())]
    InaccessiblePath { path: PathBuf, source: io::Error },
    #[error("{} is not a regular file", path.display())]
    SpecialFile { path: PathBuf },
}

impl McpSession {
    /// Confines the paths of every tool to `project`. `config` is the path of its settings file.
    pub fn start(mut project: Project, config: Option<&Path>) -> Result<Self, SessionError> {
        let root = project
            .root
            .canonicalize()
            .map_err(|source| SessionError::UnresolvedRoot { source })?;
        let home = project.environment.home_directory().and_then(|home| home.canonicalize().ok());
        let is_too_broad = root.parent().is_none() || home.is_some_and(|it| it.starts_with(&root));
        // Desktop clients start servers in the root or home directory.
        if is_too_broad && !root.join(SETTINGS_FILE).is_file() {
            return Err(SessionError::RootTooBroad { root });
        }
        let files = Settings::list_files(&root, config).into_iter();
        let files = files.map(|file| project.environment.resolve_path(&file));
        let settings_files = files.map(|file| (file.clone(), fs::read(file).ok())).collect();
        project.environment = project.environment.with_sandbox(PathSandbox::new(&root));
        Ok(Self { project, settings_files, runs: Mutex::default() })
    }

    /// Each tool has its own thread, so it may block.
    pub(super) fn create_context(&self) -> RuntimeContext {
        RuntimeContext::new(self.project.environment.clone(), BlockingExecutor::Inline)
    }

    pub(super) fn check_settings_changed(&self) -> Option<String> {
        let mut files = self.settings_files.iter();
        let (changed, _) = files.find(|(file, bytes)| fs::read(file).ok() != *bytes)?;
        let name = self.project.environment.format_path(changed);
        Some(format!("{name} has changed, which counts only once the user restarts this server"))
    }

    /// Stores `run` and returns its id. Ids are random, so an id from before a restart matches no
    /// run.
    pub(super) fn insert_run(&self, run: TrafficRun) -> String {
        let id = format!("run-{:08x}", fastrand::u32(..));
        let mut runs = self.lock_runs();
        runs.push_front((id.clone(), Arc::new(run)));
        runs.truncate(MAX_RUNS);
        id
    }

    pub(super) fn get_run(&self, id: &str) -> Result<Arc<TrafficRun>, SessionError> {
        let run =
            self.lock_runs().iter().find(|(run_id, _)| run_id == id).map(|(_, run)| run.clone());
        run.ok_or_else(|| SessionError::UnknownRun { id: id.to_owned() })
    }

    fn lock_runs(&self) -> MutexGuard<'_, VecDeque<(String, Arc<TrafficRun>)>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Rejects a `path` outside the project, or a special file such as a pipe, which could block
    /// forever.
    pub(super) fn validate_input_path<'p>(&self, path: &'p Path) -> Result<&'p Path, SessionError> {
        let resolved = (self.project.environment.check_path(path))
            .map_err(|source| SessionError::InaccessiblePath { path: path.to_owned(), source })?;
        match resolved.exists() && !resolved.is_file() && !resolved.is_dir() {
            true => Err(SessionError::SpecialFile { path: path.to_owned() }),
            false => Ok(path),
        }
    }
}

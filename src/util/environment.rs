//! The environment variables and working directory that a host passes to the library.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, io};

use super::files;
use super::path_sandbox::PathSandbox;

/// Environment variables and a working directory. The library reads neither from the process, so
/// runs in one process can have different ones. Cheap to clone.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    working_directory: Arc<Path>,
    home_directory: Option<Arc<Path>>,
    sandbox: Option<PathSandbox>,
}

impl Environment {
    /// An environment with no variables. `working_directory` must be absolute.
    pub fn new(working_directory: impl AsRef<Path>) -> Self {
        let path = working_directory.as_ref();
        let working_directory = path.canonicalize().map_or_else(|_| path.into(), Into::into);
        Self { variables: Arc::default(), working_directory, home_directory: None, sandbox: None }
    }

    /// Copies the environment of this process.
    pub fn from_process() -> io::Result<Self> {
        Ok(Self {
            variables: Arc::new(env::vars_os().collect()),
            working_directory: env::current_dir()?.into(),
            home_directory: env::home_dir().map(Into::into),
            sandbox: None,
        })
    }

    /// Sets the variable `name`.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        self
    }

    /// The directory from which relative paths are resolved. It contains no symlinks.
    pub fn working_directory(&self) -> &Path {
        &self.working_directory
    }

    /// Restricts the paths that [`Environment::check_path`] accepts.
    pub(crate) fn with_sandbox(self, sandbox: PathSandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// Joins `path` to the working directory. An empty path stays empty, and so matches no file.
    pub(crate) fn resolve_path(&self, path: &Path) -> PathBuf {
        match path.as_os_str().is_empty() {
            true => PathBuf::new(),
            false => self.working_directory.join(path),
        }
    }

    /// Like [`Environment::resolve_path`], but fails for a path outside the sandbox. A journal
    /// references a flow and a flow references Tools, so all code that opens a project file calls it.
    pub(crate) fn check_path(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.resolve_path(path);
        self.sandbox.as_ref().map_or(Ok(()), |sandbox| sandbox.check_path(&path))?;
        Ok(path)
    }

    /// Makes `path` absolute, and resolves symlinks in its existing parent directories.
    pub(crate) fn to_absolute_path(&self, path: &Path) -> PathBuf {
        files::to_absolute_path(&self.resolve_path(path))
    }

    /// Formats `path` for a message, relative to the working directory if it is inside it.
    pub(crate) fn format_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.working_directory).unwrap_or(path).display().to_string()
    }

    /// Formats a `browserflow` command with `arguments` that runs in the project at `root`.
    pub(crate) fn format_project_command(&self, root: &Path, arguments: &str) -> String {
        let is_current = self.to_absolute_path(root) == self.to_absolute_path(Path::new("."));
        match shlex::try_quote(&self.format_path(root)) {
            Ok(directory) if !is_current => format!("(cd {directory} && browserflow {arguments})"),
            _ => format!("browserflow {arguments}"),
        }
    }

    /// Returns the value of the variable `name`.
    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Treats a variable that is set to the empty string as unset.
    pub(crate) fn get_non_empty(&self, name: &str) -> Option<&OsStr> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    pub(crate) fn home_directory(&self) -> Option<&Path> {
        self.home_directory.as_deref()
    }

    pub(crate) fn temp_directory(&self) -> PathBuf {
        self.working_directory.join(self.get_non_empty("TMPDIR").unwrap_or("/tmp".as_ref()))
    }
}

/// Omits the variables, which hold secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Environment")
            .field("working_directory", &self.working_directory)
            .finish_non_exhaustive()
    }
}

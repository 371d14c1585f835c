//! Locates the project root and loads its settings.

mod settings;

use std::path::{Path, PathBuf};

pub use settings::{SETTINGS_FILE, Settings, SettingsError};

use crate::drivers::client::ClientOptions;
use crate::util::environment::Environment;

/// Relative to the project root.
pub const STORE_DIRECTORY: &str = "store/runs";

#[derive(Debug)]
pub struct Project {
    /// An absolute path.
    pub root: PathBuf,
    pub settings: Settings,
    pub environment: Environment,
}

impl Project {
    /// Finds the project that contains `path`, which defaults to the working directory.
    pub fn find(path: Option<&Path>, environment: &Environment) -> Result<Self, SettingsError> {
        Self::find_with_settings(path, None, environment)
    }

    /// Like [`Project::find`], but reads `settings_file` instead of the project's settings file.
    pub fn find_with_settings(
        path: Option<&Path>,
        settings_file: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, SettingsError> {
        let root = Self::find_root(path.unwrap_or(Path::new(".")), environment)
            .unwrap_or_else(|| environment.to_absolute_path(Path::new(".")));
        let settings = Settings::load(&root, settings_file, environment)?;
        Ok(Self { root, settings, environment: environment.clone() })
    }

    pub fn from_root(root: PathBuf, environment: &Environment) -> Result<Self, SettingsError> {
        let settings = Settings::load(&root, None, environment)?;
        Ok(Self { root, settings, environment: environment.clone() })
    }

    /// Returns the nearest ancestor of `start`, inclusive, that has a settings file or `.git`.
    pub fn find_root(start: &Path, environment: &Environment) -> Option<PathBuf> {
        let is_root = |directory: &&Path| {
            [SETTINGS_FILE, settings::ECHOPROOF_FILE]
                .iter()
                .any(|name| directory.join(name).is_file())
                || directory.join(".git").exists()
        };
        environment.to_absolute_path(start).ancestors().find(is_root).map(Path::to_owned)
    }

    pub fn store_directory(&self) -> PathBuf {
        match self.environment.get_non_empty("BROWSERFLOW_STORE") {
            Some(directory) => self.environment.resolve_path(directory.as_ref()),
            None => self.root.join(STORE_DIRECTORY),
        }
    }

    /// Returns the CA certificates and environment variables that every HTTP client uses.
    pub fn build_client_options(&self) -> ClientOptions {
        let ca_file = self.settings.http.ca_file.as_ref().map(|file| self.root.join(file));
        ClientOptions { ca_file, environment: self.environment.clone() }
    }

    pub fn output_directory(&self) -> PathBuf {
        self.root.join("out")
    }
}

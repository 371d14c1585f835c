//! Loads and merges the project's settings files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;

use crate::drivers::net::HttpSettings;
use crate::traffic::hosts::McpSettings;
use crate::util::environment::Environment;
use crate::util::limits::Limits;

pub const SETTINGS_FILE: &str = "browserflow.toml";
/// Read in addition to [`SETTINGS_FILE`], for projects migrated from Echoproof.
pub(super) const ECHOPROOF_FILE: &str = "echoproof.toml";

/// One field for each table of the settings file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub diff: crate::traffic::compare::DiffSettings,
    pub http: HttpSettings,
    pub judge: crate::traffic::judge::JudgeSettings,
    pub limits: Limits,
    pub browser: crate::drivers::browser::BrowserSettings,
    pub mcp: McpSettings,
    pub packs: crate::flow::PackSettings,
    pub record: crate::traffic::record::RecordSettings,
    pub replay: crate::traffic::replay::ReplaySettings,
    pub sanitize: crate::redact::SanitizeSettings,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {source}", file.display())]
    Read { file: PathBuf, source: io::Error },
    #[error("{}: {source}", file.display())]
    Decode { file: PathBuf, source: io::Error },
    #[error("{}: {source}", file.display())]
    Parse { file: PathBuf, source: Box<toml::de::Error> },
    #[error("[{name}] is in both {SETTINGS_FILE} and {ECHOPROOF_FILE}; keep one")]
    DuplicateTable { name: String },
}

impl Settings {
    /// Returns the paths that settings are read from. The files may not exist.
    pub fn list_files(root: &Path, settings_file: Option<&Path>) -> Vec<PathBuf> {
        match settings_file {
            Some(file) => vec![file.to_owned()],
            None => vec![root.join(SETTINGS_FILE), root.join(ECHOPROOF_FILE)],
        }
    }

    pub(super) fn load(
        root: &Path,
        settings_file: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, SettingsError> {
        let mut merged = toml::Table::new();
        for file in Self::list_files(root, settings_file) {
            let bytes = match environment.check_path(&file).and_then(fs::read) {
                Ok(bytes) => bytes,
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound && settings_file.is_none() =>
                {
                    continue;
                }
                Err(source) => return Err(SettingsError::Read { file, source }),
            };
            let text = crate::util::text::decode(&bytes).map_err(|error| {
                SettingsError::Decode { file: file.clone(), source: error.into() }
            })?;
            let to_error =
                |error| SettingsError::Parse { file: file.clone(), source: Box::new(error) };
            // Validate each file before merging, since errors in the merged table have no line
            // number.
            toml::from_str::<Self>(&text).map_err(to_error)?;
            for (name, table) in text.parse::<toml::Table>().map_err(to_error)? {
                if merged.insert(name.clone(), table).is_some() {
                    return Err(SettingsError::DuplicateTable { name });
                }
            }
        }
        merged.try_into().map_err(|error| SettingsError::Parse {
            file: root.join(SETTINGS_FILE),
            source: Box::new(error),
        })
    }
}

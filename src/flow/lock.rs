//! Reads and writes `browserflow.lock`: the digest of each Tool in use and the source of each Pack.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::packs::{PACKS_DIRECTORY, PackSettings, PackSource};
use super::plan::Plan;
use super::resolver::ToolName;
use super::source::{MAX_FLOW_MIB, read_text};
use crate::util::environment::Environment;
use crate::util::files::write_atomically;
use crate::util::value::Digest;

pub const LOCK_FILE: &str = "browserflow.lock";
const FORMAT_VERSION: u32 = 1;
const HEADER_COMMENT: &str =
    "# Written by `browserflow compile` and `browserflow pack`. Commit it.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lockfile {
    format: u32,
    /// The project's own Tools, keyed by path relative to the project root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packs: BTreeMap<String, LockedPack>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPack {
    /// `None` for a Pack installed from a directory.
    pub commit: Option<String>,
    pub source: PackSource,
    /// Keyed by `NAME@VERSION`.
    pub tools: BTreeMap<String, Digest>,
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("{LOCK_FILE}: cannot read it: {source}")]
    Read { source: io::Error },
    #[error("{LOCK_FILE}: cannot write it: {source}")]
    Write { source: io::Error },
    #[error("{LOCK_FILE}: {}", source.to_string().trim_end())]
    Corrupt { source: Box<toml::de::Error> },
    #[error("{LOCK_FILE}: format {format} requires a newer browserflow")]
    UnsupportedFormat { format: u32 },
}

impl Lockfile {
    /// Returns an empty lockfile if the file does not exist.
    pub fn load(root: &Path, environment: &Environment) -> Result<Self, LockError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let text = match read_text(&root.join(LOCK_FILE), MAX_FLOW_MIB, environment) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                format!("format = {FORMAT_VERSION}")
            }
            result => result.map_err(|source| LockError::Read { source })?,
        };
        let to_corrupt_error = |source| LockError::Corrupt { source: Box::new(source) };
        match toml::from_str::<Header>(&text).map_err(to_corrupt_error)?.format {
            FORMAT_VERSION => toml::from_str(&text).map_err(to_corrupt_error),
            format => Err(LockError::UnsupportedFormat { format }),
        }
    }

    pub fn save(&self, root: &Path) -> Result<(), LockError> {
        let text = toml::to_string(self).expect("a lockfile is serializable as TOML");
        write_atomically(&root.join(LOCK_FILE), 0o666, |out| {
            write!(out, "{HEADER_COMMENT}\n{text}")
        })
        .map_err(|source| LockError::Write { source })
    }

    /// Returns the entry for `pack` if its source matches the one in `settings`.
    pub fn find_installed_pack(&self, pack: &str, settings: &PackSettings) -> Option<&LockedPack> {
        self.packs.get(pack).filter(|locked| Some(&locked.source) == settings.get(pack))
    }

    /// Records the project's own Tools that `plan` uses. A Pack's Tools are locked on installation.
    pub fn add_plan_tools(&mut self, plan: &Plan) {
        for source in &plan.sources {
            let is_installed = Path::new(&source.path).starts_with(PACKS_DIRECTORY);
            if ToolName::from_path(&source.path).is_some() && !is_installed {
                self.tools.insert(source.path.clone(), Digest::compute(source.text.as_bytes()));
            }
        }
    }

    /// Removes Tools whose files no longer exist, and Packs that are no longer in `settings`.
    pub fn remove_stale_entries(&mut self, root: &Path, settings: &PackSettings) {
        self.tools.retain(|path, _| root.join(path).exists());
        self.packs.retain(|name, _| settings.get(name).is_some());
    }

    /// Returns one line for each difference between `current` and this lockfile.
    pub fn describe_changes(&self, current: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for (path, digest) in &current.tools {
            match self.tools.get(path) {
                None => changes.push(format!("{path} is not locked")),
                Some(locked) if locked != digest => changes.push(format!("{path} has changed")),
                Some(_) => {}
            }
        }
        let removed_tools = self.tools.keys().filter(|path| !current.tools.contains_key(*path));
        changes.extend(removed_tools.map(|path| format!("{path} was removed")));
        let removed_packs = self.packs.keys().filter(|name| !current.packs.contains_key(*name));
        changes.extend(
            removed_packs.map(|name| format!("Pack `{name}` is no longer in the settings")),
        );
        changes
    }
}

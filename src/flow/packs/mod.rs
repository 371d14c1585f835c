//! Packs: sets of Tools that a project installs under `packs/`.

mod error;
mod fetch;
mod install;

use std::collections::BTreeMap;
use std::fmt;

pub use error::{FetchError, PackError};
pub use install::{InstalledPack, PackInstaller};
use serde::{Deserialize, Serialize};

pub const PACKS_DIRECTORY: &str = "packs";

/// The `[packs]` table of `browserflow.toml`: the source of each Pack, keyed by name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, PackSource>")]
pub struct PackSettings(BTreeMap<String, PackSource>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RawPackSource", into = "RawPackSource")]
pub enum PackSource {
    /// A path relative to the project root.
    Directory(String),
    /// Without a `rev`, the default branch.
    Git { url: String, rev: Option<String> },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawPackSource {
    path: Option<String>,
    git: Option<String>,
    rev: Option<String>,
}

impl PackSource {
    fn from_git_url(url: String, rev: Option<String>) -> Result<Self, PackError> {
        /// A URL user name of at least this length is treated as an access token.
        const MIN_TOKEN_BYTES: usize = 32;
        let has_credential = url::Url::parse(&url)
            .is_ok_and(|url| url.password().is_some() || url.username().len() >= MIN_TOKEN_BYTES);
        match has_credential {
            true => Err(PackError::CredentialInUrl),
            false => Ok(Self::Git { url, rev }),
        }
    }
}

impl PackSettings {
    pub fn get(&self, name: &str) -> Option<&PackSource> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// Whether `name` is valid as a Pack name, Tool name or version. A valid one is safe in a path.
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
}

fn check_pack_name(name: &str) -> Result<(), PackError> {
    match is_valid_name(name) {
        true => Ok(()),
        false => Err(PackError::InvalidName { name: name.to_owned() }),
    }
}

impl TryFrom<BTreeMap<String, PackSource>> for PackSettings {
    type Error = PackError;

    fn try_from(packs: BTreeMap<String, PackSource>) -> Result<Self, PackError> {
        packs.keys().try_for_each(|name| check_pack_name(name))?;
        Ok(Self(packs))
    }
}

impl TryFrom<RawPackSource> for PackSource {
    type Error = PackError;

    fn try_from(raw: RawPackSource) -> Result<Self, Self::Error> {
        match raw {
            RawPackSource { path: Some(path), git: None, rev: None } => Ok(Self::Directory(path)),
            RawPackSource { path: None, git: Some(url), rev } => Self::from_git_url(url, rev),
            _ => Err(PackError::InvalidSource),
        }
    }
}

impl From<PackSource> for RawPackSource {
    fn from(source: PackSource) -> Self {
        match source {
            PackSource::Directory(path) => Self { path: Some(path), git: None, rev: None },
            PackSource::Git { url, rev } => Self { path: None, git: Some(url), rev },
        }
    }
}

impl fmt::Display for PackSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directory(location) | Self::Git { url: location, rev: None } => {
                f.write_str(location)
            }
            Self::Git { url, rev: Some(rev) } => write!(f, "{url} ({rev})"),
        }
    }
}

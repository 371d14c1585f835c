//! The errors of declaring, fetching and installing a Pack.

use std::io;
use std::path::PathBuf;

use super::fetch::MANIFEST_FILE;
use super::{PACKS_DIRECTORY, PackSource};
use crate::flow::diagnostics::FlowError;
use crate::flow::lock::LockError;
use crate::flow::resolver::TOOLS_DIRECTORY;
use crate::formats::yaml::YamlError;

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("`{location}` is neither a directory nor a git URL")]
    InvalidLocation { location: String },
    #[error("a Pack requires either `path`, or `git` with an optional `rev`")]
    InvalidSource,
    #[error(
        "a Pack's URL is committed, so it cannot contain a password or token; use SSH or git's credential helper"
    )]
    CredentialInUrl,
    #[error(
        "invalid Pack name `{name}`: use letters, digits, `-`, `_` and `.`, and start with a letter or digit"
    )]
    InvalidName { name: String },
    #[error("the Pack's {MANIFEST_FILE} has no `name`")]
    MissingName,
    #[error("there is already a Pack `{name}`, from {existing}")]
    DuplicateName { name: String, existing: PackSource },
    #[error("the directory {PACKS_DIRECTORY}/{name} already exists")]
    DirectoryExists { name: String },
    #[error("{}", FlowError::from_unknown_name("Pack", name, declared.iter().map(String::as_str)))]
    Unknown { name: String, declared: Vec<String> },
    #[error("cannot fetch the Pack at {location}: {source}")]
    Fetch { location: PackSource, source: Box<FetchError> },
    #[error("cannot edit {}: {source}", path.display())]
    EditSettings { path: PathBuf, source: io::Error },
    #[error("cannot write {PACKS_DIRECTORY}/{name}: {source}")]
    Write { name: String, source: io::Error },
    #[error(transparent)]
    Lock(#[from] LockError),
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{source}")]
    ListDirectory { source: io::Error },
    #[error("{file}: {source}")]
    ReadFile { file: String, source: io::Error },
    #[error("it has no {MANIFEST_FILE}")]
    MissingManifest,
    #[error("{MANIFEST_FILE}: {source}")]
    InvalidManifest { source: YamlError },
    #[error("it has no file named {TOOLS_DIRECTORY}/NAME@VERSION.yaml")]
    NoTools,
    #[error("cannot create a temporary directory: {source}")]
    CreateTempDirectory { source: io::Error },
    #[error("cannot run git: {source}")]
    SpawnGit { source: io::Error },
    #[error("{stderr}")]
    GitFailed { stderr: String },
    #[error("it has no branch, tag or commit `{rev}`")]
    UnknownRevision { rev: String },
}

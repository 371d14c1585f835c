//! Validates the `save` argument, which names the only file that an MCP tool writes.

use std::io;
use std::path::{Path, PathBuf};

use crate::traffic::snapshot::{SnapshotDestination, SnapshotError};
use crate::util::environment::Environment;
use crate::util::path_sandbox;
use crate::util::resolved_path::ResolvedPath;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("cannot save {path}: {source}")]
    Resolve { path: PathBuf, source: io::Error },
    #[error("cannot save {path}: it exists, and `save` only creates a new file")]
    AlreadyExists { path: PathBuf },
    #[error("cannot save {path}: its name must end in .jsonl")]
    WrongExtension { path: PathBuf },
    #[error("cannot save {path}: its directory does not exist")]
    MissingDirectory { path: PathBuf },
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

pub fn create_destination(
    path: PathBuf,
    environment: &Environment,
) -> Result<SnapshotDestination, SaveError> {
    let absolute = environment
        .check_path(&path)
        .and_then(|path| path_sandbox::resolve_path(Path::new("/"), &path))
        .map_err(|source| SaveError::Resolve { path: path.clone(), source })?;
    if environment.resolve_path(&path).symlink_metadata().is_ok() || absolute.exists() {
        return Err(SaveError::AlreadyExists { path });
    }
    // A file with another extension could be loaded as settings, a hook or a journal.
    if absolute.extension().is_none_or(|extension| extension != "jsonl") {
        return Err(SaveError::WrongExtension { path });
    }
    if !absolute.parent().is_some_and(Path::is_dir) {
        return Err(SaveError::MissingDirectory { path });
    }
    Ok(SnapshotDestination::create_new(ResolvedPath { name: path, absolute })?)
}

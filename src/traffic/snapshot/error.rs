//! Errors in reading and writing snapshots.

use std::io;
use std::path::PathBuf;

use super::MAX_LINE_MIB;
use crate::util::resolved_path::ResolvedPath;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {path}: {source}")]
    Write { path: PathBuf, source: io::Error },
    #[error("{path} exists already")]
    AlreadyExists { path: PathBuf },
    #[error("{path}, line {line}: the line is over the limit of {MAX_LINE_MIB} MiB")]
    LineTooLong { path: PathBuf, line: u64 },
    #[error("{path}, line {line}: byte {column} is not UTF-8 text")]
    NotUtf8 { path: PathBuf, line: u64, column: usize },
    #[error(
        "{path}, line {line}: not an exchange ({}, at column {}); expected one JSON object per line",
        format_without_position(source),
        source.column()
    )]
    InvalidExchange { path: PathBuf, line: u64, source: serde_json::Error },
    #[error("cannot use a temporary file in {directory}: {source}")]
    Spool { directory: PathBuf, source: io::Error },
}

impl SnapshotError {
    pub fn from_read_error(path: &ResolvedPath, source: io::Error) -> Self {
        Self::Read { path: path.name.clone(), source }
    }

    pub fn from_write_error(path: &ResolvedPath, source: io::Error) -> Self {
        Self::Write { path: path.name.clone(), source }
    }
}

/// Each line is parsed separately, so the line number in `error` is always 1.
fn format_without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).to_owned()
}

//! Finds the flow and Tool files in a directory.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::source::{MAX_FLOW_MIB, read_text};
use crate::formats::yaml;
use crate::util::environment::Environment;
use crate::util::suggest::suggest_name;

pub const FLOWS_DIRECTORY: &str = "flows";

#[derive(Debug, thiserror::Error)]
#[error("{path}: {source}")]
struct SymlinkError {
    path: String,
    source: io::Error,
}

/// Returns the sorted YAML files under `directory`, except hidden files and data files.
pub fn find_flow_files(directory: &Path, environment: &Environment) -> io::Result<Vec<PathBuf>> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let resolved_directory = environment.resolve_path(directory);
    let walker = WalkDir::new(&resolved_directory).follow_links(true).sort_by_file_name();
    let mut flows = Vec::new();
    for entry in walker.into_iter().filter_entry(is_visible) {
        let entry = entry?;
        let path = entry.path();
        if entry.path_is_symlink() {
            let add_path = |source| SymlinkError { path: environment.format_path(path), source };
            environment.check_path(path).map_err(add_path).map_err(io::Error::other)?;
        }
        if is_yaml(path) && path.is_file() && !is_data_file(path, environment) {
            let relative_path = path.strip_prefix(&resolved_directory).unwrap_or(path);
            flows.push(directory.components().chain(relative_path.components()).collect());
        }
    }
    Ok(flows)
}

pub fn is_yaml(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    extension == "yaml" || extension == "yml"
}

/// Whether the file is valid YAML with no key similar to `steps`, such as an inputs file.
fn is_data_file(path: &Path, environment: &Environment) -> bool {
    let Ok(text) = read_text(path, MAX_FLOW_MIB, environment) else { return false };
    yaml::parse(&text).is_ok_and(|root| {
        let keys = root.entries().unwrap_or_default().iter().map(|(key, _)| key.scalar_text());
        suggest_name("steps", keys).is_none()
    })
}

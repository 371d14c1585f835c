//! Reads a Pack from its directory or git repository.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::{FetchError, PackError, PackSource};
use crate::flow::resolver::{TOOLS_DIRECTORY, list_tools};
use crate::flow::source::{MAX_FLOW_MIB, read_text};
use crate::formats::yaml;
use crate::util::environment::Environment;

pub const MANIFEST_FILE: &str = "pack.yaml";

pub struct FetchedPack {
    /// The `name` in the Pack's manifest.
    pub name: Option<String>,
    pub commit: Option<String>,
    /// The contents of the manifest and licence files, keyed by file name.
    pub metadata_files: BTreeMap<String, String>,
    /// The source text of each Tool, keyed by `NAME@VERSION`.
    pub tools: BTreeMap<String, String>,
}

pub fn fetch_pack(
    source: &PackSource,
    root: &Path,
    environment: &Environment,
) -> Result<FetchedPack, PackError> {
    let fetched = match source {
        PackSource::Directory(path) => read_pack_directory(&root.join(path), None, environment),
        PackSource::Git { url, rev } => {
            clone_pack_repository(url, rev.as_deref().unwrap_or("HEAD"), root, environment)
        }
    };
    fetched.map_err(|error| PackError::Fetch { location: source.clone(), source: Box::new(error) })
}

fn read_pack_directory(
    directory: &Path,
    commit: Option<String>,
    environment: &Environment,
) -> Result<FetchedPack, FetchError> {
    let read_file = |file: &str| {
        read_text(&directory.join(file), MAX_FLOW_MIB, environment)
            .map_err(|source| FetchError::ReadFile { file: file.to_owned(), source })
    };
    let entries = directory.read_dir().map_err(|source| FetchError::ListDirectory { source })?;
    let mut metadata_files = BTreeMap::new();
    for entry in entries.flatten().filter(|entry| entry.path().is_file()) {
        let file = entry.file_name().to_string_lossy().into_owned();
        if file == MANIFEST_FILE || file.starts_with("LICENSE") {
            metadata_files.insert(file.clone(), read_file(&file)?);
        }
    }
    let manifest = metadata_files.get(MANIFEST_FILE).ok_or(FetchError::MissingManifest)?;
    let manifest =
        yaml::parse(manifest).map_err(|source| FetchError::InvalidManifest { source })?;
    let name = manifest.get("name").and_then(yaml::Node::as_scalar).map(str::to_owned);
    drop(manifest);
    let mut tools = BTreeMap::new();
    for tool in list_tools(&directory.join(TOOLS_DIRECTORY), environment) {
        tools.insert(tool.clone(), read_file(&format!("{TOOLS_DIRECTORY}/{tool}.yaml"))?);
    }
    if tools.is_empty() {
        return Err(FetchError::NoTools);
    }
    Ok(FetchedPack { name, commit, metadata_files, tools })
}

fn clone_pack_repository(
    url: &str,
    rev: &str,
    root: &Path,
    environment: &Environment,
) -> Result<FetchedPack, FetchError> {
    let temp_directory = tempfile::tempdir_in(environment.temp_directory())
        .map_err(|source| FetchError::CreateTempDirectory { source })?;
    let directory = temp_directory.path();
    // A bare clone has every branch under its own name.
    let clone_args = ["clone", "--quiet", "--bare", "--", url];
    run_git(build_git_command(root, environment).args(clone_args).arg(directory.join(".git")))?;
    let rev_parse_args =
        ["rev-parse", "--verify", "--end-of-options", &format!("{rev}^{{commit}}")];
    let commit = run_git(
        build_git_command(directory, environment).arg("--git-dir=.git").args(rev_parse_args),
    )
    .map_err(|_| FetchError::UnknownRevision { rev: rev.to_owned() })?;
    // Disable symlinks, so that a repository cannot cause a file outside it to be copied.
    let checkout_args = ["-c", "core.symlinks=false", "--git-dir=.git", "--work-tree=."];
    run_git(build_git_command(directory, environment).args(checkout_args).args([
        "read-tree",
        "--reset",
        "-u",
        &commit,
    ]))?;
    read_pack_directory(directory, Some(commit), environment)
}

fn build_git_command(directory: &Path, environment: &Environment) -> Command {
    let mut git = Command::new("git");
    git.current_dir(directory).env_clear().envs(environment.variables());
    // Git hooks set these, which would redirect the command to the user's own repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(variable);
    }
    git
}

fn run_git(git: &mut Command) -> Result<String, FetchError> {
    let output = git.output().map_err(|source| FetchError::SpawnGit { source })?;
    let to_trimmed_string = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(to_trimmed_string(&output.stdout))
    } else {
        Err(FetchError::GitFailed { stderr: to_trimmed_string(&output.stderr) })
    }
}

//! `browserflow compile`: checks flows and their Tools, and writes the lock file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::flow::lock::{LOCK_FILE, LockError, Lockfile};
use crate::flow::{self, Diagnostics, FLOWS_DIRECTORY};
use crate::util::environment::Environment;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow compile
  browserflow compile flows/daily-price-watch.yaml
  browserflow compile --check")]
pub struct Args {
    /// Flow files or directories of flows [default: everything under flows/]
    #[arg(value_name = "FLOW")]
    flows: Vec<PathBuf>,
    /// Write nothing, and fail if the lock is stale
    #[arg(long)]
    check: bool,
}

impl From<Diagnostics> for CommandError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::from_report(ExitStatus::Invalid, diagnostics)
    }
}

impl From<LockError> for CommandError {
    fn from(error: LockError) -> Self {
        match error {
            LockError::Corrupt { .. } => Self::invalid(error).with_hint("restore it, or delete it and run `browserflow pack update` and `browserflow compile`"),
            _ => Self::invalid(error),
        }
    }
}

pub fn run(args: Args) -> CommandResult {
    let environment = &super::load_environment()?;
    let paths = match args.flows.is_empty() {
        true => vec![Project::find(None, environment)?.root.join(FLOWS_DIRECTORY)],
        false => args.flows.clone(),
    };
    let mut projects = BTreeMap::new();
    for path in paths {
        let project = Project::find(Some(&path), environment)?;
        let (_, flows) = projects.entry(project.root.clone()).or_insert((project, Vec::new()));
        match args.flows.is_empty() || path.is_dir() {
            true => flows.extend(find_flows(path, environment)?),
            false => flows.push(path),
        }
    }
    for (project, flows) in projects.values() {
        compile_project(project, flows, args.check)?;
    }
    Ok(ExitStatus::Success)
}

fn find_flows(directory: PathBuf, environment: &Environment) -> CommandResult<Vec<PathBuf>> {
    let flows = match directory.exists() {
        true => flow::find_flow_files(&directory, environment).map_err(CommandError::invalid)?,
        false => Vec::new(),
    };
    if flows.is_empty() {
        return Err(CommandError::invalid(format!(
            "there are no flows in {}",
            directory.display()
        ))
        .with_hint("name a flow, or start a project with `browserflow init`"));
    }
    Ok(flows)
}

fn compile_project(project: &Project, flows: &[PathBuf], check_only: bool) -> CommandResult<()> {
    let Project { root, settings, environment } = project;
    let saved_lock = Lockfile::load(root, environment)?;
    let current_lock = flow::compile_all(flows, root, &settings.packs, &saved_lock, environment)?;
    let changes = saved_lock.describe_changes(&current_lock);
    if check_only && !changes.is_empty() {
        let message = format!("{LOCK_FILE} is stale:\n  {}", changes.join("\n  "));
        let command = environment.format_project_command(root, "compile");
        return Err(
            CommandError::invalid(message).with_hint(format!("run `{command}`, and commit it"))
        );
    }
    let must_write = !check_only && (!changes.is_empty() || !root.join(LOCK_FILE).exists());
    if must_write {
        current_lock.save(root)?;
    }
    let file_count =
        if flows.len() == 1 { "1 file".into() } else { format!("{} files", flows.len()) };
    let lock_status = if must_write { "was written" } else { "is up to date" };
    output::print_note(&format!("{file_count} compiled; {LOCK_FILE} {lock_status}"));
    Ok(())
}

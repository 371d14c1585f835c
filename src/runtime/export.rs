//! Writes a run as a portable journal file, without destroying a file that should be kept.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{JournalRef, Recording, ReplayError, RuntimeContext};
use crate::config::Project;
use crate::journal::{self, Journal, JournalError};
use crate::store::StoreError;
use crate::util::environment::Environment;
use crate::util::files::create_ignored_directory;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{file} exists and is not a journal")]
    NotAJournal { file: String },
    #[error("{file} is a journal of another flow, `{flow_name}`")]
    OtherFlow { file: String, flow_name: String },
    #[error("{file} exists, and only a successful run replaces a journal")]
    UnsuccessfulRun { file: String },
    #[error("cannot write a journal in {}: {source}", directory.display())]
    UnwritableDirectory { directory: PathBuf, source: io::Error },
    #[error(transparent)]
    Open(#[from] ReplayError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Write(#[from] JournalError),
}

/// What happened to the journal file that a run was to record.
pub enum SavedJournal {
    Written {
        file: PathBuf,
        expects_failure: bool,
    },
    /// The run failed, so the existing file was not replaced.
    Unchanged {
        file: PathBuf,
    },
}

/// Writes run `run_id` to `file`, or to the project's output directory. Returns the absolute path.
pub async fn export(
    context: &RuntimeContext,
    run_id: String,
    file: Option<PathBuf>,
) -> Result<PathBuf, ExportError> {
    context.run_blocking(move |context| export_run(context, run_id, file)).await
}

fn export_run(
    context: &RuntimeContext,
    run_id: String,
    file: Option<PathBuf>,
) -> Result<PathBuf, ExportError> {
    let environment = &context.environment;
    let run = Recording::open(JournalRef::Run(run_id), context)?;
    let file = match file {
        Some(file) => environment.resolve_path(&file),
        None => {
            let project = Project::find(None, environment).map_err(ReplayError::from)?;
            let directory = project.output_directory();
            if let Err(source) = create_ignored_directory(&directory) {
                return Err(ExportError::UnwritableDirectory { directory, source });
            }
            directory.join(format!("{}.journal.json", run.journal_ref))
        }
    };
    check_destination(&file, environment)?;
    let is_same_run = |existing: Journal| existing.run.id == run.journal.run.id;
    if file.exists()
        && !run.journal.has_succeeded()
        && !journal::file::read(&file, environment).is_ok_and(is_same_run)
    {
        return Err(ExportError::UnsuccessfulRun { file: environment.format_path(&file) });
    }
    journal::file::write(&run.journal, &file, &run.flow_file)?;
    Ok(file)
}

/// Fails if the absolute path `file` exists and is not a journal, or if its directory is not
/// writable.
pub(super) fn check_destination(file: &Path, environment: &Environment) -> Result<(), ExportError> {
    let is_other_file = fs::metadata(file)
        .is_ok_and(|existing| !existing.is_file() || existing.len() > 0)
        && !journal::file::is_journal(file)
        && !(file.is_file() && file.to_string_lossy().ends_with(".journal.json"));
    if is_other_file {
        return Err(ExportError::NotAJournal { file: environment.format_path(file) });
    }
    let file = environment.to_absolute_path(file);
    let directory = file.ancestors().skip(1).find(|directory| directory.exists()).unwrap_or(&file);
    tempfile::tempfile_in(directory)
        .map(drop)
        .map_err(|source| ExportError::UnwritableDirectory { directory: directory.into(), source })
}

/// Fails if `file` is the journal of another flow. Matching either `name` or `flow_file` is enough,
/// because a flow may have been renamed or moved.
pub(super) fn check_same_flow(
    file: &Path,
    name: &str,
    flow_file: &Path,
    environment: &Environment,
) -> Result<(), ExportError> {
    let Some(start) = journal::file::read_start(file) else { return Ok(()) };
    let is_other_file = |recorded: PathBuf| fs::canonicalize(flow_file).ok() != Some(recorded);
    if start.name != name
        && fs::canonicalize(file.with_file_name(&start.flow)).is_ok_and(is_other_file)
    {
        let file = environment.format_path(file);
        return Err(ExportError::OtherFlow { file, flow_name: start.name });
    }
    Ok(())
}

/// Writes `journal` to `file`. An existing file is replaced only if the run succeeded.
pub(super) fn save_journal(
    journal: &Journal,
    file: PathBuf,
    flow_file: &Path,
) -> Result<SavedJournal, ExportError> {
    let expects_failure = !journal.has_succeeded();
    if expects_failure && file.exists() {
        return Ok(SavedJournal::Unchanged { file });
    }
    journal::file::write(journal, &file, flow_file)?;
    Ok(SavedJournal::Written { file, expects_failure })
}

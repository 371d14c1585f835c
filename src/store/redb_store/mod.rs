//! The local run store. Each run has its own redb database, so runs never block each other and a
//! corrupt one does not affect the others.

pub mod database;
mod frames;
pub mod reader;
#[cfg(test)]
mod tests;
mod unpublished;
pub mod writer;

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::database::RunFile;
use self::writer::RedbWriter;
use super::{RunStore, RunSummary, RunWriter, StoreError, generate_run_info, is_run_id};
use crate::journal::{ArtifactDirectory, Journal};
use crate::util::environment::Environment;
use crate::util::files;

const EXTENSION: &str = ".redb";

pub struct RedbStore {
    directory: PathBuf,
    environment: Environment,
}

impl RedbStore {
    /// `directory` is created with the first run.
    pub fn new(directory: &Path, environment: &Environment) -> Self {
        Self { directory: environment.resolve_path(directory), environment: environment.clone() }
    }

    fn create_directory(&self) -> io::Result<()> {
        if self.directory.is_dir() {
            return Ok(());
        }
        self.directory.parent().map_or(Ok(()), fs::create_dir_all)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        fs::write(self.directory.join(".gitignore"), "*\n")?;
        let directory = self.base_directory();
        directory
            .ancestors()
            .skip(1)
            .take(2)
            .try_for_each(|parent| fs::File::open(parent)?.sync_all())
    }

    fn format_location(&self) -> String {
        self.directory.display().to_string()
    }

    fn get_run_file(&self, id: &str) -> RunFile {
        let path = self.directory.join(format!("{id}{EXTENSION}"));
        RunFile { path, environment: self.environment.clone() }
    }

    fn find_run_file(&self, id: &str) -> Result<RunFile, StoreError> {
        let file = self.get_run_file(id);
        self.environment.check_path(&file.path).map_err(|error| StoreError::Inaccessible {
            id: id.to_owned(),
            source: Arc::new(error),
        })?;
        match is_run_id(id) && file.path.is_file() {
            true => Ok(file),
            false => {
                Err(StoreError::NotFound { id: id.to_owned(), location: self.format_location() })
            }
        }
    }
}

impl RunStore for RedbStore {
    fn create_run(&self) -> Result<Arc<dyn RunWriter>, StoreError> {
        self.create_directory().map_err(|error| StoreError::Create {
            location: self.format_location(),
            source: Arc::new(error),
        })?;
        let run = generate_run_info();
        Ok(Arc::new(RedbWriter::create(None, self.get_run_file(&run.id), run)))
    }

    fn reopen_run(&self, id: &str) -> Result<(Journal, Arc<dyn RunWriter>), StoreError> {
        let file = self.find_run_file(id)?;
        let (journal, writer) = RedbWriter::reopen(Arc::new(file.open_for_writing()?), file)?;
        Ok((journal, Arc::new(writer)))
    }

    fn read_run(&self, id: &str) -> Result<Journal, StoreError> {
        let file = self.find_run_file(id)?;
        reader::read_journal(file.open_for_reading()?, &file).map(|(journal, _)| journal)
    }

    fn read_summary(&self, id: &str) -> Result<RunSummary, StoreError> {
        reader::read_summary(&self.find_run_file(id)?)
    }

    fn list_run_ids(&self) -> Result<Vec<String>, StoreError> {
        let to_store_error = |error: io::Error| StoreError::List {
            location: self.format_location(),
            source: Arc::new(error),
        };
        let entries = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(to_store_error)?,
        };
        let mut ids = Vec::new();
        for entry in entries {
            let name = entry.map_err(to_store_error)?.file_name();
            let id = name.to_str().and_then(|name| name.strip_suffix(EXTENSION));
            ids.extend(id.filter(|id| is_run_id(id)).map(str::to_owned));
        }
        ids.sort_unstable();
        Ok(ids)
    }

    fn remove_run(&self, id: &str) -> Result<bool, StoreError> {
        let file = match self.find_run_file(id) {
            Err(_) if !self.get_run_file(id).path.exists() => return Ok(false),
            file => file?,
        };
        // An error means that the run is corrupt, so no process can hold its lock.
        let lock = file.try_lock_exclusive();
        if matches!(lock, Ok(None)) {
            return Ok(false);
        }
        let artifacts = ArtifactDirectory::for_journal(&file.path).0;
        let removed = fs::remove_file(&file.path)
            .and_then(|()| if artifacts.exists() { fs::remove_dir_all(artifacts) } else { Ok(()) });
        drop(lock);
        match removed {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(StoreError::Remove { id: id.to_owned(), source: Arc::new(error) }),
        }
    }

    fn base_directory(&self) -> PathBuf {
        files::to_absolute_path(&self.directory)
    }
}

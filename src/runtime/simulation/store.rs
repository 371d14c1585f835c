//! A store of one run: the real redb reader and writer, on a simulated disk.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use redb::{Database, DatabaseError, ReadableDatabase};

use super::disk::SimulatedDisk;
use crate::journal::{Journal, RunInfo};
use crate::store::redb_store::database::{RunFile, database_builder};
use crate::store::redb_store::reader;
use crate::store::redb_store::writer::RedbWriter;
use crate::store::{RunStore, RunSummary, RunWriter, StoreError};
use crate::util::environment::Environment;

pub const RUN_ID: &str = "simulated";

pub struct SimulatedStore {
    database: Arc<Database>,
    file: RunFile,
    writer: Mutex<Weak<RedbWriter>>,
}

impl SimulatedStore {
    pub fn open(disk: SimulatedDisk, environment: &Environment) -> Result<Self, DatabaseError> {
        let database = Arc::new(database_builder().create_with_backend(disk)?);
        let file = RunFile { path: RUN_ID.into(), environment: environment.clone() };
        Ok(Self { database, file, writer: Mutex::default() })
    }

    pub fn has_run(&self) -> bool {
        self.database.begin_read().unwrap().list_tables().unwrap().next().is_some()
    }

    pub fn commit_open_run(&self) {
        if let Some(writer) = self.writer.lock().unwrap().upgrade() {
            _ = writer.commit();
        }
    }

    /// A commit thread would make the simulation nondeterministic.
    fn register_writer(&self, writer: RedbWriter) -> Arc<dyn RunWriter> {
        let writer = Arc::new(writer.without_commit_thread());
        *self.writer.lock().unwrap() = Arc::downgrade(&writer);
        writer
    }
}

impl RunStore for SimulatedStore {
    fn create_run(&self) -> Result<Arc<dyn RunWriter>, StoreError> {
        let run = RunInfo { id: RUN_ID.to_owned(), started_unix_ms: 0 };
        Ok(self.register_writer(RedbWriter::create(
            Some(self.database.clone()),
            self.file.clone(),
            run,
        )))
    }

    fn reopen_run(&self, _: &str) -> Result<(Journal, Arc<dyn RunWriter>), StoreError> {
        let (journal, writer) = RedbWriter::reopen(self.database.clone(), self.file.clone())?;
        Ok((journal, self.register_writer(writer)))
    }

    fn read_run(&self, _: &str) -> Result<Journal, StoreError> {
        reader::read_journal(self.database.clone(), &self.file).map(|(journal, _)| journal)
    }

    fn read_summary(&self, _: &str) -> Result<RunSummary, StoreError> {
        unreachable!("the simulation verifies only runs that have ended")
    }

    fn list_run_ids(&self) -> Result<Vec<String>, StoreError> {
        unreachable!("the simulation lists no runs")
    }

    fn remove_run(&self, _: &str) -> Result<bool, StoreError> {
        unreachable!("the simulation prunes no runs")
    }

    fn base_directory(&self) -> PathBuf {
        self.file.environment.working_directory().to_owned()
    }
}

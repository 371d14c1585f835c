//! Opens a run's database for a single writer or for any number of readers.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use redb::{ConcurrencyMode, Database, DatabaseError, ReadableDatabase, TableDefinition};
use serde::{Deserialize, Serialize};

use crate::journal::RunInfo;
use crate::store::StoreError;
use crate::util::environment::Environment;

/// Row 0 is the [`Header`]. The other rows contain frames in chronological order.
pub const ROWS: TableDefinition<u32, &[u8]> = TableDefinition::new("journal");

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u64,
    pub run: RunInfo,
}

pub type SharedDatabase = Arc<dyn ReadableDatabase + Send + Sync>;

/// Returns the builder with the settings for every run's database.
pub fn database_builder() -> redb::Builder {
    const CACHE_BYTES: usize = 4 << 20;
    let mut builder = Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter).set_cache_size(CACHE_BYTES);
    // Without this check, redb can panic on a corrupt page.
    builder.set_check_integrity_on_open(true);
    builder
}

/// The database file of one run.
#[derive(Clone)]
pub struct RunFile {
    pub path: PathBuf,
    /// Its sandbox applies to the run's artifacts.
    pub environment: Environment,
}

impl RunFile {
    /// Opens the database with the write lock. Returns `None` if another writer holds the lock.
    pub fn try_lock_exclusive(&self) -> Result<Option<Database>, StoreError> {
        match database_builder().open(&self.path) {
            Ok(database) => Ok(Some(database)),
            Err(DatabaseError::DatabaseAlreadyOpen) => Ok(None),
            Err(error) => Err(self.build_corruption_error(error)),
        }
    }

    pub fn open_for_writing(&self) -> Result<Database, StoreError> {
        // A reader briefly locks a killed run, to repair it or to check that it is not running.
        for _ in 0..20 {
            if let Some(database) = self.try_lock_exclusive()? {
                // A prune may have unlinked the file between opening and locking it.
                return match self.path.exists() {
                    true => Ok(database),
                    false => Err(StoreError::Deleted { id: self.run_id() }),
                };
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err(StoreError::Locked { id: self.run_id() })
    }

    pub fn open_for_reading(&self) -> Result<SharedDatabase, StoreError> {
        let mut opened = database_builder().open_read_only(&self.path);
        if matches!(opened, Err(DatabaseError::RepairAborted)) {
            // The writer was killed, and repair requires the write lock.
            drop(self.try_lock_exclusive()?);
            opened = database_builder().open_read_only(&self.path);
        }
        Ok(Arc::new(opened.map_err(|error| self.build_corruption_error(error))?))
    }

    pub fn build_corruption_error(&self, source: impl Error + Send + Sync + 'static) -> StoreError {
        let (id, location) = (self.run_id(), self.format_location());
        StoreError::Corrupt { id, location, source: Arc::new(source) }
    }

    pub fn format_location(&self) -> String {
        self.path.display().to_string()
    }

    pub fn run_id(&self) -> String {
        self.path.file_stem().unwrap_or_default().display().to_string()
    }
}

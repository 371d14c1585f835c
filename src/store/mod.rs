//! Durable storage for the journals of runs.
//!
//! The traits are blocking. `runtime` decides which thread calls them.

mod error;
pub mod redb_store;
mod run_id;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use error::StoreError;
pub use redb_store::RedbStore;
pub use run_id::{format_id_prefix, generate_run_info, is_run_id};
pub use summary::{RunState, RunSummary};

use crate::effects::Payload;
use crate::journal::{Event, Journal, RunInfo};
use crate::util::files;

/// A collection of runs, each with at most one writer across all processes.
pub trait RunStore: Send + Sync {
    /// Creates a run, which is not visible before its first commit.
    fn create_run(&self) -> Result<Arc<dyn RunWriter>, StoreError>;

    /// Locks a run, then reads it. The lock is held until both results are dropped.
    fn reopen_run(&self, id: &str) -> Result<(Journal, Arc<dyn RunWriter>), StoreError>;

    /// Reads a run, which may still be in progress.
    fn read_run(&self, id: &str) -> Result<Journal, StoreError>;

    fn read_summary(&self, id: &str) -> Result<RunSummary, StoreError>;

    /// Returns the ids of all runs, oldest first.
    fn list_run_ids(&self) -> Result<Vec<String>, StoreError>;

    /// Deletes a run. Returns false if it is locked or already deleted.
    fn remove_run(&self, id: &str) -> Result<bool, StoreError>;

    /// The absolute directory to which a run's project paths are relative, so that a project can be
    /// moved.
    fn base_directory(&self) -> PathBuf;
}

/// Appends to the journal of one run. After an error every call fails, so that the journal never
/// has a gap. Dropping it may block, and discards what is not committed.
pub trait RunWriter: Send + Sync {
    fn run(&self) -> &RunInfo;

    /// Buffers a payload that a later event will reference. Does not block.
    fn put(&self, payload: &Payload) -> Result<(), StoreError>;

    /// Buffers an event. Does not block.
    fn append(&self, event: Event) -> Result<(), StoreError>;

    /// Whether the buffer is over its limit. Does not block.
    fn is_backlogged(&self) -> bool;

    /// Writes enough of the buffer to bring it under its limit.
    fn drain_backlog(&self) -> Result<(), StoreError>;

    /// Returns once all earlier events and payloads are durable.
    fn commit(&self) -> Result<(), StoreError>;

    /// From now on, commits the buffer periodically in the background.
    fn start_periodic_commits(&self) -> Result<(), StoreError>;

    /// Reads the committed part of the journal.
    fn read_journal(&self) -> Result<Journal, StoreError>;
}

impl dyn RunStore {
    /// Converts the absolute `path` to the form that runs store.
    pub fn to_stored_path(&self, path: &Path) -> String {
        files::to_relative_path(&files::to_absolute_path(path), &self.base_directory())
    }

    pub fn resolve_stored_path(&self, stored: &str) -> PathBuf {
        files::normalize_path(&self.base_directory().join(stored))
    }
}

//! Buffers a run's events and payloads as rows, and commits them on request or periodically.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use foldhash::HashSet;
use redb::Database;

use super::database::{Header, ROWS, RunFile};
use super::frames::Row;
use super::{reader, unpublished};
use crate::effects::Payload;
use crate::journal::{
    ArtifactDirectory, Event, FORMAT_VERSION, Journal, MAX_INLINE_BLOB_BYTES, RunInfo,
};
use crate::store::{RunWriter, StoreError};

/// An event is committed within two intervals.
const BATCH_INTERVAL: Duration = Duration::from_millis(20);
/// Keeps a row within one 64 KiB page, so that reading a blob reads little other data.
const ROW_BYTES: usize = 60 << 10;
/// With more buffered rows than this, the run waits for a commit.
const MAX_BUFFERED_ROWS: usize = 128;

pub struct RedbWriter {
    run: RunInfo,
    /// When this process opened the run, and the run's age in milliseconds at that time.
    opened_at: (Instant, u64),
    stored_digests: Mutex<HashSet<[u8; 16]>>,
    shared: Arc<SharedWriterState>,
    commit_thread: OnceLock<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
}

struct SharedWriterState {
    file: RunFile,
    buffer: Mutex<Buffer>,
    /// Held while writing anything taken from `buffer`, so that a row never precedes its artifact.
    database_writer: Mutex<DatabaseWriter>,
    /// Set once the run's last event is buffered or committed.
    has_ended: AtomicBool,
    first_error: OnceLock<StoreError>,
}

#[derive(Default)]
struct Buffer {
    rows: Vec<Row>,
    artifacts: Vec<Payload>,
}

struct DatabaseWriter {
    /// `None` before the first commit, and after it if that commit was also the last.
    database: Option<Arc<Database>>,
    header: Option<Header>,
    next_row: u32,
}

impl RedbWriter {
    /// Starts a run in the empty `database`, or in one that the first commit creates at `file`.
    pub fn create(database: Option<Arc<Database>>, file: RunFile, run: RunInfo) -> Self {
        let header = Some(Header { format: FORMAT_VERSION, run: run.clone() });
        Self::new(file, DatabaseWriter { database, header, next_row: 0 }, run)
    }

    /// Continues the run stored in `database`.
    pub fn reopen(database: Arc<Database>, file: RunFile) -> Result<(Journal, Self), StoreError> {
        let (journal, next_row) = reader::read_journal(database.clone(), &file)?;
        let database_writer = DatabaseWriter { database: Some(database), header: None, next_row };
        let writer = Self::new(file, database_writer, journal.run.clone());
        Ok((journal, writer))
    }

    fn new(file: RunFile, database_writer: DatabaseWriter, run: RunInfo) -> Self {
        let age_ms = jiff::Timestamp::now().as_millisecond().saturating_sub(run.started_unix_ms);
        let shared = SharedWriterState {
            file,
            buffer: Mutex::default(),
            database_writer: Mutex::new(database_writer),
            has_ended: AtomicBool::new(false),
            first_error: OnceLock::new(),
        };
        Self {
            run,
            opened_at: (Instant::now(), age_ms.max(0) as u64),
            stored_digests: Mutex::default(),
            shared: Arc::new(shared),
            commit_thread: OnceLock::new(),
        }
    }

    /// Disables [`RunWriter::start_periodic_commits`].
    #[cfg(test)]
    pub fn without_commit_thread(mut self) -> Self {
        self.commit_thread = OnceLock::from(None);
        self
    }

    fn push_frame(
        &self,
        size: usize,
        write_frame: impl FnOnce(&mut Row),
    ) -> Result<(), StoreError> {
        self.shared.check_no_error()?;
        let rows = &mut lock(&self.shared.buffer).rows;
        let mut row = rows.pop_if(|row| row.size() + size <= ROW_BYTES).unwrap_or_default();
        write_frame(&mut row);
        rows.push(row);
        Ok(())
    }
}

impl RunWriter for RedbWriter {
    fn run(&self) -> &RunInfo {
        &self.run
    }

    fn put(&self, payload: &Payload) -> Result<(), StoreError> {
        if !lock(&self.stored_digests).insert(payload.digest.to_prefix_bytes()) {
            return Ok(());
        }
        if payload.size() > MAX_INLINE_BLOB_BYTES {
            lock(&self.shared.buffer).artifacts.push(payload.clone());
            return self.push_frame(0, |row| row.push_artifact(&payload.digest));
        }
        let bytes = payload.bytes().map_err(|error| self.shared.record_error(error))?;
        self.push_frame(bytes.len(), |row| row.push_blob(&payload.digest, &bytes))
    }

    fn append(&self, event: Event) -> Result<(), StoreError> {
        let elapsed_ms = self.opened_at.0.elapsed().as_millis() as u64 + self.opened_at.1;
        self.push_frame(0, |row| row.push_event(&event, elapsed_ms))?;
        if matches!(event, Event::RunFinished(_)) {
            self.shared.has_ended.store(true, Ordering::SeqCst);
        }
        Ok(())
    }

    fn is_backlogged(&self) -> bool {
        let buffer = lock(&self.shared.buffer);
        buffer.rows.len() > MAX_BUFFERED_ROWS || !buffer.artifacts.is_empty()
    }

    fn drain_backlog(&self) -> Result<(), StoreError> {
        if lock(&self.shared.buffer).rows.len() > MAX_BUFFERED_ROWS {
            return self.commit();
        }
        let _database_writer = lock(&self.shared.database_writer);
        self.shared.check_no_error()?;
        let artifacts = mem::take(&mut lock(&self.shared.buffer).artifacts);
        self.shared.save_artifacts(artifacts)
    }

    fn commit(&self) -> Result<(), StoreError> {
        self.shared.commit()
    }

    fn start_periodic_commits(&self) -> Result<(), StoreError> {
        if self.commit_thread.get().is_some() {
            return Ok(());
        }
        let (stop_sender, stop_receiver) = mpsc::channel();
        let shared = self.shared.clone();
        let thread = thread::Builder::new().spawn(move || {
            // An error is stored in `first_error` and reported by the run's next event.
            let mut last_row_count = shared.committed_row_count();
            while stop_receiver.recv_timeout(BATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // Consecutive writes commit on their own, and an extra commit would delay them.
                if shared.committed_row_count() == last_row_count && shared.commit().is_err() {
                    return;
                }
                last_row_count = shared.committed_row_count();
            }
        });
        let thread = thread.map_err(|error| self.shared.record_error(error))?;
        _ = self.commit_thread.set(Some((stop_sender, thread)));
        Ok(())
    }

    fn read_journal(&self) -> Result<Journal, StoreError> {
        let database = match lock(&self.shared.database_writer).database.clone() {
            Some(database) => database,
            None => self.shared.file.open_for_reading()?,
        };
        reader::read_journal(database, &self.shared.file).map(|(journal, _)| journal)
    }
}

impl Drop for RedbWriter {
    fn drop(&mut self) {
        if let Some((stop_sender, thread)) = self.commit_thread.take().flatten() {
            drop(stop_sender);
            // A panic of the thread has been printed, and the last commit has reported the data
            // loss.
            let _ = thread.join();
        }
    }
}

impl SharedWriterState {
    fn commit(&self) -> Result<(), StoreError> {
        let mut database_writer = lock(&self.database_writer);
        self.check_no_error()?;
        // Load the flag first, so that if it is set, `rows` contains the last event.
        let is_last = self.has_ended.load(Ordering::SeqCst);
        let Buffer { rows, artifacts } = mem::take(&mut *lock(&self.buffer));
        self.save_artifacts(artifacts)?;
        if rows.is_empty() {
            return Ok(());
        }
        let committed = match database_writer.database.clone() {
            Some(database) => database_writer.insert_rows(&database, rows),
            None => unpublished::create_database(&self.file.path, |database| {
                database_writer.insert_rows(&database, rows)?;
                // Closing the database before it is published also avoids the syncs on close.
                Ok((!is_last).then(|| Arc::new(database)))
            })
            .map(|database| database_writer.database = database),
        };
        committed.map_err(|error| self.record_error(error))
    }

    fn committed_row_count(&self) -> u32 {
        lock(&self.database_writer).next_row
    }

    fn save_artifacts(&self, artifacts: Vec<Payload>) -> Result<(), StoreError> {
        let save = |payload| ArtifactDirectory::for_journal(&self.file.path).save(&payload, 0o600);
        artifacts.into_iter().try_for_each(save).map_err(|error| self.record_error(error))
    }

    fn check_no_error(&self) -> Result<(), StoreError> {
        match self.first_error.get() {
            Some(error) => Err(error.clone()),
            None if self.database_writer.is_poisoned() => {
                Err(StoreError::Poisoned { location: self.file.format_location() })
            }
            None => Ok(()),
        }
    }

    fn record_error(&self, source: impl Error + Send + Sync + 'static) -> StoreError {
        let location = self.file.format_location();
        self.first_error
            .get_or_init(|| StoreError::Write { location, source: Arc::new(source) })
            .clone()
    }
}

impl DatabaseWriter {
    fn insert_rows(&mut self, database: &Database, rows: Vec<Row>) -> Result<(), redb::Error> {
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(ROWS)?;
        let header = self.header.take().map(|header| serde_json::to_vec(&header));
        let header = header.transpose().map_err(io::Error::from)?;
        for row in header.into_iter().chain(rows.into_iter().map(Row::into_bytes)) {
            table.insert(self.next_row, row.as_slice())?;
            self.next_row += 1;
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

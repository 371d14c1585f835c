//! Creates a run's database under a temporary name. No other process can see it yet, so a single
//! sync replaces those that creating, populating and closing it would perform.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Bound;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redb::backends::FileBackend;
use redb::{BackendError, Database, StorageBackend};

use super::database::database_builder;

/// Creates the database under a temporary name and renames it to `file` after `populate` has
/// committed. A kill therefore never leaves a run that cannot be opened.
pub fn create_database<T>(
    file: &Path,
    populate: impl FnOnce(Database) -> Result<T, redb::Error>,
) -> Result<T, redb::Error> {
    let temp_path = file.with_extension("new");
    let temp_file =
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&temp_path)?;
    let publish = || {
        // Only the creator of `temp_path` can create `file`, so the rename cannot replace a run.
        if file.try_exists()? {
            return Err(io::Error::from(io::ErrorKind::AlreadyExists).into());
        }
        let is_published = Arc::new(AtomicBool::new(false));
        let backend = UnpublishedDatabase {
            file: FileBackend::new(temp_file.try_clone()?),
            is_published: is_published.clone(),
        };
        let result = populate(database_builder().create_with_backend(backend)?)?;
        is_published.store(true, Ordering::SeqCst);
        temp_file.sync_data()?;
        fs::rename(&temp_path, file)?;
        file.parent().map_or(io::Result::Ok(()), |directory| File::open(directory)?.sync_all())?;
        Ok(result)
    };
    publish().inspect_err(|_| {
        // Ignore a cleanup failure and report the original error.
        let _ = fs::remove_file(&temp_path);
    })
}

#[derive(Debug)]
struct UnpublishedDatabase {
    file: FileBackend,
    is_published: Arc<AtomicBool>,
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $kind),*) -> Result<$output, BackendError> {
            self.file.$method($($argument),*)
        }
    )*};
}

impl StorageBackend for UnpublishedDatabase {
    fn sync_data(&self) -> Result<(), BackendError> {
        if self.is_published.load(Ordering::SeqCst) { self.file.sync_data() } else { Ok(()) }
    }

    forward! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        set_len(length: u64) -> ();
        write(offset: u64, data: &[u8]) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}

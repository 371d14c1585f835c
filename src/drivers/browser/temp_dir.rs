//! The temporary directory for one browser's profile, uploads and downloads.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "browserflow-";
/// Created after the directory is locked. An unlocked directory with this file belongs to a killed
/// run.
const MARKER_FILE: &str = ".browser";

pub struct BrowserTempDir {
    directory: TempDir,
    _lock: File,
}

impl BrowserTempDir {
    pub fn create(parent: &Path) -> io::Result<Self> {
        let owner_only = Permissions::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix(PREFIX).permissions(owner_only).tempdir_in(parent)?;
        let lock = File::open(&directory)?;
        lock.lock()?;
        File::create(directory.path().join(MARKER_FILE))?;
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Removes the sibling directories that killed runs of the current user left behind.
    pub fn remove_stale_siblings(&self) {
        let Some(Ok(entries)) = self.path().parent().map(fs::read_dir) else { return };
        let user = rustix::process::geteuid().as_raw();
        for entry in entries.flatten() {
            let path = entry.path();
            let is_stale = entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry
                    .metadata()
                    .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
                && path.join(MARKER_FILE).exists()
                && File::open(&path).is_ok_and(|directory| directory.try_lock().is_ok());
            if is_stale {
                // Ignore errors: another run may be removing it concurrently.
                let _ = fs::remove_dir_all(path);
            }
        }
    }
}

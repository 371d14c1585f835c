//! Writes a complete snapshot atomically.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempPath;

use super::SnapshotError;
use crate::util::files::{PRIVATE_FILE_MODE, write_atomically};
use crate::util::resolved_path::ResolvedPath;

pub struct SnapshotDestination {
    pub path: ResolvedPath,
    /// Set if an existing file must not be replaced.
    temp_path: Option<TempPath>,
}

impl SnapshotDestination {
    /// A destination that replaces any existing file.
    pub fn replace(path: ResolvedPath) -> Self {
        Self { path, temp_path: None }
    }

    /// A destination that never replaces a file, even one created after this call. Fails now if the
    /// directory is not writable.
    pub fn create_new(path: ResolvedPath) -> Result<Self, SnapshotError> {
        let directory = path.absolute.parent().unwrap_or(Path::new("/"));
        match tempfile::Builder::new().prefix(".browserflow-").tempfile_in(directory) {
            Ok(file) => Ok(Self { path, temp_path: Some(file.into_temp_path()) }),
            Err(error) => Err(SnapshotError::from_write_error(&path, error)),
        }
    }

    pub fn write(
        self,
        write_lines: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), SnapshotError> {
        let Self { path, temp_path } = self;
        let write_file = || {
            let file = temp_path.as_deref().unwrap_or(&path.absolute);
            write_atomically(file, PRIVATE_FILE_MODE, write_lines)?;
            // Replacing a file preserves its permissions.
            fs::set_permissions(file, Permissions::from_mode(PRIVATE_FILE_MODE))?;
            temp_path.map_or(Ok(()), |temp_path| Ok(temp_path.persist_noclobber(&path.absolute)?))
        };
        write_file().map_err(|error| SnapshotError::from_write_error(&path, error))
    }
}

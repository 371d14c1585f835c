//! Shared path and file system utilities.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

/// Resolves symlinks in the existing parent directories of `path`, which must be absolute.
/// `Environment::to_absolute_path` also accepts a relative one.
pub fn to_absolute_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => {
            parent.canonicalize().unwrap_or_else(|_| to_absolute_path(parent)).join(name)
        }
        _ => path.canonicalize().unwrap_or(path),
    }
}

/// Removes `.` and `..` components from `path` without accessing the file system.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normalized.file_name().is_some() => drop(normalized.pop()),
            other => normalized.push(other),
        }
    }
    normalized
}

/// Creates `directory` with a `.gitignore` that ignores its contents. An existing directory belongs
/// to the user and is not modified.
pub fn create_ignored_directory(directory: &Path) -> io::Result<()> {
    if directory.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(directory)?;
    fs::write(directory.join(".gitignore"), "*\n")
}

/// Returns `path` relative to the directory `base`, with `/` separators. Both must be absolute.
pub fn to_relative_path(path: &Path, base: &Path) -> String {
    let common_count = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let parents = base.components().skip(common_count).map(|_| Component::ParentDir);
    let relative_path: PathBuf = parents.chain(path.components().skip(common_count)).collect();
    relative_path.to_string_lossy().into_owned()
}

/// The mode of a file that contains user data or a key.
pub const PRIVATE_FILE_MODE: u32 = 0o600;

/// Opens `path` with `options`, and makes it private even if it existed. The permissions of a
/// terminal or other special file are not changed.
pub fn open_private_file(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.mode(PRIVATE_FILE_MODE).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(PRIVATE_FILE_MODE))?;
    }
    Ok(file)
}

/// Replaces `path` atomically and durably. Creates the parent directory, follows a symlink, and
/// preserves an existing file's permissions. A new file gets `mode`, masked by the umask.
pub fn write_atomically(
    path: &Path,
    mode: u32,
    write_content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| to_absolute_path(path));
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .prefix(".browserflow-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(directory)?;
    if let Ok(existing) = fs::metadata(&path) {
        if !existing.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        file.as_file().set_permissions(existing.permissions())?;
    }
    let mut writer = BufWriter::with_capacity(1 << 16, file.as_file_mut());
    write_content(&mut writer)?;
    writer.into_inner()?.sync_all()?;
    file.persist(&path)?;
    File::open(directory)?.sync_all()
}

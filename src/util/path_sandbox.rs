//! Resolves symlinks in paths, and restricts file access to a sandbox directory.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

const MAX_SYMLINKS: u32 = 40;

/// A directory outside which no project file may be opened.
#[derive(Clone, Debug)]
pub struct PathSandbox {
    root: Arc<Path>,
}

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("it resolves to a path outside the project")]
    OutsideSandbox,
    #[error("it has more than {MAX_SYMLINKS} levels of symbolic links")]
    SymlinkLoop,
}

impl PathSandbox {
    /// `root` must be absolute and contain no symlinks.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into() }
    }

    /// Fails if the absolute `path` resolves to a location outside the sandbox.
    pub fn check_path(&self, path: &Path) -> io::Result<()> {
        match resolve_path(Path::new("/"), path)?.starts_with(&self.root) {
            true => Ok(()),
            false => Err(io::Error::other(PathError::OutsideSandbox)),
        }
    }
}

/// Resolves `path` against `base`, which must contain no symlinks, and follows every symlink.
/// Unlike `canonicalize`, it accepts a nonexistent file and a dangling symlink.
pub fn resolve_path(base: &Path, path: &Path) -> io::Result<PathBuf> {
    follow_symlinks(base.to_owned(), path, &mut 0)
}

fn follow_symlinks(
    mut resolved: PathBuf,
    path: &Path,
    symlink_count: &mut u32,
) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => {
                resolved.push(component);
                if let Ok(target) = fs::read_link(&resolved) {
                    *symlink_count += 1;
                    if *symlink_count > MAX_SYMLINKS {
                        return Err(io::Error::other(PathError::SymlinkLoop));
                    }
                    resolved.pop();
                    resolved = follow_symlinks(resolved, &target, symlink_count)?;
                }
            }
        }
    }
    Ok(resolved)
}

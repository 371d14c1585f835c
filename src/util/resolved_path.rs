//! A path that is opened independently of the current directory, and displayed as it was given.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::environment::Environment;

#[derive(Clone, Debug)]
pub struct ResolvedPath {
    /// The path as the user gave it, for messages.
    pub name: PathBuf,
    pub absolute: PathBuf,
}

impl ResolvedPath {
    pub fn new(path: &Path, environment: &Environment) -> Self {
        Self { name: path.to_owned(), absolute: environment.resolve_path(path) }
    }

    pub fn from_absolute(path: &Path) -> Self {
        Self { name: path.to_owned(), absolute: path.to_owned() }
    }

    /// Whether both paths exist and refer to one file, directly or through a link.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let [left, right] = [self, other]
            .map(|path| path.absolute.metadata().ok().map(|file| (file.dev(), file.ino())));
        left.is_some() && left == right
    }
}

impl fmt::Display for ResolvedPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name.display().fmt(f)
    }
}

//! Tests of the compiler that inspect plans, diagnostics and inputs.

mod diagnostics;
mod inputs;
mod mutations;
mod tools;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::plan::Plan;
use super::{Diagnostics, PackSettings, compile_file};
use crate::util::environment::Environment;

/// A project in a temporary directory.
struct TestProject {
    _directory: TempDir,
    root: PathBuf,
    environment: Environment,
    packs: PackSettings,
}

impl TestProject {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let environment = Environment::new(&root);
        Self { _directory: directory, root, environment, packs: PackSettings::default() }
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn compile(&self, path: &str) -> Result<Plan, Diagnostics> {
        compile_file(path.as_ref(), &self.root, &self.packs, &self.environment)
    }
}

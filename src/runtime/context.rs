//! What a host supplies to every protocol.

use std::sync::Arc;

use super::BlockingExecutor;
use crate::config::{Project, SettingsError};
use crate::store::{RedbStore, RunStore};
use crate::util::environment::Environment;

/// Cheap to clone.
#[derive(Clone)]
pub struct RuntimeContext {
    pub environment: Environment,
    pub executor: BlockingExecutor,
    /// Replaces each project's own store.
    pub store: Option<Arc<dyn RunStore>>,
}

impl RuntimeContext {
    pub fn new(environment: Environment, executor: BlockingExecutor) -> Self {
        Self { environment, executor, store: None }
    }

    pub fn open_store(&self, project: &Project) -> Arc<dyn RunStore> {
        self.store.clone().unwrap_or_else(|| {
            Arc::new(RedbStore::new(&project.store_directory(), &self.environment))
        })
    }

    /// Opens the store of the project that contains the working directory.
    pub(super) fn open_default_store(&self) -> Result<Arc<dyn RunStore>, SettingsError> {
        Ok(self.open_store(&Project::find(None, &self.environment)?))
    }

    pub(super) async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let context = self.clone();
        self.executor.run(move || work(&context)).await
    }
}

//! Deletes old runs from a store.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::RuntimeContext;
use super::list::read_summaries;
use crate::store::{self, RunState, RunStore, StoreError};

pub struct PruneOptions {
    /// The number of newest runs to keep.
    pub keep_count: usize,
    pub older_than: Option<Duration>,
    /// Also delete resumable and corrupt runs, which may be the only record of a write in doubt.
    pub includes_resumable: bool,
}

pub struct PruneReport {
    pub total_count: usize,
    pub removed_count: usize,
    /// The runs that only `includes_resumable` would have deleted.
    pub retained_count: usize,
}

/// Never deletes a run that a process has locked.
pub async fn prune(
    context: &RuntimeContext,
    store: Arc<dyn RunStore>,
    options: PruneOptions,
) -> Result<PruneReport, StoreError> {
    context.run_blocking(move |_| prune_store(&*store, &options)).await
}

fn prune_store(store: &dyn RunStore, options: &PruneOptions) -> Result<PruneReport, StoreError> {
    let mut ids = store.list_run_ids()?;
    let mut report = PruneReport { total_count: ids.len(), removed_count: 0, retained_count: 0 };
    ids.truncate(ids.len().saturating_sub(options.keep_count));
    if let Some(min_age) = options.older_than {
        // Compare by id, which is available even for a corrupt run.
        let cutoff =
            store::format_id_prefix(Timestamp::now().checked_sub(min_age).unwrap_or_default());
        ids.retain(|id| *id < cutoff);
    }
    for (id, summary) in read_summaries(store, ids) {
        match summary.map(|summary| summary.state).ok() {
            Some(RunState::Running) => {}
            state if !options.includes_resumable && state.is_none_or(RunState::is_resumable) => {
                report.retained_count += 1;
            }
            _ => report.removed_count += usize::from(store.remove_run(&id)?),
        }
    }
    Ok(report)
}

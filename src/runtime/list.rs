//! Lists the runs of a store.

use std::sync::Arc;

use rayon::prelude::*;

use super::RuntimeContext;
use crate::store::{RunStore, RunSummary, StoreError};

/// A run's id and its summary. A corrupt run does not hide the others.
pub type RunListEntry = (String, Result<RunSummary, StoreError>);

pub struct RunList {
    /// Newest first.
    pub entries: Vec<RunListEntry>,
    pub omitted_count: usize,
}

/// Returns the newest `limit` runs.
pub async fn list_runs(
    context: &RuntimeContext,
    store: Arc<dyn RunStore>,
    limit: usize,
) -> Result<RunList, StoreError> {
    let list = move |_: &RuntimeContext| {
        let mut ids = store.list_run_ids()?;
        let omitted_count = ids.len().saturating_sub(limit);
        ids.drain(..omitted_count);
        Ok(RunList { entries: read_summaries(&*store, ids), omitted_count })
    };
    context.run_blocking(list).await
}

/// Returns the entries in the reverse order of `ids`.
pub(super) fn read_summaries(store: &dyn RunStore, ids: Vec<String>) -> Vec<RunListEntry> {
    let read_entry = |id: String| {
        let summary = store.read_summary(&id);
        (id, summary)
    };
    ids.into_par_iter().rev().map(read_entry).collect()
}

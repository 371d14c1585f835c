//! Stores the source files of a plan in a journal and loads them from it.

use std::io;
use std::sync::Arc;

use crate::effects::Payload;
use crate::flow::plan::{Plan, SourceFile};
use crate::journal::{EmbeddedSource, Journal, JournalError, JournalSink};

pub fn embed_sources(plan: &Plan, sink: &dyn JournalSink) -> io::Result<Vec<EmbeddedSource>> {
    let embed = |source: &Arc<SourceFile>| {
        let text = Payload::new(source.text.clone());
        sink.put(&text)?;
        Ok(EmbeddedSource {
            path: source.path.clone(),
            tool: source.tool.clone(),
            digest: text.digest,
        })
    };
    plan.sources.iter().map(embed).collect()
}

pub fn load_embedded_sources(journal: &Journal) -> Result<Vec<Arc<SourceFile>>, JournalError> {
    let load = |source: &EmbeddedSource| {
        let text = String::from_utf8_lossy(&journal.load_bytes(&source.digest)?).into_owned();
        Ok(Arc::new(SourceFile { path: source.path.clone(), tool: source.tool.clone(), text }))
    };
    journal.start.sources.iter().map(load).collect()
}

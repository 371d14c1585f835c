//! Builds a journal in memory, as `--update` does before it replaces a file.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use futures::future::LocalBoxFuture;

use super::{BlobStore, Event, Journal, JournalBuilder, JournalError, JournalSink};
use crate::effects::Payload;
use crate::util::value::Digest;

#[derive(Default)]
pub struct MemorySink {
    builder: RefCell<JournalBuilder>,
    payloads: RefCell<HashMap<Digest, Payload>>,
}

impl JournalSink for MemorySink {
    fn put(&self, payload: &Payload) -> io::Result<()> {
        self.payloads.borrow_mut().insert(payload.digest, payload.clone());
        Ok(())
    }

    fn append(&self, event: Event) -> io::Result<()> {
        self.builder.borrow_mut().push(event, 0).map_err(io::Error::other)
    }

    fn commit(&self) -> LocalBoxFuture<'_, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

impl MemorySink {
    /// Builds the new journal, reusing the id, timings, earlier attempts and blobs of `old`.
    pub fn into_updated_journal(self, old: Arc<Journal>) -> Result<Journal, JournalError> {
        let blobs = OverlayBlobStore { new: self.payloads.into_inner(), old: old.clone() };
        let mut new = self.builder.into_inner().finish(old.run.clone(), Box::new(blobs))?;
        new.last_event_ms = old.last_event_ms;
        let mut now_ms = 0;
        for (path, step) in &mut new.steps {
            let times = old.steps.get(path).map(|old| (old.started_ms, old.ended_ms));
            (step.started_ms, step.ended_ms) = times.unwrap_or((now_ms, now_ms));
            now_ms = step.ended_ms;
        }
        for (key, call) in &mut new.calls {
            if let Some(old) = old.calls.get(key) {
                (call.earlier_attempts, call.last_attempt.ended_ms) =
                    (old.earlier_attempts.clone(), old.last_attempt.ended_ms);
            }
        }
        Ok(new)
    }
}

struct OverlayBlobStore {
    new: HashMap<Digest, Payload>,
    old: Arc<Journal>,
}

impl BlobStore for OverlayBlobStore {
    fn get(&self, digest: &Digest) -> Result<Option<Payload>, JournalError> {
        self.new.get(digest).map_or_else(|| self.old.blobs.get(digest), |new| Ok(Some(new.clone())))
    }
}

//! Attributes each outbound call to the in-flight request that caused it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::relay::Transcript;

const OVERLAP_SKIP_REASON: &str = "it overlapped another request while the service made an outbound call, \
                          so the call cannot be attributed; record one request at a time";

/// An inbound request and, if they were captured, its outbound calls.
pub struct CompletedExchange {
    pub inbound: Transcript,
    pub calls: Option<Vec<Transcript>>,
}

/// The requests that the service is currently handling.
#[derive(Default)]
pub struct InFlightRequests {
    requests: Mutex<BTreeMap<u64, Arc<InFlightRequest>>>,
    next_id: AtomicU64,
    /// The number of calls made while no request was in flight.
    pub unattributed_call_count: AtomicU64,
}

/// Sends a [`CompletedExchange`] on drop, after the request and all its calls have ended.
struct InFlightRequest {
    transcripts: Mutex<RequestTranscripts>,
    queue: SyncSender<CompletedExchange>,
}

#[derive(Default)]
struct RequestTranscripts {
    inbound: Transcript,
    /// Ordered by start time.
    calls: BTreeMap<u64, Transcript>,
    has_overlap: bool,
}

impl InFlightRequests {
    /// Registers a request. Call the returned function with its transcript to complete it.
    pub fn begin_request(
        self: Arc<Self>,
        queue: SyncSender<CompletedExchange>,
    ) -> impl FnOnce(Transcript) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let request = Arc::new(InFlightRequest { transcripts: Mutex::default(), queue });
        lock_ignoring_poison(&self.requests).insert(id, request.clone());
        move |inbound| {
            lock_ignoring_poison(&self.requests).remove(&id);
            lock_ignoring_poison(&request.transcripts).inbound = inbound;
        }
    }

    /// Registers an outbound call. Call the returned function with its transcript to complete it.
    pub fn begin_call(&self) -> impl FnOnce(Transcript) + use<> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let requests = lock_ignoring_poison(&self.requests);
        let owner = requests.values().next().filter(|_| requests.len() == 1).cloned();
        if requests.is_empty() {
            self.unattributed_call_count.fetch_add(1, Ordering::Relaxed);
        } else if owner.is_none() {
            requests
                .values()
                .for_each(|request| lock_ignoring_poison(&request.transcripts).has_overlap = true);
        }
        move |call| {
            if let Some(owner) = owner {
                lock_ignoring_poison(&owner.transcripts).calls.insert(id, call);
            }
        }
    }
}

impl Drop for InFlightRequest {
    fn drop(&mut self) {
        let RequestTranscripts { mut inbound, calls, has_overlap } =
            std::mem::take(&mut *lock_ignoring_poison(&self.transcripts));
        if has_overlap {
            inbound.skipped = Some(OVERLAP_SKIP_REASON.into());
        }
        let calls = (!has_overlap).then(|| calls.into_values().collect());
        // The queue closes only after a write error, which the writer reports.
        let _ = self.queue.send(CompletedExchange { inbound, calls });
    }
}

fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Serves a build's outbound calls from the recording. It has no HTTP client, so it cannot forward
//! them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;

use super::CallHandler;
use crate::redact::contains_mask;
use crate::traffic::client::{MAX_BODY_BYTES, build_header_map, is_framing_header};
use crate::traffic::compare::format_call_name;
use crate::traffic::record::Transcript;
use crate::traffic::serve::BoxError;
use crate::traffic::snapshot::{self, Body, OutboundCall, OutboundRequest};
use crate::util::identifier::IdClass;
use crate::util::text::split_words;

const UNRECORDED_STATUS: u16 = 599;

#[derive(Clone, Default)]
pub struct StubServer(Arc<Mutex<StubState>>);

#[derive(Default)]
struct StubState {
    /// Each recorded call is served once, so a duplicate, such as a second charge, is unrecorded.
    unused_calls: Vec<OutboundCall>,
    /// Calls received during the current request. `None` between requests.
    received_calls: Option<Vec<OutboundCall>>,
    unattributed_calls: BTreeSet<String>,
}

impl StubServer {
    /// Sets the `recorded` calls for the next request. Call it before sending that request.
    pub fn expect_calls(&self, recorded: Vec<OutboundCall>) {
        let mut state = self.lock_state();
        (state.unused_calls, state.received_calls) = (recorded, Some(Vec::new()));
    }

    /// Returns the calls received since [`StubServer::expect_calls`].
    pub fn take_calls(&self) -> Vec<OutboundCall> {
        let mut state = self.lock_state();
        state.unused_calls.clear();
        state.received_calls.take().unwrap_or_default()
    }

    /// Returns and clears the names of the calls received between requests.
    pub fn take_unattributed_calls(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.lock_state().unattributed_calls)
    }

    fn lock_state(&self) -> MutexGuard<'_, StubState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CallHandler for StubServer {
    type Body = Full<Bytes>;

    async fn handle_call(
        &self,
        call: Request<Incoming>,
        url: Uri,
    ) -> Result<Response<Self::Body>, BoxError> {
        let mut transcript = Transcript::from_request(&call, url.to_string());
        let body = Limited::new(call.into_body(), MAX_BODY_BYTES).collect().await;
        transcript.request.body = body.map(|body| body.to_bytes().into()).unwrap_or_default();
        let stub_response = self.lock_state().serve_call(transcript.into());
        let headers = build_header_map(
            stub_response.headers.iter().filter(|(name, _)| !is_framing_header(name)),
        );
        // A call that failed during recording has the invalid status 0, which closes the
        // connection.
        let mut response = Response::builder()
            .status(stub_response.status)
            .body(Full::new(Bytes::copy_from_slice(stub_response.body.bytes())))?;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

impl StubState {
    fn serve_call(&mut self, mut call: OutboundCall) -> snapshot::Response {
        let scored = self.unused_calls.iter().enumerate().filter_map(|(index, recorded)| {
            Some((compute_distance(&recorded.request, &call.request)?, index))
        });
        match scored.min() {
            Some((_, index)) => call.response = self.unused_calls.remove(index).response,
            None => {
                call.unrecorded = true;
                call.response.status = UNRECORDED_STATUS;
                call.response.body = Body::Text("browserflow: unrecorded outbound call".into());
            }
        }
        let response = call.response.clone();
        match &mut self.received_calls {
            Some(received_calls) => received_calls.push(call),
            None => drop(self.unattributed_calls.insert(format_call_name(&call))),
        }
        response
    }
}

/// Returns `None` unless both requests have the same endpoint. A call with a changed id, query or
/// body still matches, so that the report can show the change.
fn compute_distance(recorded: &OutboundRequest, actual: &OutboundRequest) -> Option<[usize; 3]> {
    fn split_url(url: &str) -> (Vec<&str>, &str) {
        let (endpoint, query) = url.split_once('?').unwrap_or((url, ""));
        (endpoint.split('/').collect(), query)
    }
    let ((old_path, old_query), (new_path, new_query)) =
        (split_url(&recorded.url), split_url(&actual.url));
    let segments = old_path.iter().zip(&new_path).enumerate();
    let changed_segments = segments.filter(|(_, (old, new))| old != new && !contains_mask(old));
    // Indexes 0 to 2 hold the scheme and the host, which must be equal.
    let is_same_endpoint = recorded.method.eq_ignore_ascii_case(&actual.method)
        && old_path.len() == new_path.len()
        && changed_segments.clone().all(|(index, (old, new))| {
            index > 2 && [old, new].iter().all(|segment| IdClass::Resource.matches(segment))
        });
    is_same_endpoint.then(|| {
        let missing_parameters =
            old_query.split('&').filter(|old| !new_query.split('&').any(|new| new == *old));
        [
            changed_segments.count(),
            missing_parameters.count(),
            count_differing_words(recorded.body.bytes(), actual.body.bytes()),
        ]
    })
}

/// An approximate distance that tolerates masked values and generated ids.
fn count_differing_words(old: &[u8], new: &[u8]) -> usize {
    let [old, new] = [old, new].map(|body| foldhash::HashSet::from_iter(split_words(body)));
    old.symmetric_difference(&new).count()
}

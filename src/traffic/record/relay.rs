//! Streams one request and its response through the proxy, and captures a copy of both.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use http::header::{CONNECTION, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, Request, Response, StatusCode, Uri, Version};
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use crate::drivers::client::Client;
use crate::drivers::error::format_root_cause;
use crate::formats::http::Headers;
use crate::traffic::client::{MAX_BODY_BYTES, is_hop_by_hop, now_unix_ms};
use crate::traffic::serve::build_response;
use crate::traffic::snapshot::SkipReason;

pub type RelayBody = Either<TeeBody, Full<Bytes>>;

/// An unmasked request and response, as transmitted.
#[derive(Default)]
pub struct Transcript {
    pub started_at_ms: u64,
    pub method: String,
    /// The path, or the URL of an outbound call.
    pub target: String,
    pub request: CapturedMessage,
    pub status: u16,
    pub response: CapturedMessage,
    pub latency_ms: u64,
    /// The reason why the exchange cannot be replayed or compared.
    pub skipped: Option<SkipReason>,
}

#[derive(Default)]
pub struct CapturedMessage {
    pub headers: Headers,
    pub body: Vec<u8>,
    pub capture_status: CaptureStatus,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum CaptureStatus {
    #[default]
    Complete,
    Truncated,
    TooLarge,
}

type CompletionCallback = Box<dyn FnOnce(Transcript) + Send + Sync>;

/// Passes `transcript` to `on_complete` when the last reference is dropped, including on errors.
struct CaptureGuard {
    transcript: Mutex<Transcript>,
    on_complete: Option<CompletionCallback>,
}

/// A body that copies its data into the transcript.
pub struct TeeBody {
    inner: Incoming,
    /// `None` after the body has ended.
    guard: Option<Arc<CaptureGuard>>,
    select_message: fn(&mut Transcript) -> &mut CapturedMessage,
}

impl Transcript {
    pub fn from_request(request: &Request<Incoming>, target: String) -> Self {
        Self {
            started_at_ms: now_unix_ms(),
            method: request.method().as_str().to_owned(),
            target,
            request: CapturedMessage {
                headers: request.headers().into(),
                ..CapturedMessage::default()
            },
            ..Self::default()
        }
    }
}

/// Sends `request` to `destination`. `on_complete` is called before the client receives the end of
/// the response, so that a client's sequential requests are recorded in order.
pub async fn relay_request(
    client: &Client<TeeBody>,
    mut request: Request<Incoming>,
    destination: Uri,
    transcript: Transcript,
    on_complete: impl FnOnce(Transcript) + Send + Sync + 'static,
) -> Response<RelayBody> {
    let guard = Arc::new(CaptureGuard {
        transcript: transcript.into(),
        on_complete: Some(Box::new(on_complete)),
    });
    guard.lock_transcript().skipped =
        Some("the client disconnected before the response arrived".into());
    let upgrade = request.headers().contains_key(UPGRADE).then(|| hyper::upgrade::on(&mut request));
    if upgrade.is_none() {
        // Keep `Transfer-Encoding`: without it, a GET body of unknown length is dropped.
        let chunked = request.headers_mut().remove(TRANSFER_ENCODING);
        remove_hop_by_hop_headers(request.headers_mut());
        request.headers_mut().extend(chunked.map(|value| (TRANSFER_ENCODING, value)));
    }
    (*request.uri_mut(), *request.version_mut()) = (destination, Version::HTTP_11);
    let request = request.map(|body| TeeBody::new(body, guard.clone(), |it| &mut it.request));

    let started = Instant::now();
    let mut response = match client.request(request).await {
        Ok(response) => response,
        Err(error) => {
            let reason = format!("no response while recording: {}", format_root_cause(&error));
            guard.lock_transcript().skipped = Some(reason.as_str().into());
            let text = format!("browserflow: {reason}\n");
            return build_response(StatusCode::BAD_GATEWAY, "text/plain", text).map(Either::Right);
        }
    };
    let mut transcript = guard.lock_transcript();
    transcript.status = response.status().as_u16();
    transcript.response.headers = response.headers().into();
    transcript.latency_ms = started.elapsed().as_millis() as u64;
    transcript.skipped = None;
    match upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
        Some(client_side) => {
            transcript.skipped =
                Some("the connection was upgraded to WebSocket or another protocol".into());
            tokio::spawn(splice_connections(client_side, hyper::upgrade::on(&mut response)));
        }
        None => remove_hop_by_hop_headers(response.headers_mut()),
    }
    drop(transcript);
    *response.version_mut() = Version::HTTP_11;
    response.map(|body| Either::Left(TeeBody::new(body, guard, |it| &mut it.response)))
}

fn remove_hop_by_hop_headers(headers: &mut HeaderMap) {
    headers.remove(CONNECTION);
    while let Some(name) = headers.keys().find(|name| is_hop_by_hop(name.as_str())).cloned() {
        headers.remove(name);
    }
}

async fn splice_connections(client_side: OnUpgrade, upstream_side: OnUpgrade) {
    if let Ok((client_side, upstream_side)) = tokio::try_join!(client_side, upstream_side) {
        // Ignore the result: both connections close in any case.
        let _ = tokio::io::copy_bidirectional(
            &mut TokioIo::new(client_side),
            &mut TokioIo::new(upstream_side),
        )
        .await;
    }
}

impl CaptureGuard {
    fn lock_transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for CaptureGuard {
    fn drop(&mut self) {
        let transcript = std::mem::take(&mut *self.lock_transcript());
        if let Some(on_complete) = self.on_complete.take() {
            on_complete(transcript);
        }
    }
}

impl TeeBody {
    fn new(
        inner: Incoming,
        guard: Arc<CaptureGuard>,
        select_message: fn(&mut Transcript) -> &mut CapturedMessage,
    ) -> Self {
        Self { guard: (!inner.is_end_stream()).then_some(guard), inner, select_message }
    }

    fn capture_data(&self, data: &[u8]) {
        let Some(guard) = &self.guard else { return };
        let mut transcript = guard.lock_transcript();
        let message = (self.select_message)(&mut transcript);
        if message.capture_status == CaptureStatus::TooLarge
            || message.body.len() + data.len() > MAX_BODY_BYTES
        {
            (message.body, message.capture_status) = (Vec::new(), CaptureStatus::TooLarge);
        } else {
            message.body.extend_from_slice(data);
        }
    }
}

impl Body for TeeBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let polled = ready!(Pin::new(&mut self.inner).poll_frame(context));
        let has_ended = match &polled {
            Some(Ok(frame)) => {
                self.capture_data(frame.data_ref().map_or(&[], |data| data));
                frame.is_trailers() || self.inner.is_end_stream()
            }
            Some(Err(_)) => false,
            None => true,
        };
        if has_ended {
            self.guard = None;
        }
        Poll::Ready(polled)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

impl Drop for TeeBody {
    fn drop(&mut self) {
        if let Some(guard) = &self.guard {
            let mut transcript = guard.lock_transcript();
            let status = &mut (self.select_message)(&mut transcript).capture_status;
            if *status == CaptureStatus::Complete {
                *status = CaptureStatus::Truncated;
            }
        }
    }
}

//! The recorder: a reverse proxy that writes the proxied exchanges to a snapshot.

mod address;
mod exchange_builder;
mod in_flight;
pub mod mask;
mod relay;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use exchange_builder::ExchangeBuilder;
use http::header::HOST;
use http::{Request, Response, StatusCode, Uri};
use http_body_util::Either;
use hyper::body::Incoming;
pub use relay::Transcript;
use serde::Deserialize;
use tokio::sync::watch;

use self::in_flight::{CompletedExchange, InFlightRequests};
use self::relay::{RelayBody, TeeBody, relay_request};
use super::client::ServiceUrl;
use super::outbound::{
    CallHandler, CertificateAuthority, Proxy, ProxyError, UntrustedProxyWarning,
};
use super::serve::{BackgroundRuntime, BoxError, Handler, Listener, build_response};
use super::snapshot::{IfExists, SnapshotError, SnapshotWriter};
use crate::drivers::client::{Client, ClientOptions, build_client};
use crate::redact::Masker;
use crate::util::resolved_path::ResolvedPath;

/// Capacity of the write queue. When it is full, client requests block.
const QUEUE_CAPACITY: usize = 1024;
/// The writer sleeps this long after each batch, to avoid one wakeup per request.
const WRITER_BATCH_DELAY: Duration = Duration::from_millis(2);

/// The `[record]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordSettings {
    pub upstream: Option<ServiceUrl>,
    pub listen: String,
    pub keep_host: Option<bool>,
}

impl Default for RecordSettings {
    fn default() -> Self {
        Self { upstream: None, listen: "127.0.0.1:8080".into(), keep_host: None }
    }
}

pub struct RecorderOptions<'a> {
    pub upstream: ServiceUrl,
    pub listen: &'a str,
    pub keep_host: Option<bool>,
    /// The listen address and CA of the proxy for the service's outbound calls.
    pub outbound: Option<(&'a str, CertificateAuthority)>,
    pub file: &'a ResolvedPath,
    pub if_exists: IfExists,
    pub masker: Masker,
    pub client_options: ClientOptions,
}

pub struct Recorder {
    pub address: SocketAddr,
    pub proxy: Option<Proxy>,
    in_flight: Option<Arc<InFlightRequests>>,
    runtime: BackgroundRuntime,
    writer: JoinHandle<Result<RecordingSummary, SnapshotError>>,
    /// Closed when the writer thread exits.
    writer_alive: watch::Receiver<()>,
}

#[derive(Default)]
pub struct RecordingSummary {
    pub exchange_count: u64,
    pub call_count: usize,
    pub warnings: Vec<String>,
    pub proxy_warning: Option<UntrustedProxyWarning>,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("cannot listen on {address}: {source}")]
    Listen { address: String, source: io::Error },
    #[error("the upstream {upstream} is the recorder's own address")]
    UpstreamIsRecorder { upstream: String },
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error("the thread that writes the snapshot panicked")]
    WriterPanicked,
}

struct InboundHandler {
    client: Client<TeeBody>,
    upstream: ServiceUrl,
    keep_host: bool,
    in_flight: Option<Arc<InFlightRequests>>,
    queue: SyncSender<CompletedExchange>,
}

/// Forwards the service's outbound calls to their destinations.
struct OutboundHandler {
    client: Client<TeeBody>,
    in_flight: Arc<InFlightRequests>,
}

impl Recorder {
    pub fn start(options: RecorderOptions) -> Result<Self, RecordError> {
        let RecorderOptions { upstream, listen, file, masker, client_options, .. } = options;
        let client = build_client(true, client_options);
        let to_listen_error = |source| RecordError::Listen { address: listen.to_owned(), source };
        let listener = Listener::bind(listen).map_err(to_listen_error)?;
        let address = listener.address;
        if upstream.has_address(address) {
            return Err(RecordError::UpstreamIsRecorder { upstream: upstream.to_string() });
        }
        let runtime = BackgroundRuntime::start().map_err(to_listen_error)?;
        let in_flight = options.outbound.is_some().then(Arc::<InFlightRequests>::default);
        let proxy = options.outbound.zip(in_flight.clone()).map(
            |((proxy_address, authority), in_flight)| {
                Proxy::start(
                    proxy_address,
                    authority,
                    OutboundHandler { client: client.clone(), in_flight },
                    &runtime,
                )
            },
        );
        let proxy = proxy.transpose()?;

        // Open the file last, so that it is truncated only if the rest of startup succeeded.
        let writer = SnapshotWriter::create(&file.absolute, options.if_exists);
        let writer = writer.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                SnapshotError::AlreadyExists { path: file.name.clone() }
            }
            _ => SnapshotError::from_write_error(file, error),
        })?;
        let (queue, receiver) = sync_channel(QUEUE_CAPACITY);
        let (alive, writer_alive) = watch::channel(());
        let (origin, file) = (upstream.origin(), file.clone());
        let writer = thread::spawn(move || {
            let _alive = alive;
            write_exchanges(&receiver, writer, &masker, &origin)
                .map_err(|error| SnapshotError::from_write_error(&file, error))
        });

        // A local service builds links from the client's `Host`, so they point to the recorder. A
        // remote service needs its own host name for routing.
        let keep_host = options.keep_host.unwrap_or(upstream.is_loopback_http_root());
        let handler =
            InboundHandler { client, upstream, keep_host, in_flight: in_flight.clone(), queue };
        listener.serve(runtime.handle(), Arc::new(handler)).map_err(to_listen_error)?;
        Ok(Self { address, proxy, in_flight, runtime, writer, writer_alive })
    }

    /// Blocks until `stop` completes or the writer thread exits.
    pub fn wait(&mut self, stop: impl Future) {
        self.runtime.handle().block_on(async {
            tokio::select! {
                _ = stop => {}
                _ = self.writer_alive.changed() => {}
            }
        });
    }

    /// Closes all connections and writes the queued exchanges.
    pub fn finish(self) -> Result<RecordingSummary, RecordError> {
        drop(self.runtime);
        let mut summary = self.writer.join().map_err(|_| RecordError::WriterPanicked)??;
        let unattributed_count = self
            .in_flight
            .map_or(0, |in_flight| in_flight.unattributed_call_count.load(Ordering::Relaxed));
        if unattributed_count > 0 {
            let warning = "outbound calls made outside any request, and so not recorded";
            summary.warnings.push(format!("{warning}: {unattributed_count}"));
        }
        summary.proxy_warning = self.proxy.and_then(|proxy| proxy.take_warning());
        Ok(summary)
    }
}

fn write_exchanges(
    receiver: &Receiver<CompletedExchange>,
    mut writer: SnapshotWriter,
    masker: &Masker,
    origin: &str,
) -> io::Result<RecordingSummary> {
    let mut builder = ExchangeBuilder::new(masker);
    let mut summary = RecordingSummary::default();
    let mut skipped = BTreeMap::<String, u64>::new();
    // Sequential ids from a random start stay unique when recordings are appended.
    let first_id = fastrand::u64(..1 << 47);
    while let Ok(first) = receiver.recv() {
        for CompletedExchange { inbound, calls } in [first].into_iter().chain(receiver.try_iter()) {
            let id = format!("{:012x}", first_id + summary.exchange_count);
            let mut exchange = builder.build_exchange(id, inbound, calls);
            exchange.origin = Some(origin.to_owned());
            writer.write(&exchange)?;
            summary.exchange_count += 1;
            summary.call_count += exchange.outbound.map_or(0, |calls| calls.len());
            if let Some(reason) = exchange.skipped {
                *skipped.entry(reason.into()).or_default() += 1;
            }
        }
        writer.flush()?;
        thread::sleep(WRITER_BATCH_DELAY);
    }
    writer.finish()?;
    let warning = |(reason, count)| format!("{count} will not be replayed: {reason}");
    summary.warnings.extend(skipped.into_iter().map(warning));
    Ok(summary)
}

impl Handler for Arc<InboundHandler> {
    type Body = RelayBody;

    async fn handle(self, mut request: Request<Incoming>) -> Result<Response<RelayBody>, BoxError> {
        let path = request.uri().path_and_query().map_or("", |path| path.as_str());
        let Some(destination) = self.upstream.build_uri(path) else {
            let text =
                "browserflow: this is a reverse proxy, so the request target must be a path\n";
            return Ok(
                build_response(StatusCode::BAD_REQUEST, "text/plain", text).map(Either::Right)
            );
        };
        let transcript = Transcript::from_request(&request, path.to_owned());
        let host = request.headers().get(HOST).cloned();
        if !self.keep_host {
            address::rewrite_request_headers(request.headers_mut(), &self.upstream);
        }
        let queue = self.queue.clone();
        let on_complete: Box<dyn FnOnce(Transcript) + Send + Sync> = match self.in_flight.clone() {
            Some(in_flight) => Box::new(in_flight.begin_request(queue)),
            // A closed queue indicates a write error, which stops the recorder.
            None => Box::new(move |inbound| {
                drop(queue.send(CompletedExchange { inbound, calls: None }))
            }),
        };
        let mut response =
            relay_request(&self.client, request, destination, transcript, on_complete).await;
        address::rewrite_response_headers(response.headers_mut(), &self.upstream, host.as_ref());
        Ok(response)
    }
}

impl CallHandler for OutboundHandler {
    type Body = RelayBody;

    async fn handle_call(
        &self,
        call: Request<Incoming>,
        url: Uri,
    ) -> Result<Response<RelayBody>, BoxError> {
        let transcript = Transcript::from_request(&call, url.to_string());
        Ok(relay_request(&self.client, call, url, transcript, self.in_flight.begin_call()).await)
    }
}

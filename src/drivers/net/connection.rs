//! HTTP connections and the pool of idle connections.
//!
//! General-purpose clients do not report whether a failed request was sent, or on which connection.
//! Both determine whether a write is in doubt, so this module has its own pool.

use std::cell::RefCell;
use std::future::poll_fn;
use std::os::fd::RawFd;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use url::{Position, Url};

use super::dial::{DialedStream, ForwardProxy, Stream};
use super::error::{RequestError, Stage};
use crate::drivers::error::iter_causes;

const MAX_IDLE_CONNECTIONS: usize = 64;
pub const MAX_URL_BYTES: usize = 65_534;
pub const MAX_HEADERS: usize = 256;
pub const MAX_HEAD_BYTES: u32 = 400 << 10;

pub struct Connection {
    origin: Rc<str>,
    forwarding: Option<ForwardProxy>,
    protocol: Protocol,
    last_used: Instant,
}

enum Protocol {
    Http1 { sender: http1::SendRequest<Full<Bytes>>, driver: Http1Driver, socket: RawFd },
    Http2(http2::SendRequest<Full<Bytes>>),
}

/// Performs the I/O of an HTTP/1 connection inside the call that uses it, so that dropping the call
/// closes the connection. Holds `None` after it has closed.
struct Http1Driver(Option<Pin<Box<Http1Connection>>>);

type Http1Connection = http1::Connection<TokioIo<Stream>, Full<Bytes>>;

/// The error of a request that received no response.
pub struct NoResponseError {
    pub error: hyper::Error,
    /// False if the request was never written, or the server reported that it did not process it.
    pub may_have_arrived: bool,
    /// The server rejected the request with the HTTP/2 error `HTTP_1_1_REQUIRED`.
    pub requires_http1: bool,
}

impl NoResponseError {
    pub fn to_request_error(&self) -> RequestError {
        if !self.error.is_parse_too_large() {
            return RequestError::from_cause(Stage::Request, &self.error);
        }
        RequestError::ResponseHeadersTooLarge
    }
}

impl Connection {
    pub async fn open(url: &Url, dialed: DialedStream) -> Result<Self, RequestError> {
        let to_connect_error =
            |error| RequestError::from_cause(Stage::Connect, &error as &hyper::Error);
        let stream = TokioIo::new(dialed.stream);
        let protocol = if dialed.is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.max_header_list_size(MAX_HEAD_BYTES);
            let (sender, driver) = builder.handshake(stream).await.map_err(to_connect_error)?;
            tokio::spawn(driver);
            Protocol::Http2(sender)
        } else {
            let mut builder = http1::Builder::new();
            builder
                .title_case_headers(true)
                .max_headers(MAX_HEADERS)
                .max_buf_size(MAX_HEAD_BYTES as usize)
                .allow_obsolete_multiline_headers_in_responses(true)
                .allow_spaces_after_header_name_in_responses(true)
                .ignore_invalid_headers_in_responses(true);
            let (sender, driver) = builder.handshake(stream).await.map_err(to_connect_error)?;
            let driver = Http1Driver(Some(Box::pin(driver)));
            Protocol::Http1 { sender, driver, socket: dialed.socket }
        };
        let origin = get_origin(url).into();
        Ok(Self { origin, forwarding: dialed.forward_proxy, protocol, last_used: Instant::now() })
    }

    /// Sets the URI, `Host` and proxy credentials of `request` for `url`, in the form that the peer
    /// expects.
    pub fn set_request_target(
        &self,
        request: &mut Request<Full<Bytes>>,
        url: &Url,
    ) -> Result<(), RequestError> {
        let is_http1 = matches!(self.protocol, Protocol::Http1 { .. });
        let target = match is_http1 && self.forwarding.is_none() {
            true => &url[Position::BeforePath..Position::AfterQuery],
            false => &url[..Position::AfterQuery],
        };
        if target.len() > MAX_URL_BYTES {
            return Err(RequestError::UrlTooLong);
        }
        *request.uri_mut() = Uri::try_from(target)
            .map_err(|error| RequestError::InvalidRequestTarget { reason: error.to_string() })?;
        // HTTP/2 uses `:authority` instead of `Host`, and servers reject a mismatch.
        if !is_http1 && let Some(host) = request.headers_mut().remove(HOST) {
            let mut parts = request.uri().clone().into_parts();
            parts.authority =
                Some(host.as_bytes().try_into().map_err(|_| RequestError::InvalidHostHeader)?);
            *request.uri_mut() = Uri::from_parts(parts).expect("the URI is absolute");
        }
        let headers = request.headers_mut();
        let host = &url[Position::BeforeHost..Position::AfterPort];
        if is_http1 && let Ok(host) = HeaderValue::from_str(host) {
            headers.entry(HOST).or_insert(host);
        }
        if let Some(ForwardProxy { authorization: Some(authorization) }) = &self.forwarding {
            headers.entry(PROXY_AUTHORIZATION).or_insert_with(|| authorization.clone());
        }
        Ok(())
    }

    pub async fn send(
        &mut self,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, NoResponseError> {
        let result = match &mut self.protocol {
            Protocol::Http1 { sender, driver, .. } => {
                driver.drive(sender.try_send_request(request)).await
            }
            Protocol::Http2(sender) => sender.try_send_request(request).await,
        };
        result.map_err(|mut send_error| {
            let was_written = send_error.take_message().is_none();
            let error = send_error.into_error();
            let requires_http1 = is_http1_required(&error);
            let may_have_arrived = was_written && !requires_http1 && !is_unprocessed(&error);
            NoResponseError { may_have_arrived, requires_http1, error }
        })
    }

    /// Reads the next chunk of `body`, which was received on this connection.
    pub async fn read_chunk(&mut self, body: &mut Incoming) -> Result<Option<Bytes>, RequestError> {
        loop {
            let frame = match &mut self.protocol {
                Protocol::Http1 { driver, .. } => driver.drive(body.frame()).await,
                Protocol::Http2(_) => body.frame().await,
            };
            let frame = frame.transpose();
            match frame.map_err(|error| RequestError::from_cause(Stage::ResponseBody, &error))? {
                Some(frame) if !frame.is_data() => {}
                frame => return Ok(frame.and_then(|frame| frame.into_data().ok())),
            }
        }
    }

    /// Discards the buffered chunks of `body` without waiting. Returns whether it reached the end.
    pub fn discard_buffered_body(&mut self, body: &mut Incoming) -> bool {
        const MAX_CHUNKS: usize = 4;
        let chunks = std::iter::from_fn(|| self.read_chunk(body).now_or_never()?.ok());
        chunks.take(MAX_CHUNKS).any(|chunk| chunk.is_none())
    }

    /// Returns another handle to the connection if it is multiplexed (HTTP/2).
    fn try_clone(&self) -> Option<Self> {
        let Protocol::Http2(sender) = &self.protocol else {
            return None;
        };
        let (origin, protocol) = (self.origin.clone(), Protocol::Http2(sender.clone()));
        Some(Self { origin, protocol, forwarding: None, last_used: self.last_used })
    }

    fn is_ready(&self) -> bool {
        match &self.protocol {
            Protocol::Http1 { sender, driver, .. } => driver.0.is_some() && sender.is_ready(),
            Protocol::Http2(sender) => sender.is_ready(),
        }
    }

    /// Whether the server has neither closed the idle connection nor sent data on it. Polls the
    /// socket directly, because the runtime does not process I/O during computation or `fsync`.
    fn is_socket_idle(&self) -> bool {
        let Protocol::Http1 { socket, .. } = self.protocol else {
            return true;
        };
        let mut poll_fd = libc::pollfd { fd: socket, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one valid `pollfd`.
        unsafe { libc::poll(&mut poll_fd, 1, 0) == 0 }
    }
}

impl Http1Driver {
    fn poll(&mut self, context: &mut Context) {
        // The pending request or body also receives the connection's error.
        if self.0.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
            self.0 = None;
        }
    }

    /// Awaits a response or body chunk. Only the driver can complete `future`, so only the driver
    /// needs to wake the task.
    async fn drive<T>(&mut self, future: impl Future<Output = T>) -> T {
        // Once its cooperative budget is exhausted, the future would schedule the no-op waker.
        let mut future = pin!(tokio::task::coop::unconstrained(future));
        let mut poll_future = move || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        poll_fn(|context| match poll_future() {
            Poll::Pending => {
                self.poll(context);
                poll_future()
            }
            ready => ready,
        })
        .await
    }
}

/// Whether `error` is one of the two HTTP/2 errors that guarantee the request was not processed.
fn is_unprocessed(error: &hyper::Error) -> bool {
    let mut errors = iter_causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>());
    errors.any(|error| match error.reason() {
        Some(h2::Reason::NO_ERROR) => error.is_remote() && error.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => error.is_remote() && error.is_reset(),
        _ => false,
    })
}

fn is_http1_required(error: &hyper::Error) -> bool {
    let mut errors = iter_causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>());
    errors.any(|error| error.is_remote() && error.reason() == Some(h2::Reason::HTTP_1_1_REQUIRED))
}

/// Returns the scheme, host and port of `url`, which must have no user info.
pub fn get_origin(url: &Url) -> &str {
    &url[..Position::BeforePath]
}

/// Idle connections, oldest first.
#[derive(Default)]
pub struct ConnectionPool(RefCell<Vec<Connection>>);

impl ConnectionPool {
    /// Takes an open connection to the origin of `url` that was used within `max_idle`. Closes the
    /// expired ones that it finds, since some servers serve one connection at a time.
    pub fn take(&self, url: &Url, max_idle: Duration) -> Option<Connection> {
        let mut idle = self.0.borrow_mut();
        loop {
            let index =
                idle.iter().rposition(|connection| *connection.origin == *get_origin(url))?;
            let connection = idle.remove(index);
            if connection.last_used.elapsed() < max_idle
                && connection.is_ready()
                && connection.is_socket_idle()
            {
                idle.extend(connection.try_clone());
                return Some(connection);
            }
        }
    }

    pub fn remove_http2(&self, url: &Url) {
        self.0.borrow_mut().retain(|connection| {
            *connection.origin != *get_origin(url)
                || !matches!(connection.protocol, Protocol::Http2(_))
        });
    }

    /// Adds a connection whose response was read to the end.
    pub fn put(&self, mut connection: Connection) {
        if let Protocol::Http1 { driver, .. } = &mut connection.protocol {
            // Lets the connection go idle and drop the task's waker, which the next request would
            // otherwise wake spuriously.
            driver.poll(&mut Context::from_waker(Waker::noop()));
        }
        if !connection.is_ready() {
            return;
        }
        let mut idle = self.0.borrow_mut();
        if matches!(connection.protocol, Protocol::Http2(_)) {
            idle.retain(|other| other.origin != connection.origin);
        }
        if idle.len() >= MAX_IDLE_CONNECTIONS {
            idle.remove(0);
        }
        connection.last_used = Instant::now();
        idle.push(connection);
    }
}

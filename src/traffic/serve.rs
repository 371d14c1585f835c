//! The HTTP server shared by the recorder, the outbound proxy and the demo shop.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub type BoxError = Box<dyn Error + Send + Sync>;

/// Handles requests. Returning an error closes the connection without a response.
pub trait Handler: Clone + Send + Sync + 'static {
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static;

    fn handle(
        self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send + 'static;
}

/// A bound TCP socket whose address is available before serving starts.
pub struct Listener {
    socket: std::net::TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(address: impl std::net::ToSocketAddrs) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Serves on `runtime` until the task is aborted or the runtime shuts down.
    pub fn serve(
        self,
        runtime: &tokio::runtime::Handle,
        handler: impl Handler,
    ) -> io::Result<tokio::task::JoinHandle<()>> {
        let _context = runtime.enter();
        let listener = TcpListener::from_std(self.socket)?;
        Ok(runtime.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        // A failure only increases latency.
                        let _ = stream.set_nodelay(true);
                        tokio::spawn(serve_connection(stream, handler.clone()));
                    }
                    // Most likely the file descriptor limit was reached, so retry after a delay.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        }))
    }
}

/// Serves HTTP/1 or HTTP/2 on one connection, without adding headers.
pub async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: impl Handler,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().auto_date_header(false).half_close(true).preserve_header_case(true);
    builder.http2().auto_date_header(false);
    let service = service_fn(move |request| handler.clone().handle(request));
    // Ignore errors: a client disconnect is not a server failure.
    let _ = builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
}

pub fn build_response(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A single-worker runtime that runs servers until dropped. It may be dropped inside another
/// runtime.
pub struct BackgroundRuntime(Option<Runtime>);

impl BackgroundRuntime {
    pub fn start() -> io::Result<Self> {
        Ok(Self(Some(Builder::new_multi_thread().worker_threads(1).enable_all().build()?)))
    }

    pub fn handle(&self) -> &tokio::runtime::Handle {
        self.0.as_ref().expect("the runtime is taken only in drop").handle()
    }
}

impl Drop for BackgroundRuntime {
    fn drop(&mut self) {
        // A blocking shutdown releases the ports, but is allowed only on a thread outside any
        // runtime.
        let runtime = self.0.take();
        std::thread::scope(|scope| {
            scope.spawn(|| drop(runtime));
        });
    }
}

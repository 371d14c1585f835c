//! A stub HTTP server that logs the requests it receives.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::runtime::Runtime;

/// An HTTP server on an ephemeral port. It logs each request and stops on drop.
pub struct Server {
    /// The base URL, such as `http://127.0.0.1:PORT`.
    pub url: String,
    log: Arc<Mutex<Vec<ReceivedRequest>>>,
    _runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReceivedRequest {
    pub method: String,
    /// The request target, including the query string.
    pub target: String,
    pub headers: Headers,
    pub body: Bytes,
}

#[derive(Clone, Default)]
pub struct Reply {
    /// 0 closes the connection without a response.
    status: u16,
    headers: Vec<(String, String)>,
    body: Bytes,
    delay: Duration,
}

type RequestHandler = dyn Fn(&ReceivedRequest) -> Reply + Send + Sync;

impl Server {
    pub fn start(handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log = Arc::default();
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(accept_connections(listener, Arc::new(handler), Arc::clone(&log)));
        Self { url, log, _runtime: runtime }
    }

    /// Starts a server that responds to `path` with `replies` in order, to `/missing` with 404, and
    /// to any other request with `{}`.
    pub fn with_replies(path: &'static str, replies: Vec<Reply>) -> Self {
        let replies = Mutex::new(replies.into_iter());
        Self::start(move |request| {
            let scripted =
                (request.path() == path).then(|| replies.lock().unwrap().next()).flatten();
            let status = if request.path() == "/missing" { 404 } else { 200 };
            scripted.unwrap_or_else(|| Reply::json("{}").status(status))
        })
    }

    /// Waits until every request from clients that have exited is in the log.
    pub fn wait_until_idle(&self) {
        // Connections are accepted in order, so once this one closes, no earlier one is queued.
        let mut sentinel = std::net::TcpStream::connect(&self.url["http://".len()..]).unwrap();
        sentinel.shutdown(std::net::Shutdown::Write).unwrap();
        std::io::copy(&mut sentinel, &mut std::io::sink()).unwrap();
        // The server and its accept task each hold a reference to `log`, as does each open
        // connection.
        super::wait_until("the connections close", || Arc::strong_count(&self.log) == 2);
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.log.lock().unwrap().clone()
    }

    /// Returns the method and target of each logged request, such as `POST /orders`.
    pub fn request_lines(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| format!("{} {}", request.method, request.target))
            .collect()
    }
}

async fn accept_connections(
    listener: TcpListener,
    handler: Arc<RequestHandler>,
    log: Arc<Mutex<Vec<ReceivedRequest>>>,
) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let (handler, log) = (handler.clone(), log.clone());
        tokio::spawn(async move {
            let service =
                service_fn(|request| handle_request(request, handler.clone(), log.clone()));
            let mut builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
            builder.http1().auto_date_header(false).half_close(true);
            // Ignore errors: tests close connections deliberately.
            let _ = builder.serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

async fn handle_request(
    request: hyper::Request<Incoming>,
    handler: Arc<RequestHandler>,
    log: Arc<Mutex<Vec<ReceivedRequest>>>,
) -> Result<hyper::Response<Full<Bytes>>, Box<dyn std::error::Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let received = ReceivedRequest {
        method: head.method.to_string(),
        target: head.uri.to_string(),
        headers: (&head.headers).into(),
        body: body.collect().await?.to_bytes(),
    };
    log.lock().unwrap().push(received.clone());
    let reply = handler(&received);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let mut response = hyper::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value.as_bytes());
    }
    Ok(response.body(Full::new(reply.body))?)
}

impl ReceivedRequest {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn body_text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

impl Reply {
    pub fn bytes(body: impl Into<Bytes>) -> Self {
        Self { status: 200, body: body.into(), ..Self::default() }
    }

    pub fn new(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self::bytes(body).header("content-type", content_type)
    }

    pub fn json(body: impl ToString) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn html(body: impl ToString) -> Self {
        Self::new("text/html; charset=utf-8", body.to_string())
    }

    pub fn text(body: impl ToString) -> Self {
        Self::new("text/plain; charset=utf-8", body.to_string())
    }

    /// A reply that reads the request and then closes the connection without a response.
    pub fn close_connection() -> Self {
        Self::default()
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

/// Maps lowercase names to values. Repeated headers are joined by `", "`.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Headers(pub std::collections::BTreeMap<String, String>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Self {
        let decode = |value: &http::HeaderValue| match str::from_utf8(value.as_bytes()) {
            Ok(text) => text.to_owned(),
            Err(_) => encoding_rs::WINDOWS_1252.decode(value.as_bytes()).0.into_owned(),
        };
        let join = |name| Vec::from_iter(map.get_all(name).iter().map(decode)).join(", ");
        Self(map.keys().map(|name| (name.to_string(), join(name))).collect())
    }
}

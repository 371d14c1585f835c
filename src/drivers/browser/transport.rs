//! Transports CDP messages over a browser's pipe or a WebSocket.

use std::io;
use std::pin::Pin;

use async_tungstenite::WebSocketStream;
use async_tungstenite::tokio::TokioAdapter;
use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::client::generate_key;
use async_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use futures::stream::BoxStream;
use futures::{Sink, SinkExt, StreamExt, TryStreamExt, future, sink, stream};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use url::Url;

use crate::drivers::client::ClientOptions;
use crate::drivers::error::format_root_cause;
use crate::drivers::tls;

/// Omits the endpoint, whose query often contains a token.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("it must be a URL such as http://127.0.0.1:9222 or ws://HOST/PATH")]
    InvalidUrl,
    #[error("{}", format_root_cause(source))]
    Request { source: reqwest::Error },
    #[error("it responded {status} and opened no WebSocket")]
    NotUpgraded { status: http::StatusCode },
    #[error("it is not the debugging port of a Chromium")]
    NotDebuggingPort,
}

impl From<reqwest::Error> for EndpointError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request { source: error.without_url() }
    }
}

pub struct Transport {
    pub outgoing: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
    pub incoming: BoxStream<'static, Vec<u8>>,
}

impl Transport {
    /// On the pipe, each message is terminated by a NUL byte.
    pub fn from_pipe(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(socket)?.into_split();
        let outgoing = sink::unfold(writer, |mut writer, message: String| async move {
            writer.write_all((message + "\0").as_bytes()).await.map(|()| writer)
        });
        let messages = BufReader::with_capacity(1 << 16, reader).split(0);
        let incoming = stream::unfold(messages, |mut messages| async move {
            Some((messages.next_segment().await.ok()??, messages))
        });
        Ok(Self { outgoing: Box::pin(outgoing), incoming: incoming.boxed() })
    }

    pub async fn connect_websocket(
        endpoint: &str,
        options: &ClientOptions,
    ) -> Result<Self, EndpointError> {
        let mut url = Url::parse(endpoint)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"))
            .ok_or(EndpointError::InvalidUrl)?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::build_client_config(options.clone()));
        // Chromium closes the connection after an error response, without `Connection: close`.
        let client = client.pool_max_idle_per_host(0).http1_only().no_proxy().build()?;
        if url.scheme().starts_with("http") {
            let path = fetch_websocket_path(&client, url.clone()).await?;
            url.set_path(&path);
        } else {
            let scheme = url.scheme().replace("ws", "http");
            url.set_scheme(&scheme).expect("both schemes are special");
        }
        let request = client
            .get(url)
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key());
        let response = send_request(request).await?;
        if response.status() != 101 {
            return Err(EndpointError::NotUpgraded { status: response.status() });
        }
        let socket = TokioAdapter::new(response.upgrade().await?);
        let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let socket = WebSocketStream::from_raw_socket(socket, Role::Client, Some(config)).await;
        let (writer, reader) = StreamExt::split(socket);
        let outgoing = writer
            .sink_map_err(io::Error::other)
            .with(|message: String| future::ok(Message::text(message)));
        let incoming = reader
            .try_filter(|message| future::ready(message.is_text()))
            .scan((), |(), message| {
                future::ready(message.ok().map(|text| text.into_data().into()))
            });
        Ok(Self { outgoing: Box::pin(outgoing), incoming: incoming.boxed() })
    }
}

/// Uses only the reported path: a browser in a container does not know its external address.
async fn fetch_websocket_path(
    client: &reqwest::Client,
    mut url: Url,
) -> Result<String, EndpointError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        web_socket_debugger_url: String,
    }
    url.set_path("/json/version");
    let body = send_request(client.get(url)).await?.bytes().await?;
    let version = serde_json::from_slice::<Version>(&body).ok();
    let socket = version.and_then(|version| Url::parse(&version.web_socket_debugger_url).ok());
    Ok(socket.ok_or(EndpointError::NotDebuggingPort)?.path().to_owned())
}

/// Chromium responds with 500 if `Host` is a name other than `localhost`, while a reverse proxy
/// needs that name. After a 500, retries with the IP address as `Host`.
async fn send_request(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let retry = request.try_clone().expect("the request has no body");
    let response = request.send().await?;
    match response.remote_addr() {
        Some(address) if response.status() == 500 && response.url().domain().is_some() => {
            retry.header("host", address.to_string()).send().await
        }
        _ => Ok(response),
    }
}

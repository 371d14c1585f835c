//! Opens a stream to an origin, directly or through a proxy, with TLS for `https`.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::{GaiAddrs, GaiResolver, Name};
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::Url;

use super::connection;
use super::error::{RequestError, Stage};
use super::request::encode_basic_auth;
use crate::drivers::client::ClientOptions;
use crate::drivers::proxy::{Proxy, ProxyCredentials, ProxyError, ProxyScheme, ProxySettings};
use crate::drivers::tls;
use crate::formats::http::is_loopback;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

pub struct DialedStream {
    pub stream: Stream,
    /// The socket underlying `stream`. Valid for the lifetime of `stream`.
    pub socket: RawFd,
    pub is_http2: bool,
    /// Set if the peer is a forward proxy and the stream is not a tunnel.
    pub forward_proxy: Option<ForwardProxy>,
}

#[derive(Clone)]
pub struct ForwardProxy {
    pub authorization: Option<HeaderValue>,
}

pub struct Dialer {
    options: ClientOptions,
    proxies: OnceCell<Result<ProxySettings, ProxyError>>,
    tls: OnceCell<TlsConnector>,
    http1_origins: RefCell<BTreeSet<String>>,
}

impl Dialer {
    pub fn new(options: ClientOptions) -> Self {
        Self {
            options,
            proxies: OnceCell::new(),
            tls: OnceCell::new(),
            http1_origins: RefCell::default(),
        }
    }

    /// Later connections to the origin of `url` offer only HTTP/1.1.
    pub fn disable_http2(&self, url: &Url) {
        self.http1_origins.borrow_mut().insert(connection::get_origin(url).to_owned());
    }

    pub async fn dial(&self, url: &Url) -> Result<DialedStream, RequestError> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let origin: Uri = format!("{}://{host}:{port}/", url.scheme())
            .parse()
            .map_err(|_| RequestError::InvalidHostName)?;
        let mut dialed = match self.select_proxy(url)? {
            Some(proxy) => self.dial_via_proxy(proxy, &origin).await?,
            None => connect_tcp(origin.clone(), Stage::Connect).await?,
        };
        if is_https(&origin) {
            let mut protocols = vec![b"http/1.1".to_vec()];
            if !self.http1_origins.borrow().contains(connection::get_origin(url)) {
                protocols.insert(0, b"h2".to_vec());
            }
            dialed = self.start_tls(dialed, &origin, protocols, Stage::TlsHandshake).await?;
        }
        Ok(dialed)
    }

    fn select_proxy(&self, url: &Url) -> Result<Option<&Proxy>, RequestError> {
        // Loopback hosts never use a proxy, so an invalid environment variable is not an error for
        // them.
        if is_loopback(url) {
            return Ok(None);
        }
        match self
            .proxies
            .get_or_init(|| ProxySettings::from_environment(&self.options.environment))
        {
            Ok(settings) => Ok(settings.select_proxy(url)),
            Err(error) => Err(RequestError::InvalidProxyVariable(error.clone())),
        }
    }

    async fn dial_via_proxy(
        &self,
        proxy: &Proxy,
        origin: &Uri,
    ) -> Result<DialedStream, RequestError> {
        use ProxyScheme::*;

        let address = Uri::try_from(proxy.to_string());
        let address =
            address.map_err(|error| RequestError::from_cause(Stage::ProxyConnect, &error))?;
        let mut dialed = connect_tcp(address.clone(), Stage::ProxyConnect).await?;
        if proxy.scheme == Https {
            dialed = self.start_tls(dialed, &address, Vec::new(), Stage::ProxyConnect).await?;
        }
        let authorization = proxy.credentials.as_ref().map(encode_proxy_authorization);
        if matches!(proxy.scheme, Http | Https) && !is_https(origin) {
            return Ok(DialedStream {
                forward_proxy: Some(ForwardProxy { authorization }),
                ..dialed
            });
        }
        let connector = PreconnectedStream(Some(dialed.stream));
        let tunneled = match proxy.scheme {
            Socks4 | Socks4a => {
                let mut socks = SocksV4::new(address, connector).local_dns(proxy.scheme == Socks4);
                socks
                    .call(origin.clone())
                    .await
                    .map_err(|error| RequestError::from_cause(Stage::ProxyTunnel, &error))
            }
            Socks5 | Socks5h => {
                let mut socks = SocksV5::new(address, connector).local_dns(proxy.scheme == Socks5);
                if let Some(ProxyCredentials { username, password }) = proxy.credentials.clone() {
                    socks = socks.with_auth(username, password);
                }
                socks
                    .call(origin.clone())
                    .await
                    .map_err(|error| RequestError::from_cause(Stage::ProxyTunnel, &error))
            }
            Http | Https => {
                let mut tunnel = Tunnel::new(address, connector);
                if let Some(authorization) = authorization {
                    tunnel = tunnel.with_auth(authorization);
                }
                tunnel
                    .call(origin.clone())
                    .await
                    .map_err(|error| RequestError::from_cause(Stage::ProxyTunnel, &error))
            }
        };
        Ok(DialedStream { stream: tunneled?.into_inner(), ..dialed })
    }

    async fn start_tls(
        &self,
        dialed: DialedStream,
        peer: &Uri,
        protocols: Vec<Vec<u8>>,
        stage: Stage,
    ) -> Result<DialedStream, RequestError> {
        let host = peer.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name =
            ServerName::try_from(host).map_err(|error| RequestError::from_cause(stage, &error))?;
        let tls = self
            .tls
            .get_or_init(|| Arc::new(tls::build_client_config(self.options.clone())).into());
        let handshake = tls.with_alpn(protocols).connect(name, dialed.stream);
        let stream = handshake.await.map_err(|error| RequestError::from_cause(stage, &error))?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(DialedStream { stream: Box::new(stream), is_http2, ..dialed })
    }
}

fn encode_proxy_authorization(credentials: &ProxyCredentials) -> HeaderValue {
    let value =
        encode_basic_auth(format!("{}:{}", credentials.username, credentials.password).as_bytes());
    HeaderValue::try_from(value).expect("Base64 is a valid header value")
}

fn is_https(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

async fn connect_tcp(address: Uri, stage: Stage) -> Result<DialedStream, RequestError> {
    let mut connector = HttpConnector::new_with_resolver(Resolver);
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // Routers drop connections that are idle for minutes, as during a long model call.
    connector.set_keepalive(Some(std::time::Duration::from_secs(60)));
    let connected = connector.call(address).await;
    let stream = connected.map_err(|error| RequestError::from_cause(stage, &error))?.into_inner();
    let socket = stream.as_raw_fd();
    Ok(DialedStream { stream: Box::new(stream), socket, is_http2: false, forward_proxy: None })
}

#[derive(Debug, thiserror::Error)]
#[error("the host name was not found")]
pub struct DnsError;

/// The system's resolver, with an error type that distinguishes its failures.
#[derive(Clone)]
struct Resolver;

impl Service<Name> for Resolver {
    type Response = GaiAddrs;
    type Error = DnsError;
    type Future = BoxFuture<'static, Result<GaiAddrs, DnsError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), DnsError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        Box::pin(async { GaiResolver::new().call(name).await.map_err(|_| DnsError) })
    }
}

/// A connector that returns an already open stream, for tunnels that expect to open their own.
struct PreconnectedStream(Option<Stream>);

impl Service<Uri> for PreconnectedStream {
    type Response = TokioIo<Stream>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(Ok(TokioIo::new(self.0.take().expect("a tunnel connects once"))))
    }
}

//! A forward proxy that terminates TLS. It opens no connections, but its [`CallHandler`] may.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http::uri::{self, Scheme};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{Either, Full};
use hyper::body::{Body, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_rustls::TlsAcceptor;

use super::CertificateAuthority;
use crate::traffic::serve::{
    BackgroundRuntime, BoxError, Handler, Listener, build_response, serve_connection,
};

const TLS_HANDSHAKE: u8 = 0x16;

/// Handles the outbound calls that the proxy receives.
pub trait CallHandler: Send + Sync + 'static {
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static;

    fn handle_call(
        &self,
        call: Request<Incoming>,
        url: Uri,
    ) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send;
}

pub struct Proxy {
    pub address: SocketAddr,
    tls: Arc<TlsState>,
}

#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("the outbound proxy cannot listen on {address}: {source}")]
    Listen { address: String, source: io::Error },
    #[error(
        "the outbound proxy has no authentication, so it listens only on loopback, such as \
         127.0.0.1:8899, and not on {address}"
    )]
    NotLoopback { address: String },
}

#[derive(Debug, thiserror::Error)]
#[error("the service did not trust the outbound proxy's certificate for {}", hosts.join(", "))]
pub struct UntrustedProxyWarning {
    hosts: Vec<String>,
}

struct TlsState {
    authority: CertificateAuthority,
    /// Hosts for which a client aborted the TLS handshake.
    failed_hosts: Mutex<BTreeSet<String>>,
}

/// Handles one proxy connection, or one `CONNECT` tunnel within it.
struct ProxyHandler<C> {
    call_handler: Arc<C>,
    tls: Arc<TlsState>,
    tunnel: Option<(Scheme, uri::Authority)>,
}

impl Proxy {
    /// Serves until `runtime` is dropped.
    pub fn start(
        listen_address: &str,
        authority: CertificateAuthority,
        call_handler: impl CallHandler,
        runtime: &BackgroundRuntime,
    ) -> Result<Self, ProxyError> {
        let to_listen_error =
            |source| ProxyError::Listen { address: listen_address.to_owned(), source };
        let addresses =
            std::net::ToSocketAddrs::to_socket_addrs(listen_address).map_err(to_listen_error)?;
        let addresses: Vec<_> = addresses.collect();
        if !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(ProxyError::NotLoopback { address: listen_address.to_owned() });
        }
        let listener = Listener::bind(&addresses[..]).map_err(to_listen_error)?;
        let tls = Arc::new(TlsState { authority, failed_hosts: Mutex::default() });
        let proxy = Self { address: listener.address, tls: tls.clone() };
        let handler = ProxyHandler { call_handler: Arc::new(call_handler), tls, tunnel: None };
        listener.serve(runtime.handle(), handler).map_err(to_listen_error)?;
        Ok(proxy)
    }

    pub fn take_warning(&self) -> Option<UntrustedProxyWarning> {
        let failed_hosts = std::mem::take(
            &mut *self.tls.failed_hosts.lock().unwrap_or_else(PoisonError::into_inner),
        );
        (!failed_hosts.is_empty())
            .then(|| UntrustedProxyWarning { hosts: Vec::from_iter(failed_hosts) })
    }
}

impl<C> Clone for ProxyHandler<C> {
    fn clone(&self) -> Self {
        Self {
            call_handler: self.call_handler.clone(),
            tls: self.tls.clone(),
            tunnel: self.tunnel.clone(),
        }
    }
}

impl<C: CallHandler> Handler for ProxyHandler<C> {
    type Body = Either<C::Body, Full<Bytes>>;

    async fn handle(self, mut call: Request<Incoming>) -> Result<Response<Self::Body>, BoxError> {
        let uri_parts = call.uri().clone().into_parts();
        if let (&Method::CONNECT, Some(host)) = (call.method(), &uri_parts.authority) {
            tokio::spawn(self.serve_tunnel(hyper::upgrade::on(&mut call), host.clone()));
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let origin = self.tunnel.or(uri_parts.scheme.zip(uri_parts.authority));
        let Some(((scheme, host), path)) = origin.zip(uri_parts.path_and_query) else {
            let text = "browserflow: this is a forward proxy, so the request target must be an absolute URL\n";
            return Ok(
                build_response(StatusCode::BAD_REQUEST, "text/plain", text).map(Either::Right)
            );
        };
        let default_port = if scheme == Scheme::HTTPS { 443 } else { 80 };
        let host = match host.port_u16().filter(|port| *port != default_port) {
            Some(port) => format!("{}:{port}", host.host()),
            None => host.host().to_owned(),
        };
        let url = Uri::builder().scheme(scheme).authority(host).path_and_query(path).build()?;
        Ok(self.call_handler.handle_call(call, url).await?.map(Either::Left))
    }
}

impl<C: CallHandler> ProxyHandler<C> {
    /// Serves a tunnel. The future is boxed because this recurses through [`Handler::handle`].
    fn serve_tunnel(
        self,
        upgrade: OnUpgrade,
        host: uri::Authority,
    ) -> futures::future::BoxFuture<'static, ()> {
        Box::pin(async move {
            let Ok(stream) = upgrade.await else { return };
            let mut stream = BufReader::new(TokioIo::new(stream));
            // Node.js also tunnels plain HTTP.
            if !matches!(stream.fill_buf().await, Ok([TLS_HANDSHAKE, ..])) {
                return serve_connection(
                    stream,
                    Self { tunnel: Some((Scheme::HTTP, host)), ..self },
                )
                .await;
            }
            let Ok(config) = self.tls.authority.get_server_config(host.host()) else { return };
            match TlsAcceptor::from(config).accept(stream).await {
                Ok(stream) => {
                    serve_connection(stream, Self { tunnel: Some((Scheme::HTTPS, host)), ..self })
                        .await;
                }
                Err(_) => {
                    let failed_hosts = self.tls.failed_hosts.lock();
                    failed_hosts
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(host.host().to_owned());
                }
            }
        })
    }
}

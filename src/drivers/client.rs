//! The settings of outbound connections, and the HTTP client for services under test.

use std::path::PathBuf;
use std::time::Duration;

use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::tls;
use crate::util::environment::Environment;

/// Shorter than common server keep-alive timeouts, so that a closing connection is never reused.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The source of every client's trusted certificates and proxies.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    /// A PEM file of CAs to trust in addition to the system's.
    pub ca_file: Option<PathBuf>,
    pub environment: Environment,
}

pub type Client<B> = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, B>;

/// Builds a client that uses no proxy, follows no redirects and adds no header except `Host`.
pub fn build_client<B>(preserve_header_case: bool, options: ClientOptions) -> Client<B>
where
    B: Body<Data: Send> + Send,
{
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls::build_client_config(options));
    hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http1_preserve_header_case(preserve_header_case)
        .build(builder.https_or_http().enable_http1().wrap_connector(tcp))
}

//! Intercepts a service's outbound calls with a forward proxy, and stubs them during replay.

mod authority;
mod proxy;
mod stub_server;

pub use authority::{AuthorityError, AuthorityFiles, CertificateAuthority};
pub use proxy::{CallHandler, Proxy, ProxyError, UntrustedProxyWarning};
pub use stub_server::StubServer;

//! The URL of a service under test, and the rules for forwarding headers to it.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::SystemTime;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;

use crate::util::limits::MIB;

pub const MAX_BODY_MIB: u64 = 32;
pub const MAX_BODY_BYTES: usize = (MAX_BODY_MIB * MIB) as usize;

const URL_HINT: &str = "write a URL such as http://127.0.0.1:3000";
const REQUEST_TARGET_ENCODE_SET: &AsciiSet =
    &CONTROLS.add(b' ').add(b'<').add(b'>').add(b'`').add(b'#');

#[derive(Debug, thiserror::Error)]
pub enum ServiceUrlError {
    #[error("{source}; {URL_HINT}")]
    Syntax {
        #[from]
        source: url::ParseError,
    },
    #[error("{source}; {URL_HINT}")]
    Authority {
        #[from]
        source: http::uri::InvalidUri,
    },
    #[error("it is not http or https; {URL_HINT}")]
    Scheme,
    #[error("put credentials in `headers` under [replay], not in the URL")]
    Credentials,
    #[error("it has a query or a fragment; {URL_HINT}")]
    QueryOrFragment,
}

/// A service's base URL: an origin and an optional path prefix for every request.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ServiceUrl {
    scheme: Scheme,
    authority: Authority,
    path_prefix: String,
    is_loopback: bool,
    port: Option<u16>,
}

impl ServiceUrl {
    /// Returns the scheme and authority, such as `http://127.0.0.1:3000`.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Compares host, port and path prefix, treating all loopback hosts as equal.
    pub fn is_same_as(&self, other: &Self) -> bool {
        ((self.is_loopback && other.is_loopback)
            || self.normalized_host() == other.normalized_host())
            && (self.port, &self.path_prefix) == (other.port, &other.path_prefix)
    }

    pub fn has_address(&self, address: SocketAddr) -> bool {
        let other = format!("http://{address}").parse::<Self>();
        other.is_ok_and(|other| {
            (self.normalized_host(), self.port) == (other.normalized_host(), other.port)
        })
    }

    fn normalized_host(&self) -> &str {
        match self.authority.host() {
            "localhost" | "[::1]" | "0.0.0.0" => "127.0.0.1",
            other => other,
        }
    }

    /// Returns whether this is a loopback `http` URL without a path prefix.
    pub fn is_loopback_http_root(&self) -> bool {
        self.is_loopback && self.scheme == Scheme::HTTP && self.path_prefix.is_empty()
    }

    /// Replaces the origin of `link` with this URL's origin. Returns `None` unless its host is
    /// `host`.
    pub fn replace_origin(&self, host: &str, link: &str) -> Option<String> {
        let rest = link.split_once("://")?.1.strip_prefix(host)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| self.origin() + rest)
    }

    /// Returns the path that [`Self::build_uri`] maps to `link`, if any.
    pub fn strip_base_url(&self, link: &str) -> Option<String> {
        let rest =
            link.strip_prefix(&self.origin()).unwrap_or(link).strip_prefix(&self.path_prefix)?;
        match rest.bytes().next() {
            Some(b'/') => Some(rest.to_owned()),
            None | Some(b'?' | b'#') if rest != link => Some(format!("/{rest}")),
            _ => None,
        }
    }

    /// Builds the URI for `path` from components, so that `path` cannot change the host.
    pub fn build_uri(&self, path: &str) -> Option<Uri> {
        let mut target = self.path_prefix.clone();
        target.extend(utf8_percent_encode(path, REQUEST_TARGET_ENCODE_SET));
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        uri.path_and_query(target).build().ok().filter(|_| path.starts_with('/'))
    }
}

impl FromStr for ServiceUrl {
    type Err = ServiceUrlError;

    fn from_str(text: &str) -> Result<Self, ServiceUrlError> {
        let url = url::Url::parse(text)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(ServiceUrlError::Scheme);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(ServiceUrlError::Credentials);
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(ServiceUrlError::QueryOrFragment);
        }
        Ok(Self {
            scheme: if url.scheme() == "https" { Scheme::HTTPS } else { Scheme::HTTP },
            authority: url.authority().parse()?,
            path_prefix: url.path().trim_end_matches('/').to_owned(),
            is_loopback: crate::formats::http::is_loopback(&url),
            port: url.port_or_known_default(),
        })
    }
}

impl TryFrom<String> for ServiceUrl {
    type Error = ServiceUrlError;

    fn try_from(text: String) -> Result<Self, ServiceUrlError> {
        text.parse()
    }
}

impl fmt::Display for ServiceUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path_prefix)
    }
}

/// Returns whether the lowercase header `name` is connection-specific and must not be forwarded.
pub fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authorization"
            | "transfer-encoding"
            | "upgrade"
            | "http2-settings"
    )
}

/// Returns whether header `name` is transport-level, and so is regenerated on replay.
pub fn is_framing_header(name: &str) -> bool {
    is_hop_by_hop(name) || matches!(name, "host" | "content-length" | "expect" | "te")
}

/// Converts `headers`, dropping invalid ones such as the `:path` of an HTTP/2 capture.
pub fn build_header_map<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> HeaderMap {
    let parse_header = |(name, value): (&str, &str)| {
        Some((HeaderName::from_str(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    headers.filter_map(parse_header).collect()
}

pub fn now_unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upstream_url_matches_equivalent_socket_addresses() {
        for (upstream, address, expected) in [
            ("http://localhost:81/v1", "127.0.0.1:81", true),
            ("http://0.0.0.0:81", "0.0.0.0:81", true),
            ("http://[::1]:81", "[::1]:81", true),
            ("http://localhost:82", "127.0.0.1:81", false),
            ("http://shop.test:81", "127.0.0.1:81", false),
        ] {
            let url: ServiceUrl = upstream.parse().unwrap();
            assert_eq!(url.has_address(address.parse().unwrap()), expected, "{upstream}");
        }
    }
}

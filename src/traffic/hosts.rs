//! The allowlist of hosts to which MCP tools may send requests.

use serde::Deserialize;
use url::{Host, Url};

use super::client::ServiceUrl;

/// The `[mcp]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    allowed_hosts: Vec<AllowedHost>,
}

/// An allowlist entry. If `port` is `None`, every port is allowed.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{entry}` is not a host; expected a name such as staging.internal or staging.internal:8443"
)]
struct InvalidHostError {
    entry: String,
}

impl McpSettings {
    /// Whether the host of `url` is loopback or in the allowlist. Performs no DNS lookup.
    pub fn is_allowed(&self, url: &ServiceUrl) -> bool {
        let Ok(url) = Url::parse(&url.to_string()) else { return false };
        let (host, port) = (url.host().map(|host| host.to_owned()), url.port_or_known_default());
        let is_match = |allowed: &AllowedHost| {
            Some(&allowed.host) == host.as_ref() && (allowed.port.is_none() || allowed.port == port)
        };
        crate::formats::http::is_loopback(&url) || self.allowed_hosts.iter().any(is_match)
    }
}

impl TryFrom<String> for AllowedHost {
    type Error = InvalidHostError;

    fn try_from(entry: String) -> Result<Self, InvalidHostError> {
        let split =
            entry.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = split.map_or((&*entry, None), |(host, port)| (host, Some(port)));
        match Host::parse(host) {
            Ok(host) if !entry.contains('*') => Ok(Self { host, port }),
            _ => Err(InvalidHostError { entry }),
        }
    }
}

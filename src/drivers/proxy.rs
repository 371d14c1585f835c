//! Parses the proxy environment variables as curl does, for HTTP clients and the browser.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use url::{Host, Url};

use crate::formats::http::is_loopback;
use crate::util::environment::Environment;

#[derive(Clone, Debug, Default)]
pub struct ProxySettings {
    /// For `http` URLs: `http_proxy`, or else `all_proxy`.
    pub http: Option<Proxy>,
    /// For `https` URLs: `https_proxy`, or else `all_proxy`.
    pub https: Option<Proxy>,
    /// The entries of `no_proxy`. Loopback hosts bypass the proxy without an entry.
    pub bypass_rules: Vec<BypassRule>,
}

/// Displays as `SCHEME://HOST:PORT`, without credentials.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    pub scheme: ProxyScheme,
    pub host: Host,
    pub port: u16,
    pub credentials: Option<ProxyCredentials>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProxyScheme {
    Http,
    Https,
    Socks4,
    Socks4a,
    Socks5,
    Socks5h,
}

/// Percent-decoded.
#[derive(Clone, PartialEq)]
pub struct ProxyCredentials {
    pub username: String,
    pub password: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BypassRule {
    /// `*`
    All,
    /// A CIDR range. A single address has the longest prefix.
    Network(IpNet),
    /// Matches the domain and its subdomains. Lowercase, without a leading or trailing dot.
    Domain(String),
}

/// Omits the variable's value, which may contain a password.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("the environment variable {variable} is invalid: {kind}")]
pub struct ProxyError {
    pub variable: &'static str,
    #[serde(rename = "reason")]
    pub kind: ProxyErrorKind,
}

#[derive(Clone, Copy, Debug, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum ProxyErrorKind {
    #[error("it is not UTF-8")]
    Encoding,
    #[error("the scheme must be http, https, socks4, socks4a, socks5 or socks5h")]
    Scheme,
    #[error("expected a host name or IP address, as in http://user:password@proxy.example:3128")]
    Host,
    #[error("the port must be a number from 1 to 65535")]
    Port,
}

impl ProxySettings {
    /// A lowercase variable takes precedence over its uppercase form. An empty one counts as unset.
    pub fn from_environment(environment: &Environment) -> Result<Self, ProxyError> {
        let read_proxy = |names: &[&'static str]| {
            let setting =
                read_first_variable(environment, &[names, &["all_proxy", "ALL_PROXY"]].concat())?;
            let parse = |(variable, value): (_, String)| {
                Proxy::parse(&value).map_err(|kind| ProxyError { variable, kind })
            };
            setting.map(parse).transpose()
        };
        // Under CGI, `HTTP_PROXY` is the `Proxy` header of the incoming request.
        let is_cgi = environment.get("REQUEST_METHOD").is_some();
        let (_, no_proxy) =
            read_first_variable(environment, &["no_proxy", "NO_PROXY"])?.unwrap_or_default();
        let entries = no_proxy.split(',').flat_map(str::split_whitespace);
        Ok(Self {
            http: read_proxy(if is_cgi { &["http_proxy"] } else { &["http_proxy", "HTTP_PROXY"] })?,
            https: read_proxy(&["https_proxy", "HTTPS_PROXY"])?,
            bypass_rules: entries.filter_map(BypassRule::parse).collect(),
        })
    }

    /// Returns `None` if `url` needs a direct connection.
    pub fn select_proxy(&self, url: &Url) -> Option<&Proxy> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http }.as_ref()?;
        let host = url.host()?;
        // Through a proxy, a loopback address would refer to the proxy's host.
        let is_bypassed =
            is_loopback(url) || self.bypass_rules.iter().any(|rule| rule.matches_host(&host));
        (!is_bypassed).then_some(proxy)
    }
}

fn read_first_variable(
    environment: &Environment,
    names: &[&'static str],
) -> Result<Option<(&'static str, String)>, ProxyError> {
    for &variable in names {
        let value = environment.get(variable).unwrap_or_default();
        let value =
            value.to_str().ok_or(ProxyError { variable, kind: ProxyErrorKind::Encoding })?;
        if !value.trim().is_empty() {
            return Ok(Some((variable, value.trim().to_owned())));
        }
    }
    Ok(None)
}

impl Proxy {
    /// Does not use `Url`, which reads the `\` of `DOMAIN\user` as `/` and cannot distinguish `:80`
    /// from no port.
    fn parse(value: &str) -> Result<Self, ProxyErrorKind> {
        let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
        let scheme = ProxyScheme::parse(scheme)?;
        let (credentials, rest) = match rest.rsplit_once('@') {
            Some((userinfo, rest)) => (Some(ProxyCredentials::parse(userinfo)?), rest),
            None => (None, rest),
        };
        let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
        let (host, port) = match authority.rsplit_once(':') {
            Some(host_and_port) if !authority.ends_with(']') => host_and_port,
            _ => (authority, ""),
        };
        let host = Host::parse(host).map_err(|_| ProxyErrorKind::Host)?;
        let port = match port {
            "" if scheme == ProxyScheme::Https => 443,
            "" => 1080,
            digits => digits.parse().ok().filter(|&port| port != 0).ok_or(ProxyErrorKind::Port)?,
        };
        Ok(Self { scheme, host, port, credentials })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}:{}", self.scheme.as_str(), self.host, self.port)
    }
}

impl ProxyScheme {
    fn parse(name: &str) -> Result<Self, ProxyErrorKind> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "http" => Self::Http,
            "https" => Self::Https,
            "socks" | "socks4" => Self::Socks4,
            "socks4a" => Self::Socks4a,
            "socks5" => Self::Socks5,
            "socks5h" => Self::Socks5h,
            _ => return Err(ProxyErrorKind::Scheme),
        })
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Socks4 => "socks4",
            Self::Socks4a => "socks4a",
            Self::Socks5 => "socks5",
            Self::Socks5h => "socks5h",
        }
    }
}

impl ProxyCredentials {
    fn parse(userinfo: &str) -> Result<Self, ProxyErrorKind> {
        let decode = |text| {
            let decoded = percent_decode_str(text).decode_utf8();
            decoded.map(String::from).map_err(|_| ProxyErrorKind::Encoding)
        };
        let (username, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        Ok(Self { username: decode(username)?, password: decode(password)? })
    }
}

impl fmt::Debug for ProxyCredentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ProxyCredentials").finish_non_exhaustive()
    }
}

impl BypassRule {
    /// Returns `None` if `entry` contains only dots.
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self::All);
        }
        let address = || entry.trim_matches(['[', ']']).parse::<IpAddr>().map(IpNet::from);
        if let Ok(network) = entry.parse().or_else(|_| address()) {
            return Some(Self::Network(network));
        }
        let domain = entry.trim_start_matches("*.").trim_matches('.');
        (!domain.is_empty()).then(|| Self::Domain(domain.to_ascii_lowercase()))
    }

    fn matches_host(&self, host: &Host<&str>) -> bool {
        match (self, host) {
            (Self::All, _) => true,
            (Self::Network(network), Host::Ipv4(ip)) => network.contains(&IpAddr::V4(*ip)),
            (Self::Network(network), Host::Ipv6(ip)) => network.contains(&IpAddr::V6(*ip)),
            (Self::Domain(domain), Host::Domain(name)) => {
                let prefix = name.trim_end_matches('.').strip_suffix(domain);
                prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_domains_at_label_boundaries() {
        let host = Host::parse("proxy.test").unwrap();
        let settings = ProxySettings {
            http: Some(Proxy { scheme: ProxyScheme::Http, host, port: 3128, credentials: None }),
            https: None,
            bypass_rules: vec![BypassRule::Domain("corp.test".into())],
        };
        let is_direct =
            |host| settings.select_proxy(&format!("http://{host}").parse().unwrap()).is_none();
        let hosts = ["corp.test", "WIKI.corp.test.", "mycorp.test", "corp.test.example"];
        assert_eq!(hosts.map(is_direct), [true, true, false, false]);
    }
}

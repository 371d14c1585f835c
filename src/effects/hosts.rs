//! Enforces the `hosts` allowlist of a secret. Example patterns: `api.example.com`,
//! `localhost:8080`, `*.example.com`.

use serde::Serialize;
use url::{Host, Position, Url};

use super::{Action, AllowedHosts, Call, CodedError, ErrorKind, Reply, SecretName, SecretTemplate};

/// A secret's `hosts` forbid the destination of a call.
#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub enum HostError {
    #[error("the secret `{secret}` may not be sent to {destination}: its `hosts` are [{hosts}]")]
    HostNotAllowed { secret: String, destination: String, hosts: String },
}

impl CodedError for HostError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Secret
    }
}

/// Fails if any entry of `allowed` for `secret_name` does not match `url`.
pub fn check_host_allowed(
    allowed: &[AllowedHosts],
    secret_name: &SecretName,
    url: &Url,
) -> Result<(), HostError> {
    let is_match = |pattern: &String| matches_host_pattern(pattern, url).unwrap_or(false);
    let entry = allowed
        .iter()
        .find(|entry| *entry.secret_name == *secret_name && !entry.hosts.iter().any(is_match));
    let Some(entry) = entry else { return Ok(()) };
    // Omit the port unless a pattern has one, because it may change between runs.
    let has_port = entry.hosts.iter().any(|host| split_port(host).1.is_some());
    let end = if has_port { Position::AfterPort } else { Position::AfterHost };
    let destination = if url.has_host() { &url[Position::BeforeHost..end] } else { url.scheme() };
    Err(HostError::HostNotAllowed {
        secret: secret_name.local_name().to_owned(),
        destination: destination.to_owned(),
        hosts: entry.hosts.join(", "),
    })
}

/// Returns the error if `allowed` forbids a recorded `call`. A host that is itself a secret cannot
/// be checked.
pub fn find_forbidden_host(
    allowed: &[AllowedHosts],
    call: &Call,
    reply: &Reply,
) -> Option<HostError> {
    if allowed.is_empty() {
        return None;
    }
    let check_url = |secret_name: &SecretName, url: &str| {
        check_host_allowed(allowed, secret_name, &Url::parse(url).ok()?).err()
    };
    let check_secrets = |text: &SecretTemplate, url: &SecretTemplate| {
        text.secrets().find_map(|secret| check_url(secret.secret_name, url.as_encoded()))
    };
    match (call, reply) {
        (Call::Http(http), Reply::Http(_)) => check_secrets(&call.to_secret_template(), &http.url),
        (Call::Browser(call), Reply::Page(page)) => {
            let navigation_error = call.actions.iter().find_map(|action| match action {
                Action::Goto(url) => check_secrets(url, url),
                _ => None,
            });
            navigation_error.or_else(|| {
                page.secret_origins
                    .iter()
                    .find_map(|(secret_name, origin)| check_url(secret_name, origin))
            })
        }
        _ => None,
    }
}

fn matches_host_pattern(pattern: &str, url: &Url) -> Option<bool> {
    let pattern = pattern.trim().trim_end_matches('/');
    let (scheme, pattern) = pattern.split_once("://").unwrap_or((url.scheme(), pattern));
    let (name, port) = split_port(pattern);
    let parent = name.strip_prefix("*.");
    // Parsing normalizes the name in the same way as the URL's host.
    let name = Host::parse(parent.unwrap_or(name).trim_end_matches('.')).ok()?.to_string();
    let host = url.host_str()?.trim_end_matches('.');
    let host_matches = match parent {
        Some(_) => url.domain().is_some() && host.strip_suffix(&name)?.ends_with('.'),
        None => host == name,
    };
    let port_matches = port.is_none() || port == url.port_or_known_default();
    Some(host_matches && port_matches && scheme.eq_ignore_ascii_case(url.scheme()))
}

fn split_port(pattern: &str) -> (&str, Option<u16>) {
    let split = pattern.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
    split.map_or((pattern, None), |(name, port)| (name, Some(port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_host_matches_only_subdomains() {
        let hosts = vec!["*.Example.com".to_owned(), "[::1]:8080".to_owned()];
        let allowed = [AllowedHosts { secret_name: SecretName::new("token").to_owned(), hosts }];
        let is_allowed = |url: &str| {
            check_host_allowed(&allowed, SecretName::new("token"), &url.parse().unwrap()).is_ok()
        };
        for url in ["https://api.example.com", "http://a.b.EXAMPLE.com.:81", "http://[::1]:8080"] {
            assert!(is_allowed(url), "{url}");
        }
        for url in [
            "https://example.com",
            "https://notexample.com",
            "https://a.example.com@b.test",
            "https://a.example.com.b.test",
            "http://[::1]",
            "about:blank",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}

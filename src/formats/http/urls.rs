//! Classifies and normalizes URLs, methods and statuses.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::util::identifier::IdClass;

/// Returns the path of `url`, with `*` for each segment that does not consist of short words, such
/// as an id or token.
pub fn get_route_pattern(url: &Url) -> String {
    let segments = url.path().split('/');
    let patterns = segments.map(|it| if IdClass::NonWord.matches(it) { "*" } else { it });
    patterns.collect::<Vec<_>>().join("/")
}

/// Whether the host of `url` is `localhost` or a loopback address. Performs no DNS lookup.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Removes the user name and password from `url`, and returns them percent-decoded.
pub fn take_credentials(url: &mut Url) -> Option<[Vec<u8>; 2]> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let credentials = [url.username(), url.password().unwrap_or_default()]
        .map(|part| percent_decode_str(part).collect());
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(credentials)
}

/// Removes `user:password@` from a URL that masks may have made unparsable.
pub fn remove_userinfo(mut url: String) -> String {
    if let Some(start) = url.find("://").map(|index| index + "://".len())
        && let Some(authority) = url[start..].split(['/', '?', '#']).next()
        && let Some(length) = authority.rfind('@')
    {
        url.replace_range(start..=start + length, "");
    }
    url
}

/// Whether the hosts are equal, or share a registrable domain.
pub fn is_same_site(left: &Url, right: &Url) -> bool {
    let get_site = |url: &'_ Url| match url.domain().and_then(psl::domain_str) {
        Some(domain) => Some(domain.to_owned()),
        None => url.host_str().map(str::to_owned),
    };
    get_site(left) == get_site(right)
}

/// Whether a response with `status` is followed to its `Location`.
pub fn is_redirect(status: u16) -> bool {
    matches!(status, 301..=303 | 307 | 308)
}

pub fn is_safe_method(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS")
}

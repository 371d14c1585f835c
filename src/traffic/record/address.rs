//! Translates between the recorder's and the upstream's address in headers that would otherwise
//! make a client bypass the recorder, or cause a request or cookie to be rejected.

use http::header::{Entry, HOST, LOCATION, ORIGIN, REFERER, SET_COOKIE};
use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::formats::http::cookies::remove_foreign_cookie_domain;
use crate::traffic::client::ServiceUrl;

/// Rewrites `Host`, `Origin` and `Referer` as if the client had called `upstream` directly.
pub fn rewrite_request_headers(headers: &mut HeaderMap, upstream: &ServiceUrl) {
    let upstream_host = HeaderValue::from_str(upstream.authority().as_str()).ok();
    let Some(host) = upstream_host.and_then(|value| headers.insert(HOST, value)) else { return };
    for name in [ORIGIN, REFERER] {
        rewrite_header(headers, name, |link| upstream.replace_origin(host.to_str().ok()?, link));
    }
}

/// Rewrites `Location` and `Set-Cookie`. `host` is the `Host` header of the client's request.
pub fn rewrite_response_headers(
    headers: &mut HeaderMap,
    upstream: &ServiceUrl,
    host: Option<&HeaderValue>,
) {
    rewrite_header(headers, LOCATION, |link| {
        let path = upstream.strip_base_url(link)?;
        match link.starts_with('/') {
            true => Some(path).filter(|path| !path.starts_with("//")),
            false => Some(format!("http://{}{path}", host?.to_str().ok()?)),
        }
    });
    // A client rejects a cookie whose domain does not match the requested host.
    rewrite_header(headers, SET_COOKIE, |line| {
        let requested: Authority = host?.as_bytes().try_into().ok()?;
        remove_foreign_cookie_domain(line, requested.host())
    });
}

fn rewrite_header(
    headers: &mut HeaderMap,
    name: HeaderName,
    transform: impl Fn(&str) -> Option<String>,
) {
    let Entry::Occupied(mut values) = headers.entry(name) else { return };
    for value in values.iter_mut() {
        if let Some(new) = value.to_str().ok().and_then(&transform).and_then(|it| it.parse().ok()) {
            *value = new;
        }
    }
}

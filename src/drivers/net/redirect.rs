//! Rewrites a request to follow a redirect.

use bytes::Bytes;
use http::header::{self, HeaderName};
use http::{HeaderValue, Method, Response, StatusCode};
use percent_encoding::{CONTROLS, percent_encode};
use url::{Position, Url};

use super::connection::get_origin;
use super::error::RequestError;
use super::request::{IDEMPOTENCY_KEY, OutgoingRequest, is_http};
use crate::drivers::secrets::{MaskedNames, Vault};
use crate::effects::SecretName;
use crate::formats::http::{Headers, is_redirect, take_credentials};

/// Headers that are removed on a cross-origin redirect, even if they contain no declared secret.
const ORIGIN_HEADERS: [HeaderName; 4] =
    [header::AUTHORIZATION, header::PROXY_AUTHORIZATION, header::COOKIE, header::HOST];
const BODY_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::CONTENT_LANGUAGE, IDEMPOTENCY_KEY];

/// Returns the `Location` to follow, unless the status is not a redirect or is in
/// `accepted_redirects`.
pub fn get_location<'a, B>(
    response: &'a Response<B>,
    accepted_redirects: &[u16],
) -> Option<&'a HeaderValue> {
    let status = response.status().as_u16();
    let is_followed = is_redirect(status) && !accepted_redirects.contains(&status);
    is_followed.then(|| response.headers().get(header::LOCATION))?
}

pub fn follow_redirect(
    request: &mut OutgoingRequest,
    status: StatusCode,
    location: &HeaderValue,
    vault: &Vault,
) -> Result<(), RequestError> {
    // Percent-encoding preserves non-ASCII bytes regardless of their charset.
    let url = request.url.join(&percent_encode(location.as_bytes(), CONTROLS).to_string());
    let mut url = url.ok().filter(is_http).ok_or(RequestError::InvalidRedirectLocation)?;
    take_credentials(&mut url);

    let becomes_get = match status {
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => request.method == Method::POST,
        StatusCode::SEE_OTHER => !request.method.is_safe(),
        _ => false,
    };
    if becomes_get {
        check_post_not_lost(&request.url, &url, status)?;
        check_endpoint_not_moved(request, &url, status)?;
        request.method = Method::GET;
        request.is_follow_up = true;
        remove_body(request);
    } else if status == StatusCode::FOUND
        && !request.method.is_safe()
        && request.url[..Position::AfterQuery] == url[..Position::AfterQuery]
    {
        return Err(RequestError::RedirectRepeatsWrite { method: request.method.to_string() });
    }
    if get_origin(&url) != get_origin(&request.url) {
        for name in ORIGIN_HEADERS.iter().chain(&request.secret_headers) {
            request.headers.remove(name);
        }
        let query_had_secret = remove_secrets(&mut url, &request.secret_names, vault)?;
        // Removing the body or a parameter would change the meaning of the request.
        let may_write = !request.method.is_safe() || (request.is_write && !request.is_follow_up);
        if request.body_has_secret || (query_had_secret && may_write) {
            let part = if request.body_has_secret { "body" } else { "query" };
            return Err(RequestError::RedirectForwardsSecret { status: status.as_u16(), part });
        }
    }
    request.url = url;
    Ok(())
}

/// A redirect that only normalizes the URL comes from a front end that has not processed the POST.
fn check_post_not_lost(from: &Url, to: &Url, status: StatusCode) -> Result<(), RequestError> {
    let is_url_variant = from[..Position::AfterQuery] != to[..Position::AfterQuery]
        && from.query() == to.query()
        && from.path().trim_end_matches('/') == to.path().trim_end_matches('/');
    let get_host = |url: &Url| url.host_str().map(|it| it.trim_start_matches("www.").to_owned());
    let is_same_server = || {
        get_host(from) == get_host(to) && (from.scheme() != to.scheme() || from.port() == to.port())
    };
    // A 302 to the same path on another server is commonly the result page of a form.
    let is_normalization = status == StatusCode::MOVED_PERMANENTLY
        || (status == StatusCode::FOUND && is_same_server());
    match is_url_variant && is_normalization {
        true => Err(RequestError::RedirectDropsPost { status: status.as_u16() }),
        false => Ok(()),
    }
}

/// Some forms redirect to their result page with a 301. For a JSON request, or if `to` has the same
/// last path segment, a 301 means that the endpoint has moved.
fn check_endpoint_not_moved(
    request: &OutgoingRequest,
    to: &Url,
    status: StatusCode,
) -> Result<(), RequestError> {
    let get_last_segment =
        |url: &Url| url.path().rsplit('/').find(|it| !it.is_empty()).map(str::to_owned);
    let has_moved = || {
        request.url.path() != to.path()
            && (Headers::from(&request.headers).is_json()
                || get_last_segment(&request.url) == get_last_segment(to))
    };
    match status == StatusCode::MOVED_PERMANENTLY && has_moved() {
        true => Err(RequestError::EndpointMoved),
        false => Ok(()),
    }
}

fn remove_body(request: &mut OutgoingRequest) {
    request.body = Bytes::new();
    request.body_has_secret = false;
    for name in BODY_HEADERS {
        request.headers.remove(name);
    }
}

/// Removes query parameters that contain a secret, since servers copy a request's query and path
/// into `Location`. Returns whether any was removed.
fn remove_secrets(
    url: &mut Url,
    secret_names: &[Box<SecretName>],
    vault: &Vault,
) -> Result<bool, RequestError> {
    let contains_secret = |text: &str| {
        let mut masked = MaskedNames::default();
        vault.redact_file(text.as_bytes(), &mut masked);
        let is_sent =
            |name: &str| secret_names.iter().any(|secret_name| secret_name.local_name() == name);
        masked.names().iter().any(|name| is_sent(name.trim_end_matches(".totp")))
    };
    let secret_query = url.query().filter(|query| contains_secret(query));
    let query_had_secret = secret_query.is_some();
    if let Some(query) = secret_query {
        let filtered_query =
            query.split('&').filter(|pair| !contains_secret(pair)).collect::<Vec<_>>().join("&");
        url.set_query(
            Some(filtered_query.as_str()).filter(|filtered_query| !filtered_query.is_empty()),
        );
    }
    if contains_secret(&url[..Position::AfterQuery]) {
        return Err(RequestError::SecretInRedirectUrl);
    }
    Ok(query_had_secret)
}

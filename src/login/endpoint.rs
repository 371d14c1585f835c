//! Compares the URLs of requests, forms and redirects.

use url::Url;

/// A URL without its scheme, query, fragment, path parameters and trailing slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// The host, and the port unless it is the scheme's default.
    pub authority: String,
    pub path: String,
}

impl Endpoint {
    pub fn from_url(url: &Url) -> Self {
        // Servlet containers append `;jsessionid=…`.
        let path = url.path().split(';').next().unwrap_or_default();
        Self { authority: url.authority().to_owned(), path: path.trim_end_matches('/').to_owned() }
    }
}

/// Parses a redacted URL. One that starts with a mask is parsed as a path on a placeholder host.
pub fn parse_url(text: &str) -> Url {
    Url::parse(text).unwrap_or_else(|_| {
        let base = Url::parse("http://masked.invalid/").expect("the placeholder URL is valid");
        base.join(text).unwrap_or(base)
    })
}

/// Whether `redirect` has a query parameter, such as `?next=`, that points to `requested`.
pub fn has_return_url(redirect: &Url, requested: &Url) -> bool {
    let values = redirect.query_pairs().map(|(_, value)| value);
    values
        .filter(|value| value.starts_with('/') || value.starts_with("http"))
        .filter_map(|value| requested.join(&value).ok())
        .filter(|return_url| {
            return_url.query().is_none() || return_url.query_pairs().eq(requested.query_pairs())
        })
        .any(|return_url| Endpoint::from_url(&return_url) == Endpoint::from_url(requested))
}

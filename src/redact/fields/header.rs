//! Locates credentials in cookie and authorization headers.

use std::ops::Range;

use crate::formats::http::cookies::parse_cookie_pair;

/// Returns the name and value range of each cookie in a `Cookie` header.
pub fn parse_cookies(header: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    header.split([';', ',']).filter_map(move |pair| locate_cookie(header, pair))
}

/// Like [`parse_cookies`], for the cookie of a `Set-Cookie` header.
pub fn parse_set_cookies(header: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    locate_cookie(header, header).into_iter()
}

/// Returns the range after the scheme of an `Authorization` header, or of the whole value if it has
/// no scheme.
pub fn find_credential_range(header: &str) -> Range<usize> {
    let after_scheme = header.trim().split_once(' ').map_or(header, |(_, rest)| rest);
    find_substring_range(header, after_scheme.trim())
}

fn locate_cookie<'a>(header: &str, pair: &'a str) -> Option<(&'a str, Range<usize>)> {
    let (name, value) = parse_cookie_pair(pair);
    let value = value.trim().trim_matches('"');
    (!value.is_empty()).then(|| (name.trim(), find_substring_range(header, value)))
}

fn find_substring_range(text: &str, substring: &str) -> Range<usize> {
    let start = substring.as_ptr().addr() - text.as_ptr().addr();
    start..start + substring.len()
}

//! Parses and builds `Cookie` and `Set-Cookie` headers.
//!
//! The `cookie` crate interprets attributes. It rejects a cookie without a name and drops unknown
//! attributes, which redaction and comparison must see, so pairs are split here.

use std::borrow::Borrow;

use encoding_rs::X_USER_DEFINED;

use super::cookie_date::parse_cookie_date;
use super::decode_header_value;

/// Returns the name and value of each named cookie in a `Cookie` header.
pub fn parse_cookie_header(header: &str) -> impl Iterator<Item = (&str, &str)> {
    header.split(';').filter_map(|pair| pair.trim().split_once('='))
}

/// Splits a `Cookie` header that may not be UTF-8 into its `NAME=VALUE` pairs.
pub fn split_cookie_header(header: &[u8]) -> impl Iterator<Item = &[u8]> {
    header.split(|&byte| byte == b';').map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty())
}

/// Formats `NAME=VALUE`, or only the value if `name` is empty.
pub fn format_cookie_pair(name: &str, value: &str) -> String {
    if name.is_empty() { value.to_owned() } else { [name, value].join("=") }
}

/// Joins `pairs` into a `Cookie` header. Returns `None` if there are none.
pub fn build_cookie_header(pairs: &[impl Borrow<[u8]>]) -> Option<Vec<u8>> {
    (!pairs.is_empty()).then(|| pairs.join(&b"; "[..]))
}

/// Returns the name and value of the cookie that starts `line`, as slices of it. The name is empty
/// if there is no `=`.
pub fn parse_cookie_pair(line: &str) -> (&str, &str) {
    let pair = line.split_once(';').map_or(line, |(pair, _)| pair);
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim_ascii(), value.trim_ascii())
}

/// Returns the attributes of a `Set-Cookie` header, such as `Path=/`.
pub fn iter_cookie_attributes(line: &str) -> impl Iterator<Item = &str> {
    line.split(';').skip(1).map(str::trim).filter(|attribute| !attribute.is_empty())
}

/// Whether `host` is `domain` or one of its subdomains.
pub fn matches_cookie_domain(host: &str, domain: &str) -> bool {
    let (host, domain) = (host.to_ascii_lowercase(), domain.to_ascii_lowercase());
    host.strip_suffix(domain.trim_start_matches('.'))
        .is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

/// Removes the `Domain` attribute of a `Set-Cookie` header if it does not match `host`.
pub fn remove_foreign_cookie_domain(line: &str, host: &str) -> Option<String> {
    if matches_cookie_domain(host, cookie::Cookie::parse(line).ok()?.domain()?) {
        return None;
    }
    let is_domain = |attribute| parse_cookie_pair(attribute).0.eq_ignore_ascii_case("domain");
    let mut parts = line.split(';');
    let pair = parts.next()?;
    Some(
        parts
            .filter(|part| !is_domain(*part))
            .fold(pair.into(), |line: String, it| line + ";" + it),
    )
}

/// Parses a `Set-Cookie` header. The `cookie` crate accepts only strings and a few date formats, so
/// the name and value are decoded as `x-user-defined`, which maps any bytes to a string and back.
pub fn parse_set_cookie(line: &[u8]) -> Option<cookie::Cookie<'static>> {
    let (pair, attributes) = line.split_at(memchr::memchr(b';', line).unwrap_or(line.len()));
    let mut normalized = X_USER_DEFINED.decode_without_bom_handling(pair).0.into_owned();
    for attribute in iter_cookie_attributes(&decode_header_value(attributes)) {
        match parse_cookie_pair(attribute) {
            (name, date) if name.eq_ignore_ascii_case("expires") => {
                let format = "; Expires=%a, %d %b %Y %H:%M:%S GMT";
                normalized
                    .extend(parse_cookie_date(date).map(|it| it.strftime(format).to_string()));
            }
            _ => normalized.extend([";", attribute]),
        }
    }
    cookie::Cookie::parse(normalized).ok()
}

/// Splits `Set-Cookie` headers that were joined by `", "`.
pub(super) fn split_set_cookies(joined: &str) -> impl Iterator<Item = &str> {
    // The comma in an expiry date is not followed by `name=`.
    let starts_cookie = |rest: &str| {
        rest.find(['=', ';', ' ']).is_some_and(|end| rest[end..].trim_start().starts_with('='))
    };
    let separators = joined.match_indices(", ").map(|(offset, _)| offset);
    let ends = separators.filter(move |offset| starts_cookie(&joined[offset + 2..]));
    let mut start = 0;
    ends.chain([joined.len()]).map(move |end| &joined[std::mem::replace(&mut start, end + 2)..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domain_matches_only_at_a_label_boundary() {
        let line = "a=1; Domain=.Shop.test; HttpOnly";
        for host in ["shop.test", "www.shop.test", "SHOP.test"] {
            assert_eq!(remove_foreign_cookie_domain(line, host), None, "{host}");
        }
        for host in ["myshop.test", "test", "127.0.0.1"] {
            assert_eq!(remove_foreign_cookie_domain(line, host).unwrap(), "a=1; HttpOnly");
        }
        assert_eq!(remove_foreign_cookie_domain("domain=a; Path=/", "shop.test"), None);
    }

    #[test]
    fn pair_may_have_no_name() {
        assert_eq!(parse_cookie_pair(" a = b=c ; Path=/"), ("a", "b=c"));
        assert_eq!(parse_cookie_pair("token; Path=/"), ("", "token"));
    }
}

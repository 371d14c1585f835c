//! The in-memory cookie jar of a run's http steps.

use std::cell::RefCell;
use std::cmp::Reverse;

use cookie_store::{Cookie, CookieStore};
use encoding_rs::X_USER_DEFINED;
use http::{HeaderMap, HeaderValue, header};
use url::Url;

use super::error::RequestError;
use crate::effects::SessionKey;
use crate::formats::http::cookies::{
    build_cookie_header, format_cookie_pair, parse_set_cookie, split_cookie_header,
};
use crate::formats::http::decode_header_value;

/// `NAME=VALUE` as raw bytes.
pub type CookiePair = Vec<u8>;

/// Names and values are stored as `x-user-defined`, which maps any bytes to a string and back.
#[derive(Default)]
pub struct CookieJar(RefCell<CookieStore>);

impl CookieJar {
    /// Stores the cookies that a response from `url` sets, and adds those with a new value to
    /// `changed`.
    pub fn store(&self, url: &Url, headers: &HeaderMap, changed: &mut Vec<SessionKey>) {
        let mut store = self.0.borrow_mut();
        for line in headers.get_all(header::SET_COOKIE) {
            // As browsers do, ignore a cookie that is malformed or for another site.
            let parsed = parse_set_cookie(line.as_bytes());
            let Some(Ok(cookie)) = parsed.map(|it| Cookie::try_from_raw_cookie(&it, url)) else {
                continue;
            };
            let domain = String::from(&cookie.domain);
            let is_public_suffix = psl::suffix_str(&domain) == Some(&domain);
            if is_public_suffix && !cookie.domain.host_is_identical(url) {
                continue;
            }
            let old = store.get(&domain, &cookie.path, cookie.name());
            let is_new = cookie.is_expired() || old.is_none_or(|old| old.value() != cookie.value());
            let key = SessionKey { domain, name: decode_name(cookie.name()) };
            if store.insert(cookie, url).is_ok()
                && is_new
                && let Err(index) = changed.binary_search(&key)
            {
                changed.insert(index, key);
            }
        }
    }

    /// Returns the cookies for `url` whose name satisfies `is_included`, longest path first.
    pub fn get_pairs(&self, url: &Url, is_included: impl Fn(&str) -> bool) -> Vec<CookiePair> {
        let store = self.0.borrow();
        let mut cookies = store.matches(url);
        cookies.retain(|cookie| is_included(&decode_name(cookie.name())));
        cookies.sort_by_key(|cookie| (Reverse(cookie.path.len()), cookie.name()));
        let pairs = cookies.iter().map(|cookie| format_cookie_pair(cookie.name(), cookie.value()));
        pairs.map(|pair| X_USER_DEFINED.encode(&pair).0.into_owned()).collect()
    }
}

fn decode_name(stored_name: &str) -> String {
    decode_header_value(&X_USER_DEFINED.encode(stored_name).0).into_owned()
}

/// Splits a `Cookie` header into its pairs.
pub fn split_header(header: &[u8]) -> Vec<CookiePair> {
    split_cookie_header(header).map(Vec::from).collect()
}

/// Appends the `candidates` whose name is not yet in `pairs`.
pub fn add_missing_pairs(pairs: &mut Vec<CookiePair>, candidates: Vec<CookiePair>) {
    fn get_name(pair: &[u8]) -> Option<&[u8]> {
        pair.split(|&byte| byte == b'=').next()
    }
    let original_count = pairs.len();
    for pair in candidates {
        if !pairs[..original_count].iter().any(|existing| get_name(existing) == get_name(&pair)) {
            pairs.push(pair);
        }
    }
}

pub fn build_header(pairs: &[CookiePair]) -> Result<Option<HeaderValue>, RequestError> {
    let header = build_cookie_header(pairs).map(HeaderValue::try_from);
    header.transpose().map_err(|_| RequestError::InvalidCookie)
}

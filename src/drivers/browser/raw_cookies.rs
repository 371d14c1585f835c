//! Tracks the bytes of non-UTF-8 cookies, which CDP reports only in response headers.

use std::collections::{HashMap, VecDeque};

use encoding_rs::WINDOWS_1252;
use serde::Deserialize;

use crate::formats::http::cookies::parse_cookie_pair;

const MAX_PAIR_COUNT: usize = 1024;

/// Each `NAME=VALUE`, newest first.
#[derive(Default)]
pub struct RawCookies(VecDeque<Vec<u8>>);

#[derive(Deserialize)]
struct ExtraInfo {
    /// Decoded as Windows-1252, with repeated headers joined by line feeds.
    headers: HashMap<String, String>,
}

impl RawCookies {
    /// Takes the parameters of a `Network.responseReceivedExtraInfo` event.
    pub fn record_response(&mut self, params: &str) {
        let Ok(ExtraInfo { headers }) = serde_json::from_str(params) else { return };
        let values = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        let cookies = values.flat_map(|(_, value)| value.lines()).map(parse_cookie_pair);
        for (name, value) in cookies.filter(|(name, _)| !name.is_empty()) {
            let pair = [name, value].join("=");
            let bytes = WINDOWS_1252.encode(&pair).0.into_owned();
            if str::from_utf8(&bytes).is_err() {
                self.0.retain(|existing| *existing != bytes);
                self.0.push_front(bytes);
                self.0.truncate(MAX_PAIR_COUNT);
            }
        }
    }

    /// Finds the newest pair whose name and value total `size` bytes and contain the bytes of
    /// `name` and `value` in order.
    pub fn find_pair(&self, name: &str, value: &str, size: usize) -> Option<&[u8]> {
        let is_match = |pair: &&[u8]| {
            let mut bytes = pair.iter();
            pair.len() == size + "=".len()
                && name
                    .bytes()
                    .chain(value.bytes())
                    .all(|expected| bytes.any(|&byte| byte == expected))
        };
        self.0.iter().map(Vec::as_slice).find(is_match)
    }
}

//! Reads the browser's cookies and registers their values as secrets.

use std::collections::BTreeSet;

use chromiumoxide::cdp::browser_protocol::{network, storage};
use serde::Deserialize;
use url::Url;

use super::chromium::Chromium;
use super::connection::BROWSER_SESSION;
use super::error::{ActionError, BrowserError};
use super::raw_cookies::RawCookies;
use crate::drivers::secrets::Vault;
use crate::effects::SessionKey;
use crate::formats::http::{cookies, decode_header_value};

#[derive(Default, Deserialize)]
pub struct CookieSnapshot {
    cookies: BTreeSet<Cookie>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Cookie {
    domain: String,
    path: String,
    name: String,
    value: String,
    /// The byte length of the name and value in the browser.
    #[serde(default)]
    size: usize,
    /// `NAME=VALUE` as the server set it, if that is not UTF-8.
    #[serde(skip)]
    raw_pair: Option<Vec<u8>>,
}

impl Cookie {
    /// The protocol omits invalid UTF-8 from a cookie's name and value.
    fn is_truncated(&self) -> bool {
        self.raw_pair.is_none() && self.size > self.name.len() + self.value.len()
    }

    fn restore_bytes(mut self, raw_cookies: &RawCookies) -> Self {
        if self.is_truncated()
            && let Some(pair) = raw_cookies.find_pair(&self.name, &self.value, self.size)
            && let Some((name, value)) = decode_header_value(pair).split_once('=')
        {
            (self.name, self.value) = (name.to_owned(), value.to_owned());
            self.raw_pair = Some(pair.to_vec());
        }
        self
    }

    fn into_pair(self) -> Result<Vec<u8>, ActionError> {
        if self.is_truncated() {
            return Err(BrowserError::UnreadableBrowserCookie { name: self.name }.into());
        }
        Ok(self
            .raw_pair
            .unwrap_or_else(|| cookies::format_cookie_pair(&self.name, &self.value).into()))
    }
}

impl CookieSnapshot {
    /// Returns the cookies that were set, changed or removed since `earlier`.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = SessionKey> {
        self.cookies.symmetric_difference(&earlier.cookies).map(|cookie| SessionKey {
            domain: cookie.domain.trim_start_matches('.').to_owned(),
            name: cookie.name.clone(),
        })
    }

    /// Returns the name and value of each cookie for the host of `url`.
    pub fn iter_host_cookies(&self, url: &Url) -> impl Iterator<Item = (&str, &str)> {
        let host = url.host_str().unwrap_or_default();
        // The domain of a host-only cookie has no leading dot.
        let matches_domain = move |domain: &str| {
            host == domain
                || (domain.starts_with('.') && cookies::matches_cookie_domain(host, domain))
        };
        let host_cookies = self.cookies.iter().filter(move |cookie| matches_domain(&cookie.domain));
        host_cookies.map(|cookie| (&*cookie.name, &*cookie.value))
    }

    fn restore_bytes(self, chromium: &Chromium) -> Self {
        let raw_cookies = &chromium.state.borrow().raw_cookies;
        Self { cookies: self.cookies.into_iter().map(|it| it.restore_bytes(raw_cookies)).collect() }
    }

    fn register_secrets(self, vault: &Vault) -> Self {
        for cookie in &self.cookies {
            vault.register_cookie(&cookie.name, &cookie.value);
        }
        self
    }
}

/// Reads all cookies and registers their values with `vault` for redaction.
pub async fn read_cookies(
    chromium: &Chromium,
    vault: &Vault,
) -> Result<CookieSnapshot, ActionError> {
    let params = storage::GetCookiesParams { browser_context_id: Some(chromium.context.clone()) };
    Ok(chromium
        .connection
        .call::<CookieSnapshot, _>(BROWSER_SESSION, params)
        .await?
        .restore_bytes(chromium)
        .register_secrets(vault))
}

pub async fn build_cookie_header(
    chromium: &Chromium,
    vault: &Vault,
    url: &Url,
) -> Result<Option<Vec<u8>>, ActionError> {
    // Only a page session can query cookies by URL. This dedicated tab is never busy.
    let tab = chromium.get_or_open_tab(":cookies").await?;
    let session = chromium.state.borrow().frames[&tab].session.clone();
    let params = network::GetCookiesParams { urls: Some(vec![url.to_string()]) };
    let snapshot = chromium
        .connection
        .call::<CookieSnapshot, _>(&session, params)
        .await?
        .restore_bytes(chromium)
        .register_secrets(vault);
    let mut cookies: Vec<_> = snapshot.cookies.into_iter().collect();
    cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    let pairs = cookies.into_iter().map(Cookie::into_pair).collect::<Result<Vec<_>, _>>()?;
    Ok(cookies::build_cookie_header(&pairs))
}

//! Implements `goto` and waiting for a URL.

use chromiumoxide::cdp::browser_protocol::page::{NavigateParams, NavigateReturns};
use percent_encoding::percent_decode_str;
use url::Url;

use super::auth::Credentials;
use super::error::{ActionError, BrowserError};
use super::step::StepExecutor;
use crate::effects::{SecretTemplate, Syntax};

/// Network errors that occur before any byte of the request is sent.
const NOT_SENT_ERROR_CODES: [&str; 9] = [
    "ERR_ADDRESS_",
    "ERR_CERT_",
    "ERR_CONNECTION_REFUSED",
    "ERR_CONNECTION_TIMED_OUT",
    "ERR_INTERNET_DISCONNECTED",
    "ERR_NAME_",
    "ERR_PROXY_CONNECTION_FAILED",
    "ERR_TUNNEL_CONNECTION_FAILED",
    "ERR_UNSAFE_PORT",
];

impl StepExecutor<'_> {
    pub async fn goto(&self, url: &SecretTemplate) -> Result<(), ActionError> {
        let mut url = self.browser.vault.resolve_url(url, self.context.allowed_hosts)?;
        // Other schemes would give access to local files or the browser's internal pages.
        if !matches!(url.scheme(), "http" | "https" | "data") && url.as_str() != "about:blank" {
            return Err(BrowserError::UnsupportedUrlScheme.into());
        }
        let Some(credentials) = Credentials::take_from(&mut url) else {
            return self.navigate(&url).await;
        };
        self.chromium.add_credentials(url.origin(), credentials).await?;
        self.navigate(&url).await?;
        let page = self.get_active_page()?;
        let status = self.chromium.state.borrow().frames.get(&page).and_then(|page| page.status);
        if status == Some(401) && self.get_frame_url(&page).origin() == url.origin() {
            self.chromium.remove_credentials(&url.origin());
            return Err(BrowserError::UrlCredentialsRejected.into());
        }
        Ok(())
    }

    async fn navigate(&self, url: &Url) -> Result<(), ActionError> {
        self.chromium.close_pages(|tab, page| tab == self.tab && page != self.tab);
        let page = self.get_active_page()?;
        let session = self.chromium.state.borrow().frames[&page].session.clone();
        let had_effect_before = self.may_have_effect.get();
        self.may_have_effect.set(had_effect_before || url.scheme().starts_with("http"));
        let navigate = NavigateParams::new(url.as_str());
        let response: NavigateReturns = self.chromium.connection.call(&session, navigate).await?;
        if response.is_download == Some(true) {
            return Err(BrowserError::UrlIsDownload.into());
        }
        if let Some(code) = response.error_text.filter(|code| !code.is_empty()) {
            let loader = response.loader_id.map(String::from).unwrap_or_default();
            let navigation_end = self.chromium.wait_until(|state| {
                let frame = state.frames.get(&page)?;
                let aborted = frame.aborted_navigation.as_ref().filter(|it| it.loader_id == loader);
                let status = aborted.map_or(frame.status, |aborted| aborted.status);
                let has_response = aborted.is_some() || frame.loader_id == loader;
                (!frame.is_loading(&loader))
                    .then_some((status.filter(|_| has_response), frame.is_redirected))
            });
            let (status, is_redirected) = navigation_end.await?;
            if status.is_none() {
                if !is_redirected && NOT_SENT_ERROR_CODES.iter().any(|prefix| code.contains(prefix))
                {
                    self.may_have_effect.set(had_effect_before);
                }
                return Err(BrowserError::PageLoadFailed { reason: code }.into());
            }
            if status == Some(407) {
                return Err(BrowserError::ProxyAuthenticationFailed.into());
            }
            // A 204 keeps the current page, and an error status without a body shows the browser's
            // error page.
            self.chromium.update_frame(&page, |frame| frame.status = status);
        }
        self.wait_for_dom().await.map(drop)
    }

    pub async fn wait_for_url(&self, pattern: &SecretTemplate) -> Result<(), ActionError> {
        let pattern = self.resolve_for_url(
            pattern,
            Syntax::Plain,
            &self.get_frame_url(&self.get_active_page()?),
        )?;
        self.set_timeout_reason(Some(BrowserError::PageUrlMismatch));
        let url_match = self.chromium.wait_until(|state| {
            let Some(page) = state.get_active_page(&self.tab) else { return Some(()) };
            let url = &state.frames.get(page)?.url;
            let decoded_url = percent_decode_str(url).decode_utf8_lossy();
            (matches_url_pattern(url, &pattern) || matches_url_pattern(&decoded_url, &pattern))
                .then_some(())
        });
        url_match.await?;
        self.wait_for_dom().await.map(drop)
    }
}

fn matches_url_pattern(url: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(url, |rest, literal| Some(rest.split_once(literal)?.1)).is_some()
}

//! Collects the requests and pages that show whether the server accepted a step's actions.

use chromiumoxide::cdp::browser_protocol::network::{
    EnableParams, GetResponseBodyParams, GetResponseBodyReturns,
};
use data_encoding::BASE64;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::document::Document;
use super::error::ActionError;
use super::requests::RequestLog;
use super::step::StepExecutor;
use crate::effects::{
    Action, BrowserActivity, ObservedPage, ObservedRequest, Payload, SecretTemplate,
};

/// The largest request or response body that the browser buffers for a write step.
const MAX_BODY_BYTES: i64 = 1 << 20;

#[derive(Deserialize)]
struct SerializedDom {
    parts: Option<Vec<String>>,
}

impl StepExecutor<'_> {
    pub fn start_request_log(&self) {
        self.update_tab(|tab| tab.request_log = Some(RequestLog::default()));
    }

    fn update_request_log<T>(&self, update: impl FnOnce(&mut RequestLog) -> T) -> Option<T> {
        self.update_tab(|tab| tab.request_log.as_mut().map(update)).flatten()
    }

    /// Called just before input or a script is sent to the page.
    pub fn mark_input(&self) {
        self.may_have_effect.set(true);
        self.update_request_log(RequestLog::count_input);
    }

    pub async fn observe_before_action(
        &self,
        action: &Action<SecretTemplate>,
    ) -> Result<(), ActionError> {
        if let Action::Fill { target, value, .. } = action
            && value.secrets().next().is_some()
        {
            let (resolved, IgnoredAny) =
                self.call_agent_on_target(target, "prepareField", json!(true)).await?;
            let page = self.observe_page(&resolved.document).await;
            self.credential_pages.borrow_mut().extend(page);
        }
        if !self.context.is_write {
            return Ok(());
        }
        self.read_html_responses().await;
        if !action.is_read_only() {
            self.enable_body_buffering().await?;
        } else if matches!(action, Action::Goto(_))
            && self.update_request_log(|log| log.has_write()) == Some(true)
        {
            let page = self.observe_page(&self.get_main_document().await?).await;
            self.update_request_log(|log| log.intermediate_pages.extend(page));
        }
        Ok(())
    }

    /// Body buffering is initially disabled, because it would slow down every read step.
    async fn enable_body_buffering(&self) -> Result<(), ActionError> {
        let page = self.get_active_page()?;
        let session = self.chromium.state.borrow().frames.get(&page).map(|it| it.session.clone());
        let with_bodies = EnableParams {
            max_total_buffer_size: Some(4 * MAX_BODY_BYTES),
            max_resource_buffer_size: Some(MAX_BODY_BYTES),
            max_post_data_size: Some(MAX_BODY_BYTES),
            ..Default::default()
        };
        let Some(session) = session else { return Ok(()) };
        super::step::ignore_stale(self.chromium.connection.execute(&session, with_bodies).await)
    }

    /// Skips bodies that the browser has dropped because they are too large or their page was
    /// replaced.
    pub async fn read_html_responses(&self) {
        let responses = self.update_request_log(|log| std::mem::take(&mut log.html_responses));
        for (id, session) in responses.unwrap_or_default() {
            let response =
                self.chromium.connection.call(&session, GetResponseBodyParams::new(id.clone()));
            let Ok(GetResponseBodyReturns { body, base64_encoded }) = response.await else {
                continue;
            };
            let decoded = base64_encoded.then(|| BASE64.decode(body.as_bytes()).ok()).flatten();
            let html = decoded.map_or(body, String::from_utf8_lossy_owned);
            self.update_request_log(|log| {
                let request = log.get_mut(&id)?;
                let page =
                    self.redact_page(request.redirects.last().unwrap_or(&request.url), &html);
                log.intermediate_pages.push(page);
                Some(())
            });
        }
    }

    /// Returns `None` if `document` no longer exists or exceeds the size limit.
    pub async fn observe_page(&self, document: &Document<'_>) -> Option<ObservedPage> {
        let dom: SerializedDom =
            document.call_agent_now("record", json!([self.max_page_bytes()])).await.ok()?;
        Some(self.redact_page(self.get_frame_url(&document.frame).as_str(), &dom.parts?.concat()))
    }

    fn redact_page(&self, url: &str, html: &str) -> ObservedPage {
        let redact = |text| self.browser.vault.redact_known_secrets(text);
        ObservedPage { url: redact(url), html: Payload::new(redact(html)) }
    }

    /// Ends the request log.
    pub fn take_activity(&self, failure_page: Option<ObservedPage>) -> Box<BrowserActivity> {
        let redact = |url: &str| self.browser.vault.redact_known_secrets(url);
        let mut log = self.update_tab(|tab| tab.request_log.take()).flatten().unwrap_or_default();
        let requests = log.take_requests().map(|request| ObservedRequest {
            url: redact(&request.url),
            redirects: request.redirects.iter().map(|url| redact(url)).collect(),
            ..request
        });
        Box::new(BrowserActivity {
            requests: requests.collect(),
            credential_pages: self.credential_pages.take(),
            intermediate_pages: log.intermediate_pages,
            failure_page,
        })
    }
}

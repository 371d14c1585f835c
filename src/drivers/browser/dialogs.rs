//! Handles expected dialogs, and waits for the requests and unexpected dialogs with which a page
//! reports the result of a write.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::error::{ActionError, BrowserError};
use super::state::{BrowserState, DialogResponse, PendingRequest};
use super::step::StepExecutor;
use crate::effects::{SecretTemplate, Syntax};

/// How long a write step waits for requests that may never end, such as a long poll.
const BACKGROUND_REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a page has to react to the last input or response of a write step.
const IDLE_DURATION: Duration = Duration::from_millis(100);

impl StepExecutor<'_> {
    pub fn expect_dialog(
        &self,
        accept: bool,
        text: Option<&SecretTemplate>,
    ) -> Result<(), ActionError> {
        let page = self.get_frame_url(&self.get_active_page()?);
        let is_host_restricted = text.into_iter().flat_map(SecretTemplate::secrets).any(|secret| {
            self.context
                .allowed_hosts
                .iter()
                .any(|allowed| *allowed.secret_name == *secret.secret_name)
        });
        let text = text.map(|text| self.resolve_for_url(text, Syntax::Plain, &page)).transpose()?;
        let response = DialogResponse {
            accept,
            text,
            allowed_origin: is_host_restricted.then(|| page.origin()),
        };
        self.update_tab(|tab| tab.dialog_responses.push_back(response));
        Ok(())
    }

    /// Completes when a dialog opens that no `dialog` action handles.
    pub async fn wait_for_unexpected_dialog(&self) -> ActionError {
        let opened = self.chromium.wait_until(|state| {
            let dialog = state.tabs.get(&self.tab)?.unexpected_dialog.as_ref()?;
            Some(BrowserError::UnexpectedDialog {
                dialog: dialog.kind.clone(),
                text: dialog.message.clone(),
            })
        });
        opened.await.map_or_else(|error| error, ActionError::Fatal)
    }

    /// Waits for the page to receive and process the responses to the requests that the step's
    /// input triggered. If `is_confirmed` by a `wait`, a missing response is not an error.
    pub async fn wait_for_pending_requests(&self, is_confirmed: bool) -> Result<(), ActionError> {
        if self.update_tab(|tab| tab.pending_requests.is_some()) != Some(true) {
            return Ok(());
        }
        let has_request = |state: &BrowserState, is_awaited: fn(&PendingRequest) -> bool| {
            state.pending_requests(&self.tab).any(is_awaited)
        };
        let wait_until_none = |is_awaited| {
            self.chromium.wait_until(move |state| (!has_request(state, is_awaited)).then_some(()))
        };
        let mut background_deadline = None;
        loop {
            self.wait_for_navigations(is_confirmed).await?;
            // Start the timeout after the navigation, so that a slow form response does not shorten
            // it.
            let background_deadline = *background_deadline.get_or_insert_with(|| {
                Instant::now() + BACKGROUND_REQUEST_TIMEOUT.min(self.deadline.time_left() / 2)
            });
            if !is_confirmed {
                self.set_timeout_reason(Some(BrowserError::PageRequestPending));
                wait_until_none(|request| request.is_pending_write).await?;
                self.set_timeout_reason(None);
            }
            let has_timed_out =
                timeout_at(background_deadline, wait_until_none(|_| true)).await.is_err();
            sleep(IDLE_DURATION).await;
            let state = self.chromium.state.borrow();
            let is_writing = state.has_pending_navigation(&self.tab, !is_confirmed)
                || (!is_confirmed && has_request(&state, |it| it.is_pending_write));
            let has_ended = has_timed_out || Instant::now() >= background_deadline;
            if !is_writing && (has_ended || !has_request(&state, |_| true)) {
                break;
            }
        }
        self.update_tab(|tab| tab.pending_requests = None);
        Ok(())
    }
}

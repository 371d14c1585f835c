//! Detects whether the page rejects input or submits it, possibly after a delay.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::forms::ValueMismatch;
use super::state::Submission;
use super::step::{StepExecutor, ignore_stale};
use crate::effects::{Action, SecretTemplate};

/// How long after the last click or key press of a write step its request may start.
const SUBMISSION_START_TIMEOUT: Duration = Duration::from_millis(1500);

/// Which element of the document received a mouse press.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PressOutcome {
    NotReceived,
    OnTarget,
    /// The page script suppressed the press.
    OffTarget,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputResult {
    press: Option<PressOutcome>,
    changed_field: Option<ValueMismatch>,
    invalid_field: Option<InvalidField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InvalidField {
    name: String,
    message: String,
    /// False if a script ran the validation, and so may still submit the form.
    is_blocking: bool,
}

impl InvalidField {
    fn into_error(self) -> ActionError {
        BrowserError::FormValidationFailed { field: self.name, reason: self.message }.into()
    }
}

/// Whether the last input since the last `goto` is a click or key press that no `wait` follows.
pub fn ends_with_submission(actions: &[Action<SecretTemplate>]) -> bool {
    let last = actions.iter().rfind(|action| {
        !matches!(action, Action::Eval(_) | Action::Scroll(_) | Action::Screenshot { .. })
    });
    matches!(last, Some(Action::Click(_) | Action::Press { .. }))
}

impl StepExecutor<'_> {
    /// Called just before a click or key press is sent.
    pub fn reset_submission(&self) {
        self.update_tab(|tab| tab.submission = Submission::default());
    }

    /// Lets the page process input, so that any navigation it starts is observed. Fails if the page
    /// rejected a value. Returns the outcome of a mouse press.
    pub async fn wait_for_input_result(
        &self,
        document: &Document<'_>,
    ) -> Result<Option<PressOutcome>, ActionError> {
        let mut result: InputResult =
            ignore_stale(document.call_agent_now("waitForInputResult", json!([])).await)?;
        let press = result.press.take();
        self.check_input_result(result)?;
        // The filled frame receives the keys of a `press` without a target, and loses the focus on
        // other input.
        if let Some(frame) = self.find_filled_frame().filter(|frame| *frame != document.frame) {
            let result = async {
                self.chromium
                    .get_document(&frame)
                    .await?
                    .call_agent_now("takeInputResult", json!([]))
                    .await
            };
            self.check_input_result(ignore_stale(result.await)?)?;
        }
        Ok(press)
    }

    fn find_filled_frame(&self) -> Option<String> {
        let state = self.chromium.state.borrow();
        let id = state.tabs.get(&self.tab)?.filled_frame.as_ref()?;
        let frame = state.frames.get(id)?;
        (frame.agent_id.is_some() && frame.navigation.is_none()).then(|| id.clone())
    }

    fn check_input_result(&self, result: InputResult) -> Result<(), ActionError> {
        if let Some(mismatch) = result.changed_field {
            self.set_value_hint(mismatch);
            return Err(BrowserError::PreviousFieldValueChanged.into());
        }
        match result.invalid_field.filter(|_| self.context.is_write) {
            Some(field) if field.is_blocking => return Err(field.into_error()),
            Some(field) => _ = self.update_tab(|tab| tab.submission.invalid_field = Some(field)),
            None => {}
        }
        Ok(())
    }

    /// Waits for a request that the page sends from a timer, or after an animation.
    pub async fn wait_for_submission_start(&self) -> Result<(), ActionError> {
        let started = self.chromium.wait_until(|state| {
            state.tabs.get(&self.tab).is_none_or(|tab| tab.submission.has_started).then_some(())
        });
        let duration = SUBMISSION_START_TIMEOUT.min(self.deadline.time_left() / 2);
        if let Ok(result) = timeout(duration, started).await {
            return result;
        }
        let invalid_field = self.update_tab(|tab| tab.submission.invalid_field.take()).flatten();
        invalid_field.map_or(Ok(()), |field| Err(field.into_error()))
    }

    /// Waits for the page's navigation, and unless `is_confirmed`, for a POST in any other frame.
    pub async fn wait_for_navigations(&self, is_confirmed: bool) -> Result<(), ActionError> {
        self.wait_for_dom().await?;
        self.set_timeout_reason(Some(BrowserError::NavigationPending));
        let navigation_end = self.chromium.wait_until(|state| {
            (!state.has_pending_navigation(&self.tab, !is_confirmed)).then_some(())
        });
        navigation_end.await?;
        self.set_timeout_reason(None);
        Ok(())
    }
}

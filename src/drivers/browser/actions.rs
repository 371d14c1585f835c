//! Runs a step's actions in order, and implements `press`, `scroll` and `wait`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::error::{ActionError, BrowserError};
use super::keys::KeyChord;
use super::step::{StepExecutor, ignore_stale};
use super::submission::ends_with_submission;
use crate::effects::{
    Action, ActionResult, ElementState, Scroll, SecretTemplate, Syntax, Target, Wait,
};

/// Validates `action`. Called before any of the step's actions has had an effect.
pub fn validate_action(action: &Action<SecretTemplate>) -> Result<(), ActionError> {
    match action {
        Action::Press { key, .. } => KeyChord::parse(key.as_encoded()).map(drop),
        Action::Check { checked, .. } => parse_checked(checked).map(drop),
        _ => Ok(()),
    }
}

pub fn parse_nth(target: &Target<SecretTemplate>) -> Result<Option<i64>, ActionError> {
    let create_error =
        |nth: &SecretTemplate| BrowserError::InvalidNth { value: nth.to_string() }.into();
    target
        .nth
        .as_ref()
        .map(|nth| nth.as_encoded().parse().map_err(|_| create_error(nth)))
        .transpose()
}

fn parse_checked(checked: &SecretTemplate) -> Result<bool, ActionError> {
    let create_error = |_| BrowserError::InvalidChecked { value: checked.to_string() }.into();
    checked.as_encoded().parse().map_err(create_error)
}

/// Returns the index of the action before which the `wait: {changed}` at `index` reads its
/// baseline.
fn find_baseline_index(actions: &[Action<SecretTemplate>], index: usize) -> usize {
    let is_observation = |action: &Action<SecretTemplate>| {
        matches!(action, Action::Wait(_) | Action::Dialog { .. } | Action::Screenshot { .. })
    };
    actions[..index].iter().rposition(|action| !is_observation(action)).unwrap_or(0)
}

/// Whether a `wait` follows the last input.
fn ends_with_wait(actions: &[Action<SecretTemplate>]) -> bool {
    let mut trailing = actions.iter().rev().take_while(|action| action.is_read_only());
    trailing.any(|action| matches!(action, Action::Wait(_)))
}

fn has_input_since_goto(actions: &[Action<SecretTemplate>]) -> bool {
    let mut trailing = actions.iter().rev().take_while(|action| !matches!(action, Action::Goto(_)));
    trailing.any(|action| !action.is_read_only())
}

impl StepExecutor<'_> {
    pub async fn perform_actions(&self) -> Result<Vec<ActionResult>, ActionError> {
        let actions = &self.call.actions;
        let mut results = Vec::new();
        let mut uploads = self.call.uploads.iter();
        let mut baseline_content = HashMap::new();
        let mut dialogs = Vec::new();
        let mut filled_field = None;
        for (index, action) in actions.iter().enumerate() {
            for (later_index, wait) in actions.iter().enumerate().skip(index) {
                if let Action::Wait(Wait::Changed(target)) = wait
                    && find_baseline_index(actions, later_index) == index
                {
                    self.action_index.set(Some(later_index));
                    baseline_content.insert(later_index, self.read_content(target).await?);
                }
            }
            if let Some(filled) = filled_field.take() {
                self.action_index.set(Some(index - 1));
                self.verify_after_blur(&filled, action).await?;
            }
            if matches!(action, Action::Goto(_)) && index > 0 {
                // The navigation would abort pending requests.
                self.action_index.set(Some(index - 1));
                let previous = &actions[..index];
                if self.context.is_write {
                    self.wait_for_writes(previous).await?;
                } else if has_input_since_goto(previous) {
                    self.wait_for_navigations(ends_with_wait(previous)).await?;
                }
            } else if self.context.is_write
                && !action.is_read_only()
                && !matches!(action, Action::Dialog { .. })
            {
                self.update_tab(|tab| _ = tab.pending_requests.get_or_insert_default());
            }
            self.action_index.set(Some(index));
            self.set_timeout_reason(None);
            self.observe_before_action(action).await?;
            match action {
                Action::Goto(url) => self.goto(url).await?,
                Action::Fill { target, value, skip_verification } => {
                    filled_field = self.fill(target, value, !skip_verification).await?;
                }
                Action::Click(target) => self.click(target, "click").await?,
                Action::Press { target, key } => self.press_key(target.as_ref(), key).await?,
                Action::Select { target, values, by, skip_verification } => {
                    self.select_options(target, values, *by, !skip_verification).await?;
                }
                Action::Check { target, checked } => {
                    self.set_checked(target, parse_checked(checked)?).await?
                }
                Action::Hover(target) => self.hover(target).await?,
                Action::Scroll(scroll) => self.scroll(scroll).await?,
                Action::Upload { target, paths } => {
                    self.upload(target, paths.iter().zip(&mut uploads).collect()).await?;
                }
                Action::Download { target, .. } => {
                    results.push(ActionResult::File(self.download(target).await?));
                }
                Action::Dialog { accept, text } => {
                    self.expect_dialog(*accept, text.as_ref())?;
                    dialogs.push(index);
                }
                Action::Eval(script) => results.push(ActionResult::Value(self.eval(script).await?)),
                Action::Screenshot { target, full_page, .. } => {
                    let image = self.take_screenshot(target.as_ref(), *full_page).await?;
                    results.push(ActionResult::File(image));
                }
                Action::Wait(wait) => self.wait(wait, baseline_content.remove(&index)).await?,
            }
        }
        for (position, index) in dialogs.iter().enumerate() {
            self.action_index.set(Some(*index));
            let later_count = dialogs.len() - position - 1;
            self.wait_for_tab_state(BrowserError::DialogNotOpened, |tab| {
                (tab.dialog_responses.len() <= later_count).then_some(())
            })
            .await?;
        }
        self.action_index.set(actions.len().checked_sub(1));
        if self.context.is_write {
            self.wait_for_writes(actions).await?;
        }
        Ok(results)
    }

    /// Waits for the responses to the requests that the `performed` actions triggered.
    async fn wait_for_writes(
        &self,
        performed: &[Action<SecretTemplate>],
    ) -> Result<(), ActionError> {
        if ends_with_submission(performed) {
            self.wait_for_submission_start().await?;
        }
        self.wait_for_pending_requests(ends_with_wait(performed)).await
    }

    async fn press_key(
        &self,
        target: Option<&Target<SecretTemplate>>,
        key: &SecretTemplate,
    ) -> Result<(), ActionError> {
        let (main_document, document) = match target {
            Some(target) => {
                let (resolved, ()) =
                    self.call_agent_on_target(target, "focus", Value::Null).await?;
                (resolved.main_document().clone(), resolved.document)
            }
            None => self
                .wait_for_dom()
                .await
                .map(|main_document| (main_document.clone(), main_document))?,
        };
        self.mark_input();
        self.reset_submission();
        KeyChord::parse(key.as_encoded())?
            .send(&self.chromium.connection, &main_document.session)
            .await?;
        self.wait_for_input_result(&document).await.map(drop)
    }

    async fn scroll(&self, scroll: &Scroll<SecretTemplate>) -> Result<(), ActionError> {
        let edge = match scroll {
            Scroll::To(target) => {
                return self
                    .call_agent_on_target::<()>(target, "scroll", Value::Null)
                    .await
                    .map(drop);
            }
            Scroll::Top => "top",
            Scroll::Bottom => "bottom",
        };
        self.retry_until_actionable(async || {
            self.get_main_document().await?.call_agent("scroll", json!([edge])).await
        })
        .await
    }

    /// Returns the current content of `target`, or null if it is absent.
    async fn read_content(&self, target: &Target<SecretTemplate>) -> Result<Value, ActionError> {
        self.retry_until_actionable(async || match self.try_resolve_target(target, true).await? {
            Some(resolved) => {
                resolved.document.call_agent("getContent", json!([resolved.target])).await
            }
            None => Ok(Value::Null),
        })
        .await
    }

    async fn wait(
        &self,
        wait: &Wait<SecretTemplate>,
        baseline_content: Option<Value>,
    ) -> Result<(), ActionError> {
        match wait {
            Wait::For { target, state } => {
                let expects_absence =
                    matches!(state, ElementState::Hidden | ElementState::Detached);
                self.retry_until_actionable(async || {
                    match self.try_resolve_target(target, expects_absence).await? {
                        Some(resolved) => {
                            resolved
                                .document
                                .call_agent("requireState", json!([resolved.target, state]))
                                .await
                        }
                        None => Ok(()),
                    }
                })
                .await
            }
            Wait::Changed(target) => self
                .call_agent_on_target::<()>(target, "requireChanged", json!(baseline_content))
                .await
                .map(drop),
            Wait::Text(text) => {
                self.retry_until_actionable(async || self.find_text(text).await).await
            }
            Wait::Url(pattern) => self.wait_for_url(pattern).await,
        }
    }

    async fn find_text(&self, text: &SecretTemplate) -> Result<(), ActionError> {
        let main_document = self.get_main_document().await?;
        let values = json!([self.resolve_for_document(text, Syntax::Plain, &main_document)?]);
        let result = main_document.call_agent("requireVisibleText", values).await;
        if matches!(result, Err(ActionError::NotActionable(_))) {
            for frame in
                self.find_subframes(&main_document.frame, |frame| frame.navigation.is_none())
            {
                // Skip frames that are not allowed to receive a secret in `text`.
                if let Ok(document) = self.chromium.get_document(&frame).await
                    && let Ok(text) = self.resolve_for_document(text, Syntax::Plain, &document)
                    && ignore_stale(document.call_agent_now("hasVisibleText", json!([text])).await)?
                {
                    return Ok(());
                }
            }
        }
        result
    }
}

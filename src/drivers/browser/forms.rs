//! Implements `fill`, `select` and `check`. Each reads the control back, since a page can reject
//! the value.

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use serde::Deserialize;
use serde_json::json;

use super::error::{ActionError, BrowserError};
use super::events::parse_url_or_blank;
use super::keys::KeyChord;
use super::resolved_target::ResolvedTarget;
use super::step::{StepExecutor, ignore_stale};
use crate::effects::{Action, OptionKey, SecretTemplate, Syntax, Target};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FieldInfo {
    origin: String,
    is_picker: bool,
    is_numeric: bool,
    /// The `maxlength` attribute.
    max_length: Option<usize>,
}

/// The actual value of a field that differs from the entered value.
#[derive(Clone, Deserialize)]
pub struct ValueMismatch {
    /// `None` for a secret, which cannot be redacted after the page has truncated or reformatted
    /// it.
    text: Option<String>,
}

/// A text field that contains the entered value and still has the focus.
pub struct FilledField<'a> {
    target: &'a Target<SecretTemplate>,
    resolved: ResolvedTarget<'a>,
    value: String,
}

impl<'a> StepExecutor<'a> {
    /// Returns the field if [`Self::verify_after_blur`] applies to it.
    pub async fn fill(
        &self,
        target: &'a Target<SecretTemplate>,
        value: &SecretTemplate,
        verify: bool,
    ) -> Result<Option<FilledField<'a>>, ActionError> {
        let is_secret = value.secrets().next().is_some();
        let (resolved, field) = self
            .call_agent_on_target::<FieldInfo>(target, "prepareField", json!(is_secret))
            .await?;
        let value =
            self.resolve_for_url(value, Syntax::Plain, &parse_url_or_blank(&field.origin))?;
        if let Some(max_length) =
            field.max_length.filter(|max_length| value.encode_utf16().count() > *max_length)
        {
            return Err(BrowserError::FieldValueTooLong { max_length }.into());
        }
        if field.is_numeric && !value.is_empty() && !value.trim().parse().is_ok_and(f64::is_finite)
        {
            let hint = "write the number with `.` as its decimal separator and without grouping \
                        or a unit, such as `1250.5`, whatever the page's language";
            self.hint.replace(Some(hint.into()));
            return Err(BrowserError::FieldValueNotNumeric.into());
        }
        self.mark_input();
        if field.is_picker {
            ignore_stale(
                resolved.document.call_agent::<()>("setPickerValue", json!([value])).await,
            )?;
        } else if value.is_empty() {
            KeyChord::parse("Delete")?
                .send(&self.chromium.connection, &resolved.main_document().session)
                .await?;
        } else {
            self.insert_text(&resolved, &value).await?;
        }
        self.wait_for_input_result(&resolved.document).await?;
        self.update_tab(|tab| tab.filled_frame = Some(resolved.document.frame.clone()));
        if !verify {
            return Ok(None);
        }
        let filled = FilledField { target, resolved, value };
        if let Some(actual) = filled.find_value_mismatch().await? {
            if field.is_picker {
                return Err(self.create_mismatch_error(actual));
            }
            self.type_keys(&filled, actual).await?;
        }
        Ok((!field.is_picker).then_some(filled))
    }

    /// Some fields revert their value only on `blur`. If `next_action` would move the focus, blurs
    /// the field first, so that the value can still be typed key by key.
    pub async fn verify_after_blur(
        &self,
        filled: &FilledField<'a>,
        next_action: &Action<SecretTemplate>,
    ) -> Result<(), ActionError> {
        let (Action::Fill { target, .. }
        | Action::Select { target, .. }
        | Action::Check { target, .. }
        | Action::Click(target)) = next_action
        else {
            return Ok(());
        };
        if !target.frame.iter().map(SecretTemplate::as_encoded).eq(filled
            .target
            .frame
            .iter()
            .map(SecretTemplate::as_encoded))
        {
            return Ok(());
        }
        // `next_action` reports errors in its own target.
        let Ok(next) = self.resolve_target(target).await else { return Ok(()) };
        let blur_field = async || {
            let arguments = json!([next.target, filled.value]);
            ignore_stale(filled.resolved.document.call_agent_now("blurField", arguments).await)
        };
        if let Some(actual) = blur_field().await? {
            self.type_keys(filled, actual).await?;
            if let Some(actual) = blur_field().await? {
                return Err(self.create_mismatch_error(actual));
            }
        }
        Ok(())
    }

    /// Replaces the field's `actual` value by sending one key press for each character.
    async fn type_keys(
        &self,
        filled: &FilledField<'a>,
        actual: ValueMismatch,
    ) -> Result<(), ActionError> {
        let FilledField { resolved, value, .. } = filled;
        let (connection, session) = (&self.chromium.connection, &resolved.main_document().session);
        // Keys must not reach another element, nor repeat an input that has submitted the form.
        let require = async |method| {
            let is_ready = ignore_stale(resolved.document.call_agent_now(method, json!([])).await)?;
            let state = self.chromium.state.borrow();
            let frame = state.frames.get(&resolved.document.frame);
            let is_current =
                frame.is_some_and(|it| !it.is_navigation_requested && it.navigation.is_none());
            if is_ready && is_current {
                Ok(())
            } else {
                Err(self.create_mismatch_error(actual.clone()))
            }
        };
        self.set_timeout_reason(Some(BrowserError::TypingPending));
        require("reselectField").await?;
        KeyChord::parse("Backspace")?.send(connection, session).await?;
        require("reselectField").await?;
        for character in value.chars() {
            require("isFieldFocused").await?;
            if character.is_control() {
                // Enter would submit the form, and Tab would move the focus.
                self.insert_text(resolved, &character.to_string()).await?;
            } else {
                KeyChord::parse(&character.to_string())?.send(connection, session).await?;
            }
        }
        self.wait_for_input_result(&resolved.document).await?;
        filled
            .find_value_mismatch()
            .await?
            .map_or(Ok(()), |actual| Err(self.create_mismatch_error(actual)))
    }

    fn create_mismatch_error(&self, actual: ValueMismatch) -> ActionError {
        self.set_value_hint(actual);
        BrowserError::FieldValueChanged.into()
    }

    pub fn set_value_hint(&self, actual: ValueMismatch) {
        let hint =
            actual.text.map(|text| format!("the field contains {}", self.quote_page_text(&text)));
        self.hint.replace(hint);
    }

    async fn insert_text(
        &self,
        resolved: &ResolvedTarget<'_>,
        text: &str,
    ) -> Result<(), ActionError> {
        let insert = InsertTextParams::new(text);
        ignore_stale(
            self.chromium.connection.execute(&resolved.main_document().session, insert).await,
        )
    }

    pub async fn select_options(
        &self,
        target: &Target<SecretTemplate>,
        values: &[SecretTemplate],
        by: Option<OptionKey>,
        verify: bool,
    ) -> Result<(), ActionError> {
        let resolution = self.retry_until_actionable(async || {
            let resolved = self.resolve_target(target).await?;
            let resolve_value =
                |value| self.resolve_for_document(value, Syntax::Plain, &resolved.document);
            let values = values.iter().map(resolve_value).collect::<Result<Vec<_>, _>>()?;
            resolved
                .document
                .call_agent::<()>("locateOptions", json!([resolved.target, values, by]))
                .await?;
            Ok(resolved)
        });
        let ResolvedTarget { document, target, .. } = resolution.await?;
        self.mark_input();
        let selected: Vec<String> =
            ignore_stale(document.call_agent("selectOptions", json!([])).await)?;
        self.wait_for_input_result(&document).await?;
        let arguments = json!([target, selected]);
        if verify && ignore_stale(document.call_agent_now("hasOtherSelection", arguments).await)? {
            return Err(BrowserError::SelectionChanged.into());
        }
        Ok(())
    }

    pub async fn set_checked(
        &self,
        target: &Target<SecretTemplate>,
        checked: bool,
    ) -> Result<(), ActionError> {
        let (resolved, needs_toggle) =
            self.call_agent_on_target(target, "mustToggle", json!(checked)).await?;
        if needs_toggle {
            self.click(target, "check").await?;
            let verify_toggled = async || {
                resolved
                    .document
                    .call_agent("verifyChecked", json!([resolved.target, checked]))
                    .await
            };
            self.retry_until_actionable(async || ignore_stale::<()>(verify_toggled().await))
                .await?;
        }
        Ok(())
    }
}

impl FilledField<'_> {
    /// Returns `None` if the page has removed the field or navigated, as an auto-submitting form
    /// does.
    async fn find_value_mismatch(&self) -> Result<Option<ValueMismatch>, ActionError> {
        ignore_stale(
            self.resolved.document.call_agent_now("verifyValue", json!([self.value])).await,
        )
    }
}

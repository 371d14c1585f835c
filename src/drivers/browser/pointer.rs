//! Implements `click` and `hover` by dispatching mouse events.

use chromiumoxide::cdp::browser_protocol::input::DispatchMouseEventType::{
    MouseMoved, MousePressed, MouseReleased,
};
use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, MouseButton};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{ActionError, BrowserError};
use super::resolved_target::ResolvedTarget;
use super::step::{StepExecutor, ignore_stale};
use super::submission::PressOutcome;
use crate::effects::{SecretTemplate, Target};

/// Coordinates relative to the top left of the viewport.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

impl<'a> StepExecutor<'a> {
    /// `purpose` is `click` or `check`.
    pub async fn click(
        &self,
        target: &Target<SecretTemplate>,
        purpose: &str,
    ) -> Result<(), ActionError> {
        let had_effect_before = self.may_have_effect.get();
        let mut has_missed = false;
        loop {
            let (resolved, Point { x, y }) =
                self.find_pointer_position(target, purpose, has_missed).await?;
            let build_button_event = |event_type, buttons| DispatchMouseEventParams {
                button: Some(MouseButton::Left),
                buttons: Some(buttons),
                click_count: Some(1),
                ..DispatchMouseEventParams::new(event_type, x, y)
            };
            let move_event = DispatchMouseEventParams::new(MouseMoved, x, y);
            self.mark_input();
            self.reset_submission();
            let responses = [
                move_event,
                build_button_event(MousePressed, 1),
                build_button_event(MouseReleased, 0),
            ]
            .map(|event| {
                self.chromium.connection.execute(&resolved.main_document().session, event)
            });
            ignore_stale(try_join_all(responses).await)?;
            match self.wait_for_input_result(&resolved.document).await? {
                Some(PressOutcome::OffTarget) => has_missed = true,
                Some(PressOutcome::NotReceived) => {
                    return Err(BrowserError::ClickNotReceived.into());
                }
                Some(PressOutcome::OnTarget) | None => return Ok(()),
            }
            // The page script suppressed that press, so it had no effect.
            self.may_have_effect.set(had_effect_before);
            self.set_timeout_reason(Some(BrowserError::TargetUnstable));
        }
    }

    pub async fn hover(&self, target: &Target<SecretTemplate>) -> Result<(), ActionError> {
        let (resolved, point) = self.find_pointer_position(target, "hover", false).await?;
        self.mark_input();
        ignore_stale(self.move_mouse(&resolved, point).await)?;
        self.wait_for_input_result(&resolved.document).await.map(drop)
    }

    async fn find_pointer_position(
        &self,
        target: &Target<SecretTemplate>,
        purpose: &str,
        has_missed: bool,
    ) -> Result<(ResolvedTarget<'a>, Point), ActionError> {
        self.retry_until_actionable(async || {
            let resolved = self.resolve_target(target).await?;
            let mut point = resolved
                .document
                .call_agent("findClickPoint", json!([resolved.target, purpose, has_missed]))
                .await?;
            for document in &resolved.ancestors {
                point = document.call_agent("toParentPoint", json!([point])).await?;
            }
            if !resolved.ancestors.is_empty() {
                // The browser hit-tests input against its last rendered image, which may lack the
                // frame.
                self.move_mouse(&resolved, point).await?;
                if !resolved.document.call_agent::<bool>("isHovered", json!([])).await? {
                    return Err(ActionError::NotActionable(BrowserError::FrameUnreachable));
                }
            }
            Ok((resolved, point))
        })
        .await
    }

    async fn move_mouse(
        &self,
        resolved: &ResolvedTarget<'_>,
        Point { x, y }: Point,
    ) -> Result<(), ActionError> {
        let event = DispatchMouseEventParams::new(MouseMoved, x, y);
        self.chromium.connection.execute(&resolved.main_document().session, event).await
    }
}

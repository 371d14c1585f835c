//! Resolves a target to the document that contains it, descending through frames.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::actions;
use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::state::{Frame, LoadError};
use super::step::StepExecutor;
use crate::effects::{Locator, SecretTemplate, Syntax, Target};

/// A target and the document that contains it.
pub struct ResolvedTarget<'a> {
    pub document: Document<'a>,
    /// The ancestor documents, innermost first. Each retains the frame element that leads to
    /// `document`.
    pub ancestors: Vec<Document<'a>>,
    /// The target in the format of the page script.
    pub target: Value,
}

impl<'a> ResolvedTarget<'a> {
    /// The page's main document. Input events are dispatched through its session.
    pub fn main_document(&self) -> &Document<'a> {
        self.ancestors.last().unwrap_or(&self.document)
    }
}

impl<'a> StepExecutor<'a> {
    /// Returns the id of the page that receives actions.
    pub fn get_active_page(&self) -> Result<String, ActionError> {
        let state = self.chromium.state.borrow();
        state.get_active_page(&self.tab).cloned().ok_or_else(|| match state.tabs.get(&self.tab) {
            _ if state.is_closed => ActionError::browser_exited(),
            Some(tab) if tab.is_broken => BrowserError::PageCrashed.into(),
            _ => BrowserError::PageClosed.into(),
        })
    }

    /// Returns the main document of the active page.
    pub async fn get_main_document(&self) -> Result<Document<'a>, ActionError> {
        let page = self.get_active_page()?;
        let document = self.chromium.wait_for_document(&page).await?;
        if self.get_active_page()? != page {
            return Err(ActionError::stale_document());
        }
        match &self.chromium.state.borrow().frames[&page].load_error {
            Some(LoadError::Network(code)) => {
                Err(BrowserError::PageLoadFailed { reason: code.clone() }.into())
            }
            Some(LoadError::ProxyAuthentication) => {
                Err(BrowserError::ProxyAuthenticationFailed.into())
            }
            None => Ok(document),
        }
    }

    /// Waits for the DOM of the active page and returns its main document.
    pub async fn wait_for_dom(&self) -> Result<Document<'a>, ActionError> {
        self.retry_until_actionable(async || {
            let main_document = self.get_main_document().await?;
            main_document.call_agent::<String>("getOrigin", json!([])).await.map(|_| main_document)
        })
        .await
    }

    /// Returns the ids of the subframes of `page` that satisfy `predicate`, in arbitrary order.
    pub fn find_subframes(&self, page: &str, predicate: fn(&Frame) -> bool) -> Vec<String> {
        let state = self.chromium.state.borrow();
        let subframes = state.frames.iter().filter(|(id, it)| it.page == page && *id != page);
        subframes.filter(|(_, frame)| predicate(frame)).map(|(id, _)| id.clone()).collect()
    }

    /// Calls `method` of the `Agent` with `target` and `argument`, retrying until the target is
    /// actionable.
    pub async fn call_agent_on_target<T: DeserializeOwned>(
        &self,
        target: &Target<SecretTemplate>,
        method: &str,
        argument: Value,
    ) -> Result<(ResolvedTarget<'a>, T), ActionError> {
        self.retry_until_actionable(async || {
            let resolved = self.resolve_target(target).await?;
            let result =
                resolved.document.call_agent(method, json!([resolved.target, argument])).await?;
            Ok((resolved, result))
        })
        .await
    }

    /// Lists the texts that contain the current action's `text`, `name` or `label`, if none
    /// equals it.
    pub async fn describe_partial_matches(&self) -> Option<String> {
        let target = self.call.actions[self.action_index.get()?].target()?;
        let resolved = self.try_resolve_target(target, true).await.ok()??;
        let texts: Vec<String> = resolved
            .document
            .call_agent_now("listPartialMatches", json!([resolved.target]))
            .await
            .ok()?;
        let quoted = texts.iter().map(|text| self.quote_page_text(text));
        let list = quoted.reduce(|list, text| format!("{list}, {text}"))?;
        Some(format!("partial matches: {list}; write the whole text, or add `exact: false`"))
    }

    pub async fn resolve_target(
        &self,
        target: &Target<SecretTemplate>,
    ) -> Result<ResolvedTarget<'a>, ActionError> {
        self.try_resolve_target(target, false).await?.ok_or_else(ActionError::stale_document)
    }

    /// Descends into the frames of `target`. If `allows_missing_frame`, returns `None` for a
    /// missing frame.
    pub async fn try_resolve_target(
        &self,
        target: &Target<SecretTemplate>,
        allows_missing_frame: bool,
    ) -> Result<Option<ResolvedTarget<'a>>, ActionError> {
        let mut document = self.get_main_document().await?;
        let mut ancestors = Vec::new();
        for selector in &target.frame {
            let css = self.resolve_for_document(selector, Syntax::Css, &document)?;
            let frame = json!([{ "by": { "css": css }, "nth": null }]);
            if allows_missing_frame && document.call_agent("hasNoMatch", frame.clone()).await? {
                return Ok(None);
            }
            let add_frame_context = |cause: BrowserError| cause.in_frame(selector.as_encoded());
            document.call_agent::<()>("locateFrame", frame).await.map_err(|error| match error {
                ActionError::NotActionable(cause) => {
                    ActionError::NotActionable(add_frame_context(cause))
                }
                ActionError::Fatal(cause) => ActionError::Fatal(add_frame_context(cause)),
                stale => stale,
            })?;
            let inner = document.get_element_frame_id(0).await?;
            self.set_default_timeout_reason(add_frame_context(BrowserError::NavigationPending));
            let inner = self.chromium.wait_for_document(&inner).await?;
            ancestors.insert(0, std::mem::replace(&mut document, inner));
        }
        let resolve_plain = |text| self.resolve_for_document(text, Syntax::Plain, &document);
        let by = match &target.locator {
            Locator::Css(css) => {
                Locator::Css(self.resolve_for_document(css, Syntax::Css, &document)?)
            }
            Locator::Text(text) => Locator::Text(resolve_plain(text)?),
            Locator::Label(label) => Locator::Label(resolve_plain(label)?),
            Locator::Role { role, name } => Locator::Role {
                role: resolve_plain(role)?,
                name: name.as_ref().map(resolve_plain).transpose()?,
            },
        };
        let target = json!({ "by": by, "nth": actions::parse_nth(target)?, "exact": target.exact });
        Ok(Some(ResolvedTarget { document, ancestors, target }))
    }
}

//! Executes the actions of one browser step under one deadline, and builds its error report.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page;
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use futures::future::{Either, select};
use tokio::time::{sleep, timeout};
use url::Url;

use super::chromium::Chromium;
use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::events::parse_url_or_blank;
use super::state::Tab;
use super::{BrowserDriver, actions, cookies, error_context};
use crate::drivers::deadline::Deadline;
use crate::effects::{
    ActionResult, BrowserCall, CallContext, CallError, ErrorKind, ObservedPage, PageReply,
    SecretName, SecretTemplate, StepError, Syntax,
};

/// The timeout of each diagnostic query to the page of a failed step.
const DIAGNOSTIC_TIMEOUT: Duration = Duration::from_secs(5);
const STALE_RETRY_DELAY: Duration = Duration::from_millis(2);
const DIALOG_DISMISSED_HINT: &str =
    "a dialog was dismissed; to accept it, put `dialog` before the action that opens it";

pub struct StepExecutor<'a> {
    pub browser: &'a BrowserDriver,
    pub chromium: &'a Chromium,
    pub call: &'a BrowserCall,
    pub context: CallContext<'a>,
    pub tab: String,
    pub deadline: &'a Deadline,
    /// The index of the current action. `None` while the page is being recorded.
    pub action_index: Cell<Option<usize>>,
    /// Set before anything is sent that could have an external effect.
    pub may_have_effect: Cell<bool>,
    /// The name of each resolved secret, with the origin that received it.
    pub disclosed_secrets: RefCell<BTreeSet<(Box<SecretName>, String)>>,
    pub credential_pages: RefCell<Vec<ObservedPage>>,
    /// A hint for the error that is being returned.
    pub hint: RefCell<Option<String>>,
    timeout_reason: RefCell<Option<BrowserError>>,
}

/// Redacts the error and its hint.
pub async fn execute_step(
    browser: &BrowserDriver,
    call: &BrowserCall,
    context: CallContext<'_>,
) -> Result<PageReply, CallError> {
    execute_unredacted(browser, call, context).await.map_err(|error| CallError {
        cause: browser.vault.redact_error(*error.cause).into(),
        hint: error.hint.map(|hint| browser.vault.redact_message(&hint)),
        ..error
    })
}

async fn execute_unredacted(
    browser: &BrowserDriver,
    call: &BrowserCall,
    context: CallContext<'_>,
) -> Result<PageReply, CallError> {
    for (index, action) in call.actions.iter().enumerate() {
        actions::validate_action(action).map_err(|error| {
            CallError::not_sent(error_context::create_failure(
                call,
                Some(index),
                error.into_cause(),
            ))
        })?;
    }
    let deadline = &Deadline::new(context.timeout);
    let open_result = timeout(context.timeout, browser.open_tab(context.tab, call));
    let open_result = open_result.await.map_err(|_| {
        CallError::not_sent(BrowserError::TabOpenTimeout {
            timeout: format!("{:?}", context.timeout),
        })
    })?;
    let (chromium, tab) = open_result.map_err(|error| CallError::not_sent(error.into_cause()))?;
    let step = StepExecutor {
        browser,
        chromium: &chromium,
        call,
        context,
        tab,
        deadline,
        action_index: Cell::default(),
        may_have_effect: Cell::default(),
        disclosed_secrets: RefCell::default(),
        credential_pages: RefCell::default(),
        hint: RefCell::default(),
        timeout_reason: RefCell::default(),
    };
    let result = deadline.run(pin!(step.run())).await;
    let index = step.action_index.get();
    let cause = match result {
        Some(Ok(page)) => return Ok(page),
        Some(Err(error)) => error_context::create_failure(call, index, error.into_cause()),
        None => {
            error_context::create_timeout(call, index, context.timeout, step.get_timeout_reason())
        }
    };
    Err(step.build_call_error(cause).await)
}

impl StepExecutor<'_> {
    async fn run(&self) -> Result<PageReply, ActionError> {
        self.update_tab(|tab| (tab.unexpected_dialog, tab.pending_requests) = (None, None));
        let execution = pin!(self.perform_and_record());
        if !self.context.is_write {
            return execution.await;
        }
        // An unexpected dialog is an error report from the page, or a confirmation that was
        // dismissed.
        match select(pin!(self.wait_for_unexpected_dialog()), execution).await {
            Either::Left((error, _)) => Err(error),
            Either::Right((result, _)) => result,
        }
    }

    async fn perform_and_record(&self) -> Result<PageReply, ActionError> {
        let previous_cookies = self.chromium.jar.borrow().clone();
        self.start_request_log();
        let results: Vec<ActionResult> = self.perform_actions().await?;
        self.read_html_responses().await;
        self.action_index.set(None);
        self.record_page(results, &previous_cookies).await
    }

    fn get_timeout_reason(&self) -> BrowserError {
        let state = self.chromium.state.borrow();
        let page = state.get_active_page(&self.tab).and_then(|page| state.frames.get(page));
        if page.is_some_and(|page| page.navigation.is_some()) {
            return BrowserError::NavigationPending;
        }
        self.timeout_reason.take().unwrap_or(BrowserError::PageUnresponsive)
    }

    async fn build_call_error(&self, cause: StepError) -> CallError {
        // The step's expected download and dialog responses must not affect a later step.
        self.reset_download();
        self.update_tab(|tab| tab.dialog_responses.clear());
        let mut hints = Vec::from_iter(self.describe_failure_page().await);
        hints.extend(self.hint.take());
        if cause.kind == ErrorKind::Timeout {
            hints.extend(
                timeout(DIAGNOSTIC_TIMEOUT, self.describe_partial_matches()).await.ok().flatten(),
            );
        }
        if self.update_tab(|tab| tab.unexpected_dialog.is_some()) == Some(true) {
            hints.push(DIALOG_DISMISSED_HINT.into());
        }
        let page = timeout(DIAGNOSTIC_TIMEOUT, async {
            self.read_html_responses().await;
            self.observe_page(
                &self.chromium.get_document(&self.get_active_page().ok()?).await.ok()?,
            )
            .await
        });
        let activity = self.take_activity(page.await.ok().flatten());

        CallError {
            activity: Some(activity),
            cause: cause.into(),
            may_have_taken_effect: self.may_have_effect.get(),
            hint: (!hints.is_empty()).then(|| hints.join("\n")),
        }
    }

    /// Returns a hint with the page's URL and, if one can be taken, the path of a screenshot.
    async fn describe_failure_page(&self) -> Option<String> {
        let connection = &self.chromium.connection;
        // The error message may contain a cookie that the step has just received.
        let _ =
            timeout(DIAGNOSTIC_TIMEOUT, cookies::read_cookies(self.chromium, &self.browser.vault))
                .await;
        let page = self.get_active_page().ok()?;
        let session = self.chromium.state.borrow().frames.get(&page)?.session.clone();
        // A pending navigation would block the commands below.
        connection.send_no_wait(&session, page::StopLoadingParams::default());
        if timeout(DIAGNOSTIC_TIMEOUT, connection.execute(&session, EvaluateParams::new("0")))
            .await
            .is_err()
        {
            // A script is blocking the page, so the next step gets a new tab.
            self.update_tab(|tab| tab.is_broken = true);
            return None;
        }
        let url = self.get_frame_url(&page);
        Some(match timeout(DIAGNOSTIC_TIMEOUT, self.save_failure_screenshot()).await {
            Ok(Ok(path)) => format!("{} shows the page at {url}", path.display()),
            _ => format!("the page was at {url}"),
        })
    }

    pub fn update_tab<T>(&self, update: impl FnOnce(&mut Tab) -> T) -> Option<T> {
        let mut result = None;
        self.chromium.state.send_if_modified(|state| {
            result = state.tabs.get_mut(&self.tab).map(update);
            false
        });
        result
    }

    /// Waits until `condition` returns `Some` for the tab. Reports `timeout_reason` if the step
    /// times out first.
    pub async fn wait_for_tab_state<T>(
        &self,
        timeout_reason: BrowserError,
        mut condition: impl FnMut(&Tab) -> Option<T>,
    ) -> Result<T, ActionError> {
        self.set_timeout_reason(Some(timeout_reason));
        self.chromium.wait_until(|state| condition(state.tabs.get(&self.tab)?)).await
    }

    /// Sets the reason to report if the step times out.
    pub fn set_timeout_reason(&self, reason: Option<BrowserError>) {
        self.timeout_reason.replace(reason);
    }

    /// Like [`StepExecutor::set_timeout_reason`], but keeps an existing reason.
    pub fn set_default_timeout_reason(&self, reason: BrowserError) {
        self.timeout_reason.borrow_mut().get_or_insert(reason);
    }

    /// Retries `attempt` until it succeeds or fails fatally. It must have no external effect.
    pub async fn retry_until_actionable<T>(
        &self,
        mut attempt: impl AsyncFnMut() -> Result<T, ActionError>,
    ) -> Result<T, ActionError> {
        let mut delay = Duration::ZERO;
        loop {
            match attempt().await {
                // The page script has already waited, so no delay is needed.
                Err(ActionError::NotActionable(wait_reason)) => {
                    self.set_timeout_reason(Some(wait_reason))
                }
                Err(ActionError::Stale(reason)) => {
                    if !delay.is_zero() {
                        self.set_default_timeout_reason(reason);
                        sleep(delay).await;
                    }
                    delay = (delay * 2).clamp(STALE_RETRY_DELAY, STALE_RETRY_DELAY * 50);
                }
                result => {
                    self.set_timeout_reason(None);
                    return result;
                }
            }
        }
    }

    /// Resolves secret references in `text`, checking `hosts` against the URL of `document`.
    pub fn resolve_for_document(
        &self,
        text: &SecretTemplate,
        syntax: Syntax,
        document: &Document,
    ) -> Result<String, ActionError> {
        self.resolve_for_url(text, syntax, &self.get_frame_url(&document.frame))
    }

    /// Quotes page text for a hint.
    pub fn quote_page_text(&self, text: &str) -> String {
        const MAX_CHARACTERS: usize = 120;
        // Redact first: a secret is not recognized after truncation or whitespace normalization.
        let text = self.browser.vault.redact_message(text);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("\"{}\"", crate::util::text::truncate_text(&text, MAX_CHARACTERS))
    }

    pub fn get_frame_url(&self, frame: &str) -> Url {
        let state = self.chromium.state.borrow();
        parse_url_or_blank(state.frames.get(frame).map_or("", |frame| &frame.url))
    }

    pub fn resolve_for_url(
        &self,
        text: &SecretTemplate,
        syntax: Syntax,
        destination: &Url,
    ) -> Result<String, ActionError> {
        text.resolve(|secret, _| {
            let value = self.browser.vault.resolve_secret(
                secret,
                destination,
                self.context.allowed_hosts,
            )?;
            let origin =
                self.browser.vault.redact_message(&destination.origin().ascii_serialization());
            self.disclosed_secrets.borrow_mut().insert((secret.secret_name.to_owned(), origin));
            Ok(match syntax {
                Syntax::Script => crate::effects::escape_script(&value),
                Syntax::Css => value.chars().map(|c| format!("\\{:06x} ", c as u32)).collect(),
                Syntax::Plain | Syntax::Url => value,
            })
        })
    }
}

/// Maps `Stale` to the default value: input that closes or replaces its page may never be
/// acknowledged.
pub fn ignore_stale<T: Default>(result: Result<T, ActionError>) -> Result<T, ActionError> {
    match result {
        Err(ActionError::Stale(_)) => Ok(T::default()),
        result => result,
    }
}

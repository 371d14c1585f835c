//! Restores sessions. Cookies, captured secrets and open pages are never stored, so this module
//! tracks the calls that produced them. After a resume or a browser crash, it repeats those that a
//! later live call depends on.

mod producers;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use futures::lock::Mutex;

use self::producers::{
    CookieJarKind, ProducerIndex, SessionProducer, continues_on_page, get_destination,
    list_basic_auth_hosts,
};
use super::block::StepFrame;
use super::live_call::{DEFAULT_TIMEOUT, dispatch_call};
use super::request::StepRequest;
use super::{ExecutionError, Mode, SessionLoss};
use crate::effects::{Call, CallContext, CallDeclaration, Capabilities, Reply};
use crate::journal::StepPath;
use crate::login::{IssuedTokens, ResponseFingerprint};

/// Replaces the tab of a parallel item that has finished.
const FALLBACK_TAB: &str = "(session)";

#[derive(Default)]
pub struct SessionTracker {
    producers: RefCell<ProducerIndex>,
    /// Blocks the other parallel items while one of them restores the session.
    restore_lock: Mutex<()>,
}

/// Whether the page that a browser call continues on still exists.
pub enum PageState {
    Available,
    Lost,
}

impl SessionTracker {
    pub fn track_recorded_call(&self, frame: &StepFrame, request: &StepRequest, reply: &Reply) {
        self.track_call(frame, request, reply, false);
    }

    /// Tracks only browser calls, because no other session can be lost while the process is
    /// running.
    pub fn track_live_call(&self, frame: &StepFrame, request: &StepRequest, reply: &Reply) {
        if matches!(request.call, Call::Browser(_)) {
            self.track_call(frame, request, reply, true);
        }
    }

    fn track_call(&self, frame: &StepFrame, request: &StepRequest, reply: &Reply, is_live: bool) {
        let (jar, captures) = match &request.call {
            Call::Http(call) => (CookieJarKind::Http, &call.capture),
            Call::Browser(call) => (CookieJarKind::Browser, &call.capture),
            _ => return,
        };
        let keys = match reply {
            Reply::Http(reply) => reply.session_changes.as_slice(),
            Reply::Page(page) => page.session_changes.as_slice(),
            _ => &[],
        };
        let policy = &frame.step.policy;
        let is_repeatable = !request.declared.is_write || policy.is_login;
        let producers = &mut *self.producers.borrow_mut();
        // A write that changes a login's cookie also counts: the cookie may now hold a shopping
        // cart.
        let mut domains: BTreeSet<_> = keys.iter().map(|key| key.domain.clone()).collect();
        domains.extend(list_basic_auth_hosts(&request.call));
        let mut tokens = IssuedTokens::from_reply(&request.call, reply);
        let produces_session = jar == CookieJarKind::Browser
            || policy.is_login
            || !domains.is_empty()
            || !captures.is_empty();
        if !produces_session && tokens.is_none() {
            return;
        }
        let destination = get_destination(&request.call);
        let host = destination.as_ref().and_then(|(_, host)| host.as_deref());
        if let Some(tokens) = tokens.take_if(|_| !is_repeatable) {
            producers.tokens.record_unrepeatable_tokens(host.unwrap_or_default(), &tokens);
            if !produces_session {
                return;
            }
        }
        if policy.is_login {
            // A login may authenticate a cookie that an earlier page set, without changing it.
            domains.extend(host.map(str::to_owned));
        }
        let index = producers.all.len();
        let tab = &frame.scope.tab;
        let mut dependencies = producers.find_direct_dependencies(&request.call, tab);
        if let Some(tokens) = &tokens {
            producers.tokens.record_tokens(index, host.unwrap_or_default(), tokens);
        }
        if is_live {
            let previous = producers.by_live_tab.insert(tab.clone(), Some(index)).flatten();
            dependencies.extend(previous.filter(|_| continues_on_page(&request.call)));
        } else {
            producers
                .by_secret_name
                .extend(captures.iter().map(|capture| (capture.secret_name.clone(), index)));
            producers.by_tab.extend((jar == CookieJarKind::Browser).then(|| (tab.clone(), index)));
        }
        producers.is_pending.push(false);
        producers.all.push(Rc::new(SessionProducer {
            call: (is_live && is_repeatable).then(|| request.call.clone()),
            jar,
            domains,
            step: frame.path.to_owned(),
            request: request.encoded.digest,
            is_write: request.declared.is_write,
            is_repeatable,
            is_login: policy.is_login || request.call.submits_secret(),
            is_optional: !produces_session,
            fingerprint: ResponseFingerprint::from_reply(&request.call, reply),
            tab: frame.scope.tab.clone(),
            timeout: policy.timeout.unwrap_or(DEFAULT_TIMEOUT),
            allowed_hosts: frame.scope.allowed_hosts.clone(),
            destination,
            tokens,
            dependencies,
        }));
        if !is_live {
            producers.set_pending(index);
        }
    }

    pub fn apply_renewed_tokens<'c>(&self, call: &'c Call) -> Cow<'c, Call> {
        self.producers.borrow().tokens.apply_renewed_tokens(call)
    }

    pub fn release_tab(&self, tab: &str) {
        let producers = &mut *self.producers.borrow_mut();
        producers.by_tab.remove(tab);
        producers.by_live_tab.remove(tab);
        producers.lost_tabs.remove(tab);
    }

    /// Repeats, in their original order, the recorded calls that produced the session for `call`.
    pub async fn restore_for_call(
        &self,
        frame: &StepFrame<'_, '_>,
        capabilities: &Capabilities,
        call: &Call,
    ) -> Result<PageState, ExecutionError> {
        let uses_browser = match call {
            Call::Http(call) => call.browser_cookies,
            _ => matches!(call, Call::Browser(_)),
        };
        if !uses_browser && self.producers.borrow().all.is_empty() {
            return Ok(PageState::Available);
        }
        let _guard = self.restore_lock.lock().await;
        if uses_browser && capabilities.browser.reset_if_crashed() {
            self.producers.borrow_mut().invalidate_browser_session();
        }
        // A reopened page might show a different record than the one that the flow checked.
        if continues_on_page(call) && self.producers.borrow().lost_tabs.contains(&frame.scope.tab) {
            return Ok(PageState::Lost);
        }
        let mut required =
            self.producers.borrow_mut().take_required_producers(call, &frame.scope.tab);
        if allows_missing_session(frame) {
            required.retain(|(_, producer)| producer.is_repeatable);
        }
        let mut repeated_count = 0;
        let mut result =
            repeat_producers(frame, capabilities, &required, &mut repeated_count).await;
        let producers = &mut *self.producers.borrow_mut();
        // Some sites respond to a stale token with a redirect, which would appear as a success.
        if result.is_ok() && !producers.tokens.find_issuers(call).is_empty() {
            let producer = required.last().map_or(frame.path, |(_, producer)| &producer.step);
            result =
                Err(build_session_lost_error(frame, producer, SessionLoss::CsrfTokenNotRenewed));
        }
        match result {
            Ok(()) => producers.supersede_producers(call, &frame.scope.tab),
            // Mark them pending again, so that another item does not continue without the session.
            Err(_) => required[repeated_count..]
                .iter()
                .for_each(|(index, _)| producers.is_pending[*index] = true),
        }
        result.map(|()| PageState::Available)
    }
}

fn allows_missing_session(frame: &StepFrame) -> bool {
    matches!(frame.run.options.mode, Mode::Resume(_, _, options) if options.without_session)
}

fn build_session_lost_error(
    frame: &StepFrame,
    producer_step: &StepPath,
    cause: SessionLoss,
) -> ExecutionError {
    ExecutionError::SessionLost {
        step: frame.path.to_owned(),
        producer_step: producer_step.to_owned(),
        cause: Box::new(cause),
    }
}

async fn repeat_producers(
    frame: &StepFrame<'_, '_>,
    capabilities: &Capabilities,
    required: &[(usize, Rc<SessionProducer>)],
    repeated_count: &mut usize,
) -> Result<(), ExecutionError> {
    if let Some((_, producer)) = required.iter().find(|(_, producer)| !producer.is_repeatable) {
        return Err(build_session_lost_error(frame, &producer.step, SessionLoss::NotRepeatable));
    }
    for (_, producer) in required {
        let call = match (&producer.call, &frame.run.replay) {
            (Some(call), _) => call.clone(),
            (None, Some(replay)) => replay.journal.load_with_blobs(&producer.request)?,
            (None, None) => {
                return Err(build_session_lost_error(
                    frame,
                    &producer.step,
                    SessionLoss::NotRepeatable,
                ));
            }
        };
        if producer.is_write {
            frame.require_write_permission(&producer.step, &call, true).await?;
        }
        frame.run.options.observer.on_session_restore(&producer.step);
        let is_tab_open = producer.tab.is_empty()
            || frame.run.session.producers.borrow().by_tab.contains_key(&producer.tab);
        let context = CallContext {
            step: &producer.step,
            timeout: producer.timeout,
            is_write: producer.is_write,
            is_idempotent: false,
            key_generation: 0,
            tab: if is_tab_open { &producer.tab } else { FALLBACK_TAB },
            allowed_hosts: &producer.allowed_hosts,
        };
        let renewed_call = frame.run.session.apply_renewed_tokens(&call);
        let reply = frame
            .run_interruptibly(dispatch_call(capabilities, &renewed_call, context, None))
            .await?;
        let reply = reply.map_err(|error| {
            build_session_lost_error(frame, &producer.step, SessionLoss::CallFailed(*error.cause))
        })?;
        let fingerprint = ResponseFingerprint::from_reply(&call, &reply);
        // The page may have been removed or moved, for example if the run deleted its item.
        let may_be_removed = !producer.is_login && !fingerprint.is_unauthorized();
        match fingerprint.find_change(&producer.fingerprint, producer.is_login) {
            Some(_)
                if may_be_removed && (producer.is_optional || allows_missing_session(frame)) => {}
            Some(change) => {
                let cause =
                    SessionLoss::ReplyChanged { call: call.summary(), change, may_be_removed };
                return Err(build_session_lost_error(frame, &producer.step, cause));
            }
            None => {
                if producer.is_login {
                    // The recorded reply lacks the browser's observations of the login page.
                    let declaration = CallDeclaration {
                        is_write: producer.is_write,
                        is_login: true,
                        is_logout: false,
                        accepted_statuses: &[],
                    };
                    frame.run.logins.borrow_mut().observe(&call, &reply, declaration);
                }
                if let Some((old, new)) =
                    producer.tokens.as_ref().zip(IssuedTokens::from_reply(&call, &reply))
                {
                    frame.run.session.producers.borrow_mut().tokens.renew(old, &new);
                }
            }
        }
        *repeated_count += 1;
    }
    Ok(())
}

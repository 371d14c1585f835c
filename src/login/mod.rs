//! All login and CSRF heuristics. Detects replies that appear successful although the server
//! rejected the call: the run's login page, or an error status for a page's write request.
//!
//! A false positive fails a step. A write counts as
//! not applied only after a 4xx status or a redirect with a return URL.

mod classify;
mod csrf;
mod endpoint;
mod fingerprint;
mod form;
mod observation;
mod page;

pub use csrf::{CsrfTokenStore, IssuedTokens};
pub use fingerprint::{ReplyChange, ResponseFingerprint};
use foldhash::HashMap;

use self::classify::Evidence;
use self::endpoint::Endpoint;
use self::form::{PasswordForm, contains_login_keyword};
use self::observation::{Observation, list_field_names};
use self::page::LoginPage;
use crate::effects::{Call, CallDeclaration, Rejection, RejectionCause, Reply};

/// Tracks the logins of one run.
#[derive(Default)]
pub struct LoginTracker {
    logins: Vec<Login>,
    /// Each password form that an http step read, with the endpoint of its page, keyed by the
    /// form's action.
    forms_by_action: HashMap<Endpoint, (Endpoint, PasswordForm)>,
}

#[derive(Default)]
struct Login {
    page: LoginPage,
    /// False for an undeclared login that changed no cookie, as is the case for a rejected login.
    has_session: bool,
    /// The browser still shows the form, so a step that continues on the page is part of the login.
    is_in_progress: bool,
}

impl LoginTracker {
    /// Records the call if it is a login. Returns the rejection that the reply indicates, if any.
    pub fn observe(
        &mut self,
        call: &Call,
        reply: &Reply,
        declaration: CallDeclaration,
    ) -> Option<Rejection> {
        let observation = Observation::new(call, reply, declaration.is_write)?;
        if !observation.is_browser {
            for form in &observation.final_page.forms {
                let page = Endpoint::from_url(&observation.final_page.url);
                self.forms_by_action.entry(form.action.clone()).or_insert((page, form.clone()));
            }
        }
        let unfinished = self
            .logins
            .iter()
            .position(|candidate| candidate.is_in_progress && observation.is_browser);
        if let Some(index) = unfinished {
            self.logins[index].is_in_progress = false;
            if observation.start_url.is_none() {
                let login = self.logins.remove(index);
                return self.record_login(login, call, &observation, declaration);
            }
        }
        if declaration.is_login || self.is_undeclared_login(call, &observation) {
            return self.record_login(Login::default(), call, &observation, declaration);
        }
        let rejection = self.collect_evidence(&observation, declaration).find_rejection();
        if declaration.is_logout {
            let authority =
                observation.start_url.as_ref().unwrap_or(&observation.final_page.url).authority();
            self.logins.retain(|login| !login.page.authorities.contains(authority));
        }
        rejection
    }

    /// Distinguishes a login from other calls that send a secret, such as token authentication, a
    /// password change or user creation.
    fn is_undeclared_login(&self, call: &Call, observation: &Observation) -> bool {
        if !call.submits_secret() {
            return false;
        }
        let credential_url = observation.credential_pages.first().map(|page| &page.url);
        let url = credential_url
            .or(observation.start_url.as_ref())
            .unwrap_or(&observation.final_page.url);
        let is_on_host = |login: &&Login| login.page.authorities.contains(url.authority());
        let pages_on_host = || self.logins.iter().filter(is_on_host).map(|login| &login.page);
        if !pages_on_host().any(LoginPage::is_known) {
            return self.submits_password(call, observation)
                || (observation.starts_session && pages_on_host().next().is_none());
        }
        pages_on_host().any(|page| match observation.is_browser {
            true => (observation.credential_pages.iter().flat_map(|page| &page.forms))
                .any(|form| page.has_same_controls(form)),
            false => page.has_endpoint(url) && page.sent_field_names == list_field_names(call),
        })
    }

    fn submits_password(&self, call: &Call, observation: &Observation) -> bool {
        let names = list_field_names(call);
        let has_name_with = |words: &[&str]| {
            names
                .iter()
                .any(|name| words.iter().any(|word| name.to_ascii_lowercase().contains(word)))
        };
        observation.credential_pages.iter().any(|page| !page.forms.is_empty())
            || observation.list_writes().any(|exchange| {
                self.forms_by_action.contains_key(&Endpoint::from_url(&exchange.url))
            })
            || has_name_with(&["pass", "pwd"])
            || !(names.is_empty() || has_name_with(&["key", "token", "secret"]))
    }

    fn record_endpoints(&self, page: &mut LoginPage, observation: &Observation) {
        for credential_page in &observation.credential_pages {
            page.add_endpoint(Endpoint::from_url(&credential_page.url));
            page.forms.extend(credential_page.forms.iter().cloned());
        }
        for exchange in observation.list_writes().filter(|exchange| exchange.is_navigation) {
            let endpoint = Endpoint::from_url(&exchange.url);
            if let Some((form_page, form)) = self.forms_by_action.get(&endpoint) {
                page.add_endpoint(form_page.clone());
                page.forms.push(form.clone());
            }
            page.add_endpoint(endpoint);
        }
    }

    fn record_login(
        &mut self,
        mut login: Login,
        call: &Call,
        observation: &Observation,
        declaration: CallDeclaration,
    ) -> Option<Rejection> {
        let page = &mut login.page;
        // A URL that accepts an API key is not a login page.
        if declaration.is_login || page.is_known() || self.submits_password(call, observation) {
            self.record_endpoints(page, observation);
        }
        page.sent_field_names.extend(list_field_names(call));
        page.authorities.insert(observation.final_page.url.authority().to_owned());

        let end_url = &observation.final_page.url;
        let is_submitted = observation.list_writes().any(|exchange| exchange.is_navigation);
        let shows_form = page.is_shown_in(&observation.final_page, observation, true);
        let is_on_login_page =
            shows_form && (page.has_endpoint(end_url) || contains_login_keyword(end_url.path()));
        page.shows_form_when_logged_in = shows_form && !is_on_login_page;
        if !shows_form && (observation.is_browser || observation.is_redirected()) {
            // This path also serves pages to a logged-in user.
            page.endpoints.retain(|endpoint| *endpoint != Endpoint::from_url(end_url));
        }
        login.has_session |= declaration.is_login || observation.starts_session;
        login.is_in_progress = observation.is_browser && shows_form && !is_submitted;
        self.logins.retain(|existing| {
            (&existing.page.endpoints, &existing.page.authorities)
                != (&login.page.endpoints, &login.page.authorities)
        });
        self.logins.push(login);

        if declaration.is_login && is_submitted && is_on_login_page && call.submits_secret() {
            return Some(Rejection {
                cause: RejectionCause::LoginRefused,
                may_have_taken_effect: false,
            });
        }
        self.collect_evidence(observation, declaration).find_failed_write()
    }

    fn collect_evidence<'e>(
        &'e self,
        observation: &'e Observation,
        declaration: CallDeclaration<'e>,
    ) -> Evidence<'e> {
        Evidence { logins: &self.logins, observation, declaration }
    }
}

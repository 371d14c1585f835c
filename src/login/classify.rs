//! Determines whether the server rejected a non-login call, and whether it applied any part of it.

use super::form::{contains_login_keyword, contains_logout_keyword};
use super::observation::{Exchange, Observation};
use super::page::LoginPage;
use super::{CallDeclaration, Login};
use crate::effects::{Rejection, RejectionCause};
use crate::formats::http::get_route_pattern;

pub struct Evidence<'e> {
    pub logins: &'e [Login],
    pub observation: &'e Observation,
    pub declaration: CallDeclaration<'e>,
}

impl Evidence<'_> {
    /// Prefers an unexpected rejection. An expected one is returned, and journaled, only if there
    /// is no other.
    pub fn find_rejection(&self) -> Option<Rejection> {
        let rejections = [self.find_session_loss(), self.find_failed_write()];
        let rejections = rejections.into_iter().flatten().chain(self.find_write_before_logout());
        let CallDeclaration { is_logout, accepted_statuses, .. } = self.declaration;
        rejections.min_by_key(|rejection| rejection.cause.is_expected(is_logout, accepted_statuses))
    }

    fn list_pages(&self) -> impl Iterator<Item = &LoginPage> {
        self.logins.iter().map(|login| &login.page)
    }

    fn is_unauthorized(&self, status: Option<u16>) -> bool {
        status == Some(401) && self.logins.iter().any(|login| login.has_session)
    }

    fn is_redirected_to_login(&self, exchange: &Exchange) -> bool {
        self.list_pages().any(|page| page.is_redirect_target(exchange))
    }

    fn find_session_loss(&self) -> Option<Rejection> {
        let observation = self.observation;
        if self.logins.is_empty() {
            return None;
        }
        let exchanges = observation.list_relevant_exchanges();
        let is_shown = |page: &LoginPage| {
            let is_final_page =
                page.is_shown_in(&observation.final_page, observation, self.declaration.is_write);
            (is_final_page && !page.is_requested_by(observation))
                || observation
                    .intermediate_pages
                    .iter()
                    .any(|entry| page.is_shown_in(entry, observation, true))
        };
        let mut statuses =
            exchanges.iter().filter(|entry| entry.is_write).map(|entry| entry.status);
        let cause = if self.is_unauthorized(observation.final_status)
            || statuses.any(|status| self.is_unauthorized(status))
        {
            RejectionCause::Unauthorized
        } else if self.list_pages().any(is_shown)
            || exchanges.iter().any(|exchange| self.is_redirected_to_login(exchange))
        {
            RejectionCause::LoginPage
        } else {
            return None;
        };
        let mut effects = self.list_possible_effects().peekable();
        let is_not_applied = match effects.peek() {
            Some(_) => {
                effects.all(|entry| entry.has_client_error() || self.has_login_return_url(entry))
            }
            None => observation.exchanges.first().is_some_and(|first| {
                (first.has_client_error() && first.status == Some(401))
                    || self.has_login_return_url(first)
            }),
        };
        Some(Rejection { cause, may_have_taken_effect: !is_not_applied })
    }

    /// A result page may also link back to the write's URL, so the redirect must target a login
    /// URL.
    fn has_login_return_url(&self, exchange: &Exchange) -> bool {
        exchange.has_return_url()
            && exchange.first_redirect.as_ref().is_some_and(|url| self.is_login_url(url))
    }

    fn is_login_url(&self, url: &url::Url) -> bool {
        contains_login_keyword(url.path()) || self.list_pages().any(|page| page.has_endpoint(url))
    }

    /// Includes links and pages opened by an input event, because they may also write.
    fn list_possible_effects(&self) -> impl Iterator<Item = &Exchange> {
        self.observation.exchanges.iter().filter(|exchange| {
            let is_link = exchange.is_navigation && !self.is_login_url(&exchange.url);
            exchange.is_write || (exchange.input_count > 0 && (!exchange.is_safe || is_link))
        })
    }

    /// In a browser write step, finds a form submission or script request that received an error
    /// status or no response.
    pub fn find_failed_write(&self) -> Option<Rejection> {
        let (observation, declaration) = (self.observation, self.declaration);
        if !(observation.is_browser && declaration.is_write) {
            return None;
        }
        let get_cause = |exchange: &Exchange| match exchange.status {
            Some(401) if declaration.is_logout => None,
            Some(status @ 400..) => {
                Some(RejectionCause::Status { request: describe_request(exchange), status })
            }
            None if exchange.has_network_error && observation.is_first_party(exchange) => {
                Some(RejectionCause::NoResponse { request: describe_request(exchange) })
            }
            _ => None,
        };
        // A navigation may itself be the write, and Basic authentication has no login step.
        let last_navigation =
            (observation.exchanges.iter().rfind(|candidate| candidate.is_navigation))
                .filter(|_| observation.final_status == Some(401) && !declaration.is_login);
        let writes = observation
            .list_relevant_exchanges()
            .into_iter()
            .filter(|candidate| candidate.is_write);
        let cause = (writes.chain(last_navigation).filter_map(get_cause)).min_by_key(|cause| {
            cause.is_expected(declaration.is_logout, declaration.accepted_statuses)
        })?;
        // A script's request may be telemetry, while the actual write used a WebSocket.
        let is_refused =
            |candidate: &Exchange| candidate.is_navigation && candidate.has_client_error();
        let mut effects = self.list_possible_effects().peekable();
        let is_not_applied = effects.peek().is_some() && effects.all(is_refused);
        Some(Rejection { cause, may_have_taken_effect: !is_not_applied })
    }

    /// `logout: true` allows the login page only for the logout itself, which is the last request.
    fn find_write_before_logout(&self) -> Option<Rejection> {
        let last = self.observation.exchanges.last().filter(|_| self.declaration.is_logout)?;
        let refused = (self.observation.list_relevant_exchanges().into_iter())
            .filter(|exchange| {
                exchange.is_write
                    && !std::ptr::eq(*exchange, last)
                    && !contains_logout_keyword(exchange.url.path())
            })
            .find(|exchange| {
                self.is_unauthorized(exchange.status) || self.is_redirected_to_login(exchange)
            })?;
        let cause = RejectionCause::RefusedBeforeLogout { request: describe_request(refused) };
        Some(Rejection { cause, may_have_taken_effect: true })
    }
}

/// Formats the method and route. The full path may contain a secret in an encoding that redaction
/// does not recognize.
fn describe_request(exchange: &Exchange) -> String {
    format!("{} {}", exchange.method, get_route_pattern(&exchange.url))
}

//! The observed properties of a login page, and checks whether a later response is that page.

use std::collections::BTreeSet;

use url::{Position, Url};

use super::endpoint::Endpoint;
use super::form::{PasswordForm, contains_login_keyword};
use super::observation::{Exchange, Observation, PageForms};

#[derive(Default)]
pub struct LoginPage {
    pub authorities: BTreeSet<String>,
    /// The pages that show the form, and the URLs that accept the credentials.
    pub endpoints: Vec<Endpoint>,
    /// Empty if the run posted its credentials without reading the form.
    pub forms: Vec<PasswordForm>,
    pub sent_field_names: BTreeSet<String>,
    /// The site also shows the form to logged-in users, so only a matching URL is evidence.
    pub shows_form_when_logged_in: bool,
}

impl LoginPage {
    pub fn add_endpoint(&mut self, endpoint: Endpoint) {
        self.authorities.insert(endpoint.authority.clone());
        if !self.endpoints.contains(&endpoint) {
            self.endpoints.push(endpoint);
        }
    }

    pub fn is_known(&self) -> bool {
        !(self.endpoints.is_empty() && self.forms.is_empty())
    }

    pub fn has_endpoint(&self, url: &Url) -> bool {
        self.endpoints.contains(&Endpoint::from_url(url))
    }

    /// Whether the step only read the login page. The query is checked because one script may serve
    /// all pages, selected by the query.
    pub fn is_requested_by(&self, observation: &Observation) -> bool {
        let is_requested = |url: &Url| {
            Endpoint::from_url(url) == Endpoint::from_url(&observation.final_page.url)
                && self.has_endpoint(url)
                && (url.query().is_none() || contains_login_keyword(&url[Position::BeforePath..]))
        };
        observation.start_url.as_ref().is_some_and(is_requested)
            && observation.list_writes().next().is_none()
    }

    /// Whether `page`, which belongs to `observation`, contains this login's form.
    pub fn is_shown_in(&self, page: &PageForms, observation: &Observation, is_write: bool) -> bool {
        let is_at_endpoint = self.has_endpoint(&page.url);
        if self.shows_form_when_logged_in && !is_at_endpoint {
            return false;
        }
        // A flow may read the login page of another application on this host, to log in there.
        let may_be_other_login = !is_write
            && contains_login_keyword(page.url.path())
            && !(self.forms.is_empty() && observation.is_redirected());
        let mut urls = observation.start_url.iter().chain([&page.url]);
        let is_same_host = urls.any(|url| self.authorities.contains(url.authority()));
        page.forms.iter().any(|form| {
            let has_same_endpoint = is_at_endpoint || self.endpoints.contains(&form.action);
            (has_same_endpoint && self.has_same_password_field(form))
                || (is_same_host && !may_be_other_login && self.has_same_controls(form))
        })
    }

    /// Whether `exchange` redirects to this page. The page may have no password field, if a script
    /// renders it or it asks for the user name first. The site root is also the home page, so it
    /// requires a return URL.
    pub fn is_redirect_target(&self, exchange: &Exchange) -> bool {
        let is_endpoint = |url: &Url| self.has_endpoint(url) && !self.has_endpoint(&exchange.url);
        exchange.first_redirect.as_ref().is_some_and(|first| {
            let last = &exchange.last_url;
            match exchange.has_return_url() {
                true => is_endpoint(first) || is_endpoint(last),
                false => is_endpoint(last) && last.path() != "/",
            }
        })
    }

    fn has_same_password_field(&self, form: &PasswordForm) -> bool {
        match self.forms.is_empty() {
            true => {
                self.sent_field_names.is_empty()
                    || self.sent_field_names.contains(&form.password_name)
                    || has_login_button(form)
            }
            false => self.forms.iter().any(|known| known.password_name == form.password_name),
        }
    }

    /// Also compares the buttons, because a form that creates a user may have the same fields.
    pub fn has_same_controls(&self, form: &PasswordForm) -> bool {
        match self.forms.is_empty() {
            true => self.sent_field_names.contains(&form.password_name) && has_login_button(form),
            false => self.forms.iter().any(|known| {
                known.field_names == form.field_names && known.button_labels == form.button_labels
            }),
        }
    }
}

fn has_login_button(form: &PasswordForm) -> bool {
    form.button_labels.iter().any(|label| contains_login_keyword(label))
}

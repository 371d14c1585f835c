//! A common representation of an http or browser call and its reply.

use std::collections::BTreeSet;

use url::Url;

use super::endpoint::{has_return_url, parse_url};
use super::form::{PasswordForm, find_password_forms};
use crate::effects::{
    BrowserActivity, BrowserCall, Call, HttpCall, HttpReply, ObservedPage, ObservedRequest,
    Payload, Reply, RequestBody,
};
use crate::formats::http::{is_safe_method, is_same_site};
use crate::util::value::Digest;

pub struct Observation {
    pub is_browser: bool,
    /// The URL that the step specifies, or `None` if it continues on an open page.
    pub start_url: Option<Url>,
    pub final_page: PageForms,
    pub final_status: Option<u16>,
    pub exchanges: Vec<Exchange>,
    /// The pages that a secret was typed into.
    pub credential_pages: Vec<PageForms>,
    pub intermediate_pages: Vec<PageForms>,
    /// Whether the call changed cookies or storage, or captured a secret.
    pub starts_session: bool,
}

pub struct PageForms {
    pub url: Url,
    pub forms: Vec<PasswordForm>,
}

impl PageForms {
    fn parse(url: &str, html: &Payload) -> Self {
        let url = parse_url(url);
        Self { forms: find_password_forms(html, &url), url }
    }
}

/// A request with its redirects.
pub struct Exchange {
    pub method: String,
    pub url: Url,
    pub body_digest: Option<Digest>,
    pub input_count: u32,
    pub is_safe: bool,
    pub first_redirect: Option<Url>,
    pub last_url: Url,
    pub status: Option<u16>,
    pub has_network_error: bool,
    pub is_navigation: bool,
    pub is_write: bool,
}

impl Observation {
    /// Returns `None` for other kinds of call, and for an error without a captured page.
    pub fn new(call: &Call, reply: &Reply, is_write: bool) -> Option<Self> {
        match (call, reply) {
            (Call::Http(call), Reply::Http(reply)) => Some(Self::from_http(call, reply, is_write)),
            (Call::Browser(call), Reply::Page(page)) => Some(Self {
                final_status: page.status,
                starts_session: !page.session_changes.is_empty() || !call.capture.is_empty(),
                ..Self::from_browser(call, &page.activity, &page.url, &page.html)
            }),
            (Call::Browser(call), Reply::Error(error)) => {
                let activity = error.activity.as_deref()?;
                let page = activity.failure_page.as_ref()?;
                Some(Self::from_browser(call, activity, &page.url, &page.html))
            }
            _ => None,
        }
    }

    fn from_http(call: &HttpCall, reply: &HttpReply, is_write: bool) -> Self {
        let url = parse_url(call.url.as_encoded());
        let final_url = reply.url.as_deref().map_or_else(|| url.clone(), parse_url);
        // A redirect that `status` lists is not followed.
        let location = (reply.headers.get("location"))
            .filter(|_| (300..400).contains(&reply.status))
            .and_then(|location| final_url.join(location).ok());
        let is_safe = is_safe_method(&call.method);
        let exchange = Exchange {
            method: call.method.clone(),
            body_digest: None,
            input_count: 0,
            is_safe,
            first_redirect: match reply.is_redirected {
                true => Some(reply.first_redirect.as_deref().map_or(final_url.clone(), parse_url)),
                false => location.clone(),
            },
            last_url: location.unwrap_or_else(|| final_url.clone()),
            url: url.clone(),
            status: Some(reply.status),
            has_network_error: false,
            is_navigation: true,
            is_write: is_write || !is_safe,
        };
        let may_be_html = !reply.is_binary && !reply.headers.is_json();
        Self {
            is_browser: false,
            start_url: Some(url),
            final_page: PageForms {
                forms: if may_be_html {
                    find_password_forms(&reply.body, &final_url)
                } else {
                    vec![]
                },
                url: final_url,
            },
            intermediate_pages: Vec::new(),
            final_status: Some(reply.status),
            exchanges: vec![exchange],
            credential_pages: Vec::new(),
            starts_session: !reply.session_changes.is_empty() || !call.capture.is_empty(),
        }
    }

    fn from_browser(
        call: &BrowserCall,
        activity: &BrowserActivity,
        url: &str,
        html: &Payload,
    ) -> Self {
        let parse_all = |pages: &[ObservedPage]| {
            pages.iter().map(|page| PageForms::parse(&page.url, &page.html)).collect()
        };
        Self {
            is_browser: true,
            start_url: call.first_url().map(|url| parse_url(url.as_encoded())),
            final_page: PageForms::parse(url, html),
            final_status: None,
            exchanges: activity.requests.iter().map(Exchange::from).collect(),
            credential_pages: parse_all(&activity.credential_pages),
            intermediate_pages: parse_all(&activity.intermediate_pages),
            starts_session: false,
        }
    }

    pub fn list_writes(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.is_write)
    }

    /// Excludes requests that the page retried itself, as after a token refresh, and third-party
    /// requests, unless all writes were third-party.
    pub fn list_relevant_exchanges(&self) -> Vec<&Exchange> {
        let has_first_party_write =
            self.list_writes().any(|exchange| self.is_first_party(exchange));
        let mut repeated = foldhash::HashSet::default();
        let mut exchanges: Vec<_> = (self.exchanges.iter().rev())
            .filter(|candidate| {
                let key = (
                    &candidate.method,
                    &candidate.url,
                    candidate.body_digest,
                    candidate.input_count,
                );
                candidate.is_navigation || candidate.body_digest.is_none() || repeated.insert(key)
            })
            .filter(|candidate| {
                self.is_first_party(candidate) || (candidate.is_write && !has_first_party_write)
            })
            .collect();
        exchanges.reverse();
        exchanges
    }

    pub fn is_first_party(&self, exchange: &Exchange) -> bool {
        let mut pages = self.start_url.iter().chain([&self.final_page.url]);
        (exchange.is_navigation && exchange.is_write)
            || pages.any(|page_url| is_same_site(page_url, &exchange.url))
    }

    pub fn is_redirected(&self) -> bool {
        self.exchanges
            .iter()
            .any(|exchange| exchange.is_navigation && exchange.first_redirect.is_some())
    }
}

impl Exchange {
    pub fn has_client_error(&self) -> bool {
        self.first_redirect.is_none() && matches!(self.status, Some(400..=407 | 409..=499))
    }

    /// Checks only the first redirect. A later one rejects the page that follows an applied write.
    pub fn has_return_url(&self) -> bool {
        self.first_redirect.as_ref().is_some_and(|redirect| has_return_url(redirect, &self.url))
    }
}

impl From<&ObservedRequest> for Exchange {
    fn from(request: &ObservedRequest) -> Self {
        Self {
            method: request.method.clone(),
            url: parse_url(&request.url),
            body_digest: request.body_digest,
            input_count: request.input_count,
            is_safe: is_safe_method(&request.method),
            first_redirect: request.redirects.first().map(|url| parse_url(url)),
            last_url: parse_url(request.redirects.last().unwrap_or(&request.url)),
            status: request.status,
            has_network_error: request.has_network_error,
            is_navigation: request.is_navigation,
            is_write: request.is_write,
        }
    }
}

/// Returns the field names in the body of an http call.
pub fn list_field_names(call: &Call) -> BTreeSet<String> {
    let Call::Http(call) = call else { return BTreeSet::new() };
    match &call.body {
        Some(RequestBody::Form(fields)) => fields.iter().map(|(name, _)| name.clone()).collect(),
        Some(RequestBody::Multipart(parts)) => parts.iter().map(|(name, _)| name.clone()).collect(),
        Some(RequestBody::Json(json)) => {
            let members = serde_json::from_str::<serde_json::Map<_, _>>(json.as_encoded());
            members.into_iter().flatten().map(|(name, _)| name).collect()
        }
        Some(RequestBody::Text(text)) => url::form_urlencoded::parse(text.as_encoded().as_bytes())
            .map(|(name, _)| name.into())
            .collect(),
        Some(RequestBody::File { .. }) | None => BTreeSet::new(),
    }
}

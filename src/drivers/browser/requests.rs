//! Logs the navigations and script requests of the step that is running in a tab.

use indexmap::IndexMap;

use crate::effects::{ObservedPage, ObservedRequest};
use crate::formats::http::is_safe_method;
use crate::util::value::Digest;

#[derive(Default)]
pub struct RequestLog {
    /// Keyed by CDP request id. The URLs are not redacted.
    requests: IndexMap<String, ObservedRequest>,
    input_count: u32,
    /// True from an input or script until the next navigation. Requests during page load are not
    /// attributed to the step.
    pub follows_input: bool,
    /// The id and session of each script write request whose HTML response has not been read yet.
    pub html_responses: Vec<(String, String)>,
    pub intermediate_pages: Vec<ObservedPage>,
}

impl RequestLog {
    pub fn count_input(&mut self) {
        self.input_count += 1;
        self.follows_input = true;
    }

    pub fn has_write(&self) -> bool {
        self.requests.values().any(|request| request.is_write)
    }

    /// A redirect repeats the `id`, with its target as `url`. `body` is `None` if it is unknown.
    pub fn record_request(
        &mut self,
        id: &str,
        method: &str,
        url: &str,
        body: Option<&str>,
        is_navigation: bool,
    ) {
        if let Some(request) = self.requests.get_mut(id) {
            return request.redirects.push(url.to_owned());
        }
        let request = ObservedRequest {
            method: method.to_owned(),
            url: url.to_owned(),
            body_digest: body.map(|body| Digest::compute(body.as_bytes())),
            input_count: self.input_count,
            is_navigation,
            is_write: self.follows_input && !is_safe_method(method),
            ..Default::default()
        };
        self.requests.insert(id.to_owned(), request);
    }

    pub fn set_response(&mut self, id: &str, session: &str, status: u16, is_html: bool) {
        let Some(request) = self.requests.get_mut(id) else { return };
        request.status = Some(status);
        if is_html && request.is_write && !request.is_navigation {
            self.html_responses.push((id.to_owned(), session.to_owned()));
        }
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut ObservedRequest> {
        self.requests.get_mut(id)
    }

    pub fn take_requests(&mut self) -> impl Iterator<Item = ObservedRequest> + use<> {
        std::mem::take(&mut self.requests).into_values()
    }
}

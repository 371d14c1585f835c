//! The replies that a caller's capabilities return.
//!
//! They wrap the journal's types and are not deserializable, so that a caller cannot build a reply
//! that the engine would misread, such as one without a URL, which means journal format 1.

use serde_json::value::to_raw_value;

use crate::effects::{self, ActionResult, AiReply, HttpCall, Payload};
use crate::formats::llm::Completion;

/// The response to an [`HttpCall`].
#[derive(Clone, Debug)]
#[must_use]
pub struct HttpReply(pub(super) effects::HttpReply);

impl HttpReply {
    /// Creates a response to `call` that has no headers and was not redirected. `body` is
    /// decompressed, and is treated as binary unless it is UTF-8.
    pub fn new(call: &HttpCall, status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let is_binary = str::from_utf8(&body).is_err();
        Self(effects::HttpReply { is_binary, ..effects::HttpReply::new(call, status, body) })
    }

    /// Like [`HttpReply::new`], with the content type `application/json`.
    pub fn from_json(call: &HttpCall, status: u16, body: &serde_json::Value) -> Self {
        Self(effects::HttpReply::from_json(call, status, body))
    }

    /// Appends a response header.
    pub fn with_header(self, name: &str, value: &str) -> Self {
        Self(self.0.with_header(name, value))
    }

    /// Records that redirects were followed to `final_url`. The server accepted the first request,
    /// so a write that then gets an error status is in doubt.
    pub fn with_redirect(self, final_url: impl Into<String>) -> Self {
        Self(effects::HttpReply { url: Some(final_url.into()), is_redirected: true, ..self.0 })
    }
}

/// The response to an [`AiCall`](effects::AiCall).
#[derive(Clone, Debug)]
#[must_use]
pub struct ModelReply(pub(super) AiReply);

impl ModelReply {
    /// Creates the response `text` of the model named `model`.
    pub fn new(model: impl Into<String>, text: impl Into<String>) -> Self {
        let response =
            Completion { model: model.into(), text: text.into(), usage: Default::default() };
        Self(AiReply { response, masked_secrets: Vec::new() })
    }
}

/// The page after the actions of a [`BrowserCall`](effects::BrowserCall).
///
/// Add one result for each `eval`, `screenshot` and `download` action, in order. Otherwise the step
/// fails.
#[derive(Clone, Debug)]
#[must_use]
pub struct PageReply(pub(super) effects::PageReply);

impl PageReply {
    /// Creates a page that has no title, status or results.
    pub fn new(url: impl Into<String>, html: impl Into<String>) -> Self {
        Self(effects::PageReply {
            url: url.into(),
            title: String::new(),
            status: None,
            html: Payload::new(html.into()),
            results: Vec::new(),
            masked_secrets: Vec::new(),
            session_changes: Vec::new(),
            secret_origins: Vec::new(),
            rejection: None,
            activity: Box::default(),
        })
    }

    /// Sets the title of the document.
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.0.title = title.into();
        self
    }

    /// Sets the HTTP status of the last loaded document.
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Appends the result of an `eval` action.
    pub fn with_value_result(mut self, value: &serde_json::Value) -> Self {
        let json = to_raw_value(value).expect("serializing a JSON value cannot fail");
        self.0.results.push(ActionResult::Value(json));
        self
    }

    /// Appends the result of a `screenshot` or `download` action, which the step writes to a file.
    pub fn with_file_result(mut self, content: impl Into<Vec<u8>>) -> Self {
        self.0.results.push(ActionResult::File(Payload::new(content.into())));
        self
    }
}

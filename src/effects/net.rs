//! The network capability: HTTP and model calls and their replies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    CallContext, CallDeclaration, CallError, CallFuture, Capture, CodedError, ErrorKind, Payload,
    Rejection, Reply, ReplyClass, SecretTemplate, SessionKey,
};
use crate::formats::http::Headers;
use crate::formats::llm::Completion;

pub trait Net {
    /// Sends `call` and follows redirects. Any status is `Ok`; the step decides which it accepts.
    fn send<'a>(
        &'a self,
        call: &'a HttpCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, HttpReply>;
    /// Returns [`Reply::Ai`], or [`Reply::Http`] for a status of 400 or more.
    fn query_model<'a>(
        &'a self,
        _call: &'a AiCall,
        _context: CallContext<'a>,
    ) -> CallFuture<'a, Reply> {
        Box::pin(async { Err(CallError::not_sent(NetError::ModelUnsupported)) })
    }
}

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
pub(crate) enum NetError {
    #[error("this run's `Net` does not implement `query_model`")]
    ModelUnsupported,
}

impl CodedError for NetError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Ai
    }
}

/// The request of an `ai` step.
///
/// Contains only values from the flow, so a journal stays valid when the API URL, the API or the
/// default model changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AiCall {
    /// `None` selects the default model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The user message.
    pub prompt: SecretTemplate,
    /// A JSON Schema. If set, the response must be JSON that satisfies it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AiReply {
    /// The redacted model response.
    #[serde(flatten)]
    pub response: Completion,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "masked")]
    pub masked_secrets: Vec<String>,
}

/// The request of an `http` step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpCall {
    /// The method in uppercase.
    pub method: String,
    /// Includes the query. A secret is percent-encoded when sent, unless it starts the URL.
    pub url: SecretTemplate,
    /// Keyed by lowercase name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, SecretTemplate>,
    /// `None` if the request has no body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<RequestBody>,
    /// The credentials for the `Authorization` header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth<SecretTemplate>>,
    /// The signature to add.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign: Option<SigningOptions<SecretTemplate>>,
    /// Send the browser's cookies instead of those that http steps received.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub browser_cookies: bool,
    /// The response body is saved to a file: keep its encoding and do not buffer it in memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub download: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) capture: Vec<Capture>,
    /// Redirect statuses that are returned as the reply instead of being followed. Sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_redirects: Vec<u16>,
}

impl HttpCall {
    /// Returns the URL, truncated for use in messages.
    pub(crate) fn display_url(&self) -> String {
        crate::util::text::truncate_text(&self.url.to_string(), 2000)
    }
}

/// The body of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RequestBody {
    /// Compact JSON. Secret references are inside its strings and are JSON-escaped when sent.
    Json(#[serde(with = "inline_json")] SecretTemplate),
    /// The fields of an `application/x-www-form-urlencoded` body, not yet encoded.
    Form(Vec<(String, SecretTemplate)>),
    /// Sent as UTF-8.
    Text(SecretTemplate),
    /// Sent unchanged. The extension of `filename` determines the default content type.
    File {
        /// The name of the file, without its directory.
        filename: String,
        /// The bytes of the file.
        content: Payload,
    },
    /// The named parts of a `multipart/form-data` body.
    Multipart(Vec<(String, MultipartPart)>),
}

/// A part of a `multipart/form-data` body.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MultipartPart {
    /// A text field.
    Text(SecretTemplate),
    /// A file field.
    File {
        /// The file name that is sent.
        filename: String,
        /// If `None`, the extension of `filename` determines it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        content_type: Option<String>,
        /// The bytes of the file.
        content: Payload,
    },
}

/// The `auth` of a request. In a call, `T` is a [`SecretTemplate`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Auth<T> {
    /// HTTP Basic authentication.
    Basic {
        /// The user name.
        user: T,
        /// The password.
        password: T,
    },
    /// A bearer token.
    Bearer(T),
}

/// Signs the exact request body with HMAC-SHA256 and sends the signature in `header`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SigningOptions<T> {
    /// The HMAC key.
    pub key: T,
    /// The name of the header.
    pub header: String,
    /// The text before the signature, such as `sha256=`.
    pub prefix: String,
    /// The encoding of the signature.
    pub encoding: SignatureEncoding,
}

/// The text encoding of a signature.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SignatureEncoding {
    /// Lowercase hexadecimal.
    Hex,
    /// Standard base64, with padding.
    Base64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HttpReply {
    pub status: u16,
    /// The final URL after redirects, redacted and without `user:password@`. Version 0.1.0 did not
    /// record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub headers: Headers,
    /// Decompressed and redacted. Text is UTF-8, unless the call was a download.
    pub body: Payload,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "binary")]
    pub is_binary: bool,
    /// Whether a redirect was followed, which implies that the first request was accepted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "redirected")]
    pub is_redirected: bool,
    /// The [route pattern](crate::formats::http::get_route_pattern) of the final redirect target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// The names of the secrets that were masked as `{secret:NAME}`, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "masked")]
    pub masked_secrets: Vec<String>,
    /// Cookies that the response or any redirect set to a new value, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "session")]
    pub session_changes: Vec<SessionKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Box<Rejection>>,
    /// The redacted target of the first redirect that was followed. Never journaled.
    #[serde(skip)]
    pub first_redirect: Option<String>,
}

impl HttpReply {
    /// Creates a response to `call` that has no headers and was not redirected.
    pub fn new(call: &HttpCall, status: u16, body: impl Into<bytes::Bytes>) -> Self {
        Self {
            status,
            url: Some(call.url.to_string()),
            headers: Headers::default(),
            body: Payload::new(body),
            is_binary: false,
            is_redirected: false,
            route: None,
            masked_secrets: Vec::new(),
            session_changes: Vec::new(),
            rejection: None,
            first_redirect: None,
        }
    }

    /// Like [`HttpReply::new`], with the content type `application/json`.
    pub fn from_json(call: &HttpCall, status: u16, body: &serde_json::Value) -> Self {
        Self::new(call, status, body.to_string()).with_header("content-type", "application/json")
    }

    /// Appends a response header.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.append(name, value);
        self
    }

    /// Detects the format per reply, because a resumed run can contain replies of both formats.
    pub(crate) fn is_format_1(&self) -> bool {
        self.url.is_none()
    }

    pub(super) fn classify(&self, declaration: CallDeclaration) -> ReplyClass {
        let may_have_taken_effect = match self.status {
            status if declaration.accepted_statuses.contains(&status) => {
                return ReplyClass::Success;
            }
            // A gateway sends 408 when it times out on a server that is still processing.
            408 | 500.. => true,
            // After a redirect, the server had accepted the first request.
            400..500 => self.is_redirected,
            304 if !declaration.is_write => return ReplyClass::Success,
            // A 3xx that was not followed. Version 0.1 accepted it.
            300..400 if !self.is_format_1() => true,
            _ => return ReplyClass::Success,
        };
        ReplyClass::Failure { may_have_taken_effect }
    }
}

/// Serializes a JSON body as raw JSON, because a string would escape every quote in the journal.
mod inline_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
    use serde_json::value::RawValue;

    use super::SecretTemplate;

    pub fn serialize<S: Serializer>(
        json: &SecretTemplate,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(json.as_encoded()).map_err(ser::Error::custom)?;
        raw.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<SecretTemplate, D::Error> {
        Box::<RawValue>::deserialize(deserializer)
            .map(|raw| SecretTemplate::from_encoded(raw.get().into()))
    }
}

//! The calls and replies of all capabilities, in the form that the journal serializes and hashes.

use serde::{Deserialize, Serialize};

use super::{
    ActionResult, AiCall, AiReply, BrowserCall, CallError, FileRead, FileReply, FileWrite,
    HttpCall, HttpReply, MultipartPart, PageReply, Payload, Rejection, RequestBody, SecretTemplate,
    Time, WriteMode,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Http(Box<HttpCall>),
    Ai(Box<AiCall>),
    Browser(BrowserCall),
    FileRead(FileRead),
    FileWrite(FileWrite),
    Now { zone: Option<String> },
    Sleep { ms: u64 },
    RandomUuid {},
    RandomInt { low: i64, high: i64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Http(HttpReply),
    Ai(AiReply),
    Page(PageReply),
    File(FileReply),
    Time(Time),
    Uuid(String),
    Int(i64),
    Done {},
    /// The user declared that the write took effect. Its result is unknown.
    Assumed {},
    Error(CallError),
}

/// A serializable call or reply. It references separately stored payloads by digest.
pub trait JournalPayload: Serialize + for<'de> Deserialize<'de> {
    fn payloads_mut(&mut self) -> Vec<&mut Payload>;

    fn encode(&self) -> Payload {
        let mut bytes = Vec::with_capacity(384);
        serde_json::to_writer(&mut bytes, self).expect("serializing a call or reply cannot fail");
        Payload::new(bytes)
    }
}

impl JournalPayload for Call {
    fn payloads_mut(&mut self) -> Vec<&mut Payload> {
        match self {
            Self::Http(call) => match &mut call.body {
                Some(RequestBody::Multipart(parts)) => (parts.iter_mut())
                    .filter_map(|(_, part)| match part {
                        MultipartPart::File { content, .. } => Some(content),
                        MultipartPart::Text(_) => None,
                    })
                    .collect(),
                Some(RequestBody::File { content, .. }) => vec![content],
                _ => Vec::new(),
            },
            Self::Browser(call) => call.uploads.iter_mut().collect(),
            Self::FileWrite(call) => vec![&mut call.content],
            Self::Ai(_)
            | Self::FileRead(_)
            | Self::Now { .. }
            | Self::Sleep { .. }
            | Self::RandomUuid {}
            | Self::RandomInt { .. } => Vec::new(),
        }
    }
}

impl JournalPayload for Reply {
    fn payloads_mut(&mut self) -> Vec<&mut Payload> {
        match self {
            Self::Http(reply) => vec![&mut reply.body],
            Self::Page(page) => {
                let files = page.results.iter_mut().filter_map(|result| match result {
                    ActionResult::File(payload) => Some(payload),
                    ActionResult::Value(_) => None,
                });
                std::iter::once(&mut page.html).chain(files).collect()
            }
            Self::File(reply) => reply.content.iter_mut().collect(),
            Self::Ai(_)
            | Self::Time(_)
            | Self::Uuid(_)
            | Self::Int(_)
            | Self::Done {}
            | Self::Assumed {}
            | Self::Error(_) => Vec::new(),
        }
    }
}

impl Call {
    /// Whether repeating the call as a write has no further effect, without a declaration.
    pub(crate) fn is_always_idempotent(&self) -> bool {
        match self {
            // A replacement is atomic, and an append journals its offset.
            Self::FileWrite(_) => true,
            Self::Http(_)
            | Self::Ai(_)
            | Self::Browser(_)
            | Self::FileRead(_)
            | Self::Now { .. }
            | Self::Sleep { .. }
            | Self::RandomUuid {}
            | Self::RandomInt { .. } => false,
        }
    }

    /// Serializes the whole call as one template, so that its secret references can be listed.
    pub fn to_secret_template(&self) -> SecretTemplate {
        SecretTemplate::from_encoded(
            serde_json::to_string(self).expect("serializing a call cannot fail"),
        )
    }

    /// Whether the call sends a secret in a request body or to a page, as a login does regardless
    /// of its `mode`.
    pub fn submits_secret(&self) -> bool {
        let has_secret = |text: &SecretTemplate| text.secrets().next().is_some();
        let Self::Http(call) = self else { return has_secret(&self.to_secret_template()) };
        match &call.body {
            Some(RequestBody::Json(text) | RequestBody::Text(text)) => has_secret(text),
            Some(RequestBody::Form(fields)) => fields.iter().any(|(_, text)| has_secret(text)),
            Some(RequestBody::Multipart(parts)) => parts
                .iter()
                .any(|(_, part)| matches!(part, MultipartPart::Text(text) if has_secret(text))),
            Some(RequestBody::File { .. }) | None => false,
        }
    }

    /// Returns a one-line description, such as `POST https://shop.example/hook`.
    pub fn summary(&self) -> String {
        match self {
            Self::Http(call) => format!("{} {}", call.method, call.display_url()),
            Self::Ai(call) => match &call.model {
                Some(model) => format!("the model {model}"),
                None => "the default model".to_owned(),
            },
            Self::Browser(call) => match call.first_url() {
                Some(url) => format!("browser at {url}"),
                None => "browser, on the open page".to_owned(),
            },
            Self::FileRead(call) => format!("read {}", call.path),
            Self::FileWrite(call) if call.mode == WriteMode::Replace => {
                format!("write {}", call.path)
            }
            Self::FileWrite(call) => format!("append to {}", call.path),
            Self::Now { .. } => "read the clock".to_owned(),
            Self::Sleep { ms } => format!("sleep {ms} ms"),
            Self::RandomUuid {} => "random uuid".to_owned(),
            Self::RandomInt { low, high } => format!("random integer from {low} to {high}"),
        }
    }
}

impl Reply {
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Http(reply) => reply.rejection.as_deref(),
            Self::Page(page) => page.rejection.as_deref(),
            Self::Ai(_)
            | Self::File(_)
            | Self::Time(_)
            | Self::Uuid(_)
            | Self::Int(_)
            | Self::Done {}
            | Self::Assumed {}
            | Self::Error(_) => None,
        }
    }

    /// The names of the secrets that were masked in this reply.
    pub fn masked_secrets(&self) -> &[String] {
        match self {
            Self::Http(reply) => &reply.masked_secrets,
            Self::Ai(reply) => &reply.masked_secrets,
            Self::Page(page) => &page.masked_secrets,
            Self::File(reply) => &reply.masked_secrets,
            Self::Time(_)
            | Self::Uuid(_)
            | Self::Int(_)
            | Self::Done {}
            | Self::Assumed {}
            | Self::Error(_) => &[],
        }
    }
}

//! Snapshots: recorded exchanges, one JSON object per line.
//!
//! [`SnapshotReader`] streams a file, [`IndexedSnapshot`] provides random access,
//! [`SnapshotWriter`] writes a file, and [`Spool`] stores unmasked exchanges for the duration of a
//! command.

mod body;
mod destination;
mod error;
mod indexed;
mod reader;
mod skip_reason;
mod spool;
#[cfg(test)]
mod tests;
mod writer;

use std::fmt;

pub use body::Body;
pub use destination::SnapshotDestination;
pub use error::SnapshotError;
pub use indexed::{Cursor, IndexedSnapshot};
pub use reader::{MAX_LINE_MIB, SnapshotReader};
use serde::{Deserialize, Serialize};
pub(crate) use skip_reason::SkipReason;
pub use spool::Spool;
pub use writer::{IfExists, SnapshotWriter, write_line};

use crate::formats::http::Headers;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    /// Pairs exchanges across snapshots.
    pub id: String,
    /// When the request was sent. Comparison uses it to distinguish clock values from changed
    /// dates.
    #[serde(default)]
    pub recorded_at_ms: u64,
    pub request: Request,
    pub response: Response,
    /// The reason why the request is unverified: it was not sent, or its response is too large.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<SkipReason>,
    /// Outbound calls made while handling the request. `None` if they were not captured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outbound: Option<Vec<OutboundCall>>,
    /// The origin that responded, such as `http://127.0.0.1:3000`. Comparison ignores it in links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Whether the request was replayed without a replacement for one of its masked values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "unfilled")]
    pub has_unfilled_mask: bool,
    /// The response before any `accept`, if it issued a value that later requests use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_response: Option<Box<Response>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    /// Includes the query.
    pub path: String,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub body: Body,
    /// The JSON body as sent, if storing it in `body` removed whitespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_body: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Response {
    /// 0 if the request was skipped or failed.
    pub status: u16,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub body: Body,
    #[serde(default)]
    pub latency_ms: u64,
}

/// An outbound request made by the service, with its response.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutboundCall {
    pub request: OutboundRequest,
    pub response: Response,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrecorded: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutboundRequest {
    pub method: String,
    pub url: String,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub body: Body,
}

impl Exchange {
    /// Returns the response that issued the ids and cursors used by later requests in the snapshot.
    pub fn issuing_response(&self) -> &Response {
        self.first_response.as_deref().unwrap_or(&self.response)
    }

    /// Returns whether the request was sent and received a comparable response.
    pub fn has_response(&self) -> bool {
        self.skipped.is_none() && self.response.status != 0
    }
}

impl Request {
    /// Stores `bytes` so that [`Request::wire_body`] returns exactly them. Set the headers first.
    pub fn set_body(&mut self, bytes: &[u8]) {
        self.body = Body::from_wire(&self.headers, bytes);
        let is_altered = self.body.bytes() != bytes;
        self.exact_body = is_altered.then(|| String::from_utf8_lossy(bytes).into_owned());
    }

    /// Returns the bytes to send. A manual edit of `body` takes precedence over `exact_body`.
    pub fn wire_body(&self) -> &[u8] {
        match &self.exact_body {
            Some(exact) if body::collapse_json_lines(exact).as_bytes() == self.body.bytes() => {
                exact.as_bytes()
            }
            _ => self.body.bytes(),
        }
    }
}

impl Response {
    /// Creates the placeholder response for a failed request. Reports display `reason`.
    pub fn from_error(reason: impl fmt::Display) -> Self {
        Self { body: Body::Text(format!("replay error: {reason}")), ..Self::default() }
    }
}

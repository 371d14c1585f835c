//! The five capabilities through which a flow performs effects, and their calls as data.
//!
//! Calls contain only references to secrets and replies are redacted, so both can be journaled.

mod action;
mod browser;
mod call;
mod call_error;
mod fs;
pub mod hosts;
mod net;
mod outcome;
mod payload;
mod rejection;
mod secret_name;
mod secret_template;
mod step_error;

use std::rc::Rc;
use std::time::Duration;

pub use action::*;
pub use browser::*;
pub use call::{Call, JournalPayload, Reply};
pub use call_error::CallError;
pub use fs::*;
use futures::future::LocalBoxFuture;
pub use net::*;
pub use outcome::{CallDeclaration, ReplyClass, is_transient};
pub use payload::Payload;
pub use rejection::{BrowserActivity, ObservedPage, ObservedRequest, Rejection, RejectionCause};
pub(crate) use secret_name::SecretName;
pub use secret_template::{
    SecretRef, SecretTemplate, SecretTemplateBuilder, TemplateSegment, escape_script,
};
use serde::{Deserialize, Serialize};
pub(crate) use step_error::CodedError;
pub use step_error::{ErrorKind, FORMAT_1_CODE, StepError};

/// The result of an asynchronous call. Create one with `Box::pin(async { … })`.
pub type CallFuture<'a, T> = LocalBoxFuture<'a, Result<T, CallError>>;

/// The drivers that a run can use. A hermetic replay has none.
#[derive(Clone)]
pub struct Capabilities {
    pub net: Rc<dyn Net>,
    pub clock: Rc<dyn Clock>,
    pub random: Rc<dyn Random>,
    pub fs: Rc<dyn Fs>,
    pub browser: Rc<dyn Browser>,
}

/// Additional parameters of a live call. They are not part of the request digest.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CallContext<'a> {
    /// The path of the calling step.
    pub step: &'a str,
    /// Applies to the whole call, or to each MiB of a download.
    pub timeout: Duration,
    /// Whether the call may have an external effect.
    pub is_write: bool,
    /// Whether the step declares `idempotent`, so that its write is repeated after an unknown
    /// outcome. The request must then have an `Idempotency-Key` header: the flow's own, or else one
    /// that depends only on the run, `step` and `key_generation`.
    pub is_idempotent: bool,
    /// The number of distinct requests of the step that definitely failed. Each has its own
    /// idempotency key.
    pub key_generation: u64,
    /// The browser tab: empty for the run's main tab, otherwise the path of a parallel item.
    pub tab: &'a str,
    /// A secret is sent to a host only if every entry for that secret allows the host.
    pub(crate) allowed_hosts: &'a [AllowedHosts],
}

/// The `hosts` of one declaration of a secret.
#[derive(Clone, Debug)]
pub struct AllowedHosts {
    pub secret_name: Box<SecretName>,
    pub hosts: Vec<String>,
}

/// A value in the step's output that is captured as a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    #[serde(rename = "slot")]
    pub secret_name: Box<SecretName>,
    /// The path within the step's output: `["body", "access_token"]`, `["results", 0]`.
    pub path: Vec<PathKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PathKey {
    Index(usize),
    Key(String),
}

/// Identifies a cookie or storage area that a call set or changed. The value is never stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionKey {
    /// The host or cookie domain, without a leading dot or a port.
    pub domain: String,
    /// The cookie's name, or `localStorage` or `sessionStorage`.
    pub name: String,
}

/// The capability of `clock.now` and `sleep` steps, and of retry delays.
pub trait Clock {
    /// Returns the milliseconds since the Unix epoch, from which wake times are computed.
    fn now_unix_ms(&self) -> i64;
    /// Returns the current time in the IANA time zone `zone`, or in UTC if it is `None`.
    fn now(&self, zone: Option<&str>) -> Result<Time, CallError>;
    /// Completes after `duration`.
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()>;
}

/// The output of a `clock.now` step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Time {
    /// RFC 3339 with milliseconds, such as `2030-01-02T03:04:05.000Z`.
    pub iso: String,
    /// The milliseconds since the Unix epoch.
    pub unix_ms: i64,
}

impl Time {
    /// Creates a time from two representations of the same instant.
    pub fn new(iso: impl Into<String>, unix_ms: i64) -> Self {
        Self { iso: iso.into(), unix_ms }
    }
}

/// The capability of `random` steps.
pub trait Random {
    /// Returns a UUID in hyphenated form.
    fn generate_uuid(&self) -> String;
    /// Returns an integer in `low..=high`.
    fn generate_int(&self, low: i64, high: i64) -> i64;
}

//! Errors that abort a replay, and errors that affect one request.

use std::io;
use std::process::ExitStatus;

use super::laravel::COUNT_HEADER;
use super::settings::MAX_CONCURRENCY;
use crate::drivers::error::format_root_cause;
use crate::traffic::outbound::{AuthorityError, ProxyError};
use crate::traffic::serve::BoxError;
use crate::traffic::snapshot::{SkipReason, SnapshotError};

#[derive(Debug, thiserror::Error)]
pub enum ReplayerError {
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Authority(#[from] AuthorityError),
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[error("`concurrency` is {concurrency}, which is over the limit of {MAX_CONCURRENCY}")]
    ConcurrencyTooHigh { concurrency: usize },
    #[error("the header `{name}` under [replay] {source}")]
    HeaderTemplate { name: String, source: TemplateError },
    #[error("the field `{name}` under [replay] {source}")]
    FieldTemplate { name: String, source: TemplateError },
    #[error("the header `{name}` under [replay] has a character that is invalid in a header")]
    InvalidHeader { name: String },
    #[error("cannot start the replay: {source}")]
    StartRuntime { source: io::Error },
    #[error("cannot run the reset command: {source}")]
    SpawnReset { source: io::Error },
    #[error("the reset command failed ({status})")]
    ResetFailed { status: ExitStatus },
    #[error(
        "the service made outbound calls for {request_count} of the requests to replay, and {url} \
         would send them to the real services: there is no outbound proxy, and the build did not \
         respond to the probe of the echoproof/laravel package"
    )]
    CallsNotStubbed { url: String, request_count: usize },
    #[error("{url}, exchange {exchange_id}: {source}")]
    ReferenceFailed { url: String, exchange_id: String, source: SendError },
}

/// An error in expanding `${NAME}`.
#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error("has a `${{` with no `}}`")]
    UnclosedVariable,
    #[error("requires the environment variable {variable}, which is not set")]
    UnsetVariable { variable: String },
}

/// Why one request has no response to compare.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The build is not at fault, so the request counts as unverified instead of failed.
    #[error("{0}")]
    Skipped(SkipReason),
    #[error("{}", format_root_cause(&**source))]
    Transport { source: BoxError },
    #[error("no response within {timeout_ms} ms (`timeout_ms` under [replay])")]
    Timeout { timeout_ms: u128 },
    #[error(
        "the build responded with status {status} to the recorded outbound calls, so the request \
         was not sent"
    )]
    FixturesRejected { status: u16 },
    #[error("cannot read the outbound calls that the build reported: {0}")]
    ReportedCalls(#[from] ReportedCallsError),
}

#[derive(Debug, thiserror::Error)]
pub enum ReportedCallsError {
    #[error("its {COUNT_HEADER} header is not a number")]
    InvalidCount,
    #[error("expected {expected} calls, got {actual}")]
    CountMismatch { expected: usize, actual: usize },
    #[error(transparent)]
    Send(#[from] Box<SendError>),
    #[error("expected status 200, got {status}")]
    Status { status: u16 },
    /// Omits the parser's error, which could contain an unmasked value.
    #[error("the response is not a JSON list of calls")]
    InvalidJson,
}

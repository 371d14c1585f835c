//! Sends judge requests to the API with retries, and writes the optional trace file.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::IntentJudge;
use super::verdicts::sanitize_api_text;
use crate::drivers::net::ModelClient;
use crate::effects::{CallError, ErrorKind};
use crate::formats::http::RetryPolicy;
use crate::formats::llm::{ApiConfig, ApiConfigError, Completion, ModelRequest, ModelResponse};
use crate::redact::Masker;
use crate::util::files::open_private_file;
use crate::util::limits::Limits;

const TRACE_VARIABLE: &str = "BROWSERFLOW_JUDGE_TRACE";
const MAX_ATTEMPTS: u32 = 4;
const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
/// Rate limits reset every minute, so a longer delay would only stall the pipeline.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);

/// The API's text may quote a secret, so only its masked form is kept.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Config(#[from] ApiConfigError),
    #[error("cannot write the file that {TRACE_VARIABLE} names: {source}")]
    Trace { source: io::Error },
    #[error("cannot start the async runtime: {source}")]
    Runtime { source: io::Error },
    #[error("{masked_reason}")]
    NotRetryable { masked_reason: String },
    #[error("{masked_reason} (after {MAX_ATTEMPTS} attempts)")]
    AttemptsExhausted { masked_reason: String },
    #[error("{masked_reason} (it asks for a wait of {} s)", retry_after.as_secs())]
    RetryAfterTooLong { masked_reason: String, retry_after: Duration },
}

pub struct JudgeClient<'a> {
    judge: &'a IntentJudge<'a>,
    masker: &'a Masker,
    config: ApiConfig,
    client: ModelClient,
    runtime: Runtime,
    trace_file: Option<File>,
}

impl<'a> JudgeClient<'a> {
    pub fn new(judge: &'a IntentJudge<'a>, masker: &'a Masker) -> Result<Self, ClientError> {
        let environment = &judge.client_options.environment;
        let config = ApiConfig::from_environment(environment)?;
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true);
        let trace_file = environment.get_non_empty(TRACE_VARIABLE);
        let trace_file = trace_file
            .map(|file| open_private_file(&environment.resolve_path(file.as_ref()), &mut options))
            .transpose()
            .map_err(|source| ClientError::Trace { source })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|source| ClientError::Runtime { source })?;
        let client = ModelClient::new(judge.client_options.clone(), &Limits::default());
        Ok(Self { judge, masker, config, client, runtime, trace_file })
    }

    pub fn send_with_retries(&mut self, request: &ModelRequest) -> Result<Completion, ClientError> {
        let timeout = Duration::from_millis(self.judge.settings.timeout_ms);
        let policy = RetryPolicy {
            initial_backoff: INITIAL_BACKOFF.mul_f64(1.0 + fastrand::f64() / 4.0),
            max_retry_after: MAX_RETRY_DELAY,
            is_backoff_minimum: false,
        };
        let mut attempt_count = 0;
        loop {
            let result = self.runtime.block_on(self.client.send(&self.config, request, timeout));
            self.write_trace(request, &result).map_err(|source| ClientError::Trace { source })?;
            attempt_count += 1;
            let (reason, is_transient, retry_after) = match result {
                Ok(response) => match response.parse_completion() {
                    Ok(completion) => return Ok(completion),
                    Err(error) => (
                        error.to_string(),
                        response.is_transient(),
                        response.headers.parse_retry_after(SystemTime::now()),
                    ),
                },
                // Do not retry after a timeout: the call may still be running and will be billed.
                Err(error) if error.cause.kind == ErrorKind::Timeout => {
                    (format!("{error} (`timeout_ms` under [judge])"), false, None)
                }
                Err(error) => (error.to_string(), error.cause.kind == ErrorKind::Network, None),
            };
            let masked_reason = sanitize_api_text(&reason, self.masker);
            if !is_transient {
                return Err(ClientError::NotRetryable { masked_reason });
            } else if attempt_count == MAX_ATTEMPTS {
                return Err(ClientError::AttemptsExhausted { masked_reason });
            }
            let Some(delay) = policy.compute_delay(attempt_count, retry_after) else {
                let retry_after = retry_after.unwrap_or_default();
                return Err(ClientError::RetryAfterTooLong { masked_reason, retry_after });
            };
            let seconds = delay.as_secs_f64();
            (self.judge.progress)(&format!("{masked_reason}; trying again in {seconds:.1} s"));
            std::thread::sleep(delay);
        }
    }

    /// Writes one JSON line per attempt, without headers.
    fn write_trace(
        &mut self,
        request: &ModelRequest,
        result: &Result<ModelResponse, CallError>,
    ) -> io::Result<()> {
        let Some(file) = &mut self.trace_file else { return Ok(()) };
        let mut line = json!({ "url": self.config.url.as_str(), "request": request.build_body() });
        match result {
            Ok(response) => {
                let body = String::from_utf8_lossy(&response.body);
                let body = self.masker.mask_known_secrets(&body);
                line["status"] = response.status.into();
                line["reply"] = serde_json::from_str(&body).unwrap_or_else(|_| Value::from(body));
            }
            Err(error) => line["error"] = error.cause.message.as_str().into(),
        }
        file.write_all(format!("{line}\n").as_bytes())
    }
}

//! The language model client. It follows no redirects and sends no cookies, so the API key reaches
//! only the configured endpoint.

use std::pin::pin;
use std::time::Duration;

use http::{Request, header};
use http_body_util::Full;

use super::connection::Connection;
use super::dial::Dialer;
use super::error::RequestError;
use super::receive::{RawBody, SizeLimit, receive_body};
use super::request::USER_AGENT;
use super::{CallProgress, create_timeout_error};
use crate::drivers::client::ClientOptions;
use crate::drivers::deadline::Deadline;
use crate::drivers::error::add_context;
use crate::drivers::secrets::{MaskedNames, Vault, VaultError};
use crate::effects::{
    AiCall, AiReply, CallError, CodedError, ErrorKind, HttpReply, Payload, Reply,
};
use crate::formats::llm::{self, ApiConfig, CompletionError, ModelRequest, ModelResponse};
use crate::util::limits::Limits;

impl CodedError for CompletionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Ai
    }
}

pub struct ModelClient {
    dialer: Dialer,
    size_limit: SizeLimit,
}

impl ModelClient {
    pub fn new(options: ClientOptions, limits: &Limits) -> Self {
        Self { dialer: Dialer::new(options), size_limit: SizeLimit::new(limits, false) }
    }

    /// Makes one attempt. Returns a response for any status. Neither it nor an error is redacted.
    pub async fn send(
        &self,
        config: &ApiConfig,
        model_request: &ModelRequest<'_>,
        timeout: Duration,
    ) -> Result<ModelResponse, CallError> {
        let mut progress = CallProgress { is_connecting: true, ..CallProgress::default() };
        let result =
            Deadline::new(timeout).run(pin!(self.post(config, model_request, &mut progress))).await;
        result.unwrap_or_else(|| Err(create_timeout_error(timeout, &progress))).map_err(|cause| {
            let host = config.url.host_str().unwrap_or_default();
            let error = CallError::not_sent(add_context(cause, host, [("host", host.to_owned())]));
            CallError { may_have_taken_effect: !progress.is_connecting, ..error }
        })
    }

    async fn post(
        &self,
        config: &ApiConfig,
        model_request: &ModelRequest<'_>,
        progress: &mut CallProgress,
    ) -> Result<ModelResponse, RequestError> {
        let (url, body) = (&config.url, model_request.build_body().to_string());
        let request = Request::post("/")
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT_ENCODING, "identity")
            .header(header::CONTENT_LENGTH, body.len());
        let headers = model_request.headers().map(|(name, value)| (name, value.to_owned()));
        let request = (headers.chain(config.headers()))
            .fold(request, |request, (name, value)| request.header(name, value))
            .body(Full::from(body))
            .map_err(|error| RequestError::InvalidModelRequest { reason: error.to_string() })?;
        let (mut connection, mut response) = loop {
            progress.is_connecting = true;
            let mut connection = Connection::open(url, self.dialer.dial(url).await?).await?;
            progress.is_connecting = false;
            let mut request = request.clone();
            connection.set_request_target(&mut request, url)?;
            match connection.send(request).await {
                Ok(response) => break (connection, response),
                Err(send_error) if send_error.requires_http1 => self.dialer.disable_http2(url),
                Err(send_error) => return Err(send_error.to_request_error()),
            }
        };
        let RawBody::Memory(body) =
            receive_body(&mut connection, response.body_mut(), self.size_limit, None).await?
        else {
            unreachable!("only downloads are written to a file");
        };
        Ok(ModelResponse {
            status: response.status().as_u16(),
            headers: response.headers().into(),
            body,
        })
    }

    /// Performs the call of an `ai` step and returns its redacted response or error.
    pub(super) async fn perform_call(
        &self,
        call: &AiCall,
        timeout: Duration,
        vault: &Vault,
    ) -> Result<Reply, CallError> {
        let result = self.request_completion(call, timeout, vault).await;
        result
            .map_err(|error| CallError { cause: vault.redact_error(*error.cause).into(), ..error })
    }

    async fn request_completion(
        &self,
        call: &AiCall,
        timeout: Duration,
        vault: &Vault,
    ) -> Result<Reply, CallError> {
        let config = vault
            .model_api_config()
            .ok_or_else(|| CallError::not_sent(VaultError::ApiKeyMissing))?;
        let prompt =
            call.prompt.resolve(|_, _| Err(CallError::not_sent(VaultError::SecretInPrompt)))?;
        let model_request = ModelRequest {
            model: call.model.as_deref().unwrap_or(llm::DEFAULT_MODEL),
            system: None,
            prompt: &prompt,
            schema: call.schema.as_ref(),
            effort: None,
            allows_fallbacks: false,
        };
        let response = self.send(config, &model_request, timeout).await?;
        let mut masked = MaskedNames::default();
        match response.parse_completion() {
            Ok(mut completion) => {
                for text in [&mut completion.text, &mut completion.model] {
                    *text = vault.redact_text(text, &mut masked).into_owned();
                }
                Ok(Reply::Ai(AiReply { response: completion, masked_secrets: masked.names() }))
            }
            Err(error) if response.status >= 400 => {
                let reason = vault.redact_text(&error.to_string(), &mut masked).into_owned();
                // Other headers identify the account, and journals are committed to version
                // control.
                let mut headers = response.headers;
                headers.retain(|name, _| name.starts_with("retry-after"));
                vault.redact_headers(&mut headers, &mut masked);
                Ok(Reply::Http(HttpReply {
                    rejection: None,
                    first_redirect: None,
                    status: response.status,
                    url: None,
                    headers,
                    body: Payload::new(reason),
                    is_binary: false,
                    is_redirected: false,
                    route: None,
                    masked_secrets: masked.names(),
                    session_changes: Vec::new(),
                }))
            }
            Err(error) => Err(CallError::in_flight(error)),
        }
    }
}

//! The client that sends replayed requests to one running build.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};

use super::error::SendError;
use crate::drivers::client::{Client, ClientOptions, build_client};
use crate::formats::http::Headers;
use crate::traffic::client::{MAX_BODY_BYTES, ServiceUrl, build_header_map};
use crate::traffic::snapshot::SkipReason;

pub struct ServiceClient<'a> {
    pub url: &'a ServiceUrl,
    client: Client<Full<Bytes>>,
    timeout: Duration,
}

pub struct ServiceResponse {
    pub status: u16,
    pub headers: Headers,
    pub body: Bytes,
    pub latency_ms: u64,
}

impl<'a> ServiceClient<'a> {
    pub fn new(url: &'a ServiceUrl, timeout: Duration, client_options: ClientOptions) -> Self {
        Self { url, client: build_client(false, client_options), timeout }
    }

    /// Sends the request once, without retries.
    pub async fn send_request(
        &self,
        method: &str,
        path: &str,
        headers: &Headers,
        body: Vec<u8>,
    ) -> Result<ServiceResponse, SendError> {
        let to_invalid_error = |part| SendError::Skipped(format!("its {part} is invalid").into());
        let is_empty = body.is_empty();
        let mut request = http::Request::new(Full::new(Bytes::from(body)));
        let method = method.to_ascii_uppercase().parse().ok();
        *request.method_mut() = method
            .filter(|it| it != http::Method::CONNECT)
            .ok_or_else(|| to_invalid_error("method"))?;
        *request.uri_mut() = self.url.build_uri(path).ok_or_else(|| to_invalid_error("path"))?;
        *request.headers_mut() = build_header_map(headers.iter());
        if is_empty && matches!(request.method().as_str(), "POST" | "PUT" | "PATCH") {
            // Many servers respond with 411 if `Content-Length` is missing.
            request.headers_mut().insert(http::header::CONTENT_LENGTH, 0.into());
        }

        let started = Instant::now();
        let exchange = async {
            let response = self.client.request(request).await;
            let (head, body) = response
                .map_err(|error| SendError::Transport { source: error.into() })?
                .into_parts();
            let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
            let body = body.map_err(|error| match error.is::<LengthLimitError>() {
                true => SendError::Skipped(SkipReason::too_large("the response")),
                false => SendError::Transport { source: error },
            })?;
            Ok(ServiceResponse {
                status: head.status.as_u16(),
                headers: (&head.headers).into(),
                body: body.to_bytes(),
                latency_ms: started.elapsed().as_millis() as u64,
            })
        };
        let result = tokio::time::timeout(self.timeout, exchange).await;
        result.unwrap_or_else(|_| Err(SendError::Timeout { timeout_ms: self.timeout.as_millis() }))
    }
}

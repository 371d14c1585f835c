//! The network driver for http and `ai` steps.

mod body;
mod connection;

mod cookies;
mod dial;
mod error;
mod model_client;
mod receive;
mod redirect;
mod request;
mod response;

use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use connection::{Connection, ConnectionPool};
use cookies::{CookieJar, CookiePair};
use dial::Dialer;
use error::RequestError;
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
pub use model_client::ModelClient;
use receive::{SizeLimit, receive_body};
use request::OutgoingRequest;
use response::RawResponse;
use serde::Deserialize;
use url::Url;

use crate::drivers::browser::BrowserDriver;
use crate::drivers::client::ClientOptions;
use crate::drivers::deadline::Deadline;
use crate::drivers::error::{ResourceError, add_context};
use crate::drivers::secrets::{Vault, build_cookies_object};
use crate::effects::{
    AiCall, CallContext, CallError, CallFuture, HttpCall, HttpReply, Net, Reply, SessionKey,
};
use crate::formats::http::decode_header_value;
use crate::util::limits::Limits;
use crate::util::value::Value;

const MAX_IDLE_BEFORE_READ: Duration = Duration::from_secs(30);
/// Servers close idle connections after a second or more. A write that races with the close would
/// be in doubt, so writes reuse only connections that were idle for much less.
const MAX_IDLE_BEFORE_WRITE: Duration = Duration::from_millis(500);

/// The `[http]` table of the settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    /// A PEM file of CAs to trust in addition to the system's, relative to the project root.
    pub ca_file: Option<PathBuf>,
}

pub struct NetOptions {
    pub run_id: String,
    pub client: ClientOptions,
    pub limits: Limits,
}

pub struct NetDriver {
    options: NetOptions,
    vault: Rc<Vault>,
    browser: Rc<BrowserDriver>,
    temp_directory: PathBuf,
    dialer: Dialer,
    model_client: ModelClient,
    pool: ConnectionPool,
    jar: CookieJar,
}

/// The progress of a call. Stored outside the call's future, which is dropped on timeout.
#[derive(Default)]
struct CallProgress {
    /// Whether any request may have reached a server.
    may_have_arrived: bool,
    is_connecting: bool,
    redirect_count: u64,
    route: Option<String>,
    first_redirect: Option<String>,
    session_changes: Vec<SessionKey>,
}

impl Net for NetDriver {
    fn send<'a>(
        &'a self,
        call: &'a HttpCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, HttpReply> {
        Box::pin(async move {
            let mut progress = CallProgress::default();
            let size_limit = SizeLimit::new(&self.options.limits, call.download);
            let deadline = Deadline::new(context.timeout);
            let result = deadline
                .run(pin!(self.fetch(call, context, size_limit, &deadline, &mut progress)))
                .await;
            let raw =
                result.unwrap_or_else(|| Err(create_timeout_error(context.timeout, &progress)));
            match raw.and_then(|raw| {
                response::redact_response(raw, call, size_limit, &self.temp_directory, &self.vault)
            }) {
                Ok(reply) => {
                    let CallProgress { route, first_redirect, session_changes, .. } = progress;
                    Ok(HttpReply { route, first_redirect, session_changes, ..reply })
                }
                Err(error) => Err(self.build_call_error(call, error, &progress)),
            }
        })
    }

    fn query_model<'a>(
        &'a self,
        call: &'a AiCall,
        context: CallContext<'a>,
    ) -> CallFuture<'a, Reply> {
        Box::pin(self.model_client.perform_call(call, context.timeout, &self.vault))
    }
}

impl NetDriver {
    pub fn new(options: NetOptions, vault: Rc<Vault>, browser: Rc<BrowserDriver>) -> Self {
        let model_client = ModelClient::new(options.client.clone(), &options.limits);
        let dialer = Dialer::new(options.client.clone());
        let temp_directory = options.client.environment.temp_directory();
        Self {
            options,
            vault,
            browser,
            temp_directory,
            dialer,
            model_client,
            pool: ConnectionPool::default(),
            jar: CookieJar::default(),
        }
    }

    async fn fetch(
        &self,
        call: &HttpCall,
        context: CallContext<'_>,
        size_limit: SizeLimit,
        deadline: &Deadline,
        progress: &mut CallProgress,
    ) -> Result<RawResponse, RequestError> {
        let mut request =
            OutgoingRequest::prepare(call, context, &self.vault, &self.options.run_id)?;
        // Read before the loop, since a redirect may drop the body.
        let is_login_response = request.body_has_secret;
        loop {
            let cookies = cookies::build_header(
                &self.collect_cookies(call, &request, &progress.session_changes).await?,
            )?;
            let (mut connection, mut response) =
                self.send_request(call, &request, cookies.as_ref(), progress).await?;
            self.jar.store(&request.url, response.headers(), &mut progress.session_changes);
            let (status, headers) = (response.status(), response.headers().into());
            let Some(location) = redirect::get_location(&response, &call.accepted_redirects) else {
                let download = call.download.then_some((deadline, &*self.temp_directory));
                let body = receive_body(&mut connection, response.body_mut(), size_limit, download)
                    .await?;
                self.pool.put(connection);
                let cookies = self
                    .collect_cookies_for_capture(call, &request, &progress.session_changes)
                    .await?;
                return Ok(RawResponse {
                    status: status.as_u16(),
                    url: request.url,
                    is_redirected: progress.redirect_count > 0,
                    headers,
                    body,
                    is_login_response,
                    cookies,
                });
            };
            self.vault.register_headers(&headers);
            let limit = self.options.limits.redirects;
            if progress.redirect_count >= limit {
                let subject = "the number of redirects";
                return Err(
                    ResourceError::LimitExceeded { subject, setting: "redirects", limit }.into()
                );
            }
            redirect::follow_redirect(&mut request, status, location, &self.vault)?;
            progress.redirect_count += 1;
            progress
                .first_redirect
                .get_or_insert_with(|| self.vault.redact_known_secrets(request.url.as_str()));
            progress.route = Some(
                self.vault.redact_message(&crate::formats::http::get_route_pattern(&request.url)),
            );
            if connection.discard_buffered_body(response.body_mut()) {
                self.pool.put(connection);
            }
        }
    }

    /// Sends one request. Retries only if that cannot repeat an effect.
    async fn send_request(
        &self,
        call: &HttpCall,
        outgoing: &OutgoingRequest,
        cookies: Option<&HeaderValue>,
        progress: &mut CallProgress,
    ) -> Result<(Connection, Response<Incoming>), RequestError> {
        let is_read = outgoing.is_read();
        let max_idle = if is_read { MAX_IDLE_BEFORE_READ } else { MAX_IDLE_BEFORE_WRITE };
        let mut idle = self.pool.take(&outgoing.url, max_idle);
        loop {
            let is_reused = idle.is_some();
            let mut connection = match idle.take() {
                Some(connection) => connection,
                // Boxed, so that its large state does not increase the size of every call's future.
                None => Box::pin(self.connect(&outgoing.url, progress)).await?,
            };
            let mut request = Request::new(Full::new(outgoing.body.clone()));
            *request.method_mut() = outgoing.method.clone();
            *request.headers_mut() = outgoing.build_headers(cookies, call.download);
            connection.set_request_target(&mut request, &outgoing.url)?;
            let may_have_arrived_earlier = std::mem::replace(&mut progress.may_have_arrived, true);
            let send_error = match connection.send(request).await {
                Ok(response) => return Ok((connection, response)),
                Err(send_error) => send_error,
            };
            progress.may_have_arrived = may_have_arrived_earlier || send_error.may_have_arrived;
            if send_error.requires_http1 {
                self.dialer.disable_http2(&outgoing.url);
                self.pool.remove_http2(&outgoing.url);
                continue;
            }
            // The server may have closed the idle connection while the request was in flight.
            let is_safe_to_retry =
                !send_error.may_have_arrived || (is_read && !send_error.error.is_parse());
            if !(is_reused && is_safe_to_retry) {
                return Err(send_error.to_request_error());
            }
        }
    }

    async fn connect(
        &self,
        url: &Url,
        progress: &mut CallProgress,
    ) -> Result<Connection, RequestError> {
        tracing::debug!(is_tls = url.scheme() == "https", "opening a connection");
        progress.is_connecting = true;
        let connection = Connection::open(url, self.dialer.dial(url).await?).await?;
        progress.is_connecting = false;
        Ok(connection)
    }

    /// Cookies from the step's `cookie` header come first and override stored cookies of the same
    /// name.
    async fn collect_cookies(
        &self,
        call: &HttpCall,
        request: &OutgoingRequest,
        set_by_call: &[SessionKey],
    ) -> Result<Vec<CookiePair>, RequestError> {
        let explicit_header =
            request.headers.get(header::COOKIE).map_or(&[][..], HeaderValue::as_bytes);
        let mut pairs = cookies::split_header(explicit_header);
        let is_included =
            |name: &str| !call.browser_cookies || set_by_call.iter().any(|key| key.name == name);
        cookies::add_missing_pairs(&mut pairs, self.jar.get_pairs(&request.url, is_included));
        if call.browser_cookies
            && let Some(header) = self.browser.get_cookie_header(&request.url).await?
        {
            cookies::add_missing_pairs(&mut pairs, cookies::split_header(&header));
        }
        Ok(pairs)
    }

    async fn collect_cookies_for_capture(
        &self,
        call: &HttpCall,
        request: &OutgoingRequest,
        set_by_call: &[SessionKey],
    ) -> Result<Value, RequestError> {
        if call.capture.is_empty() {
            return Ok(Value::Null);
        }
        let pairs = self.collect_cookies(call, request, set_by_call).await?;
        let pairs: Vec<_> = pairs.iter().map(|pair| decode_header_value(pair)).collect();
        Ok(build_cookies_object(pairs.iter().filter_map(|pair| pair.split_once('='))))
    }

    /// The message shows the journaled URL of `call`, since a redirect target may be secret or
    /// nondeterministic.
    fn build_call_error(
        &self,
        call: &HttpCall,
        error: RequestError,
        progress: &CallProgress,
    ) -> CallError {
        let suffix = if progress.redirect_count > 0 { ", after a redirect" } else { "" };
        let (method, url) = (call.method.clone(), call.display_url());
        let prefix = format!("{method} {url}{suffix}");
        let cause = add_context(
            self.vault.redact_error(error),
            &prefix,
            [("method", method), ("url", url)],
        );
        CallError { may_have_taken_effect: progress.may_have_arrived, ..CallError::not_sent(cause) }
    }
}

fn create_timeout_error(timeout: Duration, progress: &CallProgress) -> RequestError {
    match progress.is_connecting {
        true => RequestError::ConnectTimeout { timeout },
        false => RequestError::ResponseTimeout { timeout },
    }
}

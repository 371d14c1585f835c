//! Builds the HTTP request for a call, resolving its secret references.

use bytes::Bytes;
use data_encoding::BASE64;
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, Method};
use url::Url;

use super::body;
use super::error::RequestError;
use crate::drivers::secrets::Vault;
use crate::effects::{AllowedHosts, Auth, CallContext, HttpCall, SecretName, SecretTemplate};
use crate::formats::http::{decode_header_value, take_credentials};

pub const USER_AGENT: &str = concat!("browserflow/", env!("CARGO_PKG_VERSION"));
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// One request of a call: the initial request, or one that follows a redirect.
pub struct OutgoingRequest {
    pub method: Method,
    /// Whether the call is a write, whatever the method of this request.
    pub is_write: bool,
    /// Whether a redirect has replaced the call's method with GET.
    pub is_follow_up: bool,
    /// Has no user name or password.
    pub url: Url,
    /// The call's explicit headers, without defaults and stored cookies.
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The headers whose value is derived from a secret.
    pub secret_headers: Vec<HeaderName>,
    pub body_has_secret: bool,
    /// The name of each secret that the call references.
    pub secret_names: Vec<Box<SecretName>>,
}

/// Resolves secret references for a request to `url`, and records their names.
pub struct SecretResolver<'a> {
    vault: &'a Vault,
    url: &'a Url,
    allowed_hosts: &'a [AllowedHosts],
    secret_names: Vec<Box<SecretName>>,
}

impl SecretResolver<'_> {
    pub fn resolve(&mut self, text: &SecretTemplate) -> Result<String, RequestError> {
        self.resolve_escaped(text, Ok)
    }

    pub fn resolve_escaped(
        &mut self,
        text: &SecretTemplate,
        mut escape: impl FnMut(String) -> Result<String, RequestError>,
    ) -> Result<String, RequestError> {
        text.resolve(|secret, _| {
            self.secret_names.push(secret.secret_name.to_owned());
            escape(self.vault.resolve_secret(secret, self.url, self.allowed_hosts)?)
        })
    }
}

impl OutgoingRequest {
    pub fn prepare(
        call: &HttpCall,
        context: CallContext,
        vault: &Vault,
        run_id: &str,
    ) -> Result<Self, RequestError> {
        let allowed_hosts = context.allowed_hosts;
        let mut url = vault.resolve_url(&call.url, allowed_hosts)?;
        if !is_http(&url) {
            return Err(RequestError::UnsupportedUrlScheme);
        }
        let method =
            Method::from_bytes(call.method.as_bytes()).map_err(|_| RequestError::InvalidMethod)?;
        let mut headers = HeaderMap::new();
        if let Some(credentials) = take_credentials(&mut url) {
            set_header(
                &mut headers,
                header::AUTHORIZATION,
                encode_basic_auth(&credentials.join(&b':')),
            )?;
        }
        let secret_names = call.url.secrets().map(|secret| secret.secret_name.to_owned()).collect();
        let mut resolver = SecretResolver { vault, url: &url, allowed_hosts, secret_names };

        let mut secret_headers = Vec::new();
        for (name, text) in &call.headers {
            let name = parse_header_name(name)?;
            if text.secrets().next().is_some() {
                secret_headers.push(name.clone());
            }
            // These are derived from the body. A wrong value would truncate it or stall the server.
            if name != header::CONTENT_LENGTH && name != header::TRANSFER_ENCODING {
                set_header(&mut headers, name, resolver.resolve(text)?)?;
            }
        }
        if let Some(auth) = &call.auth {
            set_header(
                &mut headers,
                header::AUTHORIZATION,
                build_authorization(auth, &mut resolver)?,
            )?;
        }

        let secret_count_before_body = resolver.secret_names.len();
        let mut body = Bytes::new();
        if let Some(call_body) = &call.body {
            let explicit_type =
                headers.get(header::CONTENT_TYPE).map(|it| decode_header_value(it.as_bytes()));
            let encoded = body::encode_body(call_body, explicit_type.as_deref(), &mut resolver)?;
            set_header(&mut headers, header::CONTENT_TYPE, encoded.content_type)?;
            body = encoded.bytes;
        }
        let secret_names = resolver.secret_names;
        if let Some(sign) = &call.sign {
            let name = parse_header_name(&sign.header)?;
            secret_headers.push(name.clone());
            set_header(&mut headers, name, vault.sign_body(sign, &body, &url, allowed_hosts)?)?;
        }
        if context.is_idempotent && !headers.contains_key(IDEMPOTENCY_KEY) {
            set_header(&mut headers, IDEMPOTENCY_KEY, derive_idempotency_key(run_id, context))?;
        }
        let body_has_secret = secret_names.len() > secret_count_before_body;
        Ok(Self {
            method,
            is_write: context.is_write,
            is_follow_up: false,
            url,
            headers,
            body,
            secret_headers,
            body_has_secret,
            secret_names,
        })
    }

    /// Whether the request is safe to send twice.
    pub fn is_read(&self) -> bool {
        !self.is_write && self.method.is_safe()
    }

    /// Returns the headers to send, except those that the connection adds.
    pub fn build_headers(&self, cookies: Option<&HeaderValue>, is_download: bool) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(self.headers.len() + 6);
        // A download or range request needs the exact bytes that the server stores.
        let codings = match is_download || self.headers.contains_key(header::RANGE) {
            true => const { HeaderValue::from_static("identity") },
            false => const { HeaderValue::from_static("gzip, deflate, br, zstd") },
        };
        headers.insert(header::USER_AGENT, const { HeaderValue::from_static(USER_AGENT) });
        headers.insert(header::ACCEPT, const { HeaderValue::from_static("*/*") });
        headers.insert(header::ACCEPT_ENCODING, codings);
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        if let Some(cookies) = cookies {
            headers.insert(header::COOKIE, cookies.clone());
        }
        if !self.body.is_empty()
            || matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
        {
            headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        }
        headers
    }
}

pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn build_authorization(
    auth: &Auth<SecretTemplate>,
    resolver: &mut SecretResolver,
) -> Result<String, RequestError> {
    Ok(match auth {
        Auth::Bearer(token) => format!("Bearer {}", resolver.resolve(token)?),
        Auth::Basic { user, password } => encode_basic_auth(
            format!("{}:{}", resolver.resolve(user)?, resolver.resolve(password)?).as_bytes(),
        ),
    })
}

pub fn encode_basic_auth(credentials: &[u8]) -> String {
    format!("Basic {}", BASE64.encode(credentials))
}

/// Formats the key as a UUID, since some services accept nothing else.
fn derive_idempotency_key(run_id: &str, context: CallContext) -> String {
    let mut bytes = [0; 16];
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{run_id}\n{}", context.step).as_bytes());
    if context.key_generation > 0 {
        hasher.update(format!("\n{}", context.key_generation).as_bytes());
    }
    hasher.finalize_xof().fill(&mut bytes);
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

fn parse_header_name(name: &str) -> Result<HeaderName, RequestError> {
    HeaderName::try_from(name)
        .map_err(|_| RequestError::InvalidHeaderName { name: name.to_owned() })
}

fn set_header(
    headers: &mut HeaderMap,
    name: HeaderName,
    value: String,
) -> Result<(), RequestError> {
    let value = HeaderValue::try_from(value.into_bytes())
        .map_err(|_| RequestError::InvalidHeaderValue { name: name.to_string() })?;
    headers.try_insert(name, value).map_err(|_| RequestError::TooManyHeaders)?;
    Ok(())
}

//! The vault: the only owner of a run's secret values.

mod capture;
mod error;
pub mod keyring;
mod providers;
pub mod totp;

use std::borrow::Cow;
use std::cell::RefCell;
use std::convert::Infallible;
use std::io::{self, BufRead, Write};
use std::path::Path;

pub use capture::build_cookies_object;
use data_encoding::{BASE64, HEXLOWER};
pub use error::{SecretError, VaultError};
use foldhash::HashMap;
use percent_encoding::utf8_percent_encode;
pub use providers::{SecretSource, get_variable_name, read_secret_value};
use ring::hmac;
use url::{Position, Url};

use crate::effects::{
    AllowedHosts, Capture, SecretName, SecretRef, SecretTemplate, SignatureEncoding,
    SigningOptions, StepError, hosts,
};
use crate::formats::http::Headers;
use crate::formats::llm::ApiConfig;
pub use crate::redact::{MaskedNames, StreamScrubber};
use crate::redact::{Scrubber, URL_RESERVED, may_occur_by_chance};
use crate::util::environment::Environment;
use crate::util::value::Value;

/// Shorter parts of a secret, such as a URL's `/api/v1`, are not treated as secret.
const MIN_SECRET_PART_BYTES: usize = 16;

/// Resolves secrets for outgoing data and redacts them from incoming data.
///
/// For a response, call `register_headers` for each redirect, then `capture_secrets`, then
/// `redact_response`. The `redact_*` methods return `Cow::Borrowed` if there is nothing to redact,
/// and add the name of each mask that they write to `masked`.
#[derive(Default)]
pub struct Vault {
    values: RefCell<HashMap<Box<SecretName>, String>>,
    redactor: RefCell<Scrubber>,
    model_api_config: Option<ApiConfig>,
}

impl Vault {
    /// Resolves every secret in `declared`. The error lists all that are missing.
    pub fn open(
        declared: &[SecretSource],
        project_root: &Path,
        environment: &Environment,
    ) -> Result<Self, SecretError> {
        let vault = Self::default();
        for (secret_name, value) in providers::resolve_secrets(declared, project_root, environment)?
        {
            for part in extract_secret_parts(&value) {
                vault.redactor.borrow_mut().learn_declared(&secret_name, &part);
            }
            vault.values.borrow_mut().insert(SecretName::from_string(secret_name), value);
        }
        Ok(vault)
    }

    /// Loads the API key for `ai` steps and registers it for redaction.
    pub fn load_model_api_key(&mut self, environment: &Environment) -> Result<(), SecretError> {
        let config = ApiConfig::from_environment(environment)
            .map_err(|source| SecretError::ModelApi { source })?;
        self.redactor.get_mut().learn_declared("anthropic_api_key", &config.key);
        self.model_api_config = Some(config);
        Ok(())
    }

    pub fn model_api_config(&self) -> Option<&ApiConfig> {
        self.model_api_config.as_ref()
    }

    /// Whether the secret's value is so short or common that unrelated text may contain it.
    pub fn is_false_positive_prone(&self, secret_name: &str) -> bool {
        self.values
            .borrow()
            .get(SecretName::new(secret_name))
            .is_some_and(|value| may_occur_by_chance(value.as_bytes()))
    }

    /// Returns the value of `secret`, or its current TOTP code, if `allowed_hosts` permits
    /// `destination`.
    pub fn resolve_secret(
        &self,
        secret: SecretRef,
        destination: &Url,
        allowed_hosts: &[AllowedHosts],
    ) -> Result<String, VaultError> {
        hosts::check_host_allowed(allowed_hosts, secret.secret_name, destination)?;
        self.get_value(secret)
    }

    /// Resolves the secret references in `text`, without escaping their values.
    pub fn resolve_text(
        &self,
        text: &SecretTemplate,
        destination: &Url,
        allowed_hosts: &[AllowedHosts],
    ) -> Result<String, VaultError> {
        text.resolve(|secret, _| self.resolve_secret(secret, destination, allowed_hosts))
    }

    /// Resolves the secret references in `url`, if `allowed_hosts` permits the resulting host.
    /// Percent-encodes each secret that is not at the start of `url`.
    pub fn resolve_url(
        &self,
        url: &SecretTemplate,
        allowed_hosts: &[AllowedHosts],
    ) -> Result<Url, VaultError> {
        let resolved = url.resolve(|secret, is_at_start| {
            let value = self.get_value(secret)?;
            Ok::<_, VaultError>(if is_at_start {
                value
            } else {
                utf8_percent_encode(&value, URL_RESERVED).to_string()
            })
        })?;
        let parsed = Url::parse(&resolved).map_err(|error| VaultError::InvalidUrl {
            url: url.to_string(),
            reason: error.to_string(),
        })?;
        url.secrets().try_for_each(|secret| {
            hosts::check_host_allowed(allowed_hosts, secret.secret_name, &parsed)
        })?;
        Ok(parsed)
    }

    /// Returns the signature header value for `body`, including its prefix.
    pub fn sign_body(
        &self,
        sign: &SigningOptions<SecretTemplate>,
        body: &[u8],
        destination: &Url,
        allowed_hosts: &[AllowedHosts],
    ) -> Result<String, VaultError> {
        let key = self.resolve_text(&sign.key, destination, allowed_hosts)?;
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), body);
        let encoding = match sign.encoding {
            SignatureEncoding::Hex => HEXLOWER,
            SignatureEncoding::Base64 => BASE64,
        };
        Ok(format!("{}{}", sign.prefix, encoding.encode(tag.as_ref())))
    }

    /// Sets secrets from a step's `output`, which must not be redacted yet. If one capture fails,
    /// the others are still stored.
    pub fn capture_secrets(&self, captures: &[Capture], output: &Value) -> Result<(), VaultError> {
        let mut result = Ok(());
        for capture in captures {
            match capture::select_value(capture, output) {
                Ok(value) => self.set_secret(&capture.secret_name, value),
                Err(error) => result = result.and(Err(error)),
            }
        }
        result
    }

    /// Sets the value of a secret. Its previous values are still redacted.
    pub fn set_secret(&self, secret_name: &SecretName, value: &str) {
        for part in extract_secret_parts(value) {
            self.redactor.borrow_mut().learn_captured(secret_name.local_name(), &part);
        }
        self.values.borrow_mut().insert(secret_name.to_owned(), value.to_owned());
    }

    /// Registers the tokens in a login response. They are masked as `{secret:token}` unless
    /// captured.
    pub fn register_issued_tokens(&self, json: &[u8]) {
        self.redactor.borrow_mut().learn_login_tokens(json);
    }

    /// Registers `value` to be masked as `{secret:cookie.NAME}`, if it has 16 bytes or more.
    pub fn register_cookie(&self, name: &str, value: &str) {
        self.redactor.borrow_mut().learn_cookie(name, value);
    }

    /// Registers the cookies and credentials of a response that is not redacted, such as a
    /// redirect.
    pub fn register_headers(&self, headers: &Headers) {
        self.redactor.borrow_mut().learn_headers(headers);
    }

    /// Redacts `headers` in place and returns the redacted `body`, which must be decompressed text.
    pub fn redact_response<'a>(
        &self,
        headers: &mut Headers,
        body: &'a [u8],
        masked: &mut MaskedNames,
    ) -> Cow<'a, [u8]> {
        self.register_headers(headers);
        let body = self.redact_body(headers.get("content-type").unwrap_or_default(), body, masked);
        self.redactor.borrow().scrub_headers(headers, masked);
        body
    }

    /// Redacts the headers of a response whose body is binary or streamed.
    pub fn redact_headers(&self, headers: &mut Headers, masked: &mut MaskedNames) {
        self.register_headers(headers);
        self.redactor.borrow().scrub_headers(headers, masked);
    }

    /// Redacts known secrets and well-known fields in JSON (`application/json`), HTML
    /// (`text/html`), a form or other text. JSON stays valid.
    pub fn redact_body<'a>(
        &self,
        content_type: &str,
        body: &'a [u8],
        masked: &mut MaskedNames,
    ) -> Cow<'a, [u8]> {
        self.redactor.borrow_mut().scrub_body(content_type, body, masked)
    }

    /// Like [`Vault::redact_body`], for a URL, a title, HTML or any text of unknown format.
    pub fn redact_text<'a>(&self, text: &'a str, masked: &mut MaskedNames) -> Cow<'a, str> {
        self.redactor.borrow_mut().scrub_text(text, masked)
    }

    /// Redacts known secrets, and credentials that a server added to `url`, such as a signature.
    pub fn redact_redirect_url(&self, url: &Url, masked: &mut MaskedNames) -> String {
        self.redactor.borrow().scrub_url(url.as_str(), masked).into_owned()
    }

    /// Redacts `url`, which was resolved from `template`. Secrets are masked in `template`, since
    /// parsing may have changed their encoding in `url`.
    pub fn redact_request_url(
        &self,
        template: &SecretTemplate,
        url: &Url,
        masked: &mut MaskedNames,
    ) -> String {
        let mut text = url.to_string();
        if template.secrets().next().is_some() {
            let Ok(with_masks) = template.resolve(|secret, _| {
                let suffix = if secret.totp { ".totp" } else { "" };
                Ok::<_, Infallible>(
                    masked.insert(&[secret.secret_name.local_name(), suffix].concat()),
                )
            });
            text = crate::formats::http::remove_userinfo(with_masks);
        }
        String::from_utf8_lossy(&self.redact_file(text.as_bytes(), masked)).into_owned()
    }

    /// Redacts an error message or a hint.
    pub fn redact_message(&self, message: &str) -> String {
        self.redact_text(message, &mut MaskedNames::default()).into_owned()
    }

    /// Redacts the message and parameters of a driver's error.
    pub fn redact_error(&self, error: impl Into<StepError>) -> StepError {
        let mut error = error.into();
        // Registers the credentials that only the context of the whole message identifies.
        self.redact_message(&error.message);
        error.redact(|text| self.redact_message(text));
        error
    }

    /// Redacts known secrets only. Infers none from `text`, so it does not affect later redaction.
    pub fn redact_known_secrets(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_file(text.as_bytes(), &mut MaskedNames::default()))
            .into()
    }

    /// Redacts only known secrets in a local text file. JSON stays valid.
    pub fn redact_file<'a>(&self, content: &'a [u8], masked: &mut MaskedNames) -> Cow<'a, [u8]> {
        self.redactor.borrow_mut().scrub_known_secrets(content, masked)
    }

    /// Redacts literal occurrences of known secrets of eight bytes or more.
    pub fn redact_binary<'a>(&self, content: &'a [u8], masked: &mut MaskedNames) -> Cow<'a, [u8]> {
        self.redactor.borrow().scrub_binary(content, masked)
    }

    /// Copies the text of `reader` to `writer`, redacted, in constant memory.
    pub fn redact_stream(
        &self,
        mut stream: StreamScrubber,
        reader: &mut dyn BufRead,
        writer: &mut dyn Write,
        masked: &mut MaskedNames,
    ) -> io::Result<()> {
        let mut redactor = self.redactor.borrow_mut();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let length = chunk.len();
            writer.write_all(&stream.push(&mut redactor, chunk, masked))?;
            reader.consume(length);
        }
        writer.write_all(&stream.finish(&mut redactor, masked))
    }

    fn get_value(&self, secret: SecretRef) -> Result<String, VaultError> {
        let name = secret.secret_name.local_name();
        let value = self
            .values
            .borrow()
            .get(secret.secret_name)
            .cloned()
            .ok_or_else(|| VaultError::SecretNotCaptured { secret: name.to_owned() })?;
        if !secret.totp {
            return Ok(value);
        }
        let code =
            totp::generate_code(&value, jiff::Timestamp::now().as_second()).map_err(|error| {
                VaultError::InvalidTotpSeed { secret: name.to_owned(), reason: error.to_string() }
            })?;
        self.redactor.borrow_mut().learn_declared(&format!("{name}.totp"), &code);
        Ok(code)
    }
}

/// Returns `value` and those parts of a URL or header that a server may echo separately.
fn extract_secret_parts(value: &str) -> Vec<String> {
    let mut parts = vec![value.to_owned()];
    match Url::parse(value) {
        Ok(url) if url.scheme() == "otpauth" => {
            parts.extend(totp::get_query_parameter(&url, "secret"))
        }
        Ok(url) if url.has_host() => {
            parts.push(url.to_string());
            parts.extend(url.password().map(str::to_owned));
            // Many APIs take their key as the user name.
            let user = Some(url.username()).filter(|user| !user.is_empty());
            let is_key = |user: &&str| url.password().is_none() || is_key_like(user);
            parts.extend(user.filter(is_key).map(str::to_owned));
            let last_segment = url.path().rsplit('/').next().unwrap_or_default();
            let components =
                [&url[Position::BeforePath..Position::AfterQuery], url.path(), last_segment];
            let values = url.query_pairs().map(|(_, value)| value.into_owned());
            let components = components.into_iter().map(str::to_owned).chain(values);
            parts.extend(components.filter(|component| component.len() >= MIN_SECRET_PART_BYTES));
        }
        _ => {
            let scheme = ["Bearer ", "bearer ", "Basic ", "Token "];
            parts.extend(
                scheme.iter().find_map(|scheme| value.strip_prefix(scheme)).map(str::to_owned),
            );
            // Splits `token KEY`, `ID:KEY` and `session=KEY; lang=en`, but not JSON, which also
            // contains non-secret data.
            if !value.starts_with(['{', '[']) {
                let components = value.split([' ', ':', '=', ';', ',', '&', '"']);
                let keys =
                    components.filter(|component| is_key_like(component) && *component != value);
                parts.extend(keys.map(str::to_owned));
            }
        }
    }
    parts
}

fn is_key_like(text: &str) -> bool {
    let is_mixed = text.bytes().skip(1).any(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
    text.len() >= MIN_SECRET_PART_BYTES && is_mixed && !text.contains('@') && !text.contains("%40")
}

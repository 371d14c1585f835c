//! Decompresses, decodes and redacts a response for the journal.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::Path;

use bytes::Bytes;
use url::Url;

use super::error::RequestError;
use super::receive::{RawBody, SizeLimit};
use crate::drivers::secrets::{MaskedNames, StreamScrubber, Vault};
use crate::effects::{Capture, HttpCall, HttpReply, Payload};
use crate::formats::http::{self, Headers, MediaKind};
use crate::util::limits::MIB;
use crate::util::value::{self, Value};

/// The final response of a call, before redaction.
pub struct RawResponse {
    pub status: u16,
    /// Has no user name or password.
    pub url: Url,
    pub is_redirected: bool,
    pub headers: Headers,
    pub body: RawBody,
    /// Whether the request body contained a secret, as a login request does.
    pub is_login_response: bool,
    /// The cookies that the next request to `url` would send. Null if the call has no captures.
    pub cookies: Value,
}

pub fn redact_response(
    raw: RawResponse,
    call: &HttpCall,
    size_limit: SizeLimit,
    temp_directory: &Path,
    vault: &Vault,
) -> Result<HttpReply, RequestError> {
    let RawResponse { status, url, is_redirected, mut headers, body, is_login_response, cookies } =
        raw;
    let mut masked = MaskedNames::default();
    let captures = if status < 400 { &call.capture[..] } else { &[] };
    let (body, is_binary) = match body {
        RawBody::Memory(body) => {
            let coding = headers.get("content-encoding").unwrap_or_default();
            let body = http::decompress(body, coding, size_limit.max_bytes())
                .map_err(|error| RequestError::from_decompress_error(error, size_limit))?;
            let content_type = headers.get("content-type");
            let text =
                is_text(content_type, &body).then(|| http::decode_to_utf8(&body, content_type));
            capture_secrets(captures, &url, &headers, cookies, text.as_ref(), vault)?;
            if let Some(text) = text.as_ref().filter(|_| is_login_response && headers.is_json()) {
                vault.register_issued_tokens(text);
            }
            let is_binary = text.is_none();
            let body = match text {
                Some(text) => redact_text_body(&body, text, &mut headers, vault, &mut masked),
                None => {
                    vault.redact_headers(&mut headers, &mut masked);
                    // A flow sees only the size and digest of a binary body, so masking cannot
                    // affect it.
                    match vault.redact_binary(&body, &mut masked) {
                        Cow::Owned(redacted) => redacted.into(),
                        Cow::Borrowed(_) => body,
                    }
                }
            };
            (Payload::new(body), is_binary)
        }
        RawBody::File(file) => {
            capture_secrets(captures, &url, &headers, cookies, None, vault)?;
            vault.register_headers(&headers);
            let file = decompress_download(file, &headers, size_limit, temp_directory)?;
            let result = redact_download(
                file,
                headers.get("content-type"),
                temp_directory,
                vault,
                &mut masked,
            );
            vault.redact_headers(&mut headers, &mut masked);
            result.map_err(RequestError::from_temp_file_error)?
        }
    };
    let url = match is_redirected {
        true => vault.redact_redirect_url(&url, &mut masked),
        false => vault.redact_request_url(&call.url, &url, &mut masked),
    };
    let masked = masked.names();
    Ok(HttpReply {
        rejection: None,
        first_redirect: None,
        status,
        url: Some(url),
        headers,
        body,
        is_binary,
        is_redirected,
        route: None,
        masked_secrets: masked,
        session_changes: Vec::new(),
    })
}

fn is_text(content_type: Option<&str>, body: &[u8]) -> bool {
    match MediaKind::detect(content_type, body) {
        MediaKind::Multipart => MediaKind::detect(None, body).is_text(),
        kind => kind.is_text(),
    }
}

fn capture_secrets(
    captures: &[Capture],
    url: &Url,
    headers: &Headers,
    cookies: Value,
    text: Option<&Bytes>,
    vault: &Vault,
) -> Result<(), RequestError> {
    if captures.is_empty() {
        return Ok(());
    }
    let body = text.map_or(Value::Null, |text| {
        let json = headers.is_json().then(|| value::parse(text).ok()).flatten();
        json.unwrap_or_else(|| Value::utf8_str(text.clone()))
    });

    let output = value::new_object([
        ("url", value::new_string(url.as_str())),
        ("headers", headers.to_value()),
        ("body", body),
        ("cookies", cookies),
    ]);
    Ok(vault.capture_secrets(captures, &output)?)
}

/// `text` is `body` decoded to UTF-8.
fn redact_text_body(
    body: &Bytes,
    mut text: Bytes,
    headers: &mut Headers,
    vault: &Vault,
    masked: &mut MaskedNames,
) -> Bytes {
    // A server may echo the request's bytes unchanged in a page that has another encoding.
    if text.len() != body.len()
        && let Cow::Owned(body) = vault.redact_file(body, masked)
    {
        text = http::decode_to_utf8(&body.into(), headers.get("content-type"));
    }
    match vault.redact_response(headers, &text, masked) {
        Cow::Owned(redacted) => redacted.into(),
        Cow::Borrowed(_) => text,
    }
}

fn decompress_download(
    file: File,
    headers: &Headers,
    size_limit: SizeLimit,
    temp_directory: &Path,
) -> Result<File, RequestError> {
    let coding = headers.get("content-encoding").unwrap_or_default();
    // Some servers label a `.gz` file as gzip in both headers. Such a download stays compressed.
    let is_archive = headers.get("content-type").is_some_and(|kind| kind.ends_with("gzip"));
    if !http::is_compressed(coding) || (is_archive && coding.ends_with("gzip")) {
        return Ok(file);
    }
    let mut decompressed =
        tempfile::tempfile_in(temp_directory).map_err(RequestError::from_temp_file_error)?;
    http::decompress_to(BufReader::new(file), coding, size_limit.max_bytes(), &mut decompressed)
        .map_err(|error| RequestError::from_decompress_error(error, size_limit))?;
    decompressed.rewind().map_err(RequestError::from_temp_file_error)?;
    Ok(decompressed)
}

/// Returns the payload and whether it is binary.
fn redact_download(
    file: File,
    content_type: Option<&str>,
    temp_directory: &Path,
    vault: &Vault,
    masked: &mut MaskedNames,
) -> io::Result<(Payload, bool)> {
    let is_small = file.metadata()?.len() <= MIB;
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let prefix = reader.fill_buf()?;
    let is_binary = !is_text(content_type, prefix);
    let scrubber = match MediaKind::detect(content_type, prefix) {
        _ if is_binary => None,
        MediaKind::Json | MediaKind::Form => content_type.map(StreamScrubber::for_response),
        // In a document or source file, `password = ...` is content that must not change.
        _ => Some(StreamScrubber::for_file()),
    };
    let copy = |writer: &mut dyn Write| match scrubber {
        Some(scrubber) => vault.redact_stream(scrubber, &mut reader, writer, masked),
        None => io::copy(&mut reader, writer).map(drop),
    };
    let payload = if is_small {
        let mut bytes = Vec::new();
        copy(&mut bytes)?;
        Payload::new(bytes)
    } else {
        let mut temp_file =
            tempfile::Builder::new().prefix("browserflow-").tempfile_in(temp_directory)?;
        copy(&mut temp_file)?;
        Payload::from_file(temp_file.into_temp_path())?
    };
    Ok((payload, is_binary))
}

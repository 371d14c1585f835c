//! Converts the HTTP calls in a flow's journal to exchanges.

use std::convert::Infallible;
use std::path::Path;

use super::{ImportedTraffic, InputError};
use crate::effects::{Call, HttpCall, HttpReply, Reply, RequestBody, SecretTemplate};
use crate::formats::http::detect_body_encoding;
use crate::journal::{self, CallRecord, Journal, StepKind};
use crate::redact::REDACTED;
use crate::traffic::record::mask::encode_text;
use crate::traffic::snapshot::{self, Exchange, Request, Response};
use crate::util::environment::Environment;

pub fn read_journal(
    path: &Path,
    capture: &mut ImportedTraffic,
    environment: &Environment,
) -> Result<(), InputError> {
    let journal = journal::file::read(path, environment)?;
    for (key, record) in &journal.calls {
        if journal.steps[record.step_index].kind != StepKind::Http {
            continue;
        }
        let Call::Http(call) = journal.load_without_blobs(&record.last_attempt.request)? else {
            continue;
        };
        let response = convert_response(path, &journal, record)?;
        let skipped = match &response {
            _ if matches!(call.body, Some(RequestBody::Multipart(_))) => {
                Some("a journal does not store the bytes of a multipart request")
            }
            _ if matches!(call.body, Some(RequestBody::File { .. })) => {
                Some("a request whose body is a file is not imported from a journal")
            }
            _ if record.is_write && matches!(&*call.method, "GET" | "HEAD" | "OPTIONS") => {
                Some("the flow marks it as a write, although its method is safe")
            }
            Err(reason) => Some(*reason),
            Ok(_) => None,
        };
        let exchange = Exchange {
            id: key.to_string(),
            recorded_at_ms: journal.run.started_unix_ms as u64 + record.last_attempt.ended_ms,
            request: convert_request(&call),
            response: response.unwrap_or_default(),
            skipped: skipped.map(Into::into),
            ..Exchange::default()
        };
        capture.add_exchange(&mask_secret_references(&call.url), exchange)?;
    }
    Ok(())
}

fn convert_request(call: &HttpCall) -> Request {
    let mut request = Request { method: call.method.clone(), ..Request::default() };
    let headers = &mut request.headers;
    *headers =
        call.headers.iter().map(|(name, value)| (name, mask_secret_references(value))).collect();
    headers.insert_if_absent("accept", "*/*");
    let secret_headers = (call.auth.as_ref().map(|_| "authorization".to_owned()))
        .into_iter()
        .chain(call.sign.as_ref().map(|sign| sign.header.to_ascii_lowercase()));
    secret_headers.for_each(|name| headers.insert(name, REDACTED.to_owned()));
    let (body, default_content_type) = match &call.body {
        Some(RequestBody::Json(json)) => (mask_secret_references(json), "application/json"),
        Some(RequestBody::Text(text)) => {
            (mask_secret_references(text), "text/plain; charset=utf-8")
        }
        Some(RequestBody::Form(fields)) => {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(
                fields.iter().map(|(name, value)| (name, mask_secret_references(value))),
            );
            (form.finish(), "application/x-www-form-urlencoded")
        }
        Some(RequestBody::Multipart(_) | RequestBody::File { .. }) | None => return request,
    };
    headers.insert_if_absent("content-type", default_content_type);
    request.set_body(body.as_bytes());
    request
}

/// The inner error is the reason why the response cannot be compared.
fn convert_response(
    path: &Path,
    journal: &Journal,
    record: &CallRecord,
) -> Result<Result<Response, &'static str>, InputError> {
    let reply =
        record.last_attempt.result.map(|result| journal.load_with_blobs(&result)).transpose();
    let Some(Reply::Http(reply)) = reply? else {
        return Ok(Err("the flow received no response to it"));
    };
    let HttpReply { status, mut headers, body, is_binary, is_redirected, .. } = reply;
    if is_redirected {
        return Ok(Err(
            "the flow followed a redirect, and the journal stores only the last response",
        ));
    }
    if body.size() > crate::traffic::client::MAX_BODY_BYTES as u64 {
        return Ok(Err("its response is too large to compare"));
    }
    let mut body = body
        .bytes()
        .map_err(|source| InputError::JournalBody { path: path.to_owned(), source })?
        .to_vec();
    headers.remove("content-encoding");
    headers.iter_mut().for_each(|(_, value)| {
        *value = mask_secret_references(&SecretTemplate::from_encoded(value.clone()))
    });
    if let Some(text) = str::from_utf8(&body).ok().filter(|_| !is_binary) {
        // The journal stores text as UTF-8, regardless of its content type.
        let encoding = detect_body_encoding(&body, headers.get("content-type"));
        body = encode_text(
            &mask_secret_references(&SecretTemplate::from_encoded(text.to_owned())),
            encoding,
        );
    }
    let body = snapshot::Body::from_wire(&headers, &body);
    Ok(Ok(Response { status, headers, body, latency_ms: 0 }))
}

fn mask_secret_references(text: &SecretTemplate) -> String {
    let Ok(masked) = text.resolve::<Infallible>(|_, _| Ok(REDACTED.to_owned()));
    masked
}

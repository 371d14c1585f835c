//! Masks credentials in HTTP messages before storage, handling compression and charsets.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::formats::http::{
    DecompressError, Headers, MediaKind, decompress_to, detect_body_encoding, get_media_parameter,
    is_compressed,
};
use crate::redact::Masker;
use crate::traffic::client::MAX_BODY_BYTES;
use crate::traffic::snapshot::{Body, Exchange, OutboundCall, Request, Response, SkipReason};

/// Replaces a body that fails to decompress: it cannot be masked, but its start may be readable.
const CORRUPT_BODY_PLACEHOLDER: &[u8] = b"[a corrupt compressed body, which could not be masked]";

/// The decompressed body exceeds `MAX_BODY_BYTES`.
pub struct BodyTooLargeError;

/// Decompresses `body` according to its `Content-Encoding` header.
pub fn decompress_body<'a>(
    headers: &Headers,
    body: &'a [u8],
) -> Result<Cow<'a, [u8]>, DecompressError> {
    match headers.get("content-encoding").filter(|codings| is_compressed(codings)) {
        None => Ok(body.into()),
        Some(codings) => {
            let mut decompressed = Vec::new();
            decompress_to(body, codings, MAX_BODY_BYTES as u64, &mut decompressed)?;
            Ok(decompressed.into())
        }
    }
}

/// Masks `path` and `headers` in place, and returns the masked body, or `body` if it has no
/// secrets.
pub fn mask_request<'a>(
    masker: &Masker,
    path: &mut String,
    headers: &mut Headers,
    body: &'a [u8],
) -> Result<Cow<'a, [u8]>, BodyTooLargeError> {
    mask_message(headers, body, false, |headers, text| {
        let (masked_path, masked) = masker.mask_request(path, headers, text);
        let masked = into_modified_bytes(masked);
        if let Cow::Owned(masked_path) = masked_path {
            *path = masked_path;
        }
        masked
    })
}

/// Masks `headers` in place, and returns the masked and decompressed body.
pub fn mask_response<'a>(
    masker: &Masker,
    headers: &mut Headers,
    body: &'a [u8],
) -> Result<Cow<'a, [u8]>, BodyTooLargeError> {
    mask_message(headers, body, true, |headers, text| {
        into_modified_bytes(masker.mask_response(headers, text))
    })
}

/// Masks the request, the outbound calls and the response, in chronological order.
pub fn mask_exchange(masker: &Masker, exchange: &mut Exchange) {
    let mut is_complete = mask_stored_request(masker, &mut exchange.request);
    for call in exchange.outbound.iter_mut().flatten() {
        is_complete &= mask_call(masker, call);
    }
    is_complete &= mask_stored_response(masker, &mut exchange.response);
    if let Some(first) = &mut exchange.first_response {
        mask_stored_response(masker, first);
    }
    if !is_complete {
        exchange.skipped = Some(SkipReason::too_large("a decompressed body"));
    }
}

/// Masks an outbound call. Returns false if a body was dropped for exceeding the size limit.
pub fn mask_call(masker: &Masker, call: &mut OutboundCall) -> bool {
    let call_request = &mut call.request;
    let masked = mask_request(
        masker,
        &mut call_request.url,
        &mut call_request.headers,
        call_request.body.bytes(),
    )
    .map(into_modified_bytes);
    replace_body(&mut call_request.body, &call_request.headers, masked)
        & mask_stored_response(masker, &mut call.response)
}

fn mask_stored_request(masker: &Masker, stored: &mut Request) -> bool {
    let wire = stored.wire_body().to_owned();
    let masked = mask_request(masker, &mut stored.path, &mut stored.headers, &wire);
    stored.set_body(masked.as_deref().unwrap_or_default());
    masked.is_ok()
}

fn mask_stored_response(masker: &Masker, stored: &mut Response) -> bool {
    let masked =
        mask_response(masker, &mut stored.headers, stored.body.bytes()).map(into_modified_bytes);
    replace_body(&mut stored.body, &stored.headers, masked)
}

fn replace_body(
    body: &mut Body,
    headers: &Headers,
    masked: Result<Option<Vec<u8>>, BodyTooLargeError>,
) -> bool {
    match &masked {
        Ok(None) => {}
        Ok(Some(bytes)) => *body = Body::from_wire(headers, bytes),
        Err(BodyTooLargeError) => *body = Body::Empty,
    }
    masked.is_ok()
}

fn into_modified_bytes(masked: Cow<[u8]>) -> Option<Vec<u8>> {
    match masked {
        Cow::Borrowed(_) => None,
        Cow::Owned(bytes) => Some(bytes),
    }
}

/// Calls `mask` with the decompressed UTF-8 body. `mask` returns a new body if it masked anything.
fn mask_message<'a>(
    headers: &mut Headers,
    body: &'a [u8],
    always_decompress: bool,
    mask: impl FnOnce(&mut Headers, &[u8]) -> Option<Vec<u8>>,
) -> Result<Cow<'a, [u8]>, BodyTooLargeError> {
    let decompressed = match decompress_body(headers, body) {
        Ok(decompressed) => decompressed,
        Err(error) => {
            mask(headers, &[]);
            let is_too_large = matches!(error, DecompressError::TooLarge);
            return if is_too_large {
                Err(BodyTooLargeError)
            } else {
                Ok(CORRUPT_BODY_PLACEHOLDER.to_vec().into())
            };
        }
    };
    let was_compressed = matches!(decompressed, Cow::Owned(_));
    let encoding = detect_text_encoding(headers, &decompressed);
    let masked = match encoding == UTF_8 {
        true => mask(headers, &decompressed),
        false => mask(headers, encoding.decode_without_bom_handling(&decompressed).0.as_bytes())
            .map(|masked| encode_text(&String::from_utf8_lossy(&masked), encoding)),
    };
    let stored = match masked {
        Some(masked) => masked.into(),
        None if always_decompress => decompressed,
        None => return Ok(body.into()),
    };
    if was_compressed {
        headers.remove("content-encoding");
    }
    if let (Cow::Owned(stored), Some(_)) = (&stored, headers.get("content-length")) {
        headers.insert("content-length".into(), stored.len().to_string());
    }
    Ok(stored)
}

/// Returns UTF-8 for a binary body, so that its bytes are searched without transcoding.
fn detect_text_encoding(headers: &Headers, body: &[u8]) -> &'static Encoding {
    let content_type = headers.get("content-type");
    let kind = MediaKind::detect(content_type, body);
    // UTF-16 without a byte order mark is classified as binary.
    let has_charset = content_type.is_some_and(|it| get_media_parameter(it, "charset").is_some());
    match !body.is_empty() && (kind.is_text() || (has_charset && kind == MediaKind::Binary)) {
        true => detect_body_encoding(body, content_type),
        false => UTF_8,
    }
}

/// Encodes `text`. UTF-16 is special-cased because `Encoding::encode` outputs UTF-8 for it.
pub fn encode_text(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        encoding.encode(text).0.into_owned()
    }
}

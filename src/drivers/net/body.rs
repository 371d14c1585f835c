//! Encodes request bodies.

use std::io::Read;

use bytes::Bytes;
use url::form_urlencoded;

use super::error::RequestError;
use super::request::SecretResolver;
use crate::effects::{MultipartPart, RequestBody, SecretTemplate, TemplateSegment};
use crate::formats::http::{BodyEscaper, escape_json};

pub struct EncodedBody {
    pub bytes: Bytes,
    pub content_type: String,
}

/// `explicit_type` is the step's `content-type` header, if any.
pub fn encode_body(
    body: &RequestBody,
    explicit_type: Option<&str>,
    resolver: &mut SecretResolver,
) -> Result<EncodedBody, RequestError> {
    let (text, default_type) = match body {
        RequestBody::Json(json) => {
            (resolver.resolve_escaped(json, |it| Ok(escape_json(&it)))?, "application/json")
        }
        RequestBody::Text(text) => {
            (encode_text_body(text, explicit_type, resolver)?, "text/plain; charset=utf-8")
        }
        RequestBody::Form(fields) => {
            let mut form = form_urlencoded::Serializer::new(String::new());
            for (name, value) in fields {
                form.append_pair(name, &resolver.resolve(value)?);
            }
            (form.finish(), "application/x-www-form-urlencoded")
        }
        RequestBody::File { filename, content } => {
            return Ok(EncodedBody {
                bytes: content.bytes().map_err(RequestError::from_temp_file_error)?,
                content_type: explicit_type
                    .unwrap_or_else(|| guess_media_type(filename))
                    .to_owned(),
            });
        }
        RequestBody::Multipart(parts) => return encode_multipart(parts, explicit_type, resolver),
    };
    Ok(EncodedBody {
        bytes: text.into(),
        content_type: explicit_type.unwrap_or(default_type).to_owned(),
    })
}

/// Escapes each secret for its syntactic context, unless the secret is the entire body.
fn encode_text_body(
    text: &SecretTemplate,
    content_type: Option<&str>,
    resolver: &mut SecretResolver,
) -> Result<String, RequestError> {
    let is_blank =
        |segment| matches!(segment, TemplateSegment::Literal(data) if data.trim().is_empty());
    let is_single_segment = text.segments().skip(1).all(is_blank);
    let mut escaper = BodyEscaper::new(content_type.filter(|_| !is_single_segment));
    let mut escapers = text.segments().filter_map(|segment| match segment {
        TemplateSegment::Literal(data) => {
            escaper.consume_literal(data);
            None
        }
        TemplateSegment::Secret(_) => Some(escaper),
    });
    resolver.resolve_escaped(text, |secret| {
        let escaped = escapers
            .next()
            .and_then(|secret_escaper| secret_escaper.escape(&secret).map(String::from));
        escaped.ok_or(RequestError::UnquotedSecretInJson)
    })
}

fn encode_multipart(
    parts: &[(String, MultipartPart)],
    explicit_type: Option<&str>,
    resolver: &mut SecretResolver,
) -> Result<EncodedBody, RequestError> {
    // The boundary is a digest, which the content cannot contain. Servers echo it, so it is
    // computed from the journaled form of `parts`, without secrets.
    let serialized_parts = serde_json::to_vec(parts).expect("`parts` is serializable");
    let boundary = format!("browserflow{}", &blake3::hash(&serialized_parts).to_hex()[..32]);
    let mut bytes = Vec::new();
    for (name, part) in parts {
        let name = escape_name(name);
        let disposition =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        bytes.extend(disposition.as_bytes());
        match part {
            MultipartPart::Text(text) => {
                bytes.extend(b"\r\n\r\n");
                bytes.extend(resolver.resolve(text)?.as_bytes());
            }
            MultipartPart::File { filename, content_type, content } => {
                let content_type =
                    content_type.as_deref().unwrap_or_else(|| guess_media_type(filename));
                if content_type.contains(['\r', '\n']) {
                    return Err(RequestError::InvalidPartContentType { name });
                }
                let filename = escape_name(filename);
                let file_headers =
                    format!("; filename=\"{filename}\"\r\nContent-Type: {content_type}\r\n\r\n");
                bytes.extend(file_headers.as_bytes());
                // Also reserve space for the closing boundary, to avoid reallocating a large file.
                bytes.reserve(content.size() as usize + 256);
                let read_result =
                    content.reader().and_then(|mut file| file.read_to_end(&mut bytes));
                read_result.map_err(RequestError::from_temp_file_error)?;
            }
        }
        bytes.extend(b"\r\n");
    }
    bytes.extend(format!("--{boundary}--\r\n").as_bytes());
    let essence = explicit_type.and_then(|value| value.split(';').next());
    let content_type = format!("{}; boundary={boundary}", essence.unwrap_or("multipart/form-data"));
    Ok(EncodedBody { bytes: bytes.into(), content_type })
}

fn guess_media_type(filename: &str) -> &'static str {
    mime_guess::from_path(filename).first_raw().unwrap_or("application/octet-stream")
}

/// Escapes a field name or file name as browsers do.
fn escape_name(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}

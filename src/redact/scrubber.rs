//! Redaction for flows: replaces each secret with `{secret:NAME}`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use data_encoding::{HEXLOWER, HEXUPPER};

use super::escapes::Escape;
use super::false_positives;
use super::fields::{self, SensitiveField};
use super::names::{self, Sensitivity, find_well_known_name};
use super::search::find_secrets;
use super::secret_set::{MIN_SUBSTRING_LENGTH, SecretSet};
use super::spans::{self, Label, SecretOrigin, Span};
use super::utf16::Utf16Text;
use crate::formats::http::Headers;

/// Response headers that contain a credential, in addition to those with a well-known name.
const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "proxy-authorization", "x-auth-token"];

/// Query parameters that are credentials if their value looks generated.
const URL_CREDENTIALS: [&str; 4] = ["code", "sig", "signature", "ticket"];

const MIN_LENGTH_FOR_VARIANTS: usize = 16;

/// Collects each NAME for which `{secret:NAME}` was written.
#[derive(Debug, Default)]
pub struct MaskedNames(BTreeSet<Arc<str>>);

impl MaskedNames {
    /// Returns the names in sorted order.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|name| name.to_string()).collect()
    }

    /// Records `name`, and returns its mask.
    pub fn insert(&mut self, name: &str) -> String {
        self.0.insert(name.into());
        format!("{{secret:{name}}}")
    }

    /// Records the label name of `span`, and returns its mask.
    pub(super) fn insert_span(&mut self, span: &Span) -> String {
        self.0.insert(span.label.name.clone());
        format!("{{secret:{}}}", span.label.name)
    }

    pub(super) fn mask_spans<'a>(
        &mut self,
        text: &'a [u8],
        secret_spans: &[Span],
    ) -> Cow<'a, [u8]> {
        spans::replace_spans(text, secret_spans, |span, out| {
            out.extend(self.insert_span(span).bytes())
        })
    }
}

/// Each method returns its input without copying if there is nothing to redact.
#[derive(Default)]
pub struct Scrubber {
    pub(super) secrets: SecretSet,
}

impl Scrubber {
    pub fn learn_declared(&mut self, name: &str, value: &str) {
        self.learn_named(value, build_label(SecretOrigin::Declared, name));
    }

    pub fn learn_captured(&mut self, name: &str, value: &str) {
        self.learn_named(value, build_label(SecretOrigin::Captured, name));
    }

    /// Also learns the case variants and hex encodings of a long `value`, which cannot match by
    /// chance.
    fn learn_named(&mut self, value: &str, label: Label) {
        if value.len() >= MIN_LENGTH_FOR_VARIANTS {
            let [lower, upper] = [HEXLOWER, HEXUPPER].map(|hex| hex.encode(value.as_bytes()));
            for variant in [value.to_lowercase(), value.to_uppercase(), lower, upper] {
                self.secrets.add(variant.as_bytes(), label.clone());
            }
        }
        self.secrets.add(value.as_bytes(), label);
    }

    pub fn learn_cookie(&mut self, name: &str, value: &str) {
        let value = value.trim_matches('"');
        if false_positives::is_credential_cookie(value.as_bytes()) {
            self.secrets.add(value.as_bytes(), build_cookie_label(SecretOrigin::Learned, name));
        }
    }

    /// Learns the tokens in a login response. Elsewhere, the same names may be ids or cursors.
    pub fn learn_login_tokens(&mut self, json: &[u8]) {
        let rule = |name: &[u8]| names::is_login_token_name(name).then_some(Sensitivity::Text);
        for field in fields::find_in_body("application/json", json, &rule) {
            if false_positives::is_credential_cookie(&field.value) && is_distinctive(&field.value) {
                self.secrets.add(&field.value, build_label(SecretOrigin::Learned, "token"));
            }
        }
    }

    /// Learns the cookies and credentials in response headers.
    pub fn learn_headers(&mut self, headers: &Headers) {
        for (name, value) in headers.iter_joined() {
            self.learn_spans(
                value.as_bytes(),
                &self.find_joined_header_spans(headers, name, &value),
            );
        }
    }

    /// Redacts only known values. If `text` is valid JSON, so is the result.
    pub fn scrub_known_secrets<'a>(
        &mut self,
        text: &'a [u8],
        masked: &mut MaskedNames,
    ) -> Cow<'a, [u8]> {
        self.scrub_buffer(None, text, masked)
    }

    /// Redacts known values in binary data, except short ones, which would match by chance.
    pub fn scrub_binary<'a>(&self, bytes: &'a [u8], masked: &mut MaskedNames) -> Cow<'a, [u8]> {
        let mut secret_spans = Vec::new();
        self.secrets.find_long(bytes, &mut secret_spans);
        spans::normalize_spans(&mut secret_spans);
        masked.mask_spans(bytes, &secret_spans)
    }

    /// Redacts known values and well-known fields, and learns the values of those fields.
    pub fn scrub_body<'a>(
        &mut self,
        content_type: &str,
        body: &'a [u8],
        masked: &mut MaskedNames,
    ) -> Cow<'a, [u8]> {
        self.scrub_buffer(Some(content_type), body, masked)
    }

    /// Fields are scanned only if `content_type` is given.
    pub(super) fn scrub_buffer<'a>(
        &mut self,
        content_type: Option<&str>,
        text: &'a [u8],
        masked: &mut MaskedNames,
    ) -> Cow<'a, [u8]> {
        let mut find_all_spans = |text: &[u8]| {
            let field_spans =
                content_type.map(|content_type| self.learn_field_spans(content_type, text));
            let is_declared_json = content_type.is_some_and(fields::is_json_content_type);
            self.find_spans(text, is_declared_json, field_spans.unwrap_or_default())
        };
        let Some(mut utf16) = Utf16Text::detect(text) else {
            return masked.mask_spans(text, &find_all_spans(text));
        };
        let utf8 = utf16.transcode_to_utf8(text);
        let scrubbed_bytes: Cow<[u8]> = match find_all_spans(&utf8) {
            secret_spans if secret_spans.is_empty() => text.into(),
            secret_spans => utf16.flush_masked(&utf8, secret_spans, true, masked).into(),
        };
        // Binary data with interleaved zeros may be misdetected as UTF-16, so scan the raw bytes
        // too.
        match self.find_spans(&scrubbed_bytes, false, Vec::new()) {
            secret_spans if secret_spans.is_empty() => scrubbed_bytes,
            secret_spans => masked.mask_spans(&scrubbed_bytes, &secret_spans).into_owned().into(),
        }
    }

    /// Like [`Scrubber::scrub_body`], for a URL, a message or any other text.
    pub fn scrub_text<'a>(&mut self, text: &'a str, masked: &mut MaskedNames) -> Cow<'a, str> {
        spans::to_text(text, self.scrub_body("", text.as_bytes(), masked))
    }

    /// Redacts known values and every parameter that looks like a credential. Learns nothing, so a
    /// false positive cannot alter later responses.
    pub fn scrub_url<'a>(&self, url: &'a str, masked: &mut MaskedNames) -> Cow<'a, str> {
        let is_ambiguous = |name: &[u8]| names::is_one_of(name, &URL_CREDENTIALS);
        let is_credential =
            |name: &[u8]| names::classify_by_default(name) > Some(Sensitivity::Related);
        let rule = |name: &[u8]| {
            (is_credential(name) || is_ambiguous(name) || names::is_session_id(name))
                .then_some(Sensitivity::Text)
        };
        let mut sensitive_fields = fields::find_in_url(url.as_bytes(), &rule);
        sensitive_fields.extend(fields::find_path_parameters(url.as_bytes(), &rule));
        sensitive_fields.retain(|SensitiveField { name, value, .. }| {
            if names::is_session_id(name) && !is_credential(name) {
                false_positives::looks_like_session_id(value)
            } else {
                !is_ambiguous(name) || false_positives::looks_generated(value)
            }
        });
        let field_spans = sensitive_fields.iter().filter_map(build_field_span).collect();
        let spans = self.find_spans(url.as_bytes(), false, field_spans);
        spans::to_text(url, masked.mask_spans(url.as_bytes(), &spans))
    }

    /// Redacts known values, cookie values and credentials. Cookie names and attributes are kept.
    pub fn scrub_headers(&self, headers: &mut Headers, masked: &mut MaskedNames) {
        let mut replacements = Vec::new();
        for (name, value) in headers.iter_joined() {
            let field_spans = self.find_joined_header_spans(headers, name, &value);
            let secret_spans = self.find_spans(value.as_bytes(), false, field_spans);
            let new_value =
                spans::to_text(&value, masked.mask_spans(value.as_bytes(), &secret_spans));
            let new_name = spans::to_text(name, self.scrub_binary(name.as_bytes(), masked));
            if new_name != name || new_value != value {
                replacements.push((name.to_owned(), new_name.into_owned(), new_value.into_owned()));
            }
        }
        for (name, new_name, new_value) in replacements {
            headers.remove(&name);
            headers.insert(new_name, new_value);
        }
    }

    /// Returns the credentials of the header `name` as spans of `joined`. A secret that contains
    /// `, NAME=` spans two `Set-Cookie` entries, so headers are searched in their joined form.
    fn find_joined_header_spans(&self, headers: &Headers, name: &str, joined: &str) -> Vec<Span> {
        if name != "set-cookie" {
            return find_header_spans(name, joined);
        }
        let known_spans = find_secrets(&self.secrets, joined.as_bytes());
        let (mut cookie_spans, mut offset) = (Vec::new(), 0);
        for line in headers.get_all(name) {
            // The name of such a cookie is part of the secret, so it must not become a label.
            let enclosing = known_spans
                .iter()
                .find(|span| span.range.start < offset && offset < span.range.end);
            cookie_spans.extend(find_header_spans(name, line).into_iter().map(|span| {
                let label = enclosing.map_or(span.label, |secret| secret.label.clone());
                Span::new(offset + span.range.start..offset + span.range.end, label)
            }));
            offset += line.len() + ", ".len();
        }
        cookie_spans
    }

    /// Learns the values of well-known fields in `body`, and returns their spans.
    pub(super) fn learn_field_spans(&mut self, content_type: &str, body: &[u8]) -> Vec<Span> {
        let sensitive_fields = find_credentials(content_type, body);
        for field in sensitive_fields.iter().filter(|field| is_distinctive(&field.value)) {
            self.secrets.add(&field.value, build_field_label(SecretOrigin::Learned, field));
        }
        sensitive_fields.iter().filter_map(build_field_span).collect()
    }

    fn learn_spans(&mut self, text: &[u8], secret_spans: &[Span]) {
        for span in secret_spans
            .iter()
            .filter(|span| false_positives::is_credential_cookie(&text[span.range.clone()]))
        {
            let label = Label { origin: SecretOrigin::Learned, ..span.label.clone() };
            self.secrets.add(&text[span.range.clone()], label);
        }
    }

    fn find_spans(&self, text: &[u8], is_declared_json: bool, field_spans: Vec<Span>) -> Vec<Span> {
        let mut secret_spans = find_secrets(&self.secrets, text);
        secret_spans.extend(field_spans);
        spans::normalize_spans(&mut secret_spans);
        if !secret_spans.is_empty() && spans::is_json(text, is_declared_json) {
            spans::clip_to_strings(text, false, &mut secret_spans);
        }
        secret_spans
    }
}

/// Matches fewer fields than traffic masking, since a flow cannot use a masked value. A token in a
/// link is kept, so that the link can be followed.
fn find_credentials(content_type: &str, body: &[u8]) -> Vec<SensitiveField> {
    let rule = |name: &[u8]| {
        (find_well_known_name(name).is_some() || names::is_key_name(name))
            .then_some(Sensitivity::Text)
    };
    let mut sensitive_fields = fields::find_in_body(content_type, body, &rule);
    sensitive_fields.retain(|field| {
        let is_string = || field.escapes.first() == Some(&Escape::Backslash);
        find_well_known_name(&field.name).is_some()
            || (field.name == fields::URL_PASSWORD
                && is_distinctive(&field.value)
                && !field.value.starts_with(b"${"))
            || (names::is_key_name(&field.name) && false_positives::looks_generated(&field.value))
            || (is_string() && fields::has_known_token_format(&field.name, &field.value))
    });
    sensitive_fields
}

/// Whether `value` is distinctive enough to redact wherever else it occurs.
fn is_distinctive(value: &[u8]) -> bool {
    value.len() >= MIN_SUBSTRING_LENGTH
        && !false_positives::is_natural_language(value)
        && !is_mask(value)
}

fn is_mask(value: &[u8]) -> bool {
    value.strip_prefix(b"{secret:").and_then(|rest| rest.strip_suffix(b"}")).is_some_and(|name| {
        name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    })
}

fn build_field_span(field: &SensitiveField) -> Option<Span> {
    let build_span =
        || Span::new(field.range.clone(), build_field_label(SecretOrigin::CurrentField, field));
    (!is_mask(&field.value)).then(build_span)
}

fn find_header_spans(name: &str, value: &str) -> Vec<Span> {
    let cookie_span =
        |(name, range)| Span::new(range, build_cookie_label(SecretOrigin::CurrentField, name));
    let credential_spans = |name| {
        vec![Span::new(
            fields::find_credential_range(value),
            build_label(SecretOrigin::CurrentField, name),
        )]
    };
    match name {
        _ if value.trim().is_empty() => Vec::new(),
        "set-cookie" => fields::parse_set_cookies(value).map(cookie_span).collect(),
        "cookie" => fields::parse_cookies(value).map(cookie_span).collect(),
        _ if CREDENTIAL_HEADERS.contains(&name) => credential_spans(name),
        _ => match find_well_known_name(name.as_bytes()) {
            Some(name) => {
                vec![Span::new(0..value.len(), build_label(SecretOrigin::CurrentField, name))]
            }
            None if !value.contains(['=', '"']) => Vec::new(),
            None => {
                find_credentials("", value.as_bytes()).iter().filter_map(build_field_span).collect()
            }
        },
    }
}

fn build_field_label(origin: SecretOrigin, field: &SensitiveField) -> Label {
    build_label(origin, find_well_known_name(&field.name).unwrap_or("token"))
}

fn build_cookie_label(origin: SecretOrigin, name: &str) -> Label {
    build_label(origin, &format!("cookie.{name}"))
}

/// Sanitizes `name`, which a server may choose, so that the mask is safe in JSON, HTML and CSV.
fn build_label(origin: SecretOrigin, name: &str) -> Label {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
    Label { origin, name: name.into() }
}

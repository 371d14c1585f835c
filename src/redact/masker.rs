//! Redaction for traffic: replaces each credential with `[REDACTED]`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::HashMap;
use serde::Deserialize;

use super::false_positives;
use super::fields::{self, SensitiveField};
use super::mask::REDACTED;
use super::names::{self, NamePattern, Sensitivity};
use super::search::find_secrets;
use super::secret_set::SecretSet;
use super::spans::{self, Label, SecretOrigin, Span};
use crate::formats::http::Headers;

/// Bounds the sensitivity cache, since a service may use ids as keys.
const MAX_CACHED_NAMES: usize = 1 << 14;
const MAX_NAME_LENGTH: usize = 256;
/// Other occurrences of a shorter credential, such as a PIN, are indistinguishable from other data.
const MIN_LEARNED_LENGTH: usize = 6;
/// The length of the shortest card numbers.
const MIN_LEARNED_NUMBER_LENGTH: usize = 12;

/// The `[sanitize]` table. Both lists extend the defaults, and `*` matches any characters.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SanitizeSettings {
    pub redact_headers: Vec<String>,
    pub redact_fields: Vec<String>,
}

/// Masks credentials, and learns each one so that later occurrences are masked too. Share one
/// instance among threads. Bodies must be decompressed UTF-8. Each method returns its input without
/// copying if there is nothing to mask.
pub struct Masker {
    header_patterns: Vec<NamePattern>,
    field_patterns: Vec<NamePattern>,
    sensitivity_cache: RwLock<HashMap<Box<[u8]>, Option<Sensitivity>>>,
    secrets: RwLock<SecretSet>,
    /// Passwords that are plain words. The password "products" must not mask that word in paths.
    word_secrets: RwLock<SecretSet>,
    label: Label,
}

/// Sensitive request fields are always learned. A response may contain `"password": "required"`.
#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Client,
    Service,
}

#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    /// A path, URL or header value.
    Target,
    Json,
    Text,
}

impl TextKind {
    fn from_content_type(content_type: &str) -> Self {
        if fields::is_json_content_type(content_type) { Self::Json } else { Self::Text }
    }
}

impl Default for Masker {
    fn default() -> Self {
        Self::new(&SanitizeSettings::default())
    }
}

impl Masker {
    pub fn new(settings: &SanitizeSettings) -> Self {
        let compile_patterns =
            |names: &[String]| names.iter().map(|name| NamePattern::new(name)).collect();
        Self {
            header_patterns: compile_patterns(&settings.redact_headers),
            field_patterns: compile_patterns(&settings.redact_fields),
            sensitivity_cache: RwLock::default(),
            secrets: RwLock::default(),
            word_secrets: RwLock::default(),
            label: Label { origin: SecretOrigin::Learned, name: Arc::from("") },
        }
    }

    /// Returns a masker with the same settings and no learned secrets, for order-independent
    /// results.
    pub fn clone_without_secrets(&self) -> Self {
        Self {
            header_patterns: self.header_patterns.clone(),
            field_patterns: self.field_patterns.clone(),
            ..Self::default()
        }
    }

    /// Masks `headers` in place, and returns the masked `target` (a path or URL) and `body`. Call
    /// it before [`Masker::mask_response`], since the response may echo the request.
    pub fn mask_request<'a>(
        &self,
        target: &'a str,
        headers: &mut Headers,
        body: &'a [u8],
    ) -> (Cow<'a, str>, Cow<'a, [u8]>) {
        let target_fields = self.learn_target_fields(target);
        let body = self.mask_message(headers, body, Sender::Client);
        (
            spans::to_text(
                target,
                self.apply_masks(target.as_bytes(), TextKind::Target, &target_fields),
            ),
            body,
        )
    }

    /// Masks `headers` in place, and returns the masked `body`. `set-cookie` keeps its cookie names
    /// and attributes; any other credential header is replaced entirely by [`REDACTED`].
    pub fn mask_response<'a>(&self, headers: &mut Headers, body: &'a [u8]) -> Cow<'a, [u8]> {
        self.mask_message(headers, body, Sender::Service)
    }

    /// Masks a path or URL.
    #[cfg(test)]
    pub fn mask_target<'a>(&self, target: &'a str) -> Cow<'a, str> {
        self.mask_request(target, &mut Headers::default(), b"").0
    }

    /// Masks a response body. Its format is detected if `content_type` is empty.
    pub fn mask_body<'a>(&self, content_type: &str, body: &'a [u8]) -> Cow<'a, [u8]> {
        let sensitive_fields = self.learn_body_fields(content_type, body, Sender::Service);
        self.apply_masks(body, TextKind::from_content_type(content_type), &sensitive_fields)
    }

    /// Masks arbitrary report text, such as an error, an excerpt or a JSON value.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        spans::to_text(text, self.mask_body("", text.as_bytes()))
    }

    /// Masks only previously learned credentials.
    pub fn mask_known_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        spans::to_text(text, self.apply_masks(text.as_bytes(), TextKind::Text, &[]))
    }

    /// Masks the value of one header. `name` must be lowercase.
    pub fn mask_header<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        let text = value.as_bytes();
        let masked = match name {
            _ if value.is_empty() => return value.into(),
            "set-cookie" if value != REDACTED => {
                let to_span = |(_, range)| Span::new(range, self.label.clone());
                let cookie_spans: Vec<_> = fields::parse_set_cookies(value).map(to_span).collect();
                spans::replace_spans(text, &cookie_spans, |_, out| out.extend(REDACTED.bytes()))
            }
            _ if self.should_mask_header(name, value) => return REDACTED.into(),
            _ => self.apply_masks(text, TextKind::Target, &self.find_header_fields(value)),
        };
        spans::to_text(value, masked)
    }

    /// Masks `value` wherever it occurs from now on. For example, a token from the settings.
    pub fn learn_credential(&self, value: &str) {
        let credential = fields::find_credential_range(value);
        let scheme = value[..credential.start].trim();
        // The text before a space may be the first word of a passphrase instead of a scheme.
        if !["", "bearer", "basic"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
            self.add_secret(value.as_bytes());
        }
        self.add_secret(value[credential].as_bytes());
    }

    /// Whether a string value of the field `name` is masked.
    pub fn is_sensitive_field(&self, name: &str) -> bool {
        self.classify_name(name.as_bytes()).is_some()
    }

    /// Whether a string field is masked, because of its `name` or the format of its `value`.
    pub fn should_mask_field(&self, name: &str, value: &str) -> bool {
        self.is_sensitive_field(name) || fields::is_token(name.as_bytes(), value.as_bytes())
    }

    /// Whether a header is masked entirely, because of its `name` or the format of its `value`.
    pub fn should_mask_header(&self, name: &str, value: &str) -> bool {
        let unprefixed_name = name.strip_prefix("x-").unwrap_or(name);
        self.is_sensitive_header(name)
            || fields::is_token(unprefixed_name.as_bytes(), value.as_bytes())
    }

    /// `name` must be lowercase.
    pub fn is_sensitive_header(&self, name: &str) -> bool {
        matches!(name, "cookie" | "set-cookie" | "x-auth" | "authentication")
            || self.classify_name(name.as_bytes()).is_some()
            || self
                .header_patterns
                .iter()
                .any(|pattern| pattern.classify_name(name.as_bytes()).is_some())
    }

    pub(super) fn classify_name(&self, name: &[u8]) -> Option<Sensitivity> {
        if let Some(&result) = lock_read(&self.sensitivity_cache).get(name) {
            return result;
        }
        let name = &name[name.len().saturating_sub(MAX_NAME_LENGTH)..];
        let configured =
            self.field_patterns.iter().filter_map(|pattern| pattern.classify_name(name)).max();
        let result = configured.max(names::classify_by_default(name));
        let mut cache = lock_write(&self.sensitivity_cache);
        if cache.len() == MAX_CACHED_NAMES {
            cache.clear();
        }
        cache.insert(name.into(), result);
        result
    }

    /// Learns from the headers and body before masking either, since one may repeat the other.
    fn mask_message<'a>(
        &self,
        headers: &mut Headers,
        body: &'a [u8],
        sender: Sender,
    ) -> Cow<'a, [u8]> {
        for (name, value) in headers.iter() {
            self.learn_header(name, value);
        }
        let content_type = headers.get("content-type").unwrap_or_default();
        let sensitive_fields = self.learn_body_fields(content_type, body, sender);
        let body =
            self.apply_masks(body, TextKind::from_content_type(content_type), &sensitive_fields);
        for (name, value) in headers.iter_mut() {
            let masked = self.mask_header(name, value);
            if masked != *value {
                *value = masked.into_owned();
            }
        }
        body
    }

    fn learn_header(&self, name: &str, value: &str) {
        let learn_cookie = |(_, range)| {
            let value: &[u8] = &value.as_bytes()[range];
            if false_positives::is_credential_cookie(value) {
                self.add_secret(value);
            }
        };
        match name {
            "cookie" => fields::parse_cookies(value).for_each(learn_cookie),
            "set-cookie" => fields::parse_set_cookies(value).for_each(learn_cookie),
            _ if self.classify_name(name.as_bytes()) == Some(Sensitivity::Related) => {}
            _ if self.should_mask_header(name, value) => {
                self.learn_credential(value);
                if let Some(password) = parse_basic_auth_password(value) {
                    self.add_secret(&password);
                }
            }
            _ => self.learn_fields(&self.find_header_fields(value), Sender::Service),
        }
    }

    fn find_header_fields(&self, value: &str) -> Vec<SensitiveField> {
        match value.contains(['?', '#', '{', '&', '@']) {
            true => fields::find_in_body("", value.as_bytes(), &|name| self.classify_name(name)),
            false => Vec::new(),
        }
    }

    fn learn_target_fields(&self, target: &str) -> Vec<SensitiveField> {
        let sensitive_fields =
            fields::find_in_url(target.as_bytes(), &|name| self.classify_name(name));
        self.learn_fields(&sensitive_fields, Sender::Client);
        sensitive_fields
    }

    fn learn_body_fields(
        &self,
        content_type: &str,
        body: &[u8],
        sender: Sender,
    ) -> Vec<SensitiveField> {
        let sensitive_fields =
            fields::find_in_body(content_type, body, &|name| self.classify_name(name));
        self.learn_fields(&sensitive_fields, sender);
        sensitive_fields
    }

    fn learn_fields(&self, sensitive_fields: &[SensitiveField], sender: Sender) {
        for field in
            sensitive_fields.iter().filter(|field| field.sensitivity > Sensitivity::Related)
        {
            if sender == Sender::Client || !false_positives::is_natural_language(&field.value) {
                self.add_secret(&field.value);
            }
        }
    }

    fn add_secret(&self, value: &[u8]) {
        // Learning a one-time code would mask every order number that equals it.
        let is_number = value.iter().all(u8::is_ascii_digit);
        let min_length = if is_number { MIN_LEARNED_NUMBER_LENGTH } else { MIN_LEARNED_LENGTH };
        let set = if false_positives::is_word(value) { &self.word_secrets } else { &self.secrets };
        if value.len() >= min_length && !is_mask(value) && !lock_read(set).contains(value) {
            lock_write(set).add(value, self.label.clone());
        }
    }

    fn apply_masks<'a>(
        &self,
        text: &'a [u8],
        kind: TextKind,
        sensitive_fields: &[SensitiveField],
    ) -> Cow<'a, [u8]> {
        let mut matches = find_secrets(&lock_read(&self.secrets), text);
        if kind != TextKind::Target {
            let words = find_secrets(&lock_read(&self.word_secrets), text).into_iter();
            matches.extend(words.filter(|word| is_standalone_word(text, &word.range)));
        }
        spans::normalize_spans(&mut matches);
        if !matches.is_empty() && spans::is_json(text, kind == TextKind::Json) {
            spans::clip_to_strings(text, false, &mut matches);
        }
        // Each label's name is the quote, if any, to write around its mask.
        matches.extend(sensitive_fields.iter().filter(|field| !is_mask(&field.value)).map(
            |field| {
                let name = if field.is_unquoted {
                    field.encode("\"").into()
                } else {
                    self.label.name.clone()
                };
                Span::new(field.range.clone(), Label { origin: SecretOrigin::CurrentField, name })
            },
        ));
        spans::normalize_spans(&mut matches);
        spans::replace_spans(text, &matches, |span, out| {
            out.extend([&span.label.name, REDACTED, &span.label.name].concat().bytes());
        })
    }
}

fn is_mask(value: &[u8]) -> bool {
    value == REDACTED.as_bytes()
}

/// Whether `word` is a value or part of a sentence, and not a name, tag or path segment.
fn is_standalone_word(text: &[u8], word: &Range<usize>) -> bool {
    let is_identifier_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-/".contains(byte);
    let (before, after) = (&text[..word.start], &text[word.end..]);
    let is_name =
        [&b"\":"[..], b"\\\":", b"=", b":", b">"].iter().any(|end| after.starts_with(end))
            || before.ends_with(b"name=\"");
    !is_name
        && !before.last().is_some_and(is_identifier_byte)
        && !after.first().is_some_and(is_identifier_byte)
}

fn parse_basic_auth_password(header: &str) -> Option<Vec<u8>> {
    header.get(..6).filter(|scheme| scheme.eq_ignore_ascii_case("basic "))?;
    let pair = data_encoding::BASE64.decode(header[6..].trim().as_bytes()).ok()?;
    let (user, password) = pair.split_at(memchr::memchr(b':', &pair)?);
    // If the password is empty, the user name is an API key.
    Some(if password.len() > 1 { &password[1..] } else { user }.to_vec())
}

fn lock_read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn lock_write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

//! Strings that can contain references to secrets.
//!
//! A reference is encoded as `{secret:NAME}` or `{secret:NAME.totp}`. A literal `{secret:` is
//! escaped as `{secret::`, so a literal and a reference never have the same digest.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use super::SecretName;

const REFERENCE_PREFIX: &str = "{secret:";
const ESCAPED_PREFIX: &str = "{secret::";

/// A string that can contain references to secrets.
///
/// `Display` prints the encoded form, in which a reference is `{secret:NAME}`.
/// [`SecretTemplate::resolve`] returns the text to send.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SecretTemplate(String);

/// A reference to a secret in a [`SecretTemplate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SecretRef<'a> {
    pub(crate) secret_name: &'a SecretName,
    /// Resolves to the current one-time code derived from the secret instead of the secret itself.
    pub totp: bool,
}

impl<'a> SecretRef<'a> {
    /// The name of the secret.
    pub fn name(&self) -> &'a str {
        self.secret_name
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateSegment<'a> {
    Literal(&'a str),
    Secret(SecretRef<'a>),
}

impl SecretTemplate {
    pub(crate) fn from_literal(text: &str) -> Self {
        let mut builder = SecretTemplateBuilder::default();
        builder.push_literal(text);
        builder.finish()
    }

    /// Wraps a string in the form that [`SecretTemplate::as_encoded`] returns.
    pub(crate) fn from_encoded(encoded: String) -> Self {
        Self(encoded)
    }

    /// The encoded form, as used in journals and messages.
    pub fn as_encoded(&self) -> &str {
        &self.0
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = TemplateSegment<'_>> {
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let (segment, after) = parse_next_segment(rest)?;
            rest = after;
            Some(segment)
        })
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = SecretRef<'_>> {
        self.segments().filter_map(|segment| match segment {
            TemplateSegment::Secret(secret) => Some(secret),
            TemplateSegment::Literal(_) => None,
        })
    }

    /// Returns the plain text, with each reference replaced by the result of `resolve_secret`. The
    /// callback's second argument is true if the reference starts the text.
    pub fn resolve<E>(
        &self,
        mut resolve_secret: impl FnMut(SecretRef, bool) -> Result<String, E>,
    ) -> Result<String, E> {
        let mut plain = String::with_capacity(self.0.len());
        for (index, segment) in self.segments().enumerate() {
            match segment {
                TemplateSegment::Literal(data) => plain.push_str(data),
                TemplateSegment::Secret(secret) => {
                    plain.push_str(&resolve_secret(secret, index == 0)?)
                }
            }
        }
        Ok(plain)
    }
}

fn parse_next_segment(text: &str) -> Option<(TemplateSegment<'_>, &str)> {
    if let Some(after) = text.strip_prefix(ESCAPED_PREFIX) {
        return Some((TemplateSegment::Literal(REFERENCE_PREFIX), after));
    }
    if let Some(reference) = text.strip_prefix(REFERENCE_PREFIX) {
        let Some((name, after)) = reference.split_once('}') else {
            return Some((TemplateSegment::Literal(text), ""));
        };
        let without_totp = name.strip_suffix(".totp");
        let secret_name = SecretName::new(without_totp.unwrap_or(name));
        return Some((
            TemplateSegment::Secret(SecretRef { secret_name, totp: without_totp.is_some() }),
            after,
        ));
    }
    let (data, after) = text.split_at(text.find(REFERENCE_PREFIX).unwrap_or(text.len()));
    (!data.is_empty()).then_some((TemplateSegment::Literal(data), after))
}

impl fmt::Display for SecretTemplate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Escapes adjacent literals together, so that two values cannot combine into a reference.
#[derive(Default)]
pub struct SecretTemplateBuilder {
    encoded: String,
    literal_start: usize,
}

impl SecretTemplateBuilder {
    pub fn push_literal(&mut self, data: &str) {
        self.encoded.push_str(data);
    }

    pub fn push_secret(&mut self, secret: SecretRef) {
        self.escape_pending_literal();
        let suffix = if secret.totp { ".totp}" } else { "}" };
        self.encoded.extend([REFERENCE_PREFIX, secret.secret_name, suffix]);
        self.literal_start = self.encoded.len();
    }

    pub fn push_template(&mut self, text: &SecretTemplate) {
        for segment in text.segments() {
            match segment {
                TemplateSegment::Literal(data) => self.push_literal(data),
                TemplateSegment::Secret(secret) => self.push_secret(secret),
            }
        }
    }

    pub fn finish(mut self) -> SecretTemplate {
        self.escape_pending_literal();
        SecretTemplate(self.encoded)
    }

    fn escape_pending_literal(&mut self) {
        let data = &self.encoded[self.literal_start..];
        if data.contains(REFERENCE_PREFIX) {
            let escaped = data.replace(REFERENCE_PREFIX, ESCAPED_PREFIX);
            self.encoded.replace_range(self.literal_start.., &escaped);
        }
    }
}

/// Escapes `data` so that it is literal inside any kind of JavaScript string and cannot inject code
/// outside one.
pub fn escape_script(data: &str) -> String {
    let mut escaped = String::with_capacity(data.len());
    for unit in data.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => escaped.push(byte.into()),
            _ => write!(escaped, "\\u{unit:04x}").expect("writing to a String cannot fail"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{SecretRef, SecretTemplateBuilder, TemplateSegment};
    use crate::util::testing::create_proptest_config;

    proptest! {
        #![proptest_config(create_proptest_config(256))]

        #[test]
        fn data_never_becomes_a_secret_reference(
            data in prop::collection::vec(prop::sample::select(vec!["{", "{secret", ":", "x", "}", "{secret:"]), 0..8)
        ) {
            let secret = SecretRef { secret_name: super::SecretName::new("token"), totp: true };
            let mut builder = SecretTemplateBuilder::default();
            data.iter().for_each(|piece| builder.push_literal(piece));
            builder.push_secret(secret);
            let text = builder.finish();
            prop_assert_eq!(text.segments().last(), Some(TemplateSegment::Secret(secret)));
            prop_assert_eq!(text.resolve(|_, _| Ok::<_, ()>("!".into())), Ok(data.concat() + "!"));
        }
    }
}

//! Substitutes values for `[REDACTED]` in recorded requests.

use std::borrow::Cow;

use foldhash::HashMap;

use super::fields::{self, SensitiveField, SensitivityRule};
use super::mask::contains_mask;
use super::names::{Sensitivity, find_last_segment, normalize_name};
use super::spans::{self, Label, SecretOrigin, Span};

/// Replacement values, keyed by normalized field name. Each is escaped for its target field. Text
/// with nothing to replace is returned without copying.
#[derive(Clone, Default)]
pub struct FieldSubstitutions(HashMap<Vec<u8>, String>);

impl FieldSubstitutions {
    /// `values` are the entries of `[replay] fields`, with environment variables expanded.
    pub fn new(values: impl IntoIterator<Item = (impl AsRef<str>, impl Into<String>)>) -> Self {
        let mut substitutions = Self::default();
        for (name, value) in values {
            substitutions.set(name.as_ref(), value.into());
        }
        substitutions
    }

    /// Adds or replaces a value, such as a token that the service just issued.
    pub fn set(&mut self, name: &str, value: String) {
        self.0.insert(normalize_name(name.as_bytes()), value);
    }

    /// Substitutes values in the query of `target`, a path or URL.
    pub fn apply_to_target<'a>(&self, target: &'a str) -> Cow<'a, str> {
        spans::to_text(
            target,
            self.apply_to_fields(target.as_bytes(), &find_masked_in_target(target)),
        )
    }

    pub fn apply_to_body<'a>(&self, content_type: &str, body: &'a [u8]) -> Cow<'a, [u8]> {
        self.apply_to_fields(body, &find_masked_in_body(content_type, body))
    }

    fn apply_to_fields<'a>(
        &self,
        text: &'a [u8],
        target_fields: &[SensitiveField],
    ) -> Cow<'a, [u8]> {
        replace_field_values(text, target_fields, |field| {
            let lookup = |name| self.0.get(&normalize_name(name));
            lookup(&field.name).or_else(|| lookup(find_last_segment(&field.name))).cloned()
        })
    }
}

/// Replaces each field for which `replacement` returns a value, and escapes the value for it.
pub(super) fn replace_field_values<'a>(
    text: &'a [u8],
    target_fields: &[SensitiveField],
    mut replacement: impl FnMut(&SensitiveField) -> Option<String>,
) -> Cow<'a, [u8]> {
    let to_span = |field: &SensitiveField| {
        let label = Label {
            origin: SecretOrigin::CurrentField,
            name: field.encode(&replacement(field)?).into(),
        };
        Some(Span::new(field.range.clone(), label))
    };
    let mut replacements: Vec<_> = target_fields.iter().filter_map(to_span).collect();
    spans::normalize_spans(&mut replacements);
    spans::replace_spans(text, &replacements, |span, out| out.extend(span.label.name.bytes()))
}

fn find_masked_in_target(target: &str) -> Vec<SensitiveField> {
    find_masked_fields(target.as_bytes(), |rule| fields::find_in_url(target.as_bytes(), rule))
}

fn find_masked_in_body(content_type: &str, body: &[u8]) -> Vec<SensitiveField> {
    find_masked_fields(body, |rule| fields::find_in_body(content_type, body, rule))
}

fn find_masked_fields(
    text: &[u8],
    find: impl Fn(SensitivityRule) -> Vec<SensitiveField>,
) -> Vec<SensitiveField> {
    if contains_mask(text) { find(&|_| Some(Sensitivity::IfMasked)) } else { Vec::new() }
}

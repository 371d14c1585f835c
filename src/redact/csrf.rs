//! Recognizes CSRF tokens by name, finds them in responses and replaces them in requests.

use super::escapes::Escape;
use super::fields::{self, SensitiveField};
use super::names::{Sensitivity, find_last_segment, normalize_name};
use super::spans::to_text;
use super::substitution::replace_field_values;
use crate::formats::http::Headers;

/// Maps a token in a request to its replacement, if it has one.
pub type TokenReplacer<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

/// Minimum length of a value to replace regardless of its field name. A shorter value could equal a
/// token by chance.
const MIN_UNNAMED_TOKEN_LENGTH: usize = 16;

const KEYWORDS: [&str; 2] = ["csrf", "xsrf"];

/// Framework-specific token names. Outside an HTML form, they may name other data.
const FORM_TOKEN_NAMES: [&str; 5] =
    ["_token", "_wpnonce", "__RequestVerificationToken", "authenticity_token", "csrf_test_name"];

/// Returns the name and value of each CSRF token in a response, in order.
pub fn find_tokens(headers: &Headers, body: &[u8]) -> Vec<(String, String)> {
    let token_headers = headers.iter().filter(|(name, _)| is_csrf_name(name.as_bytes()));
    let rule = |name: &[u8]| is_token_name(name).then_some(Sensitivity::Text);
    let mut in_body =
        fields::find_in_body(headers.get("content-type").unwrap_or_default(), body, &rule);
    in_body.retain(|field| is_csrf_name(&field.name) || field.escapes == [Escape::Entity]);
    let text = String::from_utf8_lossy_owned;
    (token_headers.map(|(name, value)| (name.into(), value.into())))
        .chain(in_body.into_iter().map(|field| (text(field.name), text(field.value))))
        .collect()
}

pub fn replace_in_url(url: &str, replace_token: TokenReplacer) -> String {
    replace_fields(
        url,
        &fields::find_in_url(url.as_bytes(), &|_| Some(Sensitivity::Text)),
        replace_token,
    )
}

pub fn replace_in_body(content_type: &str, body: &str, replace_token: TokenReplacer) -> String {
    replace_fields(
        body,
        &fields::find_in_body(content_type, body.as_bytes(), &|_| Some(Sensitivity::Text)),
        replace_token,
    )
}

/// Returns the replacement for the entire `value` of a header or field.
pub fn replace_value(name: &[u8], value: &str, replace_token: TokenReplacer) -> Option<String> {
    (value.len() >= MIN_UNNAMED_TOKEN_LENGTH || is_token_name(name))
        .then(|| replace_token(value))?
}

fn is_token_name(name: &[u8]) -> bool {
    is_csrf_name(name)
        || FORM_TOKEN_NAMES.iter().any(|known| known.as_bytes() == find_last_segment(name))
}

fn replace_fields(text: &str, fields: &[SensitiveField], replace_token: TokenReplacer) -> String {
    let replacement = |field: &SensitiveField| {
        replace_value(&field.name, str::from_utf8(&field.value).ok()?, replace_token)
    };
    to_text(text, replace_field_values(text.as_bytes(), fields, replacement)).into_owned()
}

/// Matches `_csrf`, `X-XSRF-TOKEN` and `csrfmiddlewaretoken`, but not `csrfFindingId`.
fn is_csrf_name(name: &[u8]) -> bool {
    let normalized = normalize_name(name);
    let is_csrf_keyword = |word: &[u8]| KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word);
    normalized.ends_with(b"verificationtoken") && normalized.starts_with(b"request")
        || normalized.last_chunk::<4>().is_some_and(|end| is_csrf_keyword(end))
        || (normalized.ends_with(b"token") && normalized.windows(4).any(is_csrf_keyword))
}

/// Whether the lowercase `name` may name a CSRF token. Broader than the rule of [`find_tokens`], so
/// use it only for a value that is already known to be a credential.
pub fn has_csrf_keyword(name: &str) -> bool {
    KEYWORDS.iter().chain(&["authenticity"]).any(|keyword| name.contains(keyword))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_classified_by_context() {
        // Each array is for a name in any response, a name in a form, and a credential's name.
        for (name, expected) in [
            ("_csrf", [true, true, true]),
            ("X-XSRF-TOKEN", [true, true, true]),
            ("csrfmiddlewaretoken", [true, true, true]),
            ("__RequestVerificationToken", [true, true, false]),
            ("authenticity_token", [false, true, true]),
            ("_token", [false, true, false]),
            ("csrfFindingId", [false, false, true]),
            ("access_token", [false, false, false]),
        ] {
            let (bytes, lowercase) = (name.as_bytes(), name.to_lowercase());
            let actual = [is_csrf_name(bytes), is_token_name(bytes), has_csrf_keyword(&lowercase)];
            assert_eq!(actual, expected, "{name}");
        }
    }
}

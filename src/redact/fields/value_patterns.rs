//! Recognizes credentials by the format of their values, when the field name is not sensitive.

use std::ops::Range;

use super::{Escape, FieldScanner, Sensitivity};
use crate::redact::false_positives;
use crate::redact::names::{self, is_one_of};

/// Prefixes of the secret keys of widely used services.
pub const KEY_PREFIXES: &[&str] = &[
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "whsec_",
    "sk-ant-",
    "sk-proj-",
    "ghp_",
    "gho_",
    "ghr_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxa-",
    "xoxb-",
    "xoxe-",
    "xoxp-",
    "xoxr-",
    "xoxs-",
    "AIza",
];
/// Fields that contain a token in some services, and a setting or role in others.
const TOKEN_NAMES: [&str; 6] = ["access", "refresh", "auth", "session", "sessionid", "sig"];
const CARD_NAMES: [&str; 5] = ["number", "num", "pan", "card", "cc"];
const MIN_TOKEN_LENGTH: usize = 20;

impl FieldScanner<'_> {
    /// Scans a value that has no name or a non-sensitive one.
    pub(super) fn scan_value_pattern(
        &mut self,
        name: &[u8],
        text: &[u8],
        range: Range<usize>,
        escape: Option<Escape>,
    ) {
        let (name, value) = (super::truncate_name(name), &text[range.clone()]);
        if (is_token(name, value) || is_card_number(name, value)) && self.matches_value_patterns() {
            self.add_field(name, Sensitivity::Text, text, range, escape);
        } else {
            self.scan_nested(text, range, escape);
        }
    }

    /// Whether values are matched by format, which requires a rule that covers tokens in general.
    pub(super) fn matches_value_patterns(&self) -> bool {
        (self.rule)(b"jwt") > Some(Sensitivity::Related)
    }
}

pub fn is_token(name: &[u8], value: &[u8]) -> bool {
    if value.len() < MIN_TOKEN_LENGTH {
        return false;
    }
    // A UUID under `session_id` usually identifies a resource that later request paths reference.
    let is_generated = || {
        is_one_of(name, &TOKEN_NAMES)
            && value.iter().any(u8::is_ascii_digit)
            && !is_uuid(value)
            && value.first() != Some(&b'/')
    };
    value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+/=%|~\\".contains(byte))
        && (has_known_token_format(name, value) || is_generated())
}

/// Whether the token-like `value` is a JWT or a key of a well-known service.
pub fn has_known_token_format(name: &[u8], value: &[u8]) -> bool {
    (value.starts_with(b"eyJ") && count_byte(value, b'.') >= 2 && !names::is_cursor_name(name))
        || KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix.as_bytes()))
}

/// Whether a query or form parameter is an OAuth code or an API key. UUIDs and file names are
/// resource keys, and do not match.
pub(super) fn is_key_parameter(name: &[u8], value: &[u8]) -> bool {
    let is_key = || is_one_of(name, &["key"]) && !value.iter().any(|byte| b"/.%".contains(byte));
    value.len() >= MIN_TOKEN_LENGTH
        && (is_one_of(name, &["code"]) || is_key())
        && !is_uuid(value)
        && false_positives::looks_generated(value)
}

fn is_uuid(value: &[u8]) -> bool {
    value.len() == 36 && count_byte(value, b'-') == 4
}

fn count_byte(value: &[u8], needle: u8) -> usize {
    value.iter().filter(|&&byte| byte == needle).count()
}

/// Whether `value` has a major card network's prefix, length and Luhn check digit, under a `name`
/// such as the `number` of `{"card": {"number": ..}}`.
pub(super) fn is_card_number(name: &[u8], value: &[u8]) -> bool {
    let is_card_byte = |byte: &u8| byte.is_ascii_digit() || b" -+".contains(byte);
    if !(15..=19).contains(&value.len()) || !value.iter().all(is_card_byte) {
        return false;
    }
    let digits: Vec<_> = value.iter().filter_map(|&byte| char::from(byte).to_digit(10)).collect();
    let weighted = digits.iter().rev().enumerate().map(|(index, digit)| digit << (index % 2));
    matches!((digits.len(), &digits[..]), (16, [2..=6, ..]) | (15, [3, 4 | 7, ..]))
        && weighted.map(|digit| digit / 10 + digit % 10).sum::<u32>().is_multiple_of(10)
        && is_one_of(name, &CARD_NAMES)
}

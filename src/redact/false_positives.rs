//! Heuristics for values of credential fields that are clearly not credentials. They are redacted
//! in those fields, but redacting their other occurrences would corrupt data.

use super::escapes::Escape;

/// Few words are longer than this, and few tokens are shorter.
const MAX_WORD_LENGTH: usize = 15;

/// Whether `value` is a short word or only punctuation: "required", "********".
pub fn is_word(value: &[u8]) -> bool {
    let is_letters = value.iter().skip(1).all(u8::is_ascii_lowercase);
    value.len() <= MAX_WORD_LENGTH && (is_letters || !value.iter().any(u8::is_ascii_alphanumeric))
}

/// Whether `value` is likely to occur by chance in unrelated text.
pub fn may_occur_by_chance(value: &[u8]) -> bool {
    let is_all = |predicate: fn(&u8) -> bool| value.iter().all(predicate);
    match value.len() {
        ..=3 => true,
        4..super::secret_set::MIN_SUBSTRING_LENGTH => {
            is_all(u8::is_ascii_digit) || is_all(u8::is_ascii_alphabetic)
        }
        _ => is_word(value) && value[0].is_ascii_alphabetic(),
    }
}

/// Excludes labels, paths and placeholders, which flows also write under `password`.
pub fn looks_like_password(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit)
        && !may_occur_by_chance(value)
        && !is_natural_language(value)
}

/// Whether `value` is long and not composed of words, unlike `postgres-creds-v2` and
/// `projects/12/db`.
pub fn looks_generated(value: &[u8]) -> bool {
    let is_plain = |segment: &[u8]| {
        let digit_count = segment.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let word = &segment[..segment.len() - digit_count];
        is_word(word) && word.iter().all(u8::is_ascii_alphabetic) && digit_count <= MAX_WORD_LENGTH
    };
    value.len() > MAX_WORD_LENGTH && !value.split(|byte| b"-_./:, ".contains(byte)).all(is_plain)
}

/// Excludes row numbers and slugs, which `sid` and `session` can also contain.
pub fn looks_like_session_id(value: &[u8]) -> bool {
    looks_generated(value)
        || (looks_like_password(value) && value.iter().all(u8::is_ascii_alphanumeric))
}

/// Whether `value` is a word, sentence or link, as a service may return under `password`.
pub fn is_natural_language(value: &[u8]) -> bool {
    is_word(value) || (value.contains(&b' ') && !value.contains(&b'\n')) || is_plain_url(value)
}

/// A shorter cookie is more likely a setting.
pub fn is_credential_cookie(value: &[u8]) -> bool {
    value.len() > MAX_WORD_LENGTH && !is_plain_url(value)
}

/// Whether `value` is a plain URL or path, such as the return URL that many sites store in a
/// cookie.
fn is_plain_url(value: &[u8]) -> bool {
    if !matches!(value.first(), Some(b'/' | b'%' | b'h')) {
        return false;
    }
    let value = Escape::Percent.unescape(value);
    let is_plain =
        |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'/' | b'.' | b'-' | b'_' | b':');
    let mut segments = value.split(|byte| !byte.is_ascii_alphanumeric());
    [&b"/"[..], b"http://", b"https://"].iter().any(|prefix| value.starts_with(prefix))
        && value.iter().all(is_plain)
        && segments.all(|segment| segment.len() <= MAX_WORD_LENGTH)
}

//! Heuristics that distinguish identifiers from fixed names.

/// Regular expressions for identifiers that a service generates anew for each response.
pub const UUID_PATTERN: &str = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
pub const ULID_PATTERN: &str = r"0[0-9A-HJKMNP-TV-Z]{25}|0[0-9a-hjkmnp-tv-z]{25}";

const MAX_WORD_LENGTH: usize = 12;
/// The length of a ULID.
const MIN_LONG_TOKEN_LENGTH: usize = 26;

/// A class of text that may be an identifier. The classes overlap: each caller selects one by the
/// cost of a false positive and of a false negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdClass {
    /// Anything but short words, so that no token is missed. Journals store routes that were built
    /// with this class and resume compares them, so it must not change.
    NonWord,
    /// Contains a digit. For a value that is already known to differ between builds.
    WithDigit,
    /// Contains a digit and a letter, unlike an amount or a word.
    Alphanumeric,
    /// A path segment such as `7`, `SKU-42`, `cus_NffrFeUfNV` or an email address, but not `v2`,
    /// `oauth2` or `sha256`.
    Resource,
    /// A [`Self::Resource`] that cannot be a field name, as `address_1` and `p95_ms` can.
    ObjectKey,
    /// A token with a digit that is at least as long as a ULID, and is not a path or an address.
    LongToken,
}

impl IdClass {
    #[inline]
    pub fn matches(self, text: &str) -> bool {
        let has_digit = || text.bytes().any(|byte| byte.is_ascii_digit());
        match self {
            Self::NonWord => !text.split(['-', '_', '.']).all(is_word),
            Self::WithDigit => has_digit(),
            Self::Alphanumeric => {
                has_digit() && text.bytes().any(|byte| byte.is_ascii_alphabetic())
            }
            Self::Resource => is_resource_id(text),
            Self::ObjectKey => {
                let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
                (digit_count == text.len() || digit_count >= 5) && is_resource_id(text)
            }
            Self::LongToken => {
                text.len() >= MIN_LONG_TOKEN_LENGTH
                    && has_digit()
                    && !text.contains([' ', '/', '@'])
            }
        }
    }
}

fn is_word(text: &str) -> bool {
    let rest = text.strip_prefix(|first: char| first.is_ascii_uppercase()).unwrap_or(text);
    text.len() <= MAX_WORD_LENGTH && rest.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn is_resource_id(text: &str) -> bool {
    let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
    let is_version = text.strip_prefix(['v', 'V']).is_some_and(|rest| {
        let rest = rest.replace("alpha", "").replace("beta", "");
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.len() <= 6
            && rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    });
    let last_part = text.rsplit(['-', '_']).next().unwrap_or(text);
    let is_prefixed = last_part.len() < text.len();
    let is_number = !last_part.is_empty() && last_part.bytes().all(|byte| byte.is_ascii_digit());
    let is_hex = text.len() >= 6 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let uppercase_count = last_part.bytes().filter(u8::is_ascii_uppercase).count();
    let looks_random = match is_prefixed {
        true => {
            last_part.len() >= 6
                && (digit_count > 0 || (2..last_part.len()).contains(&uppercase_count))
        }
        false => text.len() >= 8 && (text.len() / 3 + 1..text.len()).contains(&uppercase_count),
    };
    let digit_runs = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    !is_version
        && !matches!(text, "sha256" | "sha512" | "x509" | "ed25519")
        && (is_number
            || looks_random
            || digit_count >= 3
            || (is_hex && (digit_count > 0 || text.len() >= 7))
            || (text.len() >= 6 && digit_runs.count() >= 2)
            || text.contains('%')
            || text.find('@').is_some_and(|index| index > 0))
}

#[cfg(test)]
mod tests {
    use super::IdClass::{self, *};

    #[test]
    fn text_is_in_expected_classes() {
        let all = [NonWord, WithDigit, Alphanumeric, Resource, ObjectKey, LongToken];
        let cases: [(&str, &[IdClass]); _] = [
            ("", &[]),
            ("Order-items.json", &[]),
            ("subscription", &[]),
            ("subscriptions", &[NonWord]),
            ("getUserOrders", &[NonWord]),
            ("v2", &[NonWord, WithDigit, Alphanumeric]),
            ("sha256", &[NonWord, WithDigit, Alphanumeric]),
            ("deadbee", &[Resource]),
            ("cus_NffrFeUfNV", &[NonWord, Resource]),
            ("ann@example.com", &[NonWord, Resource]),
            ("address_1", &[NonWord, WithDigit, Alphanumeric, Resource]),
            ("7", &[NonWord, WithDigit, Resource, ObjectKey]),
            ("01ARZ3NDEKTSV4RRFFQ69G5FAV", &all),
            ("3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b", &all),
        ];
        for (text, expected) in cases {
            let actual: Vec<_> = all.into_iter().filter(|class| class.matches(text)).collect();
            assert_eq!(actual, expected, "{text}");
        }
    }
}

//! Classifies field names as credentials, regardless of case and separators.

use std::borrow::Cow;

/// Which parts of a field's value to redact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sensitivity {
    /// None: the field is reported only if its value is already `[REDACTED]`.
    IfMasked,
    /// A string that may be only metadata (`token_type`), so other occurrences are not redacted.
    Related,
    /// A string value.
    Text,
    /// Every nested string, at any depth.
    Strings,
    /// Every nested string and number.
    Everything,
}

/// The fields that flows mask. The list is short, since a flow cannot use a masked value.
const WELL_KNOWN_NAMES: [&str; 6] =
    ["access_token", "refresh_token", "id_token", "client_secret", "password", "api_key"];

/// Fields that flows mask if the value looks generated.
const KEY_NAMES: [&str; 5] = ["privatekey", "secretkey", "secretaccesskey", "urlpassword", "jwt"];

/// Other names for the token in a login response.
const LOGIN_TOKEN_NAMES: [&str; 8] =
    ["token", "authtoken", "sessiontoken", "apitoken", "bearertoken", "jwt", "access", "refresh"];

/// Final words of the names of credentials that can be numbers.
const NUMERIC_CREDENTIAL_SUFFIXES: [&str; 26] = [
    "password",
    "passwd",
    "pwd",
    "passcode",
    "passphrase",
    "pin",
    "otp",
    "totp",
    "cvv",
    "cvc",
    "cardnumber",
    "cardno",
    "cardnum",
    "ccnumber",
    "ccnum",
    "creditcard",
    "securitycode",
    "onetimecode",
    "verificationcode",
    "mfacode",
    "2facode",
    "otpcode",
    "smscode",
    "resetcode",
    "recoverycode",
    "backupcode",
];
/// Final words of the names of credentials that are strings.
const TEXT_CREDENTIAL_SUFFIXES: [&str; 36] = [
    "token",
    "tokens",
    "secret",
    "secrets",
    "passwords",
    "apikey",
    "apikeys",
    "secretkey",
    "accesskey",
    "privatekey",
    "authkey",
    "subscriptionkey",
    "appkey",
    "applicationkey",
    "consumerkey",
    "encryptionkey",
    "functionskey",
    "hmackey",
    "masterkey",
    "sessionkey",
    "signingkey",
    "csrf",
    "xsrf",
    "jsessionid",
    "phpsessid",
    "codeverifier",
    "clientassertion",
    "samlresponse",
    "securityanswer",
    "amzsignature",
    "googsignature",
    "authorization",
    "jwt",
    "bearer",
    "recoverycodes",
    "backupcodes",
];
/// Exact names whose value is a credential only if it is a string. Nested values and numbers, such
/// as a card's brand or the user name in `credentials`, are not secrets.
const STRING_ONLY_NAMES: [&str; 4] = ["creditcard", "pw", "credential", "credentials"];
/// Prefixes with which `pass` means a password and not a ticket.
const PASS_PREFIXES: [&str; 10] =
    ["", "user", "new", "old", "db", "smtp", "mail", "admin", "ftp", "proxy"];
/// Suffixes that match without a preceding word boundary, as in `accesstoken`.
const UNSEPARATED_SUFFIXES: [&str; 4] = ["password", "token", "secret", "apikey"];
/// Words that make a name [`Sensitivity::Related`], at any position.
const CREDENTIAL_WORDS: [&str; 7] =
    ["password", "passwd", "passphrase", "token", "secret", "pin", "otp"];
const IGNORED_SUFFIXES: [&str; 6] = ["confirmation", "confirm", "again", "repeat", "code", "value"];
/// Words that make `tokens` a count of text tokens.
const COUNT_WORDS: [&str; 10] =
    ["max", "min", "num", "total", "input", "output", "prompt", "completion", "remaining", "limit"];
/// Words that make a following `token` a pagination cursor, which replay must preserve.
const CURSOR_WORDS: [&str; 10] = [
    "page",
    "paging",
    "pagination",
    "next",
    "prev",
    "previous",
    "cursor",
    "continuation",
    "sync",
    "scroll",
];

/// Returns the canonical form of a well-known credential name. Also matches `user[password]` and
/// `x-api-key`.
pub fn find_well_known_name(name: &[u8]) -> Option<&'static str> {
    let name = find_last_segment(name);
    let name = match name {
        [b'x' | b'X', b'-' | b'_', rest @ ..] => rest,
        _ => name,
    };
    if !may_be_well_known(name) {
        return None;
    }
    WELL_KNOWN_NAMES
        .into_iter()
        .find(|known| iter_normalized_bytes(name).eq(iter_normalized_bytes(known.as_bytes())))
}

/// Matches names such as `secret`, `webhook_secret` and `privateKey`.
pub fn is_key_name(name: &[u8]) -> bool {
    let ends_in_secret =
        name.last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b"secret"));
    ends_in_secret || (may_be_well_known(name) && is_one_of(name, &KEY_NAMES))
}

/// A fast check of the last byte, which rejects most names before the full comparisons.
fn may_be_well_known(name: &[u8]) -> bool {
    name.last().is_some_and(|last| b"ntdy".contains(&last.to_ascii_lowercase()))
}

pub fn is_login_token_name(name: &[u8]) -> bool {
    is_one_of(name, &LOGIN_TOKEN_NAMES)
}

/// Whether a URL parameter may be a session id. In a fragment, `name` can start with a route.
pub fn is_session_id(name: &[u8]) -> bool {
    let name = name.rsplit(|byte| b"?;".contains(byte)).next().unwrap_or(name);
    let compact = normalize_name(name);
    let suffixes = ["session", "sessionid", "sessid", "sesskey"];
    suffixes.iter().any(|suffix| compact.ends_with(suffix.as_bytes()))
        || compact.starts_with(b"aspsessionid")
        || split_words(name).last().is_some_and(|word| is_one_of(word, &["sid", "sess"]))
        || is_one_of(name, &["oscsid", "zenid"])
}

/// The entries of `list` must be lowercase, without separators.
pub fn is_one_of(name: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| iter_normalized_bytes(find_last_segment(name)).eq(known.bytes()))
}

/// Iterates over the letters and digits of `name`, in lowercase.
pub fn iter_normalized_bytes(name: &[u8]) -> impl Iterator<Item = u8> {
    let alphanumeric = name.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    alphanumeric.map(u8::to_ascii_lowercase)
}

pub fn normalize_name(name: &[u8]) -> Vec<u8> {
    iter_normalized_bytes(name).collect()
}

/// Returns the last segment of `user[password]`, `user.password` or `wsse:Password`.
pub fn find_last_segment(name: &[u8]) -> &[u8] {
    let mut segments = name.rsplit(|byte| matches!(byte, b'[' | b']' | b'.' | b':'));
    segments.find(|segment| !segment.is_empty()).unwrap_or(name)
}

/// Splits `apiKey`, `API_KEY`, `x-api-key` or `APIKey` into words. A `*` is part of a word.
fn split_words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_separator =
        |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'*';
    name.split(is_separator).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let starts_word = |&index: &usize| {
                let ends_acronym = rest.get(index + 1).is_some_and(u8::is_ascii_lowercase);
                rest[index].is_ascii_uppercase()
                    && rest[index - 1] != b'*'
                    && (!rest[index - 1].is_ascii_uppercase() || ends_acronym)
            };
            let (word, after) =
                rest.split_at((1..rest.len()).find(starts_word).unwrap_or(rest.len()));
            rest = after;
            (!word.is_empty()).then_some(word)
        })
    })
}

fn to_snake_case(name: &[u8]) -> String {
    let words: Vec<_> = split_words(name).map(String::from_utf8_lossy).collect();
    words.join("_").to_lowercase()
}

/// Whether `name` is that of a pagination cursor: `cursor`, `next_page`, `after`.
pub fn is_cursor_name(name: &[u8]) -> bool {
    to_snake_case(name)
        .split('_')
        .any(|word| CURSOR_WORDS.contains(&word) || matches!(word, "after" | "before"))
}

/// Returns the sensitivity of `name` in traffic, before settings are applied.
pub fn classify_by_default(name: &[u8]) -> Option<Sensitivity> {
    let snake = to_snake_case(name);
    let mut words: Vec<&str> = snake.split('_').collect();
    // `pin_confirmation` has the same value as `pin`.
    if matches!(words[..], [.., keyword, last] if CREDENTIAL_WORDS.contains(&keyword) && IGNORED_SUFFIXES.contains(&last))
    {
        words.pop();
    }
    let has_suffix = |list: &[&str]| {
        (1..=words.len().min(3)).any(|count| {
            list.contains(&words[words.len() - count..].concat().trim_end_matches(char::is_numeric))
        })
    };
    let compact = words.concat();
    let is_cursor = match words[..] {
        [.., before, "token"] => CURSOR_WORDS.contains(&before),
        [.., last] => matches!(last, "pagetoken" | "nexttoken" | "nextpagetoken"),
        [] => false,
    };
    let is_count = matches!(words[..], [.., "token", "count" | "limit"])
        || (words.contains(&"tokens") && words.iter().any(|word| COUNT_WORDS.contains(word)));
    if is_cursor || is_count {
        None
    } else if STRING_ONLY_NAMES.contains(&&*compact)
        || compact.strip_suffix("pass").is_some_and(|prefix| PASS_PREFIXES.contains(&prefix))
    {
        Some(Sensitivity::Text)
    } else if has_suffix(&NUMERIC_CREDENTIAL_SUFFIXES)
        || matches!(&*compact, "token" | "secret" | "apikey" | "pincode")
    {
        Some(Sensitivity::Everything)
    } else if has_suffix(&TEXT_CREDENTIAL_SUFFIXES)
        || UNSEPARATED_SUFFIXES.iter().any(|ending| compact.ends_with(ending))
    {
        Some(Sensitivity::Strings)
    } else {
        let is_credential_word =
            |word: &&str| CREDENTIAL_WORDS.contains(&word.trim_end_matches(char::is_numeric));
        (words.iter().any(is_credential_word) || compact.contains("password"))
            .then_some(Sensitivity::Related)
    }
}

/// A name pattern from the settings, in which `*` matches any characters.
#[derive(Clone)]
pub struct NamePattern {
    /// The text between the wildcards.
    parts: Vec<String>,
    /// A separator next to a `*` requires a word boundary: `*_pin` matches `cardPin` but not
    /// `spin`.
    requires_word_boundary: bool,
}

impl NamePattern {
    pub fn new(pattern: &str) -> Self {
        let snake = to_snake_case(pattern.as_bytes());
        let requires_word_boundary = snake.contains("*_") || snake.contains("_*");
        let normalized = if requires_word_boundary { snake } else { snake.replace('_', "") };
        Self { parts: normalized.split('*').map(str::to_owned).collect(), requires_word_boundary }
    }

    /// An exact name also redacts numbers. A wildcard does not, since it may match `max_tokens`.
    pub fn classify_name(&self, name: &[u8]) -> Option<Sensitivity> {
        let sensitivity =
            if self.parts.len() == 1 { Sensitivity::Everything } else { Sensitivity::Strings };
        (self.is_match(name) || self.is_match(find_last_segment(name))).then_some(sensitivity)
    }

    fn is_match(&self, name: &[u8]) -> bool {
        let snake = to_snake_case(name);
        let name = if self.requires_word_boundary {
            Cow::from(&snake)
        } else {
            snake.replace('_', "").into()
        };
        let [first, middle @ .., last] = &self.parts[..] else { return self.parts[0] == name };
        let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        let skip_past = |rest, part: &String| Some(str::split_once(rest, part.as_str())?.1);
        between.and_then(|between| middle.iter().try_fold(between, skip_past)).is_some()
    }
}

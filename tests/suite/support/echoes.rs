//! Generates secrets with special characters, and the encodings in which servers echo them.

use data_encoding::{BASE64, BASE64_MIME, BASE64URL_NOPAD};
use proptest::prelude::*;

/// The prefix and suffix of every generated secret, which let a test detect a partial leak.
pub const SECRET_MARKERS: [&str; 2] = ["Zq7Kx", "Wv9Jy"];

/// Generates secrets from characters that encodings escape and text that looks already encoded.
pub fn arbitrary_secret() -> impl Strategy<Value = String> {
    let pieces = [
        "/", "+", " ", "&", "=", "%", "\"", "'", "\\", "<", ">", "?", "#", ";", ":", ",", "~", "{",
        "é", "€", "🔑", "%41", "&amp;", "\\n", "a", "0",
    ];
    let pieces = prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..10);
    pieces
        .prop_map(|pieces| format!("{}{}{}", SECRET_MARKERS[0], pieces.concat(), SECRET_MARKERS[1]))
}

pub fn encode_percent(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn escape_json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].to_owned()
}

fn escape_html(text: &str) -> String {
    html_escape::encode_safe(text).into_owned()
}

/// Applies `escape` to every `step`th character of `text` and to every character in `required`.
fn escape_partially(
    text: &str,
    step: usize,
    required: &str,
    escape: impl Fn(char) -> String,
) -> String {
    let encode_character = |(index, c): (usize, char)| {
        if index % step == 0 || required.contains(c) { escape(c) } else { c.to_string() }
    };
    text.chars().enumerate().map(encode_character).collect()
}

/// Returns `text` in every encoding that the redactor must detect.
pub fn list_encodings(text: &str) -> Vec<String> {
    let lower_hex = |c: char| c.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect();
    let escape_utf16 =
        |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|u| format!("\\u{u:04X}")).collect();
    let mut encodings = vec![
        text.to_owned(),
        encode_percent(text),
        encode_percent(text).replace('+', "%20"),
        encode_percent(&encode_percent(text)),
        escape_partially(text, 1, "", lower_hex),
        escape_partially(text, 3, "%", lower_hex),
        escape_json(text),
        escape_json(text).replace('/', "\\/"),
        escape_json(&escape_json(text)),
        escape_partially(text, 1, "", escape_utf16),
        escape_partially(text, 4, "\\\"", escape_utf16),
        escape_html(text),
        escape_html(&escape_html(text)),
        escape_partially(text, 2, "&", |c| format!("&#{};", u32::from(c))),
        escape_partially(text, 3, "&", |c| format!("&#x{:X};", u32::from(c))),
        escape_html(&escape_json(text)),
        encode_percent(&escape_json(text)),
        text.bytes().map(char::from).collect(),
        BASE64_MIME.encode(format!("{}{text}", "-".repeat(50)).as_bytes()),
    ];
    for prefix in ["", "u:", "usr:"] {
        let plain = format!("{prefix}{text}!");
        encodings.push(BASE64.encode(plain.as_bytes()));
        encodings.push(encode_percent(&BASE64.encode(plain.as_bytes())));
        encodings.push(BASE64URL_NOPAD.encode(plain.as_bytes()));
    }
    encodings
        .push(BASE64URL_NOPAD.encode(format!(r#"{{"key":"{}"}}"#, escape_json(text)).as_bytes()));
    encodings
}

/// Returns the strings that indicate a leak of `secret`: its encodings and the [`SECRET_MARKERS`],
/// each also JSON-escaped.
pub fn list_leak_patterns(secret: &str) -> Vec<String> {
    let mut patterns = list_encodings(secret);
    for marker in SECRET_MARKERS {
        patterns.push(marker.to_owned());
    }
    let escaped: Vec<_> = patterns.iter().map(|pattern| escape_json(pattern)).collect();
    patterns.extend(escaped);
    patterns
}

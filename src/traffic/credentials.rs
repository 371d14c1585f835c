//! Extracts the tokens and cookies that a service issues, and tracks which requests send them.
//!
//! Masked credentials are indistinguishable, so the recorder tags each request with its session.
//! Replay uses the tag to distinguish users.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use foldhash::HashMap;
use scraper::{Html, Selector};

use super::record::mask::decompress_body;
use crate::formats::http::cookies::{parse_cookie_header, parse_cookie_pair};
use crate::formats::http::{Headers, MediaKind, decode_text};
use crate::redact::Masker;
use crate::util::value::{self, Value, ValueExt};

/// The header that stores a [`SessionTag`] in a snapshot's request. It is never sent.
pub const SESSION_HEADER: &str = "x-browserflow-session";
/// Field names that some services use for tokens, but that are too generic to mask.
const GENERIC_TOKEN_NAMES: [&str; 6] = ["access", "refresh", "key", "session", "sid", "auth"];

pub struct Credential {
    pub name: String,
    pub value: String,
    pub is_cookie: bool,
}

/// Identifies a request's session. Serialized as `5f2a9c01d3e4;authorization=Bearer accesstoken`.
#[derive(Clone, Default)]
pub struct SessionTag {
    /// The id of the exchange that started the session.
    pub id: Arc<str>,
    /// The name and value of each header that contained a credential, with the credential replaced
    /// by its name.
    pub headers: Vec<(String, String)>,
}

/// Maps the hash of each issued credential's value to its session id and name.
#[derive(Default)]
pub struct SessionTracker(HashMap<u64, (Arc<str>, String)>);

/// Lowercases `name` and removes non-alphanumeric characters, so that naming styles compare equal.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns whether the change from status `recorded` to `live` suggests a missing credential. 3xx
/// counts because sites redirect to a login page.
pub fn is_auth_rejection(recorded: u16, live: u16) -> bool {
    (300..500).contains(&live) && recorded / 100 < live / 100
}

/// Extracts the credentials that a response issues.
pub fn extract_issued_credentials(
    masker: &Masker,
    headers: &Headers,
    body: &[u8],
) -> Vec<Credential> {
    let mut credentials = extract_body_credentials(masker, headers, body);
    let mut add = |name: &str, value: &str, is_cookie| {
        credentials.push(Credential { name: name.into(), value: value.into(), is_cookie });
    };
    for (name, value) in headers.iter() {
        match name {
            "set-cookie" => match parse_cookie_pair(value) {
                ("", _) => {}
                (name, value) => add(name, value, true),
            },
            "location" => {
                let query = value.split_once(['?', '#']).unwrap_or_default().1;
                (url::form_urlencoded::parse(query.as_bytes()))
                    .filter(|(name, value)| is_token(masker, name, value))
                    .for_each(|(name, value)| add(&name, &value, false));
            }
            _ if masker.should_mask_header(name, value) => {
                add(name, strip_auth_scheme(value), false)
            }
            _ => {}
        }
    }
    credentials
}

fn extract_body_credentials(masker: &Masker, headers: &Headers, body: &[u8]) -> Vec<Credential> {
    static NAMED_ELEMENTS: LazyLock<Selector> =
        LazyLock::new(|| Selector::parse("input[name], meta[name]").expect("a valid selector"));
    let mut credentials = Vec::new();
    let Some(body) = decompress_body(headers, body).ok().filter(|body| !body.is_empty()) else {
        return credentials;
    };
    let mut add = |name: &str, value: &str| {
        if is_token(masker, name, value) {
            credentials.push(Credential {
                name: name.into(),
                value: value.into(),
                is_cookie: false,
            });
        }
    };
    let content_type = headers.get("content-type");
    match MediaKind::detect(content_type, &body) {
        MediaKind::Form => {
            url::form_urlencoded::parse(&body).for_each(|(name, value)| add(&name, &value));
        }
        MediaKind::Html => {
            for element in
                Html::parse_document(&decode_text(&body, content_type)).select(&NAMED_ELEMENTS)
            {
                let value = element.attr("value").or_else(|| element.attr("content"));
                add(element.attr("name").unwrap_or_default(), value.unwrap_or_default());
            }
        }
        MediaKind::Json | MediaKind::Text => {
            let text = Bytes::from(decode_text(&body, content_type).into_owned());
            if let Ok(json) = value::parse(&text) {
                visit_strings("", &json, &mut add);
            }
        }
        MediaKind::Xml | MediaKind::Multipart | MediaKind::Binary => {}
    }
    credentials
}

fn visit_strings(name: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    if let Some(text) = value.as_str() {
        visit(name, text);
    }
    for item in value.as_array().unwrap_or_default() {
        visit_strings(name, item, visit);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        let key = key.as_str().unwrap_or_default();
        visit_strings(if key == "value" { name } else { key }, member, visit);
    }
}

/// Returns whether a field is a token. Excludes `"password": "required"` and `"token_type":
/// "Bearer"`.
fn is_token(masker: &Masker, name: &str, value: &str) -> bool {
    let has_token_name =
        masker.should_mask_field(name, value) || GENERIC_TOKEN_NAMES.contains(&name);
    (has_token_name || value.starts_with("eyJ"))
        && !value.is_empty()
        && !value.contains(' ')
        && !["password", "type", "expir"].iter().any(|word| normalize_name(name).contains(word))
}

fn strip_auth_scheme(header: &str) -> &str {
    header.rsplit(' ').next().unwrap_or(header)
}

impl SessionTracker {
    /// Returns the session of a request's credentials, if an earlier response issued them.
    pub fn find_session(
        &self,
        masker: &Masker,
        headers: &Headers,
        body: &[u8],
    ) -> Option<SessionTag> {
        if self.0.is_empty() {
            return None;
        }
        let find_issuer = |value: &str| self.0.get(&self.0.hasher().hash_one(value));
        let mut session = None;
        for (name, value) in
            headers.iter().filter(|(name, value)| masker.should_mask_header(name, value))
        {
            let credential = strip_auth_scheme(value);
            if let Some((id, credential_name)) = find_issuer(credential) {
                let scheme = &value[..value.len() - credential.len()];
                let scheme =
                    if scheme.trim().chars().all(char::is_alphabetic) { scheme } else { "" };
                let session = session.get_or_insert_with(|| SessionTag::new(id));
                session.headers.push((name.to_owned(), format!("{scheme}{credential_name}")));
            }
        }
        // Use the longest cookie: a short one, such as a locale, is shared by many users.
        let by_cookie = || {
            let issued_cookies = parse_cookie_header(headers.get("cookie")?)
                .filter(|(_, value)| find_issuer(value).is_some());
            find_issuer(issued_cookies.max_by_key(|(_, value)| value.len())?.1)
        };
        let by_body = || {
            extract_body_credentials(masker, headers, body)
                .iter()
                .find_map(|token| find_issuer(&token.value))
        };
        session.or_else(|| by_cookie().or_else(by_body).map(|(id, _)| SessionTag::new(id)))
    }

    /// Adds the `issued` credentials to `session`, starting one with `exchange_id` if it is `None`.
    pub fn register_credentials(
        &mut self,
        exchange_id: &str,
        session: &mut Option<SessionTag>,
        issued: Vec<Credential>,
    ) {
        for Credential { name, value, .. } in issued {
            let session = session.get_or_insert_with(|| SessionTag::new(&exchange_id.into()));
            self.0.insert(
                self.0.hasher().hash_one(&*value),
                (session.id.clone(), normalize_name(&name)),
            );
        }
    }
}

impl SessionTag {
    fn new(id: &Arc<str>) -> Self {
        Self { id: id.clone(), headers: Vec::new() }
    }

    pub fn from_headers(recorded: &Headers) -> Option<Self> {
        let tag = recorded.get(SESSION_HEADER)?;
        let (id, headers) = tag.split_once(';').unwrap_or((tag, ""));
        let headers =
            parse_cookie_header(headers).map(|(name, value)| (name.into(), value.into())).collect();
        Some(Self { id: id.into(), headers })
    }
}

impl fmt::Display for SessionTag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.id)?;
        self.headers.iter().try_for_each(|(name, value)| write!(f, ";{name}={value}"))
    }
}

//! Replaces masks in requests with credentials issued by the build or supplied in the settings.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use percent_encoding::{percent_decode_str, utf8_percent_encode};

use super::settings::SuppliedValues;
use crate::formats::http::Headers;
use crate::formats::http::cookies::{build_cookie_header, format_cookie_pair, parse_cookie_header};
use crate::redact::{FieldSubstitutions, Masker, REDACTED, URL_RESERVED, contains_mask, csrf};
use crate::traffic::credentials::{Credential, SESSION_HEADER, SessionTag, normalize_name};
use crate::traffic::snapshot::Exchange;

/// Token names to try for `Authorization` if the snapshot specifies none, most likely first.
const BEARER_NAMES: [&str; 6] = ["accesstoken", "access", "token", "authtoken", "jwt", "idtoken"];

pub struct CredentialStore<'a> {
    supplied: &'a SuppliedValues,
    masker: &'a Masker,
    by_session: HashMap<Arc<str>, SessionCredentials>,
    /// The most recent credentials of all sessions, for requests without a session tag.
    latest: SessionCredentials,
}

#[derive(Default)]
struct SessionCredentials {
    /// Keyed by normalized name. Includes cookies, because a header may repeat a cookie's value.
    tokens: IndexMap<String, String>,
    cookies: IndexMap<String, String>,
}

impl<'a> CredentialStore<'a> {
    pub fn new(supplied: &'a SuppliedValues, masker: &'a Masker) -> Self {
        Self {
            supplied,
            masker,
            by_session: HashMap::default(),
            latest: SessionCredentials::default(),
        }
    }

    pub fn store_credentials(&mut self, recorded: &Exchange, issued: &[Credential]) {
        let session =
            SessionTag::from_headers(&recorded.request.headers).filter(|_| !issued.is_empty());
        let session_credentials =
            session.map(|session| self.by_session.entry(session.id).or_default());
        for credentials in session_credentials.into_iter().chain([&mut self.latest]) {
            for Credential { name, value, is_cookie } in issued {
                let mut token = value.clone();
                if *is_cookie {
                    credentials.cookies.insert(name.clone(), value.clone());
                    credentials.cookies.retain(|_, value| !value.is_empty());
                    token = percent_decode_str(value).decode_utf8_lossy().into_owned();
                }
                let name = normalize_name(name);
                // The settings may mask a cursor, and `next_page_token` is sent back as
                // `page_token`.
                if let Some(request_name) = name.strip_prefix("next").filter(|it| *it != "token") {
                    credentials.tokens.insert(request_name.to_owned(), token.clone());
                }
                credentials.tokens.insert(name, token);
            }
        }
    }

    /// Returns whether every masked value was replaced. A header that stays masked is removed.
    pub fn fill_masked_values(
        &self,
        recorded: &Exchange,
        path: &mut String,
        headers: &mut Headers,
        body: &mut Vec<u8>,
    ) -> bool {
        let session = SessionTag::from_headers(headers);
        headers.remove(SESSION_HEADER);
        let session_credentials =
            session.as_ref().and_then(|session| self.by_session.get(&session.id));
        // A request recorded with status 401 had no valid credential, so it must not get one.
        let was_unauthorized = recorded.response.status == 401;
        let no_credentials = SessionCredentials::default();
        let credentials = session_credentials.unwrap_or(if was_unauthorized {
            &no_credentials
        } else {
            &self.latest
        });

        let has_masked_field = contains_mask(&path) || contains_mask(&body);
        for (name, value) in self.supplied.headers.iter() {
            let caused_rejection = matches!(name, "authorization" | "cookie" | "x-api-key")
                && match headers.get(name) {
                    None => matches!(recorded.response.status, 401 | 403),
                    Some(_) => was_unauthorized && !has_masked_field,
                };
            if !caused_rejection {
                headers.insert(name.to_owned(), value.to_owned());
            }
        }
        for (name, template) in session.iter().flat_map(|session| &session.headers) {
            let (scheme, token) =
                template.split_at(template.rfind(' ').map_or(0, |space| space + 1));
            if let Some(token) =
                credentials.tokens.get(token).or_else(|| self.latest.tokens.get(token))
            {
                self.masker.learn_credential(token);
                headers.insert(name.clone(), format!("{scheme}{token}"));
            }
        }
        if recorded.request.headers.get("cookie").is_some() {
            let cookie_source = if credentials.cookies.is_empty() && !was_unauthorized {
                &self.latest
            } else {
                credentials
            };
            cookie_source.merge_cookies(headers);
        }

        let mut is_filled = true;
        headers.retain(|name, value| {
            if !value.contains(REDACTED) {
                return true;
            }
            let inferred = credentials.infer_header_value(name);
            inferred.iter().for_each(|inferred| self.masker.learn_credential(inferred));
            is_filled &= inferred.is_some();
            inferred.map(|inferred| *value = inferred).is_some()
        });
        if has_masked_field {
            let (issued_values, no_values) =
                (&FieldSubstitutions::new(&credentials.tokens), &FieldSubstitutions::default());
            let supplied = if was_unauthorized { no_values } else { &self.supplied.fields };
            let content_type = headers.get("content-type").unwrap_or_default();
            for refill in if session_credentials.is_some() {
                [issued_values, supplied]
            } else {
                [supplied, issued_values]
            } {
                *path = refill.apply_to_target(path).into_owned();
                *body = refill.apply_to_body(content_type, body).into_owned();
            }
            credentials.fill_path_segment(path);
            is_filled &= !contains_mask(&path) && !contains_mask(&body);
        }
        is_filled || was_unauthorized
    }
}

impl SessionCredentials {
    fn merge_cookies(&self, headers: &mut Headers) {
        if self.cookies.is_empty() {
            return;
        }
        let mut merged: IndexMap<_, _> =
            parse_cookie_header(headers.get("cookie").unwrap_or_default()).collect();
        merged.extend(self.cookies.iter().map(|(name, value)| (&**name, &**value)));
        let pairs: Vec<_> = merged
            .iter()
            .map(|(name, value)| format_cookie_pair(name, value).into_bytes())
            .collect();
        let header = build_cookie_header(&pairs).unwrap_or_default();
        headers.insert("cookie".into(), String::from_utf8_lossy_owned(header));
    }

    /// Returns the most likely value for the masked header `name`.
    fn infer_header_value(&self, name: &str) -> Option<String> {
        let mut by_name = [name, name.trim_start_matches("x-")].into_iter();
        let by_name = by_name.find_map(|name| self.tokens.get(&normalize_name(name)));
        match name {
            "authorization" => {
                Some(format!("Bearer {}", by_name.or_else(|| self.find_bearer_token())?))
            }
            _ if by_name.is_some() => by_name.cloned(),
            _ if csrf::has_csrf_keyword(name) => {
                Some(self.tokens.iter().find(|(it, _)| csrf::has_csrf_keyword(it))?.1.clone())
            }
            _ if name.ends_with("token") => self.find_bearer_token().cloned(),
            _ => None,
        }
    }

    fn find_bearer_token(&self) -> Option<&String> {
        BEARER_NAMES.iter().find_map(|name| self.tokens.get(*name))
    }

    /// Fills a path such as `/invites/[REDACTED]` with the newest token, since a segment has no
    /// name.
    fn fill_path_segment(&self, path: &mut String) {
        let masked = format!("/{REDACTED}");
        if let Some((_, token)) = self.tokens.last().filter(|_| path.contains(&masked)) {
            *path =
                path.replace(&masked, &format!("/{}", utf8_percent_encode(token, URL_RESERVED)));
        }
    }
}

//! Finds and rewrites the fields of a request that may contain a value issued by the service.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};

use crate::diff::to_json_string;
use crate::formats::http::{Headers, MediaKind};
use crate::redact::URL_RESERVED;
use crate::traffic::client::is_framing_header;
use crate::util::identifier::IdClass;

/// Matches a JSON string (with its colon, if it is a key), a number or a brace.
static JSON_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"("(?:[^"\\]|\\.)*")([ \t\r\n]*:)?|-?[0-9][0-9.eE+-]*|[{}]"#));
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| compile_regex("[0-9A-Za-z_.+/-]{8,}"));

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

pub struct RequestField<'a> {
    /// The field name: `id` for a path segment, and empty for a word in free text.
    pub name: &'a str,
    /// Candidate entity names for an `id`: the preceding segment or key, and the request's
    /// resource.
    pub owners: [&'a str; 2],
    pub value: &'a str,
}

/// Replaces each field for which `replace` returns a value. All other bytes are preserved.
pub struct RequestRewriter<'a, F> {
    pub resource: &'a str,
    pub replace: F,
}

/// Returns the last segment of `path` that has no digits: `items` in `/carts/7/items/3`.
pub fn extract_resource_name(path: &str) -> &str {
    let segments = path.split('?').next().unwrap_or_default().rsplit('/');
    let mut names = segments.filter(|name| !IdClass::WithDigit.matches(name));
    names.find(|name| !name.is_empty()).unwrap_or_default()
}

/// Returns the candidate entity names for an `id` in an object under the key `parent`.
pub fn infer_owners<'a>(parent: &'a str, resource: &'a str) -> [&'a str; 2] {
    let is_wrapper = matches!(parent, "" | "data" | "result" | "items" | "results");
    [parent, if is_wrapper || resource.contains("graphql") { resource } else { "" }]
}

impl<F: FnMut(RequestField) -> Option<String>> RequestRewriter<'_, F> {
    pub fn rewrite_request(
        &mut self,
        path: &mut String,
        headers: &mut Headers,
        body: &mut Vec<u8>,
    ) {
        *path = self.rewrite_url(path);
        for (_, value) in headers.iter_mut().filter(|(name, _)| may_contain_id(name)) {
            if let Some(changed) = self.rewrite_value("", "", value) {
                *value = changed;
            }
        }
        let is_signed =
            headers.iter().any(|(it, _)| it.contains("signature") || it.contains("hmac"));
        let Some(text) = str::from_utf8(body).ok().filter(|it| !it.is_empty() && !is_signed) else {
            return;
        };
        *body = match MediaKind::detect(headers.get("content-type"), body) {
            _ if text.trim_start().starts_with(['{', '[']) => self.rewrite_json(text).into_owned(),
            MediaKind::Form => self.rewrite_form(text),
            _ => self.rewrite_words(text).into_owned(),
        }
        .into();
    }

    pub fn rewrite_url(&mut self, url: &str) -> String {
        let (path, query) = url.split_once('?').map_or((url, None), |(path, it)| (path, Some(it)));
        let mut rewritten = String::with_capacity(url.len());
        let mut previous_segment = None;
        for segment in path.split('/') {
            rewritten.extend(previous_segment.map(|_| '/'));
            let owner = previous_segment.replace(segment).unwrap_or_default();
            // The id in `/orders/7.json` is 7.
            let stem = segment.strip_suffix(".json").unwrap_or(segment);
            let value = percent_decode_str(stem).decode_utf8_lossy();
            match (self.replace)(RequestField { name: "id", owners: [owner, ""], value: &value }) {
                Some(new) => rewritten.extend(utf8_percent_encode(&new, URL_RESERVED)),
                None => rewritten.push_str(stem),
            }
            rewritten.push_str(&segment[stem.len()..]);
        }
        if let Some(query) = query {
            rewritten.extend(["?", &self.rewrite_form(query)]);
        }
        rewritten
    }

    fn rewrite_form(&mut self, form: &str) -> String {
        let pairs = form.split('&').map(|pair| {
            let changed = url::form_urlencoded::parse(pair.as_bytes()).next().and_then(|decoded| {
                let name = decoded.0.rsplit(['[', ']']).find(|part| !part.is_empty())?;
                let new = self.rewrite_value(name, "", &decoded.1)?;
                Some(format!(
                    "{}={}",
                    pair.split_once('=')?.0,
                    utf8_percent_encode(&new, URL_RESERVED)
                ))
            });
            changed.map_or(Cow::from(pair), Cow::from)
        });
        pairs.collect::<Vec<_>>().join("&")
    }

    fn rewrite_json<'t>(&mut self, json: &'t str) -> Cow<'t, str> {
        let (mut key, mut parents) = (String::new(), Vec::new());
        JSON_TOKEN.replace_all(json, |token: &Captures| {
            let string = token.get(1).and_then(|it| serde_json::from_str(it.as_str()).ok());
            let parent = parents.last().map_or("", String::as_str);
            let mut changed = None;
            match (&token[0], string) {
                ("{", _) => parents.push(std::mem::take(&mut key)),
                ("}", _) => key = parents.pop().unwrap_or_default(),
                (_, Some(string)) if token.get(2).is_some() => key = string,
                (_, Some(string)) => {
                    changed =
                        self.rewrite_value(&key, parent, &string).map(|it| to_json_string(&it))
                }
                (number, None) => {
                    let is_number = |text: &str| text.parse::<serde_json::Number>().is_ok();
                    let new = self.rewrite_value(&key, parent, number);
                    changed =
                        new.map(|new| if is_number(&new) { new } else { to_json_string(&new) });
                }
            }
            changed.unwrap_or_else(|| token[0].to_owned())
        })
    }

    /// Rewrites `value` as a whole, or else the URL, JSON or words that it contains.
    fn rewrite_value(&mut self, name: &str, owner: &str, value: &str) -> Option<String> {
        (self.replace)(RequestField { name, owners: infer_owners(owner, self.resource), value })
            .or_else(|| {
                let changed = match value {
                    _ if is_link(value) => self.rewrite_url(value).into(),
                    _ if value.starts_with('{') && value.contains("\":") => {
                        self.rewrite_json(value)
                    }
                    _ if value.contains([' ', '"', '=', ',']) => self.rewrite_words(value),
                    _ => return None,
                };
                (changed != value).then(|| changed.into_owned())
            })
    }

    fn rewrite_words<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        LONG_WORD.replace_all(text, |word: &Captures| {
            let field = RequestField { name: "", owners: ["", ""], value: &word[0] };
            (self.replace)(field).unwrap_or_else(|| word[0].to_owned())
        })
    }
}

pub fn is_link(value: &str) -> bool {
    ["/", "?", "http://", "https://"].iter().any(|prefix| value.starts_with(prefix))
}

fn may_contain_id(header: &str) -> bool {
    let ignored_prefixes = ["accept", "content-", "sec-", "user-agent", "cache-control"];
    !is_framing_header(header) && !ignored_prefixes.iter().any(|prefix| header.starts_with(prefix))
}

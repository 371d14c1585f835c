//! The `[diff]` settings and their field patterns.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::delta::{Delta, DiffLocation};
use crate::diff::{JsonPath, PathSegment};
use crate::traffic::pattern::{EndpointPattern, PatternError, matches_wildcard_pattern};

/// Compared regardless of `compare_headers`, unless `ignore` matches them.
const ALWAYS_COMPARED: [&str; 3] = ["content-type", "location", "set-cookie"];
/// Also compared, unless the reference is a remote recording, where a CDN may have added them.
const POLICY_HEADERS: [&str; 16] = [
    "access-control-allow-credentials",
    "access-control-allow-headers",
    "access-control-allow-methods",
    "access-control-allow-origin",
    "access-control-expose-headers",
    "allow",
    "cache-control",
    "content-language",
    "cross-origin-opener-policy",
    "cross-origin-resource-policy",
    "permissions-policy",
    "referrer-policy",
    "strict-transport-security",
    "vary",
    "x-content-type-options",
    "x-frame-options",
];
/// Also compared if there is a base, whose passes reveal noise such as a nonce.
const COMPARED_WITH_BASE: [&str; 8] = [
    "content-disposition",
    "content-security-policy",
    "link",
    "www-authenticate",
    "x-next-page",
    "x-total",
    "x-total-count",
    "x-total-pages",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiffSettings {
    pub ignore: Vec<FieldPattern>,
    pub expect: Vec<Expectation>,
    /// Whether generated ids and clock values count as noise without being learned from base
    /// passes.
    pub auto_noise: bool,
    pub compare_headers: Vec<String>,
}

/// An endpoint, or one field of it, that is expected to change.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expectation {
    pub(super) endpoint: EndpointPattern,
    field: Option<FieldPattern>,
}

/// A field name at any depth, a path from the root, or a pattern copied from a report. It also
/// matches all descendants of the field.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct FieldPattern {
    text: String,
    /// The call pattern inside `outbound[...]`.
    call: Option<String>,
    /// The text after any `outbound[...]`.
    field: String,
    selectors: Vec<Selector>,
}

#[derive(Clone, Debug, PartialEq)]
enum Selector {
    Key(String),
    /// `None` matches any index.
    Index(Option<usize>),
    Exact(PathSegment<'static>),
    AnyDepth,
}

impl Default for DiffSettings {
    fn default() -> Self {
        Self { ignore: vec![], expect: vec![], auto_noise: true, compare_headers: vec![] }
    }
}

impl DiffSettings {
    /// Returns the names of the headers to compare, lowercase and deduplicated.
    pub(super) fn list_compared_headers(&self, has_base: bool, is_local: bool) -> Vec<String> {
        let names = (ALWAYS_COMPARED.into_iter())
            .chain(POLICY_HEADERS.into_iter().filter(|_| has_base || is_local))
            .chain(COMPARED_WITH_BASE.into_iter().filter(|_| has_base))
            .chain(self.compare_headers.iter().map(|name| &**name));
        let mut names: Vec<_> = names.map(|name| name.trim().to_ascii_lowercase()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub(super) fn is_ignored(&self, call: Option<&str>, location: &DiffLocation) -> bool {
        self.ignore.iter().any(|pattern| {
            // A bare `status` or `body` more likely refers to a field than to part of the response.
            (pattern.call.is_none() || pattern.matches_call(call))
                && (pattern.matches_field(location)
                    || (pattern.call.is_some() && pattern.matches_message_part(location)))
        })
    }
}

impl Expectation {
    /// Returns whether `delta` is expected. The request must already match `endpoint`.
    pub(super) fn matches_delta(&self, delta: &Delta) -> bool {
        self.field.as_ref().is_none_or(|field| {
            let is_same_message = match &delta.call {
                None => field.call.is_none(),
                Some(call) => field.matches_call(Some(call)),
            };
            // Here `status` and `body` refer to the response, and do not match fields with those
            // names.
            let is_message_part = matches!(&*field.field, "status" | "body");
            is_same_message
                && (field.matches_message_part(&delta.location)
                    || (!is_message_part && field.matches_field(&delta.location)))
        })
    }
}

impl FieldPattern {
    fn matches_call(&self, call: Option<&str>) -> bool {
        self.call.as_ref().zip(call).is_some_and(|(pattern, call)| matches_glob(pattern, call))
    }

    fn matches_message_part(&self, location: &DiffLocation) -> bool {
        match (&*self.field, location) {
            ("", _) | ("status", DiffLocation::Status) | ("url", DiffLocation::Url) => true,
            ("body", location) => matches!(
                location,
                DiffLocation::Json(_) | DiffLocation::Xml(_) | DiffLocation::Body(_)
            ),
            _ => false,
        }
    }

    fn matches_field(&self, location: &DiffLocation) -> bool {
        match location {
            DiffLocation::Json(path) => self.matches_path(&path.0),
            DiffLocation::Xml(path) => {
                let names = path.0.iter().filter_map(|step| match step {
                    PathSegment::Key(key) => {
                        Some(PathSegment::Key(key.trim_start_matches('@').into()))
                    }
                    _ => None,
                });
                self.matches_path(&names.collect::<Vec<_>>())
            }
            DiffLocation::Header(name, _) => (self.field.strip_prefix("header."))
                .is_some_and(|pattern| matches_glob(&pattern.to_ascii_lowercase(), name)),
            DiffLocation::Status
            | DiffLocation::Body(_)
            | DiffLocation::Call
            | DiffLocation::Url => false,
        }
    }

    fn matches_path(&self, steps: &[PathSegment]) -> bool {
        let is_match = |selector: &Selector, step: &PathSegment| match (selector, step) {
            (Selector::Key(pattern), PathSegment::Key(key)) => matches_glob(pattern, key),
            (Selector::Index(pattern), PathSegment::Index(index)) => {
                pattern.is_none_or(|it| it == *index)
            }
            (Selector::Exact(pattern), step) => pattern == step,
            _ => false,
        };
        !self.field.is_empty()
            && matches_wildcard_pattern(
                &self.selectors,
                steps,
                |it| *it == Selector::AnyDepth,
                is_match,
            )
    }
}

fn matches_glob(pattern: &str, text: &str) -> bool {
    matches_wildcard_pattern(
        pattern.as_bytes(),
        text.as_bytes(),
        |byte| *byte == b'*',
        |a, b| a == b,
    )
}

fn parse_selectors(field: &str) -> Option<Vec<Selector>> {
    let is_bare = !field.starts_with('$') && !field.contains(['.', '[']);
    let rooted = match field.strip_prefix('$') {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '[', '#']) => rest.to_owned(),
        _ if is_bare || field.starts_with('$') => format!("..{field}"),
        _ if field.starts_with(['[', '.']) => field.to_owned(),
        _ => format!(".{field}"),
    };
    let (mut rest, mut selectors) = (&*rooted, Vec::new());
    while !rest.is_empty() {
        let (selector, length) = if rest.starts_with("..") {
            (Selector::AnyDepth, 1)
        } else if let Some(inside) = rest.strip_prefix('[') {
            let (selector, length) = parse_bracket_selector(inside)?;
            (selector, length + 2)
        } else if let Some(name) = rest.strip_prefix('.') {
            let length = name.find(['.', '[', '#']).unwrap_or(name.len());
            (Selector::Key(Some(&name[..length]).filter(|it| !it.is_empty())?.into()), length + 1)
        } else {
            let step = [PathSegment::Order, PathSegment::Duplicate]
                .into_iter()
                .find(|it| it.to_string() == rest);
            (Selector::Exact(step?), rest.len())
        };
        selectors.push(selector);
        rest = &rest[length..];
    }
    selectors.push(Selector::AnyDepth);
    Some(selectors)
}

/// Parses the selector in `inside` up to the closing `]`, and returns it with its length.
fn parse_bracket_selector(inside: &str) -> Option<(Selector, usize)> {
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter::<String>();
        let key = Selector::Exact(PathSegment::Key(strings.next()?.ok()?.into()));
        return inside[strings.byte_offset()..]
            .starts_with(']')
            .then(|| (key, strings.byte_offset()));
    }
    let (text, _) = inside.split_once(']')?;
    let selector = match text.strip_prefix('\'').and_then(|key| key.strip_suffix('\'')) {
        Some(key) => Selector::Exact(PathSegment::Key(key.to_owned().into())),
        None if matches!(text, "*" | "") => Selector::Index(None),
        None => Selector::Index(Some(text.parse().ok()?)),
    };
    Some((selector, text.len()))
}

impl TryFrom<String> for FieldPattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        let text = text.trim().to_owned();
        let call_parts = text
            .strip_prefix("outbound[")
            .and_then(|rest| rest.split_once("] ").or_else(|| Some((rest.strip_suffix(']')?, ""))));
        let (call, field) =
            call_parts.map_or((None, &*text), |(call, field)| (Some(call), field.trim()));
        let selectors = if call_parts.is_some() && field.is_empty() {
            Some(vec![])
        } else {
            parse_selectors(field)
        };
        let selectors =
            selectors.ok_or_else(|| PatternError::InvalidField { pattern: text.clone() })?;
        Ok(Self { call: call.map(str::to_owned), field: field.to_owned(), selectors, text })
    }
}

impl FromStr for Expectation {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let text = text.trim();
        let find_word_end = |from: usize| {
            let word = text[from..].trim_start();
            text.len() - word.len() + word.find(char::is_whitespace).unwrap_or(word.len())
        };
        let (first, rest) = text.split_at(find_word_end(0));
        let has_method = !first.starts_with(['/', '*']) || rest.trim_start().starts_with('/');
        let (endpoint, field) =
            if has_method { text.split_at(find_word_end(first.len())) } else { (first, rest) };
        let field = (!field.is_empty()).then(|| field.to_owned().try_into()).transpose()?;
        Ok(Self { endpoint: endpoint.parse()?, field })
    }
}

impl TryFrom<String> for Expectation {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        text.parse()
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.endpoint.fmt(f)?;
        self.field.iter().try_for_each(|field| write!(f, " {}", field.text))
    }
}

/// Returns the location of query parameter `name`, so that `ignore` can match it like a field.
pub(super) fn get_parameter_location(name: &str) -> DiffLocation<'_> {
    DiffLocation::Json(JsonPath(vec![PathSegment::Key(name.into())]))
}

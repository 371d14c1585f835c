//! Endpoint patterns for the `allow_writes` and `expect` settings.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::graphql;
use super::snapshot::Request;

/// An optional method, a path and an optional GraphQL operation: `POST /graphql#AddItem`. `*` or
/// `{x}` matches one segment, `**` any number of segments, and `*` alone every request.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct EndpointPattern {
    text: String,
    method: Option<String>,
    segments: Vec<String>,
    operation: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(
        "`{pattern}` is not an endpoint pattern: expected a method and a path, such as `GET /products/*`"
    )]
    InvalidSyntax { pattern: String },
    #[error(
        "`{pattern}` is not an endpoint pattern: its path must start with `/`, as in `GET /products/*`"
    )]
    RelativePath { pattern: String },
    #[error(
        "`{pattern}` is not an endpoint pattern: it must not have a query, because only the path is matched"
    )]
    HasQuery { pattern: String },
    #[error("`{pattern}` is not a field: expected a name, or a path such as `$.items[*].price`")]
    InvalidField { pattern: String },
}

impl EndpointPattern {
    pub fn matches(&self, request: &Request) -> bool {
        self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
            && matches_wildcard_pattern(
                &self.segments,
                &resolve_dot_segments(&request.path),
                |pattern| pattern == "**",
                |pattern, segment| matches_segment(pattern, segment),
            )
            && (self.operation.is_none()
                || graphql::parse_operation(request)
                    .is_some_and(|operation| operation.name == self.operation))
    }
}

/// Splits `path` into non-empty segments, excluding the query.
pub(super) fn split_segments(path: &str) -> impl Iterator<Item = &str> {
    let path = path.split_once('?').map_or(path, |(path, _)| path);
    path.split('/').filter(|segment| !segment.is_empty())
}

/// Resolves `.` and `..` as a server does, so that `/orders/../admin` does not match `/orders/**`.
fn resolve_dot_segments(path: &str) -> Vec<&str> {
    split_segments(path).fold(Vec::new(), |mut resolved, segment| {
        match &*percent_encoding::percent_decode_str(segment).decode_utf8_lossy() {
            "." => {}
            ".." => drop(resolved.pop()),
            _ => resolved.push(segment),
        }
        resolved
    })
}

/// `pattern` may combine wildcards and literal text, as in `*.json` or `{id}.json`.
fn matches_segment(pattern: &str, segment: &str) -> bool {
    let [pattern, segment] = [pattern, segment]
        .map(|text| percent_encoding::percent_decode_str(text).collect::<Vec<_>>());
    matches_wildcard_pattern(&pattern, &segment, |byte| *byte == b'*', |a, b| a == b)
}

/// Returns whether `items` match `pattern`. An element for which `is_wildcard` is true matches any
/// number of items.
pub(super) fn matches_wildcard_pattern<P, T>(
    pattern: &[P],
    items: &[T],
    is_wildcard: impl Fn(&P) -> bool,
    is_match: impl Fn(&P, &T) -> bool,
) -> bool {
    let (mut pattern_index, mut item_index, mut backtrack) = (0, 0, None);
    while item_index < items.len() {
        (pattern_index, item_index) = match (pattern.get(pattern_index), &mut backtrack) {
            (Some(element), _) if is_wildcard(element) => {
                *backtrack.insert((pattern_index + 1, item_index))
            }
            (Some(element), _) if is_match(element, &items[item_index]) => {
                (pattern_index + 1, item_index + 1)
            }
            (_, Some((after_wildcard, start))) => {
                *start += 1;
                (*after_wildcard, *start)
            }
            (_, None) => return false,
        };
    }
    pattern[pattern_index..].iter().all(is_wildcard)
}

impl FromStr for EndpointPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let pattern = text.to_owned();
        let is_method = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
        let (method, path) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [path] | ["*", path] => (None, path),
            [method, path] if is_method(method) => (Some(method.to_owned()), path),
            _ => return Err(PatternError::InvalidSyntax { pattern }),
        };
        let (path, operation) = match path.split_once('#') {
            Some((path, operation)) => (path, Some(operation.to_owned())),
            None => (path, None),
        };
        let path = if matches!(path, "*" | "**") { "/**" } else { path };
        if !path.starts_with('/') {
            return Err(PatternError::RelativePath { pattern });
        }
        if path.contains('?') {
            return Err(PatternError::HasQuery { pattern });
        }
        let segments = split_segments(path).map(|segment| {
            match segment
                .split_once('{')
                .and_then(|(head, rest)| Some((head, rest.split_once('}')?.1)))
            {
                Some((head, tail)) => format!("{head}*{tail}"),
                None => segment.to_owned(),
            }
        });
        Ok(Self { text: text.trim().to_owned(), method, segments: segments.collect(), operation })
    }
}

impl TryFrom<String> for EndpointPattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        text.parse()
    }
}

impl fmt::Display for EndpointPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_segments() {
        let request = Request::from_line("POST /shops/7/orders/9.json?a=/b");
        let matches = |pattern: &str| pattern.parse::<EndpointPattern>().unwrap().matches(&request);
        for pattern in [
            "*",
            "post *",
            "/shops/**",
            "POST /shops/{id}/orders/*/",
            "/**/orders/**",
            "* /shops/7/orders/{id}.json",
        ] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in [
            "GET *",
            "/shops/*",
            "/*",
            "/shops/8/**",
            "/shops/7/orders/*/*",
            "/**/{id}.xml",
            "/shops/**#Op",
        ] {
            assert!(!matches(pattern), "{pattern}");
        }
    }

    #[test]
    fn path_traversal_does_not_match_pattern() {
        let pattern: EndpointPattern = "POST /orders/**".parse().unwrap();
        for path in ["POST /orders/../admin", "POST /orders/7/%2e%2E/../admin"] {
            assert!(!pattern.matches(&Request::from_line(path)), "{path}");
        }
    }
}

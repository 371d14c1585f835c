//! Represents and collects the changes in one exchange.

use std::fmt::Write;

use super::rules::DiffSettings;
use crate::diff::{ChangeKind, JsonPath, PathSegment};
use crate::traffic::report::Severity;
use crate::util::identifier::IdClass;

/// One change. Its values are not masked.
#[derive(Clone, Debug)]
pub(super) struct Delta {
    /// The outbound call that changed, as `POST host/path`. `None` for a change in the response.
    pub call: Option<String>,
    pub location: DiffLocation<'static>,
    pub kind: ChangeKind,
    pub severity: Severity,
    /// JSON text.
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum DiffLocation<'a> {
    Status,
    /// The header name and, for `set-cookie`, the cookie name.
    Header(String, Option<String>),
    Json(JsonPath<'a>),
    Xml(JsonPath<'a>),
    /// The body, with the line number if it is text.
    Body(Option<usize>),
    Call,
    Url,
}

/// Collects the changes of one exchange.
pub(super) struct DeltaCollector<'a> {
    pub settings: &'a DiffSettings,
    /// The name of the outbound call being compared.
    pub call: Option<String>,
    pub deltas: Vec<Delta>,
    /// Patterns at which a change was ignored as learned noise.
    pub noise_patterns: Vec<String>,
}

impl DeltaCollector<'_> {
    pub fn is_ignored(&self, location: &DiffLocation) -> bool {
        self.settings.is_ignored(self.call.as_deref(), location)
    }

    pub fn add(
        &mut self,
        location: DiffLocation<'static>,
        (kind, severity): (ChangeKind, Severity),
        [before, after]: [Option<String>; 2],
    ) {
        if !self.is_ignored(&location) {
            self.deltas.push(Delta {
                call: self.call.clone(),
                location,
                kind,
                severity,
                before,
                after,
            });
        }
    }

    pub fn record_noise(&mut self, location: &DiffLocation) {
        let pattern = prefix_with_call(self.call.as_deref(), location.format_pattern());
        if self.noise_patterns.last() != Some(&pattern) {
            self.noise_patterns.push(pattern);
        }
    }
}

impl Delta {
    pub fn format_path(&self) -> String {
        prefix_with_call(self.call.as_deref(), self.location.format_path())
    }

    pub fn format_pattern(&self) -> String {
        prefix_with_call(self.call.as_deref(), self.location.format_pattern())
    }
}

fn prefix_with_call(call: Option<&str>, location: String) -> String {
    match call {
        Some(call) => format!("outbound[{call}] {location}").trim_end().to_owned(),
        None => location,
    }
}

impl DiffLocation<'_> {
    /// Formats the location without indexes or ids, to group a change across items and requests.
    pub fn format_pattern(&self) -> String {
        match self {
            Self::Status => "status".to_owned(),
            Self::Header(name, _) => format!("header.{name}"),
            Self::Json(path) => generalize_path(&path.0),
            Self::Xml(_) | Self::Body(_) => "body".to_owned(),
            Self::Call => String::new(),
            Self::Url => "url".to_owned(),
        }
    }

    fn format_path(&self) -> String {
        match self {
            Self::Header(name, Some(part)) => format!("header.{name} {part}"),
            Self::Json(path) => path.to_string(),
            Self::Body(Some(line)) => format!("body line {line}"),
            Self::Xml(path) => path.0.iter().fold("body ".to_owned(), |mut text, step| {
                let _ = match step {
                    PathSegment::Key(key) if key != super::xml::CHILDREN_KEY => {
                        write!(text, "/{key}")
                    }
                    PathSegment::Index(index @ 1..) => write!(text, "[{}]", index + 1),
                    PathSegment::Order => write!(text, "{step}"),
                    _ => Ok(()),
                };
                text
            }),
            _ => self.format_pattern(),
        }
    }
}

/// Formats `steps` as a path with `*` for each index and each id-like key.
pub(super) fn generalize_path(steps: &[PathSegment]) -> String {
    steps.iter().fold("$".to_owned(), |mut text, step| {
        let _ = match step {
            PathSegment::Index(_) => write!(text, "[*]"),
            PathSegment::Key(key) if IdClass::ObjectKey.matches(key) => write!(text, ".*"),
            step => write!(text, "{step}"),
        };
        text
    })
}

pub(super) fn to_owned_path(path: &JsonPath) -> JsonPath<'static> {
    let to_owned_step = |step: &PathSegment| match step {
        PathSegment::Key(key) => PathSegment::Key(key.to_string().into()),
        PathSegment::Index(index) => PathSegment::Index(*index),
        PathSegment::Order => PathSegment::Order,
        PathSegment::Duplicate => PathSegment::Duplicate,
    };
    JsonPath(path.0.iter().map(to_owned_step).collect())
}

//! The `[replay]` settings, including write permissions and replacements for masked values.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};

use http::{HeaderName, HeaderValue};
use serde::Deserialize;

use super::error::{ReplayerError, TemplateError};
use crate::formats::http::Headers;
use crate::redact::{FieldSubstitutions, Masker};
use crate::traffic::graphql;
use crate::traffic::pattern::EndpointPattern;
use crate::traffic::snapshot::Request;
use crate::util::environment::Environment;

pub const MAX_CONCURRENCY: usize = 1024;
pub const MAX_NOISE_RUNS: usize = 100;
/// Headers with which frameworks override a request's method.
const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];

/// The `[replay]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReplaySettings {
    pub concurrency: NonZeroUsize,
    pub timeout_ms: NonZeroU64,
    pub headers: BTreeMap<String, String>,
    pub fields: BTreeMap<String, String>,
    pub safe_methods: Vec<String>,
    pub allow_writes: Vec<EndpointPattern>,
    pub reset: Option<String>,
    pub noise_runs: usize,
    pub map_ids: bool,
    pub outbound_proxy: Option<String>,
}

impl Default for ReplaySettings {
    fn default() -> Self {
        Self {
            concurrency: NonZeroUsize::MIN,
            timeout_ms: const { NonZeroU64::new(10_000).unwrap() },
            headers: BTreeMap::new(),
            fields: BTreeMap::new(),
            safe_methods: ["GET", "HEAD", "OPTIONS"].map(String::from).into(),
            allow_writes: Vec::new(),
            reset: None,
            noise_runs: 1,
            map_ids: true,
            outbound_proxy: None,
        }
    }
}

/// Values from the settings that replace masked headers and fields.
pub struct SuppliedValues {
    pub headers: Headers,
    pub fields: FieldSubstitutions,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RequestAccess {
    Read,
    AllowedWrite,
    ForbiddenWrite,
}

impl ReplaySettings {
    pub(super) fn classify_request(&self, request: &Request) -> RequestAccess {
        let is_safe =
            |method: &str| self.safe_methods.iter().any(|it| it.eq_ignore_ascii_case(method));
        let mut overrides = METHOD_OVERRIDES.iter().filter_map(|name| request.headers.get(name));
        if overrides.all(is_safe) && graphql::is_safe_request(request, &self.safe_methods) {
            RequestAccess::Read
        } else if self.allow_writes.iter().any(|pattern| pattern.matches(request)) {
            RequestAccess::AllowedWrite
        } else {
            RequestAccess::ForbiddenWrite
        }
    }

    /// Expands environment variables in `headers` and `fields`, and registers the secrets with
    /// `masker`.
    pub(super) fn resolve_supplied_values(
        &self,
        masker: &Masker,
        environment: &Environment,
    ) -> Result<SuppliedValues, ReplayerError> {
        let mut supplied =
            SuppliedValues { headers: Headers::default(), fields: FieldSubstitutions::default() };
        for (name, template) in &self.headers {
            let value = expand_variables(template, environment)
                .map_err(|source| ReplayerError::HeaderTemplate { name: name.clone(), source })?;
            let value = value.trim();
            if name.parse::<HeaderName>().is_err() || HeaderValue::try_from(value).is_err() {
                return Err(ReplayerError::InvalidHeader { name: name.clone() });
            }
            if template.contains("${") && !name.eq_ignore_ascii_case("host") {
                masker.learn_credential(value);
            }
            supplied.headers.append(name, value);
        }
        masker.mask_request("", &mut supplied.headers.clone(), &[]);
        for (name, template) in &self.fields {
            let value = expand_variables(template, environment)
                .map_err(|source| ReplayerError::FieldTemplate { name: name.clone(), source })?;
            masker.learn_credential(&value);
            supplied.fields.set(name, value);
        }
        Ok(supplied)
    }
}

fn expand_variables(template: &str, environment: &Environment) -> Result<String, TemplateError> {
    let mut pieces = template.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or(TemplateError::UnclosedVariable)?;
        let value = environment.get(name).and_then(|value| value.to_str());
        let value =
            value.ok_or_else(|| TemplateError::UnsetVariable { variable: name.to_owned() })?;
        expanded.extend([value, rest]);
    }
    Ok(expanded)
}

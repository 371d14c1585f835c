//! Lowers a list of steps, and the keys that are common to all step kinds.

use std::time::Duration;

use super::outputs::OutputKeys;
use super::values::TemplateContext;
use super::{LoweringContext, Yaml};
use crate::effects::{Capture, PathKey, SecretName};
use crate::flow::diagnostics::{FlowError, format_name_list};
use crate::flow::grammar::{CallDefaults, CallMode, CaptureRoots, StepKey, StepKind};
use crate::flow::parse_duration;
use crate::flow::plan::{Block, CallPolicy, RetryPolicy, Step, StepOperation};
use crate::util::value::ValueExt;

const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);

impl LoweringContext<'_, '_> {
    /// Lowers the `steps` and `output` of a flow or loop.
    pub(super) fn lower_block(&mut self, parent: &Yaml) -> Block {
        let step_nodes =
            parent.get("steps").map_or(&[][..], |steps| self.require_items(steps, "`steps`"));
        let steps = step_nodes.iter().filter_map(|step| self.lower_step(step)).collect();
        Block { steps, output: parent.get("output").map(|output| self.lower_expression(output)) }
    }

    fn lower_step(&mut self, step: &Yaml) -> Option<Step> {
        let id = step.get_str("id").unwrap_or_default();
        if let Some(yaml) = step.get("id").filter(|_| !id.is_empty() && self.scope.has_step(id)) {
            let error = FlowError::new(format!("there is already a step `{id}`"));
            self.report_error(yaml, error.with_help("step ids must be unique"));
        }
        let kind_entry = step
            .entries()?
            .iter()
            .find_map(|entry| Some((StepKind::find_by_key(entry.0.scalar_text())?, entry)));
        let policy = self.lower_call_policy(step, kind_entry.map(|(kind_and_key, _)| kind_and_key));
        self.scope.open_step(id);
        let when = self.lower_condition(step, "when");
        let lowered = kind_entry.and_then(|((kind, _), (key, arguments))| {
            self.record_steps(key, 1, 0);
            Some((kind, self.lower_operation(kind, step, key, arguments)?))
        });
        let output_keys =
            lowered.as_ref().and_then(|(kind, operation)| OutputKeys::new(*kind, operation));
        let referenced_steps = self.scope.close_step(output_keys);
        step.get_entries("secrets")
            .iter()
            .for_each(|(secret_name, _)| self.scope.add_secret(secret_name.scalar_text()));
        let (kind, operation) = lowered?;
        Some(Step {
            id: id.to_owned(),
            position: step.position(),
            when,
            continue_on_error: step.get_str("on_error") == Some("continue"),
            referenced_steps,
            policy,
            kind,
            operation,
        })
    }

    fn lower_operation(
        &mut self,
        kind: StepKind,
        step: &Yaml,
        key: &Yaml,
        arguments: &Yaml,
    ) -> Option<StepOperation> {
        if let Some(capability) = kind.definition().capability {
            self.require_capability(key, capability);
        }
        let context = TemplateContext::default();
        let request_context = TemplateContext { allows_secrets: true, ..context };
        match kind {
            StepKind::Transform => Some(StepOperation::Transform(self.lower_expression(arguments))),
            StepKind::Assert => Some(StepOperation::Assert {
                condition: self.lower_condition(step, "assert")?,
                message: self.lower_argument(step, "message", context),
            }),
            StepKind::Extract => self.lower_extract(arguments),
            StepKind::Http => self.lower_http(key.scalar_text(), arguments, request_context),
            StepKind::Browser => Some(self.lower_browser(step, arguments, request_context)),
            StepKind::FileRead => self.lower_file_read(arguments, context),
            StepKind::FileWrite => self.lower_file_write(arguments, context),
            StepKind::Now => {
                Some(StepOperation::Now { zone: self.lower_argument(arguments, "zone", context) })
            }
            StepKind::Sleep => Some(self.lower_sleep(arguments)),
            StepKind::Random => self.lower_random(arguments, context),
            StepKind::Ai => self.lower_ai(arguments, context),
            StepKind::Tool => self.lower_tool_call(step, arguments),
            StepKind::ForEach => self.lower_for_each(arguments),
            StepKind::Repeat => self.lower_repeat(arguments),
            StepKind::Item => unreachable!("no YAML key selects an item"),
        }
    }

    /// `kind` is `None` for a step without one, whose policy keys are still checked.
    fn lower_call_policy(&mut self, step: &Yaml, kind: Option<(StepKind, &StepKey)>) -> CallPolicy {
        let policy_keys = kind.map(|(kind, _)| &kind.definition().policy_keys);
        let defaults = policy_keys.map_or(&CallDefaults::NONE, |keys| keys.call_defaults());
        let mode = step.get_str("mode").and_then(|mode| mode.parse().ok());
        let is_write = mode.or(kind.map(|(_, key)| key.default_mode)) == Some(CallMode::Write);
        let timeout = step.get("timeout").and_then(|yaml| {
            let timeout = self.lower_duration(yaml)?;
            if timeout.is_zero() {
                self.report_error(yaml, FlowError::new("`timeout` must be greater than 0"));
            }
            Some(timeout)
        });
        let retry = step.get("retry").and_then(|retry| {
            let backoff = retry.get("backoff").and_then(|backoff| self.lower_duration(backoff));
            let attempts = retry.get("attempts")?.parse_literal()?.to_i64()?.try_into().ok()?;
            Some(RetryPolicy { attempts, backoff: backoff.unwrap_or(DEFAULT_BACKOFF) })
        });
        let [login, logout] = ["login", "logout"].map(|key| step.get_bool(key).unwrap_or(false));
        if let Some(yaml) = step.get("logout").filter(|_| login && logout) {
            self.report_error(yaml, FlowError::new("`login` and `logout` cannot both be true"));
        }
        // The grammar check rejects `secrets` on other kinds, but their paths are still checked.
        let capture_roots = policy_keys
            .and_then(|keys| keys.capture_roots())
            .or(StepKind::Http.definition().policy_keys.capture_roots());
        let captures = step.get_entries("secrets").iter();
        let default_retry =
            defaults.attempts.map(|attempts| RetryPolicy { attempts, backoff: DEFAULT_BACKOFF });
        CallPolicy {
            is_write,
            is_idempotent: step.get_bool("idempotent").unwrap_or(false),
            is_login: login,
            is_logout: logout,
            timeout: timeout.or(defaults.timeout),
            retry: retry.or(default_retry),
            captures: captures
                .filter_map(|(secret_name, path)| {
                    self.lower_capture(secret_name, path, capture_roots?)
                })
                .collect(),
        }
    }

    pub(super) fn lower_duration(&mut self, yaml: &Yaml) -> Option<Duration> {
        let text = yaml.as_scalar().filter(|_| !yaml.is_null())?;
        parse_duration(text)
            .map_err(|error| self.report_error(yaml, FlowError::new(error.to_string())))
            .ok()
    }

    fn lower_capture(
        &mut self,
        secret_name: &Yaml,
        yaml: &Yaml,
        roots: &CaptureRoots,
    ) -> Option<Capture> {
        let CaptureRoots { keys: roots, example_path } = *roots;
        let text = yaml.as_scalar().filter(|_| !yaml.is_null())?;
        let error = match parse_capture_path(text).as_deref_mut() {
            Some([PathKey::Key(root), rest @ ..]) if roots.contains(&root.as_str()) => {
                if let ("headers", [PathKey::Key(header), ..]) = (root.as_str(), &mut *rest) {
                    header.make_ascii_lowercase();
                }
                let path = [&[PathKey::Key(root.clone())], &*rest].concat();
                return Some(Capture {
                    secret_name: SecretName::new(secret_name.scalar_text()).to_owned(),
                    path,
                });
            }
            Some(_) => FlowError::new(format!(
                "a secret is captured from {}",
                format_name_list(roots, "or")
            )),
            None => FlowError::new("a secret is captured by a literal path, not by an expression"),
        };
        self.report_error(yaml, error.with_help(format!("write a path such as `{example_path}`")));
        None
    }
}

/// Parses a path made of `.key`, `."key"`, `["key"]` and `[0]`.
fn parse_capture_path(text: &str) -> Option<Vec<PathKey>> {
    let mut rest = Some(text.trim()).filter(|text| text.starts_with('.'))?;
    let mut path = Vec::new();
    while !rest.is_empty() {
        let after_dot = rest.strip_prefix('.');
        if let Some(after_delimiter) = after_dot.unwrap_or(rest).strip_prefix('[') {
            let inside;
            (inside, rest) = after_delimiter.split_once(']')?;
            path.push(serde_json::from_str(inside).ok()?);
        } else if let Some(after_delimiter) = after_dot?.strip_prefix('"') {
            let key;
            (key, rest) = after_delimiter.split_once('"')?;
            path.push(PathKey::Key(key.to_owned()));
        } else {
            let remaining = after_dot?;
            rest = remaining.trim_start_matches(|character: char| {
                character.is_alphanumeric() || "_-".contains(character)
            });
            let key =
                Some(&remaining[..remaining.len() - rest.len()]).filter(|key| !key.is_empty())?;
            path.push(PathKey::Key(key.to_owned()));
        }
    }
    Some(path)
}

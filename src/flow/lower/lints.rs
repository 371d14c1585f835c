//! Lints for mistakes in combining YAML, templates and expressions, with help text for each.

use super::{LoweringContext, Yaml};
use crate::expr::CompileError;
use crate::flow::diagnostics::FlowError;
use crate::formats::http::MediaKind;
use crate::formats::yaml::YamlError;
use crate::util::value;

/// Converts `error`, adding help for the likely cause of a syntax error based on its source line.
pub fn convert_yaml_error(error: &YamlError, text: &str) -> FlowError {
    if !error.is_syntax_error() {
        return FlowError::new(error.kind.to_string());
    }
    let line = text.lines().nth(error.line.saturating_sub(1) as usize).unwrap_or_default();
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim());
    let is_in_flow_collection =
        line.split_once("${{").is_some_and(|(before, _)| before.contains(['{', '[']));
    let help = if error.is_tab_error() || line.starts_with('\t') {
        "indent with spaces, not tabs"
    } else if let Some(hint) = error.hint {
        hint
    } else if is_in_flow_collection {
        "inside `{ }` or `[ ]` a template needs quotes: `{ key: \"${{ inputs.name }}\" }`"
    } else if value.starts_with("{{") {
        "a template is written `${{ }}`"
    } else if value.starts_with(['"', '\'', '[', '{', '*', '@', '`', '%', '&']) {
        "this value starts with a character that YAML reserves: put all of it in quotes"
    } else if value.contains(": ") || value.ends_with(':') {
        "a value that contains `: ` needs quotes around all of it"
    } else {
        "check that this line is indented as far as its siblings"
    };
    FlowError::new(format!("invalid YAML: {}", error.kind)).with_help(help)
}

/// Replaces each `${{ }}` in `text` with `1`, which is valid JSON inside and outside quotes.
fn substitute_placeholders(text: &str) -> String {
    let mut segments = text.split("${{");
    let mut substituted = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        substituted.push('1');
        substituted.push_str(segment.split_once("}}").map_or(segment, |(_, after)| after));
    }
    substituted
}

impl LoweringContext<'_, '_> {
    /// Replaces jq's message or help for an invalid bare expression with the likely cause.
    pub(super) fn explain_expression_error(
        &self,
        scalar: &Yaml,
        error: CompileError,
    ) -> CompileError {
        let text = scalar.scalar_text();
        if let Some(start) = text.find("${{") {
            return CompileError {
                range: start..start + 3,
                message: "this key takes a bare expression, not a template".into(),
                help: Some(
                    "remove `${{ }}`; to build text, write a jq string: '\"total \\(steps.sum)\"'"
                        .into(),
                ),
            };
        }
        let after = self.source.text[scalar.span.end..].trim_start_matches(' ');
        let is_plain_text = text
            .chars()
            .all(|character| character.is_alphanumeric() || " _-,!".contains(character));
        let help = if scalar.is_plain() && after.starts_with('#') && text.contains('"') {
            Some("YAML parses ` #` as a comment: put the whole expression in single quotes".into())
        } else if is_plain_text && (error.help.is_none() || !scalar.is_plain()) {
            Some(format!(
                "this is parsed as an expression; for the text itself, write '\"{text}\"'"
            ))
        } else {
            error.help
        };
        CompileError { help, ..error }
    }

    /// Reports a path such as `steps.a.b` outside `${{ }}`, which would be used as literal text.
    pub(super) fn check_missing_braces(&mut self, scalar: &Yaml) {
        let text = scalar.scalar_text();
        if self.is_variable_path(text.trim())
            || (text == "item" && scalar.is_plain() && self.scope.is_in_for_each())
        {
            let path = text.trim();
            let help = format!(
                "write `${{{{ {path} }}}}`, or `${{{{ \"{path}\" }}}}` for the text itself"
            );
            return self.report_error(
                scalar,
                FlowError::new("this is text, not an expression").with_help(help),
            );
        }
        // The interpolation syntax of other languages: `{{ path }}` and `${path}`.
        let mut rest = text;
        while let Some(brace) = rest.find('{') {
            let (before, from_brace) = rest.split_at(brace);
            if before.ends_with('$') && from_brace.starts_with("{{") {
                rest = from_brace.split_once("}}").map_or("", |(_, after)| after);
                continue;
            }
            rest = from_brace.trim_start_matches('{');
            let inside = rest[..rest.find(['{', '}']).unwrap_or(0)].trim();
            if (before.ends_with('$') || from_brace.starts_with("{{"))
                && self.is_variable_path(inside)
            {
                let start = text.len() - from_brace.len() - usize::from(before.ends_with('$'));
                let end = text.len()
                    - rest.trim_start_matches(|c| c != '}').trim_start_matches('}').len();
                let lint_error = FlowError::new("this is text, not a template")
                    .with_help(format!("write `${{{{ {inside} }}}}`"));
                return self
                    .diagnostics
                    .add(self.map_to_source_span(scalar, start..end), lint_error);
            }
        }
    }

    /// Reports quoted JSON under `json`, which would be serialized as one JSON string.
    pub(super) fn check_quoted_json(&mut self, arguments: &Yaml) {
        let Some(json) = arguments.get("json") else { return };
        let text = json.as_scalar().unwrap_or_default().trim();
        if text.starts_with(['{', '['])
            && value::parse(&substitute_placeholders(text).into()).is_ok()
        {
            let help = "write the value itself, without the quotes or `|` around it";
            self.report_error(
                json,
                FlowError::new("this is text, and would be one JSON string").with_help(help),
            );
        }
    }

    /// Reports `@uri` and `@html` on a value that is already escaped that way automatically.
    pub(super) fn check_double_escaping(&mut self, arguments: &Yaml) {
        let mut headers = arguments.get_entries("headers").iter();
        let content_type =
            headers.find(|(key, _)| key.scalar_text().eq_ignore_ascii_case("content-type"));
        let body_format =
            match MediaKind::detect(content_type.map(|(_, value)| value.scalar_text()), &[]) {
                MediaKind::Form => Some("@uri"),
                MediaKind::Xml | MediaKind::Html => Some("@html"),
                _ => None,
            };
        let candidates = [
            arguments.get_main_argument("url").zip(Some("@uri")),
            arguments.get("body").zip(body_format),
        ];
        for (yaml, format) in candidates.into_iter().flatten() {
            let text = yaml.as_scalar().unwrap_or_default();
            let is_final_filter = |&(offset, _): &(usize, &str)| {
                text[..offset].trim_end().ends_with('|')
                    && text[offset + format.len()..].trim_start().starts_with("}}")
            };
            if let Some((offset, _)) = text.match_indices(format).find(is_final_filter) {
                let lint_error = FlowError::new("this value would be escaped twice")
                    .with_help(format!("remove `| {format}`: values here are escaped already"));
                self.diagnostics
                    .add(self.map_to_source_span(yaml, offset..offset + format.len()), lint_error);
            }
        }
    }

    /// Reports selector syntax of other tools, which would otherwise fail only at run time.
    pub(super) fn check_non_css_selector(&mut self, css: &Yaml) {
        let text = css.as_scalar().unwrap_or_default();
        // Text after a quote or the start of a template is arbitrary.
        let code = text.split(['"', '\'', '$']).next().unwrap_or_default().replace("\\:", "");
        let prefixes = ["/", "(/", "./", "xpath=", "text=", "role=", "css="];
        let operators = [":has-text(", ":contains(", ":text(", ":visible", ">>"];
        if prefixes.iter().any(|pattern| code.starts_with(pattern))
            || operators.iter().any(|pattern| code.contains(pattern))
        {
            let help =
                "to match by text, write `{ text: Sign in }` or `{ role: button, name: Sign in }`";
            self.report_error(css, FlowError::new("this is not a CSS selector").with_help(help));
        }
    }

    /// A name such as `inputs.json` may be a file name, so it matches only if that input exists.
    fn is_variable_path(&self, text: &str) -> bool {
        let Some((root, path)) = text.split_once('.') else { return false };
        let first_key = path.split(['.', '[']).next().unwrap_or_default();
        let is_known = match root {
            "steps" => self.scope.has_step(first_key) || first_key != path,
            "inputs" => self.scope.inputs.contains(first_key),
            "secrets" => self.scope.has_secret(first_key),
            "item" => self.scope.is_in_for_each(),
            "previous" => self.scope.is_in_repeat(),
            "loop" => path == "index",
            _ => self.scope.aliases.iter().any(|alias| alias == root),
        };
        let is_path_char =
            |character: char| character.is_alphanumeric() || "_.[]?".contains(character);
        is_known && !first_key.is_empty() && path.chars().all(is_path_char)
    }
}

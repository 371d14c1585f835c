//! Checks a YAML tree against the grammar: keys, value types and accidental comments.

use super::steps::STEP;
use super::{KeySpec, MappingSpec, NameRule, Presence, ValueType};
use crate::flow::diagnostics::{DiagnosticCollector, FlowError, format_name_list, join_phrases};
use crate::formats::yaml::{Node, NodeContent};
use crate::util::suggest::suggest_name;
use crate::util::value::{Value, ValueExt};

/// Maps key names used by other tools to their browserflow equivalents.
const KEY_SYNONYMS: [(&[&str], &str); 9] = [
    (&["if", "condition"], "when"),
    (&["name"], "id"),
    (&["loop", "each"], "for_each"),
    (&["in", "items"], "over"),
    (&["retries"], "retry"),
    (&["params"], "query"),
    (&["type"], "fill"),
    (&["open", "navigate", "visit"], "goto"),
    (&["selector"], "target"),
];

pub fn check_document(
    root: &Node,
    grammar: &'static MappingSpec,
    text: &str,
    diagnostics: &mut DiagnosticCollector,
) {
    let mut checker = GrammarChecker { text, diagnostics };
    match root.entries() {
        Some(entries) => checker.check_mapping(root, entries, grammar),
        None => {
            let keys = format_name_list(grammar.iter_key_names(Presence::Required), "and");
            let message = format!("{} is a mapping with {keys}", grammar.display_name);
            checker.diagnostics.add(root.span.clone(), FlowError::new(message));
        }
    }
}

struct GrammarChecker<'a> {
    text: &'a str,
    diagnostics: &'a mut DiagnosticCollector,
}

impl GrammarChecker<'_> {
    fn report_error(&mut self, node: &Node, error: FlowError) {
        self.diagnostics.add(node.span.clone(), error);
    }

    /// `parent_key` is the nearest key that encloses `node`.
    fn check_value(&mut self, parent_key: &Node, node: &Node, value_type: &ValueType) {
        if self.diagnostics.is_full() {
            return;
        }
        let Some(matched_type) = find_matching_type(value_type, node) else {
            return self.report_type_mismatch(parent_key, node, value_type);
        };
        match (matched_type, &node.content) {
            (ValueType::Mapping(grammar), NodeContent::Map(entries)) => {
                // A list item has no key, so its errors point at its first entry.
                let is_list_item = std::ptr::eq(*grammar, &STEP) || grammar.id == "action";
                let first = entries.first().map_or(node, |(key, _)| key);
                self.check_mapping(if is_list_item { first } else { parent_key }, entries, grammar);
            }
            (ValueType::ListOf(item_type), NodeContent::List(items)) => {
                items.iter().for_each(|element| self.check_value(parent_key, element, item_type));
            }
            (ValueType::MapOf(name_rule, member_type), NodeContent::Map(entries)) => {
                for (key, value) in entries.iter() {
                    name_rule.iter().for_each(|name_rule| self.check_name(key, name_rule));
                    self.check_entry(key, value, member_type);
                }
            }
            (ValueType::Expression | ValueType::Template, NodeContent::List(items)) => {
                items
                    .iter()
                    .for_each(|element| self.check_value(parent_key, element, matched_type));
            }
            (ValueType::Expression | ValueType::Template, NodeContent::Map(entries)) => {
                entries.iter().for_each(|(key, value)| self.check_entry(key, value, matched_type));
            }
            (ValueType::Expression, _) if node.scalar_text().trim().is_empty() => {
                self.report_empty_expression(parent_key, node)
            }
            (ValueType::ScalarTemplate | ValueType::Template, _) => {
                _ = self.report_accidental_comment(node)
            }
            (ValueType::Literal, _) if node.is_omitted() => {
                _ = self.report_accidental_comment(node)
            }
            (ValueType::Name(name_rule), _) => self.check_name(node, name_rule),
            _ => {}
        }
    }

    fn check_entry(&mut self, key: &Node, value: &Node, value_type: &ValueType) {
        if key.scalar_text().contains("${{") {
            let help = "build the whole object in one `${{ }}` to compute its keys";
            self.report_error(key, FlowError::new("a key is not a template").with_help(help));
        }
        let has_colon = || self.text[key.span.end..].trim_start().starts_with(':');
        if matches!(value_type, ValueType::Template) && value.is_omitted() && !has_colon() {
            let error = FlowError::new("YAML parses this as a key with no value").with_help(
                "inside `{ }`, quote text that contains a comma, and put a space after each `:`",
            );
            self.report_error(key, error);
        }
        self.check_value(key, value, value_type);
    }

    fn check_name(&mut self, node: &Node, name_rule: &NameRule) {
        if !name_rule.is_valid_name(node.scalar_text()) {
            let message =
                format!("`{}` is not a valid {}", node.scalar_text(), name_rule.display_name);
            self.report_error(node, FlowError::new(message).with_help(name_rule.help));
        }
    }

    fn report_empty_expression(&mut self, parent_key: &Node, node: &Node) {
        if !self.report_accidental_comment(node) {
            let error = FlowError::new(format!(
                "the expression of `{}` is empty",
                parent_key.scalar_text()
            ))
            .with_help("write an expression such as `steps.ID.field`, or `null` for no value");
            self.report_error(if node.is_omitted() { parent_key } else { node }, error);
        }
    }

    /// Reports text such as `#id` after a plain scalar, which YAML parsed as a comment. Returns
    /// whether it reported an error.
    fn report_accidental_comment(&mut self, node: &Node) -> bool {
        let Some(mut after) = self.text.get(node.span.end..).filter(|_| node.is_plain()) else {
            return false;
        };
        if node.is_omitted() {
            after = after.trim_start_matches(' ').trim_start_matches(':');
        }
        let comment = after.trim_start_matches([' ', '\t']);
        let first_char = comment.strip_prefix('#').and_then(|rest| rest.chars().next());
        if first_char.is_none_or(|first| first.is_whitespace() || first == '#') {
            return false;
        }
        let start = self.text.len() - comment.len();
        let comment = comment.lines().next().unwrap_or_default().trim_end();
        let error = FlowError::new("YAML parses this as a comment").with_help(
            "put the whole value in quotes; if it is a comment, put a space after the `#`",
        );
        self.diagnostics.add(start..start + comment.len(), error);
        true
    }

    fn report_type_mismatch(&mut self, parent_key: &Node, node: &Node, value_type: &ValueType) {
        let name = parent_key.scalar_text();
        if node.is_omitted() {
            if !self.report_accidental_comment(node) {
                let error = FlowError::new(format!("`{name}` has no value"));
                self.report_error(
                    parent_key,
                    error.with_help(format!("expected {}", describe_expected_type(value_type))),
                );
            }
            return;
        }
        let error = match (value_type, node.as_scalar()) {
            (ValueType::Choice(choices), Some(word)) => FlowError::from_unknown_name(
                &format!("`{name}` value"),
                word,
                choices.iter().copied(),
            ),
            (ValueType::Integer(..), _) => {
                FlowError::new(format!("expected {} here", describe_expected_type(value_type)))
            }
            _ => FlowError {
                message: format!(
                    "expected {} here, found {}",
                    describe_expected_type(value_type),
                    describe_actual_type(node)
                ),
                help: self.suggest_type_fix(node, value_type),
            },
        };
        self.report_error(node, error);
    }

    fn suggest_type_fix(&self, node: &Node, value_type: &ValueType) -> Option<String> {
        let accepts_text = list_alternatives(value_type)
            .iter()
            .any(|value_type| matches!(value_type, ValueType::ScalarTemplate));
        let bracket = self.text[node.span.start..].chars().next().filter(|c| "[{".contains(*c));
        match (value_type, bracket) {
            (_, Some(bracket)) if accepts_text => {
                Some(format!("put text that starts with `{bracket}` in quotes"))
            }
            (ValueType::ListOf(_), None) if node.entries().is_some() => {
                Some("start each item of the list with `- `".into())
            }
            (ValueType::Mapping(grammar), _) if grammar.id == "input" => {
                Some("an input is declared as `{ type: string }`".into())
            }
            (ValueType::AnyOf([ValueType::Mapping(grammar), ..]), _) if grammar.id == "secret" => {
                Some("declare it as `{}`; its value comes from `BROWSERFLOW_SECRET_<NAME>`".into())
            }
            _ if node.scalar_text().contains("${{") => {
                Some("this value must be a literal, not a template".into())
            }
            _ => None,
        }
    }

    fn check_mapping(
        &mut self,
        error_node: &Node,
        entries: &[(Node, Node)],
        grammar: &MappingSpec,
    ) {
        let mut present_keys: Vec<&KeySpec> = Vec::new();
        let mut has_unknown_key = false;
        for (key, value) in entries {
            match grammar.find_key(key.scalar_text()) {
                Some(key_spec) => {
                    self.check_value(key, value, &key_spec.value_type);
                    let is_alternative = |key: &KeySpec| key.presence == Presence::Alternative;
                    let conflicting_key = present_keys.iter().find(|other| is_alternative(other));
                    if let Some(conflicting_key) =
                        conflicting_key.filter(|_| is_alternative(key_spec))
                    {
                        self.report_error(
                            key,
                            build_conflict_error(grammar, conflicting_key, key_spec),
                        );
                    }
                    present_keys.push(key_spec);
                }
                None if self.diagnostics.is_full() => return,
                None => {
                    has_unknown_key = true;
                    self.report_error(
                        key,
                        build_unknown_key_error(key.scalar_text(), entries, grammar),
                    );
                }
            }
        }
        // A missing key is probably a misspelling of the unknown key, so do not report both.
        if has_unknown_key {
            return;
        }
        let is_present = |name: &str| present_keys.iter().any(|key| key.name == name);
        for missing in grammar.iter_key_names(Presence::Required).filter(|name| !is_present(name)) {
            let error = FlowError::new(format!("{} requires `{missing}`", grammar.display_name));
            let description = grammar.find_key(missing).map_or("", |key| key.description);
            self.report_error(error_node, error.with_help(format!("`{missing}`: {description}")));
        }
        if let Some(alternative_label) = grammar
            .required_alternative
            .filter(|_| !grammar.iter_key_names(Presence::Alternative).any(is_present))
        {
            let help = format!(
                "add {}",
                format_name_list(grammar.iter_key_names(Presence::Alternative), "or")
            );
            return self.report_error(
                error_node,
                FlowError::new(format!("{} has no {alternative_label}", grammar.display_name))
                    .with_help(help),
            );
        }
        for ((key, _), key_spec) in entries.iter().zip(&present_keys) {
            if !key_spec.required_siblings.is_empty()
                && !key_spec.required_siblings.iter().any(|name| is_present(name))
            {
                let error = FlowError::new(format!("`{}` is not valid here", key_spec.name));
                self.report_error(
                    key,
                    error.with_help(format!(
                        "it requires the sibling key {}",
                        format_name_list(key_spec.required_siblings, "or")
                    )),
                );
            }
        }
    }
}

fn build_conflict_error(grammar: &MappingSpec, first: &KeySpec, second: &KeySpec) -> FlowError {
    let (subject, first, second) = (grammar.display_name, first.name, second.name);
    let error = FlowError::new(format!("{subject} cannot have both `{first}` and `{second}`"));
    match grammar.id {
        "step" | "action" => error.with_help(format!("start a new {} with `- `", grammar.id)),
        _ => error,
    }
}

fn build_unknown_key_error(
    name: &str,
    entries: &[(Node, Node)],
    grammar: &MappingSpec,
) -> FlowError {
    let names = || grammar.iter_keys().map(|key| key.name);
    let mut error = FlowError::from_unknown_name("key", name, names());
    error.message += &format!(" in {}", grammar.display_name);
    let accepts_nested_key = |(key, _): &&(Node, Node)| {
        let value_types = grammar
            .find_key(key.scalar_text())
            .map_or(&[][..], |key| list_alternatives(&key.value_type));
        value_types.iter().any(|value_type| matches!(value_type, ValueType::Mapping(inner) if inner.find_key(name).is_some()))
    };
    let is_step_key = STEP.find_key(name).is_some_and(|key| key.presence == Presence::Optional);
    let equivalent = KEY_SYNONYMS.iter().find(|(synonyms, equivalent)| {
        synonyms.contains(&name) && grammar.find_key(equivalent).is_some()
    });
    match entries.iter().find(accepts_nested_key) {
        Some((inner, _)) => error.with_help(format!("indent it under `{}`", inner.scalar_text())),
        None if let Some((_, equivalent)) = equivalent => {
            error.with_help(format!("did you mean `{equivalent}`?"))
        }
        None if is_step_key && suggest_name(name, names()).is_none() => {
            error.with_help("it is a key of a step: indent it as far as the step's `id`")
        }
        None => error.with_fallback_help(format!("expected {}", format_name_list(names(), "or"))),
    }
}

fn list_alternatives(value_type: &ValueType) -> &[ValueType] {
    match value_type {
        ValueType::AnyOf(value_types) => value_types,
        single => std::slice::from_ref(single),
    }
}

/// Returns the alternative of `value_type` that `node` matches, without checking its children.
fn find_matching_type<'f>(value_type: &'f ValueType, node: &Node) -> Option<&'f ValueType> {
    list_alternatives(value_type).iter().find(|value_type| match value_type {
        ValueType::Expression | ValueType::Template | ValueType::Literal => true,
        ValueType::ScalarTemplate | ValueType::ScalarLiteral | ValueType::Name(_) => {
            node.as_scalar().is_some() && !node.is_null()
        }
        ValueType::Boolean => matches!(node.parse_literal(), Some(Value::Bool(_))),
        ValueType::Integer(low, high) => {
            let number = node.parse_literal().and_then(|value| value.to_i64());
            number.is_some_and(|number| (*low..=*high).contains(&number))
        }
        ValueType::Choice(choices) => node.as_scalar().is_some_and(|word| choices.contains(&word)),
        ValueType::Null => node.is_null(),
        ValueType::Mapping(_) | ValueType::MapOf(..) => node.entries().is_some(),
        ValueType::ListOf(_) => node.items().is_some(),
        ValueType::AnyOf(_) => find_matching_type(value_type, node).is_some(),
    })
}

fn describe_expected_type(value_type: &ValueType) -> String {
    match value_type {
        ValueType::Expression => "an expression".into(),
        ValueType::Template | ValueType::Literal => "a value".into(),
        ValueType::ScalarTemplate | ValueType::ScalarLiteral => "text".into(),
        ValueType::Name(name_rule) => format!("a {}", name_rule.display_name),
        ValueType::Boolean => "`true` or `false`".into(),
        ValueType::Integer(low, high) => format!("an integer from {low} to {high}"),
        ValueType::Choice(choices) => format_name_list(*choices, "or"),
        ValueType::Null => "null".into(),
        ValueType::Mapping(grammar) => {
            match format_name_list(grammar.iter_key_names(Presence::Required), "and") {
                no_keys if no_keys.is_empty() => "a mapping".into(),
                keys => format!("a mapping with {keys}"),
            }
        }
        ValueType::MapOf(..) => "a mapping".into(),
        ValueType::ListOf(_) => "a list".into(),
        ValueType::AnyOf(value_types) => {
            let non_null_types =
                value_types.iter().filter(|value_type| !matches!(value_type, ValueType::Null));
            join_phrases(non_null_types.map(describe_expected_type).collect(), "or")
        }
    }
}

fn describe_actual_type(node: &Node) -> &'static str {
    match (&node.content, node.parse_literal()) {
        (NodeContent::List(_), _) => "a list",
        (NodeContent::Map(_), _) => "a mapping",
        (_, Some(Value::Null)) => "null",
        (_, Some(Value::Bool(_))) => "a boolean",
        (_, Some(_)) => "a number",
        (_, None) => "text",
    }
}

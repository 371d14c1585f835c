//! Lowers a Tool call and its `with` arguments.

use super::values::TemplateContext;
use super::{CompiledFile, LoweringContext, Yaml};
use crate::expr::TemplatePart;
use crate::flow::diagnostics::{FlowError, format_name_list};
use crate::flow::plan::{Flow, Input, InputType, NodeKind, StepOperation, ToolCall, ValueNode};
use crate::flow::resolver::ToolName;

impl LoweringContext<'_, '_> {
    pub(super) fn lower_tool_call(
        &mut self,
        step: &Yaml,
        name_node: &Yaml,
    ) -> Option<StepOperation> {
        let callee = self.compile_callee(name_node);
        // A Tool may use these values in the arguments of its writes.
        let context = TemplateContext { allows_secrets: true, is_code: false };
        let arguments = step.get_entries("with");
        let nodes: Vec<_> =
            arguments.iter().map(|(_, value)| self.lower_template(value, context)).collect();
        let tool = callee?.flow;
        let mut call = ToolCall { tool: tool.clone(), inputs: Vec::new(), secrets: Vec::new() };
        let mut are_all_keys_known = true;
        for ((key, value), node) in arguments.iter().zip(nodes) {
            let name = key.scalar_text();
            if let Some(input) = tool.inputs.iter().find(|input| input.name == name) {
                call.inputs.push((name.to_owned(), self.check_input_argument(input, value, node)));
            } else if tool.secrets.iter().any(|secret| secret.name == name) {
                call.secrets.extend(
                    self.parse_secret_argument(value, &node)
                        .map(|secret_name| (name.into(), secret_name)),
                );
            } else if !self.diagnostics.is_full() {
                are_all_keys_known = false;
                let inputs = tool.inputs.iter().map(|input| input.name.as_str());
                let known_names =
                    inputs.chain(tool.secrets.iter().map(|secret| secret.name.as_str()));
                let mut error = FlowError::from_unknown_name("input", name, known_names);
                error.message += &format!(" of Tool `{}`", name_node.scalar_text());
                self.report_error(key, error);
            }
        }
        if are_all_keys_known {
            self.check_required_arguments(step, name_node, &tool);
        }
        Some(StepOperation::Tool(call))
    }

    /// Compiles the Tool, and adds its capabilities, appends and step count to the caller's.
    fn compile_callee(&mut self, name_node: &Yaml) -> Option<CompiledFile> {
        let text = name_node
            .as_scalar()
            .filter(|_| !name_node.is_null() && !self.diagnostics.is_full())?;
        let result = match ToolName::parse(text) {
            Some(name) => {
                self.linker.compile_tool(name, self.outer_depth + self.scope.loop_depth())
            }
            None => Err(FlowError::new(format!("`{text}` is not a valid Tool name")).with_help(
                "write `NAME@VERSION` or `PACK/NAME@VERSION`, such as `search-price@1.2.0`",
            )),
        };
        let callee = result.map_err(|error| self.report_error(name_node, error)).ok()??;
        let summary = &callee.summary;
        summary
            .capabilities
            .iter()
            .for_each(|capability| self.require_capability(name_node, *capability));
        if summary.has_append {
            self.record_append(name_node, "a Tool that appends");
        }
        self.record_steps(name_node, summary.step_count, summary.max_nesting + 1);
        Some(callee)
    }

    fn check_input_argument(
        &mut self,
        input: &Input,
        yaml: &Yaml,
        mut node: ValueNode,
    ) -> ValueNode {
        if node.contains_secret() {
            let error =
                FlowError::new(format!("a secret cannot be passed to the input `{}`", input.name))
                    .with_help(format!("declare `{}` under the Tool's `secrets`", input.name));
            self.report_error(yaml, error);
            return node;
        }
        let actual_type = match &mut node.kind {
            NodeKind::Constant(value) => {
                self.check_input_value(input, yaml);
                *value = input.kind.convert_node(yaml);
                return node;
            }
            NodeKind::Template(parts) if !parts.is_empty() => InputType::String,
            NodeKind::List(_) => InputType::Array,
            NodeKind::Map(_) => InputType::Object,
            NodeKind::Template(_) | NodeKind::Expr(_) => return node,
        };
        if actual_type != input.kind {
            let message = format!(
                "input `{}` must be {}, but this value has type {}",
                input.name,
                input.kind.describe(),
                actual_type.name()
            );
            self.report_error(yaml, FlowError::new(message));
        }
        node
    }

    /// Returns the name of the caller's secret that `node` references.
    fn parse_secret_argument(&mut self, yaml: &Yaml, node: &ValueNode) -> Option<String> {
        if let NodeKind::Template(parts) = &node.kind
            && let [TemplatePart::Secret { secret_name, is_totp: false, .. }] = &parts[..]
        {
            return Some(secret_name.clone());
        }
        if node.as_constant().is_some() {
            self.diagnostics.redact_span(yaml.span.clone());
        }
        if !node.is_error_placeholder() {
            let error = FlowError::new("a Tool's secret must be exactly one secret reference")
                .with_help("write `${{ secrets.NAME }}`, with nothing around it");
            self.report_error(yaml, error);
        }
        None
    }

    fn check_required_arguments(&mut self, step: &Yaml, name_node: &Yaml, tool: &Flow) {
        let is_missing = |name: &&str| step.get("with").and_then(|with| with.get(name)).is_none();
        let required = tool.inputs.iter().filter(|input| input.default.is_none());
        let inputs: Vec<_> = required.map(|input| input.name.as_str()).filter(is_missing).collect();
        let secret_names = tool.secrets.iter().map(|secret| secret.name.as_str());
        if !inputs.is_empty() {
            let message = format!(
                "Tool `{}` requires {}",
                name_node.scalar_text(),
                format_name_list(&inputs, "and")
            );
            self.report_error(
                name_node,
                FlowError::new(message)
                    .with_help("pass each under `with`, a sibling key of `tool`"),
            );
        }
        for secret_name in secret_names.filter(is_missing) {
            let error = FlowError::new(format!(
                "Tool `{}` requires the secret `{secret_name}`",
                name_node.scalar_text()
            ))
            .with_help(format!(
                "add `{secret_name}: ${{{{ secrets.{secret_name} }}}}` under `with`"
            ));
            self.report_error(name_node, error);
        }
    }
}

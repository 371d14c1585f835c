//! Lowers bare expressions, templates, and the lists and mappings that contain them.

use std::ops::Range;

use super::{LoweringContext, Yaml};
use crate::expr::{CompileError, CompileOptions, TemplatePart};
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{NodeKind, ValueNode};
use crate::formats::yaml::NodeContent;
use crate::util::value::{self, Value, ValueExt};

/// Determines what a template may contain.
#[derive(Clone, Copy, Default)]
pub struct TemplateContext {
    pub allows_secrets: bool,
    /// The text is a selector or a script, where `item.name` can be literal text.
    pub is_code: bool,
}

impl TemplateContext {
    pub fn without_secrets(self) -> Self {
        Self { allows_secrets: false, ..self }
    }

    pub fn with_code_syntax(self) -> Self {
        Self { is_code: true, ..self }
    }
}

impl ValueNode {
    pub(super) fn as_constant(&self) -> Option<&Value> {
        match &self.kind {
            NodeKind::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn contains_secret(&self) -> bool {
        match &self.kind {
            NodeKind::Template(parts) => {
                parts.iter().any(|part| matches!(part, TemplatePart::Secret { .. }))
            }
            NodeKind::List(items) => items.iter().any(Self::contains_secret),
            NodeKind::Map(members) => members.iter().any(|(_, member)| member.contains_secret()),
            NodeKind::Constant(_) | NodeKind::Expr(_) => false,
        }
    }

    /// Whether this is the placeholder for a reported error, which suppresses further errors.
    pub(super) fn is_error_placeholder(&self) -> bool {
        matches!(&self.kind, NodeKind::Template(parts) if parts.is_empty())
    }

    /// False for text with interpolated values. The trailing newline of a `|` block is ignored.
    pub fn is_single_value(&self) -> bool {
        match &self.kind {
            NodeKind::Template(parts) => {
                matches!(&parts[..], [_, TemplatePart::Text(end)] if end.trim().is_empty())
            }
            _ => true,
        }
    }
}

const ERROR_PLACEHOLDER: NodeKind = NodeKind::Template(Vec::new());

impl LoweringContext<'_, '_> {
    fn lower_tree(
        &mut self,
        yaml: &Yaml,
        lower_scalar: &dyn Fn(&mut Self, &Yaml) -> NodeKind,
    ) -> ValueNode {
        let kind = match &yaml.content {
            NodeContent::List(items) => NodeKind::List(
                items.iter().map(|item| self.lower_tree(item, lower_scalar)).collect(),
            ),
            NodeContent::Map(entries) => NodeKind::Map(
                entries
                    .iter()
                    .map(|(key, value)| {
                        (key.scalar_text().into(), self.lower_tree(value, lower_scalar))
                    })
                    .collect(),
            ),
            _ => yaml.parse_literal().map_or_else(|| lower_scalar(self, yaml), NodeKind::Constant),
        };
        ValueNode { position: yaml.position(), kind }
    }

    pub(super) fn lower_expression(&mut self, yaml: &Yaml) -> ValueNode {
        self.lower_tree(yaml, &|this, scalar| this.compile_scalar_expression(scalar))
    }

    pub(super) fn lower_template(&mut self, yaml: &Yaml, context: TemplateContext) -> ValueNode {
        self.lower_tree(yaml, &|this, scalar| this.compile_scalar_template(scalar, context))
    }

    /// Lowers the template under `key`, if `mapping` has one.
    pub(super) fn lower_argument(
        &mut self,
        mapping: &Yaml,
        key: &str,
        context: TemplateContext,
    ) -> Option<ValueNode> {
        mapping.get(key).map(|yaml| self.lower_template(yaml, context))
    }

    /// Lowers the expression of `when`, `assert` or `until`.
    pub(super) fn lower_condition(&mut self, mapping: &Yaml, key: &str) -> Option<ValueNode> {
        let yaml = mapping.get(key)?;
        let node = self.lower_expression(yaml);
        let may_be_boolean =
            matches!(node.kind, NodeKind::Expr(_) | NodeKind::Constant(Value::Bool(_)));
        if !may_be_boolean && !node.is_error_placeholder() && !yaml.is_omitted() {
            let help = "write one expression; join several with `and` or `or`";
            self.report_error(
                yaml,
                FlowError::new(format!("`{key}` must evaluate to a boolean")).with_help(help),
            );
        }
        Some(node)
    }

    /// Lowers a template that must evaluate to an integer. A literal is checked against `minimum`.
    pub(super) fn lower_integer(
        &mut self,
        yaml: &Yaml,
        minimum: i64,
        context: TemplateContext,
    ) -> ValueNode {
        let node = self.lower_template(yaml, context.without_secrets());
        if let Some(constant) = node.as_constant().filter(|_| !yaml.is_null()) {
            match constant.to_i64() {
                Some(number) if number >= minimum => {}
                Some(_) => {
                    self.report_error(yaml, FlowError::new(format!("expected {minimum} or more")))
                }
                None => self.report_error(
                    yaml,
                    FlowError::new("expected an integer")
                        .with_help("write it without quotes, or compute it in `${{ }}`"),
                ),
            }
        }
        node
    }

    fn compile_scalar_expression(&mut self, scalar: &Yaml) -> NodeKind {
        if scalar.scalar_text().trim().is_empty() || self.diagnostics.is_full() {
            return ERROR_PLACEHOLDER;
        }
        let options = CompileOptions { aliases: &self.scope.aliases };
        match self.linker.expr_compiler.compile_expression(scalar.scalar_text(), options) {
            Ok(expr) => {
                expr.references()
                    .iter()
                    .for_each(|reference| self.resolve_reference(scalar, 0, reference));
                NodeKind::Expr(expr)
            }
            Err(error) => {
                let error = self.explain_expression_error(scalar, error);
                self.report_compile_error(scalar, error)
            }
        }
    }

    fn compile_scalar_template(&mut self, scalar: &Yaml, context: TemplateContext) -> NodeKind {
        let text = scalar.scalar_text();
        if !context.is_code {
            self.check_missing_braces(scalar);
        }
        if !text.contains("${{") {
            return NodeKind::Constant(value::new_string(text));
        }
        if self.diagnostics.is_full() {
            return ERROR_PLACEHOLDER;
        }
        let options = CompileOptions { aliases: &self.scope.aliases };
        let parts = match self.linker.expr_compiler.compile_template(text, options) {
            Ok(parts) => parts,
            Err(error) => return self.report_compile_error(scalar, error),
        };
        for part in &parts {
            match part {
                TemplatePart::Text(_) => {}
                TemplatePart::Expr { expr, offset } => {
                    expr.references()
                        .iter()
                        .for_each(|reference| self.resolve_reference(scalar, *offset, reference));
                }
                TemplatePart::Secret { secret_name, range, .. } => {
                    self.check_secret_reference(scalar, secret_name, range, context)
                }
            }
        }
        match &parts[..] {
            [TemplatePart::Expr { expr, .. }] => NodeKind::Expr(expr.clone()),
            _ => NodeKind::Template(parts),
        }
    }

    fn check_secret_reference(
        &mut self,
        scalar: &Yaml,
        secret_name: &str,
        range: &Range<usize>,
        context: TemplateContext,
    ) {
        let error = match context.allows_secrets {
            true if self.scope.has_secret(secret_name) => return,
            true => self.build_unknown_secret_error(secret_name),
            false => FlowError::new("a secret cannot be used here").with_help(
                "it is allowed in a request, a browser action or a Tool's `with`, but not in a file path",
            ),
        };
        self.diagnostics.add(self.map_to_source_span(scalar, range.clone()), error);
    }

    fn report_compile_error(&mut self, scalar: &Yaml, error: CompileError) -> NodeKind {
        let CompileError { range, message, help } = error;
        self.diagnostics.add(self.map_to_source_span(scalar, range), FlowError { message, help });
        ERROR_PLACEHOLDER
    }

    /// Maps the byte `range` of the value of `scalar` to a byte range in the source file.
    ///
    /// Quotes, escapes and folding add characters and change whitespace, so each non-whitespace
    /// character of the value is matched with its next occurrence in the source.
    pub(super) fn map_to_source_span(&self, scalar: &Yaml, range: Range<usize>) -> Range<usize> {
        let source_text = &self.source.text[scalar.span.clone()];
        let mut next = usize::from(!scalar.is_plain() && source_text.starts_with(['"', '\'']));
        let mut start = None;
        let visible =
            scalar.scalar_text().char_indices().filter(|(_, candidate)| !candidate.is_whitespace());
        for (offset, character) in
            visible.take_while(|(offset, _)| *offset < range.end.max(range.start + 1))
        {
            let Some(skipped) = source_text[next..].find(character) else {
                return scalar.span.clone();
            };
            if offset >= range.start {
                start.get_or_insert(next + skipped);
            }
            next += skipped + character.len_utf8();
        }
        scalar.span.start + start.unwrap_or(next)..scalar.span.start + next
    }
}

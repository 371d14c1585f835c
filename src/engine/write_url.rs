//! Validates the URL of a write. A missing value can widen its effect, as from `DELETE /users?id=7`
//! to `DELETE /users`.

use super::ExecutionError;
use super::evaluate::Evaluator;
use super::step_errors::{Absence, EngineError};
use crate::expr::{Optionality, TemplatePart};
use crate::flow::plan::{HttpStep, Input, NodeKind, ValueNode};
use crate::util::value::{Value, ValueExt};

/// Rejects a missing path segment or query parameter, unless the flow declares it optional.
pub fn check_write_url(
    evaluator: &Evaluator,
    inputs: &[Input],
    http: &HttpStep,
) -> Result<(), ExecutionError> {
    let check = UrlCheck { evaluator, inputs };
    check.check_path(&http.url)?;
    http.query.iter().try_for_each(|query| check.check_node(None, query))
}

struct UrlCheck<'c, 'r, 'a> {
    evaluator: &'c Evaluator<'r, 'a>,
    inputs: &'c [Input],
}

impl UrlCheck<'_, '_, '_> {
    fn check_path(&self, url: &ValueNode) -> Result<(), ExecutionError> {
        let NodeKind::Template(parts) = &url.kind else { return Ok(()) };
        let is_expression = |part: &TemplatePart| matches!(part, TemplatePart::Expr { .. });
        for (index, part) in parts.iter().enumerate() {
            let rest = &parts[index + 1..];
            let (segment, after) =
                rest.split_at(rest.iter().take_while(|next_part| is_expression(next_part)).count());
            let base;
            let before = match part {
                TemplatePart::Text(text) => text,
                // A value that starts the URL is not percent-encoded, so it can end in `/`.
                TemplatePart::Expr { expr, .. } if index == 0 => {
                    base = self.evaluator.eval_expression(expr, url.position)?;
                    base.as_str().unwrap_or_default()
                }
                _ => continue,
            };
            if before.contains(['?', '#']) {
                break;
            }
            let ends_segment = after.first().is_none_or(
                |after| matches!(after, TemplatePart::Text(text) if text.starts_with(['/', '?', '#', '\n'])),
            );
            if before.ends_with('/') && ends_segment {
                self.check_segment(segment, url)?;
            }
        }
        Ok(())
    }

    /// `segment` contains the expressions that make up one whole path segment.
    fn check_segment(
        &self,
        segment: &[TemplatePart],
        url: &ValueNode,
    ) -> Result<(), ExecutionError> {
        let mut first_required = None;
        for part in segment {
            let TemplatePart::Expr { expr, .. } = part else { continue };
            if self.evaluator.eval_expression(expr, url.position)?.as_str() != Some("") {
                return Ok(());
            }
            if !self.is_optional(expr.optionality()) {
                first_required.get_or_insert(expr);
            }
        }
        first_required.map_or(Ok(()), |expr| {
            Err(self.build_error(
                url,
                EngineError::EmptyPathSegment { expression: expr.source().to_owned() },
            ))
        })
    }

    /// `name` is the query parameter that `node` defines, or `None` for the whole query.
    fn check_node(&self, name: Option<&str>, node: &ValueNode) -> Result<(), ExecutionError> {
        match &node.kind {
            NodeKind::Map(fields) => {
                fields.iter().try_for_each(|(name, field)| self.check_node(Some(name), field))
            }
            NodeKind::List(items) => items.iter().try_for_each(|item| self.check_node(name, item)),
            NodeKind::Expr(expr) => {
                self.check_value(name, &self.evaluator.eval_value(node)?, expr.optionality(), node)
            }
            NodeKind::Constant(value) if name.is_some() => {
                self.check_value(name, value, &Optionality::Required, node)
            }
            NodeKind::Constant(_) | NodeKind::Template(_) => Ok(()),
        }
    }

    fn check_value(
        &self,
        name: Option<&str>,
        value: &Value,
        optionality: &Optionality,
        node: &ValueNode,
    ) -> Result<(), ExecutionError> {
        let is_null = |value: &Value| matches!(value, Value::Null);
        let is_optional = self.is_optional(optionality);
        let cause = match value {
            _ if *optionality == Optionality::Marked => return Ok(()),
            Value::Obj(members) => {
                return members.iter().try_for_each(|(key, member)| {
                    let key = key.as_str().unwrap_or_default();
                    self.check_value(Some(key), member, &optionality.select_member(key), node)
                });
            }
            Value::Null if !is_optional => Absence::Null,
            Value::Arr(items) if items.is_empty() && !is_optional => Absence::EmptyList,
            Value::Arr(items) if items.iter().any(is_null) => Absence::NullItem,
            _ => return Ok(()),
        };
        Err(self.build_error(
            node,
            EngineError::AbsentQueryValue { name: name.map(str::to_owned), cause },
        ))
    }

    fn is_optional(&self, optionality: &Optionality) -> bool {
        match optionality {
            Optionality::Marked => true,
            Optionality::Input(name) => {
                self.inputs.iter().any(|input| input.name == *name && input.default.is_some())
            }
            _ => false,
        }
    }

    fn build_error(&self, node: &ValueNode, error: EngineError) -> ExecutionError {
        let hint = "if it may be omitted, end its expression with `?`, as in `${{ item.tag? }}`";
        self.evaluator.build_error(node.position, error).with_hint(Some(hint.into()))
    }
}

//! Evaluates plan nodes to values and to templates that may reference secrets.

use std::borrow::Cow;

use super::masks::Masks;
use super::scope::Scope;
use super::step_errors::EngineError;
use super::url::UrlBuilder;
use super::{ExecutionError, Run, SourceLocation, StepFailure};
use crate::effects::{
    SecretName, SecretRef, SecretTemplate, SecretTemplateBuilder, StepError, Syntax, escape_script,
};
use crate::expr::{EvalError, Expr, TemplatePart};
use crate::flow::plan::{NodeKind, Position, ValueNode};
use crate::formats::html::escape_css;
use crate::formats::http::BodyEscaper;
use crate::journal::StepPath;
use crate::util::limits::Limits;
use crate::util::value::{self, Map, Value, ValueExt};

pub struct Evaluator<'r, 'a> {
    scope: &'r Scope<'a>,
    limits: &'r Limits,
    path: &'r StepPath,
    /// Masks that a result must not contain, because it is about to be sent.
    forbidden_masks: Masks,
}

/// A template part after evaluation.
enum EvaluatedPart<'t> {
    Literal(&'t str),
    Value(Value),
    Secret(SecretRef<'t>),
}

impl<'r, 'a> Evaluator<'r, 'a> {
    pub fn new(run: &'r Run<'a>, scope: &'r Scope<'a>, path: &'r StepPath) -> Self {
        Self { scope, limits: &run.options.limits, path, forbidden_masks: Masks::default() }
    }

    pub fn with_forbidden_masks(self, masks: &Masks) -> Self {
        Self { forbidden_masks: masks.clone(), ..self }
    }

    pub fn build_error(&self, position: Position, error: impl Into<StepError>) -> ExecutionError {
        ExecutionError::Failed(Box::new(StepFailure {
            step: self.path.to_owned(),
            location: SourceLocation { source: self.scope.flow.source.clone(), position },
            error: error.into(),
            hint: None,
            reads_assumed_output: false,
        }))
    }

    pub fn eval_value(&self, node: &ValueNode) -> Result<Value, ExecutionError> {
        match &node.kind {
            NodeKind::Constant(value) => Ok(value.clone()),
            NodeKind::Expr(expr) => self.eval_expression(expr, node.position),
            NodeKind::Template(_) => self.eval_plain_text(node, Syntax::Plain).map(Value::from),
            NodeKind::List(items) => items.iter().map(|item| self.eval_value(item)).collect(),
            NodeKind::Map(entries) => {
                let members = entries
                    .iter()
                    .map(|(key, node)| Ok((value::new_string(key), self.eval_value(node)?)));
                members.collect::<Result<Map, ExecutionError>>().map(Value::obj)
            }
        }
    }

    pub fn eval_expression(
        &self,
        expr: &Expr,
        position: Position,
    ) -> Result<Value, ExecutionError> {
        let value = expr.eval(&self.scope.variables, self.limits).map_err(|error| {
            let reads_assumed_output = matches!(error, EvalError::AssumedOutputRead);
            let mut execution_error = self.build_error(position, error);
            if let ExecutionError::Failed(failure) = &mut execution_error {
                failure.reads_assumed_output = reads_assumed_output;
            }
            execution_error
        })?;
        match self.forbidden_masks.find_in(&value) {
            None => Ok(value),
            Some(name) => {
                let error = EngineError::MaskInRequest { secret: name.to_string() };
                let path = match name.strip_prefix("cookie.") {
                    Some(cookie) => format!(".cookies.{cookie}"),
                    None => ".body.access_token".to_owned(),
                };
                Err(self.build_error(position, error).with_hint(Some(format!(
                    "capture the value on the step that receives it, as in \
                     `secrets: {{ token: {path} }}`, and send `${{{{ secrets.token }}}}`"
                ))))
            }
        }
    }

    pub fn eval_bool(&self, node: &ValueNode, key: &'static str) -> Result<bool, ExecutionError> {
        match self.eval_value(node)? {
            Value::Bool(boolean) => Ok(boolean),
            other => Err(self.build_error(
                node.position,
                EngineError::ExpectedBoolean { key, actual: (&other).into() },
            )),
        }
    }

    pub fn eval_integer(
        &self,
        node: &ValueNode,
        key: &'static str,
        minimum: i64,
    ) -> Result<i64, ExecutionError> {
        let value = self.eval_value(node)?;
        value.to_i64().filter(|number| *number >= minimum).ok_or_else(|| {
            let minimum = (minimum > i64::MIN).then_some(minimum);
            self.build_error(
                node.position,
                EngineError::ExpectedInteger { key, minimum, actual: (&value).into() },
            )
        })
    }

    pub fn eval_string(&self, node: &ValueNode) -> Result<String, ExecutionError> {
        self.eval_plain_text(node, Syntax::Plain)
    }

    /// Evaluates text for a field in which the compiler does not allow secrets.
    pub fn eval_plain_text(
        &self,
        node: &ValueNode,
        syntax: Syntax,
    ) -> Result<String, ExecutionError> {
        let text = self.eval_template(node, syntax)?;
        text.resolve(|_, _| Err(self.build_error(node.position, EngineError::SecretNotAllowed)))
    }

    /// Escapes interpolated values for `syntax`, which prevents injection.
    pub fn eval_template(
        &self,
        node: &ValueNode,
        syntax: Syntax,
    ) -> Result<SecretTemplate, ExecutionError> {
        if syntax == Syntax::Url {
            return self.eval_url(node).map(UrlBuilder::finish);
        }
        let is_single_value = node.is_single_value();
        let mut text = SecretTemplateBuilder::default();
        self.visit_parts(node, &mut |part| {
            match part {
                EvaluatedPart::Literal(literal) => text.push_literal(literal),
                EvaluatedPart::Secret(secret) => text.push_secret(secret),
                EvaluatedPart::Value(value) => {
                    let data = self.format_scalar(node, &value)?;
                    match syntax {
                        Syntax::Css if !is_single_value => text.push_literal(&escape_css(&data)),
                        Syntax::Script if !is_single_value && value.as_str().is_some() => {
                            text.push_literal(&escape_script(&data));
                        }
                        _ => text.push_literal(&data),
                    }
                }
            }
            Ok(())
        })?;
        Ok(text.finish())
    }

    /// Evaluates a text request body. A single `${{ }}` supplies the whole body, unescaped.
    pub fn eval_body(
        &self,
        node: &ValueNode,
        content_type: Option<&str>,
    ) -> Result<SecretTemplate, ExecutionError> {
        let mut escaper = BodyEscaper::new(content_type.filter(|_| !node.is_single_value()));
        let mut body = SecretTemplateBuilder::default();
        self.visit_parts(node, &mut |part| {
            match part {
                EvaluatedPart::Literal(literal) => {
                    escaper.consume_literal(literal);
                    body.push_literal(literal);
                }
                EvaluatedPart::Secret(secret) => body.push_secret(secret),
                EvaluatedPart::Value(value) => {
                    let data = self.format_scalar(node, &value)?;
                    let escaped = escaper.escape(&data);
                    body.push_literal(&escaped.ok_or_else(|| {
                        self.build_error(node.position, EngineError::ExpectedJson((&value).into()))
                    })?);
                }
            }
            Ok(())
        })?;
        Ok(body.finish())
    }

    pub fn eval_url(&self, node: &ValueNode) -> Result<UrlBuilder, ExecutionError> {
        let mut url = UrlBuilder::default();
        self.visit_parts(node, &mut |part| {
            match part {
                EvaluatedPart::Literal(literal) => url.push_literal(literal),
                EvaluatedPart::Value(value) => {
                    let data = self.format_scalar(node, &value)?;
                    if data.starts_with(['/', '?']) && url.ends_in_host_or_segment() {
                        return Err(self.build_error(node.position, EngineError::UrlValueIsPath));
                    }
                    url.push_value(&data);
                }
                EvaluatedPart::Secret(secret) => url.push_secret(secret),
            }
            Ok(())
        })?;
        match url.has_dot_segment() {
            true => Err(self.build_error(node.position, EngineError::UrlDotSegment)),
            false => Ok(url),
        }
    }

    fn visit_parts(
        &self,
        node: &ValueNode,
        visit: &mut dyn FnMut(EvaluatedPart) -> Result<(), ExecutionError>,
    ) -> Result<(), ExecutionError> {
        let NodeKind::Template(parts) = &node.kind else {
            return visit(EvaluatedPart::Value(self.eval_value(node)?));
        };
        parts.iter().try_for_each(|part| match part {
            TemplatePart::Text(literal) => visit(EvaluatedPart::Literal(literal)),
            TemplatePart::Expr { expr, .. } => {
                visit(EvaluatedPart::Value(self.eval_expression(expr, node.position)?))
            }
            TemplatePart::Secret { secret_name, is_totp: totp, .. } => {
                visit(EvaluatedPart::Secret(SecretRef {
                    secret_name: self.resolve_secret_name(secret_name, node.position)?,
                    totp: *totp,
                }))
            }
        })
    }

    pub fn resolve_secret_name(
        &self,
        name: &str,
        position: Position,
    ) -> Result<&'r SecretName, ExecutionError> {
        self.scope.resolve_secret_name(name).ok_or_else(|| {
            self.build_error(position, EngineError::SecretNotCaptured { secret: name.to_owned() })
        })
    }

    fn format_scalar<'v>(
        &self,
        node: &ValueNode,
        value: &'v Value,
    ) -> Result<Cow<'v, str>, ExecutionError> {
        match value {
            Value::TStr(bytes) => Ok(String::from_utf8_lossy(bytes)),
            Value::Bool(_) | Value::Num(_) => Ok(value::to_json(value).into()),
            _ => Err(self.build_error(node.position, EngineError::ExpectedScalar(value.into()))),
        }
    }

    /// Evaluates `node` to compact JSON, with each secret reference inside its string.
    pub fn eval_json(&self, node: &ValueNode) -> Result<SecretTemplate, ExecutionError> {
        let mut json = SecretTemplateBuilder::default();
        self.write_json(node, &mut json)?;
        Ok(json.finish())
    }

    fn write_json(
        &self,
        node: &ValueNode,
        json: &mut SecretTemplateBuilder,
    ) -> Result<(), ExecutionError> {
        let comma = |index| if index > 0 { "," } else { "" };
        match &node.kind {
            NodeKind::Constant(_) | NodeKind::Expr(_) => {
                json.push_literal(&value::to_json(&self.eval_value(node)?))
            }
            NodeKind::Template(_) => {
                // JSON escaping does not change the characters of a secret reference.
                let quoted = crate::diff::to_json_string(
                    self.eval_template(node, Syntax::Plain)?.as_encoded(),
                );
                json.push_template(&SecretTemplate::from_encoded(quoted));
            }
            NodeKind::List(items) => {
                json.push_literal("[");
                for (index, item) in items.iter().enumerate() {
                    json.push_literal(comma(index));
                    self.write_json(item, json)?;
                }
                json.push_literal("]");
            }
            NodeKind::Map(entries) => {
                json.push_literal("{");
                for (index, (key, member)) in entries.iter().enumerate() {
                    json.push_literal(
                        &[comma(index), &crate::diff::to_json_string(key), ":"].concat(),
                    );
                    self.write_json(member, json)?;
                }
                json.push_literal("}");
            }
        }
        Ok(())
    }

    /// Evaluates the fields of a query, form or headers. A null is omitted, and a list repeats its
    /// name.
    pub fn eval_pairs(
        &self,
        node: &ValueNode,
        key: &'static str,
    ) -> Result<Vec<(String, SecretTemplate)>, ExecutionError> {
        let mut pairs = Vec::new();
        if let NodeKind::Map(entries) = &node.kind {
            entries.iter().try_for_each(|(name, field)| self.add_field(name, field, &mut pairs))?;
            return Ok(pairs);
        }
        match self.eval_value(node)? {
            Value::Null => {}
            Value::Obj(members) => members.iter().try_for_each(|(name, value)| {
                self.add_values(name.as_str().unwrap_or_default(), value, node, &mut pairs)
            })?,
            other => {
                return Err(self.build_error(
                    node.position,
                    EngineError::ExpectedObject { key, actual: (&other).into() },
                ));
            }
        }
        Ok(pairs)
    }

    pub fn add_field(
        &self,
        name: &str,
        field: &ValueNode,
        pairs: &mut Vec<(String, SecretTemplate)>,
    ) -> Result<(), ExecutionError> {
        match &field.kind {
            NodeKind::Template(_) => {
                pairs.push((name.to_owned(), self.eval_template(field, Syntax::Plain)?))
            }
            NodeKind::List(items) => {
                items.iter().try_for_each(|item| self.add_field(name, item, pairs))?
            }
            _ => self.add_values(name, &self.eval_value(field)?, field, pairs)?,
        }
        Ok(())
    }

    fn add_values(
        &self,
        name: &str,
        values: &Value,
        node: &ValueNode,
        pairs: &mut Vec<(String, SecretTemplate)>,
    ) -> Result<(), ExecutionError> {
        for value in values.as_array().unwrap_or(std::slice::from_ref(values)) {
            if !matches!(value, Value::Null) {
                pairs.push((
                    name.to_owned(),
                    SecretTemplate::from_literal(&self.format_scalar(node, value)?),
                ));
            }
        }
        Ok(())
    }
}

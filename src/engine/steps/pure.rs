//! Executes the `assert` and `extract` steps, which make no calls.

use crate::effects::Syntax;
use crate::engine::block::StepFrame;
use crate::engine::evaluate::Evaluator;
use crate::engine::step_errors::EngineError;
use crate::engine::{ExecutionError, Mode};
use crate::flow::plan::{ExtractField, NodeKind, ValueNode};
use crate::format_1;
use crate::formats::html::{self, MarkupFormat};
use crate::journal::RecordedStepState;
use crate::util::text::truncate_for_message;
use crate::util::value::{self, Value, ValueExt};

pub fn execute_assert(
    frame: &StepFrame,
    condition: &ValueNode,
    message: Option<&ValueNode>,
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator();
    let Some(failed_condition) = find_false_condition(&evaluator, condition)? else {
        return Ok(true.into());
    };
    let message = message.map(|message| evaluator.eval_string(message)).transpose()?;
    let (mut condition, mut operands) = (None, Vec::new());
    if let NodeKind::Expr(expr) = &failed_condition.kind {
        condition = message.is_none().then(|| expr.source().trim().to_owned());
        for (operand, value) in
            expr.evaluate_operands(&frame.scope.variables, &frame.run.options.limits)
        {
            let json = value::to_json(&value);
            if json != operand {
                operands.push((operand, truncate_for_message(&json)));
            }
        }
    }
    let error = EngineError::AssertionFailed { message, condition, operands };
    Err(evaluator.build_error(failed_condition.position, error))
}

/// Returns the first false condition. All conditions in a list or mapping must be true.
fn find_false_condition<'n>(
    evaluator: &Evaluator,
    condition: &'n ValueNode,
) -> Result<Option<&'n ValueNode>, ExecutionError> {
    let check_leaf = |leaf: &'n ValueNode| find_false_condition(evaluator, leaf).transpose();
    match &condition.kind {
        NodeKind::List(leaves) => leaves.iter().find_map(check_leaf).transpose(),
        NodeKind::Map(leaves) => leaves.iter().find_map(|(_, leaf)| check_leaf(leaf)).transpose(),
        _ => Ok((!evaluator.eval_bool(condition, "assert")?).then_some(condition)),
    }
}

pub fn execute_extract(
    frame: &StepFrame,
    from: &ValueNode,
    format: Option<MarkupFormat>,
    fields: &[ExtractField],
) -> Result<Value, ExecutionError> {
    if let Some(recorded) = load_format_1_extract(frame, from, fields)? {
        return Ok(recorded);
    }
    let evaluator = frame.evaluator();
    let page = evaluator.eval_value(from)?;
    let html = page.as_str().ok_or_else(|| {
        evaluator.build_error(from.position, EngineError::ExpectedMarkup((&page).into()))
    })?;
    html::extract(html, format, &eval_fields(&evaluator, fields)?).map_err(|error| {
        let (mut position, mut level) = (frame.step.position, fields);
        for field in error.field_path.iter().map_while(|name| {
            let field = level.iter().find(|field| field.name == *name)?;
            level = &field.fields;
            Some(field)
        }) {
            position = field.css.as_ref().map_or(field.position, |css| css.position);
        }
        evaluator.build_error(position, error)
    })
}

/// In the resume of a format 1 run, returns the recorded result of a finished, unedited `extract`.
fn load_format_1_extract(
    frame: &StepFrame,
    from: &ValueNode,
    fields: &[ExtractField],
) -> Result<Option<Value>, ExecutionError> {
    let (Mode::Resume(journal, _, options) | Mode::PlanResume(journal, options)) =
        frame.run.options.mode
    else {
        return Ok(None);
    };
    let is_unedited = options
        .format_1_plan
        .as_ref()
        .is_some_and(|plan| format_1::is_extract_unedited(plan, frame.path, from, fields));
    match journal.steps.get(frame.path).filter(|_| is_unedited).map(|record| &record.state) {
        Some(RecordedStepState::Succeeded(digest)) => {
            Ok(Some(format_1::order_keys(&journal.load_value(digest)?, fields)))
        }
        Some(RecordedStepState::Failed { error, .. }) if journal.is_step_final(frame.path) => {
            Err(frame.build_error((**error).clone()))
        }
        _ => Ok(None),
    }
}

fn eval_fields(
    evaluator: &Evaluator,
    fields: &[ExtractField],
) -> Result<Vec<html::Field>, ExecutionError> {
    let eval_field = |field: &ExtractField| {
        Ok(html::Field {
            name: field.name.clone(),
            css: field
                .css
                .as_ref()
                .map(|css| evaluator.eval_plain_text(css, Syntax::Css))
                .transpose()?,
            attr: field.attr.clone(),
            all: field.matches_all,
            optional: field.is_optional,
            include_hidden: field.include_hidden,
            fields: eval_fields(evaluator, &field.fields)?,
        })
    };
    fields.iter().map(eval_field).collect()
}

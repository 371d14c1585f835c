//! Version 0.1 extracted hidden text too, so a resume keeps the recorded result of an `extract`.

use crate::expr::TemplatePart;
use crate::flow::plan::{ExtractField, NodeKind, Plan, Step, StepOperation, ValueNode};
use crate::journal::StepPath;
use crate::util::value::{self, Value, ValueExt};

/// Whether the step at `step_path` in `recorded_plan` is an `extract` with `from` and `fields`.
pub fn is_extract_unedited(
    recorded_plan: &Plan,
    step_path: &StepPath,
    from: &ValueNode,
    fields: &[ExtractField],
) -> bool {
    match find_step(recorded_plan, step_path).map(|step| &step.operation) {
        Some(StepOperation::Extract { from: old_from, fields: old_fields, .. }) => {
            is_same_node(old_from, from) && are_same_fields(old_fields, fields)
        }
        _ => false,
    }
}

fn find_step<'p>(plan: &'p Plan, step_path: &StepPath) -> Option<&'p Step> {
    let mut current: Option<&Step> = None;
    for id in step_path.step_ids() {
        let block = match current {
            None => &plan.flow.body,
            Some(step) => step.operation.nested_block()?.block(),
        };
        current = Some(block.steps.iter().find(|step| step.id == id)?);
    }
    current
}

/// Ignores `hidden`, which 0.1 lacked and an upgrade of the flow may add.
fn are_same_fields(old: &[ExtractField], new: &[ExtractField]) -> bool {
    are_pairwise_equal(old, new, |old, new| {
        (&old.name, &old.attr, old.matches_all, old.is_optional)
            == (&new.name, &new.attr, new.matches_all, new.is_optional)
            && are_pairwise_equal(old.css.as_slice(), new.css.as_slice(), is_same_node)
            && are_same_fields(&old.fields, &new.fields)
    })
}

fn is_same_node(old: &ValueNode, new: &ValueNode) -> bool {
    match (&old.kind, &new.kind) {
        (NodeKind::Constant(old), NodeKind::Constant(new)) => old == new,
        (NodeKind::Expr(old), NodeKind::Expr(new)) => old.source() == new.source(),
        (NodeKind::Template(old), NodeKind::Template(new)) => {
            are_pairwise_equal(old, new, |old, new| match (old, new) {
                (TemplatePart::Text(old), TemplatePart::Text(new)) => old == new,
                (TemplatePart::Expr { expr: old, .. }, TemplatePart::Expr { expr: new, .. }) => {
                    old.source() == new.source()
                }
                _ => false,
            })
        }
        _ => false,
    }
}

fn are_pairwise_equal<T>(old: &[T], new: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new))
}

/// Restores the key order of `fields`. A journal sorts the keys of an output, but a JSON body or
/// CSV row depends on the original order.
pub fn order_keys(output: &Value, fields: &[ExtractField]) -> Value {
    match (output.as_array(), output.as_object()) {
        (Some(items), _) => items.iter().map(|item| order_keys(item, fields)).collect(),
        (_, Some(members)) => {
            let ordered = fields.iter().filter_map(|field| {
                let (key, member) = members.get_key_value(&value::new_string(&field.name))?;
                Some((key.clone(), order_keys(member, &field.fields)))
            });
            Value::obj(ordered.collect())
        }
        _ => output.clone(),
    }
}

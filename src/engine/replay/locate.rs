//! Finds the source position of a step or of a changed field.

use crate::engine::SourceLocation;
use crate::flow::plan::{ExtractField, NodeKind, OutputSource, Plan, Position, Step, ValueNode};
use crate::journal::StepPath;

/// Resolves each segment of `step_path`, stopping at the first that is not in the flow's own file.
fn resolve_step_path<'p>(plan: &'p Plan, step_path: &StepPath) -> Vec<&'p Step> {
    let mut block = Some(&plan.flow.body);
    let steps = step_path.step_ids().map_while(|id| {
        let step = block?.steps.iter().find(|step| step.id == id)?;
        block = step.operation.loop_body();
        Some(step)
    });
    steps.collect()
}

pub fn has_step(plan: &Plan, step_path: &StepPath) -> bool {
    resolve_step_path(plan, step_path).len() == step_path.step_ids().count()
}

/// Locates the first of `paths` that resolves fully or partly, or else the flow's last step.
pub fn find_nearest_step<'p>(
    plan: &Plan,
    mut paths: impl Iterator<Item = &'p StepPath>,
) -> SourceLocation {
    let step =
        paths.find_map(|path| resolve_step_path(plan, path).pop()).or(plan.flow.body.steps.last());
    SourceLocation {
        source: plan.flow.source.clone(),
        position: step.map(|step| step.position).unwrap_or_default(),
    }
}

pub fn find_output_field(step: &Step, field: &str) -> Option<Position> {
    match step.operation.output_source()? {
        OutputSource::Expression(node) => Some(find_node_field(node, field, "$")),
        OutputSource::Fields(fields) => find_extract_field(fields, field.strip_prefix('$')?),
        OutputSource::LoopOutput(node) => Some(node.position),
    }
}

pub fn find_request_field(step: &Step, field: &str) -> Option<Position> {
    let (root, node) = step.operation.find_request_argument(field)?;
    Some(find_node_field(node, field, root))
}

/// Returns the position of the innermost part of `node` on the path `field`. `root` is the path of
/// `node`.
pub fn find_node_field(mut node: &ValueNode, field: &str, root: &str) -> Position {
    let mut rest = field.strip_prefix(root).unwrap_or_default();
    while let NodeKind::Map(entries) = &node.kind
        && let Some(next) =
            entries.iter().find_map(|(key, inner)| Some((inner, strip_key_prefix(rest, key)?)))
    {
        (node, rest) = next;
    }
    node.position
}

fn find_extract_field(fields: &[ExtractField], path: &str) -> Option<Position> {
    let (field, rest) =
        fields.iter().find_map(|field| Some((field, strip_key_prefix(path, &field.name)?)))?;
    let rest = rest
        .strip_prefix('[')
        .and_then(|index| index.split_once(']'))
        .map_or(rest, |(_, rest)| rest);
    let field_position = field.css.as_ref().map_or(field.position, |css| css.position);
    Some(find_extract_field(&field.fields, rest).unwrap_or(field_position))
}

fn strip_key_prefix<'p>(path: &'p str, key: &str) -> Option<&'p str> {
    let rest = path.strip_prefix('.')?.strip_prefix(key)?;
    (rest.is_empty() || rest.starts_with(['.', '['])).then_some(rest)
}

//! Compares the recorded and the current flow for edits that change a live run but affect no
//! request: which writes may be resent, and a secret's source and allowed hosts.

use serde_json::json;

use super::Recording;
use crate::diff::{self, Change};
use crate::engine::{Divergence, DivergenceKind, SourceLocation};
use crate::flow::plan::{Block, CallPolicy, Flow, NestedBlock, Plan, Step};
use crate::journal::StepPath;
use crate::util::value::Digest;

/// Returns the declaration changes between the journal's embedded flow and `plan`.
pub fn find_declaration_changes(recording: &Recording, plan: &Plan) -> Vec<Divergence> {
    let recorded = recording.journal.start.sources.iter().map(|source| source.digest);
    if recorded.eq(plan.sources.iter().map(|source| Digest::compute(source.text.as_bytes()))) {
        return Vec::new();
    }
    // A flow that an older release accepted may have been edited only to make it compile again.
    let Ok(old) = recording.compile_embedded_plan() else { return Vec::new() };
    let mut divergences = Vec::new();
    for secret in &plan.flow.secrets {
        let Some(before) = old.flow.secrets.iter().find(|it| it.name == secret.name) else {
            continue;
        };
        // If `hosts` only lost entries, replay checks it against the recorded requests instead.
        let allows_more_hosts = before.hosts.as_ref().is_some_and(|old| {
            secret.hosts.as_ref().is_none_or(|new| new.iter().any(|host| !old.contains(host)))
        });
        let [before, after] = [before, secret].map(|secret| {
            let hosts = secret.hosts.as_ref().filter(|_| allows_more_hosts);
            let declared = json!({"env": secret.env, "file": secret.file, "hosts": hosts});
            json!({"secrets": {&secret.name: declared}}).to_string()
        });
        let location =
            SourceLocation { source: plan.flow.source.clone(), position: secret.position };
        divergences.extend(build_divergence(
            StepPath::root(),
            location,
            diff::diff_json(&before, &after),
        ));
    }
    compare_steps(StepPath::root(), &old.flow.body, &plan.flow.body, &plan.flow, &mut divergences);
    divergences
}

fn compare_steps(
    parent: &StepPath,
    old: &Block,
    new: &Block,
    flow: &Flow,
    divergences: &mut Vec<Divergence>,
) {
    let old: foldhash::HashMap<_, _> = old.steps.iter().map(|step| (&step.id, step)).collect();
    for (before, step) in new.steps.iter().filter_map(|step| Some((*old.get(&step.id)?, step))) {
        let path = parent.join_step(&step.id);
        if let Some(((old, _), (new, flow))) =
            find_nested_block(before, flow).zip(find_nested_block(step, flow))
        {
            compare_steps(&path, old, new, flow, divergences);
        } else if step.policy.is_write {
            let location = SourceLocation { source: flow.source.clone(), position: step.position };
            divergences.extend(build_divergence(
                &path,
                location,
                diff::diff_json(&serialize_retry_policy(before), &serialize_retry_policy(step)),
            ));
        }
    }
}

/// Returns the body of a loop or Tool step, and the flow that defines that body.
fn find_nested_block<'p>(step: &'p Step, flow: &'p Flow) -> Option<(&'p Block, &'p Flow)> {
    match step.operation.nested_block()? {
        NestedBlock::Tool(tool) => Some((&tool.body, tool)),
        NestedBlock::Loop(body) => Some((body, flow)),
    }
}

fn serialize_retry_policy(step: &Step) -> String {
    let CallPolicy { is_idempotent: idempotent, is_login: login, is_logout: logout, .. } =
        step.policy;
    json!({"idempotent": idempotent, "login": login, "logout": logout}).to_string()
}

fn build_divergence(
    step: &StepPath,
    location: SourceLocation,
    changes: Vec<Change>,
) -> Option<Divergence> {
    (!changes.is_empty()).then(|| Divergence {
        changes,
        ..*Divergence::new(step, DivergenceKind::Declaration, location)
    })
}

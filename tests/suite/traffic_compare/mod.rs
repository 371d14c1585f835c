//! Tests traffic comparison: `traffic diff`, `traffic accept` and the verdicts of `traffic check`.

mod accept;
mod bodies;
mod calls;
mod endpoints;
mod files;
mod formats;
mod noise;
mod samples;
mod verdicts;

use samples::*;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

/// Creates a project with the snapshots `old.jsonl` and `new.jsonl`.
fn create_project(old: &[Sample], new: &[Sample]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old.jsonl", serialize_snapshot(old));
    sandbox.write("new.jsonl", serialize_snapshot(new));
    sandbox
}

fn run_diff(sandbox: &Sandbox, flags: &[&str]) -> CommandOutput {
    sandbox.run(&[&["traffic", "diff", "old.jsonl", "new.jsonl"], flags].concat())
}

fn run_json_diff(sandbox: &Sandbox) -> Value {
    run_diff(sandbox, &["--format", "json"]).parse_json()
}

fn diff_samples(old: Sample, new: Sample) -> Value {
    run_json_diff(&create_project(&[old], &[new]))
}

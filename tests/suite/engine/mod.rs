//! Tests the behaviour of steps, and that replay reproduces it.

mod data;
mod determinism;
mod loops;
mod missing_keys;

use crate::support::{CommandOutput, Sandbox, Server};

/// Records a flow with `steps`, replacing `URL` with the server's URL, and asserts that its journal
/// verifies.
#[track_caller]
fn run_steps(project: &Sandbox, server: &Server, steps: &str) -> CommandOutput {
    // A failed run does not overwrite an existing journal, so remove it first.
    let _ = std::fs::remove_file(project.path("fix/flow.journal.json"));
    let output =
        project.record(&format!("name: test\nsteps:{}", steps.replace("URL", &server.url)), &[]);
    assert_ne!(output.code, Some(2), "{}", output.combined_output());
    project.verify().assert_success();
    output
}

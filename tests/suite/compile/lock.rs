//! Tests `browserflow.lock` and the discovery of flows and Tools.

use super::{build_caller_flow, build_tool_source, encode_windows_variants};
use crate::support::Sandbox;

const TOOL: &str = "flows/tools/answer@1.0.0.yaml";

fn create_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("flows/flow.yaml", build_caller_flow("answer@1.0.0"));
    sandbox.write(TOOL, build_tool_source("answer", "42"));
    sandbox
}

#[test]
fn check_writes_nothing_and_fails_until_the_lock_is_written() {
    let sandbox = create_project();
    sandbox
        .run(&["compile", "--check"])
        .assert_exit_code(2)
        .assert_output_contains(&format!("{TOOL} is not locked"));
    assert!(!sandbox.path("browserflow.lock").exists());
    sandbox.run(&["compile"]).assert_success();
    sandbox.run(&["compile", "--check"]).assert_success();

    sandbox.edit(TOOL, "42", "43");
    sandbox.run(&["run", "flows/flow.yaml"]).assert_success();
    sandbox
        .run(&["compile", "--check", "flows/flow.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("has changed");
    sandbox.run(&["compile", "flows/flow.yaml"]).assert_success();
    sandbox.run(&["compile", "--check"]).assert_success();

    std::fs::remove_file(sandbox.path(TOOL)).unwrap();
    sandbox.write("flows/flow.yaml", "name: a\nsteps: [{ id: a, transform: 1 }]");
    sandbox.run(&["compile", "--check"]).assert_exit_code(2).assert_output_contains("was removed");
}

#[test]
fn compiling_one_flow_keeps_lock_entries_of_other_flows() {
    let sandbox = create_project();
    sandbox.write("flows/plain.yaml", "name: a\nsteps: [{ id: a, transform: 1 }]");
    sandbox.run(&["compile", "--check", "flows/plain.yaml"]).assert_success();
    sandbox.run(&["compile"]).assert_success();
    sandbox.run(&["compile", "flows/plain.yaml"]).assert_success();
    sandbox.run(&["compile", "--check"]).assert_success();
}

#[test]
fn lock_stays_valid_with_windows_encodings_and_line_endings() {
    let sandbox = create_project();
    sandbox.run(&["compile"]).assert_success();
    for file in [TOOL, "browserflow.lock"] {
        for encoded in encode_windows_variants(&sandbox.read(file)) {
            sandbox.write(file, encoded);
            sandbox.run(&["compile", "--check"]).assert_success();
        }
    }
}

#[test]
fn corrupt_or_newer_lock_is_rejected_and_not_overwritten() {
    let sandbox = create_project();
    for (lock, message) in [("<<<<<<< HEAD\n", "line 1"), ("format = 2\n", "a newer browserflow")] {
        sandbox.write("browserflow.lock", lock);
        sandbox.run(&["compile"]).assert_exit_code(2).assert_output_contains(message);
        assert_eq!(sandbox.read("browserflow.lock"), lock);
    }
}

#[test]
fn directory_search_finds_flows_and_skips_data_files() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["compile", "--check"])
        .assert_exit_code(2)
        .assert_output_contains("there are no flows");
    sandbox.write("flows/team/a.yml", "name: a\nsteps: [{ id: a, transform: 1 }]");
    sandbox.write("flows/team/inputs.yaml", "name: Ada\n");
    sandbox.run(&["compile"]).assert_success().assert_output_contains("1 file compiled");
    sandbox.write("flows/b.yaml", "name: b\nstep: []");
    sandbox.write("flows/c.yaml", "name: [c\n");
    sandbox
        .run(&["compile"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `steps`?")
        .assert_output_contains("flows/c.yaml");
}

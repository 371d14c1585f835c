//! Tests the `init` command.

use std::process::Command;

use crate::support::{CommandOutput, Sandbox, parse_yaml, tools};

const WORKFLOW: &str = ".github/workflows/browserflow.yml";

#[test]
fn new_project_passes_commands_of_generated_workflow() {
    let project = Sandbox::without_config();
    project.run(&["init"]).assert_success().assert_output_contains("wrote browserflow.lock");
    project
        .run(&["traffic", "init"])
        .assert_success()
        .assert_output_contains("explains these settings already");
    let mut actionlint = Command::new(tools::find_tool("conda/bin/actionlint"));
    CommandOutput::capture(actionlint.arg(project.path(WORKFLOW))).assert_success();

    let workflow = parse_yaml(&project.read(WORKFLOW));
    // Neither context is available to a pull request from a fork.
    assert!(!["vars.", "secrets."].iter().any(|context| workflow.to_string().contains(context)));
    assert_eq!(workflow["env"], serde_json::json!({"BROWSERFLOW_GIT": "", "BROWSERFLOW_REV": ""}));
    let steps = workflow["jobs"]["verify"]["steps"].as_array().unwrap();
    let commands =
        steps.iter().filter_map(|step| step["run"].as_str()?.strip_prefix("browserflow "));
    let passed = commands.map(|command| {
        let args = shlex::split(&command.replace("$GITHUB_STEP_SUMMARY", "summary")).unwrap();
        CommandOutput::capture(project.command(&[]).args(args).env("CI", "true")).assert_success()
    });
    assert_eq!(passed.count(), 2);
    let summary = project.read("summary");
    assert!(summary.contains("2 passed") && summary.contains("2 of 2 `when`"), "{summary}");
}

#[test]
fn init_overwrites_nothing_and_skips_example_if_flows_exist() {
    let project = Sandbox::without_config();
    let existing_files = [
        ("shop/browserflow.toml", "# mine"),
        ("shop/flows/own.yaml", "name: own\nsteps: [{id: a, transform: 1}]"),
    ];
    existing_files.iter().for_each(|(name, text)| project.write(name, text));
    project.write(".git/HEAD", "");
    project
        .run(&["init", "shop"])
        .assert_success()
        .assert_output_contains("kept  shop/browserflow.toml")
        .assert_output_contains("wrote");
    let workflow = WORKFLOW.replace(".yml", "-shop.yml");
    assert!(project.read(&workflow).contains("working-directory: \"shop\"\n"));
    project.edit(&workflow, "ubuntu-latest", "macos-latest");
    project.run(&["init", "shop"]).assert_success().assert_output_excludes("wrote");
    assert!(project.read(&workflow).contains("macos-latest"));
    existing_files.iter().for_each(|(name, text)| assert_eq!(project.read(name), *text));
    assert_eq!(project.list_files().len(), 4);
    project
        .run(&["init", "shop/browserflow.toml"])
        .assert_exit_code(2)
        .assert_output_contains("cannot write");
}

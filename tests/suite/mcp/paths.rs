//! Tests that paths are confined to the project. Paths outside it are in the sandbox's own
//! temporary directory.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{
    JOURNAL, McpClient, SNAPSHOT, create_project_with_journal, create_shop_project,
    start_price_server,
};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const OUTSIDE_PROJECT_ERROR: &str = "outside the project";

/// Moves `name` outside the project and replaces it with a symlink while `callback` runs.
fn with_symlink_outside_project(sandbox: &Sandbox, name: &str, callback: impl FnOnce()) {
    let (inside, outside) = (sandbox.path(name), sandbox.temp_directory().join("moved"));
    fs::rename(&inside, &outside).unwrap();
    symlink(&outside, &inside).unwrap();
    callback();
    fs::remove_file(&inside).unwrap();
    fs::rename(&outside, &inside).unwrap();
}

#[test]
fn path_arguments_outside_project_are_rejected() {
    let (sandbox, target) = (create_shop_project(), start_price_server(5));
    let sibling = sandbox.root().with_file_name("project-2");
    fs::create_dir(&sibling).unwrap();
    fs::copy(sandbox.path(SNAPSHOT), sibling.join("x.jsonl")).unwrap();
    symlink(&sibling, sandbox.path("directory")).unwrap();
    symlink("directory/x.jsonl", sandbox.path("link.jsonl")).unwrap();
    let absolute = sibling.join("x.jsonl").display().to_string();
    let mut client = McpClient::start(&sandbox);
    let through_link = "directory/../project-2/x.jsonl";
    for path in [&absolute, "../project-2/x.jsonl", "directory/x.jsonl", "link.jsonl", through_link]
    {
        client
            .call_traffic_check(&target.url, json!({"snapshot": path}))
            .assert_error_contains(OUTSIDE_PROJECT_ERROR);
        client
            .call_traffic_check(&target.url, json!({"intent": "x", "code_diff_file": path}))
            .assert_error_contains(OUTSIDE_PROJECT_ERROR);
        client
            .call_traffic_check(&target.url, json!({"save": path.replace("x.json", "y.json")}))
            .assert_error_contains(OUTSIDE_PROJECT_ERROR);
        for (baseline, candidate) in [(path, SNAPSHOT), (SNAPSHOT, path)] {
            let files = json!({"baseline": baseline, "candidate": candidate});
            client.call_tool("traffic_diff", files).assert_error_contains(OUTSIDE_PROJECT_ERROR);
        }
        for tool in ["flow_compile", "flow_verify", "flow_inspect"] {
            client.call_with_path(tool, path).assert_error_contains(OUTSIDE_PROJECT_ERROR);
        }
    }
    assert_eq!((target.request_lines(), sibling.read_dir().unwrap().count()), (vec![], 1));

    symlink(sandbox.path(SNAPSHOT), sandbox.path("inside.jsonl")).unwrap();
    client
        .call_traffic_check(&target.url, json!({"snapshot": sandbox.path("inside.jsonl")}))
        .assert_verdict("pass");
}

#[test]
fn flow_dependencies_outside_project_are_rejected() {
    let sandbox = create_project_with_journal(&start_price_server(5));
    let run_id = sandbox.get_last_run_id();
    let mut client = McpClient::start(&sandbox);
    client.call_with_path("flow_verify", &run_id).assert_success();
    for name in ["flows/flow.yaml", "flows/tools", "flows/tools/double@1.yaml", "browserflow.toml"]
    {
        with_symlink_outside_project(&sandbox, name, || {
            client
                .call_with_path("flow_verify", JOURNAL)
                .assert_error_contains(OUTSIDE_PROJECT_ERROR);
            client
                .call_with_path("flow_compile", "flows")
                .assert_error_contains(OUTSIDE_PROJECT_ERROR);
        });
    }
    let cases = [
        ("browserflow.lock", "flow_compile", "flows"),
        (JOURNAL, "flow_verify", "fix"),
        ("fix", "flow_verify", "."),
        ("store", "flow_inspect", &run_id),
    ];
    for (name, tool, path) in cases {
        with_symlink_outside_project(&sandbox, name, || {
            drop(client.call_with_path(tool, path).assert_error_contains(OUTSIDE_PROJECT_ERROR))
        });
        client.call_with_path(tool, path).assert_success();
    }
}

#[test]
fn journal_references_outside_project_are_rejected() {
    let large = json!({"price": 5, "padding": "x".repeat(1 << 21)});
    let service = Server::start(move |_| Reply::json(&large));
    let sandbox = create_project_with_journal(&service);
    let mut client = McpClient::start(&sandbox);
    client.call_with_path("flow_verify", JOURNAL).assert_success();
    with_symlink_outside_project(&sandbox, "fix/flow.artifacts", || {
        client.call_with_path("flow_inspect", JOURNAL).assert_error_contains(OUTSIDE_PROJECT_ERROR);
    });

    let flow = sandbox.temp_directory().join("flow.yaml");
    fs::copy(sandbox.path("flows/flow.yaml"), &flow).unwrap();
    sandbox
        .run(&["run", flow.to_str().unwrap(), "--record-journal", "far.journal.json"])
        .assert_success();
    fs::write(flow, "password: planted-4711: [").unwrap();
    client
        .call_with_path("flow_verify", "far.journal.json")
        .assert_error_contains(OUTSIDE_PROJECT_ERROR)
        .assert_not_contains("planted");
}

#[test]
fn unrelated_files_are_not_disclosed_and_fifos_do_not_block() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    sandbox.write(".env", "TOKEN=planted-4711\n");
    CommandOutput::capture(Command::new("mkfifo").arg(sandbox.path("pipe"))).assert_success();
    let mut client = McpClient::start(&sandbox);
    for tool in ["flow_compile", "flow_verify", "flow_inspect"] {
        client
            .call_with_path(tool, ".env")
            .assert_error_contains(".env")
            .assert_not_contains("planted");
    }
    client
        .call_traffic_check(&target.url, json!({"snapshot": ".env"}))
        .assert_error_contains(".env")
        .assert_not_contains("planted");
    client
        .call_traffic_check(&target.url, json!({"intent": "x", "code_diff_file": ".env"}))
        .assert_error_contains("not a diff");
    client
        .call_traffic_check(&target.url, json!({"snapshot": "pipe"}))
        .assert_error_contains("not a regular file");
}

//! Tests the MCP tools that compile, verify and inspect flows.

use serde_json::json;

use super::{JOURNAL, McpClient, create_project_with_journal, start_price_server};

#[test]
fn flow_tools_compile_verify_and_inspect_flow() {
    let service = start_price_server(5);
    let sandbox = create_project_with_journal(&service);
    let mut client = McpClient::start(&sandbox);
    let compiled = client
        .call_with_path("flow_compile", "flows/flow.yaml")
        .assert_success()
        .assert_text_contains("compiles")
        .json;
    assert_eq!((&compiled["ok"], &compiled["files"]), (&json!(true), &json!(["flows/flow.yaml"])));
    let verified =
        client.call_tool("flow_verify", json!({"path": "fix", "coverage": true})).assert_success();
    let verified = verified.assert_text_contains("1 journal: 1 passed").json;
    assert_eq!((&verified["passed"], &verified["coverage"]["gaps"]), (&json!(1), &json!([])));

    sandbox.edit("flows/tools/double@1.yaml", "* 2", "* 3");
    let failed = client
        .call_with_path("flow_verify", JOURNAL)
        .assert_success()
        .assert_text_contains("FAILED")
        .assert_text_contains("twice");
    let report = sandbox
        .run(&["replay", JOURNAL, "--verify", "--format", "json"])
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(failed.json, report);

    let steps = client
        .call_with_path("flow_inspect", JOURNAL)
        .assert_success()
        .assert_text_contains("fetch");
    assert_eq!(
        steps.json,
        sandbox.run(&["inspect", JOURNAL, "--format", "json"]).assert_success().parse_json()
    );
    let step = client
        .call_tool("flow_inspect", json!({"path": JOURNAL, "step": "twice"}))
        .assert_success();
    assert_eq!(step.json["step"]["output"], 10);

    sandbox.edit("flows/flow.yaml", "steps.fetch", "steps.fetched");
    let compile_error = client
        .call_with_path("flow_compile", "flows")
        .assert_error_contains("did you mean `fetch`?")
        .json;
    assert_eq!(compile_error["errors"][0]["file"], "flows/flow.yaml");
    client.call_with_path("flow_verify", "fix").assert_error_contains("could not be checked");
    client.call_with_path("flow_verify", "flows").assert_error_contains("no journals");
    assert_eq!(service.request_lines(), ["GET /price"]);
}

//! Tests the `intent` argument against a stub of the Messages API.

use serde_json::json;

use super::{McpClient, SNAPSHOT, create_shop_project, start_price_server};
use crate::support::model::{API_KEY, build_error_reply, build_text_reply, start_model_api};
use crate::support::{Reply, Server};

fn build_verdict_reply(verdict: &str) -> Reply {
    let judgment = json!({"group_id": "g1", "verdict": verdict, "reason": "It costs 6."});
    build_text_reply(json!({"judgments": [judgment], "summary": "In short."}))
}

#[test]
fn check_and_diff_use_judge_and_judge_failure_is_tool_error() {
    let auth_error = build_error_reply(401, "authentication_error", &format!("bad key {API_KEY}"));
    let api = start_model_api(vec![
        build_verdict_reply("intended"),
        build_verdict_reply("unclear"),
        auth_error,
    ]);
    let (sandbox, target) = (create_shop_project().with_model_api(&api), start_price_server(6));
    sandbox.write("pr.diff", "@@ -1 +1 @@\n-price = 5\n+price = 6\n");
    let mut client = McpClient::start(&sandbox);
    let arguments = json!({"intent": "Raise it", "code_diff_file": "pr.diff", "save": "new.jsonl"});
    client
        .call_traffic_check(&target.url, arguments)
        .assert_verdict("intended")
        .assert_text_contains("It costs 6.")
        .assert_text_contains("tell the user");
    assert!(
        ["Raise it", "+price = 6"]
            .iter()
            .all(|expected| api.requests()[0].body_text().contains(expected))
    );

    let files = json!({"baseline": SNAPSHOT, "candidate": "new.jsonl", "intent": "Raise it"});
    client.call_tool("traffic_diff", files).assert_verdict("regression");
    let failed = client
        .call_traffic_check(&target.url, json!({"intent": "Raise it"}))
        .assert_error_contains("not judged");
    assert_eq!(failed.assert_not_contains(API_KEY).json["verdict"], "regression");
    assert_eq!(api.requests().len(), 3);
}

#[test]
fn secrets_are_absent_from_tool_results_judge_requests_and_files() {
    let api = start_model_api(vec![build_verdict_reply("intended")]);
    let sandbox =
        create_shop_project().with_model_api(&api).env("STAGING_TOKEN", "planted-supplied-41");
    sandbox.write("browserflow.toml", "[replay.headers]\nx-staff = '${STAGING_TOKEN}'");
    let target = Server::start(|request| {
        let echoes = format!("{:?} planted-issued-42", request.headers.get("x-staff"));
        Reply::json(json!({"price": echoes, "access_token": "planted-issued-42"}))
    });
    let mut client = McpClient::start(&sandbox);
    let arguments = json!({"intent": "Log in with password=planted-typed-43", "save": "new.jsonl"});
    let check_result = client
        .call_traffic_check(&target.url, arguments)
        .assert_success()
        .assert_text_contains("[REDACTED]")
        .assert_not_contains("planted");
    let exchange_arguments = json!({"run_id": check_result.json["run_id"], "id": "e0"});
    client
        .call_tool("traffic_exchange", exchange_arguments)
        .assert_success()
        .assert_text_contains("access_token")
        .assert_not_contains("planted");
    assert_eq!(
        target.requests().pop().unwrap().headers.get("x-staff"),
        Some("planted-supplied-41")
    );
    assert!(!api.requests()[0].body_text().contains("planted"));
    sandbox.assert_no_file_contains("planted");
}

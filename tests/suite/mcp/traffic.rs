//! Tests the MCP tools that check, compare and inspect traffic.

use serde_json::{Value, json};

use super::{McpClient, SNAPSHOT, create_shop_project, start_price_server};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn both_commands_list_the_six_tools_with_their_arguments() {
    let sandbox = Sandbox::new();
    for command in [&["mcp"][..], &["traffic", "mcp"]] {
        let tool_list =
            McpClient::start_with_command(&sandbox.command(command)).send_request(Value::Null);
        let format_signature = |tool: &Value| {
            let schema = &tool["inputSchema"];
            assert!(tool["description"].as_str().unwrap().len() > 40, "{tool}");
            let names = schema["properties"].as_object().unwrap().iter().map(|(name, property)| {
                assert!(property["type"].is_string() && property["description"].is_string());
                let is_required = schema["required"].as_array().unwrap().contains(&json!(name));
                format!(" {name}{}", if is_required { "*" } else { "" })
            });
            format!("{}:{}", tool["name"].as_str().unwrap(), names.collect::<String>())
        };
        let signatures: Vec<_> =
            tool_list["tools"].as_array().unwrap().iter().map(format_signature).collect();
        let expected = [
            "flow_compile: path*",
            "flow_inspect: path* step",
            "flow_verify: path* coverage",
            "traffic_check: snapshot* target* base intent expect allow_writes save code_diff_file \
             concurrency noise_runs max_examples",
            "traffic_diff: baseline* candidate* intent expect code_diff_file max_examples",
            "traffic_exchange: run_id* id*",
        ];
        assert_eq!(signatures, expected);
    }
}

#[test]
fn check_returns_cli_report_and_exposes_exchanges() {
    let (sandbox, unchanged) = (create_shop_project(), start_price_server(5));
    let changed = Server::start(|_| Reply::json(r#"{"price":6,"api_key":"sk-planted-4711-abcd"}"#));
    let mut client = McpClient::start(&sandbox);
    client
        .call_traffic_check(&unchanged.url, json!({}))
        .assert_verdict("pass")
        .assert_text_contains("1 skipped");

    let tool_result =
        client.call_traffic_check(&changed.url, json!({})).assert_verdict("regression");
    let tool_result = tool_result
        .assert_text_contains("$.price: 5 -> 6")
        .assert_not_contains("sk-planted")
        .assert_not_contains("\u{1b}");
    let args = ["traffic", "check", "-s", SNAPSHOT, "-t", &changed.url, "--format", "json"];
    for (key, value) in sandbox.run(&args).assert_exit_code(1).parse_json().as_object().unwrap() {
        assert_eq!(&tool_result.json[key], value, "{key}");
    }

    let run_id = tool_result.json["run_id"].as_str().unwrap();
    assert!(tool_result.text.contains(run_id));
    let exchange = client.call_tool("traffic_exchange", json!({"run_id": run_id, "id": "e0"}));
    let exchange = exchange
        .assert_success()
        .assert_text_contains("GET /price: changed")
        .assert_not_contains("sk-planted")
        .json;
    assert_eq!(exchange["before"]["response"]["body"]["json"]["price"], 5);
    assert_eq!(exchange["after"]["response"]["body"]["json"]["price"], 6);
    assert_eq!(exchange["changes"].as_array().unwrap().len(), 2);
    client
        .call_tool("traffic_exchange", json!({"run_id": run_id, "id": "e9"}))
        .assert_error_contains("no exchange");
    client
        .call_tool("traffic_exchange", json!({"run_id": "r", "id": "e0"}))
        .assert_error_contains("no run `r`");
}

#[test]
fn expected_change_has_verdict_intended_not_pass() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    let mut client = McpClient::start(&sandbox);
    let tool_result =
        client.call_traffic_check(&target.url, json!({"expect": ["*"]})).assert_verdict("intended");
    assert_eq!(tool_result.assert_text_contains("tell the user").json["expect"], json!(["*"]));
    client
        .call_traffic_check(&target.url, json!({"expect": ["GET /price $.tax"]}))
        .assert_verdict("regression");
}

#[test]
fn writes_are_sent_only_to_allowed_endpoints() {
    let (sandbox, base, target) =
        (create_shop_project(), start_price_server(7), start_price_server(7));
    let mut client = McpClient::start(&sandbox);
    client
        .call_traffic_check(&target.url, json!({"base": base.url, "concurrency": 2}))
        .assert_verdict("pass");
    let mut write_arguments = json!({"base": base.url, "allow_writes": ["POST /orders"]});
    client
        .call_traffic_check(&target.url, write_arguments.clone())
        .assert_error_contains("the user's to set");
    let count_writes = |server: &Server| {
        server.request_lines().iter().filter(|line| *line == "POST /orders").count()
    };
    assert_eq!((count_writes(&base), count_writes(&target)), (0, 0));
    write_arguments["noise_runs"] = 0.into();
    client.call_traffic_check(&target.url, write_arguments).assert_verdict("pass");
    assert_eq!((count_writes(&base), count_writes(&target)), (1, 1));
}

#[test]
fn check_with_no_verified_requests_is_an_error() {
    let (sandbox, target) = (Sandbox::new(), start_price_server(5));
    sandbox.write_snapshot(SNAPSHOT, &["POST /orders"], "{}");
    let tool_result = McpClient::start(&sandbox)
        .call_traffic_check(&target.url, json!({}))
        .assert_error_contains("NOT VERIFIED");
    assert_eq!(tool_result.json["verdict"], "unverified");
}

#[test]
fn concurrent_checks_run_sequentially_and_report_progress() {
    let sandbox = create_shop_project();
    let reset = "mkdir lock && echo noise && sleep 0.3 && rmdir lock";
    sandbox.write("browserflow.toml", format!("[replay]\nreset = '{reset}'"));
    let (base, target) = (start_price_server(5), start_price_server(5));
    let mut client = McpClient::start(&sandbox);
    let arguments = json!({"snapshot": SNAPSHOT, "target": target.url});
    let call = json!({"name": "traffic_check", "arguments": arguments});
    for result in client.send_request(json!([call, call, call])).as_array().unwrap() {
        assert_eq!(result["structuredContent"]["verdict"], "pass", "{result}");
    }
    let tool_result =
        client.call_traffic_check(&target.url, json!({"base": base.url})).assert_verdict("pass");
    assert_eq!(tool_result.progress[0], "base: 0 of 2");
}

#[test]
fn large_integers_keep_precision_and_large_results_are_truncated() {
    let sandbox = Sandbox::new();
    let body = |id: &str, text: &str| {
        let rows = json!(vec![json!({"text": text.repeat(500)}); 500]);
        format!(r#"{{"n":{id},"rows":{rows}}}"#)
    };
    sandbox.write_snapshot("a.jsonl", &["GET /rows"], &body("9007199254740993", "a"));
    sandbox.write_snapshot("b.jsonl", &["GET /rows"], &body("9007199254740992", "b"));
    let mut client = McpClient::start(&sandbox);
    let files = json!({"baseline": "a.jsonl", "candidate": "b.jsonl"});
    let run_id = client.call_tool("traffic_diff", files.clone()).assert_verdict("regression").json
        ["run_id"]
        .take();
    let exchange_arguments = json!({"run_id": run_id, "id": "e0"});
    let tool_result =
        client.call_tool("traffic_exchange", exchange_arguments.clone()).assert_success();
    assert_eq!(tool_result.json["before"]["response"]["body"]["json"]["n"], "9007199254740993");
    assert_eq!(tool_result.json["after"]["response"]["body"]["json"]["n"], "9007199254740992");
    assert_eq!(tool_result.json["abridged"], true);
    assert!(
        tool_result.json.to_string().len() <= 48_000 && tool_result.text.chars().count() <= 8001
    );

    sandbox.write_snapshot("c.jsonl", &["GET /rows"], "1");
    sandbox.write_snapshot("d.jsonl", &["GET /rows"], "1");
    for _ in 0..8 {
        let files = json!({"baseline": "c.jsonl", "candidate": "d.jsonl"});
        assert_eq!(
            client.call_tool("traffic_diff", files).assert_verdict("pass").json["abridged"],
            Value::Null
        );
    }
    client
        .call_tool("traffic_exchange", exchange_arguments)
        .assert_error_contains("the last 8 are kept");
}

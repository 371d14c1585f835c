//! Tests long-running checks. Uses raw JSON-RPC so the test can act between two protocol messages.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{SNAPSHOT, create_shop_project, start_price_server};
use crate::support::model::{build_text_reply, start_model_api};

#[test]
fn pending_check_reports_progress_and_cancellation_prevents_requests_and_api_calls() {
    let api = start_model_api(vec![build_text_reply("unasked")]);
    let (sandbox, target) = (create_shop_project().with_model_api(&api), start_price_server(6));
    let reset = "echo reset >> resets; while [ -e hold ]; do sleep 0.1; done";
    sandbox.write("browserflow.toml", format!("[replay]\nreset = '{reset}'"));
    sandbox.write("hold", "");
    let mut server = sandbox.command(&["mcp"]);
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut wait_for_message = |pointer: &str, expected: u32| loop {
        let message: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        if message.pointer(pointer) == Some(&json!(expected)) {
            break message;
        }
    };
    let send = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
    };
    let send_check = |id: u32, intent: &str| {
        let arguments = json!({"snapshot": SNAPSHOT, "target": target.url, "intent": intent});
        let meta = json!({"progressToken": id});
        let params = json!({"name": "traffic_check", "arguments": arguments, "_meta": meta});
        send(json!({"id": id, "method": "tools/call", "params": params}));
    };
    let client = json!({"name": "test", "version": "1"});
    let initialize_params =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    send(json!({"id": 0, "method": "initialize", "params": initialize_params}));
    wait_for_message("/id", 0);
    send(json!({"method": "notifications/initialized"}));

    // Check 1 blocks in its reset command, and check 2 waits in the queue.
    for id in [1, 2] {
        send_check(id, "Raise the price");
        wait_for_message("/params/progressToken", id);
    }
    for id in [2, 1] {
        send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }
    send(json!({"id": 3, "method": "ping"}));
    wait_for_message("/id", 3);
    std::fs::remove_file(sandbox.path("hold")).unwrap();
    send_check(4, "");
    assert_eq!(wait_for_message("/id", 4)["result"]["structuredContent"]["verdict"], "regression");
    assert_eq!((sandbox.read("resets"), api.requests().len()), ("reset\n".repeat(2), 0));
    assert!(server.wait().unwrap().success());
}

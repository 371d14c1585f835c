//! Compares browserflow's API requests with those that Anthropic's Python SDK sends to the same
//! stub.

use std::process::Command;

use serde_json::{Value, json};

use super::{build_all_intended_reply, create_shop_project, run_judged_diff};
use crate::support::model::{API_KEY, build_text_reply, parse_request_body, start_model_api};
use crate::support::{CommandOutput, Sandbox, Server, tools};

/// The SDK rejects unknown arguments, and a `max_tokens` that requires streaming.
fn assert_request_matches_sdk(api: &Server, arguments: &Value) {
    let mut python = Command::new(tools::find_tool("venv/bin/python"));
    python.args(["-c", include_str!("sdk_call.py"), &arguments.to_string()]).env_clear();
    CommandOutput::capture(
        python.env("ANTHROPIC_BASE_URL", &api.url).env("ANTHROPIC_API_KEY", API_KEY),
    )
    .assert_success();
    let [actual, expected] = &api.requests()[..] else { panic!("{:?}", api.request_lines()) };
    assert_eq!((&actual.method, actual.path()), (&expected.method, expected.path()));
    assert_eq!(parse_request_body(actual), parse_request_body(expected));
    let filter_api_headers = |headers: &crate::support::Headers| {
        let mut headers = headers.0.clone();
        let header_names = ["authorization", "x-api-key", "accept", "content-type"];
        headers.retain(|name, _| {
            name.starts_with("anthropic-") || header_names.contains(&name.as_str())
        });
        headers
    };
    assert_eq!(filter_api_headers(&actual.headers), filter_api_headers(&expected.headers));
}

#[test]
fn judge_request_matches_sdk_request() {
    let api = start_model_api(vec![build_all_intended_reply()]);
    run_judged_diff(&create_shop_project(&api).env("ANTHROPIC_WORKSPACE_ID", "wrkspc_01"))
        .assert_success();
    let mut arguments = parse_request_body(&api.requests()[0]);
    arguments["model"] = "claude-opus-5-5".into();
    arguments["output_config"]["effort"] = "high".into();
    arguments["fallbacks"] = "default".into();
    arguments["betas"] = json!(["server-side-fallback-2026-07-01"]);
    arguments["workspace_id"] = "wrkspc_01".into();
    assert_request_matches_sdk(&api, &arguments);
}

#[test]
fn ai_step_request_matches_sdk_request() {
    let api = start_model_api(vec![build_text_reply(r#"{"tags": ["a"]}"#)]);
    let properties = json!({
        "tags": { "type": "array", "minItems": 1, "items": { "type": "string", "enum": ["a"] } },
        "day": { "type": ["string", "null"], "format": "date", "description": "When" },
        "size": { "oneOf": [{ "type": "integer" }, { "const": "unknown" }] },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["tags"] });
    let step = format!("- {{id: a, ai: {{prompt: Tag it, model: m, schema: {schema}}}}}");
    Sandbox::new().with_model_api(&api).record_steps(&step).assert_success();
    let arguments = json!({
        "model": "m", "max_tokens": 21000, "messages": [{ "role": "user", "content": "Tag it" }],
        "output_config": { "format": { "type": "json_schema", "schema": schema } },
    });
    assert_request_matches_sdk(&api, &arguments);
}

//! Tests the `ai` step against a stub of the Messages API.

use std::time::Duration;

use serde_json::json;

use crate::support::echoes::{list_encodings, list_leak_patterns};
use crate::support::model::{
    API_KEY, build_error_reply, build_stop_reply, build_text_reply, parse_request_body,
    start_model_api,
};
use crate::support::{CommandOutput, Reply, Sandbox};

const RATING_STEP: &str = "ai: {prompt: Rate it, schema: {type: object, required: [stars], \
                      properties: {stars: {type: integer, maximum: 5}, id: {type: integer}}}}";

#[test]
fn response_replays_without_api_or_key_and_edited_prompt_diverges() {
    let api = start_model_api(vec![build_text_reply("A fine {secret:x} lamp.")]);
    let sandbox = Sandbox::new().with_model_api(&api);
    let steps = "- {id: name, transform: '\"{secret:x} lamp\"'}\n\
                 - {id: blurb, ai: 'Describe a ${{ steps.name }}'}";
    assert_eq!(sandbox.run_and_verify(steps), "A fine {secret:x} lamp.");
    let messages = json!([{ "role": "user", "content": "Describe a {secret:x} lamp" }]);
    let expected_body =
        json!({ "model": "claude-opus-5-5", "max_tokens": 21000, "messages": messages });
    assert_eq!(parse_request_body(&api.requests()[0]), expected_body);
    assert!(!sandbox.read("fix/flow.journal.json").contains(&api.url));
    let rerun = ["replay", "fix/flow.journal.json", "--rerun", "--yes"];
    CommandOutput::capture(sandbox.command(&rerun).env_remove("ANTHROPIC_API_KEY"))
        .assert_success()
        .assert_output_contains("A fine");
    sandbox.edit("flows/flow.yaml", "Describe", "Praise");
    sandbox
        .verify()
        .assert_exit_code(1)
        .assert_output_contains("prompt")
        .assert_output_contains("Praise");
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn missing_api_key_fails_run_before_first_step() {
    let api = start_model_api(vec![build_text_reply("Hello")]);
    let sandbox = Sandbox::new().with_model_api(&api).env("ANTHROPIC_API_KEY", "");
    let tool = "name: ask\nversion: 1.0.0\ncapabilities: [net]\nsteps: [{id: a, ai: Hi}]";
    sandbox.write("flows/tools/ask@1.0.0.yaml", tool);
    let steps = "- {id: first, fs.write: {path: first.txt, text: x}}\n\
                 - {id: each, for_each: {over: [1], steps: [{id: ask, tool: ask@1.0.0}]}}";
    sandbox
        .record_steps(steps)
        .assert_exit_code(2)
        .assert_output_contains("`ai` step")
        .assert_output_contains("set ANTHROPIC_API_KEY");
    assert!(!sandbox.path("first.txt").exists() && api.requests().is_empty());
}

#[test]
fn response_keeps_number_precision_and_request_has_only_supported_schema_keywords() {
    let api = start_model_api(vec![build_text_reply(
        r#"{"stars": 5, "id": 123456789012345678901234567890}"#,
    )]);
    let output =
        Sandbox::new().with_model_api(&api).record_steps(&format!("- {{id: a, {RATING_STEP}}}"));
    output.assert_success().assert_output_contains("123456789012345678901234567890");
    let schema = &parse_request_body(&api.requests()[0])["output_config"]["format"]["schema"];
    let stars = json!({ "type": "integer", "description": r#"{"maximum":5}"# });
    assert_eq!(schema["properties"]["stars"], stars);
    assert_eq!(schema["additionalProperties"], false);
}

#[test]
fn schema_with_arbitrary_keys_is_sent_in_system_prompt() {
    let api = start_model_api(vec![build_text_reply("```json\n{\"tea\": 2}\n```")]);
    for schema in ["{type: object}", "{type: object, additionalProperties: {type: integer}}"] {
        let step = format!("- {{id: a, ai: {{prompt: Count, schema: {schema}}}}}");
        assert_eq!(Sandbox::new().with_model_api(&api).run_and_verify(&step), json!({ "tea": 2 }));
        let request_body = parse_request_body(&api.requests().pop().unwrap());
        assert_eq!(request_body.get("output_config"), None);
        assert!(request_body["system"].as_str().unwrap().contains(r#"{"type":"object""#));
    }
}

#[test]
fn schema_over_parameter_limits_is_sent_in_system_prompt() {
    let build_object = |count: usize, property: &serde_json::Value, is_required: bool| {
        let names: Vec<_> = (0..count).map(|index| format!("p{index}")).collect();
        let properties: serde_json::Map<_, _> =
            names.iter().map(|name| (name.clone(), property.clone())).collect();
        let required = if is_required { names } else { Vec::new() };
        json!({"type": "object", "properties": properties, "required": required})
    };
    let union = json!({"oneOf": [{"type": "integer"}, {"type": "null"}]});
    let api = start_model_api(vec![build_text_reply("[]")]);
    for (property, is_required, limit) in
        [(json!({"type": "integer"}), false, 24), (union, true, 16)]
    {
        for count in [limit, limit + 1] {
            let mut row = build_object(count - 10, &property, is_required);
            row["properties"]["inner"] = build_object(10, &property, is_required);
            row["required"].as_array_mut().unwrap().push("inner".into());
            let schema = json!({"type": "array", "items": row});
            let step = format!("- {{id: a, ai: {{prompt: List, schema: {schema}}}}}");
            assert_eq!(Sandbox::new().with_model_api(&api).run_and_verify(&step), json!([]));
            let request_body = parse_request_body(&api.requests().pop().unwrap());
            assert_eq!(request_body.get("output_config").is_some(), count == limit);
            assert_eq!(request_body.get("system").is_some(), count > limit);
        }
    }
}

#[test]
fn lone_surrogate_in_response_becomes_replacement_character() {
    let api = start_model_api(vec![build_text_reply(r#"{"note": "a\ud83e"}"#)]);
    let step = "- {id: a, ai: {prompt: Note, schema: {type: object}}}";
    assert_eq!(
        Sandbox::new().with_model_api(&api).run_and_verify(step),
        json!({"note": "a\u{fffd}"})
    );
}

#[test]
fn invalid_response_fails_step_identically_in_run_and_replay() {
    for (reply, kind, code, expected_message) in [
        (
            build_text_reply(r#"{"stars": 6}"#),
            "ai",
            "model_response_mismatch",
            "does not match `schema` at /stars",
        ),
        (
            build_text_reply("{}"),
            "ai",
            "model_response_mismatch",
            "\"stars\" is a required property",
        ),
        (
            build_text_reply("Five stars"),
            "ai",
            "model_response_not_json",
            "is not JSON: \"Five stars\"",
        ),
        (build_stop_reply(r#"{"stars": 5}"#, "refusal"), "ai", "model_refused", "refused"),
        (build_stop_reply(r#"{"stars": 5}"#, "max_tokens"), "ai", "model_token_limit", "truncated"),
        (Reply::html("<p>"), "ai", "invalid_model_response", "not a message"),
        (
            Reply::text("").status(307).header("location", "/other"),
            "ai",
            "model_api_redirect",
            "redirect",
        ),
        (
            build_error_reply(400, "invalid_request_error", "no"),
            "status",
            "model_status",
            "the default model returned status 400",
        ),
    ] {
        let api = start_model_api(vec![reply]);
        Sandbox::new().with_model_api(&api).assert_step_fails(
            RATING_STEP,
            kind,
            code,
            expected_message,
        );
        assert_eq!(api.requests().len(), 1, "{expected_message}");
    }
    let slow_api =
        start_model_api(vec![build_text_reply("Hi").with_delay(Duration::from_secs(3600))]);
    let step = "ai: Hi, timeout: 200ms, retry: {attempts: 1}";
    Sandbox::new().with_model_api(&slow_api).assert_step_fails(
        step,
        "timeout",
        "response_timeout",
        "200ms",
    );
}

#[test]
fn overloaded_api_is_retried_and_resume_repeats_only_failed_call() {
    let (overloaded, invalid) =
        (build_error_reply(529, "overloaded_error", "busy"), build_text_reply("no"));
    let api = start_model_api(vec![
        overloaded,
        build_text_reply("One"),
        invalid,
        build_text_reply(r#"{"stars": 4}"#),
    ]);
    let sandbox = Sandbox::new().with_model_api(&api);
    let steps = format!("- {{id: a, ai: Hi}}\n- {{id: b, {RATING_STEP}}}\noutput: steps");
    sandbox.record_steps(&steps).assert_run_fails(1, "model_response_not_json");
    let id = sandbox.get_last_run_id();
    let output = sandbox.run(&["resume", &id]).assert_success().parse_json();
    assert_eq!(output, json!({ "a": "One", "b": { "stars": 4 } }));
    assert_eq!(api.requests().len(), 4);
    sandbox.verify().assert_success();
}

#[test]
fn api_key_is_not_stored_and_secrets_are_not_sent_to_model() {
    let (secret, echoes) = ("s3/cr+et!x", list_encodings(API_KEY).join(" "));
    let api = start_model_api(vec![
        Reply::text(format!("{secret} {echoes}")),
        build_text_reply(&echoes),
        build_stop_reply("", &echoes),
        build_error_reply(401, "authentication_error", &echoes)
            .header("retry-after", API_KEY)
            .header("x-a", API_KEY),
    ]);
    let sandbox = Sandbox::new().with_model_api(&api).env("BROWSERFLOW_SECRET_OWN", secret);
    let steps = format!(
        "- {{id: page, http.get: '{}'}}
- {{id: echo, ai: 'Sum up ${{{{ steps.page.body }}}}'}}
- {{id: stop, ai: Hi, on_error: continue}}
- {{id: refuse, ai: Hi}}
secrets: {{own: {{}}}}",
        api.url
    );
    let mut printed = sandbox
        .record_steps(&steps)
        .assert_run_fails(1, "model_status")
        .assert_output_contains("{secret:anthropic_api_key}")
        .combined_output();
    let id = sandbox.get_last_run_id();
    printed += &sandbox.run(&["runs", "export", &id]).combined_output();
    printed += &sandbox.run(&["replay", &id]).combined_output();
    let [page, echo, ..] = &api.requests()[..] else { panic!("{:?}", api.request_lines()) };
    assert_eq!(page.headers.get("authorization"), None);
    assert_eq!(echo.headers.get("authorization"), Some(&*format!("Bearer {API_KEY}")));
    assert!(echo.body_text().contains("Sum up {secret:own}"));
    for pattern in [API_KEY, secret].into_iter().flat_map(list_leak_patterns) {
        assert!(!printed.contains(&pattern) && !echo.body_text().contains(&pattern), "{pattern}");
        sandbox.assert_no_file_contains(&pattern);
    }
}

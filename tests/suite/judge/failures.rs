//! Tests the judge's handling of API errors, retries and invalid configuration.

use std::time::Duration;

use super::{
    build_all_intended_reply, collect_groups, create_shop_project, run_judged_diff,
    serialize_judgments,
};
use crate::support::model::{
    API_KEY, build_error_reply, build_stop_reply, build_text_reply, start_model_api,
};
use crate::support::{Reply, Server};

#[test]
fn failed_api_call_exits_2_and_applies_no_verdicts() {
    let valid_response = serialize_judgments(&[("g1", "intended"), ("g2", "intended")]);
    let rate_limited = || Reply::json("{}").status(429);
    for (reply, expected_message, attempts) in [
        (
            build_error_reply(400, "invalid_request_error", "no such effort"),
            "400 (invalid_request_error): no",
            1,
        ),
        (
            build_error_reply(401, "authentication_error", &format!("bad key {API_KEY}")),
            "bad key [REDACTED]",
            1,
        ),
        (
            build_error_reply(429, "rate_limit_error", "slow down"),
            "slow down (after 4 attempts)",
            4,
        ),
        (build_error_reply(529, "overloaded_error", "Overloaded"), "529 (overloaded_error)", 4),
        (rate_limited().header("x-should-retry", "false"), "the API responded 429", 1),
        (rate_limited().header("retry-after", "3600"), "asks for a wait of 3600 s", 1),
        (Reply::text("").status(307).header("location", "/elsewhere"), "a redirect", 1),
        (build_stop_reply(&valid_response, "refusal"), "the model refused", 1),
        (build_stop_reply(&valid_response, "max_tokens"), "truncated at 21000 tokens", 1),
        (
            build_stop_reply(&valid_response, "model_context_window_exceeded"),
            "context window is full",
            1,
        ),
        (
            build_stop_reply(&valid_response, "schema_enforcement_failed"),
            "`schema_enforcement_failed`",
            1,
        ),
        (build_text_reply(""), "response is empty", 1),
        (build_text_reply("All intended."), "malformed", 1),
        (build_text_reply(&valid_response[..valid_response.len() - 1]), "malformed", 1),
        (build_text_reply(r#"{"summary": "fine"}"#), "missing field `judgments`", 1),
        (
            build_text_reply(serialize_judgments(&[("g1", "intended"), ("g2", "fine")])),
            "unknown variant `fine`",
            1,
        ),
        (Reply::html("<h1>Sign in to the network</h1>"), "not a message of the Messages API", 1),
    ] {
        let api = start_model_api(vec![reply]);
        let output = run_judged_diff(&create_shop_project(&api))
            .assert_exit_code(2)
            .assert_output_excludes(API_KEY);
        assert!(
            output.stderr.lines().last().unwrap().contains(expected_message),
            "{expected_message}: {}",
            output.stderr
        );
        let report = output.parse_json();
        assert_eq!(report["verdict"], "regression");
        assert!(collect_groups(&report).iter().all(|group| group.get("judgment").is_none()));
        assert!(report["findings"].to_string().contains("the intent was not judged"));
        assert_eq!(api.requests().len(), attempts, "{expected_message}");
    }
}

#[test]
fn transient_api_errors_are_retried_after_retry_after_delay() {
    let api = start_model_api(vec![
        Reply::close_connection(),
        Reply::json("{}").status(429).header("retry-after", "0.2"),
        build_error_reply(529, "overloaded_error", "Overloaded"),
        build_all_intended_reply(),
    ]);
    let output = run_judged_diff(&create_shop_project(&api))
        .assert_success()
        .assert_output_contains("closed the connection; trying again");
    output
        .assert_output_contains("429; trying again in 0.2 s")
        .assert_output_contains("Overloaded; trying again in 0.0 s");
    assert_eq!(api.requests().len(), 4);
}

#[test]
fn timed_out_api_call_is_not_retried() {
    let api =
        start_model_api(vec![build_all_intended_reply().with_delay(Duration::from_secs(3600))]);
    let sandbox = create_shop_project(&api);
    sandbox.write("browserflow.toml", "[judge]\ntimeout_ms = 300");
    run_judged_diff(&sandbox)
        .assert_exit_code(2)
        .assert_output_contains("within the timeout of 300ms")
        .assert_output_excludes("trying again");
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn invalid_environment_variable_is_reported_and_no_request_is_sent() {
    let api = start_model_api(vec![build_all_intended_reply()]);
    let address = api.url.trim_start_matches("http://");
    for (name, value, expected_message) in [
        ("ANTHROPIC_API_KEY", String::new(), "set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN"),
        ("ANTHROPIC_API_KEY", format!("{API_KEY}\nmore"), "ANTHROPIC_API_KEY contains a space"),
        ("ANTHROPIC_BASE_URL", format!("http://{API_KEY:.7}:x@{address}"), "must have no user"),
        ("ANTHROPIC_BASE_URL", format!("ftp://{address}"), "must start with https://"),
        ("BROWSERFLOW_JUDGE_TRACE", "no/directory/trace".to_owned(), "BROWSERFLOW_JUDGE_TRACE"),
    ] {
        run_judged_diff(&create_shop_project(&api).env(name, &value))
            .assert_exit_code(2)
            .assert_output_contains(expected_message)
            .assert_output_excludes(API_KEY);
    }
    assert!(api.requests().is_empty());
}

#[test]
fn auth_token_replaces_api_key_and_loopback_call_bypasses_proxy() {
    let (api, proxy) = (
        start_model_api(vec![build_all_intended_reply()]),
        Server::start(|_| Reply::close_connection()),
    );
    let sandbox = create_shop_project(&api)
        .env("ANTHROPIC_API_KEY", "")
        .env("ANTHROPIC_AUTH_TOKEN", "a-token\n");
    run_judged_diff(&sandbox.env("http_proxy", &proxy.url)).assert_success();
    assert_eq!(api.requests()[0].headers.get("authorization"), Some("Bearer a-token"));
    assert!(proxy.requests().is_empty());
}

//! Tests how the judge's verdicts affect reports and exit codes.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{
    INTENT_ARGS, build_all_intended_reply, collect_groups, create_project, create_shop_project,
    parse_prompt, run_diff, run_judged_diff, serialize_judgments, start_stub_judge,
};
use crate::support::model::{
    API_KEY, build_message, build_text_reply, parse_request_body, start_model_api,
};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn group_passes_only_with_unambiguous_intended_verdict() {
    for (price_verdicts, verdict, code) in [
        (&[("g1", "intended")][..], "intended", 0),
        (&[("g1", "Intended")], "intended", 0),
        (&[("g1", "regression")], "regression", 1),
        (&[("g1", "unclear")], "unclear", 1),
        (&[], "unclear", 1),
        (&[("g7", "intended")], "unclear", 1),
        (&[("g1", "intended"), ("g1", "regression"), ("g1", "intended")], "regression", 1),
    ] {
        let api = start_model_api(vec![build_text_reply(serialize_judgments(
            &[&[("g2", "intended")], price_verdicts].concat(),
        ))]);
        let report =
            run_judged_diff(&create_shop_project(&api)).assert_exit_code(code).parse_json();
        assert_eq!(report["verdict"], if code == 0 { "intended" } else { "regression" });
        let [price, currency] = collect_groups(&report)[..] else { panic!("{report}") };
        assert_eq!(price["pattern"], "$.price");
        assert_eq!(price["judgment"]["verdict"], verdict, "{price_verdicts:?}");
        assert_eq!(currency["judgment"], json!({"verdict": "intended", "reason": "because of g2"}));
        let usage = json!({ "input_tokens": 1000, "output_tokens": 100, "calls": 1 });
        let judge = json!({
            "model": "claude-opus-5-5", "intent": INTENT_ARGS[1], "summary": "In short.", "usage": usage,
        });
        assert_eq!(report["judge"], judge);
        assert_eq!(api.request_lines(), ["POST /v1/messages"]);
    }
}

#[test]
fn api_is_not_called_unless_change_would_fail_check() {
    let api = start_model_api(vec![build_all_intended_reply()]);
    let unchanged =
        create_project(&api, &[("/a", json!(1), json!(1))]).env("ANTHROPIC_API_KEY", "");
    assert_eq!(run_judged_diff(&unchanged).assert_success().parse_json()["verdict"], "pass");
    run_diff(&create_shop_project(&api), &[&INTENT_ARGS[..], &["--expect", "*"]].concat())
        .assert_success();
    run_diff(&create_shop_project(&api), &["--intent", " \n"])
        .assert_exit_code(1)
        .assert_output_contains("no intent is stated");
    assert!(api.requests().is_empty());
}

#[test]
fn expected_groups_are_not_judged_and_missing_response_always_fails() {
    let api = start_stub_judge(|_| "intended");
    let sandbox = create_shop_project(&api);
    let flags = [&INTENT_ARGS[..], &["--expect", "GET /products/* $.currency"]].concat();
    run_diff(&sandbox, &flags).assert_success();
    assert_eq!(collect_groups(&parse_prompt(&api.requests()[0])).len(), 1);

    let snapshot = sandbox.read("new.jsonl");
    let (leading_lines, last_line) = snapshot.trim_end().rsplit_once('\n').unwrap();
    for last_line in [String::new(), last_line.replace("200", "0")] {
        sandbox.write("new.jsonl", format!("{leading_lines}\n{last_line}\n"));
        run_diff(&sandbox, &flags).assert_exit_code(1).assert_output_contains("judged intended");
    }
}

#[test]
fn reason_is_escaped_in_every_format() {
    let reason = "wrong <b>price</b> | x\n# heading \u{1b}[31m";
    let judgments = [json!({ "group_id": "g1", "verdict": "regression", "reason": reason })];
    let api = start_model_api(vec![build_text_reply(
        json!({ "judgments": judgments, "summary": reason }),
    )]);
    let sandbox = create_shop_project(&api);
    let files = ["r.txt", "r.md", "r.xml", "r.html"];
    let mut flags = vec!["--intent", reason];
    flags.extend(files.iter().flat_map(|file| ["--output", file]));
    run_diff(&sandbox, &flags).assert_exit_code(1);
    for file in files {
        let report = sandbox.read(file);
        assert!(report.contains("judged a regression: wrong"), "{report}");
        assert!(report.contains("judged unclear: The judge gave no verdict"), "{report}");
        assert!(!report.contains("\n# heading") && !report.contains('\u{1b}'), "{report}");
        assert_eq!(report.contains("<b>price"), file == "r.txt", "{report}");
    }
}

#[test]
fn settings_select_model_and_fallback_model_and_usage_are_reported() {
    let mut fallback_message =
        build_message(&serialize_judgments(&[("g1", "intended"), ("g2", "intended")]), "end_turn");
    let refused_blocks =
        [json!({ "type": "text", "text": "{\"judg" }), json!({ "type": "fallback" })];
    fallback_message["content"].as_array_mut().unwrap().splice(..0, refused_blocks);
    fallback_message["model"] = "claude-opus-4-8".into();
    let attempt = json!({ "type": "message", "input_tokens": 1000, "output_tokens": 100 });
    fallback_message["usage"]["iterations"] = json!([attempt, attempt]);
    let api = start_model_api(vec![Reply::json(fallback_message)]);
    let sandbox = create_shop_project(&api);
    let judge = run_judged_diff(&sandbox).assert_success().parse_json()["judge"].take();
    assert_eq!(judge["model"], "claude-opus-4-8");
    assert_eq!(judge["usage"]["input_tokens"], 2000);

    sandbox.write("browserflow.toml", "[judge]\nmodel = 'm'\neffort = 'xhigh'\nfallbacks = false");
    run_judged_diff(&sandbox).assert_success();
    let api_request = &api.requests()[1];
    let request_body = parse_request_body(api_request);
    assert_eq!([&request_body["model"], &request_body["output_config"]["effort"]], ["m", "xhigh"]);
    assert_eq!(
        (request_body.get("fallbacks"), api_request.headers.get("anthropic-beta")),
        (None, None)
    );

    sandbox.write("browserflow.toml", "[judge]\neffort = 'extreme'");
    run_judged_diff(&sandbox)
        .assert_exit_code(2)
        .assert_output_contains("line 2")
        .assert_output_contains("xhigh");
}

#[test]
fn trace_has_mode_0600_and_contains_request_and_reply_but_no_key() {
    let api = start_model_api(vec![build_text_reply(
        serialize_judgments(&[("g1", "intended")]).replace("In short.", API_KEY),
    )]);
    let sandbox = create_shop_project(&api).env("BROWSERFLOW_JUDGE_TRACE", "trace.jsonl");
    sandbox.write("trace.jsonl", "left by an earlier run, and readable by all");
    run_judged_diff(&sandbox).assert_exit_code(1).assert_output_excludes(API_KEY);
    let trace: Value = serde_json::from_str(&sandbox.read("trace.jsonl")).unwrap();
    assert_eq!(trace["request"], parse_request_body(&api.requests()[0]));
    assert_eq!(trace["reply"]["stop_reason"], "end_turn");
    let mode = sandbox.path("trace.jsonl").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    sandbox.assert_no_file_contains(API_KEY);
}

#[test]
fn check_redacts_live_responses_before_calling_judge() {
    let api = start_stub_judge(|_| "intended");
    let token = "live-7f3a9c2e51";
    let service = Server::start(move |_| {
        Reply::json(json!({ "access_token": token, "link": format!("/use/{token}") }))
    });
    let sandbox = create_shop_project(&api);
    let check_args = ["traffic", "check", "-s", "old.jsonl", "-t", &service.url];
    sandbox.run(&[&check_args[..], &["--intent-file", "missing.txt"]].concat()).assert_exit_code(2);
    assert!(service.requests().is_empty());
    sandbox
        .run(&[&check_args[..], &["--intent", &format!("Hand out {token}")]].concat())
        .assert_success();
    let request_body = api.requests()[0].body_text();
    assert!(
        request_body.contains("/use/[REDACTED]") && !request_body.contains(token),
        "{request_body}"
    );
}

#[test]
fn demo_runs_judge_when_api_key_is_set() {
    let api =
        start_stub_judge(|pattern| if pattern == "$.currency" { "intended" } else { "regression" });
    let demo = Sandbox::new().with_model_api(&api).run(&["demo", "traffic"]).assert_success();
    demo.assert_output_contains("5. State the intent")
        .assert_output_contains("judged intended")
        .assert_output_contains("judged a regression");
    assert_eq!(api.requests().len(), 1);
}

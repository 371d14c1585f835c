//! Tests the verdicts, exit codes and summaries of the GitHub Action.

use serde_json::json;

use super::{BINARY_INPUT, StepResult, run_step};
use crate::support::model::{API_KEY, build_text_reply, parse_request_body, start_model_api};
use crate::support::{Reply, Sandbox, Server};

fn start_price_server(price: u32) -> Server {
    Server::start(move |_| Reply::json(json!({"price": price})))
}

fn create_shop_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_snapshot("my traffic.jsonl", &["GET /price", "POST /orders"], r#"{"price":5}"#);
    sandbox
}

fn run_check(sandbox: &Sandbox, target: &Server, extra_inputs: &[(&str, &str)]) -> StepResult {
    let inputs = [BINARY_INPUT, ("snapshot", "my traffic.jsonl"), ("target", &target.url)];
    run_step(sandbox, &[extra_inputs, &inputs].concat(), &[])
}

#[test]
fn check_passes_with_all_inputs_set() {
    let (sandbox, base, target) =
        (create_shop_project(), start_price_server(7), start_price_server(7));
    sandbox.write("ci.toml", "[replay]\nheaders = { x-ci = 'yes' }");
    let inputs = [
        ("base", &*base.url),
        ("reset", "echo 'once more' >> resets"),
        ("noise-runs", "2"),
        ("allow-writes", "PUT /cart/*\r\n\n  POST /orders\n"),
        ("config", "ci.toml"),
        ("outbound-proxy", "127.0.0.1:0"),
        ("code-diff", "unused-without-intent.diff"),
    ];
    let step = run_check(&sandbox, &target, &inputs)
        .assert_result(0, "pass")
        .assert_summary_contains("2 unchanged");
    step.output.assert_output_contains("outbound proxy on");
    assert_eq!(sandbox.read("resets"), "once more\n".repeat(4));
    assert_eq!(target.requests().last().unwrap().headers.get("x-ci"), Some("yes"));
}

#[test]
fn regression_fails_unless_expected_or_tolerated() {
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    run_check(&sandbox, &target, &[])
        .assert_result(1, "regression")
        .assert_summary_contains("$.price");
    run_check(&sandbox, &target, &[("fail-on-regression", "false")]).assert_result(0, "regression");
    run_check(&sandbox, &target, &[("expect", "GET /a\nGET /price $.price")])
        .assert_result(0, "intended");
}

#[test]
fn intent_is_not_interpreted_by_shell_or_runner() {
    let title = "--save=owned \"a\" 'b' $(touch owned) `touch owned`; touch owned # $HOME * \\\n\
                 ::error::owned\nverdict=pass ##[error]owned";
    let judgment = json!({"group_id": "g1", "verdict": "intended", "reason": title});
    let api =
        start_model_api(vec![build_text_reply(json!({"judgments": [judgment], "summary": title}))]);
    let (sandbox, target) = (create_shop_project(), start_price_server(6));
    sandbox.write("my change.diff", "+price = 6");
    let run_with_api_key = |key| {
        let check_inputs =
            [BINARY_INPUT, ("snapshot", "my traffic.jsonl"), ("target", &*target.url)];
        let intent_inputs =
            [("intent", title), ("code-diff", "my change.diff"), ("anthropic-api-key", key)];
        run_step(
            &sandbox,
            &[check_inputs, intent_inputs].concat(),
            &[("ANTHROPIC_BASE_URL", &api.url)],
        )
    };
    let step = run_with_api_key(API_KEY).assert_result(0, "intended");
    assert_eq!(step.parse_workflow_commands(), [""; 0]);
    step.output.assert_output_contains(r"##\[error]owned").assert_output_excludes(API_KEY);
    assert!(!sandbox.path("owned").exists());
    let prompt = parse_request_body(&api.requests()[0])["messages"][0]["content"].take();
    let prompt: serde_json::Value = serde_json::from_str(prompt.as_str().unwrap()).unwrap();
    assert_eq!([&prompt["intent"], &prompt["code_diff"]], [title, "+price = 6"]);

    // A pull request from a fork has no API key.
    run_with_api_key("").assert_result(2, "error").assert_summary_contains("there is no API key");
}

#[test]
fn long_report_is_truncated_to_fit_comment_limit() {
    let (sandbox, target) = (Sandbox::new(), start_price_server(6));
    // Use few distinct names per path segment, so they are not grouped as slugs of one endpoint.
    let path_segments =
        |index: usize| [1, 5, 25, 125].map(|unit| ["g", "h", "i", "j", "k"][index / unit % 5]);
    let lines: Vec<_> =
        (0..400).map(|index| format!("GET /{}", path_segments(index).join("/"))).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    sandbox.write_snapshot("my traffic.jsonl", &lines, r#"{"price":5}"#);
    let step = run_check(&sandbox, &target, &[])
        .assert_result(1, "regression")
        .assert_summary_contains("400 changed");
    let step = step.assert_summary_contains("Truncated");
    assert!(step.summary.len() < 65_536 / 2);
    step.output.assert_output_contains("GET /k/k/k/i");
}

#[test]
fn error_always_fails_and_is_reported() {
    let (sandbox, target) = (create_shop_project(), start_price_server(5));
    sandbox.write_snapshot("writes.jsonl", &["POST /orders"], "{}");
    let cases = [
        (("snapshot", "absent.jsonl"), "cannot read absent.jsonl"),
        (("snapshot", "writes.jsonl"), "Nothing was verified"),
        (("reset", "echo 'error: planted-4711'; false"), "the reset command failed"),
        (("target", ""), "snapshot requires a target"),
        (("snapshot", ""), "require a snapshot"),
        (("fail-on-regression", "no"), "must be true or false"),
        (("working-directory", "absent"), "does not exist: absent"),
        (("binary", "absent/browserflow"), "cannot run absent/browserflow"),
        (("binary", "true"), "See the log"),
    ];
    for (input, reason) in cases {
        let step = run_check(&sandbox, &target, &[input, ("fail-on-regression", "false")]);
        assert!(
            !step
                .assert_result(2, "error")
                .assert_summary_contains(reason)
                .summary
                .contains("planted")
        );
    }
    run_step(&sandbox, &[BINARY_INPUT, ("journals", " \n")], &[])
        .assert_result(2, "error")
        .assert_summary_contains("expected journals");
}

#[test]
fn journals_are_verified_alone_or_with_traffic() {
    let (sandbox, target) = (create_shop_project(), start_price_server(5));
    sandbox.record("name: sum\nsteps:\n  - id: sum\n    transform: 1 + 1\n", &[]).assert_success();
    let verify = |journals| run_step(&sandbox, &[BINARY_INPUT, ("journals", journals)], &[]);
    verify("fix/*.journal.json\n").assert_result(0, "pass").assert_summary_contains("1 passed");
    verify("fix\nfix/*.yaml").assert_result(2, "error");
    verify("--update").assert_result(2, "error");
    let subdirectory_inputs = [BINARY_INPUT, ("working-directory", "fix"), ("journals", ".")];
    run_step(&sandbox, &subdirectory_inputs, &[]).assert_result(0, "pass");

    sandbox.edit("flows/flow.yaml", "1 + 1", "1 + 2");
    let step = run_check(&sandbox, &target, &[("journals", "fix")]).assert_result(1, "regression");
    let step =
        step.assert_summary_contains("Journals: FAILED").assert_summary_contains("1 unchanged");
    assert!(
        matches!(step.parse_workflow_commands()[..], [line] if line.contains("file=flows/flow.yaml"))
    );
}

//! Tests the judge's evaluation runner against stub judges with known scores.

use std::io::Write;
use std::process::{Command, Stdio};

use super::start_stub_judge;
use crate::support::model::{API_KEY, build_error_reply, start_model_api};
use crate::support::{CommandOutput, Server, tools};

fn run_evaluation(api: &Server, args: &[&str], stdin_text: &str) -> CommandOutput {
    let mut runner = Command::new(tools::find_tool("venv/bin/python"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evaluation/run.py"))
        .args(["--binary", env!("CARGO_BIN_EXE_browserflow")])
        .args(args)
        .env_clear()
        .envs([("ANTHROPIC_BASE_URL", &*api.url), ("ANTHROPIC_API_KEY", API_KEY)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    runner.stdin.take().unwrap().write_all(stdin_text.as_bytes()).unwrap();
    runner.wait_with_output().unwrap().into()
}

#[test]
fn runner_asks_for_confirmation_before_paid_calls() {
    let api = start_stub_judge(|_| "intended");
    run_evaluation(&api, &[], "")
        .assert_exit_code(1)
        .assert_output_contains("30 scenarios with 59 groups")
        .assert_output_contains("90 paid calls");
    run_evaluation(&api, &["--only", "currency"], "n\n")
        .assert_exit_code(1)
        .assert_output_contains("3 paid calls");
    assert!(api.requests().is_empty());
}

#[test]
fn always_intended_judge_misses_every_regression() {
    let api = start_stub_judge(|_| "intended");
    let output = run_evaluation(&api, &["--repeats", "1"], "y\n")
        .assert_success()
        .assert_output_contains("Gate accuracy: 12/30");
    let output = output
        .assert_output_contains("Missed regressions: 18/18")
        .assert_output_contains("False positives: 0/12");
    output.assert_output_contains("30000 input and 3000 output tokens, $0.18");
    assert_eq!(api.requests().len(), 30);
}

#[test]
fn false_positives_and_errors_are_counted_separately() {
    let args = ["--only", "currency", "--repeats", "2", "--yes"];
    let output = run_evaluation(&start_stub_judge(|_| "unclear"), &args, "").assert_success();
    output
        .assert_output_contains("Gate accuracy: 0/2")
        .assert_output_contains("False positives: 2/2")
        .assert_output_contains("Errors: 0/2");
    let failing_api = start_model_api(vec![build_error_reply(400, "invalid_request_error", "no")]);
    run_evaluation(&failing_api, &args, "")
        .assert_exit_code(2)
        .assert_output_contains("False positives: 0/0")
        .assert_output_contains("Errors: 2/2");
}

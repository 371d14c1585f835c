//! Tests the five report formats.

use std::process::Command;

use super::*;
use crate::support::{Reply, Server, tools};

fn create_shop_project() -> Sandbox {
    let order = |total: u32| {
        build_json_sample(json!({"total": total}))
            .with_request_line("POST /orders")
            .with_request_body("application/json", r#"{"sku":"tea"}"#)
    };
    let cart = || build_json_sample("1").with_request_line("DELETE /cart");
    create_project(
        &[
            order(5),
            order(7),
            build_json_sample("{}").with_request_line("GET /catalog"),
            build_json_sample("1"),
            cart(),
        ],
        &[
            order(6),
            order(7),
            build_json_sample(r#"{"currency":"EUR"}"#),
            build_json_sample("1"),
            cart().into_skipped(),
        ],
    )
}

const EXPECT_ARGS: [&str; 2] = ["--expect", "GET /catalog $.currency"];

#[test]
fn text_report_matches_snapshot() {
    insta::assert_snapshot!(
        "text",
        run_diff(&create_shop_project(), &EXPECT_ARGS).assert_exit_code(1).stdout
    );
}

#[test]
fn markdown_report_matches_snapshot() {
    insta::assert_snapshot!(
        "markdown",
        run_diff(&create_shop_project(), &[EXPECT_ARGS, ["--format", "markdown"]].concat())
            .assert_exit_code(1)
            .stdout
    );
}

#[test]
fn json_report_matches_snapshot() {
    insta::assert_snapshot!(
        "json_report",
        run_diff(&create_shop_project(), &[EXPECT_ARGS, ["--format", "json"]].concat())
            .assert_exit_code(1)
            .stdout
    );
}

/// Writes a JUnit report and returns its test cases as parsed by `junitparser`.
fn parse_junit_cases(sandbox: &Sandbox) -> String {
    run_diff(sandbox, &[EXPECT_ARGS, ["--output", "report.xml"]].concat());
    let script = "import junitparser\n\
        for suite in junitparser.JUnitXml.fromfile('report.xml'):\n \
        for case in suite: print(case.name, *(type(r).__name__ for r in case.result))";
    let mut python = Command::new(tools::find_tool("venv/bin/python"));
    CommandOutput::capture(python.args(["-c", script]).current_dir(sandbox.root()))
        .assert_success()
        .stdout
}

#[test]
fn junit_reports_failure_whenever_exit_code_is_nonzero() {
    assert_eq!(
        parse_junit_cases(&create_shop_project()),
        "POST /orders Failure\nGET /catalog\nDELETE /cart Skipped\nGET /a\n"
    );
    assert_eq!(parse_junit_cases(&create_project(&[], &[])), "enough was verified Error\n");
}

#[test]
fn output_format_follows_extension_and_snapshot_is_never_overwritten() {
    let sandbox = create_shop_project();
    let files = [
        ("r.json", "{"),
        ("r.MD", "## "),
        ("out/r.html", "<!DOCTYPE"),
        ("r.xml", "<?xml"),
        ("r.log", "REG"),
    ];
    let flags: Vec<_> = files.iter().flat_map(|(name, _)| ["--output", name]).collect();
    run_diff(&sandbox, &flags).assert_exit_code(1).assert_output_contains("result: FAIL");
    for (name, expected_prefix) in files {
        assert!(sandbox.read(name).starts_with(expected_prefix), "{name}");
    }
    run_diff(&sandbox, &["--output", "./old.jsonl"])
        .assert_exit_code(2)
        .assert_output_contains("would overwrite");
}

#[test]
fn max_examples_limits_examples_but_not_count() {
    let sandbox =
        create_project(&vec![build_json_sample("1"); 6], &vec![build_json_sample("2"); 6]);
    for count in [0, 5] {
        let report =
            run_diff(&sandbox, &["--format=json", &format!("--max-examples={count}")]).parse_json();
        let group = iter_groups(&report).next().unwrap();
        assert_eq!(
            (group["examples"].as_array().unwrap().len(), &group["count"]),
            (count, &json!(6))
        );
    }
}

#[test]
fn untrusted_text_is_escaped() {
    let untrusted = "</pre><script>x</script>]]>`|\u{1b}[2J\u{0}\n# Title\u{202e}";
    let build_sample = |value: &str| {
        build_json_sample(json!({untrusted: value}))
            .with_request_line("GET /<img>|`\u{1b}[2J\n# Title")
    };
    let sandbox = create_project(&[build_sample("")], &[build_sample(untrusted)]);
    for format in ["text", "markdown", "junit", "html"] {
        let mut command =
            sandbox.command(&["traffic", "diff", "old.jsonl", "new.jsonl", "--format", format]);
        let output = CommandOutput::capture(command.env("CLICOLOR_FORCE", "1"))
            .assert_exit_code(1)
            .assert_output_contains("script");
        let output = output
            .assert_output_excludes("\u{1b}[2J")
            .assert_output_excludes("\0")
            .assert_output_excludes("\n# Title")
            .assert_output_excludes("\u{202e}");
        if matches!(format, "junit" | "html") {
            output.assert_output_excludes("<script").assert_output_excludes("<img");
        } else if format == "markdown" {
            let rows = output.stdout.lines().filter(|line| line.starts_with('|'));
            let cell_counts: Vec<_> =
                rows.map(|row| row.replace("\\|", "").matches('|').count() - 1).collect();
            assert_eq!(cell_counts, [3, 3, 3, 4, 4, 4]);
        }
    }
    assert!(parse_junit_cases(&sandbox).ends_with("Failure\n"));
}

#[test]
fn output_never_overwrites_flow_journal_or_run_database() {
    let (sandbox, server) = (create_shop_project(), Server::start(|_| Reply::json("1")));
    sandbox.record("name: a\nsteps:\n  - {id: a, assert: 'true'}", &[]).assert_success();
    sandbox.write("renamed.json", sandbox.read("fix/flow.journal.json"));
    sandbox.write("run.redb", "a database");
    for file in ["flows/flow.yaml", "fix/flow.journal.json", "renamed.json", "run.redb"] {
        let original = sandbox.read(file);
        let check_args =
            ["traffic", "check", "-s", "old.jsonl", "-t", &server.url, "--output", file];
        for output in [run_diff(&sandbox, &["--output", file]), sandbox.run(&check_args)] {
            output.assert_exit_code(2).assert_output_contains("would overwrite");
        }
        assert_eq!(sandbox.read(file), original);
    }
    assert_eq!(server.requests(), []);
}

#[test]
fn recorded_text_cannot_become_ci_command() {
    let command = "##[error]injected";
    let build_sample = |value| build_json_sample(json!([value])).with_request_line("::error:: /a");
    let sandbox = create_project(&[build_sample("")], &[build_sample(command)]);
    for format in ["text", "markdown", "json", "junit", "html"] {
        let output = run_diff(&sandbox, &["--format", format])
            .assert_exit_code(1)
            .assert_output_contains("error]injected")
            .assert_output_excludes("##[");
        let is_command = |line: &str| line.trim_start().starts_with("::");
        assert!(!output.combined_output().lines().any(is_command), "{}", output.stdout);
    }
    assert_eq!(format_examples(&run_json_diff(&sandbox)), [format!(r#"$[0]: "" -> "{command}""#)]);
}

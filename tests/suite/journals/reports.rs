//! Tests verification of multiple journals: report order, formats, annotations and coverage.

use std::process::Command;

use serde_json::json;

use super::{
    CHEAP_JOURNAL, EXPENSIVE_JOURNAL, FLOW, INJECTION_TEXT, add_price_rounding,
    assert_injection_escaped, create_watch_project, create_watch_project_with_title, run_replay,
};
use crate::support::{CommandOutput, Sandbox, tools};

/// Creates a project with one failing, one passing and one unreadable journal.
fn create_mixed_project() -> Sandbox {
    let project = create_watch_project();
    project.edit(FLOW, " is now ", " costs ");
    project.write("fix/empty.journal.json", "");
    project
}

#[test]
fn text_and_markdown_reports_show_step_line_values_and_hint() {
    let project = create_mixed_project();
    let text =
        run_replay(&project, &["fix", "--verify", "--output", "report.md"]).assert_exit_code(2);
    insta::assert_snapshot!("text", text.stderr);
    insta::assert_snapshot!("markdown", project.read("report.md"));

    let hint = text.stderr.lines().find_map(|line| line.split_once("see more: browserflow "));
    let command: Vec<_> = hint.unwrap().1.split(' ').collect();
    project
        .run(&command)
        .assert_exit_code(1)
        .assert_output_contains("request:")
        .assert_output_contains("Kettle costs 79.5");
}

#[test]
fn json_report_has_result_of_each_journal() {
    let output =
        run_replay(&create_mixed_project(), &["fix", "--verify", "--coverage", "--format", "json"])
            .assert_exit_code(2);
    insta::assert_snapshot!("json", output.stdout);
}

/// Writes a JUnit report and returns its test cases as parsed by `junitparser`.
fn list_junit_cases(project: &Sandbox) -> String {
    run_replay(project, &["fix", "--verify", "--coverage", "--output", "report.xml"]);
    let script = "import junitparser\n\
        for suite in junitparser.JUnitXml.fromfile('report.xml'):\n \
        for case in suite: print(suite.name, case.name, *(type(r).__name__ for r in case.result))";
    let mut python = Command::new(tools::find_tool("venv/bin/python"));
    CommandOutput::capture(python.args(["-c", script]).current_dir(project.root()))
        .assert_success()
        .stdout
}

#[test]
fn junit_report_has_case_for_each_journal_and_coverage_gap() {
    let project = create_mixed_project();
    project.write("flows/new.yaml", "name: new\nsteps: [{id: a, transform: 1}]");
    let cases = list_junit_cases(&project);
    assert_eq!(
        cases.lines().collect::<Vec<_>>(),
        [
            "flows/watch.yaml fix/cheap.journal.json Failure",
            "flows/watch.yaml fix/dear.journal.json",
            "journals fix/empty.journal.json Error",
            "coverage flows/watch.yaml:12 notify Skipped",
            "coverage flows/new.yaml Skipped",
        ]
    );
}

#[test]
fn failures_are_reported_in_same_order_for_any_thread_count() {
    let project = create_watch_project();
    let names: Vec<_> = (0..300).map(|number| format!("many/{number:03}.journal.json")).collect();
    for (number, name) in names.iter().enumerate() {
        project.write(
            name,
            project.read(if number % 3 == 0 { EXPENSIVE_JOURNAL } else { CHEAP_JOURNAL }),
        );
    }
    project.edit(FLOW, " is now ", " costs ");
    let verify_with_threads = |count: &str| {
        let mut command =
            project.command(&["replay", "many", "./many/001.journal.json", "--verify"]);
        CommandOutput::capture(command.env("RAYON_NUM_THREADS", count))
            .assert_exit_code(1)
            .assert_output_contains("100 passed, 200 failed")
            .stderr
    };
    let report = verify_with_threads("8");
    assert_eq!(report, verify_with_threads("1"));
    let failed = report.lines().filter_map(|line| line.strip_prefix("error: ")?.split(':').next());
    let expected = names.iter().enumerate().filter(|(number, _)| number % 3 != 0);
    assert!(failed.map(|name| name.trim_start_matches("./")).eq(expected.map(|(_, name)| name)));

    let markdown =
        run_replay(&project, &["many", "--verify", "--format", "markdown"]).assert_exit_code(1);
    assert!(
        markdown
            .assert_output_contains("200 failed")
            .assert_output_contains("There is more")
            .stdout
            .len()
            < 65_536
    );
}

#[test]
fn github_annotations_have_line_and_workspace_relative_path() {
    let project = create_mixed_project();
    let collect_annotations = |format: &str| {
        let mut command = project.command(&["replay", "fix", "--verify", "--format", format]);
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", project.path(".."));
        let output = CommandOutput::capture(&mut command).assert_exit_code(2);
        assert!(!output.stdout.contains("::error"));
        let lines = output.stderr.lines().filter_map(|line| line.strip_prefix("::error "));
        lines.map(|line| line.split_once("::").unwrap().0.to_owned()).collect::<Vec<_>>()
    };
    let unreadable = "file=project/fix/empty.journal.json,title=A journal could not be checked";
    let failed = "file=project/flows/watch.yaml,line=17,col=15,title=step `notify` sends a different request";
    assert_eq!(collect_annotations("text"), [failed, unreadable]);
    assert_eq!(collect_annotations("json"), [failed, unreadable]);
    project.edit(FLOW, "inputs.limit", "inputs.limt");
    let compile_annotations = collect_annotations("text");
    assert!(
        compile_annotations.len() == 2
            && compile_annotations[0].starts_with("file=project/flows/watch.yaml,line=13,")
    );
    run_replay(&project, &["fix", "--verify"]).assert_output_excludes("::error");
}

#[test]
fn recorded_text_is_escaped_in_every_report() {
    let project = create_watch_project_with_title(INJECTION_TEXT);
    project.edit(FLOW, "body.title", "body.title | ascii_upcase");
    let check_command = |args: &[&str]| {
        let mut command = project.command(args);
        assert_injection_escaped(CommandOutput::capture(
            command.env("CLICOLOR_FORCE", "1").env("GITHUB_ACTIONS", "true"),
        ));
    };
    for format in ["text", "json", "markdown", "junit"] {
        check_command(&["replay", "fix", "--verify", "--format", format]);
    }
    for format in ["text", "json"] {
        check_command(&["inspect", CHEAP_JOURNAL, "--format", format]);
        check_command(&[
            "inspect",
            CHEAP_JOURNAL,
            "--step",
            "notify",
            "--verify",
            "--format",
            format,
        ]);
        check_command(&["diff", CHEAP_JOURNAL, EXPENSIVE_JOURNAL, "--format", format]);
    }
    assert!(list_junit_cases(&project).contains("cheap.journal.json Failure"));
    let report =
        project.run(&["inspect", CHEAP_JOURNAL, "--format", "json"]).assert_success().parse_json();
    assert_eq!(report["output"]["title"], INJECTION_TEXT);
    check_command(&["replay", "fix", "--update"]);
}

#[test]
fn coverage_lists_branches_missed_by_given_journals() {
    let project = create_watch_project();
    let coverage = |journal| run_replay(&project, &[journal, "--coverage"]).assert_success().stdout;
    assert_eq!(coverage("fix"), "coverage: 3 of 3 steps, 2 of 2 `when` branches\n");
    assert!(
        coverage(CHEAP_JOURNAL).starts_with("flows/watch.yaml:12: step `notify` is never skipped")
    );
    assert_eq!(
        coverage(EXPENSIVE_JOURNAL),
        "flows/watch.yaml:12: step `notify` never runs: its `when` is never true\n\
         coverage: 2 of 3 steps, 1 of 2 `when` branches\n"
    );
    add_price_rounding(&project);
    run_replay(&project, &["fix", "--coverage"]).assert_exit_code(1);
}

#[test]
fn coverage_includes_loops_tools_and_flows_without_journal() {
    let project = Sandbox::new();
    let steps = "steps:\n- {id: a, transform: 1}\n- {id: rare, when: 'false', transform: 2}";
    project.write(
        "flows/tools/t@1.0.0.yaml",
        format!("name: t\nversion: 1.0.0\ncapabilities: []\n{steps}"),
    );
    project.write("flows/new.yaml", format!("name: new\n{steps}"));
    project.run_and_verify(
        "- {id: one, tool: t@1.0.0}\n- {id: two, tool: t@1.0.0}\n\
         - {id: each, for_each: {over: '[]', steps: [{id: inner, transform: item}]}}",
    );
    let report = run_replay(&project, &["fix", "--coverage", "--format", "json"])
        .assert_success()
        .parse_json();
    assert_eq!(
        report["coverage"],
        json!({
            "steps": 6, "steps_reached": 4, "branches": 2, "branches_reached": 1,
            "gaps": [
                {"file": "flows/flow.yaml", "line": 5, "step": "inner", "kind": "never_reached"},
                {"file": "flows/tools/t@1.0.0.yaml", "line": 6, "step": "rare", "kind": "when_never_true"},
            ],
            "flows_without_journal": ["flows/new.yaml"],
        })
    );
    run_replay(&project, &["fix/flow.journal.json", "--coverage"])
        .assert_success()
        .assert_output_excludes("new.yaml");
}

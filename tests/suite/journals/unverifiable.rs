//! Tests that a journal that cannot be verified causes exit code 2, never success.

use std::fs;

use super::{
    CHEAP_JOURNAL, EXPENSIVE_JOURNAL, FLOW, add_price_rounding, create_watch_project, run_replay,
};
use crate::support::{CommandOutput, Reply, Sandbox, Server, wait_until};

#[test]
fn missing_flow_exits_2_unless_flow_or_recorded_flag_is_given() {
    let project = create_watch_project();
    fs::rename(project.path(FLOW), project.path("moved.yaml")).unwrap();
    fs::remove_dir(project.path("flows")).unwrap();
    for journal in [CHEAP_JOURNAL, "fix", &project.get_last_run_id()] {
        run_replay(&project, &[journal, "--verify"])
            .assert_exit_code(2)
            .assert_output_contains("flows/watch.yaml does not exist");
        run_replay(&project, &[journal, "--verify", "--recorded"]).assert_success();
        run_replay(&project, &[journal, "--verify", "--flow", "moved.yaml"]).assert_success();
        run_replay(&project, &[journal, "--verify", "--flow", "none.yaml"])
            .assert_exit_code(2)
            .assert_output_contains("none.yaml");
    }
    project.edit("moved.yaml", " is now ", " costs ");
    run_replay(&project, &[CHEAP_JOURNAL, "--verify", "--flow", "moved.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("--update --flow moved.yaml");
}

#[test]
fn only_standalone_journal_is_verified_against_embedded_flow() {
    let sandbox = Sandbox::without_config();
    sandbox.write("mail/a.journal.json", create_watch_project().read(CHEAP_JOURNAL));
    let args = ["replay", "mail/a.journal.json", "--verify"];
    let output =
        sandbox.run(&args).assert_success().assert_output_contains("its embedded flow is used");
    assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1));

    run_replay(&sandbox, &["mail/a.journal.json", "--update"])
        .assert_exit_code(2)
        .assert_output_contains("not on disk");
    run_replay(&sandbox, &["mail", "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("missing");
    CommandOutput::capture(sandbox.command(&args).env("CI", "true"))
        .assert_exit_code(2)
        .assert_output_contains("missing");
    for directory in ["flows", ".git"] {
        fs::create_dir(sandbox.path(directory)).unwrap();
        sandbox.run(&args).assert_exit_code(2).assert_output_contains("missing");
        fs::remove_dir(sandbox.path(directory)).unwrap();
    }
}

#[test]
fn path_without_journals_exits_2() {
    let project = create_watch_project();
    project.write("empty/data.json", "{}");
    for mode in ["--verify", "--update", "--coverage"] {
        run_replay(&project, &["fix", "empty", mode])
            .assert_exit_code(2)
            .assert_output_contains("no journals in empty");
        run_replay(&project, &["fix", "fxi/", mode])
            .assert_exit_code(2)
            .assert_output_contains("cannot read fxi/");
        run_replay(&project, &["20270104-225413-123ab9f", mode])
            .assert_exit_code(2)
            .assert_output_contains("there is no run");
    }
}

#[test]
fn dry_running_and_killed_runs_exit_2() {
    let (server, project) = (Server::start(|_| Reply::json("{}")), Sandbox::new());
    let steps = format!("[{{id: post, http.post: {}}}, {{id: wait, sleep: 10m}}]", server.url);
    project.write(FLOW, format!("name: slow\nsteps: {steps}"));
    project.run(&["run", FLOW, "--dry-run"]).assert_success();
    run_replay(&project, &[&project.get_last_run_id(), "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("dry run");

    let mut child = project.command(&["run", FLOW]).spawn().unwrap();
    wait_until("the write arrives", || !server.request_lines().is_empty());
    let running = run_replay(&project, &[&project.get_last_run_id(), "--verify"]);
    child.kill().unwrap();
    child.wait().unwrap();
    running.assert_exit_code(2).assert_output_contains("still running");
    project.run(&["runs", "export", "--output", CHEAP_JOURNAL]).assert_success();
    for journal in [CHEAP_JOURNAL, &project.get_last_run_id()] {
        run_replay(&project, &[journal, "--verify"])
            .assert_exit_code(2)
            .assert_output_contains("unfinished");
    }
    run_replay(&project, &[CHEAP_JOURNAL, "--update"])
        .assert_exit_code(2)
        .assert_output_contains("unfinished");
}

#[test]
fn verify_reports_all_journals_and_exits_2_if_one_is_corrupt() {
    let project = create_watch_project();
    project.write(
        "fix/conflict.journal.json",
        format!("<<<<<<< HEAD\n{}", project.read(EXPENSIVE_JOURNAL)),
    );
    project.edit(FLOW, " is now ", " costs ");
    run_replay(&project, &["fix", "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("conflict.journal.json is not a browserflow journal")
        .assert_output_contains("3 journals: 1 passed, 1 failed, 1 could not be checked");
}

#[test]
fn flow_with_compile_error_or_mismatched_inputs_exits_2() {
    let project = create_watch_project();
    project.edit(FLOW, "inputs.limit", "inputs.limt");
    let output = run_replay(&project, &["fix", "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("watch.yaml:13");
    assert_eq!(output.stderr.matches("error").count(), 1, "{}", output.stderr);
    project.edit(FLOW, "limit: { type: number, default: 100 }", "limt: { type: number }");
    run_replay(&project, &["fix", "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("are invalid for the flow")
        .assert_output_contains("`limt`");
}

#[test]
fn report_does_not_overwrite_journal_or_flow() {
    let project = create_watch_project();
    add_price_rounding(&project);
    for protected_file in [EXPENSIVE_JOURNAL, FLOW] {
        let before = project.read(protected_file);
        run_replay(&project, &[CHEAP_JOURNAL, "--verify", "--output", protected_file])
            .assert_exit_code(2)
            .assert_output_contains("would overwrite");
        project
            .run(&["inspect", CHEAP_JOURNAL, "--output", protected_file])
            .assert_exit_code(2)
            .assert_output_contains("would overwrite");
        assert_eq!(project.read(protected_file), before);
    }
    run_replay(&project, &[CHEAP_JOURNAL, "--verify", "--output", "a.html"])
        .assert_exit_code(2)
        .assert_output_contains("--format");
    run_replay(&project, &[CHEAP_JOURNAL, "--flow", FLOW])
        .assert_exit_code(2)
        .assert_output_contains("needs --verify");
}

#[test]
fn run_does_not_overwrite_journal_of_another_flow() {
    let project = create_watch_project();
    let before = project.read(CHEAP_JOURNAL);
    project.write("flows/other.yaml", "name: other\nsteps: [{id: a, transform: '1'}]");
    let output = project.run(&["run", "flows/other.yaml", "--record-journal", CHEAP_JOURNAL]);
    output.assert_exit_code(2).assert_output_contains("a journal of another flow");
    assert_eq!(project.read(CHEAP_JOURNAL), before);
}

//! Tests the text and JSON output of the `inspect` command.

use serde_json::{Value, json};

use super::{CHEAP_JOURNAL, EXPENSIVE_JOURNAL, FLOW, add_price_rounding, create_watch_project};
use crate::support::{Reply, Sandbox, Server, wait_until};

fn inspect_as_json(project: &Sandbox, args: &[&str]) -> Value {
    project.run(&[&["inspect", "--format", "json"], args].concat()).assert_success().parse_json()
}

/// Returns `PATH STATE ATTEMPTS` for each step in `report`.
fn format_step_rows(report: &Value) -> Vec<String> {
    let rows = report["steps"].as_array().into_iter().flatten();
    rows.map(|it| format!("{} {} {}", it["path"], it["state"], it["attempts"]).replace('"', ""))
        .collect()
}

#[test]
fn inspect_lists_steps_and_shows_step_details() {
    let project = Sandbox::new();
    project.copy_from_repository("fix/price-on-sale.journal.json");
    let volatile_pattern =
        regex::Regex::new(r" +[\d.]+ m?s\b|\d{8}-\d{6}-\w+|[\d-]+ [\d:]+ UTC").unwrap();
    let run_inspect = |extra_args: &[&str]| {
        let output =
            project.run(&[&["inspect", "fix/price-on-sale.journal.json"], extra_args].concat());
        volatile_pattern.replace_all(&output.assert_success().stdout, " ~").into_owned()
    };
    insta::assert_snapshot!(format!(
        "{}\n{}",
        run_inspect(&[]),
        run_inspect(&["--step", "notify"])
    ));
    project
        .run(&["inspect", "fix/price-on-sale.journal.json", "--step", "page"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `search/page`?");
}

#[test]
fn stored_run_and_journal_file_show_same_steps() {
    let project = create_watch_project();
    let report = inspect_as_json(&project, &[EXPENSIVE_JOURNAL]);
    assert_eq!(
        format_step_rows(&report),
        ["quote succeeded 1", "shape succeeded 0", "notify skipped 0"]
    );
    assert_eq!(report["inputs"], json!({"item": "dear"}));
    assert_eq!(report["output"]["price"], 250.25);
    assert_eq!(
        format_step_rows(&inspect_as_json(&project, &[&project.get_last_run_id()])),
        format_step_rows(&report)
    );
    let step = &inspect_as_json(&project, &[CHEAP_JOURNAL, "--step", "notify"])["step"];
    assert_eq!(step["calls"][0]["request"]["json"]["text"], "Kettle is now 79.5");
    assert_eq!(step["output"]["body"], json!({"ok": true}));
}

#[test]
fn inspect_shows_every_attempt_and_full_number_precision() {
    const LONG_NUMBER: &str = "12345678901234567890.123456789012345678901";
    let replies = vec![Reply::text("busy").status(503), Reply::json(LONG_NUMBER)];
    let (server, project) = (Server::with_replies("/a", replies), Sandbox::new());
    let steps = "- {id: get, retry: {attempts: 3, backoff: 1ms}, http.get: URL/a}\n\
                 - {id: lost, on_error: continue, http.get: URL/missing}";
    project.run_and_verify(&steps.replace("URL", &server.url));
    let journal = "fix/flow.journal.json";
    assert_eq!(
        format_step_rows(&inspect_as_json(&project, &[journal])),
        ["get succeeded 2", "lost tolerated 1"]
    );
    project
        .run(&["inspect", journal])
        .assert_success()
        .assert_output_contains("[2 attempts]")
        .assert_output_contains("404");
    for format in ["text", "json"] {
        let output = project.run(&["inspect", journal, "--step", "get", "--format", format]);
        output
            .assert_success()
            .assert_output_contains("503")
            .assert_output_contains("busy")
            .assert_output_contains(LONG_NUMBER);
    }
}

#[test]
fn in_doubt_write_is_flagged_and_shown_as_assumed_after_resume() {
    let (server, project) =
        (Server::with_replies("/pay", vec![Reply::close_connection()]), Sandbox::new());
    project
        .record_steps(&format!("- {{id: pay, http.post: {}/pay}}", server.url))
        .assert_run_fails(3, "connection_closed");
    let id = project.get_last_run_id();
    project
        .run(&["inspect", &id])
        .assert_success()
        .assert_output_contains("1 write in doubt")
        .assert_output_contains("browserflow resume");
    assert_eq!(format_step_rows(&inspect_as_json(&project, &[&id])), ["pay in_doubt 1"]);
    project.run(&["resume", &id, "--assume-done", "pay"]).assert_success();
    project
        .run(&["inspect", &id, "--step", "pay"])
        .assert_success()
        .assert_output_contains("[ASSUMED]");
}

#[test]
fn inspect_shows_progress_of_unfinished_run() {
    let project = Sandbox::new();
    project.write(FLOW, "name: slow\nsteps: [{id: first, transform: 1}, {id: wait, sleep: 10m}]");
    let mut child = project.command(&["run", FLOW]).spawn().unwrap();
    let mut report = Value::Null;
    wait_until("the sleep step is listed", || {
        // This fails until the run has been created.
        let id = project.run(&["runs", "last"]).stdout;
        let stdout = project.run(&["inspect", id.trim(), "--format", "json"]).stdout;
        report = serde_json::from_str(&stdout).unwrap_or_default();
        report["steps"][1]["attempts"] == 1
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(report["state"], "running");
    assert_eq!(format_step_rows(&report), ["first succeeded 0", "wait running 1"]);
    let report = inspect_as_json(&project, &[&project.get_last_run_id()]);
    assert_eq!(
        (&report["state"], &report["steps"][1]["state"]),
        (&json!("killed"), &json!("unfinished"))
    );
}

#[test]
fn inspect_with_verify_uses_verification_exit_codes() {
    let project = create_watch_project();
    project
        .run(&["inspect", CHEAP_JOURNAL, "--verify"])
        .assert_success()
        .assert_output_contains("verified");
    add_price_rounding(&project);
    project.run(&["inspect", CHEAP_JOURNAL]).assert_success();
    let report = project
        .run(&["inspect", CHEAP_JOURNAL, "--verify", "--format", "json"])
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(report["verify"]["divergence"]["step"], "shape");
    project
        .run(&["inspect", CHEAP_JOURNAL, "--verify", "--flow", "none.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("none.yaml");
}

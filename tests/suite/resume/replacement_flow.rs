//! Tests `resume --flow`, which resumes a run with a replacement flow.

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

const REPLACEMENT_FLOW_FLAGS: [&str; 2] = ["--flow", "flows/flow.yaml"];

fn build_three_writes_flow(server: &Server) -> String {
    format!(
        "name: w
steps:
  - {{id: first, http.post: '{0}/first'}}
  - {{id: typo, http.post: '{0}/missing'}}
  - {{id: last, http.post: '{0}/last'}}",
        server.url
    )
}

#[test]
fn replacement_flow_may_change_or_rename_failed_step() {
    for id in ["id: typo", "id: second"] {
        let (server, project) = (Server::with_replies("/", vec![]), Sandbox::new());
        project.record(&build_three_writes_flow(&server), &[]).assert_run_fails(1, "http_status");
        project.edit("flows/flow.yaml", "/missing", "/second");
        project.edit("flows/flow.yaml", "id: typo", id);
        project
            .resume_last_run(&[])
            .assert_run_fails(1, "http_status")
            .assert_output_contains("/missing");
        project.resume_last_run(&REPLACEMENT_FLOW_FLAGS).assert_success();
        assert_eq!(
            server.request_lines(),
            ["POST /first", "POST /missing", "POST /missing", "POST /second", "POST /last"]
        );
        project.verify().assert_success();
    }
}

#[test]
fn replacement_flow_that_diverges_from_journal_sends_no_request() {
    let (server, project) = (Server::with_replies("/", vec![]), Sandbox::new());
    let flow = build_three_writes_flow(&server);
    project.record(&flow, &[]).assert_run_fails(1, "http_status");
    let prepended_step = format!("steps:\n  - {{id: zero, http.post: '{}/zero'}}", server.url);
    for (old, new) in [
        ("/first", "/other"),
        ("id: first", "id: renamed"),
        ("steps:", &prepended_step),
        ("id: first", "id: first, when: 1 > 2"),
    ] {
        project.write("flows/flow.yaml", flow.replace(old, new));
        project
            .resume_last_run(&REPLACEMENT_FLOW_FLAGS)
            .assert_exit_code(1)
            .assert_output_contains("does not match")
            .assert_output_contains("`first`");
    }
    assert_eq!(server.request_lines().len(), 2);
}

#[test]
fn replacement_flow_cannot_resolve_in_doubt_write() {
    let (server, project) =
        (Server::with_replies("/first", vec![Reply::close_connection()]), Sandbox::new());
    let flow = build_three_writes_flow(&server).replace("/missing", "/second");
    project.record(&flow, &[]).assert_run_fails(3, "connection_closed");
    project.write("flows/flow.yaml", flow.replace("id: first", "id: renamed"));
    project
        .resume_last_run(&REPLACEMENT_FLOW_FLAGS)
        .assert_exit_code(1)
        .assert_output_contains("does not match");
    for edit in ["id: first, mode: read", "id: first, idempotent: true"] {
        project.write("flows/flow.yaml", flow.replace("id: first", edit));
        project
            .resume_last_run(&REPLACEMENT_FLOW_FLAGS)
            .assert_exit_code(3)
            .assert_output_contains("--retry first");
    }
    project.resume_last_run(&["--flow", "flows/flow.yaml", "--retry", "first"]).assert_success();
    assert_eq!(
        server.request_lines(),
        ["POST /first", "POST /first", "POST /second", "POST /last"]
    );
}

#[test]
fn resume_rereads_file_that_failed_to_parse() {
    let project = Sandbox::new();
    project.write("data.json", "{broken");
    project
        .record("name: r\nsteps:\n  - {id: data, fs.read: {path: data.json}}", &[])
        .assert_run_fails(1, "invalid_file_content")
        .assert_output_contains("data.json");
    project.write("data.json", "[1]");
    assert_eq!(project.resume_last_run(&[]).assert_success().parse_json(), json!([1]));
}

#[test]
fn failed_run_does_not_overwrite_existing_journal() {
    let project = Sandbox::new();
    let flow =
        "name: r\ninputs: {n: {type: integer}}\nsteps:\n  - {id: check, assert: inputs.n > 1}";
    project.record(flow, &["--input", "n=2"]).assert_success();
    let before = project.read("fix/flow.journal.json");
    project
        .record(flow, &["--input", "n=1"])
        .assert_run_fails(1, "assertion_failed")
        .assert_output_contains("inputs.n is 1")
        .assert_output_contains("kept fix/flow.journal.json");
    assert_eq!(project.read("fix/flow.journal.json"), before);
    project
        .run(&["run", "flows/flow.yaml", "--input", "n=2", "--record-journal", "flows/flow.yaml"])
        .assert_exit_code(2);
    assert_eq!(project.read("flows/flow.yaml"), flow);
}

#[test]
fn write_sent_as_idempotent_needs_no_resolution() {
    let (server, project) =
        (Server::with_replies("/first", vec![Reply::close_connection()]), Sandbox::new());
    let flow = build_three_writes_flow(&server).replace("id: first", "id: first, idempotent: true");
    project.record(&flow, &[]).assert_run_fails(1, "connection_closed");
    project.edit("flows/flow.yaml", "/missing", "/second");
    project.resume_last_run(&REPLACEMENT_FLOW_FLAGS).assert_success();
}

#[test]
fn journal_verifies_after_call_is_added_before_failed_step() {
    let (server, project) = (Server::with_replies("/", vec![]), Sandbox::new());
    project
        .record(&build_three_writes_flow(&server), &[])
        .assert_run_fails(1, "http_status")
        .assert_output_contains("expects this failure");
    let added = format!("- {{id: look, http.get: '{}/look'}}\n  - {{id: typo", server.url);
    project.edit("flows/flow.yaml", "- {id: typo", &added);
    project.edit("flows/flow.yaml", "/missing", "/second");
    project.resume_last_run(&REPLACEMENT_FLOW_FLAGS).assert_success();
    assert_eq!(server.request_lines()[2..], ["GET /look", "POST /second", "POST /last"]);
    project.verify().assert_success();
}

#[test]
fn documented_guard_for_assumed_output_works() {
    let manual = include_str!("../../../docs/resume.md");
    let guard = manual.lines().find(|line| line.starts_with("if steps.post.")).unwrap();
    let server = Server::with_replies(
        "/order",
        vec![Reply::json(r#"{"id": 7}"#), Reply::close_connection()],
    );
    let project = Sandbox::new();
    let flow = format!(
        "name: orders
steps:
  - id: each
    for_each:
      over: [1, 2]
      steps: [{{id: post, http.post: '{}/order'}}]
      output: steps.post.body.id",
        server.url
    );
    project.record(&flow, &[]).assert_run_fails(3, "connection_closed");
    project
        .resume_last_run(&["--assume-done", "each[1]/post"])
        .assert_run_fails(1, "assumed_output_read")
        .assert_output_contains("--flow flows/flow.yaml");
    project.edit("flows/flow.yaml", "steps.post.body.id", guard);
    assert_eq!(
        project.resume_last_run(&REPLACEMENT_FLOW_FLAGS).assert_success().parse_json(),
        json!([7, null])
    );
}

//! Tests runs recorded by version 0.1 whose steps behave differently in later versions.

use std::fs;

use serde_json::json;

use crate::stored::copy_stored_project;
use crate::support::{Reply, Sandbox, Server};

const DIRECTORY: &str = "tests/stored/1-upgrade";
const EXTRACT_RUN_ID: &str = "20270108-125905-175ef3b";
const REPLIES_RUN_ID: &str = "20270108-125905-191e2b3";
const REDIRECT_RUN_ID: &str = "20270108-125905-2074833";
const TIMEOUT_RUN_ID: &str = "20270108-125905-22083c6";
const MISSING_KEY_RUN_ID: &str = "20270108-125905-235fdb9";

/// Copies the project, adds the file whose absence made its runs fail, and starts the proxy that
/// receives its requests.
fn start_project() -> (Sandbox, Server) {
    let server = Server::start(|_| Reply::json("{}"));
    let project = copy_stored_project(DIRECTORY).env("http_proxy", &server.url);
    project.write("gate.txt", "open");
    (project, server)
}

#[test]
fn stored_files_are_unchanged() {
    let project = copy_stored_project(DIRECTORY);
    let bytes: Vec<u8> =
        project.list_files().iter().flat_map(|file| fs::read(file).unwrap()).collect();
    assert_eq!(
        blake3::hash(&bytes).to_hex().as_str(),
        "58cbf7501a6d5ddf92470f2073a792e1296005f2f89ca7c4044e94d1b9832fdc"
    );
}

#[test]
fn resume_uses_the_recorded_result_of_extract() {
    for flags in [&[][..], &["--flow", "flows/extract.yaml"]] {
        let (project, server) = start_project();
        project.edit("flows/extract.yaml", "stock: p", "stock: { css: p, hidden: true }");
        project
            .run(&["replay", EXTRACT_RUN_ID, "--verify"])
            .assert_exit_code(1)
            .assert_output_contains("`read`");
        project
            .run(&[&["resume", EXTRACT_RUN_ID], flags].concat())
            .assert_success()
            .assert_output_contains("no element matches `td`");
        assert_eq!(server.request_lines(), ["POST http://shop.test/second"]);
        assert_eq!(
            server.requests()[0].body_text(),
            r#"{"stock":"OpenClosed","notes":[{"text":"one two","author":"Ann"}]}"#
        );
    }
}

#[test]
fn resume_rejects_edit_of_finished_extract() {
    let (project, server) = start_project();
    project.edit("flows/extract.yaml", "stock: p", "stock: pre");
    project
        .run(&["resume", EXTRACT_RUN_ID, "--flow", "flows/extract.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("`read`");
    assert!(server.request_lines().is_empty());
}

#[test]
fn recorded_responses_keep_their_output() {
    let (project, server) = start_project();
    project.run(&["replay", "fix/replies.journal.json", "--verify"]).assert_success();
    let output = project.run(&["resume", REPLIES_RUN_ID]).assert_success().parse_json();
    assert_eq!(output, json!([r#"{"Count":3}"#, r#"{"name":"x\udc00"}"#]));
    project
        .run(&["runs", "export", REPLIES_RUN_ID, "--output", "fix/resumed.journal.json"])
        .assert_success();
    project.run(&["replay", "fix/resumed.journal.json", "--verify"]).assert_success();
    assert!(server.request_lines().is_empty());
}

#[test]
fn followed_redirect_listed_in_status_resumes_but_does_not_verify() {
    let (project, server) = start_project();
    let verify = ["replay", "fix/redirect.journal.json", "--verify"];
    project.run(&verify).assert_exit_code(1).assert_output_contains("accepted_redirects");
    assert_eq!(project.run(&["resume", REDIRECT_RUN_ID]).assert_success().parse_json(), 200);
    assert!(server.request_lines().is_empty());
}

#[test]
fn write_that_got_408_is_in_doubt_unless_it_was_tolerated() {
    let (project, server) = start_project();
    project.run(&["replay", TIMEOUT_RUN_ID, "--verify"]).assert_success();
    project
        .run(&["resume", TIMEOUT_RUN_ID])
        .assert_exit_code(3)
        .assert_output_contains("2 writes are in doubt");
    assert!(server.request_lines().is_empty());
    let resolution_flags = ["--assume-done", "each[1]/order", "--retry", "each[2]/order"];
    project.run(&[&["resume", TIMEOUT_RUN_ID][..], &resolution_flags].concat()).assert_success();
    let expected =
        ["a%2F422", "c%2F408"].map(|it| format!("POST http://shop.test/orders?item={it}"));
    assert_eq!(server.request_lines(), expected);
    project.run(&["replay", TIMEOUT_RUN_ID, "--verify"]).assert_success();
}

#[test]
fn finished_step_with_a_missing_key_resumes_after_the_upgrade_step() {
    let (project, server) = start_project();
    let command = format!("resume {MISSING_KEY_RUN_ID} --flow flows/missing.yaml");
    project
        .run(&["resume", MISSING_KEY_RUN_ID])
        .assert_exit_code(1)
        .assert_output_contains("coupon")
        .assert_output_contains("`?`")
        .assert_output_contains(&command);
    assert!(server.request_lines().is_empty());
    project.edit("flows/missing.yaml", "body.coupon }", "body.coupon? }");
    project.run(&["resume", MISSING_KEY_RUN_ID, "--flow", "flows/missing.yaml"]).assert_success();
    assert_eq!(server.request_lines(), ["POST http://shop.test/confirm"]);
    project.run(&["replay", MISSING_KEY_RUN_ID, "--verify"]).assert_success();
}

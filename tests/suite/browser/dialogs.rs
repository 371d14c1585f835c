//! Tests of unexpected dialogs in write steps, and of requests whose responses can open one.

use std::time::Duration;

use super::{build_step, list_requests, record_flow, start_site_with_fallback};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const EDITOR: &str = r#"<input id=key>
    <button id=warn onclick="alert('Key ' + key.value + ' is revoked')">a</button>
    <button id=ask onclick="confirm('Overwrite the draft?')">b</button>
    <button id=title onclick="prompt('Title of the copy')">c</button>
    <button id=save onclick="fetch('/token').then(() => fetch('/slow', {method: 'PUT'}))
        .then(response => response.text()).then(alert)">d</button>
    <button id=poll onclick="fetch('/stalled', {method: 'POST'})">e</button>
    <button id=listen onclick="fetch('/stalled')">f</button>
    <button id=publish onclick="fetch('/publish', {method: 'POST'})">g</button>"#;

fn start_editor() -> Server {
    start_site_with_fallback(&[("/", EDITOR)], |request| match request.path() {
        "/slow" => Reply::text("The record is locked").with_delay(Duration::from_millis(700)),
        "/stalled" => Reply::text("").with_delay(Duration::from_secs(3600)),
        _ => Reply::text(""),
    })
}

fn run_write(server: &Server, keys: &str, actions: &str) -> CommandOutput {
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_KEY", "madeup-Ky58-tt04");
    let steps =
        build_step("open", "mode: read", "goto: $SITE/") + &build_step("edit", keys, actions);
    record_flow(&sandbox, server, &format!("secrets: {{key: {{}}}}\nsteps:\n{steps}"))
}

#[test]
fn unexpected_dialog_fails_write_before_next_action() {
    let server = start_editor();
    for (target, expected) in [
        ("#warn", r#"unexpected alert: "Key {secret:key} is revoked""#),
        ("#ask", r#"unexpected confirm: "Overwrite the draft?""#),
        ("#title", r#"unexpected prompt: "Title of the copy""#),
    ] {
        let fill = "fill: {target: '#key', value: '${{ secrets.key }}'}";
        run_write(&server, "mode: write", &format!("{fill}\nclick: '{target}'\nclick: '#publish'"))
            .assert_run_fails(3, "unexpected_dialog")
            .assert_output_contains(expected)
            .assert_output_contains("put `dialog` before the action");
    }
    assert!(!list_requests(&server).contains(&"POST /publish".to_owned()));
    let expected_dialogs = "dialog: dismiss\nclick: '#ask'\ndialog: accept\nclick: '#warn'";
    run_write(&server, "mode: write", expected_dialogs).assert_success();
}

#[test]
fn dialog_opened_by_response_handler_fails_write() {
    let server = start_editor();
    for next_action in ["", "wait: {text: Saved}", "goto: $SITE/"] {
        run_write(&server, "mode: write", &format!("click: '#save'\n{next_action}"))
            .assert_run_fails(3, "unexpected_dialog")
            .assert_output_contains("The record is locked");
    }
}

#[test]
fn pending_request_leaves_write_in_doubt_unless_it_is_get_or_wait_follows() {
    let (server, keys) = (start_editor(), "mode: write, timeout: 4s");
    run_write(&server, keys, "click: '#poll'")
        .assert_run_fails(3, "page_request_pending")
        .assert_output_contains("has no response");
    run_write(&server, keys, "click: '#poll'\nwait: '#key'").assert_success();
    run_write(&server, keys, "click: '#listen'").assert_success();
}

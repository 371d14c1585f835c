//! Tests how responses to a page's requests determine the result of a browser write step.

use std::time::Duration;

use super::*;

const FORM: &str = "<form method=post action=/save><button>Save</button></form>";
const FETCH: &str = "<button onclick=\"fetch('/save', {method: 'PUT'})\">Save</button>";

fn click_save(
    project: &Sandbox,
    page: &'static str,
    replies: Vec<Reply>,
    keys: &str,
) -> CommandOutput {
    let last = replies.last().unwrap().clone();
    let replies = Mutex::new(replies.into_iter());
    let site = Server::start(move |request| match request.path() {
        "/save" => replies.lock().unwrap().next().unwrap_or_else(|| last.clone()),
        "/metrics" => Reply::text("").status(404),
        _ => Reply::html(page),
    });
    let actions = format!("[goto: '{}/', click: button]", site.url);
    project.record_steps(&format!("- {{id: save, mode: write, {keys}browser: {actions}}}"))
}

#[test]
fn failed_write_request_fails_step() {
    let slow_error = Reply::text("").status(500).with_delay(Duration::from_millis(700));
    for (page, reply, exit_code, kind, code) in [
        (FORM, Reply::html("CSRF check failed").status(403), 1, "status", "page_request_status"),
        (FETCH, Reply::json("{}").status(422), 3, "status", "page_request_status"),
        (FETCH, slow_error, 3, "status", "page_request_status"),
        (FETCH, Reply::close_connection(), 3, "network", "page_request_failed"),
    ] {
        let project = Sandbox::new();
        click_save(&project, page, vec![reply], "")
            .assert_run_fails(exit_code, code)
            .assert_output_contains("/save");
        assert_eq!(get_error_kind(&project), kind);
    }
}

#[test]
fn listed_status_is_accepted_and_verify_detects_its_removal() {
    let project = Sandbox::new();
    click_save(&project, FETCH, vec![Reply::json("{}").status(409)], "status: [409], ")
        .assert_success();
    project.verify().assert_success();
    project.edit("flows/flow.yaml", "status: [409], ", "");
    project.verify().assert_exit_code(1);
}

#[test]
fn failures_of_retried_and_page_load_requests_are_ignored() {
    let page = "<script>fetch('/metrics', {method: 'POST'})</script><button onclick=\"
        for (const attempt of [1, 2]) {
            const request = new XMLHttpRequest();
            request.open('PUT', '/save', false);
            request.send();
        }\">Save</button>";
    let replies = vec![Reply::json("{}").status(419), Reply::json("{}")];
    click_save(&Sandbox::new(), page, replies, "").assert_success();
}

#[test]
fn write_request_without_response_is_in_doubt() {
    let replies = vec![Reply::json("{}").with_delay(Duration::from_secs(600))];
    let project = Sandbox::new();
    click_save(&project, FETCH, replies, "timeout: 8s, ")
        .assert_run_fails(3, "page_request_pending");
    assert_eq!(get_error_kind(&project), "timeout");
}

/// Runs `actions` as a write step. `/save` rejects an empty body and the body `bad`, `/` serves
/// `start_page`, and `/form` serves `FORM`.
fn perform_write(project: &Sandbox, start_page: &'static str, actions: &str) -> CommandOutput {
    let site = Server::start(move |request| match request.path() {
        path if path.starts_with("/save") && ["bad", ""].contains(&&*request.body_text()) => {
            Reply::html("Invalid").status(422)
        }
        "/" => Reply::html(start_page),
        "/pay" => {
            Reply::html(format!("<script>fetch('/charge', {{method: 'POST'}})</script>{FORM}"))
        }
        _ => Reply::html(FORM),
    });
    let step = format!("- {{id: save, mode: write, browser: [goto: '{}/', {actions}]}}", site.url);
    project.record_steps(&format!("{step}\nsecrets: {{passphrase: {{}}}}"))
}

#[test]
fn failure_is_detected_when_navigation_precedes_click() {
    let page = "<script>setTimeout(() => location = '/form', 400)</script>";
    perform_write(&create_project(), page, "click: button")
        .assert_run_fails(1, "page_request_status")
        .assert_output_contains("returned status 422");
}

#[test]
fn failure_is_detected_despite_different_request_to_same_url() {
    let page = "<script>const save = body => fetch('/save', {method: 'POST', body})</script>
        <button onclick=\"save('bad').then(() => save('refetch'))\">Save</button>";
    perform_write(&create_project(), page, "click: button")
        .assert_run_fails(3, "page_request_status")
        .assert_output_contains("returned status 422");
}

#[test]
fn rejected_form_is_in_doubt_after_link_or_page_that_may_have_written() {
    for page in
        ["<a href=/approve>Go</a>", "<a href=/catalog-increment>Go</a>", "<a href=/pay>Go</a>"]
    {
        perform_write(&create_project(), page, "click: a, click: button")
            .assert_run_fails(3, "page_request_status")
            .assert_output_contains("422");
    }
}

#[test]
fn failed_request_path_is_redacted() {
    let project = Sandbox::new().env("BROWSERFLOW_SECRET_PASSPHRASE", r"Vb27Qm\Xk90Rt?z");
    let page = "<input id=key><button onclick=\"fetch('/save/' + key.value, {method: 'POST'})\">Go</button>";
    let actions = "fill: {target: input, value: '${{ secrets.passphrase }}'}, click: button";
    perform_write(&project, page, actions)
        .assert_run_fails(3, "page_request_status")
        .assert_output_contains("POST /save/*/*");
    project.assert_no_file_contains("Xk90Rt");
}

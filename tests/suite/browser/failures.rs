//! Tests of failing browser steps: error messages, failure screenshots and writes in doubt.

use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::{
    build_step, build_visit_flow, list_requests, record_and_verify, record_flow, start_site,
    start_site_with_fallback,
};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn timeout_reports_reason_and_saves_screenshot() {
    let server = start_site(&[(
        "/",
        r#"<button id=off disabled>a</button><button id=unseen hidden>b</button><button id=under>c</button>
        <div class="cookie wall" style="position: fixed; inset: 0"></div>"#,
    )]);
    let flow = r##"steps:
  - id: each
    for_each:
      over: '["#off", "#unseen", "#under", "#absent"]'
      parallel: 4
      steps:
        - id: open
          browser:
            - goto: $SITE/
        - id: buy
          mode: read
          timeout: 3s
          on_error: continue
          browser:
            - click: ${{ item }}
      output: steps.buy.error
"##;
    let sandbox = Sandbox::new();
    let errors = [
        ("#off", "it is disabled"),
        ("#unseen", "it is not visible"),
        ("#under", r#"it is covered by <div class="cookie wall">"#),
        ("#absent", "nothing matches it"),
    ]
    .map(|(css, reason)| {
        json!({"kind": "timeout", "message": format!("action 1 (click `{css}`) timed out after 3s: {reason}")})
    });
    assert_eq!(record_and_verify(&sandbox, &server, flow), json!(errors));
    let mut codes = sandbox.list_error_codes();
    codes.sort();
    assert_eq!(codes[..3], ["target_not_actionable"; 3]);
    assert_eq!(codes[3..], ["target_not_found"]);
    let screenshots = sandbox
        .list_files()
        .into_iter()
        .filter(|file| file.to_string_lossy().ends_with("-buy.png"));
    assert_eq!(screenshots.count(), 4);
    assert_eq!(sandbox.read("out/.gitignore"), "*\n");
}

#[test]
fn failure_message_names_screenshot_and_dismissed_dialog() {
    let server = start_site(&[("/", "<button onclick=confirm()>a</button><i>b</i><i>c</i>")]);
    record_flow(&Sandbox::new(), &server, &build_visit_flow("click: button\nclick: i"))
        .assert_run_fails(1, "target_unsuitable")
        .assert_output_contains("action 3 (click `i`) failed")
        .assert_output_contains("-page.png shows the page at http://127.0.0.1")
        .assert_output_contains("a dialog was dismissed");
}

#[test]
fn run_continues_after_server_or_page_hangs() {
    let server = start_site_with_fallback(&[("/", "<title>Home</title>")], |_| {
        Reply::html("").with_delay(Duration::from_secs(3600))
    });
    let continue_keys = "mode: read, timeout: 1s, on_error: continue";
    let flow = build_visit_flow("")
        + &build_step("stalled", continue_keys, "goto: $SITE/stalled")
        + &build_step("spinning", continue_keys, "eval: for (;;) {}")
        + &build_step("again", "mode: read", "goto: $SITE/")
        + "output: [steps.stalled.error.message, steps.spinning.error.kind, steps.again.title]";
    let timeout_message = format!(
        "action 1 (goto {}/stalled) timed out after 1s: the page's server has not responded",
        server.url
    );
    let sandbox = Sandbox::new();
    assert_eq!(
        record_and_verify(&sandbox, &server, &flow),
        json!([timeout_message, "timeout", "Home"])
    );
    assert_eq!(sandbox.list_error_codes(), ["navigation_pending", "script_pending"]);
}

/// Runs `actions` as a write step that fails with `error_code` and `text`, and returns the exit
/// code of `resume`, which is also that of the run: 3 if the write is in doubt.
fn resume_failed_write(
    server: &Server,
    actions: &str,
    error_code: &str,
    text: &str,
) -> Option<i32> {
    let sandbox = Sandbox::new();
    let output = record_flow(
        &sandbox,
        server,
        &(build_visit_flow("") + &build_step("order", "mode: write", actions)),
    )
    .assert_output_contains(text);
    assert_eq!(output.get_error_code().as_deref(), Some(error_code));
    let exit_code = sandbox.resume_last_run(&[]).code;
    assert_eq!(output.code, exit_code);
    exit_code
}

#[test]
fn write_is_in_doubt_only_after_request_was_sent() {
    let home = "<form method=post action=/order><button>Order</button></form><i>a</i><i>b</i>";
    let server = start_site_with_fallback(&[("/", home)], |_| Reply::close_connection());
    let closed_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_eq!(
        resume_failed_write(
            &server,
            "wait: button\nclick: i",
            "target_unsuitable",
            "matches 2 elements"
        ),
        Some(1)
    );
    assert_eq!(
        resume_failed_write(
            &server,
            &format!("goto: http://{closed_address}/"),
            "page_load_failed",
            "ERR_CONNECTION_REFUSED"
        ),
        Some(1)
    );
    assert!(!list_requests(&server).contains(&"POST /order".to_owned()));
    assert_eq!(
        resume_failed_write(
            &server,
            "click: button",
            "page_request_failed",
            "the page could not be loaded"
        ),
        Some(3)
    );
}

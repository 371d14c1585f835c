//! End-to-end tests of browser steps, which run the binary with a real Chromium.

mod actions;
mod auth;
mod dialogs;
mod environment;
mod failures;
mod forms;
mod frames;
mod launch;
mod lifecycle;
mod navigation;
mod page;
mod secrets;
mod submission;
mod targets;
mod transfer;

use serde_json::Value;

use crate::support::{CommandOutput, ReceivedRequest, Reply, Sandbox, Server};

/// Serves `pages` as (path, HTML) pairs. `$OTHER` expands to a cross-site URL of the same server.
fn start_site(pages: &[(&'static str, &'static str)]) -> Server {
    start_site_with_fallback(pages, |_| Reply::html("<h1>Not here</h1>").status(404))
}

fn start_site_with_fallback(
    pages: &[(&'static str, &'static str)],
    fallback: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
) -> Server {
    let pages = pages.to_vec();
    Server::start(move |request| match pages.iter().find(|(path, _)| *path == request.path()) {
        Some((_, html)) => {
            let port = request.headers.get("host").unwrap().rsplit(':').next().unwrap();
            let html = html.replace("$OTHER", &format!("http://localhost:{port}"));
            Reply::html(format!("<!doctype html>{html}"))
        }
        None => fallback(request),
    })
}

/// Records `flow` after replacing `$SITE` with the URL of `server`.
fn record_flow(sandbox: &Sandbox, server: &Server, flow: &str) -> CommandOutput {
    sandbox.record(&format!("name: test\n{}", flow.replace("$SITE", &server.url)), &[])
}

/// Records `flow`, asserts that it succeeds and that its journal verifies, and returns its output.
#[track_caller]
fn record_and_verify(sandbox: &Sandbox, server: &Server, flow: &str) -> Value {
    let output = record_flow(sandbox, server, flow).assert_success().parse_json();
    sandbox.verify().assert_success();
    output
}

/// Builds a browser step. `actions` has one action per line; `keys` has comma-separated step keys.
fn build_step(id: &str, keys: &str, actions: &str) -> String {
    let actions = actions.lines().map(str::trim).filter(|line| !line.is_empty());
    let actions: String = actions.map(|action| format!("      - {action}\n")).collect();
    let keys: String = keys.split(", ").map(|key| format!("    {key}\n")).collect();
    format!("  - id: {id}\n{keys}    browser:\n{actions}")
}

/// Builds a flow that navigates to the site's `/` and performs `actions`.
fn build_visit_flow(actions: &str) -> String {
    build_visit_flow_with_keys("mode: read", actions)
}

/// Like [`build_visit_flow`], with the comma-separated step `keys` instead of `mode: read`.
fn build_visit_flow_with_keys(keys: &str, actions: &str) -> String {
    format!("steps:\n{}", build_step("page", keys, &format!("goto: $SITE/\n{actions}")))
}

#[track_caller]
fn visit_site(server: &Server, actions: &str) -> Value {
    record_and_verify(&Sandbox::new(), server, &build_visit_flow(actions))
}

/// Runs each action as its own step on the site's `/`. A case is (action, expected error code, text
/// that the error message must contain).
#[track_caller]
fn assert_actions_fail(server: &Server, cases: &[(&str, &str, &str)]) {
    let mut flow = build_visit_flow("");
    for (index, (action, ..)) in cases.iter().enumerate() {
        flow += &build_step(&format!("s{index}"), "mode: read, on_error: continue", action);
    }
    let sandbox = Sandbox::new();
    record_and_verify(&sandbox, server, &flow);
    let errors = sandbox.list_step_errors();
    assert_eq!(errors.len(), cases.len(), "an action succeeded: {errors:#?}");
    for (error, (action, code, text)) in errors.iter().zip(cases) {
        let has_text = error["message"].as_str().unwrap().contains(text);
        assert!(has_text, "`{action}`: expected {text:?} in {error}");
        assert_eq!(error["code"], *code, "`{action}`: {error}");
    }
}

/// Returns the request lines that `server` received, except a full browser's favicon requests.
fn list_requests(server: &Server) -> Vec<String> {
    server.request_lines().into_iter().filter(|line| !line.ends_with("/favicon.ico")).collect()
}

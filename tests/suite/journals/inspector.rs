//! Tests the HTML inspector in Chromium. The assertions for each page are in `inspector.mjs`.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use super::{CHEAP_JOURNAL, INJECTION_TEXT, add_price_rounding, create_watch_project};
use crate::support::{CommandOutput, Reply, Sandbox, Server, tools};

fn check_page(project: &Sandbox, scenario: &str) {
    let mut node = Command::new(tools::find_tool("conda/bin/node"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/journals/inspector.mjs"))
        .arg(tools::find_browser(false))
        .arg(project.path("page.html"))
        .arg(scenario);
    CommandOutput::capture(node.env("NODE_PATH", tools::find_tool("node_modules")))
        .assert_success();
}

#[test]
fn inspector_opens_at_first_divergence_and_supports_keyboard_and_both_themes() {
    let project = create_watch_project();
    add_price_rounding(&project);
    project
        .run(&["inspect", CHEAP_JOURNAL, "--verify", "--output", "page.html"])
        .assert_exit_code(1)
        .assert_output_contains("`shape`");
    check_page(&project, "divergence");
}

#[test]
fn recorded_pages_and_bodies_run_no_script_and_load_no_resource() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let page = r#"<!doctype html><base href="TRAP/"><meta http-equiv="refresh" content="0;url=TRAP/r">
        <link rel="preconnect" href="TRAP"><link rel="stylesheet" href="TRAP/s">
        <style>@import "TRAP/i"; h1 { background: url(TRAP/b) }</style>
        <h1 style="border-image: url(TRAP/c)">Recorded heading</h1><a href="TRAP/a">a link</a>
        <script>console.log("ran"); fetch("TRAP/f")</script><img src="TRAP/p" onerror="console.log('ran')">
        <iframe src="TRAP/frame"></iframe><object data="TRAP/o"></object><video poster="TRAP/v"></video>
        <svg onload="console.log('ran')"><image href="TRAP/g"/></svg>
        <form action="TRAP/form"><input name="childNodes"><input name="localName"><button>Send</button></form>
        <select><style></select><link rel="preconnect" href="TRAP"></style></select>"#
        .replace("TRAP", &format!("http://{}", listener.local_addr().unwrap()));
    let server = Server::start(move |request| match request.path() {
        "/page" => Reply::html(&page),
        "/live" => Reply::html("<h1>Rendered heading</h1>"),
        _ => Reply::json(json!({INJECTION_TEXT: format!("<!--<script>{INJECTION_TEXT}")})),
    });
    let project = Sandbox::new();
    let steps = "- {id: page, http.get: URL/page}\n- {id: body, http.get: URL/json}\n\
                 - {id: live, browser: [{goto: URL/live}, {screenshot: out/live.png}]}\n\
                 - {id: copy, transform: steps.body.body}";
    project.record_steps(&steps.replace("URL", &server.url)).assert_success();
    project.edit(
        "flows/flow.yaml",
        "steps.body.body",
        "steps.body.body | map_values(ascii_upcase)",
    );
    project
        .run(&["inspect", "fix/flow.journal.json", "--verify", "--output", "page.html"])
        .assert_exit_code(1);
    check_page(&project, "hostile");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn inspector_renders_only_visible_rows_of_10000_steps() {
    let project = Sandbox::new();
    let steps = "
- id: each
  for_each:
    over: '[range(10000)]'
    steps:
      - {id: label, on_error: continue, transform: 'if item == 7777 then error(\"odd one\") else \"row-\\(item)-\" end'}
output: steps.each | length";
    project.record_steps(steps).assert_success();
    project.run(&["inspect", "fix/flow.journal.json", "--output", "page.html"]).assert_success();
    check_page(&project, "long");
}

//! Tests HAR files and journals as traffic input, and settings files.

use super::*;
use crate::support::tools::find_tool;

fn build_har_entry(url: &str, content: Value) -> Value {
    json!({
        "startedDateTime": "2026-01-01T10:00:00.000+01:00",
        "request": {"method": "GET", "url": url, "headers": [
            {"name": ":authority", "value": "shop.test"},
            {"name": "Authorization", "value": "Bearer planted-0001"},
        ]},
        "response": {"status": 200, "content": content, "headers": [
            {"name": "Content-Type", "value": JSON_CONTENT_TYPE.1},
            {"name": "Content-Encoding", "value": "br"},
        ]},
    })
}

fn build_har() -> String {
    let entries = [
        build_har_entry("https://ads.test/pixel", json!({"text": "{}"})),
        build_har_entry("https://shop.test/a?q=1", json!({"text": r#"{"name":"café"}"#})),
        build_har_entry(
            "https://shop.test/b",
            json!({"text": "eyJuYW1lIjoidGVhIn0=", "encoding": "base64"}),
        ),
        build_har_entry("https://shop.test/unsaved", json!({"size": 20})),
        build_har_entry("data:text/plain,a", json!({})),
    ];
    format!("{:#}", json!({"log": {"version": "1.2", "entries": entries}}))
}

#[test]
fn har_and_settings_parsing_ignores_encoding_and_line_endings() {
    let encoders: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for encode in encoders {
        let server = start_service(|_| Reply::json(json!({"name": "café"})));
        let sandbox = Sandbox::new();
        sandbox.write(SNAPSHOT, encode(&build_har()));
        sandbox.write("browserflow.toml", encode("[replay]\nheaders = { x-team = 'tea' }\n"));
        let output =
            run_check(&sandbox, &server.url, &["--save", "saved.jsonl", "--output", "report.txt"])
                .assert_exit_code(1);
        assert_eq!(list_changes(&output), ["GET /b value_changed $.name x1"]);
        output
            .assert_output_contains("not those to https://ads.test")
            .assert_output_excludes("planted");
        assert_eq!(get_non_probe_request_lines(&server), ["GET /a?q=1", "GET /b"]);
        assert_eq!(
            Vec::from_iter(get_non_probe_requests(&server)[0].headers.0.keys()),
            ["host", "x-echoproof-exchange", "x-team"]
        );
        assert!(sandbox.read("report.txt").contains("lacks the response's body"));
        assert!(!sandbox.read("saved.jsonl").contains("planted"));
    }
}

#[test]
fn har_origin_is_selectable_and_parse_error_reports_location() {
    let (sandbox, server) = (Sandbox::new(), start_service(|_| Reply::json("{}")));
    sandbox.write(SNAPSHOT, build_har());
    assert_verified(
        run_check(&sandbox, &server.url, &["--recorded-origin", "https://ads.test"]),
        1,
    );
    run_check(&sandbox, &server.url, &["--recorded-origin", "https://b.test"])
        .assert_exit_code(2)
        .assert_output_contains("shop.test");
    sandbox.write(SNAPSHOT, &build_har()[..900]);
    run_check(&sandbox, &server.url, &[])
        .assert_exit_code(2)
        .assert_output_contains("read as a HAR")
        .assert_output_contains("at line");
    assert_eq!(get_non_probe_request_lines(&server), ["GET /pixel"]);
}

#[test]
fn har_exported_from_chromium_is_replayed() {
    use crate::support::shop::{Build, start_shop};
    let [main, unchanged, changed] = [Build::Main, Build::Main, Build::PullRequest].map(start_shop);
    let sandbox = Sandbox::new();
    let browsers = ["chromium-headless-shell", "chromium", "google-chrome"];
    let browser = browsers.iter().find_map(|name| which::which(name).ok()).expect("Chromium");
    let mut export = Command::new(find_tool("conda/bin/node"));
    export
        .arg(get_fixture_path("export-har.mjs"))
        .arg(browser)
        .arg(&main.url)
        .arg(sandbox.path(SNAPSHOT));
    CommandOutput::capture(export.env("NODE_PATH", find_tool("node_modules"))).assert_success();

    assert_verified(
        run_check(&sandbox, &unchanged.url, &["--allow-writes", "POST /api/orders"]),
        5,
    );
    let output = run_check(&sandbox, &changed.url, &[]).assert_exit_code(1);
    assert!(
        list_changes(&output).contains(&"GET /api/products/{id} field_added $.currency x1".into())
    );
}

#[test]
fn flow_journal_is_replayed() {
    let start_build = |price: u8| {
        start_service(move |request| {
            let key = request.headers.get("authorization");
            Reply::json(json!({"price": price, "key": key, "sent": request.body_text()}))
        })
    };
    let (old, new) = (start_build(1), start_build(2));
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_KEY", "planted-0001");
    let flow = format!(
        "name: a\nsecrets: {{key: {{}}}}\nsteps:
  - id: read
    http.get: {{url: '{0}/p?q=1', headers: {{authorization: 'Bearer ${{{{ secrets.key }}}}'}}}}
  - id: write
    http.post: {{url: '{0}/orders', json: {{n: 1}}}}",
        old.url
    );
    sandbox.record(&flow, &[]).assert_success();
    sandbox.write(
        "browserflow.toml",
        "[replay.headers]\nauthorization = 'Bearer ${BROWSERFLOW_SECRET_KEY}'",
    );
    let args =
        ["traffic", "check", "--format", "json", "-s", "fix/flow.journal.json", "-t", &new.url];
    let output = sandbox.run(&args).assert_exit_code(1).assert_output_excludes("planted");
    assert_eq!(list_changes(&output), ["GET /p value_changed $.price x1"]);
    sandbox.run(&[&args[..], &["--allow-writes", "*"]].concat()).assert_exit_code(1);
    assert_eq!(get_non_probe_requests(&new)[2].body_text(), r#"{"n":1}"#);
}

#[test]
fn every_setting_in_init_template_is_valid() {
    let sandbox = Sandbox::without_config();
    sandbox.run(&["traffic", "init"]).assert_success();
    let template = sandbox.read("browserflow.toml");
    assert!(template.lines().all(|line| line.is_empty() || line.starts_with('#')));
    sandbox.write("browserflow.toml", template.replace("\n# ", "\n"));
    sandbox.run(&["traffic", "ca", "env", "--runtime", "go"]).assert_success();
    sandbox.run(&["traffic", "init"]).assert_exit_code(2).assert_output_contains("exists already");
    sandbox.edit("browserflow.toml", "map_ids", "map_id");
    sandbox.run(&["traffic", "ca", "init"]).assert_exit_code(2).assert_output_contains("map_id");
}

#[test]
fn echoproof_toml_is_found_in_subdirectory_and_duplicate_table_is_rejected() {
    let sandbox = Sandbox::without_config();
    sandbox.write(".git/HEAD", "");
    sandbox.write("api/echoproof.toml", "[replay]\noutbound_proxy = '127.0.0.1:1'");
    let run = || {
        let mut command = sandbox.command(&["traffic", "ca", "env", "--runtime", "curl"]);
        CommandOutput::capture(command.current_dir(sandbox.path("api")))
    };
    run().assert_success().assert_output_contains("=http://127.0.0.1:1\n");
    sandbox.write("api/browserflow.toml", "[diff]");
    run().assert_success().assert_output_contains("=http://127.0.0.1:1\n");
    sandbox.write("api/browserflow.toml", "[replay]");
    run().assert_exit_code(2).assert_output_contains("[replay] is in both");
}

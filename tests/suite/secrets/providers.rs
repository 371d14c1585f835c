//! Tests secrets read from environment variables and files.

use super::{build_bearer_flow, create_project_without_keyring, get_last_authorization};
use crate::support::{Reply, Server};

#[test]
fn default_secret_variable_takes_precedence_over_env_option() {
    let server = Server::start(|_| Reply::text("ok"));
    let flow = build_bearer_flow("{env: SHOP_TOKEN}", &server.url);
    let project = create_project_without_keyring()
        .env("SHOP_TOKEN", "named")
        .env("BROWSERFLOW_SECRET_TOKEN", "");
    project.record(&flow, &[]).assert_success();
    assert_eq!(get_last_authorization(&server), "Bearer named");
    project.env("BROWSERFLOW_SECRET_TOKEN", "own\n").record(&flow, &[]).assert_success();
    assert_eq!(get_last_authorization(&server), "Bearer own");
}

#[test]
fn secret_file_value_is_independent_of_encoding_and_line_endings() {
    let server = Server::start(|_| Reply::text("ok"));
    let utf16 = "\u{feff}from-a-file\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf8_variants =
        ["from-a-file", "from-a-file\n", "\u{feff}from-a-file\r\n\r\n", "\nfrom-a-file\n"];
    for content in utf8_variants.map(Vec::from).into_iter().chain([utf16]) {
        let project = create_project_without_keyring();
        project.write("keys/token.txt", content);
        project
            .record(&build_bearer_flow("{file: keys/token.txt}", &server.url), &[])
            .assert_success();
        assert_eq!(get_last_authorization(&server), "Bearer from-a-file");
    }
}

#[test]
fn secret_file_with_assignments_is_rejected_but_value_with_equals_sign_is_accepted() {
    let server = Server::start(|_| Reply::text("ok"));
    let run_with_file = |file: &str, content: &str| {
        let project = create_project_without_keyring();
        project.write(file, content);
        project.record(&build_bearer_flow(&format!("{{file: {file}}}"), &server.url), &[])
    };
    for (file, content) in [
        ("config/.env.local", "shop=Vw83kq"),
        ("keys.txt", "# shop\r\nexport shop='Vw83kq'\r\n"),
        ("keys.txt", "SHOP_PAT=Vw83kq==\nDEBUG=1\n"),
        ("keys.txt", "[default]\napi_key = Vw83kq"),
        ("keys.txt", "SHOP_TOKEN=\n"),
    ] {
        run_with_file(file, content)
            .assert_exit_code(2)
            .assert_output_contains(file)
            .assert_output_contains("NAME=VALUE")
            .assert_output_excludes("Vw83kq");
    }
    assert!(server.requests().is_empty());
    for value in ["c2hvcC1rZXk=", "c2hvcA==", "MFRGGKEY========", "sv=2027&sig=Vw83kq", "x9!A=b7Qz"]
    {
        run_with_file("keys.txt", &format!("{value}\n")).assert_success();
        assert_eq!(get_last_authorization(&server), format!("Bearer {value}"));
    }
}

#[test]
fn oversized_or_unreadable_secret_file_is_reported() {
    let project = create_project_without_keyring();
    project.write("huge", "x".repeat(70_000));
    for (file, cause) in [("huge", "limit of 64 KiB"), ("flows", "flows: Is a directory")] {
        let flow = build_bearer_flow(&format!("{{file: {file}}}"), "http://127.0.0.1:1");
        project.record(&flow, &[]).assert_exit_code(2).assert_output_contains(cause);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn all_missing_secrets_are_reported_before_first_step() {
    let server = Server::start(|_| Reply::text("ok"));
    let flow = format!(
        "name: missing
secrets:
  first: {{}}
  second: {{env: SECOND}}
  third: {{file: third.txt}}
steps:
  - id: before
    http.get: {0}
  - id: call
    http.get: {0}/${{{{ secrets.first }}}}/${{{{ secrets.second }}}}/${{{{ secrets.third }}}}
",
        server.url
    );
    let output =
        create_project_without_keyring().env("SECOND", "").record(&flow, &[]).assert_exit_code(2);
    output
        .assert_output_contains("BROWSERFLOW_SECRET_FIRST")
        .assert_output_contains("set SECOND")
        .assert_output_contains("third.txt")
        .assert_output_contains("keyring");
    assert!(server.requests().is_empty());
}

//! Tests host restrictions, TOTP codes, request signatures, captured secrets and cookies.

use data_encoding::{BASE64, HEXLOWER};
use ring::hmac;
use serde_json::json;

use super::{build_bearer_flow, create_project_without_keyring, get_last_authorization};
use crate::support::{Reply, Sandbox, Server};

fn create_project_with_token(value: &str) -> Sandbox {
    create_project_without_keyring().env("BROWSERFLOW_SECRET_TOKEN", value)
}

fn build_flow(steps: &str, server: &Server) -> String {
    format!("name: uses\nsecrets:\n  token: {{}}\nsteps:{steps}").replace("URL", &server.url)
}

#[test]
fn secret_is_sent_only_to_allowed_hosts() {
    let server = Server::start(|_| Reply::text("ok"));
    let authority = server.url.trim_start_matches("http://");
    let https = format!("https://{authority}");
    for (host, is_allowed) in [
        ("127.0.0.1", true),
        (authority, true),
        ("127.0.0.1:1", false),
        ("localhost", false),
        ("*.0.0.1", false),
        (&https, false),
    ] {
        let before = server.requests().len();
        let flow = build_bearer_flow(&format!("{{hosts: ['{host}']}}"), &server.url);
        let output = create_project_with_token("t0ken-value").record(&flow, &[]);
        assert_eq!(
            (output.code == Some(0), server.requests().len() > before),
            (is_allowed, is_allowed),
            "{host}: {}",
            output.combined_output()
        );
    }
}

#[test]
fn verify_fails_when_hosts_no_longer_cover_the_recording() {
    let server = Server::start(|_| Reply::text("ok"));
    let project = create_project_with_token("t0ken-value");
    project.record(&build_bearer_flow("{}", &server.url), &[]).assert_success();
    project
        .write("flows/flow.yaml", build_bearer_flow("{hosts: [a.test, 127.0.0.1]}", &server.url));
    project.verify().assert_success();
    project.write("flows/flow.yaml", build_bearer_flow("{hosts: [a.test]}", &server.url));
    project.verify().assert_exit_code(1).assert_output_contains("may not be sent to 127.0.0.1");
}

#[test]
fn redirect_to_another_port_does_not_forward_secret() {
    let other = Server::start(|_| Reply::text("ok"));
    let target = other.url.clone();
    let server = Server::start(move |_| Reply::text("").status(302).header("location", &target));
    let steps = "
  - id: call
    http.get:
      url: URL/?key=${{ secrets.token }}
      headers:
        authorization: Bearer ${{ secrets.token }}
        x-custom: ${{ secrets.token }}
";
    create_project_with_token("t0ken-value")
        .record(&build_flow(steps, &server), &[])
        .assert_success();
    assert_eq!(get_last_authorization(&server), "Bearer t0ken-value");
    assert_eq!(other.requests().len(), 1);
    assert!(!format!("{:?}", other.requests()).contains("t0ken-value"));
}

/// Computes the RFC 6238 code with the default parameters.
fn generate_totp_code(seed: &str, unix_seconds: i64) -> String {
    use ring::hmac;
    let key = data_encoding::BASE32.decode(seed.as_bytes()).unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &key);
    let tag = hmac::sign(&key, &(unix_seconds / 30).to_be_bytes());
    let word = tag.as_ref()[usize::from(tag.as_ref()[19] & 0xf)..].first_chunk().unwrap();
    format!("{:06}", (u32::from_be_bytes(*word) & 0x7fff_ffff) % 1_000_000)
}

#[test]
fn totp_code_is_sent_and_its_echo_is_redacted() {
    let seed = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
    let server = Server::start(|request| Reply::text(format!("got {}", &request.path()[1..])));
    let steps = "\n  - id: call\n    http.get: URL/${{ secrets.token.totp }}\n";
    let (project, before) = (create_project_with_token(seed), jiff::Timestamp::now().as_second());
    let output = project.record(&build_flow(steps, &server), &[]).assert_success();
    assert_eq!(output.parse_json()["body"], "got {secret:token.totp}");
    let mut valid_codes = (before..=jiff::Timestamp::now().as_second())
        .map(|second| generate_totp_code(seed, second));
    assert!(valid_codes.any(|code| server.request_lines() == [format!("GET /{code}")]));
    project.verify().assert_success();

    let output = create_project_with_token("not base32!").record(&build_flow(steps, &server), &[]);
    output
        .assert_run_fails(1, "invalid_totp_seed")
        .assert_output_contains("neither base32")
        .assert_output_excludes("not base32!");
}

#[test]
fn uncaptured_token_in_login_response_is_masked() {
    let server = Server::start(|request| {
        Reply::json(json!({"token": format!("39edf6ce01ab45cd{}", request.body_text().len())}))
    });
    let steps = r#"
  - {id: page, http.get: URL}
  - {id: login, http.post: {url: URL, body: "${{ secrets.token }}"}}
output: "[steps[].body.token]"
"#;
    let project = create_project_with_token("hunter2-hunter2");
    let output = project.record(&build_flow(steps, &server), &[]).assert_success();
    assert_eq!(output.parse_json(), json!(["39edf6ce01ab45cd0", "{secret:token}"]));
    project.assert_no_file_contains("39edf6ce01ab45cd15");
    project.verify().assert_success();
}

#[test]
fn signature_covers_exact_request_body() {
    let server = Server::start(|_| Reply::text("ok"));
    for (name, encoding) in [("hex", HEXLOWER), ("base64", BASE64)] {
        let steps = r#"
  - id: call
    http.post:
      url: URL
      json: {text: "é", key: "${{ secrets.token }}"}
      sign: {hmac: sha256, key: "${{ secrets.token }}", header: x-signature, prefix: "sha256=", encoding: NAME}
"#;
        let project = create_project_with_token("signing\"key");
        project.record(&build_flow(&steps.replace("NAME", name), &server), &[]).assert_success();
        let request = server.requests().pop().unwrap();
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"signing\"key"), &request.body);
        let expected = format!("sha256={}", encoding.encode(tag.as_ref()));
        assert_eq!(request.headers.get("x-signature"), Some(&*expected));
        project.verify().assert_success();
    }
}

fn start_login_server() -> Server {
    Server::start(|request| match request.path() {
        "/login" => {
            Reply::json(json!({"access_token": "issued-0001", "ticket": "issued-0002", "id": 7}))
                .header("set-cookie", "sid=issued-0003-0123456789; HttpOnly")
        }
        _ => Reply::json(json!({"seen": request.headers})),
    })
}

#[test]
fn captured_token_and_cookie_are_sent_but_not_stored() {
    let server = start_login_server();
    let steps = "
  - id: login
    mode: read
    http.post: {url: URL/login, form: {key: '${{ secrets.token }}'}}
    secrets: {ticket: .body.ticket}
  - id: me
    http.get: {url: URL/me, auth: {bearer: '${{ secrets.ticket }}'}}
output: '[steps.login.body, steps.login.headers[\"set-cookie\"], steps.me.body.seen.authorization, steps.me.body.seen.cookie]'
";
    let project = create_project_with_token("t0ken-value");
    let output = project
        .record(&build_flow(steps, &server), &[])
        .assert_success()
        .assert_output_excludes("issued-");
    let expected = json!([
        {"access_token": "{secret:access_token}", "ticket": "{secret:ticket}", "id": 7},
        "sid={secret:cookie.sid}; HttpOnly",
        "Bearer {secret:ticket}",
        "sid={secret:cookie.sid}",
    ]);
    assert_eq!(output.parse_json(), expected);
    assert_eq!(get_last_authorization(&server), "Bearer issued-0002");
    project.assert_no_file_contains("issued-");
    project.verify().assert_success();
}

#[test]
fn capture_of_missing_or_non_string_value_reports_cause_without_leak() {
    let server = start_login_server();
    for (path, expected_message, code) in [
        (".body.tikket", "[access_token, ticket, id]", "capture_path_not_found"),
        (".body.id", "of type number", "capture_value_not_string"),
    ] {
        let steps =
            format!("\n  - id: login\n    http.get: URL/login\n    secrets: {{ticket: {path}}}\n");
        let project = create_project_with_token("t0ken-value");
        project
            .record(&build_flow(&steps, &server), &[])
            .assert_run_fails(1, code)
            .assert_output_contains(path)
            .assert_output_contains(expected_message)
            .assert_output_excludes("issued-");
        project.assert_no_file_contains("issued-");
    }
}

#[test]
fn sending_masked_value_fails_with_capture_hint() {
    let server = start_login_server();
    let steps = "
  - id: login
    http.get: URL/login
  - id: me
    http.get: {url: URL/me, query: {t: '${{ steps.login.body.access_token }}'}}
";
    create_project_with_token("t0ken-value")
        .record(&build_flow(steps, &server), &[])
        .assert_run_fails(1, "mask_in_request")
        .assert_output_contains("secrets:");
    assert_eq!(server.request_lines(), ["GET /login"]);
}

#[test]
fn path_of_secret_url_is_redacted_separately() {
    let server = Server::start(|request| Reply::text(format!("Cannot GET {}", request.target)));
    let project =
        create_project_with_token(&format!("{}/hooks/T01/k3y-0123456789abcdef", server.url));
    let output = project
        .record(&build_flow("\n  - id: call\n    http.get: ${{ secrets.token }}\n", &server), &[]);
    assert_eq!(output.assert_success().parse_json()["body"], "Cannot GET {secret:token}");
    project.assert_no_file_contains("k3y-");
}

#[test]
fn file_read_masks_only_known_secrets_and_blocks_overwrite() {
    let steps = "
  - id: state
    fs.read: {path: state.json, as: json}
  - id: show
    fs.write: {path: out/copy.txt, text: '${{ steps.state.password }}'}
  - id: save
    fs.write: {path: state.json, text: gone}
";
    let project = create_project_with_token("t0ken-value");
    let content = r#"{"key": "t0ken-value", "password": "plain"}"#;
    project.write("state.json", content);
    project
        .record(&build_flow(steps, &start_login_server()), &[])
        .assert_run_fails(1, "overwrites_secret")
        .assert_output_excludes("t0ken-value");
    assert_eq!(project.read("out/copy.txt"), "plain");
    assert_eq!(project.read("state.json"), content);
    std::fs::remove_file(project.path("state.json")).unwrap();
    project.assert_no_file_contains("t0ken-value");
}

#[test]
fn key_inside_composite_secret_is_redacted_separately() {
    const KEY: &str = "k3y0123456789abcdef";
    let server = Server::start(|_| Reply::text(format!("{KEY} is for ada@example.com")));
    let url_with_user = |user: &str| server.url.replace("//", &format!("//{user}@"));
    for secret in [
        url_with_user(KEY),
        url_with_user(&format!("{KEY}:x-oauth-basic")),
        format!("token {KEY}"),
        format!("ada@example.com:{KEY}"),
        format!("lang=en; session={KEY}"),
    ] {
        let project = create_project_with_token(&secret);
        let output = project.record(&build_flow("\n  - {id: call, http.get: 'URL'}", &server), &[]);
        assert_eq!(
            output.assert_success().parse_json()["body"],
            "{secret:token} is for ada@example.com",
            "{secret}"
        );
        project.assert_no_file_contains(KEY);
    }
}

#[test]
fn flow_containing_literal_secret_is_rejected_unless_it_is_plain_word() {
    let server = Server::start(|_| Reply::text("ok"));
    let steps = "\n  - {id: call, http.get: 'URL/password?key=k3y-0123456789'}";
    let project = create_project_with_token("k3y-0123456789");
    let output = project.record(&build_flow(steps, &server), &[]).assert_exit_code(2);
    output
        .assert_output_contains("contains the literal value of the secret `token`")
        .assert_output_excludes("k3y-");
    project.run(&["runs", "last"]).assert_exit_code(2);
    assert!(server.request_lines().is_empty());
    create_project_with_token("key=k3y")
        .record(&build_flow(steps, &server), &[])
        .assert_exit_code(2)
        .assert_output_contains("contains the literal");
    create_project_with_token("password")
        .record(&build_flow(steps, &server), &[])
        .assert_success()
        .assert_output_contains("contains the literal");
}

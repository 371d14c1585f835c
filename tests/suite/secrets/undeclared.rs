//! Tests credentials that the flow neither declares nor captures, and re-encoded echoes.

use serde_json::json;

use super::{build_bearer_flow, create_project_without_keyring};
use crate::support::{Reply, Sandbox, Server};

const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.planted";

#[test]
fn recognizable_credentials_are_masked_but_cursors_and_links_are_not() {
    let unmasked = json!({
        "next_cursor": JWT.replace("planted", "position"),
        "link": format!("https://files.test/a?t={}", JWT.replace("planted", "signed")),
        "secret": "projects/12/secrets/db/versions/3",
        "existingSecret": "postgres-credentials-v2",
        "token": "39edf6ce01ab45cd",
        "session": "39edf6ce01ab45cd39edf6ce",
    });
    let build_body = |[jwt, key, pem, other]: [&str; 4]| {
        let dsn = format!("postgres://app:{other}@db/shop");
        json!({"id": jwt, "a": [key], "privateKey": pem, "hook_secret": other, "dsn": dsn, "usable": unmasked})
    };
    let key = format!("ghp_{}", "planted1".repeat(4));
    let pem = format!("-----BEGIN KEY-----\nplanted{}", "MIIEvQ1b".repeat(8));
    let reply = Reply::json(build_body([JWT, &key, &pem, "plantedA1b2C3d4E5f6"]));
    let (server, project) = (Server::start(move |_| reply.clone()), Sandbox::new());
    let output = project.run_and_verify(&format!("- {{id: a, http.get: '{}'}}", server.url));
    assert_eq!(output["body"], build_body(["{secret:token}"; 4]));
    project.assert_no_file_contains("planted");
}

#[test]
fn captured_cookie_can_be_sent_in_header() {
    let cookie = "XSRF-TOKEN=planted-0123456789%3D";
    let server =
        Server::start(move |_| Reply::html("planted-0123456789%3D").header("set-cookie", cookie));
    for visit in ["http.get: 'URL'", "browser: [goto: 'URL']"] {
        let steps = format!(
            "- {{id: a, {visit}, secrets: {{token: .cookies.XSRF-TOKEN}}}}
- {{id: b, http.post: {{url: 'URL', headers: {{x-xsrf-token: '${{{{ secrets.token }}}}'}}}}}}"
        );
        let project = Sandbox::new();
        project.run_and_verify(&steps.replace("URL", &server.url));
        let post = server.requests().into_iter().rfind(|request| request.method == "POST").unwrap();
        assert_eq!(post.headers.get("x-xsrf-token"), Some("planted-0123456789="));
        project.assert_no_file_contains("planted");
    }
    let steps = "- {id: a, http.get: 'URL'}\n- {id: b, http.post: {url: 'URL', body: '${{ steps.a.body }}'}}";
    let output = Sandbox::new().record_steps(&steps.replace("URL", &server.url));
    output
        .assert_run_fails(1, "mask_in_request")
        .assert_output_contains("token: .cookies.XSRF-TOKEN");
}

#[test]
fn login_token_is_masked_after_redirect() {
    let server = Server::start(|request| match request.path() {
        "/login" => Reply::text("").status(303).header("location", "/session"),
        _ => Reply::json(json!({"token": "39edf6ce01ab45cd"})),
    });
    let project = create_project_without_keyring().env("BROWSERFLOW_SECRET_KEY", "hunter2-hunter2");
    let post =
        format!("http.post: {{url: '{}/login', body: '${{{{ secrets.key }}}}'}}", server.url);
    let output = project.run_and_verify(&format!("- {{id: a, {post}}}\nsecrets: {{key: {{}}}}"));
    assert_eq!(output["body"]["token"], "{secret:token}");
}

#[test]
fn echo_in_different_case_hex_or_binary_body_is_masked() {
    const KEY: &str = "Planted-0123456789";
    let hex = data_encoding::HEXLOWER.encode(KEY.as_bytes());
    let binary = format!("\0\u{1}{KEY}");
    for (body, echo) in [(KEY.to_uppercase(), "PLANTED"), (hex.clone(), &hex), (binary, KEY)] {
        let server = Server::start(move |_| Reply::bytes(body.clone()));
        let project = create_project_without_keyring().env("BROWSERFLOW_SECRET_TOKEN", KEY);
        project
            .record(&build_bearer_flow("{}", &server.url), &[])
            .assert_success()
            .assert_output_excludes(echo);
        project.assert_no_file_contains(echo);
        project.verify().assert_success();
    }
}

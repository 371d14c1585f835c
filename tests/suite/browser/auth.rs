//! Tests of credentials in a `goto` URL and of proxy authentication.

use data_encoding::BASE64;
use serde_json::json;

use super::{build_step, list_requests, record_and_verify, record_flow, start_site};
use crate::support::{Reply, Sandbox, Server};

const PASSWORD: &str = "madeup:Ba62@qz/19";

fn encode_basic(username: &str) -> String {
    format!("Basic {}", BASE64.encode(format!("{username}:{PASSWORD}").as_bytes()))
}

fn start_protected_server(username: &'static str, page: String) -> Server {
    Server::start(move |request| match request.path() {
        _ if request.headers.get("authorization") != Some(&encode_basic(username)) => {
            Reply::html("Denied").status(401).header("www-authenticate", "Basic realm=office")
        }
        "/stock" => Reply::text("14"),
        _ => Reply::html(&page),
    })
}

fn build_goto_with_credentials(server: &Server, username: &str) -> String {
    format!("goto: {}/", server.url.replace("//", &format!("//{username}:${{{{ secrets.pw }}}}@")))
}

#[test]
fn url_credentials_are_sent_only_to_their_origin_and_not_recorded() {
    let other = start_protected_server("kim", "<title>Other</title>".into());
    let server = start_protected_server("lee", format!("<iframe src={}></iframe>", other.url));
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_PW", PASSWORD);
    let fetch = "eval: (await fetch('/stock')).text()";
    let flow = format!(
        "secrets: {{pw: {{}}}}\nsteps:\n{}{}output: [steps.first.url, steps.first.results, steps.second.title]",
        build_step(
            "first",
            "mode: read",
            &format!("{}\n{fetch}", build_goto_with_credentials(&server, "lee"))
        ),
        build_step("second", "mode: read", &build_goto_with_credentials(&other, "kim")),
    );
    assert_eq!(
        record_and_verify(&sandbox, &server, &flow),
        json!([format!("{}/", server.url), ["14"], "Other"])
    );
    let is_leaked = |request: &crate::support::ReceivedRequest| {
        request.headers.get("authorization") == Some(&encode_basic("lee"))
    };
    assert!(!other.requests().iter().any(is_leaked));
    sandbox.assert_no_file_contains("Ba62");
}

#[test]
fn rejected_or_changed_url_credentials_fail_the_step() {
    let server = start_protected_server("lee", "<title>Office</title>".into());
    let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_PW", PASSWORD);
    let steps = [("wrong", "kim"), ("right", "lee"), ("changed", "max")].map(|(id, username)| {
        build_step(id, "on_error: continue", &build_goto_with_credentials(&server, username))
    });
    let flow = format!(
        "secrets: {{pw: {{}}}}\nsteps:\n{}output: [steps.wrong.error.message, steps.right.title, steps.changed.error.message]",
        steps.concat()
    );
    let results = record_and_verify(&sandbox, &server, &flow);
    assert!(results[0].as_str().unwrap().contains("responded 401"), "{results}");
    assert_eq!(results[1], "Office");
    assert!(results[2].as_str().unwrap().contains("other credentials"), "{results}");
    assert_eq!(
        sandbox.list_error_codes(),
        ["url_credentials_rejected", "url_credentials_conflict"]
    );
}

#[test]
fn proxy_receives_credentials_and_407_fails_step() {
    let proxy = Server::start(|request| match request.headers.get("proxy-authorization") {
        Some(header) if header == encode_basic("EU\\lee") => Reply::html("<title>Proxied</title>"),
        _ => Reply::html("Log in").status(407).header("proxy-authenticate", "Basic realm=gateway"),
    });
    let direct = start_site(&[("/", "<title>Direct</title>")]);
    let run_flow = |userinfo: &str, scheme: &str| {
        let sandbox = Sandbox::new().env("all_proxy", &proxy.url.replace("http://", userinfo));
        let steps = build_step("near", "mode: read", "goto: $SITE/")
            + &build_step("far", "mode: read", &format!("goto: {scheme}://shop.invalid/"));
        record_flow(
            &sandbox,
            &direct,
            &format!("steps:\n{steps}output: [steps.near.title, steps.far.title]"),
        )
    };
    let userinfo = "EU\\lee:madeup:Ba62%40qz%2F19@";
    assert_eq!(
        run_flow(userinfo, "http").assert_success().parse_json(),
        json!(["Direct", "Proxied"])
    );
    run_flow("lee:wrong@", "http")
        .assert_run_fails(1, "proxy_authentication_failed")
        .assert_output_contains("status 407");
    for (userinfo, scheme) in [("", "http"), ("", "https"), ("lee:wrong@", "https")] {
        run_flow(userinfo, scheme)
            .assert_run_fails(1, "proxy_authentication_failed")
            .assert_output_contains("step `far` failed")
            .assert_output_contains("could not be loaded");
    }
    // The mock accepts the CONNECT request but does not implement TLS.
    run_flow(userinfo, "https").assert_run_fails(1, "page_load_failed");
    assert!(proxy.requests().iter().any(|request| {
        request.method == "CONNECT"
            && request.headers.get("proxy-authorization") == Some(&encode_basic("EU\\lee"))
    }));
}

#[test]
fn invalid_proxy_variable_prevents_browser_launch() {
    let server = start_site(&[("/", "")]);
    let sandbox = Sandbox::new().env("https_proxy", "http://127.0.0.1:port");
    let flow = format!("steps:\n{}", build_step("page", "mode: read", "goto: $SITE/"));
    record_flow(&sandbox, &server, &flow).assert_output_contains("https_proxy is invalid");
    assert_eq!(list_requests(&server), [""; 0]);
}

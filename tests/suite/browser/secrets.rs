//! Tests of secret redaction, host restrictions and credential capture in browser steps.

use std::fs;

use serde_json::json;

use super::{
    build_step, build_visit_flow, list_requests, record_and_verify, record_flow, start_site,
    start_site_with_fallback,
};
use crate::support::{Reply, Sandbox};

const PASSWORD: &str = "s3/cr+et!<x>&\"q'";
const COOKIE: &str = "c00kie-value-0123456789";

fn create_sandbox_with_password(password: &str) -> Sandbox {
    Sandbox::new().env("BROWSERFLOW_SECRET_PW", password)
}

fn declare_secret(flow: &str) -> String {
    format!("secrets:\n  pw: {{}}\n{flow}")
}

#[test]
fn secret_echoed_by_page_is_redacted_from_output_and_files() {
    let pages = [
        ("/", "<form action=/echo><input name=word id=word><button>Go</button></form>"),
        (
            "/echo",
            "<p id=shown></p><a id=save download>Save</a><script>
            word = new URLSearchParams(location.search).get('word');
            document.title = shown.title = shown.textContent = word;
            save.href = URL.createObjectURL(new Blob(['word,' + word]))</script>",
        ),
    ];
    let (server, sandbox) = (start_site(&pages), create_sandbox_with_password(PASSWORD));
    let flow =
        build_visit_flow(
            r##"fill: {target: "#word", value: "${{ secrets.pw }}"}
        click: button
        eval: "[word, btoa(word), word === '${{ secrets.pw }}']"
        download: {target: "#save", path: out/word.csv}
        goto: $SITE/echo?word=${{ secrets.pw }}"##,
        ) + &build_step("throws", "mode: read, on_error: continue", "eval: throw new Error(word)")
            + "output: [steps.page, steps.throws.error.message]";
    let result = record_flow(&sandbox, &server, &declare_secret(&flow))
        .assert_success()
        .assert_output_excludes("s3");
    assert_eq!(sandbox.list_error_codes(), ["script_threw"]);
    let (page, error) = (&result.parse_json()[0], &result.parse_json()[1]);
    assert_eq!(page["url"], format!("{}/echo?word={{secret:pw}}", server.url));
    assert_eq!(page["title"], "{secret:pw}");
    assert_eq!(page["results"][0][0], "{secret:pw}");
    assert_eq!(page["results"][0][2], true);
    assert!(page["html"].as_str().unwrap().contains(r#"title="{secret:pw}">{secret:pw}</p>"#));
    assert_eq!(error, "action 1 (eval) failed: the script threw Error: {secret:pw}");
    assert_eq!(sandbox.read("out/word.csv"), "word,{secret:pw}");
    for encoding in ["s3/cr", "s3%2Fcr", "czMvY3IrZXQh"] {
        sandbox.assert_no_file_contains(encoding);
    }
    sandbox.verify().assert_success();
}

#[test]
fn screenshots_do_not_depend_on_the_secret() {
    let home = r#"<h1>Pay</h1><iframe src=$OTHER/card></iframe><input id=plain>
        <p id=shown></p><script>onmessage = e => shown.textContent = 'Card ' + e.data</script>"#;
    let card = r#"<input oninput="parent.postMessage(value, '*'); value = [...value].join(' ')">"#;
    let server = start_site(&[("/", home), ("/card", card)]);
    let take_screenshots = |password, plain| {
        let sandbox = create_sandbox_with_password(password);
        let flow = build_visit_flow(&format!(
            r##"fill: {{target: "#plain", value: {plain}}}
            fill: {{target: {{css: input, frame: iframe}}, value: "${{{{ secrets.pw }}}}"}}
            wait: {{text: Card}}
            screenshot: out/asked.png
            eval: getComputedStyle(shown).opacity"##
        )) + &build_step("fails", "mode: read, on_error: continue", "click: h1, input")
            + "output: steps.page";
        let page = record_and_verify(&sandbox, &server, &declare_secret(&flow));
        assert_eq!(page["results"][1], "1");
        assert!(page["html"].as_str().unwrap().contains("<frame-content><input></frame-content>"));
        let png_files = sandbox
            .list_files()
            .into_iter()
            .filter(|file| file.extension() == Some("png".as_ref()));
        png_files.map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()
    };
    let first = take_screenshots("4111111111111111", "same");
    assert_eq!(first.len(), 2);
    assert!(first == take_screenshots("5500005555555559", "same"));
    assert!(first != take_screenshots("4111111111111111", "other"));
}

#[test]
fn secret_is_typed_only_into_frames_of_allowed_hosts() {
    let field = "<input oninput=\"fetch('/typed?' + location.hostname)\">";
    let home = "<iframe id=ours src=/field></iframe><iframe id=theirs src=$OTHER/field></iframe>";
    let server = start_site(&[("/", home), ("/field", field)]);
    let flow = build_visit_flow(
        r##"fill: {target: {css: input, frame: "#ours"}, value: "${{ secrets.pw }}"}
        fill: {target: {css: input, frame: "#theirs"}, value: "${{ secrets.pw }}"}"##,
    );
    record_flow(
        &create_sandbox_with_password(PASSWORD),
        &server,
        &format!("secrets:\n  pw: {{hosts: [127.0.0.1]}}\n{flow}"),
    )
    .assert_run_fails(1, "host_not_allowed")
    .assert_output_contains("action 3")
    .assert_output_contains("the secret `pw` may not be sent to localhost");
    assert!(!list_requests(&server).contains(&"GET /typed?localhost".to_owned()));
}

#[test]
fn http_steps_use_cookies_and_token_from_browser_login() {
    let server = start_site_with_fallback(&[], |request| match request.path() {
        "/" => Reply::html(format!(
            "<p>{COOKIE}</p><script>localStorage.t = 'tok-' + 'abcdefgh'</script>"
        ))
        .header("set-cookie", &format!("sid={COOKIE}; HttpOnly"))
        .header("set-cookie", "elsewhere=1; Path=/other"),
        _ => Reply::json("{}"),
    });
    let flow = format!(
        "steps:\n{}{}",
        build_step(
            "login",
            "mode: read, secrets: {token: '.results[0]'}",
            "goto: $SITE/\neval: localStorage.t"
        ),
        "  - id: api
    http.get:
      url: $SITE/api
      cookies: browser
      auth: {bearer: '${{ secrets.token }}'}
output: steps.login"
    );
    let sandbox = Sandbox::new();
    let page = record_and_verify(&sandbox, &server, &flow);
    assert_eq!(page["results"], json!(["{secret:token}"]));
    assert!(page["html"].as_str().unwrap().contains("<p>{secret:cookie.sid}</p>"));
    let api_request =
        server.requests().into_iter().find(|request| request.path() == "/api").unwrap();
    assert_eq!(api_request.headers.get("cookie"), Some(format!("sid={COOKIE}").as_str()));
    assert_eq!(api_request.headers.get("authorization"), Some("Bearer tok-abcdefgh"));
    sandbox.assert_no_file_contains(COOKIE);
    sandbox.assert_no_file_contains("tok-abcdefgh");
    let journal = sandbox.read("fix/flow.journal.json");
    for name in ["sid", "localStorage"] {
        let key = format!(r#"{{"domain":"127.0.0.1","name":"{name}"}}"#);
        assert!(journal.contains(&key), "{key} is not in {journal}");
    }
}

//! Tests of the bodies, headers and cookies of outgoing requests.

use data_encoding::HEXLOWER;
use ring::hmac;
use serde_json::{Value, json};

use super::{TOKEN, TOKEN_DECLARATION, create_sandbox_with_token};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn each_body_format_sets_content_type_and_encodes_secrets() {
    let server = Server::start(|_| Reply::text("ok"));
    let url = &server.url;
    create_sandbox_with_token().run_and_verify(&format!(
        r#"
- {{id: a, http.post: {{url: "{url}", json: {{key: "${{{{ secrets.token }}}}", n: 1.50}}}}}}
- {{id: b, http.put: {{url: "{url}", form: {{key: "${{{{ secrets.token }}}}", q: "é&="}}}}}}
- {{id: c, http.patch: {{url: "{url}", body: "<${{{{ secrets.token }}}}>"}}}}
- {{id: d, http.post: {{url: "{url}", json: [], headers: {{Content-Type: application/x+json, Content-Length: "1"}}}}}}
- {{id: e, http.post: "{url}"}}
{TOKEN_DECLARATION}"#
    ));
    let requests = server.requests();
    let types: Vec<_> =
        requests.iter().map(|request| request.headers.get("content-type")).collect();
    let form = "application/x-www-form-urlencoded";
    let expected = ["application/json", form, "text/plain; charset=utf-8", "application/x+json"];
    assert_eq!(types[..4], expected.map(Some));
    assert_eq!(requests[0].body_text(), format!(r#"{{"key":{},"n":1.50}}"#, json!(TOKEN)));
    assert_eq!(requests[1].body_text(), "key=s3%2Fcr%2Bet%21x%229+fine&q=%C3%A9%26%3D");
    assert_eq!(requests[2].body_text(), format!("<{TOKEN}>"));
    assert_eq!(requests[3].body_text(), "[]");
    assert_eq!((types[4], requests[4].headers.get("content-length")), (None, Some("0")));
    assert!(requests[4].headers.get("user-agent").unwrap().starts_with("browserflow/"));
}

#[test]
fn secret_in_text_body_is_escaped_for_content_type_and_redacted_in_response() {
    let server = Server::start(|request| Reply::text(request.body_text()));
    for (content_type, body, expected) in [
        ("application/json", r#"["@"]"#, json!([TOKEN]).to_string()),
        ("text/xml", "<a>@</a>", format!("<a>{}</a>", TOKEN.replace('"', "&quot;"))),
        ("application/x-www-form-urlencoded", "a=@", "a=s3%2Fcr%2Bet%21x%229+fine".to_owned()),
        ("text/xml", "@", TOKEN.to_owned()),
        ("text/xml", "@\n", format!("{TOKEN}\n")),
    ] {
        let template = body.replace('@', "${{ secrets.token }}");
        let post =
            json!({"url": server.url, "headers": {"content-type": content_type}, "body": template});
        let output = create_sandbox_with_token()
            .run_and_verify(&format!("- {{id: a, http.post: {post}}}\n{TOKEN_DECLARATION}"));
        assert_eq!(server.requests().last().unwrap().body_text(), expected);
        assert_eq!(output["body"], body.replace('@', "{secret:token}"));
    }
}

#[test]
fn multipart_body_is_deterministic_and_signed_as_sent() {
    let server = Server::start(|_| Reply::text("ok"));
    let sandbox = create_sandbox_with_token();
    sandbox.write("logo.png", b"\x89PNG\0\xff");
    let steps = format!(
        r#"
- id: upload
  http.post:
    url: {}
    multipart:
      note: hello
      logo: {{file: logo.png, filename: "a\"b\r\n.png"}}
    sign: {{hmac: sha256, key: "${{{{ secrets.token }}}}", header: X-Sig, prefix: sha256=}}
{TOKEN_DECLARATION}"#,
        server.url
    );
    sandbox.run_and_verify(&steps);
    sandbox.run_and_verify(&steps);
    let [first, second] = &server.requests()[..] else { panic!("{:?}", server.request_lines()) };
    assert_eq!(first, second);
    let content_type = first.headers.get("content-type").unwrap();
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let part_prefix = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let head = format!(
        "{part_prefix}\"note\"\r\n\r\nhello\r\n{part_prefix}\"logo\"; filename=\"a%22b%0D%0A.png\"\r\n\
         Content-Type: image/png\r\n\r\n"
    );
    let end = format!("\r\n--{boundary}--\r\n");
    assert_eq!(first.body, [head.as_bytes(), b"\x89PNG\0\xff", end.as_bytes()].concat());
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, TOKEN.as_bytes()), &first.body);
    let signature = format!("sha256={}", HEXLOWER.encode(tag.as_ref()));
    assert_eq!(first.headers.get("x-sig"), Some(signature.as_str()));
}

#[test]
fn line_break_in_header_is_rejected_before_sending() {
    let server = Server::start(|_| Reply::text("ok"));
    let step =
        format!(r#"http.post: {{url: "{}", headers: {{x-note: "a\r\nx-admin: 1"}}}}"#, server.url);
    Sandbox::new().assert_step_fails(
        &step,
        "expression",
        "invalid_header_value",
        "`x-note` contains a line break",
    );
    assert_eq!(server.request_lines(), [""; 0]);
}

#[test]
fn idempotency_key_is_reused_on_retry_and_unique_per_step_and_run() {
    let server = Server::start(|request| {
        Reply::text("").status(if request.path() == "/b" { 503 } else { 200 })
    });
    let url = &server.url;
    let steps = format!(
        "- {{id: a, idempotent: true, http.post: '{url}/a'}}\n\
         - {{id: b, idempotent: true, retry: {{attempts: 2, backoff: 1ms}}, http.post: '{url}/b'}}"
    );
    Sandbox::new().record_steps(&steps).assert_output_contains("503");
    Sandbox::new().record_steps(&steps).assert_output_contains("503");
    let requests = server.requests();
    let keys: Vec<_> =
        requests.iter().map(|request| request.headers.get("idempotency-key").unwrap()).collect();
    assert_eq!(keys[1], keys[2]);
    assert!(keys[0] != keys[1] && keys[0] != keys[3], "{keys:?}");
}

#[test]
fn secret_in_url_userinfo_is_sent_as_basic_auth() {
    let server = Server::start(|_| Reply::text("ok"));
    let url = server.url.replace("//", "//ann:${{ secrets.token }}@");
    create_sandbox_with_token()
        .run_and_verify(&format!("- {{id: a, http.get: '{url}/x#part'}}\n{TOKEN_DECLARATION}"));
    let expected =
        format!("Basic {}", data_encoding::BASE64.encode(format!("ann:{TOKEN}").as_bytes()));
    assert_eq!(server.requests()[0].headers.get("authorization"), Some(expected.as_str()));
    assert_eq!(server.request_lines(), ["GET /x"]);
}

#[test]
fn cookies_are_scoped_by_path_and_not_written_to_disk() {
    let server = Server::start(|request| match request.path() {
        "/login" => Reply::text("")
            .header("set-cookie", "sid=0123456789abcdef0123; Path=/; HttpOnly")
            .header("set-cookie", "cart=7; Path=/shop; Expires=Wed, 01 Jan 2098 00:00:00 GMT")
            .header("set-cookie", "foreign=1; Domain=example.org"),
        "/logout" => Reply::text("").header("set-cookie", "sid=; Path=/; Max-Age=0"),
        _ => Reply::text(request.headers.get("cookie").unwrap_or_default()),
    });
    let url = &server.url;
    let sandbox = Sandbox::new();
    let output = sandbox.run_and_verify(&format!(
        "- {{id: login, http.get: '{url}/login'}}\n\
         - {{id: shop, http.get: '{url}/shop/x'}}\n\
         - {{id: own, http.get: {{url: '{url}/shop/x', headers: {{cookie: 'cart=9'}}}}}}\n\
         - {{id: logout, http.get: '{url}/logout'}}\n\
         - {{id: home, http.get: '{url}/'}}\n\
         output: steps.shop.body"
    ));
    assert_eq!(output, "cart=7; sid={secret:cookie.sid}");
    let requests = server.requests();
    let sid = "sid=0123456789abcdef0123";
    assert_eq!(requests[1].headers.get("cookie").unwrap(), format!("cart=7; {sid}"));
    assert_eq!(requests[2].headers.get("cookie").unwrap(), format!("cart=9; {sid}"));
    assert_eq!(requests[4].headers.get("cookie"), None);
    sandbox.assert_no_file_contains("0123456789abcdef0123");
}

#[test]
fn cookie_for_public_suffix_is_rejected() {
    let proxy = Server::start(|_| {
        let cookies = ["all=1; Domain=co.uk", "top=1; Domain=uk", "own=1; Domain=shop.co.uk"];
        cookies.iter().fold(Reply::text(""), |reply, line| reply.header("set-cookie", line))
    });
    let build_get = |id, host| format!("- {{id: {id}, http.get: 'http://{host}.co.uk'}}\n");
    let steps = build_get("a", "www.shop") + &build_get("b", "other") + &build_get("c", "api.shop");
    Sandbox::new().env("http_proxy", &proxy.url).run_and_verify(&steps);
    let requests = proxy.requests();
    assert_eq!([1, 2].map(|index| requests[index].headers.get("cookie")), [None, Some("own=1")]);
}

#[test]
fn browser_cookies_are_sent_only_with_cookies_option() {
    let server = Server::start(|request| match request.path() {
        "/login" => Reply::html("in").header("set-cookie", "sid=0123456789abcdef0123; HttpOnly"),
        _ => Reply::text(request.headers.get("cookie").unwrap_or("none")),
    });
    let url = &server.url;
    let sandbox = Sandbox::new();
    let output = sandbox.run_and_verify(&format!(
        "- {{id: login, browser: [{{goto: '{url}/login'}}]}}\n\
         - {{id: a, http.get: {{url: '{url}/me', cookies: browser}}}}\n\
         - {{id: b, http.get: '{url}/me'}}\n\
         output: [steps.a.body, steps.b.body]"
    ));
    assert_eq!(output, json!(["sid={secret:cookie.sid}", "none"]));
    sandbox.assert_no_file_contains("0123456789abcdef0123");
}

#[test]
fn rejected_login_reports_status_and_captures_no_secret() {
    let server = Server::start(|_| Reply::json(json!({"error": "no"})).status(401));
    let step = format!("mode: read, http.post: '{}', secrets: {{token: .body.token}}", server.url);
    Sandbox::new().assert_step_fails(&step, "status", "http_status", "401");
}

#[test]
fn large_integer_keeps_precision_in_output_and_url() {
    let server = Server::start(|_| Reply::json(r#"{"id": 7615917337495251231, "price": 19.90}"#));
    let url = &server.url;
    let sandbox = Sandbox::new();
    let result = sandbox.record_steps(&format!(
        "- {{id: a, http.get: '{url}'}}\n\
         - {{id: b, http.get: '{url}/items/${{{{ steps.a.body.id }}}}'}}\n\
         output: steps.b.body"
    ));
    assert_eq!(
        result.assert_success().assert_output_contains("19.90").parse_json()["id"],
        Value::from(7615917337495251231_u64)
    );
    assert_eq!(server.request_lines()[1], "GET /items/7615917337495251231");
    sandbox.verify().assert_success();
}

#[test]
fn unquoted_secret_in_a_json_body_must_be_json() {
    let server = Server::start(|_| Reply::text("ok"));
    let body = r#"{"pin": ${{ secrets.token }}}"#;
    let post =
        json!({"url": server.url, "headers": {"content-type": "application/json"}, "body": body});
    for (secret, exit_code, error_code) in
        [(r#"40917, "admin": true"#, 1, Some("unquoted_secret_in_json")), ("40917", 0, None)]
    {
        let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_TOKEN", secret);
        let steps = format!("- {{id: a, http.post: {post}}}\n{TOKEN_DECLARATION}");
        sandbox
            .record_steps(&steps)
            .assert_run_result(exit_code, error_code)
            .assert_output_excludes("40917");
    }
    let bodies: Vec<_> = server.requests().iter().map(|request| request.body_text()).collect();
    assert_eq!(bodies, [r#"{"pin": 40917}"#]);
}

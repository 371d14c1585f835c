//! Tests of HTTP redirect handling.

use serde_json::json;

use super::{TOKEN_DECLARATION, create_sandbox_with_token};
use crate::support::{Reply, Sandbox, Server};

fn build_redirect(status: u16, location: &str) -> Reply {
    Reply::text("moved").status(status).header("location", location)
}

#[test]
fn redirect_status_determines_whether_method_and_body_are_preserved() {
    let server = Server::start(|request| match request.target[1..].parse() {
        Ok(status) => build_redirect(status, "end"),
        Err(_) => Reply::text(format!("{} {}", request.method, request.body_text())),
    });
    for (method, status, expected) in [
        ("post", 301, "GET "),
        ("put", 301, "PUT hi"),
        ("post", 302, "GET "),
        ("delete", 302, "DELETE hi"),
        ("patch", 302, "PATCH hi"),
        ("put", 302, "PUT hi"),
        ("put", 303, "GET "),
        ("post", 307, "POST hi"),
        ("patch", 308, "PATCH hi"),
    ] {
        let step =
            format!("- {{id: a, http.{method}: {{url: '{}/{status}', body: hi}}}}", server.url);
        assert_eq!(Sandbox::new().run_and_verify(&step)["body"], expected, "{method} {status}");
    }
}

/// Posts to `/start` on `server` with a secret in the query, headers, body and signature. The
/// server must redirect with the same query.
fn post_secrets(server: &Server) {
    create_sandbox_with_token().run_and_verify(&format!(
        "
- id: call
  http.post:
    url: {}/start
    query: {{key: '${{{{ secrets.token }}}}', page: 2}}
    headers: {{x-key: '${{{{ secrets.token }}}}', x-plain: kept}}
    auth: {{bearer: '${{{{ secrets.token }}}}'}}
    json: {{key: '${{{{ secrets.token }}}}'}}
    sign: {{hmac: sha256, key: '${{{{ secrets.token }}}}', header: x-sig}}
{TOKEN_DECLARATION}",
        server.url
    ));
}

#[test]
fn redirect_to_another_port_drops_parts_that_contain_secrets() {
    for status in [302, 303] {
        let other = Server::start(|_| Reply::text("ok"));
        let url = other.url.clone();
        post_secrets(&Server::start(move |request| {
            build_redirect(status, &format!("{url}{}", request.target))
        }));
        let request = &other.requests()[0];
        assert_eq!((request.target.as_str(), request.body_text().as_str()), ("/start?page=2", ""));
        for name in ["x-key", "authorization", "x-sig"] {
            assert_eq!(request.headers.get(name), None, "{name}");
        }
        assert_eq!(request.headers.get("x-plain"), Some("kept"));
    }
}

#[test]
fn same_origin_redirect_preserves_headers_and_body() {
    let server = Server::start(|request| match request.path() {
        "/start" => build_redirect(307, &request.target.replace("/start", "/end")),
        _ => Reply::text("ok"),
    });
    post_secrets(&server);
    let [first, second] = &server.requests()[..] else { panic!("{:?}", server.request_lines()) };
    assert_eq!((&first.headers, &first.body), (&second.headers, &second.body));
}

#[test]
fn secret_in_path_is_not_sent_to_another_origin() {
    let other = Server::start(|_| Reply::text("ok"));
    let url = other.url.clone();
    let server =
        Server::start(move |request| build_redirect(302, &format!("{url}{}", request.target)));
    let step = format!("- {{id: a, http.get: '{}/${{{{ secrets.token }}}}'}}", server.url);
    let result = create_sandbox_with_token().record_steps(&format!("{step}\n{TOKEN_DECLARATION}"));
    result
        .assert_run_fails(1, "secret_in_redirect_url")
        .assert_output_contains("a URL that contains a secret")
        .assert_output_excludes("s3%2F");
    assert_eq!(other.request_lines(), [""; 0]);
}

#[test]
fn post_redirected_to_trailing_slash_fails() {
    let server = Server::start(|_| build_redirect(301, "/orders/"));
    let result =
        Sandbox::new().record_steps(&format!("- {{id: a, http.post: '{}/orders'}}", server.url));
    result
        .assert_run_fails(3, "redirect_drops_post")
        .assert_output_contains("would turn the POST into a GET");
    assert_eq!(server.request_lines(), ["POST /orders"]);
}

#[test]
fn post_to_an_endpoint_that_has_moved_fails() {
    for (location, body) in [("/v2/refunds", "form: {a: 1}"), ("/v1/credits", "json: {a: 1}")] {
        let server = Server::with_replies("/v1/refunds", vec![build_redirect(301, location)]);
        let step = format!("- {{id: a, http.post: {{url: '{}/v1/refunds', {body}}}}}", server.url);
        Sandbox::new()
            .record_steps(&step)
            .assert_run_fails(3, "endpoint_moved")
            .assert_output_contains("the endpoint has moved");
        assert_eq!(server.request_lines(), ["POST /v1/refunds"]);
    }
}

#[test]
fn redirect_to_non_http_url_fails() {
    let server = Server::start(|_| build_redirect(302, "data:,hello"));
    let step = format!("http.get: '{}'", server.url);
    Sandbox::new().assert_step_fails(
        &step,
        "network",
        "invalid_redirect_location",
        "not an http or https URL",
    );
}

#[test]
fn twenty_redirects_are_followed_and_redirect_loop_fails() {
    let server = Server::start(|request| match request.target[1..].parse::<u32>() {
        Ok(0) => Reply::text("arrived"),
        Ok(remaining) => build_redirect(302, &(remaining - 1).to_string()),
        Err(_) => build_redirect(302, &request.target),
    });
    let sandbox = Sandbox::new();
    let output = sandbox.run_and_verify(&format!("- {{id: a, http.get: '{}/20'}}", server.url));
    assert_eq!(output["body"], "arrived");
    let step = format!("http.get: '{}/loop'", server.url);
    sandbox.assert_step_fails(&step, "limit", "limit_exceeded", "limit of 20; raise `redirects`");
}

#[test]
fn post_redirected_by_302_to_url_variant_fails() {
    for location in ["/invoices/?year=2031", "https://HOST/invoices?year=2031"] {
        let server = Server::start(move |request| {
            build_redirect(302, &location.replace("HOST", request.headers.get("host").unwrap()))
        });
        let step = format!("- {{id: a, http.post: '{}/invoices?year=2031'}}", server.url);
        Sandbox::new()
            .record_steps(&step)
            .assert_run_fails(3, "redirect_drops_post")
            .assert_output_contains("302 with a variant");
        assert_eq!(server.request_lines(), ["POST /invoices?year=2031"]);
    }
}

#[test]
fn post_redirect_get_to_the_same_url_succeeds() {
    for (status, location) in [(302, "/notes"), (302, "/notes#new"), (303, "/notes/")] {
        let server = Server::with_replies("/notes", vec![build_redirect(status, location)]);
        let step = format!("- {{id: a, http.post: '{}/notes'}}", server.url);
        assert_eq!(
            Sandbox::new().run_and_verify(&step)["url"],
            format!("{}{location}", server.url)
        );
    }
}

#[test]
fn patch_redirected_by_302_to_its_own_url_is_sent_once() {
    let server = Server::start(|_| build_redirect(302, "/notes/3"));
    let step = format!("- {{id: a, http.patch: '{}/notes/3'}}", server.url);
    Sandbox::new()
        .record_steps(&step)
        .assert_run_fails(3, "redirect_repeats_write")
        .assert_output_contains("would repeat the PATCH");
    assert_eq!(server.request_lines(), ["PATCH /notes/3"]);
}

#[test]
fn accepted_redirect_status_is_returned_and_recorded_in_call() {
    let server = Server::start(|request| match request.path() {
        "/first" => build_redirect(307, "/second"),
        _ => build_redirect(303, "/third"),
    });
    let sandbox = Sandbox::new();
    let output = sandbox.run_and_verify(&format!(
        "- {{id: a, http.post: {{url: '{}/first', status: [303, 409]}}}}\n\
         output: [steps.a.status, steps.a.headers.location]",
        server.url
    ));
    assert_eq!(output, json!([303, "/third"]));
    assert_eq!(server.request_lines(), ["POST /first", "POST /second"]);
    sandbox.edit("flows/flow.yaml", "[303, 409]", "[303]");
    sandbox.verify().assert_success();
    sandbox.edit("flows/flow.yaml", "[303]", "[303, 307]");
    sandbox.verify().assert_exit_code(1).assert_output_contains("accepted_redirects");
}

#[test]
fn unfollowed_3xx_fails_unless_it_is_listed() {
    let server =
        Server::start(|request| Reply::text("").status(request.path()[1..].parse().unwrap()));
    for (status, read_exit_code) in [(300, 1), (302, 1), (304, 0), (307, 1)] {
        let run_step = |method: &str, listed_status: u16| {
            let arguments = format!("{{url: '{}/{status}', status: {listed_status}}}", server.url);
            Sandbox::new().record_steps(&format!("- {{id: a, http.{method}: {arguments}}}"))
        };
        run_step("put", 404)
            .assert_run_fails(3, "http_status")
            .assert_output_contains(&format!("returned status {status}"));
        run_step("get", 404)
            .assert_run_result(read_exit_code, (read_exit_code != 0).then_some("http_status"));
        run_step("put", status).assert_success();
    }
}

#[test]
fn not_modified_response_keeps_the_saved_file() {
    let (server, sandbox) = (Server::start(|_| Reply::text("").status(304)), Sandbox::new());
    sandbox.write("out/rates.csv", "cached");
    let step = format!("- {{id: a, http.get: {{url: '{}', save: out/rates.csv}}}}", server.url);
    assert_eq!(sandbox.run_and_verify(&step)["body"], json!(null));
    assert_eq!(sandbox.read("out/rates.csv"), "cached");
}

#[test]
fn write_is_not_sent_to_another_origin_without_its_body_or_query() {
    let other = Server::start(|_| Reply::text("ok"));
    for (status, step, part) in [
        (307, "http.post: {url: URL, json: {pin: SECRET}}", "body"),
        (302, "http.put: {url: URL, body: SECRET}", "body"),
        (308, "mode: read, http.post: {url: URL, form: {pin: SECRET}}", "body"),
        (301, "http.delete: {url: URL, query: {id: SECRET}}", "query"),
        (302, "mode: write, http.get: {url: URL, query: {id: SECRET}}", "query"),
    ] {
        let url = other.url.clone();
        let server = Server::start(move |request| {
            build_redirect(status, &format!("{url}{}", request.target))
        });
        let step = step.replace("URL", &server.url).replace("SECRET", "'${{ secrets.token }}'");
        let result = create_sandbox_with_token()
            .record_steps(&format!("- {{id: a, {step}}}\n{TOKEN_DECLARATION}"));
        assert_ne!(
            result.assert_output_contains(&format!("the request's {part} contains a secret")).code,
            Some(0)
        );
    }
    assert_eq!(other.request_lines(), [""; 0]);
}

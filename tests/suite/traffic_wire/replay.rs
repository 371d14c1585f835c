//! Tests which requests replay sends and which it rejects.

use std::time::Duration;

use super::*;

fn start_ok_server() -> Server {
    start_service(|_| Reply::json("{}"))
}

fn create_project_with_get_requests(paths: &[&str]) -> Sandbox {
    create_project_with_snapshot(
        paths.iter().map(|path| build_exchange(&format!("GET {path}"), json!({}))),
    )
}

#[test]
fn no_verified_requests_exits_2() {
    let (server, unavailable) = (start_ok_server(), start_unavailable_server());
    run_check(
        &create_project_with_get_requests(&["/a"]),
        &unavailable.url,
        &["--base", &start_unavailable_server().url],
    )
    .assert_exit_code(2)
    .assert_output_contains("responded to no request");
    run_check(&create_project_with_get_requests(&[]), &server.url, &[]).assert_exit_code(2);
    let write_only_project = create_project_with_snapshot([build_exchange("DELETE /a", json!({}))]);
    assert_eq!(
        run_check(&write_only_project, &server.url, &[]).assert_exit_code(2).parse_json()["skipped"],
        1
    );
    write_only_project
        .run(&["traffic", "replay", "-s", SNAPSHOT, "-t", &server.url, "-o", "out"])
        .assert_exit_code(2);
    assert_eq!(get_non_probe_requests(&server), []);
}

#[test]
fn unavailable_or_timed_out_target_is_breaking() {
    let sandbox = create_project_with_get_requests(&["/a"]);
    run_check(&sandbox, &start_unavailable_server().url, &[])
        .assert_exit_code(1)
        .assert_output_contains("breaking");
    sandbox.write("browserflow.toml", "[replay]\ntimeout_ms = 50");
    let slow = start_service(|_| Reply::json("{}").with_delay(Duration::from_secs(600)));
    run_check(&sandbox, &slow.url, &[]).assert_exit_code(1).assert_output_contains("timeout_ms");
}

#[test]
fn only_allowed_writes_are_sent() {
    let build_with_field = |line: &str, field: &str, value: Value| {
        let mut exchange = build_exchange(line, json!({}));
        exchange["request"][field] = value;
        exchange
    };
    let graphql = |body| build_with_field("POST /graphql", "body", json!({"json": body}));
    let sandbox = create_project_with_snapshot([
        build_exchange("POST /orders", json!({})),
        build_exchange("POST /orders/7/refund", json!({})),
        build_exchange("PUT /carts/7", json!({})),
        build_exchange("GET /graphql?query=mutation%7Bpay%7D", json!({})),
        build_with_field("GET /orders/7", "headers", json!({"x-http-method-override": "DELETE"})),
        graphql(json!({"query": "query Me { me }"})),
        graphql(json!({"query": "mutation { pay }"})),
        graphql(json!({"query": "query A { me } mutation B { pay }", "operationName": "A"})),
        graphql(json!({"operationName": "Me", "extensions": {"persistedQuery": {}}})),
    ]);
    sandbox.write("browserflow.toml", "[replay]\nallow_writes = ['PUT /carts/{id}']");
    let server = start_ok_server();
    let output =
        assert_verified(run_check(&sandbox, &server.url, &["--allow-writes", "POST /orders"]), 3);
    assert_eq!(output.parse_json()["skipped"], 6);
    assert_eq!(
        get_non_probe_request_lines(&server),
        ["POST /orders", "PUT /carts/7", "POST /graphql"]
    );
}

#[test]
fn reset_runs_before_each_pass() {
    let sandbox = create_project_with_snapshot([build_exchange("POST /orders", json!({}))]);
    let server = start_ok_server();
    let (base, target) = (format!("{}/base", server.url), format!("{}/target", server.url));
    let flags = ["--base", &base, "--allow-writes", "*"];
    run_check(&sandbox, &target, &flags).assert_exit_code(2).assert_output_contains("--reset");
    run_check(&sandbox, &target, &[&flags[..], &["--reset", "exit 3"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("reset");
    assert_eq!(server.requests(), []);

    let reset = format!("curl -s {}/reset", server.url);
    let extra_args = ["--reset", &reset, "--noise-runs", "2"];
    assert_verified(run_check(&sandbox, &target, &[&flags[..], &extra_args].concat()), 1);
    let passes = ["base", "base", "base", "target"];
    let expected =
        passes.map(|pass| ["GET /reset".to_owned(), format!("POST /{pass}/orders")]).concat();
    assert_eq!(get_non_probe_request_lines(&server), expected);
}

#[test]
fn bodies_are_replayed_byte_for_byte() {
    let server = start_ok_server();
    let signed = "{\r\n  \"b\": 1.50,\n  \"a\": \"\\u00e9\", \"a\": 1e2 }\n";
    let sandbox = record_traffic(&server.url, |recorder| {
        recorder.send_request(
            "POST /a",
            &[JSON_CONTENT_TYPE, ("x-hub-signature", "sha1=00")],
            signed,
        );
        recorder.send_request(
            "POST /a",
            &[JSON_CONTENT_TYPE, ("content-encoding", "gzip")],
            compress("gzip", b"[1]"),
        );
        recorder.send_request(
            "POST /a",
            &[("content-type", "text/plain; charset=latin1")],
            &b"caf\xe9"[..],
        );
        recorder.send_request("POST /a", &[], &b"\0\xff\x80"[..]);
    });
    assert_verified(run_check(&sandbox, &server.url, &["--allow-writes", "*"]), 4);
    let mut requests = get_non_probe_requests(&server);
    for request in &mut requests[4..] {
        assert!(request.headers.0.remove("x-echoproof-exchange").is_some());
    }
    requests.iter_mut().for_each(|request| drop(request.headers.0.remove("host")));
    assert_eq!(requests[..4], requests[4..]);
}

#[test]
fn replay_never_sends_request_to_another_host() {
    let other = start_ok_server();
    let (url, host) = (other.url.clone(), &other.url["http://".len()..]);
    let server = start_service(move |_| Reply::json("{}").status(302).header("location", &url));
    let paths =
        [format!("//{host}/a"), format!("@{host}/a"), other.url.clone(), format!("/\\{host}")];
    let mut exchanges =
        paths.map(|path| build_exchange(&format!("GET {path}"), json!({}))).to_vec();
    exchanges.push(build_exchange(&format!("CONNECT /{host}"), json!({})));
    exchanges.push(build_exchange("GET /é b\r\nHost: c", json!({})));
    exchanges[0]["request"]["headers"] = json!({"host": host, "x-a": "1\r\nHost: c"});
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"];
    let sandbox = names.iter().fold(create_project_with_snapshot(exchanges), |project, name| {
        project.env(name, &other.url)
    });
    assert_eq!(
        run_check(&sandbox, &server.url, &["--allow-writes", "*"]).parse_json()["skipped"],
        3
    );
    assert_eq!(other.requests(), []);
    assert_eq!(
        get_non_probe_requests(&server)[0].headers.get("host"),
        server.url.strip_prefix("http://")
    );
    assert_eq!(get_non_probe_requests(&server)[2].target, "/%C3%A9%20b%0D%0AHost:%20c");
}

#[test]
fn masked_values_are_filled_from_settings_or_missing_setting_is_reported() {
    let server = start_service(|request| {
        let is_authorized = request.headers.get("authorization") == Some("Bearer key-0001")
            && (request.body.is_empty() || request.body_text() == r#"{"password":"p\"w 0001"}"#);
        Reply::json("{}").status(if is_authorized { 200 } else { 401 })
    });
    let sandbox = record_traffic(&server.url, |recorder| {
        let headers = [("authorization", "Bearer key-0001"), JSON_CONTENT_TYPE];
        recorder.send_request("POST /login", &headers, r#"{"password":"p\"w 0001"}"#);
        assert_eq!(recorder.get("/anonymous").status, 401);
    });
    run_check(&sandbox, &server.url, &["--allow-writes", "*"])
        .assert_exit_code(1)
        .assert_output_contains("[replay] headers");
    assert_eq!(get_non_probe_requests(&server)[2].headers.get("authorization"), None);

    let settings =
        "[replay]\nheaders = { Authorization = 'Bearer ${KEY}' }\nfields = { password = '${PW}' }";
    sandbox.write("browserflow.toml", settings);
    let sandbox = sandbox.env("KEY", "key-0001");
    run_check(&sandbox, &server.url, &[]).assert_exit_code(2).assert_output_contains("variable PW");
    assert_verified(
        run_check(&sandbox.env("PW", "p\"w 0001"), &server.url, &["--allow-writes", "*"]),
        2,
    );
}

#[test]
fn request_recorded_with_invalid_credential_is_not_given_valid_credential() {
    let server = start_service(|request| {
        let has_key = request.headers.get("x-api-key") == Some("right-0001");
        let is_authorized =
            has_key && (request.body.is_empty() || request.body_text().contains("right-0002"));
        Reply::json(json!({"has_key": has_key})).status(if is_authorized { 200 } else { 401 })
    });
    let sandbox = record_traffic(&server.url, |recorder| {
        for (key, password) in [("right-0001", "right-0002"), ("wrong-0001", "wrong-0002")] {
            recorder.send_request("GET /me", &[("x-api-key", key)], "");
            let login = json!({"password": password}).to_string();
            recorder.send_request(
                "POST /login",
                &[("x-api-key", "right-0001"), JSON_CONTENT_TYPE],
                login,
            );
        }
    });
    let settings = "[replay]\nheaders.x-api-key = 'right-0001'\nfields.password = 'right-0002'";
    sandbox.write("browserflow.toml", settings);
    assert_verified(run_check(&sandbox, &server.url, &["--allow-writes", "*"]), 4);
}

#[test]
fn redirect_to_login_page_suggests_headers_setting() {
    let mut exchange = build_exchange("GET /account", json!({}));
    exchange["request"]["headers"] = json!({"cookie": "[REDACTED]"});
    let [base, target] = [(); 2]
        .map(|()| start_service(|_| Reply::text("").status(302).header("location", "/login")));
    run_check(&create_project_with_snapshot([exchange]), &target.url, &["--base", &base.url])
        .assert_exit_code(2)
        .assert_output_contains("[replay] headers");
}

#[test]
fn base_equal_to_target_is_rejected() {
    let server = start_service(|_| Reply::json(json!({})));
    run_check(
        &create_project_with_get_requests(&["/a"]),
        &server.url,
        &["--base", &format!("{}/", server.url)],
    )
    .assert_exit_code(2)
    .assert_output_contains("no change could be detected");
    let localhost_url = server.url.replace("127.0.0.1", "localhost");
    run_check(&create_project_with_get_requests(&["/a"]), &server.url, &["--base", &localhost_url])
        .assert_exit_code(2)
        .assert_output_contains("no change could be detected");
    assert!(server.requests().is_empty());
}

#[test]
fn report_lists_truncated_line_and_unmatched_expectation() {
    let (sandbox, server) =
        (create_project_with_get_requests(&["/a"]), start_service(|_| Reply::json(r#"{"new":1}"#)));
    sandbox.write(SNAPSHOT, sandbox.read(SNAPSHOT) + r#"{"id":"cut"#);
    let output = run_check(
        &sandbox,
        &server.url,
        &["--expect", "GET /a $.new", "--expect", "GET /a $.other"],
    )
    .assert_success();
    let findings = [
        "traffic.jsonl, line 2: the last line is truncated, and is ignored.",
        "The expected change `GET /a $.other` was not seen.",
    ];
    assert_eq!(output.parse_json()["findings"], json!(findings));
}

#[test]
fn response_over_size_limit_is_unverified() {
    let large = vec![0; (32 << 20) + 1];
    let (bomb, large) = (Bytes::from(compress("zstd", &large)), Bytes::from(large));
    let server = start_service(move |request| match request.path() {
        "/large" => Reply::new(JSON_CONTENT_TYPE.1, large.clone()),
        "/bomb" => Reply::new(JSON_CONTENT_TYPE.1, bomb.clone()).header("content-encoding", "zstd"),
        _ => Reply::json("{}"),
    });
    let sandbox = create_project_with_get_requests(&["/large", "/bomb", "/small"]);
    let output = run_check(&sandbox, &server.url, &["--output", "report.txt"]);
    assert_eq!(sandbox.read("report.txt").matches("over the limit of 32 MiB").count(), 3);
    assert_eq!(
        output
            .assert_exit_code(2)
            .assert_output_contains("For 2 requests, only the target")
            .parse_json()["skipped"],
        2
    );
    let base = start_service(|_| Reply::json("{}"));
    // If the base's response exceeds the limit, there is no evidence of a change.
    let output = run_check(&sandbox, &base.url, &["--base", &server.url]);
    assert_eq!(assert_verified(output, 1).parse_json()["skipped"], 2);
}

#[test]
fn compressed_bodies_compare_by_field_and_corruption_is_breaking() {
    let start_build = |price: u8, truncated_bytes: usize| {
        start_service(move |request| {
            let encoding = &request.path()[1..];
            let body = compress(
                encoding,
                &[&b"{\"name\":\"caf\xe9\",\"price\":"[..], &[price, b'}']].concat(),
            );
            let reply = Reply::new(
                "application/json; charset=latin1",
                body[..body.len() - truncated_bytes].to_vec(),
            );
            reply.header("content-encoding", encoding)
        })
    };
    let unchanged = start_build(b'1', 0);
    let sandbox = record_traffic(&unchanged.url, |recorder| {
        ["/br", "/gzip", "/zstd"].into_iter().for_each(|path| drop(recorder.get(path)));
    });
    assert_verified(run_check(&sandbox, &unchanged.url, &[]), 3);
    let changed =
        list_changes(&run_check(&sandbox, &start_build(b'2', 0).url, &[]).assert_exit_code(1));
    assert_eq!(
        changed,
        ["br", "gzip", "zstd"].map(|name| format!("GET /{name} value_changed $.price x1"))
    );
    let corrupt = run_check(&sandbox, &start_build(b'1', 5).url, &[]).assert_exit_code(1);
    assert_eq!(corrupt.stdout.matches(r#""breaking""#).count(), 3, "{}", corrupt.stdout);
}

#[test]
fn replay_diff_and_accept_work_together_at_any_concurrency() {
    let sandbox = create_project_with_snapshot(
        (0..150).map(|n| build_exchange(&format!("GET /n/{n}"), json!({"n": n}))),
    );
    let server = start_service(|request| {
        let n: u64 = request.path()[3..].parse().unwrap();
        Reply::json(json!({"n": n.max(1)})).with_delay(Duration::from_millis(n % 5))
    });
    let replay =
        ["traffic", "replay", "-s", SNAPSHOT, "-t", &server.url, "--concurrency", "16", "-o"];
    std::fs::hard_link(sandbox.path(SNAPSHOT), sandbox.path("link")).unwrap();
    sandbox
        .run(&[&replay[..], &["link"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("is the snapshot being replayed");
    run_check(&sandbox, &server.url, &["--save", "./traffic.jsonl"]).assert_exit_code(2);
    assert_eq!(server.requests(), []);

    sandbox
        .run(&[&replay[..], &["new.jsonl"]].concat())
        .assert_success()
        .assert_output_contains("150 requests in");
    let ids = read_json_lines(&sandbox, "new.jsonl").into_iter().map(|mut line| line["id"].take());
    assert!(ids.eq((0..150).map(|n| format!("e{n}"))));
    let diff = sandbox
        .run(&["traffic", "diff", SNAPSHOT, "new.jsonl", "--format", "json"])
        .assert_exit_code(1);
    assert_eq!(list_changes(&diff), ["GET /n/{id} value_changed $.n x1"]);
    sandbox.run(&["traffic", "accept", "new.jsonl", "--baseline", SNAPSHOT]).assert_success();
    assert_verified(run_check(&sandbox, &server.url, &[]), 150);
}

#[test]
fn invalid_input_is_rejected_before_any_request() {
    let (sandbox, server) = (create_project_with_get_requests(&["/a", "/b"]), start_ok_server());
    run_check(&sandbox, "localhost:3000", &[])
        .assert_exit_code(2)
        .assert_output_contains("such as http://");
    run_check(&sandbox, &server.url, &["--concurrency", "5000"])
        .assert_exit_code(2)
        .assert_output_contains("limit of 1024");
    run_check(&sandbox, &server.url, &["--noise-runs", "5000"])
        .assert_exit_code(2)
        .assert_output_contains("limit of 100");
    run_check(&sandbox, &server.url, &["--config", "absent.toml"])
        .assert_exit_code(2)
        .assert_output_contains("absent.toml");
    sandbox.write(SNAPSHOT, sandbox.read(SNAPSHOT) + "damage\n");
    run_check(&sandbox, &server.url, &[]).assert_exit_code(2).assert_output_contains("line 3");
    assert_eq!(server.requests(), []);
}

#[test]
fn output_of_reset_command_is_printed_to_stderr() {
    let server = start_service(|_| Reply::json("{}"));
    let sandbox = create_project_with_snapshot([build_exchange("GET /a", json!({}))]);
    let flags = ["--reset", "echo first; echo second >&2"];
    let output = assert_verified(run_check(&sandbox, &server.url, &flags), 1);
    assert!(output.stderr.starts_with("first\nsecond\n"), "{}", output.stderr);
}

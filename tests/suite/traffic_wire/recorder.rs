//! Tests that the recorder is a transparent proxy and writes its snapshot file safely.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use super::*;

fn read_until(stream: &mut TcpStream, delimiter: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(delimiter.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        text.push(byte[0]);
    }
    String::from_utf8(text).unwrap()
}

/// Sends `head` through a new recorder. Returns the recorder, the client socket, the upstream
/// socket and the request head that the upstream received.
fn connect_through_recorder(
    sandbox: &Sandbox,
    head: &str,
) -> (Recorder, TcpStream, TcpStream, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let recorder =
        Recorder::start(sandbox, &format!("http://{}", listener.local_addr().unwrap()), &[]);
    let mut client = TcpStream::connect(&recorder.url["http://".len()..]).unwrap();
    client.write_all(head.as_bytes()).unwrap();
    let mut upstream = listener.accept().unwrap().0;
    let received_head = read_until(&mut upstream, "\r\n\r\n");
    (recorder, client, upstream, received_head)
}

#[test]
fn recorder_forwards_exchanges_unchanged_and_records_them_in_order() {
    let server = start_service(|request| {
        let reply = Reply::json(r#"{"n": 9007199254740993}"#).status(201);
        reply
            .header("set-cookie", "a=1")
            .header("set-cookie", "b=2")
            .header("x-saw", &request.body_text())
    });
    let sandbox = record_traffic(&format!("{}/v1", server.url), |recorder| {
        for n in 0..20 {
            let response =
                recorder.send_request(&format!("PUT /a%2Fb?n={n}"), &[("x-own", "1")], "hello");
            assert_eq!(
                (response.status, &response.body[..]),
                (201, &br#"{"n": 9007199254740993}"#[..])
            );
            assert_eq!(response.headers.get("set-cookie"), Some("a=1, b=2"));
            assert_eq!(
                (response.headers.get("x-saw"), response.headers.get("date")),
                (Some("hello"), None)
            );
        }
    });
    let request = &server.requests()[0];
    assert_eq!(request.target, "/v1/a%2Fb?n=0");
    assert_eq!(Vec::from_iter(request.headers.0.keys()), ["content-length", "host", "x-own"]);
    let paths = read_json_lines(&sandbox, SNAPSHOT)
        .into_iter()
        .map(|mut exchange| exchange["request"]["path"].take());
    assert!(paths.eq((0..20).map(|n| format!("/a%2Fb?n={n}"))));
    assert!(sandbox.read(SNAPSHOT).contains("9007199254740993"));
    assert_eq!(sandbox.path(SNAPSHOT).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn host_header_is_preserved_by_default_only_for_local_upstream() {
    let server = start_service(|request| {
        Reply::text(["host", "origin"].map(|name| request.headers.get(name).unwrap()).join(" "))
    });
    let rewritten = format!("{} {}", &server.url["http://".len()..], server.url);
    let preserved = "shop.test http://shop.test";
    for (path, flags, expected) in [
        ("", &[][..], preserved),
        ("", &["--keep-host", "false"], &rewritten),
        ("/v1", &[], &rewritten),
        ("/v1", &["--keep-host"], preserved),
    ] {
        let sandbox = Sandbox::new();
        let recorder = Recorder::start(&sandbox, &format!("{}{path}", server.url), flags);
        let headers = [("host", "shop.test"), ("origin", "http://shop.test")];
        assert_eq!(recorder.send_request("GET /", &headers, "").body, expected);
    }
}

#[test]
fn redirects_and_cookie_domains_are_rewritten_to_recorder() {
    let server = start_service(|request| {
        let reply = Reply::text("").status(302).header("location", &request.body_text());
        reply.header("set-cookie", "a=1; Domain=.staging.test; HttpOnly")
    });
    let upstream_url = |path: &str| format!("{}{path}", server.url);
    let sandbox = record_traffic(&upstream_url("/v1"), |recorder| {
        let location = |link: &str| {
            let response = recorder.send_request("POST /", &[], link.to_owned());
            assert_eq!(response.headers.get("set-cookie"), Some("a=1; HttpOnly"));
            response.headers.get("location").unwrap().replace(&recorder.url, "RECORDER")
        };
        assert_eq!(location(&upstream_url("/v1/a?b")), "RECORDER/a?b");
        assert_eq!(location(&upstream_url("/v1")), "RECORDER/");
        assert_eq!(location("/v1/a"), "/a");
        for external_url in [
            &upstream_url("/v10"),
            &upstream_url("0/v1"),
            "https://other.test/v1",
            "/v1//other.test",
        ] {
            assert_eq!(location(external_url), external_url);
        }
    });
    assert_eq!(
        read_json_lines(&sandbox, SNAPSHOT)[0]["response"]["headers"]["location"],
        upstream_url("/v1/a?b")
    );
}

#[test]
fn server_sent_events_are_streamed_without_buffering() {
    let sandbox = Sandbox::new();
    let (recorder, mut client, mut upstream, _) =
        connect_through_recorder(&sandbox, "GET /events HTTP/1.1\r\nHost: a\r\n\r\n");
    let head = "HTTP/1.1 200 Fine\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked";
    write!(upstream, "{head}\r\n\r\n9\r\ndata: 1\n\n\r\n").unwrap();
    assert!(
        read_until(&mut client, "data: 1\n\n").starts_with("HTTP/1.1 200 Fine\r\nContent-Type")
    );
    recorder.stop().assert_output_contains("1 will not be replayed: the response was a stream");
    assert_eq!(read_json_lines(&sandbox, SNAPSHOT)[0]["request"]["path"], "/events");
}

#[test]
fn upload_is_streamed_without_buffering() {
    let sandbox = Sandbox::new();
    let (recorder, mut client, mut upstream, _) = connect_through_recorder(
        &sandbox,
        "POST /up HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n<\r\n",
    );
    read_until(&mut upstream, "<");
    client.write_all(b"1\r\n>\r\n0\r\n\r\n").unwrap();
    read_until(&mut upstream, "0\r\n\r\n");
    upstream.write_all(b"HTTP/1.0 200 OK\r\n\r\ndone").unwrap();
    drop(upstream);
    read_until(&mut client, "0\r\n\r\n");
    recorder.stop();
    let line = &read_json_lines(&sandbox, SNAPSHOT)[0];
    assert_eq!(
        [&line["request"]["body"]["text"], &line["response"]["body"]["text"]],
        ["<>", "done"]
    );
}

#[test]
fn websocket_is_forwarded_in_both_directions() {
    let sandbox = Sandbox::new();
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let (recorder, mut client, mut upstream, received_head) =
        connect_through_recorder(&sandbox, &format!("GET /ws HTTP/1.1\r\nHost: a\r\n{upgrade}"));
    assert!(received_head.ends_with(upgrade), "{received_head}");
    write!(upstream, "HTTP/1.1 101 Switching Protocols\r\n{upgrade}first").unwrap();
    assert!(read_until(&mut client, "first").contains(upgrade));
    client.write_all(b"second").unwrap();
    assert_eq!(read_until(&mut upstream, "second"), "second");
    recorder.stop().assert_output_contains("WebSocket");
}

#[test]
fn bodies_over_size_limit_are_forwarded_but_not_stored() {
    let large = Bytes::from(vec![b'x'; (32 << 20) + 1]);
    let response_body = large.clone();
    let server = start_service(move |request| match request.path() {
        "/down" => Reply::new("text/plain", response_body.clone()),
        _ => Reply::text(request.body.len()),
    });
    let sandbox = record_traffic(&server.url, |recorder| {
        assert!(recorder.get("/down").body == large);
        assert_eq!(
            recorder.send_request("POST /up", &[], large.clone()).body,
            large.len().to_string()
        );
    });
    let reasons =
        read_json_lines(&sandbox, SNAPSHOT).into_iter().map(|mut line| line["skipped"].take());
    assert!(
        reasons.eq(["response", "request"]
            .map(|direction| format!("the {direction} is over the limit of 32 MiB")))
    );
    run_check(&sandbox, &server.url, &["--allow-writes", "*"]).assert_exit_code(2);
    assert_eq!(get_non_probe_requests(&server).len(), 2);
}

#[test]
fn unavailable_upstream_returns_502() {
    let server = start_unavailable_server();
    let sandbox = record_traffic(&server.url, |recorder| assert_eq!(recorder.get("/").status, 502));
    assert!(sandbox.read(SNAPSHOT).contains("no response while recording"));
}

#[test]
fn existing_snapshot_requires_append_or_force() {
    let server = start_service(|_| Reply::text("ok"));
    let sandbox = record_traffic(&server.url, |recorder| drop(recorder.get("/first")));
    let before = sandbox.read(SNAPSHOT);
    let args = ["traffic", "record", "-o", SNAPSHOT, "--upstream", &server.url, "--listen"];
    sandbox
        .run(&[&args[..], &["127.0.0.1:0"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("--append");
    let address_in_use = &server.url["http://".len()..];
    sandbox
        .run(&[&args[..], &[address_in_use, "--force"]].concat())
        .assert_exit_code(2)
        .assert_output_contains("cannot listen");
    assert_eq!(sandbox.read(SNAPSHOT), before);

    sandbox.write(SNAPSHOT, before + r#"{"id":"torn","req"#);
    for (flag, count) in [("--append", 2), ("--force", 1)] {
        let recorder = Recorder::start(&sandbox, &server.url, &[flag]);
        recorder.get("/next");
        recorder.stop().assert_output_contains("recorded 1 request");
        assert_eq!(read_json_lines(&sandbox, SNAPSHOT).len(), count);
    }
}

#[test]
fn killed_recorder_leaves_complete_lines_readable() {
    let server = start_service(|_| Reply::json(json!({"text": "word ".repeat(5000)})));
    let sandbox = Sandbox::new();
    let recorder = Recorder::start(&sandbox, &server.url, &[]);
    let mut client = TcpStream::connect(&recorder.url["http://".len()..]).unwrap();
    let client_thread = thread::spawn(move || {
        let mut send_get = || {
            client.write_all(b"GET /a HTTP/1.1\r\nHost: a\r\n\r\n")?;
            client.read(&mut [0; 1 << 16])
        };
        while send_get().is_ok_and(|count| count > 0) {}
    });
    while sandbox.read(SNAPSHOT).matches('\n').count() < 5 {
        thread::sleep(std::time::Duration::from_millis(5));
    }
    drop(recorder);
    client_thread.join().unwrap();
    let complete_line_count = sandbox.read(SNAPSHOT).matches('\n').count() as u64;
    assert!(
        run_check(&sandbox, &server.url, &[]).assert_success().parse_json()["unchanged"]
            .as_u64()
            .unwrap()
            >= complete_line_count
    );
}

#[test]
fn check_detects_bug_in_demo_shop() {
    use crate::support::shop::{Build, COUPON, start_shop};
    let [main, pull_request] = [Build::Main, Build::PullRequest].map(start_shop);
    let sandbox = record_traffic(&main.url, |recorder| {
        for (id, coupon) in [(1, None), (1, Some(COUPON)), (2, None), (2, Some(COUPON))] {
            recorder
                .post("/api/orders", json!({"product_id": id, "quantity": 1, "coupon": coupon}));
        }
        recorder.get("/api/products/1");
    });
    let reset = format!("curl -sX POST {}/reset {}/reset", main.url, pull_request.url);
    let flags = ["--base", &main.url, "--reset", &reset, "--allow-writes", "POST /api/orders"];
    assert_eq!(
        list_changes(&run_check(&sandbox, &pull_request.url, &flags).assert_exit_code(1)),
        [
            "GET /api/products/{id} field_added $.currency x1",
            "POST /api/orders value_changed $.discount_cents x1",
            "POST /api/orders value_changed $.total_cents x1",
        ]
    );
}

#[test]
fn traffic_demo_prints_all_scenarios_and_leaves_no_files() {
    let sandbox = Sandbox::without_config();
    let output = sandbox.run(&["demo", "traffic"]).assert_success().stdout;
    let sections: Vec<_> = output.split("$ browserflow traffic check").skip(1).collect();
    let has_change = |index: usize, field: &str| sections[index].contains(&format!("  {field}  ("));
    assert!(has_change(0, "$.stock") && has_change(0, "$.currency"), "{output}");
    assert!(!has_change(1, "$.stock") && has_change(1, "$.currency"), "{output}");
    assert!(
        sections[1].contains("skipped, and so not verified") && !sections[2].contains("skipped")
    );
    let affected = output.split_once(" of the recorded orders").unwrap().0.rsplit('\n').next();
    let bug = format!("$.discount_cents  ({} requests", affected.unwrap());
    assert!(sections[2].contains(&bug), "{output}");
    assert!(sandbox.list_files().is_empty());
}

//! Tests of response size limits and timeouts.

use super::{compress_gzip, start_raw_server};
use crate::support::{Reply, Sandbox, Server};

const MIB: usize = 1 << 20;

fn create_sandbox_with_limits() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("browserflow.toml", "[limits]\nresponse_mib = 1\ndownload_mib = 2\n");
    sandbox
}

/// Asserts that a request for `url` exceeds `response_mib` and a download exceeds `download_mib`.
fn assert_too_large(url: &str) {
    let sandbox = create_sandbox_with_limits();
    sandbox.assert_step_fails(
        &format!("http.get: '{url}'"),
        "limit",
        "limit_exceeded",
        "1 MiB; raise `response_mib`",
    );
    let download = format!("http.get: {{url: '{url}', save: file}}");
    sandbox.assert_step_fails(&download, "limit", "limit_exceeded", "2 MiB; raise `download_mib`");
    assert!(!sandbox.path("file").exists());
}

#[test]
fn body_of_exactly_the_limit_is_accepted() {
    let server = Server::start(|request| match request.path() {
        "/plain" => Reply::text("a".repeat(MIB)),
        "/gzip" => {
            Reply::new("text/plain", compress_gzip(&[b'a'; MIB])).header("content-encoding", "gzip")
        }
        _ => Reply::text("a".repeat(2 * MIB)),
    });
    let (url, sandbox) = (&server.url, create_sandbox_with_limits());
    let lengths = sandbox.run_and_verify(&format!(
        "- {{id: a, http.get: '{url}/plain'}}\n\
         - {{id: b, http.get: '{url}/gzip'}}\n\
         - {{id: c, http.get: {{url: '{url}/file', save: file}}}}\n\
         output: '[steps.a.body, steps.b.body] | map(length)'"
    ));
    assert_eq!(lengths, serde_json::json!([MIB, MIB]));
    assert_eq!(sandbox.read("file").len(), 2 * MIB);
}

#[test]
fn unbounded_body_exceeds_limit() {
    assert_too_large(&start_raw_server(|mut connection| {
        connection.read_request_head();
        connection.send("HTTP/1.1 200 OK\r\n\r\n");
        while connection.send([b'a'; 1 << 16]) {}
    }));
}

#[test]
fn content_length_over_limit_fails_before_body_is_read() {
    assert_too_large(&start_raw_server(|mut connection| {
        connection.read_request_head();
        connection.send("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n");
        connection.read_request_head();
    }));
}

#[test]
fn gzip_bomb_exceeds_limit() {
    // The first expands to ten gigabytes. The second has an oversized inner layer that decompresses
    // to zero bytes.
    let zeros = compress_gzip(&compress_gzip(&[0; MIB]).repeat(100)).repeat(100);
    let empty_members = compress_gzip(&compress_gzip(b"").repeat(50_000)).repeat(50);
    for bomb in [zeros, empty_members] {
        assert!(bomb.len() < MIB);
        let reply = Reply::new("text/plain", bomb).header("content-encoding", "gzip, gzip");
        assert_too_large(&Server::start(move |_| reply.clone()).url);
    }
}

#[test]
fn unbounded_headers_exceed_limit() {
    let url = start_raw_server(|mut connection| {
        connection.read_request_head();
        connection.send("HTTP/1.1 200 OK\r\n");
        while connection.send("X-More: more\r\n") {}
    });
    Sandbox::new().assert_step_fails(
        &format!("http.get: '{url}'"),
        "limit",
        "response_headers_too_large",
        "256 lines or 400 KiB",
    );
}

#[test]
fn download_may_exceed_timeout_unless_throughput_is_low() {
    let url = start_raw_server(|mut connection| {
        let chunk =
            vec![b'a'; if connection.read_request_head().contains("/steady") { MIB } else { 1 }];
        connection.send(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 12 * chunk.len()));
        while connection.send(&chunk) {
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
    });
    let sandbox = Sandbox::new();
    let build_download =
        |path| format!("timeout: 2s, http.get: {{url: '{url}/{path}', save: file}}");
    sandbox.assert_step_fails(&build_download("drips"), "timeout", "response_timeout", "2s");
    sandbox.run_and_verify(&format!("- {{id: a, {}}}", build_download("steady")));
    assert_eq!(sandbox.read("file").len(), 12 * MIB);
}

#[test]
fn stalled_body_times_out() {
    let url = start_raw_server(|mut connection| {
        connection.read_request_head();
        connection.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
        connection.read_request_head();
    });
    Sandbox::new().assert_step_fails(
        &format!("timeout: 200ms, http.get: '{url}'"),
        "timeout",
        "response_timeout",
        "200ms",
    );
}

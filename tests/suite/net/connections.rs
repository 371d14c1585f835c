//! Tests of reused, lost and proxied connections, and of whether a failed write is in doubt.

use std::io::Read;
use std::net::Shutdown;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::{TOKEN_DECLARATION, create_sandbox_with_token, start_raw_server};
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const OK_RESPONSE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Binds a port without listening on it. Returns the socket, which reserves the port, and its URL.
fn reserve_closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

#[track_caller]
fn assert_in_doubt(steps_before: &str, step: &str, code: &str) {
    let steps = format!("{steps_before}- {{id: write, on_error: continue, {step}}}");
    Sandbox::new().record_steps(&steps).assert_run_fails(3, code).assert_output_contains("doubt");
}

fn build_get_loop(url: &str, count: usize) -> String {
    format!(
        "- {{id: each, for_each: {{over: '[range({count})]', output: steps.get.body,\n   \
         steps: [{{id: get, http.get: '{url}'}}]}}}}\n"
    )
}

#[test]
fn unsent_write_is_not_in_doubt() {
    let (_socket, url) = reserve_closed_port();
    let expected = format!("POST {url}/x: cannot connect: connection refused");
    let step = format!("http.post: '{url}/x'");
    assert_eq!(
        Sandbox::new().assert_step_fails(&step, "network", "connection_refused", &expected),
        expected
    );

    let unresponsive_url =
        start_raw_server(|mut connection| _ = connection.0.read_to_end(&mut Vec::new()));
    let step =
        format!("timeout: 100ms, http.post: '{}'", unresponsive_url.replace("http:", "https:"));
    Sandbox::new().assert_step_fails(&step, "timeout", "connect_timeout", "no connection within");
}

#[test]
fn sent_write_is_in_doubt_and_not_resent() {
    let (_socket, closed_url) = reserve_closed_port();
    let server = Server::start(move |request| match request.path() {
        "/hang-up" => Reply::close_connection(),
        "/moved" => Reply::text("").status(303).header("location", &closed_url),
        _ => Reply::text("ok"),
    });
    let url = &server.url;
    assert_in_doubt(
        &build_get_loop(url, 1),
        &format!("http.post: '{url}/hang-up'"),
        "connection_closed",
    );
    assert_in_doubt("", &format!("http.post: '{url}/moved'"), "connection_refused");
    assert_eq!(server.request_lines(), ["GET /", "POST /hang-up", "POST /moved"]);
}

#[test]
fn connection_error_masks_secret_in_url() {
    let (_socket, url) = reserve_closed_port();
    let step = format!("- {{id: a, http.get: '{url}/?key=${{{{ secrets.token }}}}'}}");
    let result = create_sandbox_with_token().record_steps(&format!("{step}\n{TOKEN_DECLARATION}"));
    result
        .assert_run_fails(1, "connection_refused")
        .assert_output_contains("/?key={secret:token}: cannot connect")
        .assert_output_excludes("s3%2F");
}

#[test]
fn reads_reuse_one_connection_and_responses_replay_in_order() {
    let url = start_raw_server(|mut connection| {
        for number in 1.. {
            if connection.read_request_head().is_empty() {
                break;
            }
            let body = number.to_string();
            connection
                .send(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
        }
    });
    let expected: Vec<_> = (1..=300).map(|number| number.to_string()).collect();
    assert_eq!(
        Sandbox::new().run_and_verify(&build_get_loop(&url, 300)),
        serde_json::json!(expected)
    );
}

#[test]
fn read_is_retried_if_connection_closes_during_reuse() {
    let url = start_raw_server(|mut connection| {
        connection.read_request_head();
        connection.send(OK_RESPONSE);
        connection.read_request_head();
    });
    assert_eq!(
        Sandbox::new().run_and_verify(&build_get_loop(&url, 3)),
        serde_json::json!(["ok", "ok", "ok"])
    );
}

#[test]
fn write_does_not_reuse_connection_closed_by_server() {
    let (closed_sender, closed_receiver) = mpsc::channel();
    let (close_request_sender, close_request_receiver) = mpsc::channel();
    let (closed_receiver, close_request_receiver) =
        (Mutex::new(closed_receiver), Arc::new(Mutex::new(close_request_receiver)));
    let post_count = Arc::new(AtomicUsize::new(0));
    let post_counter = post_count.clone();
    let url = start_raw_server(move |mut connection| {
        let is_post = connection.read_request_head().starts_with("POST");
        post_counter.fetch_add(is_post.into(), SeqCst);
        connection.send(OK_RESPONSE);
        if !is_post {
            close_request_receiver.lock().unwrap().recv().unwrap();
            connection.0.get_ref().shutdown(Shutdown::Both).unwrap();
            closed_sender.send(()).unwrap();
        }
    });
    // Responds only after the first server has closed its idle connection.
    let barrier_server = Server::start(move |_| {
        close_request_sender.send(()).unwrap();
        closed_receiver.lock().unwrap().recv().unwrap();
        Reply::text("")
    });
    let steps = format!(
        "{}- {{id: b, http.get: '{}'}}\n- {{id: c, http.post: '{url}'}}",
        build_get_loop(&url, 1),
        barrier_server.url
    );
    assert_eq!(Sandbox::new().run_and_verify(&steps)["body"], "ok");
    assert_eq!(post_count.load(SeqCst), 1);
}

#[test]
fn truncated_body_is_network_error() {
    for framing in
        ["Content-Length: 9\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"]
    {
        let url = start_raw_server(move |mut connection| {
            connection.read_request_head();
            connection.send(format!("HTTP/1.1 200 OK\r\n{framing}"));
        });
        Sandbox::new().assert_step_fails(
            &format!("http.get: '{url}'"),
            "network",
            "connection_closed",
            "is truncated",
        );
    }
}

#[test]
fn proxy_is_used_unless_host_is_loopback_or_in_no_proxy() {
    let (server, proxy) =
        (Server::start(|_| Reply::text("direct")), Server::start(|_| Reply::text("proxied")));
    let build_step = |url: &str| format!("- {{id: a, http.get: '{url}/x?y=1'}}");
    let sandbox = Sandbox::new().env("http_proxy", &proxy.url.replace("//", "//ann:pw@"));
    assert_eq!(sandbox.run_and_verify(&build_step(&server.url))["body"], "direct");
    // 0.0.0.0 also reaches the server, but is not a loopback address.
    let url = server.url.replace("127.0.0.1", "0.0.0.0");
    assert_eq!(sandbox.run_and_verify(&build_step(&url))["body"], "proxied");
    assert_eq!(proxy.request_lines(), [format!("GET {url}/x?y=1")]);
    assert_eq!(proxy.requests()[0].headers.get("proxy-authorization"), Some("Basic YW5uOnB3"));
    assert_eq!(
        sandbox.env("NO_PROXY", "0.0.0.0").run_and_verify(&build_step(&url))["body"],
        "direct"
    );
}

#[test]
fn socks_proxy_tunnels_connection() {
    let server = Server::start(|_| Reply::text("ok"));
    let tunnel_count = Arc::new(AtomicUsize::new(0));
    let tunnel_counter = tunnel_count.clone();
    let proxy = start_raw_server(move |mut connection| {
        let (mut greeting, mut request) = ([0; 3], [0; 10]);
        connection.0.read_exact(&mut greeting).unwrap();
        connection.send([5, 0]);
        connection.0.read_exact(&mut request).unwrap();
        connection.send([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        tunnel_counter.fetch_add(1, SeqCst);
        connection
            .tunnel_to(&format!("127.0.0.1:{}", u16::from_be_bytes([request[8], request[9]])));
    });
    let sandbox = Sandbox::new().env("ALL_PROXY", &proxy.replace("http:", "socks5:"));
    assert_eq!(
        sandbox.run_and_verify(&build_get_loop(&server.url.replace("127.0.0.1", "0.0.0.0"), 1))[0],
        "ok"
    );
    assert_eq!(tunnel_count.load(SeqCst), 1);
}

#[test]
fn get_of_a_write_step_is_not_resent_after_losing_a_reused_connection() {
    let server = Server::start(|request| match request.path() {
        "/unsubscribe" => Reply::close_connection(),
        "/form" => Reply::text("").status(303).header("location", "/unsubscribe"),
        _ => Reply::text("ok"),
    });
    let url = &server.url;
    assert_in_doubt(
        &build_get_loop(url, 1),
        &format!("mode: write, http.get: '{url}/unsubscribe'"),
        "connection_closed",
    );
    assert_in_doubt("", &format!("http.post: '{url}/form'"), "connection_closed");
    assert_eq!(
        server.request_lines(),
        ["GET /", "GET /unsubscribe", "POST /form", "GET /unsubscribe"]
    );
}

#[test]
fn response_that_arrives_while_the_process_is_suspended_is_used() {
    let (connection_sender, connections) = mpsc::channel();
    let url = start_raw_server(move |mut connection| {
        connection.read_request_head();
        connection_sender.send(connection).unwrap();
    });
    let sandbox = Sandbox::new();
    let step = format!("{{id: a, timeout: 2s, http.delete: '{url}'}}");
    sandbox.write("flows/flow.yaml", format!("name: flow\nsteps: [{step}]"));
    let child = sandbox.command(&["run", "flows/flow.yaml"]).spawn().unwrap();
    let (mut connection, pid) = (connections.recv().unwrap(), Pid::from_child(&child));
    kill_process(pid, Signal::STOP).unwrap();
    waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    connection.send("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ndeleted");
    std::thread::sleep(Duration::from_millis(2500));
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(
        CommandOutput::from(child.wait_with_output().unwrap()).assert_success().parse_json()["body"],
        "deleted"
    );
}

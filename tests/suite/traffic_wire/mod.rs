//! Tests the traffic commands that connect to services: record, replay and check.

mod inputs;
mod json_server;
mod laravel;
mod masking;
mod noise;
mod outbound;
mod recorder;
mod replay;
mod value_propagation;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{CommandOutput, Headers, ReceivedRequest, Reply, Sandbox, Server, compress};

const SNAPSHOT: &str = "traffic.jsonl";
const JSON_CONTENT_TYPE: (&str, &str) = ("content-type", "application/json");

/// A child process that prints its address to stderr. It is killed on drop.
struct ChildProcess {
    child: Child,
    stderr: BufReader<ChildStderr>,
    stderr_buffer: String,
}

struct Recorder {
    url: String,
    process: ChildProcess,
}

struct HttpResponse {
    status: u16,
    headers: Headers,
    body: Bytes,
}

impl ChildProcess {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            stderr: BufReader::new(child.stderr.take().unwrap()),
            child,
            stderr_buffer: String::new(),
        }
    }

    /// Blocks until the next stderr line that contains a URL, and returns that URL.
    fn read_next_url(&mut self) -> String {
        loop {
            let start = self.stderr_buffer.len();
            assert_ne!(
                self.stderr.read_line(&mut self.stderr_buffer).unwrap(),
                0,
                "{}",
                self.stderr_buffer
            );
            let mut words = self.stderr_buffer[start..].split([' ', ',', '(', ')', '\n']);
            if let Some(url) = words.find(|word| word.starts_with("http://")) {
                return url.to_owned();
            }
        }
    }

    fn wait(mut self) -> CommandOutput {
        let (mut stdout, mut stderr) = (String::new(), std::mem::take(&mut self.stderr_buffer));
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        self.stderr.read_to_string(&mut stderr).unwrap();
        CommandOutput { code: self.child.wait().unwrap().code(), stdout, stderr, sandbox: None }
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Recorder {
    fn start(sandbox: &Sandbox, upstream: &str, extra_args: &[&str]) -> Self {
        let args = ["traffic", "record", "--listen", "127.0.0.1:0", "-o", SNAPSHOT, "--upstream"];
        let mut process = ChildProcess::start(
            &mut sandbox.command(&[&args, &[upstream][..], extra_args].concat()),
        );
        Self { url: process.read_next_url(), process }
    }

    fn send_request(
        &self,
        request_line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> HttpResponse {
        send_request(&self.url, request_line, headers, body)
    }

    fn get(&self, path: &str) -> HttpResponse {
        self.send_request(&format!("GET {path}"), &[], "")
    }

    fn post(&self, path: &str, body: Value) -> HttpResponse {
        self.send_request(&format!("POST {path}"), &[JSON_CONTENT_TYPE], body.to_string())
    }

    fn stop(self) -> CommandOutput {
        kill_process(Pid::from_child(&self.process.child), Signal::INT).unwrap();
        self.process.wait().assert_success()
    }
}

impl HttpResponse {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn get_string_field(&self, key: &str) -> String {
        self.json()[key].as_str().unwrap().to_owned()
    }
}

/// `request_line` is a method and a path, such as `GET /products`.
fn send_request(
    origin: &str,
    request_line: &str,
    headers: &[(&str, &str)],
    body: impl Into<Bytes>,
) -> HttpResponse {
    let (method, path) = request_line.split_once(' ').unwrap();
    let request = http::Request::builder().method(method).uri(format!("{origin}{path}"));
    let request =
        headers.iter().fold(request, |builder, (name, value)| builder.header(*name, *value));
    create_runtime().block_on(async {
        let request = request.body(Full::new(body.into())).unwrap();
        let client =
            hyper_util::client::legacy::Client::builder(hyper_util::rt::TokioExecutor::new())
                .build_http();
        let (head, body) = client.request(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        HttpResponse { status: head.status.as_u16(), headers: (&head.headers).into(), body }
    })
}

/// Starts a server that responds 404 to the Laravel package's probe, as most services do.
fn start_service(handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |request| match is_probe(request) {
        true => Reply::text("not found").status(404),
        false => handler(request),
    })
}

fn is_probe(request: &ReceivedRequest) -> bool {
    request.target.ends_with("/echoproof-probe")
}

fn get_non_probe_requests(server: &Server) -> Vec<ReceivedRequest> {
    server.requests().into_iter().filter(|request| !is_probe(request)).collect()
}

fn get_non_probe_request_lines(server: &Server) -> Vec<String> {
    server.request_lines().into_iter().filter(|line| !line.ends_with("/echoproof-probe")).collect()
}

/// Creates a project whose snapshot contains the requests that `send_requests` makes to `upstream`.
fn record_traffic(upstream: &str, send_requests: impl FnOnce(&Recorder)) -> Sandbox {
    let sandbox = Sandbox::new();
    let recorder = Recorder::start(&sandbox, upstream, &[]);
    send_requests(&recorder);
    recorder.stop();
    sandbox
}

/// Builds an exchange with status 200 and the JSON response `body`.
fn build_exchange(request_line: &str, body: Value) -> Value {
    let (method, path) = request_line.split_once(' ').unwrap();
    json!({
        "request": {"method": method, "path": path, "headers": {}, "body": "empty"},
        "response": {"status": 200, "headers": {JSON_CONTENT_TYPE.0: JSON_CONTENT_TYPE.1}, "body": {"json": body}},
    })
}

fn create_project_with_snapshot(exchanges: impl IntoIterator<Item = Value>) -> Sandbox {
    let lines = exchanges.into_iter().enumerate().map(|(index, mut exchange)| {
        exchange["id"] = format!("e{index}").into();
        format!("{exchange}\n")
    });
    let sandbox = Sandbox::new();
    sandbox.write(SNAPSHOT, lines.collect::<String>());
    sandbox
}

fn read_json_lines(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    sandbox.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn build_check_command(sandbox: &Sandbox, target: &str, extra_args: &[&str]) -> Command {
    let args = ["traffic", "check", "--format", "json", "-s", SNAPSHOT, "-t", target];
    sandbox.command(&[&args, extra_args].concat())
}

fn run_check(sandbox: &Sandbox, target: &str, extra_args: &[&str]) -> CommandOutput {
    CommandOutput::capture(&mut build_check_command(sandbox, target, extra_args))
}

/// Returns the sorted groups of a JSON report, formatted like `GET /a value_changed $.b x2`.
fn list_changes(output: &CommandOutput) -> Vec<String> {
    let report = output.parse_json();
    let mut changes = Vec::new();
    for endpoint in report["endpoints"].as_array().unwrap() {
        for group in endpoint["groups"].as_array().unwrap() {
            let fields = [&endpoint["endpoint"], &group["kind"], &group["pattern"]];
            let fields = fields.map(|field| field.as_str().unwrap()).join(" ");
            changes.push(format!("{fields} x{}", group["count"]));
        }
    }
    changes.sort();
    changes
}

/// Asserts that the check passed with `expected_count` unchanged requests.
#[track_caller]
fn assert_verified(output: CommandOutput, expected_count: u64) -> CommandOutput {
    let output = output.assert_success();
    assert_eq!(output.parse_json()["unchanged"], expected_count, "{}", output.combined_output());
    output
}

fn generate_token(prefix: &str) -> String {
    format!("{prefix}{:016x}", fastrand::u64(..) | 0xa << 60 | 1)
}

/// Starts a server that closes every connection. An unbound port could be reused by another test.
fn start_unavailable_server() -> Server {
    Server::start(|_| Reply::close_connection())
}

fn get_fixture_path(name: &str) -> String {
    format!("{}/tests/suite/traffic_wire/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn create_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

//! Tests `browserflow mcp` through the official MCP client.

mod cancellation;
mod flows;
mod intent;
mod limits;
mod packaging;
mod paths;
mod traffic;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Reply, Sandbox, Server, tools};

const SNAPSHOT: &str = "traffic.jsonl";
const JOURNAL: &str = "fix/flow.journal.json";

struct McpClient {
    process: Child,
    stdout: BufReader<ChildStdout>,
}

#[derive(Debug)]
struct ToolResult {
    text: String,
    json: Value,
    is_error: bool,
    progress: Value,
}

impl McpClient {
    fn start(sandbox: &Sandbox) -> Self {
        Self::start_with_command(&sandbox.command(&["mcp"]))
    }

    fn start_with_command(server: &Command) -> Self {
        let mut process = Command::new(tools::find_tool("conda/bin/node"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/mcp/client.mjs"))
            .arg(server.get_program())
            .args(server.get_args())
            .current_dir(server.get_current_dir().unwrap())
            .env_clear()
            .envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .env("NODE_PATH", tools::find_tool("node_modules"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { stdout: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn send_request(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut reply = String::new();
        self.stdout.read_line(&mut reply).unwrap();
        let mut reply: Value =
            serde_json::from_str(&reply).expect("the client process is still running");
        assert_eq!(reply["noise"], json!([]), "stdout must contain only protocol messages");
        reply["results"].take()
    }

    fn call_tool(&mut self, name: &str, arguments: Value) -> ToolResult {
        let mut result =
            self.send_request(json!([{"name": name, "arguments": arguments}]))[0].take();
        ToolResult {
            text: result["content"][0]["text"].as_str().unwrap().to_owned(),
            json: result["structuredContent"].take(),
            is_error: result["isError"] == true,
            progress: result["progress"].take(),
        }
    }

    fn call_traffic_check(&mut self, target: &str, mut tool_arguments: Value) -> ToolResult {
        let arguments = tool_arguments.as_object_mut().unwrap();
        arguments.entry("snapshot").or_insert(SNAPSHOT.into());
        arguments.insert("target".into(), target.into());
        self.call_tool("traffic_check", tool_arguments)
    }

    fn call_with_path(&mut self, tool: &str, path: &str) -> ToolResult {
        self.call_tool(tool, json!({"path": path}))
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

impl ToolResult {
    #[track_caller]
    fn assert_success(self) -> Self {
        assert!(!self.is_error, "{self:#?}");
        self
    }

    #[track_caller]
    fn assert_verdict(self, verdict: &str) -> Self {
        assert_eq!(self.json["verdict"], verdict, "{self:#?}");
        self.assert_success()
    }

    #[track_caller]
    fn assert_error_contains(self, expected_message: &str) -> Self {
        assert!(self.is_error, "{self:#?}");
        self.assert_text_contains(expected_message)
    }

    #[track_caller]
    fn assert_text_contains(self, text: &str) -> Self {
        assert!(self.text.contains(text), "expected {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    fn assert_not_contains(self, text: &str) -> Self {
        assert!(!format!("{}{}", self.text, self.json).contains(text), "{text:?} is in {self:#?}");
        self
    }
}

/// Creates a project whose snapshot has a price of 5 for `GET /price` and `POST /orders`.
fn create_shop_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_snapshot(SNAPSHOT, &["GET /price", "POST /orders"], r#"{"price":5}"#);
    sandbox
}

fn start_price_server(price: u32) -> Server {
    Server::start(move |_| Reply::json(json!({"price": price})))
}

/// Creates a project with the journal of a flow that fetches a price and doubles it with a Tool.
fn create_project_with_journal(service: &Server) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("flows/tools/double@1.yaml", TOOL);
    sandbox.record(&FLOW.replace("URL", &service.url), &[]).assert_success();
    sandbox.run(&["compile"]).assert_success();
    sandbox
}

const FLOW: &str = "name: price
steps:
  - id: fetch
    http.get: URL/price
  - id: twice
    tool: double@1
    with:
      price: ${{ steps.fetch.body.price }}
";

const TOOL: &str = "name: double
version: '1'
inputs:
  price: { type: number }
steps:
  - id: product
    transform: inputs.price * 2
output: steps.product
";

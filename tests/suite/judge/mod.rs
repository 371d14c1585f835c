//! Tests `--intent` against a stub of the Messages API.

mod evaluation;
mod failures;
mod prompt_contents;
mod sdk;
mod verdicts;

use serde_json::{Value, json};

use crate::support::model::{build_text_reply, parse_request_body};
use crate::support::{CommandOutput, ReceivedRequest, Reply, Sandbox, Server};

const INTENT_ARGS: [&str; 2] = ["--intent", "Add the currency to products"];

/// Creates a project with `old.jsonl` and `new.jsonl`. Each item of `requests` is a path, an old
/// body and a new body.
fn create_project(api: &Server, requests: &[(&str, Value, Value)]) -> Sandbox {
    let sandbox = Sandbox::new().with_model_api(api);
    let mut snapshots = [String::new(), String::new()];
    for (index, (path, old, new)) in requests.iter().enumerate() {
        for (snapshot, body) in snapshots.iter_mut().zip([old, new]) {
            let headers = json!({ "content-type": "application/json" });
            let exchange = json!({
                "id": format!("r{index}"),
                "request": { "method": "GET", "path": path },
                "response": { "status": 200, "headers": headers, "body": { "json": body } },
            });
            *snapshot += &format!("{exchange}\n");
        }
    }
    sandbox.write("old.jsonl", &snapshots[0]);
    sandbox.write("new.jsonl", &snapshots[1]);
    sandbox
}

/// Creates a project where group `g1` is the changed `$.price` and `g2` is the added `$.currency`.
fn create_shop_project(api: &Server) -> Sandbox {
    let requests = [
        ("/products/1", json!({ "price": 5 }), json!({ "price": 5, "currency": "EUR" })),
        ("/products/2", json!({ "price": 7 }), json!({ "price": 8, "currency": "EUR" })),
        ("/products/3", json!({ "sold_out": true }), json!({ "sold_out": true })),
    ];
    create_project(api, &requests)
}

fn run_diff(sandbox: &Sandbox, flags: &[&str]) -> CommandOutput {
    sandbox.run(&[&["traffic", "diff", "old.jsonl", "new.jsonl"], flags].concat())
}

fn run_judged_diff(sandbox: &Sandbox) -> CommandOutput {
    run_diff(sandbox, &[&INTENT_ARGS[..], &["--format", "json"]].concat())
}

fn serialize_judgments(verdicts: &[(&str, &str)]) -> String {
    let judgment = |(id, verdict): &(&str, &str)| json!({ "group_id": id, "verdict": verdict, "reason": format!("because of {id}") });
    let judgments: Value = verdicts.iter().map(judgment).collect();
    json!({ "judgments": judgments, "summary": "In short." }).to_string()
}

fn build_all_intended_reply() -> Reply {
    build_text_reply(serialize_judgments(&[("g1", "intended"), ("g2", "intended")]))
}

/// Parses the JSON document that was sent to the judge.
fn parse_prompt(api_request: &ReceivedRequest) -> Value {
    serde_json::from_str(
        parse_request_body(api_request)["messages"][0]["content"].as_str().unwrap(),
    )
    .unwrap()
}

/// Returns all groups in `document`, which is a prompt or a report.
fn collect_groups(document: &Value) -> Vec<&Value> {
    let endpoints = document["endpoints"].as_array().unwrap();
    endpoints.iter().flat_map(|endpoint| endpoint["groups"].as_array().unwrap()).collect()
}

/// Starts a stub API that judges each group by calling `get_verdict` with its pattern.
fn start_stub_judge(get_verdict: impl Fn(&str) -> &'static str + Send + Sync + 'static) -> Server {
    Server::start(move |api_request| {
        let prompt = parse_prompt(api_request);
        let verdicts = collect_groups(&prompt).into_iter().map(|group| {
            (group["group_id"].as_str().unwrap(), get_verdict(group["pattern"].as_str().unwrap()))
        });
        build_text_reply(serialize_judgments(&verdicts.collect::<Vec<_>>()))
    })
}

//! Tests the examples in the language and Tool documentation.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{Reply, Sandbox, Server};

const PAGES: [&str; 2] =
    [include_str!("../../../docs/language.md"), include_str!("../../../docs/tools-and-packs.md")];

pub struct Example {
    /// Taken from the first line if it is a comment such as `# flows/a.yaml`.
    pub path: String,
    pub text: String,
}

pub static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let blocks = PAGES.iter().flat_map(|page| page.split("```yaml\n").skip(1));
    let example = |(index, block): (usize, &str)| {
        let text = block.split("```").next().unwrap().to_owned();
        let named = text.lines().next().unwrap().strip_prefix("# ");
        Example { path: named.map_or(format!("flows/example-{index}.yaml"), str::to_owned), text }
    };
    blocks.enumerate().map(example).collect()
});

fn create_examples_project() -> Sandbox {
    let sandbox = Sandbox::new();
    EXAMPLES.iter().for_each(|example| sandbox.write(&example.path, &example.text));
    sandbox.run(&["pack", "add", "shop-tools"]).assert_success();
    sandbox
}

#[test]
fn every_example_compiles() {
    let flow_count = EXAMPLES.iter().filter(|example| example.path.starts_with("flows/")).count();
    assert!(flow_count > 10);
    create_examples_project()
        .run(&["compile"])
        .assert_success()
        .assert_output_contains(&format!("{flow_count} files compiled"));
}

#[test]
fn every_schema_key_is_documented() {
    let schema = Sandbox::new().run(&["schema"]).assert_success().parse_json();
    let manual = PAGES.concat();
    let mappings = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in mappings.flat_map(|mapping| mapping["properties"].as_object().unwrap().keys()) {
        let is_documented =
            [format!("`{key}`"), format!("{key}:")].iter().any(|it| manual.contains(it));
        assert!(is_documented, "the manual does not mention `{key}`");
    }
}

fn run_example(sandbox: &Sandbox, flow: &str, inputs: &[&str]) -> Value {
    let flow = format!("flows/{flow}.yaml");
    let inputs = inputs.iter().flat_map(|input| ["--input", input]);
    sandbox
        .run(&["run", &flow].into_iter().chain(inputs).collect::<Vec<_>>())
        .assert_success()
        .parse_json()
}

#[test]
fn examples_without_server_return_documented_output() {
    let sandbox = create_examples_project();
    let links = json!([{ "label": "Tea", "href": "/tea" }, { "label": "Mugs", "href": "/mugs" }]);
    for (flow, expected) in [
        ("totals", json!({ "total": 24.5, "label": "3 prices" })),
        ("links", json!({ "title": "Shop", "notice": null, "links": links })),
        ("visits", json!([])),
        ("visits", json!([{ "number": "1" }])),
        ("variants", json!(["red-38", "red-40", "blue-38", "blue-40"])),
        ("fallback", json!("file")),
        ("net-price", json!(100)),
    ] {
        assert_eq!(run_example(&sandbox, flow, &[]), expected, "{flow}");
    }
    assert_eq!(run_example(&sandbox, "inputs-example", &["zip=007"])["zip"], "007");
    assert!(run_example(&sandbox, "jitter", &[])["iso"].as_str().unwrap().contains("+09:00"));
}

#[test]
fn examples_with_server_send_documented_requests() {
    let server = Server::start(|request| {
        Reply::json(match request.target.as_str() {
            "/stock/a%2Fb" => r#"{"count": 2}"#,
            "/token" => r#"{"access_token": "captured-token"}"#,
            "/items" => r#"{"items": [1, 2], "next": "2"}"#,
            _ => r#"{"items": [3], "next": null}"#,
        })
    });
    let sandbox = create_examples_project()
        .env("BROWSERFLOW_SECRET_API_TOKEN", "the-api-token")
        .env("BROWSERFLOW_SECRET_CHAT_TOKEN", "the-chat-token")
        .env("BROWSERFLOW_SECRET_CLIENT_SECRET", "the-client-secret");
    sandbox.write("report.csv", "week\n1\n");
    let api = format!("api={}", server.url);
    let assert_last_request = |token: &str, body: &str| {
        let request = server.requests().pop().unwrap();
        assert_eq!(request.headers.get("authorization"), Some(format!("Bearer {token}").as_str()));
        assert!(request.body_text().contains(body));
    };
    assert_eq!(run_example(&sandbox, "all-pages", &[&api]), json!([1, 2, 3]));
    assert_eq!(run_example(&sandbox, "restock", &[&api, "sku=a/b"]), json!({ "ordered": true }));
    assert_last_request("the-api-token", r#"{"sku":"a/b","count":3}"#);
    assert_eq!(run_example(&sandbox, "send-report", &[&api]), 200);
    assert_last_request("captured-token", "week\n1\n");
    assert_eq!(run_example(&sandbox, "announce", &[&api]), 200);
    assert_last_request("the-chat-token", "The shop is open");
}

//! Tests the price watch example, from recording to each kind of edit that verification detects.

use crate::support::shop::WEBHOOK_TOKEN;
use crate::support::{CommandOutput, Reply, Sandbox, Server};

const FLOW: &str = "flows/daily-price-watch.yaml";
const TOOL: &str = "flows/tools/search-price@1.2.0.yaml";
const JOURNAL: &str = "fix/price-on-sale.journal.json";

fn create_project() -> Sandbox {
    let project = Sandbox::new();
    project.copy_from_repository("flows");
    project.copy_from_repository(JOURNAL);
    project
}

/// Verifies `journal` in an empty environment (no secrets, no `PATH`).
fn verify_journal(project: &Sandbox, journal: &str) -> CommandOutput {
    CommandOutput::capture(project.command(&["replay", journal, "--verify"]).env_clear())
}

fn start_stub_shop() -> Server {
    Server::start(|request| match request.path() {
        "/" => Reply::html(
            r#"<input id=q><button id=go onclick="setTimeout(() => results.innerHTML =
              `<div class=product><h2>${q.value}</h2><i class=price>$42.50</i></div>`, 50)">Go</button>
              <div id=results></div>"#,
        ),
        _ => Reply::json(serde_json::json!({"heard": request.headers.get("authorization")})),
    })
}

fn build_run_args(shop: &Server) -> Vec<String> {
    let shop = format!("shop={}", shop.url);
    ["run", FLOW, "--input", &shop, "--record-journal", "./fix/price.journal.json"]
        .map(String::from)
        .into()
}

#[test]
fn flow_records_against_stub_shop_and_verifies_without_token() {
    let shop = start_stub_shop();
    let project = create_project().env("BROWSERFLOW_SECRET_WEBHOOK_TOKEN", WEBHOOK_TOKEN);
    let output = CommandOutput::capture(
        project.command(&[]).args(build_run_args(&shop)).args(["--input", "query=green tea"]),
    );
    let output = output.assert_success().assert_output_excludes(WEBHOOK_TOKEN);
    assert_eq!(output.parse_json(), serde_json::json!({"title": "green tea", "price": 42.5}));

    let hooks: Vec<_> =
        shop.requests().into_iter().filter(|request| request.path() == "/hook").collect();
    assert_eq!(hooks.len(), 1);
    assert_eq!(hooks[0].headers.get("authorization"), Some("Bearer demo-webhook-token"));
    drop(shop);
    project.assert_no_file_contains(WEBHOOK_TOKEN);

    assert_eq!(
        verify_journal(&project, "./fix/price.journal.json").assert_success().combined_output(),
        ""
    );
    assert_eq!(
        verify_journal(&project, &project.get_last_run_id()).assert_success().combined_output(),
        ""
    );
    assert_eq!(
        project.run(&["replay", "fix/price.journal.json"]).assert_success().stdout,
        output.stdout
    );
}

#[test]
fn missing_input_or_secret_fails_run_before_any_request() {
    let (shop, project) = (start_stub_shop(), create_project());
    CommandOutput::capture(project.command(&[]).args(build_run_args(&shop)))
        .assert_exit_code(2)
        .assert_output_contains("`query`");
    CommandOutput::capture(
        project.command(&[]).args(build_run_args(&shop)).args(["--input", "query=tea"]),
    )
    .assert_exit_code(2)
    .assert_output_contains("BROWSERFLOW_SECRET_WEBHOOK_TOKEN");
    assert_eq!(shop.request_lines(), [""; 0]);
}

#[test]
fn equivalent_rewrite_passes_verification() {
    let project = create_project();
    project.edit(FLOW, "title: steps.search.title", "title: steps.search | .title");
    project.edit(FLOW, "steps.shape.price < inputs.limit", "inputs.limit > steps.shape.price");
    project.edit(
        FLOW,
        "  - id: notify",
        "  # A comment.\n  - id: check\n    assert: steps.shape.price > 0\n  - id: notify",
    );
    project.edit(TOOL, "title: .product h2", "title: .product > h2");
    project.write(FLOW, project.read(FLOW).replace('\n', "\r\n"));
    assert_eq!(verify_journal(&project, JOURNAL).assert_success().combined_output(), "");
}

#[test]
fn each_edit_fails_at_its_step_with_location_and_both_values() {
    let edits: [(&str, &str, &str, &[&str]); 5] = [
        (
            FLOW,
            r#"("en")"#,
            r#"("en") | round"#,
            &["`shape`", "watch.yaml:17", "$.price", "79.99", "now:      80"],
        ),
        (
            TOOL,
            ".product h2",
            ".product .price",
            &["`search`", "1.2.0.yaml:19", "$.title", "Aria", "$79.99"],
        ),
        (
            FLOW,
            "price < inputs",
            "price > inputs",
            &["`notify`", "watch.yaml:19", "recorded: true", "now:      false"],
        ),
        (
            FLOW,
            "default: 100",
            "default: 50",
            &["`notify`", "watch.yaml:19", "$.limit", "recorded: 100", "now:      50"],
        ),
        (
            FLOW,
            " is now ",
            " costs ",
            &["`notify`", "watch.yaml:25", "$.json.text", "is now 79.99", "costs 79.99"],
        ),
    ];
    for (file, old, new, expected) in edits {
        let project = create_project();
        project.edit(file, old, new);
        expected
            .iter()
            .fold(verify_journal(&project, JOURNAL).assert_exit_code(1), |output, text| {
                output.assert_output_contains(text)
            });
    }
}

#[test]
fn corrupt_or_unsupported_journal_and_missing_flow_are_rejected() {
    let project = create_project();
    let original = project.read(JOURNAL);
    let with_line_removed: String =
        original.split_inclusive('\n').filter(|line| !line.contains("effect_started")).collect();
    let cases = [
        (original.replace("79.99", "19.99"), "edited"),
        (with_line_removed, "edited"),
        (original.replace(r#""started_unix_ms":1"#, r#""started_unix_ms":2"#), "edited"),
        (original[..original.len() / 2].to_owned(), "is truncated"),
        (original[..original.len() - 9].to_owned(), "is truncated"),
        (original.replacen(r#""format": "#, r#""format": 9"#, 1), "newer"),
        (String::new(), "not a browserflow journal"),
    ];
    for (text, reason) in cases {
        project.write(JOURNAL, text);
        verify_journal(&project, JOURNAL).assert_exit_code(2).assert_output_contains(reason);
        project
            .run(&["replay", JOURNAL, "--rerun", "--yes"])
            .assert_exit_code(2)
            .assert_output_contains(reason);
    }
    project.write(JOURNAL, original);
    std::fs::remove_file(project.path(FLOW)).unwrap();
    verify_journal(&project, JOURNAL)
        .assert_exit_code(2)
        .assert_output_contains("missing")
        .assert_output_contains("daily-price-watch.yaml");
}

#[test]
fn demo_runs_in_empty_directory_and_leaves_no_files() {
    let sandbox = Sandbox::without_config();
    sandbox
        .run(&["demo"])
        .assert_success()
        .assert_output_contains("Aria Wireless Headphones is now 79.99")
        .assert_output_contains("now:      80");
    assert_eq!(std::fs::read_dir(sandbox.root()).unwrap().count(), 0);
    assert_eq!(std::fs::read_dir(sandbox.temp_directory()).unwrap().count(), 0);
    CommandOutput::capture(sandbox.command(&["demo"]).env("PATH", ""))
        .assert_exit_code(2)
        .assert_output_contains("chromium-headless-shell");
}

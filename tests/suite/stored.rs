//! Checks that files written by version 0.1 load without data loss in every later version.

use std::fs;

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

const SUCCEEDED_RUN_ID: &str = "20270105-192823-329ac5d";
const INTERRUPTED_RUN_ID: &str = "20270105-192823-505a8aa";
const JOURNAL: &str = "fix/orders.journal.json";

fn copy_format_1_project() -> Sandbox {
    copy_stored_project("tests/stored/1")
}

pub fn copy_stored_project(directory: &str) -> Sandbox {
    let project = Sandbox::without_config();
    project.copy_from_repository(directory);
    for entry in fs::read_dir(project.path(directory)).unwrap().map(Result::unwrap) {
        fs::rename(entry.path(), project.root().join(entry.file_name())).unwrap();
    }
    project
}

fn start_shop() -> Server {
    Server::start(|request| match request.method.as_str() {
        "GET" => Reply::json(r#"{"price":19.90,"id":7615917337495251231}"#),
        _ => Reply::json(r#"{"ok":true}"#),
    })
}

#[test]
fn stored_files_are_unchanged() {
    let bytes: Vec<u8> = copy_format_1_project()
        .list_files()
        .iter()
        .flat_map(|file| fs::read(file).unwrap())
        .collect();
    assert_eq!(
        blake3::hash(&bytes).to_hex().as_str(),
        "dfcf70cf82c579e63a176f6032bfd6bc76e5c6976baf805e2019552cbda45815"
    );
}

#[test]
fn stored_journal_finished_run_and_lock_verify() {
    let project = copy_format_1_project();
    project.run(&["compile", "--check"]).assert_success();
    for recording in [JOURNAL, SUCCEEDED_RUN_ID] {
        project.run(&["replay", recording, "--verify"]).assert_success();
        let output = project.run(&["replay", recording]).assert_success().parse_json();
        assert_eq!(output, json!([{"ok": true}, {"ok": true}, {"ok": true}]));
    }
    project
        .run(&["runs", "export", SUCCEEDED_RUN_ID, "--output", "fix/again.journal.json"])
        .assert_success();
    project.run(&["diff", JOURNAL, "fix/again.journal.json"]).assert_success();
    let exported = project.read("fix/again.journal.json");
    assert!(
        exported
            .contains("blake3:02a59aaa41a682731c6de4333d26b7e4cecd8f28deecc6e4251ce6b48a1a72a0"),
        "{exported}"
    );
    project.edit("flows/tools/quote@1.0.0.yaml", ".price", ".id");
    project
        .run(&["compile", "--check"])
        .assert_exit_code(2)
        .assert_output_contains("browserflow.lock");
}

#[test]
fn interrupted_run_resumes_without_repeating_its_write() {
    let shop = start_shop();
    let project = copy_format_1_project()
        .env("http_proxy", &shop.url)
        .env("BROWSERFLOW_SECRET_TOKEN", "a-newer-token");
    project
        .run(&["runs", "list"])
        .assert_success()
        .assert_output_contains("interrupted")
        .assert_output_contains("succeeded");
    project.run(&["resume", INTERRUPTED_RUN_ID]).assert_success();
    let remaining_requests = ["lamp", "mug"].map(|item| {
        [
            format!("GET http://shop.test/quote/{item}"),
            format!("POST http://shop.test/orders/{item}"),
        ]
    });
    assert_eq!(shop.request_lines(), remaining_requests.concat());
    assert_eq!(project.read("out/orders.csv"), "item,price\nkettle,19.90\nlamp,19.90\nmug,19.90\n");
    project.run(&["replay", INTERRUPTED_RUN_ID, "--verify"]).assert_success();
}

#[test]
fn stored_snapshot_replays_every_exchange() {
    let (project, shop) = (copy_format_1_project(), start_shop());
    let check = ["traffic", "check", "-s", "traffic.jsonl", "-t", &shop.url, "--allow-writes", "*"];
    let report =
        project.run(&[&check[..], &["--format", "json"]].concat()).assert_success().parse_json();
    assert_eq!((&report["total"], &report["unchanged"]), (&json!(2), &json!(2)));
    assert!(shop.requests().pop().unwrap().body_text().starts_with(r#"{"price":19.90,"#));
}

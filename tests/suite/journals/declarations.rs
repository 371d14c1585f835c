//! Tests edits to declarations that do not appear in any request.

use crate::support::{Reply, Sandbox, Server};

const FLOW: &str = "flows/flow.yaml";

fn create_recorded_project() -> Sandbox {
    let server = Server::start(|_| Reply::text("ok"));
    let project = Sandbox::new().env("STAGING_KEY", "a-key-for-staging");
    let flow = "name: pay
secrets: {key: {env: STAGING_KEY, hosts: [127.0.0.1]}}
steps:
  - id: each
    for_each:
      over: '[1, 2]'
      steps:
        - {id: pay, http.post: {url: 'URL', auth: {bearer: '${{ secrets.key }}'}}}";
    project.record(&flow.replace("URL", &server.url), &[]).assert_success();
    project
}

#[test]
fn changed_idempotent_login_or_secret_declaration_fails_until_updated() {
    for (old, new, expected_path) in [
        ("id: pay,", "id: pay, idempotent: true,", "$.idempotent"),
        ("id: pay,", "id: pay, login: true,", "$.login"),
        (", hosts: [127.0.0.1]", "", "$.secrets.key.hosts"),
        ("STAGING_KEY", "LIVE_KEY", "$.secrets.key.env"),
    ] {
        let project = create_recorded_project();
        project.edit(FLOW, old, new);
        project
            .verify()
            .assert_exit_code(1)
            .assert_output_contains(expected_path)
            .assert_output_contains("--update");
        project
            .run(&["replay", "fix", "--update"])
            .assert_success()
            .assert_output_contains(expected_path);
        project.verify().assert_success();
    }
}

#[test]
fn changed_timeout_passes_verification() {
    let project = create_recorded_project();
    project.edit(FLOW, "id: pay,", "id: pay, timeout: 1m,");
    project.verify().assert_success();
}

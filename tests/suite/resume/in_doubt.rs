//! Tests in-doubt, idempotent and rejected writes, dry runs, reruns and write confirmation.

use serde_json::json;

use crate::support::{Reply, Sandbox, Server};

fn build_payment_flow(server: &Server, keys: &str) -> String {
    format!(
        "name: pay
steps:
  - {{id: quote, http.get: '{0}/quote'}}
  - {{id: pay, http.post: '{0}/pay', {keys}}}
  - {{id: receipt, http.post: '{0}/receipt'}}
output: steps.pay",
        server.url
    )
}

fn start_server_failing_once(first_reply: Reply) -> Server {
    Server::with_replies("/pay", vec![first_reply])
}

#[test]
fn in_doubt_write_is_not_retried_caught_or_resumed_without_flag() {
    let slow = Reply::json("{}").with_delay(std::time::Duration::from_secs(60));
    let redirect = Reply::text("").status(303).header("location", "/missing");
    for (first_reply, code) in [
        (Reply::text("").status(502), "http_status"),
        (Reply::close_connection(), "connection_closed"),
        (slow, "response_timeout"),
        (redirect, "http_status"),
    ] {
        let (server, project) = (start_server_failing_once(first_reply), Sandbox::new());
        let flow = build_payment_flow(
            &server,
            "on_error: continue, timeout: 3s, retry: {attempts: 3, backoff: 1ms}",
        );
        project
            .record(&flow, &[])
            .assert_run_fails(3, code)
            .assert_output_contains("in doubt")
            .assert_output_contains("--retry pay")
            .assert_output_contains("--assume-done pay");
        project.verify().assert_success();
        project.resume_last_run(&[]).assert_exit_code(3).assert_output_contains("pay  POST");
        assert_eq!(
            server
                .request_lines()
                .iter()
                .filter(|line| line.starts_with("POST"))
                .collect::<Vec<_>>(),
            ["POST /pay"]
        );
    }
}

#[test]
fn retry_flag_resends_write_and_completes_journal() {
    let (server, project) = (start_server_failing_once(Reply::close_connection()), Sandbox::new());
    project
        .record(&build_payment_flow(&server, "timeout: 30s"), &[])
        .assert_run_fails(3, "connection_closed");
    project
        .resume_last_run(&["--retry", "quote"])
        .assert_exit_code(2)
        .assert_output_contains("in doubt: `pay`");
    project.resume_last_run(&["--retry", "pay", "--assume-done", "pay"]).assert_exit_code(2);
    assert_eq!(
        project.resume_last_run(&["--retry", "pay"]).assert_success().parse_json()["status"],
        200
    );
    assert_eq!(
        project
            .resume_last_run(&[])
            .assert_success()
            .assert_output_contains("already succeeded")
            .parse_json()["status"],
        200
    );
    assert_eq!(server.request_lines(), ["GET /quote", "POST /pay", "POST /pay", "POST /receipt"]);
    assert_eq!(
        project.run(&["replay", "fix/flow.journal.json"]).assert_success().parse_json()["status"],
        200
    );
}

#[test]
fn assumed_write_is_not_sent_and_output_has_only_assumed_key() {
    let (server, project) = (start_server_failing_once(Reply::close_connection()), Sandbox::new());
    let flow = build_payment_flow(&server, "timeout: 30s");
    project
        .record(&flow.replace("output: steps.pay", "output: steps.pay.body"), &[])
        .assert_run_fails(3, "connection_closed");
    project
        .resume_last_run(&["--assume-done", "pay"])
        .assert_run_fails(1, "assumed_output_read")
        .assert_output_contains("assumed");
    project.write("flows/flow.yaml", flow);
    assert_eq!(
        project.resume_last_run(&["--flow", "flows/flow.yaml"]).assert_success().parse_json(),
        json!({"assumed": true})
    );
    assert_eq!(server.request_lines(), ["GET /quote", "POST /pay", "POST /receipt"]);
    project.verify().assert_success();
}

#[test]
fn idempotent_write_is_resent_with_same_key() {
    let (server, project) = (
        Server::with_replies("/pay", vec![Reply::close_connection(), Reply::text("").status(503)]),
        Sandbox::new(),
    );
    project
        .record(
            &build_payment_flow(&server, "idempotent: true, retry: {attempts: 2, backoff: 1ms}"),
            &[],
        )
        .assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_success();
    let keys: Vec<_> = server
        .requests()
        .iter()
        .filter_map(|request| request.headers.get("idempotency-key").map(str::to_owned))
        .collect();
    assert_eq!(keys, vec![keys[0].clone(); 3]);
}

#[test]
fn rejected_write_is_resent_by_resume_and_retried_only_on_429() {
    let rejections = vec![
        Reply::text("").status(429).header("retry-after", "1"),
        Reply::text("no such card").status(402),
    ];
    let (server, project) = (Server::with_replies("/pay", rejections), Sandbox::new());
    project
        .record(&build_payment_flow(&server, "retry: {attempts: 5, backoff: 1ms}"), &[])
        .assert_run_fails(1, "http_status")
        .assert_output_contains("pay in 1.0 s")
        .assert_output_contains("no such card");
    assert_eq!(server.request_lines(), ["GET /quote", "POST /pay", "POST /pay"]);
    project.resume_last_run(&[]).assert_success();
    assert_eq!(server.request_lines()[3..], ["POST /pay", "POST /receipt"]);
    project.verify().assert_success();
}

#[test]
fn resume_does_not_repeat_tolerated_failure() {
    let server = Server::with_replies(
        "/pay",
        vec![Reply::text("").status(404), Reply::text("").status(400)],
    );
    let project = Sandbox::new();
    let flow = build_payment_flow(&server, "on_error: continue").replace("/receipt", "/pay");
    project.record(&flow, &[]).assert_run_fails(1, "http_status");
    let output =
        project.resume_last_run(&[]).assert_success().assert_output_contains("1 tolerated failure");
    assert_eq!(output.parse_json()["error"]["kind"], "status");
    assert_eq!(server.request_lines().len(), 4);
}

#[test]
fn dry_run_prints_first_write_and_cannot_be_resumed() {
    let (server, project) = (
        Server::with_replies("/pay", vec![]),
        Sandbox::new().env("BROWSERFLOW_SECRET_KEY", "k-123456789"),
    );
    let flow = format!(
        "name: pay\nsecrets: {{key: {{}}}}\nsteps:\n  - {{id: quote, http.get: '{0}/quote'}}\n  \
         - {{id: pay, http.post: {{url: '{0}/pay', json: {{cents: 250, key: '${{{{ secrets.key }}}}'}}}}}}",
        server.url
    );
    project.write("flows/flow.yaml", flow);
    let output = project
        .run(&["run", "flows/flow.yaml", "--dry-run"])
        .assert_success()
        .assert_output_contains(r#""cents": 250"#)
        .assert_output_contains("{secret:key}");
    assert_eq!(
        (output.stdout.as_str(), server.request_lines()),
        ("", vec!["GET /quote".to_owned()])
    );
    project.resume_last_run(&[]).assert_exit_code(2).assert_output_contains("dry run");
    project
        .run(&["replay", &project.get_last_run_id(), "--verify"])
        .assert_exit_code(2)
        .assert_output_contains("dry run");
}

#[test]
fn rerun_serves_reads_from_journal_and_resends_writes() {
    let (server, project) = (Server::with_replies("/pay", vec![]), Sandbox::new());
    project.record(&build_payment_flow(&server, "timeout: 30s"), &[]).assert_success();
    let first_run_id = project.get_last_run_id();
    project.run(&["replay", "fix", "--rerun"]).assert_exit_code(2).assert_output_contains("--yes");
    project.run(&["replay", "fix", "--rerun", "--yes"]).assert_success();
    assert_eq!(server.request_lines()[3..], ["POST /pay", "POST /receipt"]);
    assert_ne!(project.get_last_run_id(), first_run_id);
    project.run(&["replay", &project.get_last_run_id(), "--verify"]).assert_success();

    project.edit("flows/flow.yaml", "/quote", "/other");
    project
        .run(&["replay", "fix", "--rerun", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("a read that the journal lacks");
    assert_eq!(server.request_lines().len(), 5);
}

#[test]
fn first_write_requires_confirmation_in_terminal() {
    let (server, project) = (Server::with_replies("/pay", vec![]), Sandbox::new());
    project.write("flows/flow.yaml", build_payment_flow(&server, "timeout: 30s"));
    project
        .run_in_terminal(&["run", "flows/flow.yaml"], "n\n")
        .assert_exit_code(130)
        .assert_output_contains("about to write: POST");
    assert_eq!(server.request_lines(), ["GET /quote"]);
    let output =
        project.run_in_terminal(&["resume", &project.get_last_run_id()], "y\n").assert_success();
    assert_eq!((output.stdout.matches("[y/N]").count(), server.request_lines().len()), (1, 3));
    project
        .run_in_terminal(&["run", "flows/flow.yaml", "--yes"], "")
        .assert_success()
        .assert_output_excludes("[y/N]");
}

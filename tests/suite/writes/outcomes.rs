//! Tests which write failures may be retried or tolerated.

use super::*;

fn respond_with(status: u16) -> Reply {
    Reply::json(r#"{"id":7}"#).status(status)
}

#[test]
fn status_408_leaves_write_in_doubt_unless_idempotent() {
    for (keys, exit_code, request_count) in [("", 3, 1), ("idempotent: true,", 0, 2)] {
        let server = Server::with_replies("/refund", vec![respond_with(408)]);
        let retry = "retry: {attempts: 4, backoff: 1ms}";
        let step = format!("- {{id: a, {keys} {retry}, http.patch: '{}/refund'}}", server.url);
        Sandbox::new()
            .record_steps(&step)
            .assert_run_result(exit_code, (exit_code != 0).then_some("http_status"));
        assert_eq!(server.request_lines().len(), request_count);
    }
}

#[test]
fn idempotency_key_changes_only_if_request_changes_after_definite_failure() {
    let replies = [422, 422, 422, 503, 503].map(respond_with).to_vec();
    let (server, project) = (Server::with_replies("/refund", replies), Sandbox::new());
    let call = format!("{{url: '{}/refund', json: {{cents: 0}}}}", server.url);
    project
        .record_steps(&format!("- {{id: a, idempotent: true, http.post: {call}}}"))
        .assert_run_fails(1, "http_status");
    let resume_with = |old, new, flags: &[&str]| {
        project.edit("flows/flow.yaml", old, new);
        project.resume_last_run(&[&["--flow", "flows/flow.yaml"], flags].concat())
    };
    project.resume_last_run(&[]).assert_run_fails(1, "http_status");
    resume_with("cents: 0", "cents: 1", &[]).assert_run_fails(1, "http_status");
    resume_with("cents: 1", "cents: 0", &[]).assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_run_fails(1, "http_status");
    resume_with("cents: 0", "cents: 2", &["--retry", "a"]).assert_success();
    let requests = server.requests();
    let keys: Vec<_> =
        requests.iter().map(|it| it.headers.get("idempotency-key").unwrap()).collect();
    let first_uses: Vec<_> = keys.iter().map(|key| keys.iter().position(|it| it == key)).collect();
    assert_eq!(first_uses, [0, 0, 2, 3, 3, 3].map(Some));
}

#[test]
fn reading_assumed_output_cannot_be_tolerated() {
    for (loop_keys, step_keys, each_keys) in [
        ("max_failures: 9,", "", ""),
        ("", "on_error: continue,", ""),
        ("parallel: 2,", "", "on_error: continue,"),
    ] {
        let server = Server::with_replies("/invoices/b", vec![respond_with(502)]);
        let project = Sandbox::new();
        let steps = format!(
            "- {{id: each, {each_keys} for_each: {{over: '[\"a\", \"b\"]', {loop_keys} steps: [
    {{id: create, http.post: '{0}/invoices/${{{{ item }}}}'}},
    {{id: send, {step_keys} http.post: '{0}/send/${{{{ item }}}}/${{{{ steps.create.status }}}}'}}]}}}}",
            server.url
        );
        project.record_steps(&steps).assert_run_fails(3, "http_status");
        project
            .resume_last_run(&["--assume-done", "each[1]/create"])
            .assert_run_fails(1, "assumed_output_read")
            .assert_output_contains("each[1]/send");
        project.verify().assert_success();
        let guarded = "if steps.create.assumed? then 200 else steps.create.status end";
        project.edit("flows/flow.yaml", "steps.create.status", guarded);
        project.resume_last_run(&["--flow", "flows/flow.yaml"]).assert_success();
        assert_eq!(server.request_lines().pop().unwrap(), "POST /send/b/200");
    }
}

#[test]
fn resumed_run_summary_lists_earlier_tolerated_failures() {
    let (server, project) =
        (Server::with_replies("/report", vec![respond_with(400)]), Sandbox::new());
    let steps = "- {id: optional, on_error: continue, http.get: $SITE/missing}
- {id: rows, for_each: {over: [1, 0], max_failures: 1, steps: [{id: check, assert: item > 0}]}}
- {id: report, http.put: $SITE/report}";
    project.record_steps(&steps.replace("$SITE", &server.url)).assert_run_fails(1, "http_status");
    let stderr = project.resume_last_run(&[]).assert_success().stderr;
    let (_, summary) = stderr.split_once("2 tolerated failures").unwrap();
    assert!(summary.contains("optional: GET") && summary.contains("rows[1]/check"), "{summary}");
}

#[test]
fn login_without_response_is_retried_and_never_in_doubt() {
    let server =
        Server::with_replies("/session", vec![Reply::close_connection(), respond_with(500)]);
    let project = Sandbox::new();
    let retry = "retry: {attempts: 2, backoff: 1ms}";
    let step = format!("- {{id: a, login: true, {retry}, http.post: '{}/session'}}", server.url);
    project.record_steps(&step).assert_run_fails(1, "http_status");
    project.resume_last_run(&[]).assert_success();
    assert_eq!(server.request_lines().len(), 3);
}

#[test]
fn file_body_is_sent_unmodified_and_journaled() {
    let (server, project) = (Server::with_replies("/", vec![]), Sandbox::new());
    let bytes = [&b"%PDF-1.7\r\n\xe2\xe3\xcf\xd3\0"[..], &Vec::from_iter((0..=255).rev())].concat();
    project.write("scans/invoice.pdf", &bytes);
    let steps = "- {id: a, http.post: {url: $SITE/, body: {file: scans/invoice.pdf}}}
- {id: b, http.put: {url: $SITE/, headers: {content-type: x/y}, body: {file: scans/invoice.pdf}}}";
    project.record_steps(&steps.replace("$SITE", &server.url)).assert_success();
    std::fs::remove_file(project.path("scans/invoice.pdf")).unwrap();
    project.verify().assert_success();
    project.run(&["replay", "fix", "--rerun", "--yes"]).assert_success();
    let requests = server.requests();
    let sent: Vec<_> =
        requests.iter().map(|it| (it.headers.get("content-type").unwrap(), &*it.body)).collect();
    assert_eq!(sent, [("application/pdf", &*bytes), ("x/y", &*bytes)].repeat(2));
}

//! Tests `traffic accept`.

use super::*;

fn run_accept(sandbox: &Sandbox) -> CommandOutput {
    sandbox.run(&["traffic", "accept", "new.jsonl", "--baseline", "old.jsonl"])
}

#[test]
fn responses_and_calls_are_accepted_and_requests_never_change() {
    let new = [
        build_json_sample(r#"{"n":9007199254740993}"#).with_request_line("GET /carried/2"),
        build_sample_with_calls(&[build_charge_call(2)]),
    ];
    let sandbox = create_project(
        &[build_json_sample("1"), build_sample_with_calls(&[build_charge_call(1)])],
        &new,
    );
    sandbox.edit("old.jsonl", r#""path":"/a""#, r#""path": "/a", "theirs":1.0"#);
    run_accept(&sandbox).assert_success().assert_output_contains("updated 2 of 2");
    run_diff(&sandbox, &[]).assert_success();
    let baseline = sandbox.read("old.jsonl");
    assert!(
        baseline.contains(r#""path": "/a", "theirs":1.0"#) && !baseline.contains("carried"),
        "{baseline}"
    );
}

#[test]
fn baseline_is_unchanged_where_candidate_has_no_usable_response() {
    let unrecorded = build_sample_with_unrecorded_call();
    let old = vec![build_json_sample("1"); 5];
    let sandbox = create_project(
        &old,
        &[
            build_json_sample("2"),
            build_json_sample("2").into_skipped(),
            build_json_sample("2").with_status(0),
            unrecorded,
        ],
    );
    run_accept(&sandbox)
        .assert_success()
        .assert_output_contains("updated 1 of 5")
        .assert_output_contains("kept 4")
        .assert_output_contains("1 skipped, 1 failed, 1 absent, 1 with a call");
    assert!(sandbox.read("old.jsonl").lines().skip(1).eq(serialize_snapshot(&old).lines().skip(1)));
}

#[test]
fn partial_failure_leaves_baseline_and_directory_unchanged() {
    let old = vec![build_json_sample("1"); 2000];
    let sandbox = create_project(&old, &vec![build_json_sample("2"); 2000]);
    sandbox.edit("new.jsonl", r#""id":"r1999","#, r#""id":"r1999",,"#);
    let files = sandbox.list_files();
    run_accept(&sandbox).assert_exit_code(2).assert_output_contains("new.jsonl, line 2000");
    sandbox.write("new.jsonl", "");
    run_accept(&sandbox).assert_exit_code(2).assert_output_contains("nothing to accept");
    assert_eq!(
        (sandbox.read("old.jsonl"), sandbox.list_files()),
        (serialize_snapshot(&old), files)
    );
}

#[test]
fn candidate_secrets_are_redacted_in_baseline() {
    let sandbox = create_project(
        &[build_json_sample("1")],
        &[build_json_sample(r#"{"apiKey":"k3y-value-9999"}"#)],
    );
    run_accept(&sandbox).assert_success();
    assert!(sandbox.read("old.jsonl").contains(r#"{"apiKey":"[REDACTED]"}"#));
}

#[test]
fn original_response_is_retained_if_later_requests_use_its_id() {
    let build_pass = |id: u32| {
        [
            build_json_sample(format!(r#"{{"id":{id}}}"#)),
            build_json_sample(id + 1).with_request_line("GET /orders/9812"),
        ]
    };
    let sandbox = create_project(&build_pass(9812), &[]);
    for id in [57, 58] {
        sandbox.write("new.jsonl", serialize_snapshot(&build_pass(id)));
        run_accept(&sandbox).assert_success();
        run_diff(&sandbox, &[]).assert_success();
        let baseline = sandbox.read("old.jsonl");
        let lines = baseline.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let [created, read] = &lines.collect::<Vec<_>>()[..] else {
            panic!("expected two exchanges")
        };
        assert_eq!(created["first_response"]["body"], json!({"json": {"id": 9812}}));
        assert!(read.get("first_response").is_none());
    }
}

#[test]
fn rejection_caused_by_missing_credential_is_not_accepted() {
    for status in [401, 302, 422] {
        let rejection =
            |unfilled| build_json_sample("0").with_status(status).with_field("unfilled", unfilled);
        let sandbox = create_project(
            &[build_json_sample("1"), build_json_sample("1")],
            &[rejection(true), rejection(false)],
        );
        run_accept(&sandbox)
            .assert_success()
            .assert_output_contains("updated 1 of 2")
            .assert_output_contains("1 rejected");
        assert_eq!(get_counts(&run_json_diff(&sandbox)), [1, 1, 0, 0, 0]);
    }
}

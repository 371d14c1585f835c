//! Tests verdicts and exit codes.

use super::*;

#[test]
fn no_verified_requests_exits_2_and_prints_report() {
    let failed = || build_json_sample("1").with_status(0);
    for (old, new) in [
        (vec![], vec![]),
        (vec![build_json_sample("1")], vec![build_json_sample("1").into_skipped()]),
        (vec![failed()], vec![failed()]),
    ] {
        let sandbox = create_project(&old, &new);
        assert_eq!(run_json_diff(&sandbox)["verdict"], "unverified");
        let output = run_diff(&sandbox, &[])
            .assert_exit_code(2)
            .assert_output_contains("Nothing was verified");
        assert!(output.stdout.starts_with("NOT VERIFIED"), "{}", output.stdout);
    }
}

#[test]
fn over_half_not_reproduced_is_an_error_unless_there_is_a_regression() {
    let (ok, failed) = (|| build_json_sample("1"), || build_json_sample("1").with_status(0));
    run_diff(&create_project(&[ok(), failed()], &[ok(), ok()]), &[])
        .assert_success()
        .assert_output_contains("1 not reproduced");
    run_diff(&create_project(&[ok(), failed(), failed()], &[ok(), ok(), ok()]), &[])
        .assert_exit_code(2)
        .assert_output_contains("2 of 3 replayed");
    run_diff(
        &create_project(&[ok(), failed(), failed()], &[build_json_sample("2"), ok(), ok()]),
        &[],
    )
    .assert_exit_code(1);
}

#[test]
fn expect_does_not_suppress_missing_request_or_response() {
    let samples = [build_json_sample("1"), build_json_sample("1")];
    run_diff(&create_project(&samples, &samples[..1]), &["--expect", "*"])
        .assert_exit_code(1)
        .assert_output_contains("1 missing");
    let connection_refused = build_body_sample("text/plain", "connection refused").with_status(0);
    let sandbox = create_project(&samples, &[build_json_sample("1"), connection_refused]);
    run_diff(&sandbox, &["--expect", "*"])
        .assert_exit_code(1)
        .assert_output_contains("200 -> connection refused");
    assert_eq!(format_groups(&run_json_diff(&sandbox)), ["breaking status_changed status"]);
}

#[test]
fn status_change_from_success_to_error_is_breaking() {
    for (old, new, severity) in [
        (200, 500, "breaking"),
        (302, 404, "breaking"),
        (200, 201, "behavior"),
        (500, 200, "behavior"),
    ] {
        assert_eq!(
            format_groups(&diff_samples(
                build_json_sample("1").with_status(old),
                build_json_sample("1").with_status(new)
            )),
            [format!("{severity} status_changed status")]
        );
    }
}

#[test]
fn expected_field_does_not_suppress_other_changes_in_endpoint() {
    let old = build_json_sample(r#"{"items":[{"price":1}],"status":"a"}"#)
        .with_request_line("GET /shops/7/catalog");
    let new = build_json_sample(r#"{"items":[{"price":2}],"status":"b","currency":"EUR"}"#)
        .with_status(201);
    let sandbox = create_project(&[old], &[new]);
    let run_with_expected = |fields: &[&str]| {
        let flags: Vec<_> = fields
            .iter()
            .map(|expected_field| format!("--expect=GET /shops/*/catalog {expected_field}"))
            .collect();
        run_diff(&sandbox, &flags.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let all_fields = ["$.currency", "$.items[*].price", "status", "$.status"];
    run_with_expected(&all_fields)
        .assert_success()
        .assert_output_contains("~ GET /shops/{id}/catalog")
        .assert_output_contains("INTENDED");
    for omitted in all_fields {
        let rest: Vec<_> = all_fields.into_iter().filter(|field| *field != omitted).collect();
        run_with_expected(&rest)
            .assert_exit_code(1)
            .assert_output_contains("x GET /shops/{id}/catalog");
    }
    run_with_expected(&["body", "status"]).assert_success();
    sandbox.write("browserflow.toml", "[diff]\nexpect = ['/shops/** $.items', '* currency']");
    run_with_expected(&["status", "$.status"]).assert_success();
}

#[test]
fn expected_response_field_does_not_suppress_outbound_call_change() {
    let sandbox = create_project(
        &[build_sample_with_calls(&[build_charge_call(1)])],
        &[build_sample_with_calls(&[build_charge_call(2)])],
    );
    run_diff(&sandbox, &["--expect", "GET /a $.amount"]).assert_exit_code(1);
    run_diff(&sandbox, &["--expect", "GET /a outbound[POST pay.test/charges] $.amount"])
        .assert_success();
}

#[test]
fn ignore_matches_names_at_any_depth_and_paths_from_root() {
    let build_sample = |n: u32| {
        build_json_sample(format!(
            r#"{{"t":{n},"a":{{"t":{n},"b":{n}}},"l":[{{"b":{n}}}],"x.y":{n}}}"#
        ))
    };
    let sandbox = create_project(&[build_sample(1)], &[build_sample(2)]);
    for (ignore, expected) in [
        ("'t'", r#"$.a.b $.l[*].b $["x.y"]"#),
        ("'$.t', 'l[*].b'", r#"$.a.b $.a.t $["x.y"]"#),
        (r#"'a', '$["x.y"]', '$.b'"#, "$.l[*].b $.t"),
        ("'a.*', '$..b', 'x*'", "$.t"),
    ] {
        sandbox.write("browserflow.toml", format!("[diff]\nignore = [{ignore}]"));
        let report = run_json_diff(&sandbox);
        let patterns: Vec<_> =
            iter_groups(&report).map(|group| group["pattern"].as_str().unwrap()).collect();
        assert_eq!(patterns.join(" "), expected, "{ignore}");
    }
}

#[test]
fn ignoring_status_field_still_compares_status_code() {
    let sandbox = create_project(
        &[build_json_sample(r#"{"status":1}"#)],
        &[build_json_sample(r#"{"status":2}"#).with_status(500)],
    );
    sandbox.write("browserflow.toml", "[diff]\nignore = ['status']");
    assert_eq!(format_groups(&run_json_diff(&sandbox)), ["breaking status_changed status"]);
}

#[test]
fn invalid_patterns_and_settings_are_reported() {
    let sandbox = create_project(&[build_json_sample("1")], &[build_json_sample("1")]);
    run_diff(&sandbox, &["--expect", "GET products"])
        .assert_exit_code(2)
        .assert_output_contains("must start with `/`");
    run_diff(&sandbox, &["--expect", "GET /a $.b[x"])
        .assert_exit_code(2)
        .assert_output_contains("`$.b[x` is not a field");
    sandbox.write("browserflow.toml", "[diff]\nignore = ['']");
    run_diff(&sandbox, &[])
        .assert_exit_code(2)
        .assert_output_contains("line 2")
        .assert_output_contains("is not a field");
    sandbox.write("browserflow.toml", "[diff]\nignored = []");
    run_diff(&sandbox, &[]).assert_exit_code(2).assert_output_contains("unknown field `ignored`");
}

#[test]
fn change_is_counted_once_per_request() {
    let build_sample =
        |n: u32| build_json_sample(format!(r#"{{"l":[{n},{n}],"by_id":{{"17":{n},"18":{n}}}}}"#));
    let report = run_json_diff(&create_project(
        &[build_sample(1), build_sample(1), build_sample(1)],
        &[build_sample(2), build_sample(1), build_sample(3)],
    ));
    assert_eq!(
        format_groups(&report),
        ["behavior value_changed $.by_id.*", "behavior value_changed $.l[*]"]
    );
    assert!(iter_groups(&report).all(|group| group["count"] == 2));
}

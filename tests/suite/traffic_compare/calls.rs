//! Tests the comparison of each build's outbound calls.

use super::*;

#[test]
fn outbound_requests_are_compared_by_field() {
    let expected = ["behavior value_changed outbound[POST pay.test/charges] $.amount"];
    assert_eq!(
        format_groups(&diff_samples(
            build_sample_with_calls(&[build_charge_call(5)]),
            build_sample_with_calls(&[build_charge_call(500)])
        )),
        expected
    );
    let form = |text| {
        build_sample_with_calls(&[build_call(
            "https://pay.test/charges",
            build_body_sample("application/x-www-form-urlencoded", text),
        )])
    };
    assert_eq!(
        format_groups(&diff_samples(form("amount=5&to=a+b"), form("to=a%20b&amount=6"))),
        expected
    );
    let with_url = |url| build_sample_with_calls(&[build_call(url, build_json_sample("1"))]);
    assert_eq!(
        format_groups(&diff_samples(
            with_url("http://h/c/1?a=1&b=2"),
            with_url("http://h/c/1?b=2&a=1")
        )),
        NO_CHANGES
    );
    for other in ["http://h/c/1?a=1&b=3", "http://h/c/2?a=1&b=2"] {
        let report = diff_samples(with_url("http://h/c/1?a=1&b=2"), with_url(other));
        assert_eq!(format_groups(&report), ["behavior value_changed outbound[POST h/c/{id}] url"]);
    }
}

#[test]
fn added_removed_and_duplicated_calls_are_reported_but_order_is_ignored() {
    let diff_calls = |old: &[Value], new: &[Value]| {
        format_groups(&diff_samples(build_sample_with_calls(old), build_sample_with_calls(new)))
    };
    assert_eq!(
        diff_calls(
            &[build_charge_call(1), build_charge_call(2)],
            &[build_charge_call(2), build_charge_call(1)]
        ),
        NO_CHANGES
    );
    assert_eq!(
        diff_calls(&[build_charge_call(1)], &[]),
        ["behavior call_removed outbound[POST pay.test/charges]"]
    );
    assert_eq!(
        diff_calls(&[build_charge_call(1)], &[build_charge_call(1), build_charge_call(1)]),
        ["behavior call_added outbound[POST pay.test/charges]"]
    );
    let unrecorded = build_sample_with_unrecorded_call();
    for old in [
        build_sample_with_calls(&[]),
        build_sample_with_calls(&[build_charge_call(1)]),
        build_json_sample("1"),
    ] {
        assert_eq!(
            format_groups(&diff_samples(old, unrecorded.clone())),
            ["breaking call_added outbound[POST pay.test/charges]"]
        );
    }
    assert_eq!(
        format_groups(&diff_samples(
            build_json_sample("1"),
            build_sample_with_calls(&[build_charge_call(1)])
        )),
        NO_CHANGES
    );
}

#[test]
fn secrets_in_calls_are_masked_in_report() {
    let outbound_call = build_call(
        "https://pay.test/c?api_key=k3y-value-9999",
        build_json_sample(r#"{"card_number":"4242424242424242"}"#),
    );
    let output = run_diff(
        &create_project(
            &[build_sample_with_calls(&[])],
            &[build_sample_with_calls(&[outbound_call])],
        ),
        &["--format", "json"],
    );
    output
        .assert_exit_code(1)
        .assert_output_contains("REDACTED")
        .assert_output_excludes("k3y-value")
        .assert_output_excludes("42424242");
}

#[test]
fn changed_content_type_and_removed_credential_or_idempotency_key_are_reported() {
    let sample = |content_type, headers: &[(&str, &str)]| {
        let sample = headers
            .iter()
            .fold(build_body_sample(content_type, "1"), |builder, (header_name, header_value)| {
                builder.with_header(header_name, header_value)
            });
        build_sample_with_calls(&[build_call("http://h/c", sample)])
    };
    let old = || sample("text/plain", &[("authorization", "a"), ("idempotency-key", "1")]);
    let other_values = [("authorization", "b"), ("idempotency-key", "2"), ("user-agent", "new")];
    assert_eq!(
        format_groups(&diff_samples(old(), sample("text/plain", &other_values))),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(old(), sample("text/csv", &[]))),
        ["authorization", "content-type", "idempotency-key"]
            .map(|name| format!("behavior header_changed outbound[POST h/c] header.{name}"))
    );
}

#[test]
fn uncaptured_calls_are_reported() {
    const NOTE: &str = "were not captured";
    run_diff(
        &create_project(
            &[build_sample_with_calls(&[build_charge_call(1)])],
            &[build_json_sample("1")],
        ),
        &[],
    )
    .assert_output_contains(NOTE);
    run_diff(&create_project(&[build_sample_with_calls(&[])], &[build_json_sample("1")]), &[])
        .assert_output_excludes(NOTE);
}

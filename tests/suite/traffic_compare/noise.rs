//! Tests which differences are classified as noise and which are reported.

use std::sync::atomic::{AtomicU32, Ordering};

use super::*;
use crate::support::{Reply, Server};

#[test]
fn generated_values_with_same_format_are_noise_against_recording() {
    let diff_values = |old: &str, new: &str| {
        format_groups(&diff_samples(
            build_json_sample(json!({"v": old})),
            build_json_sample(json!({"v": new})),
        ))
    };
    for (old, new) in [
        (UUIDS[0], UUIDS[1]),
        ("01ARZ3NDEKTSV4RRFFQ69G5FAV", "01BX5ZZKBKACTAV9WEVGEMMVRZ"),
        ("2026-01-01T10:00:00.12Z", "2026-03-04T11:22:33.456Z"),
        ("2026-01-01 10:00:00+01:00", "2026-07-01 10:00:00+02:00"),
        ("made Mon, 05 Jan 2026 10:00:00 GMT", "made Tue, 03 Feb 2026 11:00:00 GMT"),
        (&format!("/carts/{}/pay", UUIDS[0]), &format!("/carts/{}/pay", UUIDS[1])),
    ] {
        assert_eq!(diff_values(old, new), NO_CHANGES, "{old}");
    }
    for (old, new) in [
        ("2026-01-01", "2026-01-02"),
        ("2026-01-01T10:00:00Z", "2026-01-01 10:00:00"),
        ("2026-01-01T10:00:00Z", "2026-01-01T17:00:00+07:00"),
        ("2026-01-01T10:00:00Z", "1970-01-01T00:00:00Z"),
        (UUIDS[0], "00000000-0000-0000-0000-000000000000"),
        (UUIDS[0], &UUIDS[1].to_uppercase()),
        (UUIDS[0], "01ARZ3NDEKTSV4RRFFQ69G5FAV"),
        (&format!("/carts/{}/pay", UUIDS[0]), &format!("/carts/{}/fail", UUIDS[1])),
    ] {
        assert_eq!(diff_values(old, new), ["behavior value_changed $.v"], "{old} {new}");
    }
}

#[test]
fn auto_noise_can_be_disabled() {
    let sandbox = create_project(
        &[build_json_sample(json!(UUIDS[0]))],
        &[build_json_sample(json!(UUIDS[1]))],
    );
    run_diff(&sandbox, &[]).assert_success();
    sandbox.write("browserflow.toml", "[diff]\nauto_noise = false");
    run_diff(&sandbox, &[]).assert_exit_code(1);
}

#[test]
fn mask_only_in_candidate_is_change_unless_baseline_value_is_unmasked_secret() {
    let note = |text: &str| build_json_sample(json!({"note": text}));
    for old in [note("none"), build_json_sample(r#"{"note":5}"#)] {
        assert_eq!(format_groups(&diff_samples(old, note("[REDACTED]"))).len(), 1);
    }
    assert_eq!(
        format_groups(&diff_samples(
            build_html_sample("<p>none</p>"),
            build_html_sample("<p>[REDACTED]</p>")
        ))
        .len(),
        1
    );
    let sample_builders: [fn(&str) -> Sample; 3] = [
        |secret| build_json_sample(json!({"apiKey": secret})),
        |secret| build_html_sample(format!(r#"<input name="_token" value="{secret}">"#)),
        |secret| build_json_sample("{}").with_header("location", &format!("/in?token={secret}")),
    ];
    for build_sample in sample_builders {
        assert_eq!(
            format_groups(&diff_samples(
                build_sample("s3cretAAAA1111"),
                build_sample("[REDACTED]")
            )),
            NO_CHANGES
        );
    }
    let cookie = |header| build_json_sample("{}").with_header("set-cookie", header);
    assert_eq!(
        format_groups(&diff_samples(cookie("sid=[REDACTED]; Path=/"), cookie("[REDACTED]"))),
        NO_CHANGES
    );
}

#[test]
fn live_builds_are_compared_unmasked_with_learned_noise_and_output_is_masked() {
    static VISITS: AtomicU32 = AtomicU32::new(0);
    let start_build = |key: &'static str, price: u32| {
        Server::start(move |request| {
            let link = format!("http://{}/next", request.headers.get("host").unwrap());
            let visit = VISITS.fetch_add(1, Ordering::Relaxed);
            Reply::json(json!({"visit": visit, "link": link, "api_key": key, "price": price}))
        })
    };
    let sandbox = create_project(&[build_json_sample("{}")], &[]);
    let base = start_build("s3cretAAAA1111", 5);
    let check_target = |target: Server| {
        let check_args =
            ["traffic", "check", "-s", "old.jsonl", "--base", &base.url, "-t", &target.url];
        sandbox.run(
            &[&check_args[..], &["--format=json", "--output=r.html", "--save=new.jsonl"]].concat(),
        )
    };
    assert_eq!(
        check_target(start_build("s3cretAAAA1111", 5)).assert_success().parse_json()["noise"],
        json!(["GET /a $.visit"])
    );
    let report = check_target(start_build("s3cretBBBB2222", 6))
        .assert_exit_code(1)
        .assert_output_excludes("s3cret")
        .parse_json();
    assert_eq!(
        format_examples(&report),
        [r#"$.api_key: "[REDACTED]" -> "[REDACTED]""#, "$.price: 5 -> 6"]
    );
    sandbox.assert_no_file_contains("s3cret");
}

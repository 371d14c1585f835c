//! Tests verdicts that depend on a base or on judgments.

use super::*;
use crate::report::{self, ReportFormat};
use crate::traffic::report::{JudgeVerdict, Judgment, Verdict};

#[test]
fn request_is_unverified_if_neither_build_makes_recorded_call() {
    let without_calls = [build_sample_with_calls(&[])];
    let report = build_report(compare_replays(
        &[build_sample_with_calls(&[build_charge_call(1)])],
        &[&without_calls],
        &without_calls,
    ));
    assert_eq!(get_counts(&report), [0, 0, 0, 0, 1]);
    assert!(
        report["findings"]
            .to_string()
            .contains("Neither build made the recorded call POST pay.test/charges")
    );
}

#[test]
fn base_response_that_differs_from_recording_counts_as_not_reproduced() {
    let recorded = [build_json_sample("1").with_request_header("authorization", "[REDACTED]")];
    let unauthorized = [build_json_sample("0").with_status(401)];
    let report =
        build_report(compare_replays(&recorded, &[&unauthorized, &unauthorized], &unauthorized));
    assert_eq!(get_counts(&report), [0, 0, 0, 0, 1]);
    assert!(report["findings"].to_string().contains("[replay] headers"));
    let report = build_report(compare_replays(
        &recorded,
        &[&unauthorized, &unauthorized],
        &[build_json_sample("0").with_status(500)],
    ));
    assert_eq!(get_counts(&report), [1, 0, 0, 0, 0]);
}

#[test]
fn judgment_determines_verdict_and_appears_in_every_format() {
    let comparison = compare_replays(
        &[build_json_sample("1"), build_json_sample("1")],
        &[],
        &[build_json_sample("2"), build_json_sample("1")],
    );
    let mut judged_report = comparison.build_report(2, &Masker::default()).unwrap();
    let unchanged =
        comparison.load_detail(judged_report.endpoints[0].unchanged_samples[0], &Masker::default());
    assert_eq!(unchanged.unwrap().id, "r1");
    for (group_verdict, verdict) in
        [(JudgeVerdict::Unclear, Verdict::Regression), (JudgeVerdict::Intended, Verdict::Intended)]
    {
        judged_report.endpoints[0].groups[0].judgment =
            Some(Judgment { verdict: group_verdict, reason: "as asked".into() });
        judged_report.compute_verdict();
        assert_eq!(judged_report.verdict, verdict);
    }
    for format in [
        ReportFormat::Text,
        ReportFormat::Markdown,
        ReportFormat::Json,
        ReportFormat::Junit,
        ReportFormat::Html,
    ] {
        assert!(report::traffic::render(&judged_report, format).contains("as asked"), "{format:?}");
    }
}

//! Renders a traffic report in each format, and formats the text that the formats share.

mod html;
mod junit;
mod markdown;
mod text;

use super::ReportFormat;
use super::escape::{escape_ci_commands, escape_ci_commands_in_markup};
use super::page::Tone;
use crate::traffic::report::{
    ChangeGroup, EndpointReport, JudgeVerdict, Report, RequestCounts, Verdict, format_request_count,
};

/// Limits for the text and Markdown formats. The other formats list everything.
const MAX_GROUPS: usize = 30;
const MAX_LISTED_ROWS: usize = 50;

pub fn render(report: &Report, format: ReportFormat) -> String {
    match format {
        ReportFormat::Text => escape_ci_commands(&text::render(report)),
        ReportFormat::Markdown => escape_ci_commands(&markdown::render(report)),
        ReportFormat::Json => super::render_json(report),
        ReportFormat::Junit => escape_ci_commands_in_markup(&junit::render(report)),
        ReportFormat::Html => escape_ci_commands_in_markup(&html::render(report)),
    }
}

fn describe_verdict(report: &Report) -> (Tone, &'static str) {
    match report.verdict {
        Verdict::Regression => (Tone::Error, "REGRESSION"),
        Verdict::Unverified => (Tone::Warning, "NOT VERIFIED"),
        Verdict::Intended => (Tone::Success, "INTENDED"),
        Verdict::Pass => (Tone::Success, "PASS"),
    }
}

/// For example, `9 requests: 6 changed, 2 unchanged, 1 skipped`.
fn format_totals(counts: &RequestCounts) -> String {
    let compared = format!("{} changed, {} unchanged", counts.changed, counts.unchanged_count());
    let parts: Vec<_> = [compared].into_iter().chain(format_unverified_counts(counts)).collect();
    format!("{}: {}", format_request_count(counts.total), parts.join(", "))
}

fn format_unverified_counts(counts: &RequestCounts) -> impl Iterator<Item = String> {
    let kinds = [
        (counts.missing, "missing"),
        (counts.skipped, "skipped"),
        (counts.not_reproduced, "not reproduced"),
    ];
    kinds
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, label)| format!("{count} {label}"))
}

/// For example, `3/40 changed (7.5%)`.
fn format_changed_ratio(counts: &RequestCounts) -> String {
    format!(
        "{}/{} changed ({})",
        counts.changed,
        counts.total,
        counts.format_percentage(counts.changed)
    )
}

/// Returns the tone and a short label for the status of `endpoint`.
fn describe_status(endpoint: &EndpointReport) -> (Tone, String) {
    let (tone, label) = match &endpoint.groups[..] {
        groups if groups.iter().any(ChangeGroup::is_failure) => (Tone::Error, "unexpected"),
        _ if endpoint.is_failure() => (Tone::Error, "incomplete"),
        [] if endpoint.counts.verified_count() == 0 => (Tone::Muted, "not verified"),
        [] => (Tone::Success, "unchanged"),
        _ if endpoint.expected => (Tone::Warning, "expected"),
        _ => (Tone::Warning, "intended"),
    };
    let parts: Vec<_> =
        [label.to_owned()].into_iter().chain(format_unverified_counts(&endpoint.counts)).collect();
    (tone, parts.join(", "))
}

/// Returns the endpoints that fail or have changes, and the remaining endpoints.
fn partition_endpoints(report: &Report) -> (Vec<&EndpointReport>, Vec<&EndpointReport>) {
    report
        .endpoints
        .iter()
        .partition(|endpoint| endpoint.is_failure() || !endpoint.groups.is_empty())
}

/// For example, `3 requests, 7.5%, expected`.
fn format_affected_requests(group: &ChangeGroup, endpoint: &EndpointReport) -> String {
    let expected = if group.expected { ", expected" } else { "" };
    format!(
        "{}, {}{expected}",
        format_request_count(group.count),
        endpoint.counts.format_percentage(group.count)
    )
}

fn format_judgment(group: &ChangeGroup) -> Option<String> {
    let judgment = group.judgment.as_ref()?;
    let verdict = match judgment.verdict {
        JudgeVerdict::Intended => "intended",
        JudgeVerdict::Regression => "a regression",
        JudgeVerdict::Unclear => "unclear",
    };
    Some(format!("judged {verdict}: {}", judgment.reason))
}

/// Returns the warnings about unverified requests, and the report's notices.
fn collect_warnings(report: &Report) -> Vec<String> {
    let skipped = (report.skip_reasons.iter().take(MAX_LISTED_ROWS)).map(|(reason, count)| {
        format!("{} skipped, and so not verified: {reason}", format_request_count(*count))
    });
    let not_reproduced = (report.counts.not_reproduced > 0).then(|| {
        let count = format_request_count(report.counts.not_reproduced);
        format!("{count} not reproduced, and so not verified: the reference failed, or did not respond as recorded")
    });
    let notices = report.notices.iter().cloned();
    report
        .find_inconclusive_reason()
        .into_iter()
        .chain(skipped)
        .chain(not_reproduced)
        .chain(notices)
        .collect()
}

/// Returns the notice for a list of `count` items that is truncated to `limit`.
fn format_omitted_count(count: usize, limit: usize, noun: &str) -> Option<String> {
    (count > limit)
        .then(|| format!("and {} more {noun}, listed in the JSON and HTML reports", count - limit))
}

//! Renders a traffic report for a terminal.

use anstyle::Style;

use super::{MAX_GROUPS, MAX_LISTED_ROWS, format_omitted_count};
use crate::report::escape::{escape_line, escape_log_line};
use crate::report::page::Tone;
use crate::report::style::{ERROR, MUTED, SUCCESS, WARNING};
use crate::traffic::report::{ChangeGroup, EndpointReport, Report};
use crate::util::text::truncate_text;

const MAX_VALUE_CHARS: usize = 120;
const MAX_NAME_COLUMNS: usize = 48;
const MAX_NOISE_FIELDS: usize = 10;

pub(super) fn render(report: &Report) -> String {
    let (tone, verdict) = super::describe_verdict(report);
    let verdict = apply_style(tone.into(), verdict);
    let mut lines =
        vec![format!("{verdict}  {}", super::format_totals(&report.counts)), String::new()];
    let (changed, unchanged_endpoints) = super::partition_endpoints(report);
    let listed = changed.iter().chain(unchanged_endpoints.iter().take(MAX_LISTED_ROWS));
    let width =
        listed.map(|it| it.endpoint.chars().count()).max().unwrap_or(0).min(MAX_NAME_COLUMNS);
    for endpoint in changed {
        lines.push(render_heading(endpoint, width));
        let groups = endpoint
            .groups
            .iter()
            .take(MAX_GROUPS)
            .flat_map(|it| render_group(it, endpoint, apply_style));
        let groups =
            groups.chain(format_omitted_count(endpoint.groups.len(), MAX_GROUPS, "changes"));
        lines.extend(groups.map(|line| format!("      {line}")).chain([String::new()]));
    }
    lines.extend(
        unchanged_endpoints
            .iter()
            .take(MAX_LISTED_ROWS)
            .map(|endpoint| render_heading(endpoint, width)),
    );
    lines.extend(
        format_omitted_count(unchanged_endpoints.len(), MAX_LISTED_ROWS, "endpoints")
            .map(|line| format!("  {line}")),
    );
    lines.push(String::new());
    if let Some(noise) = report.noise.as_ref().filter(|noise| !noise.is_empty()) {
        let noise_fields = noise
            .iter()
            .take(MAX_NOISE_FIELDS)
            .cloned()
            .chain(format_omitted_count(noise.len(), MAX_NOISE_FIELDS, "fields"));
        lines.push(apply_style(MUTED, "noise, which also differs between runs of the base:"));
        lines.extend(
            noise_fields
                .map(|field| apply_style(MUTED, &format!("  {field}")))
                .chain([String::new()]),
        );
    }
    lines.extend(
        report.judge.iter().map(|it| escape_line(&format!("{}: {}", it.model, it.summary)).into()),
    );
    let warning = apply_style(WARNING, "warning:");
    lines.extend(
        super::collect_warnings(report)
            .iter()
            .map(|text| format!("{warning} {}", escape_line(text))),
    );
    lines.push(match tone {
        Tone::Error => format!("result: {}", apply_style(ERROR, "FAIL")),
        Tone::Success => format!("result: {}", apply_style(SUCCESS, "PASS")),
        _ => format!("result: {verdict}"),
    });
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n")
}

/// Escapes `text` first: a style would hide a leading `::` until it is stripped for a log.
fn apply_style(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", escape_log_line(text))
}

fn render_heading(endpoint: &EndpointReport, width: usize) -> String {
    let (tone, status) = super::describe_status(endpoint);
    let symbol = match tone {
        Tone::Error => "x",
        Tone::Warning => "~",
        Tone::Success | Tone::Muted => "-",
    };
    let (name, ratio) =
        (escape_line(&endpoint.endpoint), super::format_changed_ratio(&endpoint.counts));
    format!(
        "  {} {name:width$}  {ratio}  {}",
        apply_style(tone.into(), symbol),
        apply_style(tone.into(), &status)
    )
}

/// `apply_style` must also escape its text.
pub(super) fn render_group(
    group: &ChangeGroup,
    endpoint: &EndpointReport,
    apply_style: fn(Style, &str) -> String,
) -> Vec<String> {
    let severity =
        apply_style(if group.is_failure() { ERROR } else { WARNING }, group.severity.as_str());
    let (kind, pattern) = (group.kind.label(), escape_line(&group.pattern));
    let mut lines = vec![format!(
        "{severity}  {kind:14}  {pattern}  ({})",
        super::format_affected_requests(group, endpoint)
    )];
    lines.extend(
        super::format_judgment(group).map(|judgment| format!("    {}", escape_line(&judgment))),
    );
    for example in &group.examples {
        let request = truncate_text(&example.request, MAX_VALUE_CHARS);
        lines.push(apply_style(MUTED, &format!("    {request}  [{}]", example.id)));
        let body =
            example.request_body.as_ref().map(|body| truncate_text(body.get(), MAX_VALUE_CHARS));
        lines.extend(body.map(|body| apply_style(MUTED, &format!("      request  {body}"))));
        let [before, after] = example.format_values(MAX_VALUE_CHARS);
        lines.push(escape_line(&format!("      {}: {before} -> {after}", example.path)).into());
    }
    lines
}

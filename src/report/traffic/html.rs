//! Renders a traffic report as HTML.

use maud::{Markup, html};

use crate::report::escape::escape_line;
use crate::report::page::{self, Tone, render_badge};
use crate::traffic::report::{ChangeGroup, EndpointReport, Example, Report, Severity};

const MAX_VALUE_CHARS: usize = 4000;

pub(super) fn render(report: &Report) -> String {
    let (tone, verdict) = super::describe_verdict(report);
    let (changed, unchanged_endpoints) = super::partition_endpoints(report);
    let counts = &report.counts;
    let changed_tone = if tone == Tone::Error { tone } else { Tone::Warning };
    let content = html! {
        h1 { "Traffic check " (render_badge(tone, verdict)) }
        (page::render_statistics(&[
            (counts.total, "requests", None),
            (counts.changed, "changed", Some(changed_tone)),
            (report.unchanged, "unchanged", Some(Tone::Success)),
            (counts.missing, "missing", Some(Tone::Error)),
            (counts.skipped, "skipped", Some(Tone::Warning)),
            (counts.not_reproduced, "not reproduced", Some(Tone::Warning)),
        ]))
        @for warning in super::collect_warnings(report) { p.note.notable { (escape_line(&warning)) } }
        @if let Some(judge) = &report.judge {
            h2 { "Intent" }
            p { (escape_line(&judge.intent)) }
            p { span.faint { (escape_line(&judge.model)) ": " } (escape_line(&judge.summary)) }
        }
        @if !changed.is_empty() { h2 { "Changes" } }
        @for endpoint in changed { (render_endpoint(endpoint)) }
        @if !unchanged_endpoints.is_empty() {
            h2 { "No changes found" }
            div.card { table {
                tr { th { "Endpoint" } th { "Requests" } th { "Result" } }
                @for endpoint in unchanged_endpoints {
                    @let (tone, status) = super::describe_status(endpoint);
                    tr {
                        td { code { (escape_line(&endpoint.endpoint)) } }
                        td { (endpoint.counts.total) }
                        td { (render_badge(tone, &status)) }
                    }
                }
            } }
        }
        (render_list("Expected to change", &report.expect))
        (render_list("Noise, which also differs between runs of the base", report.noise.as_deref().unwrap_or_default()))
    };
    page::render(&format!("Traffic check: {verdict}"), content)
}

fn render_list(title: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            h2 { (title) }
            ul { @for item in items { li { code { (escape_line(item)) } } } }
        }
    }
}

fn render_endpoint(endpoint: &EndpointReport) -> Markup {
    let (tone, status) = super::describe_status(endpoint);
    html! {
        details.card open[endpoint.is_failure()] {
            summary {
                b { code { (escape_line(&endpoint.endpoint)) } }
                (render_badge(tone, &status))
                span.faint { (super::format_changed_ratio(&endpoint.counts)) }
            }
            @for change_group in &endpoint.groups { (render_group(change_group, endpoint)) }
        }
    }
}

fn render_group(group: &ChangeGroup, endpoint: &EndpointReport) -> Markup {
    let tone = match group.severity {
        _ if !group.is_failure() => Tone::Muted,
        Severity::Breaking => Tone::Error,
        Severity::Behavior | Severity::Additive => Tone::Warning,
    };
    html! {
        section {
            p {
                (render_badge(tone, group.severity.as_str())) " " (group.kind.label()) " "
                b { code { (escape_line(&group.pattern)) } } " "
                span.faint { "· " (super::format_affected_requests(group, endpoint)) }
            }
            @if let Some(judgment) = super::format_judgment(group) { p { (escape_line(&judgment)) } }
            @for group_example in &group.examples { (render_example(group_example)) }
        }
    }
}

fn render_example(example: &Example) -> Markup {
    let [before, after] = example.format_values(MAX_VALUE_CHARS);
    html! {
        div.inset {
            p.faint {
                code { (escape_line(&example.request)) } " · " code { (escape_line(&example.id)) } " · "
                code { (escape_line(&example.path)) }
            }
            @if let Some(body) = &example.request_body { p.faint { code { (escape_line(body.get())) } } }
            div.change { pre.before { (escape_line(&before)) } pre.after { (escape_line(&after)) } }
        }
    }
}

//! Renders a traffic report as Markdown.

use super::{MAX_GROUPS, MAX_LISTED_ROWS, format_omitted_count};
use crate::report::escape::{escape_markdown, format_cell_code_span, format_code_span};
use crate::report::page::Tone;
use crate::traffic::report::{EndpointReport, Report};
use crate::util::text::truncate_text;

const MAX_VALUE_CHARS: usize = 200;
const MAX_INTENT_CHARS: usize = 500;

pub(super) fn render(report: &Report) -> String {
    let mut blocks = vec![
        format!("## Traffic check: {}", super::describe_verdict(report).1),
        format!("{}.", super::format_totals(&report.counts)),
    ];
    blocks.extend(
        super::collect_warnings(report)
            .iter()
            .map(|it| format!("> **Warning:** {}", escape_markdown(it))),
    );
    blocks.extend(report.judge.iter().map(|judge| {
        format!(
            "**Intent:** {}\n\n**Judgment:** {}",
            escape_markdown(&truncate_text(&judge.intent.replace('\n', " "), MAX_INTENT_CHARS)),
            escape_markdown(&judge.summary)
        )
    }));
    let (changed, unchanged_endpoints) = super::partition_endpoints(report);
    let rows =
        changed.iter().chain(unchanged_endpoints.iter().take(MAX_LISTED_ROWS)).map(|endpoint| {
            let (name, ratio) = (
                format_cell_code_span(&endpoint.endpoint),
                super::format_changed_ratio(&endpoint.counts),
            );
            match super::describe_status(endpoint) {
                (Tone::Error, status) => format!("\n| {name} | {ratio} | **{status}** |"),
                (_, status) => format!("\n| {name} | {ratio} | {status} |"),
            }
        });
    blocks.push(format!(
        "| Endpoint | Requests | Result |\n|---|--:|---|{}",
        rows.collect::<String>()
    ));
    blocks.extend(format_omitted_count(unchanged_endpoints.len(), MAX_LISTED_ROWS, "endpoints"));
    blocks.extend(changed.into_iter().filter(|it| !it.groups.is_empty()).flat_map(render_endpoint));
    if let Some(noise) = report.noise.as_ref().filter(|noise| !noise.is_empty()) {
        let fields = noise.iter().take(MAX_LISTED_ROWS).map(|field| format_code_span(field));
        let fields = fields.chain(format_omitted_count(noise.len(), MAX_LISTED_ROWS, "fields"));
        blocks.extend(render_collapsible(
            "Noise",
            fields.map(|field| format!("- {field}")).collect(),
        ));
    }
    blocks.join("\n\n")
}

fn render_endpoint(endpoint: &EndpointReport) -> Vec<String> {
    let (mut rows, mut examples) = (String::new(), Vec::new());
    for group in endpoint.groups.iter().take(MAX_GROUPS) {
        let judgment =
            super::format_judgment(group).map(|it| format!("; {}", escape_markdown(&it)));
        rows += &format!(
            "\n| {} | {} | {} | {}{} |",
            group.severity.as_str(),
            group.kind.label(),
            format_cell_code_span(&group.pattern),
            super::format_affected_requests(group, endpoint),
            judgment.unwrap_or_default()
        );
        examples.extend(group.examples.iter().map(|example| {
            let code = |text: &str| format_code_span(&truncate_text(text, MAX_VALUE_CHARS));
            let [request, id, path] =
                [&example.request, &example.id, &example.path].map(|it| code(it));
            let body =
                example.request_body.as_ref().map(|body| format!(" with {}", code(body.get())));
            let [before, after] =
                example.format_values(MAX_VALUE_CHARS).map(|value| format_code_span(&value));
            format!(
                "- {request} ({id}){}\n  - {path}: {before} → {after}",
                body.unwrap_or_default()
            )
        }));
    }
    let heading = format!("### {}", format_code_span(&endpoint.endpoint));
    let table = format!("| Severity | Change | Where | Affects |\n|---|---|---|---|{rows}");
    let omitted = format_omitted_count(endpoint.groups.len(), MAX_GROUPS, "changes");
    [heading, table]
        .into_iter()
        .chain(omitted)
        .chain(render_collapsible("Examples", examples))
        .collect()
}

fn render_collapsible(title: &str, lines: Vec<String>) -> Option<String> {
    let text = lines.join("\n");
    (!text.is_empty())
        .then(|| format!("<details><summary>{title}</summary>\n\n{text}\n\n</details>"))
}

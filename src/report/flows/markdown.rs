//! Renders the results of `--verify` and `--update` for a pull request or job summary.

use super::comparison::{self, MAX_DIFFERENCES};
use super::{escape_ci_commands, text, verification};
use crate::diff::Change;
use crate::engine::Divergence;
use crate::report::escape::{self, escape_markdown, format_cell_code_span, format_code_span};
use crate::runtime::{Coverage, JournalVerification, VerificationOutcome, VerificationReport};

/// GitHub rejects a comment of more than 65,536 characters.
const MAX_JOURNALS_BYTES: usize = 48_000;
const MAX_GAPS_BYTES: usize = 10_000;

pub(super) fn render(report: &VerificationReport) -> String {
    let verdict = match report.totals {
        totals if totals.failed > 0 => "FAILED",
        totals if totals.errors > 0 => "NOT VERIFIED",
        totals if totals.updated > 0 => "UPDATED",
        _ => "PASS",
    };
    let mut blocks = vec![
        format!("## Journals: {verdict}"),
        format!("{}.", verification::format_totals(report.totals)),
    ];
    let is_notable = |it: &&JournalVerification| {
        it.is_standalone() || !matches!(it.outcome, VerificationOutcome::Passed)
    };
    let sections = report.journals.iter().filter(is_notable).flat_map(render_journal_section);
    blocks.extend(truncate_blocks(MAX_JOURNALS_BYTES, sections));
    blocks.extend(report.coverage.iter().flat_map(render_coverage));
    escape_ci_commands(&blocks.join("\n\n"))
}

/// Returns the leading `blocks` that fit in `remaining_bytes`, plus a notice if any were omitted.
fn truncate_blocks(
    mut remaining_bytes: usize,
    blocks: impl Iterator<Item = String>,
) -> Vec<String> {
    let mut included = Vec::new();
    for block in blocks {
        let Some(remainder) = remaining_bytes.checked_sub(block.len() + 2) else {
            included.push("There is more, which the other formats list.".to_owned());
            break;
        };
        remaining_bytes = remainder;
        included.push(block);
    }
    included
}

fn render_journal_section(result: &JournalVerification) -> Vec<String> {
    let mut blocks = vec![format!("### {}", format_code_span(&result.journal.to_string()))];
    if result.is_standalone() {
        blocks.push(escape_markdown(&verification::format_standalone_notice(&result.journal)));
    }
    match &result.outcome {
        VerificationOutcome::Passed => {}
        VerificationOutcome::Error { error } => {
            let message = error.to_string();
            let lines = message.lines().map(|line| format!("    {}", escape::escape_line(line)));
            blocks.extend(["Not checked:".to_owned(), lines.collect::<Vec<_>>().join("\n")]);
        }
        VerificationOutcome::Updated { differences } => {
            for difference in differences.iter().take(MAX_DIFFERENCES) {
                blocks.push(format!(
                    "Updated: {}",
                    render_headline(&comparison::format_headline(difference))
                ));
                blocks.extend(render_change_table(&difference.changes));
            }
            blocks.extend(comparison::format_omitted_count(differences));
        }
        VerificationOutcome::Failed { divergence: mismatch } => {
            blocks.extend(render_divergence("**Failed:**", &mismatch.divergence));
            if let Some(inputs) = render_change_table(&mismatch.changed_inputs) {
                blocks.extend(["The defaults of inputs changed:".to_owned(), inputs]);
            }
            let hints = verification::build_hints(result, mismatch).map(|(hint_text, command)| {
                let command = command.map(|it| format!(": {}", format_code_span(&it)));
                format!("- {hint_text}{}", command.unwrap_or_default())
            });
            blocks.push(hints.join("\n"));
        }
    }
    blocks
}

/// Keeps the backquoted part of `headline` as a code span, and escapes the rest.
fn render_headline(headline: &str) -> String {
    match headline.splitn(3, '`').collect::<Vec<_>>()[..] {
        [prefix, step, rest] => {
            [escape_markdown(prefix), format_code_span(step), escape_markdown(rest)].concat()
        }
        _ => escape_markdown(headline),
    }
}

fn render_divergence(prefix: &str, divergence: &Divergence) -> Vec<String> {
    let line = divergence.field_position.unwrap_or(divergence.location.position).line;
    let location = format_code_span(&format!("{}:{line}", divergence.location.source.path));
    let headline =
        format!("{prefix} {} ({location})", render_headline(&text::format_headline(divergence)));
    let cause =
        divergence.cause.iter().flat_map(|cause| render_divergence("Inside the Tool,", cause));
    [headline].into_iter().chain(render_change_table(&divergence.changes)).chain(cause).collect()
}

fn render_change_table(changes: &[Change]) -> Option<String> {
    let (rows, omitted) = text::build_change_rows(changes);
    let rows = rows.iter().map(|row| {
        format!("\n| {} |", row.each_ref().map(|cell| format_cell_code_span(cell)).join(" | "))
    });
    let rows: String = rows.chain(omitted.map(|omitted| format!("\n| {omitted} | | |"))).collect();
    (!rows.is_empty()).then(|| format!("| Field | Recorded | Now |\n|---|---|---|{rows}"))
}

fn render_coverage(coverage: &Coverage) -> Vec<String> {
    let gaps = coverage.gaps.iter().map(|gap| {
        let location = format_code_span(&format!("{}:{}", gap.file, gap.line));
        format!(
            "- {location}: step {} {}",
            format_code_span(&gap.step),
            verification::describe_gap(gap)
        )
    });
    let others = coverage.flows_without_journal.iter();
    let others = others
        .map(|file| format!("- {}: {}", format_code_span(file), verification::NO_JOURNAL_MESSAGE));
    let list = truncate_blocks(MAX_GAPS_BYTES, gaps.chain(others)).join("\n");
    vec![
        "### Coverage".to_owned(),
        format!("{}.", verification::format_coverage_totals(coverage)),
        list,
    ]
}

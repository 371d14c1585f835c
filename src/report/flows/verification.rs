//! Renders the results of `--verify` and `--update` in each format.

use anstream::adapter::strip_str;
use indexmap::{IndexMap, IndexSet};

use super::{comparison, escape_ci_commands, format_count, markdown, text};
use crate::engine::DivergenceKind;
use crate::report::formatting::quote_shell_argument;
use crate::report::junit::{self, TestCase, TestSuite};
use crate::report::style::{ERROR, SUCCESS, WARNING};
use crate::report::{ReportFormat, escape};
use crate::runtime::{
    CompileError, Coverage, CoverageGap, CoverageGapKind, FlowSelection, JournalRef,
    JournalVerification, Mismatch, ReplayError, VerificationOutcome, VerificationReport,
    VerificationTotals,
};

pub fn render(report: &VerificationReport, format: ReportFormat) -> String {
    match format {
        ReportFormat::Json => super::render_json(report),
        ReportFormat::Markdown => markdown::render(report),
        ReportFormat::Junit => junit::render(&build_test_suites(report)),
        ReportFormat::Text | ReportFormat::Html => join_blocks([
            render_updates_and_coverage(report),
            render_all_messages(report),
            render_summary(report.totals),
        ]),
    }
}

/// Renders the requested output: the updates and the coverage.
pub fn render_updates_and_coverage(report: &VerificationReport) -> String {
    let updates = report.journals.iter().filter_map(render_update);
    join_blocks(updates.chain(report.coverage.iter().map(render_coverage)))
}

/// Renders failures and errors, and the totals if there are several journals. Empty if a single
/// journal passed.
pub fn render_failures(report: &VerificationReport) -> String {
    let totals = (report.journals.len() > 1).then(|| render_summary(report.totals));
    join_blocks([render_all_messages(report)].into_iter().chain(totals))
}

fn join_blocks(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A flow that does not compile is reported once, however many journals it has.
fn render_all_messages(report: &VerificationReport) -> String {
    join_blocks(report.journals.iter().flat_map(render_messages).collect::<IndexSet<_>>())
}

pub fn render_messages(result: &JournalVerification) -> impl Iterator<Item = String> + use<> {
    let notice = result.is_standalone().then(|| format_standalone_notice(&result.journal));
    notice.into_iter().chain(render_failure(result))
}

pub fn format_standalone_notice(journal: &JournalRef) -> String {
    let name = escape_ci_commands(&text::format_journal_name(journal));
    format!("{name} is not in a project, so its embedded flow is used")
}

fn render_failure(result: &JournalVerification) -> Option<String> {
    match &result.outcome {
        VerificationOutcome::Error { error } => Some(text::render_error(error)),
        VerificationOutcome::Failed { divergence } => {
            let description = text::render_mismatch(&result.journal, divergence);
            let hints = build_hints(result, divergence).map(|(hint_text, command)| {
                let command = command
                    .map(|it| format!(": {}", escape_ci_commands(&escape::escape_line(&it))));
                format!("\n{WARNING}hint:{WARNING:#} {hint_text}{}", command.unwrap_or_default())
            });
            Some(format!("{ERROR}error:{ERROR:#} {description}{}", hints.concat()))
        }
        VerificationOutcome::Passed | VerificationOutcome::Updated { .. } => None,
    }
}

/// Returns the suggested next actions, each with an optional command.
pub(super) fn build_hints(
    result: &JournalVerification,
    mismatch: &Mismatch,
) -> [(&'static str, Option<String>); 2] {
    let journal = quote_shell_argument(&result.journal.to_string());
    let step = match mismatch.is_recorded {
        true => format!(" --step {}", quote_shell_argument(&mismatch.divergence.step)),
        false => String::new(),
    };
    let flow = match &result.flow_selection {
        FlowSelection::File(file) => {
            format!(" --flow {}", quote_shell_argument(&file.to_string_lossy()))
        }
        _ => String::new(),
    };
    let update_hint = match mismatch.divergence.kind {
        _ if mismatch.is_updatable => {
            ("if it is intended", Some(format!("browserflow replay {journal} --update{flow}")))
        }
        DivergenceKind::StepOutcome => {
            ("fix the flow or, if it is intended, record the journal again", None)
        }
        _ => ("if it is intended, record the journal again", None),
    };
    [("see more", Some(format!("browserflow inspect {journal}{step} --verify{flow}"))), update_hint]
}

fn render_update(result: &JournalVerification) -> Option<String> {
    let VerificationOutcome::Updated { differences } = &result.outcome else { return None };
    let changes = comparison::render_differences(differences, text::CHANGE_LABELS);
    let report = format!(
        "{SUCCESS}updated{SUCCESS:#} {}\n{changes}",
        text::format_journal_name(&result.journal)
    );
    Some(escape_ci_commands(report.trim_end()))
}

fn render_summary(totals: VerificationTotals) -> String {
    let style = if totals.failed + totals.errors > 0 { ERROR } else { SUCCESS };
    format!("{style}{}{style:#}", self::format_totals(totals))
}

/// For example, `5 journals: 3 passed, 2 failed`.
pub(super) fn format_totals(
    VerificationTotals { passed, updated, failed, errors }: VerificationTotals,
) -> String {
    let kinds = [
        (passed, "passed"),
        (updated, "updated"),
        (failed, "failed"),
        (errors, "could not be checked"),
    ];
    let parts = kinds.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts.map(|(count, label)| format!("{count} {label}")).collect();
    format!("{}: {}", format_count(passed + updated + failed + errors, "journal"), parts.join(", "))
}

fn render_coverage(coverage: &Coverage) -> String {
    let gaps = coverage.gaps.iter().map(|gap| {
        let file = escape::escape_line(&gap.file);
        format!("{file}:{}: {} {}\n", gap.line, text::format_subject(&gap.step), describe_gap(gap))
    });
    let others = coverage.flows_without_journal.iter();
    let others =
        others.map(|file| format!("{}: {NO_JOURNAL_MESSAGE}\n", escape::escape_line(file)));
    escape_ci_commands(&format!(
        "{}coverage: {}",
        gaps.chain(others).collect::<String>(),
        format_coverage_totals(coverage)
    ))
}

pub(super) const NO_JOURNAL_MESSAGE: &str = "no journal of this flow was checked";

pub(super) fn describe_gap(gap: &CoverageGap) -> &'static str {
    match gap.kind {
        CoverageGapKind::NeverReached => "is never reached",
        CoverageGapKind::WhenNeverTrue => "never runs: its `when` is never true",
        CoverageGapKind::WhenNeverFalse => "is never skipped: its `when` is never false",
    }
}

pub(super) fn format_coverage_totals(coverage: &Coverage) -> String {
    let Coverage { steps, steps_reached, branches, branches_reached, .. } = coverage;
    format!("{steps_reached} of {steps} steps, {branches_reached} of {branches} `when` branches")
}

/// Builds one suite per flow, and a skipped case per coverage gap.
fn build_test_suites(report: &VerificationReport) -> Vec<TestSuite> {
    let mut flows = IndexMap::<&str, Vec<TestCase>>::new();
    for result in &report.journals {
        let outcome = match &result.outcome {
            VerificationOutcome::Passed | VerificationOutcome::Updated { .. } => {
                junit::TestOutcome::Passed
            }
            VerificationOutcome::Failed { divergence } => {
                junit::TestOutcome::Failed(text::format_headline(&divergence.divergence))
            }
            VerificationOutcome::Error { error: ReplayError::Compile(CompileError::Flow(_)) } => {
                junit::TestOutcome::Error("the flow does not compile".to_owned())
            }
            VerificationOutcome::Error { error } => {
                junit::TestOutcome::Error(text::describe_error(error))
            }
        };
        let details = strip_str(&join_blocks(render_messages(result).chain(render_update(result))))
            .to_string();
        let (name, time) = (result.journal.to_string(), Some(result.duration));
        let cases = flows.entry(result.flow.as_deref().unwrap_or("journals")).or_default();
        cases.push(TestCase { name, time, outcome, details });
    }
    if let Some(Coverage { gaps, flows_without_journal, .. }) = &report.coverage {
        let gaps = gaps
            .iter()
            .map(|it| (format!("{}:{} {}", it.file, it.line, it.step), describe_gap(it)));
        let others = flows_without_journal.iter().map(|file| (file.clone(), NO_JOURNAL_MESSAGE));
        for (name, skip_reason) in gaps.chain(others) {
            let outcome = junit::TestOutcome::Skipped(skip_reason.to_owned());
            let case = TestCase { name, time: None, outcome, details: String::new() };
            flows.entry("coverage").or_default().push(case);
        }
    }
    flows.into_iter().map(|(name, cases)| TestSuite { name: name.to_owned(), cases }).collect()
}

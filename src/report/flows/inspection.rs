//! Renders a run's steps, or the details of one step, for a terminal.

use std::time::Duration;

use anstyle::Style;

use super::{escape_ci_commands, format_count, sanitize_json, text, verification};
use crate::journal::{self, StepError};
use crate::report::page::Tone;
use crate::report::{escape, formatting};
use crate::runtime::{ExactJson, Inspection, StepDetail, StepRow, StepState, VerificationOutcome};
use crate::store::RunState;
use crate::util::text::truncate_for_message;
use crate::util::value;

/// Limits the column width, so that one long path does not widen every row.
const MAX_PATH_COLUMNS: usize = 48;

pub fn render(inspection: &Inspection) -> String {
    let (tone, state) = describe_run_state(inspection.state);
    let mut blocks = vec![format!(
        "{}: run {}, {}, started {}, {}",
        escape::escape_line(&inspection.flow),
        escape::escape_line(&inspection.run.id),
        apply_tone(tone, state),
        format_start_time(inspection),
        format_duration_ms(inspection.duration_ms),
    )];
    match &inspection.step {
        Some(step) => blocks.extend(render_step_detail(step)),
        None => {
            blocks.extend([render_step_table(&inspection.steps), render_run_summary(inspection)])
        }
    }
    if let Some(result) = &inspection.verify {
        blocks.extend(verification::render_messages(result));
        if let VerificationOutcome::Passed = result.outcome {
            blocks.push(apply_tone(Tone::Success, "verified: the flow does what was recorded"));
        }
    }
    escape_ci_commands(&blocks.join("\n\n"))
}

fn apply_tone(tone: Tone, text: &str) -> String {
    let style = Style::from(tone);
    format!("{style}{text}{style:#}")
}

pub(super) fn format_duration_ms(ms: u64) -> String {
    formatting::format_duration(Duration::from_millis(ms))
}

pub(super) fn format_start_time(inspection: &Inspection) -> String {
    let time = jiff::Timestamp::from_millisecond(inspection.run.started_unix_ms);
    time.unwrap_or_default().strftime("%F %T UTC").to_string()
}

pub(super) fn describe_run_state(state: RunState) -> (Tone, &'static str) {
    match state {
        RunState::Succeeded => (Tone::Success, "succeeded"),
        RunState::Failed => (Tone::Error, "failed"),
        RunState::InDoubt => (Tone::Error, "IN DOUBT"),
        RunState::Killed => (Tone::Error, "killed"),
        RunState::Running => (Tone::Warning, "running"),
        RunState::Interrupted => (Tone::Warning, "interrupted"),
        RunState::DryRun => (Tone::Warning, "dry run"),
    }
}

pub(super) fn describe_step_state(state: StepState) -> (Tone, &'static str) {
    match state {
        StepState::Succeeded => (Tone::Success, "succeeded"),
        StepState::Skipped => (Tone::Muted, "skipped"),
        StepState::Failed => (Tone::Error, "failed"),
        StepState::InDoubt => (Tone::Error, "IN DOUBT"),
        StepState::Tolerated => (Tone::Warning, "tolerated"),
        StepState::Running => (Tone::Warning, "running"),
        StepState::Unfinished => (Tone::Warning, "unfinished"),
    }
}

/// Returns the badges for a step's calls: write, amended, assumed and attempt count.
pub(super) fn build_badges(row: &StepRow) -> impl Iterator<Item = (Tone, String)> + use<> {
    let marks = [
        row.write.then(|| (Tone::Muted, "write".to_owned())),
        row.amended.then(|| (Tone::Warning, "AMENDED".to_owned())),
        row.assumed.then(|| (Tone::Warning, "ASSUMED".to_owned())),
        (row.attempts > 1).then(|| (Tone::Warning, format_count(row.attempts, "attempt"))),
    ];
    marks.into_iter().flatten()
}

/// Returns the step's error, and explanations of its state and badges.
pub(super) fn build_notes(row: &StepRow) -> impl Iterator<Item = (Tone, String)> + use<> {
    let notes = [
        (row.state == StepState::InDoubt)
            .then_some("This write may have taken effect. `browserflow resume` resolves it."),
        row.amended
            .then_some("--update changed this request. Its result is the response to the old one."),
        row.assumed.then_some("This write was assumed done, so its real response is unknown."),
    ];
    let error = row.error.as_ref().map(|error| (Tone::Error, format_step_error(error)));
    error.into_iter().chain(notes.into_iter().flatten().map(|it| (Tone::Warning, it.to_owned())))
}

pub(super) fn format_step_error(error: &StepError) -> String {
    format!("{}: {}", error.kind, error.message)
}

fn render_call_column(row: &StepRow) -> String {
    let marks = build_badges(row).map(|(tone, badge)| apply_tone(tone, &format!("[{badge}]")));
    let call =
        row.call.iter().map(|call| escape::escape_line(&truncate_for_message(call)).into_owned());
    marks.chain(call).collect::<Vec<_>>().join(" ")
}

fn render_step_table(rows: &[StepRow]) -> String {
    let width = rows.iter().map(|row| row.path.len()).max().unwrap_or(0).clamp(4, MAX_PATH_COLUMNS);
    let mut lines = vec![format!(
        "{:width$}  {:9}  {:10}  {:>9}  {:>9}  CALL",
        "STEP", "KIND", "STATE", "AT", "TOOK"
    )];
    for row in rows {
        let (tone, state) = describe_step_state(row.state);
        let line = format!(
            "{:width$}  {:9}  {}  {:>9}  {:>9}  {}",
            escape::escape_line(&row.path),
            row.kind.to_string(),
            apply_tone(tone, &format!("{state:10}")),
            format_duration_ms(row.started_ms),
            format_duration_ms(row.duration_ms),
            render_call_column(row),
        );
        lines.push(line.trim_end().to_owned());
        let errors = row.error.iter().map(format_step_error);
        lines
            .extend(errors.map(|error| {
                format!("  └ {}", escape::escape_line(&truncate_for_message(&error)))
            }));
    }
    lines.join("\n")
}

fn render_run_summary(inspection: &Inspection) -> String {
    let format_preview = |json: &ExactJson| {
        escape::escape_line(&truncate_for_message(&value::to_json(&json.0))).into_owned()
    };
    let mut lines = vec![format!("inputs: {}", format_preview(&inspection.inputs))];
    lines.extend(
        inspection.output.iter().map(|output| format!("output: {}", format_preview(output))),
    );
    let errors = inspection.error.iter().map(format_step_error);
    lines.extend(errors.map(|error| format!("error: {}", escape::escape_line(&error))));
    let in_doubt_count =
        inspection.steps.iter().filter(|row| row.state == StepState::InDoubt).count();
    if in_doubt_count > 0 {
        let resume = format!("browserflow resume {}", escape::escape_line(&inspection.run.id));
        let in_doubt_count = format_count(in_doubt_count, "write");
        lines.push(apply_tone(
            Tone::Error,
            &format!("{in_doubt_count} in doubt; `{resume}` shows how to resolve them"),
        ));
    }
    lines.join("\n")
}

fn render_step_detail(step: &StepDetail) -> Vec<String> {
    let row = &step.row;
    let (tone, state) = describe_step_state(row.state);
    let (subject, state, time) = (
        text::format_subject(&row.path),
        apply_tone(tone, state),
        format_duration_ms(row.duration_ms),
    );
    let heading = format!("{subject}: {}, {state}, {time} {}", row.kind, render_call_column(row));
    let mut blocks = vec![heading.trim_end().to_owned()];
    blocks.extend(
        build_notes(row).map(|(tone, note)| apply_tone(tone, &escape::escape_multiline(&note))),
    );
    blocks.extend(build_sections(step).into_iter().map(|(title, json)| match json {
        Some(json) => format!("{title}:\n{}", sanitize_json(&value::to_pretty_json(&json.0))),
        None => title,
    }));
    blocks
}

/// Returns each request, each attempt's result, and the output unless it equals the last result.
pub(super) fn build_sections(step: &StepDetail) -> Vec<(String, Option<&ExactJson>)> {
    let mut sections = Vec::new();
    for (index, call) in step.calls.iter().enumerate() {
        let call_suffix =
            if step.calls.len() > 1 { format!(" of call {}", index + 1) } else { String::new() };
        sections.push((format!("request{call_suffix}"), Some(&call.request)));
        for (index, attempt) in call.attempts.iter().enumerate() {
            let attempt_suffix = match call.attempts.len() {
                1 => call_suffix.clone(),
                _ => format!(
                    "{call_suffix}, attempt {} at {}",
                    index + 1,
                    format_duration_ms(attempt.ended_ms)
                ),
            };
            let outcome = match attempt.outcome {
                _ if attempt.result.is_none() => ": none is recorded",
                journal::CallOutcome::Done => "",
                journal::CallOutcome::Failed => " (failed)",
                journal::CallOutcome::InDoubt => " (in doubt)",
            };
            sections.extend(
                attempt.request.iter().map(|it| (format!("request{attempt_suffix}"), Some(it))),
            );
            sections.push((format!("result{attempt_suffix}{outcome}"), attempt.result.as_ref()));
        }
    }
    sections.extend(step.output.as_ref().map(|output| match sections.last() {
        Some((_, Some(result))) if *result == output => ("output: that result".to_owned(), None),
        _ => ("output".to_owned(), Some(output)),
    }));
    sections
}

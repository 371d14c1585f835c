//! Renders failures and divergences for a terminal.

use super::escape_ci_commands;
use crate::diff::{self, Change};
use crate::engine::{Divergence, DivergenceKind, StepFailure};
use crate::flow::render_excerpt;
use crate::report::escape;
use crate::report::style::ERROR;
use crate::runtime::{CompileError, JournalRef, Mismatch, ReplayError};
use crate::store::StoreError;
use crate::util::text::truncate_for_message;

const MAX_CHANGES: usize = 50;
/// For longer strings, only the differing hunks are shown.
const MAX_FULL_TEXT_BYTES: usize = 120;

pub(super) fn format_subject(step: &str) -> String {
    if step.is_empty() {
        "the flow".to_owned()
    } else {
        format!("step `{}`", escape::escape_line(step))
    }
}

pub(super) fn format_journal_name(journal: &JournalRef) -> String {
    escape::escape_line(&journal.to_string()).into_owned()
}

fn escape_untrusted(text: &str) -> String {
    escape_ci_commands(&escape::escape_multiline(text))
}

pub fn render_failure(failure: &StepFailure) -> String {
    let source_excerpt = render_excerpt(&failure.location.source, failure.location.position);
    escape_untrusted(&format!(
        "{} failed: {}\n{source_excerpt}",
        format_subject(&failure.step),
        failure.error.message
    ))
}

/// The result includes the `error:` prefix.
pub fn render_error(error: &ReplayError) -> String {
    match error {
        ReplayError::Compile(CompileError::Flow(diagnostics)) => {
            escape_untrusted(&diagnostics.to_string())
        }
        _ => format!("{ERROR}error:{ERROR:#} {}", escape_untrusted(&describe_error(error))),
    }
}

/// Returns the message of `error`, followed by its remedy if there is one.
pub fn describe_error(error: &ReplayError) -> String {
    let remedy = match error {
        ReplayError::Store(StoreError::NotFound { .. }) => {
            "`browserflow runs list` shows the run ids"
        }
        ReplayError::MissingFlow { .. } => {
            "--flow PATH selects another, and --recorded uses the journal's embedded copy"
        }
        ReplayError::Unfinished { run_id, .. } => {
            &format!("`browserflow resume {run_id}` finishes it")
        }
        ReplayError::UnknownStep { suggestion: Some(step), .. } => {
            &format!("did you mean `{step}`?")
        }
        ReplayError::UnknownStep { .. } => "omit --step to list the steps",
        ReplayError::TooManySteps { .. } => "the text and JSON formats have no limit",
        ReplayError::UpdateOfRun { .. } => {
            "`browserflow runs export` writes a run as a journal file"
        }
        ReplayError::UpdateWithoutFlow { .. } => "--flow PATH selects one",
        ReplayError::UpdateOfOtherFlow { .. } => {
            "to move it to this flow, pass the file instead of its directory"
        }
        _ => return error.to_string(),
    };
    format!("{error}; {remedy}")
}

/// Describes `divergence` in one sentence, without its source location.
pub fn format_headline(divergence: &Divergence) -> String {
    let description = match &divergence.kind {
        DivergenceKind::Output => "has a different output".to_owned(),
        DivergenceKind::Request { .. } => "sends a different request".to_owned(),
        DivergenceKind::Condition { should_run: true } => "now runs, but was skipped".to_owned(),
        DivergenceKind::Condition { should_run: false } => "is now skipped, but ran".to_owned(),
        DivergenceKind::StepOutcome => "has a different outcome".to_owned(),
        DivergenceKind::StepRemoved => "was removed".to_owned(),
        DivergenceKind::Declaration if divergence.step.is_empty() => {
            "changed a secret's declaration".to_owned()
        }
        DivergenceKind::Declaration => "changed its `idempotent`, `login` or `logout`".to_owned(),
        DivergenceKind::UnrecordedCall { call } => {
            format!("makes a call that was not recorded: {call}")
        }
        DivergenceKind::UnusedCall { call } => format!("no longer makes a recorded call: {call}"),
        DivergenceKind::Reordered { other_step, reason } => {
            format!("was reordered with `{other_step}`, and {reason}")
        }
    };
    format!("{} {}", format_subject(&divergence.step), escape::escape_line(&description))
}

/// Renders the headline, the source location, and both values of each changed field.
pub fn render_divergence(divergence: &Divergence) -> String {
    let Divergence { location, field_position, cause, .. } = divergence;
    let mut text = format!(
        "{} ({}:{})\n{}\n{}",
        format_headline(divergence),
        escape::escape_line(&location.source.path),
        location.position.line,
        render_excerpt(&location.source, field_position.unwrap_or(location.position)),
        render_changes(&divergence.changes, CHANGE_LABELS),
    );
    if let Some(cause) = cause {
        text = format!("{}\ninside the Tool, {}", text.trim_end(), render_divergence(cause));
    }
    escape_untrusted(text.trim_end())
}

pub fn render_mismatch(journal: &JournalRef, mismatch: &Mismatch) -> String {
    let mut text =
        format!("{}: {}", format_journal_name(journal), render_divergence(&mismatch.divergence));
    if !mismatch.changed_inputs.is_empty() {
        let inputs = render_changes(&mismatch.changed_inputs, CHANGE_LABELS);
        text += &format!("\nthe defaults of inputs changed:\n{}", inputs.trim_end());
    }
    escape_ci_commands(&text)
}

pub(super) const CHANGE_LABELS: [&str; 2] = ["recorded:", "now:     "];

pub(super) fn render_changes(changes: &[Change], [old, new]: [&str; 2]) -> String {
    let (rows, omitted) = build_change_rows(changes);
    let rows = rows
        .iter()
        .map(|[path, before, after]| format!("  {path}\n    {old} {before}\n    {new} {after}\n"));
    rows.chain(omitted.map(|omitted| format!("  {omitted}\n"))).collect()
}

/// Returns the path and both values of the first [`MAX_CHANGES`] changes, each escaped to one line,
/// and a notice of how many were omitted.
pub(super) fn build_change_rows(changes: &[Change]) -> (Vec<[String; 3]>, Option<String>) {
    let first: Vec<_> = changes.iter().take(MAX_CHANGES).flat_map(split_into_hunks).collect();
    let omitted_count = [changes, &first].map(|all| all.len().saturating_sub(MAX_CHANGES));
    let rows = first.iter().take(MAX_CHANGES).map(|change| {
        [Some(&change.path), change.before.as_ref(), change.after.as_ref()].map(|text| {
            escape::escape_line(&truncate_for_message(text.map_or("(absent)", |text| text)))
                .into_owned()
        })
    });
    let omitted_count: usize = omitted_count.iter().sum();
    (rows.collect(), (omitted_count > 0).then(|| format!("and {omitted_count} more")))
}

/// Splits a change between long strings, such as pages, into hunks, since truncation could
/// otherwise hide the difference.
fn split_into_hunks(change: &Change) -> Vec<Change> {
    let sides = [&change.before, &change.after].map(|side| side.as_deref().unwrap_or_default());
    let is_long = sides.iter().any(|side| side.len() > MAX_FULL_TEXT_BYTES);
    let Some([Ok(before), Ok(after)]) = is_long.then(|| sides.map(serde_json::from_str::<String>))
    else {
        return vec![change.clone()];
    };
    let hunks = diff::diff_text(&before, &after).into_iter();
    hunks.map(|it| Change { path: format!("{}, {}", change.path, it.path), ..it }).collect()
}

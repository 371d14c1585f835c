//! Renders the results of `diff` and `--update` for a terminal.

use super::{escape_ci_commands, format_count, text};
use crate::report::style::{MUTED, SUCCESS, WARNING};
use crate::runtime::{ChangeAspect, JournalComparison, JournalRef, StepChanges};

/// Maximum number of differences listed in the text and Markdown formats.
pub(super) const MAX_DIFFERENCES: usize = 200;

pub fn render(comparison: &JournalComparison, names: [&JournalRef; 2]) -> String {
    let [a, b] = names.map(text::format_journal_name);
    let mut report = match comparison.same {
        true => format!("{SUCCESS}{a} and {b} have no differences{SUCCESS:#}\n"),
        false => format!(
            "A: {a}\nB: {b}\n\n{}\n{}\n",
            render_differences(&comparison.differences, ["A:", "B:"]),
            format_count(comparison.differences.len(), "difference"),
        ),
    };
    if comparison.sources_differ {
        report += &format!("{MUTED}their flow sources differ{MUTED:#}");
    }
    escape_ci_commands(&report)
}

pub(super) fn render_differences(differences: &[StepChanges], labels: [&str; 2]) -> String {
    let rendered = differences.iter().take(MAX_DIFFERENCES).map(|it| {
        format!(
            "{WARNING}{}{WARNING:#}\n{}",
            format_headline(it),
            text::render_changes(&it.changes, labels)
        )
    });
    rendered.chain(format_omitted_count(differences).map(|more| more + "\n")).collect()
}

pub(super) fn format_omitted_count(differences: &[StepChanges]) -> Option<String> {
    let omitted_count = differences.len().saturating_sub(MAX_DIFFERENCES);
    (omitted_count > 0).then(|| format!("and {omitted_count} more, which --format json lists"))
}

pub(super) fn format_headline(difference: &StepChanges) -> String {
    let description = match difference.aspect {
        ChangeAspect::File => "is in a different file",
        ChangeAspect::Declaration => "has a different declaration",
        ChangeAspect::Inputs => "has different inputs",
        ChangeAspect::Removed => "was removed",
        ChangeAspect::Added => "is new",
        ChangeAspect::Moved => "was moved earlier",
        ChangeAspect::State => "has a different outcome",
        ChangeAspect::Calls => "makes different calls",
        ChangeAspect::Request if difference.amended => {
            "sends a different request (amended: its result is the response to the old one)"
        }
        ChangeAspect::Request => "sends a different request",
        ChangeAspect::Result => "has a different result",
        ChangeAspect::Output => "has a different output",
    };
    format!("{} {description}", text::format_subject(&difference.step))
}

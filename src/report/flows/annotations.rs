//! Renders GitHub Actions workflow commands that annotate lines of a pull request.

use std::path::Path;

use indexmap::IndexSet;

use super::{escape_ci_commands, text};
use crate::engine::Divergence;
use crate::flow::plan::Position;
use crate::report::escape;
use crate::runtime::{CompileError, JournalVerification, ReplayError, VerificationOutcome};
use crate::util::environment::Environment;
use crate::util::files::to_relative_path;

/// Returns one `::error` command per failure or error. Paths are relative to `workspace`.
pub fn render(
    journals: &[JournalVerification],
    workspace: &Path,
    environment: &Environment,
) -> IndexSet<String> {
    let mut lines = IndexSet::new();
    for verification in journals {
        let mut add_annotation = |title: &str,
                                  location: Option<(&str, Position)>,
                                  message: &str| {
            // An error with no location in a file on disk is attached to the journal.
            let location = location
                .filter(|(_, position)| position.line > 0)
                .zip(verification.project_root.as_ref());
            let (file, position) = match location {
                Some(((file, position), root)) => (
                    Some(root.join(file)),
                    format!("line={},col={},", position.line, position.column),
                ),
                None => (
                    verification.journal.file().map(|file| environment.to_absolute_path(file)),
                    String::new(),
                ),
            };
            let file = file.map(|file| {
                format!("file={},", escape_property(&to_relative_path(&file, workspace)))
            });
            let (file, title) = (file.unwrap_or_default(), escape_property(title));
            lines
                .insert(format!("::error {file}{position}title={title}::{}", escape_data(message)));
        };
        match &verification.outcome {
            VerificationOutcome::Passed | VerificationOutcome::Updated { .. } => {}
            VerificationOutcome::Failed { divergence: mismatch } => {
                let Divergence { location, field_position, .. } = &*mismatch.divergence;
                let location =
                    (location.source.path.as_str(), field_position.unwrap_or(location.position));
                let message = text::render_mismatch(&verification.journal, mismatch);
                add_annotation(
                    &text::format_headline(&mismatch.divergence),
                    Some(location),
                    &message,
                );
            }
            VerificationOutcome::Error {
                error: ReplayError::Compile(CompileError::Flow(diagnostics)),
            } => {
                for diagnostic in &diagnostics.list {
                    let position = Position { line: diagnostic.line, column: diagnostic.column };
                    add_annotation(
                        "The flow does not compile",
                        Some((&diagnostic.file, position)),
                        &diagnostic.message,
                    );
                }
            }
            VerificationOutcome::Error { error } => {
                add_annotation(
                    "A journal could not be checked",
                    None,
                    &text::describe_error(error),
                );
            }
        }
    }
    lines
}

fn escape_data(text: &str) -> String {
    escape_ci_commands(&escape::escape_multiline(text)).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

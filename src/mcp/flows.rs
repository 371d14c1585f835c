//! The read-only tools `flow_compile`, `flow_verify` and `flow_inspect`.

use pollster::block_on;
use serde::Serialize;

use super::McpSession;
use super::arguments::{CompileArguments, InspectArguments, VerifyArguments};
use super::output::{ToolError, ToolOutput};
use crate::config::Project;
use crate::flow::lock::{LOCK_FILE, Lockfile};
use crate::flow::{self, Diagnostics};
use crate::report::ReportFormat;
use crate::report::flows::{inspection, text, verification};
use crate::runtime::{
    self, FlowSelection, JournalRef, Recording, ReplayError, VerificationOptions,
    VerificationOutcome,
};

#[derive(Serialize)]
struct CompileResult {
    ok: bool,
    errors: Diagnostics,
    /// Differences between the lock file and the Tools in use.
    stale_lock: Vec<String>,
    files: Vec<String>,
}

pub fn compile_flows(
    session: &McpSession,
    CompileArguments { path }: CompileArguments,
) -> Result<ToolOutput, ToolError> {
    let environment = &session.project.environment;
    let name = session.validate_input_path(&path)?.display();
    let files = match environment.resolve_path(&path).is_dir() {
        true => flow::find_flow_files(&path, environment)?,
        // Diagnostics quote source lines, which would leak the contents of a file such as .env.
        false if !flow::is_yaml(&path) => return Err(format!("{name} is not a .yaml file").into()),
        false => vec![path.clone()],
    };
    if files.is_empty() {
        return Err(format!("there are no flows in {name}").into());
    }
    let Project { root, settings, .. } = Project::find(Some(&path), environment)?;
    let saved_lock = Lockfile::load(&root, environment)?;
    let (errors, stale_lock) =
        match flow::compile_all(&files, &root, &settings.packs, &saved_lock, environment) {
            Ok(current_lock) => {
                (Diagnostics::default(), saved_lock.describe_changes(&current_lock))
            }
            Err(errors) => (errors, Vec::new()),
        };
    let text = match (&errors.list[..], &stale_lock[..]) {
        ([], []) => format!("{name} compiles, and {LOCK_FILE} is up to date"),
        ([], changes) => format!(
            "{name} compiles, but {LOCK_FILE} is stale, until `browserflow compile` writes it:\n  {}",
            changes.join("\n  ")
        ),
        _ => errors.to_string(),
    };
    let ok = errors.list.is_empty() && stale_lock.is_empty();
    let files = files.iter().map(|file| environment.format_path(file)).collect();
    ToolOutput::new(text, &CompileResult { ok, errors, stale_lock, files }, !ok)
}

pub fn verify_journals(
    session: &McpSession,
    VerifyArguments { path, coverage }: VerifyArguments,
) -> Result<ToolOutput, ToolError> {
    session.validate_input_path(&path)?;
    let context = session.create_context();
    let journals = block_on(runtime::find_journals(&context, vec![path])).map_err(to_tool_error)?;
    let options = VerificationOptions {
        coverage: coverage.unwrap_or(false),
        ..VerificationOptions::new(FlowSelection::OnDiskOnly)
    };
    let mut report = block_on(runtime::verify(&context, journals, options));
    // List failures first, because truncation drops the end of the list.
    report.journals.sort_by_key(|result| matches!(result.outcome, VerificationOutcome::Passed));
    let mut text = verification::render(&report, ReportFormat::Text);
    if report.totals.failed > 0 {
        text.insert_str(0, "FAILED. Only the user may update a journal or record it again.\n\n");
    }
    ToolOutput::new(text, &report, report.totals.errors > 0)
}

pub fn inspect_journal(
    session: &McpSession,
    InspectArguments { path, step }: InspectArguments,
) -> Result<ToolOutput, ToolError> {
    let context = session.create_context();
    let journal_ref = JournalRef::parse(session.validate_input_path(&path)?, &context.environment);
    let recording = Recording::open(journal_ref, &context).map_err(to_tool_error)?;
    let inspection =
        runtime::inspect_journal(&recording, step.as_deref()).map_err(to_tool_error)?;
    ToolOutput::new(inspection::render(&inspection), &inspection, false)
}

fn to_tool_error(error: ReplayError) -> ToolError {
    text::describe_error(&error).into()
}

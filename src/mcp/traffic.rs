//! The tools `traffic_check`, `traffic_diff` and `traffic_exchange`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::arguments::{CheckArguments, DiffArguments, ExchangeArguments};
use super::output::{ToolError, ToolOutput};
use super::progress::ProgressReporter;
use super::save::create_destination;
use super::session::{McpSession, TrafficRun};
use crate::report::formatting::quote_shell_argument;
use crate::report::{self, ReportFormat, escape};
use crate::runtime::{
    self, CheckError, CheckOutcome, CheckRequest, DiffRequest, ReplayRequest, ReportOptions,
    TrafficSettings,
};
use crate::traffic::client::{ServiceUrl, ServiceUrlError};
use crate::traffic::compare::ExchangeDetail;
use crate::traffic::judge::{self, Intent};
use crate::traffic::outbound::AuthorityError;
use crate::traffic::replay::ReplayerError;
use crate::traffic::report::{DEFAULT_EXAMPLES, Report, Verdict};
use crate::util::resolved_path::ResolvedPath;
use crate::util::text::truncate_text;

const MAX_LISTED_CHANGES: usize = 20;
const MAX_VALUE_CHARS: usize = 100;
const MAX_MESSAGE_CHARS: usize = 1200;

#[derive(Serialize)]
struct ComparisonOutput {
    run_id: String,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved: Option<SavedSnapshot>,
    #[serde(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct SavedSnapshot {
    file: PathBuf,
    /// The command with which the user accepts the saved snapshot as the baseline.
    accept_command: String,
}

#[derive(Debug, thiserror::Error)]
enum ArgumentError {
    #[error("`{argument}`: {source}")]
    InvalidUrl { argument: &'static str, source: ServiceUrlError },
    #[error(
        "`{argument}` is at {authority}, which is not localhost; only the user can allow it, with \
         `allowed_hosts` under [mcp] in browserflow.toml and a restart of this server"
    )]
    HostNotAllowed { argument: &'static str, authority: String },
    #[error("`baseline` and `candidate` are the same file, so no change could be detected")]
    SameFile,
    #[error("`code_diff_file` {path} is not a diff; expected the output of `git diff`")]
    NotDiff { path: PathBuf },
    #[error("{run_id} has no exchange with the id `{id}`")]
    UnknownExchange { run_id: String, id: String },
}

pub async fn check_build(
    session: &McpSession,
    arguments: CheckArguments,
    progress: ProgressReporter,
) -> Result<ToolOutput, ToolError> {
    let target = parse_allowed_url(session, "target", &arguments.target)?;
    let base = arguments.base.map(|base| parse_allowed_url(session, "base", &base)).transpose()?;
    let snapshot = resolve_input_path(session, &arguments.snapshot)?.name;
    let report = build_report_options(
        session,
        arguments.intent,
        arguments.code_diff_file,
        arguments.max_examples,
    )?;

    let mut settings = TrafficSettings::from_project(&session.project);
    settings.diff.expect.extend(arguments.expect.into_iter().flatten());
    settings.replay.allow_writes.extend(arguments.allow_writes.into_iter().flatten());
    settings.replay.concurrency = arguments.concurrency.unwrap_or(settings.replay.concurrency);
    settings.replay.noise_runs = arguments.noise_runs.unwrap_or(settings.replay.noise_runs);
    if settings.replay.outbound_proxy.is_some() {
        // Do not create the CA here: a build that is already running would not trust it.
        resolve_input_path(session, &settings.authority.certificate_path())?;
    }
    let saved = arguments.save.clone().map(|file| SavedSnapshot::new(file, &snapshot));
    let save =
        arguments.save.map(|file| create_destination(file, &settings.environment)).transpose()?;
    let replay = ReplayRequest { snapshot, recorded_origin: None, target, save };
    let request = CheckRequest { replay, base, reset: None, report };
    let outcome = runtime::run_check(settings, request, Arc::new(progress.clone())).await;
    build_output(session, outcome.map_err(to_tool_error)?, progress.into_warnings(), saved)
}

pub async fn diff_snapshots(
    session: &McpSession,
    arguments: DiffArguments,
    progress: ProgressReporter,
) -> Result<ToolOutput, ToolError> {
    let baseline = resolve_input_path(session, &arguments.baseline)?;
    let candidate = resolve_input_path(session, &arguments.candidate)?;
    if baseline.is_same_file(&candidate) {
        return Err(ArgumentError::SameFile.into());
    }
    let report = build_report_options(
        session,
        arguments.intent,
        arguments.code_diff_file,
        arguments.max_examples,
    )?;
    let mut settings = TrafficSettings::from_project(&session.project);
    settings.diff.expect.extend(arguments.expect.into_iter().flatten());
    let request = DiffRequest { baseline: baseline.name, candidate: candidate.name, report };
    let outcome = runtime::run_diff(settings, request, Arc::new(progress.clone())).await;
    build_output(session, outcome.map_err(to_tool_error)?, progress.into_warnings(), None)
}

pub fn get_exchange(
    session: &McpSession,
    ExchangeArguments { run_id, id }: ExchangeArguments,
) -> Result<ToolOutput, ToolError> {
    let run = session.get_run(&run_id)?;
    let detail = run.comparison.find_detail(&id, &run.masker)?;
    let detail = detail.ok_or(ArgumentError::UnknownExchange { run_id, id })?;
    ToolOutput::new(render_detail(&detail)?, &detail, false)
}

fn parse_allowed_url(
    session: &McpSession,
    argument: &'static str,
    text: &str,
) -> Result<ServiceUrl, ArgumentError> {
    let url = text.parse().map_err(|source| ArgumentError::InvalidUrl { argument, source })?;
    match session.project.settings.mcp.is_allowed(&url) {
        true => Ok(url),
        false => {
            Err(ArgumentError::HostNotAllowed { argument, authority: url.authority().to_string() })
        }
    }
}

fn resolve_input_path(session: &McpSession, path: &Path) -> Result<ResolvedPath, ToolError> {
    session.validate_input_path(path)?;
    Ok(ResolvedPath::new(path, &session.project.environment))
}

fn build_report_options(
    session: &McpSession,
    intent: Option<String>,
    code_diff_file: Option<PathBuf>,
    max_examples: Option<usize>,
) -> Result<ReportOptions, ToolError> {
    let code_diff = code_diff_file.map(|path| read_code_diff(session, path)).transpose()?;
    Ok(ReportOptions {
        intent: Intent::new(&intent.unwrap_or_default(), code_diff)?,
        max_examples: max_examples.unwrap_or(DEFAULT_EXAMPLES),
    })
}

fn read_code_diff(session: &McpSession, path: PathBuf) -> Result<String, ToolError> {
    let diff = judge::read_text(&resolve_input_path(session, &path)?)?;
    // The contents are sent to Anthropic, so reject a file that is not a diff, such as .env.
    let is_header = |line: &str| line.starts_with("@@ -") || line.starts_with("diff --git ");
    match diff.trim().is_empty() || diff.lines().any(is_header) {
        true => Ok(diff),
        false => Err(ArgumentError::NotDiff { path }.into()),
    }
}

fn to_tool_error(error: CheckError) -> ToolError {
    let hint = match &error {
        CheckError::SameBuild { .. } => "omit `base` to compare with the recording",
        CheckError::WritesWithoutReset => {
            "pass `noise_runs: 0`; `reset` is the user's to set, under [replay] in browserflow.toml"
        }
        CheckError::Replay(ReplayerError::CallsNotStubbed { .. }) => {
            "`outbound_proxy` is the user's to set, under [replay] in browserflow.toml; start the \
             build with the settings that `browserflow traffic ca env` prints"
        }
        CheckError::Replay(ReplayerError::Authority(AuthorityError::Load { .. })) => {
            "`browserflow traffic ca init` creates one if none exists"
        }
        _ => return error.into(),
    };
    ToolError::from(error).with_hint(hint)
}

fn build_output(
    session: &McpSession,
    outcome: CheckOutcome,
    mut warnings: Vec<String>,
    saved: Option<SavedSnapshot>,
) -> Result<ToolOutput, ToolError> {
    let is_error = outcome.is_inconclusive();
    let CheckOutcome { mut report, judge_error, comparison, masker } = outcome;
    // List failures first, because truncation drops the end of the list.
    report.endpoints.sort_by_key(|it| (!it.is_failure(), it.groups.is_empty()));
    warnings.extend(judge_error.map(|error| error.to_string()));
    warnings.extend(session.check_settings_changed());
    if report.verdict == Verdict::Intended {
        warnings.push("behaviour changed as expected: tell the user how".to_owned());
    }
    let run_id = session.insert_run(TrafficRun { comparison, masker });
    let output = ComparisonOutput { run_id, warnings, saved, report };
    ToolOutput::new(output.render_text(), &output, is_error)
}

impl SavedSnapshot {
    fn new(file: PathBuf, baseline: &Path) -> Self {
        let [candidate, baseline] =
            [&*file, baseline].map(|it| quote_shell_argument(&it.to_string_lossy()));
        let accept_command =
            format!("browserflow traffic accept {candidate} --baseline {baseline}");
        Self { file, accept_command }
    }
}

impl ComparisonOutput {
    fn render_text(&self) -> String {
        let mut lines = vec![format!("run_id: {} (an example's id is in brackets)", self.run_id)];
        lines
            .extend(self.warnings.iter().map(|it| format!("warning: {}", escape::escape_line(it))));
        lines.extend(self.saved.iter().map(|saved| {
            format!("saved; if the changes are intended, the user runs: {}", saved.accept_command)
        }));
        lines.push(report::traffic::render(&self.report, ReportFormat::Text));
        lines.join("\n")
    }
}

/// Renders `detail` for clients that display only text content.
fn render_detail(detail: &ExchangeDetail) -> serde_json::Result<String> {
    let request = &detail.before.request;
    let path = truncate_text(&request.path, MAX_MESSAGE_CHARS);
    let mut lines = vec![format!("{} {path}: {}", request.method, detail.outcome)];
    for change in detail.changes.iter().take(MAX_LISTED_CHANGES) {
        let [before, after] = [&change.before, &change.after].map(|value| {
            truncate_text(value.as_ref().map_or("(absent)", |it| it.get()), MAX_VALUE_CHARS)
        });
        lines.push(format!("{} {}: {before} -> {after}", change.severity.as_str(), change.path));
    }
    if detail.changes.len() > MAX_LISTED_CHANGES {
        lines.push(format!("and {} more", detail.changes.len() - MAX_LISTED_CHANGES));
    }
    let messages = [
        ("request", serde_json::to_string(request)?),
        ("before", serde_json::to_string(&detail.before.response)?),
        ("after", serde_json::to_string(&detail.after.as_ref().map(|it| &it.response))?),
    ];
    lines.extend(
        messages.map(|(name, json)| format!("{name}: {}", truncate_text(&json, MAX_MESSAGE_CHARS))),
    );
    Ok(Vec::from_iter(lines.iter().map(|line| escape::escape_line(line))).join("\n"))
}

//! Reports the result of a live run and maps it to an exit status.

use super::RunKind;
use crate::cli::output::{self, quote_shell_argument};
use crate::cli::suggested_command::RunCommands;
use crate::cli::{CommandError, CommandResult, ExitStatus};
use crate::effects::ErrorKind;
use crate::engine::{ExecutionError, SessionLoss, StepFailure, views};
use crate::report::flows::text;
use crate::runtime::{ExportError, RunDescription, RunReport, SavedJournal};
use crate::util::environment::Environment;
use crate::util::value;

pub struct RunReporter<'a> {
    run: &'a RunDescription,
    kind: RunKind,
    commands: RunCommands<'a>,
}

impl<'a> RunReporter<'a> {
    pub fn new(run: &'a RunDescription, kind: RunKind, environment: &'a Environment) -> Self {
        let commands =
            RunCommands { run_id: &run.id, store_directory: &run.store_directory, environment };
        Self { run, kind, commands }
    }

    pub fn print_report(
        &self,
        RunReport { execution, elapsed, saved_journal }: RunReport,
    ) -> CommandResult {
        let tolerated_summary = describe_tolerated(&execution.tolerated_failures);
        let run_result =
            execution.result.map_err(|error| self.to_command_error(error)).and_then(|output| {
                let elapsed = output::format_duration(elapsed);
                output::print_note(&format!("succeeded in {elapsed}{tolerated_summary}"));
                output::print_result(&value::to_pretty_json(&output))
            });
        let save_result = saved_journal.map_or(Ok(()), |saved| self.print_saved_journal(saved));
        if let (Err(_), Err(save_error)) = (&run_result, &save_result) {
            output::print_error(save_error);
        }
        match run_result.and(save_result) {
            Err(notice) if notice.exit_status == ExitStatus::Success => {
                output::print_note(&notice.message);
                Ok(ExitStatus::Success)
            }
            run_result => run_result.map(|()| ExitStatus::Success),
        }
    }

    pub fn print_saved_journal(
        &self,
        saved: Result<SavedJournal, ExportError>,
    ) -> CommandResult<()> {
        let format_hint =
            || format!("`{} --output FILE` exports this run", self.commands.format("runs export"));
        let format_path = |file: &std::path::Path| self.commands.environment.format_path(file);
        output::print_note(&match saved {
            Ok(SavedJournal::Written { file, expects_failure }) => {
                let suffix = if expects_failure { ", which now expects this failure" } else { "" };
                format!("recorded {}{suffix}", format_path(&file))
            }
            Ok(SavedJournal::Unchanged { file }) => {
                format!(
                    "kept {} as it was, since the run failed; {}",
                    format_path(&file),
                    format_hint()
                )
            }
            Err(error) => return Err(CommandError::from(error).with_hint(format_hint())),
        });
        Ok(())
    }

    fn to_command_error(&self, execution_error: ExecutionError) -> CommandError {
        let resume_command = self.commands.format("resume");
        let add_resume_hint = |error: CommandError, hint_prefix: &str| match self.kind {
            RunKind::DryRun => error,
            _ => error.with_hint(format!("{hint_prefix}: {resume_command}")),
        };
        match execution_error {
            // Resuming with the same flow would replay the recorded results and fail again.
            ExecutionError::Failed(failure)
                if matches!(
                    failure.error.kind,
                    ErrorKind::Expression | ErrorKind::Assert | ErrorKind::Extract
                ) && self.kind != RunKind::DryRun =>
            {
                build_failure_error(ExitStatus::Failed, &failure).with_hint(format!(
                    "if the flow is at fault, fix it, then: {}",
                    self.commands.format_resume_with_flow(&self.run.flow_file)
                ))
            }
            ExecutionError::Failed(failure) => add_resume_hint(
                build_failure_error(ExitStatus::Failed, &failure),
                "continue from that step with",
            ),
            ExecutionError::InDoubt { failure, is_repeatable: true } => add_resume_hint(
                build_failure_error(ExitStatus::Failed, &failure),
                "the write is in doubt but safe to repeat, with",
            ),
            ExecutionError::InDoubt { failure, is_repeatable: false } => {
                let error = build_failure_error(ExitStatus::DecisionRequired, &failure)
                    .with_hint("the write is in doubt: it may have taken effect");
                add_in_doubt_hints(error, &resume_command, &[&failure.step])
            }
            ExecutionError::WriteDenied { step, call } if self.kind == RunKind::DryRun => {
                match views::convert_call(&call) {
                    Ok(request) => CommandError::new(
                        ExitStatus::Success,
                        format!(
                            "dry run: stopped before step `{step}`, which would {}\n{}",
                            describe_call(&call),
                            value::to_pretty_json(&request)
                        ),
                    ),
                    Err(error) => error.into(),
                }
            }
            ExecutionError::WriteDenied { step, .. } => add_resume_hint(
                CommandError::new(
                    ExitStatus::Interrupted,
                    format!("stopped before the write of step `{step}`"),
                ),
                "continue with",
            ),
            ExecutionError::Interrupted | ExecutionError::EndOfJournal => add_resume_hint(
                CommandError::new(ExitStatus::Interrupted, "interrupted"),
                "continue with",
            ),
            ExecutionError::SessionLost { step, producer_step: producer, cause }
                if matches!(*cause, SessionLoss::NotRepeatable) =>
            {
                self.build_session_lost_error(&step, &producer, &resume_command)
            }
            ExecutionError::SessionLost { step, producer_step: producer, cause } => {
                let hint = match *cause {
                    SessionLoss::ReplyChanged { may_be_removed: true, .. } => {
                        "; --without-session continues without it"
                    }
                    _ => "",
                };
                let message = format!(
                    "step `{step}` needs the session of `{producer}`, which failed this time: {cause}{hint}"
                );
                add_resume_hint(
                    CommandError::new(ExitStatus::DecisionRequired, message),
                    "try again with",
                )
            }
            ExecutionError::Diverged(divergence) if self.kind == RunKind::Rerun => add_resume_hint(
                CommandError::new(
                    ExitStatus::Failed,
                    format!(
                        "the rerun needs a read that the journal lacks: {}",
                        text::render_divergence(&divergence)
                    ),
                ),
                "continue with live reads",
            ),
            ExecutionError::Diverged(divergence) => {
                CommandError::new(ExitStatus::Failed, text::render_divergence(&divergence))
            }
            ExecutionError::Journal(error) => add_resume_hint(
                CommandError::from(error)
                    .with_hint("the run stopped, and sent no write without a durable intent"),
                "if it got as far as a write, fix the cause and continue with",
            ),
        }
    }

    fn build_session_lost_error(
        &self,
        step: &str,
        producer: &str,
        resume_command: &str,
    ) -> CommandError {
        let message = format!(
            "step `{step}` needs cookies, a secret or a page that the write `{producer}` made; \
             those are never stored, and a write is not repeated"
        );
        CommandError::new(ExitStatus::DecisionRequired, message)
            .with_hint(format!(
                "if `{producer}` only logs in, give it `login: true`, then: {}",
                self.commands.format_resume_with_flow(&self.run.flow_file)
            ))
            .with_hint(format!(
                "if the remaining steps do not need them: {resume_command} --without-session"
            ))
    }
}

fn describe_tolerated(failures: &[StepFailure]) -> String {
    const MAX_LISTED: usize = 100;
    let mut text = match failures.len() {
        0 => return String::new(),
        1 => ", with 1 tolerated failure:".to_owned(),
        count => format!(", with {count} tolerated failures:"),
    };
    for failure in failures.iter().take(MAX_LISTED) {
        text += &format!("\n  {}: {}", failure.step, failure.error.message);
    }
    if failures.len() > MAX_LISTED {
        text += &format!("\n  and {} more, which `inspect` lists", failures.len() - MAX_LISTED);
    }
    text
}

fn describe_call(call: &crate::effects::Call) -> String {
    match call {
        crate::effects::Call::Browser(_) => format!("use the {}", call.summary()),
        _ => call.summary(),
    }
}

fn build_failure_error(exit_status: ExitStatus, failure: &StepFailure) -> CommandError {
    let mut error = CommandError::new(exit_status, text::render_failure(failure));
    error.hints.extend(failure.hint.clone());
    if failure.error.code == "path_not_allowed" {
        error.hints.push("to allow its directory, pass --allow-path DIR".to_owned());
    }
    error
}

/// Adds the `--retry` and `--assume-done` commands that resolve the in-doubt writes of `steps`.
/// Each starts with `resume_command`.
pub fn add_in_doubt_hints(
    error: CommandError,
    resume_command: &str,
    steps: &[&str],
) -> CommandError {
    let format_command = |flag: &str| {
        let arguments: String =
            steps.iter().map(|step| format!(" {flag} {}", quote_shell_argument(step))).collect();
        format!("{resume_command}{arguments}")
    };
    error
        .with_hint(format!("if it was not applied: {}", format_command("--retry")))
        .with_hint(format!("if it was applied: {}", format_command("--assume-done")))
}

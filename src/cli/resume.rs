//! `browserflow resume`: continues a killed, interrupted or failed run.

use std::path::PathBuf;

use pollster::block_on;

use super::live_run::{self, LiveFlags, RunKind, RunReporter, add_in_doubt_hints};
use super::suggested_command::RunCommands;
use super::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::engine::InDoubtWrite;
use crate::journal::StepPath;
use crate::report::flows::text;
use crate::runtime::{self, CompletedRun, JournalRef, ResumeError, ResumeRequest, Resumption};
use crate::util::environment::Environment;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow resume $(browserflow runs last)
  browserflow resume RUN-ID --assume-done 'each[3]/post' --retry 'each[4]/post'
  browserflow resume RUN-ID --flow flows/fixed.yaml")]
pub struct Args {
    /// The run id, as shown by `browserflow runs list`
    run_id: String,
    /// This step's in-doubt write did not take effect: send it again
    #[arg(long, value_name = "STEP")]
    retry: Vec<String>,
    /// This step's in-doubt write took effect: continue without sending it again
    #[arg(long, value_name = "STEP")]
    assume_done: Vec<String>,
    /// Continue with a replacement flow, which must match everything that was recorded
    #[arg(long, value_name = "PATH")]
    flow: Option<PathBuf>,
    /// Continue without the cookies or pages that only repeating a write could restore
    #[arg(long)]
    without_session: bool,
    #[command(flatten)]
    live: LiveFlags,
}

pub fn run(args: Args) -> CommandResult {
    let context = super::create_context()?;
    let environment = &context.environment;
    let store = context.open_store(&Project::find(args.flow.as_deref(), environment)?);
    let request = ResumeRequest {
        run_id: args.run_id,
        retry: args.retry.into_iter().map(StepPath::from_string).collect(),
        assume_done: args.assume_done.into_iter().map(StepPath::from_string).collect(),
        without_session: args.without_session,
        replacement_flow: args.flow,
    };
    match block_on(runtime::resume_run(
        &context,
        store.clone(),
        request.clone(),
        args.live.to_options(),
    )) {
        Ok(Resumption::Ready(run)) => {
            live_run::execute_run(*run, RunKind::Normal, &args.live, environment)
        }
        Ok(Resumption::AlreadySucceeded(run)) => print_completed_run(*run, environment),
        Err(error) => {
            let store_directory = &store.base_directory();
            let commands = RunCommands { run_id: &request.run_id, store_directory, environment };
            Err(to_command_error(error, &request, &commands))
        }
    }
}

fn print_completed_run(run: CompletedRun, environment: &Environment) -> CommandResult {
    let CompletedRun { description, saved_journal, verdict } = run;
    output::print_note(&format!("run {} has already succeeded", description.id));
    if let Some(saved) = saved_journal {
        RunReporter::new(&description, RunKind::Normal, environment).print_saved_journal(saved)?;
    }
    super::replay::print_verdict(&JournalRef::Run(description.id), verdict?)
}

fn to_command_error(
    error: ResumeError,
    request: &ResumeRequest,
    commands: &RunCommands,
) -> CommandError {
    match error {
        ResumeError::Start(error) => CommandError::from_start_error(error, commands.environment),
        ResumeError::Recording(error) => error.into(),
        ResumeError::Store(error) => error.into(),
        ResumeError::ConflictingDecisions { step } => {
            CommandError::invalid(format!("`{step}` is given to both --retry and --assume-done"))
        }
        ResumeError::NotInDoubt { ref in_doubt_steps, .. } => CommandError::invalid(&error)
            .with_hint(match in_doubt_steps[..] {
                [] => "no write of this run is in doubt".to_owned(),
                _ => format!(
                    "in doubt: `{}`",
                    in_doubt_steps.iter().map(|step| &***step).collect::<Vec<_>>().join("`, `")
                ),
            }),
        ResumeError::UnresolvedWrites { writes } => {
            build_unresolved_writes_error(&writes, request, commands)
        }
        ResumeError::Diverged { ref divergence, ref flow_file, is_format_1 } => {
            let message = format!("{error}: {}", text::render_divergence(divergence));
            let error = CommandError::new(ExitStatus::Failed, message)
                .with_hint("finished steps must stay as they were, with no new call before them");
            if !is_format_1 {
                return error;
            }
            error.with_hint(format!(
                "version 0.1 started this run, and nothing was sent now; apply the changelog's \
                 upgrade steps to the flow, such as `?` after a key that may be missing, then: {}",
                commands.format_resume_with_flow(flow_file)
            ))
        }
        ResumeError::DryRun { .. }
        | ResumeError::ReplacedCapabilities { .. }
        | ResumeError::Stopped { .. }
        | ResumeError::Journal(_) => CommandError::invalid(error),
    }
}

fn build_unresolved_writes_error(
    writes: &[InDoubtWrite],
    request: &ResumeRequest,
    commands: &RunCommands,
) -> CommandError {
    let mut resume_command = match &request.replacement_flow {
        Some(file) => commands.format_resume_with_flow(file),
        None => commands.format("resume"),
    };
    if request.without_session {
        resume_command += " --without-session";
    }
    let lines: String =
        writes.iter().map(|write| format!("\n  {}  {}", write.step, write.call)).collect();
    let subject = match writes.len() {
        1 => "1 write is".to_owned(),
        count => format!("{count} writes are"),
    };
    let message = format!("{subject} in doubt, and nothing was sent:{lines}");
    let mut error = CommandError::new(ExitStatus::DecisionRequired, message).with_hint(format!(
        "check each at its destination; `{} --step STEP` shows what it sent",
        commands.format("inspect")
    ));
    if !(request.retry.is_empty() && request.assume_done.is_empty()) {
        error = error
            .with_hint("give all decisions in one command, along with those that you just gave");
    }
    let steps: Vec<_> = writes.iter().map(|write| &**write.step).collect();
    add_in_doubt_hints(error, &resume_command, &steps)
}

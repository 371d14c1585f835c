//! The command-line interface, with one module per command. Only `cli` prints.

mod compile;
mod completions;
mod demo;
mod diff;
mod error;
mod init;
mod inspect;
mod journal_reports;
mod live_run;

mod mcp;
pub mod output;
mod pack;
mod replay;
mod resume;
mod run;
mod runs;
mod schema;
mod secrets;
mod suggested_command;
#[cfg(test)]
mod tests;
mod traffic;

use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
pub use error::{CommandError, CommandResult, ExitStatus};

use crate::config::Project;
use crate::runtime::{BlockingExecutor, RuntimeContext};
use crate::util::environment::Environment;

/// Did this change alter behaviour? Record flows and traffic once, then verify offline.
#[derive(Parser)]
#[command(name = "browserflow", version)]
#[command(after_help = "Examples:
  browserflow demo
  browserflow init
  browserflow run flows/orders.yaml --record-journal fix/orders.journal.json
  browserflow replay fix/ --verify

Exit codes: 0 success; 1 failed or diverged; 2 bad usage, flow, file or setting;
3 a decision is required; 130 interrupted, and resumable.")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// `defer` builds the arguments of the invoked subcommand only.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create a project: settings, an example flow with its journals, and a CI workflow
    Init(init::Args),
    /// Run a flow with live effects, and journal it
    Run(run::Args),
    /// Replay journals offline, or verify that the flow still matches them
    Replay(replay::Args),
    /// Resume a killed, interrupted or failed run, without repeating completed steps
    Resume(resume::Args),
    /// Show the steps of a run or journal, or one step's request, result and output
    Inspect(inspect::Args),
    /// Compare two runs or journals, step by step; exit 1 if they differ
    Diff(diff::Args),
    /// List, export and prune the runs in the local store
    Runs(runs::Args),
    /// Record a service's traffic, and check a change against it
    Traffic(traffic::Args),
    /// Serve the checks to a coding agent, over the Model Context Protocol on stdio
    Mcp(mcp::Args),
    /// Manage secrets in the operating system's keyring
    Secrets(secrets::Args),
    /// Check flows and their Tools, and write browserflow.lock
    Compile(compile::Args),
    /// Install, update and list Packs of Tools
    Pack(pack::Args),
    /// Print the JSON Schema of flows and Tools, for editors
    Schema(schema::Args),
    /// Demonstrate recording, verification and change detection against a built-in shop
    Demo(demo::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
}

/// Runs the command in the arguments of this process.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Init(args) => init::run(args),
        Command::Run(args) => run::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Resume(args) => resume::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Runs(args) => runs::run(args),
        Command::Traffic(args) => traffic::run(args),
        Command::Mcp(args) => mcp::run(args, None),
        Command::Secrets(args) => secrets::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Pack(args) => pack::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Completions(args) => completions::run(args),
    };
    let exit_status = result.unwrap_or_else(|error| {
        output::print_error(&error);
        error.exit_status
    });
    ExitCode::from(exit_status as u8)
}

fn load_environment() -> CommandResult<Environment> {
    Environment::from_process().map_err(|error| {
        CommandError::invalid(format!("cannot find the current directory: {error}"))
    })
}

/// A command executes at most one run at a time, so it may block its thread.
fn create_context() -> CommandResult<RuntimeContext> {
    Ok(RuntimeContext::new(load_environment()?, BlockingExecutor::Inline))
}

/// Finds the project that contains the current directory.
fn find_project(settings_file: Option<&Path>) -> CommandResult<Project> {
    Ok(Project::find_with_settings(None, settings_file, &load_environment()?)?)
}

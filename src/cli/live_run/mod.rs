//! Hosts a live run in a terminal, for `run`, `resume` and `replay --rerun`.

mod progress;
mod run_result;
mod signals;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

pub use run_result::{RunReporter, add_in_doubt_hints};

use self::progress::ProgressReporter;
use self::signals::InterruptListener;
use super::{CommandResult, output};
use crate::runtime::{LiveOptions, LiveRun};
use crate::util::environment::Environment;

// Flags shared by all live commands. A doc comment here would override each command's help.
#[derive(clap::Args, Default)]
pub struct LiveFlags {
    /// Do not ask for confirmation before the first write
    #[arg(short, long)]
    pub yes: bool,
    /// Show the browser window
    #[arg(long)]
    pub headed: bool,
    /// Allow file steps to access this directory outside the project
    #[arg(long, value_name = "DIR")]
    pub allow_path: Vec<PathBuf>,
}

impl LiveFlags {
    pub fn to_options(&self) -> LiveOptions {
        LiveOptions {
            headed: self.headed,
            allowed_paths: self.allow_path.clone(),
            ..LiveOptions::default()
        }
    }

    /// Whether the user is prompted before the first write.
    pub fn should_confirm(&self) -> bool {
        !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal()
    }
}

/// Selects the hints for a run that stops.
#[derive(Clone, Copy, PartialEq)]
pub enum RunKind {
    Normal,
    DryRun,
    Rerun,
}

/// Executes `run` with signal handling and progress output, and prints its result.
pub fn execute_run(
    run: LiveRun,
    kind: RunKind,
    flags: &LiveFlags,
    environment: &Environment,
) -> CommandResult {
    run.warnings().iter().for_each(|warning| output::print_warning(&warning.to_string()));
    let description = run.description().clone();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let interrupts = runtime.block_on(async { InterruptListener::listen() })?;
    output::print_note(&format!("{}: run {}", description.flow_name, description.id));
    let progress = ProgressReporter::new(interrupts, flags.should_confirm());
    let report = runtime.block_on(run.execute(&progress));
    progress.finish();
    // A cancelled confirmation prompt or DNS lookup may still be blocking a thread.
    runtime.shutdown_background();
    RunReporter::new(&description, kind, environment).print_report(report)
}

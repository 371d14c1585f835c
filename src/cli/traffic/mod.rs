//! `browserflow traffic`, with one module per subcommand.

mod accept;
mod ca;
mod check;
mod diff;
mod errors;
mod init;
mod progress;
mod record;
mod replay;
mod report_flags;

use std::path::PathBuf;

use clap::Subcommand;

use super::{CommandResult, mcp};

#[derive(clap::Args)]
pub struct Args {
    /// The settings file to use instead of the project's browserflow.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Args),
    Replay(Box<replay::Args>),
    Diff(diff::Args),
    Check(Box<check::Args>),
    Accept(accept::Args),
    Ca(ca::Args),
    Init(init::Args),
    /// Serve the checks to a coding agent, over the Model Context Protocol on stdio
    Mcp(mcp::Args),
}

pub fn run(args: Args) -> CommandResult {
    let config = args.config.as_deref();
    let find_project = || super::find_project(config);
    match args.command {
        Command::Record(args) => record::run(args, find_project()?),
        Command::Replay(args) => replay::run(*args, find_project()?),
        Command::Check(args) => check::run(*args, find_project()?),
        Command::Ca(args) => ca::run(args, &find_project()?),
        Command::Diff(args) => diff::run(args, find_project()?),
        Command::Accept(args) => accept::run(args, find_project()?),
        Command::Init(args) => init::run(args, config, find_project),
        Command::Mcp(args) => mcp::run(args, config),
    }
}

//! `browserflow mcp`: runs the MCP server on stdio.

use std::env;
use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::mcp::{self, McpSession};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude mcp add browserflow -- browserflow mcp
  browserflow mcp --project ~/code/shop")]
pub struct Args {
    /// Run as if started in this directory
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

pub fn run(args: Args, config: Option<&Path>) -> CommandResult {
    if let Some(directory) = &args.project {
        env::set_current_dir(directory).map_err(|error| {
            CommandError::invalid(format!("cannot enter {}: {error}", directory.display()))
        })?;
    }
    let project = super::find_project(config)?;
    let session = McpSession::start(project, config).map_err(CommandError::invalid)?;
    if stdin().is_terminal() {
        output::print_note(
            "waiting for an MCP client on stdin; your coding agent should start this",
        );
    }
    mcp::serve_stdio(session).map_err(CommandError::invalid)?;
    Ok(ExitStatus::Success)
}

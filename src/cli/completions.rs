//! `browserflow completions`: prints a shell completion script.

use clap::CommandFactory;

use super::{Cli, CommandResult, ExitStatus, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow completions bash > ~/.local/share/bash-completion/completions/browserflow
  browserflow completions fish > ~/.config/fish/completions/browserflow.fish")]
pub struct Args {
    /// The shell to generate completions for
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "browserflow", &mut script);
    output::print_result(&String::from_utf8_lossy(&script))?;
    Ok(ExitStatus::Success)
}

//! `browserflow schema`: prints the JSON Schema of flows and Tools.

use super::{CommandResult, ExitStatus, output};

#[derive(clap::Args)]
#[command(after_help = "Example:
  browserflow schema > flow.schema.json

Then start each flow with:
  # yaml-language-server: $schema=../flow.schema.json")]
pub struct Args {}

pub fn run(_: Args) -> CommandResult {
    output::print_result(&format!("{:#}", crate::flow::build_json_schema()))?;
    Ok(ExitStatus::Success)
}

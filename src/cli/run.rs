//! `browserflow run`: executes a flow with live effects and journals it.

use std::path::PathBuf;

use pollster::block_on;

use super::live_run::{self, LiveFlags, RunKind};
use super::{CommandError, CommandResult};
use crate::flow::inputs;
use crate::runtime::{self, StartOptions};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow run flows/daily-price-watch.yaml --input query=\"wireless headphones\"
  browserflow run flows/orders.yaml --inputs today.yaml --record-journal fix/orders.journal.json
  browserflow run flows/orders.yaml --dry-run")]
pub struct Args {
    /// The flow's YAML file
    flow: PathBuf,
    /// Set one input; takes precedence over --inputs
    #[arg(short, long, value_name = "NAME=VALUE")]
    input: Vec<String>,
    /// Read inputs from a JSON or YAML file
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Also write the journal to this file, to commit and verify
    #[arg(long, value_name = "PATH", conflicts_with = "dry_run")]
    record_journal: Option<PathBuf>,
    /// Perform reads and logins, then stop at the first other write and show it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    live: LiveFlags,
}

pub fn run(args: Args) -> CommandResult {
    let context = super::create_context()?;
    let environment = &context.environment;
    let flow = block_on(runtime::compile_flow(&context, args.flow))?;
    let inputs =
        inputs::parse_inputs(&flow.plan.flow, &args.input, args.inputs.as_deref(), environment)
            .map_err(CommandError::invalid)?;
    let options = StartOptions {
        inputs,
        record_journal: args.record_journal,
        dry_run: args.dry_run,
        live: args.live.to_options(),
    };
    let run = block_on(runtime::start_run(&context, flow, options))
        .map_err(|error| CommandError::from_start_error(error, environment))?;
    let kind = if args.dry_run { RunKind::DryRun } else { RunKind::Normal };
    live_run::execute_run(run, kind, &args.live, environment)
}

//! `browserflow traffic check`: replays a snapshot to a build and reports the differences.

use std::path::PathBuf;

use futures::executor::block_on;

use super::progress::create_observer;
use super::replay::ReplayFlags;
use super::report_flags::ReportFlags;
use crate::cli::CommandResult;
use crate::config::Project;
use crate::runtime::{self, CheckRequest, TrafficSettings};
use crate::traffic::client::ServiceUrl;

/// Replay a snapshot to a build, and report what changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow traffic check -s traffic.jsonl -t http://127.0.0.1:3001
  browserflow traffic check -s traffic.jsonl --base http://127.0.0.1:3000 -t http://127.0.0.1:3001 \\
    --allow-writes 'POST /orders' --reset ./scripts/reset-test-data")]
pub struct Args {
    #[command(flatten)]
    replay: ReplayFlags,
    /// The build before the change, to compare with instead of the recording
    #[arg(long, value_name = "URL")]
    base: Option<ServiceUrl>,
    /// A shell command that restores the data before each pass
    #[arg(long, value_name = "CMD")]
    reset: Option<String>,
    /// Extra passes over the base, used to detect nondeterministic values [default: 1]
    #[arg(long, value_name = "N")]
    noise_runs: Option<usize>,
    /// Also write the target's responses to this file, for `traffic accept`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(args: Args, project: Project) -> CommandResult {
    let mut settings = TrafficSettings::from_project(&project);
    settings.replay.reset = args.reset.or(settings.replay.reset);
    settings.replay.noise_runs = args.noise_runs.unwrap_or(settings.replay.noise_runs);
    let save = args.save.as_deref();
    let snapshots: Vec<_> = save.into_iter().chain([&*args.replay.snapshot]).collect();
    let report = args.report.build_options(&snapshots, &mut settings)?;
    let replay = args.replay.into_request(save, &mut settings)?;
    let request = CheckRequest { replay, base: args.base, reset: None, report };
    args.report.emit_report(block_on(runtime::run_check(settings, request, create_observer()))?)
}

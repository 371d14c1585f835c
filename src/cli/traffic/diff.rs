//! `browserflow traffic diff`: compares two snapshots.

use std::path::PathBuf;

use futures::executor::block_on;

use super::progress::create_observer;
use super::report_flags::ReportFlags;
use crate::cli::CommandResult;
use crate::config::Project;
use crate::runtime::{self, DiffRequest, TrafficSettings};

/// Compare two snapshots, and report what changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow traffic diff recorded.jsonl replayed.jsonl
  browserflow traffic diff recorded.jsonl replayed.jsonl --expect 'GET /catalog $.currency' --output report.html")]
pub struct Args {
    /// The snapshot with the expected responses
    baseline: PathBuf,
    /// The snapshot to check, from `traffic replay` or `traffic check --save`
    candidate: PathBuf,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(args: Args, project: Project) -> CommandResult {
    let mut settings = TrafficSettings::from_project(&project);
    let report = args.report.build_options(&[&args.baseline, &args.candidate], &mut settings)?;
    let request = DiffRequest { baseline: args.baseline, candidate: args.candidate, report };
    args.report.emit_report(block_on(runtime::run_diff(settings, request, create_observer()))?)
}

//! `browserflow inspect`: shows the steps of a run or journal.

use std::path::PathBuf;

use super::journal_reports::{
    build_format_parser, get_exit_status, open_journal, print_github_annotations,
    resolve_destination,
};
use super::{CommandResult, output};
use crate::report::ReportFormat;
use crate::report::flows::{self, inspection, inspector, verification};
use crate::runtime::{self, FlowSelection, VerificationTotals};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow inspect $(browserflow runs last)
  browserflow inspect fix/price.journal.json --step search/page
  browserflow inspect fix/price.journal.json --verify --output price.html")]
pub struct Args {
    /// A journal file, or the id of a run, which may still be in progress
    #[arg(value_name = "JOURNAL|RUN-ID")]
    journal: PathBuf,
    /// Show this step in full, such as `notify` or `each[3]/post`
    #[arg(long, value_name = "PATH")]
    step: Option<String>,
    /// Also show where the flow on disk first diverges from the journal, and fail if it does
    #[arg(long)]
    verify: bool,
    /// Verify this flow instead of the one that the journal references
    #[arg(long, value_name = "PATH", requires = "verify")]
    flow: Option<PathBuf>,
    /// The format of the report; `html` is a single-page inspector that works offline
    #[arg(long, value_parser = build_format_parser(&FORMATS))]
    format: Option<ReportFormat>,
    /// Write the report to this file; a .txt, .json or .html extension selects the format
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

const FORMATS: [ReportFormat; 3] = [ReportFormat::Text, ReportFormat::Json, ReportFormat::Html];

pub fn run(args: Args) -> CommandResult {
    let (file, format) = resolve_destination(&args.output, args.format, &FORMATS)?;
    let context = super::create_context()?;
    let recording = open_journal(&args.journal, &context)?;
    let mut inspection = runtime::inspect_journal(&recording, args.step.as_deref())?;
    let flow = args.flow.map_or(FlowSelection::OnDisk, FlowSelection::File);
    inspection.verify = args.verify.then(|| runtime::verify_recording(&context, &recording, flow));
    let report = match format {
        ReportFormat::Html => inspector::render(&recording, &inspection)?,
        ReportFormat::Json => flows::render_json(&inspection),
        _ => inspection::render(&inspection),
    };
    output::write_report(&report, file)?;
    if file.is_some() || format == ReportFormat::Html {
        inspection
            .verify
            .iter()
            .flat_map(verification::render_messages)
            .for_each(|line| output::print_note(&line));
    }
    print_github_annotations(inspection.verify.as_slice(), &context.environment);
    Ok(get_exit_status(VerificationTotals::from_verifications(inspection.verify.as_slice())))
}

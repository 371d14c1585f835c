//! `browserflow diff`: compares two journals step by step.

use std::path::PathBuf;

use super::journal_reports::{build_format_parser, open_journal, resolve_destination};
use super::{CommandResult, ExitStatus, output};
use crate::report::ReportFormat;
use crate::report::flows::{self, comparison};
use crate::runtime::{self, ReplayError};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow diff fix/price.journal.json $(browserflow runs last)
  browserflow diff monday.journal.json tuesday.journal.json --format json")]
pub struct Args {
    /// A journal file or a run id
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The journal file or run id to compare it with
    #[arg(value_name = "B")]
    after: PathBuf,
    /// The format of the report
    #[arg(long, value_parser = build_format_parser(&FORMATS))]
    format: Option<ReportFormat>,
    /// Write the report to this file; a .txt or .json extension selects the format
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

const FORMATS: [ReportFormat; 2] = [ReportFormat::Text, ReportFormat::Json];

pub fn run(args: Args) -> CommandResult {
    let (file, format) = resolve_destination(&args.output, args.format, &FORMATS)?;
    let context = super::create_context()?;
    let (before, after) =
        (open_journal(&args.before, &context)?, open_journal(&args.after, &context)?);
    let journal_diff =
        runtime::compare_journals(&before.journal, &after.journal).map_err(ReplayError::from)?;
    let report = match format {
        ReportFormat::Json => flows::render_json(&journal_diff),
        _ => comparison::render(&journal_diff, [&before.journal_ref, &after.journal_ref]),
    };
    output::write_report(&report, file)?;
    Ok(if journal_diff.same { ExitStatus::Success } else { ExitStatus::Failed })
}

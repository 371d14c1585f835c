//! `browserflow replay`: replays, verifies, updates or reruns journals.

use std::path::PathBuf;

use indicatif::ProgressBar;
use pollster::block_on;

use super::journal_reports::{
    self, build_format_parser, get_exit_status, print_github_annotations,
};
use super::live_run::{self, LiveFlags, RunKind};
use super::{CommandError, CommandResult, ExitStatus, output};
use crate::engine::NoopObserver;
use crate::report::ReportFormat;
use crate::report::flows::{text, verification};
use crate::runtime::{
    self, CompiledFlow, FlowCache, FlowSelection, JournalRef, Recording, ReplayVerdict,
    RuntimeContext, VerificationOptions,
};
use crate::util::value;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow replay fix/ --verify
  browserflow replay fix/ --verify --coverage --output junit.xml
  browserflow replay fix/price.journal.json --update
  browserflow replay $(browserflow runs last) --rerun")]
pub struct Args {
    /// Journal files, run ids, or directories of journals
    #[arg(required = true, value_name = "JOURNAL|RUN-ID|DIR")]
    journals: Vec<PathBuf>,
    /// Fail if the flow on disk diverges from the journal
    #[arg(long, group = "mode")]
    verify: bool,
    /// Accept an intended change into the journal, offline, and show what changed
    #[arg(long, group = "mode")]
    update: bool,
    /// Serve reads from the journal, and perform the writes again live
    #[arg(long, group = "mode")]
    rerun: bool,
    /// Use this flow instead of the one that the journal references
    #[arg(long, value_name = "PATH")]
    flow: Option<PathBuf>,
    /// Use the copy of the flow that is embedded in the journal
    #[arg(long, conflicts_with_all = ["flow", "update"])]
    recorded: bool,
    /// Verify, and list the steps and `when` branches that no journal reaches
    #[arg(long, conflicts_with_all = ["update", "rerun"])]
    coverage: bool,
    /// The format of the report of --verify or --update
    #[arg(long, value_parser = build_format_parser(&FORMATS), conflicts_with = "rerun")]
    format: Option<ReportFormat>,
    /// Write the report to this file; a .txt, .md, .json or .xml extension selects its format
    /// (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "rerun")]
    output: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "With --rerun")]
    live: LiveFlags,
}

const FORMATS: [ReportFormat; 4] =
    [ReportFormat::Text, ReportFormat::Json, ReportFormat::Markdown, ReportFormat::Junit];

impl Args {
    fn is_verification(&self) -> bool {
        self.verify || self.update || self.coverage
    }

    fn flow_selection(&self) -> FlowSelection {
        match &self.flow {
            Some(file) => FlowSelection::File(file.clone()),
            None if self.recorded || !(self.is_verification() || self.rerun) => {
                FlowSelection::Embedded
            }
            None => FlowSelection::OnDisk,
        }
    }

    fn find_usage_error(&self) -> Option<&'static str> {
        let is_plain_replay = !self.is_verification() && !self.rerun;
        if is_plain_replay && self.flow.is_some() {
            Some("--flow needs --verify, --update or --rerun")
        } else if is_plain_replay && (self.format.is_some() || !self.output.is_empty()) {
            Some("--format and --output need --verify or --update")
        } else if !self.rerun && (self.live.headed || !self.live.allow_path.is_empty()) {
            Some("--headed and --allow-path need --rerun, since nothing else here is live")
        } else {
            None
        }
    }
}

pub fn run(args: Args) -> CommandResult {
    if let Some(usage_error) = args.find_usage_error() {
        return Err(CommandError::invalid(usage_error));
    }
    let context = &super::create_context()?;
    let journals = block_on(runtime::find_journals(context, args.journals.clone()))?;
    if args.is_verification() {
        return run_verification(context, &args, journals);
    }
    if args.rerun && journals.len() > 1 {
        return Err(CommandError::invalid(
            "--rerun makes real writes, so it takes one journal at a time",
        ));
    }
    let (flow_cache, selection) = (FlowCache::default(), args.flow_selection());
    let replay_journal = |journal_ref: &JournalRef| {
        let recording = Recording::open(journal_ref.clone(), context)?;
        let flow = flow_cache.get_or_compile(&recording, &selection, &context.environment)?;
        if flow.file.is_none() && matches!(selection, FlowSelection::OnDisk) {
            output::print_note(&verification::format_standalone_notice(journal_ref));
        }
        match args.rerun {
            true => rerun_journal(context, recording, flow, &args.live),
            false => print_verdict(
                journal_ref,
                runtime::verify_journal(&recording, &flow, &NoopObserver)?,
            ),
        }
    };
    let exit_statuses = (journals.iter().map(replay_journal)).map(|result| {
        result.inspect_err(output::print_error).unwrap_or_else(|error| error.exit_status)
    });
    Ok(exit_statuses.max().unwrap_or(ExitStatus::Success))
}

fn run_verification(
    context: &RuntimeContext,
    args: &Args,
    journals: Vec<JournalRef>,
) -> CommandResult {
    let files = journal_reports::resolve_output_files(&args.output, args.format, &FORMATS)?;
    // The progress bar is drawn only on a terminal.
    let progress = match journals.len() {
        1 => ProgressBar::hidden(),
        count => ProgressBar::new(count as u64),
    };
    let counter = progress.clone();
    let options = VerificationOptions {
        flow: args.flow_selection(),
        coverage: args.coverage,
        on_progress: Box::new(move || counter.inc(1)),
    };
    let report = match args.update {
        true => block_on(runtime::update(context, journals, options)),
        false => block_on(runtime::verify(context, journals, options)),
    };
    progress.finish_and_clear();
    match args.format.filter(|format| *format != ReportFormat::Text && files.is_empty()) {
        Some(format) => output::print_result(&verification::render(&report, format))?,
        None => {
            let (findings, errors) = (
                verification::render_updates_and_coverage(&report),
                verification::render_failures(&report),
            );
            if !findings.is_empty() {
                output::print_result(&findings)?;
            }
            if !errors.is_empty() {
                output::print_note(&errors);
            }
        }
    }
    print_github_annotations(&report.journals, &context.environment);
    for (file, format) in files {
        output::write_report(&verification::render(&report, format), Some(file))?;
    }
    Ok(get_exit_status(report.totals))
}

/// Prints the output of a replayed run, or returns its recorded failure.
pub fn print_verdict(journal_ref: &JournalRef, verdict: ReplayVerdict) -> CommandResult {
    let message = match verdict {
        ReplayVerdict::Same(Ok(output)) => {
            output::print_result(&value::to_pretty_json(&output))?;
            return Ok(ExitStatus::Success);
        }
        ReplayVerdict::Same(Err(failure)) => text::render_failure(&failure),
        ReplayVerdict::Differs(mismatch) => text::render_mismatch(journal_ref, &mismatch),
    };
    Err(CommandError::new(ExitStatus::Failed, message))
}

fn rerun_journal(
    context: &RuntimeContext,
    recording: Recording,
    flow: CompiledFlow,
    flags: &LiveFlags,
) -> CommandResult {
    recording.require_complete()?;
    if !flags.yes && !flags.should_confirm() {
        let message = "--rerun makes real writes, and there is no terminal to confirm them";
        return Err(CommandError::invalid(message).with_hint("add --yes to allow them"));
    }
    let run = block_on(runtime::rerun(context, recording, flow, flags.to_options()))
        .map_err(|error| CommandError::from_start_error(error, &context.environment))?;
    live_run::execute_run(run, RunKind::Rerun, flags, &context.environment)
}

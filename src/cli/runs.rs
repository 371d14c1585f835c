//! `browserflow runs`: lists, exports and prunes the runs in the local store.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pollster::block_on;

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::flow::parse_duration;
use crate::runtime::{self, PruneOptions, PruneReport, RunList, RunListEntry};
use crate::store::RunSummary;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow runs list
  browserflow runs export $(browserflow runs last) --output fix/incident.journal.json
  browserflow runs prune --older-than 30d")]
pub struct Args {
    #[command(subcommand)]
    command: RunsCommand,
}

#[derive(clap::Subcommand)]
enum RunsCommand {
    /// List runs, newest first
    List {
        /// The maximum number of runs to show
        #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "all")]
        limit: usize,
        /// Show every run
        #[arg(long)]
        all: bool,
        #[arg(long, value_enum, default_value_t = ListFormat::Text)]
        format: ListFormat,
    },
    /// Print the id of the newest run
    Last,
    /// Write a run as a portable journal
    Export {
        /// The run to export [default: the newest run]
        run_id: Option<String>,
        /// The output file [default: out/RUN-ID.journal.json]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete finished runs; resumable runs are kept
    Prune(PruneArgs),
}

#[derive(clap::Args)]
struct PruneArgs {
    /// Keep this many of the newest runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
    /// Delete only runs that started longer ago than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Option<Duration>,
    /// Also delete resumable and corrupt runs
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ListFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> CommandResult {
    let context = &super::create_context()?;
    let environment = &context.environment;
    let project = Project::find(None, environment)?;
    let store = context.open_store(&project);
    let find_latest_run_id = || {
        let directory = environment.format_path(&project.store_directory());
        let latest = store.list_run_ids()?.pop();
        latest.ok_or_else(|| CommandError::invalid(format!("there are no runs in {directory}")))
    };
    match args.command {
        RunsCommand::List { limit, all, format } => {
            let limit = if all { usize::MAX } else { limit };
            print_run_list(block_on(runtime::list_runs(context, store, limit))?, format)?;
        }
        RunsCommand::Last => output::print_result(&find_latest_run_id()?)?,
        RunsCommand::Export { run_id, output: file } => {
            let run_id = run_id.map_or_else(find_latest_run_id, Ok)?;
            let file = block_on(runtime::export(context, run_id, file))?;
            output::print_result(&environment.format_path(&file))?;
        }
        RunsCommand::Prune(PruneArgs { keep, older_than, all }) => {
            let options = PruneOptions { keep_count: keep, older_than, includes_resumable: all };
            print_prune_report(block_on(runtime::prune(context, store, options))?);
        }
    }
    Ok(ExitStatus::Success)
}

fn print_run_list(
    RunList { entries: runs, omitted_count }: RunList,
    format: ListFormat,
) -> CommandResult<()> {
    match format {
        ListFormat::Text if runs.is_empty() => output::print_note("there are no runs yet"),
        ListFormat::Text => output::print_result(&render_table(&runs))?,
        ListFormat::Json => {
            let to_json_row = |(id, summary): &RunListEntry| match summary {
                Ok(summary) => serde_json::json!(summary),
                Err(error) => {
                    serde_json::json!({"id": id, "state": "damaged", "error": error.to_string()})
                }
            };
            output::print_result(&format!(
                "{:#}",
                runs.iter().map(to_json_row).collect::<serde_json::Value>()
            ))?;
        }
    }
    if omitted_count > 0 {
        output::print_note(&format!("{omitted_count} older runs are not shown; --all shows them"));
    }
    Ok(())
}

fn render_table(runs: &[RunListEntry]) -> String {
    let zone = TimeZone::system();
    let id_width = runs.iter().map(|(id, _)| id.len()).max().unwrap_or_default();
    let mut text =
        format!("{:<id_width$}  {:<11}  {:<19}  {:>9}  FLOW\n", "RUN", "STATE", "STARTED", "TOOK");
    for (id, summary) in runs {
        match summary {
            Ok(RunSummary { run, flow, state, duration_ms }) => {
                let started = Timestamp::from_millisecond(run.started_unix_ms).unwrap_or_default();
                let started = zone.to_datetime(started).strftime("%F %T");
                let duration = output::format_duration(Duration::from_millis(*duration_ms));
                writeln!(text, "{id:<id_width$}  {state:<11}  {started}  {duration:>9}  {flow}")
            }
            Err(error) => writeln!(text, "{id:<id_width$}  {:<11}  {error}", "damaged"),
        }
        .expect("writing to memory succeeds");
    }
    text
}

fn print_prune_report(PruneReport { total_count, removed_count, retained_count }: PruneReport) {
    let mut text = format!("deleted {removed_count} of {total_count} runs");
    if retained_count > 0 {
        text += &format!("; kept {retained_count} resumable or corrupt, which --all also deletes");
    }
    output::print_note(&text);
}

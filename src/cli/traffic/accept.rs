//! `browserflow traffic accept`: updates a baseline snapshot from a candidate.

use std::path::PathBuf;

use super::errors::{print_warning, to_command_error};
use crate::cli::{CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::redact::Masker;
use crate::traffic::accept::accept_candidate;
use crate::util::resolved_path::ResolvedPath;

/// Make a candidate's responses and outbound calls the new baseline
#[derive(clap::Args)]
#[command(after_help = "Example:
  browserflow traffic accept replayed.jsonl --baseline recorded.jsonl")]
pub struct Args {
    /// The snapshot whose responses to accept
    candidate: PathBuf,
    /// The snapshot to update; its requests are not modified
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
}

pub fn run(args: Args, project: Project) -> CommandResult {
    let [candidate, baseline] =
        [&args.candidate, &args.baseline].map(|path| ResolvedPath::new(path, &project.environment));
    let masker = Masker::new(&project.settings.sanitize);
    let accepted = accept_candidate(&candidate, &baseline, &masker, &project.environment)
        .map_err(to_command_error)?;
    accepted.warnings.iter().for_each(|warning| print_warning(warning));
    let (updated_count, retained_count) = (accepted.updated, accepted.unchanged_count());
    let mut summary = format!(
        "updated {updated_count} of {} exchanges in {baseline}",
        updated_count + retained_count
    );
    if retained_count > 0 {
        summary += &format!(
            "\nkept {retained_count}, for which the candidate has no usable response: {}",
            accepted.format_reasons()
        );
    }
    output::print_result(&summary)?;
    Ok(ExitStatus::Success)
}

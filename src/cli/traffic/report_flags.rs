//! Report flags and exit status handling shared by `traffic diff` and `traffic check`.

use std::path::{Path, PathBuf};

use super::errors::to_command_error;
use crate::cli::journal_reports::ensure_overwritable;
use crate::cli::{CommandError, CommandResult, ExitStatus, output};
use crate::report::{self, ReportFormat};
use crate::runtime::{CheckOutcome, ReportOptions, TrafficSettings};
use crate::traffic::compare::Expectation;
use crate::traffic::judge::{self, Intent, IntentError};
use crate::traffic::report::{DEFAULT_EXAMPLES, Verdict};
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportFlags {
    /// An endpoint or field that is expected to change, such as "GET /products/* $.currency"
    /// (repeatable)
    #[arg(long, value_name = "PATTERN")]
    expect: Vec<Expectation>,
    /// What the change is intended to do. A model then judges each difference, in a paid call to
    /// Anthropic
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    intent: Option<String>,
    /// Read the intent from this file; it is appended to --intent
    #[arg(long, value_name = "FILE")]
    intent_file: Option<PathBuf>,
    /// The code change, such as the output of `git diff`, for the judge to read
    #[arg(long, value_name = "FILE")]
    code_diff: Option<PathBuf>,
    /// The format to print
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    /// Also write the report to this file; its extension selects the format: .txt, .md, .json, .xml
    /// or .html (repeatable)
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// The maximum number of examples to show for each change
    #[arg(long, value_name = "N", default_value_t = DEFAULT_EXAMPLES)]
    max_examples: usize,
}

impl ReportFlags {
    /// Also applies these flags to `settings`. Fails if an `--output` would overwrite one of
    /// `snapshots`, or another file that is not a report.
    pub fn build_options(
        &self,
        snapshots: &[&Path],
        settings: &mut TrafficSettings,
    ) -> CommandResult<ReportOptions> {
        let resolve_path = |path| ResolvedPath::new(path, &settings.environment);
        for file in &self.output {
            let output = resolve_path(file);
            if snapshots.iter().any(|snapshot| output.is_same_file(&resolve_path(snapshot))) {
                let message = format!("--output would overwrite the snapshot {output}");
                return Err(CommandError::invalid(message));
            }
            ensure_overwritable(file)?;
        }
        settings.diff.expect.extend(self.expect.iter().cloned());
        let intent = self.load_intent(&settings.environment).map_err(to_command_error)?;
        Ok(ReportOptions { intent, max_examples: self.max_examples })
    }

    fn load_intent(&self, environment: &Environment) -> Result<Option<Intent>, IntentError> {
        let read_file = |file: &Option<PathBuf>| {
            file.as_ref()
                .map(|file| judge::read_text(&ResolvedPath::new(file, environment)))
                .transpose()
        };
        let parts: Vec<_> =
            self.intent.iter().cloned().chain(read_file(&self.intent_file)?).collect();
        let intent = Intent::new(&parts.join("\n\n"), read_file(&self.code_diff)?)?;
        if intent.is_none() && (!parts.is_empty() || self.code_diff.is_some()) {
            output::print_warning("no intent is stated, so no change is judged");
        }
        Ok(intent)
    }

    /// Prints and writes the report, and returns the exit status.
    pub fn emit_report(&self, outcome: CheckOutcome) -> CommandResult {
        let CheckOutcome { report, judge_error, .. } = outcome;
        output::print_result(&report::traffic::render(&report, self.format))?;
        for file in &self.output {
            let format = ReportFormat::from_extension(file).unwrap_or(self.format);
            output::write_report(&report::traffic::render(&report, format), Some(file))?;
        }
        match (judge_error, report.verdict, report.find_inconclusive_reason()) {
            (Some(error), ..) => Err(to_command_error(error)),
            (None, Verdict::Regression, _) => Ok(ExitStatus::Failed),
            (None, _, Some(reason)) => Err(to_command_error(reason)),
            (None, _, None) => Ok(ExitStatus::Success),
        }
    }
}

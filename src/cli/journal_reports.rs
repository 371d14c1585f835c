//! Report destinations and exit codes shared by `replay`, `inspect` and `diff`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::journal;
use crate::report::ReportFormat;
use crate::report::flows::annotations;
use crate::runtime::{
    JournalRef, JournalVerification, Recording, RuntimeContext, VerificationTotals,
};
use crate::util::environment::Environment;

impl ValueEnum for ReportFormat {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Text, Self::Markdown, Self::Json, Self::Junit, Self::Html]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Text => PossibleValue::new("text"),
            Self::Markdown => PossibleValue::new("markdown").alias("md"),
            Self::Json => PossibleValue::new("json"),
            Self::Junit => PossibleValue::new("junit"),
            Self::Html => PossibleValue::new("html"),
        })
    }
}

/// Builds a `--format` parser that accepts only `supported_formats`.
pub fn build_format_parser(
    supported_formats: &[ReportFormat],
) -> impl TypedValueParser<Value = ReportFormat> + use<> {
    PossibleValuesParser::new(supported_formats.iter().filter_map(ReportFormat::to_possible_value))
        .try_map(|name| ReportFormat::from_str(&name, true))
}

/// Pairs each `--output` path with its format. The file extension takes precedence over `format`,
/// unless there is only one path.
pub fn resolve_output_files<'a>(
    paths: &'a [PathBuf],
    format: Option<ReportFormat>,
    supported_formats: &[ReportFormat],
) -> CommandResult<Vec<(&'a Path, ReportFormat)>> {
    let resolve_file = |file: &'a PathBuf| {
        let format =
            format.filter(|_| paths.len() == 1).or(ReportFormat::from_extension(file)).or(format);
        let (format, name) = (format.unwrap_or_default(), file.display().to_string());
        ensure_overwritable(file)?;
        if !supported_formats.contains(&format) {
            let message = format!("this command has no report in the format that {name} names");
            return Err(CommandError::invalid(message).with_hint("choose one with --format"));
        }
        Ok((file.as_path(), format))
    };
    paths.iter().map(resolve_file).collect()
}

/// Fails if the `--output` path `file` is an existing flow, journal or run database.
pub fn ensure_overwritable(file: &Path) -> CommandResult<()> {
    let name = file.display().to_string();
    let protected_suffixes = [".journal.json", ".yaml", ".yml", ".redb"];
    let is_protected =
        protected_suffixes.iter().any(|suffix| name.to_lowercase().ends_with(suffix));
    if file.is_file() && (is_protected || journal::file::is_journal(file)) {
        let message = format!("--output would overwrite {name}, which is not a report");
        return Err(CommandError::invalid(message));
    }
    Ok(())
}

/// Returns the output file and report format for a command that accepts at most one `--output`.
pub fn resolve_destination<'a>(
    file: &'a Option<PathBuf>,
    format: Option<ReportFormat>,
    supported_formats: &[ReportFormat],
) -> CommandResult<(Option<&'a Path>, ReportFormat)> {
    let file = resolve_output_files(file.as_slice(), format, supported_formats)?.pop();
    Ok(file.map_or((None, format.unwrap_or_default()), |(file, format)| (Some(file), format)))
}

pub fn open_journal(argument: &Path, context: &RuntimeContext) -> CommandResult<Recording> {
    Ok(Recording::open(JournalRef::parse(argument, &context.environment), context)?)
}

pub fn get_exit_status(totals: VerificationTotals) -> ExitStatus {
    match totals {
        VerificationTotals { errors: 1.., .. } => ExitStatus::Invalid,
        VerificationTotals { failed: 1.., .. } => ExitStatus::Failed,
        _ => ExitStatus::Success,
    }
}

/// Under GitHub Actions, prints annotations for the source lines that failed. Uses stderr because
/// stdout may contain a report.
pub fn print_github_annotations(journals: &[JournalVerification], environment: &Environment) {
    if environment.get("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        let workspace = PathBuf::from(environment.get("GITHUB_WORKSPACE").unwrap_or(".".as_ref()));
        let workspace = workspace.canonicalize().unwrap_or(workspace);
        annotations::render(journals, &workspace, environment)
            .iter()
            .for_each(|line| output::print_note(line));
    }
}

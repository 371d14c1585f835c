//! The error type and exit codes of all commands.

use std::fmt::Display;

use crate::config::SettingsError;
use crate::journal::JournalError;
use crate::report::flows::text;
use crate::runtime::{CompileError, ExportError, ReplayError, SecretInSource, StartError};
use crate::store::StoreError;
use crate::util::environment::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExitStatus {
    Success = 0,
    /// The run failed, diverged or found a regression.
    Failed = 1,
    /// Invalid usage, flow, file or setting.
    Invalid = 2,
    /// The user must decide how to continue, for example by resolving a write in doubt.
    DecisionRequired = 3,
    /// The run was interrupted and can be resumed.
    Interrupted = 130,
}

#[derive(Debug)]
pub struct CommandError {
    pub exit_status: ExitStatus,
    pub message: String,
    pub hints: Vec<String>,
    /// Whether `message` is a complete report that has its own `error:` prefixes.
    pub is_rendered: bool,
}

pub type CommandResult<T = ExitStatus> = Result<T, CommandError>;

impl CommandError {
    pub fn new(exit_status: ExitStatus, message: impl Display) -> Self {
        Self { exit_status, message: message.to_string(), hints: Vec::new(), is_rendered: false }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ExitStatus::Invalid, message)
    }

    pub fn from_report(exit_status: ExitStatus, report: impl Display) -> Self {
        Self { is_rendered: true, ..Self::new(exit_status, report) }
    }

    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }
}

impl From<SettingsError> for CommandError {
    fn from(error: SettingsError) -> Self {
        Self::invalid(error)
    }
}

impl From<JournalError> for CommandError {
    fn from(error: JournalError) -> Self {
        Self::invalid(error)
    }
}

impl From<StoreError> for CommandError {
    fn from(error: StoreError) -> Self {
        ReplayError::from(error).into()
    }
}

impl From<CompileError> for CommandError {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Flow(diagnostics) => Self::from_report(ExitStatus::Invalid, diagnostics),
            CompileError::Settings(error) => Self::invalid(error),
        }
    }
}

/// Escapes the message, because it may quote untrusted journal text.
impl From<ReplayError> for CommandError {
    fn from(error: ReplayError) -> Self {
        Self::from_report(ExitStatus::Invalid, text::render_error(&error))
    }
}

impl From<ExportError> for CommandError {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Open(error) => error.into(),
            ExportError::NotAJournal { .. } => {
                Self::invalid(error).with_hint("use a path such as fix/SCENARIO.journal.json")
            }
            ExportError::OtherFlow { .. } => Self::invalid(error)
                .with_hint("choose another journal path, or delete the existing file"),
            _ => Self::invalid(error),
        }
    }
}

impl CommandError {
    pub fn from_start_error(error: StartError, environment: &Environment) -> Self {
        let hints = match error {
            StartError::Destination(error) => return error.into(),
            StartError::Recording(error) => return error.into(),
            StartError::SecretInInput { ref secret_name } => {
                vec![format!(
                    "write ${{{{ secrets.{secret_name} }}}} in the flow, and remove that input"
                )]
            }
            StartError::SecretInSource(SecretInSource { ref secret_name, .. }) => {
                vec![format!("replace it with ${{{{ secrets.{secret_name} }}}}")]
            }
            StartError::Secret { ref project_root, ref source } => {
                let format_hint = |name| {
                    let command = environment
                        .format_project_command(project_root, &format!("secrets set {name}"));
                    format!("to keep `{name}` in the OS keyring, run `{command}`")
                };
                source.list_keyring_candidates().into_iter().map(format_hint).collect()
            }
            _ => Vec::new(),
        };
        Self { hints, ..Self::invalid(error) }
    }
}

impl From<std::io::Error> for CommandError {
    fn from(error: std::io::Error) -> Self {
        Self::invalid(error)
    }
}

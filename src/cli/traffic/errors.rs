//! Prints traffic errors and warnings, with hints that name flags and commands.

use std::fmt::Display;

use crate::cli::{CommandError, output};
use crate::report::escape::escape_log_line;
use crate::runtime::CheckError;
use crate::traffic::outbound::{AuthorityError, UntrustedProxyWarning};
use crate::traffic::record::RecordError;
use crate::traffic::replay::ReplayerError;
use crate::traffic::snapshot::SnapshotError;

const CREATE_AUTHORITY_HINT: &str = "`browserflow traffic ca init` creates one if none exists";

/// Escapes the message, which may quote recorded text.
pub fn to_command_error(error: impl Display) -> CommandError {
    CommandError::invalid(escape_log_line(&error.to_string()))
}

/// Escapes `warning`, which may quote recorded text.
pub fn print_warning(warning: &str) {
    output::print_warning(&escape_log_line(warning));
}

pub fn print_proxy_warning(warning: UntrustedProxyWarning) {
    print_warning(&format!(
        "{warning}; start it with the settings that `browserflow traffic ca env` prints"
    ));
}

impl From<CheckError> for CommandError {
    fn from(error: CheckError) -> Self {
        let hint = match &error {
            CheckError::OutputIsInput { .. } => {
                "write to another file, and make that the baseline with `browserflow traffic accept`"
            }
            CheckError::SameBuild { .. } => "start the other build at a different address",
            CheckError::WritesWithoutReset => {
                "pass --reset with a command that restores the base's data, or --noise-runs 0"
            }
            CheckError::Replay(ReplayerError::CallsNotStubbed { .. }) => {
                "pass --outbound-proxy ADDR, and start the build with the settings that \
                 `browserflow traffic ca env` prints; a Laravel build can use the package instead"
            }
            CheckError::Replay(ReplayerError::Authority(AuthorityError::Load { .. })) => {
                CREATE_AUTHORITY_HINT
            }
            _ => return to_command_error(error),
        };
        to_command_error(error).with_hint(hint)
    }
}

impl From<AuthorityError> for CommandError {
    fn from(error: AuthorityError) -> Self {
        match error {
            AuthorityError::Load { .. } => to_command_error(error).with_hint(CREATE_AUTHORITY_HINT),
            AuthorityError::Create { .. } => to_command_error(error),
        }
    }
}

impl From<RecordError> for CommandError {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Snapshot(SnapshotError::AlreadyExists { .. }) => to_command_error(error)
                .with_hint("append to it with --append, or replace it with --force"),
            _ => to_command_error(error),
        }
    }
}

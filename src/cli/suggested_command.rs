//! Formats suggested commands so that they work in the current directory.

use std::path::Path;

use super::output::quote_shell_argument;
use crate::config::{Project, STORE_DIRECTORY};
use crate::util::environment::Environment;

/// Formats the commands that apply to one stored run.
pub struct RunCommands<'a> {
    pub run_id: &'a str,
    /// An absolute path.
    pub store_directory: &'a Path,
    pub environment: &'a Environment,
}

impl RunCommands<'_> {
    /// Formats `browserflow SUBCOMMAND RUN-ID`.
    pub fn format(&self, subcommand: &str) -> String {
        let Self { run_id, store_directory, environment } = *self;
        let command = format!("browserflow {subcommand} {run_id}");
        let root = Project::find_root(Path::new("."), environment).unwrap_or_default();
        match store_directory == environment.to_absolute_path(&root.join(STORE_DIRECTORY)) {
            true => command,
            false => format!("BROWSERFLOW_STORE={} {command}", self.quote_path(store_directory)),
        }
    }

    pub fn format_resume_with_flow(&self, flow_file: &Path) -> String {
        format!("{} --flow {}", self.format("resume"), self.quote_path(flow_file))
    }

    fn quote_path(&self, path: &Path) -> String {
        quote_shell_argument(&self.environment.format_path(path)).to_string()
    }
}

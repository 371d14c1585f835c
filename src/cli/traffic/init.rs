//! `browserflow traffic init`: writes a commented settings file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::cli::{CommandError, CommandResult, ExitStatus, output};
use crate::config::{Project, SETTINGS_FILE};

const SETTINGS_TEMPLATE: &str = include_str!("init.toml");

/// Write browserflow.toml, with each setting explained and commented out
#[derive(clap::Args)]
pub struct Args {}

pub fn run(
    _: Args,
    config: Option<&Path>,
    find_project: impl FnOnce() -> CommandResult<Project>,
) -> CommandResult {
    let path = match config {
        Some(path) => path.to_owned(),
        None => find_project()?.root.join(SETTINGS_FILE),
    };
    let name = path.display();
    let write_result =
        File::create_new(&path).and_then(|mut file| file.write_all(SETTINGS_TEMPLATE.as_bytes()));
    match write_result {
        Ok(()) => output::print_result(&format!("wrote {name}"))?,
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            return Err(CommandError::invalid(format!("cannot write {name}: {error}")));
        }
        // `browserflow init` writes these settings too.
        Err(_) if fs::read_to_string(&path).is_ok_and(|text| text.contains(SETTINGS_TEMPLATE)) => {
            output::print_result(&format!("kept {name}, which explains these settings already"))?
        }
        Err(_) => {
            return Err(CommandError::invalid(format!("{name} exists already")).with_hint(
                "to see the settings, write them elsewhere with --config example.toml",
            ));
        }
    }
    Ok(ExitStatus::Success)
}

//! `browserflow pack`: installs, updates and lists Packs.

use std::fmt::Write;

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::config::{Project, SETTINGS_FILE};
use crate::flow::lock::{LockedPack, Lockfile};
use crate::flow::packs::{InstalledPack, PackError, PackInstaller};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow pack add ../shop-tools
  browserflow pack add https://example.com/shop-tools.git --rev v1.2.0
  browserflow pack update")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy a Pack into packs/, and add it to browserflow.toml and the lock file
    Add {
        /// A directory or git URL with a pack.yaml at its root
        source: String,
        /// The name that flows use for the Pack [default: the name in its pack.yaml]
        #[arg(long)]
        name: Option<String>,
        /// A git branch, tag or commit [default: the default branch]
        #[arg(long)]
        rev: Option<String>,
    },
    /// Copy Packs from their sources again, replacing what is in packs/
    Update {
        /// The Packs to update [default: all]
        #[arg(value_name = "PACK")]
        names: Vec<String>,
    },
    /// Show each Pack, its source and its Tools
    List,
}

impl From<PackError> for CommandError {
    fn from(error: PackError) -> Self {
        let hint = match error {
            PackError::Lock(error) => return error.into(),
            PackError::MissingName => "set the name with --name",
            PackError::DuplicateName { .. } | PackError::DirectoryExists { .. } => {
                "choose another name with --name"
            }
            PackError::Unknown { ref declared, .. } if declared.is_empty() => {
                "add it with `browserflow pack add`"
            }
            _ => return Self::invalid(error),
        };
        Self::invalid(error).with_hint(hint)
    }
}

pub fn run(args: Args) -> CommandResult {
    let Project { root, settings, environment } = &super::find_project(None)?;
    let packs = PackInstaller {
        root,
        environment,
        settings_file: &root.join(SETTINGS_FILE),
        settings: &settings.packs,
    };
    match args.command {
        Command::Add { source, name, rev } => {
            print_installed(&packs.add(packs.resolve_source(&source, rev)?, name)?)
        }
        Command::Update { names } if !names.is_empty() => {
            names
                .iter()
                .try_for_each(|name| packs.update(name).map(|pack| print_installed(&pack)))?;
        }
        _ if packs.settings.names().next().is_none() => {
            output::print_note("This project has no Packs. Add one with `browserflow pack add`.");
        }
        Command::Update { .. } => {
            packs
                .settings
                .names()
                .try_for_each(|name| packs.update(name).map(|pack| print_installed(&pack)))?;
        }
        Command::List => output::print_result(&render_pack_list(&packs)?)?,
    }
    Ok(ExitStatus::Success)
}

fn format_heading(name: &str, pack: &LockedPack) -> String {
    let commit = pack.commit.as_ref().map(|commit| format!(" at {commit:.12}"));
    format!("{name} from {}{}", pack.source, commit.unwrap_or_default())
}

fn print_installed(InstalledPack { name, before, after }: &InstalledPack) {
    output::print_note(&format!("Installed {}", format_heading(name, after)));
    let old_tools = before.as_ref().map(|pack| pack.tools.clone()).unwrap_or_default();
    for (tool, digest) in &after.tools {
        match old_tools.get(tool) {
            None => output::print_note(&format!("  added {name}/{tool}")),
            Some(old_digest) if old_digest != digest => {
                output::print_note(&format!("  changed {name}/{tool}"))
            }
            Some(_) => {}
        }
    }
    for tool in old_tools.keys().filter(|tool| !after.tools.contains_key(*tool)) {
        output::print_note(&format!("  removed {name}/{tool}"));
    }
}

fn render_pack_list(packs: &PackInstaller) -> CommandResult<String> {
    let lock = Lockfile::load(packs.root, packs.environment)?;
    let mut text = String::new();
    for name in packs.settings.names() {
        let Some(pack) = lock.find_installed_pack(name, packs.settings) else {
            _ = writeln!(text, "{name} is not installed; run `browserflow pack update {name}`");
            continue;
        };
        _ = writeln!(text, "{}", format_heading(name, pack));
        for (tool, digest) in &pack.tools {
            let is_intact = packs.is_intact(name, tool, digest);
            _ = writeln!(
                text,
                "  {name}/{tool}{}",
                if is_intact { "" } else { " (differs from the lock)" }
            );
        }
    }
    Ok(text)
}

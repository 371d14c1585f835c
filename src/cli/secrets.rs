//! `browserflow secrets`: manages secrets in the operating system's keyring.

use std::io::{self, IsTerminal};

use super::{CommandError, CommandResult, ExitStatus, output};
use crate::config::Project;
use crate::drivers::secrets::keyring::{self, KeyringError, KeyringScope};
use crate::drivers::secrets::{get_variable_name, read_secret_value};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  browserflow secrets set webhook_token
  pass show shop/token | browserflow secrets set webhook_token --global
  browserflow secrets list")]
pub struct Args {
    #[command(subcommand)]
    action: SecretsCommand,
}

#[derive(clap::Subcommand)]
enum SecretsCommand {
    /// Store a secret, typed at a prompt or read from stdin
    Set {
        #[command(flatten)]
        entry: SecretEntry,
        // Accepted and rejected later, because clap's usage error would print the secret.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// Remove a secret
    Rm(SecretEntry),
    /// List the names of the secrets stored for this project and for all projects
    List,
}

#[derive(clap::Args)]
struct SecretEntry {
    /// The name under `secrets:` in a flow
    #[arg(value_name = "NAME")]
    secret_name: String,
    /// Use the global entry, which is the fallback for all projects, instead of this project's
    #[arg(long)]
    global: bool,
}

impl SecretEntry {
    fn resolve_scope<'a>(&self, project: &'a Project) -> (KeyringScope<'a>, String) {
        match self.global {
            true => (KeyringScope::Global, "all projects".to_owned()),
            false => (KeyringScope::Project(&project.root), project.root.display().to_string()),
        }
    }
}

pub fn run(args: Args) -> CommandResult {
    let project = super::find_project(None)?;
    match args.action {
        SecretsCommand::Set { entry, value }
            if value.is_empty() && !entry.secret_name.contains('=') =>
        {
            set_secret(&entry, &project)?;
        }
        SecretsCommand::Set { .. } => {
            return Err(CommandError::invalid(
                "a secret is not taken as an argument, which other users and the shell's history can see",
            )
            .with_hint("give only its name, then type the value at the prompt or pipe it in"));
        }
        SecretsCommand::Rm(entry) => remove_secret(&entry, &project)?,
        SecretsCommand::List => list_secrets(&project)?,
    }
    Ok(ExitStatus::Success)
}

fn set_secret(entry: &SecretEntry, project: &Project) -> CommandResult<()> {
    let secret_name = &entry.secret_name;
    if secret_name.is_empty() || !secret_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err(CommandError::invalid("a secret's name has only letters, digits and `_`"));
    }
    let keyring_error = |error| {
        CommandError::invalid(error)
            .with_hint(format!("set the variable {} instead", get_variable_name(secret_name)))
    };
    keyring::connect().map_err(keyring_error)?;
    let value = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Value of {secret_name} (not shown): "))
            .and_then(|input| read_secret_value(input.as_bytes())),
        false => read_secret_value(io::stdin()),
    };
    let value = value
        .map_err(|error| CommandError::invalid(format!("cannot read the value: {error}")))?
        .ok_or_else(|| CommandError::invalid("the value is empty, so nothing was stored"))?;
    let (scope, scope_label) = entry.resolve_scope(project);
    keyring::set_secret(scope, secret_name, &value).map_err(keyring_error)?;
    output::print_note(&format!("Stored `{secret_name}` for {scope_label}"));
    Ok(())
}

fn remove_secret(entry: &SecretEntry, project: &Project) -> CommandResult<()> {
    let (secret_name, (scope, scope_label)) = (&entry.secret_name, entry.resolve_scope(project));
    if !keyring::remove_secret(scope, secret_name).map_err(to_keyring_error)? {
        return Err(CommandError::invalid(format!(
            "no secret `{secret_name}` is stored for {scope_label}"
        ))
        .with_hint(
            "`browserflow secrets list` names those that are; a global one needs --global",
        ));
    }
    output::print_note(&format!("Removed `{secret_name}` for {scope_label}"));
    Ok(())
}

fn list_secrets(project: &Project) -> CommandResult<()> {
    let mut lines = Vec::new();
    for (scope, scope_label) in
        [(KeyringScope::Project(&project.root), "project"), (KeyringScope::Global, "global")]
    {
        let secret_names = keyring::list_secret_names(scope).map_err(to_keyring_error)?;
        lines
            .extend(secret_names.iter().map(|secret_name| format!("{secret_name}\t{scope_label}")));
    }
    if lines.is_empty() {
        output::print_note("No secrets are stored for this project");
        return Ok(());
    }
    output::print_result(&lines.join("\n"))
}

fn to_keyring_error(error: KeyringError) -> CommandError {
    CommandError::invalid(error)
        .with_hint("without one, secrets come from BROWSERFLOW_SECRET_<NAME>")
}

//! Reads declared secrets from an environment variable, a file or the keyring.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::{SecretError, SourceError};
use super::keyring::{self, KeyringError, KeyringScope};
use crate::util::environment::Environment;

const MAX_SECRET_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct SecretSource {
    pub name: String,
    pub env: Option<String>,
    /// Relative to the project root, or to the home directory if it starts with `~/`.
    pub file: Option<String>,
}

/// Returns the name of the environment variable that sets `secret_name`.
pub fn get_variable_name(secret_name: &str) -> String {
    let name = secret_name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("BROWSERFLOW_SECRET_{name}")
}

/// Returns the name and value of each secret in `declared`.
pub fn resolve_secrets(
    declared: &[SecretSource],
    root: &Path,
    environment: &Environment,
) -> Result<Vec<(String, String)>, SecretError> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    // Skip the keyring after its first error: a locked keyring would prompt again for each secret.
    let mut keyring_error = None;
    for secret in declared {
        let secret_name = &secret.name;
        let mut result = read_from_env_or_file(secret, root, environment);
        if matches!(result, Ok(None)) && keyring_error.is_none() {
            match read_from_keyring(secret_name, root) {
                Ok(value) => result = Ok(value),
                Err(error) => keyring_error = Some(error),
            }
        }
        match result {
            Ok(Some(value)) => values.push((secret_name.clone(), value)),
            Ok(None) => errors.push(SourceError::Missing { secret: secret.clone() }),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() {
        Ok(values)
    } else {
        Err(SecretError::Unresolved { errors, keyring_error })
    }
}

fn read_from_env_or_file(
    secret: &SecretSource,
    root: &Path,
    environment: &Environment,
) -> Result<Option<String>, SourceError> {
    let name = secret.name.clone();
    for variable in [Some(get_variable_name(&name)), secret.env.clone()].into_iter().flatten() {
        match environment.get(&variable).unwrap_or_default().to_str() {
            None => return Err(SourceError::InvalidVariable { name, variable }),
            Some(value) if !value.trim().is_empty() => return Ok(Some(trim_newlines(value))),
            Some(_) => {}
        }
    }
    let Some(file) = secret.file.clone() else { return Ok(None) };
    let home_path =
        file.strip_prefix("~/").and_then(|rest| Some(environment.home_directory()?.join(rest)));
    match File::open(home_path.unwrap_or_else(|| root.join(&file))).and_then(read_secret_value) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(Some(value)) if has_assignment(&value, &name, &file) => {
            Err(SourceError::AssignmentInFile { name, file })
        }
        result => result.map_err(|source| SourceError::UnreadableFile { name, file, source }),
    }
}

/// Whether a line of `value` is a variable assignment, as in a `.env` file. A password, cookie or
/// connection string may also contain `=`, so the left side must resemble a variable name.
fn has_assignment(value: &str, secret_name: &str, file: &str) -> bool {
    let file_name = file.rsplit('/').next().unwrap_or(file);
    let is_env_file = file_name.starts_with(".env") || file_name.ends_with(".env");
    let is_assignment = |line: &str| {
        let line = line.trim();
        let exported = line.strip_prefix("export ");
        let Some((name, rest)) = exported.unwrap_or(line).split_once('=') else { return false };
        let (name, lowercase) = (name.trim(), name.trim().to_ascii_lowercase());
        let is_identifier = name
            .starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_uppercase = name.len() > 2 && name == name.to_ascii_uppercase();
        let is_secret_name = name.eq_ignore_ascii_case(secret_name)
            || ["token", "key", "secret", "password"].iter().any(|word| lowercase.ends_with(word));
        // Trailing `=` characters are base64 or base32 padding, except in an empty `API_TOKEN=`.
        let is_padding = rest.bytes().all(|byte| byte == b'=')
            && (line.len().is_multiple_of(4) || !(is_uppercase && is_secret_name));
        is_identifier
            && !is_padding
            && (is_env_file || exported.is_some() || is_uppercase || is_secret_name)
    };
    value.lines().any(is_assignment)
}

/// Reads a secret from a file or pipe. Returns `None` if it is blank.
pub fn read_secret_value(source: impl Read) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    source.take(MAX_SECRET_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_SECRET_BYTES {
        let limit = MAX_SECRET_BYTES >> 10;
        return Err(io::Error::other(format!("it is over the limit of {limit} KiB for a secret")));
    }
    let text = crate::util::text::decode(&bytes)?;
    Ok((!text.trim().is_empty()).then(|| trim_newlines(&text)))
}

fn trim_newlines(value: &str) -> String {
    value.trim_matches(['\r', '\n']).to_owned()
}

fn read_from_keyring(secret_name: &str, root: &Path) -> Result<Option<String>, KeyringError> {
    match keyring::get_secret(KeyringScope::Project(root), secret_name)? {
        None => keyring::get_secret(KeyringScope::Global, secret_name),
        value => Ok(value),
    }
}

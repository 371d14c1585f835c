//! Stores secrets in the operating system's keyring, connecting on first use.

use std::collections::HashMap;
use std::path::Path;

use ::keyring::{Entry, Error};

#[derive(Debug, thiserror::Error)]
pub enum KeyringError {
    /// The library keeps the error of the first connection.
    #[error("the OS keyring cannot be used: {source}")]
    Unavailable { source: &'static Error },
    #[error("the OS keyring cannot be used: {source}")]
    Operation {
        #[from]
        source: Error,
    },
}

/// The namespace of an entry, which separates same-named secrets of different projects.
#[derive(Clone, Copy)]
pub enum KeyringScope<'a> {
    /// One project, identified by its root directory.
    Project(&'a Path),
    /// The fallback for every project that has no entry of its own.
    Global,
}

impl KeyringScope<'_> {
    fn service_name(self) -> String {
        match self {
            Self::Project(root) => format!("browserflow:{}", root.display()),
            Self::Global => "browserflow".to_owned(),
        }
    }
}

pub fn get_secret(scope: KeyringScope, secret_name: &str) -> Result<Option<String>, KeyringError> {
    Ok(ignore_missing_entry(open_entry(scope, secret_name)?.get_password())?
        .filter(|value| !value.is_empty()))
}

pub fn set_secret(scope: KeyringScope, secret_name: &str, value: &str) -> Result<(), KeyringError> {
    open_entry(scope, secret_name)?.set_password(value).map_err(KeyringError::from)
}

/// Returns false if the entry did not exist.
pub fn remove_secret(scope: KeyringScope, secret_name: &str) -> Result<bool, KeyringError> {
    Ok(ignore_missing_entry(open_entry(scope, secret_name)?.delete_credential())?.is_some())
}

/// Returns the sorted names of the secrets in `scope`.
pub fn list_secret_names(scope: KeyringScope) -> Result<Vec<String>, KeyringError> {
    connect()?;
    let service = scope.service_name();
    let entries = keyring_core::Entry::search(&HashMap::from([("service", service.as_str())]));
    let entries = ignore_missing_entry(entries)?.unwrap_or_default();
    let specifiers = entries.iter().filter_map(keyring_core::Entry::get_specifiers);
    let mut secret_names: Vec<_> = specifiers
        .filter(|(entry_service, _)| *entry_service == service)
        .map(|(_, secret_name)| secret_name)
        .collect();
    secret_names.sort();
    Ok(secret_names)
}

pub fn connect() -> Result<(), KeyringError> {
    Entry::store_status().as_ref().map_err(|source| KeyringError::Unavailable { source }).copied()
}

fn open_entry(scope: KeyringScope, secret_name: &str) -> Result<Entry, KeyringError> {
    connect()?;
    Entry::new(&scope.service_name(), secret_name).map_err(KeyringError::from)
}

fn ignore_missing_entry<T>(result: Result<T, Error>) -> Result<Option<T>, KeyringError> {
    match result {
        Err(Error::NoEntry) => Ok(None),
        result => result.map(Some).map_err(KeyringError::from),
    }
}

//! The checks that a live run passes before it makes a call or journals anything.

use super::live_run::DriverOptions;
use super::{CompiledFlow, StartError};
use crate::drivers::browser::find_executable;
use crate::drivers::secrets::{MaskedNames, SecretSource, Vault};
use crate::flow::plan::Step;
use crate::flow::{Capability, StepKind};

/// A flow or Tool whose text contains the value of a secret.
#[derive(Debug, thiserror::Error)]
#[error("{path} contains the literal value of the secret `{secret_name}`, and journals embed it")]
pub struct SecretInSource {
    pub path: String,
    pub secret_name: String,
}

/// Resolves the secrets of `flow`. Also returns the matches in its sources that are only warnings.
pub fn open_vault(
    flow: &CompiledFlow,
    drivers: &DriverOptions,
    has_live_reads: bool,
) -> Result<(Vault, Vec<SecretInSource>), StartError> {
    let CompiledFlow { project, plan, .. } = flow;
    let declared: Vec<_> = (plan.flow.secrets.iter())
        .map(|secret| SecretSource {
            name: secret.name.clone(),
            env: secret.env.clone(),
            file: secret.file.clone(),
        })
        .collect();
    let to_start_error = |source| StartError::Secret {
        project_root: project.root.clone(),
        source: Box::new(source),
    };
    let mut vault =
        Vault::open(&declared, &project.root, &project.environment).map_err(to_start_error)?;
    let calls_model =
        |step: &Step| step.kind == StepKind::Ai && (has_live_reads || step.policy.is_write);
    if drivers.uses_system_net && plan.flow.body.has_step(&calls_model) {
        vault.load_model_api_key(&project.environment).map_err(to_start_error)?;
    }
    let mut warnings = Vec::new();
    for source in &plan.sources {
        for secret_name in find_secret_names(&vault, &source.text) {
            let finding = SecretInSource { path: source.path.clone(), secret_name };
            // A login flow cannot avoid common words such as `password`, so only warn.
            if !vault.is_false_positive_prone(&finding.secret_name) {
                return Err(StartError::SecretInSource(finding));
            }
            warnings.push(finding);
        }
    }
    Ok((vault, warnings))
}

/// Fails if the browser is missing. Otherwise the run could fail after it has performed writes.
pub fn check_browser(flow: &CompiledFlow, drivers: &DriverOptions) -> Result<(), StartError> {
    let (settings, body) = (&flow.project.settings.browser, &flow.plan.flow.body);
    let uses_browser = |step: &Step| step.kind.definition().capability == Some(Capability::Browser);
    if drivers.uses_system_browser
        && settings.endpoint.is_none()
        && body.has_step(&uses_browser)
        && body.has_step(&|step| step.policy.is_write)
    {
        find_executable(settings, drivers.headed, &flow.project.environment)
            .map_err(StartError::BrowserNotFound)?;
    }
    Ok(())
}

pub fn check_inputs(vault: &Vault, inputs_json: &str) -> Result<(), StartError> {
    match find_secret_names(vault, inputs_json).into_iter().next() {
        Some(secret_name) => Err(StartError::SecretInInput { secret_name }),
        None => Ok(()),
    }
}

fn find_secret_names(vault: &Vault, text: &str) -> Vec<String> {
    let mut masked = MaskedNames::default();
    vault.redact_file(text.as_bytes(), &mut masked);
    masked.names()
}

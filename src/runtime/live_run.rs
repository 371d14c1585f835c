//! Executes a started, rerun or resumed run with live capabilities, then saves and closes it.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dry_run::DryRunObserver;
use super::export::save_journal;
use super::sink::StoreSink;
use super::{CompiledFlow, ExportError, SavedJournal, SecretInSource};
use crate::drivers::secrets::Vault;
use crate::drivers::system::{CapabilityOptions, SystemCapabilities};
use crate::effects::{Browser, Capabilities, Clock, Fs, Net, Random};
use crate::engine::{
    self, ExecutionError, ExecutionOptions, ExecutionResult, Mode, ResumeOptions, RunObserver,
};
use crate::journal::{Journal, JournalError};
use crate::util::environment::Environment;
use crate::util::value::Value;

/// The options that starting, rerunning and resuming share.
#[derive(Default)]
pub struct LiveOptions {
    pub headed: bool,
    /// Directories outside the project that file steps may access.
    pub allowed_paths: Vec<PathBuf>,
    pub capabilities: CapabilityOverrides,
}

/// Capabilities that replace the system's drivers.
#[derive(Clone, Default)]
pub struct CapabilityOverrides {
    pub net: Option<Rc<dyn Net>>,
    pub clock: Option<Rc<dyn Clock>>,
    pub random: Option<Rc<dyn Random>>,
    pub fs: Option<Rc<dyn Fs>>,
    pub browser: Option<Rc<dyn Browser>>,
}

/// The part of [`LiveOptions`] that can be sent to another thread.
pub(super) struct DriverOptions {
    pub headed: bool,
    /// Absolute paths.
    pub allowed_paths: Vec<PathBuf>,
    pub uses_system_net: bool,
    pub uses_system_browser: bool,
    pub replaced_capabilities: Vec<String>,
}

impl LiveOptions {
    pub(super) fn split(self, environment: &Environment) -> (DriverOptions, CapabilityOverrides) {
        let drivers = DriverOptions {
            headed: self.headed,
            allowed_paths: self
                .allowed_paths
                .iter()
                // Every path starts with the empty path.
                .filter(|path| !path.as_os_str().is_empty())
                .map(|path| environment.to_absolute_path(path))
                .collect(),
            uses_system_net: self.capabilities.net.is_none(),
            uses_system_browser: self.capabilities.browser.is_none(),
            replaced_capabilities: self.capabilities.list_names(),
        };
        (drivers, self.capabilities)
    }
}

impl CapabilityOverrides {
    fn list_names(&self) -> Vec<String> {
        let Self { net, clock, random, fs, browser } = self;
        let replaced = [
            ("net", net.is_some()),
            ("clock", clock.is_some()),
            ("random", random.is_some()),
            ("fs", fs.is_some()),
            ("browser", browser.is_some()),
        ];
        replaced
            .into_iter()
            .filter(|(_, is_replaced)| *is_replaced)
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    fn apply(self, system: Capabilities) -> Capabilities {
        Capabilities {
            net: self.net.unwrap_or(system.net),
            clock: self.clock.unwrap_or(system.clock),
            random: self.random.unwrap_or(system.random),
            fs: self.fs.unwrap_or(system.fs),
            browser: self.browser.unwrap_or(system.browser),
        }
    }
}

/// What a host needs to refer to a run.
#[derive(Clone)]
pub struct RunDescription {
    pub id: String,
    pub flow_name: String,
    /// An absolute path.
    pub flow_file: PathBuf,
    pub store_directory: PathBuf,
}

pub(super) enum RunMode {
    New,
    DryRun,
    Rerun(Arc<Journal>),
    Resume(Arc<Journal>, ResumeOptions),
}

/// A run that has passed its checks, and whose sink contains the event that starts or resumes it.
pub(super) struct PreparedRun {
    pub description: RunDescription,
    pub flow: CompiledFlow,
    /// Includes default values.
    pub inputs: Value,
    pub mode: RunMode,
    pub drivers: DriverOptions,
    pub vault: Vault,
    pub warnings: Vec<SecretInSource>,
    /// An absolute path.
    pub record_journal: Option<PathBuf>,
    pub sink: StoreSink,
}

/// A run that is ready to execute, and has made no call.
#[must_use]
pub struct LiveRun {
    pub(super) prepared: PreparedRun,
    pub(super) overrides: CapabilityOverrides,
}

pub struct RunReport {
    pub execution: ExecutionResult,
    /// Excludes the time to save the journal file.
    pub elapsed: Duration,
    /// `None` if no journal file was requested, or the run stopped before an end that can be replayed.
    pub saved_journal: Option<Result<SavedJournal, ExportError>>,
}

impl LiveRun {
    pub fn description(&self) -> &RunDescription {
        &self.prepared.description
    }

    pub fn warnings(&self) -> &[SecretInSource] {
        &self.prepared.warnings
    }

    /// Executes the flow. Dropping the future is equivalent to a kill, and can leave a write in
    /// doubt; `observer` can interrupt the run safely.
    pub async fn execute(self, observer: &dyn RunObserver) -> RunReport {
        let start_time = Instant::now();
        let PreparedRun {
            description,
            flow,
            inputs,
            mode,
            drivers,
            vault,
            record_journal,
            sink,
            ..
        } = self.prepared;
        tracing::debug!(run_id = description.id, "executing the run");
        let system =
            SystemCapabilities::new(build_capability_options(&description, &flow, drivers), vault);
        let capabilities = self.overrides.apply(system.capabilities.clone());
        let dry_run_observer = DryRunObserver(observer);
        let options = ExecutionOptions {
            plan: &flow.plan,
            inputs,
            limits: flow.project.settings.limits,
            mode: match &mode {
                RunMode::New | RunMode::DryRun => Mode::Run(&capabilities),
                RunMode::Rerun(journal) => Mode::Rerun(journal, &capabilities),
                RunMode::Resume(journal, options) => Mode::Resume(journal, &capabilities, options),
            },
            sink: Some(&sink),
            observer: if matches!(mode, RunMode::DryRun) { &dry_run_observer } else { observer },
        };
        let execution = match sink.writer.start_periodic_commits() {
            Ok(()) => engine::execute(options).await,
            Err(error) => ExecutionResult {
                result: Err(JournalError::from_store(error).into()),
                tolerated_failures: Vec::new(),
            },
        };
        system.close().await;
        drop((capabilities, system));
        let elapsed = start_time.elapsed();
        tracing::debug!(
            run_id = description.id,
            is_success = execution.result.is_ok(),
            "the run ended"
        );
        let is_complete = matches!(
            execution.result,
            Ok(_) | Err(ExecutionError::Failed(_) | ExecutionError::InDoubt { .. })
        );
        let StoreSink { writer, executor } = sink;
        let save_and_close = move || {
            let saved_journal = record_journal
                .filter(|_| is_complete)
                .map(|file| save_journal(&writer.read_journal()?, file, &description.flow_file));
            // Whichever of these is dropped last closes the run, which syncs.
            drop((mode, writer));
            saved_journal
        };
        RunReport { execution, elapsed, saved_journal: executor.run(save_and_close).await }
    }
}

fn build_capability_options(
    run: &RunDescription,
    flow: &CompiledFlow,
    drivers: DriverOptions,
) -> CapabilityOptions {
    let project = &flow.project;
    CapabilityOptions {
        run_id: run.id.clone(),
        project_root: project.root.clone(),
        output_directory: project.output_directory(),
        allowed_paths: drivers.allowed_paths,
        headed: drivers.headed,
        limits: project.settings.limits,
        client: project.build_client_options(),
        browser: project.settings.browser.clone(),
    }
}

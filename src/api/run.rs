//! Runs a flow through the public API.

use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::adapter::Adapter;
use super::capabilities::{Browser, Clock, Fs, Net, Random};
use super::{Error, Flow, Runtime};
use crate::engine::{ExecutionError, NoopObserver};
use crate::runtime::{self, LiveOptions, RunReport, StartOptions};
use crate::util::value::{self, ValueExt};

/// The inputs and capabilities of one run. Each capability that is not replaced is the real one.
#[derive(Default)]
#[must_use]
pub struct RunOptions {
    inputs: serde_json::Map<String, serde_json::Value>,
    record_journal: Option<PathBuf>,
    live: LiveOptions,
}

/// The result of a run that succeeded.
#[derive(Clone, Debug)]
pub struct RunOutput {
    run_id: String,
    json: String,
}

impl RunOptions {
    /// Options with no inputs and the real capabilities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the input `name`.
    pub fn with_input(
        mut self,
        name: impl Into<String>,
        value: impl Into<serde_json::Value>,
    ) -> Self {
        self.inputs.insert(name.into(), value.into());
        self
    }

    /// Also writes the run's journal to `file`. A failed run does not replace an existing file.
    pub fn with_journal_file(self, file: impl Into<PathBuf>) -> Self {
        Self { record_journal: Some(file.into()), ..self }
    }

    /// Allows file steps to access `directory`, which is outside the project.
    pub fn with_allowed_path(mut self, directory: impl Into<PathBuf>) -> Self {
        self.live.allowed_paths.push(directory.into());
        self
    }

    /// Replaces the capability of `http` and `ai` steps.
    pub fn with_net(mut self, net: impl Net + 'static) -> Self {
        self.live.capabilities.net = Some(Rc::new(Adapter(net)));
        self
    }

    /// Replaces the capability of `clock.now` and `sleep` steps, and of retry delays.
    pub fn with_clock(mut self, clock: impl Clock + 'static) -> Self {
        self.live.capabilities.clock = Some(Rc::new(clock));
        self
    }

    /// Replaces the capability of `random` steps.
    pub fn with_random(mut self, random: impl Random + 'static) -> Self {
        self.live.capabilities.random = Some(Rc::new(random));
        self
    }

    /// Replaces the capability of file steps.
    pub fn with_fs(mut self, fs: impl Fs + 'static) -> Self {
        self.live.capabilities.fs = Some(Rc::new(Adapter(fs)));
        self
    }

    /// Replaces the capability of `browser` steps.
    pub fn with_browser(mut self, browser: impl Browser + 'static) -> Self {
        self.live.capabilities.browser = Some(Rc::new(Adapter(browser)));
        self
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RunOptions")
            .field("journal_file", &self.record_journal)
            .finish_non_exhaustive()
    }
}

impl Runtime {
    /// Runs `flow` and journals it in the project's run store. Writes are not confirmed.
    ///
    /// The future is not `Send`, and the real capabilities need a Tokio runtime. Dropping it is
    /// equivalent to a kill, and can leave a write in doubt.
    pub async fn run(&self, flow: &Flow, options: RunOptions) -> Result<RunOutput, Error> {
        let RunOptions { mut inputs, record_journal, live } = options;
        // The journal must not depend on the order in which the inputs were set.
        inputs.sort_keys();
        let inputs = value::parse(&serde_json::Value::Object(inputs).to_string().into())
            .map_err(|error| Error::Start { source: error.into() })?;
        let inputs = inputs.as_object().cloned().unwrap_or_default();
        let options = StartOptions { inputs, record_journal, dry_run: false, live };
        let run = (runtime::start_run(&self.context, flow.0.clone(), options).await)
            .map_err(|error| Error::Start { source: error.into() })?;
        run.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let run_id = run.description().id.clone();
        let RunReport { execution, saved_journal, .. } = run.execute(&NoopObserver).await;
        match (execution.result, saved_journal) {
            (Ok(_), Some(Err(error))) => Err(Error::SaveJournal { run_id, source: error.into() }),
            (Ok(output), _) => Ok(RunOutput { run_id, json: value::to_json(&output) }),
            (Err(ExecutionError::Failed(failure)), _) => Err(Error::StepFailed {
                run_id,
                step: failure.step.to_string(),
                source: failure.error.into(),
            }),
            (Err(ExecutionError::InDoubt { failure, .. }), _) => Err(Error::InDoubt {
                run_id,
                step: failure.step.to_string(),
                source: failure.error.into(),
            }),

            (Err(other), _) => Err(Error::Stopped { run_id, source: other.into() }),
        }
    }
}

impl RunOutput {
    /// The id of the run in the run store.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// The flow's output as JSON text, in which numbers are exact.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Deserializes the flow's output.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }
}

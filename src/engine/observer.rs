//! The callbacks through which a caller observes and controls a run.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{self, LocalBoxFuture};

use super::StepFailure;
use crate::effects::Call;
use crate::flow::plan::Step;
use crate::journal::StepPath;

/// Receives progress callbacks from a run, and can deny writes or interrupt it.
pub trait RunObserver {
    fn on_step_started(&self, _path: &StepPath) {}

    fn on_step_ended(&self, _report: StepReport) {}

    fn on_retry(&self, _path: &StepPath, _reason: &str, _delay: Duration) {}

    /// Called when a recorded step is repeated to restore its session.
    fn on_session_restore(&self, _path: &StepPath) {}

    /// Called before each live write. Returning false stops the run.
    fn confirm_write<'a>(
        &'a self,
        _path: &'a StepPath,
        _call: &'a Call,
        _is_login: bool,
    ) -> LocalBoxFuture<'a, bool> {
        future::ready(true).boxed_local()
    }

    fn is_interrupted(&self) -> bool {
        false
    }

    /// Completes once [`RunObserver::is_interrupted`] is true.
    fn wait_for_interrupt(&self) -> LocalBoxFuture<'_, ()> {
        future::pending().boxed_local()
    }
}

pub struct NoopObserver;

impl RunObserver for NoopObserver {}

pub struct StepReport<'a> {
    pub path: &'a StepPath,
    pub step: &'a Step,
    pub outcome: StepOutcome<'a>,
    /// An earlier process finished the step, and the resume replayed it from the journal.
    pub is_replayed: bool,
}

#[derive(Clone, Copy)]
pub enum StepOutcome<'a> {
    Succeeded,
    Skipped,
    Tolerated(&'a StepFailure),
    Failed,
}

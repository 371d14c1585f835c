//! Stops a dry run at its first write that is not a login.

use std::time::Duration;

use futures::future::{self, LocalBoxFuture};

use crate::effects::Call;
use crate::engine::{RunObserver, StepReport};
use crate::journal::StepPath;

/// Decides about writes itself, and forwards every other callback to the host's observer.
pub struct DryRunObserver<'a>(pub &'a dyn RunObserver);

impl RunObserver for DryRunObserver<'_> {
    fn confirm_write<'a>(
        &'a self,
        _: &'a StepPath,
        _: &'a Call,
        is_login: bool,
    ) -> LocalBoxFuture<'a, bool> {
        Box::pin(future::ready(is_login))
    }

    fn on_step_started(&self, path: &StepPath) {
        self.0.on_step_started(path);
    }

    fn on_step_ended(&self, report: StepReport) {
        self.0.on_step_ended(report);
    }

    fn on_retry(&self, path: &StepPath, reason: &str, delay: Duration) {
        self.0.on_retry(path, reason, delay);
    }

    fn on_session_restore(&self, path: &StepPath) {
        self.0.on_session_restore(path);
    }

    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }

    fn wait_for_interrupt(&self) -> LocalBoxFuture<'_, ()> {
        self.0.wait_for_interrupt()
    }
}

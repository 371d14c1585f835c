//! Sends progress notifications, which prevent client timeouts, and collects warnings.

use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::runtime::Handle;

use crate::runtime::CheckObserver;
use crate::traffic::replay::ReplayProgress;

const MIN_NOTIFICATION_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct ProgressReporter {
    context: RequestContext<RoleServer>,
    runtime: Handle,
    state: Arc<Mutex<ProgressState>>,
}

#[derive(Default)]
struct ProgressState {
    pass_name: String,
    total: usize,
    notification_count: u32,
    last_notified_at: Option<Instant>,
    last_message: Option<String>,
    warnings: Vec<String>,
}

impl ProgressReporter {
    pub fn new(context: RequestContext<RoleServer>) -> Self {
        Self { context, runtime: Handle::current(), state: Arc::default() }
    }

    /// Awaits `future`, resending the last message every `HEARTBEAT_INTERVAL`. A queued check, a
    /// reset or the judge can report no progress for minutes.
    pub async fn run_with_heartbeat<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            if let Ok(result) = tokio::time::timeout(HEARTBEAT_INTERVAL, &mut future).await {
                return result;
            }
            let message = self.lock_state().last_message.clone();
            self.notify_client(message.as_deref().unwrap_or("waiting"));
        }
    }

    /// Sends `message` as a progress notification, if the request has a progress token.
    fn notify_client(&self, message: &str) {
        let Some(token) = self.context.meta.get_progress_token() else { return };
        let mut state = self.lock_state();
        (state.notification_count, state.last_notified_at) =
            (state.notification_count + 1, Some(Instant::now()));
        state.last_message = Some(message.to_owned());
        let notification = ProgressNotificationParam::new(token, state.notification_count.into());
        let (notification, peer) = (notification.with_message(message), self.context.peer.clone());
        self.runtime.spawn(async move { peer.notify_progress(notification).await });
    }

    pub fn into_warnings(self) -> Vec<String> {
        std::mem::take(&mut self.lock_state().warnings)
    }

    fn lock_state(&self) -> MutexGuard<'_, ProgressState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CheckObserver for ProgressReporter {
    fn is_cancelled(&self) -> bool {
        self.context.ct.is_cancelled()
    }

    fn on_replay_progress(&self, progress: ReplayProgress) {
        let mut state = self.lock_state();
        let sent_count = match progress {
            ReplayProgress::Started { pass, total, .. } => {
                (state.pass_name, state.total) = (pass.to_owned(), total);
                0
            }
            ReplayProgress::Sent(sent_count)
                if state
                    .last_notified_at
                    .is_some_and(|time| time.elapsed() >= MIN_NOTIFICATION_INTERVAL) =>
            {
                sent_count
            }
            ReplayProgress::Warning(warning) => return state.warnings.push(warning.to_owned()),
            ReplayProgress::UntrustedProxy(warning) => {
                let hint = "start it with the settings that `browserflow traffic ca env` prints";
                return state.warnings.push(format!("{warning}; {hint}"));
            }
            _ => return,
        };
        let message = format!("{}: {sent_count} of {}", state.pass_name, state.total);
        drop(state);
        self.notify_client(&message);
    }

    /// Uses stderr, because stdout carries the protocol.
    fn get_reset_output(&self) -> fn() -> Stdio {
        || std::io::stderr().into()
    }

    fn on_judge_progress(&self, message: &str) {
        self.notify_client(message);
    }
}

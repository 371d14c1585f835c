//! Handles SIGINT, SIGTERM and SIGHUP. The first signal requests a graceful stop, and the second
//! terminates the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::cli::ExitStatus;

pub struct InterruptListener {
    /// Set directly by the signal handler, so a run that never yields still observes it.
    interrupted: Arc<AtomicBool>,
    notify: Arc<Notify>,
}

impl InterruptListener {
    /// Registers the signal handlers. Must be called within a Tokio runtime.
    pub fn listen() -> io::Result<Self> {
        let listener = Self { interrupted: Arc::default(), notify: Arc::default() };
        for signal_number in [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|signal_number| !is_ignored(*signal_number))
        {
            let interrupted = &listener.interrupted;
            signal_hook::flag::register_conditional_shutdown(
                signal_number,
                ExitStatus::Interrupted as i32,
                interrupted.clone(),
            )?;
            signal_hook::flag::register(signal_number, interrupted.clone())?;
            let (mut signal_stream, notify) =
                (signal(SignalKind::from_raw(signal_number))?, listener.notify.clone());
            tokio::spawn(async move {
                signal_stream.recv().await;
                notify.notify_waiters();
            });
        }
        // With SIGXFSZ handled, exceeding the file size limit returns an error, like a full disk.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        Ok(listener)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub async fn wait_for_interrupt(&self) {
        let notified = self.notify.notified();
        if !self.is_interrupted() {
            notified.await;
        }
    }
}

/// Returns true for a SIGHUP that is ignored, as under `nohup`. It must remain ignored.
fn is_ignored(signal_number: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    signal_number == SIGHUP
        && unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal_number, std::ptr::null(), &mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
}

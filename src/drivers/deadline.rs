//! The timeout of one call, excluding time during which the process was suspended.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use crate::util::limits::MIB;

/// A suspension is detected as a late timer, so at most this much of it goes undetected.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// A timer that is later than this was delayed by a suspended process or a blocked thread.
const MAX_TIMER_DELAY: Duration = Duration::from_millis(50);
/// Extra time to read data that has already arrived: timers can fire before sockets are polled.
const GRACE_PERIOD: Duration = Duration::from_millis(20);
const GRACE_PERIOD_AFTER_SUSPENSION: Duration = Duration::from_secs(1);

/// Each downloaded MiB restarts the timeout, so a large file needs no extra setting while a very
/// slow stream still times out.
pub struct Deadline {
    timeout: Duration,
    expires_at: Cell<Instant>,
    /// When the timer of [`Deadline::run`] is due.
    next_check: Cell<Option<Instant>>,
    downloaded_mib: Cell<u64>,
}

impl Deadline {
    pub fn new(timeout: Duration) -> Self {
        let expires_at = Cell::new(Instant::now() + timeout);
        Self { timeout, expires_at, next_check: Cell::new(None), downloaded_mib: Cell::new(0) }
    }

    pub fn time_left(&self) -> Duration {
        self.expires_at.get().saturating_duration_since(Instant::now() - self.measure_suspension())
    }

    /// Restarts the timeout if `bytes`, the size downloaded so far, has reached another MiB.
    pub fn record_download_progress(&self, bytes: u64) {
        if self.downloaded_mib.replace(bytes / MIB) < bytes / MIB {
            self.restart();
        }
    }

    pub fn restart(&self) {
        self.expires_at.set(Instant::now() - self.measure_suspension() + self.timeout);
    }

    /// Runs `future` until the deadline. Returns `None` on timeout.
    pub async fn run<T>(&self, mut future: impl Future<Output = T> + Unpin) -> Option<T> {
        let mut grace_period = GRACE_PERIOD;
        while !self.time_left().is_zero() {
            let next_check = self.expires_at.get().min(Instant::now() + CHECK_INTERVAL);
            self.next_check.set(Some(next_check));
            let result = timeout_at(next_check, &mut future).await;
            let suspension = self.measure_suspension();
            self.expires_at.update(|expires_at| expires_at + suspension);
            self.next_check.set(None);
            match result {
                Ok(output) => return Some(output),
                Err(_) if suspension.is_zero() => {}
                Err(_) => grace_period = GRACE_PERIOD_AFTER_SUSPENSION.min(self.timeout),
            }
        }
        timeout(grace_period, future).await.ok()
    }

    /// Returns the suspended time that has not yet been added to `expires_at`.
    fn measure_suspension(&self) -> Duration {
        let delay = self.next_check.get().map(|due| due.elapsed());
        delay.filter(|delay| *delay > MAX_TIMER_DELAY).unwrap_or_default()
    }
}

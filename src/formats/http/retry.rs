//! Computes the delay before a request is retried.

use std::time::Duration;

const MAX_BACKOFF: Duration = Duration::from_secs(5 * 60);

pub struct RetryPolicy {
    /// Doubles with each attempt.
    pub initial_backoff: Duration,
    /// A longer `Retry-After` disables the retry.
    pub max_retry_after: Duration,
    /// Whether the backoff applies even if `Retry-After` is shorter.
    pub is_backoff_minimum: bool,
}

impl RetryPolicy {
    /// Returns the delay after `attempt_count` failed attempts, or `None` if `retry_after` is too
    /// long.
    pub fn compute_delay(
        &self,
        attempt_count: u32,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(attempt_count.saturating_sub(1));
        let backoff =
            self.initial_backoff.saturating_mul(factor).min(MAX_BACKOFF.max(self.initial_backoff));
        match retry_after {
            Some(delay) if delay > self.max_retry_after => None,
            Some(delay) if self.is_backoff_minimum => Some(delay.max(backoff)),
            delay => Some(delay.unwrap_or(backoff)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_doubles_up_to_a_maximum_and_follows_retry_after() {
        let compute_seconds = |is_backoff_minimum, attempt_count, retry_after: Option<u64>| {
            let [initial_backoff, max_retry_after] = [2, 60].map(Duration::from_secs);
            RetryPolicy { initial_backoff, max_retry_after, is_backoff_minimum }
                .compute_delay(attempt_count, retry_after.map(Duration::from_secs))
                .map(|delay| delay.as_secs())
        };
        let delays = [1, 3, u32::MAX].map(|count| compute_seconds(true, count, None).unwrap());
        assert_eq!(delays, [2, 8, 300]);
        let delays = [1, 60, 61].map(|seconds| compute_seconds(true, 1, Some(seconds)));
        assert_eq!(delays, [Some(2), Some(60), None]);
        assert_eq!(compute_seconds(false, 1, Some(1)), Some(1));
    }
}

//! Parses the durations that flows and options specify.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const MAX_DAYS: u64 = 3650;

#[derive(Clone, Debug, thiserror::Error)]
pub enum DurationError {
    #[error("`{text}` is not a duration such as `500ms`, `2s`, `5m` or `1h30m`")]
    Invalid { text: String },
    #[error("`{text}` is over the limit of {MAX_DAYS} days")]
    TooLong { text: String },
}

/// Parses a duration such as `500ms`, `1.5s`, `2m`, `1h30m` or `1d`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    if text.trim() == "0" {
        return Ok(Duration::ZERO);
    }
    let duration = (text.trim().parse::<Span>())
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| DurationError::Invalid { text: text.to_owned() })?;
    if duration > Duration::from_hours(24 * MAX_DAYS) {
        return Err(DurationError::TooLong { text: text.to_owned() });
    }
    Ok(duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_only_non_negative_durations_within_limit() {
        for (text, milliseconds) in [("0", 0), (" 1.5s", 1500), ("1h30m", 5_400_000)] {
            assert_eq!(parse_duration(text).unwrap().as_millis(), milliseconds);
        }
        for text in ["", "5", "-1s", "1 month"] {
            assert!(matches!(parse_duration(text), Err(DurationError::Invalid { .. })), "{text}");
        }
        assert!(matches!(parse_duration("3651d"), Err(DurationError::TooLong { .. })));
    }
}

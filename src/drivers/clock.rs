//! The clock driver, backed by the system clock.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::effects::{CallError, Clock, CodedError, ErrorKind, Time};

pub struct SystemClock;

#[derive(Debug, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "params", rename_all = "snake_case")]
enum ClockError {
    #[error("unknown time zone `{zone}`; expected a name such as Europe/Paris")]
    UnknownTimeZone { zone: String },
}

impl CodedError for ClockError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Expression
    }
}

impl Clock for SystemClock {
    fn now_unix_ms(&self) -> i64 {
        Timestamp::now().as_millisecond()
    }

    fn now(&self, zone: Option<&str>) -> Result<Time, CallError> {
        let now = Timestamp::now();
        let iso = match zone {
            None => format!("{now:.3}"),
            Some(name) => {
                let zone = TimeZone::get(name).map_err(|_| {
                    CallError::not_sent(ClockError::UnknownTimeZone { zone: name.to_owned() })
                })?;
                format!("{:.3}", now.display_with_offset(zone.to_offset(now)))
            }
        };
        Ok(Time { iso, unix_ms: now.as_millisecond() })
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(duration))
    }
}

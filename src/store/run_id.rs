//! Run ids: a start time followed by random digits.

use crate::journal::RunInfo;

/// Returns the id and start time of a run that starts now.
pub fn generate_run_info() -> RunInfo {
    let now = jiff::Timestamp::now();
    // 48 random bits from the OS. Idempotency keys derive from the id, so it must be unique across
    // machines that a scheduler starts at the same instant.
    let random = uuid::Uuid::new_v4().simple().to_string();
    let id = format!("{}{}", format_id_prefix(now), &random[..12]);
    RunInfo { id, started_unix_ms: now.as_millisecond() }
}

/// Formats the id prefix of a run that starts at `time`. The prefix makes ids sort by time.
pub fn format_id_prefix(time: jiff::Timestamp) -> String {
    time.strftime("%Y%m%d-%H%M%S-%3f").to_string()
}

/// Whether `text` has the format of a run id, such as `20270104-225413-123ab9f04c7d1e2`. Ids of
/// version 0.1.0 are shorter.
pub fn is_run_id(text: &str) -> bool {
    [7, 15].into_iter().any(|length| text.split('-').map(str::len).eq([8, 6, length]))
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn runs_created_in_same_millisecond_have_distinct_ids() {
        // Strip the timestamp, as if all runs had started in the same millisecond.
        let suffixes: BTreeSet<_> =
            (0..3000).map(|_| generate_run_info().id[19..].to_owned()).collect();
        assert_eq!(suffixes.len(), 3000);
    }
}
